"""All that is learnt of one host file, across the functions that are evaluated in it."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from clcheck.findings import Span
from clcheck.host.c import nodes as n
from clcheck.host.c.kept_buffers import KeptBuffers
from clcheck.host.c.marks import role_of
from clcheck.host.c.shared import SharedObjects
from clcheck.host.c.source import HostSource, Item
from clcheck.host.c.strings import String, Written
from clcheck.host.c.types import scalar_type
from clcheck.host.c.unit import Definition, Unit
from clcheck.host.c.values import Closure, KernelList, Place, Program, Value, Variable, number_of
from clcheck.host.tested_values import TestedValues
from clcheck.project.host_numbers import calculate
from clcheck.project.launches import DataType, Formula, HostValue, Number
from clcheck.project.tracker import KernelObject, MemoryObject, Tracker

if TYPE_CHECKING:
    from clcheck.host.c.machine import Binding

_LARGEST_LAID_OUT = 200_000  # characters of a file; all of it is preprocessed for one struct
GUESSED = "guessed"  # the tracker's key for kernels that a call only seems to create


class CHostState:
    def __init__(self, main: HostSource) -> None:
        self.main = main
        self.tracker = Tracker()
        self.shared = SharedObjects()
        self.kept = KeptBuffers(main.bare)
        self.is_trial = False

        # What was looked up, once for all functions.
        self.globals: dict[Unit, dict[str, Binding]] = {}
        self.statics: dict[tuple[Item, int], Variable] = {}
        self.types: dict[Unit, dict[str, n.Type | None]] = {}
        self.structs: dict[Unit, dict[str, Definition | None]] = {}
        self.field_types: dict[tuple[n.Type | None, str], n.Type | None] = {}
        self.members: dict[str, dict[str, list[Definition]]] = {}
        self.runs: Counter[object] = Counter()  # how often each function was evaluated
        self.fruitless: Counter[object] = Counter()
        self.too_long: set[object] = set()  # helpers that were given up on
        self.activity = 0  # counts the calls that had an effect on OpenCL's objects
        self._sized: dict[HostValue, tuple[n.Type, Definition | None]] = {}

        # OpenCL's objects.
        self.programs: list[Program] = []
        self.kernels: list[KernelObject] = []
        self.kernel_lists: dict[tuple[Span, String], KernelList] = {}
        self.strangers: dict[Hashable, KernelObject | MemoryObject] = {}  # not seen being made
        self.arrays: dict[Place, str] = {}  # the tracker's names for the targets of transfers
        self.objects_made = False  # by the function that is being evaluated
        self.launch_count = 0
        self.launched: set[KernelObject] = set()
        self.launched_here: set[KernelObject] = set()
        self.left_set: dict[KernelObject, set[int | None]] = {}  # positions set and not launched
        self.chosen: dict[tuple[object, KernelObject], set[Span]] = {}  # launches of a `Choice`
        self.speculative: set[tuple[KernelObject, Span]] = set()  # launches by an unknown index
        self.whole_unnamed: set[Span] = set()  # of unknown kernels, with no unknown argument index
        self.handed_over: dict[Span, set[KernelObject]] = {}  # to code that is not followed
        self.escaped: set[Closure] = set()
        self.given_up: set[Item] = set()  # that were not evaluated in full
        self.tested_values = TestedValues()
        self.launch_lines: set[int] = set()
        self.has_gaps = False  # some use of a kernel was not followed

        self.strings: dict[String, None] = {}  # that may hold options or OpenCL C
        self.lists: list[list[String]] = []  # arrays of strings

    def start_function(self) -> None:
        """Reset for a function with no known caller, which may run at any time after the others."""
        self.arrays, self.launched_here, self.objects_made = {}, set(), False
        self.tracker.wait([None])

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Calls of the API inside it leave no trace."""
        saved = self.tracker, self.is_trial, self.arrays
        self.tracker, self.is_trial, self.arrays = Tracker(), True, {}
        try:
            yield
        finally:
            self.tracker, self.is_trial, self.arrays = saved

    def note_string(self, string: String) -> None:
        if not self.is_trial and any(isinstance(part, Written) for part in string.parts):
            self.strings[string] = None

    def note_list(self, strings: list[String]) -> None:
        if not self.is_trial and len(strings) > 1:
            self.lists.append(strings)

    def not_understood(self, names: list[str]) -> None:
        roles = set(map(role_of, names))
        self.has_gaps = self.has_gaps or bool(roles & {"launch", "argument"})
        if names:
            self.tracker.wait([None])  # it may call `clFinish`

    # Laying a struct out means reading all of its headers, so that waits until it is needed.

    def size_of_struct(self, type: n.Type, definition: Definition | None) -> HostValue:
        size = HostValue(f"sizeof({type.name})", repr(type.arguments))
        self._sized[size] = (type, definition)
        return size

    def layout(self, type: n.Type | None, definition: Definition | None) -> DataType | None:
        if type is None or type.arguments or definition is None or definition.item.is_function:
            return scalar_type(type)
        if len(definition.item.source.text) > _LARGEST_LAID_OUT:
            return None
        from clcheck.host.structs.lookup import host_type

        return host_type(definition.item.source.path, type.name)

    def exact(self, value: Value) -> Number:
        """The number, with the sizes of structs put in."""
        value = number_of(value)
        if isinstance(value, HostValue) and value in self._sized:
            layout = self.layout(*self._sized[value])
            return layout.size if layout else value
        if isinstance(value, Formula) and self._sized:
            return calculate(value.operator, self.exact(value.left), self.exact(value.right))
        return number_of(value)

"""How a rule is declared, and what it is given.

Every module in a folder that is named for a family is loaded.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from clcheck.findings import Edit, Finding, Fix
from clcheck.project.program import Program
from clcheck.project.targets import Target
from clcheck.result import Contract
from clcheck.semantics.tree import Definition, Function, Node
from clcheck.semantics.unit import Unit
from clcheck.symbolic.job import Job
from clcheck.symbolic.trace import Point, Trace
from clcheck.syntax.problems import Located, Problem, Tokens

T = TypeVar("T")


class Gap(NamedTuple):
    """Something that the engine left out."""

    what: str
    is_misread: bool  # the front end could make no sense of it


class Context:
    """What a rule may ask about, beyond the node that it was given."""

    def __init__(self, program: Program, target: Target, unit: Unit) -> None:
        self.program = program
        self.target = target
        self.unit = unit
        self.dialect = unit.dialect
        self.stream = unit.stream
        self.definition: Definition  # the one that a node rule's node is in
        self.job: Job  # what a rule on `Trace` or on a `Watch` has been run for
        self.trace: Trace
        self.unchecked: dict[Tokens, tuple[Function, Gap]] = {}
        self.faults: dict[Function, list[Finding]] = {}  # that were found in the trace of each
        self.verdicts: dict[str, tuple[str, str | None, tuple[str, ...]]] = {}  # of `verify`
        self.gave_up: dict[str, str] = {}  # why an analysis did not finish, by kernel name
        self.contracts: dict[str, Contract] = {}  # by kernel name, for the result
        self.files_read: set[str] = set()  # any that a rule reads or looks for, for the cache
        self._shared: dict[object, Any] = {}

    def shared(self, analysis: "Callable[[Context], T]") -> T:
        """Run an analysis of the whole program once, however many rules report from it."""
        if analysis not in self._shared:
            self._shared[analysis] = analysis(self)
        result: T = self._shared[analysis]
        return result

    def enter(self, at: Point) -> None:
        """Make the function that a point of the trace is in the current definition."""
        inlined = self.unit.definition(at.calls[-1]) if at.calls else None
        self.definition = inlined or self.trace.function

    def parent(self, node: Node) -> Node | None:
        """The node above one in the current definition. The first call walks it all."""
        facts = self.definition.facts
        if "parents" not in facts:
            nodes = self.definition.walk()
            facts["parents"] = {child: above for above in nodes for child in above.children()}
        parent: Node | None = facts["parents"].get(node)
        return parent

    def in_parentheses(self, node: Node) -> bool:
        facts = self.definition.facts
        if "()" not in facts:
            facts["()"] = set(self.definition.find("()"))
        return node in facts["()"]

    def fix(self, title: str, *changes: tuple[Located | int, str], safe: bool) -> Fix | None:
        """Replace tokens with text, in which "{}" is what stood there; never in a macro."""
        edits = []
        for where, text in changes:
            written = self.stream.written(where)
            if written is None:
                return None
            edits.append(Edit(self.stream.span(where), text.replace("{}", written)))
        return Fix(title, tuple(edits), safe)


Check = Callable[[Any, Context], Iterable[Problem]]
C = TypeVar("C", bound=Check)


class Rule(NamedTuple):
    name: str
    on: tuple[object, ...]
    check: Check


RULES: list[Rule] = []


def rule(name: str, *on: object) -> Callable[[C], C]:
    """Declare a check for the rule whose page is `rules/NAME.md`.

    `on` holds keys of `Definition.index`, or `Function`, `Global` or `Unit`. Only a `Unit` rule
    runs for every program. The others run once for each definition, however many programs include
    it, so they must depend on nothing but that definition, the dialect, the target and
    `program.requires`. For the rules on a host's calls, see `clcheck.checks.launch`.

    A rule on `Trace` reads the symbolic trace of each function in use. A rule on a `Watch` is given
    an `Operation` each time the engine runs one of the nodes that it watches. What both find is
    cached across edits, so they must read neither `program` nor a function that is not called.
    """

    def register(check: C) -> C:
        RULES.append(Rule(name, on, check))
        return check

    return register

"""Which bytes of a variable have been written. A set of bytes is an int, with a bit for each."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.ranges import ranges_at
from clcheck.analysis.values.terms import Term, congruence, whole_address
from clcheck.analysis.values.transfers import Transfer
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.semantics.layout import layout_of, size_of

EVERYTHING = -1
LARGEST = 1 << 17  # bytes; a larger variable is either untouched or all written


def stretch(offset: int, size: int | None) -> int:
    if size is None or offset < 0 or offset + size > LARGEST:
        return EVERYTHING
    return (1 << size) - 1 << offset


def repeated(mask: int, step: int, count: int) -> int:
    return mask * ((1 << step * count) - 1) // ((1 << step) - 1)


@lru_cache(maxsize=1024)
def filled(of: t.Type, bits: int, arrays: bool = True) -> int:
    """The bytes of a type that are not padding."""
    layout = layout_of(of, bits)
    if layout is None or not 0 < layout.size <= LARGEST:
        return EVERYTHING
    if type(of) is t.Vector:
        return stretch(0, of.length * of.element.size)
    if type(of) is t.Array and of.length:
        return arrays and repeated(filled(of.element, bits), layout.size // of.length, of.length)
    if type(of) is t.Struct:
        mask = 0
        for field, offset in zip(of.fields, layout.offsets, strict=True):
            spare = of.is_union or any(word in (field.name or "") for word in _SPARE)
            if size_of(field.type, bits) and (arrays or not spare):
                mask |= filled(field.type, bits, arrays) << offset
        return mask
    return stretch(0, layout.size)


_SPARE = ("pad", "dummy", "unused", "reserved")


def part_at(of: t.Type, byte: int, bits: int) -> tuple[str, t.Type]:
    """The way from a variable to one of its bytes, such as `[2].x`, and the type that is there."""
    if type(of) is t.Vector:
        lane = byte // of.element.size % of.length
        return f".{'xyzw'[lane]}" if of.length <= 4 else f".s{lane:x}", of
    if type(of) is t.Array:
        index, rest = divmod(byte, size_of(of.element, bits) or 1)
        way, found = part_at(of.element, rest, bits)
        return f"[{index}]{way}", found
    layout = layout_of(of, bits)
    if type(of) is t.Struct and layout and not of.is_union:
        for field, offset in zip(of.fields, layout.offsets, strict=True):
            if 0 <= byte - offset < (size_of(field.type, bits) or 0):
                way, found = part_at(field.type, byte - offset, bits)
                return f".{field.name}" * bool(field.name) + way, found
    return "", of


class Touch(NamedTuple):
    """A read or a write, which may be inside helpers."""

    node: n.Expr  # an lvalue, or the call of a built-in function
    mask: int  # the bytes that it touches; or if it is not exact, those among which it does
    exact: bool
    transfer: Transfer | None = None
    calls: tuple[n.Call, ...] = ()  # outermost first

    def inside(self, call: n.Call, offset: int | None, extent: int) -> "Touch":
        """As a caller sees it, which passed a pointer to this offset."""
        calls = (call, *self.calls)
        if offset is None or self.mask < 0:
            return self._replace(mask=extent, exact=False, calls=calls)
        return self._replace(mask=self.mask << offset, calls=calls)

    def frame(self, root: Frame) -> Frame | None:
        frame: Frame | None = root
        for call in self.calls:
            frame = frame and frame.enter(call)
        return frame

    def place(self, frame: Frame) -> tuple[Term, int] | None:
        """Its offset in the whole variable, and its size."""
        node = self.node
        if self.transfer:
            address, size = self.transfer.address(frame), self.transfer.size(frame)
        else:
            while type(node) is n.Swizzle and not frame.address(node):
                node = node.base
            address, size = frame.address(node), frame.world.size(node.type)
        if address is None or address.region is None or not size:
            return None
        return whole_address(frame.world, address), size

    def reach(self, root: Frame, variable: n.Variable) -> int:
        """The bytes that it may touch, going by the range of its address."""
        frame = self.frame(root)
        place = self.place(frame) if frame else None
        if frame is None or place is None:
            return self.mask
        (address, size), ranges = place, ranges_at(frame, self.node)
        if ranges is None:
            return 0
        if address.region is None or address.region.variable is not variable:
            return self.mask
        low, high = ranges.of(address)
        low, high = max(low, 0), min(high, address.region.size or high)
        if high + size > LARGEST or low > high:
            return self.mask
        step, rest = congruence(address)
        if step <= size:
            return self.mask & stretch(low, high + size - low)
        low += (rest - low) % step
        return self.mask & repeated(stretch(low, size), step, max(high - low, 0) // step + 1)


class Suspect(NamedTuple):
    """A read of bytes that may have no value."""

    read: Touch
    written: int  # the bytes that have one, or are taken to
    unless: tuple[Touch, ...]  # earlier writes, each on some of the ways here
    loops: tuple[n.Loop, ...]  # around it, that write the variable later
    copied: bool = False  # a struct is only copied, and may well be partly empty


class Contents:
    """What is known of one variable, or of what a parameter points to, as a walk goes on."""

    __slots__ = (
        *("assumed", "depth", "full", "loops", "loose", "partial"),
        *("rewritten", "sure", "suspects", "variable"),
    )

    def __init__(self, variable: n.Variable, full: int, depth: int, loops: int) -> None:
        self.variable = variable
        self.full = full
        self.depth = depth  # how many branches are around its declaration
        self.loops = loops  # and how many loops
        self.assumed = 0  # written where the ways are not told apart: in a loop, or by an index
        self.sure = 0  # written on every way out of a helper
        self.partial: list[Touch] = []  # exact writes inside branches
        self.loose: list[Touch] = []  # a helper's writes whose place only a caller can tell
        self.rewritten: set[n.Loop] = set()
        self.suspects: list[Suspect] = []


Sure = dict[Contents, int]  # the bytes that are written on every way to a point


class Spot(NamedTuple):
    """A place in a variable that is followed."""

    contents: Contents
    offset: int | None
    extent: int  # the innermost array or variable around it
    lanes: tuple[int, ...] | None = None

    @property
    def start(self) -> int | None:
        """The offset, if a set of bytes can be moved there."""
        return self.offset if self.offset is not None and stretch(self.offset, 1) > 0 else None

    def placed(self, mask: int) -> int:
        """Bytes that a helper counts from this spot, as bytes of the variable."""
        return mask and (EVERYTHING if self.start is None or mask < 0 else mask << self.start)


def is_shared(variable: n.Variable) -> bool:
    """Whether a variable is in local memory, or is a parameter that points there."""
    of = variable.type
    if variable.scope == "parameter" and type(of) is t.Pointer:
        return of.space == t.LOCAL
    return bool(variable.place & t.LOCAL)


def union(touches: Iterable[Touch]) -> int:
    mask = 0
    for touch in touches:
        mask |= touch.mask
    return mask


def meet(*ways: Sure | None) -> Sure | None:
    """What holds on each of some ways, as a new dictionary."""
    found = None
    for way in ways:
        if way is not None and found is None:
            found = dict(way)
        elif way is not None and found:
            found = {key: mask & way[key] for key, mask in found.items() if key in way}
    return found

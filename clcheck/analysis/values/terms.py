"""Values as terms. Equal terms are one object, so `is` compares them.

A leaf is a `constant`, the `start` of a region of memory, a work-item's `id`, a loop's `counter`,
an `input` that the host chooses freely, or `unknown`: something that this analysis does not
follow, and that may therefore depend on anything. A pointer is a byte offset with a `region`.
"""

from collections.abc import Callable
from functools import cached_property
from math import gcd
from typing import Any

from msgspec import Struct

from clcheck.analysis.values.arithmetic import COMPARISONS, TRUTHS, Range, compute, interval, limits
from clcheck.semantics.tree import Node, Variable
from clcheck.semantics.types import BOOL, INT, Scalar, Type

# Bits of `Term.needs`: what a caller could tell about a term. Parameter n has the bit 2 << n.
LAUNCH = 1
LEAVES = ("id", "counter", "input", "unknown")


class Region(Struct, eq=False):
    """What a pointer points into: a variable, an array inside a struct, or a buffer."""

    name: str
    type: Type | None = None  # None unless it is declared in the source
    size: int | None = None
    variable: Variable | None = None  # that holds it, or the parameter that points to it
    declared: Any = None  # the variable or the member, for a note
    within: "Term | None" = None  # a member's address in its struct's region
    is_buffer: bool = False  # the host gave it to a kernel


NULL = Region("a null pointer")


class Term:
    __slots__ = (
        "args",
        "data",
        "leaves",
        "needs",
        "op",
        "range",
        "region",
        "size",
        "subjects",
        "type",
        "value",
    )

    def __init__(
        self, op: str, type: Scalar | None, args: "tuple[Term, ...]", range: Range, data: Any = None
    ) -> None:
        self.op = op
        self.type = type
        self.args = args
        self.range = range
        self.data = data
        self.value: Any = None  # of a constant
        self.region: Region | None = None
        self.leaves: frozenset[Term] | None = None
        self.subjects: frozenset[Term] | None = None
        self.needs = 0
        self.size = 1  # if it were written out in full
        for arg in args:
            self.needs |= arg.needs
            self.size += arg.size


class Cycle:
    """The `data` of a loop's counter, which is 0 in the first iteration."""

    def __init__(self, loop: Node, depth: tuple[int, int], test: Callable[[], Term]) -> None:
        self.loop = loop
        self.depth = depth  # outer loops have less
        self._test = test

    @cached_property
    def goes_on(self) -> Term:
        """Whether another iteration follows this one."""
        return self._test()


class Carried(Struct, eq=False):
    """The `data` of a variable that a loop changes; its term's args are (counter, first value)."""

    name: str
    next: Term | None = None  # its value in the next iteration
    step: Term | None = None  # if that is always this much more


class Terms:
    """Makes terms, folding and simplifying as it goes."""

    def __init__(self) -> None:
        self._made: dict[object, Term] = {}

    def constant(self, value: Any) -> Term:
        key = (value, type(value))
        term = self._made.get(key)
        if term is None:
            term = self._made[key] = Term("constant", None, (), (value, value))
            term.value = value
        return term

    def leaf(self, op: str, type: Scalar | None, data: Any, range: Range | None = None) -> Term:
        key = (op, type, data)
        term = self._made.get(key)
        if term is None:
            term = self._made[key] = Term(op, type, (), range or limits(type), data)
        return term

    def start(self, region: Region) -> Term:
        term = self.leaf("start", None, region, (0, 0))
        term.region = region
        return term

    def opaque(self, op: str, type: Scalar | None, *args: Term, range: Range | None = None) -> Term:
        """The result of an operation that is not modelled, such as a load."""
        key = (op, type, args)
        term = self._made.get(key)
        if term is None:
            term = self._made[key] = Term(op, type, args, range or limits(type))
            if op == "load":
                term.needs = 0  # a caller may know where data is, but not what it is
        return term

    def make(self, op: str, type: Scalar | None, *args: Term) -> Term:
        key = (op, type, args)
        term = self._made.get(key)
        if term is None:
            term = self._made[key] = self._simplify(op, type, args) or self._new(op, type, args)
        return term

    def _new(self, op: str, type: Scalar | None, args: tuple[Term, ...]) -> Term:
        term = Term(op, type, args, interval(op, type, [arg.range for arg in args]))
        if op == "+" or (op == "?:" and args[1].region is args[2].region):
            term.region = args[op == "?:"].region
        return term

    def _simplify(self, op: str, type: Scalar | None, args: tuple[Term, ...]) -> Term | None:
        if op == "?:":
            return self._choose(type, *args)
        first, last = args[0], args[-1]
        if first.value is not None or last.value is not None:
            value = compute(op, type, [arg.value for arg in args])
            if value is not None and op != "mask":
                return self.constant(value)
        if op == "cast":
            low, high = limits(type)
            if first.op == "cast" and first.type and first.type.size >= 4 and first.type.is_float:
                if max(map(abs, first.args[0].range)) < 1 << 24:  # a float holds these exactly
                    return self.make("cast", type, first.args[0])
            floating = type is not None and type.is_float
            fits = low <= first.range[0] and first.range[1] <= high and not floating
            if type is BOOL and not fits:
                return self.make("!=", INT, first, self.constant(0))
            return first if fits or first.type is type else None
        if op in COMPARISONS and first is last and first.type and first.type.is_integer:
            return self.constant(int(op in ("<=", "==")))
        if op in TRUTHS or len(args) != 2 or (type is not None and type.is_float):
            return None
        if first.value is not None and last.value is None and op in ("+", "*", "&", "min", "max"):
            return self.make(op, type, last, first)
        if op == "-" and first is last:
            return self.constant(0)
        if last.value is None:
            return None
        if op == "-":
            return self.make("+", type, first, self.constant(-last.value))
        if op == "+":
            if type is not None and not type.signed and last.value > type.max // 2 > 1 << 16:
                return self.make("+", type, first, self.constant(last.value - type.max - 1))
            if first.op == "+" and first.type is type and first.args[1].value is not None:
                total = self.constant(first.args[1].value + last.value)
                return self.make("+", type, first.args[0], total)
        return first if (op, last.value) in (("+", 0), ("*", 1), ("/", 1)) else None

    def _choose(self, type: Scalar | None, test: Term, then: Term, otherwise: Term) -> Term | None:
        if test.value is not None or then is otherwise:
            return otherwise if test.value == 0 else then
        if test.op == "!":
            return self.make("?:", type, test.args[0], otherwise, then)
        if test.op in ("<", "<=") and type is not None and type.is_integer:
            # Spelt-out forms of min, max and clamp.
            small, large = test.args
            if then is small and otherwise is large:
                return self.make("min", type, small, large)
            if then is large and otherwise is small:
                return self.make("max", type, small, large)
            if then is large and otherwise.op == "min" and small in otherwise.args:
                return self.make("max", type, otherwise, large)
            if then is small and otherwise.op == "max" and large in otherwise.args:
                return self.make("min", type, otherwise, small)
        return None


def parts(term: Term) -> list[Term]:
    """A term and all that it is worked out from. A global id is not taken apart."""
    found, seen = [term], {term}
    for part in found:
        for arg in operands(part):
            if arg not in seen:
                seen.add(arg)
                found.append(arg)
    return found


def operands(term: Term) -> tuple[Term, ...]:
    if term.op == "carried" and term.data.next:
        return (*term.args, term.data.next)
    if term.op == "after":
        return (*term.args, term.data.data.goes_on)
    return () if term.op == "id" else term.args


def leaves(term: Term) -> frozenset[Term]:
    """The ids, counters, inputs, unknowns and buffers that a term depends on."""
    if term.leaves is None:
        found = (part for part in parts(term) if part.op in LEAVES or part.op == "start")
        term.leaves = frozenset(found)
    return term.leaves


def subjects(term: Term) -> frozenset[Term]:
    """A term's leaves, except those that only say where in a buffer its data came from."""
    if term.subjects is None:
        found: set[Term] = set()
        seen, stack = {term}, [term]
        while stack:
            part = stack.pop()
            if part.subjects is not None:
                found |= part.subjects
            elif part.op == "load":
                address = part.args[0]
                found.update([it for it in leaves(address) if it.op == "start"] or [address])
            elif below := operands(part):
                stack += [arg for arg in below if arg not in seen]
                seen.update(below)
            else:
                found |= leaves(part)
        term.subjects = frozenset(found)
    return term.subjects


def is_opaque(term: Term) -> bool:
    """Whether a term rests on something that is not followed, and that no caller can supply."""
    return any(leaf.op == "unknown" and not leaf.needs for leaf in subjects(term))


def whole_address(terms: Terms, address: Term) -> Term:
    """An address in an array inside a struct, as an offset in the outermost variable or buffer."""
    while address.region and address.region.within:
        address = terms.make("+", None, address.region.within, address)
    return address


def congruence(term: Term, depth: int = 10) -> tuple[int, int]:
    """A step and a rest: each value of an integer term is the rest plus a multiple of the step."""
    op, args = term.op, term.args
    if term.value is not None or op == "start":
        return 0, int(term.value or 0) if op == "start" or type(term.value) is int else 0
    if op == "carried" and term.data.step and depth:
        step, rest = congruence(args[1], depth - 1)
        return _reduced(gcd(step, stride(term.data.step, depth - 1)), rest)
    if not depth or op not in ("+", "-", "*", "<<", "&", "cast", "min", "max", "?:"):
        return 1, 0
    found = [congruence(arg, depth - 1) for arg in args[op == "?:" :]]
    (a, b), (c, d) = found[0], found[-1]
    if op == "cast":  # wrapping keeps only the powers of two
        exact = args[0].type is not None and args[0].type.is_integer
        return _reduced(a & -a, b) if exact else (1, 0)
    if op in ("+", "-"):
        return _reduced(gcd(a, c), b + d if op == "+" else b - d)
    if op == "*":
        return _reduced(gcd(a * c, a * d, b * c), b * d)
    if op == "<<":
        return _reduced(a << d % 32, b << d % 32) if c == 0 else (1, 0)
    if op == "&":
        return max([step & -step for step in (gcd(a, b), gcd(c, d))]), 0
    return _reduced(gcd(a, c, b - d), b)


def _reduced(step: int, rest: int) -> tuple[int, int]:
    return step, rest % step if step else rest


def stride(term: Term, depth: int = 10) -> int:
    """A number that divides every value of an integer term; 0 if the term is 0."""
    return gcd(*congruence(term, depth))

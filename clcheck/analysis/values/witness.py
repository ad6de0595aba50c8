"""The search for work-items and iterations in which a term really has a bad value.

Ranges can only clear code. A finding needs a witness: values for ids and loop counters under which
every condition on the way holds. A condition that cannot be worked out, such as a test of data, is
allowed only if it has nothing to do with the bad value.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from clcheck.analysis.values.arithmetic import Range, limits
from clcheck.analysis.values.builtins import MOST_GLOBAL, sizes
from clcheck.analysis.values.execution import Choice, ExhaustedError, Machine
from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.ranges import Ranges, conditions_at, ranges_at
from clcheck.analysis.values.terms import (
    LAUNCH,
    Term,
    is_opaque,
    leaves,
    operands,
    parts,
    stride,
    subjects,
)
from clcheck.semantics.tree import Node

_LOOP_BOUNDS = ("min", "max")  # a mask on a loop's length is a safety net, and is not reached
MOST_TRIES = 150
MOST_CONDITIONS = 200
LARGEST = 400  # a larger term is a hash or a cipher, and has no witness to find
MOST_CHECKED = 1100  # iterations before the one in a witness


class Witness(NamedTuple):
    value: Any
    when: str  # such as " when `i` is 4", or nothing
    certain: bool  # it does not rest on particular data, or on a launch that was not stated


class Allow(NamedTuple):
    """What a search may take for granted."""

    data: bool = False  # data reaches the bounds that a mask, `%`, `min` or `?:` sets for it
    tested: bool = False  # a value reaches the bounds that a condition sets for it
    groups: bool = False  # there is a second work-group
    items: int = 1  # a work-group of unknown size has this many work-items
    strict: bool = False  # in a helper that is called, every condition has to be worked out
    roomy: bool = False  # a size that the host chooses is larger than the ids in the witness
    given: tuple[tuple[Term, int], ...] = ()
    first: tuple[Node, ...] = ()  # these loops are in their first iteration


def outside(frame: Frame, node: Node, term: Term, allowed: Range, allow: Allow) -> Witness | None:
    """A witness that a term leaves a range where `node` is evaluated."""
    low, high = allowed
    if low <= term.range[0] and term.range[1] <= high:
        return None
    if not _is_searchable(term):
        return None
    ranges = ranges_at(frame, node)
    if ranges is None:
        return None
    least, most = ranges.of(term)
    if low <= least and most <= high:
        # A caller's condition on an id may be what cleared it, and the next caller may have none.
        if frame.caller and term.needs & LAUNCH:
            frame.world.doubt()
        return None
    if allow.data and (most == high + 1 or least == low - 1 or least > high or most < low):
        allow = allow._replace(tested=True)
        if least <= high and most >= low:  # a test that is off by one shows only on that side
            edges = (high + 1, low - 1)
            found = find(frame, node, term, lambda value: value in edges, allow)
            if found:
                return found
            allow = allow._replace(tested=False)
    return find(frame, node, term, lambda value: not low <= value <= high, allow)


def find(
    frame: Frame, node: Node, term: Term, bad: Callable[[Any], bool], allow: Allow
) -> Witness | None:
    ranges = ranges_at(frame, node) if _is_searchable(term) else None
    if ranges is None:
        return None
    frame.world.needs |= term.needs
    guard = frame.history.guard(node)
    if guard and guard.depth > MOST_CONDITIONS:
        return None
    try:
        return _Search(frame, node, term, bad, allow, ranges).run()
    except ExhaustedError:
        return None


def _is_searchable(term: Term) -> bool:
    return term.size <= LARGEST and all(leaf.op != "unknown" for leaf in subjects(term))


def is_reached(frame: Frame, node: Node) -> bool:
    """Whether an expression is evaluated, with no doubt about a helper's conditions."""
    always = frame.world.constant(0)
    return find(frame, node, always, lambda _: True, Allow(strict=True)) is not None


def is_tested(frame: Frame, node: Node, term: Term, ids: bool = True) -> bool:
    """Whether any condition on the way may say something about a term, or about its ids."""
    own = {leaf for leaf in subjects(term) if ids or leaf.op not in ("id", "counter")}
    tests = [test for test, _ in conditions_at(frame, node)]
    return any(is_opaque(test) or not own.isdisjoint(subjects(test)) for test in tests)


def is_free(frame: Frame, node: Node, term: Term) -> bool:
    """Whether a term comes from data of which nothing is known."""
    kinds = {leaf.op for leaf in subjects(term)}
    return (
        bool(kinds & {"start", "input"})
        and "unknown" not in kinds
        and not is_tested(frame, node, term)
    )


class _Search:
    def __init__(
        self,
        frame: Frame,
        node: Node,
        term: Term,
        bad: Callable[[Any], bool],
        allow: Allow,
        ranges: Ranges,
    ) -> None:
        self.frame = frame
        self.node = node
        self.term = term
        self.bad = bad
        self.allow = allow
        self.ranges = ranges
        self.machine = Machine()
        self.tries = MOST_TRIES
        self.conditions = conditions_at(frame, node)
        self.subjects = set(subjects(term))
        self.free: dict[Term, list[int]] = {}  # data, with the values that it is allowed
        self.variables: list[Term] = []
        self.bounds: tuple[str, ...] = ("&", "|", "%", "min", "max", ">>")  # that data reaches

    def run(self) -> Witness | None:
        tests = [test for test, _ in self.conditions]
        if self.allow.first:
            counters = {leaf for test in tests for leaf in leaves(test) if leaf.op == "counter"}
            self.subjects |= {leaf for leaf in counters if leaf.data.loop in self.allow.first}
        self._collect(self.term, set())
        if self._is_hopeless():
            return None
        self.bounds = _LOOP_BOUNDS
        # A condition that mentions a chosen value has to be worked out, so its values are chosen.
        size = -1
        seen: set[Term] = set()
        while size != len(self.variables):
            size = len(self.variables)
            related = self.subjects.union(self.variables)
            loops = [v.data.goes_on for v in self.variables if v.op == "counter"]
            for test in loops + tests:
                self.frame.world.needs |= test.needs
                found = leaves(test) if test.size <= LARGEST else frozenset()
                if not related.isdisjoint(found) or any(
                    leaf.op == "id" and not related.isdisjoint(leaf.args) for leaf in found
                ):
                    self._collect(test, seen, choose_data=test in loops)
        self.variables.sort(key=lambda v: v.data.depth if v.op == "counter" else (-1, 0))
        return self._choose(0, dict(self.allow.given))

    def _is_hopeless(self) -> bool:
        """Whether the term rests on something that is not chosen, as most do."""
        choices = [
            dict(self.allow.given) | {v: self.free.get(v, [number])[0] for v in self.variables}
            for number in (0, 1)
        ]
        return all(self.machine.value(self.term, choice) is None for choice in choices)

    def _collect(self, term: Term, seen: set[Term], choose_data: bool = True) -> None:
        """Find the ids, counters and data that have to be chosen to work a term out."""
        if term in seen or term in self.variables or term.value is not None:
            return
        seen.add(term)
        if term.op == "counter" or (term.op == "id" and not term.args):
            self.variables.append(term)
        elif not (choose_data and self._free(term, self._stated(term))) and term.op != "load":
            if term.op == "after":
                seen.add(term.data)
                bounds, self.bounds = self.bounds, _LOOP_BOUNDS
                self._collect(term.data.data.goes_on, seen, choose_data)
                self.bounds = bounds
            if term.op == "?:" and choose_data and self.allow.data and _is_data(term.args[0]):
                low, high = self.ranges.of(term.args[0])
                self._free(term.args[0], [0, 1] if (low, high) == (0, 1) else [])
            for arg in term.args if term.op == "id" else operands(term):
                self._collect(arg, seen, choose_data)

    def _free(self, term: Term, values: list[int]) -> bool:
        own = subjects(term)
        if not values or any(not own.isdisjoint(subjects(other)) for other in self.free):
            return False
        self.free[term] = values
        self.variables.append(term)
        self.subjects |= own
        return True

    def _stated(self, term: Term) -> list[int]:
        """The bounds that the source sets for a piece of data."""
        if not self.allow.data or isinstance(term.range[1], float):
            return []
        if self.allow.tested and term in self.ranges.facts and _is_data(term):
            ends = zip(self.ranges.of(term), term.range, strict=True)
            if tested := [end for end, loose in ends if end != loose]:
                return tested
        if self.allow.tested and term.op == "load" and term.range == (0, 255):
            return [255]  # for a table of 255
        if term.op not in self.bounds or term.args[1].value is None:
            return []
        (low, high), (operand, by) = self.ranges.of(term), term.args
        if not _is_data(operand) or stride(operand) != 1:
            return []
        if term.op in ("min", "max"):
            other = [low, high] if operand.op in ("min", "max") else []
            return [by.value, *other] if low <= by.value <= high else []
        if term.op == "|":
            return [by.value] if operand.range[0] == 0 else []
        if term.op == ">>":
            return [high] if high <= 255 and operand.range[1] >= (1 << 32) - 1 else []
        source = operand.args[0] if operand.op == "cast" else operand
        return [0, high] if source.range[1] >= high == by.value - (term.op == "%") else []

    def _choose(self, at: int, choice: Choice) -> Witness | None:
        if at == len(self.variables):
            self.tries -= 1
            if self.tries < 0:
                raise ExhaustedError
            return self._check(choice)
        variable = self.variables[at]
        for value in dict.fromkeys(self._candidates(variable, choice)):
            found = self._choose(at + 1, {**choice, variable: value})
            if found:
                return found
        return None

    def _candidates(self, variable: Term, choice: Choice) -> list[int]:
        if variable in self.free:
            return self.free[variable]
        if variable.op == "counter":
            return self._iterations(variable, choice)
        name, dimension = variable.data
        local, groups = sizes(self.frame.world, dimension)
        low, high = self.ranges.of(variable)
        ends = [low, high]
        for whole, (least, most) in self.ranges.facts.items():
            if whole.op == "id" and variable in whole.args and local:
                ends += [divmod(end, local)[name == "get_local_id"] for end in (least, most)]
        count = local if name == "get_local_id" else groups
        if count is None and name == "get_local_id":
            count = self.allow.items
            if self.allow.tested and variable in self.ranges.facts:
                count = max(end + 1 for end in ends if end == low or end != variable.range[1])
        elif count is None:
            # Which group it is may matter to a condition; the value itself is another matter.
            own = any(s is variable or variable in s.args for s in self.subjects if s.op == "id")
            count = 2 if local and (self.allow.groups or not own) else 1
        near = [low + 1, high - 1, (low + high) // 2, (low + high) // 2 + 1, 2, 3]
        few = near if len(self.variables) <= 2 else []
        return [value for value in [*ends, *few, count - 1] if 0 <= value < count]

    def _iterations(self, counter: Term, choice: Choice) -> list[int]:
        if counter.data.loop in self.allow.first:
            return [0]
        last = self.machine.last_iteration(counter, choice)
        counts = [0, 1][: 1 + self.allow.roomy] if last is None else [0, last - 1, last]
        for term, ends in self.ranges.facts.items():
            if term.op == "carried" and term.args[0] is counter and term.data.step:
                first = self.machine.value(term.args[1], choice)
                step = self.machine.value(term.data.step, choice)
                if type(first) is int and type(step) is int and step:
                    counts += [(end - first) // step for end in ends]
        if last is not None:
            counts += range(1, last) if last <= 8 and len(self.variables) <= 2 else [1, last - 2]
        most = MOST_CHECKED if last is None else last
        return [count for count in counts if 0 <= count <= most]

    def _check(self, choice: Choice) -> Witness | None:
        known: dict[Term, Any] = dict(choice)
        value = self.machine.value(self.term, choice, known)
        if value is None or not self.bad(value):
            return None
        for test, frame in self.conditions:
            strict = self.allow.strict and frame.depth > 0
            if not self._holds(test, True, choice, known, strict):
                self.frame.world.doubt(frame.depth)
                return None
        self.machine = Machine()
        for counter in self.variables:
            if counter.op == "counter":
                count = choice[counter]
                for earlier in range(min(count, MOST_CHECKED)):
                    then = {**choice, counter: earlier}
                    test, roomy = counter.data.goes_on, self.allow.roomy
                    if not self._holds(test, True, then, dict(then), False, roomy):
                        return None
        return self._describe(value, choice, known)

    def _holds(
        self,
        test: Term,
        truth: bool,
        choice: Choice,
        known: dict[Term, Any],
        strict: bool,
        entering: bool = True,
    ) -> bool:
        """Whether a condition has this truth value, or may have it whatever the bad value is."""
        value = self.machine.value(test, choice, known)
        if value is not None:
            return bool(value) == truth
        if test.op == "!":
            return self._holds(test.args[0], not truth, choice, known, strict, entering)
        if test.op in ("&&", "||"):
            ways = [self._holds(arg, truth, choice, known, strict, entering) for arg in test.args]
            return all(ways) if (test.op == "&&") == truth else any(ways)
        found = leaves(test)
        if entering and test.op in ("<", "<="):
            # `i < n` holds for the least i, unless there is nothing to do.
            small, large = test.args if truth else test.args[::-1]
            least = Ranges().of(small)[0]
            at_start = self.machine.value(small, choice, known) == least != limits(small.type)[0]
            number = self.machine.value(small, choice, known)
            at_start = at_start or number == 0 or (self.allow.roomy and number is not None)
            if at_start and self.subjects.isdisjoint(leaves(large)):
                return not strict or least == 0
        if strict:
            return False
        if not self.subjects:
            return not self.frame.caller or all(leaf.op != "unknown" for leaf in found)
        if entering:
            # A test of this round's data does not say that the round is never meant to come.
            found = subjects(test) | {leaf for leaf in found if leaf.op != "counter"}
        return all(not _may_be_a_bound(leaf) and leaf not in self.subjects for leaf in found)

    def _describe(self, value: Any, choice: Choice, known: dict[Term, Any]) -> Witness:
        said: dict[str, Any] = {}
        certain = not self.free
        stack = [self.term]
        for part in parts(self.term):
            if part in stack and part.op not in ("after", "carried"):
                stack += part.args
            if known.get(part) is None or (part not in stack and part.op != "id"):
                continue
            if part.op == "id":
                said[f"{part.data[0]}({part.data[1]})"] = known[part]
                local, groups = sizes(self.frame.world, part.data[1])
                stated = local if part.data[0] == "get_local_id" else local and groups
                first_group = part.args and known[part] < (local or 1)
                certain = certain and bool(stated or first_group or not known[part])
            elif part.op == "carried" and not part.region:
                said[part.data.name] = known[part]
        when = " and ".join(f"`{name}` is {number}" for name, number in said.items())
        return Witness(value, f" when {when}" if when else "", certain)


def _may_be_a_bound(leaf: Term) -> bool:
    return leaf.op == "unknown" and not (leaf.type and leaf.type.is_float)


def _is_data(term: Term) -> bool:
    """Whether the host alone decides a term, or a global id of which little is known does."""
    found = subjects(term)
    return bool(found) and all(
        leaf.op in ("input", "start")
        or (leaf.op == "id" and leaf.range[1] == MOST_GLOBAL - 1 and term.op != "id")
        for leaf in found
    )

"""What the host's variables hold at one point, and what is known of its conditions there.

Both arms of a branch are run, and their states are merged. A variable that differs then holds a
`Choice`, whose guards tie it to the other variables that those arms set. So the cost is linear,
and a kernel that is chosen in one `if` still gets the arguments and sizes that belong to it.
"""

from collections.abc import Callable, Hashable

from clcheck.host.c.arguments import Arguments, either
from clcheck.host.c.strings import String, in_common
from clcheck.host.c.values import (
    CONSTANT,
    HANDLES,
    ROUNDED_BY,
    Choice,
    Guard,
    KernelList,
    Program,
    Record,
    Test,
    Value,
    Variable,
    in_order,
    is_null,
    is_symbolic,
    is_uninitialized,
    same,
    test,
    unknown,
)
from clcheck.project.host_numbers import rounded, show
from clcheck.project.launches import Formula, HostValue, Number
from clcheck.project.tracker import KernelObject

_MOST_OPTIONS = 8
_MOST_KERNELS = 64
ALWAYS: Guard = frozenset()


class State:
    __slots__ = ("_cases", "_is_case", "_truths", "equal", "facts", "store")

    def __init__(self) -> None:
        self.store: dict[Hashable, Value] = {}
        self.facts: dict[Value, bool] = {}
        self.equal: dict[Value, Value] = {}  # the constant that an unknown is known to equal
        self._truths: dict[Value, bool | None] = {}  # what follows from the facts
        self._is_case = False
        self._cases: dict[Choice, list[tuple[State, Value]]] = {}

    def copy(self, *, share_store: bool = False) -> "State":
        state = State()
        state.store = self.store if share_store else self.store.copy()
        state.facts, state.equal = self.facts.copy(), self.equal.copy()
        return state

    def truth(self, value: Value) -> bool | None:
        if isinstance(value, int | float):
            return bool(value)
        if isinstance(value, Test | Choice):
            if (known := self.facts.get(value)) is not None:
                return known
            if value not in self._truths:
                self._truths[value] = self._derived(value)
            return self._truths[value]
        if is_symbolic(value) or isinstance(value, KernelObject):  # some kernels are optional
            return _negated(self.truth(test("==", value, 0)))
        return True

    def _derived(self, condition: Test | Choice) -> bool | None:
        if isinstance(condition, Choice):
            truths = {self.truth(option) for _, option in self.options(condition)}
            return truths.pop() if len(truths) == 1 else None
        operator, left, right = condition.operator, condition.left, condition.right
        if operator == "!":
            return _negated(self.truth(left))
        if operator == "&&":
            sides = (self.truth(left), self.truth(right))
            return False if False in sides else None if None in sides else True
        left, right = self.equal.get(left, left), self.equal.get(right, right)
        if isinstance(left, int) and isinstance(right, int):
            return left == right if operator == "==" else left < right
        if operator == "==" and _is_named_constant(left) and _is_named_constant(right):
            return bool(left == right)
        return None

    def assume(self, value: Value, holds: bool) -> None:
        self._assume(value, holds)
        self._truths, self._cases = {}, {}

    def _assume(self, value: Value, holds: bool) -> None:
        if is_symbolic(value) or isinstance(value, KernelObject):
            value, holds = test("==", value, 0), not holds
        if isinstance(value, Choice):
            self.facts[value] = holds
            options = self.options(value)
            for condition, taken in in_order(
                frozenset.intersection(*(guard for guard, _ in options))
            ):
                if condition not in self.facts:
                    self.assume(condition, taken)
            if len(options) == 1:
                self.assume(options[0][1], holds)
        elif isinstance(value, Test):
            operator, left, right = value.operator, value.left, value.right
            if operator == "!":
                return self.assume(left, not holds)
            self.facts[value] = holds
            if operator == "&&":
                for side, other in ((left, right), (right, left)):
                    if holds or self.truth(other):
                        self.assume(side, holds)
            elif (
                operator == "==" and holds and (isinstance(right, int) or _is_named_constant(right))
            ):
                self.equal[left] = right

    def gained(self, value: Value, holds: bool) -> set[tuple[Value, bool]]:
        """The facts that `assume` would add."""
        state = self.copy(share_store=True)
        state.assume(value, holds)
        return state.facts.items() - self.facts.items()

    def allows(self, guard: Guard) -> bool:
        for condition, taken in guard:
            known = self.facts.get(condition)
            # To derive a condition's truth is slow, and seldom tells more than the facts do.
            if known is None and (self._is_case or getattr(condition, "left", None) in self.equal):
                known = self.truth(condition)
            if known is not None and known != taken:
                return False
        return True

    def options(self, value: Value) -> list[tuple[Guard, Value]]:
        """Those that are possible here. There is always one."""
        if not isinstance(value, Choice):
            return [(ALWAYS, value)]
        options = [option for option in value.options if self.allows(option[0])]
        if (holds := self.facts.get(value)) is not None:
            options = [option for option in options if self.truth(option[1]) in (holds, None)]
        return options or [(ALWAYS, unknown())]

    def narrowed(self, value: Value) -> Value:
        if isinstance(value, Choice):
            (_, first), *others = self.options(value)
            return first if all(same(first, other) for _, other in others) else value
        return value

    def cases(self, value: Value) -> list[tuple["State", Value]]:
        """Each possible option, with all that is known if it is the one."""
        if not isinstance(value, Choice):
            return [(self, value)]
        if value not in self._cases:
            self._cases[value] = []
            for guard, option in self.options(value):
                state = self.copy(share_store=True)
                for condition, taken in in_order(guard):
                    state.assume(condition, taken)
                state._is_case, state._truths = True, {}
                if state._is_consistent():
                    self._cases[value].append((state, option))
        return self._cases[value]

    def _is_consistent(self) -> bool:
        """`type == A || type == B` rules out what was chosen for `type == C`."""
        for condition, holds in self.facts.items():
            if isinstance(condition, Choice):
                options = (option for guard, option in condition.options if self.allows(guard))
                if not any(self.truth(option) in (holds, None) for option in options):
                    return False
            elif self._derived(condition) not in (holds, None):
                return False
        return True

    def map(self, value: Value, function: Callable[[Value], Value]) -> Value:
        if not isinstance(value, Choice):
            return function(value)
        return choose([(guard, function(option)) for guard, option in self.options(value)])

    def pairs(self, left: Value, right: Value, function: Callable[[Value, Value], Value]) -> Value:
        """As `map`, for each two options that can hold together."""
        if not isinstance(left, Choice) and not isinstance(right, Choice):
            return function(left, right)
        results, others = [], self.options(right)
        for first, one in self.options(left):
            opposite = (
                {(condition, not holds) for condition, holds in first}
                if len(others) > 1
                else ALWAYS
            )
            for second, other in others:
                if opposite.isdisjoint(second):
                    results.append((first | second, function(one, other)))
        return choose(results) if results else unknown()

    def merge(self, other: "State") -> None:
        """Join with the state at the end of another path."""
        mine = frozenset(self.facts.items() - other.facts.items())
        theirs = frozenset(other.facts.items() - self.facts.items())
        store, others = self.store, other.store
        for key in [key for key, value in others.items() if store.get(key) is not value]:
            store[key] = _merged(store.get(key), others[key], initial_value(key), mine, theirs)
        if len(store) > len(others):
            for key in store.keys() - others.keys():
                store[key] = _merged(store[key], None, initial_value(key), mine, theirs)
        self._truths, self._cases = {}, {}
        for condition, _ in mine:
            del self.facts[condition]
        if self.equal:
            self.equal = dict(self.equal.items() & other.equal.items())


def initial_value(root: Hashable) -> Value:
    """What is at the root of a place before anything is stored there."""
    if isinstance(root, Variable):
        if root.initial is None:
            root.initial = unknown(root.name)
        return root.initial
    if isinstance(root, HostValue):
        return HostValue("*" + root.name, root.identity)
    return Arguments()  # of a kernel


def unwritten_field(whole: Value, key: Hashable) -> Value:
    if not isinstance(whole, HostValue):
        return 0 if is_null(whole) else unknown()
    name, identity = whole
    if isinstance(key, str):
        return HostValue(f"{name[1:]}->{key}" if name[:1] == "*" else f"{name}.{key}", identity)
    if isinstance(key, int):
        return HostValue(f"{name.removeprefix('*')}[{key}]", identity)
    if isinstance(key, HostValue):
        return HostValue(f"{name.removeprefix('*')}[{show(key)}]", f"{identity},{key.identity}")
    return unknown(f"{name}[...]")


def _merged(one: Value, other: Value, initial: Value, mine: Guard, theirs: Guard) -> Value:
    """None stands for `initial`."""
    if one is None or other is None:
        stored = other if one is None else one
        if isinstance(stored, HANDLES):
            return stored  # `if (!kernel) kernel = create()` made the same one in an earlier call
        one, other = (initial, other) if one is None else (one, initial)
    if same(one, other):
        return one
    if isinstance(one, Record) or isinstance(other, Record):
        one, other = (Record({}, v) if isinstance(v, HostValue) else v for v in (one, other))
        if isinstance(one, Record) and isinstance(other, Record) and one.length == other.length:
            return _merged_records(one, other, mine, theirs)
    options = []
    for value, guard in ((one, mine), (other, theirs)):
        inner = value.options if isinstance(value, Choice) else [(ALWAYS, value)]
        options += [(own | guard, option) for own, option in inner]
    return choose(options)


def _merged_records(one: Record, other: Record, mine: Guard, theirs: Guard) -> Record:
    fields = one.fields | other.fields
    for key, value in fields.items():
        if one.fields.get(key) is not value or key not in other.fields:
            rest = other.rest if key in one.fields else one.rest
            initial = unwritten_field(rest, key)
            fields[key] = _merged(one.fields.get(key), other.fields.get(key), initial, mine, theirs)
    return Record(fields, one.rest if same(one.rest, other.rest) else unknown(), one.length)


def choose(options: list[tuple[Guard, Value]]) -> Value:
    """One value for several options: a `Choice`, unless there are too many to keep."""
    flat = []
    for outer, value in options:
        if isinstance(value, Choice):
            flat += [(outer | own if outer else own, option) for own, option in value.options]
        else:
            flat.append((outer, value))
    distinct = _by_value(flat)
    if any(isinstance(value, KernelObject | String) for _, value in distinct):
        # A path on which no kernel was chosen, as past a `switch`, is one that is never taken.
        distinct = [option for option in distinct if not is_uninitialized(option[1])]
    values = [value for _, value in distinct]
    # A program that comes from a cache of binaries is the one that would be built.
    programs = [value for value in values if isinstance(value, Program | KernelList)]
    if len(values) == 1 or len(programs) == 1:
        return (programs or values)[0]
    if len(flat) <= _MOST_OPTIONS and all(type(value) is int for value in values):
        return Choice(flat)  # a flag keeps each of the paths on which it was set
    has_kernel = any(isinstance(value, KernelObject) for value in values)
    if len(values) == 2 and (formula := _rounded_up(distinct)):
        return formula
    if len(values) <= (_MOST_KERNELS if has_kernel else _MOST_OPTIONS):
        return Choice(distinct)
    if all(isinstance(value, String) for value in values):
        return in_common(values)
    return either(values) if all(isinstance(value, Arguments) for value in values) else unknown()


def _rounded_up(options: list[tuple[Guard, Value]]) -> Number:
    """As in `r = n % step; return r == 0 ? n : n + step - r`, which many hosts have."""
    (guard, one), (other_guard, other) = options
    if not (is_symbolic(one) and is_symbolic(other)):
        return None
    for condition, _ in guard ^ other_guard:
        while isinstance(condition, Test):
            condition = condition.right if condition.left == 0 else condition.left
        if isinstance(condition, Formula) and condition.operator == "%":
            if formula := rounded(one, other, condition):
                ROUNDED_BY.add(condition)
                return formula
    return None


def _by_value(options: list[tuple[Guard, Value]]) -> list[tuple[Guard, Value]]:
    """Each value once, under what its guards have in common."""
    distinct: list[tuple[Guard, Value]] = []
    for guard, value in options:
        for index, (known, earlier) in enumerate(distinct):
            if same(earlier, value):
                distinct[index] = (known & guard, earlier)
                break
        else:
            distinct.append((guard, value))
    return distinct


def negation(value: Value) -> Value:
    if isinstance(value, int | float):
        return int(not value)
    return test("!", value) if can_be_tested(value) else 0


def can_be_tested(value: Value) -> bool:
    """Any other value that is not a plain number is sure to be true."""
    return is_symbolic(value) or isinstance(value, Test | Choice | KernelObject)


def _negated(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _is_named_constant(value: Value) -> bool:
    return isinstance(value, HostValue) and value.identity == CONSTANT

"""The least length of each buffer and `__local` argument."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from clcheck.analysis.contracts.cases import cases_of, is_plain, leaves
from clcheck.analysis.contracts.maxima import Maximum, maximum, size
from clcheck.analysis.contracts.signs import Signs, gaps_of, greatest, replace
from clcheck.analysis.contracts.trees import tree_length
from clcheck.analysis.contracts.unseen import unseen_uses
from clcheck.ir.sizes import nominal_size
from clcheck.semantics import types as t
from clcheck.semantics.tree import Node, Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.job import Job
from clcheck.symbolic.terms import ZERO, Term, const
from clcheck.symbolic.trace import Access, Trace, ingredients

_MOST_ACCESSES = 160  # different ones, to one buffer
_MOST_CASES = 60  # of all of those together; beyond it, alternatives are not told apart
_LONG = 60  # words in a formula, beyond which a short bound is of more use than an exact one
_MOST_RIVALS = 8  # with which one need is compared
_MOST_OPTIONS = 3  # conditions that one length may spell out


class Length(NamedTuple):
    """In elements of the parameter's type, which have `element_size` bytes."""

    parameter: Variable
    access: str  # read, write, read-write or none
    element_size: int
    elements: Term | None  # over arguments, macros and sizes; None where `reason` says why not
    # Wherever `work` and `premises` hold, a shorter buffer is overrun, whatever the data.
    exact: bool = False
    node: Node | None = None  # the access that needs the most, or that has no bound
    reason: str | None = None
    work: tuple[Term, ...] = ()  # conditions for the kernel to have work to do, such as `n >= 1`
    premises: tuple[Term, ...] = ()  # without these, `elements` may be too small


class _Need(NamedTuple):
    value: Term
    maximum: Maximum
    node: Node


def lengths(job: Job, trace: Trace) -> list[Length]:
    """One for each pointer parameter, in their order."""
    if lengths not in trace.memo:
        unseen = unseen_uses(job, trace)
        trace.memo[lengths] = [
            _length(job, trace, parameter, unseen.get(parameter))
            for parameter in job.function.parameters
            if isinstance(parameter.type, t.Pointer)
        ]
    found: list[Length] = trace.memo[lengths]
    return found


def element_size(job: Job, parameter: Variable) -> int:
    assert isinstance(parameter.type, t.Pointer)
    target = parameter.type.target
    return 1 if target is t.VOID else nominal_size(target, job.unit.dialect.address_bits) or 1


def end_of(access: Access, size: int) -> Term:
    """The number of elements up to and with the last that an access touches."""
    return al.div(al.plus(al.add(al.unwrap(access.offset), access.size), size - 1), const(size))


def _length(job: Job, trace: Trace, parameter: Variable, unseen: tuple[Node, str] | None) -> Length:
    accesses = [access for access in trace.accesses if access.region.variable is parameter]
    unit = element_size(job, parameter)
    length = Length(parameter, _use(parameter, accesses, bool(unseen)), unit, None)
    if unseen:
        return length._replace(node=unseen[0], reason=unseen[1])
    if accesses and (tree := tree_length(trace, accesses[0].region)):
        elements = al.div(al.plus(tree.bytes, unit - 1), const(unit))
        return length._replace(
            elements=elements, exact=True, node=tree.node, premises=tree.premises
        )
    furthest = _furthest(accesses, parameter, unit)
    if len(furthest) > _MOST_ACCESSES:
        return length._replace(node=accesses[0].node, reason="it has too many different accesses")
    cases = [(case, node) for end, guard, node in furthest for case in cases_of(end, guard)]
    if len({case.tests for case, _ in cases}) > _MOST_CASES // 3 or len(cases) > _MOST_CASES:
        cases = [(case, node) for end, guard, node in furthest for case in cases_of(end, guard, 0)]
    needs = []
    for case, node in sorted(cases, key=lambda it: not it[0].value.mask & tm.LATE):
        if found := maximum(trace, case):
            if found.value is None:
                return length._replace(node=node, reason=_why(found.obstacle))
            needs.append(_Need(found.value, found, node))
    return _combined(trace, length, needs) if needs else length._replace(elements=ZERO, exact=True)


def _furthest(
    accesses: list[Access], parameter: Variable, unit: int
) -> list[tuple[Term, tuple[Term, ...], Node]]:
    """The end and the path condition of each access that may decide a buffer's length.

    `a[i]` cannot, if another `a[i]` or an `a[i + 1]` has the same path condition or a weaker one.
    """
    runs: dict[Term, list[tuple[Term, tuple[Term, ...], Node]]] = {}
    ends = [(end_of(access, unit), access) for access in accesses]
    for end, access in sorted(ends, key=lambda it: (-al.constant_of(it[0]), len(it[1].at.guard))):
        run = runs.setdefault(al.plus(end, -al.constant_of(end)), [])
        guard = tuple(test for test in access.at.guard if not _is_null_test(test, parameter))
        if not any(set(other).issubset(guard) for _, other, _ in run[:_MOST_ACCESSES]):
            run.append((end, guard, access.node))
    return [it for run in runs.values() for it in run]


def _use(parameter: Variable, accesses: list[Access], is_unseen: bool) -> str:
    reads = is_unseen or any(access.kind != "write" for access in accesses)
    writes = any(access.changes for access in accesses)
    if is_unseen and not accesses:
        writes = not getattr(parameter.type, "place", 0) & (t.CONST | t.CONSTANT)
    elif accesses and not any(access.partial for access in accesses):
        reads = any(access.kind != "write" for access in accesses)
    return ("none", "read", "write", "read-write")[reads + 2 * writes]


def _is_null_test(test: Term, parameter: Variable) -> bool:
    """Whether it is `if (buffer)`. A length is for a buffer that is not null, so this holds."""
    inner = test.args[0] if type(test) is tm.Not else test
    address = inner.args[0] if type(inner) is tm.IsZero and inner is not test else None
    return type(address) is tm.Address and address.region.variable is parameter


def _why(obstacle: Term | None) -> str:
    parts = ingredients(obstacle) if obstacle else []
    if type(obstacle) is tm.Counter:
        return "depends on how long a loop runs"
    for part in parts:
        if type(part) is tm.Load and part.site.region:
            return f"depends on data in `{part.site.region.name}`"
        if type(part) is tm.Opaque and part.site.kinds & tm.ATOMIC:
            return "depends on the result of an atomic operation"
        if type(part) is tm.Opaque and part.site.kinds & tm.DATA:
            return "depends on data"
    if any(isinstance(part, tm.Unknown) and part.type.is_float for part in parts):
        return "depends on floating-point arithmetic"
    if type(obstacle) is tm.SubGroupSize:
        return "depends on the size of a sub-group"
    if type(obstacle) is tm.Carried:
        return f"depends on how a loop changes `{obstacle.site.name}`"
    return "depends on a value that the analysis cannot follow"


def shared_conditions(trace: Trace) -> set[Term]:
    """The tests of arguments without which the kernel touches no memory."""
    if shared_conditions not in trace.memo:
        guards = [set(access.at.guard) for access in trace.accesses]
        trace.memo[shared_conditions] = set.intersection(*guards) if guards else set()
    found: set[Term] = trace.memo[shared_conditions]
    return found


def is_ordinary(test: Term) -> bool:
    """Whether a condition holds as soon as every size is positive, as `n * m >= 1` does."""
    ones = [al.plus(x, -1) for x in leaves(test) if type(x) is tm.Argument]
    return type(test) is tm.NotNegative and Signs(ones).holds(test.args[0])


def _combined(trace: Trace, length: Length, needs: list[_Need]) -> Length:
    """The greatest of the needs, of which each counts only if its access is reached."""
    facts = [al.unwrap(gap) for gap in gaps_of(filter(is_plain, trace.facts))]
    premises = _all(need.maximum.premises for need in needs)
    facts += gaps_of(premises)
    ordinary = [x for x in _all(need.maximum.work for need in needs) if is_ordinary(x)]
    given = {*shared_conditions(trace), *trace.facts}

    @cache
    def options(need: _Need) -> set[Term]:
        return set(need.maximum.options) - given

    @cache
    def signs(need: _Need, *more: Term) -> Signs:
        return Signs([*facts, *gaps_of([*need.maximum.options, *need.maximum.work, *more])])

    def covers(a: _Need, b: _Need) -> bool:
        return options(a) <= options(b) and signs(b).at_most(b.value, a.value)

    def deciding(needs: list[_Need]) -> list[_Need]:
        kept: list[_Need] = []
        for need in sorted(needs, key=lambda x: (not x.maximum.exact, len(x.maximum.work))):
            if not any(covers(other, need) for other in kept[-_MOST_RIVALS:]):
                old, new = kept[:-_MOST_RIVALS], kept[-_MOST_RIVALS:]
                kept = [*old, *[other for other in new if not covers(need, other)], need]
        return kept

    needs = [_with_simple_options(need, given) for need in dict.fromkeys(needs)]
    if len(set().union(*map(options, needs))) > 2 * _MOST_OPTIONS:
        needs = [_without_options(need, options(need)) for need in needs]
    kept = deciding(needs)
    is_exact = all(need.maximum.exact for need in kept)
    if sum(size(need.value) for need in kept) > _LONG * (1 + is_exact):
        kept = deciding([_for_any_launch(need, signs(need)) for need in kept])

    def is_sure(need: _Need, test: Term) -> bool:
        """Whether it does no harm to count a need where its access is not reached."""
        if test in ordinary or all(test in other.maximum.work for other in needs):
            return True
        return Signs([*facts, *gaps_of(ordinary)]).holds(test.args[0]) or any(
            other.maximum.exact
            and not options(other)
            and set(other.maximum.work) <= set(ordinary)
            and signs(other, al.negate(test)).at_most(need.value, other.value)
            for other in needs
        )

    exact = all(
        need.maximum.exact and all(is_sure(need, test) for test in need.maximum.work)
        for need in kept
    )
    by_options: dict[frozenset[Term], list[Term]] = {}
    for need in kept:
        by_options.setdefault(frozenset(options(need)), []).append(need.value)
    if len(by_options) > 1 and _are_all_cases(by_options):
        by_options = {frozenset(): next(iter(by_options.values()))}
    if len(frozenset().union(*by_options)) > _MOST_OPTIONS:
        values = Signs(facts).smallest([need.value for need in kept], -1)
        by_options, exact = {frozenset(): values}, False
    elements = greatest(
        al.product([*tests, greatest(values)]) if tests else greatest(values)
        for tests, values in by_options.items()
    )
    work = [x for x in _all(n.maximum.work for n in needs) if x in ordinary or _in_all(x, needs)]
    work += [test for test in _all(need.maximum.options for need in kept) if test in given]
    return length._replace(
        elements=elements, exact=exact, node=kept[-1].node, work=tuple(work), premises=premises
    )


def _with_simple_options(need: _Need, given: set[Term]) -> _Need:
    """A length spells out `mode == 1`, but no longer condition."""

    def is_simple(test: Term) -> bool:
        inner = test.args[0] if type(test) is tm.Not else test
        is_comparison = type(inner) in (tm.IsZero, tm.NotNegative)
        return is_comparison and size(inner) < 8 and not inner.mask & tm.WRAPPED

    return _without_options(need, {x for x in need.maximum.options if not is_simple(x)} - given)


def _without_options(need: _Need, tests: set[Term]) -> _Need:
    if not tests:
        return need
    options = tuple(test for test in need.maximum.options if test not in tests)
    return need._replace(maximum=need.maximum._replace(options=options, exact=False))


def _for_any_launch(need: _Need, signs: Signs) -> _Need:
    """With `n` for `min(n, get_global_size(0))`, wherever that makes it no smaller."""
    value = need.value
    for part in ingredients(value):
        fixed = [x for x in part.args if not x.mask & tm.SIZE] if type(part) is tm.Min else []
        if len(fixed) == 1 and signs.at_most(value, wider := replace(value, part, fixed[0])):
            value = wider
    if value is need.value:
        return need
    return _Need(signs.simplified(value), need.maximum._replace(exact=False), need.node)


def _are_all_cases(by_options: dict[frozenset[Term], list[Term]]) -> bool:
    """Whether both sides of an `if` need the same."""
    (first, values), (second, others), *more = by_options.items()
    opposite = {al.negate(test) for test in second}
    return not more and len(first) == 1 and first == opposite and set(values) == set(others)


def _in_all(test: Term, needs: list[_Need]) -> bool:
    return all(test in need.maximum.work for need in needs)


def _all(groups: Iterable[Iterable[Term]]) -> tuple[Term, ...]:
    return tuple(dict.fromkeys(term for group in groups for term in group))

"""The assumption under which `verify` could prove a kernel.

Candidates are what hosts ordinarily guarantee: rows do not overlap, sizes are positive, and so on.
If all of them together give a proof, each that the proof can do without is dropped.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from clcheck.analysis.contracts.cases import cases_of, is_plain, leaves
from clcheck.analysis.contracts.conditions import (
    at_most,
    coefficients,
    conditions,
    distinct,
    lowest_terms,
    step_of,
)
from clcheck.analysis.contracts.contract import whole_trace
from clcheck.analysis.contracts.formulas import formula
from clcheck.analysis.contracts.lengths import lengths
from clcheck.analysis.contracts.maxima import maxima
from clcheck.analysis.contracts.signs import Signs, exact_quotient, greatest, replace
from clcheck.errors import ClcheckError
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.assumptions import read_assumption
from clcheck.symbolic.grid import DIMENSIONS
from clcheck.symbolic.job import Job
from clcheck.symbolic.terms import ONE, ZERO, Const, Term, const
from clcheck.symbolic.trace import Access, GaveUpError, Trace, ingredients

_MOST_CANDIDATES = 20
_LONGEST = 120  # characters of one


def propose(job: Job, is_proved: Callable[[Job], bool]) -> str | None:
    """A condition with which the job is proved, and no part of which can be left out."""
    try:
        with whole_trace(job) as trace:
            ways = [_as_text(tests) for tests in _candidates(job, trace)]
    except GaveUpError:
        return None

    def suffices(texts: list[str]) -> bool:
        with suppress(ClcheckError):
            span = job.unit.stream.span(job.function.prototype)
            more = read_assumption(" && ".join(texts), span, job.unit, job.function)
            return is_proved(job._replace(assumptions=(*job.assumptions, *more)))
        return False

    tried = set()
    for texts in ways:
        if texts and frozenset(texts) not in tried and suffices(texts):
            return " && ".join(_needed(texts, [], suffices))
        tried.add(frozenset(texts))
    return None


def _needed(texts: list[str], kept: list[str], suffices: Callable[[list[str]], bool]) -> list[str]:
    """A minimal subset of `texts` that suffices with `kept`, by bisection. Earlier ones win."""
    if len(texts) < 2:
        return texts
    first, second = texts[: len(texts) // 2], texts[len(texts) // 2 :]
    if suffices([*kept, *first]):
        return _needed(first, kept, suffices)
    second = _needed(second, [*kept, *first], suffices)
    if suffices([*kept, *second]):
        return second
    return [*_needed(first, [*kept, *second], suffices), *second]


def _as_text(tests: list[Term]) -> list[str]:
    texts = dict.fromkeys(formula(lowest_terms(x)) for x in tests if x.mask and is_plain(x))
    return [text for text in texts if len(text) <= _LONGEST][:_MOST_CANDIDATES]


def _candidates(job: Job, trace: Trace) -> list[list[Term]]:
    """Sets of conditions to try, from the most plausible."""
    stores = distinct([access for access in trace.accesses if access.changes])
    found = [it for it in conditions(job, trace) if it.test and it.kind not in ("covers", "stated")]
    needed = [it.test for it in found if it.test and it.kind not in ("rows", "filled", "gaps")]
    rows = [it.test for it in found if it.test and it.kind == "rows"]
    fitting = list(_within_stated_lengths(job, trace))
    nested = [test for store in stores for test in _nesting(trace, store)]
    changed = {store.region for store in stores}
    used = [access for access in trace.accesses if access.region in changed]
    signs = list(_signs(used if not trace.stated_lengths else trace.accesses))
    likely = [*fitting, *nested, *needed]
    return [likely, [*likely, *rows, *signs, *_unused_dimensions(trace, stores)]]


def _within_stated_lengths(job: Job, trace: Trace) -> Iterator[Term]:
    for length in lengths(job, trace) if trace.stated_lengths else ():
        if length.elements and length.parameter in trace.stated_lengths:
            yield at_most(length.elements, trace.stated_lengths[length.parameter])
            yield from length.premises


class _Axis(NamedTuple):
    """An id or a counter in an offset."""

    step: Term
    extent: Term | None  # the number of its values
    dimension: int


def _nesting(trace: Trace, store: Access) -> Iterator[Term]:
    """What makes an index injective: `x < nx` and `y < ny` for `x + nx * (y + ny * z)`."""
    base = al.plus(store.offset, -al.constant_of(store.offset))
    shifts = [
        al.sub(other.offset, base)
        for other in trace.accesses
        if other.changes and other.region is store.region
    ]
    starts = [shift.value for shift in shifts if type(shift) is Const]
    span: Term | None = al.plus(store.size, max(starts) - min(starts))
    inner: _Axis | None = None
    # A second store, one row down, is an axis too.
    rows = {al.plus(x, -al.constant_of(x)) for x in shifts if x.mask and is_plain(x)}
    steps = sorted((x for x in rows if min(coefficients(x)) > 0), key=lambda x: x.serial)[:1]
    axes = [*[_Axis(step, const(len(rows) + 1), -2) for step in steps], *_axes(trace, store)]
    for axis in sorted(axes, key=_rank):
        ratio = inner and exact_quotient(axis.step, inner.step)
        if inner and inner.extent and ratio:
            yield at_most(inner.extent, ratio)
        elif span:
            yield at_most(span, axis.step)
        inner, span = axis, axis.extent and al.mul(axis.step, axis.extent)


def _rank(axis: _Axis) -> tuple[int, ...]:
    names = [x for x in leaves(axis.step) if type(x) is tm.Argument]
    parameters = sum(x.parameter is not None for x in names)
    is_number = type(axis.step) is Const
    return parameters, len(leaves(axis.step)), axis.step.lo if is_number else 0, axis.dimension


def _axes(trace: Trace, store: Access) -> Iterator[_Axis]:
    grid, offset = trace.grid, al.unwrap(store.offset)
    if offset.mask & tm.COUNTERS and (cases := cases_of(offset, (), 0)):
        offset = cases[0].value
    found: list[tuple[Term, Term | None, int]]
    found = [(k, step_of(offset, k), -1) for k in leaves(offset) if type(k) is tm.Counter]
    for d in DIMENSIONS:
        near, far = step_of(offset, grid.items[d]), step_of(offset, grid.groups[d])
        if near and far is al.mul(near, grid.sizes[d]):
            found.append((grid.ids[d], near, d))
        else:
            found += [(grid.items[d], near, d), (grid.groups[d], far, d + 3)]
    for variable, step, dimension in found:
        if step and min(coefficients(step)) > 0:
            # A count of some of a loop's iterations goes no further than the loop's own.
            counters = [k for k in store.at.counters if k.mask == variable.mask]
            last = al.plus(counters[0] if counters else variable, 1)
            ends = [it.value for it in maxima(trace, last, store.at.guard)]
            bounded = [_plainer(end) for end in ends if end]
            is_bounded = bounded and len(bounded) == len(ends)
            extent = greatest(Signs([]).smallest(bounded, -1)) if is_bounded else None
            yield _Axis(step, extent, dimension)


def _plainer(end: Term) -> Term:
    """`width` for `min(width, get_global_size(0))`: a host that pads its launch knows only that."""
    for part in al.linear(end)[1]:
        fixed = [x for x in part.args if not x.mask & tm.SIZE] if type(part) is tm.Min else []
        if fixed and al.linear(end)[1][part] > 0:
            end = replace(end, part, min(fixed, key=lambda x: x.depth) if len(fixed) < 2 else part)
    return end


def _signs(accesses: list[Access]) -> Iterator[Term]:
    """Factors and divisors are positive, and other arguments in an index are not negative."""
    terms = [x for access in accesses for x in (access.offset, *access.at.guard)]
    parts = ingredients(*terms, through_loads=False)
    scales = [x for part in parts if type(part) is tm.Product for x in part.args]
    dividers = tm.Div, tm.Mod, tm.Quotient, tm.Remainder
    scales += [x for part in parts if type(part) in dividers for x in leaves(part.args[1])]
    offsets = leaves(*[access.offset for access in accesses])
    yield from (at_most(ONE, x) for x in scales if type(x) is tm.Argument)
    yield from (at_most(ZERO, x) for x in offsets if type(x) is tm.Argument and x not in scales)


def _unused_dimensions(trace: Trace, stores: list[Access]) -> Iterator[Term]:
    """Where no store tells work-items or groups apart, the host must launch only one."""
    grid = trace.grid

    def parts(accesses: list[Access]) -> set[Term]:
        return set(ingredients(*[x for a in accesses for x in (a.offset, *a.at.guard)]))

    shared = parts([store for store in stores if store.region.space != t.LOCAL])
    own = parts([store for store in stores if store.region.space == t.LOCAL])
    for d in DIMENSIONS:
        if grid.groups[d] not in shared:
            yield al.equal(grid.counts[d], const(1))
        if grid.items[d] not in (own or shared):
            yield al.equal(grid.sizes[d], const(1))

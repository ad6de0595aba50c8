"""The engine computes with whole numbers. That is right as long as each fits its type."""

from collections.abc import Iterator

from clcheck.analysis.launches.limits import Limit, stays_within
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import INF, Term
from clcheck.symbolic.trace import Point, Trace, ingredients

_DIVISIONS = (tm.Div, tm.Mod, tm.Quotient, tm.Remainder)
_INPUTS = (tm.Load, tm.Opaque, tm.Carried, tm.Apply, tm.Part, tm.Argument)


def open_limits(trace: Trace) -> Iterator[Limit]:
    """The arithmetic behind indices and conditions that may overflow or divide by zero."""
    uses = [(a.node, a.at, (a.offset, a.size)) for a in (*trace.accesses, *trace.private)]
    uses += [(it.node, it.at, (it.index,)) for it in trace.subscripts]
    uses += [(it.node, it.at, it.operands) for it in trace.pixel_reads]
    uses += [(it.node, it.at, tuple(it.uniform.values())) for it in trace.syncs]
    steering = set(ingredients(*[x for _, at, terms in uses for x in (*terms, *at.guard)]))
    seen = set()
    for it in trace.operands:
        if (key := (it.term, it.at.guard, it.low, it.high)) in seen:
            continue
        seen.add(key)
        if isinstance(it.term, tm.Unknown) and it.is_whole_type:
            continue  # it stands for the bits that are there
        inputs = [x for x in ingredients(it.term, through_loads=False) if isinstance(x, _INPUTS)]
        if steering.issuperset(inputs) and not stays_within(trace, it.at, it.term, it.low, it.high):
            yield Limit(it.at.statement, it.at, it.term, it.low, it.high, "an integer may overflow")
    yield from _loop_variables(trace, steering)
    if any(type(x) in _DIVISIONS and x.args[1].lo <= 0 <= x.args[1].hi for x in steering):
        for node, at, terms in uses:
            for divisor in _divisors(*terms, *at.guard):
                size = al.absolute(divisor)
                if (size, at.guard) not in seen and not stays_within(trace, at, size, 1, INF):
                    yield Limit(node, at, size, 1, INF, "a divisor may be zero")
                seen.add((size, at.guard))


def _divisors(*terms: Term) -> list[Term]:
    divisors = [x.args[1] for x in ingredients(*terms) if type(x) in _DIVISIONS]
    return [x for x in divisors if x.lo <= 0 <= x.hi]


def _loop_variables(trace: Trace, steering: set[Term]) -> Iterator[Limit]:
    """One that has no formula is known by its steps, so none of those may overflow."""
    for site in dict.fromkeys(x.site for x in steering if isinstance(x, tm.Carried)):
        loop, type = site.loop, site.type
        if loop is None or not type.is_integer:
            continue
        low, high = getattr(type, "min"), getattr(type, "max")  # noqa: B009
        going_on = (*loop.entry, loop.running, *al.conjuncts(loop.back))
        for value, guard in zip(site.sources, (loop.entry, going_on), strict=False):
            at = Point(guard, (), (), ((loop.node, guard),), 0)
            is_bits = isinstance(value, tm.Unknown)
            if not is_bits and not stays_within(trace, at, value, low, high):
                yield Limit(loop.node, at, value, low, high, f"`{site.name}` may overflow")

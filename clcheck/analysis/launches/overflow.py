"""Proving that no index overflows, which the engine's unbounded integers take for granted."""

from collections.abc import Iterator

from clcheck.analysis.launches.limits import Obligation, stays_within
from clcheck.semantics import types as t
from clcheck.semantics.tree import Node
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import INF, Term
from clcheck.symbolic.trace import Point, Trace, ingredients

_DIVISIONS = (tm.Div, tm.Mod, tm.Quotient, tm.Remainder)
_INPUTS = (tm.Load, tm.Opaque, tm.Carried, tm.Apply, tm.Part, tm.Argument)


def _uses(trace: Trace) -> list[tuple[Node, Point, tuple[Term, ...]]]:
    uses: list[tuple[Node, Point, tuple[Term, ...]]]
    uses = [(a.node, a.at, (a.offset, a.size)) for a in (*trace.accesses, *trace.private)]
    uses += [(it.node, it.at, (it.index,)) for it in trace.subscripts]
    uses += [(it.node, it.at, it.operands) for it in trace.pixel_reads]
    return uses + [(it.node, it.at, tuple(it.uniform.values())) for it in trace.syncs]


def _steering(trace: Trace) -> list[Term]:
    """All that an address or a path depends on."""
    return ingredients(*[x for _, at, terms in _uses(trace) for x in (*terms, *at.guard)])


def open_limits(trace: Trace) -> Iterator[Obligation]:
    """The arithmetic behind indices and conditions that may overflow or divide by zero."""
    steering = set(_steering(trace))
    seen: set[object] = set()
    for it in trace.operands:
        if (key := (it.term, it.at.guard, it.low, it.high)) in seen:
            continue
        seen.add(key)
        wraps = not it.type.signed and it.term.mask & tm.WORD
        if it.high == it.type.max and (wraps or isinstance(it.term, tm.Unknown)):
            continue  # its term already models the wrap-around, or is an input and so fits
        inputs = [x for x in ingredients(it.term, through_loads=False) if isinstance(x, _INPUTS)]
        if steering.issuperset(inputs) and not stays_within(trace, it.at, it.term, it.low, it.high):
            yield Obligation(
                it.at.statement, it.at, it.term, it.low, it.high, "an integer may overflow"
            )
    if any(type(x) in _DIVISIONS and x.args[1].lo <= 0 <= x.args[1].hi for x in steering):
        for node, at, terms in _uses(trace):
            for divisor in _divisors(*terms, *at.guard):
                size = al.absolute(divisor)
                if (size, at.guard) not in seen and not stays_within(trace, at, size, 1, INF):
                    yield Obligation(node, at, size, 1, INF, "a divisor may be zero")
                seen.add((size, at.guard))


def _divisors(*terms: Term) -> list[Term]:
    divisors = [x.args[1] for x in ingredients(*terms) if type(x) in _DIVISIONS]
    return [x for x in divisors if x.lo <= 0 <= x.hi]


def wrap_loop_variables(trace: Trace) -> None:
    """Model wrap-around in each loop variable that has no closed form and may overflow."""
    if all(site.closed or not site.loop for site in trace.sites):
        return
    sites = {x.site for x in _steering(trace) if isinstance(x, tm.Carried)}
    is_settled = False
    while not is_settled:  # what is shown of one variable may rest on another
        is_settled = True
        for site in filter(sites.__contains__, trace.sites):
            loop, type = site.loop, site.type
            if loop is None or not isinstance(type, t.Scalar) or not type.is_integer:
                continue
            going_on = (*loop.entry, loop.running, *al.conjuncts(loop.back))
            for n, guard in enumerate((loop.entry, going_on)[: len(site.sources)]):
                value, at = site.sources[n], Point(guard, (), (), (), 0)
                if not isinstance(value, tm.Unknown):
                    if not stays_within(trace, at, al.unwrap(value), type.min, type.max):
                        site.sources[n], is_settled = operators.reduced(value, type), False
                        trace.memo.clear()

"""What holds in every iteration, for the variables of a loop that have no formula.

Each guess that is true at the start is tried by induction, with those proved before it.
"""

from collections.abc import Iterator
from math import gcd

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.solver import Solver
from clcheck.analysis.concurrency.terms import ZERO, Term, const
from clcheck.analysis.concurrency.trace import Site, ingredients
from clcheck.semantics import types as t

_MOST_VARIABLES = 12


def learn(solver: Solver, roots: list[Term]) -> bool:
    """Find laws for the variables that these terms depend on. Whether there is a new one."""
    heads = {x.data: x for x in ingredients(*roots) if x.op == "carried"}
    sites = [site for site in solver.trace.sites if site in heads and site not in solver.laws]
    sites = [site for site in sites if site.type.is_integer or isinstance(site.type, t.Pointer)]
    for site in sites[:_MOST_VARIABLES]:
        assert site.cycle
        cycle, (first, following) = site.cycle, site.sources
        head = tm.rebuild(heads[site], list(cycle.counters))
        laws = solver.laws[site] = []
        for guess in _guesses(head, site):
            start, after = (tm.substitute(guess, {head: x}) for x in (first, following))
            step = (cycle.running, cycle.back, guess, tm.negate(after))
            if (
                guess.op != "const"
                and (start is tm.TRUE or solver.is_impossible(*cycle.entry, tm.negate(start)))
                and solver.is_impossible(*cycle.entry, *step)
            ):
                laws.append(guess)
    return any(solver.laws.get(site) for site in sites)


def _guesses(head: Term, site: Site) -> Iterator[Term]:
    first, following = site.sources
    change = tm.sub(head, first)
    yield tm.not_negative(head)
    yield tm.not_negative(change)
    yield tm.not_negative(tm.scale(change, -1))
    steps = [tm.sub(tm.unwrap(choice), head) for choice in _choices(following)]
    parts = [tm.linear(step) for step in steps]
    modulus = gcd(*[n for constant, factors in parts for n in (constant, *factors.values())])
    if modulus > 1:
        yield tm.equal(tm.mod(change, const(modulus)), ZERO)
    if following.hi < tm.INF:
        yield tm.negate(tm.less(tm.extreme("max", first, const(following.hi)), head))


def _choices(term: Term) -> list[Term]:
    found = [term]
    for choice in found:
        if choice.op == "ite":
            found += [arm for arm in choice.args[1:] if arm not in found]
    return [choice for choice in found if choice.op != "ite"]

"""Loop invariants, for the variables that have no closed form.

Candidates such as `i >= 0` are tried by induction, each with those proved before it.
"""

from collections.abc import Iterator
from math import gcd

from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.solver import Solver
from clcheck.symbolic.terms import ZERO, Term, const
from clcheck.symbolic.trace import Site, ingredients

_MOST_VARIABLES = 12


def learn(solver: Solver, roots: list[Term]) -> bool:
    """Prove invariants of the loop variables in these terms. Returns whether any is new."""
    heads = {x.site: x for x in ingredients(*roots) if isinstance(x, tm.Carried)}
    sites = [site for site in solver.trace.sites if site in heads and site not in solver.laws]
    sites = [site for site in sites if site.type.is_integer or isinstance(site.type, t.Pointer)]
    for site in sites[:_MOST_VARIABLES]:
        assert site.loop
        loop, (first, following) = site.loop, site.sources
        head = al.rebuild(heads[site], list(loop.counters))
        laws = solver.laws[site] = []
        for guess in _guesses(head, site):
            start, after = (al.substitute(guess, {head: x}) for x in (first, following))
            step = (loop.running, loop.back, guess, al.negate(after))
            if (
                not isinstance(guess, tm.Const)
                and (start is tm.TRUE or solver.is_impossible(*loop.entry, al.negate(start)))
                and solver.is_impossible(*loop.entry, *step)
            ):
                laws.append(guess)
    return any(solver.laws.get(site) for site in sites)


def _guesses(head: Term, site: Site) -> Iterator[Term]:
    first, following = site.sources
    change = al.sub(head, first)
    yield al.not_negative(head)
    yield al.not_negative(change)
    yield al.not_negative(al.scale(change, -1))
    steps = [al.sub(al.unwrap(choice), head) for choice in _choices(following)]
    parts = [al.linear(step) for step in steps]
    modulus = gcd(*[n for constant, factors in parts for n in (constant, *factors.values())])
    if modulus > 1:
        yield al.equal(al.mod(change, const(modulus)), ZERO)
    if following.hi < tm.INF:
        yield al.negate(al.less(al.maximum(first, const(following.hi)), head))


def _choices(term: Term) -> list[Term]:
    found = [term]
    for choice in found:
        if isinstance(choice, tm.Choice):
            found += [arm for arm in choice.args[1:] if arm not in found]
    return [choice for choice in found if not isinstance(choice, tm.Choice)]

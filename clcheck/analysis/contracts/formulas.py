"""Terms as the C that a contract shows."""

from collections import Counter

from clcheck.analysis.contracts.signs import monomials
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.operators import argument
from clcheck.symbolic.printer import show
from clcheck.symbolic.terms import ONE, ZERO, Const, Term


def formula(term: Term) -> str:
    """A term as a C expression. It has the same value whether `/` truncates or rounds down."""
    return show(_for_readers(term, {}))


def _for_readers(term: Term, done: dict[Term, Term]) -> Term:
    if term.args and term not in done:
        args = [_for_readers(arg, done) for arg in term.args]
        if type(term) is tm.Wrap:
            done[term] = args[0]
        elif type(term) is tm.Product:
            done[term] = al.product(_with_global_sizes(args))
        elif type(term) is tm.Sum:
            done[term] = _factored(al.rebuild(term, args))
        elif type(term) is tm.Choice:
            arms = zip((term.args[0], al.negate(term.args[0])), args[1:], strict=True)
            products = [(_for_readers(test, done), arm) for test, arm in arms if arm is not ZERO]
            done[term] = al.combine(0, [(tm.make(tm.Product, pair), 1) for pair in products])
        elif type(term) is tm.And:
            done[term] = tm.make(tm.Product, tuple(args))
        elif type(term) is tm.Not and type(term.args[0]) is not tm.IsZero:
            done[term] = tm.make(tm.IsZero, tuple(args))
        elif type(term) is tm.LaneMask:
            done[term] = al.scale(args[0], -1)
        elif type(term) is tm.Abs:
            done[term] = tm.make(tm.Max, (args[0], al.scale(args[0], -1)))
        elif type(term) in (tm.Div, tm.Mod) and _may_be_negative(term.args[0]):
            done[term] = _rounded_down(term, *args)
        else:
            done[term] = tm.make(type(term), tuple(args), al.fields_of(term), 0, term.lo, term.hi)
    return done.get(term, term)


def _with_global_sizes(factors: list[Term]) -> list[Term]:
    for size in [x for x in factors if type(x) is tm.LocalSize]:
        for count in factors:
            if type(count) is tm.GroupCount and count.dimension == size.dimension:
                factors.remove(size)
                factors.remove(count)
                factors.append(argument(f"get_global_size({size.dimension})", t.ULONG, None))
                break
    return factors


def _factored(term: Term) -> Term:
    """`pitch * rows - pitch + x` as `pitch * (rows - 1) + x`."""
    parts = monomials(term)
    uses = Counter(
        x for part in parts if part is not ONE for x in dict.fromkeys(al.factors_of(part))
    )
    shared = [x for x in uses if uses[x] > 1 and parts.get(x, 0) < 0]
    for atom in sorted(shared, key=lambda x: type(x) is not tm.Argument)[:1]:
        rests = [
            (rest, f) for m, f in parts.items() if m is not ONE and (rest := al.cofactor(m, atom))
        ]
        inner = al.combine(0, rests)
        if any(factor > 0 for _, factor in rests):
            others = al.combine(0, [(m, f) for m, f in parts.items() if not al.cofactor(m, atom)])
            return al.add(_factored(others), tm.make(tm.Product, (atom, _factored(inner))))
    return term


def _may_be_negative(dividend: Term) -> bool:
    """Whether it subtracts a variable, and so may be negative for ordinary arguments."""
    factors = al.linear(dividend)[1].values()
    return dividend.lo < 0 and (not factors or min(factors) < 0)


def _rounded_down(term: Term, a: Term, b: Term) -> Term:
    """C rounds towards zero."""
    if type(b) is Const and not b.value & b.value - 1:
        if type(term) is tm.Mod:
            return tm.make(tm.Bits, (a, al.plus(b, -1)), ("&",))
        return tm.make(tm.Bits, (a, tm.const(b.value.bit_length() - 1)), (">>",))
    rest = tm.make(tm.Mod, (al.add(tm.make(tm.Mod, (a, b)), b), b))
    if type(term) is tm.Mod:
        return rest
    is_negative = all(factor < 0 for factor in al.linear(a)[1].values())
    return tm.make(tm.Div, (al.sub(a, rest) if is_negative else a, b))

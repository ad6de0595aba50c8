"""Arithmetic for one launch, which spares most of the sampling of it.

With the sizes and the arguments put in as numbers, `(g / rows) * pitch + lid % width` is linear in
the ids again, and `overlap` can show that no two work-items meet.
"""

from msgspec.structs import replace

from clcheck.analysis.concurrency.overlap import Arithmetic
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.grid import Grid
from clcheck.symbolic.inputs import unknowns
from clcheck.symbolic.sampling import Shape
from clcheck.symbolic.terms import Term, const
from clcheck.symbolic.trace import Access, Trace

_LENGTH = 1 << 20  # for an argument that only bounds loops and ids; each stride is far larger
_FIXED = tm.IDS | tm.SIZE | tm.ARGUMENT
_PATIENCE = 40  # pairs


def still_suspect(
    trace: Trace,
    shape: Shape,
    width: int,
    macros: dict[Term, int],
    accesses: list[Access],
    scope: str,
) -> list[Access]:
    """Those of the accesses to one buffer that may race in a launch with sub-groups so wide."""
    try:
        return _suspects(trace, shape, width, macros, accesses, scope)
    except OverflowError:  # a product of several strides is too large to have bounds
        return accesses


def _suspects(
    trace: Trace,
    shape: Shape,
    width: int,
    macros: dict[Term, int],
    accesses: list[Access],
    scope: str,
) -> list[Access]:
    general, region = trace.grid, accesses[0].region
    grid = Grid.of(*shape)
    values = dict(zip(general.symbols, grid.symbols, strict=True))
    values = {symbol: value for symbol, value in values.items() if symbol.mask}
    values[tm.make(tm.SubGroupSize, (), (), tm.SIZE, 1, tm.INF)] = const(width)
    offsets = [access.offset for access in accesses]
    # For local memory the search lowers arguments to fit the array, so they stay symbols.
    if region.space != t.LOCAL:
        strides = _arguments(offsets)
        lengths = _arguments([test for access in accesses for test in access.at.guard])
        values |= dict.fromkeys(lengths, const(_LENGTH))
        values |= {x: const(1 << 40 * n) for n, x in enumerate(strides[:12], 1)}
    values |= {macro: const(value) for macro, value in macros.items()}
    guards: dict[tuple[Term, ...], tuple[Term, ...]] = {}
    originals = {}
    for access in accesses:
        if (guard := access.at.guard) not in guards:
            tests = [x for x in guard if type(x) is tm.NotNegative or not x.mask & tm.ARGUMENT]
            tests = [x for x in tests if x.mask & (tm.IDS | tm.COUNTERS) and not x.mask & tm.LATE]
            guards[guard] = tuple([al.substitute(test, values, _FIXED) for test in tests])
        offset = al.substitute(access.offset, values, _FIXED)
        originals[replace(access, offset=offset, at=access.at._replace(guard=guards[guard]))] = (
            access
        )
    is_tight = (region.size or isinstance(region.type, t.Array)) and trace.kinds_of(
        offsets
    ) & tm.ARGUMENT
    arithmetic = Arithmetic(trace, typical=not is_tight, grid=grid)
    found = {
        originals[member]
        for a, b, _ in arithmetic.suspects(list(originals), _PATIENCE, scope)
        for member in a.members + b.members
    }
    return [access for access in accesses if access in found]


def _arguments(terms: list[Term]) -> list[Term]:
    return [
        x
        for x in unknowns(*terms)
        if isinstance(x, tm.Argument) and x.hi == tm.INF and not x.type.is_float
    ]

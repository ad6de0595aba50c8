"""Samplers and coordinates for which reading or writing an image is undefined."""

from collections.abc import Iterator, Sequence

from clcheck.analysis.samplers import LINEAR, MODE, NONE, NORMALIZED, flaw
from clcheck.analysis.witness import (
    Allow,
    is_tested,
    lanes_of,
    outside,
)
from clcheck.checks.registry import Context, rule
from clcheck.ir.instructions import Watch
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.functions import image_extent
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.terms import Const, Term
from clcheck.symbolic.trace import Operation
from clcheck.syntax.problems import Problem

_EXTENTS = ("get_image_width", "get_image_height", "get_image_depth")
_READS = tuple(f"read_image{kind}" for kind in ("f", "i", "ui", "h"))
_WRITES = tuple(name.replace("read", "write") for name in _READS)


def _is_sampled(call: n.Call) -> bool:
    return len(call.arguments) > 2 and call.arguments[1].type is t.SAMPLER


def _has_whole_coordinates(call: n.Call) -> bool:
    scalar = call.arguments[1 + _is_sampled(call)].type.scalar
    return bool(scalar and scalar.is_integer)


def _declared_bits(sampler: n.Expr) -> int | None:
    init = getattr(getattr(sampler, "symbol", None), "init", None)
    bits = n.as_written(init or sampler).value
    return bits if type(bits) is int else None


def _mismatch(call: n.Call, bits: int) -> tuple[str, str] | None:
    """Why this read may not use a sampler, and the remedy."""
    name = call.name
    if bits & LINEAR and name in ("read_imagei", "read_imageui"):
        message = f"`{name}` is undefined with `CLK_FILTER_LINEAR`: integers are not interpolated"
        return message, "read this image with a `CLK_FILTER_NEAREST` sampler"
    if bits & (NORMALIZED | LINEAR) and _has_whole_coordinates(call):
        setting = "CLK_NORMALIZED_COORDS_TRUE" if bits & NORMALIZED else "CLK_FILTER_LINEAR"
        return (
            f"`{name}` with integer coordinates is undefined with `{setting}`",
            "pass `float` coordinates, or use an unnormalized sampler with `CLK_FILTER_NEAREST`",
        )
    return None


def _doubtful_sampler(call: n.Call, function: n.Function) -> Sequence[n.Expr]:
    if not _is_sampled(call):
        return ()
    bits = _declared_bits(call.arguments[1])
    return call.arguments[1:2] if bits is None or flaw(bits) or _mismatch(call, bits) else ()


SAMPLERS = Watch(_READS, _doubtful_sampler)


@rule("sampler-mismatch", SAMPLERS)
def sampler_mismatch(read: Operation, ctx: Context) -> Iterator[Problem]:
    (bits,) = read.values
    if (
        isinstance(bits, Const)
        and not flaw(bits.value)
        and (wrong := _mismatch(read.node, bits.value))
    ):
        if Ranges.at(ctx.trace, read.at).is_possible:
            origin = _origin(read, ctx)
            notes = [(origin, "the sampler is declared here")] if origin else []
            yield Problem(read.node, *wrong, notes, cause=origin and (origin, wrong[1]))


@rule("invalid-sampler", SAMPLERS)
def invalid_sampler_argument(read: Operation, ctx: Context) -> Iterator[Problem]:
    (bits,) = read.values
    # A declaration is reported once, where it stands.
    if isinstance(bits, Const) and (flawed := flaw(bits.value)) and not _origin(read, ctx):
        yield Problem(read.node, *flawed)


def _origin(read: Operation, ctx: Context) -> n.Variable | None:
    """The declaration that gives a sampler its value."""
    sampler, calls = read.node.arguments[1], list(read.at.calls)
    while type(sampler) is n.Name and type(variable := sampler.symbol) is n.Variable:
        if variable.init and type(variable.init) is not n.Name:
            return variable
        if variable.init:
            sampler = variable.init
        elif calls and (callee := ctx.unit.definition(calls[-1])) and variable in callee.parameters:
            sampler = calls.pop().arguments[callee.parameters.index(variable)]
        else:
            break
    return None


def _unclamped_access(call: n.Call, function: n.Function) -> Sequence[n.Expr]:
    if type(call.arguments[0].type) is not t.Image or not _has_whole_coordinates(call):
        return ()
    if not _is_sampled(call):
        return call.arguments[:2]
    return call.arguments[:3] if (_declared_bits(call.arguments[1]) or 0) & MODE == NONE else ()


def _may_leave_image(call: n.Call, values: Sequence[Term]) -> bool:
    return any(
        lane.lo < 0 or lane.mask & tm.ARGUMENT
        for lane in lanes_of(values[-1])
        if not isinstance(lane, tm.Opaque)
    )


@rule("image-out-of-bounds", Watch((*_READS, *_WRITES), _unclamped_access, _may_leave_image))
def image_out_of_bounds(access: Operation, ctx: Context) -> Iterator[Problem]:
    call, trace, (image, *sampler, where) = access.node, ctx.trace, access.values
    if sampler and not (isinstance(bits := sampler[0], Const) and bits.value & MODE == NONE):
        return
    dimensions = int(call.arguments[0].type.name[5])  # the digit in "image2d_t"
    for d, term in enumerate(
        operators.lanes(where, call.arguments[1 + len(sampler)].type)[:dimensions]
    ):
        if found := outside(trace, access.at, call, term, (0, t.INT.max), Allow(strict=True)):
            value = f"is {found.value}{found.when}"
        elif _reaches(term, image_extent(_EXTENTS[d], image)) and not is_tested(
            trace, access.at, term
        ):
            name = ctx.stream.text(call.arguments[0])
            value = f"can be `{_EXTENTS[d]}({name})`, one past the last pixel"
        else:
            continue
        message = f"the {'xyz'[d]} coordinate {value}, and `{call.name}` is undefined there"
        help = "keep it inside the image"
        if call.name.startswith("read"):
            help += ", or read with a `CLK_ADDRESS_CLAMP_TO_EDGE` sampler"
        yield Problem(call, message, help, cause=(image, call.name))
        return


def _reaches(term: Term, extent: Term) -> bool:
    """As `clamp(x, 0, width)` does, and `width - x` in the first work-item."""
    if type(term) is tm.Min and extent in term.args:
        other = term.args[term.args[0] is extent]
        return type(other) is not tm.Min and bool(
            other.mask & (tm.ARGUMENT | tm.LATE | tm.COUNTERS) or al.constant_of(other)
        )
    rest = al.sub(extent, term)
    return rest.lo == 0 and not rest.mask & ~(tm.IDS | tm.SIZE)

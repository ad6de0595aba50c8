"""Samplers and coordinates for which reading or writing an image is undefined."""

from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.ranges import ranges_at
from clcheck.analysis.values.samplers import LINEAR, MODE, NONE, NORMALIZED, flaw
from clcheck.analysis.values.terms import Term
from clcheck.analysis.values.witness import Allow, is_tested, outside
from clcheck.checks.judges.bounds import Verdicts
from clcheck.checks.registry import Context
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.syntax.problems import Problem, Where

_EXTENTS = ("get_image_width", "get_image_height", "get_image_depth")


def access(call: n.Call, frame: Frame, ctx: Context) -> Verdicts:
    sampled = call.arguments[1].type is t.SAMPLER
    coordinates = call.arguments[1 + sampled]
    scalar = t.scalar_of(coordinates.type)
    if scalar is None:
        return
    if sampled:
        bits = frame.value(call.arguments[1]).value
        if bits is None:
            return
        if problem := _misuse(call, bits, scalar.is_integer, frame):
            yield problem
            return
        if bits & MODE != NONE:
            return
    if scalar.is_integer:
        yield from _position(call, coordinates, frame, ctx)


def _misuse(call: n.Call, bits: int, whole: bool, frame: Frame) -> tuple[str, Problem] | None:
    """`whole` says that the coordinates are integers."""
    name, origin = call.name, _origin(call.arguments[1], frame)
    if flawed := flaw(bits):  # a declaration is reported once, where it stands
        frame.world.doubt()
        return None if origin else ("invalid-sampler", Problem(call, *flawed))
    if bits & LINEAR and name in ("read_imagei", "read_imageui"):
        message = f"`{name}` is undefined with `CLK_FILTER_LINEAR`: integers are not interpolated"
        help = "read this image with a `CLK_FILTER_NEAREST` sampler"
    elif whole and bits & (NORMALIZED | LINEAR):
        setting = "CLK_NORMALIZED_COORDS_TRUE" if bits & NORMALIZED else "CLK_FILTER_LINEAR"
        message = f"`{name}` with integer coordinates is undefined with `{setting}`"
        help = "pass `float` coordinates, or use an unnormalized sampler with `CLK_FILTER_NEAREST`"
    else:
        return None
    notes: list[tuple[Where, str]] = [(origin, "the sampler is declared here")] if origin else []
    reached = ranges_at(frame, call) is not None
    return ("sampler-mismatch", Problem(call, message, help, notes)) if reached else None


def _origin(sampler: n.Expr, frame: Frame) -> n.Variable | None:
    """The declaration that gives a sampler its value."""
    while type(sampler) is n.Name and type(variable := sampler.symbol) is n.Variable:
        if variable.init and type(variable.init) is not n.Name:
            return variable
        if variable.init:
            sampler = variable.init
        elif frame.caller and frame.call and variable in frame.function.parameters:
            position = frame.function.parameters.index(variable)
            sampler, frame = frame.call.arguments[position], frame.caller
        else:
            break
    return None


def _position(call: n.Call, coordinates: n.Expr, frame: Frame, ctx: Context) -> Verdicts:
    image = call.arguments[0]
    if type(image.type) is not t.Image:
        return
    for lane in range(int(image.type.name[5])):  # the digit in "image2d_t"
        term = frame.value(coordinates, lane)
        if found := outside(frame, call, term, (0, t.INT.max), Allow(strict=True)):
            value = f"is {found.value}{found.when}"
        elif _reaches_extent(term, lane, frame.term(image)) and not is_tested(frame, call, term):
            value = f"can be `{_EXTENTS[lane]}({ctx.stream.text(image)})`, one past the last pixel"
        else:
            continue
        message = f"the {'xyz'[lane]} coordinate {value}, and `{call.name}` is undefined there"
        help = "keep it inside the image"
        if call.name.startswith("read"):
            help += ", or read with a `CLK_ADDRESS_CLAMP_TO_EDGE` sampler"
        yield "image-out-of-bounds", Problem(call, message, help)
        return


def _reaches_extent(term: Term, lane: int, image: Term) -> bool:
    """As `clamp(x, 0, width)` does, and `width - x` in the first work-item."""
    if term.op == "min":
        limit, other = sorted(term.args, key=lambda arg: arg.op != _EXTENTS[lane])
        return other.op not in ("min", "id", "cast") and _reaches_extent(limit, lane, image)
    if term.op == "-" and term.args[1].op == "id":
        term = term.args[0]
    return term.op == _EXTENTS[lane] and term.args[0] is image

"""What the built-in functions return, as terms."""

from typing import TYPE_CHECKING

from clcheck.analysis.values.arithmetic import lane_count
from clcheck.analysis.values.sites import PREDICATES
from clcheck.analysis.values.terms import LAUNCH, Term
from clcheck.semantics import tree as n
from clcheck.semantics import types as t

if TYPE_CHECKING:
    from clcheck.analysis.values.frames import Frame, World

# Where the launch is not known, these keep ids within an int, as kernels take for granted.
MOST_LOCAL, MOST_GLOBAL = 1 << 13, 1 << 30
IDS = frozenset(
    {"get_local_id", "get_group_id", "get_global_id"}
    | {"get_local_size", "get_enqueued_local_size", "get_num_groups", "get_global_size"}
)
COMPARISONS = {
    "isequal": "==",
    "isnotequal": "!=",
    "isless": "<",
    "islessequal": "<=",
    "isgreater": "<",
    "isgreaterequal": "<=",
}
_IMPURE = ("atom", "vload", "sub_group", "work_group", "get_sub_group", "get_local_", "get_global_")
_ACROSS_LANES = ("any", "all", "shuffle", "dot", "cross", "length", "distance", "fast_", "norm")


def result(frame: "Frame", call: n.Call, lane: int) -> Term | None:
    world, name, arguments = frame.world, call.name, call.arguments
    scalar = t.scalar_of(call.type)
    if scalar is None:
        return None
    if name in IDS and len(arguments) == 1:
        dimension = frame.term(arguments[0]).value
        return launched(world, name, dimension) if dimension in (0, 1, 2) else None
    if name == "get_local_linear_id" and world.launch and world.launch.local_size:
        total = world.constant(0)
        for dimension in (2, 1, 0):
            total = world.make("*", scalar, total, launched(world, "get_local_size", dimension))
            total = world.make("+", scalar, total, launched(world, "get_local_id", dimension))
        return total
    if name.startswith(_IMPURE) or not arguments:
        return None
    if name.startswith(("read_image", "get_image")):
        return _image(frame, call, scalar, lane)
    if name.startswith(_ACROSS_LANES):
        every = [term for argument in arguments for term in _all_lanes(frame, argument)]
        limit = (0, 1) if name in ("any", "all") else None
        return world.opaque(f"{name}[{lane}]", scalar, *every, range=limit)
    args = [frame.term(argument, lane) for argument in arguments]
    if name in PREDICATES:
        if name in COMPARISONS:
            ordered = args[::-1] if "greater" in name else args
            return frame.truth(call, world.make(COMPARISONS[name], t.INT, *ordered))
        return frame.truth(call, world.opaque(name, t.INT, *args, range=(0, 1)))
    return _arithmetic(world, call, scalar, args) or world.opaque(f"{name}()", scalar, *args)


def _all_lanes(frame: "Frame", expr: n.Expr) -> list[Term]:
    return [frame.term(expr, lane) for lane in range(lane_count(expr.type))]


def _image(frame: "Frame", call: n.Call, scalar: t.Scalar, lane: int) -> Term:
    world, name, image = frame.world, call.name, frame.term(call.arguments[0])
    if name == "get_image_dim" and lane < 3:
        name = ("get_image_width", "get_image_height", "get_image_depth")[lane]
    if name.startswith("get_image"):
        return world.opaque(name, scalar, image, range=(0, MOST_GLOBAL))
    return world.opaque("load", scalar, image, world.leaf("input", None, (frame, call, lane)))


def _arithmetic(world: "World", call: n.Call, scalar: t.Scalar, args: list[Term]) -> Term | None:
    name, make = call.name, world.make
    source = t.scalar_of(call.arguments[-1].type)
    if source is None:
        return None
    if name in ("min", "max", "fmin", "fmax"):
        return make(name[-3:], scalar, *args)
    if name == "clamp":
        return make("min", scalar, make("max", scalar, args[0], args[1]), args[2])
    if name in ("abs", "fabs"):
        return make("abs", scalar, args[0])
    if name == "abs_diff":
        return make("abs", scalar, make("-", None, *args))
    if name in ("mul24", "mad24"):
        product = make("*", scalar, args[0], args[1])
        return make("+", scalar, product, args[2]) if name == "mad24" else product
    if name == "step":
        return make("cast", scalar, make("<=", t.INT, *args))
    if name == "select":
        test = top_bit(world, args[2], source) if type(call.type) is t.Vector else args[2]
        return make("?:", scalar, test, args[1], args[0])
    if name in ("clz", "ctz", "popcount"):
        return world.opaque(name, scalar, *args, range=(0, 8 * scalar.size))
    if name.startswith("convert_") and (source.is_integer or name.count("_") == 1):
        term = args[0]
        if "_sat" in name:
            term = make("max", source, term, world.constant(max(scalar.min, source.min)))
            term = make("min", source, term, world.constant(min(scalar.max, source.max)))
        return make("cast", scalar, term)
    if name.startswith("as_") and source.is_integer and scalar.is_integer:
        if source.size == scalar.size:
            return make("cast", scalar, args[0])
        return world.opaque(f"{name}()", scalar, world.leaf("unknown", None, call))
    return None


def top_bit(world: "World", term: Term, scalar: t.Scalar) -> Term:
    """Whether a lane counts as true in `select` and `?:`."""
    if term.op == "mask":
        return term.args[0]
    signed = world.make("cast", t.SIGNED[scalar.size], term)
    return world.make("<", t.INT, signed, world.constant(0))


def sizes(world: "World", dimension: int) -> tuple[int | None, int | None]:
    """The size of a work-group and the number of them, as far as they are known."""
    if world.launch is None:
        return None, None
    local, groups = [(*given, 1, 1)[dimension] if given else None for given in world.launch[:2]]
    return local, groups


def launched(world: "World", name: str, dimension: int) -> Term:
    """One of the work-item functions."""
    local, groups = sizes(world, dimension)
    if "local" in name:
        count, most = local, MOST_LOCAL
    elif "group" in name:
        count, most = groups, MOST_GLOBAL // MOST_LOCAL
    else:
        count, most = local and groups and local * groups, MOST_GLOBAL
    is_id, key = name.endswith("_id"), (name, dimension)
    if count and (count == 1 or not is_id):
        return world.constant(0 if is_id else count)
    if not is_id:
        term = world.leaf("input" if world.launch else "unknown", t.ULONG, key, (1, most))
    else:
        term = world.leaf(
            "id" if world.launch else "unknown", t.ULONG, key, (0, (count or most) - 1)
        )
        if name == "get_global_id" and world.launch:
            pieces = ("get_group_id", "get_local_size", "get_local_id")
            term.args = tuple([launched(world, piece, dimension) for piece in pieces])
    term.needs = LAUNCH
    return term

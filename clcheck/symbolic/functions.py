"""What the built-in functions that have no effects return."""

from clcheck.ir.builtins import PREDICATES, Effect, effect_of
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.grid import Grid
from clcheck.symbolic.terms import ZERO, Const, Term, const

_INTEGER = {
    "min": al.minimum,
    "max": al.maximum,
    "clamp": lambda x, low, high: al.minimum(al.maximum(x, low), high),
    "abs": al.absolute,
    "abs_diff": lambda a, b: al.absolute(al.sub(a, b)),
    "mul24": al.mul,
    "mad24": lambda a, b, c: al.add(al.mul(a, b), c),
    "select": lambda a, b, c: al.choice(al.truth(c), b, a),
}
_BIT_COUNTS = ("clz", "ctz", "popcount")
_EXTENTS = ("get_image_width", "get_image_height", "get_image_depth")


def result_of(call: Call, args: list[Term], grid: Grid) -> Term:
    name, result = call.name, call.type
    if effect_of(call) is Effect.WORK_ITEM and (found := _work_item(name, args, grid)):
        return found
    if name == "__builtin_expect":
        return args[0]
    if name.startswith("get_image") and args:
        if isinstance(result, t.Vector):
            sizes = [image_extent(extent, args[0]) for extent in _EXTENTS]
            return operators.vector([*sizes, ZERO][: result.length], result)
        return image_extent(name, args[0])
    given = call.arguments[0].type if args else result
    if name.startswith("as_") and args:
        return operators.reinterpret(args[0], given, result)
    if name in _INTEGER and _are_integers(call, args):
        return _integer_function(call, args)
    scalar, element = given.scalar, result.scalar
    if name.startswith("convert_") and given.is_unknown and name.count("_") == 1:
        return operators.convert(args[0], given, result)
    if not scalar or not element:
        return operators.apply(name, result, *args)
    if name.startswith("convert_"):
        whole = scalar.is_integer and element.is_integer
        if "_sat" in name and whole:
            limits = const(element.min), const(element.max)
            lanes = [operators.exact(lane, scalar) for lane in operators.lanes(args[0], given)]
            return _gathered([_INTEGER["clamp"](lane, *limits) for lane in lanes], result)  # type: ignore[operator]
        if "_sat" not in name and ("_rt" not in name or whole):
            return operators.convert(args[0], given, result)
        if element.is_integer and given is scalar and name.endswith(("_rtp", "_rtn", "_rtz")):
            if "_sat" not in name:
                step = {"p": "ceil", "n": "floor"}.get(name[-1])
                rounded = operators.apply(step, given, args[0]) if step else args[0]
                return operators.convert(rounded, given, result)
    elif name in ("any", "all") and scalar.is_integer:
        signs = [operators.top_bit(lane, scalar) for lane in operators.lanes(args[0], given)]
        return (al.either if name == "any" else al.both)(*signs)
    elif name in PREDICATES:
        rows = zip(*[operators.lanes(arg, given) for arg in args], strict=True)
        tests = [al.truth(operators.apply(PREDICATES[name] or name, t.BOOL, *row)) for row in rows]
        masks = [al.lane_mask(test, call) for test in tests]
        return operators.vector(masks, result) if isinstance(result, t.Vector) else tests[0]
    elif name == "step":
        edges = _columns(call, args, result)
        tests = [al.truth(operators.apply("<=", t.BOOL, *row)) for row in zip(*edges, strict=True)]
        return _gathered([operators.apply("float", element, test) for test in tests], result)
    elif name in _BIT_COUNTS and result is element:
        return tm.make(tm.Apply, tuple(args), (result, name), operators.DATA, 0, 8 * element.size)
    elif name == "select" and not isinstance(result, t.Vector):
        return al.choice(operators.is_true(args[2], call.arguments[2].type), args[1], args[0])
    return operators.apply(name, result, *args)


def image_extent(name: str, image: Term) -> Term:
    """`get_image_width(image)` and the like. The host chooses it, so it counts as an argument."""
    if isinstance(image, tm.Address):
        region = image.region.name
        fields = (t.INT, f"{name}({region})", region, 0)
        return tm.make(tm.Argument, (), fields, tm.ARGUMENT, 0, tm.INF)
    return operators.apply(name, t.INT, image)


def _work_item(name: str, args: list[Term], grid: Grid) -> Term | None:
    dimension = args[0] if args else ZERO
    if isinstance(dimension, Const):
        return grid.ask(name, dimension.value)
    result = grid.ask(name, 3)
    for d in (2, 1, 0) if result else ():
        result = al.choice(al.equal(dimension, const(d)), grid.ask(name, d) or ZERO, result or ZERO)
    return result


def _are_integers(call: Call, args: list[Term]) -> bool:
    for argument, arg in zip(call.arguments, args, strict=True):
        scalar = argument.type.scalar
        if not (
            scalar.is_integer if scalar else argument.type.is_unknown and not operators.is_real(arg)
        ):
            return False
    vectors = any(isinstance(argument.type, t.Vector) for argument in call.arguments)
    return not (vectors and t.any_unknown(call.type, *[it.type for it in call.arguments]))


def _columns(call: Call, args: list[Term], result: t.Type) -> list[list[Term]]:
    """The lanes of each argument, with a scalar standing for all."""
    length = result.length if isinstance(result, t.Vector) else 1
    return [
        operators.lanes(arg, written.type) if isinstance(written.type, t.Vector) else [arg] * length
        for arg, written in zip(args, call.arguments, strict=True)
    ]


def _gathered(lanes: list[Term], result: t.Type) -> Term:
    return operators.vector(lanes, result) if isinstance(result, t.Vector) else lanes[0]


def _integer_function(call: Call, args: list[Term]) -> Term:
    if call.name == "select" and isinstance(tested := call.arguments[2].type, t.Vector):
        return operators.select(args[0], args[1], args[2], tested, call.type)
    columns = _columns(call, args, call.type)
    if not call.name.endswith("24"):
        types = [argument.type.scalar or argument.type for argument in call.arguments]
        columns = [
            [operators.exact(lane, type) for lane in column]
            for column, type in zip(columns, types, strict=True)
        ]
    elif isinstance(element := call.type.scalar, t.Scalar):
        low = -(1 << 23) * element.signed
        for lane in (*columns[0], *columns[1]):
            operators.must_wrap(lane, element, low, low + (1 << 24) - 1)
    function = _INTEGER[call.name]
    return _gathered([function(*row) for row in zip(*columns, strict=True)], call.type)  # type: ignore[operator]

"""Buffers and images that hold something else than the kernel takes them to."""

from collections.abc import Iterator

from clcheck.analysis.parameter_use import ParameterUse, parameter_use
from clcheck.checks.launch.arguments import is_aligned
from clcheck.checks.launch.calls import KernelCall, extent
from clcheck.checks.launch.fit import Misfit, lanes
from clcheck.checks.registry import Context, rule
from clcheck.findings import Span
from clcheck.project.host_numbers import calculate, equal, product, show
from clcheck.project.launches import Buffer, DataType, Image, Number, Sizes
from clcheck.semantics import types as t
from clcheck.semantics.tree import Binary, Call, Cast, Expr, Name, Variable
from clcheck.syntax.problems import Problem


def _device_lanes(type: t.Type) -> set[tuple[bool, int] | None]:
    """As `lanes`, with None for whatever is not a number."""
    type = t.innermost(type.value if isinstance(type, t.Atomic) else type)
    if isinstance(type, t.Struct):
        return {lane for field in type.fields for lane in _device_lanes(field.type)}
    scalar = type.scalar
    return {(scalar.is_float, scalar.size) if scalar else None}


def _works_on_bits(call: KernelCall) -> bool:
    return any(
        isinstance(key, str) and key.startswith(("as_", "atomic_cmpxchg", "atom_cmpxchg"))
        for function in call.ctx.unit.reachable(call.kernel)
        for key in function.index
    )


def _element_misfit(
    call: KernelCall, type: t.Type, data: DataType, shape: Sizes | None
) -> Misfit | None:
    """An array of floats may hold `float4`s, and one of bytes may hold anything."""
    if isinstance(type, t.Struct) and data.kind == "record":
        from clcheck.host.structs.compare import compare_data

        found = compare_data(call.ctx.unit, type, data, call.launch.span or Span(""))
        return found and Misfit("", f": {found.sentence()}", found.remedy, found.picture)
    ours, theirs = _device_lanes(type), lanes(data)
    if data.kind == "bytes" or len(ours) != 1 or len(theirs) != 1:
        return None
    [device], [host] = ours, theirs
    if device is None or device[1] == 1 or (host[1] == 1 and data.kind != "bool"):
        return None
    if device == host:
        rows_of_three = data.size == host[1] and shape and len(shape) > 1 and shape[-1] == 3
        if isinstance(type, t.Vector) and type.length == 3 and rows_of_three:
            given = f" in rows of 3 ({3 * host[1]} bytes), and each `{type}` takes {4 * host[1]}"
            return Misfit("", given, "pad each row to 4, or use `vload3` on a pointer to scalars")
        return None
    scalar = type.scalar
    if device[1] == host[1] and (device[1] == 2 or _works_on_bits(call)):
        return None  # halves are kept in 16-bit integers
    if data.kind == "uint" and scalar and not scalar.signed:
        return None  # a string of bits, cut into words of another length
    sizes = f" ({host[1]} bytes each, not {device[1]})" if device[1] != host[1] else ""
    return Misfit("", sizes, "use one element type on both sides, or convert the array first")


@rule("buffer-type-mismatch", KernelCall)
def buffer_type_mismatch(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    for argument, buffer, parameter, pointer in call.buffers():
        if not (buffer.element or buffer.read_as):
            continue
        use = parameter_use(ctx.unit, call.kernel, parameter)
        for data, span, verb in _host_views(buffer, use):
            found = _element_misfit(call, pointer.target, data, buffer.shape)
            if found and is_aligned(call):
                yield call.problem(
                    parameter,
                    f"{call.name(parameter)} points to `{pointer.target}`, but {verb} "
                    f"`{data.name}`{found.given}",
                    found.help,
                    argument,
                    [(span, f"{verb} `{data.name}` from here")],
                    picture=found.picture,
                )
                break


def _host_views(buffer: Buffer, use: ParameterUse) -> Iterator[tuple[DataType, Span | None, str]]:
    if use.recast or not (use.read or use.write):
        return
    # Zeros of any type clear an output, so how the host reads it back says more.
    if use.write and buffer.read_as:
        yield buffer.read_as, buffer.read_back, "the host reads the buffer back as"
    elif buffer.element and not buffer.overwritten:
        yield buffer.element, buffer.filled or buffer.created, "the buffer holds"


def _factors(call: KernelCall, index: Expr, depth: int = 0) -> Iterator[Number]:
    """The known numbers that something in an index is multiplied by."""
    for node in index.walk():
        operands: list[Expr] = []
        if isinstance(node, Binary) and node.op == "*":
            operands = [node.left, node.right]
        elif isinstance(node, Call) and node.name in ("mad24", "mul24"):
            operands = node.arguments[:2]
        elif isinstance(node, Name) and (init := getattr(node.symbol, "init", None)) and depth < 4:
            yield from _factors(call, init, depth + 1)
        yield from filter(None, (_value(call, operand) for operand in operands))


def _value(call: KernelCall, expr: Expr) -> Number:
    while isinstance(expr, Cast):
        expr = expr.operand
    if isinstance(expr.value, int):
        return expr.value
    if isinstance(expr, Name) and isinstance(variable := expr.symbol, Variable):
        init = variable.init
        return _value(call, init) if init and init.end < expr.start else call.integer(variable)
    if isinstance(expr, Call) and expr.name == "get_global_size" and expr.arguments:
        return dict(enumerate(call.launch.global_size or ())).get(expr.arguments[0].value)
    return None


def _is_dense(shape: Sizes, strides: Sizes, size: int) -> bool | None:
    """Whether the last index runs fastest, with no gaps."""
    steps = [
        equal(stride, product((size, *shape[axis + 1 :])))
        for axis, stride in enumerate(strides)
        if shape[axis] not in (0, 1)
    ]
    return True if all(steps) else False if False in steps else None


@rule("array-order-mismatch", KernelCall)
def array_order_mismatch(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    for argument, buffer, parameter, _ in call.buffers():
        shape, strides, element = buffer.shape, buffer.strides, buffer.element
        if not (shape and strides and element) or len(shape) != len(strides):
            continue
        if buffer.overwritten or _is_dense(shape, strides, element.size):
            continue
        use = parameter_use(ctx.unit, call.kernel, parameter)
        factors = [factor for index in use.indices for factor in _factors(call, index)]
        steps = [step for s in strides if (step := calculate("/", s, element.size)) != 1]
        if any(equal(factor, step) for factor in factors for step in steps):
            continue  # the kernel steps as the array does
        if any(equal(factor, shape[-1]) for factor in factors) and len(shape) > 1:
            taken = f"in rows of {show(shape[-1])} elements"
        elif len(shape) == 1 and use.indices and not _may_take_stride(call, *strides, *steps):
            taken = "as if it had no gaps"
        else:
            continue
        transposed = len(shape) > 1 and _is_dense(shape[::-1], strides[::-1], element.size)
        if transposed or _is_dense(shape, strides, element.size) is False:
            yield call.problem(
                parameter,
                f"{call.name(parameter)} is indexed {taken}, but the host's array of "
                f"{extent(shape)} is {'in column-major order' if transposed else 'a strided view'} "
                f"(strides of {', '.join(map(show, strides))} bytes)",
                "copy it first, as `numpy.ascontiguousarray` does",
                argument,
                [(buffer.filled or buffer.created, "the array goes to the device here")],
            )


def _may_take_stride(call: KernelCall, *strides: Number) -> bool:
    values = [call.integer(it) for it in call.kernel.parameters if it.type.is_integer]
    return any(equal(value, stride) is not False for value in values for stride in strides)


def _suffixes(channel_type: str) -> tuple[str, ...]:
    """Of the `read_image` and `write_image` functions that are defined for it."""
    if channel_type.startswith("CL_SIGNED_INT"):
        return ("i",)
    if channel_type.startswith("CL_UNSIGNED_INT"):
        return ("ui",)
    return ("f", "h") if "NORM_" in channel_type or "FLOAT" in channel_type else ()


@rule("image-format-mismatch", KernelCall)
def image_format_mismatch(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    for argument, parameter in call.pairs():
        image = argument.value
        if not (isinstance(image, Image) and (fitting := _suffixes(image.channel_type or ""))):
            continue
        builtins = parameter_use(ctx.unit, call.kernel, parameter).builtins
        uses = [it for it in builtins if it.name.startswith(("read_image", "write_image"))]
        # A kernel that has a call for each format chooses between them as it runs.
        if uses and not any(it.name.partition("_image")[2] in fitting for it in uses):
            first = uses[0]
            if ctx.program.host.unknown_options and not ctx.stream.text(first).startswith(
                first.name
            ):
                continue  # a macro chooses the function
            verb = first.name.partition("_")[0]
            yield call.problem(
                parameter,
                f"{call.name(parameter)} is given to `{first.name}`, which is undefined for the "
                f"image's channel type, {image.channel_type}",
                f"use `{verb}_image{fitting[0]}`, or create the image with another channel type",
                argument,
                [(first, f"the {verb}"), (image.created, "the image is created here")],
            )

"""Work-groups that do not suit the launch, the kernel or the device."""

from collections.abc import Iterator
from math import prod

from clcheck.checks.launch.calls import KernelCall, extent, open_options
from clcheck.checks.portability.device_limits import declared_local_memory, in_bytes, target_allows
from clcheck.checks.registry import Context, rule
from clcheck.project.host_numbers import divides, equal, round_up, rounding_step, show, unknowns_in
from clcheck.project.launches import DeviceLimits, Launch, LocalMemory, Number, known_sizes
from clcheck.semantics import types as t
from clcheck.syntax.problems import Problem


def _error(call: KernelCall, *names: str) -> str | None:
    return call.launch.error if call.launch.error in names else None


@rule("uneven-work-groups", KernelCall)
def uneven_work_groups(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    launch, options = call.launch, ctx.program.options
    error = _error(call, "CL_INVALID_WORK_GROUP_SIZE")
    may_be_uneven = (options.std or "") >= "CL2" or ctx.program.host.unknown_options
    if may_be_uneven and not error and "-cl-uniform-work-group-size" not in options.flags:
        return
    total, local = launch.global_size or (), launch.local_size or ()
    if any(divides(group, size) is False for size, group in zip(total, local, strict=False)):
        rounded = tuple(
            size if divides(group, size) else round_up(size, group)
            for size, group in zip(total, local, strict=False)
        )
        yield call.problem(
            None,
            f"kernel `{launch.kernel}` is launched with a global size of {extent(total)}, "
            f"which its local size of {extent(local)} does not divide",
            f"round the global size up to {extent(rounded)} and let the extra work-items return, "
            "or pass no local size",
            error=error,
        )
        return
    for size, group in zip(total, local, strict=False):
        if step := _wrong_step(launch, size, group):
            yield call.problem(
                None,
                f"kernel `{launch.kernel}` is launched with a global size of {extent(total)}, "
                f"rounded to a multiple of {show(step)} where its local size is {show(group)}",
                f"round it up to a multiple of {show(group)}",
                severity="warning",
            )
            return


def _wrong_step(launch: Launch, size: Number, group: Number) -> Number:
    """A host that rounds a size up expects any, so the local size must divide the step."""
    step = rounding_step(size)
    if step in (None, 1) or set(unknowns_in(size)) & set(launch.round_values):
        return None
    is_of_other_dimension = step != group and step in (launch.local_size or ())
    if isinstance(step, int) or isinstance(group, int):
        return step if divides(group, step) is False else None
    return step if is_of_other_dimension and group is not None else None


@rule("required-size-mismatch", KernelCall)
def required_size_mismatch(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    required, launch = call.kernel.required_size, call.launch
    if not required:
        return
    written = call.kernel.prototype.attributes["reqd_work_group_size"]
    error = _error(call, "CL_INVALID_WORK_GROUP_SIZE")
    if launch.local_size:
        local = (*launch.local_size, 1, 1)
        wrong = any(equal(a, b) is False for a, b in zip(local, required, strict=False))
        given = extent(launch.local_size)
    else:  # newer drivers take the required size when they are given none
        wrong, given = launch.driver_picks_local_size and bool(error), "no local size"
    if wrong and not any(map(ctx.shared(open_options).may_change, written)):
        shown = required[: max(len(launch.global_size or launch.local_size or required), 1)]
        shown = shown if prod(shown) == prod(required) else required
        yield call.problem(
            None,
            f"kernel `{launch.kernel}` requires work-groups of {extent(shown)}, "
            f"but is launched with {given}",
            f"pass {extent(shown)} as the local size",
            error=error,
        )


def _limit(call: KernelCall, name: str) -> tuple[int | None, str | None]:
    """The device's own limit, or else the target's; and the device's name if it is its own."""
    device = call.launch.device or DeviceLimits()
    if (own := getattr(device, name)) is not None:
        return own, f"`{device.name}`" if device.name else "the device"
    return getattr(call.ctx.target.limits, name), None


def _over(call: KernelCall, device: str | None, message: str, help: str, *errors: str) -> Problem:
    """A device that only the specification describes may well have more."""
    sure = device or not call.ctx.target.is_minimum
    error = _error(call, "CL_OUT_OF_RESOURCES", *errors)
    return call.problem(None, message, help, error=error, severity=None if sure else "warning")


@rule("launch-over-limit", KernelCall)
def work_group_over_limit(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    launch, local = call.launch, known_sizes(call.launch.local_size)
    if not local:
        return
    limit, device = _limit(call, "work_group_size")
    who = f"{device} allows" if device else f"`{ctx.target.name}` allows"
    if not device and ctx.target.is_minimum:
        who = "most devices allow"
    if launch.kernel_work_group_size and launch.kernel_work_group_size < (limit or 1 << 62):
        limit, device = launch.kernel_work_group_size, device or "the device"
        who = f"for this kernel {device} allows"
    said = f"kernel `{launch.kernel}` is launched with work-groups of {extent(local)}"
    errors = "CL_INVALID_WORK_GROUP_SIZE", "CL_INVALID_WORK_ITEM_SIZE"
    help = "use a smaller local size; CL_KERNEL_WORK_GROUP_SIZE gives the most"
    if limit is not None and prod(local) > limit:
        if device or not call.kernel.required_size:  # `work-group-over-limit` has said that
            message = f"{said}, but {who} at most {limit:,} work-items"
            yield _over(call, device, message, help, *errors)
    elif launch.device and any(map(int.__gt__, local, launch.device.work_item_sizes)):
        most = extent(launch.device.work_item_sizes)
        message = f"{said}, but the most that the device allows in each dimension is {most}"
        yield _over(call, "the device", message, "use a local size of another shape", *errors)


@rule("launch-over-limit", KernelCall)
def local_memory_over_limit(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    limit, device = _limit(call, "local_memory")
    passed = {
        parameter.name: argument.value.size
        for argument, parameter in call.pairs()
        if isinstance(argument.value, LocalMemory)
        and isinstance(argument.value.size, int)
        and getattr(parameter.type, "space", 0) == t.LOCAL
    }
    if limit is None or not (passed or device):
        return
    declared = sum(declared_local_memory(call.kernel, ctx).values())
    total = declared + sum(passed.values())
    if total > limit and (device or declared <= limit):  # else `local-mem-over-limit` has said it
        parts = [f"{in_bytes(size)} for `{name}`" for name, size in passed.items()]
        parts += [f"{in_bytes(declared)} that it declares"] * bool(declared)
        has = f"{device} has {in_bytes(limit)}" if device else target_allows(ctx, in_bytes(limit))
        message = f"kernel `{call.kernel.name}` needs {in_bytes(total)} of local memory"
        help = "use smaller work-groups or tiles; CL_DEVICE_LOCAL_MEM_SIZE gives the most"
        yield _over(call, device, f"{message} ({', '.join(parts)}), but {has}", help)


@rule("launch-over-limit", KernelCall)
def constant_buffer_over_limit(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    limit, device = _limit(call, "constant_memory")
    for argument, buffer, parameter, pointer in call.buffers() if limit is not None else ():
        size = buffer.size
        if pointer.space == t.CONSTANT and isinstance(size, int) and limit and size > limit:
            most = in_bytes(limit)
            yield call.problem(
                parameter,
                f"{call.name(parameter)} is given {show(size)} bytes of `__constant` memory, but "
                + (f"{device} has {most}" if device else target_allows(ctx, most)),
                "declare the parameter `__global const`",
                argument,
                error=_error(call, "CL_OUT_OF_RESOURCES"),
                severity=None if device or not ctx.target.is_minimum else "warning",
            )

"""Kernels that ask for more memory, arguments or work-items than the target has."""

from collections.abc import Iterator
from math import prod

from clcheck.checks.grouping import MOST_NOTES
from clcheck.checks.portability.features import in_use
from clcheck.checks.registry import Context, rule
from clcheck.project.launches import known_sizes
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.semantics.tree import Definition, Function, Name, Variable
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem, Where


def in_bytes(count: int) -> str:
    return f"{count >> 10:,} KiB" if count >= 1024 and not count % 1024 else f"{count:,} bytes"


def target_allows(ctx: Context, amount: str) -> str:
    if ctx.target.is_minimum:
        device = "an embedded device" if ctx.target.name == "embedded" else "a device"
        return f"{device} need only have {amount}"
    return f"`{ctx.target.name}` has {amount}"


def _stored(function: Definition, space: int, ctx: Context) -> dict[Variable, int]:
    """The sizes of the variables in an address space that a function declares or names."""
    key = (_stored, space, ctx.dialect.address_bits)
    if key not in function.facts:
        named = [name.symbol for name in function.find(Name)]
        function.facts[key] = {
            variable: size_of(variable.type, ctx.dialect.address_bits) or 0
            for variable in function.find(Variable) + named
            if variable.place & t.SPACES == space and variable.type is not t.SAMPLER
        }
    sizes: dict[Variable, int] = function.facts[key]
    return sizes


def _reached(kernel: Function, space: int, ctx: Context) -> dict[Variable, int]:
    """The same for a kernel together with all that it calls."""
    facts = ctx.unit.facts(kernel)
    key = (_reached, space, ctx.dialect.address_bits)
    if key not in facts:
        facts[key] = {}
        for function in ctx.unit.reachable(kernel):
            facts[key].update(_stored(function, space, ctx))
    sizes: dict[Variable, int] = facts[key]
    return sizes


def declared_local_memory(kernel: Function, ctx: Context) -> dict[Variable, int]:
    # Only kernels declare local memory, and few of them call one another.
    calls_kernel = any(callee.is_kernel for callee in ctx.unit.callees(kernel))
    return (_reached if calls_kernel else _stored)(kernel, t.LOCAL, ctx)


def _largest(sizes: dict[Variable, int]) -> tuple[Variable, list[tuple[Where, str]]]:
    first, *rest = sorted(sizes, key=lambda variable: -sizes[variable])
    return first, [(it, f"`{it.name}` takes {in_bytes(sizes[it])}") for it in rest[:MOST_NOTES]]


@rule("local-mem-over-limit", Unit)
def local_mem_over_limit(unit: Unit, ctx: Context) -> Iterator[Problem]:
    limit = ctx.target.limits.local_memory
    for kernel in unit.kernels if limit is not None else ():
        sizes = declared_local_memory(kernel, ctx)
        total = sum(sizes.values())
        if limit is not None and total > limit:
            largest, notes = _largest(sizes)
            yield Problem(
                largest,
                f"kernel `{kernel.name}` declares {in_bytes(total)} of local memory, "
                f"but {target_allows(ctx, in_bytes(limit))}",
                "use smaller arrays, or let the host size a `__local` argument to suit the device",
                notes,
            )


_MOVE_TO_GLOBAL = "pass the data in a `__global const` buffer, or use a narrower element type"


@rule("constant-mem-over-limit", Variable)
def constant_over_limit(variable: Variable, ctx: Context) -> Iterator[Problem]:
    limit = ctx.target.limits.constant_memory
    if variable.place & t.SPACES == t.CONSTANT and limit is not None:
        size = size_of(variable.type, ctx.dialect.address_bits) or 0
        if size > limit:
            message = f"`{variable.name}` takes {in_bytes(size)} of constant memory"
            yield Problem(
                variable, f"{message}, but {target_allows(ctx, in_bytes(limit))}", _MOVE_TO_GLOBAL
            )


@rule("constant-mem-over-limit", Function)
def constant_argument_over_limit(kernel: Function, ctx: Context) -> Iterator[Problem]:
    limit = ctx.target.limits.constant_memory
    for parameter in kernel.parameters if kernel.is_kernel else ():
        pointer = parameter.type
        if isinstance(pointer, t.Pointer) and pointer.space == t.CONSTANT and limit is not None:
            size = size_of(parameter.written_as or pointer.target, ctx.dialect.address_bits) or 0
            if size > limit:
                message = f"`{parameter.name}` points to {in_bytes(size)} of constant memory"
                message += f", but {target_allows(ctx, in_bytes(limit))}"
                yield Problem(parameter, message, _MOVE_TO_GLOBAL)


@rule("constant-mem-over-limit", Unit)
def constants_over_limit(unit: Unit, ctx: Context) -> Iterator[Problem]:
    limit = ctx.target.limits.constant_memory
    # Few programs have that much in all, and then no kernel's calls need to be followed.
    everything: dict[Variable, int] = {}
    for definition in ctx.shared(in_use):
        everything |= _stored(definition, t.CONSTANT, ctx)
    if limit is None or sum(everything.values()) <= limit:
        return
    said: set[Variable] = set()
    for kernel in unit.kernels:
        sizes = _reached(kernel, t.CONSTANT, ctx)
        total = sum(sizes.values())
        if total > limit >= max(sizes.values()):
            largest, notes = _largest(sizes)
            if largest not in said:
                said.add(largest)
                yield Problem(
                    largest,
                    f"`{largest.name}` and the tables used with it take {in_bytes(total)} of "
                    f"constant memory, but {target_allows(ctx, in_bytes(limit))}",
                    _MOVE_TO_GLOBAL,
                    [*notes, (kernel.prototype, "this kernel uses them all")],
                )


@rule("constant-args-over-limit", Function)
def constant_args_over_limit(kernel: Function, ctx: Context) -> Iterator[Problem]:
    limit = ctx.target.limits.constant_args
    if not kernel.is_kernel or limit is None:
        return
    buffers = [it for it in kernel.parameters if getattr(it.type, "space", 0) == t.CONSTANT]
    if len(buffers) > limit:
        yield Problem(
            kernel.prototype,
            f"kernel `{kernel.name}` has {len(buffers)} __constant arguments, "
            f"but {target_allows(ctx, f'room for {limit}')}",
            "make some of them `__global const`, or gather them in one struct",
            [(buffers[limit], "this is the first one too many")],
        )


@rule("parameters-over-limit", Function)
def parameters_over_limit(kernel: Function, ctx: Context) -> Iterator[Problem]:
    limit = ctx.target.limits.parameter_size
    if not kernel.is_kernel or limit is None:
        return
    sizes = {it: size_of(it.type, ctx.dialect.address_bits) or 0 for it in kernel.parameters}
    total = sum(sizes.values())
    if total > limit:
        largest, _ = _largest(sizes)
        yield Problem(
            kernel.prototype,
            f"the arguments of kernel `{kernel.name}` take {in_bytes(total)}, "
            f"but {target_allows(ctx, f'room for {in_bytes(limit)}')}",
            "pass large structs by a `__constant` or `__global` pointer",
            [(largest, f"`{largest.name}` takes {in_bytes(sizes[largest])}")],
        )


@rule("work-group-over-limit", Unit)
def work_group_over_limit(unit: Unit, ctx: Context) -> Iterator[Problem]:
    limit = ctx.target.limits.work_group_size
    for kernel in unit.kernels:
        asked = kernel.prototype.attributes.get("reqd_work_group_size", [])
        stated = known_sizes(ctx.program.launch(kernel.name).local_size)
        sizes = [size.value for size in asked] or stated or ()
        if limit is not None and None not in sizes and prod(sizes) > limit:
            who = "most devices allow" if ctx.target.is_minimum else f"`{ctx.target.name}` allows"
            yield Problem(
                asked[0] if asked else kernel.prototype,
                f"kernel `{kernel.name}` {'requires' if asked else 'is launched with'} "
                f"{prod(sizes):,} work-items in a group, but {who} at most {limit:,}",
                "use a smaller group, or let the host choose its size with `-D`",
                [(kernel.prototype, "the kernel")] if asked else [],
            )

"""A launch in the kernel's terms, without whatever makes no difference to its accesses."""

import struct
from collections.abc import Iterator
from itertools import product
from math import prod
from typing import NamedTuple

from clcheck.ir.outline import outline
from clcheck.ir.sizes import values_in
from clcheck.ir.slicing import slice_of
from clcheck.project.launches import (
    ArgumentValue,
    Buffer,
    HostValue,
    Image,
    Launch,
    LocalMemory,
    NullPointer,
    Number,
    Sampler,
    Scalar,
    Sizes,
    known_sizes,
)
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.semantics.tree import Function, Variable
from clcheck.semantics.unit import Unit
from clcheck.symbolic.job import Job, job_for

_ABOUT_GROUPS = ("get_local", "get_group", "get_num_groups", "get_enqueued")
LARGEST_GROUP = 1024  # on a device that is not known
_FLOATS = {2: "<e", 4: "<f", 8: "<d"}
Value = tuple[str, Number | float]


class MemoryArgument(NamedTuple):
    """What a pointer or an image parameter is given."""

    parameter: Variable
    size: Number = None  # in bytes
    pixels: Sizes | None = None
    identity: str | None = None
    origin: Number = 0
    access: str | None = None
    initialized: Number = None
    is_null: bool = False


class Setup(NamedTuple):
    """Launches with equal setups are judged once."""

    kernel: Function
    global_size: Sizes
    local_size: Sizes | None  # None if the driver chooses
    offset: Sizes
    values: tuple[Value, ...]  # by `Argument.name`
    memories: tuple[MemoryArgument, ...]
    largest_group: int

    def memory(self, parameter: Variable | None) -> MemoryArgument | None:
        return next((it for it in self.memories if it.parameter is parameter), None)


def setup_of(unit: Unit, kernel: Function, launch: Launch) -> Setup:
    """A size of the launch that is not known becomes a value of the host's."""
    dimensions = len(launch.global_size or launch.local_size or ())
    dimensions = dimensions or 1 + max(outline(unit, kernel).ids.items, default=0)

    def named(sizes: Sizes | None, what: str) -> Sizes:
        given = (*(sizes or ()), None, None, None)[:dimensions]
        return tuple(HostValue(f"{what}({d})") if n is None else n for d, n in enumerate(given))

    local = None if launch.driver_picks_local_size else named(launch.local_size, "get_local_size")
    if kernel.required_size and None not in kernel.required_size and not launch.local_size:
        local = kernel.required_size[:dimensions]
    if ignores_groups(unit, kernel):
        local = None
    offset = (0,) * dimensions
    # A slice follows just what steers an access, but not the coordinates of an image read.
    has_image = any(isinstance(parameter.type, t.Image) for parameter in kernel.parameters)
    sliced = (
        None if has_image or job_for(unit, kernel, launch).assumptions else slice_of(unit, kernel)
    )
    values: list[Value] = [("get_work_dim()", dimensions)]
    memories = []
    for position, parameter in enumerate(kernel.parameters):
        argument = launch.argument(position)
        given = argument.value if argument else None
        if isinstance(parameter.type, t.Pointer | t.Image):
            memories.append(_memory(parameter, given))
        elif isinstance(given, Sampler):
            values.append((parameter.name, given.flags))
        elif isinstance(given, Scalar) and (sliced is None or parameter in sliced.followed):
            values += _values(parameter, given, unit.dialect.address_bits)
    limit = launch.kernel_work_group_size or (launch.device and launch.device.work_group_size)
    return Setup(
        kernel,
        named(launch.global_size, "get_global_size"),
        local,
        offset if launch.global_offset == () else named(launch.global_offset, "get_global_offset"),
        tuple(value for value in values if value[1] is not None),
        tuple(memories),
        limit or LARGEST_GROUP,
    )


def _memory(parameter: Variable, given: ArgumentValue) -> MemoryArgument:
    type = parameter.type
    if isinstance(type, t.Image):
        if isinstance(given, Image):
            return MemoryArgument(parameter, None, given.size, given.identity, access=given.access)
    elif isinstance(type, t.Pointer) and type.space == t.LOCAL:
        return MemoryArgument(parameter, given.size if isinstance(given, LocalMemory) else None)
    elif isinstance(given, Buffer):
        identity, size, origin, access = given[:4]
        return MemoryArgument(parameter, size, None, identity, origin, access, given.initialized)
    elif isinstance(given, NullPointer | LocalMemory):
        return MemoryArgument(parameter, 0, is_null=True)
    return MemoryArgument(parameter)


def _values(parameter: Variable, given: Scalar, address_bits: int) -> Iterator[Value]:
    type = parameter.type
    if given.data is None:
        is_alike = given.type is None or (given.type.kind == "float") == type.is_float
        if isinstance(type, t.Scalar) and is_alike:
            if type.is_integer and isinstance(given.value, int):
                yield parameter.name, (given.value - type.min) % (1 << 8 * type.size) + type.min
            elif type.is_float == isinstance(given.value, float):
                yield parameter.name, given.value
    elif len(given.data) == size_of(type, address_bits):
        for way, offset, part in values_in(type, address_bits, lanes=True):
            assert isinstance(part, t.Scalar)
            data = given.data[offset : offset + part.size]
            if part.is_float:
                yield parameter.name + way, struct.unpack(_FLOATS[part.size], data)[0]
            else:
                yield parameter.name + way, int.from_bytes(data, "little", signed=part.signed)


def ignores_groups(unit: Unit, kernel: Function) -> bool:
    """Whether the kernel does the same however its work-items are grouped."""
    facts = unit.facts(kernel)
    if ignores_groups not in facts:
        functions = unit.reachable(kernel)
        names = [key for function in functions for key in function.index if isinstance(key, str)]
        facts[ignores_groups] = not (
            outline(unit, kernel).syncs
            or kernel.required_size_exprs
            or any(name.startswith(_ABOUT_GROUPS) or "_group_" in name for name in names)
            or any(getattr(it.type, "space", 0) == t.LOCAL for it in kernel.parameters)
            or any(it.place & t.LOCAL for f in functions for it in f.find(Variable))
        )
    return bool(facts[ignores_groups])


def local_sizes(unit: Unit, setup: Setup) -> list[tuple[int, ...]]:
    """All that the launch may run with, the largest first. Its sizes must be numbers."""
    total = known_sizes(setup.global_size) or ()
    if setup.local_size:
        return [known_sizes(setup.local_size) or ()]
    if ignores_groups(unit, setup.kernel):
        return [total]  # as one group, in which each id is one term and any two work-items may meet
    most = setup.largest_group
    divisors = [[n for n in range(1, min(size, most) + 1) if not size % n] for size in total]
    fitting = [sizes for sizes in product(*divisors) if prod(sizes) <= most]
    return sorted(fitting, key=lambda sizes: (prod(sizes), min(sizes)), reverse=True)


def job_of(unit: Unit, setup: Setup, local_size: tuple[int, ...]) -> Job:
    """Without the user's assumptions, which a real launch has to bear out."""
    values = [(name, value) for name, value in setup.values if isinstance(value, int | float)]
    for memory in setup.memories:
        name = memory.parameter.name
        values += [(name, 0)] * memory.is_null
        if isinstance(type := memory.parameter.type, t.Image) and memory.pixels:
            queries = ["width", "height", "depth"][: len(memory.pixels)]
            if "array" in type.name:
                queries[-1] = "array_size"
            sizes = zip(queries, memory.pixels, strict=False)
            values += [(f"get_image_{q}({name})", n) for q, n in sizes if isinstance(n, int)]
    launch = Launch(local_size, global_size=setup.global_size, global_offset=setup.offset)
    shared = tuple(memory.parameter for some in sharing(setup) for memory in some)
    return Job(unit, setup.kernel, launch, values=tuple(values), aliased=shared)


def sharing(setup: Setup) -> list[list[MemoryArgument]]:
    """The parameters that are given the same allocation."""
    found: dict[str, list[MemoryArgument]] = {}
    for memory in setup.memories:
        if memory.identity is not None:
            found.setdefault(memory.identity, []).append(memory)
    return [some for some in found.values() if len(some) > 1]

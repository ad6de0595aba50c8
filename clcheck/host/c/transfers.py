"""Buffers, images and transfers, however the host spells them."""

from clcheck.host.c.constants import (
    COPY_HOST_PTR,
    MAP_READ,
    OUT_OF_ORDER,
    READ_ONLY,
    USE_HOST_PTR,
    WRITE_ONLY,
)
from clcheck.host.c.invocation import Invocation
from clcheck.host.c.launching import host_array, memory_of, queue_of
from clcheck.host.c.values import CONSTANT, Operand, Pointer, Value, is_null, unknown
from clcheck.project.command_order import Event, Queue
from clcheck.project.launches import Buffer, HostValue, Image
from clcheck.project.tracker import MemoryObject

Events = list[Event | None]


def create_queue(call: Invocation, properties: Value) -> Queue:
    is_known = isinstance(properties, int)
    return call.session.tracker.queue(bool(properties & OUT_OF_ORDER) if is_known else None)


def _access(flags: Value) -> str | None:
    if not isinstance(flags, int):
        return None
    return (
        "read-only" if flags & READ_ONLY else "write-only" if flags & WRITE_ONLY else "read-write"
    )


def _is_filled(flags: Value, pointer: Value) -> bool:
    return (
        not is_null(pointer)
        or not isinstance(flags, int)
        or bool(flags & (USE_HOST_PTR | COPY_HOST_PTR))
    )


def check_host_pointer(call: Invocation, flags: Value, pointer: Value) -> None:
    if isinstance(flags, int) and isinstance(pointer, Pointer) and not call.session.is_trial:
        if not flags & (USE_HOST_PTR | COPY_HOST_PTR):
            call.session.tracker.failed("creating the buffer", "CL_INVALID_HOST_PTR", call.span)


def create_buffer(call: Invocation, flags: Value, size: Value, pointer: Operand) -> MemoryObject:
    session = call.session
    session.activity += 1
    session.objects_made = session.objects_made or not session.is_trial
    element = None if session.is_trial else host_array(call.machine, pointer)[0]
    filled = call.span if element else None
    buffer = Buffer(
        None, session.exact(size), 0, _access(flags), element, created=call.span, filled=filled
    )
    return session.tracker.memory(buffer, filled=_is_filled(flags, pointer.value))


def create_image(
    call: Invocation,
    kind: str | None,
    flags: Value,
    format: Value,
    sizes: list[Value],
    pointer: Value,
) -> MemoryObject:
    """`format` is a `cl_image_format`."""
    call.session.activity += 1
    fields = (
        call.machine.field(format, f"image_channel_{name}") for name in ("order", "data_type")
    )
    order, type = (
        f.name if isinstance(f, HostValue) and f.identity == CONSTANT else None for f in fields
    )
    order, type = (name if name and name.startswith("CL_") else None for name in (order, type))
    size = tuple(map(call.session.exact, sizes)) or None
    image = Image(None, kind, size, order, type, _access(flags), call.span)
    return call.session.tracker.memory(image, filled=_is_filled(flags, pointer))


def transfer(call: Invocation, queue: Value, first: int, wait: Events, *, is_read: bool) -> Event:
    """From operand `first` on: the buffer, whether it blocks, the offset, the size, the pointer."""
    machine, tracker = call.machine, call.session.tracker
    pointer, blocking = call.operand(first + 4), machine.state.truth(call[first + 1])
    element, array = (None, None) if call.session.is_trial else host_array(machine, pointer)
    if is_read and isinstance(pointer.value, Pointer):
        whole = machine.whole_target(pointer.value)
        if whole == pointer.value.place:
            machine.scramble(whole)
        else:
            machine.forget_elements(whole)
    return (tracker.read if is_read else tracker.write)(
        queue_of(machine, queue),
        memory_of(machine, call[first]),
        call.number(first + 2),
        call.number(first + 3),
        call.span,
        element=element,
        array=array,
        blocking=blocking,
        wait=wait,
    )


def copy(call: Invocation, queue: Value, first: int, wait: Events) -> Event:
    """From operand `first` on: the source, the target, their offsets, and the size."""
    source, target = (memory_of(call.machine, call[first + at]) for at in (0, 1))
    source_offset, target_offset, size = (call.number(first + at) for at in (2, 3, 4))
    on = queue_of(call.machine, queue)
    return call.session.tracker.copy(
        on, source, target, source_offset, target_offset, size, call.span, wait=wait
    )


def fill(call: Invocation, queue: Value, buffer: Value, first: int, wait: Events) -> Event:
    """From operand `first` on: the offset and the size."""
    on, memory = queue_of(call.machine, queue), memory_of(call.machine, buffer)
    return call.session.tracker.fill(
        on, memory, call.number(first), call.number(first + 1), call.span, wait=wait
    )


def map_buffer(call: Invocation, queue: Value, first: int, wait: Events) -> tuple[Value, Event]:
    """From operand `first` on: the buffer, whether it blocks, the flags, the offset, the size."""
    machine, flags, pointer = call.machine, call[first + 2], unknown("mapping")
    event = call.session.tracker.map(
        queue_of(machine, queue),
        memory_of(machine, call[first]),
        call.number(first + 3),
        call.number(first + 4),
        call.span,
        writes=flags != MAP_READ if isinstance(flags, int) else None,
        pointer=pointer,
        blocking=machine.state.truth(call[first + 1]),
        wait=wait,
    )
    return pointer, event


def unmap(call: Invocation, queue: Value, first: int, wait: Events) -> Event:
    machine, pointer = call.machine, call[first + 1]
    key = pointer if isinstance(pointer, HostValue) else None
    return call.session.tracker.unmap(
        queue_of(machine, queue), memory_of(machine, call[first]), key, wait=wait
    )


def other_command(call: Invocation) -> Event:
    """One that is not modelled: it may write to its operands, and wait for anything."""
    for operand in call.operands:
        call.machine.escape(operand, may_assign=False)
    call.session.activity += 1
    event = call.session.tracker.marker(None)
    call.session.tracker.wait([event])
    return event


def events_of(values: list[Value] | None) -> Events:
    return [None] if values is None else [v if isinstance(v, Event) else None for v in values]

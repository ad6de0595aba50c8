"""pyopencl's queues, buffers, images and arrays, and the transfers between them and the host."""

import re
from collections.abc import Callable

from clcheck.findings import Span
from clcheck.host.python import arrays
from clcheck.host.python.calls import ATTRIBUTES, CONSTANTS, Call, function, method
from clcheck.host.python.containers import items_of, values_of
from clcheck.host.python.dtypes import dtype_of
from clcheck.host.python.modules import Site
from clcheck.host.python.session import PythonHostState
from clcheck.host.python.state import memory_of
from clcheck.host.python.values import (
    MISSING,
    Array,
    Handle,
    NumpyScalar,
    Unknown,
    Value,
    from_number,
    number_of,
    tuple_of,
)
from clcheck.project.command_order import Event, Queue
from clcheck.project.host_numbers import equal
from clcheck.project.launches import Buffer, Image, LocalMemory, Sampler
from clcheck.project.tracker import MemoryObject, whole

_FLAGS = {
    "mem_flags": {
        "READ_WRITE": 1,
        "WRITE_ONLY": 2,
        "READ_ONLY": 4,
        "USE_HOST_PTR": 8,
        "ALLOC_HOST_PTR": 16,
        "COPY_HOST_PTR": 32,
        "HOST_WRITE_ONLY": 128,
        "HOST_READ_ONLY": 256,
        "HOST_NO_ACCESS": 512,
    },
    "map_flags": {"READ": 1, "WRITE": 2, "WRITE_INVALIDATE_REGION": 4},
    "command_queue_properties": {"OUT_OF_ORDER_EXEC_MODE_ENABLE": 1, "PROFILING_ENABLE": 2},
}


def _flag(path: str) -> Value:
    parts = path.split(".")
    is_flag = len(parts) == 3 and parts[0] == "pyopencl"
    return _FLAGS.get(parts[1], {}).get(parts[2], MISSING) if is_flag else MISSING


CONSTANTS.append(_flag)


def queue_of(value: Value) -> Queue | None:
    return value.thing if isinstance(value, Handle) and isinstance(value.thing, Queue) else None


def events_of(value: Value) -> list[Event | None]:
    """A wait list."""
    items = [] if value is None or value is MISSING else items_of(value)
    things = (None if item.many else getattr(item.value, "thing", None) for item in items)
    return [thing if isinstance(thing, Event) else None for thing in things]


def _wait_list(call: Call, position: int | None = None) -> list[Event | None]:
    return events_of(call.get(position, "wait_for"))


def _span(call: Call) -> Span:
    return call.session.here(call.site).span


def _access(flags: Value) -> str | None:
    if not isinstance(flags, int):
        return None
    return "write-only" if flags & 2 else "read-only" if flags & 4 else "read-write"


@function("pyopencl", "CommandQueue")
def _queue(call: Call) -> Value:
    properties = call.get(2, "properties", None) or 0
    return Handle(
        call.session.tracker.queue(bool(properties & 1) if isinstance(properties, int) else None)
    )


@function("pyopencl", "LocalMemory")
def _local(call: Call) -> Value:
    return Handle(LocalMemory(number_of(call.get(0, "size"))))


@function("pyopencl", "Sampler")
def _sampler(call: Call) -> Value:
    return Handle(Sampler())


@function("pyopencl", "Buffer")
def _buffer(call: Call) -> Value:
    flags, size = call.get(1, "flags"), call.get(2, "size", 0)
    source = call.get(3, "hostbuf", None)
    buffer = Buffer(size=number_of(size))
    if source is not None:
        call.session.touch(source, call.site)
        is_array = isinstance(source, Array | Unknown | NumpyScalar)
        whole_array = arrays.as_buffer(arrays.as_array(source)) if is_array else Buffer()
        is_whole = size == 0 or equal(buffer.size, whole_array.size)
        buffer = whole_array if is_whole else buffer._replace(element=whole_array.element)
        buffer = buffer._replace(filled=_span(call))
    buffer = buffer._replace(access=_access(flags), created=_span(call))
    return Handle(call.session.memory(buffer, filled=source is not None))


@method(Handle, "get_sub_region")
def _sub_buffer(call: Call, handle: Handle) -> Value:
    origin, size = number_of(call.get(0, "origin")), number_of(call.get(1, "size"))
    part = Buffer(size=size, origin=origin, created=_span(call))
    return Handle(call.session.tracker.view(memory_of(handle), part))


@function("pyopencl", "ImageFormat")
def _format(call: Call) -> Value:
    values = (call.get(0, "channel_order"), call.get(1, "channel_type"))
    names = (re.fullmatch(r"pyopencl\.channel_\w+\.(\w+)", getattr(v, "name", "")) for v in values)
    order, kind = (f"CL_{name[1]}" if name else None for name in names)
    return Handle(Image(channel_order=order, channel_type=kind))


@function("pyopencl", "Image", "create_image")
def _image(call: Call) -> Value:
    pixel = getattr(call.get(2, "format"), "thing", None)
    extents = values_of(call.get(3, "shape"))
    plain = extents and call.get(6, "is_array", False) is False and call.get(7, "buffer") is MISSING
    image = (pixel if isinstance(pixel, Image) else Image())._replace(
        kind=f"image{len(extents)}d_t" if extents and plain and len(extents) <= 3 else None,
        size=tuple(map(number_of, extents)) if extents else None,
        access=_access(call.get(1, "flags")),
        created=_span(call),
    )
    return Handle(call.session.memory(image, filled=call.get(5, "hostbuf", None) is not None))


@function("pyopencl", "image_from_array")
def _image_from_array(call: Call) -> Value:
    return Handle(call.session.memory(Image(created=_span(call)), filled=True))


def _on_device(call: Call, array: Array, queue: Value, *, filled: bool) -> Array:
    buffer = arrays.as_buffer(array)._replace(created=_span(call), filled=_span(call))
    memory = call.session.memory(buffer._replace(access="read-write"), filled=filled, typed=True)
    return Array(array.dtype, array.shape, array.order, memory, queue)


def _allocator(filled: bool, *names: str) -> None:
    @function("pyopencl.array", *names)
    def allocate(call: Call) -> Value:
        shape, dtype = arrays.as_shape(call.get(1, "shape")), dtype_of(call.get(2, "dtype"))
        if "data" in call.keywords or "strides" in call.keywords:
            return MISSING
        array = Array(dtype, shape, arrays.order_argument(call, 3, "C"))
        return _on_device(call, array, call.get(0, "queue"), filled=filled)

    @function("pyopencl.array", f"{names[0]}_like")
    def allocate_like(call: Call) -> Value:
        model = arrays.as_array(call.get(0))
        return _on_device(call, model, model.queue, filled=filled)


_allocator(False, "empty", "Array")
_allocator(True, "zeros")


@function("pyopencl.array", "to_device")
def _to_device(call: Call) -> Value:
    source = call.get(1, "ary")
    call.session.touch(source, call.site)
    return _on_device(call, arrays.as_array(source), call.get(0, "queue"), filled=True)


@function("pyopencl.array", "arange")
def _arange(call: Call) -> Value:
    array = Array(dtype_of(call.get(None, "dtype")), Unknown("shape"))
    return _on_device(call, array, call.get(0, "queue"), filled=True)


@function("pyopencl.clrandom", "rand")
def _random(call: Call) -> Value:
    array = Array(dtype_of(call.get(2, "dtype")), arrays.as_shape(call.get(1, "shape")))
    return _on_device(call, array, call.get(0, "queue"), filled=True)


@method(Array, "get")
def _get(call: Call, array: Array) -> Value:
    queue = queue_of(call.get(0, "queue", array.queue))
    call.session.tracker.read(queue, array.memory, 0, whole(array.memory), _span(call))
    return Array(array.dtype, array.shape, array.order)


@method(Array, "with_queue")
def _with_queue(call: Call, array: Array) -> Value:
    return Array(array.dtype, array.shape, array.order, array.memory, call.get(0), array.storage)


def _vector(path: str) -> Value:
    """`make_float4` and its like give one element of a vector's dtype."""
    made = re.fullmatch(
        r"(pyopencl\.(?:cltypes|array\.vec))\.(?:make|zeros|ones|filled)_(\w+)", path
    )
    found = (constant(f"{made[1]}.{made[2]}") for constant in CONSTANTS) if made else ()
    return next((dtype for dtype in found if dtype is not MISSING), MISSING)


CONSTANTS.append(_vector)


def _transfer_name(array: Array, call: Call, position: int) -> str:
    """The tracker's name for an array, which all of its views share."""
    item = call.item(position, "dest" if position == 1 else "src")
    label = item.site.text if item and item.site else ""
    array.storage.member = array.storage.member or f"{label}#{array.storage.cell.born}"
    return array.storage.member


@function("pyopencl", "enqueue_copy")
def _copy(call: Call) -> Value:
    tracker, span, wait = call.session.tracker, _span(call), _wait_list(call)
    queue, target, source = queue_of(call.get(0, "queue")), call.get(1, "dest"), call.get(2, "src")
    to_device, from_device = isinstance(target, Handle), isinstance(source, Handle)
    host = source if to_device else target
    if to_device == from_device or not isinstance(host, Array) or host.memory:
        for value in (target, source):
            call.session.escape(value)
        event = tracker.marker(queue, wait)
        if call.get(None, "is_blocking", True) is not False and not (to_device and from_device):
            tracker.wait([event])
        return Handle(event)
    memory = memory_of(target if to_device else source)
    offsets = (call.get(None, name, 0) for name in ("device_offset", "dst_offset", "src_offset"))
    offset, size = number_of(next((o for o in offsets if o != 0), 0)), arrays.bytes_of(host)
    if "region" in call.keywords or not (memory and isinstance(memory.value, Buffer)):
        offset = size = None
    # An event that is dropped waits for its transfer, so one that gets no name blocks.
    blocking = call.get(None, "is_blocking", True) is not False
    blocking = blocking or call.session.bound is not call.site.node
    name = None if blocking else _transfer_name(host, call, 2 if to_device else 1)
    element = host.dtype.type
    if to_device:
        call.session.touch(host, call.site)
        shape, strides = arrays.extents_of(host), arrays.strides_of(host)
        event = tracker.write(
            *(queue, memory, offset, size, span),
            element=element,
            shape=shape,
            strides=strides,
            array=name,
            blocking=blocking,
            wait=wait,
        )
    else:
        where = (queue, memory, offset, size, span)
        event = tracker.read(*where, element=element, array=name, blocking=blocking, wait=wait)
    return Handle(event, keeps_array=not blocking)


def _older_copy(name: str, *order: str) -> None:
    @function("pyopencl", name)
    def copy(call: Call) -> Value:
        if len(call.items) != 3:
            return MISSING
        keywords = call.keywords | dict(zip(order, call.items[1:], strict=True))
        return _copy(Call(call.session, call.site, call.items[:1], keywords, call.more_keywords))


_older_copy("enqueue_read_buffer", "src", "dest")
_older_copy("enqueue_write_buffer", "dest", "src")


@function("pyopencl", "enqueue_fill_buffer")
def _fill(call: Call) -> Value:
    queue, memory = queue_of(call.get(0, "queue")), memory_of(call.get(1, "mem"))
    offset, size = number_of(call.get(3, "offset")), number_of(call.get(4, "size"))
    wait = _wait_list(call, 5)
    return Handle(call.session.tracker.fill(queue, memory, offset, size, _span(call), wait=wait))


@function("pyopencl", "enqueue_map_buffer")
def _map(call: Call) -> Value:
    flags, memory = call.get(2, "flags"), memory_of(call.get(1, "buf"))
    array = Array(dtype_of(call.get(5, "dtype")), arrays.as_shape(call.get(4, "shape")), None)
    array.mapping = (memory, array.storage)
    event = call.session.tracker.map(
        *(queue_of(call.get(0, "queue")), memory, number_of(call.get(3, "offset"))),
        *(arrays.bytes_of(array), _span(call)),
        writes=bool(flags & 6) if isinstance(flags, int) else None,
        pointer=array.storage,
        wait=_wait_list(call, 8),
    )
    return tuple_of([array, Handle(event)])


def dropped(session: PythonHostState, value: Value) -> None:
    """A variable lets go of a value. pyopencl then waits for a transfer, or unmaps a buffer."""
    if isinstance(value, Handle) and value.keeps_array:
        session.tracker.wait([value.thing])
    elif isinstance(value, Handle) and type(value.thing) is tuple:
        session.tracker.unmap(None, *value.thing)
    elif isinstance(value, Array) and value.mapping:
        session.tracker.unmap(None, *value.mapping)


@method(Handle, "release")
def _release(call: Call, handle: Handle) -> Value:
    dropped(call.session, handle)
    return Unknown()


@method(Handle, "wait", "finish")
@method(Unknown, "wait", "finish")
def _wait(call: Call, value: Handle | Unknown) -> Value:
    if isinstance(thing := getattr(value, "thing", None), Event):
        call.session.tracker.wait([thing])
    else:
        call.session.tracker.finish(queue_of(value))
    return value


@method(Handle, "flush")
def _flush(call: Call, queue: Handle) -> Value:
    return None


@function("pyopencl", "wait_for_events")
def _wait_for_events(call: Call) -> Value:
    call.session.tracker.wait(events_of(call.get(0, "events")))
    return None


def _ordering(name: str, command: Callable[[PythonHostState], Callable[..., Event]]) -> None:
    @function("pyopencl", name)
    def enqueue(call: Call) -> Value:
        return Handle(command(call.session)(queue_of(call.get(0, "queue")), _wait_list(call, 1)))


_ordering("enqueue_marker", lambda session: session.tracker.marker)
_ordering("enqueue_barrier", lambda session: session.tracker.barrier)


def _attribute(session: PythonHostState, handle: Handle, name: str, site: Site) -> Value:
    thing = handle.thing
    if name == "size" and isinstance(thing, MemoryObject) and isinstance(thing.value, Buffer):
        return from_number(thing.value.size)
    if name == "command_execution_status":  # the host polls it
        session.escape(handle)
    return MISSING


ATTRIBUTES[Handle] = _attribute

"""OpenCL's C functions. Each is taken to succeed, so a host's failure paths are never run."""

from collections.abc import Callable

from clcheck.host.c import transfers
from clcheck.host.c.constants import CONSTANTS
from clcheck.host.c.invocation import Invocation
from clcheck.host.c.launching import (
    build_program,
    create_kernel,
    create_program,
    launch,
    memory_of,
    queue_of,
    set_argument,
    set_pointed_argument,
)
from clcheck.host.c.strings import Hole, String, joined
from clcheck.host.c.values import (
    CONSTANT,
    NDRange,
    Operand,
    Pointer,
    Record,
    Value,
    is_null,
    queried,
    unknown,
)
from clcheck.project.launches import Buffer, HostValue, Sampler

_VERBS = tuple(
    f"cl{verb}"
    for verb in [
        "Create",
        "Enqueue",
        "Get",
        "Set",
        "Build",
        "Compile",
        "Link",
        "Clone",
        "Retain",
        "Release",
        "Finish",
        "Flush",
        "WaitFor",
    ]
)
_OPERANDS = {
    "clCreateProgramWithSource": 5,
    "clBuildProgram": 6,
    "clCreateKernel": 3,
    "clCreateBuffer": 5,
    "clSetKernelArg": 4,
    "clEnqueueNDRangeKernel": 9,
    "clEnqueueReadBuffer": 9,
    "clEnqueueWriteBuffer": 9,
}
_MOST_STRINGS = 5000
_IMAGE_KINDS = {
    "CL_MEM_OBJECT_IMAGE2D": ("image2d_t", 2),
    "CL_MEM_OBJECT_IMAGE3D": ("image3d_t", 3),
}


def is_api(name: str, operands: int) -> bool:
    """Rather than a host's own function with a name like that."""
    return _OPERANDS.get(name, operands) == operands and name.startswith(_VERBS)


def call_api(call: Invocation, name: str) -> Value:
    if name in _CREATORS:
        made = _CREATORS[name](call)
        call.give(-1, 0)
        return made
    if name.startswith("clEnqueue"):
        return _enqueue(call, name.removeprefix("clEnqueue"))
    if name in _OTHERS:
        _OTHERS[name](call)
    elif not name.startswith(("clRetain", "clRelease", "clFlush")):
        is_query = name.startswith("clGet") and "Event" not in name
        for operand in call.operands:
            if not is_query or isinstance(operand.value, Pointer):
                call.machine.escape(operand, may_assign=False)
        if is_query and len(call) > 4 and (maximum := queried(call[-4])):
            call.give(-2, maximum)
        if name.startswith(("clCreate", "clLink", "clClone", "clSVM", "clGetExtension")):
            call.give(-1, 0)
            return unknown(name)
    return 0


def _wait_list(call: Invocation, first: int) -> transfers.Events:
    count = call[first]
    if not isinstance(count, int) or count > 64:
        return [None]
    return transfers.events_of([call.machine.element(call[first + 1], at) for at in range(count)])


def _enqueue(call: Invocation, command: str) -> Value:
    result: Value = 0
    queue, tracker = call[0], call.session.tracker
    last = len(call) - 1 - command.startswith("Map")
    wait = _wait_list(call, last - 2) if last >= 3 else []
    match command:
        case "NDRangeKernel":
            sizes = {"offset": call[3], "global_size": call[4], "local_size": call[5]}
            event = launch(call, queue, call[1], dimensions=call[2], wait=wait, **sizes)
        case "Task":
            one = NDRange((1,))
            event = launch(
                call, queue, call[1], offset=0, global_size=one, local_size=one, wait=wait
            )
        case "ReadBuffer" | "WriteBuffer":
            event = transfers.transfer(call, queue, 1, wait, is_read=command == "ReadBuffer")
        case "CopyBuffer":
            event = transfers.copy(call, queue, 1, wait)
        case "FillBuffer":
            event = transfers.fill(call, queue, call[1], 4, wait)
        case "MapBuffer":
            result, event = transfers.map_buffer(call, queue, 1, wait)
        case "UnmapMemObject":
            event = transfers.unmap(call, queue, 1, wait)
        case "MarkerWithWaitList":
            event = tracker.marker(queue_of(call.machine, queue), wait)
        case _:
            event = transfers.other_command(call)
            result = unknown("mapping") if command.startswith("Map") else 0
    call.give(last, event or unknown("event"))
    if command.startswith("Map"):
        call.give(-1, 0)
    return result


def _program(call: Invocation) -> Value:
    machine, count, strings = call.machine, call[1], call[2]
    if not isinstance(count, int) or count > _MOST_STRINGS:
        return create_program(call, String((Hole("sources"),)))
    if isinstance(strings, Pointer) and strings.type and strings.type.name == "char":
        return create_program(call, machine.string(strings))  # `(const char **) &array`
    pieces = (machine.string(machine.element(strings, index)) for index in range(count))
    return create_program(call, joined(*pieces))


def _queue_with_properties(call: Invocation) -> Value:
    if is_null(call[2]):
        return transfers.create_queue(call, 0)
    key, value = (call.machine.element(call[2], index) for index in (0, 1))
    is_first = isinstance(key, int) and key == CONSTANTS["CL_QUEUE_PROPERTIES"]
    return transfers.create_queue(call, value if is_first else key if is_null(key) else None)


def _buffer(call: Invocation) -> Value:
    transfers.check_host_pointer(call, call[1], call[3])
    return transfers.create_buffer(call, call[1], call[2], call.operand(3))


def _sub_buffer(call: Invocation) -> Value:
    region = call.machine.load(call.machine.target(call[3]))
    origin, size = (_field(call, region, name, at) for at, name in enumerate(("origin", "size")))
    buffer = Buffer(None, call.session.exact(size), call.session.exact(origin), created=call.span)
    return call.session.tracker.view(memory_of(call.machine, call[0]), buffer)


def _field(call: Invocation, struct: Value, name: str, position: int) -> Value:
    """Of one of the API's structs, whose declarations are not read."""
    is_positional = isinstance(struct, Record) and name not in struct.fields
    return call.machine.field(struct, position if is_positional else name)


def _image(call: Invocation, kind: str | None, sizes: list[Value]) -> Value:
    given = call.machine.load(call.machine.target(call[2]))
    names = ("image_channel_order", "image_channel_data_type")
    format = Record({name: _field(call, given, name, at) for at, name in enumerate(names)}, 0)
    return transfers.create_image(call, kind, call[1], format, sizes, call[-2])


def _described_image(call: Invocation) -> Value:
    description = call.machine.load(call.machine.target(call[3]))
    names = ("image_type", "image_width", "image_height", "image_depth")
    type, *sizes = (_field(call, description, name, at) for at, name in enumerate(names))
    is_named = isinstance(type, HostValue) and type.identity == CONSTANT
    kind, count = _IMAGE_KINDS.get(type.name if is_named else "", (None, 0))
    image = _image(call, kind, sizes[:count])
    # It may be a view of a buffer, through which that buffer is written.
    call.machine.escape(Operand(description), may_assign=False)
    call.session.tracker.forget(image)
    return image


_CREATORS: dict[str, Callable[[Invocation], Value]] = {
    "clCreateProgramWithSource": _program,
    "clCreateKernel": lambda call: create_kernel(call, call[0], call[1]),
    "clCreateBuffer": _buffer,
    "clCreateSubBuffer": _sub_buffer,
    "clCreateImage": _described_image,
    "clCreateImage2D": lambda call: _image(call, "image2d_t", [call[3], call[4]]),
    "clCreateImage3D": lambda call: _image(call, "image3d_t", [call[3], call[4], call[5]]),
    "clCreateSampler": lambda call: Sampler(),
    "clCreateSamplerWithProperties": lambda call: Sampler(),
    "clCreateCommandQueue": lambda call: transfers.create_queue(call, call[2]),
    "clCreateCommandQueueWithProperties": _queue_with_properties,
}

_OTHERS: dict[str, Callable[[Invocation], object]] = {
    "clBuildProgram": lambda call: build_program(call, call[0], call[3]),
    "clCompileProgram": lambda call: build_program(call, call[0], call[3]),
    "clSetKernelArg": lambda call: set_pointed_argument(
        call, call[0], call[1], call[2], call.operand(3)
    ),
    "clSetKernelArgSVMPointer": lambda call: set_argument(
        call, call[0], call[1], Operand(unknown())
    ),
    "clFinish": lambda call: call.session.tracker.finish(queue_of(call.machine, call[0])),
    "clWaitForEvents": lambda call: call.session.tracker.wait(_wait_list(call, 0)),
}

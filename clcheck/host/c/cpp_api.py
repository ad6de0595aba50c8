"""The classes of `opencl.hpp`, and of the older `cl.hpp` and `cl2.hpp`."""

from clcheck.host.c import nodes as n
from clcheck.host.c import transfers
from clcheck.host.c.constants import READ_ONLY, READ_WRITE
from clcheck.host.c.invocation import Invocation
from clcheck.host.c.launching import (
    build_program,
    create_kernel,
    create_program,
    launch,
    queue_of,
    set_argument,
    set_pointed_argument,
)
from clcheck.host.c.operators import operate
from clcheck.host.c.strings import Hole, String, joined
from clcheck.host.c.values import (
    EnqueueArgs,
    Functor,
    LocalSpace,
    NDRange,
    Operand,
    Pointer,
    Program,
    Record,
    Value,
    alternatives,
    is_null,
    queried,
    unknown,
)
from clcheck.project.command_order import Event, Queue
from clcheck.project.launches import Sampler
from clcheck.project.tracker import KernelObject, MemoryObject

_QUERIES = (
    "getInfo",
    "getWorkGroupInfo",
    "getBuildInfo",
    "getProfilingInfo",
    "getArgInfo",
    "flush",
)


def _type_name(operand: Operand) -> str:
    return operand.type.name if operand.type else ""


def construct(call: Invocation, type: n.Type) -> Value:
    name, count = type.name.removeprefix("cl::"), len(call)
    is_copy = count == 1 and _type_name(call.operand(0)) == type.name
    if is_copy or (
        (count == 1 and isinstance(call[0], MemoryObject | Functor | EnqueueArgs | NDRange))
        and name != "EnqueueArgs"
    ):
        return call[0]
    if name == "NDRange":
        is_number = count != 1 or call.operand(0).type or isinstance(call[0], int)
        return (
            NDRange(tuple(o.value for o in call.operands))
            if is_number or call.name == "NDRange"
            else unknown()
        )
    if not count:
        return unknown(name)
    match name:
        case "Program":
            return _program(call)
        case "Kernel":
            return call[0] if count == 1 else _kernel(call)
        case "KernelFunctor" | "make_kernel":
            types = tuple(each if isinstance(each, n.Type) else None for each in type.arguments)
            return (
                Functor(call[0] if count == 1 else _kernel(call), types) if types else _bound(call)
            )
        case "Buffer":
            return _buffer(call)
        case "Image2D" | "Image3D" if count > 4:
            sizes = [call[index] for index in range(3, 3 + int(name[5]))]
            pointer = call.get(6 if name == "Image2D" else 8, 0)
            return transfers.create_image(
                call, f"{name.lower()}_t", call[1], call[2], sizes, pointer
            )
        case "ImageFormat":
            return Record({"image_channel_order": call[0], "image_channel_data_type": call[1]}, 0)
        case "Sampler":
            return Sampler()
        case "CommandQueue":
            given = [
                o.value for o in call.operands[1:] if _type_name(o) not in ("cl::Device", "Device")
            ]
            properties = call.get(2, call[1] if count == 2 and isinstance(call[1], int) else 0)
            return transfers.create_queue(call, properties if given else 0)
        case "EnqueueArgs":
            return _enqueue_args(call)
    for operand in call.operands:
        call.machine.escape(operand, may_assign=False)
    return unknown(name)


def _bound(call: Invocation) -> Value:
    """The oldest header's functor, which is given its queue and sizes when it is made."""
    call.machine.escape(call.operand(0), may_assign=False)
    return unknown()


def _kernel(call: Invocation) -> Value:
    """Other libraries have a class of this name too, and give it the kernel's name first."""
    is_bindings = call.written.scope == "cl" or isinstance(call[0], Program)
    names = [o.value for o in call.operands if isinstance(call.machine.as_string(o.value), String)]
    is_bindings = is_bindings or _type_name(call.operand(0)) == "cl::Program"
    if len(call) > 2 and is_bindings:
        call.give(2, 0)
    if is_bindings or not names:
        return create_kernel(call, call[0], call[1])
    kernel = create_kernel(call, None, names[0], guessed=True)
    if len(call) > 3:  # its arguments may be among them
        call.machine.escape(Operand(kernel), may_assign=False)
    return kernel


def _program(call: Invocation) -> Value:
    machine = call.machine
    first = 0 if isinstance(machine.as_string(call[0]), String) or len(call) == 1 else 1
    given = call[first]
    if isinstance(given, Record):  # each a string, or a pair of a string and its length
        items = given.items() or [unknown()]
        texts = (machine.field(item, 0) if isinstance(item, Record) else item for item in items)
        sources = joined(*map(machine.string, texts))
    else:
        sources = machine.string(given)
    if len(call) > first + 1 and _type_name(call.operand(first + 1)) == "vector":
        sources = String((Hole("a binary"),))
    builds = len(call) > first + 1 and isinstance(call[first + 1], int) and call[first + 1]
    call.give(-1, 0)
    return create_program(call, sources, String() if builds else None)


def _buffer(call: Invocation) -> Value:
    machine = call.machine
    first = next((at for at in (0, 1) if isinstance(call[at], Pointer)), None)
    if first is not None and isinstance(end := call[first + 1], Pointer):  # from two iterators
        count = operate(machine.state, "-", end.place[-1], call[first].place[-1])
        size = operate(machine.state, "*", count, machine.size_of(end.type))
        read_only = machine.state.truth(call[first + 2])
        flags = None if read_only is None else READ_ONLY if read_only else READ_WRITE
        return transfers.create_buffer(call, flags, size, call.operand(first))
    first = 0 if isinstance(call[0], int) else 1
    if len(call) < first + 2 or (
        not isinstance(call[first], int) and _type_name(call.operand(first)) != "cl_mem_flags"
    ):
        return unknown("buffer")
    call.give(first + 3, 0)
    pointer = call.operand(first + 2) if len(call) > first + 2 else Operand(0)
    transfers.check_host_pointer(call, call[first], pointer.value)
    return transfers.create_buffer(call, call[first], call[first + 1], pointer)


def _enqueue_args(call: Invocation) -> Value:
    def is_range(operand: Operand) -> bool:
        is_sizes = all(isinstance(each, NDRange | int) for each in alternatives(operand.value))
        return is_sizes or _type_name(operand) in ("cl::NDRange", "int", "size_t")

    first = next((at for at, operand in enumerate(call.operands) if is_range(operand)), None)
    before = [operand.value for operand in call.operands[:first]]
    queue = call[0] if first else None
    if first is None or first > 2 or (first == 2 and not isinstance(before[1], Event | Record)):
        return EnqueueArgs(queue, [None], None, None, None)
    wait: transfers.Events = []
    for value in before[1:] if not before or not isinstance(before[0], Event | Record) else before:
        wait += transfers.events_of(value.items() if isinstance(value, Record) else [value])
    ranges = [as_range(operand) for operand in call.operands[first:]]
    if len(ranges) == 1:
        return EnqueueArgs(queue, wait, 0, ranges[0], 0)
    return EnqueueArgs(queue, wait, *([0, *ranges] if len(ranges) == 2 else ranges[:3]))


def as_range(operand: Operand) -> Value:
    """A number converts to a range of one dimension."""
    value, name = operand.value, _type_name(operand)
    if isinstance(value, Record) and (items := value.items()):
        return NDRange(tuple(items))
    is_number = isinstance(value, int) or (name and name != "cl::NDRange")
    return NDRange((value,)) if is_number and not isinstance(value, NDRange) else value


def call_functor(call: Invocation, callee: Value) -> Value:
    """`functor(EnqueueArgs(...), a, b)`. Libraries give their own kernel classes that form too."""
    machine, given = call.machine, call[0]
    kernel, types = callee if isinstance(callee, Functor) else (callee, ())
    operands = call.operands[1:]
    if len(operands) == len(types) + 1 and types and isinstance(operands[-1].value, Pointer):
        operands.pop()  # where the error code goes
    for position, operand in enumerate(operands):
        if position < len(types):
            type = types[position]
            operand = Operand(machine.converted(operand, type), type, None, operand.node)
        is_pack = _type_name(operand) == "..."
        set_argument(call, kernel, unknown() if is_pack else position, operand)
    if not isinstance(given, EnqueueArgs):
        given = EnqueueArgs(None, [None], None, None, None)
    sizes = {
        "offset": given.offset,
        "global_size": given.global_size,
        "local_size": given.local_size,
    }
    return launch(call, given.queue, kernel, wait=given.wait, **sizes) or unknown("event")


def call_function(call: Invocation) -> Value:
    """One in namespace `cl`. None if it is not known."""
    if call.name in ("Local", "__local"):
        return LocalSpace(call[0])
    if call.name == "copy":
        transfers.other_command(call)
        return 0
    return None


def call_method(call: Invocation, receiver: Operand) -> Value:
    """None if it is not one of the bindings' methods."""
    machine, name, value = call.machine, call.name, receiver.value
    is_ours = _type_name(receiver).startswith("cl::") or any(
        isinstance(
            option, KernelObject | Program | Queue | Event | MemoryObject | Functor | NDRange
        )
        for option in alternatives(value)
    )
    if name == "setArg" and len(call) == 2:
        stated = call.written.arguments[0] if call.written.arguments else None
        type = machine.resolve(stated) if isinstance(stated, n.Type) else call.operand(1).type
        set_argument(call, value, call[0], call.operand(1)._replace(type=type))
    elif name == "setArg" and len(call) == 3:
        set_pointed_argument(call, value, call[0], call[1], call.operand(2))
    elif name.startswith("enqueue") and (
        is_ours or name in ("enqueueNDRangeKernel", "enqueueTask")
    ):
        return _enqueue(call, value, name.removeprefix("enqueue"))
    elif not is_ours:
        return None
    elif name in ("build", "compile") and isinstance(value, Program):
        strings = [o.value for o in call.operands if _is_options(call, o)]
        is_plain = not call.operands or (len(call) == 1 and _is_devices(call.operand(0)))
        build_program(
            call, value, strings[0] if strings else 0 if is_plain or is_null(call[1]) else unknown()
        )
    elif name == "finish":
        call.session.tracker.finish(queue_of(machine, value))
    elif name == "wait":
        call.session.tracker.wait(transfers.events_of([value]))
    elif name == "getKernel" and isinstance(value, Functor):
        return value.kernel
    elif name == "get" and not call.operands:
        return (
            Pointer(machine.temporary(value, None), None) if isinstance(value, NDRange) else value
        )
    elif name in _QUERIES and not isinstance(value, Event):
        for operand in call.operands:
            machine.escape(operand, may_assign=False)
        return queried(next(iter(call.written.arguments), None)) or unknown(name)
    else:
        return None
    return 0


def _is_options(call: Invocation, operand: Operand) -> bool:
    texts = alternatives(call.machine.as_string(operand.value))
    return any(isinstance(text, String) for text in texts)


def _is_devices(operand: Operand) -> bool:
    is_list = isinstance(operand.value, Record) or _type_name(operand) == "vector"
    return is_list or "Device" in _type_name(operand) or is_null(operand.value)


def _enqueue(call: Invocation, queue: Value, command: str) -> Value:
    counts = {"NDRangeKernel": 4, "Task": 1, "UnmapMemObject": 2, "FillBuffer": 4}
    count = counts.get(command, 5)  # of the operands before the wait list
    listed = (
        call.machine.load(call.machine.target(call[count]))
        if call.get(count, 0) != 0
        else Record({}, 0, 0)
    )
    wait = transfers.events_of(listed.items() if isinstance(listed, Record) else None)
    result: Value = 0
    match command:
        case "NDRangeKernel":
            offset, global_size = as_range(call.operand(1)), as_range(call.operand(2))
            local_size = as_range(call.operand(3)) if len(call) > 3 else 0
            sizes = {"offset": offset, "global_size": global_size, "local_size": local_size}
            event = launch(call, queue, call[0], wait=wait, **sizes)
        case "Task":
            one = NDRange((1,))
            event = launch(
                call, queue, call[0], offset=0, global_size=one, local_size=one, wait=wait
            )
        case "ReadBuffer" | "WriteBuffer":
            event = transfers.transfer(call, queue, 0, wait, is_read=command == "ReadBuffer")
        case "CopyBuffer":
            event = transfers.copy(call, queue, 0, wait)
        case "FillBuffer":
            event = transfers.fill(call, queue, call[0], 2, wait)
        case "MapBuffer":
            result, event = transfers.map_buffer(call, queue, 0, wait)
        case "UnmapMemObject":
            event = transfers.unmap(call, queue, 0, wait)
        case _:
            transfers.other_command(call)
            return unknown("mapping") if command.startswith("Map") else 0
    call.give(count + 1, event or unknown("event"))
    return result

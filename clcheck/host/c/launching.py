"""Programs, kernels, arguments and launches, however the host spells them."""

from clcheck.findings import Span
from clcheck.host.c import nodes as n
from clcheck.host.c.arguments import Arguments, Setting, either
from clcheck.host.c.invocation import Invocation
from clcheck.host.c.session import GUESSED
from clcheck.host.c.state import State
from clcheck.host.c.statements import Statements
from clcheck.host.c.strings import String
from clcheck.host.c.types import MEMORY_TYPES, POINTER_SIZE, element_type, repeated
from clcheck.host.c.values import (
    ANY_ENTRY,
    Choice,
    LocalSpace,
    NDRange,
    Operand,
    Pointer,
    Program,
    Size,
    Value,
    alternatives,
    is_null,
    is_symbolic,
    number_of,
)
from clcheck.project.command_order import Event, Queue
from clcheck.project.launches import (
    ArgumentValue,
    Buffer,
    DataType,
    HostValue,
    LocalMemory,
    NullPointer,
    Sampler,
    Scalar,
    Sizes,
)
from clcheck.project.tracker import KernelObject, MemoryObject

_MOST_SETTINGS = 400  # since the last launch


def create_program(call: Invocation, sources: String, options: String | None = None) -> Program:
    program = Program(sources, call.span)
    program.options = options
    call.session.activity += 1
    if not call.session.is_trial:
        call.session.programs.append(program)
    return program


def build_program(call: Invocation, value: Value, options: Value) -> None:
    machine = call.machine
    text = String() if is_null(options) else machine.string(options)
    call.session.note_string(text)
    for program in alternatives(value):
        if isinstance(program, Program) and not call.session.is_trial:
            known = program.options
            program.options = (
                text
                if known is None
                else machine.string(Choice([(frozenset(), known), (frozenset(), text)]))
            )
            program.span = call.span
            call.session.activity += 1


def create_kernel(call: Invocation, program: Value, name: Value, *, guessed: bool = False) -> Value:
    session, state = call.session, call.machine.state
    session.activity += 1
    # The same source, built with other options on another path, still has the same kernels.
    programs = [each for _, each in state.options(program) if not is_null(each)]
    sources = {each.sources if isinstance(each, Program) else None for each in programs}
    key: object = programs[0] if len(sources) == 1 and None not in sources else None
    if isinstance(key, Program) and len(programs) > 1:
        options = Choice([(frozenset(), each.options or String()) for each in programs])
        key = create_program(call, key.sources, call.machine.string(options))

    def create(text: Value) -> KernelObject:
        known = text.known if isinstance(text, String) else None
        if not known or not known.isidentifier():
            return session.tracker.kernel(None, "", fresh=False)
        kernel = session.tracker.kernel(key or (GUESSED if guessed else None), known, call.span)
        if not session.is_trial:
            session.kernels.append(kernel)
            session.objects_made = True
        return kernel

    return state.map(call.machine.as_string(name), create)


def _kernels(machine: Statements, value: Value) -> list[tuple[State, KernelObject]]:
    """Each kernel that a value may be, and what is known if it is that one."""
    session, found = machine.session, []
    session.activity += 1
    for state, option in machine.state.cases(value):
        if not isinstance(option, KernelObject) and not is_null(option):
            key = (option, "kernel") if is_symbolic(option) else "kernel"
            if key not in session.strangers:
                session.strangers[key] = session.tracker.kernel(None, "", fresh=False)
            option = session.strangers[key]
        if isinstance(option, KernelObject):
            found.append((state, option))
    return found


def memory_of(machine: Statements, value: Value) -> MemoryObject | None:
    value = machine.state.narrowed(value)
    machine.session.activity += 1
    if machine.session.is_trial:
        return None
    if isinstance(value, HostValue):
        strangers = machine.session.strangers
        if value not in strangers or value.name.endswith(")"):  # each call may give another
            known = machine.session.kept.buffer(value)
            strangers[value] = machine.session.tracker.memory(known, opaque=True)
        value = strangers[value]
    if isinstance(value, Choice):
        for option in alternatives(value):
            machine.session.tracker.forget(option if isinstance(option, MemoryObject) else None)
    return value if isinstance(value, MemoryObject) else None


def queue_of(machine: Statements, value: Value) -> Queue | None:
    return value if isinstance(value, Queue) and not machine.session.is_trial else None


def layout_of(machine: Statements, type: n.Type | None) -> DataType | None:
    return machine.session.layout(type, machine.struct(type))


# Arguments


def set_pointed_argument(
    call: Invocation,
    kernel: Value,
    position: Value,
    size: Value,
    pointer: Operand,
    span: Span | None = None,
) -> None:
    """As `clSetKernelArg` does: by a size, and a pointer to the value."""
    machine = call.machine
    if call.session.is_trial:
        return
    for state, target in _kernels(machine, kernel):
        address, length = state.narrowed(pointer.value), state.narrowed(size)
        text = address.text if isinstance(address, Pointer) else ""
        if is_null(address):
            value: MemoryObject | ArgumentValue = LocalMemory(call.session.exact(length))
        elif isinstance(address, Pointer):
            held = state.narrowed(machine.load(address.place))
            is_array = len(address.place) > 1 and not isinstance(address.place[-1], str)
            value = _described(machine, Operand(held, address.type), length, is_array)
        else:  # a pointer that may be null
            value = None
            if pointer.type and pointer.type.name == "cl_mem":
                reason = "it is given the `cl_mem` itself, and not its address"
                failure = "clSetKernelArg", "CL_INVALID_MEM_OBJECT", span or call.span, reason
                call.session.tracker.failed(*failure)
        exact = call.session.exact(length) if isinstance(value, MemoryObject) else None
        wrong = exact if isinstance(exact, int) and exact != POINTER_SIZE else None
        _set(machine, state, target, position, Setting(0, value, text, span or call.span, wrong))


def set_argument(call: Invocation, kernel: Value, position: Value, given: Operand) -> None:
    """As `setArg` does: by the value, whose type gives the size."""
    machine = call.machine
    if call.session.is_trial:
        return
    for state, target in _kernels(machine, kernel):
        held = state.narrowed(given.value)
        if isinstance(held, LocalSpace):
            value: MemoryObject | ArgumentValue = LocalMemory(call.session.exact(held.size))
        elif given.type is None or given.type.name in ("*", "[]"):  # a pointer is one into SVM
            value = held if isinstance(held, MemoryObject | Sampler) else None
        else:
            value = _described(
                machine, given._replace(value=held), machine.size_of(given.type), False
            )
        _set(
            machine,
            state,
            target,
            position,
            Setting(0, value, machine.text_of(given.node), call.span),
        )


def _described(
    machine: Statements, held: Operand, size: Value, is_array: bool
) -> MemoryObject | ArgumentValue:
    value, type = held.value, held.type
    name = type.name if type else ""
    if isinstance(value, MemoryObject | Sampler):
        return value
    if name == "cl_sampler":
        return Sampler()
    data = layout_of(machine, type)
    if name in MEMORY_TYPES or (isinstance(size, Size) and not data):
        if is_null(value):
            return NullPointer(POINTER_SIZE)
        return (
            memory_of(machine, value if isinstance(value, HostValue | Choice) else None) or Buffer()
        )
    length = machine.session.exact(size)
    if not isinstance(length, int):
        return None
    if data and is_array and data.size != length:
        return Scalar(length, repeated(data, length))
    if not data or data.size != length:
        return Scalar(length)
    is_number = data.length == 1 and data.kind != "record"
    number = (
        value if isinstance(value, float) else None if data.kind == "float" else number_of(value)
    )
    return Scalar(length, data, number if is_number else None)


def _set(
    machine: Statements, state: State, kernel: KernelObject, position: Value, setting: Setting
) -> None:
    def add(arguments: Value, index: Value) -> Arguments:
        if not isinstance(index, int) or not isinstance(arguments, Arguments):
            machine.session.tracker.forget(
                setting.value if isinstance(setting.value, MemoryObject) else None
            )
            return Arguments(complete=False)
        new = (*arguments.new[-_MOST_SETTINGS:], setting._replace(position=int(index)))
        return Arguments(arguments.launched, new, arguments.complete)

    # An index such as `arg++` depends on the same branches as the arguments so far, so pair them up
    # by path.
    machine.state.store[kernel] = machine.state.pairs(
        machine.stored(kernel), state.narrowed(position), add
    )


def lose_arguments(machine: Statements, kernel: KernelObject) -> None:
    """Code that is not followed may set any of them, and launch it."""
    machine.session.activity += 1
    if not machine.session.is_trial:
        _flush(machine, kernel, _arguments(machine, machine.state, kernel))
        machine.state.store[kernel] = Arguments(complete=False)
        machine.session.has_gaps = True


def _arguments(machine: Statements, state: State, kernel: KernelObject) -> Arguments:
    paths = (path for _, path in state.options(machine.stored(kernel)))
    return either(
        [path if isinstance(path, Arguments) else Arguments(complete=False) for path in paths]
    )


def _tracked(machine: Statements, kernel: KernelObject, arguments: Arguments) -> KernelObject:
    """The tracker's kernel, with the arguments of this path."""
    tracker = machine.session.tracker
    copy = tracker.clone(kernel)
    copy.complete = kernel.complete and arguments.complete
    fresh = {setting.position for setting in arguments.new}
    for setting in (
        *(old for old in arguments.launched if old.position not in fresh),
        *arguments.new,
    ):
        position, value, text, span, handle_size, conditional = setting
        tracker.set_argument(copy, position, value, text, span, handle_size=handle_size)
        if conditional:
            argument, memory = copy.arguments[position]
            copy.arguments[position] = (argument._replace(conditional=True), memory)
    return copy


def _flush(machine: Statements, kernel: KernelObject, arguments: Arguments) -> None:
    if arguments.new and kernel.name:
        machine.session.tracker.forget(
            _tracked(machine, kernel, arguments._replace(complete=False))
        )
    for setting in arguments.current().values():
        machine.session.tracker.forget(
            setting.value if isinstance(setting.value, MemoryObject) else None
        )


def note_unlaunched(machine: Statements) -> None:
    """At the end of a function. What it has only set, a launch in another function may use."""
    for kernel in [key for key in machine.state.store if isinstance(key, KernelObject)]:
        paths = [
            path for path in alternatives(machine.stored(kernel)) if isinstance(path, Arguments)
        ]
        is_launched = kernel in machine.session.launched_here
        if not kernel.name and any(not each.name for each in machine.session.launched_here):
            continue  # it is the unknown kernel that this function launches itself
        # Beside a path that launches it, one that only sets some arguments has failed half-way.
        for path in [path for path in paths if path.launched] if is_launched else paths:
            left = machine.session.left_set.setdefault(kernel, set())
            left.update(setting.position for setting in path.new)
            left.update([] if path.complete or is_launched else [None])
        longest = max(paths, key=lambda path: len(path.new), default=Arguments())
        if not is_launched and all(path.new == longest.new[: len(path.new)] for path in paths):
            _flush(machine, kernel, longest)
        elif not is_launched:
            _flush(machine, kernel, Arguments(new=either([p for p in paths if p.new]).launched))


# Launches


def sizes_at(machine: Statements, state: State, sizes: Value, dimensions: Value) -> Sizes | None:
    """An `NDRange`, or a pointer to so many sizes. () if the host passes none."""
    sizes, count = state.narrowed(sizes), state.narrowed(dimensions)
    if is_null(sizes):
        return ()
    if isinstance(sizes, Pointer) and isinstance(
        whole := machine.load(machine.whole_target(sizes)), NDRange
    ):
        sizes = whole
    if isinstance(sizes, NDRange):
        values = list(sizes.sizes)
    elif isinstance(sizes, Pointer) and isinstance(count, int) and 0 < count <= 3:
        values = [machine.element(sizes, index) for index in range(count)]
    else:
        return None
    return tuple(machine.session.exact(state.narrowed(value)) for value in values)


def launch(
    call: Invocation,
    queue: Value,
    kernel: Value,
    *,
    dimensions: Value = None,
    offset: Value = None,
    global_size: Value = None,
    local_size: Value = None,
    wait: list[Event | None] | None = None,
) -> Event | None:
    machine, session = call.machine, call.session
    session.launch_count += 1
    if session.is_trial:
        return None
    session.launch_lines.add(machine.frame.code.span(call.written.at).line)
    event, cases = None, _kernels(machine, kernel)
    for state, target in cases:
        sizes = [
            sizes_at(machine, state, each, dimensions) for each in (global_size, local_size, offset)
        ]
        if sizes[0] is None and isinstance(dimensions, int) and 0 < dimensions <= 3:
            sizes[0] = (None,) * dimensions
        arguments = _arguments(machine, state, target)
        event = session.tracker.enqueue(
            queue_of(machine, queue) if len(cases) == 1 else None,
            _tracked(machine, target, arguments),
            sizes[0] or None,
            sizes[1],
            call.span,
            offset=sizes[2],
            wait=wait or (),
        )
        machine.state.store[target] = arguments.after_launch()
        session.launched.add(target)
        session.launched_here.add(target)
        session.has_gaps = session.has_gaps or not target.name
        if not target.name and arguments.complete:
            session.whole_unnamed.add(call.span)
        if state.facts.get(ANY_ENTRY):
            session.speculative.add((target, call.span))
        if isinstance(kernel, Choice):
            session.chosen.setdefault((machine.frame.root, target), set()).add(call.span)
    return event


def host_array(machine: Statements, pointer: Operand) -> tuple[DataType | None, str | None]:
    """The type of the elements that a transfer is given, and the tracker's name for the array."""
    value = pointer.value
    type = value.type if isinstance(value, Pointer) else element_type(pointer.type)
    while type and type.name == "[]":
        type = type.of
    element = layout_of(machine, type)
    name = None
    if isinstance(value, Pointer) and len(value.place) > 1 and is_null(value.place[-1]):
        whole = value.place[:-1]
        text = machine.text_of(pointer.node).partition(".data(")[0].lstrip("&") or value.text
        name = machine.session.arrays.setdefault(whole, f"{text}#{len(machine.session.arrays)}")
    return element if element and element.size > 1 else None, name  # bytes may hold anything

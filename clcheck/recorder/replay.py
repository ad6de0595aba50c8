"""Makes the recorded calls again, on the tracker's model of the API instead of on a driver."""

import re
import struct
from bisect import bisect_right, insort
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from clcheck.project.command_order import Event, Queue
from clcheck.project.launches import (
    ArgumentValue,
    Buffer,
    DataType,
    Image,
    LocalMemory,
    NullPointer,
    Sampler,
    Scalar,
    Sizes,
)
from clcheck.project.tracker import KernelObject, MemoryObject, Tracker
from clcheck.recorder import constants
from clcheck.recorder.builds import (
    BuildFacts,
    Devices,
    ProgramObject,
    SubmittedBuild,
    text_of,
    unit_with,
)
from clcheck.recorder.constants import access_of, error_name
from clcheck.recorder.hook.records import BY_NUMBER, PYTHON_SITE, RECENT, UNKNOWN, Kind
from clcheck.recorder.log import Step, log_names, read_steps
from clcheck.recorder.sites import CallSite, read_site
from clcheck.recording.files import Files
from clcheck.recording.model import OpaqueProgram

_HANDLE = struct.Struct("P")
_NO_SITE = CallSite()
_UNSEEN = OpaqueProgram("its making was not seen")
_MOST_EVENTS = 1 << 18  # that are kept by number; a wait for an older one is a wait for any
# Functions of extensions that set arguments, launch, or move data, past every layer.
_UNSEEN_COMMANDS = re.compile(r"clSetKernelArg|clCommandNDRange|clEnqueue(?!Acquire|Release)")


@dataclass
class RecordedRun:
    """What all the processes of a command did."""

    tracker: Tracker = field(default_factory=lambda: Tracker(recorded=True))
    builds: dict[SubmittedBuild, BuildFacts] = field(default_factory=dict)
    opaque: dict[OpaqueProgram, None] = field(default_factory=dict)
    gaps: dict[str, None] = field(default_factory=dict)
    processes: int = 0


def replay(folder: str, files: Files) -> RecordedRun:
    run = RecordedRun()
    for name in log_names(folder):
        process = _Process(run, files)
        for step in read_steps(folder, name):
            process.take(step)
        process.end()
        run.processes += 1
    return run


class _Process:
    def __init__(self, run: RecordedRun, files: Files) -> None:
        self._run, self._tracker, self._files = run, run.tracker, files
        self._sites: dict[int, CallSite] = {}
        self._devices = Devices()
        self._queues: dict[int, Queue] = {}
        self._programs: dict[int, ProgramObject] = {}
        self._kernels: dict[int, KernelObject] = {}
        self._declared: dict[KernelObject | None, tuple[tuple[DataType | None, ...], int]] = {}
        self._memories: dict[
            int, MemoryObject | None
        ] = {}  # None for one of which nothing is known
        self._references: dict[int, int] = {}
        self._samplers: dict[int, Sampler] = {}
        self._svm_starts: list[int] = []
        self._svm: dict[int, tuple[MemoryObject, int]] = {}  # with its end, by its start
        self._recent_events: deque[Event | None] = deque(maxlen=RECENT)  # the latest first
        self._events: dict[int, Event | None] = {}
        self._event_count = 0
        self._has_unseen_commands = False
        # Each kind of record has a method of its name, which takes the record's words.
        self._handlers: dict[int, Callable[..., Event | None]] = {
            kind: getattr(self, f"_on_{kind.name.lower()}")
            for kind in Kind
            if kind not in (Kind.PROCESS, Kind.REPEAT)
        }

    def take(self, step: Step) -> None:
        self._step = step
        kind, site, words, self._text = step.record
        self._site = self._sites.get(site, _NO_SITE)
        if not Kind.LAUNCH <= kind <= Kind.BARRIER:
            self._handlers[kind](*words)
            return
        handle, self._blocking, makes_event, *own = words
        self._wait = self._waited_for()
        event = None
        if kind == Kind.LAUNCH or not step.failure:
            event = self._handlers[kind](self._queues.get(handle), *own)
        elif kind == Kind.TRANSFER:
            self._failed_transfer(*own)
        else:
            self._on_failed(0, *step.failure.words[1:], name=step.failure.text)
        if makes_event:
            self._event_count += max(step.times, 1)
            self._recent_events.appendleft(event)
            if len(self._events) < _MOST_EVENTS:
                self._events[self._event_count] = event

    def end(self) -> None:
        for program in self._programs.values():
            self._units(program)

    def _waited_for(self) -> list[Event | None]:
        if not self._text:
            return []
        recent, events = self._recent_events, self._events
        return [
            events.get(name ^ BY_NUMBER)
            if name & BY_NUMBER
            else recent[name]
            if name < len(recent)
            else None
            for name in memoryview(self._text).cast("Q")
        ]

    # The process

    def _on_site(self, number: int, *addresses: int) -> None:
        self._sites[number] = read_site(self._step.record, self._files)

    def _on_lost(self) -> None:
        self._run.gaps["the end of the run, as its log could not be written; is the disk full?"] = (
            None
        )

    def _on_hook_error(self) -> None:
        self._run.gaps[
            f"a call of pyopencl that was not understood ({text_of(self._text)[:200]})"
        ] = None

    def _on_extension(self, _: int) -> None:
        name = text_of(self._text)
        if _UNSEEN_COMMANDS.match(name):
            self._has_unseen_commands = True
        if name.startswith("clCommandNDRange"):
            self._run.gaps["any launches from command buffers, which pass no layer"] = None

    def _on_failed(
        self, back: int, error: int, *_: int, name: bytes = b"", reason: str = ""
    ) -> None:
        if not back:  # otherwise its command has dealt with it
            call = text_of(name or self._text)
            self._tracker.failed(call, error_name(error) or "an error", self._site.span, reason)

    def _on_device_info(self, device: int, query: int) -> None:
        self._devices.note(device, query, self._text)

    def _on_queue(self, queue: int, device: int, properties: int) -> None:
        out_of_order = bool(properties & constants.OUT_OF_ORDER)
        self._queues[queue] = self._tracker.queue(out_of_order, self._devices.limits(device))

    # Programs

    def _program(self, handle: int) -> ProgramObject:
        return self._programs.get(handle) or self._new_program(handle, _UNSEEN)

    def _new_program(self, handle: int, opaque: OpaqueProgram | None = None) -> ProgramObject:
        if handle in self._programs:
            self._units(self._programs[handle])
        program = self._programs[handle] = ProgramObject(opaque)
        return program

    def _units(self, program: ProgramObject) -> list[SubmittedBuild | OpaqueProgram]:
        units = program.units(self._run.builds)
        self._run.opaque.update({unit: None for unit in units if isinstance(unit, OpaqueProgram)})
        return units

    def _on_source(self, handle: int, index: int) -> None:
        program = self._program(handle) if index else self._new_program(handle)
        program.text += text_of(self._text)

    def _on_binary(self, handle: int) -> None:
        self._new_program(handle, OpaqueProgram("it was made from a binary", self._site.span))

    def _on_build(self, handle: int, compile_only: int) -> None:
        program = self._program(handle)
        self._units(program)  # it may have been built before, with other options
        program.begin_build(self._text, bool(compile_only), self._site.span)

    def _on_header(self, handle: int, header: int) -> None:
        self._program(handle).add_header(text_of(self._text), self._program(header))

    def _on_link(self, handle: int, index: int, unit: int) -> None:
        program = self._program(handle) if index else self._new_program(handle)
        program.inputs += self._units(self._program(unit))

    def _on_build_log(self, handle: int, device: int, error: int) -> None:
        self._program(handle).add_log(self._text, error, self._devices.device(device))

    # Kernels

    def _on_kernel(self, handle: int, program: int, error: int) -> None:
        name = text_of(self._text)
        if error and name.startswith("_") and self._step.record.site & PYTHON_SITE:
            return  # Python probes for attributes such as `__deepcopy__`, and pyopencl for kernels
        if units := self._units(self._program(program)):
            unit = units[0] if len(units) == 1 else unit_with(name, units)
            kernel = self._tracker.kernel(unit, name, self._site.span, error=error_name(error))
            self._declared.pop(self._kernels.get(handle), None)
            self._kernels[handle] = kernel
        elif error:
            self._on_failed(0, error, name=b"clCreateKernel", reason="its program is not built")
        else:  # in the callback of a link, which has not yet returned its program
            self._run.opaque[_UNSEEN] = None
            self._kernels[handle] = self._tracker.kernel(_UNSEEN, name, self._site.span)

    def _kernel(self, handle: int) -> KernelObject:
        if handle not in self._kernels:
            self._run.opaque[_UNSEEN] = None
            self._kernels[handle] = self._tracker.kernel(_UNSEEN, "?", fresh=False)
        return self._kernels[handle]

    def _on_clone(self, handle: int, original: int) -> None:
        self._kernels[handle] = self._tracker.clone(self._kernel(original))

    def _on_declared_types(self, kernel: int, count: int) -> None:
        self._declared[self._kernel(kernel)] = (self._site.types, count)

    def _on_argument(
        self, handle: int, position: int, size: int, has_value: int, error: int
    ) -> None:
        kernel, data = self._kernel(handle), self._text
        kind = self._type_of(kernel, position)
        value: MemoryObject | ArgumentValue
        address = _HANDLE.unpack(data)[0] if len(data) == _HANDLE.size and not kind else None
        if not has_value:
            value = LocalMemory(size)
        elif address in self._memories:
            value = self._memories[address]
        elif address in self._samplers:
            value = self._samplers[address]
        elif address in self._queues:
            value = None
        else:
            fits = kind and kind.size == size
            value = Scalar(size, kind if fits else None, data=data if data and not error else None)
        self._set(kernel, position, value, error)

    def _type_of(self, kernel: KernelObject, position: int) -> DataType | None:
        """A call of a kernel converts its values to the types that were declared for it."""
        types = self._site.types
        declared, count = self._declared.get(kernel, ((), -1))
        if count == len(types):
            types = declared
        kind = types[position] if position < len(types) else None
        return kind if kind and kind.kind != "python" else None

    def _on_svm_argument(self, kernel: int, position: int, address: int, error: int) -> None:
        memory, offset = self._at(address)
        if memory and offset:
            size = memory.value.size
            rest = size - offset if isinstance(size, int) else None
            memory = self._tracker.view(memory, Buffer(size=rest, origin=offset))
        self._set(self._kernel(kernel), position, memory if address else NullPointer(), error)

    def _set(
        self, kernel: KernelObject, position: int, value: MemoryObject | ArgumentValue, error: int
    ) -> None:
        site = self._site
        text = site.expression(position)
        self._tracker.set_argument(
            kernel, position, value, text, site.span, error=error_name(error)
        )

    def _on_refused_call(self, handle: int, parameters: int) -> None:
        """pyopencl itself refuses the wrong number of arguments, and numbers that have no type."""
        kernel, site = self._kernel(handle), self._site
        count = self._declared.get(kernel, ((), parameters))[1]
        untyped = {at: t for at, t in enumerate(site.types) if t and t.kind == "python"}
        if len(site.types) != count == parameters:
            refused = self._tracker.kernel(kernel.program, kernel.name, site.span)
            for position in range(len(site.types)):
                self._set(refused, position, None, 0)
            self._tracker.enqueue(
                None, refused, None, None, site.span, offset=None, error="TypeError"
            )
        elif kernel not in self._declared:
            for position, kind in untyped.items():
                self._set(kernel, position, Scalar(type=kind), 0)

    # Memory

    def _keep(self, handle: int, memory: MemoryObject | None) -> None:
        self._memories[handle], self._references[handle] = memory, 1
        self._samplers.pop(handle, None)

    def _on_buffer(self, handle: int, flags: int, size: int) -> None:
        site, filled = self._site, bool(flags & constants.HAS_HOST_DATA)
        buffer = Buffer(size=size, access=access_of(flags) or "read-write", created=site.span)
        if filled and site.element:
            layout = {"shape": site.shape, "strides": site.strides}
            buffer = buffer._replace(element=site.element, filled=site.span, **layout)  # type: ignore[arg-type]
        self._keep(handle, self._tracker.memory(buffer, filled=filled or self._has_unseen_commands))

    def _on_sub_buffer(self, handle: int, parent: int, flags: int, origin: int, size: int) -> None:
        buffer = Buffer(size=size, origin=origin, access=access_of(flags), created=self._site.span)
        self._keep(handle, self._tracker.view(self._memories.get(parent), buffer))

    def _on_image(
        self, handle: int, flags: int, order: int, channels: int, kind: int, *rest: int
    ) -> None:
        name, sides = constants.IMAGE_KINDS.get(kind, (None, ()))
        image = Image(
            None,
            name,
            tuple(rest[side] for side in sides) or None,
            constants.CHANNEL_ORDERS.get(order),
            constants.CHANNEL_TYPES.get(channels),
            access_of(flags) or (None if rest[4] else "read-write"),
            self._site.span,
        )
        if rest[4]:
            self._keep(handle, self._tracker.view(self._memories.get(rest[4]), image))
        else:
            self._keep(
                handle, self._tracker.memory(image, filled=bool(flags & constants.HAS_HOST_DATA))
            )

    def _on_foreign(self, handle: int, flags: int = 0, size: int | None = None) -> None:
        known = self._memories.get(handle)
        access = access_of(flags) or "read-write"
        if known and (size is None or (size, access) == (known.value.size, known.value.access)):
            self._tracker.forget(known)
        elif size is None:
            self._keep(handle, None)
        else:
            self._keep(handle, self._tracker.memory(Buffer(size=size, access=access), filled=True))

    def _on_array(self, handle: int) -> None:
        if memory := self._memories.get(handle):
            site = self._site
            self._tracker.declare(memory, site.element, site.shape, site.strides, site.span)

    def _on_sampler(self, handle: int, *modes: int) -> None:
        self._memories.pop(handle, None)
        self._samplers[handle] = Sampler(constants.sampler_flags(*modes))

    def _on_retain(self, handle: int) -> None:
        self._memories.setdefault(handle, None)
        self._references[handle] = self._references.get(handle, 1) + 1

    def _on_release(self, handle: int) -> None:
        self._references[handle] = self._references.get(handle, 1) - 1
        if self._references[handle] <= 0:
            del self._references[handle]
            self._memories[handle] = None  # its address may next be that of an object unseen

    def _on_svm_alloc(self, address: int, flags: int, size: int) -> None:
        if (
            not flags
            and self._at(address)[0]
            and size != UNKNOWN
            and self._svm.get(address, (0, address + size))[1] == address + size
        ):
            return  # the hook describes SVM at each use
        known = None if size == UNKNOWN else size
        buffer = Buffer(
            size=known, access=access_of(flags) or "read-write", created=self._site.span
        )
        if address not in self._svm:
            insort(self._svm_starts, address)
        # The host writes SVM with no call.
        self._svm[address] = (self._tracker.memory(buffer, filled=True), address + (known or 1))

    def _on_svm_free(self, address: int) -> None:
        if self._svm.pop(address, None):
            self._svm_starts.remove(address)

    def _at(self, address: int) -> tuple[MemoryObject | None, int]:
        """The SVM allocation that an address is in, and how far."""
        index = bisect_right(self._svm_starts, address)
        if index and address < (found := self._svm[start := self._svm_starts[index - 1]])[1]:
            return found[0], address - start
        return None, 0

    def _end(self, handle: int, offset: int) -> tuple[MemoryObject | None, int]:
        """One end of a transfer."""
        return (memory, offset) if (memory := self._memories.get(handle)) else self._at(handle)

    # Commands

    def _on_launch(
        self, queue: Queue | None, handle: int, dimensions: int, *sizes: int
    ) -> Event | None:
        def given(first: int) -> Sizes | None:
            if not 1 <= dimensions <= 3:
                return None
            return () if sizes[first] == UNKNOWN else sizes[first : first + dimensions]

        kernel, failure = self._kernel(handle), self._step.failure
        if not failure and self._has_unseen_commands:
            kernel.complete = False
        return self._tracker.enqueue(
            queue,
            kernel,
            given(3) or None,
            given(6),
            self._site.span,
            offset=given(0),
            wait=self._wait,
            error=failure and error_name(failure.words[1]),
            times=self._step.times,
            work_group_size=(failure and failure.words[2]) or None,
        )

    def _on_transfer(
        self, queue: Queue | None, source: int, start: int, target: int, at: int, size: int
    ) -> Event:
        tracker, site, wait, blocking = self._tracker, self._site, self._wait, bool(self._blocking)
        length = None if size == UNKNOWN else size
        (giver, start), (taker, at) = self._end(source, start), self._end(target, at)
        if giver and taker:
            event = tracker.copy(queue, giver, taker, start, at, length, site.span, wait=wait)
            tracker.wait([event] * blocking)
            return event
        if giver:
            return tracker.read(
                queue,
                giver,
                start,
                length,
                site.span,
                element=site.element,
                blocking=blocking,
                wait=wait,
            )
        if taker and taker.typed and site.element:  # an array that serves for data of any type
            tracker.declare(taker, None)
        return tracker.write(
            queue,
            taker,
            at,
            length,
            site.span,
            element=site.element,
            shape=site.shape,
            strides=site.strides,
            blocking=blocking,
            wait=wait,
        )

    def _failed_transfer(self, source: int, start: int, target: int, at: int, size: int) -> None:
        failure, reason = self._step.failure, ""
        assert failure
        for memory, offset in (self._end(source, start), self._end(target, at)):
            length = memory and memory.value.size
            if isinstance(length, int) and size != UNKNOWN and offset + size > length:
                reason = f"it ends at byte {offset + size} of a buffer of {length} bytes"
        self._on_failed(0, failure.words[1], name=failure.text, reason=reason)

    def _on_map(
        self, queue: Queue | None, handle: int, flags: int, offset: int, size: int, address: int
    ) -> Event:
        memory, offset = self._end(handle, offset)
        return self._tracker.map(
            queue,
            memory,
            offset,
            None if size == UNKNOWN else size,
            self._site.span,
            writes=flags != constants.MAP_READ,
            pointer=address,
            blocking=bool(self._blocking),
            wait=self._wait,
        )

    def _on_unmap(self, queue: Queue | None, handle: int, address: int) -> Event:
        return self._tracker.unmap(queue, self._end(handle, 0)[0], address, wait=self._wait)

    def _on_marker(self, queue: Queue | None, _: int) -> Event:
        event = self._tracker.marker(queue, self._wait)
        self._tracker.wait([event] * self._blocking)
        return event

    def _on_barrier(self, queue: Queue | None, _: int) -> Event:
        return self._tracker.barrier(queue, self._wait)

    def _on_finish(self, queue: int) -> None:
        self._tracker.finish(self._queues.get(queue))

    def _on_wait(self) -> None:
        self._tracker.wait(self._waited_for())

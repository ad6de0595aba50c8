"""A model of the OpenCL API's state, which turns a host's calls into a `HostUse` for each program.

The recorder and the readers of host code make the same calls on it, in the host's order. It hands
out objects for them to keep, and takes None for any object or number that they do not know.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.project.command_order import CommandOrder, Event, Events, Queue
from clcheck.project.host_numbers import calculate, equal, exceeds, is_scaled_up, show
from clcheck.project.launch_counts import CountedLaunch, LaunchCounts
from clcheck.project.launches import (
    Argument,
    ArgumentValue,
    Buffer,
    DataType,
    DeviceLimits,
    FailedCall,
    Hazard,
    HostUse,
    Image,
    KernelRequest,
    Launch,
    Number,
    Sizes,
    Use,
)

_MOST_USES = 8  # unfinished commands that are kept for each allocation


class _Pending(NamedTuple):
    """A command, or a mapping, that may not be over."""

    event: Event
    use: Use
    memory: "MemoryObject | None"
    program: Hashable = None
    part: Hashable = (
        None  # a mapping's pointer, a launch's count, or the launch that a read follows
    )
    whole: bool = True  # it covers all of `memory`


class _Allocation:
    """What a buffer shares with its sub-buffers."""

    __slots__ = ("initialized", "mappings", "uses")

    def __init__(self, initialized: Number) -> None:
        self.initialized = initialized
        self.uses: list[_Pending] = []
        self.mappings: list[_Pending] = []


class MemoryObject:
    """A buffer, a sub-buffer, an SVM allocation or an image."""

    __slots__ = ("allocation", "last_launch", "opaque", "overwritten", "typed", "value")

    def __init__(self, value: Buffer | Image, allocation: _Allocation, opaque: bool) -> None:
        self.value = value
        self.allocation = allocation
        self.opaque = opaque  # made elsewhere, so it may be the same as any other
        self.typed = False  # it keeps its element type whatever is written to it
        self.overwritten = False
        self.last_launch: _Pending | None = None  # since the host last wrote to it

    def overlaps(self, other: "MemoryObject | None") -> bool:
        """For sure, given that the two share an allocation."""
        if other is self:
            return True
        one, two = self.value, other and other.value
        if not (isinstance(one, Buffer) and isinstance(two, Buffer)):
            return False
        pairs = ((one, two), (two, one))
        return all(exceeds(calculate("+", a.origin, a.size), b.origin) for a, b in pairs)


class KernelObject:
    __slots__ = ("arguments", "branch", "complete", "name", "program", "replaced", "unused")

    def __init__(self, program: Hashable, name: str, complete: bool, branch: object) -> None:
        self.branch = branch  # the innermost one in which it was made
        self.program = program
        self.name = name
        self.complete = complete  # each call that set one of its arguments was seen
        self.arguments: dict[int, tuple[Argument, MemoryObject | None]] = {}
        self.unused: set[int] = set()  # the positions that were set since its last launch
        self.replaced: dict[int, Argument] = {}  # set again before any launch used them


class Tracker:
    def __init__(self, recorded: bool = False) -> None:
        self._recorded = recorded
        self._order = CommandOrder()
        self._launches = LaunchCounts()
        self._said: dict[Hashable, dict[KernelRequest | Hazard | FailedCall, None]]
        self._said = defaultdict(dict)  # by program, each once
        self._program: Hashable = None  # the last one used; it gets what belongs to none
        self._not_launched: dict[KernelObject, None] = {}
        self._transfers: dict[Hashable, _Pending] = {}  # that do not block, by the host's array
        # For each open `branch`, what changed in it.
        self._branches: list[list[tuple[KernelObject, int] | MemoryObject]] = []

    # Objects

    def queue(self, out_of_order: bool | None = False, device: DeviceLimits | None = None) -> Queue:
        return Queue(out_of_order, device)

    def memory(
        self,
        value: Buffer | Image,
        *,
        filled: bool = False,
        typed: bool = False,
        opaque: bool = False,
    ) -> MemoryObject:
        """A new buffer or image.

        It is `filled` if it starts with the host's data, `typed` if it has an element type of its
        own, as a `pyopencl.array.Array` does, and `opaque` if the host got it from elsewhere.
        """
        memory = MemoryObject(value, _Allocation(None if filled or opaque else 0), opaque)
        memory.typed = typed
        return memory

    def view(
        self, parent: MemoryObject | None, value: Buffer | Image, *, typed: bool = False
    ) -> MemoryObject:
        """A sub-buffer, a pointer into SVM, an array's view, or an image over a buffer.

        A buffer's `origin` counts from the start of `parent`.
        """
        if parent is None:
            return self.memory(value, typed=typed, opaque=True)
        if isinstance(value, Buffer) and isinstance(parent.value, Buffer):
            origin = calculate("+", parent.value.origin, value.origin)
            value = value._replace(origin=origin, access=value.access or parent.value.access)
        memory = MemoryObject(value, parent.allocation, parent.opaque)
        memory.typed = typed
        return memory

    def declare(
        self,
        memory: MemoryObject,
        element: DataType | None,
        shape: Sizes | None = None,
        strides: Sizes | None = None,
        span: Span | None = None,
    ) -> None:
        """A buffer turns out to be that of a typed array; with no `element`, it no longer is."""
        memory.typed = False
        self._retype(memory, element, shape, strides, span)
        memory.typed = element is not None

    def kernel(
        self,
        program: Hashable,
        name: str,
        span: Span | None = None,
        *,
        error: str | None = None,
        fresh: bool = True,
    ) -> KernelObject:
        """`program` is any key. A kernel that is not `fresh` may have arguments already."""
        self._program = program
        self._said[program][KernelRequest(name, span, error)] = None
        return KernelObject(program, name, fresh, self._branches[-1] if self._branches else None)

    def clone(self, kernel: KernelObject) -> KernelObject:
        copy = KernelObject(kernel.program, kernel.name, kernel.complete, kernel.branch)
        copy.arguments.update(kernel.arguments)
        return copy

    # Launches

    def set_argument(
        self,
        kernel: KernelObject | None,
        position: int | None,
        value: MemoryObject | ArgumentValue,
        text: str = "",
        span: Span | None = None,
        *,
        error: str | None = None,
        handle_size: int | None = None,
    ) -> None:
        """`handle_size` is the size given with a buffer, where that is not a handle's."""
        if kernel is None or position is None:
            self.forget(kernel)
            self.forget(value if isinstance(value, MemoryObject) else None)
            return
        if position in kernel.unused:
            earlier = kernel.arguments[position][0]
            if not earlier.conditional and (earlier.error or earlier.span != span):
                kernel.replaced[position] = earlier
        memory = None
        if isinstance(value, MemoryObject):
            memory, value = value, Buffer(handle_size=handle_size) if handle_size else None
        kernel.arguments[position] = (Argument(position, value, text, span, error), memory)
        kernel.unused.add(position)
        self._not_launched[kernel] = None
        # Whenever a kernel that was made in this branch exists, so does the argument.
        if self._branches and self._branches[-1] is not kernel.branch:
            self._branches[-1].append((kernel, position))

    def enqueue(
        self,
        queue: Queue | None,
        kernel: KernelObject | None,
        global_size: Sizes | None,
        local_size: Sizes | None,
        span: Span | None = None,
        *,
        offset: Sizes | None = (),
        wait: Events = (),
        error: str | None = None,
        times: int = 1,
        work_group_size: int | None = None,
    ) -> Event | None:
        """A launch. `local_size` and `offset` are () where the host passes none."""
        event = None if error else self._order.enqueue(queue, wait)
        if kernel is None:
            return event
        launch = Launch(
            local_size or None,
            global_size=global_size,
            global_offset=offset,
            driver_picks_local_size=local_size == (),
            kernel=kernel.name,
            all_arguments_seen=kernel.complete,
            span=span,
            error=error,
            device=queue.device if queue else None,
            kernel_work_group_size=work_group_size,
        )
        counted = self._count(kernel, launch, times)
        self._program = kernel.program
        if event is None:
            return None
        for position, (argument, memory) in kernel.arguments.items():
            if memory:
                writes = False if memory.value.access == "read-only" else None
                use = Use("launch", span, writes, kernel.name, position, False, argument.text)
                launched = _Pending(event, use, memory, kernel.program, counted)
                self._use(launched)
                _may_be_written(memory)
                memory.last_launch = launched
        return event

    def _count(self, kernel: KernelObject, launch: Launch, times: int) -> CountedLaunch:
        arguments = list(kernel.replaced.values())
        states = {}
        sharing = Counter(memory.allocation for _, memory in kernel.arguments.values() if memory)
        # Identities count from 0 in each launch, so that a loop's new buffers give equal launches.
        identities = {allocation: str(at) for at, allocation in enumerate(sharing)}
        for position, (argument, memory) in kernel.arguments.items():
            if memory:
                known = not memory.opaque or sharing[memory.allocation] > 1
                identity = identities[memory.allocation] if known else None
                value = memory.value._replace(identity=identity)
                if isinstance(value, Buffer):
                    states[position] = (_initialized(memory.allocation, value), memory.overwritten)
                    if isinstance(argument.value, Buffer):
                        value = value._replace(handle_size=argument.value.handle_size)
                argument = Argument(position, value, *argument[2:])
            arguments.append(argument)
        kernel.unused.clear()
        kernel.replaced.clear()
        self._not_launched.pop(kernel, None)
        launch = launch._replace(arguments=tuple(arguments))
        return self._launches.add(kernel.program, launch, states, times)

    # Transfers. Offsets and sizes are in bytes. For a rectangle or a part of an image they are
    # None; for all of an image the size is `whole(image)`.

    def write(
        self,
        queue: Queue | None,
        memory: MemoryObject | None,
        offset: Number = 0,
        size: Number = None,
        span: Span | None = None,
        *,
        element: DataType | None = None,
        shape: Sizes | None = None,
        strides: Sizes | None = None,
        array: str | None = None,
        blocking: bool | None = True,
        wait: Events = (),
        action: str = "write",
    ) -> Event:
        """From the host. `array` names the host's memory, for `touch`."""
        event = self._order.enqueue(queue, wait)
        if memory:
            self._transfer(event, Use(action, span, True), memory, offset, size)
            self._store(memory, offset, size)
            self._retype(memory, element if offset == 0 else None, shape, strides, span)
        self._await(event, blocking, array, Use(action, span, False))
        return event

    def fill(
        self,
        queue: Queue | None,
        memory: MemoryObject | None,
        offset: Number = 0,
        size: Number = None,
        span: Span | None = None,
        *,
        wait: Events = (),
    ) -> Event:
        # The pattern's type says nothing: a zero of any type clears any buffer.
        return self.write(
            queue, memory, offset, size, span, blocking=False, wait=wait, action="fill"
        )

    def read(
        self,
        queue: Queue | None,
        memory: MemoryObject | None,
        offset: Number = 0,
        size: Number = None,
        span: Span | None = None,
        *,
        element: DataType | None = None,
        array: str | None = None,
        blocking: bool | None = True,
        wait: Events = (),
    ) -> Event:
        """To the host, into an array of `element`."""
        event = self._order.enqueue(queue, wait)
        if memory:
            self._transfer(event, Use("read", span, False), memory, offset, size)
        source = memory.last_launch if memory else None
        if element and offset == 0 and source and isinstance(source.part, CountedLaunch):
            source.part.read_back.setdefault(source.use.position or 0, (element, span))
        self._await(event, blocking, array, Use("read", span, True), source)
        return event

    def copy(
        self,
        queue: Queue | None,
        source: MemoryObject | None,
        target: MemoryObject | None,
        source_offset: Number = 0,
        target_offset: Number = 0,
        size: Number = None,
        span: Span | None = None,
        *,
        wait: Events = (),
    ) -> Event:
        event = self._order.enqueue(queue, wait)
        if source:
            self._transfer(event, Use("copy", span, False), source, source_offset, size)
        if target:
            self._transfer(event, Use("copy", span, True), target, target_offset, size)
            self._store(target, target_offset, size)
            self._retype(target, None, None, None, span)
        return event

    def map(
        self,
        queue: Queue | None,
        memory: MemoryObject | None,
        offset: Number = 0,
        size: Number = None,
        span: Span | None = None,
        *,
        writes: bool | None = None,
        pointer: Hashable = None,
        blocking: bool | None = True,
        wait: Events = (),
    ) -> Event:
        """`pointer` is any key by which `unmap` names this mapping."""
        event = self._order.enqueue(queue, wait)
        if memory:
            use = Use("map", span, bool(writes))
            whole = self._transfer(event, use, memory, offset, size)
            memory.allocation.mappings.append(_Pending(event, use, memory, None, pointer, whole))
            if writes is not False:
                self._store(memory, offset, size)
                self._retype(memory, None, None, None, span)
        self._await(event, blocking)
        return event

    def unmap(
        self,
        queue: Queue | None,
        memory: MemoryObject | None,
        pointer: Hashable = None,
        *,
        wait: Events = (),
    ) -> Event:
        """A pointer that is not known ends all of the buffer's mappings."""
        event = self._order.enqueue(queue, wait)
        if memory:
            mappings = memory.allocation.mappings
            ended = [m for m in mappings if pointer is not None and m.part == pointer][-1:]
            mappings[:] = [m for m in mappings if m is not ended[0]] if ended else []
        return event

    def _transfer(
        self, event: Event, use: Use, memory: MemoryObject, offset: Number, size: Number
    ) -> bool:
        """Whether it covers all of the memory."""
        end, length = calculate("+", offset, size), whole(memory)
        if isinstance(memory.value, Buffer) and (exceeds(end, length) or is_scaled_up(end, length)):
            reason = f"it ends at byte {show(end)} of a buffer of {show(length)} bytes"
            self.failed(f"the {use.action}", "CL_INVALID_VALUE", use.span, reason)
        covers = bool(offset == 0 and equal(size, length))
        self._use(_Pending(event, use, memory, whole=covers))
        return covers

    def _store(self, memory: MemoryObject, offset: Number, size: Number) -> None:
        allocation = memory.allocation
        origin = memory.value.origin if isinstance(memory.value, Buffer) else None
        end = calculate("+", origin, calculate("+", offset, size))
        before = allocation.initialized
        allocation.initialized = end if before == 0 else calculate("max", before, end)
        memory.last_launch = None

    def _retype(
        self,
        memory: MemoryObject,
        element: DataType | None,
        shape: Sizes | None,
        strides: Sizes | None,
        span: Span | None,
    ) -> None:
        if isinstance(memory.value, Buffer) and not memory.typed:
            memory.value = memory.value._replace(
                element=element, shape=shape, strides=strides, filled=span if element else None
            )
            memory.overwritten = False

    # Ordering

    def wait(self, events: Events) -> None:
        """The host has waited for these, or has seen that they are complete."""
        self._order.wait(events)

    def finish(self, queue: Queue | None) -> None:
        self.wait([self.marker(queue)])

    def marker(self, queue: Queue | None, wait: Events = ()) -> Event:
        """Also for any command that is of no interest but for its place in the order."""
        wait = list(wait)
        return self._order.enqueue(queue, wait, after_all=not wait)

    def barrier(self, queue: Queue | None, wait: Events = ()) -> Event:
        event = self.marker(queue, wait)
        event.queue.barrier = event
        return event

    def touch(self, array: str, span: Span | None = None, *, writes: bool = False) -> None:
        """The host's own code reads an array's contents, or changes or frees them."""
        pending = self._transfers.get(array)
        if pending and not self._order.is_over(pending.event) and (writes or pending.use.writes):
            del self._transfers[array]
            use = Use("host", span, writes, text=array.partition("#")[0])
            source = pending.part if isinstance(pending.part, Use) else None
            self._said[pending.program][Hazard("unfinished-transfer", pending.use, use, source)] = (
                None
            )

    def _await(
        self,
        event: Event,
        blocking: bool | None,
        array: str | None = None,
        use: Use | None = None,
        source: _Pending | None = None,
    ) -> None:
        if blocking is not False:
            self.wait([event])
        elif array and use:
            self._transfers[array] = _Pending(
                event, use, None, source.program if source else self._program, source and source.use
            )

    def _use(self, new: _Pending) -> None:
        assert new.memory
        allocation = new.memory.allocation
        if self._branches:
            self._branches[-1].append(new.memory)
        if new.use.action == "launch":
            for mapping in allocation.mappings:
                self._hazard("mapped", mapping, new)
        unfinished = []
        for old in allocation.uses:
            if not self._order.is_over(old.event):
                if not old.event.is_over_at(new.event.clock):
                    same = old.event.queue is new.event.queue
                    self._hazard("out-of-order" if same else "two-queues", old, new)
                if old.use != new.use or old.event.lane != new.event.lane:
                    unfinished.append(old)
        allocation.uses = [*unfinished[-_MOST_USES:], new]

    def _hazard(self, kind: str, old: _Pending, new: _Pending) -> None:
        assert new.memory
        if not (old.whole and new.whole and new.memory.overlaps(old.memory)):
            return  # hosts do stream the parts of one buffer through several queues
        if old.use.writes is False and new.use.writes is False:
            return
        first = old.use
        if old.use.kernel and new.use.kernel:
            if old.use.kernel == new.use.kernel and old.part is not new.part:
                return  # one kernel with other offsets or arguments: each has its part of the work
            first = first._replace(elsewhere=old.program != new.program)
        program = new.program if new.use.kernel else old.program if first.kernel else self._program
        self._said[program][Hazard(kind, first, new.use)] = None

    # Doubt

    def failed(self, call: str, error: str, span: Span | None = None, reason: str = "") -> None:
        """A call that has no `error` parameter here failed, and so changed nothing."""
        self._said[self._program][FailedCall(call, error, span, reason)] = None

    def forget(self, thing: MemoryObject | KernelObject | Queue | Event | str | None) -> None:
        """An object, or a host's array, went to code that is not followed."""
        if isinstance(thing, MemoryObject):
            allocation = thing.allocation
            allocation.initialized, allocation.uses, allocation.mappings = None, [], []
            thing.last_launch = None
            self._retype(thing, None, None, None, None)
        elif isinstance(thing, KernelObject):
            self._flush(thing)
            for _, memory in thing.arguments.values():
                self.forget(memory)  # that code may launch it
            thing.arguments.clear()
            thing.complete = False
        elif isinstance(thing, Queue):
            self.finish(thing)
        elif isinstance(thing, Event):
            self.wait([thing])
        elif thing is not None:
            self._transfers.pop(thing, None)

    @contextmanager
    def branch(self) -> Iterator[None]:
        """Around calls that may not run: each arm of an `if`, and the body of a loop.

        Inside, they are taken to run. Afterwards the arguments that they set are unknown, what
        they may have written or waited for counts as done, and what they began is forgotten.
        """
        start = self._order.count
        self._branches.append([])
        try:
            yield
        finally:
            for change in dict.fromkeys(self._branches.pop()):
                if isinstance(change, MemoryObject):
                    for begun in (change.allocation.uses, change.allocation.mappings):
                        begun[:] = [use for use in begun if use.event.number <= start]
                    change.last_launch = None
                    change.overwritten = not change.typed
                else:
                    kernel, position = change
                    if position in kernel.arguments:
                        _may_be_written(kernel.arguments[position][1])  # by a later launch
                    kernel.arguments[position] = (Argument(position, conditional=True), None)
                    kernel.replaced.pop(position, None)
            self._transfers = {a: t for a, t in self._transfers.items() if t.event.number <= start}

    def _flush(self, kernel: KernelObject) -> None:
        """Keep the arguments that no launch has used, as they can be wrong all the same."""
        if kernel.unused:
            self._count(kernel, Launch(kernel=kernel.name, enqueued=False), 1)

    def uses(self) -> dict[Hashable, HostUse]:
        """After the last call: what was done with each program, by its key."""
        for kernel in list(self._not_launched):
            self._flush(kernel)
        first = next((program for program in self._said if program is not None), None)
        if None in self._said and first is not None:  # what came before any kernel was made
            early = [s for s in self._said[None] if not isinstance(s, KernelRequest)]
            self._said[first].update((s, self._said[None].pop(s)) for s in early)
        return {
            program: HostUse(
                self._launches.of(program),
                tuple(s for s in said if isinstance(s, KernelRequest)),
                self._recorded,
                self._recorded,
                tuple(s for s in said if isinstance(s, Hazard)),
                tuple(s for s in said if isinstance(s, FailedCall)),
            )
            for program, said in self._said.items()
            if said
        }


def whole(memory: MemoryObject | None) -> Number:
    """The size of a transfer that covers all of a buffer or an image."""
    if memory is None:
        return None
    return memory.value.size if isinstance(memory.value, Buffer) else 1


def _may_be_written(memory: MemoryObject | None) -> None:
    if memory:
        memory.allocation.initialized = None
        memory.overwritten = memory.value.access != "read-only" and not memory.typed


def _initialized(allocation: _Allocation, buffer: Buffer) -> Number:
    """From the buffer's own start; None once all of it may have been written."""
    if allocation.initialized is None or allocation.initialized == 0:
        return allocation.initialized
    written = calculate("-", allocation.initialized, buffer.origin)
    if exceeds(buffer.size, written) is False:
        return None
    return 0 if exceeds(0, written) else written

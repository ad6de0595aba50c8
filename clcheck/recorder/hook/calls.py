"""Writes the records that the layer would, from pyopencl's own functions.

This serves where there is no layer: with no C compiler, on macOS and on Windows. Each method takes
the arguments of the function that it is named for in `install`.
"""

from __future__ import annotations

import os
import struct
from contextlib import suppress
from functools import wraps
from typing import Any, Callable, Iterable, Sequence

from .install import Function, hide_frame, replace
from .records import BY_NUMBER, DEVICE_FACTS, PLATFORM_NAME, UNKNOWN, Kind
from .sites import Sites
from .writers import FileWriter, pack_words

_HANDLE_SIZE = struct.calcsize("P")
_SEEN = "_clcheck_seen"  # in the dictionary of an object that has been described


class Calls:
    def __init__(self, cl: Any, sites: Sites, writer: FileWriter) -> None:
        self._cl, self._sites, self._writer = cl, sites, writer
        self._devices: set[int] = set()
        self._events: dict[int, int] = {}  # the number of each, by its handle
        self._event_count = 0

    def install(self) -> None:
        afterwards: dict[str, Function] = {
            "Buffer.__init__": self._buffer,
            "Buffer.get_sub_region": self._sub_buffer,
            "Buffer.__getitem__": self._sub_buffer,
            "_Program.__init__": self._program,
            "_create_program_with_il": lambda made, error, *_: self._binary(made),
            "_Program._build": self._build_logs,
            "_Program.compile": self._build_logs,
            "_Program.link": self._link,
            "Kernel.__init__": self._kernel,
            "_Program.all_kernels": self._all_kernels,
            "Kernel.clone": lambda made, error, old: self._write(
                Kind.CLONE, made.int_ptr, old.int_ptr
            ),
            "Kernel.set_arg": lambda made, error, k, *pair: self._arguments(error, k, [pair]),
            "Kernel._set_arg_multi": self._several_arguments,
            "Kernel._set_arg_buf_multi": self._several_arguments,
            "Kernel._set_arg_buf_pack_multi": self._packed_arguments,
            "CommandQueue.finish": lambda made, error, q: self._write(Kind.FINISH, self._queue(q)),
            "wait_for_events": lambda made, error, events: self._wait(events),
            "Event.wait": lambda made, error, event: self._wait([event]),
            "Event.get_info": lambda made, error, event, _: self._wait([event]),
            "Event.set_callback": lambda made, error, event, *_: self._wait([event]),
            "UserEvent.__init__": lambda made, error, event, _: self._events.pop(event.int_ptr, 0),
            "enqueue_map_buffer": self._map,
            "enqueue_map_image": self._map,
            "MemoryMap.release": self._unmap,
        }
        for name, note in afterwards.items():
            replace(self._cl, name, self._noting(note))
        for name in ("_Program._build", "_Program.compile"):
            replace(self._cl, name, self._building(name.endswith("compile")))
        for name, describe in self._commands().items():
            replace(self._cl, name, self._enqueuing(describe))
        status = self._cl.event_info.COMMAND_EXECUTION_STATUS
        self._cl.Event.command_execution_status = property(lambda event: event.get_info(status))

    def _write(self, kind: Kind, *words: int, text: bytes = b"") -> None:
        self._writer.write(kind, self._sites.thread.slot.value, words, text)

    def _safely(self, note: Function, *arguments: Any, **keywords: Any) -> Any:
        """The application must not notice a call that is not understood here."""
        try:
            return note(*arguments, **keywords)
        except Exception as error:
            self._write(Kind.HOOK_ERROR, text=repr(error).encode("utf-8", "replace"))
            return None

    def _error(self, error: BaseException) -> int:
        """The driver's, and 0 where pyopencl refused the call by itself."""
        with suppress(Exception):
            if error.routine.startswith("cl"):  # type: ignore[attr-defined]
                return -int(error.code)  # type: ignore[attr-defined]
        return 0

    def _noting(self, note: Function) -> Callable[[Function], Function]:
        """`note` gets the result and the error, and then the call's own arguments."""

        def wrap(original: Function) -> Function:
            @wraps(original)
            def wrapper(*arguments: Any, **keywords: Any) -> Any:
                try:
                    made = original(*arguments, **keywords)
                except BaseException as error:
                    if self._error(error):
                        with suppress(Exception):
                            note(None, error, *arguments, **keywords)
                    hide_frame(error)
                    raise
                self._safely(note, made, None, *arguments, **keywords)
                return made

            return wrapper

        return wrap

    def _failed(self, error: Any, back: int = 0) -> None:
        self._write(Kind.FAILED, back, self._error(error), 0, 0, text=error.routine.encode())

    # Objects. One whose making was not seen is described when it is first used.

    def _is_new(self, thing: Any) -> bool:
        notes = getattr(thing, "__dict__", {})
        new, notes[_SEEN] = _SEEN not in notes, True
        return new

    def _device(self, device: Any) -> int:
        handle: int = device.int_ptr
        if handle not in self._devices:
            self._devices.add(handle)
            facts = {query: getattr(device, name) for query, name in DEVICE_FACTS.items()}
            for query, fact in {**facts, PLATFORM_NAME: device.platform.name}.items():
                numbers = fact if isinstance(fact, (list, tuple)) else [fact]
                text = fact.encode() if isinstance(fact, str) else pack_words(numbers)
                self._write(Kind.DEVICE_INFO, handle, query, text=text)
        return handle

    def _queue(self, queue: Any) -> int:
        if self._is_new(queue):
            self._write(Kind.QUEUE, queue.int_ptr, self._device(queue.device), queue.properties)
        return int(queue.int_ptr)

    def _memory(self, memory: Any) -> int:
        handle: int = memory.int_ptr
        if not self._is_new(memory):
            return handle
        if isinstance(memory, self._cl.Image):
            form, layers = memory.format, getattr(memory, "array_size", 0)
            sizes = (memory.width, memory.height, memory.depth, layers)
            flags = memory.flags | self._cl.mem_flags.COPY_HOST_PTR
            described = (flags, form.channel_order, form.channel_data_type, memory.type, *sizes, 0)
            self._write(Kind.IMAGE, handle, *described)
        elif memory.type == self._cl.mem_object_type.BUFFER:
            self._write(Kind.FOREIGN, handle, memory.flags, memory.size)
        else:
            self._write(Kind.FOREIGN, handle)
        return handle

    def _buffer(self, made: Any, error: Any, buffer: Any, *_: Any, **__: Any) -> None:
        if error:
            return self._failed(error)
        self._is_new(buffer)
        return self._write(Kind.BUFFER, buffer.int_ptr, buffer.flags, buffer.size)

    def _sub_buffer(self, made: Any, error: Any, parent: Any, *_: Any, **__: Any) -> None:
        if error:
            return self._failed(error)
        self._is_new(made)
        words = (self._memory(parent), made.flags, made.offset, made.size)
        return self._write(Kind.SUB_BUFFER, made.int_ptr, *words)

    # Programs and kernels

    def _program(
        self, made: Any, error: Any, program: Any, context: Any, src: Any = None, *_: Any, **__: Any
    ) -> None:
        if error:
            self._failed(error)
        elif isinstance(src, (str, bytes)):
            text = src.encode() if isinstance(src, str) else src
            self._write(Kind.SOURCE, program.int_ptr, 0, text=text)
        else:
            self._binary(program)

    def _binary(self, program: Any) -> None:
        self._write(Kind.BINARY, program.int_ptr)

    def _building(self, compile_only: bool) -> Callable[[Function], Function]:
        def note(
            program: Any, options: bytes = b"", devices: Any = None, headers: Any = ()
        ) -> None:
            text = options + b"\0" + os.fsencode(os.getcwd())
            self._write(Kind.BUILD, program.int_ptr, compile_only, text=text)
            for name, header in headers:
                self._write(Kind.HEADER, program.int_ptr, header.int_ptr, text=name.encode())

        def wrap(original: Function) -> Function:
            @wraps(original)
            def wrapper(*arguments: Any, **keywords: Any) -> Any:
                self._safely(note, *arguments, **keywords)
                return original(*arguments, **keywords)

            return wrapper

        return wrap

    def _build_logs(self, made: Any, error: Any, program: Any, *_: Any, **__: Any) -> None:
        for device, log in program._get_build_logs():
            words = (program.int_ptr, self._device(device), self._error(error))
            self._write(Kind.BUILD_LOG, *words, text=log.encode("utf-8", "replace"))

    def _link(self, made: Any, error: Any, context: Any, programs: Any, *_: Any, **__: Any) -> None:
        if error:
            return self._failed(error)
        for index, program in enumerate(programs):
            self._write(Kind.LINK, made.int_ptr, index, program.int_ptr)
        return self._build_logs(None, None, made)

    def _kernel(self, made: Any, error: Any, kernel: Any, program: Any, name: str) -> None:
        words = (0 if error else kernel.int_ptr, program.int_ptr, self._error(error))
        self._write(Kind.KERNEL, *words, text=name.encode())

    def _all_kernels(self, made: Any, error: Any, program: Any) -> None:
        for kernel in made or ():
            self._kernel(None, None, kernel, program, kernel.function_name)

    def _several_arguments(self, made: Any, error: Any, kernel: Any, items: Any) -> None:
        self._arguments(error, kernel, zip(items[::2], items[1::2]))

    def _packed_arguments(self, made: Any, error: Any, kernel: Any, items: Any) -> None:
        triples = zip(items[::3], items[1::3], items[2::3])
        self._arguments(error, kernel, [(at, _pack(code, value)) for at, code, value in triples])

    def _arguments(self, error: Any, kernel: Any, pairs: Iterable[Any]) -> None:
        for position, value in pairs:
            # pyopencl counts from 1, and sets no argument after the one that failed.
            said = str(error or "")
            refused = error and ("#" not in said or f"#{position + 1} " in said)
            self._argument(kernel.int_ptr, position, value, self._error(error) if refused else 0)
            if refused:
                break

    def _argument(self, kernel: int, position: int, value: Any, error: int) -> None:
        cl = self._cl
        if isinstance(value, cl.LocalMemory):
            return self._write(Kind.ARGUMENT, kernel, position, value.size, False, error)
        if hasattr(value, "svm_ptr"):
            self._write(Kind.SVM_ALLOC, value.svm_ptr, 0, value.size or UNKNOWN)
            return self._write(Kind.SVM_ARGUMENT, kernel, position, value.svm_ptr, error)
        if isinstance(value, cl.MemoryObjectHolder):
            data = struct.pack("P", self._memory(value))
        elif isinstance(value, cl.Sampler):
            modes = (value.normalized_coords, value.addressing_mode, value.filter_mode)
            self._write(Kind.SAMPLER, value.int_ptr, *modes)
            data = struct.pack("P", value.int_ptr)
        elif value is None or isinstance(value, cl.CommandQueue):
            data = struct.pack("P", self._queue(value) if value else 0)
        else:
            data = memoryview(value).tobytes()
        kept = data if not error or len(data) == _HANDLE_SIZE else b""
        return self._write(Kind.ARGUMENT, kernel, position, len(data), True, error, text=kept)

    # Commands

    def _commands(self) -> dict[str, Function]:
        """For each, from its arguments to its kind, whether it blocks, its words and its waits."""
        memory = self._memory

        def transfer(source: int, start: int, target: int, at: int, size: int, wait: Any) -> Any:
            # pyopencl waits for a transfer of the host's when its event is dropped, unseen here.
            return Kind.TRANSFER, not (source and target), (source, start, target, at, size), wait

        def read(
            mem: Any, hostbuf: Any, src_offset: int = 0, wait_for: Any = None, *_: Any, **__: Any
        ) -> Any:
            return transfer(memory(mem), src_offset, 0, 0, _size_of(hostbuf), wait_for)

        def write(
            mem: Any, hostbuf: Any, dst_offset: int = 0, wait_for: Any = None, *_: Any, **__: Any
        ) -> Any:
            return transfer(0, 0, memory(mem), dst_offset, _size_of(hostbuf), wait_for)

        def copy(
            src: Any,
            dst: Any,
            byte_count: int = -1,
            src_offset: int = 0,
            dst_offset: int = 0,
            wait_for: Any = None,
        ) -> Any:
            size = min(src.size, dst.size) if byte_count < 0 else byte_count
            return transfer(memory(src), src_offset, memory(dst), dst_offset, size, wait_for)

        def fill(mem: Any, pattern: Any, offset: int, size: int, wait_for: Any = None) -> Any:
            return Kind.TRANSFER, False, (0, 0, memory(mem), offset, size), wait_for

        def marker(kind: Kind) -> Function:
            return lambda wait_for=None: (kind, False, (0,), wait_for)

        def other(*arguments: Any, **keywords: Any) -> Any:
            """It may write each buffer that it is given, and wait for any command."""
            for given in (*arguments, *keywords.values()):
                if isinstance(given, self._cl.MemoryObjectHolder):
                    self._write(Kind.FOREIGN, memory(given))
            return Kind.MARKER, True, (0,), [None]

        names = (name for name in dir(self._cl._cl) if name.lstrip("_").startswith("enqueue_"))
        return {
            **{name: other for name in names if not name.startswith("enqueue_map_")},
            "enqueue_nd_range_kernel": self._launch,
            "_enqueue_read_buffer": read,
            "_enqueue_write_buffer": write,
            "_enqueue_copy_buffer": copy,
            "_enqueue_fill_buffer": fill,
            "_enqueue_marker_with_wait_list": marker(Kind.MARKER),
            "_enqueue_barrier_with_wait_list": marker(Kind.BARRIER),
        }

    def _launch(
        self,
        kernel: Any,
        global_work_size: Any,
        local_work_size: Any,
        global_work_offset: Any = None,
        wait_for: Any = None,
        g_times_l: bool = False,
        allow_empty_ndrange: bool = False,
    ) -> Any:
        total, local = (
            list(global_work_size),
            list(() if local_work_size is None else local_work_size),
        )
        if g_times_l and local:
            dimensions = max(len(total), len(local))
            total, local = ([*sizes, 1, 1][:dimensions] for sizes in (total, local))
            total = [groups * size for groups, size in zip(total, local)]
        if allow_empty_ndrange and not all(total):
            return Kind.MARKER, False, (0,), wait_for
        lists = (() if global_work_offset is None else global_work_offset, total, local)
        sizes = [size for sizes in lists for size in [*sizes, *[UNKNOWN] * 3][:3]]
        return Kind.LAUNCH, False, (kernel.int_ptr, len(total), *sizes), wait_for

    def _enqueuing(self, describe: Function) -> Callable[[Function], Function]:
        def begin(queue: Any, *arguments: Any, **keywords: Any) -> tuple[int, int]:
            return self._begin(queue, *describe(*arguments, **keywords))

        def wrap(original: Function) -> Function:
            @wraps(original)
            def wrapper(*arguments: Any, **keywords: Any) -> Any:
                record, number = self._safely(begin, *arguments, **keywords) or (0, 0)
                try:
                    event = original(*arguments, **keywords)
                except BaseException as error:
                    if record and self._error(error):
                        with self._writer.lock:
                            self._failed(error, self._writer.count + 1 - record)
                    hide_frame(error)
                    raise
                if hasattr(event, "int_ptr"):
                    self._events[event.int_ptr] = number
                return event

            return wrapper

        return wrap

    def _begin(
        self, queue: Any, kind: Kind, blocks: bool, words: Sequence[int], wait: Any
    ) -> tuple[int, int]:
        """Returns the numbers of its record and of its event."""
        with self._writer.lock:
            self._write(kind, self._queue(queue), blocks, True, *words, text=self._names(wait))
            self._event_count += 1
            return self._writer.count, self._event_count

    def _names(self, events: Any) -> bytes:
        if not isinstance(events, (list, tuple)):  # an iterator must be left for pyopencl
            events = [] if events is None else [None]
        numbers = (self._events.get(event and event.int_ptr) for event in events)
        return pack_words([number | BY_NUMBER if number else UNKNOWN for number in numbers])

    def _wait(self, events: Any) -> None:
        self._write(Kind.WAIT, text=self._names(events))

    def _map(self, made: Any, error: Any, queue: Any, *arguments: Any, **keywords: Any) -> None:
        if error:
            return self._failed(error)
        given = {**dict(zip(("buf", "flags", "offset"), arguments)), **keywords}
        array, event, memory = made[0], made[1], given.get("buf") or given["img"]
        part = (
            (0, UNKNOWN) if isinstance(memory, self._cl.Image) else (given["offset"], array.nbytes)
        )
        ends = (self._memory(memory), array.ctypes.data)
        words = (ends[0], given["flags"], *part, ends[1])
        self._events[event.int_ptr] = self._begin(queue, Kind.MAP, True, words, [None])[1]
        array.base._clcheck_unmapper = _Unmapper(self, queue, ends)
        return None

    def _unmap(self, made: Any, error: Any, mapping: Any, *_: Any, **__: Any) -> None:
        vars(mapping).pop("_clcheck_unmapper", None)
        self._events.pop(made and made.int_ptr, None)


class _Unmapper:
    """Lives as long as a mapping, which pyopencl ends when its array is dropped."""

    def __init__(self, calls: Calls, queue: Any, words: tuple[int, int]) -> None:
        self._end: Function = lambda: calls._begin(queue, Kind.UNMAP, False, words, None)

    def __del__(self) -> None:
        with suppress(Exception):  # the interpreter may be shutting down
            self._end()


def _size_of(hostbuf: Any) -> int:
    return int(hostbuf.nbytes if hasattr(hostbuf, "nbytes") else memoryview(hostbuf).nbytes)


def _pack(code: bytes, value: Any) -> bytes:
    return struct.pack(code.decode(), value if code in b"fd" else int(value))

"""Wraps pyopencl, so that each call of OpenCL is known by its Python line and its numpy types.

Where a loader has taken the layer, the layer records the calls and the wrappers only tell it their
sites. Elsewhere `calls.py` records them. So no call is recorded twice.
"""

from __future__ import annotations

import ctypes
import os
import sys
from functools import wraps
from typing import Any, Callable

import numpy

from .records import Kind
from .sites import Sites, layout_of
from .writers import FileWriter, open_writer

Function = Callable[..., Any]

# Where each of these takes the host's array, by position. As a keyword it is `hostbuf`.
_HOST_ARRAYS = {"Buffer.__init__": 4, "_enqueue_read_buffer": 2, "_enqueue_write_buffer": 2}
_METHODS = (
    *("Buffer.__init__", "Buffer.get_sub_region", "Buffer.__getitem__", "Image._custom_init"),
    *("Kernel.__init__", "_Program.all_kernels", "_Program._build", "_Program.compile"),
    *("_Program.__init__", "SVMAllocation.__init__", "CommandQueue.finish"),
)
_TYPED_BY_VALUE = frozenset((numpy.void, numpy.ndarray))

sites: Sites = None  # type: ignore[assignment]  # until the first context is made


def install(module: Any) -> None:
    """For `pyopencl` and `pyopencl.array`, as each has been imported."""
    if module.__name__ == "pyopencl.array":
        _note_arrays(module.Array)
        return
    _keep_sources_visible()
    started = False

    def start_with(original: Function) -> Function:
        @wraps(original)
        def start(*arguments: Any, **keywords: Any) -> Any:
            nonlocal started
            try:
                made = original(*arguments, **keywords)
            except BaseException as error:
                hide_frame(error)
                raise
            if not started:
                started = True
                _start(module)
            return made

        return start

    # Whether the loader takes the layer is known only once it has listed the drivers.
    for name in ("Context.__init__", "Context.from_int_ptr", "CommandQueue.from_int_ptr"):
        replace(module, name, start_with)


def _keep_sources_visible() -> None:
    """pyopencl's cache makes a program from a binary, unless it trusts the driver's own cache."""
    from pyopencl import characterize

    if hasattr(characterize, "has_src_build_cache"):
        characterize.has_src_build_cache = lambda device: True  # type: ignore[assignment]
    else:
        os.environ["PYOPENCL_NO_CACHE"] = "1"  # older releases read this at each build


def replace(cl: Any, name: str, wrap: Callable[[Function], Function]) -> None:
    """Wrap a function or a `Class.method` of pyopencl's extension, if this release has it."""
    *classes, attribute = name.split(".")
    owner = getattr(cl._cl, classes[0], None) if classes else cl._cl
    original = getattr(owner, attribute, None)
    if original is None:
        return
    wrapper = wrap(original)
    is_static = attribute in ("from_int_ptr", "link")
    setattr(owner, attribute, staticmethod(wrapper) if is_static else wrapper)
    if getattr(cl, name, None) is original:
        setattr(cl, name, wrapper)
    if attribute == "__init__":
        _drop_constructor_shortcut(owner)


def _drop_constructor_shortcut(kind: Any) -> None:
    """nanobind constructs through `tp_vectorcall`, which never looks `__init__` up.

    CPython goes the ordinary way when that slot is empty. A subclass would do without `ctypes`,
    but the objects that pyopencl makes itself would be no instances of it.
    """
    meta = type(kind)
    if sys.implementation.name != "cpython" or not meta.__module__.startswith("nanobind"):
        return
    # A type starts with: its size, name, basic size, item size, destructor and vectorcall offset.
    head = (ctypes.c_ssize_t * 6).from_address(id(meta) + object.__basicsize__)
    if head[2] == meta.__basicsize__ and 0 < head[5] < meta.__basicsize__:
        ctypes.c_void_p.from_address(id(kind) + head[5]).value = None


def hide_frame(error: BaseException) -> None:
    """Before a bare `raise`, so that the application's traceback is as it is without us."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def _start(cl: Any) -> None:
    global sites
    sites = Sites(open_writer())
    if isinstance(sites.writer, FileWriter):
        from .calls import Calls

        Calls(cl, sites, sites.writer).install()
    commands = [name for name in dir(cl._cl) if name.lstrip("_").startswith("enqueue_")]
    for name in (*_METHODS, *commands):
        if name != "enqueue_nd_range_kernel":
            replace(cl, name, _with_site(_HOST_ARRAYS.get(name)))
    # A kernel's call reaches the extension's own function, and has its site by then.
    cl.enqueue_nd_range_kernel = _with_site(None)(cl._cl.enqueue_nd_range_kernel)
    replace(cl, "Kernel.__call__", _with_arguments(4))
    replace(cl, "Kernel.set_args", _with_arguments(1))
    replace(cl, "Kernel.set_arg", _with_one_argument)
    for name in ("Kernel.set_arg_types", "Kernel.set_scalar_arg_dtypes"):
        replace(cl, name, _noting_declared_types)
    for name in ("MemoryPool.allocate", "MemoryPool.__call__"):
        replace(cl, name, _noting_reuse)


def _with_site(position: int | None) -> Callable[[Function], Function]:
    def wrap(original: Function) -> Function:
        @wraps(original)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            array = None
            if position is not None:
                given = position < len(arguments)
                array = arguments[position] if given else keywords.get("hostbuf")
            slot = sites.thread.slot
            outer, slot.value = slot.value, sites.number(array)
            try:
                return original(*arguments, **keywords)
            except BaseException as error:
                hide_frame(error)
                raise
            finally:
                slot.value = outer

        return wrapper

    return wrap


def _types_of(values: tuple[Any, ...]) -> tuple[Any, ...]:
    types = tuple(map(type, values))
    if _TYPED_BY_VALUE.isdisjoint(types):
        return types
    return tuple(_dtype_of(v) if type(v) in _TYPED_BY_VALUE else type(v) for v in values)


def _dtype_of(value: Any) -> Any:
    """An array that is passed by value stands for a vector or a struct."""
    return value.dtype if value.size == 1 else numpy.dtype((value.dtype, value.size))


def _with_arguments(first: int) -> Callable[[Function], Function]:
    """For a method that takes a kernel's arguments from position `first` on."""

    def wrap(original: Function) -> Function:
        thread, caller = sites.thread, sys._getframe
        known: dict[tuple[Any, ...], int] = {}

        # This runs for each launch, so a line that was seen with the same types costs one look-up.
        @wraps(original)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            frame = caller(1)
            key = (frame.f_lasti, id(frame.f_code), *map(type, arguments))
            site = known.get(key)
            if site is None:
                site = sites.number(None, _types_of(arguments[first:]))
                if _TYPED_BY_VALUE.isdisjoint(key) and not sites.in_library(frame):
                    known[key] = site
            slot = thread.slot
            slot.value = site
            try:
                return original(*arguments, **keywords)
            except BaseException as error:
                if isinstance(error, Exception) and len(arguments) >= first:
                    kernel = arguments[0]
                    sites.writer.write(Kind.REFUSED_CALL, site, (kernel.int_ptr, kernel.num_args))
                hide_frame(error)
                raise
            finally:
                slot.value = 0

        return wrapper

    return wrap


def _with_one_argument(original: Function) -> Function:
    @wraps(original)
    def wrapper(kernel: Any, index: Any, value: Any) -> Any:
        before = (None,) * index if isinstance(index, int) and index < 1024 else None
        slot = sites.thread.slot
        outer = slot.value
        slot.value = sites.number(None, () if before is None else before + _types_of((value,)))
        try:
            return original(kernel, index, value)
        except BaseException as error:
            hide_frame(error)
            raise
        finally:
            slot.value = outer

    return wrapper


def _noting_declared_types(original: Function) -> Function:
    @wraps(original)
    def wrapper(kernel: Any, arg_types: Any) -> Any:
        given, types = tuple(arg_types), []
        for kind in given:
            if hasattr(kind, "with_offset"):  # a `VectorArg`: a buffer, and perhaps its offset
                types += [None] * (1 + kind.with_offset)
            else:
                types.append(None if kind is None else _declared_dtype(kind))
        words = (kernel.int_ptr, len(given))
        sites.writer.write(Kind.DECLARED_TYPES, sites.number(None, tuple(types)), words)
        try:
            return original(kernel, given)
        except BaseException as error:
            hide_frame(error)
            raise

    return wrapper


def _declared_dtype(kind: Any) -> Any:
    try:
        return numpy.dtype(kind)
    except TypeError:  # pyopencl is about to say so
        return None


def _noting_reuse(original: Function) -> Function:
    """A pool hands out a buffer again, and what it held before says nothing."""

    @wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        buffer = original(*arguments, **keywords)
        if buffer is not None:
            sites.writer.write(Kind.ARRAY, 0, (buffer.int_ptr,))
        return buffer

    return wrapper


def _note_arrays(array_class: Any) -> None:
    """`array.data` is how an array reaches a kernel, so that is when its layout is noted."""
    get_data = array_class.data.fget

    def data(array: Any) -> Any:
        buffer = get_data(array)
        if sites and hasattr(buffer, "int_ptr"):
            notes = getattr(buffer, "__dict__", {})
            layout = (array.dtype, array.shape, array.strides)
            last = notes.get("_clcheck_layout", ())
            if last is not None and last != layout:
                # Views of two types may be passed to one launch, and neither type is then wrong.
                mixed = last and last[0] != array.dtype
                notes["_clcheck_layout"] = None if mixed else layout
                site = 0 if mixed or not layout_of(array) else sites.number(array)
                sites.writer.write(Kind.ARRAY, site, (buffer.int_ptr,))
        return buffer

    array_class.data = property(data, doc=array_class.data.__doc__)

"""pyopencl's programs and kernels, and the calls of unknown functions that look like them."""

import ast
import re
from collections.abc import Iterator

from clcheck.host.mentions import is_kernel_file
from clcheck.host.model import Piece, SourceFile
from clcheck.host.python import arrays
from clcheck.host.python.arithmetic import Quotient, operate
from clcheck.host.python.calls import ATTRIBUTES, Call, function, method
from clcheck.host.python.containers import items_of, values_of
from clcheck.host.python.dtypes import converted, dtype_of
from clcheck.host.python.memory import events_of, queue_of
from clcheck.host.python.modules import Site
from clcheck.host.python.session import Guess, PythonHostState
from clcheck.host.python.state import is_python_int
from clcheck.host.python.strings import String, as_string, kernel_files_in, known_text, pieces_of
from clcheck.host.python.values import (
    MISSING,
    Array,
    External,
    Handle,
    Instance,
    Item,
    Kernel,
    List,
    NumpyScalar,
    Program,
    Unknown,
    Value,
    device_maximum,
    gap,
    number_of,
)
from clcheck.project.embedded.text import is_program
from clcheck.project.launches import (
    ArgumentValue,
    DataType,
    LocalMemory,
    NullPointer,
    Sampler,
    Scalar,
    Sizes,
)
from clcheck.project.tracker import KernelObject, MemoryObject

_NOT_KERNELS = (
    "all_kernels binaries binary_sizes build compile context devices get_build_info get_info il "
    "int_ptr kernel_names num_devices num_kernels reference_count source"
)


@function("pyopencl", "Program")
def _program(call: Call) -> Value:
    session, source = call.session, call.get(1, "src")
    text = as_string(source) if len(call.values()) == 2 else None  # a third is a binary
    if text:
        text.used_up = True
    if isinstance(source, Unknown):
        session.guessed_builds.pop(source.files, None)
    pieces = tuple(pieces_of(text, session.home)) if text else (None,)
    program = Program(pieces, call.site, session.names_sources(call.site, pieces))
    session.made.append(program)
    return program


@function("pyopencl.Program", "__init__")
def _subclass(call: Call) -> Value:
    if isinstance(instance := call.get(0), Instance):
        call.session.state.set(instance.cell, Program, _program(call.without(1)))
    return None


@method(Program, "build", "compile")
def _build(call: Call, program: Program) -> Value:
    call.session.build(program, call.get(0, "options"), call.site)
    return program


def kernel_of(session: PythonHostState, program: Value, name: Value, site: Site | None) -> Kernel:
    if isinstance(name, String) and name.segments:
        site = name.segments[0].site or site
    choices = name.choices if isinstance(name, Unknown) else None
    if not isinstance(program, Program):
        return Kernel(None, known_text(name) or "", site, choices=choices, era=session.era)
    if program.build is None:  # by code that is not followed
        session.build(program, Unknown(), program.site)
    sure = not session.catching
    return Kernel(
        program.build, known_text(name) or "", site, sure, choices=choices, era=session.era
    )


def _program_attribute(session: PythonHostState, program: Program, name: str, site: Site) -> Value:
    if name in _NOT_KERNELS.split() or name.startswith("__"):
        return MISSING
    kernel = kernel_of(session, program, None, site)
    kernel.name = name
    return kernel


ATTRIBUTES[Program] = _program_attribute


@function("pyopencl", "Kernel")
def _kernel(call: Call) -> Value:
    program = call.get(0, "program")
    program = getattr(program, "cell", {}).get(Program, program)  # one of a subclass
    kernel = kernel_of(call.session, program, call.get(1, "name"), call.site)
    _tracked(call, kernel)
    return kernel


@method(Program, "all_kernels")
def _all_kernels(call: Call, program: Program) -> Value:
    each = kernel_of(call.session, program, None, None)
    each.name = None
    call.session.state.lost_track = True
    return List([gap(each)])


@method(Kernel, "get_work_group_info", "get_info", "get_arg_info")
@method(Program, "get_info", "get_build_info")
def _information(call: Call, thing: Value) -> Value:
    is_maximum = getattr(call.get(0), "name", "").endswith(".WORK_GROUP_SIZE")
    return device_maximum("WORK_GROUP_SIZE") if is_maximum else Unknown(call.site.text)


def _tracked(call: Call, kernel: Kernel, *, anew: bool = False) -> KernelObject | None:
    """The tracker's kernel. It is made `anew` when all of its arguments are set at once."""
    session = call.session
    named_here = kernel.site is not None and kernel.site.module is session.home
    named_here = named_here or (not kernel.name and any(map(session.is_spelt_here, call.items)))
    if not (named_here or call.site.module is session.home):
        return None  # it is another file's affair
    if anew or kernel.tracked is None:
        if kernel.tracked is None:
            session.watch(kernel)
        span = session.here(kernel.site or call.site).span
        fresh = anew or kernel.era == session.era
        kernel.tracked = session.tracker.kernel(
            kernel.program, kernel.name or "", span, fresh=fresh
        )
        session.own_builds.add(kernel.program)
        if not (kernel.sure and kernel.name) or kernel.name in session.tested_names:
            session.tentative.add((kernel.name or "", span))
    return kernel.tracked


@method(Kernel, "set_scalar_arg_dtypes", "set_arg_types")
def _set_dtypes(call: Call, kernel: Kernel) -> Value:
    dtypes = call.get(0)
    items = items_of(dtypes)
    call.session.state.set(kernel.cell, "dtypes", List(items))
    return None


@method(Kernel, "set_arg")
def _set_arg(call: Call, kernel: Kernel) -> Value:
    position, item = call.get(0), call.item(1) or Item(Unknown())
    known = position if isinstance(position, int) and position >= 0 else None
    _set(call, _tracked(call, kernel), known, _passed(item.value, python=True), item)
    return None


@method(Kernel, "set_args")
def _set_args(call: Call, kernel: Kernel) -> Value:
    session, tracked = call.session, _tracked(call, kernel, anew=True)
    stated = kernel.cell.get("dtypes")
    dtypes = values_of(stated) if stated is not None else None
    # Without dtypes pyopencl refuses Python's own numbers, but they may be set out of sight.
    python = dtypes is not None or not (session.sets_dtypes or isinstance(kernel.program, Guess))
    if tracked and dtypes is not None and len(dtypes) < sum(not i.many for i in call.items):
        reason = f"`set_scalar_arg_dtypes` was given {len(dtypes)} types for more arguments"
        session.tracker.failed("the call", "a TypeError", _blamed(call).span, reason)
    for position, item in enumerate(call.items):
        if item.many:
            if tracked:
                tracked.complete = False
            session.escape(List(call.items[position:]))
            break
        dtype = dtypes[position] if dtypes and position < len(dtypes) else None
        value = _passed(item.value, python=python)
        if dtypes is not None and position >= len(dtypes):
            value = value if isinstance(value, MemoryObject) else None
        elif dtype is not None:
            kind = dtype_of(dtype)
            value = _passed(NumpyScalar(kind, converted(item.value, kind))) if kind.type else None
        elif stated is not None and dtypes is None:
            value = value if isinstance(value, MemoryObject) else None
        _set(call, tracked, position, value, item)
    return None


def _set(
    call: Call,
    kernel: KernelObject | None,
    position: int | None,
    value: MemoryObject | ArgumentValue,
    item: Item,
) -> None:
    session = call.session
    site = item.site if session.is_spelt_here(item) else None
    text = item.site.text.lstrip("*") if item.site else ""
    session.tracker.set_argument(kernel, position, value, text, (site or _blamed(call)).span)


def _passed(value: Value, *, python: bool = False) -> MemoryObject | ArgumentValue:
    if isinstance(value, Handle) and isinstance(value.thing, MemoryObject | LocalMemory | Sampler):
        return value.thing
    if isinstance(value, NumpyScalar) and (kind := value.dtype.type):
        number = value.value if isinstance(value.value, float) else number_of(value)
        is_number = kind.length == 1 and (kind.kind != "float" or isinstance(number, float))
        return Scalar(kind.size, kind, number if is_number else None, several=value.several)
    if isinstance(value, Array) and value.queue is MISSING and not value.memory:
        size = arrays.bytes_of(value)  # pyopencl passes a host array's bytes by value
        one = value.dtype.type if arrays.size_of(value) == 1 else None
        return Scalar(size, one) if isinstance(size, int) else None
    if isinstance(value, Array) and value.memory:
        return Scalar(type=DataType("pyopencl.array.Array", "python", 0))
    if python and (isinstance(value, float) or is_python_int(value)):
        return Scalar(type=DataType("float" if isinstance(value, float) else "int", "python", 0))
    return NullPointer() if value is None else None


def _sizes(value: Value) -> Sizes | None:
    values = values_of(value)
    return () if value is None else None if values is None else tuple(map(number_of, values))


def _why_refused(total: Value, local: Value, needs_one_rank: bool) -> str:
    sizes, groups = values_of(total) or [], values_of(local) or []
    if any(isinstance(size, Quotient | float) for size in (*sizes, *groups)):
        return "a size is a float, as the result of `/` always is"
    if needs_one_rank and sizes and groups and len(sizes) != len(groups):
        return "the global and the local size differ in their number of dimensions"
    return ""


def _blamed(call: Call) -> Site:
    """The call in the file itself that spells out the arguments, not one that hands them on."""
    sites = [s for s in (call.site, *call.session.callers[::-1]) if s.module is call.session.home]
    given = {item.site.node for item in call.items if item.site}
    spelt = (
        s for s in sites if isinstance(s.node, ast.Call) and given.intersection(s.node.args[-1:])
    )
    return next(spelt, sites[0] if sites else call.site)


def _enqueue(call: Call, kernel: Kernel, at: int, site: Site, *, positional: bool) -> Value:
    """`at` is the position of the global size."""
    session = call.session
    total, local = call.get(at, "global_work_size"), call.get(at + 1, "local_work_size")
    offset = call.get(at + 2 if positional else None, "global_work_offset", None)
    offset = call.get(None, "global_offset", offset)
    wait = events_of(call.get(at + 3 if positional else None, "wait_for"))
    in_groups = call.get(at + 4 if positional else None, "g_times_l", False)
    if in_groups is True:
        groups, sizes = values_of(total) or [], values_of(local) or []
        pairs = zip(groups, sizes, strict=False)
        products = List(Item(operate("*", count, size)) for count, size in pairs)
        total = products if groups and len(groups) == len(sizes) else Unknown()
    elif in_groups is not False and "g_times_l" in call.keywords:
        total = Unknown()
    tracked = _tracked(call, kernel)
    session.launches += 1
    # A function that was seen with its real arguments says nothing new when it is run without.
    if session.launched.setdefault((site.span, kernel.name or ""), session.era) != session.era:
        if session.repeating and tracked:
            tracked.unused.clear()
            session.tracker.forget(tracked)
            tracked = None
    queue = queue_of(call.get(0, "queue"))
    shape = (_sizes(total) or None, _sizes(local))
    if tracked and (reason := _why_refused(total, local, in_groups is False)):
        session.tracker.failed("the launch", "an exception", site.span, reason)
    event = session.tracker.enqueue(
        queue, tracked, *shape, site.span, offset=_sizes(offset), wait=wait
    )
    return Handle(event)


def launch(call: Call, kernel: Kernel) -> Value:
    """A choice of names gives a launch of each, unless a later branch may know which it is."""
    if kernel.choices and call.session.state.depth <= kernel.choices.depth:
        is_own = any(map(call.session.is_spelt_here, call.items))
        site = call.session.here(call.site) if is_own else call.site
        each = (Kernel(kernel.program, name, site, sure=False) for name in kernel.choices.names)
        return [launch(call, chosen) for chosen in each][-1]
    arguments = call.without(3)
    _set_args(arguments, kernel)
    return _enqueue(call, kernel, 1, _blamed(arguments), positional=False)


@function("pyopencl", "enqueue_nd_range_kernel")
def _enqueue_kernel(call: Call) -> Value:
    kernel = call.get(1, "kernel")
    if not isinstance(kernel, Kernel):
        kernel = Kernel(None, "", None, era=-1)
    return _enqueue(call, kernel, 2, call.session.here(call.site), positional=True)


def guess(call: Call, callee: Unknown) -> Value:
    """A call that is not followed, such as one of a wrapper from another package.

    One that is given a queue and two sizes is taken for a launch, and one that is given kernel
    files for a build. Neither is believed unless the project has a kernel or a file of that name.
    """
    first, name = call.get(0), known_text(call.get(0)) or ""
    program = Guess(callee.files or call.session.last_guess)
    is_library = isinstance(callee, External) and callee.name.startswith(("pyopencl.", "numpy."))
    if (
        (callee.member or callee.choices or queue_of(first))
        and len(call.items) > 3
        and not is_library
        and _are_sizes(call.get(1), call.get(2))
    ):
        if queue_of(first) or re.search(r"(?i)queue$|\bq$", getattr(first, "name", "")):
            # With no name, it counts as unmatched.
            key = program if callee.member or callee.choices else None
            kernel = Kernel(key, callee.member, call.site, sure=False, choices=callee.choices)
            return launch(call, kernel)
        if name.isidentifier() and re.search("(?i)run|launch|exec|call|kernel", callee.member):
            return launch(call, Kernel(program, name, call.site, sure=False))
    result = Unknown(call.site.text)
    values = call.values()
    if name.isidentifier() and len(values) == 1:
        result.member = name  # as from `get_kernel("blur")`
    elif isinstance(first, Unknown) and len(values) == 1:
        result.choices = first.choices if "kernel" in callee.member.lower() else None
    result.files = tuple(_sources_in(call)) if values else callee.files
    if result.files and values and call.session.names_sources(call.site, result.files):
        options = next(filter(_has_defines, values), None)
        if options or len(result.files) > 1:
            build = call.session.described(result.files, options, call.site)
            builds = call.session.guessed_builds.setdefault(result.files, [])
            call.session.last_guess = result.files
            builds.append(build._replace(all_options_seen=False))
    return result


def stand_in_for_file(call: Call, result: Unknown | String) -> Value:
    """Take the result of an unknown call such as `load("blur.cl")` to be that file's source."""
    files = [file for value in call.values() for file in kernel_files_in(value)]
    is_text = isinstance(result, String) and (result.known or any(s.file for s in result.segments))
    if len(files) != 1 or is_text or (isinstance(result, String) and ";" in result.value):
        return result
    stand_in = Unknown(call.site.text)
    stand_in.files = tuple(files)
    return stand_in


def _has_defines(value: Value) -> bool:
    values = [item.value for item in value.items] if isinstance(value, List) else [value]
    return any(isinstance(v, String) and re.search(r"(?<![\w-])-D", v.value) for v in values)


def _sources_in(call: Call) -> Iterator[Piece]:
    for value in call.values():
        if isinstance(value, String) and (
            any(s.file for s in value.segments) or is_program(value.value)
        ):
            pieces = list(pieces_of(value, call.session.home))
        else:
            pieces = kernel_files_in(value)
        if all(is_kernel_file(p.name) for p in pieces if isinstance(p, SourceFile)):
            yield from (p._replace(edited=True) if isinstance(p, SourceFile) else p for p in pieces)


def _are_sizes(total: Value, local: Value) -> bool:
    def may_be(value: Value) -> bool:
        return isinstance(value, Unknown) or (isinstance(value, List) and len(value.items) <= 3)

    return may_be(total) and (local is None or may_be(local))

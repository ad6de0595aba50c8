"""A project's own wrappers whose bodies are out of reach, known by their names and operands.

A name alone is never enough. A wrapper that sets arguments must be given sizes and addresses in
turn, and one that creates a kernel must be given a name.
"""

from itertools import pairwise, takewhile

from clcheck.findings import Span
from clcheck.host.c import nodes as n
from clcheck.host.c.invocation import Invocation
from clcheck.host.c.launching import create_kernel, create_program, launch, set_pointed_argument
from clcheck.host.c.library import contents_of, is_contents
from clcheck.host.c.marks import role_of
from clcheck.host.c.shared import kernels_in
from clcheck.host.c.strings import Hole, String, joined
from clcheck.host.c.values import (
    KernelList,
    Operand,
    Pointer,
    Program,
    Record,
    Value,
    is_null,
    unknown,
)
from clcheck.project.kernel_text import has_kernel
from clcheck.project.launches import HostValue
from clcheck.project.tracker import KernelObject

_UNKNOWN = String((Hole("?"),))


def call_wrapper(call: Invocation) -> Value:
    """None if the call does not look like one."""
    role = role_of(call.name)
    if role in ("argument", "launch"):
        return _set_and_launch(call, launches=role == "launch")
    if role in ("kernel", "build"):
        return _create(call, creates_kernel=role == "kernel")
    return None


def _create(call: Invocation, creates_kernel: bool) -> Value:
    machine = call.machine
    texts = [t for o in call.operands if isinstance(t := machine.as_string(o.value), String)]
    names = [text for text in texts if (text.known or "").isidentifier()]
    lists = [found for operand in call.operands if (found := _names_in(call, operand))]
    program = next((o.value for o in call.operands if isinstance(o.value, Program)), None)
    program = program or program_of(call, texts)
    if len(lists) == 1 and program:
        key = (call.span, program.sources)
        if key not in call.session.kernel_lists or call.session.is_trial:
            made = KernelList([create_kernel(call, program, name) for name in lists[0]])
            return (
                made if call.session.is_trial else call.session.kernel_lists.setdefault(key, made)
            )
        return call.session.kernel_lists[key]
    result = program
    if creates_kernel and len(names) == 1:
        result = create_kernel(call, program, names[0], guessed=True)
    for index, operand in enumerate(call.operands if result else ()):
        wanted = "cl_kernel" if isinstance(result, KernelObject) else "cl_program"
        if isinstance(operand.value, Pointer) and operand.value.type == n.Type(wanted):
            call.give(index, result)
            return 0
        if isinstance(operand.value, Pointer) and not isinstance(
            machine.as_string(operand.value), String
        ):
            machine.escape(operand, may_assign=False)
    return result


def seems_to_build(call: Invocation) -> bool:
    """Whatever its name, a function that is given a kernel's file and options builds it."""
    texts = [t for o in call.operands if isinstance(t := call.machine.as_string(o.value), String)]
    has_options = any("-D" in text.value for text in texts if not is_source(text))
    return has_options and any(text.kernel_file() or is_contents(text) for text in texts)


def program_of(call: Invocation, texts: list[String]) -> Program | None:
    """What a function builds that is given a source, or the name of one. It may add to both."""
    sources = [contents_of(t) if t.kernel_file() else t for t in texts if is_source(t)]
    if not sources:
        return None
    options = [
        text for text in texts if text.value.lstrip().startswith("-") or " -D" in text.value[:400]
    ]
    known = [text for text in options if not is_source(text)][:1]
    return create_program(call, joined(*sources), joined(*known, String((" ",)), _UNKNOWN))


def is_source(text: String) -> bool:
    return bool(is_contents(text) or text.kernel_file() or has_kernel(text.value))


def _names_in(call: Invocation, operand: Operand) -> list[String]:
    """The kernels' names in an array that ends with its length, or with a null pointer."""
    machine, value = call.machine, operand.value
    is_pointer = isinstance(value, Pointer | HostValue)
    held = machine.load(machine.whole_target(value)) if is_pointer else value
    fields = held.fields if isinstance(held, Record) else {}
    items = list(takewhile(lambda item: not is_null(item), map(fields.get, range(len(fields)))))
    is_whole = isinstance(held, Record) and (len(items) < len(fields) or held.length == len(items))
    are_names = all(
        isinstance(each, String) and (each.known or "").isidentifier() for each in items
    )
    return items if is_whole and are_names else []


def _set_and_launch(call: Invocation, launches: bool) -> Value:
    operands = call.operands
    at = next((i for i, operand in enumerate(operands) if _is_kernel(operand)), None)
    if at is None:
        at = next(
            (i for i, o in enumerate(operands) if o.node and "kernel" in n.show(o.node).lower()),
            None,
        )
    if at is None:
        return None
    kernel, rest = operands[at].value, operands[at + 1 :]
    pairs = [i for i, (size, pointer) in enumerate(pairwise(rest)) if _is_pair(size, pointer)]
    if pairs:
        step = min((b - a for a, b in pairwise(pairs)), default=2)
        # Some wrappers put a marker before each size.
        has_markers = (
            pairs[0] > 0
            and len(
                {
                    rest[i - 1].value
                    for i in range(pairs[0], len(rest), 3)
                    if isinstance(rest[i - 1].value, int)
                }
            )
            == 1
            and step != 2
        )
        if len(pairs) == 1 and len(rest) >= pairs[0] + 5 and pairs[0] > 0:
            has_markers = rest[pairs[0] - 1].value == rest[pairs[0] + 2].value
        step = 3 if has_markers else 2
        start = pairs[0]
        while start >= step + has_markers and _may_be_pair(
            rest[start - step], rest[start - step + 1]
        ):
            start -= step
        before = rest[: start - has_markers]
        if any((index - start) % step for index in pairs) or (len(before) > 1 and not launches):
            return None
        first = before[0].value if before and not launches else 0
        stop = len(rest) - 1
        if (
            has_markers
            and is_null(rest[-1].value)
            and isinstance(rest[-2].value, int)
            and rest[-2].value >> 31
        ):
            stop -= 2  # no size is that large: it marks the end
        for count, index in enumerate(range(start, stop, step)):
            if is_null(rest[index].value):
                break
            position = first + count if isinstance(first, int) else unknown()
            set_pointed_argument(
                call,
                kernel,
                position,
                rest[index].value,
                rest[index + 1],
                _span_of(call, rest[index + 1]),
            )
    elif not launches or not all(map(_is_for_launch, rest)):
        return None
    if launches:
        launch(call, None, kernel)
    return 0


def _is_kernel(operand: Operand) -> bool:
    return operand.type == n.Type("cl_kernel") or (
        not isinstance(operand.value, Record | KernelList) and bool(kernels_in(operand.value))
    )


def _is_pair(size: Operand, pointer: Operand) -> bool:
    is_size = any(isinstance(part, n.SizeOf) for part in n.walk(size.node))
    return is_size and (isinstance(pointer.value, Pointer) or is_null(pointer.value))


def _may_be_pair(size: Operand, pointer: Operand) -> bool:
    return isinstance(pointer.value, Pointer) or (
        is_null(pointer.value)
        and not is_null(size.value)
        and isinstance(pointer.node, n.Name | n.Construct)
    )


def _is_for_launch(operand: Operand) -> bool:
    """Sizes, a queue or an event. A wrapper that is given anything else may set arguments too."""
    value, name = operand.value, operand.type.name if operand.type else ""
    if isinstance(value, Pointer):
        return value.type is not None and value.type.name in ("size_t", "cl_event")
    return is_null(value) or name in ("cl_command_queue", "*")


def _span_of(call: Invocation, operand: Operand) -> Span:
    names = [part.at for part in n.walk(operand.node) if isinstance(part, n.Name)]
    return call.machine.frame.span(min(names)) if names else call.span

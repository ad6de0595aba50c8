"""A project's own wrappers whose bodies are out of reach, known by their names and operands.

A name alone is never enough. A wrapper that sets arguments must be given sizes and addresses in
turn, and one that creates a kernel must be given a name.
"""

from itertools import chain, pairwise, takewhile

from clcheck.findings import Span
from clcheck.host.c import nodes as n
from clcheck.host.c.invocation import Invocation
from clcheck.host.c.launching import create_kernel, create_program, launch, set_pointed_argument
from clcheck.host.c.library import contents_of, is_contents
from clcheck.host.c.marks import role_of
from clcheck.host.c.operators import operate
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
    texts = call.texts()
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
    texts = call.texts()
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
    items: list[Value] = list(
        takewhile(lambda item: not is_null(item), map(fields.get, range(len(fields))))
    )
    is_whole = isinstance(held, Record) and (len(items) < len(fields) or held.length == len(items))
    are_names = all(
        isinstance(each, String) and (each.known or "").isidentifier() for each in items
    )
    return items if is_whole and are_names else []


def _set_and_launch(call: Invocation, launches: bool) -> Value:
    places = [at for at, operand in enumerate(call.operands) if _is_kernel(operand)]
    named = (
        at for at, o in enumerate(call.operands) if o.node and "kernel" in n.show(o.node).lower()
    )
    at = next(chain(places, named), None)
    if at is None:
        return None
    kernel, rest = call[at], call.operands[at + 1 :]
    before, pairs = _sizes_and_addresses(rest)
    if pairs and (launches or len(before) <= 1):
        first = before[0].value if before and not launches else 0
        for count, (size, address) in enumerate(pairs):
            position = operate(call.machine.state, "+", first, count)
            span = _span_of(call, address)
            set_pointed_argument(call, kernel, position, size.value, address, span)
    elif not launches or not all(map(_is_for_launch, rest)):
        return None
    if launches:
        launch(call, None, kernel)
    return 0


def _sizes_and_addresses(
    operands: list[Operand],
) -> tuple[list[Operand], list[tuple[Operand, Operand]]]:
    """The pairs `sizeof x, &x` with which the operands end, and what comes before them."""
    sure = [at for at, pair in enumerate(pairwise(operands)) if _is_pair(*pair)]
    if not sure:
        return operands, []
    # Some wrappers put one constant before each size, to check that they are in step.
    markers = [operand.value for operand in operands[sure[0] - 1 :: 3]] if sure[0] else []
    has_markers = len(markers) > 1 and all(isinstance(m, int) and m == markers[0] for m in markers)
    step, start = 2 + has_markers, sure[0]
    while start >= step + has_markers and _may_be_pair(*operands[start - step :][:2]):
        start -= step
    if any((at - start) % step for at in sure):
        return operands, []
    pairs = zip(operands[start::step], operands[start + 1 :: step], strict=False)
    return operands[: start - has_markers], list(
        takewhile(lambda pair: not _is_end(pair[0]), pairs)
    )


def _is_end(size: Operand) -> bool:
    return isinstance(size.value, int) and not 0 < size.value < 1 << 31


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
    value, type = operand.value, operand.type
    pointed = value.type if isinstance(value, Pointer) else type and type.of
    if pointed:
        return pointed.name in ("size_t", "cl_event")
    is_dimensions = isinstance(operand.node, n.Constant) and value in (1, 2, 3)
    return is_null(value) or is_dimensions or type == n.Type("cl_command_queue")


def _span_of(call: Invocation, operand: Operand) -> Span:
    names = [part.at for part in n.walk(operand.node) if isinstance(part, n.Name)]
    return call.machine.frame.span(min(names)) if names else call.span

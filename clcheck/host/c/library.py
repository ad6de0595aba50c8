"""The parts of the C and C++ libraries with which hosts make strings, arrays and sizes."""

import math
import re
from collections.abc import Callable

from clcheck.host.c import nodes as n
from clcheck.host.c.invocation import Invocation
from clcheck.host.c.operators import operate
from clcheck.host.c.strings import Hole, Included, Part, String, Written, joined
from clcheck.host.c.types import (
    SMART_POINTERS,
    STRING_TYPES,
    arithmetic_type,
    element_type,
    is_float,
    length_of,
)
from clcheck.host.c.values import (
    NDRange,
    Operand,
    Place,
    Pointer,
    Record,
    Value,
    alternatives,
    is_null,
    number_of,
    unknown,
)
from clcheck.project.host_numbers import divide_up
from clcheck.project.launches import Formula, HostValue
from clcheck.project.tracker import MemoryObject

_STRING = n.Type("string")
_CONVERSION = re.compile(r"%([-+ #0]*[\d*]*(?:\.[\d*]+)?)(?:hh?|ll?|[zjtL]|I64)?([a-zA-Z%])|\{\}")
_NEVER_RETURNS = re.compile(
    r"_?[eE]xit|abort|terminate|(?i:[a-z]*_*(?:builtin_)?(?:abort|unreachable))"
)
_ASSERTS = re.compile(r"(?i)(?:\w*_)?assert\d?")
_ONLY_READS = re.compile(
    r"f?printf|f?puts|perror|fwrite|fclose|fflush|fseek|rewind|free|memcmp|strlen|accumulate|equal"
    r"|f?abs[fl]?|sqrtf?|expf?|sinf?|cosf?|s?rand|time|clock"
    r"|\w*(?:UNUSED|CHECK|LOG|DEBUG|TRACE|WARN|ERR)\w*"
)


def contents_of(name: String) -> String:
    """What a file holds. An open file is its contents, and so is whatever is made from one."""
    if len(name.parts) == 1 and isinstance(name.parts[0], Included):
        return name
    file = name.file_name()
    return String((Included.named(file) if file else Hole("a file"),))


def is_contents(value: Value) -> bool:
    return (
        isinstance(value, String) and len(value.parts) == 1 and isinstance(value.parts[0], Included)
    )


def call_function(call: Invocation) -> Operand | None:
    """None if it is not one of the library's."""
    machine, name = call.machine, call.name
    name = re.sub(r"^\w+_(sn?printf)$", r"\1", name)  # a project's portable copy
    if function := _FUNCTIONS.get(
        name.removeprefix("g_").removeprefix("__builtin_").removesuffix("_s")
    ):
        if function is _fill_range and any(
            isinstance(it.value, MemoryObject) for it in call.operands
        ):
            return None  # the host's own `fill`, of a buffer
        result = function(call)
        return result if isinstance(result, Operand) else Operand(result)
    if _NEVER_RETURNS.fullmatch(name):
        machine.is_reached = False
    elif _ASSERTS.fullmatch(name):
        truth = machine.state.truth(call[0])
        if truth is None:
            machine.state.assume(call[0], True)
        machine.is_reached = truth is not False
    elif _ONLY_READS.fullmatch(name):
        for operand in call.operands:
            if isinstance(operand.value, Pointer) and operand.node:
                machine.touch(operand.value.place, operand.node, writes=name == "free")
    else:
        return None
    return Operand(unknown(name))


# Strings


def formatted(call: Invocation, first: int) -> Value:
    """As `printf` or `std::format` would write the operands from `first` on."""
    machine, operands = call.machine, iter(call.operands[first + 1 :])
    template = call.string(first)
    result: Value = String()
    waiting = False  # for the rest of a conversion, as in `"%" PRId64`
    for part in template.parts:
        pieces: list[Part | Operand] = []
        if isinstance(part, Hole) and waiting:
            pieces.append(next(operands, Operand(unknown())))
        elif isinstance(part, Hole | Included):
            pieces.append(part)
            operands = iter(())  # it may hold conversions of its own
        else:
            text = part if isinstance(part, str) else part.source.text[part.start : part.end]
            waiting = text.endswith("%") and not text.endswith("%%")
            done = 0
            for match in _CONVERSION.finditer(text):
                if match[0] == "{}" and "printf" in call.name:
                    continue
                pieces.append(_slice(part, done, match.start() + (match[0] == "%%")))
                done = match.end()
                if match[0] != "%%":
                    stars = [next(operands, None) for _ in range(match[0].count("*"))]
                    operand = next(operands, Operand(unknown()))
                    pieces.append(
                        _converted(match, operand._replace(value=unknown()) if stars else operand)
                    )
            pieces.append(_slice(part, done, len(text) - waiting))
        for piece in pieces:
            operand = piece if isinstance(piece, Operand) else Operand(String((piece,)))
            result = machine.concatenated(Operand(result), operand)
    return result


def _slice(part: Written | str, start: int, end: int) -> Part:
    if isinstance(part, str):
        return part[start:end]
    return part._replace(start=part.start + start, end=part.start + end)


def _converted(match: re.Match[str], operand: Operand) -> Operand:
    value, flags, letter = operand.value, match[1] or "", match[2] or "s"
    if not isinstance(value, int | float) or letter not in "diuxXocfFeEgG" or len(flags) > 5:
        return operand
    try:
        return Operand(String((f"%{flags}{letter}" % value,)))
    except (TypeError, ValueError, OverflowError):
        return operand._replace(value=unknown())


def _write_text(call: Invocation, text: Value, *, append: bool = False) -> Value:
    """Into the buffer that the first operand points at. Text further in is appended."""
    machine, target = call.machine, call[0]
    if isinstance(target, String) and (place := call.operand(0).place):  # a pointer that walks on
        append = True
    else:
        place = machine.whole_target(target)
        append = append or (
            isinstance(target, Pointer) and place != target.place and not is_null(target.place[-1])
        )
    if append:
        held = machine.load(place)
        is_empty = isinstance(held, Record) and is_null(machine.field(held, 0))
        text = text if is_empty else machine.concatenated(Operand(held), Operand(text))
    for option in alternatives(text):
        call.session.note_string(machine.string(option))
    machine.store(place, text)
    return unknown("length")


def _text_operand(call: Invocation, index: int) -> Value:
    return call.machine.concatenated(Operand(String()), call.operand(index))


def _allocating_print(call: Invocation) -> Value:
    call.give(0, formatted(call, 1))
    return unknown("length")


def _compare(call: Invocation) -> Value:
    def compare(one: Value) -> Value:
        texts = [text.known if isinstance(text, String) else None for text in (one, call.string(1))]
        return unknown("strcmp") if None in texts else int(texts[0] != texts[1])

    return call.machine.state.map(call.machine.as_string(call[0]), compare)


def _read_into(call: Invocation, target: int, file: Value) -> Value:
    machine, operand = call.machine, call.operand(target)
    place = machine.whole_target(operand.value)
    if operand.place and operand.type and operand.type.name in STRING_TYPES:
        place = operand.place
    if is_contents(file):
        machine.store(place, file)
    else:
        machine.forget_elements(place)
        machine.scramble(place)
    return unknown("length")


def _open(call: Invocation) -> Value:
    return call.machine.state.map(
        call.machine.as_string(call[0]), lambda name: contents_of(call.machine.string(name))
    )


def _open_through_pointer(call: Invocation) -> Value:
    if len(call) < 3:
        return _open(call)
    call.give(0, contents_of(call.string(1)))
    return 0


# Memory


def _allocate(call: Invocation, rest: Value = None) -> Value:
    place = call.machine.temporary(Record({}, unknown() if rest is None else rest), None)
    return Pointer((*place, 0), None)


def _set_memory(call: Invocation) -> Value:
    machine = call.machine
    place = machine.whole_target(call[0])
    held = machine.load(place)
    is_start = isinstance(call[0], Pointer) and (
        place == call[0].place or is_null(call[0].place[-1])
    )
    rest = 0 if is_null(call[1]) and is_start else unknown()
    machine.store(place, Record({}, rest, held.length) if isinstance(held, Record) else unknown())
    return call[0]


def _copy_memory(call: Invocation) -> Value:
    machine = call.machine
    if isinstance(call[1], Pointer) and (node := call.operand(1).node):
        machine.touch(call[1].place, node)
    if isinstance(source := machine.as_string(call[1]), String):
        return _write_text(call, source)
    machine.scramble(machine.whole_target(call[0]), keep_handles=False)
    return call[0]


def _count(call: Invocation) -> Operand:
    length = length_of(call.operand(0).type)
    return Operand(unknown() if length is None else length, n.SIZE)


def _swap(call: Invocation) -> Value:
    one, other = call.operand(0), call.receiver or call.operand(1)
    call.machine.assign(one, other.value)
    call.machine.assign(other, one.value)
    return 0


def _fill_range(call: Invocation) -> Value:
    call.machine.forget_elements(call.machine.whole_target(call[0]))
    return 0


def _start_arguments(call: Invocation) -> Value:
    extra = call.machine.frame.extra_arguments
    call.machine.assign(call.operand(0), Pointer((*call.machine.temporary(extra, None), 0), None))
    return 0


def _next_argument(call: Invocation) -> Value:
    machine, cursor = call.machine, call[0]
    if not isinstance(cursor, Pointer):
        return unknown()
    machine.assign(call.operand(0), machine.offset(cursor, 1))
    return machine.load(cursor.place)


# Numbers


def _extreme(call: Invocation) -> Operand:
    one, other = call.operand(0), call.operand(1)
    value = operate(call.machine.state, call.name.lower(), one.value, other.value)
    return Operand(value, arithmetic_type(one.type, other.type))


def _ceil(call: Invocation) -> Operand:
    """`ceil((float)n / 64)` is how many hosts round up. With no float it rounds down."""
    machine, node = call.machine, call.operand(0).node
    node = node and _without_floats(node)
    if isinstance(call[0], HostValue | Formula) and isinstance(node, n.Binary):
        if node.operator == "/" and not any(map(_has_effect, n.walk(node))):
            sides = [machine.evaluate(_without_floats(it)) for it in node[1:]]
            if not any(is_float(it.type) for it in sides):
                dividend, divisor = (number_of(it.value) for it in sides)
                is_whole = isinstance(call[0], Formula)
                if quotient := call[0] if is_whole else divide_up(dividend, divisor):
                    return Operand(quotient, n.SIZE)
    return _real(call, math.ceil)


def _has_effect(node: object) -> bool:
    return isinstance(node, n.Assignment) or getattr(node, "operator", "").endswith(("++", "--"))


def _without_floats(node: n.Expression) -> n.Expression:
    """The integer in `(float)n`, `1.0 * n` or `64.0`."""
    if isinstance(node, n.Construct) and len(node.arguments) == 1 and is_float(node.type):
        return _without_floats(node.arguments[0])
    if isinstance(node, n.Constant) and isinstance(node.value, float) and node.value.is_integer():
        return n.Constant(int(node.value), n.SIZE)
    if isinstance(node, n.Binary) and node.operator == "*":
        return n.Binary("*", *(_without_floats(it) for it in node[1:]))
    return node


def _real(call: Invocation, function: Callable[..., float]) -> Operand:
    values = [operand.value for operand in call.operands]
    try:
        result: Value = (
            float(function(*values))
            if all(isinstance(v, int | float) for v in values)
            else unknown()
        )
    except (ArithmeticError, TypeError, ValueError):
        result = unknown()
    return Operand(
        result, n.Type("double") if call.name[-1] != "f" and call.written.scope != "std" else None
    )


def _identity(call: Invocation) -> Operand:
    return call.operand(0)


def _to_string(call: Invocation) -> Operand:
    value = call[0]
    return Operand(
        String((f"{value:f}",)) if isinstance(value, float) else _text_operand(call, 0), _STRING
    )


_FUNCTIONS: dict[str, Callable[[Invocation], Value]] = {
    "sprintf": lambda call: _write_text(
        call, formatted(call, 1 + (call.name == "sprintf_s" and not isinstance(call[1], String)))
    ),
    **dict.fromkeys(("snprintf", "_snprintf"), lambda call: _write_text(call, formatted(call, 2))),
    "asprintf": _allocating_print,
    **dict.fromkeys(("format", "strdup_printf"), lambda call: Operand(formatted(call, 0), _STRING)),
    **dict.fromkeys(
        ("strcpy", "strncpy", "strlcpy"),
        lambda call: _write_text(call, _text_operand(call, -1 if call.name.endswith("_s") else 1)),
    ),
    **dict.fromkeys(
        ("strcat", "strncat", "strlcat"),
        lambda call: _write_text(
            call, _text_operand(call, -1 if call.name.endswith("_s") else 1), append=True
        ),
    ),
    "strdup": lambda call: call.machine.as_string(call[0]),
    "strcmp": _compare,
    "to_string": _to_string,
    "fopen": _open_through_pointer,
    "fread": lambda call: _read_into(call, 0, call[-1]),
    "fgets": lambda call: _read_into(call, 0, call[-1]),
    "getline": lambda call: _read_into(call, 1, call[0]),
    **dict.fromkeys(
        ("malloc", "alloca", "new", "newa", "aligned_alloc", "_aligned_malloc"), _allocate
    ),
    "calloc": lambda call: _allocate(call, 0),
    "memset": _set_memory,
    **dict.fromkeys(("memcpy", "memmove"), _copy_memory),
    "swap": _swap,
    **dict.fromkeys(("iota", "fill", "fill_n", "generate", "sort"), _fill_range),
    **dict.fromkeys(("size", "_countof", "ARRAY_SIZE", "G_N_ELEMENTS"), _count),
    "va_start": _start_arguments,
    "va_arg": _next_argument,
    "va_end": lambda call: 0,
    **dict.fromkeys(("min", "max", "MIN", "MAX"), _extreme),
    **dict.fromkeys(("ceil", "ceilf"), _ceil),
    **dict.fromkeys(("floor", "floorf"), lambda call: _real(call, math.floor)),
    "pow": lambda call: _real(call, math.pow),
    **dict.fromkeys(("move", "forward", "ref", "cref", "expect", "likely", "unlikely"), _identity),
    "make_pair": lambda call: Record(
        {0: call[0], 1: call[1], "first": call[0], "second": call[1]}, 0
    ),
}


# Containers and strings of C++


def call_method(call: Invocation, receiver: Operand) -> Operand | None:
    """None if it is not one of the library's."""
    machine, name, value = call.machine, call.name, receiver.value
    kind = receiver.type.name if receiver.type else ""
    place = receiver.place or machine.temporary(value, receiver.type)
    if kind in SMART_POINTERS and name in ("get", "reset"):
        if name == "reset":
            machine.store(place, call.get(0, 0))
        return Operand(value, n.Type("*", element_type(receiver.type)))
    if "fstream" in kind and name == "open":
        return machine.assign(receiver, _open(call))
    if kind in STRING_TYPES or any(isinstance(option, String) for option in alternatives(value)):
        return _string_method(call, receiver._replace(place=place))
    if kind in ("vector", "[]", "cl::Sources", "initializer_list") or (
        not kind and isinstance(value, Record)
    ):
        return _sequence_method(call, receiver, place)
    if kind.endswith("map") and name == "at":
        key = call.string(0).known if isinstance(call[0], String) else None
        entry = (*place, key or (call[0] if isinstance(call[0], int) else unknown()))
        return Operand(machine.load(entry), None, entry)
    if isinstance(value, NDRange) and name in ("size", "dimensions"):
        return Operand(len(value.sizes) if name == "dimensions" else unknown())
    return None


def _string_method(call: Invocation, receiver: Operand) -> Operand:
    machine, name, value = call.machine, call.name, receiver.value
    assert receiver.place
    match name:
        case "str" | "assign" if call.operands:
            return machine.assign(receiver, _text_operand(call, 0))
        case "c_str" | "str" | "rdbuf":
            return Operand(value, _STRING if name == "str" else n.Type("*", n.CHAR))
        case "data" | "begin":
            return Operand(Pointer((*receiver.place, 0), n.CHAR), n.Type("*", n.CHAR))
        case "append" | "push_back" if len(call) == 1:
            return machine.assign(receiver, machine.concatenated(receiver, call.operand(0)))
        case "clear":
            return machine.assign(receiver, String())
        case "read":
            return Operand(_read_into(call, 0, value))
        case "size" | "length":
            known = value.known if isinstance(value, String) else None
            return Operand(
                machine.field(number_of(value), "size()")
                if known is None
                else len(known.encode("utf-8", "replace")),
                n.SIZE,
            )
        case "insert" if is_null(call[0]) and len(call) == 2:
            return machine.assign(receiver, machine.concatenated(call.operand(1), receiver))
        case "insert" | "replace" | "erase" | "append":
            call.session.note_string(machine.string(value))
            return machine.assign(
                receiver, joined(machine.string(value), String((Hole("a change"),)))
            )
    return Operand(unknown(name))


def _sequence_method(call: Invocation, receiver: Operand, place: Place) -> Operand | None:
    machine, name, element = call.machine, call.name, element_type(receiver.type)
    held = machine.load(place)
    length = held.length if isinstance(held, Record) else None
    if length is None:
        length = number_of(machine.field(held.rest if isinstance(held, Record) else held, "size()"))
    fields = held.fields if isinstance(held, Record) else {}
    match name:
        case "size":
            return Operand(unknown() if length is None else length, n.SIZE)
        case "empty":
            return Operand(operate(machine.state, "==", length, 0), n.BOOL)
        case "data" | "begin" | "cbegin" | "end" | "cend":
            index = (unknown() if length is None else length) if name.endswith("end") else 0
            return Operand(
                Pointer((*place, index), element, machine.text_of(receiver.node)),
                n.Type("*", element),
            )
        case "at" | "front" | "back":
            at = (
                call[0]
                if name == "at"
                else 0
                if name == "front"
                else operate(machine.state, "-", length, 1)
            )
            item = (*place, at if isinstance(at, int) else unknown())
            return Operand(machine.load(item), element, item)
        case "push_back" | "emplace_back":
            added = (
                machine.converted(call.operand(0), element)
                if len(call) == 1
                else Record(dict(enumerate(o.value for o in call.operands)), 0)
            )
            if isinstance(added, String):
                call.session.note_string(added)
            is_known = isinstance(length, int) and length < 1000
            if not is_known:
                machine.escape(call.operand(0), may_assign=False)
            longer = number_of(operate(machine.state, "+", length, 1))
            machine.store(
                place, Record(fields | {length: added} if is_known else {}, unknown(), longer)
            )
        case "resize" | "assign" | "clear":
            new = 0 if name == "clear" else number_of(call[0])
            machine.store(place, Record({}, unknown(), new))
        case "reserve":
            pass
        case _:
            return None
    return Operand(0)

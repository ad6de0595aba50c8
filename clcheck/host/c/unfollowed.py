"""Calls whose bodies are not evaluated: all that they may have done is taken as done."""

import re
from collections.abc import Sequence

from clcheck.host.c import library, wrappers
from clcheck.host.c import nodes as n
from clcheck.host.c.invocation import Invocation
from clcheck.host.c.marks import role_of
from clcheck.host.c.source import Item
from clcheck.host.c.strings import String
from clcheck.host.c.values import Operand, Pointer, Variable, is_null, is_symbolic, unknown
from clcheck.project.host_numbers import show
from clcheck.project.launches import HostValue
from clcheck.project.tracker import KernelObject

_RELEASES_KERNEL = re.compile("(?i)(?:release|retain|free|destroy)_?(?:cl_?)?kernel")
_PRINTS_NUMBER = re.compile("(?i)to_?str(?:ing)?$")
_MAKES_ANEW = re.compile(
    "(?i)alloc|new|create|make|next|rand|read|pop|open|dup|copy|acquire|buffer|mem|scan|time"
)
_OPENS_FILES = frozenset(("fopen", "fopen_s", "ifstream", "fstream"))


def call_unfollowed(call: Invocation, is_statement: bool, items: Sequence[Item] = ()) -> Operand:
    """`items` are the function's definitions, if the host has any."""
    machine, name = call.machine, call.name
    _note_options(call)
    if _PRINTS_NUMBER.search(name) and len(call) == 1 and isinstance(call[0], int):
        if call.operand(0).type != n.BOOL:
            return Operand(machine.as_text(call.operand(0)), n.Type("string"))
    macros = machine.frame.unit.macros
    if ((macro := macros.find(name)) and macros.is_check(macro)) or _RELEASES_KERNEL.search(name):
        return Operand(unknown(f"{name}(...)"))
    files = files_read(call, items)
    _note_kernels(call)
    _forget_effects(call, is_statement, items)
    if len(files) == 1:
        return Operand(_read(call, library.contents_of(files[0])))
    values = [each.value for each in (call.receiver, *call.operands) if each]
    are_numbers = all(isinstance(value, int) or is_symbolic(value) for value in values)
    is_query = not is_statement and not role_of(name) and not _MAKES_ANEW.search(name)
    if is_query and are_numbers and any(map(is_symbolic, values)):
        # Two tests such as `is_contiguous(tensor)` are taken to agree.
        shown = f"{name}({', '.join(map(show, values))})"
        return Operand(HostValue(shown[:60], repr(values)[:2000]))
    return Operand(unknown(f"{name}(...)"))


def files_read(call: Invocation, items: Sequence[Item]) -> list[String]:
    """The operands that name a kernel's file, or any file if the function opens one."""
    opens = any(item.words & _OPENS_FILES for item in items)
    return [
        text
        for text in call.texts()
        if text.kernel_file() or library.is_contents(text) or (opens and text.file_name())
    ]


def _read(call: Invocation, contents: String) -> String:
    """A function that is given a kernel's file returns its text, or stores it."""
    for value, type, place, _ in call.operands:
        if isinstance(value, Pointer) and value.type == n.Type("*", n.CHAR):
            call.machine.store(value.place, contents)
        elif type and type.name == "string" and place and value == String():
            call.machine.store(place, contents)
    return contents


def _note_options(call: Invocation) -> None:
    texts = call.texts()
    for text in texts:
        call.session.note_string(text)
    if wrappers.seems_to_build(call):
        wrappers.program_of(call, texts)
    elif any("-D" in text.value for text in texts):
        for index in [at for at in range(len(call)) if "%" in call.string(at).value][:1]:
            call.session.note_string(call.machine.string(library.formatted(call, index)))


def _note_kernels(call: Invocation) -> None:
    """It may put a kernel into a table, such as a hash table."""
    machine = call.machine
    for operand in () if call.session.is_trial else call.operands:
        pointed = machine.state.store.get(operand.value) if is_symbolic(operand.value) else None
        handles = machine.reachable_handles(operand.value if pointed is None else pointed)
        kernels = [handle for handle in handles if isinstance(handle, KernelObject)]
        if len(kernels) == 1:
            place = machine.frame.code.span(call.written.at)
            call.session.handed_over.setdefault(place, set()).update(kernels)


def _forget_effects(call: Invocation, is_statement: bool, items: Sequence[Item]) -> None:
    machine, unit = call.machine, call.machine.frame.unit
    if not items or any(map(unit.roles, items)):
        call.session.not_understood([call.name])
    takes_references = call.name.isupper() or unit.cplusplus
    for operand in call.operands:
        # A variable that is 0 or empty may be waiting for a result.
        is_result = is_statement or is_null(operand.value) or operand.value == String()
        machine.escape(operand, may_assign=is_result and takes_references)
    if call.receiver:
        machine.escape(call.receiver, may_assign=is_statement)
    for root in list(machine.state.store) if items else ():
        if isinstance(root, Variable) and root.is_shared:
            if any(root.name in item.words for item in items):
                machine.scramble((root,))

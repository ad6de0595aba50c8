"""Chooses the functions and variables of a file to evaluate, and in which order."""

import re
from contextlib import suppress
from typing import NamedTuple

from clcheck.host.c import nodes as n
from clcheck.host.c.calls import Evaluator
from clcheck.host.c.launching import note_unlaunched
from clcheck.host.c.machine import Exhausted, Frame
from clcheck.host.c.session import CHostState
from clcheck.host.c.source import Item
from clcheck.host.c.unit import Definition, Unit
from clcheck.host.c.values import Operand, Variable
from clcheck.project.kernel_text import has_kernel
from clcheck.project.launches import HostValue

# Evaluation is bounded by the size of the file, whatever its loops and recursion.
_STEPS_FOR_ANY_FILE = 300_000
_STEPS_PER_CHARACTER = 1
_LAUNCH = re.compile(r"\b\w*[Ee]nqueue(?:NDRangeKernel|Task|Args)\b")
_ORDER = ("build", "kernel", "argument", "launch", "options")


class _Root(NamedTuple):
    definition: Definition
    name: str  # empty for a variable
    owner: str = ""  # the class of a method


def evaluate_file(unit: Unit, session: CHostState) -> None:
    """A function that has run as part of its caller needs no run of its own."""
    roots = [root for item in unit.items for root in _roots_in(item, unit, session)]
    called = {name for root in roots for name in root.definition.calls() if name != root.name}

    def order(root: _Root) -> tuple[bool, bool, bool, int]:
        """Variables first, then callers before callees, and creation before launches."""
        roles = root.definition.roles()
        rank = min((_ORDER.index(role) for role in roles if role in _ORDER), default=len(_ORDER))
        return bool(root.name), root.name in called, "launch" in roles, rank

    steps = _STEPS_FOR_ANY_FILE + _STEPS_PER_CHARACTER * len(unit.main.text)
    has_main = any(root.name == "main" for root in roots)
    for root in sorted(roots, key=order):
        if root.name and session.runs[root.definition.node]:
            session.has_gaps |= not has_main and _has_other_callers(root)
            continue
        machine = Evaluator(session, Frame(root.definition))
        own = _STEPS_FOR_ANY_FILE + _STEPS_PER_CHARACTER * len(root.definition.item.text)
        allowed = machine.steps_left = min(steps // 2, own)
        try:
            _run(machine, root)
        except (Exhausted, RecursionError):
            session.has_gaps = True
            session.given_up.add(root.definition.item)
            if not session.launch_lines:  # a large generator of code, which repays no more work
                steps = min(steps, allowed + _STEPS_FOR_ANY_FILE)
        steps -= allowed - machine.steps_left
    _run_fragment(unit, session, steps // 2)
    _count_lost_launches(unit, session)
    left_out = (unit.main.bare[slice(*part)] for part in unit.undecided_parts())
    session.has_gaps |= any(_LAUNCH.search(text) for text in left_out)


def _count_lost_launches(unit: Unit, session: CHostState) -> None:
    """Those in code that was not understood, or not finished, are at least counted."""
    source, tracker = unit.main, session.tracker
    for item in (item for item in unit.items if item in session.given_up):
        for call in _LAUNCH.finditer(source.bare, item.start, item.end):
            span = source.span(*call.span())
            if span.line not in session.launch_lines:
                tracker.enqueue(None, tracker.kernel(None, "", fresh=False), None, None, span)


def _run_fragment(unit: Unit, session: CHostState, steps: int) -> None:
    """A file that is included inside a function has statements between its declarations."""
    if any(item.is_function for item in unit.items) or not any(map(_holds_kernel, unit.items)):
        return
    with suppress(Exhausted, RecursionError):
        definitions = [definition for item in unit.items for definition in unit.parsed(item)]
        if any(isinstance(definition.node, n.Expression) for definition in definitions):
            machine = Evaluator(session, Frame(definitions[0]))
            machine.steps_left, scopes = steps, machine.frame.scopes
            for definition in definitions:
                machine.frame = Frame(definition)
                machine.frame.scopes = scopes
                machine.run([definition.node])


def _holds_kernel(item: Item) -> bool:
    return has_kernel(item.source.written_text(item.start, item.end))


def _roots_in(item: Item, unit: Unit, session: CHostState) -> list[_Root]:
    holds_kernel = _holds_kernel(item)
    if not holds_kernel and unit.roles(item).isdisjoint(_ORDER):
        return []
    try:
        definitions = unit.parsed(item)
    except RecursionError:
        session.has_gaps = True
        session.given_up.add(item)
        return []
    roots = []
    for definition in definitions:
        node = definition.node
        if isinstance(node, n.Function):
            roots.append(_Root(definition, node.name.name, node.name.scope))
        elif isinstance(node, n.Declaration) and node.value:
            roots.append(_Root(definition, ""))
        elif isinstance(node, n.Opaque):
            session.has_gaps = True
            session.given_up.add(item)
        elif isinstance(node, n.Struct):
            for member in node.members:
                inner = definition._replace(node=member)
                if isinstance(member, n.Function) and (holds_kernel or inner.roles()):
                    roots.append(_Root(inner, member.name.name, node.name))
                elif isinstance(member, n.Declaration) and member.value and holds_kernel:
                    roots.append(_Root(inner, ""))
    return roots


def _has_other_callers(root: _Root) -> bool:
    """Whether a function that launches may also be called with other values than were seen."""
    item = root.definition.item
    if "launch" not in root.definition.roles():
        return False
    is_static = re.search(r"\bstatic\b", item.text.partition("(")[0]) and not root.owner
    return not is_static or bool(re.search(rf"{re.escape(root.name)}\s*[,;)}}]", item.source.bare))


def _run(machine: Evaluator, root: _Root) -> None:
    node, frame, session = root.definition.node, machine.frame, machine.session
    if isinstance(node, n.Declaration):
        machine.static_variable(root.definition, node)
    if not isinstance(node, n.Function):
        return
    if root.owner:
        frame.this = Operand(None, n.Type(root.owner), (HostValue("this", root.owner),))
        machine.bind_class_template(frame.this.type)
    machine.bind_template(node.template, ())
    frame.scopes.append({})
    for parameter in node.parameters:
        variable = Variable(parameter.name, machine.parameter_type(parameter))
        frame.scopes[-1][parameter.name] = variable
        session.kept.note_parameter(variable)
    session.runs[node] += 1
    session.start_function()
    with session.tracker.branch():
        machine.run_body(node)
        note_unlaunched(machine)
    session.kept.note(machine.state, root.definition.code.text[slice(*node.extent)])

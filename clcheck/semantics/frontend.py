"""From a program's tokens to its typed tree, reading each header once in a run.

The runs of tokens are read in *sections*: as few runs as end with a whole top-level item. A section
is remembered with the program-scope names that it read and those that it declared. Another program
that comes to the same runs, with those names meaning the same, takes the section as it is.
"""

from collections.abc import Container, Iterable
from itertools import chain
from typing import Any

from msgspec import Struct, field

from clcheck.errors import ClcheckError
from clcheck.findings import Finding
from clcheck.project.dialect import Dialect
from clcheck.semantics.actions import Actions
from clcheck.semantics.reader import Reader
from clcheck.semantics.scopes import Pragmas
from clcheck.semantics.tree import Definition, Expr, Function, Variable
from clcheck.semantics.unit import Section, Unit
from clcheck.syntax.expander import Expander
from clcheck.syntax.memo import Reads, remember
from clcheck.syntax.source import SourceFiles
from clcheck.syntax.stream import Stream, TokenRun


class _Remembered(Struct, eq=False):
    section: Section
    runs: list[TokenRun]
    dialect: Dialect
    pragmas: tuple[Pragmas, Pragmas]  # before and after
    reads: Reads
    declared: dict[str, Any]
    findings: list[tuple[str | None, Finding]]  # each with the cause that is said only once
    forgiven: set[str]
    functions: dict[str, Function] = field(default_factory=dict)
    kernels: list[Function] = field(default_factory=list)


def analyse(stream: Stream, dialect: Dialect, reader: Reader | None = None) -> Unit:
    """The language server brings a `reader` of its own, which notes more than the rules need."""
    reader = reader or Reader(Actions(dialect, stream), stream)
    actions = reader.actions
    unit = Unit(dialect, stream, names=actions.names, findings=list(stream.findings))
    runs, number = stream.runs, 0
    causes: set[str] = set()  # of findings so far, and names that a syntax error may have hidden
    while number < len(runs):
        known: _Remembered
        for known in runs[number].parsed:
            if (
                known.dialect is dialect
                and known.pragmas[0] == actions.pragmas
                and known.runs == runs[number : number + len(known.runs)]
                and known.reads.hold_in(actions.names)
            ):
                actions.names.update(known.declared)
                actions.pragmas = known.pragmas[1]
                break
        else:
            known = _read_section(reader, actions, number)
        number += len(known.runs)
        unit.sections.append(known.section)
        unit.definitions += known.section.definitions
        unit.functions.update(known.functions)
        unit.kernels += known.kernels
        if known.findings or known.forgiven:
            incomplete = stream.incomplete_from is not None and number > stream.incomplete_from
            unit.findings += _worth_saying(known.findings, causes, incomplete)
            causes |= known.forgiven
    return unit


def _worth_saying(
    findings: list[tuple[str | None, Finding]], causes: set[str], incomplete: bool
) -> Iterable[Finding]:
    """Report each cause, such as an undeclared name, once; and no error after a missing include."""
    for cause, finding in findings:
        if incomplete and (cause or finding.severity == "error"):
            continue  # the text that is missing might make it right
        if cause not in causes:
            yield finding
        if cause:
            causes.add(cause)


def _read_section(reader: Reader, actions: Actions, first: int) -> _Remembered:
    stream, before = actions.stream, actions.pragmas
    actions.begin_section()
    number, finished = first, False
    while not finished and number < len(stream.runs):
        reader.read(number)
        number += 1
        # A struct that is completed later changes, so it must not be shared before that.
        finished = reader.settle() and all(tag.complete for tag in actions.open_tags)
    if not finished and not reader.settle():
        reader.finish()
    runs, hidden = stream.runs[first:number], actions.scopes[0]
    names = actions.names
    keys = {*chain.from_iterable(run.tokens for run in runs), *actions.other_keys}
    found = {key: hidden.get(key, names[key]) for key in names.keys() & keys}
    found = {key: meaning for key, meaning in found.items() if meaning is not None}
    known = _Remembered(
        Section(actions.definitions),
        runs,
        actions.dialect,
        (before, actions.pragmas),
        Reads(found, keys - found.keys()),
        {key: names[key] for key in hidden},
        [(c.name, stream.finding(c.rule, c.problem)) for c in actions.complaints],
        actions.forgiven,
    )
    _note_functions(known, actions.definitions)
    # A suggestion comes from all the names in scope, so it holds for this program alone.
    if finished and not any(c.rule == "undeclared-name" for c in actions.complaints):
        remember(runs[0].parsed, known)
    return known


def _note_functions(known: _Remembered, definitions: list[Definition]) -> None:
    for definition in definitions:
        if isinstance(definition, Function):
            known.functions[definition.prototype.key] = definition
            if definition.is_kernel:
                known.kernels.append(definition)


def parse_expression(
    text: str, unit: Unit, variables: Iterable[Variable] = (), macros: Container[str] = ()
) -> Expr:
    """An expression that is no part of the program, with its names and macros in scope.

    It may also use the `macros` that are left to the host.
    """
    files, stream = SourceFiles(), Stream(unit.stream.path)
    chunk = files.generated(f"void __clcheck(void) {{ {' '.join(text.split())}\n; }}").chunks[0]
    expander = Expander(unit.stream.final_macros, lambda name, _: "0")
    tokens = expander.expand(chunk.traced())[0]
    # Far from the positions of the program's own tokens.
    stream.runs.append(TokenRun(1 << 60, tokens, chunk, expander, Reads({}, set())))
    actions = Actions(unit.dialect, stream)
    actions.names.update(unit.names)
    actions.names.update((variable.name, variable) for variable in variables)
    uses = [
        (variable, variable.uses)
        for variable in actions.names.values()
        if type(variable) is Variable
    ]
    reader = Reader(actions, stream)
    reader.read(0)
    finished = reader.settle()
    for variable, count in uses:
        variable.uses = count
    if complaints := [it for it in actions.complaints if it.name not in macros]:
        raise ClcheckError(complaints[0].problem.message)
    if finished and len(actions.definitions) == 1 and not expander.findings:
        function = actions.definitions[0]
        if isinstance(function, Function) and len(function.body.statements) == 1:
            if isinstance(expr := function.body.statements[0], Expr):
                return expr
    raise ClcheckError("expected one expression")

"""Build errors in the branches that a host selects in only some of its builds.

A host may pass `-D USE_TEXTURE` on some devices, or one of five values of `PRECISION`. An error
lasts longest in a branch that its author seldom builds. The configuration lists such macros in
`switches`, and here the front end reads the program once for each of their other settings.
"""

import re

from clcheck.catalogue import Selection
from clcheck.checks.grouping import MOST_NOTES
from clcheck.engine.outcome import Outcome, inputs_of
from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.findings import Finding, Note, Span
from clcheck.host.options import is_symbol
from clcheck.project.options import combine
from clcheck.project.program import PLACEHOLDER, Options, Program
from clcheck.semantics.unit import Unit
from clcheck.syntax.limits import LimitExceeded
from clcheck.syntax.stream import Stream

MOST_SETTINGS = 24  # of one program
# A setting that brings one of these is not meant for this program, or not by itself.
_MISFITS = ("error-directive", "missing-include", "macro-redefined", "redefinition")
# A macro or a file that the host adds with the setting may supply what these ask for.
_LACKS = ("undefined-macro", "undeclared-name", "newer-version", "half-without-extension")


def other_settings(stream: Stream, program: Program, name: str) -> list[str]:
    """The values that a macro is compared with, or one that switches a flag on."""
    given = dict(program.options.defines)
    if name not in stream.tested_macros or not is_symbol(given.get(name, PLACEHOLDER)):
        return []
    conditions = "\n".join(
        chunk.text
        for file in stream.files.values()
        if file.mentions(name)
        for chunk in file.chunks
        if chunk.directive in ("if", "elif")
    )
    values = re.findall(rf"(?<!\w){re.escape(name)}[\s)]*[=!]=[\s(]*(\d+)\b", conditions)
    if values or name in stream.final_macros:
        return list(dict.fromkeys(values))
    # What only `#ifdef` tests may stand for anything in the code, such as a function.
    is_number = name in re.findall(r"\w+", re.sub(r"defined[\s(]+\w+", "", conditions))
    return ["1" if is_number else PLACEHOLDER + name]


def check_switches(session: Session, program: Program, selection: Selection) -> Outcome:
    """It changes one switch at a time, since two may exclude each other."""
    outcome = Outcome([], [], [], {})
    if (usual := _parse(session, program)) is None:
        return outcome
    settings = [
        (name, value)
        for name in program.options.switches
        for value in other_settings(usual.stream, program, name)
    ]
    said = {(item.span, item.rule) for item in usual.findings}
    for name, value in settings[:MOST_SETTINGS]:
        options = combine(program.options, Options(((name, value),)))
        if unit := _parse(session, program._replace(options=options)):
            outcome.inputs.update(inputs_of(unit.stream))
            errors = [item for item in _new_errors(unit, said) if selection.enables(item.rule)]
            said.update((item.span, item.rule) for item in errors)
            if errors:
                option = name if is_symbol(value) else f"{name}={value}"
                outcome.findings.append(_as_one(errors, option))
    return outcome


def _parse(session: Session, program: Program) -> Unit | None:
    try:
        return session.parse(program)
    except (ClcheckError, LimitExceeded):
        return None


def _new_errors(unit: Unit, said: set[tuple[Span, str]]) -> list[Finding]:
    new = [item for item in unit.findings if (item.span, item.rule) not in said]
    if any(item.rule in _MISFITS for item in new):
        return []
    return [item for item in new if item.severity == "error" and item.rule not in _LACKS]


def _as_one(errors: list[Finding], option: str) -> Finding:
    """A warning, since the host may never make this build."""
    first, *others = errors
    places = {item.span: item.message for item in others if item.span != first.span}
    notes = [Note(message, span) for span, message in places.items()][:MOST_NOTES]
    return first._replace(
        severity="warning",
        message=f"with `-D {option}`, this does not build: {first.message}",
        notes=(*first.notes, *notes),
        fix=None,
    )

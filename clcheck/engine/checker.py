"""Runs the selected rules over one program."""

import os
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from clcheck import catalogue
from clcheck.catalogue import Selection
from clcheck.checks.grouping import one_for_each_cause
from clcheck.checks.registry import RULES, Context, Rule
from clcheck.engine.outcome import Outcome, digest_of_file, inputs_of
from clcheck.engine.session import Session
from clcheck.engine.traces import check_traces
from clcheck.errors import ClcheckError
from clcheck.findings import Finding, Span
from clcheck.project.launches import HostUse
from clcheck.project.program import Program
from clcheck.project.targets import load_target, profile_path
from clcheck.result import CheckedLaunch, Kernel
from clcheck.semantics.tree import Definition
from clcheck.semantics.unit import Section, Unit
from clcheck.syntax.limits import LimitExceeded

Rules = dict[object, list[Rule]]  # by what they run on
Sequel = Callable[[Context], list[Finding]]  # more work on a program, after the rules

_SHORT_FILE = 4_000  # characters


@cache
def _load_rules(package: str = "clcheck.checks") -> None:
    for file in sorted(os.listdir(import_module(package).__path__[0])):
        if file.endswith(".py") and file != "__init__.py":
            import_module(f"{package}.{file[:-3]}")
        elif file in catalogue.FAMILIES and file != "launch":
            _load_rules(f"{package}.{file}")


@cache
def selected_rules(selection: Selection, with_host: bool = False) -> Rules:
    _load_rules()
    if with_host:
        _load_rules("clcheck.checks.launch")
    rules: Rules = defaultdict(list)
    for rule in sorted(RULES, key=lambda rule: rule.name):
        if selection.enables(rule.name):
            for key in rule.on:
                rules[key].append(rule)
    return dict(rules)


def check_program(
    session: Session, program: Program, selection: Selection, then: Sequel | None = None
) -> Outcome:
    """Whatever goes wrong here is this program's alone, and is reported as a finding."""
    outcome = Outcome([], [], [source.path for source in program.sources], {})
    for name in program.targets:
        target = load_target(name)
        outcome.inputs[profile_path(name)] = digest_of_file(profile_path(name))
        found: list[Finding] = []
        try:
            context = Context(program, target, session.parse(program, target))
            found += [f for f in context.unit.findings if selection.enables(f.rule)]
            if program.host == HostUse():
                _run_rules(context, selection, found, session)
            else:
                launches = _run_with_host(context, selection, found, session)
                outcome = outcome._replace(launches=_worse(outcome.launches, launches))
            found += then(context) if then else ()
            if selection.contracts:
                from clcheck.engine.contracts import add_contracts

                add_contracts(context)
            _describe(context, outcome)
            if any(f.rule == "unreadable-file" for f in context.unit.findings):
                outcome = outcome._replace(failed=True)
        except Exception as error:
            found.append(failure_finding(error, program))
            outcome = outcome._replace(failed=True)
        variants = (program.variant,) if program.variant else ()
        targets = (target.name,) if len(program.targets) > 1 else ()
        # Otherwise nothing is copied, and programs share a header's findings.
        if variants or targets:
            found = [f._replace(variants=variants, targets=targets) for f in found]
        outcome.findings.extend(found)
    return outcome


def _run_with_host(
    context: Context, selection: Selection, found: list[Finding], session: Session
) -> list[CheckedLaunch]:
    from clcheck.engine.launches import check_host, in_launched_code, launched_part

    whole, rules = context.unit, selected_rules(selection, with_host=True)
    if context.program.host.recorded:
        context.unit = launched_part(whole, context.program.host)
    _run_rules(context, selection, found, session)
    found[:] = in_launched_code(found, whole, context.unit)

    def apply(key: object, thing: object) -> list[Finding]:
        return [
            finding for rule in rules.get(key, ()) for finding in _apply(rule, [thing], context)
        ]

    found[:], launches = check_host(context, apply, found)
    return launches


def _worse(
    earlier: tuple[CheckedLaunch, ...], launches: list[CheckedLaunch]
) -> tuple[CheckedLaunch, ...]:
    """With several targets, each launch has the worst of its verdicts."""
    order = ("safe", "unknown", "faulty")
    pairs = zip(earlier or launches, launches, strict=True)
    return tuple(max(pair, key=lambda launch: order.index(launch.verdict)) for pair in pairs)


def failure_finding(error: Exception, program: Program) -> Finding:
    span = Span(program.sources[-1].path)
    if isinstance(error, LimitExceeded):
        return catalogue.finding("limit-exceeded", error.span or span, str(error))
    if isinstance(error, ClcheckError):
        return catalogue.finding("unreadable-file", span, str(error))
    if os.environ.get("CLCHECK_DEBUG"):
        raise error
    message = f"clcheck failed on this file, so it is not fully checked: {error!r:.300}"
    help = "please report this; CLCHECK_DEBUG=1 shows the traceback"
    return catalogue.finding("internal-error", span, message, help)


def _describe(context: Context, outcome: Outcome) -> None:
    stream = context.stream
    for kernel in context.unit.kernels:
        span, reason = stream.span(kernel.prototype), context.gave_up.get(kernel.name)
        entry = Kernel(kernel.name, span.path, span.line, context.program.variant, None, reason)
        entry = entry._replace(contract=context.contracts.get(kernel.name))
        if verdict := context.verdicts.get(kernel.name):
            entry = entry._replace(verdict=verdict[0], reason=verdict[1], assumptions=verdict[2])
        if len(context.program.targets) == 1 or entry not in outcome.kernels:
            outcome.kernels.append(entry)
    outcome.files[:] = dict.fromkeys([*outcome.files, *stream.files])
    outcome.inputs.update((path, digest_of_file(path)) for path in context.files_read)
    outcome.inputs.update(inputs_of(stream))


class _Checked(NamedTuple):
    """What the node rules found in a section."""

    findings: list[Finding]
    # Rules that asked about the program around them, and so must run again in the next one.
    again: list[tuple[Definition, Rule, list[Any]]]


def _run_rules(
    context: Context, selection: Selection, found: list[Finding], session: Session
) -> None:
    rules = selected_rules(selection)
    key = (selection, context.target, context.program.requires)
    memo = _memo_keys.setdefault(key, len(_memo_keys))  # a number is quicker to look up
    for section in context.unit.sections:
        checked = section.checked.get(memo)
        if checked is None:
            section.checked[memo] = _check_section(section, rules, context, found)
        else:
            found += checked.findings
            for context.definition, rule, nodes in checked.again:
                found += _apply(rule, nodes, context)
    stored = None
    if session.may_cache and _is_worth_caching(context.unit):
        from clcheck.engine.trace_cache import TraceCache

        stored = TraceCache(session.cache, _identity(context, selection), context.unit)
    found += check_traces(context, rules, memo, stored, session.processes)
    for rule in rules.get(Unit, ()):
        found += _apply(rule, [context.unit], context)


_memo_keys: dict[object, int] = {}


def _is_worth_caching(unit: Unit) -> bool:
    """An edit to the only kernel leaves nothing to use again, and a short file too little."""
    size = sum(len(file.text) for file in unit.stream.sources)
    return len(unit.kernels) > 1 and size >= _SHORT_FILE


def _identity(context: Context, selection: Selection) -> str:
    """A cache key for a program and its settings, which does not change with its text."""
    program = context.program
    sources = [source.path for source in program.sources]
    profiles = [digest_of_file(profile_path(name)) for name in program.targets]
    settings = program._replace(sources=(), host=HostUse(), fallback=None)
    is_launched = bool(program.host.launches)  # tells a program's key from its fallback's
    return repr((settings, sources, is_launched, context.target.name, profiles, selection))


def _check_section(
    section: Section, rules: Rules, context: Context, found: list[Finding]
) -> _Checked:
    checked, stream = _Checked([], []), context.stream
    for definition in section.definitions:
        context.definition = definition
        for key, nodes in (*definition.index.items(), (type(definition), [definition])):
            for rule in rules.get(key, ()):
                asked = stream.questions
                findings = _apply(rule, nodes, context)
                found += findings
                if stream.questions == asked:
                    checked.findings.extend(findings)
                else:
                    checked.again.append((definition, rule, nodes))
    return checked


def _apply(rule: Rule, nodes: list[Any], context: Context) -> list[Finding]:
    check = rule.check
    problems = [problem for node in nodes for problem in check(node, context)]
    if not problems:
        return []
    return [context.stream.finding(rule.name, it) for it in one_for_each_cause(problems)]

"""What the kernel does with a launch's own sizes and arguments. One analysis finds it all."""

from collections.abc import Iterator
from functools import partial

from clcheck.analysis.launches.judgement import LaunchJudge
from clcheck.analysis.launches.outcome import Doubt, Fault, Judgement
from clcheck.checks.launch.calls import AFTER_OTHERS, KernelCall, extent, on_host, open_options
from clcheck.checks.registry import Context, rule
from clcheck.findings import BufferPicture, Finding
from clcheck.project.launches import Buffer, Image, known_sizes
from clcheck.semantics import types as t
from clcheck.semantics.tree import Function
from clcheck.syntax.problems import Problem, Where

RULES = (
    "broken-contract",
    "buffer-access-flags",
    "launch-divergence",
    "launch-out-of-bounds",
    "launch-race",
    "uncovered-elements",
    "unwritten-buffer",
)
_SAME_FAULT = {  # the rule or the family that finds it with no host
    "launch-divergence": "concurrency",
    "launch-out-of-bounds": "out-of-bounds",
    "launch-race": "concurrency",
}


def _judge(ctx: Context) -> LaunchJudge:
    return LaunchJudge(ctx.unit, ctx.program)


def _faults(ctx: Context) -> dict[KernelCall, list[Fault]]:
    return {}


def _report(name: str, call: KernelCall, ctx: Context) -> list[Problem]:
    known = ctx.shared(_faults)
    if call not in known:
        known[call] = list(_analyse(call, ctx))
    faults = [fault for fault in known[call] if fault.rule == name]
    for fault in faults if name == "broken-contract" else ():
        call.explained += _at_its_lines(call, fault, "uninitialized-local", ctx)
    return [_on_host(call, fault) for fault in faults]


for _name in RULES:
    rule(_name, AFTER_OTHERS)(partial(_report, _name))


def _analyse(call: KernelCall, ctx: Context) -> Iterator[Fault]:
    # Where the arguments do not fit the parameters, all else would only follow from that.
    if call.faults or call.launch.error or not call.launch.enqueued:
        return
    unread = ctx.shared(_unread)
    if call.kernel not in unread:
        unread[call.kernel] = _why_unread(call, ctx)
    outcome = Judgement((), unread[call.kernel])
    if not outcome.doubt:
        outcome = ctx.shared(_judge).judge(call.kernel, call.launch)
    doubt = outcome.doubt or _unchecked_launch(call)
    call.doubt = doubt and doubt.reason
    if doubt and doubt.node:
        call.doubt = f"line {ctx.stream.span(doubt.node).line}: {doubt.reason}"
    for fault in outcome.faults:
        call.doubt = fault.problem.message  # which stands if its rule is not selected
        same = _at_its_lines(call, fault, _SAME_FAULT.get(fault.rule), ctx)
        if same := same or _races_in_its_memory(call, fault, ctx):
            call.inherited.append(same[0])
        # Where `i <= n` is the slip, a launch of `n` work-items leaves nothing out.
        elif not (fault.rule == "uncovered-elements" and _is_guard_wrong(call, fault, ctx)):
            yield fault


def _races_in_its_memory(call: KernelCall, fault: Fault, ctx: Context) -> list[Finding]:
    """An unrolled reduction with no barriers races at other steps in a group of another size."""
    if fault.rule != "launch-race" or len(fault.parameters) != 1:
        return []
    return [
        it
        for it in ctx.faults.get(call.kernel, ())
        if it.rule == "lock-step-race" and isinstance(it.picture, BufferPicture)
        if it.picture.buffer == fault.parameters[0].name
    ]


def _is_guard_wrong(call: KernelCall, fault: Fault, ctx: Context) -> bool:
    return bool(_at_its_lines(call, fault, "guard-off-by-one", ctx))


def _unread(ctx: Context) -> dict[Function, Doubt | None]:
    return {}


def _why_unread(call: KernelCall, ctx: Context) -> Doubt | None:
    """Why the kernel that runs may not be the one that was read."""
    options, functions = ctx.shared(open_options), ctx.unit.reachable(call.kernel)
    if ctx.stream.incomplete:
        return Doubt("a file that it includes is missing")
    if not call.all_parameters_known or any(map(options.may_change_code, functions)):
        return Doubt("the host's build options, which are not all known, may change the kernel")
    for parameter in call.parameters:
        type = call.type_of(parameter)
        if t.innermost(type.target if isinstance(type, t.Pointer) else type).is_unknown:
            return Doubt(f"the type of `{parameter.name}` is not known")
    spans = [ctx.stream.span(function) for function in functions]
    for finding in ctx.unit.findings:
        place = finding.span
        is_inside = any(s.path == place.path and s.line <= place.line <= s.end_line for s in spans)
        if is_inside and (finding.severity == "error" or finding.rule == "guessed-condition"):
            return Doubt(f"line {place.line}: {finding.message}")
    return None


def _unchecked_launch(call: KernelCall) -> Doubt | None:
    """What other rules report, if they are selected."""
    required, local = call.kernel.required_size, known_sizes(call.launch.local_size)
    if required and local and (*local, 1, 1)[:3] != required:
        return Doubt("its local size is not the one that the kernel requires")
    return None


def _at_its_lines(call: KernelCall, fault: Fault, kind: str | None, ctx: Context) -> list[Finding]:
    """What a rule or a family has found in the kernel by itself, at the lines of a fault."""
    places = [fault.problem.where, *[where for where, _ in fault.problem.notes]]
    lines = {ctx.stream.span(where)[:2] for where in places}
    return [
        it
        for function in ctx.unit.reachable(call.kernel)
        for it in ctx.faults.get(function, ())
        if kind in (it.rule, it.family)
        if any(span[:2] in lines for span in (it.span, *[note.span for note in it.notes]))
    ]


def _on_host(call: KernelCall, fault: Fault) -> Problem:
    launch, problem = call.launch, fault.problem
    notes: list[tuple[Where | None, str]] = [*problem.notes]
    for parameter in fault.parameters:
        notes.append((parameter, f"parameter `{parameter.name}` is declared here"))
        argument = call.arguments.get(call.parameters.index(parameter))
        if argument and isinstance(argument.value, Buffer | Image):
            notes.append(
                (argument.value.created, f"the memory of `{parameter.name}` is created here")
            )
        elif argument:
            notes.append((argument.span, f"`{parameter.name}` is set here"))
    sizes = f" with a global size of {extent(launch.global_size)}" if launch.global_size else ""
    if launch.local_size and sizes:
        sizes += f" in groups of {extent(launch.local_size)}"
    message = f"in kernel `{call.kernel.name}`{sizes}, {problem.message}"
    placed = on_host(launch.span, (problem.where, fault.here), message, problem.help, notes)
    return placed._replace(severity=problem.severity, picture=problem.picture)

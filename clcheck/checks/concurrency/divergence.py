"""Barriers and collectives that only some work-items reach, and spin locks."""

from collections.abc import Iterator

from clcheck.analysis.concurrency.divergence import Divergence
from clcheck.checks.concurrency.wording import Notes, faults, guesses, who
from clcheck.checks.registry import Context, rule
from clcheck.semantics import tree
from clcheck.symbolic import terms as tm
from clcheck.symbolic.trace import Trace, call_notes
from clcheck.syntax.problems import Problem, Tokens, Where


@rule("divergent-barrier", Trace)
def divergent_barrier(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for found in faults(trace, ctx).divergences:
        if found.argument is None and "barrier" in found.sync.node.name:
            yield _skipped(found, "this barrier")


@rule("divergent-collective", Trace)
def divergent_collective(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for found in faults(trace, ctx).divergences:
        if found.argument is None and "barrier" not in found.sync.node.name:
            yield _skipped(found, f"this call of `{found.sync.node.name}`")


@rule("divergent-argument", Trace)
def divergent_argument(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for found in faults(trace, ctx).divergences:
        if found.argument is not None:
            call, (one, other) = found.sync.node, _work_items(found)
            argument = call.arguments[found.argument]
            yield _problem(
                found,
                argument,
                f"`{call.name}` needs the same arguments from the whole {_team(found)}, but "
                f"`{ctx.stream.text(argument)}` differs between {one} and {other}",
                "compute it from the group id and the kernel's arguments, "
                "not from the work-item's id",
            )


@rule("spin-lock", Trace)
def spin_lock(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for run, poll in faults(trace, ctx).spins:
        loop = run.node
        where = Tokens(loop.start, loop.start)
        if isinstance(loop, tree.Loop) and loop.condition and loop.condition.value is None:
            where = Tokens(loop.condition.start, loop.condition.end)
        yield Problem(
            where,
            f"this loop waits for another work-item to change `{poll.region.name}`, "
            "but a device need not run that work-item meanwhile",
            "use a barrier within a group, a second kernel between groups, "
            "or a compare-and-swap loop that retries the update itself",
            [(poll.node, "it is polled here"), *call_notes(poll.at)],
        )


def _team(found: Divergence) -> str:
    return "sub-group" if found.sync.kind == "sub-group" else "work-group"


def _work_items(found: Divergence) -> list[str]:
    return [who(found.sample.items[i], found.sample.shape) for i in (found.one, found.other)]


def _skipped(found: Divergence, what: str) -> Problem:
    one, other = _work_items(found)
    by_loop = found.test is not None and found.test.mask & tm.COUNTERS
    when = f" in iteration {', '.join(map(str, found.at))}" if by_loop and any(found.at) else ""
    remedy = (
        "give all the same number of iterations, and test the bound inside the loop"
        if by_loop
        else "guard the work before and after it instead, and return only after it"
    )
    message = f"{one} reaches {what}{when} and {other} does not"
    help = f"every work-item of the {_team(found)} must reach it: {remedy}"
    return _problem(found, found.sync.node, message, help)


def _problem(found: Divergence, where: Where, message: str, help: str) -> Problem:
    """It is an error only if it rests on no guess and on no data."""
    sync, sample = found.sync, found.sample
    terms = [*sync.at.guard, *sync.uniform.values()]
    guessed = guesses(sample, terms, groups=any(sample.items[found.one].group))
    notes: Notes = [(found.cause, "this condition differs between them")] if found.cause else []
    severity = "warning" if guessed or sample.trace.kinds_of(terms) & tm.DATA else None
    return Problem(where, message + guessed, help, notes + call_notes(sync.at), severity=severity)

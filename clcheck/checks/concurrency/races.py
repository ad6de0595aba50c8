"""Data races, with a rule for each cause."""

from collections.abc import Iterator

from clcheck.analysis.concurrency.diagnosis import Cause, RaceDiagnosis
from clcheck.checks.concurrency.wording import Notes, RaceStory, faults
from clcheck.checks.registry import Context, rule
from clcheck.symbolic.trace import Trace, call_notes
from clcheck.syntax.problems import Problem, Tokens


def _races(trace: Trace, ctx: Context, cause: Cause) -> list[tuple[RaceDiagnosis, RaceStory]]:
    return [(it, RaceStory(it.race, ctx)) for it in faults(trace, ctx).races if it.cause is cause]


def _barrier_notes(found: RaceDiagnosis) -> Notes:
    notes: Notes = []
    if found.place:
        start = Tokens(found.place.start, found.place.start)
        notes.append((start, "the barrier belongs before this"))
    if found.sync:
        notes.append((found.sync.node, "this does not order the two work-items"))
    return notes


@rule("missing-barrier", Trace)
def missing_barrier(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for found, story in _races(trace, ctx, Cause.NO_BARRIER):
        yield story.problem(
            story.second.node,
            f"{story.clash}, with no barrier between",
            f"put `barrier({story.flag})` between them, where every work-item reaches it",
            _barrier_notes(found),
        )


@rule("lock-step-race", Trace)
def lock_step_race(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for found, story in _races(trace, ctx, Cause.LOCK_STEP):
        yield story.problem(
            story.second.node,
            f"{story.clash}, with no barrier between",
            f"work-items need not run in lock-step: put `barrier({story.flag})` after each step, "
            "outside any `if` on the id",
            _barrier_notes(found),
        )


@rule("wrong-barrier-fence", Trace)
def wrong_barrier_fence(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for found, story in _races(trace, ctx, Cause.WRONG_FENCE):
        assert found.sync
        memory = {1: "local memory", 2: "global memory", 4: "images"}[story.first.region.fence]
        message = f"this barrier does not order {memory}, but {story.clash}"
        yield story.problem(found.sync.node, message, f"add `{story.flag}` to its flags")


@rule("fence-as-barrier", Trace)
def fence_as_barrier(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for found, story in _races(trace, ctx, Cause.FENCE_ALONE):
        assert found.sync
        message = f"`{found.sync.node.name}` does not wait for other work-items, but {story.clash}"
        yield story.problem(found.sync.node, message, f"use `barrier({story.flag})`")


@rule("non-atomic-update", Trace)
def non_atomic_update(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for _, story in _races(trace, ctx, Cause.LOST_UPDATE):
        yield story.problem(
            story.second.node,
            f"{story.one} and {story.other} both update {story.element}, "
            "and one update can be lost",
            "use an atomic function, or let each work-item keep a sum of its own and reduce them",
        )


@rule("race-between-groups", Trace)
def race_between_groups(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for found, story in _races(trace, ctx, Cause.OTHER_GROUP):
        yield story.problem(
            story.second.node,
            story.clash,
            "give each group its own elements, or do the second step in another kernel",
            [(found.sync.node, "a barrier orders one work-group only")] if found.sync else [],
        )


@rule("data-race", Trace)
def data_race(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for _, story in _races(trace, ctx, Cause.SAME_STEP):
        if story.first.kind == story.second.kind:
            message = f"{story.one} and {story.other} write different values to {story.element}"
            help = "give each work-item its own element, or let only one of them write"
        else:
            message = f"{story.clash} at the same time"
            help = f"read into a private variable, then call `barrier({story.flag})`, then write"
        yield story.problem(story.second.node, message, help)


@rule("async-copy-not-awaited", Trace)
def async_copy_not_awaited(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for _, story in _races(trace, ctx, Cause.COPY_IN_FLIGHT):
        yield story.problem(
            story.first.node,
            f"{story.other} {story.also} {story.element} before this copy, "
            f"which {story.does} it, is waited for",
            "pass the copy's event to `wait_group_events` first; a barrier does not finish a copy",
        )
    for copy in faults(trace, ctx).unfinished:
        yield Problem(
            copy.node,
            "the kernel ends without waiting for this copy",
            "keep its event and pass that to `wait_group_events`",
            call_notes(copy.at),
        )

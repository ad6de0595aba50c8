"""Reporting many places with one cause as one finding, with notes."""

from collections.abc import Iterable, Sequence

from clcheck.checks.registry import Context
from clcheck.syntax.problems import Located, Problem, Where

MOST_NOTES = 8


def first_and_rest(
    places: Sequence[Located], ctx: Context, note: str = "and here"
) -> tuple[Located, list[tuple[Where, str]]]:
    """The first of some places, and a note for each of the next few lines that have one."""
    first, *rest = sorted(places, key=lambda place: ctx.stream.order(place.start))
    lines = {ctx.stream.span(first)[:2]: first}
    for place in rest:
        if len(lines) > MOST_NOTES:
            break
        lines.setdefault(ctx.stream.span(place)[:2], place)
    return first, [(place, note) for place in lines.values() if place is not first]


def one_for_each_cause(problems: Iterable[Problem]) -> list[Problem]:
    """The first of a rule's problems with each cause, with a note at the next few."""
    groups: dict[object, dict[Where, Problem]] = {}
    for problem in problems:
        groups.setdefault(problem.cause or object(), {}).setdefault(problem.where, problem)
    found = []
    for first, *rest in (group.values() for group in groups.values()):
        notes = [(it.where, _also(it, first)) for it in rest[:MOST_NOTES]]
        if rest:
            more = f"; likewise in {len(rest)} more place{'s' * (len(rest) > 1)}"
            first = first._replace(message=first.message + more, notes=[*first.notes, *notes])
        found.append(first._replace(cause=None))
    return found


def _also(problem: Problem, first: Problem) -> str:
    return "and here" if problem.message == first.message else problem.message

"""Reporting many places with one cause as one finding, with notes."""

from collections.abc import Sequence

from clcheck.checks.registry import Context
from clcheck.syntax.problems import Located, Where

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

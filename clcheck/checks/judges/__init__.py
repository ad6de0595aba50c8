"""What is wrong at a site, if anything. Loaded only for a program that has sites."""

from collections.abc import Callable, Iterable
from typing import Any

from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.sites import Site
from clcheck.checks.judges import bounds, images, integers, masks, pointers, unwritten
from clcheck.checks.registry import Context
from clcheck.syntax.problems import Problem

_JUDGES: dict[str, Callable[[Any, Frame, Context], Iterable[tuple[str, Problem]]]] = {
    "access": bounds.access,
    "through": bounds.through,
    "transfer": bounds.transfer,
    "cast": pointers.cast,
    "escape": pointers.escape,
    "unwritten": unwritten.reads,
    "shift": integers.shift,
    "division": integers.division,
    "24 bits": integers.narrow_multiplication,
    "abs": integers.unsigned_abs,
    "domain": integers.domain,
    "mask": masks.as_number,
    "top bit": masks.top_bit,
    "image": images.access,
}


def judge(ctx: Context, site: Site, frame: Frame) -> Iterable[tuple[str, Problem]]:
    """Each problem, with the name of its rule."""
    question, subject = site
    ctx.definition = frame.function
    return _JUDGES[question](subject, frame, ctx)

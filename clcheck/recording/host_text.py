"""Adds to recorded launches what only the host's text shows.

A run has the sizes and the values. It cannot see a C host's types, nor that the host uses an array
which a transfer has not yet filled.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

from clcheck.project.launches import Argument, Buffer, Hazard, HostUse, Launch, Scalar

T = TypeVar("T")


def with_host_text(recorded: HostUse, read: Iterable[HostUse]) -> HostUse:
    """`read` is what the readers of hosts found for the same sources."""
    by_kernel: dict[str, list[Launch]] = defaultdict(list)
    hazards: list[Hazard] = []
    for use in read:
        for launch in use.launches:
            by_kernel[launch.kernel] += [launch] * launch.enqueued
        hazards += (hazard for hazard in use.hazards if hazard.kind == "unfinished-transfer")
    launches = tuple(_completed(it, by_kernel[it.kernel]) for it in recorded.launches)
    hosts = {launch.span.path for launch in launches if launch.span}
    ran = (it for it in hazards if it.second.span and it.second.span.path in hosts)
    return recorded._replace(launches=launches, hazards=(*recorded.hazards, *dict.fromkeys(ran)))


def _completed(launch: Launch, candidates: list[Launch]) -> Launch:
    same = [other for other in candidates if _may_be(launch, other)]
    # With no debug information, the one file that launches the kernel is taken to be what ran.
    if not same or len({other.span and other.span.path for other in same}) > 1:
        return launch
    arguments = tuple(
        _argument(own, [other.argument(own.position) for other in same])
        if own is launch.argument(own.position)
        else own
        for own in launch.arguments
    )
    span = launch.span or _agreed(other.span for other in same)
    return launch._replace(arguments=arguments, span=span)


def _may_be(launch: Launch, other: Launch) -> bool:
    if launch.span and other.span:
        on_line = other.span.line <= launch.span.line <= other.span.end_line
        if launch.span.path != other.span.path or not on_line:
            return False
    pairs = list(zip(launch.global_size or (), other.global_size or (), strict=False))
    for own in launch.arguments:
        theirs = other.argument(own.position)
        if theirs and type(theirs.value) is type(own.value):
            pairs.append((getattr(own.value, "size", None), getattr(theirs.value, "size", None)))
    return all(a == b for a, b in pairs if isinstance(a, int) and isinstance(b, int))


def _argument(own: Argument, candidates: list[Argument | None]) -> Argument:
    others = [it for it in candidates if it and type(it.value) is type(own.value)]
    if len(others) < len(candidates):
        return own
    value = own.value
    if isinstance(value, Scalar) and not value.type:
        value = value._replace(
            type=_agreed(it.value.type for it in others if isinstance(it.value, Scalar))
        )
    elif isinstance(value, Buffer):
        buffers = [it.value for it in others if isinstance(it.value, Buffer)]
        if not value.element and (
            held := _agreed((b.element, b.filled, b.overwritten) for b in buffers)
        ):
            element, filled, overwritten = held
            value = (
                value._replace(element=element, filled=filled, overwritten=overwritten)
                if element
                else value
            )
        if not value.read_as and (taken := _agreed((b.read_as, b.read_back) for b in buffers)):
            value = value._replace(read_as=taken[0], read_back=taken[1])
        value = value._replace(created=value.created or _agreed(b.created for b in buffers))
    text = own.text or _agreed(it.text for it in others) or ""
    return own._replace(value=value, text=text, span=own.span or _agreed(it.span for it in others))


def _agreed(values: Iterable[T]) -> T | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None

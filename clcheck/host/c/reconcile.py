"""Weighs each launch against what the file's other functions and paths do with its kernel."""

from collections.abc import Hashable

from clcheck.host.c.session import Session
from clcheck.project.launches import Argument, HostUse, Launch, Scalar


def reconciled(session: Session, uses: dict[Hashable, HostUse]) -> dict[Hashable, HostUse]:
    shared = {(kernel.program, kernel.name) for kernel in session.shared.kernels}
    left: dict[tuple[Hashable, str], set[int | None]] = {}
    for kernel, positions in session.left_set.items():
        left.setdefault((kernel.program, kernel.name), set()).update(positions)
    on_any = left.get((None, ""), set())  # set on a kernel that could not be told
    results = {}
    for program, use in uses.items():
        launches = _without_contradictions(session, program, list(use.launches))
        for index, launch in enumerate(launches):
            key = (program, launch.kernel)
            if key in shared and launch.enqueued:
                others = [other for other in use.launches if other.kernel == launch.kernel]
                launches[index] = _completed(launch, left.get(key, set()) | on_any, others)
        results[program] = use._replace(launches=tuple(dict.fromkeys(launches)))
    return results


def _completed(launch: Launch, left: set[int | None], others: list[Launch]) -> Launch:
    """A kernel keeps its arguments, so another function may have set those that this one lacks."""
    own = {argument.position for argument in launch.arguments}
    elsewhere = {position for position in left if position is not None}
    if own != set(range(len(own))) or not own:  # it does not mean to set them all
        elsewhere.update(argument.position for other in others for argument in other.arguments)
    added = tuple(Argument(position, conditional=True) for position in sorted(elsewhere - own))
    # If even the first is not set in this file, another file sets some.
    is_whole = launch.all_arguments_seen and None not in left and 0 in own | elsewhere
    return launch._replace(arguments=added + launch.arguments, all_arguments_seen=is_whole)


def _without_contradictions(
    session: Session, program: Hashable, launches: list[Launch]
) -> list[Launch]:
    """One condition may choose a kernel and another, not seen to be the same, its arguments.

    Then the kernel seems to be launched in several ways, of which only one can happen.
    """
    for (_, kernel), spans in session.chosen.items():
        if kernel.program is program and len(spans) > 1:
            rivals = [
                each for each in launches if each.kernel == kernel.name and each.span in spans
            ]
            if len(set(map(_signature, rivals))) > 1:
                unknown = Launch(kernel=kernel.name)
                launches = [
                    unknown._replace(span=each.span) if each in rivals else each
                    for each in launches
                ]
    return launches


def _signature(launch: Launch) -> frozenset[tuple[int, int | None]]:
    return frozenset(
        (argument.position, argument.value.size if isinstance(argument.value, Scalar) else None)
        for argument in launch.arguments
    )

"""Weighs each launch against what the file's other functions and paths do with its kernel."""

from collections.abc import Hashable

from clcheck.host.c.session import CHostState
from clcheck.host.c.values import ROUNDED_BY
from clcheck.project.launches import Argument, HostUse, Launch, Scalar

_Launches = dict[Hashable, list[Launch]]  # by program


def reconciled(session: CHostState, uses: dict[Hashable, HostUse]) -> dict[Hashable, HostUse]:
    launches = {program: list(use.launches) for program, use in uses.items()}
    _drop_speculation(session, launches)
    _drop_contradictions(session, launches)
    _add_settings_from_elsewhere(session, launches)
    _name_table_launch(session, launches)
    session.tested_values.remainders -= ROUNDED_BY  # such a test lets any value through
    marked = session.tested_values.marked
    return {
        program: use._replace(launches=tuple(dict.fromkeys(map(marked, launches[program]))))
        for program, use in uses.items()
    }


def _drop_speculation(session: CHostState, launches: _Launches) -> None:
    """`kernels[i]` need not reach an entry that the host also launches by its own index."""
    for kernel, span in session.speculative:
        own = [each for each in launches.get(kernel.program, ()) if each.kernel == kernel.name]
        if any((kernel, each.span) not in session.speculative for each in own if each.enqueued):
            dropped = [each for each in own if each.span == span]
            launches[kernel.program] = [e for e in launches[kernel.program] if e not in dropped]
            session.has_gaps = True


def _drop_contradictions(session: CHostState, launches: _Launches) -> None:
    """Forget the arguments of a kernel whose launches disagree only through infeasible paths.

    If one `if` chooses the kernel and another, not known to be correlated, its arguments, the
    kernel seems to be launched in several ways, of which only one can happen.
    """
    for (_, kernel), spans in session.chosen.items():
        known = launches.get(kernel.program, []) if len(spans) > 1 else []
        rivals = [each for each in known if each.kernel == kernel.name and each.span in spans]
        if len(set(map(_signature, rivals))) > 1:
            blank = Launch(kernel=kernel.name)
            known[:] = [blank._replace(span=e.span) if e in rivals else e for e in known]


def _add_settings_from_elsewhere(session: CHostState, launches: _Launches) -> None:
    shared = {(kernel.program, kernel.name) for kernel in session.shared.kernels}
    left: dict[tuple[Hashable, str], set[int | None]] = {}
    for kernel, positions in session.left_set.items():
        left.setdefault((kernel.program, kernel.name), set()).update(positions)
    on_any = left.get((None, ""), set())  # set on a kernel that could not be told
    for program, known in launches.items():
        for index, launch in enumerate(known):
            key = (program, launch.kernel)
            if key in shared and launch.enqueued:
                others = [other for other in known if other.kernel == launch.kernel]
                known[index] = _completed(launch, left.get(key, set()) | on_any, others)


def _name_table_launch(session: CHostState, launches: _Launches) -> None:
    """Attribute a launch of an unknown kernel to the kernels that went into an opaque table.

    This is done only if the file has one such launch and one such table, and none of those kernels
    is launched in another way.
    """
    unnamed = [each for each in launches.get(None, ()) if not each.kernel and each.enqueued]
    tables = [kernels for kernels in session.handed_over.values() if len(kernels) > 1]
    if len(tables) != 1 or len({(each.span, _signature(each)) for each in unnamed}) != 1:
        return
    launch = unnamed[-1]
    positions = sorted({argument.position for argument in launch.arguments})
    is_whole = launch.span in session.whole_unnamed and positions == list(range(len(positions)))
    if is_whole and positions and tables[0].isdisjoint(session.launched):
        launches[None] = [each for each in launches[None] if each.kernel]
        for kernel in sorted(tables[0], key=lambda kernel: kernel.name):
            named = launch._replace(kernel=kernel.name, all_arguments_seen=True)
            launches.setdefault(kernel.program, []).append(named)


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


def _signature(launch: Launch) -> frozenset[tuple[int, int | None]]:
    return frozenset(
        (argument.position, argument.value.size if isinstance(argument.value, Scalar) else None)
        for argument in launch.arguments
    )

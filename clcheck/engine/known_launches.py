"""What a host's launches of a kernel all have in common, so that the analyses need not guess it."""

from clcheck.ir.outline import Ids
from clcheck.project.launches import Launch, Number, Sizes
from clcheck.project.program import Program


def common_launch(program: Program, kernel: str, asks: Ids) -> Launch:
    """The configuration wins over the host. `asks` are the ids that the kernel reads."""
    stated = program.launch(kernel)
    made = [
        launch
        for launch in program.host.launches
        if launch.kernel == kernel and launch.enqueued and not launch.error
    ]
    if not made:
        return stated
    shapes = [_shape(launch, recorded=program.host.recorded) for launch in made]
    used = asks.items | asks.groups | asks.linear | {0}

    def agreed(sizes: list[Sizes]) -> Sizes:
        columns = [set(column) for column in zip(*sizes, strict=True)]
        found = [column.pop() if len(column) == 1 else None for column in columns]
        # Unseen launches may have other sizes, but rarely more dimensions.
        if not program.host.all_launches_seen:
            found = [n if n == 1 and d else None for d, n in enumerate(found)]
        return tuple(n or (None if d in used else 1) for d, n in enumerate(found))

    return stated._replace(
        local_size=stated.local_size or agreed([local for local, _ in shapes]),
        num_groups=stated.num_groups or agreed([groups for _, groups in shapes]),
    )


def _shape(launch: Launch, *, recorded: bool) -> tuple[Sizes, Sizes]:
    """The local size and the number of groups in three dimensions, each a number or None."""
    dimensions = len(launch.global_size or launch.local_size or (None,) * 3)
    local: list[Number] = []
    groups: list[Number] = []
    for d in range(3):
        total, size = (
            1 if d >= dimensions else sizes[d] if sizes and d < len(sizes) else None
            for sizes in (launch.global_size, launch.local_size)
        )
        size = 1 if total == 1 else size
        count = 1 if total is not None and total == size else None
        if isinstance(total, int) and isinstance(size, int) and size > 0:
            count = -(-total // size)
        # That a recorded run's input fitted into one group does not mean that every input will.
        is_by_chance = recorded and count == 1 and d == 0
        local.append(size if isinstance(size, int) else None)
        groups.append(None if is_by_chance else count)
    return tuple(local), tuple(groups)

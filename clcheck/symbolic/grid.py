"""The launch, as far as it is known, and the work-item functions as terms."""

from clcheck.ir.outline import Ids
from clcheck.project.launches import Launch, Sizes
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import INF, ONE, ZERO, Term, const

DIMENSIONS = (0, 1, 2)
Extents = tuple[int | None, ...]  # one for each dimension


def _numbers(sizes: Sizes | None, otherwise: Extents, padding: int = 1) -> Extents:
    if not sizes:
        return otherwise
    return tuple(n if isinstance(n, int) else None for n in (*sizes, padding, padding)[:3])


class Grid:
    """The ids and sizes of a launch, as constants where they are known and else as symbols.

    If no size is given, a dimension in which the kernel asks for no id has size 1.
    """

    def __init__(self, launch: Launch, asks: Ids, sub_group_sizes: tuple[int, ...] = ()) -> None:
        self.asks = asks
        self.reads_sub_groups = False
        self.asked: set[str] = set()  # the sub-group queries that the kernel's own text makes
        self.sub_group_sizes = sub_group_sizes
        only = sub_group_sizes[0] if len(sub_group_sizes) == 1 else None
        self.sub_group_size = only or launch.sub_group_size
        used = asks.items | asks.groups | asks.linear | {0}
        total = _numbers(launch.global_size, tuple(None if d in used else 1 for d in DIMENSIONS))
        flat = tuple(1 if n == 1 else None for n in total)
        local = _numbers(launch.local_size, flat)
        counts = tuple(
            -(-n // size) if n and size and launch.global_size else one
            for n, size, one in zip(total, local, flat, strict=True)
        )
        self.offsets = [const(n or 0) for n in _numbers(launch.global_offset, (0, 0, 0), 0)]
        self.resize(local, _numbers(launch.num_groups, counts))

    @classmethod
    def of(cls, local_size: Extents, num_groups: Extents) -> "Grid":
        return cls(Launch(local_size, num_groups), Ids())

    @property
    def symbols(self) -> list[Term]:
        return self.sizes + self.items + self.counts + self.groups

    def resize(self, local_size: Extents, num_groups: Extents) -> None:
        self.local_size, self.num_groups = local_size, num_groups
        self.sizes, self.items = _axes(tm.LocalSize, tm.LocalId, tm.ITEM, local_size)
        self.counts, self.groups = _axes(tm.GroupCount, tm.GroupId, tm.GROUP, num_groups)
        self.ids = [
            al.add(al.mul(self.groups[d], self.sizes[d]), self.items[d]) for d in DIMENSIONS
        ]

    def ask(self, name: str, d: int) -> Term | None:
        """The result of a work-item function, or None if there is none of this name."""
        if name in ("get_local_size", "get_enqueued_local_size"):
            return self.sizes[d] if d in DIMENSIONS else ONE
        if name == "get_num_groups":
            return self.counts[d] if d in DIMENSIONS else ONE
        if name == "get_global_size":
            return al.mul(self.sizes[d], self.counts[d]) if d in DIMENSIONS else ONE
        if name == "get_global_id":
            return al.add(self.ids[d], self.offsets[d]) if d in DIMENSIONS else ZERO
        each: dict[str, list[Term]] = {
            "get_local_id": self.items,
            "get_group_id": self.groups,
            "get_global_offset": self.offsets,
        }
        if name in each:
            return each[name][d] if d in DIMENSIONS else ZERO
        if name == "get_global_linear_id":
            return _flatten(self.ids, [al.mul(self.sizes[d], self.counts[d]) for d in DIMENSIONS])
        if name == "get_local_linear_id":
            return _flatten(self.items, self.sizes)
        if name == "get_work_dim":
            return tm.make(tm.Argument, (), (t.UINT, "get_work_dim()", "", 0), tm.ARGUMENT, 1, 3)
        self.asked.add(name)
        return self.sub_group_value(name) if "sub_group" in name else None

    def sub_group_value(self, name: str) -> Term | None:
        """A sub-group query. As on every known device, a sub-group has consecutive linear ids."""
        self.reads_sub_groups = True
        width: Term = tm.make(tm.SubGroupSize, (), (), tm.SIZE, 1, INF)
        width = const(self.sub_group_size) if self.sub_group_size else width
        linear = _flatten(self.items, self.sizes)
        total = al.mul(al.mul(self.sizes[0], self.sizes[1]), self.sizes[2])
        count = al.div(al.plus(total, (self.sub_group_size or 1) - 1), width)
        return {
            "get_sub_group_size": width,
            "get_max_sub_group_size": width,
            "get_sub_group_id": al.div(linear, width),
            "get_sub_group_local_id": al.mod(linear, width),
            "get_num_sub_groups": count,
            "get_enqueued_num_sub_groups": count,
        }.get(name)


def _axes(
    size: type[Term], id: type[Term], mask: int, known: Extents
) -> tuple[list[Term], list[Term]]:
    sizes: list[Term] = []
    ids: list[Term] = []
    for d, n in enumerate(known):
        sizes.append(const(n) if n else tm.make(size, (), (d,), tm.SIZE, 1, INF))
        ids.append(ZERO if n == 1 else tm.make(id, (), (d, n), mask, 0, n - 1 if n else INF))
    return sizes, ids


def _flatten(ids: list[Term], sizes: list[Term]) -> Term:
    return al.add(ids[0], al.mul(sizes[0], al.add(ids[1], al.mul(sizes[1], ids[2]))))

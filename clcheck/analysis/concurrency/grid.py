"""The launch, as far as it is known, and the work-item functions as terms."""

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.outline import Ids
from clcheck.analysis.concurrency.terms import INF, ONE, ZERO, Term, const
from clcheck.project.launches import Launch, known_sizes

DIMENSIONS = (0, 1, 2)
Sizes = tuple[int | None, ...]  # one for each dimension


def _sizes(given: tuple[int, ...] | None, used: frozenset[int]) -> Sizes:
    if given:
        return (*given, 1, 1)[:3]
    return tuple(None if d in used else 1 for d in DIMENSIONS)


class Grid:
    """A size that is not given is 1 in a dimension where the kernel asks for no id."""

    def __init__(self, launch: Launch, asks: Ids) -> None:
        self.asks = asks
        used = asks.items | asks.groups | {0}
        self.reads_sub_groups = False
        self.resize(
            _sizes(known_sizes(launch.local_size), used),
            _sizes(known_sizes(launch.num_groups), used),
        )

    def resize(self, local_size: Sizes, num_groups: Sizes) -> None:
        self.local_size, self.num_groups = local_size, num_groups
        self.sizes, self.items = self._axes("size", "item", tm.ITEM, self.local_size)
        self.counts, self.groups = self._axes("count", "group", tm.GROUP, self.num_groups)
        self.ids = [
            tm.add(tm.mul(self.groups[d], self.sizes[d]), self.items[d]) for d in DIMENSIONS
        ]

    @staticmethod
    def _axes(size: str, id: str, mask: int, known: Sizes) -> tuple[list[Term], list[Term]]:
        sizes, ids = [], []
        for d, n in enumerate(known):
            sizes.append(const(n) if n else tm.make(size, (), d, tm.SIZE, 1, INF))
            ids.append(ZERO if n == 1 else tm.make(id, (), (d, n), mask, 0, n - 1 if n else INF))
        return sizes, ids

    def ask(self, name: str, d: int) -> Term | None:
        """The result of a work-item function, or None if there is none of this name."""
        if name in ("get_local_size", "get_enqueued_local_size"):
            return self.sizes[d] if d in DIMENSIONS else ONE
        if name == "get_num_groups":
            return self.counts[d] if d in DIMENSIONS else ONE
        if name == "get_global_size":
            return tm.mul(self.sizes[d], self.counts[d]) if d in DIMENSIONS else ONE
        ids = {"get_global_id": self.ids, "get_local_id": self.items, "get_group_id": self.groups}
        if name in ids:
            return ids[name][d] if d in DIMENSIONS else ZERO
        if name == "get_global_offset":
            return ZERO
        if name == "get_global_linear_id":
            totals = [tm.mul(self.sizes[d], self.counts[d]) for d in DIMENSIONS]
            return _flatten(self.ids, totals)
        if name == "get_local_linear_id":
            return _flatten(self.items, self.sizes)
        if name == "get_work_dim":
            return tm.make("argument", (), ("get_work_dim()", 0, None), tm.ARGUMENT, 1, 3)
        return self._ask_sub_group(name) if "sub_group" in name else None

    def _ask_sub_group(self, name: str) -> Term | None:
        """As every known device does it: neighbours in the linear order share a sub-group."""
        self.reads_sub_groups = True
        width = tm.make("width", (), None, tm.SIZE, 1, INF)
        linear = _flatten(self.items, self.sizes)
        total = tm.mul(tm.mul(self.sizes[0], self.sizes[1]), self.sizes[2])
        return {
            "get_sub_group_size": width,
            "get_max_sub_group_size": width,
            "get_sub_group_id": tm.div(linear, width),
            "get_sub_group_local_id": tm.mod(linear, width),
            "get_num_sub_groups": tm.div(total, width),
            "get_enqueued_num_sub_groups": tm.div(total, width),
        }.get(name)


def _flatten(ids: list[Term], sizes: list[Term]) -> Term:
    return tm.add(ids[0], tm.mul(sizes[0], tm.add(ids[1], tm.mul(sizes[1], ids[2]))))

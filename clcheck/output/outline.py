"""How the things in a report belong together, which its links and its filters both follow.

A finding is in builds or in programs; a build, a kernel and a launch are in programs. Each has an
id in the page, and `report.js` reads the `data-` attributes that `ReportOutline.tags` writes.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable

from markupsafe import Markup

from clcheck.findings import Finding
from clcheck.output import matrix, wording
from clcheck.output.listings import Listings
from clcheck.output.matrix import FINE, LEVELS, WARNING
from clcheck.result import Build, CheckedLaunch, Kernel, Result

Thing = Finding | Build | Kernel | CheckedLaunch


def status(thing: Thing) -> str:
    """Its severity, status or verdict, which is also a class of the style sheet."""
    if isinstance(thing, Finding):
        return thing.severity
    if isinstance(thing, Build):
        return thing.status
    if isinstance(thing, Kernel):
        return thing.verdict or ("unfinished" if thing.reason else "")
    return wording.launch_status(thing)


def level(thing: Thing) -> int:
    if isinstance(thing, CheckedLaunch) and thing.verdict == "unknown":
        return WARNING if wording.doubtful([thing]) else FINE
    return WARNING if (word := status(thing)) == "unfinished" else LEVELS.get(word, FINE)


def _short_names(devices: list[str]) -> dict[str, str]:
    """For a narrow screen: the first word, such as `PoCL` or `NVIDIA`, where that is unique."""
    words = {device: device.partition(" ")[0].removesuffix(":") for device in devices}
    uses = Counter(words.values())
    return {device: word if uses[word] == 1 else device for device, word in words.items()}


class ReportOutline:
    level = staticmethod(level)

    def __init__(self, result: Result, listings: Listings) -> None:
        self.rows = matrix.rows(result)
        self.columns = {device: n for n, device in enumerate(matrix.device_ids(result), 1)}
        self.labels = _short_names(list(self.columns))
        self.kernels = sorted(dict.fromkeys(result.kernels), key=lambda kernel: -level(kernel))
        self.launches = sorted(dict.fromkeys(result.launches), key=lambda launch: -level(launch))
        self._listings = listings
        self._ids: dict[Thing, str] = {}
        self._parents: dict[str, list[str]] = {}
        self._split: set[str] = set()  # what is in a program on which the devices disagree
        self._place(result)
        self._new = {self.id(c.subject) for c in result.changes or () if c.effect == "new"}
        self._kernels_by_path: dict[str, list[Kernel]] = {}
        for kernel in sorted(result.kernels, key=lambda kernel: kernel.line):
            self._kernels_by_path.setdefault(kernel.path, []).append(kernel)

    def _place(self, result: Result) -> None:
        self._ids |= {kernel: f"k{n}" for n, kernel in enumerate(self.kernels, 1)}
        self._ids |= {launch: f"l{n}" for n, launch in enumerate(self.launches, 1)}
        kernels: dict[tuple[str, str | None], list[Kernel]] = {}
        for kernel in self.kernels:
            kernels.setdefault((kernel.path, kernel.variant), []).append(kernel)
        launches: dict[str | None, list[CheckedLaunch]] = {}
        for launch in self.launches:
            launches.setdefault(launch.program, []).append(launch)
        files = {program[:2]: dict.fromkeys(program.files) for program in result.programs}

        for number, row in enumerate(self.rows, 1):
            split = row.disagrees
            for build in row.builds:
                own = f"b{number}-{self.columns[build.device]}" + "-debug" * build.debug
                self._ids[build] = own
                self._adopt(own, build.findings, split)
            paths = files.get((row.program, row.variant), ())
            held = (kernel for path in paths for kernel in kernels.get((path, row.variant), ()))
            for children in (row.builds, row.findings, held, launches.get(row.program, ())):
                self._adopt(f"p{number}", children, split)

    def _adopt(self, parent: str, children: Iterable[Thing], split: bool) -> None:
        for child in dict.fromkeys(map(self.id, children)):
            self._parents.setdefault(child, []).append(parent)
            if split:
                self._split.add(child)

    def id(self, thing: Thing) -> str:
        """Empty for what the report does not hold."""
        if isinstance(thing, Finding):
            return self._listings.anchor(thing)
        return self._ids.get(thing, "")

    def gravest(self, findings: list[Finding]) -> Finding:
        return max(findings, key=level)

    def is_new(self, thing: Thing) -> bool:
        return bool(self._new) and self.id(thing) in self._new

    def flags(self, things: Iterable[Thing], split: bool | None = None) -> Markup:
        """The attributes by which the style sheet alone can filter an element that holds these."""
        things = list(things)
        ids = set(map(self.id, things))
        if split is None:
            split = not ids.isdisjoint(self._split)
        marks = " data-split" * split + " data-new" * (not ids.isdisjoint(self._new))
        return Markup(f' data-level="{max(map(level, things), default=FINE)}"{marks}')

    def tags(self, thing: Thing) -> Markup:
        parents = " ".join(self._parents.get(self.id(thing), ()))
        return self.flags([thing]) + Markup(f' data-in="{parents}"')

    def kernel_before(self, finding: Finding) -> str:
        """The name of the kernel that a finding is likely in, by which a search finds it too."""
        kernels = self._kernels_by_path.get(finding.span.path, [])
        index = bisect_right(kernels, finding.span.line, key=lambda kernel: kernel.line)
        return kernels[index - 1].name if index else ""

"""What differs between two results, for `clcheck report --since`."""

import re
from collections.abc import Callable, Hashable, Iterator

from clcheck.findings import Finding
from clcheck.output import wording
from clcheck.output.matrix import FINE, LEVELS, device_ids
from clcheck.output.sources import Sources
from clcheck.result import Build, Change, Kernel, Result

_FIGURES: dict[str, tuple[str, Callable[[int], str]]] = {
    "registers": ("registers", str),
    "spill_bytes": ("spills", wording.size),
    "local_memory": ("local memory", wording.size),
}


def compare(old: Result, new: Result) -> list[Change]:
    former = _former_devices(old, new)
    changes = [*_builds(old, new, former), *_kernels(old, new), *_findings(old, new, former)]
    return sorted(changes, key=lambda change: list(wording.CHANGE_HEADINGS).index(change.effect))


def _former_devices(old: Result, new: Result) -> dict[str, str]:
    """The earlier id of each device.

    A CPU driver's id, such as `PoCL: pthread-haswell`, changes with the runner that CI hands out,
    so a driver with one unpaired device on each side is taken for the same.
    """
    before, now = device_ids(old), device_ids(new)
    former = {device: device for device in now if device in before}

    def unpaired(devices: list[str], driver: str) -> list[str]:
        return [d for d in devices if d not in former and d.startswith(f"{driver}: ")]

    for driver in {device.partition(": ")[0] for device in now}:
        came, went = unpaired(now, driver), unpaired(before, driver)
        if len(came) == len(went) == 1:
            former[came[0]] = went[0]
    return former


def _builds(old: Result, new: Result, former: dict[str, str]) -> Iterator[Change]:
    earlier = {(b.program, b.variant, b.device, b.debug): b for b in old.builds}
    for build in new.builds:
        was = earlier.pop(
            (build.program, build.variant, former.get(build.device, ""), build.debug), None
        )
        yield from _status_change(build, was and was.status, build.status)
        if was and not build.debug:
            yield from _figures(was, build)
    for build in earlier.values():
        if LEVELS[build.status] != FINE:
            yield Change("unchecked", build, f"was {build.status}")


def _figures(old: Build, new: Build) -> Iterator[Change]:
    earlier = {kernel.name: kernel for kernel in old.kernels}
    for kernel in new.kernels:
        moves = [
            f"{title} from {show(was)} to {show(now)}"
            for field, (title, show) in _FIGURES.items()
            if (was := getattr(earlier.get(kernel.name), field, None)) is not None
            if (now := getattr(kernel, field)) not in (None, was)
        ]
        if moves:
            yield Change("changed", new, f"`{kernel.name}`: {', '.join(moves)}")


def _kernels(old: Result, new: Result) -> Iterator[Change]:
    earlier = {(k.name, k.path, k.variant): k.verdict for k in old.kernels if k.verdict}
    for kernel in new.kernels:
        if kernel.verdict:
            was = earlier.get((kernel.name, kernel.path, kernel.variant))
            yield from _status_change(kernel, was, kernel.verdict)
    whole = {(k.name, k.path, k.variant) for k in old.kernels if not k.reason}
    for kernel in wording.unfinished(new):
        if (kernel.name, kernel.path, kernel.variant) in whole:
            yield Change("changed", kernel, f"no longer fully checked: {kernel.reason}")


def _status_change(subject: Build | Kernel, was: str | None, now: str) -> Iterator[Change]:
    """Of a build's status or a kernel's verdict."""
    before = LEVELS[was] if was else FINE
    detail = f"{now}, was {was}" if was else f"{now}, not checked before"
    if LEVELS[now] > before:
        yield Change("new", subject, detail)
    elif was and was != now:
        # A build that is now skipped, or a verdict that is now unknown, is not mended.
        mended = LEVELS[now] < before and now not in ("skipped", "unknown")
        yield Change("mended" if mended else "changed", subject, detail)


def _findings(old: Result, new: Result, former: dict[str, str]) -> Iterator[Change]:
    came, went = dict(enumerate(new.findings)), dict(enumerate(old.findings))
    now, before = Sources(new), Sources(old)
    for identity in (_at_place_with_text, _with_text, _at_place):
        candidates: dict[Hashable, list[int]] = {}
        for number, finding in reversed(went.items()):
            candidates.setdefault(identity(finding, before), []).append(number)
        for number, finding in list(came.items()):
            if same := candidates.get(identity(finding, now)):
                del came[number]
                if gained := _gained(went.pop(same.pop()), finding, former):
                    yield Change("new", finding, f"now also for {', '.join(gained)}")
    yield from (Change("new", finding) for finding in came.values())

    was_sought = _search_tester(old, new, former)
    for finding in went.values():
        yield Change("mended" if was_sought(finding) else "unchecked", finding)


def _search_tester(old: Result, new: Result, former: dict[str, str]) -> Callable[[Finding], bool]:
    """Whether the new run would have seen an old finding, without which it is not mended."""
    files = new.inputs | {launch.span.path for launch in new.launches if launch.span}
    gave_up = {(kernel.name, kernel.path) for kernel in wording.unfinished(old)}
    unread = {k.path for k in wording.unfinished(new) if (k.name, k.path) not in gave_up}
    unread |= {f.span.path for f in new.findings if (f.family, f.severity) == ("syntax", "error")}
    compiled = {
        (build.program, build.variant, former.get(build.device))
        for build in new.builds
        if build.status not in ("skipped", "crashed", "timeout")
    }
    devices = {device for _, _, device in compiled}
    uncompiled = {
        f[:5] for build in old.builds if build[:3] not in compiled for f in build.findings
    }

    def was_sought(finding: Finding) -> bool:
        if finding.span.path not in files:
            return False
        if finding.devices:
            return devices.issuperset(finding.devices) and finding[:5] not in uncompiled
        return finding.span.path not in unread

    return was_sought


def _at_place(finding: Finding, sources: Sources) -> Hashable:
    """The same finding on a line that was edited."""
    return finding.span[:2], finding.rule, finding.severity, finding.message


def _with_text(finding: Finding, sources: Sources) -> Hashable:
    """The same finding on a line that moved, which changes the line numbers in its message."""
    line = sources.line(finding.span.path, finding.span.line) or ""
    words = re.sub(r"(?<=line )\d+|(?<=:)\d+", "", finding.message)
    return finding.span.path, "".join(line.split()), finding.rule, finding.severity, words


def _at_place_with_text(finding: Finding, sources: Sources) -> Hashable:
    return _at_place(finding, sources), _with_text(finding, sources)


def _gained(old: Finding, new: Finding, former: dict[str, str]) -> list[str]:
    """The devices, targets and variants that are new to a finding. An empty list means all."""
    gained = [
        device for device in new.devices if old.devices and former.get(device) not in old.devices
    ]
    for noun, was, now in (
        ("variant", old.variants, new.variants),
        ("target", old.targets, new.targets),
    ):
        if was:
            gained += [name for name in now or [f"every {noun}"] if name not in was]
    return gained

"""Programs against devices, with the rows that most need a look at the top."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from clcheck.findings import Finding
from clcheck.output import wording
from clcheck.result import Build, Result

FINE, WARNING, ERROR = 0, 1, 2
# Of severities, build statuses and verdicts
LEVELS = {
    **dict.fromkeys(("note", "ok", "skipped", "race-free", "safe", "unmatched"), FINE),
    **dict.fromkeys(("warning", "warnings", "unknown"), WARNING),
    **dict.fromkeys(("error", "failed", "suspect", "crashed", "timeout", "racy", "faulty"), ERROR),
}


@dataclass
class Row:
    program: str
    variant: str | None
    builds: list[Build] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # of the rules, not of the drivers

    @property
    def name(self) -> str:
        return wording.with_variant(self.program, self.variant)

    def on(self, device: str) -> list[Build]:
        """The normal build, and then the debug build if it ended otherwise."""
        own = sorted((b for b in self.builds if b.device == device), key=lambda b: b.debug)
        return own[:1] + [build for build in own[1:] if build.status != own[0].status]

    @property
    def disagrees(self) -> bool:
        """It builds on one device and not on another. Warnings differ too often to count."""
        tried = (b for b in self.builds if not b.debug and b.status != "skipped")
        return len({LEVELS[build.status] == ERROR for build in tried}) > 1

    @property
    def build_level(self) -> int:
        return max((LEVELS[build.status] for build in self.builds), default=FINE)

    @property
    def level(self) -> int:
        return max(self.build_level, level(self.findings))


def level(findings: Iterable[Finding]) -> int:
    return max((LEVELS[finding.severity] for finding in findings), default=FINE)


def device_ids(result: Result) -> list[str]:
    ids = [device.id for device in result.devices] + [build.device for build in result.builds]
    return list(dict.fromkeys(ids))


def rows(result: Result) -> list[Row]:
    checked = {path for program in result.programs for path in program.files}
    by_path: dict[str, list[Finding]] = {}
    for finding in result.findings:
        if finding.family != "build":
            # A finding in the host's code belongs to the kernel that one of its notes points at.
            paths = (span.path for span in (finding.span, *(note.span for note in finding.notes)))
            by_path.setdefault(next((p for p in paths if p in checked), ""), []).append(finding)

    found: dict[tuple[str, str | None], Row] = {}
    for name, variant, files in result.programs:
        own = (finding for path in dict.fromkeys(files) for finding in by_path.get(path, ()))
        findings = [f for f in own if not f.variants or variant in f.variants]
        found[name, variant] = Row(name, variant, findings=findings)
    for build in result.builds:
        key = (build.program, build.variant)
        found.setdefault(key, Row(*key)).builds.append(build)
    return sorted(
        found.values(),
        key=lambda row: (not row.disagrees, row.build_level != ERROR, -row.level, row.name),
    )


def verdict(result: Result, table: list[Row]) -> tuple[int, str]:
    """How the run went, as a level and a title."""
    if result.failure:
        return ERROR, "The check could not be completed"
    if result.changes is not None:
        return _news(result.news())
    if broken := sum(row.build_level == ERROR for row in table):
        share = f"{broken:,} of {wording.count(len(table), 'program')}"
        where = "on at least one device" if len(device_ids(result)) > 1 else "to build"
        return ERROR, f"{share} {'fails' if broken == 1 else 'fail'} {where}"
    for noun, word, verdicts in (
        ("kernel", "racy", [kernel.verdict for kernel in result.kernels if kernel.verdict]),
        ("launch", "faulty", [launch.verdict for launch in result.launches]),
    ):
        if bad := verdicts.count(word):
            share = f"{bad:,} of {wording.count(len(verdicts), noun)}"
            return ERROR, f"{share} {'is' if bad == 1 else 'are'} {word}"
    if wrong := [finding for finding in result.findings if finding.severity != "note"]:
        return level(wrong), f"{wording.join(wording.severity_counts(wrong))} to look at"
    if unproved := sum(kernel.verdict == "unknown" for kernel in result.kernels):
        return WARNING, f"{wording.count(unproved, 'kernel')} not proved race-free"
    skipped = any(build.status == "skipped" for build in result.builds)
    unjudged = wording.unfinished(result) or wording.doubtful(result.launches)
    if skipped or unjudged or any(f.family == "setup" for f in result.findings):
        return FINE, "Nothing wrong in what could be checked"
    return FINE, "Nothing wrong"


def _news(new: Result) -> tuple[int, str]:
    wrong = [finding for finding in new.findings if finding.severity != "note"]
    broken = [build.status for build in new.builds if LEVELS[build.status] == ERROR]
    unproved = [kernel.verdict or "" for kernel in new.kernels]
    told = [wording.count(len(broken), "failing build")] * bool(broken)
    told += [wording.count(len(unproved), "unproved kernel")] * bool(unproved)
    told += wording.severity_counts(wrong)
    worst = max([level(wrong), *(LEVELS[word] for word in broken + unproved)])
    return worst, f"New: {wording.join(told)}" if told else "No new faults"

"""Programs against devices, with the rows that most need a look at the top."""

from collections import Counter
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
    counts: Counter[str] = field(default_factory=Counter)  # of static findings, by severity
    worst: Finding | None = None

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
        return max(self.build_level, LEVELS[self.worst.severity] if self.worst else FINE)


def device_ids(result: Result) -> list[str]:
    ids = [device.id for device in result.devices] + [build.device for build in result.builds]
    return list(dict.fromkeys(ids))


def rows(result: Result) -> list[Row]:
    by_path: dict[str, list[Finding]] = {}
    for finding in result.findings:
        if finding.family != "build":
            by_path.setdefault(finding.span.path, []).append(finding)
    # Many programs share a header, so each file's findings are counted once for each variant.
    tallies: dict[tuple[str, str | None], tuple[Counter[str], Finding | None]] = {}

    found: dict[tuple[str, str | None], Row] = {}
    for name, variant, files in result.programs:
        row = found[name, variant] = Row(name, variant)
        for path in dict.fromkeys(files):
            if (path, variant) not in tallies:
                own = [f for f in by_path.get(path, ()) if not f.variants or variant in f.variants]
                tallies[path, variant] = Counter(f.severity for f in own), _worst(*own)
            counts, worst = tallies[path, variant]
            if worst:
                row.counts += counts
                row.worst = _worst(row.worst, worst)
    for build in result.builds:
        key = (build.program, build.variant)
        found.setdefault(key, Row(*key)).builds.append(build)
    return sorted(
        found.values(),
        key=lambda row: (not row.disagrees, row.build_level != ERROR, -row.level, row.name),
    )


def _worst(*findings: Finding | None) -> Finding | None:
    return max(filter(None, findings), key=lambda finding: LEVELS[finding.severity], default=None)


def verdict(result: Result, table: list[Row]) -> tuple[int, str]:
    """How the run went, as a level and a title."""
    if result.failure:
        return ERROR, "The check could not be completed"
    if broken := sum(row.build_level == ERROR for row in table):
        share = f"{broken:,} of {wording.count(len(table), 'program')}"
        where = "on at least one device" if len(device_ids(result)) > 1 else "to build"
        return ERROR, f"{share} {'fails' if broken == 1 else 'fail'} {where}"
    if wrong := [finding for finding in result.findings if finding.severity != "note"]:
        level = max(LEVELS[finding.severity] for finding in wrong)
        return level, f"{wording.join(wording.severity_counts(wrong))} to look at"
    if unproved := [k.verdict for k in result.kernels if k.verdict in ("racy", "unknown")]:
        level = ERROR if "racy" in unproved else WARNING
        return level, f"{wording.count(len(unproved), 'kernel')} not proved race-free"
    skipped = any(build.status == "skipped" for build in result.builds)
    if skipped or wording.unfinished(result) or any(f.family == "setup" for f in result.findings):
        return FINE, "Nothing wrong in what could be checked"
    return FINE, "Nothing wrong"

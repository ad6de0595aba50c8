"""What the formats for people say in the same words. Nothing here is escaped yet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from clcheck.findings import SEVERITIES, Finding, Span
from clcheck.result import (
    BUILD_STATUSES,
    KERNEL_VERDICTS,
    LAUNCH_VERDICTS,
    Build,
    Change,
    CheckedLaunch,
    Kernel,
    Result,
)

CHANGE_HEADINGS = {  # by effect, in the order in which they are listed
    "new": "New",
    "mended": "Mended",
    "changed": "Other changes",
    "unchecked": "Not checked again",
}
_STATUS_WORDS = {"warnings": "with warnings", "timeout": "timed out"}


def count(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{ending}"


def size(number: int) -> str:
    """Never rounded, since a few bytes decide whether a limit is kept."""
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if number and number % (1 << shift) == 0:
            return f"{number >> shift:,} {unit}"
    return count(number, "byte")


def join(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def parts(message: str) -> list[tuple[str, bool]]:
    """A message in pieces, each with whether it stood in backticks."""
    pieces = re.split(r"`([^`\n]+)`(?!`)", message)
    return [(piece, index % 2 == 1) for index, piece in enumerate(pieces) if piece]


def place(span: Span) -> str:
    return f"{span.path}:{span.line}:{span.column}"


def with_variant(name: str, variant: str | None) -> str:
    return f"{name} [{variant}]" if variant else name


def build_name(build: Build) -> str:
    return with_variant(build.program, build.variant) + " (debug)" * build.debug


def scope(finding: Finding) -> str:
    """The variants, targets and devices that a finding concerns, if it names any."""
    groups = {"variant": finding.variants, "target": finding.targets, "device": finding.devices}
    return "; ".join(
        f"{noun}{'s' * (len(names) > 1)} {', '.join(names)}"
        for noun, names in groups.items()
        if names
    )


def headline(finding: Finding) -> str:
    """The message, and whom it concerns."""
    concerns = scope(finding)
    return f"{finding.message} ({concerns})" if concerns else finding.message


def details(finding: Finding) -> list[str]:
    """The notes and the remedy, for formats that have no place of their own for them."""
    lines = [f"{place(note.span)}: {note.message}" for note in finding.notes]
    return [*lines, f"help: {finding.help}"] if finding.help else lines


def severity_counts(findings: Iterable[Finding]) -> list[str]:
    counts = Counter(finding.severity for finding in findings)
    return [count(counts[severity], severity) for severity in SEVERITIES if counts[severity]]


def status_counts(builds: Iterable[Build]) -> str:
    return tally(Counter(build.status for build in builds))


def tally(counts: Counter[str]) -> str:
    statuses = (status for status in BUILD_STATUSES if counts[status])
    return ", ".join(f"{counts[s]:,} {_STATUS_WORDS.get(s, s)}" for s in statuses)


def sizes(extent: tuple[int | None, ...] | None) -> str:
    """A launch's size, such as `640 x 480`, with `?` for what is not known."""
    return " x ".join("?" if size is None else str(size) for size in extent or (None,))


def launch_name(launch: CheckedLaunch) -> str:
    """The kernel, and what is known of the sizes and the place."""
    known = {"global": launch.global_size, "local": launch.local_size}
    facts = [f"{name} {sizes(extent)}" for name, extent in known.items() if extent]
    if launch.span:
        facts.append(f"at {launch.span.path}:{launch.span.line}")
    return f"{launch.kernel} ({', '.join(facts)})" if facts else launch.kernel


def is_unmatched(launch: CheckedLaunch) -> bool:
    """Whether the host's code launches a kernel that clcheck could not find."""
    return launch.program is None and not launch.recorded


def launch_status(launch: CheckedLaunch) -> str:
    return "unmatched" if is_unmatched(launch) and launch.verdict == "unknown" else launch.verdict


def doubtful(launches: Iterable[CheckedLaunch]) -> list[CheckedLaunch]:
    """The launches to name one by one, the faulty first.

    The host's text seldom gives every size, so one of its launches is not named for being unknown.
    """
    named = (
        launch
        for launch in launches
        if launch_status(launch) in ("faulty", "unmatched")
        or (launch.recorded and launch.verdict == "unknown")
    )
    return sorted(named, key=lambda launch: launch.verdict != "faulty")


def _verdict_counts(verdicts: Iterable[str], order: Sequence[str]) -> str:
    counts = Counter(verdicts)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in order if counts[verdict])


def _launch_summary(launches: list[CheckedLaunch]) -> list[str]:
    def told(some: list[CheckedLaunch]) -> str:
        return _verdict_counts((launch.verdict for launch in some), LAUNCH_VERDICTS)

    lines = []
    if recorded := [launch for launch in launches if launch.recorded]:
        total = sum(launch.count for launch in recorded)
        distinct = f", {len(recorded):,} distinct" * (total != len(recorded))
        lines.append(f"Recorded {count(total, 'launch')}{distinct}: {told(recorded)}.")
    if written := [launch for launch in launches if not launch.recorded]:
        matched = [launch for launch in written if launch.program is not None]
        clauses = [f"{len(matched):,} matched to a kernel ({told(matched)})"] * bool(matched)
        if lost := len(written) - len(matched):
            clauses.append(f"{lost:,} could not be matched{'' if matched else ' to a kernel'}")
        lines.append(f"{count(len(written), 'launch')} in host code: {', '.join(clauses)}.")
    return lines


def change_parts(change: Change) -> tuple[str, str]:
    """Where a change is, and what it is."""
    subject = change.subject
    if isinstance(subject, Build):
        return f"{build_name(subject)} on {subject.device}", change.detail
    if isinstance(subject, Kernel):
        return f"{with_variant(subject.name, subject.variant)} in {subject.path}", change.detail
    said = f"{subject.severity}: {subject.message} [{subject.rule}]"
    return place(subject.span), f"{said}, {change.detail}" if change.detail else said


def _change_counts(changes: list[Change]) -> str:
    def told(effect: str) -> str:
        kinds = Counter(type(c.subject) for c in changes if c.effect == effect)
        nouns = {Finding: "finding", Build: "build", Kernel: "verdict"}
        return join([count(kinds[kind], noun) for kind, noun in nouns.items() if kinds[kind]])

    clauses = [f"{new} new or worse" if (new := told("new")) else "nothing new"]
    if mended := told("mended"):
        clauses.append(f"{mended} mended")
    if other := sum(change.effect == "changed" for change in changes):
        clauses.append(count(other, "other change"))
    if unchecked := told("unchecked"):
        clauses.append(f"{unchecked} not checked again")
    return "; ".join(clauses)


def unfinished(result: Result) -> list[Kernel]:
    """The kernels on which an analysis of `lint` gave up."""
    return [kernel for kernel in result.kernels if kernel.reason and not kernel.verdict]


def summary(result: Result) -> list[str]:
    """The run in a few sentences, the first of which is about its findings."""
    programs = {(program.name, program.variant) for program in result.programs}
    programs |= {(build.program, build.variant) for build in result.builds}
    extent = count(len(programs), "program")
    if result.kernels:
        extent += f" with {count(len(result.kernels), 'kernel')}"
    found = join(severity_counts(result.findings))
    nothing = "The check is incomplete. It found nothing" if result.failure else "No findings"
    lines = [f"Found {found} in {extent}." if found else f"{nothing} in {extent}."]
    if result.baselined:
        lines.append(f"The baseline hid {count(result.baselined, 'finding')}.")
    if result.fixed:
        lines.append(f"Fixed {count(result.fixed, 'finding')}.")
    if verdicts := [kernel.verdict for kernel in result.kernels if kernel.verdict]:
        lines.append(f"Verdicts: {_verdict_counts(verdicts, KERNEL_VERDICTS)}.")
    lines += _launch_summary(result.launches)
    if result.builds:
        devices = count(len({build.device for build in result.builds}), "device")
        debug = sum(build.debug for build in result.builds)
        builds = count(len(result.builds) - debug, "build")
        builds += f" and {count(debug, 'debug build')}" * bool(debug)
        lines.append(f"{builds} on {devices}: {status_counts(result.builds)}.")
    if result.changes is not None:
        lines.append(f"Since the earlier result: {_change_counts(result.changes)}.")
    if gave_up := unfinished(result):
        kernels = count(len(gave_up), "kernel")
        lines.append(f"The analysis gave up on {kernels}, which may have more faults.")
    return lines


def fixable(result: Result) -> str:
    """A sentence on what `--fix` would do, or nothing."""
    fixes = Counter(finding.fix.safe for finding in result.findings if finding.fix)
    safe, unsafe = fixes[True], fixes[False]
    if safe and unsafe:
        return f"--fix mends {count(safe, 'finding')}, and {unsafe:,} more with --unsafe-fixes."
    if unsafe:
        return f"--fix --unsafe-fixes mends {count(unsafe, 'finding')}."
    return f"--fix mends {count(safe, 'finding')}." if safe else ""

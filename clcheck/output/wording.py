"""What the formats for people say in the same words. Nothing here is escaped yet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from clcheck.findings import SEVERITIES, Finding, Span
from clcheck.result import BUILD_STATUSES, Build, Kernel, Result

VERDICTS = ("race-free", "racy", "unknown")
_STATUS_WORDS = {"warnings": "with warnings", "timeout": "timed out"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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
    lines = [f"Found {found} in {extent}." if found else f"No findings in {extent}."]
    if result.baselined:
        lines.append(f"The baseline hid {count(result.baselined, 'finding')}.")
    if result.fixed:
        lines.append(f"Fixed {count(result.fixed, 'finding')}.")
    if verdicts := Counter(kernel.verdict for kernel in result.kernels if kernel.verdict):
        told = ", ".join(f"{verdicts[v]:,} {v}" for v in VERDICTS if verdicts[v])
        lines.append(f"Verdicts: {told}.")
    if result.builds:
        devices = count(len({build.device for build in result.builds}), "device")
        builds = count(len(result.builds), "build")
        lines.append(f"{builds} on {devices}: {status_counts(result.builds)}.")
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

"""The default format: each finding with its source, then builds, verdicts and a summary."""

import sys
from typing import NamedTuple

from clcheck.findings import SEVERITIES, Finding, Span
from clcheck.output import wording
from clcheck.output.sources import Sources
from clcheck.output.terminal import Paint, printable, printable_lines, width
from clcheck.result import Build, Change, CheckedLaunch, Kernel, Result

LINE_LIMIT = 160  # a longer source line is shown only around what is marked in it
LOG_LIMIT = 12  # lines of a driver's own words
LIST_LIMIT = 5
SCREENFUL = 8  # more findings than this scroll away, so the gravest are repeated at the end
LAUNCH_LIMIT = 20
# Faults that corrupt results silently come before those that a compiler will point out anyway.
_SILENT_FAMILIES = ("concurrency", "memory", "launch")


class Label(NamedTuple):
    """A marked place: the finding's own, or one of its notes."""

    span: Span
    message: str
    mark: str
    style: str


def render(result: Result) -> str:
    paint, sources = Paint(), Sources(result)
    blocks = [_finding(finding, sources, paint) for finding in result.findings]
    *paragraphs, summary = closing(result, paint) or [[]]
    blocks += [
        *paragraphs,
        *_digest(result.findings if result.changes is None else [], paint),
        summary,
    ]
    return "\n".join("\n".join(lines) + "\n" for lines in blocks if lines)


def closing(result: Result, paint: Paint, *, logs: bool = True) -> list[list[str]]:
    """The paragraphs that follow the findings. The last is the summary."""
    blocks = _builds(result.builds, paint, logs)
    blocks += [_verdicts(result.kernels, paint), _launches(result.launches, paint)]
    blocks.append(_changes(result.changes or [], paint))
    return [block for block in [*blocks, _summary(result, paint)] if block]


def one_line(finding: Finding, paint: Paint) -> str:
    """In the form of a compiler's message, which editors can jump to."""
    return (
        f"{paint(wording.place(finding.span), 'bold')}: "
        f"{paint(finding.severity, finding.severity)}: "
        f"{printable(' '.join(wording.headline(finding).split(chr(10))))} "
        f"{paint(f'[{finding.rule}]', 'dim')}"
    )


def describe_failure(result: Result) -> str:
    """Why the job could not be done, with what `doctor` made of it."""
    paint = Paint(sys.stderr)
    lines = [paint("Error:", "error") + " " + "\n".join(printable_lines(result.failure or ""))]
    for problem in (result.doctor or {}).get("problems", ()):
        cause = "Cause" if problem.get("certain") else "Possible cause"
        lines.append(f"  {cause}: {paint(problem['title'], 'bold')}")
        lines += [f"    {line}" for line in printable_lines(problem["remedy"])]
    return "\n".join(lines) + "\n"


def _finding(finding: Finding, sources: Sources, paint: Paint) -> list[str]:
    severity = finding.severity
    labels = [Label(finding.span, "", "^", severity)]
    labels += [Label(note.span, note.message, "-", "blue") for note in finding.notes]
    margin = " " * len(str(max(label.span.line for label in labels)))
    rail = paint(f"{margin} |", "blue")

    first, *rest = printable_lines(finding.message)
    lines = [paint(f"{severity}[{finding.rule}]", severity) + paint(f": {first}", "bold")]
    lines += [f"    {line}" for line in rest]
    remarks = []
    for path in dict.fromkeys(label.span.path for label in labels):
        here = [label for label in labels if label.span.path == path]
        shown = [label for label in here if sources.line(path, label.span.line) is not None]
        if path == finding.span.path or shown:
            arrow, head = ("-->", here[0]) if path == finding.span.path else (":::", shown[0])
            lines.append(f"{margin}{paint(arrow, 'blue')} {printable(wording.place(head.span))}")
        if shown:
            lines += [rail, *_snippet(shown, sources, len(margin), paint), rail]
        remarks += [
            ("note", f"{wording.place(label.span)}: {label.message}")
            for label in here
            if label.message and label not in shown
        ]

    remarks += [("for", wording.scope(finding)), ("help", finding.help)]
    if fix := finding.fix:
        remarks.append(("fix", f"{fix.title} ({'--fix' if fix.safe else '--fix --unsafe-fixes'})"))
    for kind, remark in remarks:
        if remark:
            text = f"\n{margin}     {' ' * len(kind)}".join(printable_lines(remark))
            lines.append(f"{paint(f'{margin} =', 'blue')} {paint(kind, 'bold')}: {text}")
    return lines


def _snippet(labels: list[Label], sources: Sources, margin: int, paint: Paint) -> list[str]:
    """Numbered source lines of one file, each with its marks below it."""
    lines = []
    last: tuple[int, str] | None = None

    def show(number: int, text: str) -> None:
        lines.append(f"{paint(f'{number:>{margin}} |', 'blue')} {text}".rstrip(" "))

    for label in sorted(labels, key=lambda label: label.span.line):
        path, number = label.span.path, label.span.line
        before, marked, after = cut(sources.line(path, number) or "", label.span)
        text = before + marked + after
        if last and number > last[0] + 1:
            between = sources.line(path, number - 1) if number == last[0] + 2 else None
            if between is None or len(between) > LINE_LIMIT:
                lines.append(paint("...", "blue"))
            else:
                show(number - 1, printable(between))
        if last != (number, text):
            show(number, text)
        last = (number, text)
        marks = f"{label.mark * max(width(marked), 1)} {label.message}".rstrip()
        rail = paint(f"{'':>{margin}} |", "blue")
        lines.append(f"{rail} {' ' * width(before)}{paint(marks, label.style)}")
    return lines


def cut(line: str, span: Span) -> tuple[str, str, str]:
    """A span's first line in three printable parts: before the span, within it and after it."""
    start = min(max(span.column - 1, 0), len(line))
    end = len(line.rstrip()) if span.end_line > span.line else span.end_column - 1
    end = min(max(end, start + 1), len(line))
    left, right = 0, len(line)
    if len(line) > LINE_LIMIT:
        left = max(start - LINE_LIMIT // 4, 0)
        right = left + LINE_LIMIT * 3 // 4
        end = min(end, right)
    return (
        "..." * (left > 0) + printable(line[left:start]),
        printable(line[start:end]),
        printable(line[end:right]) + "..." * (right < len(line)),
    )


def _builds(builds: list[Build], paint: Paint, logs: bool) -> list[list[str]]:
    """A paragraph for each device, which lists the builds that were not simply fine."""
    by_device: dict[str, list[Build]] = {}
    for build in builds:
        by_device.setdefault(build.device, []).append(build)
    blocks = []
    for device, own in by_device.items():
        lines = [f"{paint(device, 'bold')}: {wording.status_counts(own)}"]
        skipped: dict[str, list[str]] = {}
        for build in own:
            if build.status == "skipped":
                skipped.setdefault(build.reason, []).append(wording.build_name(build))
            elif build.status != "ok":
                lines.append(_row(build.status, wording.build_name(build), build.reason, paint))
                lines += _driver_words(build, paint) if logs else []
        lines += [_row("skipped", _few(names), why, paint) for why, names in skipped.items()]
        blocks.append(lines)
    return blocks


def _driver_words(build: Build, paint: Paint) -> list[str]:
    """The end of what the driver wrote, where the findings cannot have said it all."""
    if build.status in ("crashed", "timeout", "suspect"):
        words = build.stderr.strip() or build.log.strip()
    else:
        words = "" if build.findings else build.log.strip() or build.stderr.strip()
    lines = printable_lines(words) if words else []
    if len(lines) > LOG_LIMIT:
        left_out = wording.count(len(lines) - LOG_LIMIT, "line")
        lines = [f"... ({left_out} more in --format json and --html)", *lines[-LOG_LIMIT:]]
    limit = 2 * LINE_LIMIT
    return [
        f"{'':12}{paint('|', 'blue')} {line[:limit]}{'...' * (len(line) > limit)}" for line in lines
    ]


def _verdicts(kernels: list[Kernel], paint: Paint) -> list[str]:
    judged = [kernel for kernel in kernels if kernel.verdict]
    proved = [kernel for kernel in judged if kernel.verdict == "race-free"]
    # What every proof assumes is said once.
    common = [
        assumption
        for assumption in (proved[0].assumptions if len(proved) > 1 else ())
        if all(assumption in kernel.assumptions for kernel in proved)
    ]
    lines = []
    for kernel in judged:
        lines.append(_row(kernel.verdict or "", _kernel(kernel), kernel.reason or "", paint))
        own = [a for a in kernel.assumptions if a not in common or kernel.verdict != "race-free"]
        lines += [f"{'':12}{paint('assuming', 'dim')} {printable(text)}" for text in own]
    if common:
        lines += ["", "Every race-free verdict assumes:"]
        lines += [f"  - {printable(text)}" for text in common]
    return lines


def _launches(launches: list[CheckedLaunch], paint: Paint) -> list[str]:
    """A row for each kernel and reason, however many sizes it was launched with."""
    alike: dict[tuple[str, str, str], list[CheckedLaunch]] = {}
    for launch in wording.doubtful(launches):
        key = (wording.launch_status(launch), launch.kernel, launch.reason or "")
        alike.setdefault(key, []).append(launch)
    lines = []
    for (status, _, reason), (first, *others) in list(alike.items())[:LAUNCH_LIMIT]:
        more = f" and {len(others):,} more" * bool(others)
        lines.append(_row(status, wording.launch_name(first) + more, reason, paint))
    if len(alike) > LAUNCH_LIMIT:
        lines.append(f"  and {len(alike) - LAUNCH_LIMIT:,} more, which --format json lists")
    return [paint("Launches", "bold"), *lines] if lines else []


def _changes(changes: list[Change], paint: Paint) -> list[str]:
    """What is new comes last, next to the summary."""
    ordered = sorted(changes, key=lambda change: change.effect == "new")
    lines = [_row(change.effect, *wording.change_parts(change), paint) for change in ordered]
    return [paint("Changes", "bold"), *lines] if lines else []


def _digest(findings: list[Finding], paint: Paint) -> list[list[str]]:
    """After many findings: how many each rule has, and where to start."""
    if len(findings) <= SCREENFUL:
        return []
    by_rule: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        by_rule.setdefault((finding.severity, finding.rule), []).append(finding)

    def rank(own: list[Finding]) -> tuple[int, bool, int]:
        # Rules with few findings come first: many findings suggest a deliberate style.
        return SEVERITIES.index(own[0].severity), own[0].family not in _SILENT_FAMILIES, len(own)

    ranked = sorted(by_rule.values(), key=rank)
    digits = len(f"{max(map(len, ranked)):,}")
    counts = [
        _row(own[0].severity, f"{len(own):>{digits},}  {own[0].rule}", "", paint)
        for own in reversed(ranked)
    ]
    blocks = [[paint("Findings by rule", "bold"), *counts]]
    # Take one finding of each rule in turn. So no rule fills the list, and a race is not buried
    # under the errors that a missing header causes.
    turns = sorted(
        (finding.severity != "error" and finding.family not in _SILENT_FAMILIES, turn, order)
        for order, own in enumerate(ranked)
        for turn, finding in enumerate(own[:LIST_LIMIT])
        if finding.severity != "note"
    )
    if gravest := [ranked[order][turn] for _, turn, order in turns[:LIST_LIMIT]]:
        blocks.append([paint("Start with", "bold"), *(f"  {one_line(f, paint)}" for f in gravest)])
    return blocks


def _summary(result: Result, paint: Paint) -> list[str]:
    if result.failure and not (
        result.programs or result.builds or result.findings or result.launches
    ):
        return []  # nothing was checked, so "no findings" would mislead
    first, *rest = wording.summary(result)
    lines = [paint(first, "bold" if result.exit_status else "green"), *rest]
    gave_up = wording.unfinished(result)
    lines += [printable(f"  {_kernel(k)}: {k.reason}") for k in gave_up[:LIST_LIMIT]]
    if len(gave_up) > LIST_LIMIT:
        lines.append(f"  and {len(gave_up) - LIST_LIMIT:,} more, which --format json lists")
    return [*lines, fixes] if (fixes := wording.fixable(result)) else lines


def _row(status: str, name: str, reason: str, paint: Paint) -> str:
    text = f"\n{'':12}".join(printable_lines(f"{name}: {reason}" if reason else name))
    return f"  {paint(status, status)}{' ' * (10 - len(status))}{text}"


def _kernel(kernel: Kernel) -> str:
    return f"{wording.with_variant(kernel.name, kernel.variant)} ({kernel.path}:{kernel.line})"


def _few(names: list[str]) -> str:
    more = len(names) - LIST_LIMIT
    return wording.join([*names[:LIST_LIMIT], f"{more:,} more"] if more > 0 else names)

"""A summary for a CI job's page or a pull request, in GitHub's and GitLab's Markdown."""

from clcheck.findings import Finding
from clcheck.output import matrix, wording
from clcheck.output.markdown_text import code, plain, prose, table_head, table_row
from clcheck.result import Build, Change, CheckedLaunch, Kernel, Result

# Together these keep a summary below the 1 MiB that GitHub accepts.
ITEM_LIMIT = 100
SECTION_LIMIT = 40_000
_SIGNS = {matrix.FINE: "✅", matrix.WARNING: "⚠️", matrix.ERROR: "❌"}


def render(result: Result) -> str:
    rows = matrix.rows(result)
    level, title = matrix.verdict(result, rows)
    blocks = [f"## {_SIGNS[level]} clcheck: {title}", " ".join(wording.summary(result))]
    if result.failure:
        blocks.insert(1, f"> {prose(result.failure)}")
    for effect, heading in wording.CHANGE_HEADINGS.items():
        if changes := [change for change in result.changes or () if change.effect == effect]:
            blocks += [f"### {heading}", _listed([_change(change) for change in changes])]
    if result.builds:
        new = set(result.news().builds)
        blocks += ["### Builds", _table(rows, matrix.device_ids(result), new)]
        blocks.append(_listed([_build(build) for build in result.builds if build.reason]))
    if result.findings:
        gravest = sorted(result.findings, key=lambda finding: -matrix.LEVELS[finding.severity])
        blocks += ["### Findings", _listed([_finding(finding) for finding in gravest])]
    if kernels := [kernel for kernel in result.kernels if kernel.verdict or kernel.reason]:
        kernels.sort(key=lambda kernel: -matrix.LEVELS.get(kernel.verdict or "", matrix.WARNING))
        blocks += ["### Kernels", _listed([_kernel(kernel) for kernel in kernels])]
    if launches := wording.doubtful(result.launches):
        blocks += ["### Launches", _listed([_launch(launch) for launch in launches])]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(rows: list[matrix.Row], devices: list[str], new: set[Build]) -> str:
    def cell(builds: list[Build]) -> str:
        marked = (
            _status(b.status) + " (debug)" * b.debug + " **new**" * (b in new) for b in builds
        )
        return ", ".join(marked) or "not run"

    head = [table_head("Program", *map(plain, devices))]
    body = []
    for row in rows:
        name = plain(row.name) + " **(devices disagree)**" * row.disagrees
        body.append(table_row([name, *(cell(row.on(device)) for device in devices)]))
    return "\n".join([*head, _listed(body)])


def _status(word: str) -> str:
    return (
        word
        if word in ("skipped", "note", "unmatched")
        else f"{_SIGNS[matrix.LEVELS[word]]} {word}"
    )


def _change(change: Change) -> str:
    where, what = wording.change_parts(change)
    return f"- {code(where)}: {prose(what)}"


def _build(build: Build) -> str:
    name = code(wording.build_name(build))
    return f"- {_status(build.status)}: {name} on {plain(build.device)}: {prose(build.reason)}"


def _finding(finding: Finding) -> str:
    place, text = code(wording.place(finding.span)), prose(wording.headline(finding))
    lines = [f"- {_status(finding.severity)}: {place}: {text} ({code(finding.rule)})"]
    lines += [f"  - {code(wording.place(n.span))}: {prose(n.message)}" for n in finding.notes[:5]]
    return "\n".join([*lines, f"  - help: {prose(finding.help)}"] if finding.help else lines)


def _kernel(kernel: Kernel) -> str:
    status = _status(kernel.verdict) if kernel.verdict else "not fully checked"
    name = code(wording.with_variant(kernel.name, kernel.variant))
    reason = f": {prose(kernel.reason)}" if kernel.reason else ""
    lines = [f"- {status}: {name} at {code(f'{kernel.path}:{kernel.line}')}{reason}"]
    return "\n".join(lines + [f"  - assuming {prose(text)}" for text in kernel.assumptions])


def _launch(launch: CheckedLaunch) -> str:
    reason = f": {prose(launch.reason)}" if launch.reason else ""
    return (
        f"- {_status(wording.launch_status(launch))}: {code(wording.launch_name(launch))}{reason}"
    )


def _listed(items: list[str]) -> str:
    shown, size = [], 0
    for item in items[:ITEM_LIMIT]:
        if (size := size + len(item)) > SECTION_LIMIT:
            break
        shown.append(item)
    if more := len(items) - len(shown):
        shown.append(f"\n{more:,} more are in the HTML report.")
    return "\n".join(shown)

"""A summary for a CI job's page or a pull request, in GitHub's and GitLab's Markdown."""

import re
from collections.abc import Iterable

from clcheck.findings import Finding
from clcheck.output import matrix, wording
from clcheck.output.terminal import printable
from clcheck.result import Build, Kernel, Result

# Together these keep a summary below the 1 MiB that GitHub accepts.
ITEM_LIMIT = 100
SECTION_LIMIT = 40_000
TEXT_LIMIT = 500
_SIGNS = {matrix.FINE: "✅", matrix.WARNING: "⚠️", matrix.ERROR: "❌"}


def render(result: Result) -> str:
    rows = matrix.rows(result)
    level, title = matrix.verdict(result, rows)
    blocks = [f"## {_SIGNS[level]} clcheck: {title}", " ".join(wording.summary(result))]
    if result.failure:
        blocks.insert(1, f"> {_prose(result.failure)}")
    if result.builds:
        blocks += ["### Builds", _table(rows, matrix.device_ids(result))]
        blocks.append(_listed([_build(build) for build in result.builds if build.reason]))
    if result.findings:
        gravest = sorted(result.findings, key=lambda finding: -matrix.LEVELS[finding.severity])
        blocks += ["### Findings", _listed([_finding(finding) for finding in gravest])]
    if kernels := [kernel for kernel in result.kernels if kernel.verdict or kernel.reason]:
        kernels.sort(key=lambda kernel: -matrix.LEVELS.get(kernel.verdict or "", matrix.WARNING))
        blocks += ["### Kernels", _listed([_kernel(kernel) for kernel in kernels])]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(rows: list[matrix.Row], devices: list[str]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def cell(builds: list[Build]) -> str:
        return ", ".join(f"{_status(b.status)}{' (debug)' * b.debug}" for b in builds) or "not run"

    head = [line(["Program", *map(_plain, devices)]), line(["---"] * (len(devices) + 1))]
    body = []
    for row in rows:
        name = _plain(row.name) + " **(devices disagree)**" * row.disagrees
        body.append(line([name, *(cell(row.on(device)) for device in devices)]))
    return "\n".join([*head, _listed(body)])


def _status(word: str) -> str:
    return word if word in ("skipped", "note") else f"{_SIGNS[matrix.LEVELS[word]]} {word}"


def _build(build: Build) -> str:
    name = _code(wording.build_name(build))
    return f"- {_status(build.status)}: {name} on {_plain(build.device)}: {_prose(build.reason)}"


def _finding(finding: Finding) -> str:
    place, text = _code(wording.place(finding.span)), _prose(wording.headline(finding))
    lines = [f"- {_status(finding.severity)}: {place}: {text} ({_code(finding.rule)})"]
    lines += [f"  - {_code(wording.place(n.span))}: {_prose(n.message)}" for n in finding.notes[:5]]
    return "\n".join([*lines, f"  - help: {_prose(finding.help)}"] if finding.help else lines)


def _kernel(kernel: Kernel) -> str:
    status = _status(kernel.verdict) if kernel.verdict else "not fully checked"
    name = _code(wording.with_variant(kernel.name, kernel.variant))
    reason = f": {_prose(kernel.reason)}" if kernel.reason else ""
    lines = [f"- {status}: {name} at {_code(f'{kernel.path}:{kernel.line}')}{reason}"]
    return "\n".join(lines + [f"  - assuming {_prose(text)}" for text in kernel.assumptions])


def _listed(items: list[str]) -> str:
    shown, size = [], 0
    for item in items[:ITEM_LIMIT]:
        if (size := size + len(item)) > SECTION_LIMIT:
            break
        shown.append(item)
    if more := len(items) - len(shown):
        shown.append(f"\n{more:,} more are in the HTML report.")
    return "\n".join(shown)


def _prose(text: str) -> str:
    """A message, in which only our own `code` is markup."""
    return "".join(_code(part) if code else _plain(part) for part, code in wording.parts(text))


def _plain(text: str) -> str:
    """Character references are text everywhere, also in a table, and link or mention nothing."""
    markup = r"[\\`*_\[\]<>&|~$@#!%]|:(?=\S)|(?<=www)\."
    return re.sub(markup, lambda found: f"&#{ord(found[0])};", _clip(text))


def _code(text: str) -> str:
    text = _clip(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return f"{fence}{padding}{text}{padding}{fence}"


def _clip(text: str) -> str:
    return printable(text[:TEXT_LIMIT].replace("\n", " ")) + "..." * (len(text) > TEXT_LIMIT)

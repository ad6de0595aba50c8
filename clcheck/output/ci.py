"""What the formats for CI services have in common."""

import os
from collections import Counter
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from clcheck.findings import SEVERITIES, Finding, Span
from clcheck.output import wording
from clcheck.output.sources import Sources
from clcheck.project.discovery import repository_root
from clcheck.project.paths import shown
from clcheck.project.patterns import within
from clcheck.result import Result

_WRONG_RESULTS = ("concurrency", "memory", "launch", "interface")  # on any device, with no error


class Repository:
    """Services want paths from the root of the checkout, wherever in it clcheck was run."""

    def __init__(self) -> None:
        here = os.getcwd()
        # A checkout may come as an archive.
        named = os.environ.get("GITHUB_WORKSPACE") or os.environ.get("CI_PROJECT_DIR")
        workspace = named and os.path.realpath(named)
        self.root = repository_root(here) or (
            workspace if workspace and within(here, workspace) else here
        )
        self.path = cache(self._path)

    def _path(self, path: str) -> str:
        """With forward slashes; absolute if the file is outside the checkout."""
        return shown(path, self.root).replace(os.sep, "/")


def gravity(finding: Finding) -> tuple[int, bool]:
    """A key that puts first what must survive a service's limit on the number of findings."""
    return SEVERITIES.index(finding.severity), finding.family not in _WRONG_RESULTS


def fingerprints(result: Result, repository: Repository) -> list[str]:
    """For each finding a name of its own, which it keeps when lines above it come and go."""
    sources = Sources(result)
    seen: Counter[tuple[str, ...]] = Counter()
    prints = []
    for finding in result.findings:
        line = sources.line(finding.span.path, finding.span.line) or ""
        key = (repository.path(finding.span.path), finding.rule, "".join(line.split()))
        seen[key] += 1
        text = "\0".join((*key, str(seen[key])))
        prints.append(sha256(text.encode(errors="replace")).hexdigest()[:32])
    return prints


class Unjudged(NamedTuple):
    """A kernel or launch that was not judged. It is no finding, yet no format may pass over it."""

    severity: str
    message: str
    span: Span


def gaps(result: Result) -> list[Unjudged]:
    found = []
    for kernel in result.kernels:
        name = wording.with_variant(f"`{kernel.name}`", kernel.variant)
        span = Span(kernel.path, kernel.line, 1, kernel.line, 1)
        if kernel.verdict == "unknown":
            found.append(Unjudged("warning", f"cannot tell if {name} races: {kernel.reason}", span))
        elif kernel.reason and not kernel.verdict:
            found.append(Unjudged("note", f"the analysis gave up on {name}: {kernel.reason}", span))
    places = {k.name: Span(k.path, k.line, 1, k.line, 1) for k in result.kernels}
    for launch in wording.doubtful(result.launches):
        # A faulty launch has its finding, and one with no place is only counted in the summary.
        if launch.verdict == "unknown" and (place := launch.span or places.get(launch.kernel)):
            reason = launch.reason or "its kernel was not found"
            found.append(
                Unjudged("note", f"cannot judge a launch of `{launch.kernel}`: {reason}", place)
            )
    return list(dict.fromkeys(found))


def full_text(finding: Finding) -> str:
    return "\n".join([wording.headline(finding), *wording.details(finding)])

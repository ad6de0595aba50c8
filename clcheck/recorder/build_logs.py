"""What the driver said of the builds that a run made."""

from clcheck.catalogue import finding
from clcheck.devices.locations import Locator, obeys_line_directives
from clcheck.devices.logs import Message, parse_log
from clcheck.devices.submission import Submission
from clcheck.findings import Finding
from clcheck.project.program import Program
from clcheck.recorder.builds import BuildFacts, SubmittedBuild
from clcheck.recorder.origins import Origins
from clcheck.recording.files import Files
from clcheck.recording.programs import GENERATED, as_built


def build_findings(
    builds: dict[SubmittedBuild, BuildFacts], origins: Origins, files: Files
) -> tuple[list[Finding], dict[str, str]]:
    """The errors, and the generated texts that they are in. Warnings are left to `build`."""
    findings = []
    texts: dict[str, str] = {}
    for build, facts in builds.items():
        said = [
            (log, [m for m in parse_log(log.text) if m.severity == "error"]) for log in facts.logs
        ]
        if facts.finished and not any(log.error or errors for log, errors in said):
            continue
        sources = tuple(as_built(piece, files) for piece in origins.pieces(build.text))
        texts |= {it.path: it.text or "" for it in sources if it.path.startswith(GENERATED)}
        given = tuple(source.text or "" for source in sources)
        locator = Locator(Submission(Program("", sources), "", given, (), build.folder, {}))
        if not facts.finished:
            message = "the process ended while the driver was building this program"
            findings.append(finding("build-crash", locator.start(), message))
        for log, errors in said:
            obeys_line = obeys_line_directives(log.device.platform, log.device.extensions)
            rule = "build-error" if log.error else "build-suspect"
            doubt = "" if log.error else "the driver reports success, but also an error: "
            if log.error and not errors:
                errors = [
                    Message(
                        "error", f"the build failed with {log.error}, and its log names no error"
                    )
                ]
            for error in errors:
                placed = locator.finding(rule, error, obeys_line=obeys_line)
                findings.append(placed._replace(message=doubt + placed.message))
    return findings, texts

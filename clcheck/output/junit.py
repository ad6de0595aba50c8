"""JUnit XML: a suite for each file, with its findings and verdicts, and one for each device."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from clcheck.output import ci, wording
from clcheck.output.terminal import printable, printable_lines
from clcheck.result import Result

# A test with none of these elements has passed.
_BUILD_OUTCOMES = {
    "failed": "failure",
    "suspect": "failure",
    "crashed": "error",
    "timeout": "error",
    "skipped": "skipped",
}
_VERDICT_OUTCOMES = {"racy": "failure", "unknown": "failure", None: "skipped"}
_LAUNCH_OUTCOMES = {"safe": "", "faulty": "failure", "unknown": "skipped"}


def render(result: Result) -> str:
    suites: dict[str, Element] = {}
    names: Counter[tuple[str, str]] = Counter()

    def case(
        suite: str, name: str, outcome: str = "", message: str = "", text: str = ""
    ) -> Element:
        if suite not in suites:
            suites[suite] = Element("testsuite", name=printable(suite))
        names[suite, name] += 1
        if names[suite, name] > 1:  # readers keep one test of each name
            name += f" #{names[suite, name]}"
        test = SubElement(suites[suite], "testcase", name=printable(name))
        test.set("classname", printable(suite))
        if outcome or text:
            inner = SubElement(test, outcome or "system-out")
            inner.text = "\n".join(printable_lines(text))  # XML cannot hold control characters
            if outcome:
                inner.set("message", printable(message.partition("\n")[0]))
        return test

    for finding in result.findings:
        path, line, column, _, _ = finding.span
        outcome = "" if finding.severity == "note" else "failure"
        text = f"{wording.place(finding.span)}: {finding.severity}: {ci.full_text(finding)}"
        test = case(path, f"{finding.rule} at {line}:{column}", outcome, finding.message, text)
        test.attrib |= {"file": printable(path), "line": str(line)}
    for kernel in result.kernels:
        if kernel.verdict or kernel.reason:
            name = f"kernel {wording.with_variant(kernel.name, kernel.variant)}"
            text = "\n".join(f"assuming {assumption}" for assumption in kernel.assumptions)
            message = f"{kernel.verdict or 'not fully checked'}: {kernel.reason}"
            case(kernel.path, name, _VERDICT_OUTCOMES.get(kernel.verdict, ""), message, text)
    for launch in result.launches:
        message = ": ".join(filter(None, (wording.launch_status(launch), launch.reason)))
        case("launches", wording.launch_name(launch), _LAUNCH_OUTCOMES[launch.verdict], message)
    for program in result.programs:
        if (path := next(iter(program.files), program.name)) not in suites:
            case(path, "no findings")
    for build in result.builds:
        outcome, text = _BUILD_OUTCOMES.get(build.status, ""), f"{build.log}\n{build.stderr}"
        message = ": ".join(filter(None, (build.status, build.reason)))
        test = case(build.device, wording.build_name(build), outcome, message, text.strip())
        test.set("time", f"{build.seconds:.3f}")
    if result.failure:
        case("clcheck", "run", "error", result.failure, result.failure)
    if not suites:
        case("clcheck", "no findings")

    root = Element("testsuites", name="clcheck")
    root.extend(suites[name] for name in sorted(suites))
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        element.attrib |= {key: str(len(list(element.iter(tag)))) for key, tag in totals.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'

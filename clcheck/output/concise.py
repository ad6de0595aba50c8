"""One line for each finding, in the form of a compiler's, which editors can jump to."""

from clcheck.output import wording
from clcheck.output.terminal import Paint, printable
from clcheck.output.text import closing
from clcheck.result import Result


def render(result: Result) -> str:
    paint = Paint()
    lines = [
        f"{paint(wording.place(finding.span), 'bold')}: "
        f"{paint(finding.severity, finding.severity)}: "
        f"{printable(' '.join(wording.headline(finding).split(chr(10))))} "
        f"{paint(f'[{finding.rule}]', 'dim')}"
        for finding in result.findings
    ]
    lines += [line for block in closing(result, paint, logs=False) for line in block if line]
    return "".join(f"{line}\n" for line in lines)

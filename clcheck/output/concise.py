"""One line for each finding, in the form of a compiler's, which editors can jump to."""

from clcheck.output.terminal import Paint
from clcheck.output.text import closing, one_line
from clcheck.result import Result


def render(result: Result) -> str:
    paint = Paint()
    lines = [one_line(finding, paint) for finding in result.findings]
    lines += [line for block in closing(result, paint, logs=False) for line in block if line]
    return "".join(f"{line}\n" for line in lines)

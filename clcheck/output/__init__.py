"""Results for people and for other programs. Each format is a module with a `render` function."""

import io
import sys
from contextlib import redirect_stdout
from importlib import import_module

from clcheck.destinations import REPORT, RESULTS, write_output
from clcheck.output import terminal
from clcheck.result import Result

FORMATS = ("text", "concise", "json", "sarif", "github", "gitlab", "junit", "markdown")


def render(result: Result, format: str) -> str:
    """The result in one of `FORMATS`, or as "html"."""
    module = "stored" if format == "json" else format
    text: str = import_module(f"{__name__}.{module}").render(result)
    return text


def emit(
    result: Result,
    format: str,
    html: str | None = None,
    *,
    output: str | None = None,
    stderr: bool = False,
    preface: str | None = None,
) -> None:
    """Print the result, write the report if one is asked for, and say why a run was cut short.

    The result goes to the file `output` if there is one, else to standard error or output.
    A `preface` comes first, and the result then follows only if it has findings.
    """
    # The report comes first, since printing ends the process when a pipe is closed early.
    try:
        if html:
            write_output(html, render(result, "html").encode(), REPORT, inputs=result.inputs)
    finally:
        # The formats colour their text if standard output is a terminal.
        with redirect_stdout(io.StringIO() if output else sys.stderr if stderr else sys.stdout):
            text = render(result, format) if preface is None or result.findings else ""
            text = "\n".join(filter(None, (preface, text)))
        if output:
            write_output(output, text.encode(), RESULTS[format], inputs=result.inputs)
        else:
            terminal.write(text, error=stderr, for_people=format in ("text", "concise"))
    if format == "sarif":
        from clcheck.output.sarif import what_is_cut

        if cut := what_is_cut(result):
            terminal.write(f"note: {cut}\n", error=True)
    if result.failure:
        from clcheck.output.text import describe_failure

        terminal.write(describe_failure(result), error=True)
    if html:
        terminal.write(f"Wrote the report to {terminal.printable(html)}\n", error=True)

"""`clcheck run`."""

import os
import sys
from typing import Any

import click

from clcheck.cli.options import (
    checking_options,
    format_option,
    html_option,
    output_option,
    read_request,
)
from clcheck.destinations import RESULTS, check_destination, write_output
from clcheck.engine.planner import empty_plan
from clcheck.output import emit, terminal
from clcheck.project.paths import missing
from clcheck.recorder.process import describe_status
from clcheck.recorder.session import capture
from clcheck.recording.storage import RECORDING


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND [ARG]...")
@output_option("--save", RECORDING, "Keep the recording, for `lint --recording`.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, readable=False),
    help="Write the result there.  [default: standard error]",
)
@format_option()
@html_option
@checking_options
def run(
    command: tuple[str, ...],
    save: str | None,
    output: str | None,
    format: str,
    html: str | None,
    **given: Any,
) -> None:
    """Run a command, and check the kernels that it builds and launches.

    The command needs no change, and runs on its own device at full speed. The exit status is 1 if
    there is an error or a warning or the command failed, and 2 if nothing was recorded.
    """
    _check_outputs(save, output, html)
    if output:
        check_destination(output, RESULTS[format])
    captured = capture(command, empty_plan(read_request(given)), save)
    try:
        if save:  # first, since checking may be interrupted
            write_output(save, captured.saved, RECORDING)
    finally:
        contracts = format == "json" or bool(html)  # no other output shows them
        result = captured.check(jobs=given["jobs"], cache=given["cache"], contracts=contracts)
        emit(result, format, html, output=output, stderr=True)
    if status := captured.status:
        terminal.write(f"The command {describe_status(status)}.\n", error=True)
    own = 0 if result.exit_status == 1 and given["exit_zero"] else result.exit_status
    sys.exit(max(own, int(status != 0)))


def _check_outputs(*paths: str | None) -> None:
    """Before the command, whose run may be long."""
    files = [os.path.realpath(path) for path in paths if path and not path.startswith("/dev/")]
    if len(set(files)) < len(files):
        raise click.UsageError("--save, --output and --html must name different files")
    for file in files:
        if not os.path.isdir(folder := os.path.dirname(file)):
            raise missing(folder, "folder")

"""`clcheck doctor`"""

import io
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from clcheck.cli.options import output_option
from clcheck.destinations import SNAPSHOT, write_output
from clcheck.doctor.trials import DEFAULT_TIMEOUT
from clcheck.output.stored import dump
from clcheck.output.terminal import write

Report = TypeVar("Report", bound=Mapping[str, Any])
_FILE = click.Path(dir_okay=False, readable=False)


@click.command()
@output_option("--save", SNAPSHOT, "Write a snapshot of this process's view of OpenCL.")
@click.option(
    "--compare",
    nargs=2,
    type=_FILE,
    metavar="A B",
    help="Say which devices differ between two snapshots, and why.",
)
@click.option(
    "--binary", type=_FILE, help="Check a PE or ELF file's OpenCL imports, without running it."
)
@click.option("--loader", type=_FILE, help="Use this loader in place of the one that is found.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=DEFAULT_TIMEOUT,
    show_default=True,
    metavar="SECONDS",
    help="How long each driver may take.",
)
@click.option(
    "--format",
    type=click.Choice(("text", "json")),
    default="text",
    show_default=True,
    help="How to print the results.",
)
def doctor(
    save: str | None,
    compare: tuple[str, str] | None,
    binary: str | None,
    loader: str | None,
    timeout: float,
    format: str,
) -> None:
    """Explain why OpenCL is missing, or different, in this process.

    Exits with 0 when all is well, and with 1 when there is a problem.
    """
    from clcheck.doctor.binary import check_binary
    from clcheck.doctor.compare import compare_files
    from clcheck.doctor.snapshot import examine
    from clcheck.output.doctor import binary_text, comparison_text, snapshot_text

    # A Windows service has neither.
    sys.stdout = sys.stdout or io.TextIOWrapper(io.BytesIO())
    sys.stderr = sys.stderr or io.TextIOWrapper(io.BytesIO())

    def finish(report: Report, as_text: Callable[[Report], str]) -> None:
        stored = dump(report, indent=2) + "\n"
        try:
            if save is not None:
                write_output(save, stored.encode(), SNAPSHOT)
        finally:  # a snapshot that cannot be saved is still shown
            write(as_text(report) if format == "text" else stored, for_people=format == "text")
        sys.exit(1 if report["problems"] else 0)

    if sum(option is not None for option in (save, compare, binary)) > 1:
        raise click.UsageError("give only one of --save, --compare and --binary")
    if compare and loader:
        raise click.UsageError("--loader does not go with --compare")
    if compare:
        finish(compare_files(*compare), comparison_text)
    elif binary is not None:
        finish(check_binary(binary, loader, timeout), binary_text)
    else:
        finish(examine(loader, timeout), snapshot_text)

"""`clcheck report`: stored results, merged."""

import click

from clcheck.cli.options import exit_with, format_option, html_option
from clcheck.destinations import REPORT, check_destination
from clcheck.output import emit


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="RESULT.json...", type=click.Path())
@click.option(
    "--since",
    multiple=True,
    metavar="OLD.json",
    type=click.Path(),
    help="Mark what is new or mended since this result, and exit by what is new.",
)
@html_option
@format_option()
@click.option("--exit-zero", is_flag=True, help="Exit with 0 despite findings; 2 stays 2.")
def report(
    paths: tuple[str, ...], since: tuple[str, ...], html: str | None, format: str, exit_zero: bool
) -> None:
    """Merge results that --format json wrote, on any machines."""
    from clcheck.output.changes import compare
    from clcheck.output.merging import merge_results
    from clcheck.output.stored import load

    if html:
        check_destination(html, REPORT, paths + since)
    result = merge_results({path: load(path) for path in paths})
    if since:
        result.changes = compare(merge_results({path: load(path) for path in since}), result)
    emit(result, format, html)
    exit_with(result, {"exit_zero": exit_zero})

"""`clcheck report`: stored results, merged."""

import click

from clcheck.cli.options import exit_with, format_option, html_option
from clcheck.destinations import REPORT, check_destination
from clcheck.output import emit


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="RESULT.json...", type=click.Path())
@html_option
@format_option()
@click.option("--exit-zero", is_flag=True, help="Exit with 0 despite findings; 2 stays 2.")
def report(paths: tuple[str, ...], html: str | None, format: str, exit_zero: bool) -> None:
    """Merge results that --format json wrote, on any machines."""
    from clcheck.output.merging import merge_results
    from clcheck.output.stored import load

    if html:
        check_destination(html, REPORT, paths)
    result = merge_results({path: load(path) for path in paths})
    emit(result, format, html)
    exit_with(result, {"exit_zero": exit_zero})

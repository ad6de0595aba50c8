"""`clcheck contract`."""

from typing import Any

import click

from clcheck.cli.options import exit_with, format_option, html_option, load_plan, shared_options
from clcheck.engine.project import contracts_of_plan
from clcheck.output import emit
from clcheck.output.contracts import as_notes, render


@click.command()
@shared_options
@format_option()
@html_option
def contract(format: str, html: str | None, **shared: Any) -> None:
    """Say what each kernel needs from its host.

    That is the least length of each buffer, and the conditions on the launch and the arguments.
    The exit status is 1 if a kernel has an error, since its contract may then be incomplete.
    """
    result = contracts_of_plan(load_plan(shared), jobs=shared["jobs"], cache=shared["cache"])
    preface = render(result, format) if format in ("text", "markdown") else None
    if format != "json" and preface is None:
        result.findings += as_notes(result)
    emit(result, format, html=html, preface=preface)
    exit_with(result, shared)

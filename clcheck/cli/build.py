"""`clcheck build`."""

from typing import Any

import click

from clcheck.cli.build_options import build_options, run_builds
from clcheck.cli.options import exit_with, format_option, html_option, load_plan, shared_options
from clcheck.output import emit


@click.command()
@shared_options
@build_options
@format_option()
@html_option
def build(
    device: tuple[str, ...],
    timeout: float | None,
    debug: bool,
    format: str,
    html: str | None,
    **shared: Any,
) -> None:
    """Build kernels on every OpenCL device, and check what the drivers made."""
    plan = load_plan(shared)
    result = run_builds(
        plan.programs,
        plan.selection,
        device=device,
        timeout=timeout,
        debug=debug,
        jobs=shared["jobs"],
    )
    result = plan.finish(result)
    emit(result, format, html)
    exit_with(result, shared)

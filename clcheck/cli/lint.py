"""`clcheck lint`."""

from typing import Any

import click

from clcheck.cli.build_options import build_options, run_builds
from clcheck.cli.options import exit_with, format_option, html_option, load_plan, shared_options
from clcheck.engine.lint import lint_programs
from clcheck.output import emit


@click.command()
@shared_options
@format_option()
@html_option
@click.option("--build", is_flag=True, help="Then build on every device.")
@build_options
def lint(
    format: str,
    html: str | None,
    build: bool,
    device: tuple[str, ...],
    timeout: float | None,
    debug: bool,
    **shared: Any,
) -> None:
    """Check kernels, with no driver. PATH is a file, a folder, or - for standard input."""
    plan = load_plan(shared)
    jobs = shared["jobs"]
    result = lint_programs(plan.programs, plan.selection, jobs=jobs, cache=shared["cache"])
    if build:
        result = run_builds(
            plan.programs,
            plan.selection,
            device=device,
            timeout=timeout,
            debug=debug,
            jobs=jobs,
            linted=result,
        )
    result = plan.finish(result)
    emit(result, format, html=html)
    exit_with(result, shared)

"""`clcheck verify`."""

from typing import Any

import click

from clcheck.cli.options import exit_with, format_option, html_option, load_plan, shared_options
from clcheck.output import emit


@click.command()
@shared_options
@format_option()
@html_option
def verify(format: str, html: str | None, **shared: Any) -> None:
    """Prove that kernels have no data race and no divergent barrier.

    Each kernel is `race-free` under the assumptions shown, `racy`, or `unknown` with the reason.
    The exit status is 0 only if all are race-free. State what the host guarantees in a comment
    before the kernel, such as `// clcheck: assume n % 64 == 0`.
    """
    from clcheck.engine.session import Session
    from clcheck.engine.verify import verify_programs

    plan = load_plan(shared)
    session = Session(overlay=plan.policy.texts) if plan.policy.texts else None
    choices = {"jobs": shared["jobs"], "contracts": bool(html)}
    result = plan.finish(verify_programs(plan.programs, session=session, **choices))
    emit(result, format, html=html)
    exit_with(result, shared)

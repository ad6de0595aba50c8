"""`clcheck lint`."""

import sys
from typing import Any

import click

from clcheck.cli.build_options import build_options, run_builds
from clcheck.cli.options import exit_with, format_option, html_option, read_shared, shared_options
from clcheck.engine.plan import Plan
from clcheck.engine.planner import make_plan
from clcheck.engine.project import lint_plan
from clcheck.errors import ClcheckError
from clcheck.output import emit, terminal
from clcheck.result import Result


@click.command()
@shared_options
@format_option()
@html_option
@click.option(
    "--contracts/--no-contracts",
    default=None,
    help="Put each kernel's contract in the JSON or HTML, which takes time. On with --html.",
)
@click.option("--statistics", is_flag=True, help="Print a count for each rule, not each finding.")
@click.option("--update-baseline", is_flag=True, help="Accept today's findings into the baseline.")
@click.option("--fix", is_flag=True, help="Make the safe fixes, in place.")
@click.option(
    "--unsafe-fixes", is_flag=True, help="With --fix or --diff: those too that may change results."
)
@click.option("--diff", is_flag=True, help="Print the fixes as a patch, and change nothing.")
@click.option("--build", is_flag=True, help="Then build on every device.")
@build_options
def lint(format: str, html: str | None, **given: Any) -> None:
    """Check kernels, with no driver.

    PATH is a file, a folder, or - for standard input; the default is the working folder.
    """
    _refuse_contradictions(given, format, html)
    paths, request, stdin = read_shared(given)
    if given["update_baseline"]:
        request = request._replace(use_baseline=False)
    request = request._replace(fixing=given["fix"] or given["diff"])

    def plan_with(overlay: dict[str, str]) -> Plan:
        return make_plan(paths, request, stdin | overlay)

    fixed = 0
    if given["fix"] or given["diff"]:
        from clcheck.engine.fixes import fix_files

        def check(overlay: dict[str, str]) -> Result:
            plan = plan_with(overlay)
            return plan.finish(_lint(plan, given), linted=True)

        result, changes = fix_files(check, unsafe=given["unsafe_fixes"], write=not given["diff"])
        if given["diff"]:
            from clcheck.output.diff import print_diff

            print_diff(changes)
            if result.failure:
                raise ClcheckError(result.failure)
            sys.exit(int(bool(changes) and not given["exit_zero"]))
        for path, text in stdin.items():  # a filter: the text goes out, and findings to stderr
            text = changes[path].new if path in changes else text
            click.echo(text.encode("utf-8", "surrogateescape"), nl=False)
            sys.stdout = sys.stderr
            stdin[path] = text
        fixed = result.fixed

    plan = plan_with({})
    result = _lint(plan, given, bool(html) if given["contracts"] is None else given["contracts"])
    if given["build"]:
        choices = {key: given[key] for key in ("device", "timeout", "debug", "jobs")}
        result = run_builds(plan.programs, plan.selection, linted=result, **choices)
    result = plan.finish(result, linted=True)
    result.fixed = fixed

    if given["update_baseline"]:
        from clcheck.project.baseline_update import update_baselines

        for path, count in update_baselines(plan.policy, result).items():
            said = f"The baseline {path} now holds {count:,} finding{'s' * (count != 1)}."
            terminal.write(f"{terminal.printable(said)}\n", error=True)
        return
    if given["statistics"]:
        from clcheck.output.statistics import print_statistics

        print_statistics(result, format)
    else:
        emit(result, format, html=html)
    exit_with(result, given)


def _lint(plan: Plan, given: dict[str, Any], contracts: bool = False) -> Result:
    choices = {"jobs": given["jobs"], "cache": given["cache"], "contracts": contracts}
    if not sys.stderr.isatty():
        return lint_plan(plan, **choices)
    from clcheck.output.progress import lint_progress

    with lint_progress() as progress:
        return lint_plan(plan, progress=progress, **choices)


def _refuse_contradictions(given: dict[str, Any], format: str, html: str | None) -> None:
    """No option may be dropped in silence."""
    on = {name for name, value in given.items() if value}
    on |= {name for name, value in (("html", html), ("format", format != "text")) if value}
    apart = {
        "diff": ("build", "format", "html", "statistics", "update_baseline"),
        "update_baseline": ("format", "html", "statistics", "no_baseline"),
        "statistics": ("html",),
        "baseline": ("no_baseline",),
    }
    for name, others in apart.items():
        for other in others:
            if name in on and other in on:
                raise click.UsageError(
                    f"--{name} and --{other} exclude each other".replace("_", "-")
                )
    for name in ("device", "timeout", "debug"):
        if name in on and "build" not in on:
            raise click.UsageError(f"--{name} needs --build")
    if "unsafe_fixes" in on and not on & {"fix", "diff"}:
        raise click.UsageError("--unsafe-fixes needs --fix or --diff")
    if "statistics" in on and format not in ("text", "concise", "json"):
        raise click.UsageError("--statistics needs --format text or json")

"""The options of device builds, which `build` and `lint --build` share."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from clcheck.catalogue import Selection
from clcheck.devices import DEFAULT_TIMEOUT
from clcheck.project.program import Program
from clcheck.result import Result

F = TypeVar("F", bound=Callable[..., Any])


def device_option(command: F) -> F:
    help = "Use only devices with TEXT in their name, platform or vendor, or of this type (gpu)."
    return click.option("--device", multiple=True, metavar="TEXT", help=help)(command)


def _positive(ctx: click.Context, param: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:  # written so that it refuses nan too
        raise click.BadParameter("give a number of seconds above 0")
    return seconds


def timeout_option(command: F) -> F:
    return click.option(
        "--timeout",
        type=float,
        callback=_positive,
        metavar="SECONDS",
        help=f"Give up on a driver after this long on one job.  [default: {DEFAULT_TIMEOUT:g}]",
    )(command)


def build_options(command: F) -> F:
    """Add --device, --timeout and --debug."""
    help = "Also build without optimisation, and show what differs."
    return device_option(timeout_option(click.option("--debug", is_flag=True, help=help)(command)))


def run_builds(
    programs: Sequence[Program],
    selection: Selection,
    *,
    device: Sequence[str],
    timeout: float | None,
    debug: bool,
    jobs: int | None = None,
    linted: Result | None = None,
) -> Result:
    """Build the programs. With `linted`, that result is returned, with the builds added."""
    import signal

    from clcheck.devices.builds import add_builds, build_programs
    from clcheck.output.progress import build_progress

    # A cancelled CI job sends this; leaving by an exception removes the workers' files.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    with build_progress() as progress:
        built = build_programs(
            programs,
            device_filters=device,
            timeout=timeout or DEFAULT_TIMEOUT,
            debug=debug,
            progress=progress,
            jobs=jobs,
            selection=selection,
        )
    return add_builds(linted, built) if linted else built

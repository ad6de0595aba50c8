"""`clcheck layout`"""

from typing import Any

import click

from clcheck.cli.build_options import device_option, timeout_option
from clcheck.cli.options import exit_with, format_option, load_plan, shared_options
from clcheck.host.structs.abis import ABIS


@click.command()
@shared_options
@click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False),
    help="Compare with the types of this C or C++ header.",
)
@click.option(
    "--host-cflags",
    metavar="FLAGS",
    help="The -D, -U and -I options with which the host is compiled.",
)
@click.option(
    "--abi",
    "abis",
    multiple=True,
    type=click.Choice(list(ABIS)),
    help="Lay out the host's types for this ABI only.  [default: all]",
)
@click.option(
    "--emit",
    type=click.Choice(["c", "numpy"]),
    help="Print the device's layouts as static_asserts or as NumPy dtypes.",
)
@click.option("--build", is_flag=True, help="Have each real device confirm the layouts.")
@device_option
@timeout_option
@format_option(("text", "json"))
def layout(
    hosts: tuple[str, ...],
    host_cflags: str | None,
    abis: tuple[str, ...],
    emit: str | None,
    build: bool,
    device: tuple[str, ...],
    timeout: float | None,
    format: str,
    **shared: Any,
) -> None:
    """Show the layout of each struct that a kernel shares with its host."""
    from clcheck.engine.layouts import lay_out
    from clcheck.output import layout as tables
    from clcheck.output import layout_code, render, terminal
    from clcheck.output.text import describe_failure
    from clcheck.project.options import combine, parse_options
    from clcheck.project.paths import shown

    if emit and format != "text":
        raise click.UsageError("--emit prints source, so it does not go with --format")
    if (device or timeout) and not build:
        raise click.UsageError("--device and --timeout need --build")
    plan = load_plan(shared)
    programs = plan.programs
    if hosts:
        programs = [p._replace(host_headers=tuple(map(shown, hosts))) for p in programs]
    if host_cflags:
        flags = parse_options(host_cflags)
        programs = [p._replace(host_cflags=combine(p.host_cflags, flags)) for p in programs]
    chosen = tuple(abi for abi in ABIS if abi in abis or not abis)
    structs, result = lay_out(programs, chosen, plan.selection, shared["jobs"])
    if build:
        from clcheck.devices import DEFAULT_TIMEOUT
        from clcheck.devices.builds import add_builds
        from clcheck.devices.layouts import confirm_layouts

        built = confirm_layouts(structs, device, timeout or DEFAULT_TIMEOUT, shared["jobs"])
        result = add_builds(result, built)
    result = plan.finish(result)
    if emit:
        write = layout_code.emit_c if emit == "c" else layout_code.emit_numpy
        terminal.write(write(structs), for_people=False)
        if result.findings or result.builds:
            terminal.write(render(result, "text"), error=True)
    elif format == "json":
        terminal.write(tables.render_json(structs, result), for_people=False)
    else:
        terminal.write(tables.render_text(structs, result))
    if result.failure:
        terminal.write(describe_failure(result), error=True)
    exit_with(result, shared)

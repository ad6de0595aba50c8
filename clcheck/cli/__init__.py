"""The `clcheck` command. Each subcommand is a module here, imported only when it is run."""

from importlib import import_module
from typing import Any

import click

from clcheck import __version__
from clcheck.errors import ClcheckError

COMMANDS = (
    "lint",
    "build",
    "verify",
    "layout",
    "report",
    "devices",
    "doctor",
    "rules",
    "explain",
    "init",
    "server",
)


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"clcheck.cli.{cmd_name}"), cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        ctx.meta["arguments"] = tuple(args[1:])  # for the order of -D and -U
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ClcheckError as error:
            raise _Failure(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="clcheck")
def main() -> None:
    """Find what will not build, will hang or race, or will be misread in OpenCL C kernels."""

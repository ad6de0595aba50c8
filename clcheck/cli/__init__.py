"""The `clcheck` command. Each subcommand is a module here, imported only when it is run."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from clcheck import __version__
from clcheck.errors import ClcheckError

COMMANDS = (
    "lint",
    "run",
    "build",
    "verify",
    "contract",
    "layout",
    "report",
    "devices",
    "doctor",
    "rules",
    "explain",
    "init",
    "server",
)

# What a shell reports of a process that the signal ended. Left to click, each would be 1, which
# says "there are findings".
INTERRUPTED, PIPE_CLOSED = 130, 141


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
        name = args[0]
        if name not in COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            from clcheck.catalogue import did_you_mean

            meant = f"did you mean `clcheck lint {name}`?" if os.path.exists(name) else ""
            hint = did_you_mean(name, COMMANDS) or meant or f"choose from {', '.join(COMMANDS)}"
            ctx.fail(f"No such command `{name}`; {hint}")
        ctx.meta["arguments"] = tuple(args[1:])  # for the order of -D and -U
        found, command, rest = super().resolve_command(ctx, args)
        if command and sys.platform == "win32":
            from clcheck.cli.wildcards import expand_paths

            rest = expand_paths(command, rest)
        return found, command, rest

    def main(self, *args: Any, **options: Any) -> Any:
        # click would expand `--exclude "gen/*.cl"` too.
        return super().main(*args, windows_expand_args=False, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _clean_ending():  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _clean_ending():
            return super().invoke(ctx)


@contextmanager
def _clean_ending() -> Iterator[None]:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed before we started, as by `>&-`
            setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "utf-8"))
    try:
        try:
            yield
        finally:
            sys.stdout.flush()  # so that a full disk is met here, and not as Python exits
    except (click.ClickException, click.exceptions.Exit, click.Abort):
        raise
    except ClcheckError as error:
        _end(2, f"Error: {error}")
    except KeyboardInterrupt:
        _end(INTERRUPTED, "Interrupted.")
    except BrokenPipeError:
        _end(PIPE_CLOSED, "")
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        _end(2, f"Error: {subject}{error.strerror or error}")
    except MemoryError:
        _end(2, "Error: out of memory; try fewer processes (-j) or a part of the work (--shard)")
    except Exception:
        import traceback

        _end(2, f"{traceback.format_exc()}Error: this is a fault in clcheck; please report it")


def _end(status: int, message: str) -> NoReturn:
    from clcheck.output.terminal import printable_lines

    if message:
        with suppress(OSError):
            click.echo("\n".join(printable_lines(message)), err=True)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="clcheck")
def main() -> None:
    """Find what will not build, will hang or race, or will be misread in OpenCL C kernels."""

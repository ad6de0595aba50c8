"""Wildcards and `~` in paths, which the shells of Windows leave to the program."""

import os
from glob import glob

import click


def expand_paths(command: click.Command, arguments: list[str]) -> list[str]:
    """All but the values of options that are no paths, and the command that `run` is to start."""
    not_paths = {
        name
        for option in command.params
        if isinstance(option, click.Option) and not option.is_flag
        for name in option.opts
        if not isinstance(option.type, click.Path)
    }
    end = arguments.index("--") if command.name == "run" and "--" in arguments else len(arguments)
    expanded = []
    for before, argument in zip(["", *arguments], arguments[:end], strict=False):
        path = os.path.expanduser(os.path.expandvars(argument))
        if before in not_paths or argument.startswith("-"):
            expanded.append(argument)
        elif os.path.exists(path):
            expanded.append(path)
        else:
            expanded += sorted(glob(path, recursive=True)) or [path]
    return expanded + arguments[end:]

"""What `--diff` prints: a patch that `git apply` and `patch -p1` accept."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from difflib import unified_diff

import click

from clcheck.output import terminal, wording

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def print_diff(changes: Mapping[str, tuple[str, str]]) -> None:
    """`changes` holds each file's text before and after."""
    lines = [line for path, (old, new) in changes.items() for line in _diff(path, old, new)]
    paint = terminal.Paint()
    if paint.enabled or sys.stdout.isatty():
        painted = (paint(line.rstrip("\r\n"), _STYLES.get(line[0], "")) for line in lines)
        terminal.write("".join(f"{line}\n" for line in painted))
    else:  # a patch has to hold the files' very bytes
        click.echo("".join(lines).encode("utf-8", "surrogateescape"), nl=False)
    said = f"--fix would change {wording.count(len(changes), 'file')}."
    terminal.write(f"{said if changes else 'There is nothing to fix.'}\n", error=True)


def _diff(path: str, old: str, new: str) -> Iterator[str]:
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    name = path.replace(os.sep, "/").lstrip("/")
    end = "\t" * (" " in name)  # which tells `patch` that the space is part of the name
    for line in unified_diff(before, after, f"a/{name}{end}", f"b/{name}{end}"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"

"""Writing to a terminal so that users' text stays text."""

import os
import sys
from typing import TextIO

TAB = "    "
_CODES = {
    "bold": "1",
    "dim": "2",
    "red": "1;31",
    "green": "1;32",
    "yellow": "1;33",
    "blue": "1;34",
    "magenta": "1;35",
    "cyan": "1;36",
}
# Severities, build statuses and verdicts
_CODES |= dict.fromkeys(
    ("error", "failed", "crashed", "timeout", "racy", "faulty", "new"), _CODES["red"]
)
_CODES |= dict.fromkeys(("warning", "warnings", "unknown", "unmatched"), _CODES["yellow"])
_CODES |= dict.fromkeys(("ok", "race-free", "safe", "mended"), _CODES["green"])
_CODES |= {"note": _CODES["cyan"], "suspect": _CODES["magenta"], "skipped": _CODES["dim"]}


def printable(text: str) -> str:
    """One line in which whatever a terminal would obey or hide is spelt out, as `<U+001B>`."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else _spell(letter) for letter in text)


def printable_lines(text: str) -> list[str]:
    """The same for text of several lines, such as a driver's log."""
    return [printable(line) for line in text.replace("\r\n", "\n").rstrip("\n").split("\n")]


def _spell(letter: str) -> str:
    if letter == "\t":
        return TAB
    if "\udc80" <= letter <= "\udcff":  # a byte that is not UTF-8
        return f"<{ord(letter) - 0xDC00:02X}>"
    return f"<U+{ord(letter):04X}>"


def width(text: str) -> int:
    """How many cells of a terminal a printable text takes."""
    if text.isascii():
        return len(text)
    from unicodedata import category, east_asian_width

    return sum(
        0 if category(letter) in ("Mn", "Me") else 2 if east_asian_width(letter) in "WF" else 1
        for letter in text
    )


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR", "0") not in ("", "0"):
        return True
    return stream.isatty() and os.environ.get("TERM") != "dumb"


class Paint:
    """Colours text for one stream, if that stream wants colour. It makes the text printable."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self.enabled = wants_colour(stream or sys.stdout)

    def __call__(self, text: str, style: str) -> str:
        """`style` is a colour, a severity, a build status or a verdict."""
        text = printable(text)
        return f"\033[{_CODES.get(style, '0')}m{text}\033[0m" if self.enabled and text else text


def write(text: str, *, error: bool = False, for_people: bool = True) -> None:
    """Print text as it is. People get their terminal's encoding, and programs get UTF-8."""
    import click

    if for_people:
        encoding = (sys.stderr if error else sys.stdout).encoding or "utf-8"
        text = text.encode(encoding, "backslashreplace").decode(encoding)
        click.echo(text, nl=False, err=error, color=True)
    else:
        click.echo(text.encode(), nl=False, err=error)

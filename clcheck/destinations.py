"""What an option that names an output file may replace.

`clcheck lint --html *.cl` gives `--html` the first kernel. So an output replaces only an empty file
or an earlier output of the same kind, and never a file that the run reads.
"""

import os
import re
import stat
from collections.abc import Iterable
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.files import is_writable, write_atomically

HEAD_SIZE = 64 << 10


class OutputKind(NamedTuple):
    """How to tell a kind of output by the head of its file."""

    name: str  # with its article, for messages
    pattern: str  # a regular expression that matches at the start

    @classmethod
    def json(cls, name: str, *keys: str) -> "OutputKind":
        """An object that has all of these keys, however it has been reformatted."""
        return cls(name, r"\s*\{" + "".join(rf'(?=(?s:.*)"{key}"\s*:)' for key in keys))


_TEXT = OutputKind(
    "a result of clcheck as text",
    r"(error|warning|note)\[[a-z0-9-]+\]: |::(error|warning|notice) title=clcheck"
    r"|.*: (error|warning|note): .* \[[a-z0-9-]+\]\r?\n"
    r"|(?sm:.*^(No findings|Found \d|The check is).* \d[\d,]* programs?\b)",
)
REPORT = OutputKind("an HTML report of clcheck", r"(?is)\s*<!doctype html>.*<title>clcheck: ")
PROFILE = OutputKind.json("a device profile", "version", "languages", "address_bits", "source")
SNAPSHOT = OutputKind.json("a snapshot of the doctor", "version", "clcheck", "process")
RESULTS = {  # by `--format`
    "text": _TEXT,
    "concise": _TEXT,
    "github": _TEXT,
    "json": OutputKind.json("a result of clcheck as JSON", "version", "clcheck", "findings"),
    "sarif": OutputKind(
        "a result of clcheck as SARIF", r'(?s)\s*\{.*"driver":\s*\{\s*"name":\s*"clcheck"'
    ),
    "gitlab": OutputKind("a Code Quality report", r'\s*\[\s*(\]\s*$|\{\s*"check_name")'),
    "junit": OutputKind("a JUnit report of clcheck", r'<\?xml[^>]*>\s*<testsuites name="clcheck"'),
    "markdown": OutputKind("a result of clcheck as Markdown", r"## \S+ clcheck: "),
}


def check_destination(path: str, kind: OutputKind, inputs: Iterable[str] = ()) -> None:
    """Refuse a path that an output must not replace. Call it before long work, to fail early."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return  # /dev/stdout, say, which is written to and not replaced
        with open(path, "rb") as file:
            head = file.read(HEAD_SIZE).decode("utf-8-sig", "replace")
    except FileNotFoundError:
        return
    except OSError as error:
        raise ClcheckError(f"cannot write {path}: {error.strerror}") from error
    if any(os.path.exists(name) and os.path.samestat(status, os.stat(name)) for name in inputs):
        raise ClcheckError(f"{path} is an input, so it is not overwritten; name another output")
    if status.st_size and not re.match(kind.pattern, head):
        raise ClcheckError(
            f"{path} is not {kind.name}, so it is not overwritten; "
            "name another output, or delete it first"
        )
    if not is_writable(path):
        raise ClcheckError(f"cannot write {path}: it is read-only")


def write_output(path: str, data: bytes, kind: OutputKind, inputs: Iterable[str] = ()) -> None:
    """Write the file that an option names."""
    check_destination(path, kind, inputs)
    write_atomically(path, data)

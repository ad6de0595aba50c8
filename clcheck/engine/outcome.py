"""What checking one program gives, and what that rests on."""

import os
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

from clcheck.errors import ClcheckError
from clcheck.files import read_text
from clcheck.findings import Finding
from clcheck.result import CheckedLaunch, Kernel

if TYPE_CHECKING:
    from clcheck.syntax.stream import Stream


class Outcome(NamedTuple):
    findings: list[Finding]
    kernels: list[Kernel]
    files: list[str]  # the sources, and then the headers
    inputs: dict[str, str | None]  # the digest of each file read; None for one looked for in vain
    failed: bool = False  # the check did not get to its end
    launches: tuple[CheckedLaunch, ...] = ()


def digest_of_text(text: str) -> str:
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()


def digest_of_file(path: str) -> str | None:
    try:
        return digest_of_text(read_text(path))
    except (ClcheckError, ValueError):
        return "unreadable" if os.path.exists(path) and not os.path.isdir(path) else None


def inputs_of(stream: "Stream") -> dict[str, str | None]:
    inputs: dict[str, str | None] = dict.fromkeys(stream.not_found)
    for path, file in stream.files.items():
        if file.source.text is None:  # given text is part of the program itself
            file.digest = inputs[path] = file.digest or digest_of_text(file.text)
    return inputs

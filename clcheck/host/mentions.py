"""The macros, functions and kernel files in a host's strings, whatever it then does with them."""

import re
from collections.abc import Iterable

from clcheck.project.paths import DEVICE_SUFFIXES


def macros_in(strings: Iterable[str]) -> tuple[str, ...]:
    """A `-D` may be a string of its own, with the name at the start of the next."""
    return tuple(dict.fromkeys(re.findall(r"(?<!\S)-D\s*([A-Za-z_]\w*)", " ".join(strings))))


def functions_in(strings: Iterable[str]) -> tuple[str, ...]:
    """Those that they define. A body may start in the next string, or after an escaped newline."""
    heads = re.findall(r"\b(\w+)\s*\([^()]*\)(?:\s|\\n)*\{", " ".join(strings))
    return tuple(dict.fromkeys(heads))


def is_kernel_file(text: str) -> bool:
    return text.lower().endswith(DEVICE_SUFFIXES) and len(text) < 300 and "\n" not in text


def files_in(strings: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(is_kernel_file, strings)))

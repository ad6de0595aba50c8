"""Where an `#include` is looked for, and what to say when it is nowhere."""

import os
import re
from collections.abc import Iterator

from clcheck.files import normalised
from clcheck.syntax.tokens import is_identifier, tokenize

# What these declare is built in.
_BUILT_IN = ("opencl-c.h", "opencl-c-base.h")
_C_LIBRARY = (
    "assert complex ctype errno fenv float inttypes limits locale math setjmp signal stdarg "
    "stdbool stddef stdint stdio stdlib string tgmath time wchar wctype"
)


def header_name(text: str) -> str | None:
    """The name in `"name"` or `<name>`."""
    end = text.find({'"': '"', "<": ">"}.get(text[:1], "\n"), 1)
    return text[1:end] if end > 1 else None


def candidates(name: str, includer: str, include_dirs: tuple[str, ...]) -> Iterator[str]:
    """Beside the including file, in the -I folders, and in the working folder, as drivers do."""
    for folder in (os.path.dirname(includer), *include_dirs, ""):
        yield normalised(os.path.join(folder, name))
    if name.startswith("pyopencl-"):  # pyopencl adds its own headers to every build
        from importlib.util import find_spec

        spec = find_spec("pyopencl")
        if spec and spec.origin:
            yield os.path.join(os.path.dirname(spec.origin), "cl", name)


def found_on_windows(name: str, includer: str, include_dirs: tuple[str, ...]) -> str | None:
    """The right spelling of a name that leads to a file only on a system like Windows."""
    wanted = [part for part in re.split(r"[\\/]+", name) if part]
    for folder in (os.path.dirname(includer), *include_dirs, ""):
        parts: list[str] = []
        for part in wanted:
            try:
                names = [".", "..", *sorted(os.listdir(os.path.join(folder or ".", *parts)))]
            except (OSError, ValueError):
                break
            alike = (it for it in names if it.lower() == part.lower())
            parts.append(part if part in names else next(alike, part))
        else:
            if os.path.isfile(os.path.join(folder, *parts)):
                return "/".join(parts)
    return None


def why_missing(name: str | None, written: str, meant: str | None = None) -> tuple[str, str] | None:
    """A message and a remedy; None if nothing is lacking. `meant` is from `found_on_windows`."""
    unchecked = "; names that it may declare were not checked"
    if name is None:
        first = [*tokenize(written), "?"][0]
        if is_identifier(first):
            message = f"`{first}` is not defined, so this include has no file name{unchecked}"
            return message, f"pass the host's `-D {first}=...`"
        return '`#include` needs a "file name"', ""
    if name in _BUILT_IN:
        return None
    if name.removesuffix(".h") in _C_LIBRARY.split():
        help = "remove the include, or put it inside `#ifndef __OPENCL_VERSION__`"
        return f"OpenCL C has no C library header `{name}`", help
    help = "pass `-I FOLDER` for the folder that holds it"
    if meant and meant != name:
        causes = ["a backslash separates folders only on Windows"] * ("\\" in name)
        causes += ["letter case counts on Linux"] * (meant != re.sub(r"[\\/]+", "/", name))
        help = f"write `{meant}`: {', and '.join(causes)}"
    return f"cannot find `{name}`{unchecked}", help

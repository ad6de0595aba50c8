"""The macros that a project's hosts pass to any of its kernels.

Lint gives a program the options of a build that it can follow from the host to the kernel. These
are the rest: names and values from all option strings, whichever build they end up in.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from clcheck.engine.host_search import HostSearch
from clcheck.errors import ClcheckError
from clcheck.host.mentions import macros_in
from clcheck.host.options import is_symbol, read_options
from clcheck.host.program_text import ProgramText
from clcheck.project.discovery import NO_SETTINGS
from clcheck.project.embedded.c import c_strings
from clcheck.project.includes import Includes
from clcheck.project.paths import C_SUFFIXES


class HostMacro(NamedTuple):
    path: str  # the first host that passes it
    name: str  # with its parameters, if it has any
    value: str | None  # None if the host computes it, or has several
    is_flag: bool = False  # it is passed with no `=`


def find_host_macros(root: str, files: Iterable[str], includes: Includes) -> dict[str, HostMacro]:
    """By name, less the parameters. `files` are the hosts, and all else that may hold options."""
    search = HostSearch(includes, (), cache=True, editor=False)
    search.look_around(root, NO_SETTINGS._replace(path=f"{root}/clcheck.toml"))
    found: dict[str, HostMacro] = {}
    named: dict[str, HostMacro] = {}  # those whose value was not seen
    for path in files:
        text = includes.text(path)
        is_c = path.lower().endswith(C_SUFFIXES)
        # Options often come from a helper that calls no OpenCL function, and so is no host.
        has_options = any(mark in text for mark in ('"-D', " -D", "'-D", '"#define'))
        strings = [s.text.value for s in c_strings(text)] if is_c and has_options else []
        options = [(read_options(s)[0], s) for s in strings if "-D" in s]
        names = [*macros_in(strings), *ProgramText(strings).macros, *_printed_constants(strings)]
        names += [name for it in strings for name in re.findall(r"typedef[\w\s]+\s(\w+);", it)]
        names += _named_in_define_calls(text) if is_c else ()
        if path in search.hosts or (has_options and not is_c):
            try:
                host = search.read(path)
            except ClcheckError:
                continue  # lint will speak of it
            code = ProgramText([string.text.value for string in host.written_strings()])
            names += [*host.macros, *code.macros]
            options += [(build.options, "") for build in host.programs]
        for own, string in options:
            for name, value in own.defines:
                # A format, or a string to which the value is yet to be added, tells nothing.
                unknown = not value or is_symbol(value) or any(c in value for c in "%{$")
                is_flag = bool(string) and f"{name}=" not in string
                macro = HostMacro(path, name, None if unknown else value, is_flag)
                first = found.setdefault(name.partition("(")[0], macro)
                if first.value != macro.value:
                    found[name.partition("(")[0]] = first._replace(value=None)
        named = {name: HostMacro(path, name, None) for name in names} | named
    return named | found


def _printed_constants(strings: list[str]) -> list[str]:
    """The constants that a host prints before its kernels, with `"constant float gain = %f;"`.

    Such a host may print others through a helper, to which it gives just their names.
    """
    declaration = r"constant\s[\w\s]*?(\w+)\s*(?:\[\w*\]\s*)?=[^;]*%"
    names = [name for string in strings for name in re.findall(declaration, string)]
    return names and [*names, *filter(str.isidentifier, strings)]


def _named_in_define_calls(text: str) -> list[str]:
    """As in `DefineValue(radius)`, `add_define("radius", n)` or `defines["radius"] = n`."""
    calls = re.findall(r'(?:Define|_define|DEFINE)\w*\(\s*"?([A-Za-z_]\w*)"?\s*[,)]', text)
    return calls + re.findall(r'efines\["(\w+)"\]\s*=', text)

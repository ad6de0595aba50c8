"""Reads a C or C++ host, and gathers what its functions do with OpenCL."""

import re
from collections.abc import Hashable

from clcheck.host.c.includes import HeaderSearch, is_opencl_header
from clcheck.host.c.reconcile import reconciled
from clcheck.host.c.roots import evaluate_file
from clcheck.host.c.session import GUESSED, CHostState
from clcheck.host.c.sources import loose_strings, pieces_of
from clcheck.host.c.strings import KERNEL_FILE
from clcheck.host.c.unit import Unit
from clcheck.host.c.values import restart_unknowns
from clcheck.host.matching import together
from clcheck.host.mentions import functions_in, macros_in
from clcheck.host.model import HostFile, HostProgram, Load
from clcheck.host.options import is_symbol, read_options
from clcheck.project.launches import HostUse
from clcheck.project.program import Options


def read(path: str, text: str, load: Load) -> HostFile:
    if is_opencl_header(path, text):
        return HostFile(path)
    restart_unknowns()
    unit = Unit(path, text, HeaderSearch(path, load))
    session = CHostState(unit.main)
    evaluate_file(unit, session)
    uses = reconciled(session, session.tracker.uses())
    literals = [string.value for string in session.strings if len(string.parts) < 200]
    written = re.findall(r'"((?:[^"\\\n]|\\.)*)"', unit.main.clean)
    names = (re.split(r"[\s$%]\w*", name)[-1].lstrip("/") for name in written if "cl" in name[-7:])
    files = [*unit.directives.kernel_files, *filter(KERNEL_FILE.fullmatch, names)]
    all_launched = all(kernel in session.launched for kernel in session.kernels)
    return HostFile(
        path,
        _programs(unit, session, uses),
        uses.get(None, HostUse())._replace(unknown_options=True),
        uses.get(GUESSED, HostUse())._replace(unknown_options=True),
        macros_in([*literals, *(name for name in written if "-D" in name)]),
        tuple(dict.fromkeys(files)),
        loose_strings(session),
        all_launched and not session.has_gaps,
        constants=_constants(literals),
        functions=functions_in([*literals, *written]),
    )


def _constants(strings: list[str]) -> tuple[tuple[str, str], ...]:
    """The macros that have one literal value in all options that the host is seen to make."""
    values: dict[str, set[str]] = {}
    for string in strings:
        for name, value in read_options(string)[0].defines if "-D" in string else ():
            # A format, or a string to which the value is yet to be added, tells nothing.
            if value and "%" not in value and f"{name}=" in string:
                values.setdefault(name, set()).add(value)
    single = ((name, found.pop()) for name, found in values.items() if len(found) == 1)
    return tuple((name, value) for name, value in single if not is_symbol(value))


def _programs(
    unit: Unit, session: CHostState, uses: dict[Hashable, HostUse]
) -> tuple[HostProgram, ...]:
    alike: dict[HostProgram, list[HostUse]] = {}
    for program in session.programs:
        options, complete = Options(), False
        if program.options is not None:
            options, complete = read_options(program.options.value)
        pieces = pieces_of(program.sources, unit.main)
        build = HostProgram(pieces or (None,), options, complete, program.span)
        alike.setdefault(build, []).append(uses.get(program, HostUse()))
    return tuple(
        build._replace(use=together(found)._replace(unknown_options=not build.all_options_seen))
        for build, found in alike.items()
    )

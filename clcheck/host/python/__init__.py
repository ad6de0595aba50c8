"""Reads a Python host by following its code with values that are known in part. It is never run.

`entries` chooses where to start, the interpreter (`objects`, `expressions`, `statements`) follows
the code, and the models of libraries (`kernels`, `memory`, `arrays`, ...) drive the tracker.
"""

import ast
import re
from collections.abc import Iterator
from functools import partial

from clcheck.findings import Span
from clcheck.host.matching import together
from clcheck.host.mentions import files_in, functions_in, macros_in
from clcheck.host.model import HostFile, HostProgram, Load, Piece, SourceFile
from clcheck.host.python.entries import Entries
from clcheck.host.python.modules import Module, expects_failure
from clcheck.host.python.notebooks import notebook_code
from clcheck.host.python.session import Guess, PythonHostState
from clcheck.host.python.strings import String, pieces_of
from clcheck.host.python.values import Scope
from clcheck.project.embedded.text import CLOSE, Candidate, is_code, is_program
from clcheck.project.kernel_text import has_kernel, kernel_offsets
from clcheck.project.launches import DataType, HostUse

# Many files only import or mention OpenCL. One that builds or launches has one of these too.
_MARKS = (
    r"Program\w*\s*\(",
    r"set_arg|_range_kernel|CommandQueue",
    r"\.(?:cl|ocl|opencl)\\?[\"']",
    r"\(\s*(?:[\w.]*queue|q),\s",
    r"kernel\w*\(\s*\\?[\"']",
    r"\(\w+, *\(.*\), *(?:None|\(.*\)),",  # a queue of any name, and two sizes
)


def read(path: str, text: str, load: Load) -> HostFile:
    if not has_kernel(text) and not any(re.search(mark, text) for mark in _MARKS):
        return HostFile(path, all_launches_seen=True)
    try:
        module, cells = _parse(path, text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        kind = "a notebook" if path.lower().endswith(".ipynb") else "Python"
        why = "too deep" if isinstance(error, RecursionError | MemoryError) else error.args[0]
        problem = f"the file cannot be read as {kind} ({why})"
        return HostFile(path, problem=(problem, Span(path, line, 1, line, 1)))
    session = PythonHostState(module)
    entries = Entries(session, load)
    entries.run()
    uses = {key: _settled(use, session) for key, use in session.tracker.uses().items()}
    guessed = {key.sources: use for key, use in uses.items() if isinstance(key, Guess)}
    built = _programs(session, uses)
    programs = (*built, *_guessed_programs(session, built, guessed))
    placed = {program.sources for program in programs[len(built) :]}
    constants = (node for node in module.nodes if isinstance(node, ast.Constant))
    in_order = sorted(constants, key=lambda node: (node.lineno, node.col_offset))
    written = [node.value for node in in_order if isinstance(node.value, str)]
    computed = [s.value for s in entries.interpreter.strings if session.is_own(s)]
    followed = entries.finished and not session.state.lost_track and not guessed
    host = HostFile(
        path,
        programs,
        uses.get(None, HostUse()),
        together([use for sources, use in guessed.items() if sources not in placed]),
        macros_in([*written, *computed]),
        files_in(value.rpartition(CLOSE)[2] for value in (*written, *computed)),
        all_launches_seen=followed and not (entries.is_library and session.called_from_within),
        functions=functions_in([*written, *computed]),
    )
    return host._replace(strings=(*cells, *_other_strings(entries, host)))


def record_types(path: str, text: str) -> list[tuple[str, Span, DataType | None]]:
    """Each record dtype that a file gives a name; None for one that could not be followed.

    Raises SyntaxError or ValueError if the file cannot be read.
    """
    entries = Entries(PythonHostState(_parse(path, text)[0]), lambda _: None)
    entries.run()
    found: list[tuple[str, Span, DataType | None]] = []
    for (name, site), dtype in entries.interpreter.records.items():
        if dtype.type and dtype.type.kind == "record":
            found.append((name, site.span, dtype.type._replace(name=name)))
        elif dtype.type is None and re.search(r"dtype\(\s*[\[{]", site.text):
            found.append((name, site.span, None))
    return found


def _parse(path: str, text: str) -> tuple[Module, list[Candidate]]:
    if not path.lower().endswith(".ipynb"):
        return Module(path, text), []
    code, kernels = notebook_code(text)
    return Module(path, text, code), kernels


def _settled(use: HostUse, session: PythonHostState) -> HostUse:
    """Without the requests for kernels that the host can do without, and with its tested sizes."""
    requests = (r for r in use.requests if (r.name, r.span) not in session.tentative)
    launches = map(session.tested_values.marked, use.launches)
    return use._replace(launches=tuple(launches), requests=tuple(requests))


def _programs(session: PythonHostState, uses: dict[object, HostUse]) -> tuple[HostProgram, ...]:
    found = []
    places: set[Span | None] = set()
    for build, key in session.builds.items():
        use = uses.get(key, HostUse())
        is_repeat = key in session.repeated_builds and build.span in places
        if key in session.own_builds and (use.launches or not is_repeat):
            found.append(build._replace(use=use))
            places.add(build.span)
    return tuple(found)


def _guessed_programs(
    session: PythonHostState, built: tuple[HostProgram, ...], uses: dict[tuple[Piece, ...], HostUse]
) -> Iterator[HostProgram]:
    """Those that code which is not followed builds. They still show how sources are joined."""
    unbuilt = (program for program in session.made if program.own and program.build is None)
    guessed = [HostProgram(program.sources) for program in unbuilt]
    for sources, builds in session.guessed_builds.items():
        guessed += builds or [HostProgram(sources)]
    known, uses = set(map(_names, built)), dict(uses)
    for build in dict.fromkeys(guessed):
        if _names(build) not in known:
            yield build._replace(use=uses.pop(build.sources, HostUse()))


def _names(build: HostProgram) -> tuple[object, ...]:
    return tuple(p.name if isinstance(p, SourceFile) else p for p in build.sources)


def _other_strings(entries: Entries, host: HostFile) -> Iterator[Candidate]:
    """Each kernel is in one string at least, even one in code that was never reached."""
    interpreter, home = entries.interpreter, entries.session.home
    covered = {at for string in host.written_strings() for at in _kernels_in(string)}

    def new(strings: list[String]) -> Iterator[Candidate]:
        wanted = [s for s in strings if not s.used_up and is_code(s.value)]
        for string in sorted(wanted, key=lambda each: -len(each.value)):
            pieces = list(pieces_of(string, home))
            for piece in pieces:
                if isinstance(piece, Candidate) and not piece.path:
                    kernels = _kernels_in(piece)
                    if not (kernels and kernels <= covered):
                        covered.update(kernels)
                        yield piece._replace(partial=len(pieces) > 1)

    yield from new(list(interpreter.strings))
    statements = home.nodes if has_kernel(home.code) else []
    failing = (it for it in statements if isinstance(it, ast.With) and expects_failure(it.items))
    meant_to_fail = {node for block in failing for node in ast.walk(block)}
    for statement in (it for it in statements if it not in meant_to_fail):
        for node in ast.iter_child_nodes(statement) if isinstance(statement, ast.stmt) else ():
            is_docstring = isinstance(statement, ast.Expr) and isinstance(node, ast.Constant)
            if isinstance(node, ast.expr) and not is_docstring:
                start, end = home.extent(node)
                code = home.code[start:end]
                if (
                    is_program(code)
                    and not _kernels_in(Candidate(home.written(start, end))) <= covered
                ):
                    interpreter.strings = {}
                    entries.attempt(partial(interpreter.evaluate, node, Scope(home)))
                    yield from new(list(interpreter.strings))


def _kernels_in(string: Candidate) -> set[int]:
    """Where in the file each of a string's kernels starts."""
    return {string.text.offsets[at] for at in kernel_offsets(string.text.value)}

"""Renaming that keeps a program's meaning, or else is refused with the reason.

After the edits are worked out, each program is read again with them, under all the conditions that
the search went through. It must give the same tokens, and each name the same declaration.
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.project.paths import C_SUFFIXES, shown
from clcheck.semantics import builtins
from clcheck.semantics.tree import Variable
from clcheck.server.files import File, place_of
from clcheck.server.hosts import Surroundings, named, quoted
from clcheck.server.mentions import MACRO, MACRO_PARAMETER, MEMBER, ORDINARY, Mention
from clcheck.server.navigation import host_calls, kernel_in, start_of_search
from clcheck.server.reading import Reading, Word
from clcheck.server.references import References
from clcheck.server.workspace import Workspace
from clcheck.sources import Anchor
from clcheck.syntax.terminals import terminals

_LATEST = 300  # the version of OpenCL C whose keywords a new name must avoid


class Renaming(NamedTuple):
    spans: list[Span]
    remark: str = ""  # what the user still has to see to


class Refusal(ClcheckError):
    """Why a name cannot be changed safely."""

    def __init__(self, reason: str, span: Span | None = None) -> None:
        super().__init__(f"{reason} ({span.path}:{span.line})" if span else reason)


def name_to_rename(workspace: Workspace, path: str, line: int, column: int) -> tuple[Reading, Word]:
    start = start_of_search(workspace, path, line, column)
    if start is None or start[1].text in start[0].keywords:
        raise Refusal("there is no name here that could be renamed")
    reading, word = start
    if any(it.is_built_in for it in reading.meanings(word)):
        raise Refusal(f"`{word.text}` is built in")
    return start


def rename(workspace: Workspace, path: str, line: int, column: int, new: str) -> Renaming:
    reading, word = name_to_rename(workspace, path, line, column)
    if new == word.text:
        return Renaming([])
    search = References(workspace, reading, word, new)
    _check_new_name(new, search)
    _check_complete(search)
    spans = set(search.found)
    _check_same_meaning(workspace, search, new)
    spans.update(_in_assumptions(search))
    around = Surroundings(workspace, path)
    _check_other_files(search, around)
    _check_loose_files(workspace, search, around)
    remark = ""
    if any(map(_is_default, search.words.values())):
        remark = f"A build that passes `-D {word.text}` must now pass `-D {new}`."
    if kernel := kernel_in(search):
        in_hosts = _in_hosts(workspace, search, kernel, around)
        spans.update(in_hosts)
        if around.unknown_calls:
            at = around.unknown_calls[0]
            remark = f"The launch at {at.path}:{at.line} may still ask for kernel `{word.text}`."
        elif not in_hosts:
            remark = (
                f"No host was seen to ask for kernel `{word.text}`; its hosts now need `{new}`."
            )
    for span in sorted(spans):
        if around.written(span) != word.text:  # as with a recording of an older text
            raise Refusal("the program's text is not what the file has", span)
        if not around.ownership.owns(span.path):
            raise Refusal(f"`{word.text}` is also in a file that is not the project's own", span)
    return Renaming(sorted(spans), remark)


def _is_default(word: Word) -> bool:
    """Whether it is the `N` of `#ifndef N` and `#define N 4`."""
    defines = word.chunk.directive == "define" and not word.number and word.neighbour(1)
    return bool(defines and word.branch and word.branch.test == (f"defined {word.text}", False))


def _check_new_name(new: str, search: References) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", new):
        raise Refusal(f"`{new}` is not an identifier")
    if new in terminals(_LATEST).keywords or new == "defined":
        raise Refusal(f"`{new}` is a keyword")
    is_global = any(not isinstance(home, Span) for _, home in search.entities)
    if is_global and builtins.needs(new):
        raise Refusal(f"`{new}` is the name of a built-in")
    for reading in search.readings:
        macro = reading.stream.final_macros.get(new)
        if macro and not (macro.chunk and macro.chunk.file.written):
            if search.spaces != {MACRO_PARAMETER}:
                raise Refusal(f"`{new}` is a macro of the compiler or of the build options")
        if MACRO in search.spaces:
            for taken in reading.words(new):
                raise Refusal(f"`{new}` is in use already", taken.span)
    for span in search.found:
        # Reading again shows nothing of a macro that is never used.
        word = search.words.get(span)
        if word and word.is_in_macro_body and new in word.chunk.tokens():
            raise Refusal(f"the macro has a `{new}` already", span)


def _check_complete(search: References) -> None:
    name = search.word.text
    for gap in search.gaps:
        raise Refusal(f"not every use of `{name}` could be found: {gap}")
    if not any(it.role for it in search.found.values()):
        raise Refusal(f"no declaration of `{name}` was found; it may come from the host")
    for span, it in search.found.items():
        others = search.meanings[span].keys() - search.entities
        if it.pasted:
            raise Refusal(f"`{name}` is also made by a macro's `##`, or by a build option", span)
        if any(other.is_built_in for other in search.meanings[span].values()):
            raise Refusal(f"`{name}` can also stand for a built-in", span)
        if others:
            raise Refusal(f"a macro uses `{name}` for this and for something else", span)
    if MACRO in search.spaces and builtins.needs(name):
        raise Refusal(f"where this macro is not defined, `{name}` is a built-in")
    for word in search.unresolved():
        raise Refusal(f"it is not clear what another `{name}` stands for", word.span)
    for reading in search.readings if MACRO in search.spaces else ():
        if any(defined.partition("(")[0] == name for defined, _ in reading.program.options.defines):
            raise Refusal(f"the build options define `{name}`")


# Reading again


def _check_same_meaning(workspace: Workspace, search: References, new: str) -> None:
    old = search.word.text
    rewritten: dict[File, File] = {}

    def rewrite(file: File) -> File:
        if file not in rewritten:
            spans = sorted(span for span in search.found if span.path == file.path)
            rewritten[file] = _renamed(workspace, file, spans, old, new)
        return rewritten[file]

    for before in search.readings:
        forced = before.forced
        if MACRO in search.spaces:  # conditions are keyed by their text, so rename there too
            forced = frozenset(
                (re.sub(rf"\b{old}\b", new, test) if isinstance(test, str) else test, outcome)
                for test, outcome in forced
            )
        after = workspace.read(before.program, forced, rewrite)
        _compare_tokens(before, after, old, new)
        if _redefinitions(after) > _redefinitions(before):
            raise Refusal(f"`{new}` is declared already in the same scope")
        was, now = _bindings(before, {old, new}), _bindings(after, {old, new})
        for (mention, declaration), (_, later) in zip(was, now, strict=False):
            if declaration != later:
                span = before.stream.span(mention.position)
                raise Refusal(f"a `{mention.name}` would stand for something else", span)
        if len(was) != len(now):
            raise Refusal(f"the program would be read in another way with `{new}`")


def _renamed(workspace: Workspace, file: File, spans: list[Span], old: str, new: str) -> File:
    text, anchors = file.text, file.source.anchors
    for span in reversed(spans):
        if (start := file.offset(*span[1:3])) is None:
            continue  # it is in another of a host's strings
        if not text.startswith(old, start) or span[3:5] != (span.line, span.column + len(old)):
            raise Refusal(f"`{old}` is not written in one piece", span)
        text = text[:start] + new + text[start + len(old) :]
        shift = len(new) - len(old)
        anchors = tuple(Anchor(it.offset + shift * (it.offset > start), *it[1:]) for it in anchors)
    return file if text == file.text else workspace.files.edited(file, text, anchors)


def _compare_tokens(before: Reading, after: Reading, old: str, new: str) -> None:
    runs = before.stream.runs, after.stream.runs
    for run, later in zip(*runs, strict=False):
        if run is later:
            continue
        for position, pair in enumerate(zip(run.tokens, later.tokens, strict=False), run.base):
            first, second = pair
            if first.startswith("#pragma"):
                first, second = (re.sub(rf"\b{old}\b", new, text) for text in pair)
            if first != second and pair != (old, new):
                span = place_of(before.token(position).first_written())
                raise Refusal(f"macros would give `{second}` in place of `{first}`", span)
        if len(run.tokens) != len(later.tokens):
            raise Refusal("macros would expand in another way", before.stream.span(run.base))
    if len(runs[0]) != len(runs[1]):
        raise Refusal("other branches of the program would be taken")


def _redefinitions(reading: Reading) -> int:
    return sum(it.rule in ("redefinition", "macro-redefined") for it in reading.unit.findings)


def _bindings(reading: Reading, names: set[str]) -> list[tuple[Mention, object]]:
    """Each mention of the names, with the number of the first that stands for the same."""
    mentions = [mention for name in names for mention in reading.mentions(name)]
    mentions.sort(key=lambda mention: reading.stream.order(mention.position))
    first: dict[object, int] = {}
    return [
        (it, it.space if it.meaning is None else first.setdefault((it.space, it.home, it.name), at))
        for at, it in enumerate(mentions)
    ]


# Outside the code


def _in_assumptions(search: References) -> Iterator[Span]:
    """A `// clcheck: assume` comment names the kernel's parameters and the program's constants."""
    name = search.word.text
    for reading in search.readings:
        for file in reading.files:
            for start, end in file.comments if file.mentions("clcheck:") else ():
                text = file.written_text(start, end)
                if not re.match(r"/[/*]\s*clcheck:\s*assume\b", text):
                    continue
                for match in re.finditer(
                    rf"(?<![\w:])(?<!clcheck: )(\.|->)?\b({name})\b(?!:)", text
                ):
                    span = file.span(start + match.start(2), start + match.end(2))
                    if _assumption_means_it(span, bool(match[1]), search, reading):
                        yield span


def _assumption_means_it(span: Span, is_member: bool, search: References, reading: Reading) -> bool:
    if is_member or MEMBER in search.spaces:
        if is_member and MEMBER in search.spaces:
            raise Refusal(f"an `assume` comment names a member `{search.word.text}`", span)
        return False
    stream = reading.stream
    ends = ((stream.span(kernel.end), kernel) for kernel in reading.unit.kernels)
    kernel = next((it for end, it in ends if end.path == span.path and end[1:3] >= span[1:3]), None)
    for parameter in kernel.parameters if kernel else ():
        if parameter.name == search.word.text:
            return place_of(reading.token(parameter.start)) in search.found
    return any(
        space in (ORDINARY, MACRO) and not isinstance(home, Span) for space, home in search.entities
    )


def _check_other_files(search: References, around: Surroundings) -> None:
    """Refuse what the host's own code, its build options or the configuration also name."""
    name = search.word.text
    is_local = _is_local(search)
    is_argument = any(
        isinstance(it.meaning, Variable) and it.meaning.scope == "parameter"
        for it in search.found.values()
    )
    for path in map(shown, filter(None, (around.settings.path, *around.settings.extended))):
        patterns = [rf"\bassume\w*\s*=[^=\n]*?(?s:[^\]]*?)\b({name})\b"] * is_argument
        patterns += [rf"(?<![\w/#])({name})(?![\w/]|\.(?:cl|h)\b)"] * (not is_local)
        for pattern in patterns if search.spaces != {MEMBER} else ():
            for span in around.matches(pattern, path):
                raise Refusal(f"the configuration names `{name}` too", span)
    if is_local:
        return
    edited = {os.path.abspath(span.path) for span in search.found}
    read = {file.path for it in search.readings for file in it.files if not file.source.anchors}
    given = rf"(?:-D\s*|define\s+)({name})\b|{quoted(name)}"
    in_header = any(path.lower().endswith(C_SUFFIXES) for path in edited)
    for host in dict.fromkeys(around.hosts + (around.c_files() if in_header else [])):
        if host in read or name not in around.text(host):
            continue
        full = os.path.abspath(host)
        included = around.includes.reached([full]) - {full}
        shared = {os.path.basename(path) for path in edited}
        names = re.findall(r'#\s*include\s*["<](?:[^">\n]*/)?([^">\n]+)', around.text(host))
        is_shared = bool(edited & included or shared.intersection(names))
        if is_shared or MACRO in search.spaces:
            for span in around.matches(rf"\b({name})\b" if is_shared else given, host):
                if span not in search.found:
                    why = "includes the same header, and names" if is_shared else "may define"
                    raise Refusal(f"the host {why} `{name}`", span)


def _check_loose_files(workspace: Workspace, search: References, around: Surroundings) -> None:
    """A file that uses the name and gets it from nowhere is most likely joined on by the host."""
    name = search.word.text
    if _is_local(search):
        return
    read = {file.path for reading in search.readings for file in reading.files}
    for path in around.kernel_files():
        if path in read or not re.search(rf"\b{name}\b", around.text(path)):
            continue
        for reading in workspace.readings(path):
            met = reading.occurrences(name)
            if any(it.role for it in met) or any(it.name == name for it, _ in reading.macros):
                continue
            built_in = {it.span for it in met if it.is_built_in}
            for word in reading.words(name):
                if word.span not in built_in and search.could_be(word):
                    reason = f"another file uses `{name}` and does not declare it"
                    raise Refusal(f"{reason}; if the host joins the two, set `prepend`", word.span)


def _is_local(search: References) -> bool:
    return all(isinstance(home, Span) and space != MEMBER for space, home in search.entities)


def _in_hosts(
    workspace: Workspace, search: References, kernel: Span, around: Surroundings
) -> set[Span]:
    name = search.word.text
    calls = host_calls(workspace, search, kernel, around)
    for call in calls:
        if call.is_request and not call.spells_name:
            raise Refusal(f"the host works the name `{name}` out", call.span)
    spans = {call.span for call in calls if call.spells_name}
    for host in around.hosts:
        for span in around.matches(named(name), host) if name in around.text(host) else ():
            if span not in spans and span not in search.meanings:
                raise Refusal(f"the host has a `{name}` that may or may not be this kernel", span)
    return spans

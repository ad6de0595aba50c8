"""Follows a host's directives without its build's `-D` options and system headers.

A condition on a macro that no file defines cannot be decided. Between functions, the branch that
has most to do with OpenCL is read, so that `#ifdef HAVE_OPENCL` hides nothing. Inside a function,
`expansion` turns such a condition into an `if`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from clcheck.host.c.includes import HeaderSearch
from clcheck.host.c.macros import Macros
from clcheck.host.c.source import HostSource, Range, host_source
from clcheck.host.c.strings import KERNEL_FILE
from clcheck.syntax.conditions import BadCondition, evaluate
from clcheck.syntax.expander import Expander
from clcheck.syntax.includes import header_name
from clcheck.syntax.limits import LimitExceeded
from clcheck.syntax.source import Chunk
from clcheck.syntax.tokens import Token, is_identifier

_MOST_FILES = 400
_MOST_NESTING = 60
# Apart, each is found by its first letters, which is far quicker than all at once.
_ABOUT_OPENCL = [
    re.compile(mark)
    for mark in (r"cl(?<![Oo]pencl)[A-Z_:]", r"pen(?<=[Oo]pen)[Cc][Ll]", r"ernel(?<=[Kk]ernel)")
]
_DECLARES = re.compile(r"\btypedef\b[^;{]*?(\w+)\s*;|(\w+)\s*=[^=]|\}\s*(\w+)\s*;")


class Branch(NamedTuple):
    directive: Chunk
    end: int  # of its text, which starts where the directive ends
    inside: "list[Chunk | list[Branch]]"  # its directives and conditionals

    @property
    def range(self) -> Range:
        return self.directive.end, self.end


class Undecided(NamedTuple):
    branches: list[Branch]
    chosen: Branch | None

    @property
    def others(self) -> list[Range]:
        return [branch.range for branch in self.branches if branch is not self.chosen]


class Configuration(NamedTuple):
    """Which parts of one file count."""

    excluded: list[Range]
    undecided: list[Undecided]

    def left_out(self) -> tuple[Range, ...]:
        return (*self.excluded, *(other for each in self.undecided for other in each.others))


class Directives:
    def __init__(self, main: HostSource, search: HeaderSearch, cplusplus: bool) -> None:
        self.macros = Macros()
        self.files: dict[HostSource, Configuration] = {}
        self.kernel_files: list[str] = []  # that are included
        self.variable_types: set[str] = set()  # names that another build may declare otherwise
        self._search = search
        self._settled = {"__cplusplus": cplusplus, "__OPENCL_VERSION__": False}
        self._read(main)

    def _read(self, source: HostSource) -> None:
        if source not in self.files and len(self.files) < _MOST_FILES:
            self.files[source] = Configuration([], [])
            self._walk(_nested(source), source, chosen=True)

    def _walk(self, parts: list[Chunk | list[Branch]], source: HostSource, chosen: bool) -> None:
        for part in parts:
            if isinstance(part, list):
                self._conditional(part, source, chosen)
            elif part.directive == "define":
                self.macros.define(part, chosen)
            elif part.directive == "undef" and chosen:
                self.macros.undefine(part)
            elif part.directive in ("include", "import"):
                written = part.text.strip()
                name = header_name(written) or ""
                if KERNEL_FILE.fullmatch(name):
                    self.kernel_files.append(name)
                elif name and chosen:
                    if found := self._search.find(name, source.path, quoted=written[0] == '"'):
                        self._read(host_source(*found))

    def _conditional(self, branches: list[Branch], source: HostSource, chosen: bool) -> None:
        configuration = self.files[source]
        possible: list[Branch] = []
        default, settled = None, False
        for branch in branches:
            holds, sure = (False, True) if settled else self._test(branch)
            if holds or not sure:
                possible.append(branch)
                default = default or (branch if holds else None)
                settled = holds and sure
            else:
                configuration.excluded.append(branch.range)
        if not possible or (settled and len(possible) == 1):
            for branch in possible:
                self._walk(branch.inside, source, chosen)
            return
        best = max([default, *possible], key=lambda branch: _interest(branch, source))
        configuration.undecided.append(Undecided(possible, best))
        for branch in sorted(possible, key=lambda branch: branch is not best):
            self._walk(branch.inside, source, chosen and branch is best)
            if branch is not best and best and branch.end - branch.directive.end < 2000:
                self.variable_types |= _declared_in(source, *branch.range)

    def _test(self, branch: Branch) -> tuple[bool, bool]:
        """Whether it holds if the build defines nothing, and whether no build can change that."""
        directive, tokens = branch.directive.directive or "", _tokens(branch.directive)
        if directive == "else" or not tokens:
            return True, True
        first = branch.inside[0] if branch.inside else None
        is_definition = isinstance(first, Chunk) and first.directive == "define"
        defined = _tokens(first)[:1] if is_definition and isinstance(first, Chunk) else []
        if directive.endswith("def"):
            name, is_negated = tokens[0], directive.endswith("ndef")
            is_guard = is_negated and defined == [name]  # or it gives a default
            is_sure = is_guard or name in self._settled or self.macros.is_sure(name)
            return self._settled.get(name, self.macros.is_defined(name)) != is_negated, is_sure
        names = [token for token in tokens if is_identifier(token) and token != "defined"]
        unknown = {n for n in names if n not in self._settled and not self.macros.is_sure(n)}
        if tokens[0] == "!":
            unknown -= set(defined)
        text = " ".join(tokens)
        if "defined" in tokens:
            text = re.sub(r"defined (?:\( (\w+) \)|(\w+))", self._defined, text)
        tokens = [str(201703 * self._settled[t]) if t in self._settled else t for t in text.split()]
        try:
            if any(token in self.macros for token in tokens):
                tokens = self._expanded(tokens)
            return _holds(tuple(tokens)), not unknown
        except (BadCondition, LimitExceeded):
            return False, False

    def _defined(self, match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return str(int(self._settled.get(name, self.macros.is_defined(name))))

    def _expanded(self, tokens: list[str]) -> list[str]:
        return [*Expander(self.macros, lambda *_: "0").expand([*_traced(" ".join(tokens))])[0]]


# Each file of a project meets the same conditions in its headers.
_tokens = lru_cache(maxsize=8192)(Chunk.tokens)


@lru_cache(maxsize=4096)
def _traced(condition: str) -> list[Token]:
    return HostSource("", condition).chunks[0].traced()


@lru_cache(maxsize=4096)
def _holds(condition: tuple[str, ...]) -> bool:
    return evaluate(list(condition))


@lru_cache(maxsize=4096)
def _declared_in(source: HostSource, start: int, end: int) -> set[str]:
    return {name for names in _DECLARES.findall(source.bare, start, end) for name in names}


@lru_cache(maxsize=4096)
def _marks_in(source: HostSource, start: int, end: int) -> int:
    return sum(len(mark.findall(source.clean, start, end)) for mark in _ABOUT_OPENCL)


def _interest(branch: Branch | None, source: HostSource) -> int:
    if branch is None:
        return 0
    if any(isinstance(part, Chunk) and part.directive == "error" for part in branch.inside):
        return -1
    asks_for_it = branch.directive.directive != "ifndef" and "!" not in branch.directive.text
    names_it = asks_for_it and re.search(r"(?<!NO_)OPENCL", branch.directive.text)
    return _marks_in(source, *branch.range) + bool(names_it)


@lru_cache(maxsize=512)
def _nested(source: HostSource) -> list[Chunk | list[Branch]]:
    return _nest(iter(source.directives), source, 0)[0]


def _nest(
    chunks: Iterator[Chunk], source: HostSource, depth: int
) -> tuple[list[Chunk | list[Branch]], Chunk | None]:
    """The directives up to the one that ends the branch in hand, and that one."""
    parts: list[Chunk | list[Branch]] = []
    for chunk in chunks:
        if chunk.directive in ("if", "ifdef", "ifndef") and depth < _MOST_NESTING:
            branches = []
            opening: Chunk | None = chunk
            while opening and opening.directive != "endif":
                inside, closing = _nest(chunks, source, depth + 1)
                end = closing.hash if closing else len(source.clean)
                branches.append(Branch(opening, end, inside))
                opening = closing
            parts.append(branches)
        elif depth and chunk.directive in ("elif", "elifdef", "elifndef", "else", "endif"):
            return parts, chunk
        else:
            parts.append(chunk)
    return parts, None

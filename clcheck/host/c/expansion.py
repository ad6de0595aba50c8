"""The text of one item as a parser can read it, and the way back from it to the host file.

Macros are expanded and directives removed. Each string literal becomes its number in a table, so
that raw strings, stringified arguments and included files all reach the parsers in one form.
"""

import re
from bisect import bisect_right
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.host.c.directives import Configuration, Undecided
from clcheck.host.c.macros import Macros
from clcheck.host.c.source import HostSource, Item
from clcheck.host.c.strings import Hole, Included, Part, Written
from clcheck.project.kernel_text import has_kernel
from clcheck.syntax.expander import Expander
from clcheck.syntax.includes import header_name
from clcheck.syntax.limits import LimitExceeded
from clcheck.syntax.tokens import QUOTED, TOKEN, Token

BUILD_CONDITION = "__build_"  # starts the name that stands for the condition of an `#if`
DATA_TABLE = "__data_"  # with its length, the one name that stands for a long list of numbers
MOST_ELEMENTS = 2000  # a longer list is data

_INTERESTING = re.compile(rf"(?:u8|[uUL])?(?:{QUOTED})(?:sv?\b)? | \w+", re.VERBOSE)
_OPENING = re.compile(r"\s*\(")
_PARENTHESIS = re.compile(r"[()]")
_BESIDE_STRING = re.compile(r"[A-Z_]\w*")
_BEFORE_STRING = re.compile(r'\s*"')
_ENDS_STATEMENT = re.compile(r"\s*;")
_OPENS_ASSIGNMENT = re.compile(r"[(=,]\s*\((?=\s*\w+(?:\s*(?:(?:->|\.)\s*\w+|\[[^]]*\]))*\s*=[^=])")
_TYPE_ARGUMENT = re.compile(
    r"[=)]\s*\w+\s*\(\s*((?:(?:const|unsigned|struct)\s+)*"
    r"(?:\w+\s*\*+|(?:g|gu|cl_|cl_u)?(?:char|short|int|long|float|double)\d*))(?=\s*,)"
)
_NUMBER = r"\s*+[-+]?\.?\d(?:[\w.]|(?<=[eE])[-+])*+\s*+"
_TABLE = re.compile(rf"\{{({_NUMBER}(?:,{_NUMBER}){{{MOST_ELEMENTS},}}+),?\s*\}}")
_WORD = re.compile(r"\w*")
_IDLE_WORDS = {"__restrict", "__restrict__", "__extension__", "__inline", "__inline__"}
_IDLE_CALLS = {"__attribute__", "__declspec", "_Pragma", "__pragma"}
_SPECIAL = {*_IDLE_WORDS, *_IDLE_CALLS, "va_arg"}
_OFFSET = attrgetter("offset")

_Edit = tuple[int, int, str | Part]


class _Origin(NamedTuple):
    offset: int  # in the expanded text
    start: int  # in the file
    end: int | None  # of the macro's use; None where the text runs in step with the file


class Expansion:
    def __init__(self, item: Item, configuration: Configuration, macros: Macros) -> None:
        self.source = item.source
        self.strings: list[Part] = []
        self._macros = macros
        self._pieces: list[str] = []
        self._origins: list[_Origin] = []
        self._length = 0
        self._after_string = 0  # where in the file the last literal ended
        done = item.start
        for start, end, new in _edits(item, configuration) or _tables(item):
            if start >= done:
                done = self._expand(done, start, item.end)
            if start >= done:
                self._add(f" {new if isinstance(new, str) else self._number(new)} ", start, end)
                done = end
        self._expand(done, item.end, item.end)
        self.text = "".join(self._pieces)
        self._help_parsers()
        del self._pieces, self._macros

    def span(self, offset: int) -> Span:
        return self.source.span(*self.extent(offset))

    def extent(self, offset: int) -> tuple[int, int]:
        """Where in `source.clean` the name at an offset is, with the arguments that follow it."""
        at, start, end = self._origin(offset)
        if end is None:
            start += offset - at
            name = _WORD.match(self.source.clean, start)
            end = name.end() if name else start
            end = self._after_arguments(end, end + 4000) or end
        return start, end

    def literal(self, numbers: str) -> tuple[Part, ...]:
        """The parts of literals that stand side by side."""
        found = map(int, re.findall(r"@(\d{1,9})", numbers))
        return tuple(self.strings[number] for number in found if number < len(self.strings))

    def _help_parsers(self) -> None:
        """Inserts what lets them read two common forms."""
        # tree-sitter fails on `(a = f(), b)`, and reads `(0, a = f(), b)`.
        insertions = {match.end(): "0," for match in _OPENS_ASSIGNMENT.finditer(self.text)}
        # A macro of a system header may take a type: `g_new(float, n)`.
        for match in _TYPE_ARGUMENT.finditer(self.text):
            insertions |= {match.start(1): "sizeof(", match.end(1): ")"}
        if not insertions:
            return
        places = sorted(insertions)
        shifts = [0, *accumulate(len(insertions[place]) for place in places)]
        origins = list(self._origins)
        for place in places:
            at, start, end = self._origin(place)
            origins.append(_Origin(place, start + (place - at) * (end is None), end))
        self._origins = [
            _Origin(offset + shifts[bisect_right(places, offset)], start, end)
            for offset, start, end in sorted(origins, key=_OFFSET)
        ]
        pieces = (self.text[a:b] + insertions[b] for a, b in pairwise([0, *places]))
        self.text = "".join(pieces) + self.text[places[-1] :]

    def _origin(self, offset: int) -> _Origin:
        found = bisect_right(self._origins, offset, key=_OFFSET)
        return self._origins[max(found - 1, 0)]

    def _add(self, text: str, start: int, end: int | None = None) -> None:
        if text:
            self._origins.append(_Origin(self._length, start, end))
            self._pieces.append(text)
            self._length += len(text)

    def _number(self, part: Part) -> str:
        self.strings.append(part)
        return f'"@{len(self.strings) - 1}"'

    def _after_arguments(self, start: int, limit: int) -> int | None:
        bare, depth = self.source.bare, 0
        if _OPENING.match(bare, start, limit):
            for match in _PARENTHESIS.finditer(bare, start, limit):
                depth += 1 if match[0] == "(" else -1
                if not depth:
                    return match.end()
        return None

    def _expand(self, done: int, stop: int, limit: int) -> int:
        """Returns where it stopped, which is past `stop` if a macro's arguments are."""
        clean, names = self.source.clean, self._macros.keys()
        for match in _INTERESTING.finditer(clean, done, stop):
            word = match[0]
            if word in names or word in _SPECIAL:
                if match.start() >= done:
                    done = self._macro(match, done, limit)
            elif '"' in word and word[-1] != "'":
                if match.start() >= done:
                    self._add(clean[done : match.start()], done)
                    done = self._after_string = match.end()
                    start, end = match.start() + word.index('"'), match.start() + word.rindex('"')
                    part = Written.literal(self.source, start, end + 1)
                    self._add(self._number(part), match.start(), done)
            elif word[0] < "a" and match.start() >= done and self._is_beside_string(match):
                self._add(clean[done : match.start()], done)
                done = self._after_string = match.end()
                self._add(self._number(Hole(word, self.source, *match.span())), *match.span())
        self._add(clean[done:stop], done)
        return max(done, stop)

    def _is_beside_string(self, match: re.Match[str]) -> bool:
        """Whether a name is next to a string literal, as the unknown macro in `"%" PRId64` is."""
        clean, gap = match.string, match.start() - self._after_string
        follows = (
            self._after_string
            and gap < 80
            and not clean[self._after_string : match.start()].strip()
        )
        follows = follows and not clean.endswith('"C"', 0, self._after_string)
        precedes = _BEFORE_STRING.match(clean, match.end())
        return bool((follows or precedes) and _BESIDE_STRING.fullmatch(match[0]))

    def _macro(self, match: re.Match[str], done: int, limit: int) -> int:
        (start, end), name = match.span(), match[0]
        self._macros.place = (self.source, start)
        macro = self._macros.find(name)
        is_call = not macro or macro.parameters is not None
        after = self._after_arguments(end, limit) if is_call else end
        if name in _SPECIAL:
            self._add(match.string[done:start], done)
            if name == "va_arg" and after:  # its second operand is a type
                operand, _, type_name = match.string[end : after - 1].partition(",")
                self._add(f"(({type_name})va_arg{operand}))", start, after)
                return after
            return end if name in _IDLE_WORDS else after or end
        if not macro or not after:
            return done
        if name not in self._macros:
            if self._macros.is_check(macro) and not _ENDS_STATEMENT.match(match.string, after):
                self._add(match.string[done:start] + " ", done)
                self._add(name, start)
                done = self._expand(end, after, after)
                self._add(";", start, after)
            return done
        if not is_call and macro.body and macro.body[-1] in self._macros.keys():  # noqa: SIM118
            after = self._after_arguments(end, limit) or end  # it stands for another macro's name
        self._add(match.string[done:start], done)
        self._use(start, after)
        return after

    def _use(self, start: int, end: int) -> None:
        source = self.source
        written = [Token.at(source, *m.span(1)) for m in TOKEN.finditer(source.clean, start, end)]
        try:
            tokens, unfinished = Expander(self._macros, lambda *_: "0").expand(written)
        except LimitExceeded:
            tokens, unfinished = written[:1], []
        tokens += unfinished
        previous = ""
        for index, token in enumerate(tokens):
            text = str(token)
            if text[-1] == '"' and len(text) > 1:
                text = self._number(_literal_of(token))
                self._after_string = end
            elif _BESIDE_STRING.fullmatch(text) and '"' in previous + "".join(
                following[0] for following in tokens[index + 1 : index + 2]
            ):
                text = self._number(Hole(text, source, start, end))
            is_argument = token.use is None and token.file is source and text == token
            self._add(" " * (previous != ":" or token.spaced or text != ":"), start, end)
            self._add(text, *((token.start, None) if is_argument else (start, end)))
            previous = text
        self._add(" ", start, end)


def _literal_of(token: Token) -> Part:
    file = token.file
    if isinstance(file, HostSource) and file.clean[token.start] in 'L"':
        return Written.literal(file, token.start + (token[0] == "L"), token.end)
    # It is stringified. The argument as it is written keeps the places of its lines.
    first, last = token.first_written(), token.last_written()
    file, value = first.file, re.sub(r"\\(.)", r"\1", token[1:-1])
    start = file.clean.find("(", first.end, last.end) + 1
    if isinstance(file, HostSource) and start and len(value) > 1:
        if re.sub(r"[\s\\]", "", file.clean[start : last.start]) == re.sub(r"[\s\\]", "", value):
            return Written(file, *file.original(start, last.start), "stringified")
        if has_kernel(value):
            return Written(file, *file.original(start, last.start), "expanded")
    return value


def _edits(item: Item, configuration: Configuration) -> list[_Edit]:
    """What stands in place of the item's directives, and of the text that they exclude."""
    source = item.source
    directives = source.directives_in(item.start, item.end)
    if not directives:
        return []
    edits: list[_Edit] = [(*excluded, "") for excluded in configuration.excluded]
    replaced: dict[int, str | Part] = {}
    for undecided in configuration.undecided:
        first, last = undecided.branches[0], undecided.branches[-1]
        if last.end < item.start or first.directive.hash > item.end:
            continue
        inside = item.start < first.directive.hash and last.end < item.end
        if (
            inside
            and _is_in_function(item, first.directive.hash)
            and _holds_statements(undecided, source)
        ):
            for branch in undecided.branches:
                opening = "" if branch is first else "else "
                condition = _condition(branch.directive.directive or "", branch.directive.text)
                replaced[branch.directive.hash] = f"{opening}{condition}{{"
                edits.append((branch.end, branch.end, "}"))
        else:
            edits += [(*other, "") for other in undecided.others]
    for chunk in directives:
        name = header_name(chunk.text.strip()) if chunk.directive == "include" else None
        if name and not source.bare[max(chunk.hash - 200, 0) : chunk.hash].rstrip().endswith(";"):
            replaced[chunk.hash] = Included.named(name)
        edits.append((chunk.hash, chunk.end, replaced.get(chunk.hash, "")))
    within = (edit for edit in edits if item.start <= edit[0] < item.end)
    return sorted(within, key=lambda edit: edit[:2])


def _tables(item: Item) -> list[_Edit]:
    """To parse thousands of numbers would take longer than all the rest of the file."""
    found = _TABLE.finditer(item.source.bare, item.start, item.end)
    is_long = item.end - item.start > 2 * MOST_ELEMENTS and not item.is_function
    return [(*m.span(1), f"{DATA_TABLE}{m[1].count(',') + 1}") for m in found] if is_long else []


def _is_in_function(item: Item, offset: int) -> bool:
    if item.is_function:
        return True
    bare = item.source.bare
    return bare.count("{", item.start, offset) - bare.count("}", item.start, offset) > 1  # a method


def _condition(directive: str, text: str) -> str:
    if directive == "else":
        return ""
    name = re.sub(r"\W", lambda match: f"_{ord(match[0])}_", "".join(text.split()), flags=re.ASCII)
    return f"if ({'!' * directive.endswith('ndef')}{BUILD_CONDITION}{name}) "


def _holds_statements(undecided: Undecided, source: HostSource) -> bool:
    """Whether each branch is a row of whole statements, so that `if` can stand for `#if`."""

    def code(start: int, end: int) -> str:
        return re.sub(r"(?m)^[ \t]*#.*", "", source.bare[max(start, 0) : end]).strip()

    start, end = undecided.branches[0].directive.hash, undecided.branches[-1].end
    if not code(start - 2000, start).endswith((";", "{", "}", ":")):
        return False
    if code(end, end + 200).startswith("else"):
        return False
    for branch in undecided.branches:
        text = code(*branch.range)
        if text and (text[-1] not in ";}" or text.startswith("else")):
            return False
        depth = 0
        for mark in re.findall(r"[(){}]|\bcase\b|\bdefault\b", text):
            depth += (mark in "({") - (mark in ")}")
            if depth < 0 or (depth == 0 and mark.isalpha()):
                return False
        if depth:
            return False
    return True

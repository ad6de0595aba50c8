"""What the parser knows when it gets to the cursor, however unfinished the line is.

The text is cut off at the cursor and a marker put there. The front end reads up to the marker, with
its usual recovery from errors, and stops.
"""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.semantics import types as t
from clcheck.semantics.declarations import Declaring
from clcheck.semantics.expressions import TypeName
from clcheck.semantics.frontend import parse_expression
from clcheck.semantics.reader import Reader
from clcheck.semantics.tree import Expr
from clcheck.semantics.unit import Unit
from clcheck.server.reading import Reading
from clcheck.server.workspace import Workspace
from clcheck.syntax.parser import STUCK
from clcheck.syntax.source import Chunk
from clcheck.syntax.terminals import NAME, TYPE_NAME
from clcheck.syntax.tokens import is_identifier, tokenize

_MARKER = "__clcheck_cursor"
_CLOSERS = ")" * 32  # for the macros whose arguments the cursor is in
_LOOK_BACK = 2000  # characters


class Scope(NamedTuple):
    unit: Unit  # with the names and the macros that are known at the cursor
    locals: frozenset[str] = frozenset()
    owner: t.Type | None = None  # the type before the `.` or `->`
    arguments: tuple[t.Type, ...] = ()  # the finished ones of the innermost call
    in_function: bool = False


class Cursor(NamedTuple):
    reading: Reading
    scope: Scope
    prefix: str  # the part of a word that is typed already
    before: list[str]  # the last tokens before that, as they are written
    directive: Chunk | None  # that the cursor is in
    place: Span
    is_in_string: bool


class _Reached(Exception):
    def __init__(self, scope: Scope) -> None:
        self.scope = scope


def cursor_at(workspace: Workspace, path: str, line: int, column: int) -> Cursor | None:
    """None in a comment, and in a host's own code."""
    reading = workspace.reading_at(path, line, column)
    found = reading and reading.file_at(path, line, column)
    if not reading or not found or found[0].is_in_comment(found[1]):
        return None
    file, offset = found
    typed = re.search(r"\w*\Z", file.text[max(offset - 200, 0) : offset])
    prefix = typed[0] if typed else ""
    start = offset - len(prefix)
    chunk = (file.chunk_at(line, column) or (None,))[0]
    directive = chunk if chunk and chunk.directive is not None else None
    if directive and directive.span().end_line < line:
        directive = None
    first = file.offset(*directive.span()[1:3]) if directive else None
    before = tokenize(file.cleaned(first or 0, start)[-_LOOK_BACK:])
    # A directive is read as if nothing stood in its place.
    text = file.text[: start if first is None else first] + f" {_MARKER} {_CLOSERS}"
    cut = workspace.files.edited(file, text)
    try:
        whole = workspace.read(
            reading.program, reading.forced, lambda it: cut if it is file else it, _CursorReader
        )
        scope = Scope(whole.unit)  # a macro has dropped the argument that the cursor is in
    except _Reached as reached:
        scope = reached.scope
    if scope.owner is None and before[-1:] in (["."], ["->"]):
        scope = scope._replace(owner=_owner_from_text(before, scope.unit))
    on_line = tokenize(file.cleaned(file.text.rfind("\n", 0, start) + 1, start))
    is_in_string = '"' in on_line or "'" in on_line  # a quote that is closed is part of a token
    return Cursor(reading, scope, prefix, before, directive, Span(path, line, column), is_in_string)


class _CursorReader(Reader):
    def name_kind(self, text: str, position: int) -> int:
        if text != _MARKER:
            return super().name_kind(text, position)
        owner, arguments = self._owner(), self._arguments()
        # Only the next token closes the scope of a block that has just ended.
        for kind in (NAME, TYPE_NAME) if self.state != STUCK else ():
            if self.fits(kind):
                self.feed_as(text, position, kind)
                break
        actions = self.actions
        unit = Unit(actions.dialect, self.stream, names=actions.names)
        local = frozenset(name for scope in actions.scopes[1:] for name in scope)
        inside = len(actions.scopes) > 1
        raise _Reached(Scope(unit, local, owner, arguments, inside))

    def _owner(self) -> t.Type | None:
        match self.values[-2:] if self.state != STUCK else None:
            case [Expr() as base, (".", _)]:
                return base.type
            case [Expr() as base, ("->", _)]:
                return _target(base.type)
            case [("{" | ",", _), (".", _)]:
                return self._initialized()
        return None

    def _initialized(self) -> t.Type | None:
        """The struct whose designator is being written."""
        for value in reversed(self.values):
            if isinstance(value, Declaring):
                return t.innermost(value.symbols[-1].type)
            if isinstance(value, TypeName):
                return t.innermost(value.type)
        return None

    def _arguments(self) -> tuple[t.Type, ...]:
        values: list[Any] = self.values if self.state != STUCK else []
        for at in range(len(values) - 2, 0, -1):
            match values[at - 1 : at + 2]:
                case [(str(name), _), ("(", _), list(given)] if is_identifier(name):
                    return tuple(it.type for it in given if isinstance(it, Expr))
                case [(str(name), _), ("(", _), _] if is_identifier(name):
                    break
        return ()


def _target(type: t.Type) -> t.Type:
    if isinstance(type, t.Pointer):
        return type.target
    return type.element if isinstance(type, t.Array) else t.UNKNOWN


def _owner_from_text(before: list[str], unit: Unit) -> t.Type | None:
    """Where the parser skips a broken statement, the operand before the dot is read by itself."""
    start, depth = len(before) - 1, 0
    while start:
        token = before[start - 1]
        depth += (token in ")]") - (token in "([")
        joins = token in (".", "->", ")", "]", "(", "[") or is_identifier(token)
        two_words = is_identifier(before[start]) and token not in (".", "->")
        if depth < 0 or (not depth and token not in "([" and (not joins or two_words)):
            break
        start -= 1
    with suppress(ClcheckError):
        type = parse_expression(" ".join(before[start:-1]), unit).type
        return type if before[-1] == "." else _target(type)
    return None

"""A host's macros, as the expander looks them up.

A macro that only checks for an error is left unexpanded, to be read as a call. Its failure path is
of no interest, and it is most of what a large host would expand to.
"""

import re
from collections.abc import Iterator, KeysView, Mapping
from contextlib import suppress

from clcheck.host.c.marks import role_of
from clcheck.syntax.macros import BadDefinition, Macro
from clcheck.syntax.source import Chunk, SourceFile

_NAME = re.compile(r"\s*(\w+)(\()?")
_CHANGES = {"=", "+=", "-=", "*=", "/=", "|=", "<<=", ">>=", "++", "--", ".", "->", "[", "("}
# These have a meaning of their own for the evaluator, or hide nothing that it needs.
_BUILT_IN = frozenset(("NULL", "nullptr", "true", "false", "bool", "assert", "va_arg", "offsetof"))


class Macros(Mapping[str, Macro]):
    def __init__(self) -> None:
        self.place: tuple[SourceFile, int] | None = None  # of the use that is being expanded
        self._history: dict[str, list[Chunk]] = {}  # each `#define` and `#undef`, in order
        self._variable: set[str] = set()  # another build may give these another value
        self._guessed: set[str] = set()  # defined in a branch that is not read
        self._checks: dict[Macro, bool] = {}
        self._roles: dict[str, frozenset[str]] = {}

    def define(self, chunk: Chunk, chosen: bool) -> None:
        head = _NAME.match(chunk.file.clean, chunk.start, chunk.end)
        if not head or head[1] in _BUILT_IN:
            return
        name = head[1]
        if chosen:
            self._guessed.discard(name)
        elif self.is_defined(name):
            if not head[2] and self._history[name][-1].tokens() != chunk.tokens():
                self._variable.add(name)
            return
        else:
            self._guessed.add(name)
        self._history.setdefault(name, []).append(chunk)

    def undefine(self, chunk: Chunk) -> None:
        name = chunk.text.strip()
        if name in self._history:
            self._history[name].append(chunk)

    def is_defined(self, name: str) -> bool:
        return self._definition(name) is not None and name not in self._guessed

    def is_sure(self, name: str) -> bool:
        return name in self._history and name not in self._variable and name not in self._guessed

    def _definition(self, name: str) -> Chunk | None:
        history = self._history.get(name)
        if not history:
            return None
        latest = history[-1]
        if self.place and len(history) > 1:
            file, offset = self.place
            earlier = (c for c in reversed(history) if c.file is not file or c.hash < offset)
            latest = next(earlier, latest)
        return latest if latest.directive == "define" else None

    def find(self, name: str) -> Macro | None:
        chunk = self._definition(name)
        if chunk and chunk.memo is None:
            with suppress(BadDefinition):
                chunk.memo = Macro.defined_by(chunk)
        return chunk.memo if chunk else None

    def roles(self, name: str) -> frozenset[str]:
        """The roles of the functions that a macro calls, and "options" if it holds a `-D`."""
        if name not in self._roles:
            self._roles[name] = frozenset()  # against recursion
            macro = self.find(name)
            roles: set[str] = set()
            for token in macro.body if macro else ():
                if token in self._history:
                    roles |= self.roles(token)
                elif token[0] == '"':
                    roles.add("options" if "-D" in token else "")
                else:
                    roles.add(role_of(token))
            self._roles[name] = frozenset(roles - {""})
        return self._roles[name]

    def is_check(self, macro: Macro) -> bool:
        """Whether it is a statement that tests its arguments, and changes none of them."""
        if macro not in self._checks:
            body, parameters = macro.body, macro.parameters or ()
            changes = any(
                token in parameters and (after in _CHANGES or before in ("&", "++", "--"))
                for before, token, after in zip(["", *body], body, [*body[1:], ""], strict=False)
            )
            is_statement = body[:1] in (["if"], ["do"], ["{"]) and body[-1] in (")", "}", ";")
            is_whole = body[:1] != ["if"] or body[-1] != ")" or body.count("(") > 1
            self._checks[macro] = (
                is_statement
                and is_whole
                and "if" in body
                and not changes
                and not self.roles(macro.name) - {"other"}
                and not any(role_of(token) for token in body if "Enqueue" in token)
            )
        return self._checks[macro]

    def __contains__(self, name: object) -> bool:
        if name not in self._history or name in self._variable:
            return False
        macro = self.find(str(name))
        is_guess = name in self._guessed and not self.roles(str(name))
        return bool(macro and not is_guess and not self.is_check(macro))

    def __getitem__(self, name: str) -> Macro:
        macro = self.find(name)
        if macro is None:
            raise KeyError(name)
        return macro

    def keys(self) -> KeysView[str]:
        return self._history.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self._history)

    def __len__(self) -> int:
        return len(self._history)

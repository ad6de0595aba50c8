"""What may be different in the real build, when not all of the host's options are known."""

import re
from functools import cached_property

from clcheck.project.kernel_text import without_comments
from clcheck.project.program import Program
from clcheck.project.suppressions import conditional_lines
from clcheck.semantics import types as t
from clcheck.syntax.problems import Located, Tokens
from clcheck.syntax.stream import Stream

_WORD = re.compile(r"\w+")
_DEFINED_PARAMETERS = re.compile(r"([^;{]*+)\{")
_DEFINITION = re.compile(r"#\s*define\s+(\w+)(.*)|\btypedef\b(.*?)(\w+)\s*;")


class OpenOptions:
    def __init__(self, program: Program, stream: Stream) -> None:
        self._stream = stream
        self._files = stream.files if program.host.unknown_options else {}
        self._names: set[str] = set()  # of macros and typedefs that an option may change
        uses: list[tuple[str, set[str]]] = []
        for file in self._files.values():
            lines = file.text.split("\n")
            conditional = set(conditional_lines(lines))
            # A default, `#ifndef T` and `#define T float`, looks like an include guard.
            self._names.update(re.findall(r"#\s*ifndef\s+(\w+)", file.text))
            for number, line in enumerate(lines, 1):
                if match := _DEFINITION.search(line):
                    name = match[1] or match[4]
                    uses.append((name, set(_WORD.findall(match[2] or match[3] or ""))))
                    if number in conditional:
                        self._names.add(name)
        self._names -= {name for name, _ in program.options.defines}
        while more := {name for name, words in uses if words & self._names} - self._names:
            self._names |= more

    def may_change(self, node: Located) -> bool:
        """Whether it is spelt with a name that is defined under an `#if`."""
        return bool(self._names and self._names & set(_WORD.findall(self._text(node))))

    def may_change_code(self, function: Located) -> bool:
        """The same for a function, which may also have an `#if` inside."""
        is_conditional = bool(self._files and re.search(r"#\s*if", self._text(function)))
        return is_conditional or self.may_change(function)

    def may_change_members(self, type: t.Type) -> bool:
        """The same for a struct, or a pointer to one, which may also have a directive inside."""
        type = t.innermost(type.target if isinstance(type, t.Pointer) else type)
        if not (self._files and isinstance(type, t.Struct) and type.fields):
            return False
        members = Tokens(type.start, type.fields[-1].end + 1)
        inner = (it.type for it in type.fields if not isinstance(t.innermost(it.type), t.Pointer))
        changed = "#" in self._text(members) or self.may_change(members)
        return changed or any(map(self.may_change_members, inner))

    def may_add_parameters(self, head: Located) -> bool:
        """Whether a stretch of a parameter list has a directive, or a macro for more of them."""
        text = self._text(head) if self._files else ""
        # A macro that ends a parameter is no type, and may add more: `int n EXTRA_ARGS)`,
        # `, EXTRA_ARGS,`.
        return "#" in text or not self._names.isdisjoint(re.findall(r"(\w+)\s*(?:[,()]|$)", text))

    def may_choose_signature(self, kernel: str) -> bool:
        """Whether the branches of an `#if` give a kernel different parameter lists."""
        return len(self._parameter_lists.get(kernel, ())) > 1

    @cached_property
    def _parameter_lists(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for file in self._files.values():
            for start, end in file.kernels:
                if head := _DEFINED_PARAMETERS.match(file.clean, end):
                    found.setdefault(file.clean[start:end], set()).add("".join(head[1].split()))
        return found

    def _text(self, node: Located) -> str:
        return without_comments(self._stream.whole_text(node))

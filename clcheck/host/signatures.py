"""What the text of a program says of its kernels' parameters, before it is preprocessed.

A host's options may choose between forms of a kernel. Where not all of them are known, the form
that clcheck reads need not be the one that the host launches, and nothing may be said of the
arguments that depend on the choice.
"""

import re
from functools import cached_property

from clcheck.project.includes import defined_names
from clcheck.project.kernel_text import kernel_heads, without_comments
from clcheck.project.launches import Launch

_CONDITION = r"(?m)^[ \t]*#[ \t]*(if|elif|else|endif)(?:n?def)?\b((?:.*\\\r?\n)*.*)"


class ProgramText:
    def __init__(self, texts: list[str]) -> None:
        self.texts = texts

    @cached_property
    def _code(self) -> str:
        return "\n".join(map(without_comments, self.texts))

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self._code))

    @cached_property
    def macros(self) -> set[str]:
        return set(re.findall(r"#[ \t]*define[ \t]+(\w+)", self._code))

    @cached_property
    def defaults(self) -> set[str]:
        """The macros that it defines unless the host does."""
        return self.macros & self.switches

    @cached_property
    def switches(self) -> set[str]:
        """The macros whose being defined at all is tested."""
        pattern = r"(?:#[ \t]*(?:el)?ifn?def|\bdefined)[\s(]+(\w+)"
        return set(re.findall(pattern, self._code))

    @cached_property
    def parameters(self) -> dict[str, list[str]]:
        """For each kernel, the text of the parameters of each of its definitions."""
        found: dict[str, list[str]] = {}
        for name, parameters in kernel_heads(self._code):
            found.setdefault(name, []).append(parameters)
        return found

    @cached_property
    def _conditional(self) -> str:
        """The code under an `#if`, other than an include guard."""
        pieces, guards, done = [], [], 0
        for match in re.finditer(_CONDITION, self._code):
            if not all(guards):
                pieces.append(self._code[done : match.start()])
            done = match.end()
            if match[1] == "if":
                guard = rf"\s*#\s*define\s+{re.escape(match[2].strip())}[ \t\r]*\n"
                guards.append(re.compile(guard).match(self._code, done) is not None)
            elif match[1] == "endif" and guards:
                guards.pop()
        return "\n".join(pieces)

    @cached_property
    def _unsettled(self) -> set[str]:
        """The names that are defined under an `#if`, or through one that is."""
        names = defined_names(self._conditional)
        aliases = re.findall(r"#[ \t]*define[ \t]+(\w+)(.*)", self._code)
        aliases += [(n, body) for body, n in re.findall(r"typedef([^;{]*)\b(\w+)\s*;", self._code)]
        for name, body in aliases:
            if names.intersection(re.findall(r"\w+", body)):
                names.add(name)
        return names

    def settled(self, launch: Launch) -> Launch | None:
        """As much of a launch as holds whatever the options are; None if nothing does."""
        forms = self.parameters.get(launch.kernel)
        if not forms:
            return launch
        if len({"".join(form.split()) for form in forms}) > 1 or "#" in forms[0]:
            return None
        parameters = [re.findall(r"\w+", text) for text in forms[0].split(",")]
        open_ones = {n for n, words in enumerate(parameters) if self._unsettled.intersection(words)}
        if any(parameters[n][-1] in self._unsettled for n in open_ones):
            return None  # a macro that stands for any number of parameters
        arguments = (
            argument._replace(value=None) if argument.position in open_ones else argument
            for argument in launch.arguments
        )
        return launch._replace(arguments=tuple(arguments))

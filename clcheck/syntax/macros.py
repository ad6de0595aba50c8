"""Macro definitions. A body is compiled once into parts, which expansion strings together."""

from typing import NamedTuple

from clcheck.syntax.source import Chunk
from clcheck.syntax.tokens import Token, is_identifier

# The kinds of part.
TEXT, EXPANDED, RAW, STRINGIFIED, OPTIONAL = range(5)


class BodyPart(NamedTuple):
    kind: int
    start: int  # its tokens in the body
    stop: int
    parameter: int = 0
    pasted: bool = False  # `##` comes before it
    inner: "tuple[BodyPart, ...]" = ()  # of __VA_OPT__


class BadDefinition(Exception):
    """A `#define` that C does not allow."""


class Macro:
    __slots__ = ("_skip", "body", "chunk", "name", "parameters", "parts", "variadic")

    def __init__(self, name: str, parameters: list[str] | None = None) -> None:
        self.name = name
        self.parameters = parameters
        self.variadic = False
        self.chunk: Chunk | None = None  # None for a macro that the expander computes
        self.body: list[str] = []
        self.parts: tuple[BodyPart, ...] | None = None  # None if the body is to be copied as it is
        self._skip = 0

    @classmethod
    def defined_by(cls, chunk: Chunk) -> "Macro":
        tokens = chunk.tokens()
        if not tokens or not is_identifier(tokens[0]) or tokens[0] == "defined":
            raise BadDefinition("`#define` needs a macro name")
        macro = cls(tokens[0])
        macro.chunk = chunk
        macro._skip = 1
        if chunk.text.lstrip().startswith(tokens[0] + "("):
            if ")" not in tokens:
                raise BadDefinition("the macro's parameter list has no `)`")
            macro._skip = tokens.index(")") + 1
            macro._read_parameters(tokens[2 : macro._skip - 1])
        macro.body = tokens[macro._skip :]
        if macro.parameters is not None or "##" in macro.body:
            macro.parts = macro._compile(0, len(macro.body))
        return macro

    def traced_body(self) -> list[Token]:
        return self.chunk.traced(self._skip) if self.chunk else []

    def same_as(self, other: "Macro") -> bool:
        return self.parameters == other.parameters and self.body == other.body

    def _read_parameters(self, tokens: list[str]) -> None:
        if tokens[-1:] == ["..."]:
            self.variadic = True
            named = len(tokens) % 2 == 0  # GNU: `args...`
            tokens = tokens[:-1] if named else [*tokens[:-1], "__VA_ARGS__"]
        names, commas = tokens[::2], tokens[1::2]
        listed = not tokens or (len(names) == len(commas) + 1 and set(commas) <= {","})
        if not listed or not all(map(is_identifier, names)):
            raise BadDefinition("a macro's parameters are names with commas between them")
        if len(set(names)) < len(names):
            raise BadDefinition("two of the macro's parameters have the same name")
        self.parameters = names

    def _compile(self, start: int, stop: int) -> tuple[BodyPart, ...]:
        body = self.body
        number = {name: index for index, name in enumerate(self.parameters or ())}
        if stop > start and {body[start], body[stop - 1]} & {"##", "%:%:"}:
            raise BadDefinition("`##` needs a token on each side")
        parts: list[BodyPart] = []
        at, pasted = start, False
        while at < stop:
            token, after = body[at], body[at + 1] if at + 1 < stop else ""
            if token in ("##", "%:%:"):
                at, pasted = at + 1, True
                continue
            if token in ("#", "%:") and self.parameters is not None:
                if after not in number:
                    raise BadDefinition("`#` must be followed by one of the macro's parameters")
                part = BodyPart(STRINGIFIED, at, at + 2, number[after], pasted)
            elif token in number:
                kind = RAW if pasted or after in ("##", "%:%:") else EXPANDED
                part = BodyPart(kind, at, at + 1, number[token], pasted)
            elif token == "__VA_OPT__" and self.variadic and after == "(":
                found = split_arguments(body[:stop], at + 1)
                if found is None:
                    raise BadDefinition("`__VA_OPT__(` has no `)`")
                inner = self._compile(at + 2, found[1] - 1)
                part = BodyPart(OPTIONAL, at, found[1], len(number) - 1, pasted, inner)
            elif parts and parts[-1].kind == TEXT and not pasted:
                part = parts.pop()._replace(stop=at + 1)
            else:
                part = BodyPart(TEXT, at, at + 1, 0, pasted)
            parts.append(part)
            at, pasted = part.stop, False
        return tuple(parts)


def split_arguments(
    tokens: list[str], opening: int, most: int = -1
) -> tuple[list[list[str]], int] | None:
    """The arguments after the `(` at `opening`, and the index after their `)`.

    Commas after the first `most` arguments stay in the last one. None if the tokens end first.
    """
    arguments: list[list[str]] = []
    depth, start = 0, opening + 1
    for at in range(start, len(tokens)):
        token = tokens[at]
        if token == ",":
            if not depth and len(arguments) != most:
                arguments.append(tokens[start:at])
                start = at + 1
        elif token == "(":
            depth += 1
        elif token == ")":
            if not depth:
                arguments.append(tokens[start:at])
                return arguments, at + 1
            depth -= 1
    return None


# The expander works these out itself. Some are operators of `#if` rather than macros.
COMPUTED = {
    **{
        name: Macro(name)
        for name in ("__LINE__", "__FILE__", "__COUNTER__", "__DATE__", "__TIME__", "defined")
    },
    **{
        name: Macro(name, ["operand"])
        for name in (
            "_Pragma",
            "__has_include",
            "__has_attribute",
            "__has_builtin",
            "__has_extension",
            "__has_feature",
        )
    },
}

"""Macro expansion, after C99 6.10.3.

A macro's body is rescanned with that macro switched off, and a name met while its macro is off is
painted, never to be expanded. If a body ends in the middle of another macro's use, that tail is
handed back, to be continued with the tokens that follow.

The same code expands plain strings, which is fast, and traced `Token`s. Whatever needs to know
about spaces or places (`#`, `__LINE__`, an error) has the one use that it is in expanded again,
traced.
"""

from collections.abc import Callable, Mapping
from typing import Any

from clcheck import catalogue
from clcheck.findings import Finding
from clcheck.syntax import limits
from clcheck.syntax.limits import LimitExceeded
from clcheck.syntax.macros import EXPANDED, OPTIONAL, RAW, TEXT, BodyPart, Macro, split_arguments
from clcheck.syntax.memo import Reads
from clcheck.syntax.source import Chunk
from clcheck.syntax.tokens import MacroUse, Token, is_identifier, span_of, tokenize

# One use of a macro in a chunk: where it starts and stops in the output, and in the input.
Mark = tuple[int, int, int, int]
# Gives the value of __LINE__ and the like, from the name and the operand.
Compute = Callable[[Token, list[Token]], str]
Tokens = list[Any]  # all plain strings, or all Tokens


class _Painted(str):
    painted = True


class _NeedsTracing(Exception):
    """Plain strings do not tell enough."""


class Expander:
    """Expands one chunk or one directive, and records what the result depends on."""

    def __init__(
        self, macros: Mapping[str, Macro], compute: Compute, *, in_condition: bool = False
    ) -> None:
        self.macros = macros
        self.compute = compute
        self.in_condition = in_condition
        self.used: dict[str, Macro] = {}
        self.findings: list[Finding] = []
        self.marks: list[Mark] = []
        self.produced = 0
        self._pasted: list[str] = []
        self._active: set[str] = set()
        self._depth = 0
        self._allowed = limits.TOKENS_OF_ONE_MACRO_USE

    def expand(self, tokens: Tokens, chunk: Chunk | None = None) -> tuple[Tokens, list[Token]]:
        """The expansion, and the use of a macro that is still open at the end, if there is one.

        Plain strings must come with their chunk, so that they can be traced.
        """
        macros = self.macros
        out: Tokens = []
        tail: Tokens = []
        done = 0
        for at in [at for at, token in enumerate(tokens) if token in macros]:
            if at < done:
                continue
            out += tokens[done:at]
            before = len(out)
            self._allowed = self.produced + limits.TOKENS_OF_ONE_MACRO_USE
            try:
                done, tail = self._use(tokens, at, out)
                if tail and chunk:
                    raise _NeedsTracing
            except _NeedsTracing:
                assert chunk
                del out[before:]
                self._active.clear()
                self._depth = 0
                done, tail = self._use(_Tracing(chunk, tokens), at, out)  # type: ignore[arg-type]
            except LimitExceeded as error:
                name = chunk.traced(at, at + 1)[0] if chunk else tokens[at]
                error.span = span_of(name, name)
                raise
            self.marks.append((before, len(out), at, done))
        out += tokens[done:]
        if len(tail) == 1:  # a name with no `(` after it is only a name
            out += tail
            self.marks[-1] = (before, len(out), *self.marks[-1][2:])
            tail = []
        return out, tail

    def reads(self, tokens: Tokens) -> Reads:
        """Every name that expanding these tokens looked up."""
        seen = {*tokens, *self._pasted}
        for macro in self.used.values():
            seen.update(macro.body)
        for name in self.macros.keys() & seen:
            self.used.setdefault(str(name), self.macros[name])
        return Reads(self.used, seen - self.used.keys())

    def _rescan(self, tokens: Tokens, out: Tokens) -> Tokens:
        """Append the expansion, and return the tail that needs more tokens."""
        macros = self.macros
        if macros.keys().isdisjoint(tokens):
            out += tokens
            return []
        self._depth += 1
        if self._depth > limits.MACRO_DEPTH:
            raise LimitExceeded(f"macros are nested more than {limits.MACRO_DEPTH:,} deep")
        done = 0
        tail: Tokens = []
        for at in [at for at, token in enumerate(tokens) if token in macros]:
            if at >= done:
                out += tokens[done:at]
                done, tail = self._use(tokens, at, out)
        out += tokens[done:]
        self._depth -= 1
        return tail

    def _use(self, tokens: Tokens, at: int, out: Tokens) -> tuple[int, Tokens]:
        """Expand the name at `at`. Returns the index to go on from, and the unfinished tail."""
        head, done = [tokens[at]], at + 1
        while head:
            name = last = head[0]
            macro = self.used[name] = self.macros[name]
            if name in self._active or (type(name) is not str and name.painted):
                out.append(_paint(name))
                break
            arguments: list[Tokens] = []
            if macro.parameters is not None:
                if len(head) == 1 and done < len(tokens) and tokens[done] != "(":
                    out.append(name)
                    break
                most = len(macro.parameters) - 1 if macro.variadic else -1
                if len(head) == 1:
                    found, shift = split_arguments(tokens, done, most), 0
                else:
                    found = split_arguments(head + tokens[done:], 1, most)
                    shift = done - len(head)
                if found is None:
                    return len(tokens), head + tokens[done:]
                arguments, done = found[0], found[1] + shift
                last = tokens[done - 1]
                self._produce(done - at)  # arguments are copied at each level of nesting
                if len(arguments) != len(macro.parameters) and not self._fit(macro, arguments):
                    self._wrong_count(macro, arguments, name, last)
            if macro.chunk is None:
                return self._computed(name, arguments, tokens, done, out), []
            body = macro.body if type(name) is str else _traced_body(macro, name, last)
            if macro.parts is not None:
                body = self._substitute(macro, macro.parts, body, arguments)
            if body and type(name) is not str:
                body[0] = _spaced_like(body[0], name)
            self._produce(len(body) + 1)
            self._active.add(name)
            head = self._rescan(body, out)
            self._active.remove(name)
        return done, []

    def _substitute(
        self, macro: Macro, parts: tuple[BodyPart, ...], body: Tokens, arguments: list[Tokens]
    ) -> Tokens:
        out: Tokens = []
        traced = bool(body) and type(body[0]) is not str
        expanded: dict[int, Tokens] = {}
        empty = False  # whether what stands left of a `##` came to nothing
        for kind, start, stop, parameter, pasted, inner in parts:
            if kind == TEXT:
                piece = body[start:stop]
            elif kind == EXPANDED:
                if parameter in expanded:
                    piece = expanded[parameter]
                else:
                    piece = expanded[parameter] = []
                    piece += self._rescan(arguments[parameter], piece)
            elif kind == RAW:
                piece = arguments[parameter]
                if pasted and macro.variadic and piece is arguments[-1] and out[-1:] == [","]:
                    pasted = False  # GNU: `, ## __VA_ARGS__` drops the comma if nothing follows
                    if not piece:
                        out.pop()
            elif kind == OPTIONAL:
                given = arguments[parameter]
                piece = self._substitute(macro, inner, body, arguments) if given else []
            elif traced:
                piece = [body[start].copy(_stringify(arguments[parameter]))]
            else:
                raise _NeedsTracing
            if traced and piece and kind != TEXT:
                piece = [_spaced_like(piece[0], body[start]), *piece[1:]]
            if pasted and piece and not empty:
                out += self._paste(out.pop(), piece[0], body[start - 1]) + piece[1:]
            else:
                out += piece
            empty = not piece and (empty or not pasted)
            if len(out) > limits.TOKENS_OF_ONE_MACRO_USE:
                break  # the caller refuses it
        return out

    def _paste(self, left: Any, right: Any, operator: Any) -> Tokens:
        text = left + right
        if not text.isidentifier() and tokenize(text) != [text]:
            message = f"pasting `{left}` and `{right}` with `##` does not give one token"
            self._report(operator, operator, message, "remove the `##`")
            return [left, right]
        self._pasted.append(text)
        self.produced += len(text) // 8  # a name that doubles at each step also runs away
        return [_spaced_like(operator.copy(text), left) if type(operator) is Token else text]

    def _computed(
        self, name: Any, arguments: list[Tokens], tokens: Tokens, done: int, out: Tokens
    ) -> int:
        if name == "defined" and not self.in_condition:
            out.append(name)
            return done
        if name == "defined":
            operand = tokens[done : done + 3]
            length = 3 if operand[::2] == ["(", ")"] else 1
            if not operand or not is_identifier(operand[length // 2]):
                self._report(name, name, "`defined` needs a macro name")
                return len(tokens)
            value = str(int(operand[length // 2] in self.macros))
            out.append(value if type(name) is str else name.copy(value))
            return done + length
        if type(name) is str:
            raise _NeedsTracing
        operand = []
        for argument in arguments:
            operand += self._rescan(argument, operand)
        out.append(name.copy(self.compute(name, operand)))
        return done

    def _fit(self, macro: Macro, arguments: list[Tokens]) -> bool:
        """`F()` passes no argument, and a variadic macro's last one may be left out."""
        assert macro.parameters is not None
        if macro.variadic and len(arguments) == len(macro.parameters) - 1:
            arguments.append([])
            return True
        return arguments == [[]] and not macro.parameters

    def _wrong_count(self, macro: Macro, arguments: list[Tokens], name: Any, last: Any) -> None:
        wanted = len(macro.parameters or ())
        least = f"at least {wanted - 1}" if macro.variadic else wanted
        message = (
            f"macro `{name}` takes {least} argument{'s' * (wanted != 1)}, not {len(arguments)}"
        )
        self._report(name, last, message, "put an argument that holds a comma in parentheses")
        arguments += [[name.copy("0")]] * (wanted - len(arguments))

    def _report(self, first: Any, last: Any, message: str, help: str = "") -> None:
        if type(first) is not Token:
            raise _NeedsTracing
        self.findings.append(catalogue.finding("bad-macro", span_of(first, last), message, help))

    def _produce(self, count: int) -> None:
        self.produced += count
        if self.produced > self._allowed:
            most = limits.TOKENS_OF_ONE_MACRO_USE
            raise LimitExceeded(f"expanding this macro takes more than {most:,} tokens")


class _Tracing:
    """A chunk's tokens as a sequence that traces only those that are taken from it."""

    def __init__(self, chunk: Chunk, tokens: Tokens) -> None:
        self._chunk = chunk
        self._tokens = tokens

    def __len__(self) -> int:
        return len(self._tokens)

    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice):
            return self._chunk.traced(at.start, at.stop)
        return self._chunk.traced(at, at + 1)[0]


def _traced_body(macro: Macro, name: Token, last: Token) -> list[Token]:
    body = macro.traced_body()
    use = MacroUse(name, last)
    for token in body:
        token.use = use
    return body


def _spaced_like(token: Any, model: Any) -> Any:
    if token.spaced != model.spaced:
        token = token.copy()
        token.spaced = model.spaced
    return token


def _paint(name: Any) -> Any:
    if type(name) is not Token:
        return _Painted(name)
    name = name.copy()
    name.painted = True
    return name


def spell(tokens: list[Token]) -> str:
    """The tokens as text, with one space wherever they had any."""
    return "".join(" " * token.spaced + token for token in tokens).lstrip(" ")


def _stringify(tokens: list[Token]) -> str:
    escaped = [
        token.copy(token.replace("\\", "\\\\").replace('"', '\\"')) if token[-1] in "\"'" else token
        for token in tokens
    ]
    return f'"{spell(escaped)}"'

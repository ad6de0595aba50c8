"""The directives of C99: walks a program's chunks, and gathers the runs of those that are reached.

Each chunk remembers its results together with the macros that they depended on. When a header is
included again, its directives are replayed, but nothing is tokenised, expanded or evaluated anew
unless one of those macros has changed.
"""

import math
import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from clcheck import catalogue
from clcheck.errors import ClcheckError
from clcheck.findings import Finding, Note, Span
from clcheck.sources import PLACEHOLDER, Source
from clcheck.syntax import limits
from clcheck.syntax.conditions import BadCondition, evaluate
from clcheck.syntax.expander import Expander, spell
from clcheck.syntax.hidden import guessed_condition, hidden_kernels, may_be_hosts
from clcheck.syntax.includes import candidates, found_on_windows, header_name, why_missing
from clcheck.syntax.limits import LimitExceeded
from clcheck.syntax.literals import parse_float, parse_integer, unquote
from clcheck.syntax.macros import COMPUTED, BadDefinition, Macro
from clcheck.syntax.memo import Reads, remember
from clcheck.syntax.source import Chunk, SourceFile, SourceFiles
from clcheck.syntax.stream import Guard, Stream, TokenRun
from clcheck.syntax.tokens import Token, is_identifier, span_of, tokenize

_OPENING = ("if", "ifdef", "ifndef")
_CONTINUING = ("elif", "elifdef", "elifndef", "else", "endif")
_IGNORED = ("ident", "sccs")


class BuildOptions(Protocol):
    """The part of a build's options that the preprocessor reads."""

    @property
    def defines(self) -> tuple[tuple[str, str | None], ...]: ...

    @property
    def include_dirs(self) -> tuple[str, ...]: ...


def preprocess(
    sources: tuple[Source, ...],
    options: BuildOptions,
    predefined: Mapping[str, str],
    files: SourceFiles,
    *,
    skip_missing: bool = False,
) -> Stream:
    """With `skip_missing`, an include that is not found is passed over in silence."""
    preprocessor = Preprocessor(sources[-1].path, options.include_dirs, files, skip_missing)
    stream = preprocessor.stream
    stream.sources = files.sources(sources)
    stream.files.update((file.path, file) for file in stream.sources)
    lines = "".join(f"#define {name} {body}\n" for name, body in predefined.items())
    preprocessor.read(files.generated(lines))
    for name, body in options.defines:
        # A file for each option, so that programs which differ in one still share the others.
        line = f"#undef {name}" if body is None else f"#define {name} {body}"
        preprocessor.read(files.generated(line.replace("\n", " ")))
    for file in stream.sources:
        preprocessor.read(file)
    preprocessor.finish()
    return stream


class _Branch:
    """An `#if` that has not been closed."""

    __slots__ = ("chunk", "had_else", "outer", "settled", "undefined")

    def __init__(self, chunk: Chunk, outer: Guard | None) -> None:
        self.chunk = chunk
        self.outer = outer
        self.settled = False  # one of its branches has been taken
        self.had_else = False
        self.undefined: list[str] = []  # the macros of its tests that a host may define


class _Outcome(NamedTuple):
    reads: Reads
    true: bool
    names: tuple[str, ...]
    findings: list[Finding]


class Preprocessor:
    def __init__(
        self, path: str, include_dirs: tuple[str, ...], files: SourceFiles, skip_missing: bool
    ) -> None:
        self.stream = Stream(path)
        self.macros = self.stream.final_macros
        self.macros.update(COMPUTED)
        self._include_dirs = include_dirs
        self._files = files
        self._skip_missing = skip_missing
        self._branches: list[_Branch] = []
        self._guard: Guard | None = None
        self._skipping = 0  # how many conditions deep into text that is left out
        self._open_use: list[Token] = []  # a macro's use with a directive in its arguments
        self._hidden: list[tuple[Chunk, list[str]]] = []  # text that an undefined macro left out
        self._once: set[str] = set()
        self._pushed: dict[str, list[Macro | None]] = {}
        self._lines: dict[SourceFile, tuple[int, str]] = {}  # from #line: a shift and a name
        self._depth = self._includes = self._counter = self._produced = 0
        self._repeatable = True  # whether the expansion under way would come out the same again

    def read(self, file: SourceFile) -> None:
        macros = self.macros
        for chunk in file.chunks:
            directive = chunk.directive
            if self._skipping:
                if directive is None:
                    if undefined := self._branches[-1].undefined:
                        self._hidden.append((chunk, undefined))
                elif directive in _OPENING:
                    self._skipping += 1
                elif directive in _CONTINUING:
                    if self._skipping == 1:
                        self._continue_condition(chunk)
                    elif directive == "endif":
                        self._skipping -= 1
            elif directive is None:
                self._text(chunk)
            elif directive == "define":
                macro = chunk.memo or self._parse_definition(chunk)
                if macro and macros.setdefault(macro.name, macro) is not macro:
                    self._redefine(macro)
            elif directive in _OPENING:
                self._branches.append(_Branch(chunk, self._guard))
                self._test(chunk)
            elif directive in _CONTINUING:
                self._continue_condition(chunk)
            else:
                self._other_directive(chunk)
        for at in file.odd_spaces:
            message = f"U+{ord(file.written_text(at, at + 1)):04X} is not an ASCII space"
            self._report("unicode-space", file.span(at, at + 1), message, "use a space")
        if span := file.unterminated_comment():
            self._report("syntax-error", span, "this comment has no `*/`")

    def finish(self) -> None:
        self._close_branches(0)
        self.stream.findings += hidden_kernels(self._hidden, self.macros)
        if use := self._open_use:
            message = f"the arguments of macro `{use[0]}` have no `)`"
            self._report("bad-macro", span_of(use[0], use[0]), message)
            self._give_up_on_what_follows()

    def _report(
        self, rule: str, span: Span, message: str, help: str = "", notes: tuple[Note, ...] = ()
    ) -> None:
        if span.path == "<options>":
            span, message = Span(self.stream.path), f"in a -D option: {message}"
        message += self.stream.stated_place(span)
        self.stream.findings.append(catalogue.finding(rule, span, message, help, notes))

    def _give_up_on_what_follows(self) -> None:
        if self.stream.incomplete_from is None:
            self.stream.incomplete_from = len(self.stream.runs)

    # Text

    def _text(self, chunk: Chunk) -> None:
        if chunk.memo is None:
            chunk.memo = []
        for run in () if self._open_use else chunk.memo:
            if run.reads.hold_in(self.macros):
                break
        else:
            run = self._expand_text(chunk)
        stream = self.stream
        if run.findings:
            stream.findings += run.findings
        if run.tokens:
            stream.runs.append(run)
            stream.run_guards.append(self._guard)
        self._produced += run.produced
        if self._produced > limits.TOKENS_FROM_MACROS:
            message = f"macros expand to more than {limits.TOKENS_FROM_MACROS:,} tokens in all"
            raise LimitExceeded(message, chunk.file.span(chunk.end, chunk.end))

    def _expand_text(self, chunk: Chunk) -> TokenRun:
        expander = Expander(self.macros, self._compute)
        self._repeatable = not self._open_use
        given: list[Any]
        if chunk.directive:
            given = chunk.traced()
            # Of all pragmas, only those about loops take macros.
            words = expander.expand(given)[0] if given[:1] in (["unroll"], ["clang"]) else given
            expander.marks.clear()
            tokens = [Token.at(chunk.file, chunk.hash, chunk.end).copy(_pragma_text(words))]
        elif self._open_use:
            given = self._open_use + chunk.traced()
            tokens, self._open_use = expander.expand(given)
        else:
            given = chunk.tokens()
            tokens, self._open_use = expander.expand(given, chunk)
        run = TokenRun(
            self._files.allocate(len(tokens)), tokens, chunk, expander, expander.reads(given)
        )
        if self._repeatable and not self._open_use:
            remember(chunk.memo, run)
        return run

    def _compute(self, name: Token, operand: list[Token]) -> str:
        """The value of one of the macros in `COMPUTED`."""
        if name == "_Pragma":
            return _pragma_text(tokenize(unquote(operand[0])) if operand else [])
        if name in ("__LINE__", "__FILE__"):
            token = name.last_written()
            self._repeatable &= token.file not in self._lines
            shift, path = self._lines.get(token.file, (0, token.file.path))
            if name == "__LINE__":
                return str(span_of(token, token).line + shift)
            return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'
        if name == "__COUNTER__":
            self._repeatable = False
            self._counter += 1
            return str(self._counter - 1)
        if name == "__has_include":
            self._repeatable = False
            wanted = header_name(spell(operand))
            return str(int(bool(wanted and self._find(wanted, name.first_written().file))))
        # Results must not depend on the day, and no compiler's own extensions are claimed.
        return {"__DATE__": '"Jan  1 1970"', "__TIME__": '"00:00:00"'}.get(name, "0")

    # Macros

    def _parse_definition(self, chunk: Chunk) -> Macro | None:
        try:
            macro = chunk.memo = Macro.defined_by(chunk)
        except BadDefinition as error:
            self._report("bad-macro", chunk.span(), str(error))
            return None
        return macro

    def _redefine(self, macro: Macro) -> None:
        old = self.macros[macro.name]
        self.macros[macro.name] = macro
        assert macro.chunk
        if not old.chunk or not macro.chunk.file.written or old.same_as(macro):
            return
        if old.chunk.file.written:
            notes = (Note("the earlier definition", old.chunk.span()),)
            help = f"remove one definition, or put `#undef {macro.name}` before this one"
            message = f"macro `{macro.name}` is defined again, differently"
            self._report("macro-redefined", macro.chunk.span(), message, help, notes)
        elif len(old.chunk.file.chunks) == 1:
            message = f"this overrides the option `-D {macro.name}`"
            help = f"put the definition inside `#ifndef {macro.name}`"
            self._report("macro-redefined", macro.chunk.span(), message, help)
        elif _is_another_number(old, macro):
            message = f"this gives the built-in macro `{macro.name}` another value"
            help = f"remove the definition, or put `#undef {macro.name}` before it"
            self._report("macro-redefined", macro.chunk.span(), message, help)

    def _macro_name(self, chunk: Chunk) -> str:
        if chunk.memo is None:
            tokens = chunk.tokens()
            if not tokens or not is_identifier(tokens[0]):
                message = f"`#{chunk.directive}` needs a macro name"
                self._report("bad-directive", chunk.span(), message)
                return ""
            chunk.memo = tokens[0]
        name: str = chunk.memo
        return name

    # Conditions

    def _test(self, chunk: Chunk) -> None:
        """Take or skip the branch that an #if, #ifdef, #elif or the like opens."""
        directive = chunk.directive or ""
        names: tuple[str, ...]
        if directive.endswith("def"):
            names = (self._macro_name(chunk),)
            true = (names[0] in self.macros) != directive.endswith("ndef")
        else:
            _, true, names, findings = self._outcome(chunk)
            self.stream.findings += findings
        self.stream.tested_macros.update(names)
        self._guard = Guard(names, self._guard)
        branch = self._branches[-1]
        branch.settled = true
        branch.undefined = branch.undefined + [
            name for name in names if name not in self.macros and may_be_hosts(name)
        ]
        if true and not self.macros.keys().isdisjoint(names):
            branch.undefined = []  # a macro that is defined is why the later branches are left out
        self._skipping = 0 if true else 1
        if true:
            self.stream.taken.append(chunk)

    def _outcome(self, chunk: Chunk) -> _Outcome:
        if chunk.memo is None:
            chunk.memo = []
        known: list[_Outcome] = chunk.memo
        for outcome in known:
            if outcome.reads.hold_in(self.macros):
                return outcome
        expander = Expander(self.macros, self._compute, in_condition=True)
        self._repeatable = True
        given = chunk.tokens()
        tokens, unfinished = expander.expand(given, chunk)
        try:
            true = evaluate(tokens + unfinished)
        except BadCondition as error:
            true = False
            message = f"in `#{chunk.directive}`: {error}"
            if not any(PLACEHOLDER in token for token in tokens):  # as in `#if 64 % TILE`
                expander.findings.append(catalogue.finding("bad-directive", chunk.span(), message))
        expander.findings += guessed_condition(chunk, tokens, true)
        reads = expander.reads(given)
        names = tuple(filter(is_identifier, sorted({*reads.found, *reads.absent} - {"defined"})))
        outcome = _Outcome(reads, true, names, expander.findings)
        if self._repeatable:
            remember(chunk.memo, outcome)
        return outcome

    def _continue_condition(self, chunk: Chunk) -> None:
        directive = chunk.directive
        if not self._branches:
            self._report("bad-directive", chunk.span(), f"this `#{directive}` has no `#if`")
            return
        branch = self._branches[-1]
        if directive == "endif":
            self._guard, self._skipping = self._branches.pop().outer, 0
            return
        if branch.had_else:
            self._report("bad-directive", chunk.span(), f"`#{directive}` comes after `#else`")
        branch.had_else |= directive == "else"
        if branch.settled:
            self._skipping = 1
        elif directive == "else":
            branch.settled, self._skipping = True, 0
            self.stream.taken.append(chunk)
        else:
            self._test(chunk)

    def _close_branches(self, keep: int) -> None:
        while len(self._branches) > keep:
            branch = self._branches.pop()
            message = f"this `#{branch.chunk.directive}` has no `#endif`"
            self._report("bad-directive", branch.chunk.span(), message)
            self._guard, self._skipping = branch.outer, 0

    # The other directives

    def _other_directive(self, chunk: Chunk) -> None:
        directive = chunk.directive or ""
        if directive == "undef":
            self.macros.pop(self._macro_name(chunk), None)
        elif directive in ("include", "include_next"):
            self._include(chunk)
        elif directive == "pragma":
            self._pragma(chunk)
        elif directive in ("error", "warning"):
            self._message(chunk)
        elif directive == "line" or (not directive and chunk.text[:1].isdigit()):
            self._line(chunk)
        elif directive not in _IGNORED and (directive or chunk.text):
            known = ("define", "undef", "include", "pragma", "error", *_OPENING, *_CONTINUING)
            hint = catalogue.did_you_mean(directive, known)
            message = f"there is no directive `#{directive or chunk.tokens()[0]}`"
            self._report("bad-directive", chunk.span(), message, hint)

    def _expanded(self, chunk: Chunk) -> list[Token]:
        expander = Expander(self.macros, self._compute)
        tokens, unfinished = expander.expand(chunk.traced())
        self.stream.findings += expander.findings
        return tokens + unfinished

    def _message(self, chunk: Chunk) -> None:
        text = " ".join(chunk.text.split())
        message = f"`#{chunk.directive}` is reached" + f": {text}" * bool(text)
        tested = self._guard.names if self._guard else ()
        missing = [name for name in tested if name not in self.macros]
        help = ""
        if chunk.directive == "error":
            self._give_up_on_what_follows()
            if missing:
                help = f"if the host defines `{missing[0]}`, pass `-D {missing[0]}=...`"
        self._report(f"{chunk.directive}-directive", chunk.span(), message, help)

    def _line(self, chunk: Chunk) -> None:
        """Findings keep their real places, and name the stated ones in their messages."""
        number, name = [*self._expanded(chunk), "", ""][:2]
        if not (number.isascii() and number.isdigit() and len(number) < 11 and name[:1] in '"'):
            self._report("bad-directive", chunk.span(), "`#line` needs a line number")
            return
        path = unquote(name) if name else self._lines.get(chunk.file, (0, chunk.file.path))[1]
        self._lines[chunk.file] = (int(number) - chunk.span().end_line - 1, path)
        stated = self.stream.stated_lines.setdefault(chunk.file.path, {})
        stated[chunk.span().end_line] = self._lines[chunk.file]

    def _pragma(self, chunk: Chunk) -> None:
        words = chunk.tokens()
        if words == ["once"]:
            self._once.add(os.path.realpath(chunk.file.path))
        elif words[:2] == ["push_macro", "("] and len(words) == 4:
            name = words[2][1:-1]
            self._pushed.setdefault(name, []).append(self.macros.get(name))
        elif words[:2] == ["pop_macro", "("] and len(words) == 4:
            name = words[2][1:-1]
            if self._pushed.get(name):
                self.macros.pop(name, None)
                if macro := self._pushed[name].pop():
                    self.macros[name] = macro
        else:
            self._text(chunk)

    def _find(self, name: str, includer: SourceFile, *, next: bool = False) -> SourceFile | None:
        for path in candidates(name, includer.path, self._include_dirs):
            if next and path == includer.path:
                continue
            try:
                file = self._files.header(path)
            except ClcheckError:
                self.stream.not_found.add(path)
                raise
            if file:
                self.stream.files.setdefault(path, file)
                return file
            self.stream.not_found.add(path)
        return None

    def _include(self, chunk: Chunk) -> None:
        written = chunk.text.strip()
        name = header_name(written) or header_name(written := spell(self._expanded(chunk)))
        try:
            next = chunk.directive == "include_next"
            file = self._find(name, chunk.file, next=next) if name else None
        except ClcheckError as error:
            self._report("unreadable-file", chunk.span(), str(error))
            self._give_up_on_what_follows()
            return
        if file is None:
            if self._skip_missing:
                return
            meant = name and found_on_windows(name, chunk.file.path, self._include_dirs)
            if why := why_missing(name, written, meant):
                if PLACEHOLDER not in written:
                    self._report("missing-include", chunk.span(), *why)
                self._give_up_on_what_follows()
            return
        if self._once and os.path.realpath(file.path) in self._once:
            return
        self._depth += 1
        self._includes += 1
        if self._depth > limits.INCLUDE_DEPTH:
            message = f"includes are nested more than {limits.INCLUDE_DEPTH} deep"
            raise LimitExceeded(f"{message}; does a header lack its include guard?", chunk.span())
        if self._includes > limits.INCLUDES:
            raise LimitExceeded(f"more than {limits.INCLUDES:,} includes", chunk.span())
        open_branches = len(self._branches)
        self.read(file)
        self._close_branches(open_branches)
        self._depth -= 1


def _is_another_number(old: Macro, new: Macro) -> bool:
    """Whether both are numbers, and differ by more than single precision or spelling explains."""
    numbers = [
        parse_integer(body[0]) or parse_float(body[0])
        for macro in (old, new)
        if len(body := [token for token in macro.body if token not in ("(", ")", "+")]) == 1
    ]
    values = [number[0] for number in numbers if number]
    return len(values) == 2 and not math.isclose(*values, rel_tol=2**-23)


def _pragma_text(words: list[Any]) -> str:
    return " ".join(["#pragma", *words])

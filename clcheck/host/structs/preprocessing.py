"""Preprocesses a host's header, and marks the tokens that depend on a macro that is not known.

A header is read without its compiler, its build's flags and its system headers. So `#ifdef __AVX__`
may go either way, and so may any test after an include that was not found. One branch is taken, and
whatever either branch touches is marked with a doubt: a struct with a doubt in it is not laid out.
"""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from typing import NamedTuple

from clcheck.findings import Finding
from clcheck.host.structs.abis import Abi, predefined_macros
from clcheck.host.structs.system import (
    OPENCL_HEADERS,
    is_system_header,
    may_be_predefined,
)
from clcheck.project.program import Options, Source
from clcheck.syntax.includes import header_name
from clcheck.syntax.literals import parse_integer
from clcheck.syntax.macros import Macro
from clcheck.syntax.preprocessor import Preprocessor
from clcheck.syntax.source import Chunk, SourceFile, SourceFiles
from clcheck.syntax.stream import TokenRun
from clcheck.syntax.tokens import is_identifier

_MOST_TRIALS = 256  # of values for the unknown macros of one condition
_PACKS = re.compile(r"\bpack\s*\(|pshpack|poppack")
_RAW_STRING = re.compile(r'\b(?:u8|[uUL])?R"([^\s()\\"]{0,16})\((?s:.*?)\)\1"')


class Word(NamedTuple):
    """A token. Its text is empty where there may be declarations that were not read."""

    text: str
    position: int
    doubt: str | None = None


class HostFiles(SourceFiles):
    """Blanks C++'s raw strings, since the directives of a kernel in one are not the host's."""

    def __init__(self) -> None:
        super().__init__()
        self._blanked: dict[SourceFile, SourceFile] = {}

    def header(self, path: str) -> SourceFile | None:
        file = super().header(path)
        if file is None or 'R"' not in file.text:
            return file
        if file not in self._blanked:
            text = _RAW_STRING.sub(lambda raw: '""' + re.sub(".", " ", raw[0][2:]), file.text)
            self._blanked[file] = SourceFile(Source(path), text)
        return self._blanked[file]


class HostPreprocessor(Preprocessor):
    def __init__(
        self,
        sources: list[SourceFile],
        abi: Abi,
        cplusplus: bool,
        flags: Options,
        device_macros: Iterable[str],
        files: HostFiles,
    ) -> None:
        super().__init__(sources[-1].path, flags.include_dirs, files, skip_missing=False)
        self._abi = abi
        self._words: list[Word] = []
        self._device_macros = set(device_macros)
        self._undefined: set[str] = set()  # for certain
        self._doubted: dict[str, str] = {}  # names that a doubtful branch defines, and why
        self._missing: str | None = None  # the first header that may define anything
        self._doubts: dict[object, str] = {}  # of the open conditions
        self.stream.sources = sources
        self.stream.files.update((file.path, file) for file in sources)
        defines = [*predefined_macros(abi, cplusplus).items(), *flags.defines]
        lines = (f"#undef {n}" if body is None else f"#define {n} {body}" for n, body in defines)
        self.read(files.generated("\n".join(line.replace("\n", " ") for line in lines)))

    def words(self) -> list[Word]:
        for file in self.stream.sources:
            self.read(file)
        self.finish()
        return self._words

    def troubles(self) -> list[Finding]:
        """What could not be read. A system header is not needed."""
        return [finding for finding in self.stream.findings if self._matters(finding)]

    def _matters(self, finding: Finding) -> bool:
        if finding.rule != "missing-include":
            return finding.severity == "error"
        lines = self.stream.files[finding.span.path].text.splitlines()
        return "<" not in "".join(lines[finding.span.line - 1 : finding.span.line])

    def _doubt(self) -> str | None:
        """Why the text that is being read may not be compiled."""
        if not self._doubts:
            return None
        return next((self._doubts[it] for it in self._branches if it in self._doubts), None)

    # Text

    def _text(self, chunk: Chunk) -> None:
        runs = self.stream.runs
        count = len(runs)
        super()._text(chunk)
        if len(runs) > count:
            self._words += self._marked(runs[-1])
        elif why := self._doubted and self._first_doubt(chunk.tokens()):
            self._words.append(Word("", 0, why))

    def _marked(self, run: TokenRun) -> Iterator[Word]:
        everywhere = self._doubt()
        doubts: dict[int, str] = {}
        if self._doubted and not everywhere:
            written = run.chunk.tokens()
            for start, stop, first, after in run.marks:
                if why := self._first_doubt(written[first:after]):
                    # A macro that gave nothing might have given an attribute, to either side.
                    doubts |= dict.fromkeys(
                        range(start - (start == stop), max(stop, start + 1)), why
                    )
        for index, token in enumerate(run.tokens):
            doubt = everywhere or doubts.get(index) or self._doubted.get(token)
            yield Word(str(token), run.base + index, doubt)

    def _reached(self, tokens: Iterable[str]) -> list[str]:
        """The names among these tokens, and in the macros that they use."""
        names = list(dict.fromkeys(filter(is_identifier, tokens)))
        for name in names:
            if macro := self.macros.get(name):
                body = dict.fromkeys(filter(is_identifier, macro.body))
                names += (n for n in body if n not in names and n not in (macro.parameters or ()))
        return names

    def _first_doubt(self, tokens: Iterable[str]) -> str | None:
        return next(filter(None, map(self._doubted.get, self._reached(tokens))), None)

    # Conditions

    def _test(self, chunk: Chunk) -> None:
        branch = self._branches[-1]
        if branch not in self._doubts and (why := self._why_undecided(chunk)):
            self._doubts[branch] = why
            self._doubt_branches(_rest_of_condition(chunk), why)
        super()._test(chunk)

    def _why_unknown(self, name: str, *, reserved_counts: bool = True) -> str | None:
        if name in self._doubted:
            return self._doubted[name]
        if name.startswith("__has_"):
            return f"it depends on `{name}`, which only the host's compiler can answer"
        if name in self.macros or name in self._undefined or name in ("true", "false"):
            return None
        predefined = may_be_predefined(name, self._abi)
        if predefined is False:
            return None
        if name in self._device_macros:
            return (
                f"it depends on `{name}`, which is defined for the kernel, and may be for the host"
            )
        if predefined and reserved_counts:
            return f"it depends on `{name}`, which the compiler or a system header may define"
        if self._missing:
            return f"it depends on `{name}`, which {self._missing} may define"
        return None

    def _why_undecided(self, chunk: Chunk) -> str | None:
        tokens = chunk.tokens()
        if not tokens:
            return None
        guarded = _guarded_name(chunk)
        if guarded and _spans_file(chunk):
            return None
        if (chunk.directive or "").endswith("def"):
            return self._why_unknown(tokens[0], reserved_counts=not guarded)
        reasons = {name: self._why_unknown(name) for name in self._reached(tokens)}
        unknown = [name for name, why in reasons.items() if why]
        if unknown and (self._doubt() or not self._same_whatever(chunk, unknown)):
            return reasons[unknown[0]]
        return None

    def _same_whatever(self, chunk: Chunk, names: list[str]) -> bool:
        """Whether the known macros decide, as in `defined(_WIN32) && __AVX__` on Linux."""
        macros = filter(None, map(self.macros.get, self._reached(chunk.tokens())))
        bodies = [macro.body for macro in macros if macro.body]
        numbers = (parse_integer(token) for body in (chunk.tokens(), *bodies) for token in body)
        near = {number[0] + step for number in numbers if number for step in (0, 1)}
        values = [None, *sorted({0, 1, 1 << 31} | near)]
        written = [token for token in chunk.tokens() if token != "("]
        if not bodies and all(a == "defined" for a, b in pairwise(["", *written]) if b in names):
            values = [None, 1]
        if len(values) ** len(names) > _MOST_TRIALS:
            return False
        real = {name: self.macros[name] for name in names if name in self.macros}
        results = set()
        for trial in product(values, repeat=len(names)):
            for name, value in zip(names, trial, strict=True):
                self.macros.pop(name, None)
                if value is not None:
                    line = self._files.generated(f"#define {name} {value}")
                    self.macros[name] = Macro.defined_by(line.chunks[0])
            outcome = self._outcome(chunk)
            results.add(None if outcome.findings else outcome.true)
            if None in results or len(results) > 1:
                break
        for name in names:
            self.macros.pop(name, None)
        self.macros.update(real)
        return results in ({True}, {False})

    def _doubt_branches(self, chunks: list[Chunk], why: str) -> None:
        for chunk in chunks:
            tokens = chunk.tokens()
            if chunk.directive in ("define", "undef") and tokens:
                self._doubted.setdefault(tokens[0], why)
            elif chunk.directive == "include":
                self._may_lack(header_name(chunk.text.strip()) or chunk.text.strip(), why)
            elif chunk.directive is None:
                self._doubted.update(dict.fromkeys(_declared_names(tokens), why))
                # Whole declarations concern only a struct around them; a part, the next token too.
                whole = tokens[-1] in (";", "{", "}")
                self._words.append(Word("" if whole else "?", 0, why))
            if _PACKS.search(" ".join(self._spelt_out(chunk))):
                self._words.append(Word("#pragma pack ( ? )", 0, why))

    def _spelt_out(self, chunk: Chunk) -> Iterator[str]:
        yield chunk.text
        if chunk.directive is None:
            macros = filter(None, map(self.macros.get, self._reached(chunk.tokens())))
            yield from (" ".join(macro.body) for macro in macros)

    # Other directives

    def _other_directive(self, chunk: Chunk) -> None:
        if chunk.directive == "undef":
            self._undefined.update(chunk.tokens()[:1])
            if why := self._doubt():
                self._doubted.update(dict.fromkeys(chunk.tokens()[:1], why))
        if chunk.directive != "error" or not self._doubt():
            super()._other_directive(chunk)

    def _parse_definition(self, chunk: Chunk) -> Macro | None:
        macro = super()._parse_definition(chunk)
        chunk.memo = None  # so that each definition comes here, also for the next ABI
        if macro and (why := self._doubt()):
            self._doubted.setdefault(macro.name, why)
        return macro

    def _include(self, chunk: Chunk) -> None:
        name = header_name(chunk.text.strip()) or ""
        base = os.path.basename(name).lower()
        if packing := re.fullmatch(r"pshpack(\d+)\.h|poppack\.h", base):
            arguments = f"push , {packing[1]}" if packing[1] else "pop"
            self._words.append(Word(f"#pragma pack ( {arguments} )", 0, self._doubt()))
        elif name.lower() not in OPENCL_HEADERS:  # whose types are built in
            if not name or self._find(name, chunk.file):
                count = len(self.stream.findings)
                super()._include(chunk)
                if not name and len(self.stream.findings) > count:
                    self._may_lack(chunk.text.strip(), None)
            elif not is_system_header(name):
                super()._include(chunk)
                self._may_lack(name, None)

    def _may_lack(self, header: str, why: str | None) -> None:
        if not is_system_header(header):
            how = "the conditionally included" if why else "the missing"
            self._missing = self._missing or f"{how} `{header}`"
            self._words.append(Word("", 0, why or f"it includes the missing `{header}`"))


def _rest_of_condition(first: Chunk) -> list[Chunk]:
    """All that lies between an `#if` or `#elif` and its `#endif`."""
    chunks = first.file.chunks
    start, depth = chunks.index(first) + 1, 1
    for index in range(start, len(chunks)):
        directive = chunks[index].directive or ""
        depth += directive.startswith("if") - (directive == "endif")
        if not depth:
            return chunks[start:index]
    return chunks[start:]


def _guarded_name(chunk: Chunk) -> str | None:
    """The `X` of `#ifndef X`, `#define X`."""
    words = [token for token in chunk.tokens() if token not in "()"]
    if (chunk.directive, words[:-1]) not in (("ifndef", []), ("if", ["!", "defined"])):
        return None
    following = chunk.file.chunks[chunk.file.chunks.index(chunk) + 1 :][:1]
    defined = following[0].tokens() if following and following[0].directive == "define" else []
    return words[-1] if words and defined in (words[-1:], [words[-1], "1"]) else None


def _spans_file(chunk: Chunk) -> bool:
    """Whether a condition encloses all the text of its file, as an include guard does."""
    inside = _rest_of_condition(chunk)
    outside = set(chunk.file.chunks) - set(inside)
    return len(inside) > 1 and all(other.directive for other in outside)


def _declared_names(tokens: list[str]) -> Iterator[str]:
    """The types and constants that a branch may declare, and so hide those of an outer scope."""
    depth = 0
    head: set[str] = set()  # the words of this declaration, outside brackets
    for before, token in zip(["", *tokens], tokens, strict=False):
        if not depth and before and is_identifier(before):
            if token in (";", "[") and "typedef" in head:
                yield before
            elif token in ("=", "{") and head & {"using", "const", "constexpr", "struct", "enum"}:
                yield from {before} - {"struct", "enum", "const", "noexcept", "override"}
        head = set() if token == ";" and not depth else head if depth else head | {token}
        depth = max(depth + (token in "({") - (token in ")}"), 0)

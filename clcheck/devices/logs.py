"""Reads a build log, in any driver's shape, as messages. Places are still the driver's own."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

MAX_LINE = 2000  # no message is longer, and some patterns are quadratic in a line's length


class LogPlace(NamedTuple):
    file: str
    line: int
    column: int = 0  # in bytes, from 1; 0 if the driver gives none


@dataclass
class Message:
    severity: str  # error or warning
    text: str
    place: LogPlace | None = None
    symbol: str = ""  # the function that a message without a place is about
    hint: str = ""
    notes: list[tuple[str, LogPlace]] = field(default_factory=list)
    included_from: LogPlace | None = None  # the innermost #include


_SEVERITY = r"(?P<severity>(?:fatal |catastrophic |internal )?error|fatal|warning|note|remark)"
_PLACE = r"(?P<file>.*?):(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?"
_SHAPES = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        # NVIDIA's assembler; its line numbers are those of the PTX
        rf"ptxas(?: [^;]*;)? +{_SEVERITY} *: (?P<text>.*)",
        # PoCL, and LLVM's back ends
        rf"{_SEVERITY}: (?P<file>(?:(?!: ).)*?):(?P<line>\d{{1,9}}):(?P<column>\d{{1,9}})"
        r"(?: <Spelling=(?P<spelling>.*?:\d+:\d+)>)?: (?P<text>.*)",
        # Mesa's SPIR-V linker, whose positions are not the source's
        r"(?:\[(?P<severity>error|warning)\] ?)?\(file=[^()]*\): (?P<text>.*)",
        # No place: `error: ...`, `ld.lld: error: ...`, `(): Warning: ...`, `LLVM ERROR: ...`
        rf"(?:(?:[\w.+-]+|\(\)): |LLVM )?{_SEVERITY} ?: *(?P<text>.*)",
        # AMD's EDG front end
        rf'"(?P<file>[^"]*)", line (?P<line>\d{{1,9}}): {_SEVERITY}(?: #[\w-]+)?: *(?P<text>.*)',
        # clang: NVIDIA, ROCm, Intel, Apple, Mesa, Mali, Adreno and Oclgrind
        rf"{_PLACE}: {_SEVERITY}: (?P<text>.*)",
    )
]
_INCLUDED = re.compile(rf"In file included from {_PLACE}:$")
_SPELLING = re.compile(rf"{_PLACE}$")
_CARET = re.compile(r"[\s~]*\^[\s~^]*$")
_GUTTER = re.compile(r"\s*\d* \|(?: |$)")

# Errors that carry no severity, or that each driver words in its own way. Group 1 lists names.
_UNDEFINED = re.compile(
    r"(?:Cannot find symbol (\S+) in kernel library"
    r'|Unresolved external reference to "([^"]+)"'
    r"|Unresolved extern function '([^']+)'"
    r"|undefined (?:hidden |protected )?symbol: ([\w$]+)"
    r"|undefined reference to [`']([\w$]+)"
    r"|Undefined external function: (\S+)"
    r"|JIT session error: Symbols not found: \[ ([^\]]+) \])"
)
_RECURSION = re.compile(r"Recursion detected in function: '([^']+)'")
_NAMED = re.compile(r"(?:[Ff]unction|[Kk]ernel) ['\"]?([\w$]+)['\"]|in function:? ([\w$]+)")
_ANY_ERROR = re.compile(r"(?<![\w=-])error ?:|syntax error", re.IGNORECASE)
_BAD_OPTION = re.compile(r"(?:Invalid build option|Unrecognized build options?)\b", re.IGNORECASE)

# What drivers say of every build, and their summaries of errors already told.
_NOISE = re.compile(
    r"Function \S+ is a kernel, so overriding noinline attribute"
    r"|argument unused during compilation"
    r"|Linking two modules of different (?:data ?layouts|target triples)"
    r"|too many errors emitted",
    re.IGNORECASE,
)
_SUMMARY = re.compile(
    r"Compiler frontend failed|Failed to compile|Clang front-end compilation failed"
    r"|Ptx assembly aborted|Compiling CL to IR|Creating the executable|Linking bitcode failed"
    r"|linker command failed|backend compiler failed",
    re.IGNORECASE,
)
_FLAG = re.compile(r" \[-W[\w#=+,-]+\]$")
_GUESS = re.compile(r"; (did you mean .*)$")


def parse_log(log: str) -> list[Message]:
    """The errors and warnings of a log, each once, without the noise."""
    lines = [line[:MAX_LINE].rstrip() for line in log.replace("\0", "").split("\n")]
    messages: list[Message] = []
    last: Message | None = None  # the one that notes belong to
    included_from = None
    for number, line in enumerate(lines):
        if not line or _is_excerpt(lines, number):
            continue
        if match := _INCLUDED.match(line):
            included_from = _place(match)
            continue
        match = next(filter(None, (shape.match(line) for shape in _SHAPES)), None)
        if not match:
            messages += _unlabelled(line)
            continue
        severity, place = (match["severity"] or "error").lower(), _place(match)
        text = _continued(match["text"], lines, number)
        if severity == "note":
            if last and place:
                last.notes.append((text, place))
        elif severity == "remark" or _NOISE.match(text) or not text:
            last = None
        elif not place and (undefined := _undefined(text)):
            messages += undefined
            last = None
        else:
            last = _message("warning" if severity == "warning" else "error", text, place)
            last.included_from = included_from
            if spelling := _SPELLING.match(match.groupdict().get("spelling") or ""):
                last.notes += [("expanded from a macro", p) for p in [_place(spelling)] if p]
            messages.append(last)
        included_from = None
    return _tidy(messages)


def _is_excerpt(lines: list[str], number: int) -> bool:
    """Whether a line quotes the source, which may itself look like a message."""
    if _GUTTER.match(lines[number]):
        return True
    return number + 1 < len(lines) and bool(_CARET.match(lines[number + 1]))


def _place(match: re.Match[str]) -> LogPlace | None:
    found = match.groupdict()
    if not int(found.get("line") or 0):
        return None
    return LogPlace(found["file"], int(found["line"]), int(found.get("column") or 0))


def _continued(text: str, lines: list[str], number: int) -> str:
    """Add the lines that EDG wraps a message onto, or that list what a colon announces."""
    wraps = lines[number].startswith('"')
    if not wraps and not text.endswith(":"):
        return text.strip()
    more = []
    for following in range(number + 1, min(number + 20, len(lines))):
        if not lines[following].startswith(" " * (10 if wraps else 2)):
            break
        if _is_excerpt(lines, following) or _CARET.match(lines[following]):
            break
        more.append(lines[following].strip())
    return f"{text} {(' ' if wraps else ', ').join(more)}".strip()


def _message(severity: str, text: str, place: LogPlace | None) -> Message:
    # Without the warning's flag and the driver's guess, most drivers use the same words.
    message = Message(severity, _FLAG.sub("", text), place)
    if guess := _GUESS.search(message.text):
        message.text, message.hint = message.text[: guess.start()], guess[1]
    if named := _NAMED.search(text):
        message.symbol = _demangle(named[1] or named[2])
    return message


def _unlabelled(line: str) -> list[Message]:
    if match := _RECURSION.match(line):
        return [Message("error", f"function `{match[1]}` is recursive", symbol=match[1])]
    if _BAD_OPTION.match(line):
        return [Message("error", line)]
    if undefined := _undefined(line):
        return undefined
    # A shape that is new to us must not let an error pass for a clean log.
    return [Message("error", line.strip())] if _ANY_ERROR.search(line) else []


def _undefined(text: str) -> list[Message]:
    match = _UNDEFINED.match(text)
    if not match:
        return []
    names = (_demangle(name.strip()) for name in match[match.lastindex or 0].split(","))
    return [Message("error", f"function `{name}` is not defined", symbol=name) for name in names]


def _demangle(name: str) -> str:
    """The plain name of an overloaded function: `_Z3fooi` is `foo`."""
    match = re.match(r"_Z(\d{1,4})", name)
    return name[match.end() :][: int(match[1])] or name if match else name


def _tidy(messages: list[Message]) -> list[Message]:
    unique: dict[object, Message] = {}
    for message in messages:
        unique.setdefault((message.severity, message.text, message.place), message)
    told = [m for m in unique.values() if m.place or not _SUMMARY.match(m.text)]
    return told if any(m.severity == "error" for m in told) else list(unique.values())


class ResourceUsage(NamedTuple):
    registers: int | None = None
    spill_bytes: int | None = None
    stack_bytes: int | None = None


def parse_usage(log: str) -> dict[str, ResourceUsage]:
    """By function, what NVIDIA's `-cl-nv-verbose` tells."""
    usage: dict[str, ResourceUsage] = {}
    entry = described = ""
    for line in log.split("\n"):
        line = line[:MAX_LINE]
        if match := re.search(r"Compiling entry function '([^']+)'", line):
            entry = match[1]
        elif match := re.search(r"Function properties for (\S+)", line):
            described = match[1]
        elif match := re.search(r"\b(\d{1,18}) bytes stack frame, (\d{1,18}) bytes spill", line):
            known = usage.get(described, ResourceUsage())
            usage[described] = known._replace(stack_bytes=int(match[1]), spill_bytes=int(match[2]))
        elif match := re.search(r"Used (\d{1,9}) registers", line):
            usage[entry] = usage.get(entry, ResourceUsage())._replace(registers=int(match[1]))
    return usage


def parse_withheld(text: str) -> list[Message]:
    """The errors among PoCL's code generator's remarks, which it runs together with no severity."""
    found = re.findall(r"<inline asm>:\d+:\d+: ([^\n]*)", text)
    return [Message("error", f"inline assembly: {error}") for error in dict.fromkeys(found)]


def parse_refusals(stderr: str) -> dict[str, Message]:
    """By kernel, why Oclgrind cannot create it. It says so only on standard error."""
    lines = [line[:MAX_LINE].strip() for line in stderr.split("\n")]
    return {
        match[1]: (_undefined(cause) or [Message("error", cause)])[0]
        for cause, line in pairwise(lines)
        if cause and (match := re.fullmatch(r"When creating kernel '(.+)'", line))
    }

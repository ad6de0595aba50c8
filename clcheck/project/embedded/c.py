"""The strings that a C or C++ file builds from literals."""

import re

from clcheck.project.embedded.text import (
    Candidate,
    Text,
    at,
    hole,
    is_program,
    join,
    unescape,
    verbatim,
)

_COMMENT = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_TOKEN = (
    rf"{_COMMENT}"
    r'|(?:\b(?:u8|[uUL]))?(?:R"(?P<fence>[^\s()\\]{0,16})\((?P<raw>(?s:.*?))\)(?P=fence)"'
    r'|"(?P<plain>(?:\\(?:\r\n|(?s:.))|[^"\\\n])*+)")(?:sv?\b)?'
    r"|(?<!\w)'(?:\\.|[^'\\\n]){1,8}'"
)
_ONE_OPERAND = r"(?:[^;,(){}]|\((?:[^;()]|\([^;()]*\))*\))+"

# Something is put before a literal: `preamble + "..."`, `PREAMBLE "..."` or `{preamble, "..."`.
_AFTER_MORE = r"(?:\+=?|<<|\b[A-Z_][A-Z_0-9]*|\{[^{}();]*,)\Z"


def c_strings(host: str) -> list[Candidate]:
    """Literals that stand side by side, or are joined by `+`, `<<` or `+=`, are one string."""
    found: list[Candidate] = []
    items: list[list[Text]] = []  # of the string in hand; several if it is a list of strings
    before, done, gap, gap_start, partial = "", 0, "", 0, False
    for match in re.finditer(_TOKEN, host):
        gap += host[done : match.start()].replace("\\\n", " ").replace("\\\r\n", " ")
        done = match.end()
        if match["raw"] is not None:
            piece = verbatim(host, *match.span("raw"))
        elif match["plain"] is not None:
            piece = unescape(verbatim(host, *match.span("plain")), python=False)
        else:
            gap += match[0] if match[0][0] == "'" else " "
            continue
        gap = gap.strip()
        between = _between(gap, before, gap_start, match.start()) if items else None
        if between is None:
            found += _finish(items, gap, partial)
            before, items = gap[-200:], [[piece]]
            partial = re.search(_AFTER_MORE, before) is not None
            partial = partial and not re.search(r"#\s*define\s+\w+\Z", before)
        elif gap == ",":
            items.append([piece])
        else:
            items[-1] += [between, piece]
        gap, gap_start = "", done
    found += _finish(items, (gap + host[done:]).strip(), partial)
    return found + _stringified(host)


def _finish(items: list[list[Text]], after: str, partial: bool) -> list[Candidate]:
    """A list may hold the lines of one program, pieces to choose from, or whole programs."""
    texts = [join(pieces) for pieces in items]
    partial = partial or after.startswith(("+", "<<"))
    programs = [text.value for text in texts if is_program(text.value)]
    names = [name for text in programs for name in set(re.findall(r"void\s+(\w+)\s*\(", text))]
    if len(set(names)) < len(names):
        return [Candidate(text, partial=True) for text in texts]
    lines = all(text.value.endswith("\n") for text in texts[:-1])
    return [Candidate(join(texts), partial=partial or not lines)] if texts else []


def _between(gap: str, before: str, start: int, end: int) -> Text | None:
    """What the code between two literals adds to their string; None if it ends the string."""
    if gap in ("", "+", "<<") or (gap == "," and before.endswith("{")):
        return Text()
    if len(gap) > 400:
        return None
    if variable := re.search(r"(\w+)\s*(?:\+?=|<<|\()\Z", before):
        # The next statement goes on with the same variable.
        gap = re.sub(rf";\s*{variable[1]}\s*(?:\+=|<<)", "+", gap)
    operands = re.fullmatch(rf"(?:\+|<<)(?:({_ONE_OPERAND})(?:\+|<<))?", gap)
    if operands is None:
        is_macro = re.fullmatch(r"[A-Z_][A-Z_0-9]*(?:\([^;{}]*\))?", gap)
        return hole(gap, start, end) if is_macro else None
    parts = [part.strip() for part in re.split(r"\+|<<", operands[1] or "") if part.strip()]
    newline = bool(parts) and parts[-1] in ("std::endl", "endl", r"'\n'")
    name = " ".join(parts[: len(parts) - newline])
    return join([hole(name, start, end) if name else Text(), at("\n" * newline, start, end)])


def _stringified(host: str) -> list[Candidate]:
    """The arguments of macros such as `#define STRINGIFY(...) #__VA_ARGS__`."""
    names = re.findall(r"#\s*define\s+(\w+)\([^()\n]*\)[^#\n]{0,40}#\s*\w+", host)
    if not names:
        return []
    macros = set(re.findall(r"#\s*define\s+(\w+)", host))  # the host's own may expand in them
    found, depth, start = [], 0, 0
    for match in re.finditer(rf"{_TOKEN}|\b(?:{'|'.join(names)})\s*\(|[()]", host):
        if match[0].endswith("(") and match[0][0] != "/" and (depth or match[0] != "("):
            start = start if depth else match.end()
            depth += 1
        elif match[0] == ")" and depth and not (depth := depth - 1):
            text = verbatim(host, start, match.start())
            assigned = re.search(r"[^+]=\s*\w+\s*\(\Z", host[max(start - 200, 0) : start])
            whole = assigned and host.startswith(");", match.start())
            plain = macros.isdisjoint(re.findall(r"\w+", text.value))
            found.append(Candidate(text, partial=not (whole and plain)))
    return found


def without_strings(host: str) -> str:
    return re.sub(_TOKEN, " ", host)

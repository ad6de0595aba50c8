"""Turning a template's placeholders into unknown values, where that leaves OpenCL C."""

import re
from typing import NamedTuple

from clcheck.project.embedded.text import CLOSE, OPEN, Candidate, Text, hole, join
from clcheck.project.kernel_text import without_comments
from clcheck.project.program import PLACEHOLDER
from clcheck.sources import COMMENT

_HOLE = f"{OPEN}[^{CLOSE}]*{CLOSE}"
_CONVERSION = r"[-+#0]*\d*(?:\.\d+)?(?:hh?|ll?|z)?[sdiuxXofFeEgGrc]"
_COMMENT_OR_STRING = rf'{COMMENT}|"(?:\\.|[^"\\\n])*"'
_BRACED = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
# What shows that a template has code of its own, in each language.
_LANGUAGES = {
    "Jinja": r"\{%[- ].*%\}",
    "Mako": r"(?m:^)[ \t]*%[ \t]*(?:end)?(?:for|if)\b.*"
    r"|<%(?:!|def\b|namespace\b|(?=[ \t]*\r?\n)).*",
    "ERB": r"<%[=-].*%>",
    "PHP-style": r"<\?(?=(?s:.){0,2000}?\?>).*",
    "T4": r"<#[@=+ ].*#>",
    "Cheetah": r"#end (?:for|if|def)\b",
    "Velocity": r"#(?:foreach|set) ?\(\s*\$.*",
    "Mustache": r"\{\{[#^/]\w.*\}\}",
    "Go": r"\{\{-? *(?:(?:range|if|with) +[.$].*|end *-?)\}\}",
    "Tempita": r"\{\{ *(?:endfor|endif|py:.*) *\}\}",
    "m4": r"(?m:^)(?:m4_)?(?:define\(`|divert\(|dnl ).*",
}
_FENCED = r"@(\w+)@|\$(\w+)\$|(?<![\w)\]])\.([A-Z][A-Z_]+)\."  # for the host to search and replace
# In each, a group that matched is a placeholder's name; any other match is a doubled character.
STYLES = {
    "%": rf"%%|%\(([^()\n]*)\){_CONVERSION}|(%{_CONVERSION})",
    "{": rf"\{{\{{|\}}\}}|{_BRACED}",
    "$": rf"\$\$|\$([A-Za-z_]\w*)|\${_BRACED}",
}


class Filled(NamedTuple):
    text: Text
    templated: bool = False
    partial: bool = False  # a placeholder between declarations was left out
    problem: str = ""  # why the template cannot be understood


def fill(candidate: Candidate, values: dict[str, str]) -> Filled:
    """Replace each placeholder by its configured value, or else by an unknown identifier."""
    stated = [((start, end), values[n]) for n, start, end in candidate.filled if n in values]
    candidate = candidate._replace(text=_replace(candidate.text, stated)) if stated else candidate
    text = candidate.text
    if language := _language(without_comments(text.value)):
        return Filled(text, problem=language)
    if control := re.search("<%.*", text.value):
        return Filled(text, problem=f"`{control[0].strip()[:40]}` makes code as the host runs")
    text = settle(candidate)
    text = _mark_evident(text)
    if OPEN not in text.value:
        return Filled(text)
    given = [
        (match.span(), values[match[0][1:-1]])
        for match in re.finditer(_HOLE, text.value)
        if match[0][1:-1] in values
    ]
    text = _replace(text, given)
    if OPEN not in text.value:
        return Filled(text)
    if header := re.search(rf"#\s*include\b[^\n{OPEN}]*({_HOLE})", without_comments(text.value)):
        return Filled(text, problem=f"`{header[1][1:-1]}` stands for a header")
    # What the host puts before a kernel is no part of its first word.
    glued = re.finditer(rf"(?<={CLOSE})__kernel\b", text.value)
    return _name_holes(_replace(text, [(match.span(), f" {match[0]}") for match in glued]))


def _language(code: str) -> str:
    """Why a template with code of its own cannot be checked; empty for any other text."""
    for name, pattern in _LANGUAGES.items():
        if control := re.search(pattern, code):
            shown = control[0].strip()[:40]
            return f"it is a template ({name}), in which `{shown}` makes code as the host runs"
    return ""


def settle(candidate: Candidate) -> Text:
    """The text with a hole wherever the host is seen to fill it."""
    text = candidate.text
    for part in candidate.replaced:
        if part.strip():
            text = _mark(text, f"({re.escape(part)})")
    for style in sorted(candidate.styles):
        text = _mark(text, STYLES[style])
    return text


def _mark_evident(text: Text) -> Text:
    """The host may fill a string out of sight. Forms that are not OpenCL C show how."""
    code = re.sub(f"{_HOLE}|{_COMMENT_OR_STRING}", " _ ", text.value)
    if re.search(r"\)\s*\{\{", code) and not re.search(r"\)\s*\{\s", code):
        return _mark(text, STYLES["{"])
    text = _mark(text, rf"\${_BRACED}|{_FENCED}")
    if _has_conversion(code) or re.search(r'#\s*include\s*"[^"\n]*%(?:\(\w+\))?s', text.value):
        text = _mark(text, STYLES["%"])
    # `{n}` and `{{ n }}` can be initializers, but only of a name that is declared.
    braced = r"\{\{ ?([A-Za-z_][\w.|]*) ?\}\}|(?<!\$)\{([A-Za-z_]\w*)\}"
    declared = {"true", "false", *re.findall(r"\w+", re.sub(braced, " ", code))}
    placeholders = set()
    for match in re.finditer(braced, code):
        name = match[1] or match[2]
        before = code[max(0, match.start() - 40) : match.start()].rstrip()
        if not ((name in declared or name.isupper()) and before.endswith(("=", ",", "{", ")"))):
            placeholders.add(match[0])
    return _mark(text, braced, placeholders)


def is_template(text: str) -> bool:
    """Whether a text has a placeholder of a kind that cannot be OpenCL C."""
    code = re.sub(_COMMENT_OR_STRING, " _ ", text)
    marked = re.search(r"\$\{|@\w+@", code) or _language(code)
    return bool(marked or (re.search(r"%(?:\(\w+\)\w|s\s)", code) and _has_conversion(code)))


def _has_conversion(code: str) -> bool:
    """`%d` or `%(int)d` is a remainder only after an operand, and if there is a name `d`."""
    key = r"(?:\(\w+\))?"
    if re.search(rf"[-*/=<>(\[,;{{][ \t]*%{key}{_CONVERSION}|%%", code):
        return True
    words = set(re.findall(r"\w+", re.sub(rf"%{key}\w+", " ", code)))
    found = re.findall(rf"%{key}(?!\d+[uf]\b)({_CONVERSION}f?)\b", code)
    return any(word not in words for word in found)


def _mark(text: Text, pattern: str, only: set[str] | None = None) -> Text:
    """Make a hole of each placeholder, and one character of each doubled one, as `%%`."""
    pieces, done = [], 0
    for match in re.finditer(f"{_HOLE}|{pattern}", text.value):
        if match[0].startswith(OPEN) or (only is not None and match[0] not in only):
            continue
        written = text.part(*match.span())
        if match.lastindex:
            name = re.sub(r"[!:].*", "", match[match.lastindex]) or match[0]
            piece = hole(name, written.offsets[0], written.offsets[-1] + 1)
        else:
            piece = written.part(0, 1)
        pieces += [text.part(done, match.start()), piece]
        done = match.end()
    return join([*pieces, text.part(done)]) if pieces else text


def _replace(text: Text, changes: list[tuple[tuple[int, int], str]]) -> Text:
    pieces, done = [], 0
    for (start, end), value in changes:
        pieces += [text.part(done, start), text.part(start, end).standing_for(value)]
        done = end
    return join([*pieces, text.part(done)])


def _name_holes(text: Text) -> Filled:
    """Give a name to each word with a hole in it, as `float{n}` or `%d.0f`."""
    word = rf"(?:\d+\.)?(?:\w|{_HOLE})+(?:(?<={CLOSE})\.\d*f?(?!\w))?"
    tokens = list(re.finditer(rf"{_COMMENT_OR_STRING}|{word}|\\\r?\n|\n|\S", text.value))
    # What follows each token, comments and line breaks aside.
    following, upcoming = [], ""
    for token in reversed(tokens):
        following.append(upcoming)
        if token[0] != "\n" and token[0][:2] not in ("//", "/*"):
            upcoming = token[0]
    following.reverse()

    changes: list[tuple[tuple[int, int], str]] = []
    names: dict[str, str] = {}
    previous, braces, partial = ";", 0, False
    directive = in_attribute = initializer = False
    for index, token in enumerate(tokens):
        written, after = token[0], following[index]
        if written[:2] in ("//", "/*") or written[0] == '"':
            if OPEN in written:
                changes.append((token.span(), re.sub(_HOLE, "_", written)))
            continue
        if written in ("\n", "#"):
            directive = written == "#"
            continue
        if OPEN in written:
            shown = written.replace(OPEN, "").replace(CLOSE, "")
            name = _identifier(shown, token.start(), names)
            whole = re.fullmatch(_HOLE, written) is not None and not directive
            alone = index + 1 == len(tokens) or tokens[index + 1][0] == "\n" or after in ";}"
            if whole and previous in ";{}" and not initializer:
                if braces == 0 and (alone or _starts_declaration(after)):
                    changes.append((token.span(), " "))
                    partial = True
                    continue
                if alone:
                    return Filled(text, problem=f"`{shown}` stands for statements")
            if whole and braces == 0 and previous in "(," and after in ",)" and not in_attribute:
                return Filled(text, problem=f"`{shown}` stands for parameters")
            changes.append((token.span(), name))
        if not directive:
            braces += (written == "{") - (written == "}")
            initializer = written != ";" and (initializer or (previous, written) == ("=", "{"))
            in_attribute = written not in ("void", ";", "{") and (
                in_attribute or written in ("__attribute__", "=", "[")
            )
            previous = written
    return Filled(_replace(text, changes), templated=True, partial=partial)


def _starts_declaration(word: str) -> bool:
    return word in ("kernel", "__kernel", "typedef") or word.startswith(OPEN)


def _identifier(shown: str, offset: int, names: dict[str, str]) -> str:
    """The same placeholder gets the same identifier, unless it goes by position, as `%d` does."""
    key = f"{shown} {offset}" if "%" in shown or "{}" in shown else shown
    if key not in names:
        name = re.sub(r"\W+", "_", shown, flags=re.ASCII).strip("_") or "value"
        taken = PLACEHOLDER + name in names
        names[key] = PLACEHOLDER + name + f"_{len(names)}" * taken
        names[names[key]] = names[key]
    return names[key]

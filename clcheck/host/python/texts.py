"""What hosts do with strings: formatting, templates, paths, and reading files."""

import re
from collections.abc import Callable
from contextlib import suppress

from clcheck.host.model import SourceFile
from clcheck.host.python.calls import ATTRIBUTES, Call, function, method
from clcheck.host.python.containers import items_of, lines_of, lookup, values_of
from clcheck.host.python.modules import Site
from clcheck.host.python.session import PythonHostState
from clcheck.host.python.strings import (
    Segment,
    String,
    as_string,
    concatenated,
    file_named,
    file_text,
    known_text,
    plain,
    unknown_text,
)
from clcheck.host.python.values import MISSING, Dict, Item, List, NumpyScalar, Unknown, Value
from clcheck.project.embedded.templates import STYLES

_MOST_WIDTH = 3  # digits in the width of a field


def formatted(value: Value, form: Callable[[object], str], spec: str) -> Value:
    """Python's own formatting of a number, or of a string that is wholly known."""
    if isinstance(value, NumpyScalar):
        value = value.value
    if spec in ("", "s") and not isinstance(value, float):
        return value
    raw = known_text(value) if isinstance(value, String) else value
    if isinstance(raw, int | float | str) and not re.search(rf"\d{{{_MOST_WIDTH + 1}}}", spec):
        with suppress(TypeError, ValueError, OverflowError):
            return plain(form(raw))
    return Unknown()


def percent(template: String, arguments: Value) -> String:
    is_tuple = isinstance(arguments, List) and arguments.is_tuple
    values = iter((values_of(arguments) or []) if is_tuple else [arguments])

    def fill(match: re.Match[str]) -> tuple[str, Value] | str:
        if not match.lastindex:
            return "%"
        spec = match[0].rpartition(")")[2].lstrip("%")
        value = next(values, Unknown()) if match[1] is None else _named(arguments, match[1])
        return match[1] or match[0], formatted(value, lambda raw: f"%{spec}" % raw, spec)

    return template.substituted(STYLES["%"], fill)


def _named(table: Value, name: str) -> Value:
    return lookup(table, plain(name)) if isinstance(table, Dict) else Unknown()


def _keyword(call: Call, name: str) -> Value:
    return call.keywords[name].value if name in call.keywords else _named(call.get(0), name)


@method(String, "format", "format_map")
def _format(call: Call, template: String) -> Value:
    positions = iter(range(len(template.value)))

    def fill(match: re.Match[str]) -> tuple[str, Value] | str:
        if not match.lastindex:
            return match[0][0]
        name, _, spec = match[1].partition(":")
        if name.isdecimal() or not name:
            value = call.get(int(name[:9]) if name else next(positions), default=Unknown())
        else:
            value = _keyword(call, name)
        return name.partition("!")[0] or match[0], formatted(value, lambda v: format(v, spec), spec)

    return template.substituted(STYLES["{"], fill)


@method(String, "substitute", "safe_substitute")
def _substitute(call: Call, template: String) -> Value:
    def fill(match: re.Match[str]) -> tuple[str, Value] | str:
        name = match[match.lastindex] if match.lastindex else ""
        return (name, _keyword(call, name)) if name else "$"

    return template.substituted(STYLES["$"], fill)


@method(String, "render")
def _render(call: Call, template: String) -> Value:
    """Mako's and Jinja's, as far as a placeholder is just a name."""

    def fill(match: re.Match[str]) -> tuple[str, Value]:
        return match[1] or match[2], _keyword(call, match[1] or match[2])

    if re.search(r"\{%|<%|(?m:^)\s*%", template.value):
        return template  # a name may then be the template's own
    return template.substituted(r"\$\{ *(\w+) *\}|\{\{ *(\w+) *\}\}", fill)


@method(String, "replace")
def _replace(call: Call, text: String) -> Value:
    old, new = known_text(call.get(0)), call.get(1)
    if not old or len(call.items) != 2:
        return text if ";" in text.value else Unknown()
    if re.search(r"\w", old) and any(segment.file for segment in text.segments):
        text = String(
            s._replace(file=s.file._replace(edited=True, rewritten=True)) if s.file else s
            for s in text.segments
        )
    if not old.strip() and ";" in text.value:
        return text
    return text.substituted(re.escape(old), lambda _: (old, new))


@method(String, "join")
def _join(call: Call, separator: String) -> Value:
    operands: list[tuple[Value, Site | None]] = []
    for item in items_of(call.get(0)):
        is_file = isinstance(item.value, String) and any(s.file for s in item.value.segments)
        operands += [(separator, None)] if operands else []
        operands.append((Unknown() if item.many and not is_file else item.value, item.site))
    return concatenated(operands)


@method(String, "strip", "lstrip", "rstrip")
def _strip(call: Call, text: String) -> Value:
    if text.known and not call.items and not re.search(r"\s", text.value.strip()):
        return plain(text.value.strip())
    return text if not call.items or ";" in text.value or not text.known else Unknown()


@method(String, "encode", "decode", "read", "resolve", "absolute", "as_posix", "expanduser")
def _same(call: Call, text: String) -> Value:
    return text


@method(String, "lower", "upper", "startswith", "endswith")
def _plain_method(call: Call, text: String) -> Value:
    name = getattr(call.site.node, "func", None)
    arguments = [known_text(value) for value in call.values()]
    with suppress(TypeError, AttributeError):
        if text.known and None not in arguments:
            result = getattr(text.value, getattr(name, "attr", ""))(*arguments)
            return plain(result) if isinstance(result, str) else result
    return Unknown()


@method(String, "split", "splitlines", "readlines")
def _split(call: Call, text: String) -> Value:
    if any(segment.file for segment in text.segments):
        return List(lines_of(text))
    if call.items or "\n" in text.value:
        return Unknown()
    return List(Item(String(text.part(*word.span()))) for word in _words(text))


def _words(text: String) -> list[re.Match[str]]:
    return list(re.finditer("(?:\ue000[^\ue001]*\ue001|\\S)+", text.value))


@function("shlex", "split")
def _shell_words(call: Call) -> Value:
    return List([Item(call.get(0))])


@function("builtins", "str")
@function("os", "fspath")
def _str(call: Call) -> Value:
    value = call.get(0, default=plain(""))
    return value if isinstance(value, Unknown) and value.files else as_string(value) or Unknown()


@function("textwrap", "dedent")
@function("inspect", "cleandoc")
@function("os.path", "abspath", "realpath", "normpath", "expanduser")
def unchanged(call: Call) -> Value:
    if (path := call.get(None, "filename", None)) and (file := file_named(path)):
        return file_text(file)
    return call.get(0, "text", Unknown())


@function("os.path", "basename")
def _basename(call: Call) -> Value:
    file = file_named(call.get(0))
    return plain(re.split(r"[/\\]", file.name)[-1]) if file else Unknown()


def joined_path(parts: list[Value]) -> Value:
    if parts and isinstance(parts[-1], Unknown) and parts[-1].files:
        return parts[-1]
    segments: list[Segment] = []
    for part in parts:
        segments += (part if isinstance(part, String) else unknown_text("")).segments
        segments += plain("/").segments
    return String(segments[:-1])


@function("os.path", "join")
@function("pathlib", "Path", "PurePath")
def _path(call: Call) -> Value:
    return joined_path([item.value for item in call.items])


@method(String, "joinpath")
def _joinpath(call: Call, path: String) -> Value:
    return joined_path([path, *call.values()])


@method(String, "with_name")
def _with_name(call: Call, path: String) -> Value:
    return joined_path([Unknown(), *call.values()])


def _opened(call: Call, path: Value, mode: Value) -> Value:
    """An open file is taken for its text, which is all that is asked of it."""
    file: SourceFile | None = file_named(path)
    reading = re.fullmatch("[rbtU]+", known_text(mode) or "")
    return file_text(file) if file and reading else Unknown("file")


@function("builtins", "open")
@function("io", "open")
@function("codecs", "open")
def _open(call: Call) -> Value:
    return _opened(call, call.get(0, "file"), call.get(1, "mode", plain("r")))


@method(String, "open", "read_text", "read_bytes")
def _read_path(call: Call, path: String) -> Value:
    return _opened(call, path, plain("r"))


def _attribute(session: PythonHostState, text: String, name: str, site: Site) -> Value:
    return unknown_text("") if name == "parent" else MISSING


ATTRIBUTES[String] = _attribute

"""What is under the cursor, in Markdown: its type, a struct's layout, a macro, a rule's help."""

import re
from bisect import bisect_left

from clcheck.catalogue import page, rule_names
from clcheck.host.structs.shapes import DeviceShapes, Open, designators, holes
from clcheck.output.manual import why
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.layout import layout_of, offset_of
from clcheck.semantics.unit import Unit
from clcheck.server.checker import Checked
from clcheck.server.declarations import declaration, declare, equals
from clcheck.server.diagnostics import findings_in
from clcheck.server.documents import Document
from clcheck.server.reading import Reading, Word

ROW_LIMIT = 60  # of a layout
MACRO_LIMIT = 1000  # characters


def hover(
    document: Document,
    checked: Checked,
    reading: Reading | None,
    line: int,
    column: int,
    contract: str = "",
) -> str:
    text = document.line(line)
    word = _word(r"\w+", text, column)
    parts = [
        _describe(reading.unit, document.path, line, column, word) if reading else "",
        contract,
    ]
    rules = [
        finding.rule
        for finding in findings_in(document, checked)
        if finding.span[1:3] <= (line, column) <= finding.span[3:5]
    ]
    if "clcheck:" in text[:column]:
        rules.append(_word(r"[\w-]+", text, column))
    for about_rule in (page(name) for name in dict.fromkeys(rules) if name in rule_names()):
        title = f"**{about_rule.name}** ({about_rule.family})"
        parts.append(f"{title}: {about_rule.summary}\n\n{why(about_rule)}")
    return "\n\n---\n\n".join(filter(None, parts))


def contract_subject(reading: Reading, word: Word) -> tuple[str, str | None] | None:
    """The kernel that a word names, or declares a parameter of, and then that parameter."""
    for it in reading.meanings(word):
        if isinstance(it.meaning, tree.Prototype) and it.meaning.is_kernel:
            return it.meaning.name, None
        for kernel in reading.unit.kernels if it.role else ():
            if it.meaning in kernel.parameters:
                return kernel.name, word.text
    return None


def _word(pattern: str, text: str, column: int) -> str:
    return next((m[0] for m in re.finditer(pattern, text) if m.start() < column <= m.end()), "")


def _describe(unit: Unit, path: str, line: int, column: int, word: str) -> str:
    stream = unit.stream
    position = stream.position_at(path, line, column)
    macro = stream.macros.get(word)
    if macro and macro.chunk and (position is None or stream.token(position) != word):
        return _code(f"#define {' '.join(macro.chunk.text.split())}"[:MACRO_LIMIT])
    if position is None:
        return ""
    here = stream.order(position)
    at = bisect_left(unit.definitions, here, key=lambda definition: stream.order(definition.end))
    if at == len(unit.definitions):
        return ""
    definition = unit.definitions[at]

    for struct in definition.find(t.Struct):
        for field in struct.fields:
            if field.start == position:
                return _field(struct, field, unit)
    nodes = list(definition.walk())
    around = [n for n in nodes if stream.order(n.start) <= here <= stream.order(n.end)]
    for node in reversed(around):
        if about := _named(node, word, unit):
            return about
    if word and (about := _type_named(word, nodes, unit)):
        return about
    inner = around[-1] if around else None
    if isinstance(inner, tree.Expr) and inner.type is not t.UNKNOWN:
        return _code(f"{inner.type}{equals(inner.value)}") + _layout(inner.type, unit)
    return ""


def _named(node: tree.Node, word: str, unit: Unit) -> str:
    """What a node says of the name under the cursor, if that name is the node's own."""
    if isinstance(node, tree.Name):
        node = node.symbol
    if isinstance(node, tree.Call) and node.name == word:
        if node.callee:
            return _symbol(node.callee, unit)
        arguments = ", ".join(str(argument.type) for argument in node.arguments)
        return _code(f"{declare(node.type, word)}({arguments})") + "\nBuilt in."
    if isinstance(node, tree.Member) and node.field.name == word:
        return _field(node.base.type, node.field, unit)
    return _symbol(node, unit) if isinstance(node, tree.Symbol) and node.name == word else ""


def _type_named(word: str, nodes: list[tree.Node], unit: Unit) -> str:
    """Names within a declaration's specifiers are no nodes of the tree."""
    local = [node for node in nodes if isinstance(node, tree.Typedef) and node.name == word]
    symbol = local[-1] if local else unit.names.get(word)
    if isinstance(symbol, tree.Typedef | tree.Enumerator):
        return _symbol(symbol, unit)
    for definition in reversed(unit.definitions):
        for tagged in definition.find(t.Struct) + definition.find(t.Enum):
            if tagged.tag == word:
                return _code(str(tagged)) + _layout(tagged, unit)
    built_in = re.fullmatch(r"([a-z]+)(2|3|4|8|16)?", word)
    if built_in and (element := t.ELEMENTS.get(built_in[1])):
        type = t.vector(element, int(built_in[2])) if built_in[2] else element
        return _code(word) + _layout(type, unit)
    return ""


def _symbol(symbol: tree.Symbol, unit: Unit) -> str:
    head = _code(declaration(symbol))
    if isinstance(symbol, tree.Enumerator):
        return f"{head}\nOf `{symbol.enum}`."
    return head if isinstance(symbol, tree.Prototype) else head + _layout(symbol.type, unit)


def _field(struct: t.Type, field: t.Field, unit: Unit) -> str:
    about = _code(declare(field.type, field.name or ""))
    if isinstance(struct, t.Struct):
        offset = offset_of(struct, field, unit.dialect.address_bits)
        about += "" if offset is None else f"\nAt offset {offset:,} of `{struct}`."
    return about + _layout(field.type, unit)


def _layout(type: t.Type, unit: Unit) -> str:
    """A type's size, and the members of the struct that it is, holds or points to."""
    layout = layout_of(type, unit.dialect.address_bits)
    inner = t.innermost(type.target if isinstance(type, t.Pointer) else type)
    about = ""
    if layout and isinstance(type, t.Scalar | t.Vector | t.Array):
        about = f"\n{_size(layout.size, layout.alignment)}"
    if not isinstance(inner, t.Struct):
        return about
    try:
        shape = DeviceShapes(unit).of(inner)
    except Open:
        return about
    rows = [
        (offset, member.shape.size, f"`{member.shape.name}`", f"`{name}`")
        for name, offset, member in designators(shape)
    ]
    rows += [(offset, size, "*padding*", "") for offset, size in holes(shape)]
    rows.sort(key=lambda row: row[0])
    table = ["| Offset | Size | Type | Member |", "|--:|--:|:--|:--|"]
    table += [f"| {' | '.join(map(str, row))} |" for row in rows[:ROW_LIMIT]]
    table += [f"| | | | and {len(rows) - ROW_LIMIT} more |"] * (len(rows) > ROW_LIMIT)
    return f"{about}\n\n`{shape.name}`: {_size(shape.size, shape.alignment)}\n\n" + "\n".join(table)


def _size(size: int, alignment: int) -> str:
    return f"{size:,} byte{'s' * (size != 1)}, aligned to {alignment}."


def _code(text: str) -> str:
    return f"```c\n{text}\n```"

"""Turns tree-sitter's tree of a C++ declaration into pycparser's nodes, so one reader takes both.

A qualified name stays one string, such as "a::b::T". What C lacks has a class of its own here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from pycparser import c_ast

if TYPE_CHECKING:
    from tree_sitter import Node

_NAMES = ("identifier", "type_identifier", "field_identifier", "primitive_type")
_RECORDS = ("struct_specifier", "class_specifier", "union_specifier")


class Coord(NamedTuple):
    line: int


@dataclass
class Unreadable:
    """In the place of a type, a value or a member."""

    why: str


@dataclass
class Class:
    keyword: str
    name: str | None
    decls: list[Any] | None
    coord: Coord
    bases: list[str]
    plain: bool  # it has no constructor, default value or private member


@dataclass
class Enum:
    name: str | None
    values: Any
    coord: Coord
    scoped: bool
    base: Any


@dataclass
class Template:
    name: str
    arguments: list[Any]


@dataclass
class Using:
    name: str
    namespace: bool
    alias: str | None = None  # of `namespace alias = name;`


def declarations(node: "Node") -> Iterator[Any]:
    """What a declaration at any level declares."""
    kind = node.type
    if kind in ("translation_unit", "field_declaration_list", "linkage_specification"):
        for child in node.named_children:
            yield from declarations(child)
    elif kind == "ERROR" or (node.has_error and kind not in _RECORDS and not _is_readable(node)):
        yield Unreadable("")
    elif kind in (*_RECORDS, "enum_specifier"):
        yield _decl(None, _type(node), node)
    elif kind == "alias_declaration":
        name = _field(node, "name")
        yield c_ast.Typedef(_text(name), [], [], _typename(_field(node, "type")).type, _at(name))
    elif kind == "using_declaration":
        words = {child.type for child in node.children}
        yield Using(_text(node.named_children[-1]), bool(words & {"namespace", "enum"}))
    elif kind == "namespace_alias_definition":
        yield Using(_text(node.named_children[-1]), True, _text(_field(node, "name")))
    elif kind == "template_declaration":
        yield from _template(node.named_children[-1])
    elif kind in ("declaration", "field_declaration", "type_definition", "function_definition"):
        yield from _declarators(node)


def _is_readable(node: "Node") -> bool:
    """Whether the only errors are a bit-field without a name, or are in a struct's own members."""
    wrong = [child for child in node.children if child.has_error or child.is_missing]
    if len(wrong) == 1 and wrong[0].is_missing and wrong[0].type == "field_identifier":
        return wrong[0].next_sibling is not None and wrong[0].next_sibling.type == "bitfield_clause"
    return all(child.type in _RECORDS for child in wrong)


def _template(node: "Node") -> Iterator[Any]:
    name = node.child_by_field_name("name")
    if node.type in (*_RECORDS, "alias_declaration") and name and name.type in _NAMES:
        yield c_ast.Typedef(_text(name), [], [], Unreadable("it is a template"), _at(name))


def _declarators(node: "Node") -> Iterator[Any]:
    words = [
        _text(c) for c in node.children if c.type != "field_declaration_list" and c.child_count < 2
    ]
    if "virtual" in words:
        yield Unreadable("it has virtual functions")
        return
    specifier = node.child_by_field_name("type")
    if specifier is None:  # a constructor, or a macro that looks like one
        yield c_ast.FuncDef(_text(_field(node, "declarator")).partition("(")[0], None, None)
        return
    if node.type == "function_definition":
        if specifier.type in _RECORDS and _field(node, "declarator").type in _NAMES:
            yield Unreadable("")  # `struct PACKED S {}`
        return
    base = c_ast.TypeDecl(None, words, None, _type(specifier))
    found: list[Any] = []
    for index, child in enumerate(node.children):
        field = node.field_name_for_child(index)
        if field == "declarator":
            name, type = _derived(child, base)
            if node.type == "type_definition":
                found.append(c_ast.Typedef(_text(name or child), [], [], type, _at(name or child)))
            else:
                found.append(_decl(name and _text(name), type, name or child, words))
                if value := child.child_by_field_name("value"):
                    found[-1].init = _expression(value)
        elif field == "default_value" and found:
            found[-1].init = _expression(child)
        elif child.type == "bitfield_clause" and found:
            found[-1].bitsize = _expression(child.named_children[0])
    yield from found or [_decl(None, base.type, specifier)]


def _decl(name: str | None, type: Any, node: "Node", words: list[str] | None = None) -> Any:
    return c_ast.Decl(name, words or [], [], words or [], [], type, None, None, _at(node))


def _derived(node: "Node | None", type: Any) -> "tuple[Node | None, Any]":
    """The name that a declarator declares, and its type."""
    while node is not None and node.type.endswith("_declarator"):
        kind = node.type.removeprefix("abstract_").removesuffix("_declarator")
        inner = node.child_by_field_name("declarator")
        if kind in ("pointer", "reference", "pointer_type"):
            type = c_ast.PtrDecl([], type)
        elif kind == "array":
            size = node.child_by_field_name("size")
            type = c_ast.ArrayDecl(type, size and _expression(size), [])
        elif kind == "function":
            type = c_ast.FuncDecl(None, type)
        if kind in ("reference", "parenthesized"):
            inner = next(iter(node.named_children), None)
        node = inner
    return node, type


def _typename(node: "Node") -> Any:
    words = [_text(child) for child in node.children if child.type == "type_qualifier"]
    base = c_ast.TypeDecl(None, words, None, _type(_field(node, "type")))
    return c_ast.Typename(None, [], None, _derived(node.child_by_field_name("declarator"), base)[1])


def _type(node: "Node") -> Any:
    name = node.child_by_field_name("name")
    body = node.child_by_field_name("body")
    if node.type in _RECORDS:
        return _class(node, name and _text(name), body)
    if node.type == "enum_specifier":
        base = node.child_by_field_name("base")
        scoped = node.children[1].type in ("class", "struct")
        values = body and c_ast.EnumeratorList([_enumerator(it) for it in body.named_children])
        return Enum(name and _text(name), values, _at(node), scoped, base and _type(base))
    if node.type == "sized_type_specifier":
        return c_ast.IdentifierType([_text(child) for child in node.children])
    last = node
    while last.type == "qualified_identifier":
        last = _field(last, "name")
    if last.type == "template_type":
        arguments = _field(last, "arguments").named_children
        return Template(_text(node).partition("<")[0], [_expression(it) for it in arguments])
    return c_ast.IdentifierType([_text(node)])


def _class(node: "Node", name: str | None, body: "Node | None") -> Class:
    keyword = node.children[0].type
    decls = body and list(declarations(body))
    around = [child for child in node.children if child != body]
    if body and decls is not None:
        if any(child.has_error for child in around) or any(it.is_missing for it in body.children):
            decls.append(Unreadable(""))
    clauses = [child for child in node.children if child.type == "base_class_clause"]
    bases = [_text(b) for it in clauses for b in it.named_children if b.type != "access_specifier"]
    hidden = any(it.type == "access_specifier" for it in (body.children if body else ()))
    special = any(
        isinstance(decl, c_ast.FuncDef) or getattr(decl, "init", None) for decl in decls or ()
    )
    assigns = body is not None and "operator=(" in _text(body)
    return Class(keyword, name, decls, _at(node), bases, not (hidden or special or assigns))


def _enumerator(node: "Node") -> Any:
    value = node.child_by_field_name("value")
    return c_ast.Enumerator(_text(_field(node, "name")), value and _expression(value), _at(node))


def _expression(node: "Node") -> Any:
    kind, parts = node.type, node.named_children
    if kind in ("number_literal", "char_literal", "true", "false"):
        return c_ast.Constant("int", _text(node))
    if kind in ("identifier", "qualified_identifier"):
        return c_ast.ID(_text(node))
    if kind == "type_descriptor":
        return _typename(node)
    if (
        kind in ("parenthesized_expression", "initializer_list", "argument_list")
        and len(parts) == 1
    ):
        return _expression(parts[0])
    if kind in ("unary_expression", "sizeof_expression", "alignof_expression"):
        return c_ast.UnaryOp(_text(node.children[0]), _expression(parts[0]))
    if kind == "binary_expression":
        return c_ast.BinaryOp(_text(node.children[1]), *map(_expression, parts))
    if kind == "conditional_expression" and len(parts) == 3:
        return c_ast.TernaryOp(*map(_expression, parts))
    if kind == "cast_expression":
        return c_ast.Cast(*map(_expression, parts))
    if kind == "call_expression":
        if not _text(parts[0]).startswith("static_cast<"):
            return c_ast.Cast(_type(parts[0]), _expression(parts[1]))  # `int(x)`
        return c_ast.Cast(
            _expression(_field(parts[0], "arguments").named_children[0]), _expression(parts[1])
        )
    return Unreadable(f"`{_text(node)[:60]}` is not an integer constant")


def _field(node: "Node", name: str) -> "Node":
    return node.child_by_field_name(name) or node


def _text(node: "Node") -> str:
    return (node.text or b"").decode().replace("\n", "")


def _at(node: "Node") -> Coord:
    return Coord(node.start_point[0] + 1)

"""From pycparser's tree of a C item to the evaluator's nodes."""

import re
from itertools import accumulate
from typing import Any

from clcheck.host.c import nodes as n
from clcheck.host.c.expansion import Expansion
from clcheck.host.c.parsers import parse_c

_KEYWORDS = frozenset(
    [
        "auto",
        "break",
        "case",
        "char",
        "const",
        "continue",
        "default",
        "do",
        "double",
        "else",
        "enum",
        "extern",
        "float",
        "for",
        "goto",
        "if",
        "inline",
        "int",
        "long",
        "register",
        "restrict",
        "return",
        "short",
        "signed",
        "sizeof",
        "static",
        "struct",
        "switch",
        "typedef",
        "union",
        "unsigned",
        "void",
        "volatile",
        "while",
        "_Bool",
        "_Atomic",
        "_Complex",
        "_Noreturn",
        "_Thread_local",
    ]
)
_NAME = r"([A-Za-z_]\w*+)"
_QUALIFIER = r"\b(?:const|static|extern|inline|volatile|register|typedef)\s+"
# Where a name can only be that of a type. The headers that declare most of them are not read.
_TYPE_NAMES = [
    re.compile(pattern)
    for pattern in (
        # `T x`, `T *)` and `T *const`, but not a tag
        rf"\b(?:(?:struct|union|enum)\s+\w+|{_NAME}(?=\s+[A-Za-z_]|\s*\*[\s*]*(?:[),]|const\b)))",
        # `T *x =`, where a statement starts
        rf"(?:^|[;{{}}]|\bfor\s*\(|{_QUALIFIER})\s*+(?:{_QUALIFIER})*+{_NAME}"
        r"(?=\s*\*[\s*]*\w+\s*[=;,)\[(])",
        # `T (*x)[4]`
        rf"{_QUALIFIER}{_NAME}(?=\s*\(\s*\*)",
        # `(T) x` and `(T[]) {`, where an operand starts
        rf"(?:[-+*/%=,(<>?:&|\[{{!]|\breturn)\s*(?=\(\s*{_NAME}\s*(?:\[[^\]]*\]\s*)?\)\s*[\w({{])",
    )
]
_POINTER_PARAMETER = re.compile(rf"[(,]\s*(?:const\s+)?{_NAME}\s*\*")


def lower_c(code: Expansion) -> list[n.Statement] | None:
    """None if pycparser cannot read it, as when an unknown macro takes a type."""
    nodes = parse_c(code.text, _type_names(code.text))
    if nodes is None:
        return None
    lowering = _Lowering(code)
    return [statement for node in nodes for statement in lowering.statements(node)]


def _type_names(text: str) -> list[str]:
    names = {name for pattern in _TYPE_NAMES for name in pattern.findall(text)}
    names.update(_POINTER_PARAMETER.findall(text.partition("{")[0]))
    return sorted(names - _KEYWORDS - {""})


class _Lowering:
    def __init__(self, code: Expansion) -> None:
        self._code = code
        self._lines = [0, 0, 0, *accumulate(len(line) + 1 for line in code.text.split("\n"))]
        self._tags: list[n.Statement] = []  # defined in the declaration that is being lowered

    def _at(self, node: Any) -> int:
        place = node.coord
        if place is None or place.line >= len(self._lines):
            return 0
        return int(self._lines[place.line] + (place.column or 1) - 1)

    def statements(self, node: Any) -> list[n.Statement]:
        match type(node).__name__:
            case "NoneType" | "EmptyStatement" | "Pragma" | "StaticAssert":
                return []
            case "Decl" | "Typedef":
                return self._declaration(node)
            case "DeclList":
                return self._all(node.decls)
            case "FuncDef":
                return [self._function(node)]
            case "Compound":
                return [n.Block(tuple(self._all(node.block_items)))]
            case "If":
                condition = self._expression(node.cond)
                return [n.If(condition, self._one(node.iftrue), self._one(node.iffalse))]
            case "For":
                test, step = self._optional(node.cond), self._optional(node.next)
                loop = n.Loop(test, self._one(node.stmt), step)
                return [n.Block((*self.statements(node.init), loop))]
            case "While" | "DoWhile" as kind:
                condition = self._expression(node.cond)
                return [n.Loop(condition, self._one(node.stmt), None, kind == "While")]
            case "Switch":
                body = self._all(getattr(node.stmt, "block_items", [node.stmt]))
                return [n.Switch(self._expression(node.cond), tuple(body))]
            case "Case" | "Default":
                return [n.Case(self._optional(getattr(node, "expr", None))), *self._all(node.stmts)]
            case "Label":
                return [n.Label(node.name), *self.statements(node.stmt)]
            case "Goto":
                return [n.Jump(node.name)]
            case "Break" | "Continue" | "Return" as kind:
                return [n.Jump(kind.lower(), self._optional(getattr(node, "expr", None)))]
        return [self._expression(node)]

    def _all(self, nodes: Any) -> list[n.Statement]:
        return [statement for node in nodes or () for statement in self.statements(node)]

    def _one(self, node: Any) -> n.Statement:
        statements = self.statements(node)
        return statements[0] if len(statements) == 1 else n.Block(tuple(statements))

    def _function(self, node: Any) -> n.Function:
        signature = node.decl.type
        written = signature.args.params if getattr(signature, "args", None) else []
        named = [p for p in written if type(p).__name__ == "Decl"]
        return n.Function(
            n.Name(node.decl.name, self._at(node.decl)),
            self._type(signature.type),
            tuple(n.Declaration(p.name, self._type(p.type), None, self._at(p)) for p in named),
            lambda: n.Block(tuple(self._all(node.body.block_items))),
            (0, len(self._code.text)),
            variadic=any(type(p).__name__ == "EllipsisParam" for p in written),
        )

    def _declaration(self, node: Any) -> list[n.Statement]:
        outer, self._tags = self._tags, []
        is_typedef = type(node).__name__ == "Typedef"
        declared = self._type(node.type, node.name if is_typedef else "")
        statements, self._tags = self._tags, outer
        if is_typedef:
            if declared.name != node.name:
                statements.append(n.Typedef(node.name, declared))
        elif node.name and declared.name != "()":
            specifiers = frozenset((*node.quals, *node.storage))
            value = self._optional(node.init)
            statements.append(n.Declaration(node.name, declared, value, self._at(node), specifiers))
        return statements

    def _type(self, node: Any, alias: str = "") -> n.Type:
        match type(node).__name__:
            case "TypeDecl" | "Typename":
                return self._type(node.type, alias)
            case "PtrDecl":
                return n.Type("*", self._type(node.type))
            case "ArrayDecl":
                length = (self._expression(node.dim),) if node.dim else ()
                return n.Type("[]", self._type(node.type), length)
            case "IdentifierType":
                return n.Type(" ".join(node.names))
            case "Struct" | "Union" as kind:
                name = node.name or alias or f"<{self._at(node)}>"
                if node.decls is not None:
                    members = tuple(self._all(node.decls))
                    self._tags.append(n.Struct(name, members, is_union=kind == "Union"))
                return n.Type(name)
            case "Enum":
                if node.values:
                    values = ((e.name, self._optional(e.value)) for e in node.values.enumerators)
                    self._tags.append(n.Enum(node.name or "", tuple(values)))
                return n.INT
        return n.Type("()")

    def _optional(self, node: Any) -> n.Expression | None:
        return None if node is None else self._expression(node)

    def _expression(self, node: Any) -> n.Expression:
        lower = self._expression
        match type(node).__name__:
            case "ID":
                return n.Name(node.name, self._at(node))
            case "Constant":
                is_string = node.type == "string"
                return (
                    n.Literal(self._code.literal(node.value))
                    if is_string
                    else n.constant(node.value)
                )
            case "FuncCall":
                arguments = node.args.exprs if node.args else ()
                return n.Call(lower(node.name), tuple(map(lower, arguments)))
            case "StructRef":
                member = n.Name(node.field.name, self._at(node.field))
                return n.Member(lower(node.name), member, node.type == "->")
            case "ArrayRef":
                return n.Index(lower(node.name), lower(node.subscript))
            case "UnaryOp" if type(node.expr).__name__ == "Typename":
                return n.SizeOf(self._type(node.expr)) if node.op == "sizeof" else n.Opaque(())
            case "UnaryOp":
                operand = lower(node.expr)
                return n.SizeOf(operand) if node.op == "sizeof" else n.Unary(node.op, operand)
            case "BinaryOp":
                return n.Binary(node.op, lower(node.left), lower(node.right))
            case "Assignment":
                return n.Assignment(node.op[:-1], lower(node.lvalue), lower(node.rvalue))
            case "TernaryOp":
                return n.Conditional(lower(node.cond), lower(node.iftrue), lower(node.iffalse))
            case "Cast":
                return n.Construct(self._type(node.to_type), (lower(node.expr),), self._at(node))
            case "CompoundLiteral":
                return self._braces(node.init)._replace(type=self._type(node.type))
            case "InitList":
                return self._braces(node)
            case "ExprList":
                result = lower(node.exprs[0])
                for operand in node.exprs[1:]:
                    result = n.Binary(",", result, lower(operand))
                return result
        return n.Opaque(tuple(self._names(node)))

    def _braces(self, node: Any) -> n.Construct:
        values: list[n.Expression] = []
        designators: list[str | int | None] = []
        for item in node.exprs:
            is_named = type(item).__name__ == "NamedInitializer"
            values.append(self._expression(item.expr if is_named else item))
            designator = self._expression(item.name[0]) if is_named else None
            if isinstance(designator, n.Constant):
                designators.append(int(designator.value))
            elif designator:
                is_simple = isinstance(designator, n.Name) and len(item.name) == 1
                designators.append(item.name[0].name if is_simple else "?")
            else:
                designators.append(None)
        return n.Construct(None, tuple(values), self._at(node), True, tuple(designators))

    def _names(self, node: Any) -> list[n.Name]:
        if type(node).__name__ == "ID":
            return [n.Name(node.name, self._at(node))]
        return [name for _, child in node.children() for name in self._names(child)]

"""From tree-sitter's tree of a C++ item to the evaluator's nodes."""

import re
from typing import TYPE_CHECKING

from clcheck.host.c import nodes as n
from clcheck.host.c.expansion import Expansion
from clcheck.host.c.parsers import parse_cpp

if TYPE_CHECKING:
    from tree_sitter import Node

_CASTS = ("static_cast", "reinterpret_cast", "const_cast", "dynamic_cast")
_RECORDS = ("struct_specifier", "class_specifier", "union_specifier")
_SPECIFIERS = ("type_qualifier", "storage_class_specifier")
_WRAPPERS = {"pointer": "*", "reference": "&", "array": "[]"}
_UNKNOWN = n.Type("?")


def lower_cpp(code: Expansion) -> list[n.Statement]:
    return _Lowering(code).all(parse_cpp(code.text).root_node.named_children)


class _Lowering:
    def __init__(self, code: Expansion) -> None:
        self._code = code
        self._source = code.text
        self._template: tuple[str, ...] = ()  # the parameters of the declaration in hand
        self._tags: list[n.Statement] = []  # defined in the declaration that is being lowered

    def _text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte]

    # Statements

    def all(self, nodes: "list[Node]") -> list[n.Statement]:
        return [statement for node in nodes for statement in self._statements(node)]

    def _one(self, node: "Node | None") -> n.Statement:
        statements = self._statements(node) if node else []
        return statements[0] if len(statements) == 1 else n.Block(tuple(statements))

    def _statements(self, node: "Node") -> list[n.Statement]:
        field = node.child_by_field_name
        match node.type:
            case "expression_statement":
                if node.has_error and any(c.type == "ERROR" for c in node.named_children):
                    return [self._opaque(node)]
                return [self._expression(child) for child in node.named_children]
            case "declaration" | "field_declaration" | "type_definition":
                return self._declarations(node)
            case "compound_statement":
                return [n.Block(tuple(self.all(node.named_children)))]
            case "if_statement":
                first, condition = self._condition(field("condition"))
                branch = n.If(
                    condition, self._one(field("consequence")), self._one(field("alternative"))
                )
                return [n.Block((*first, branch)) if first else branch]
            case "for_statement":
                start = self._one(field("initializer"))
                test, step = self._optional(field("condition")), self._optional(field("update"))
                first = list(start.statements) if isinstance(start, n.Block) else [start]
                return [n.Block((*first, n.Loop(test, self._one(field("body")), step)))]
            case "for_range_loop":
                name, type = self._declarator(field("declarator"), self._type(field("type")))
                variable = n.Declaration(name.name, type, self._expression(field("right")), name.at)
                return [n.ForEach(variable, self._one(field("body")))]
            case "while_statement" | "do_statement" as kind:
                first, condition = self._condition(field("condition"))
                test = n.Opaque(()) if first else condition
                body = n.Block((*first, self._one(field("body"))))
                return [n.Loop(test, body, None, kind == "while_statement")]
            case "switch_statement":
                first, value = self._condition(field("condition"))
                cases = self._one(field("body"))
                switch = n.Switch(value, cases.statements if isinstance(cases, n.Block) else ())
                return [n.Block((*first, switch))]
            case "case_statement":
                label = field("value")
                return [
                    n.Case(self._optional(label)),
                    *self.all(node.named_children[bool(label) :]),
                ]
            case "labeled_statement":
                label, *rest = node.named_children
                return [n.Label(self._text(label)), *self.all(rest)]
            case "goto_statement":
                return [n.Jump(self._name(field("label")).name)]
            case "break_statement" | "continue_statement" | "return_statement" | "throw_statement":
                operand = node.named_children[0] if node.named_children else None
                return [n.Jump(node.type.partition("_")[0], self._optional(operand))]
            case "try_statement":  # handlers are failure paths
                return [self._one(field("body"))]
            case "else_clause" | "attributed_statement" | "init_statement":
                return self.all(node.named_children[-1:])
            case "function_definition":
                return self._definition(node)
            case "template_declaration":
                return self._templated(node)
            case "alias_declaration":
                return [n.Typedef(self._name(field("name")).name, self._type(field("type")))]
            case "enum_specifier" | "struct_specifier" | "class_specifier" | "union_specifier":
                return self._declarations(node)
            case "linkage_specification" | "namespace_definition":
                return self.all(node.named_children[-1:])
            case "declaration_list":
                return self.all(node.named_children)
            case "ERROR":
                whole = [c for c in node.named_children if c.type == "function_definition"]
                return self.all(whole) or [self._opaque(node)]
            case "access_specifier" | "using_declaration" | "static_assert_declaration":
                return []
        return [self._expression(node)]

    def _condition(self, node: "Node | None") -> tuple[list[n.Statement], n.Expression]:
        """What `if (int n = count(); n > 0)` declares, and what it tests."""
        if node is None or node.type != "condition_clause":
            return [], self._expression(node)
        statements = self.all(node.named_children)
        last = statements[-1] if statements else None
        if isinstance(last, n.Declaration):
            return statements, n.Name(last.name, last.at)
        return statements[:-1], last if isinstance(last, n.Expression) else n.Opaque(())

    # Declarations

    def _templated(self, node: "Node") -> list[n.Statement]:
        written = node.child_by_field_name("parameters")
        heads = (self._text(p).partition("=")[0] for p in written.named_children) if written else ()
        outer = self._template
        self._template = (*outer, *(re.split(r"\W", head.strip())[-1] for head in heads))
        statements = self.all(node.named_children[-1:])
        self._template = outer
        return statements

    def _declarations(self, node: "Node") -> list[n.Statement]:
        outer, self._tags = self._tags, []
        declarators = node.children_by_field_name("declarator")
        is_typedef = node.type == "type_definition"
        alias = self._text(declarators[0]) if is_typedef and declarators else ""
        written = node if node.type.endswith("specifier") else node.child_by_field_name("type")
        base = self._type(written, alias if alias.isidentifier() else "")
        statements, self._tags = self._tags, outer
        specifiers = self._specifiers(node)
        for declarator in declarators:
            value = node.child_by_field_name("default_value") or node.child_by_field_name("value")
            inner: Node | None = declarator
            if declarator.type == "init_declarator":
                value = declarator.child_by_field_name("value")
                inner = declarator.child_by_field_name("declarator")
            name, type = self._declarator(inner, base)
            if is_typedef:
                statements += [n.Typedef(name.name, type)] if type.name != name.name else []
            elif type.name != "()":
                initial = self._optional(value)
                statements.append(n.Declaration(name.name, type, initial, name.at, specifiers))
            elif node.type == "declaration" and (arguments := self._vexed(declarator)):
                made = n.Construct(None, arguments, name.at)
                statements.append(n.Declaration(name.name, base, made, name.at, specifiers))
        if node.has_error and not statements:
            return [self._opaque(node)]
        return statements

    def _vexed(self, declarator: "Node") -> tuple[n.Expression, ...]:
        """The arguments in `cl::NDRange size(w, h);`, which reads as a function's declaration."""
        written = declarator.child_by_field_name("parameters")
        parent = declarator.parent and declarator.parent.parent
        if not written or not parent or parent.type not in ("compound_statement", "case_statement"):
            return ()
        # As the operands of a call they can only be expressions. The padding keeps their offsets.
        text = "int _=f".ljust(written.start_byte) + self._text(written) + ";"
        root = parse_cpp(text).root_node
        call = root.descendant_for_byte_range(written.start_byte, written.end_byte)
        if root.has_error or not call or written.start_byte < len("int _=f"):
            return ()
        return tuple(map(self._expression, call.named_children))

    def _specifiers(self, node: "Node") -> frozenset[str]:
        words = [self._text(child) for child in node.named_children if child.type in _SPECIFIERS]
        return frozenset("const" if word == "constexpr" else word for word in words)

    def _declarator(self, node: "Node | None", type: n.Type) -> tuple[n.Name, n.Type]:
        """A function has the type "()", built on that of its result."""
        while node and node.type.endswith("declarator"):
            kind = node.type.removeprefix("abstract_").partition("_")[0]
            if kind == "function":
                type = n.Type("()", type)
            elif kind in _WRAPPERS:
                length = node.child_by_field_name("size")
                type = n.Type(_WRAPPERS[kind], type, (self._expression(length),) if length else ())
            inner = node.child_by_field_name("declarator")
            if kind in ("reference", "parenthesized", "variadic", "attributed"):
                inner = node.named_children[0] if node.named_children else None
            node = inner
        return self._name(node), type

    def _definition(self, node: "Node") -> list[n.Statement]:
        written = node.child_by_field_name("type")
        declarator = node.child_by_field_name("declarator")
        name, type = self._declarator(declarator, self._type(written))
        while declarator and declarator.type != "function_declarator":
            declarator = declarator.named_children[-1] if declarator.named_children else None
        parts = [
            child for child in node.named_children if child.type.endswith(("statement", "list"))
        ]
        if not declarator or not parts:
            return [self._opaque(node)] if parts else []
        return [self._function(node, name, type.of if written else None, declarator, parts)]

    def _function(
        self,
        node: "Node",
        name: n.Name,
        result: n.Type | None,
        declarator: "Node | None",
        parts: "list[Node]",
    ) -> n.Function:
        def lower() -> n.Block:
            statements: list[n.Statement] = []
            for part in parts:
                if part.type == "field_initializer_list":
                    statements += map(self._initializer, part.named_children)
                else:
                    statements += self._statements(part)
            return n.Block(tuple(statements))

        written = declarator and declarator.child_by_field_name("parameters")
        parameters = [self._parameter(p) for p in written.named_children] if written else []
        return n.Function(
            name,
            result,
            tuple(p for p in parameters if p.name or p.type.name != "void"),
            lower,
            (node.start_byte, node.end_byte),
            variadic=bool(written and any(child.type == "..." for child in written.children)),
            template=self._template,
        )

    def _parameter(self, node: "Node") -> n.Declaration:
        field = node.child_by_field_name
        name, type = self._declarator(field("declarator"), self._type(field("type")))
        specifiers = self._specifiers(node) | (
            {"..."} if node.type.startswith("variadic") else set()
        )
        default = self._optional(field("default_value"))
        return n.Declaration(name.name, type, default, name.at, specifiers)

    def _initializer(self, node: "Node") -> n.Statement:
        if len(node.named_children) < 2:
            return n.NOTHING
        value = self._list(node.named_children[-1])
        return n.Initializer(self._name(node.named_children[0]), value)

    def _type(self, node: "Node | None", alias: str = "") -> n.Type:
        if node is None:
            return _UNKNOWN
        field = node.child_by_field_name
        if node.type == "type_descriptor":
            return self._declarator(field("declarator"), self._type(field("type")))[1]
        if node.type == "enum_specifier":
            if body := field("body"):
                pairs = (
                    (e.child_by_field_name("name"), e.child_by_field_name("value"))
                    for e in body.named_children
                )
                values = tuple((self._name(name).name, self._optional(v)) for name, v in pairs)
                self._tags.append(
                    n.Enum("" if field("base") else self._name(field("name")).name, values)
                )
            return self._type(field("base")) if field("base") else n.INT
        if node.type in _RECORDS:
            name = self._name(field("name")).name or alias or f"<{node.start_byte}>"
            if body := field("body"):
                clauses = [c for c in node.named_children if c.type == "base_class_clause"]
                bases = [
                    b for c in clauses for b in c.named_children if b.type != "access_specifier"
                ]
                template, self._template = self._template, ()
                members = tuple(self.all(body.named_children))
                self._template = template
                is_union = node.type == "union_specifier"
                self._tags.append(
                    n.Struct(name, members, tuple(map(self._type, bases)), template, is_union)
                )
            return n.Type(name)
        if node.type in ("primitive_type", "sized_type_specifier", "placeholder_type_specifier"):
            return n.Type(" ".join(self._text(node).split()))
        return type_named(self._name(node))

    # Expressions

    def _name(self, node: "Node | None") -> n.Name:
        scope, arguments = "", ()
        while node and node.type in ("qualified_identifier", "dependent_name", "dependent_type"):
            outer = node.child_by_field_name("scope")
            scope = "cl" if scope == "cl" else self._name(outer).name
            node = node.named_children[-1] if node.named_children else None
        if node and node.type.startswith("template_"):
            written = node.child_by_field_name("arguments")
            listed = written.named_children if written else []
            typed = tuple(
                self._type(a) if a.type == "type_descriptor" else self._expression(a)
                for a in listed
            )
            name = self._name(node.child_by_field_name("name"))
            return n.Name(name.name, name.at, scope, typed)
        if node is None:
            return n.Name("", 0)
        return n.Name(self._text(node).replace(" ", ""), node.start_byte, scope, arguments)

    def _opaque(self, node: "Node") -> n.Opaque:
        words = re.finditer(r"[A-Za-z_]\w*", self._text(node))
        return n.Opaque(tuple(n.Name(word[0], node.start_byte + word.start()) for word in words))

    def _optional(self, node: "Node | None") -> n.Expression | None:
        return node and self._expression(node)

    def _expression(self, node: "Node | None") -> n.Expression:
        if node is None:
            return n.Opaque(())
        field, lower = node.child_by_field_name, self._expression
        match node.type:
            case "identifier" | "this" | "null" | "true" | "false":
                return n.Name(self._text(node), node.start_byte)
            case "number_literal" | "char_literal":
                return n.constant(self._text(node) or "0")
            case "call_expression":
                return self._call(node)
            case "field_expression":
                base, operator, *_, member = [*node.children, node][: max(node.child_count, 3)]
                return n.Member(lower(base), self._name(member), operator.type == "->")
            case "pointer_expression" | "unary_expression" if node.child_count == 2:
                operator, operand = node.children
                return n.Unary({"not": "!"}.get(operator.type, operator.type), lower(operand))
            case "sizeof_expression":
                if self._text(node).replace(" ", "").startswith("sizeof..."):
                    return n.SizeOf(n.Unary("...", lower(field("value"))))
                return n.SizeOf(
                    self._type(field("type")) if field("type") else lower(field("value"))
                )
            case "assignment_expression" if node.child_count == 3:
                left, operator, right = node.children
                return n.Assignment(operator.type[:-1], lower(left), lower(right))
            case "binary_expression" if node.child_count == 3:
                return self._chain(node)
            case "parenthesized_expression" if node.named_child_count == 1:
                return lower(node.named_children[0])
            case "subscript_expression":
                indices = field("indices")
                if indices and indices.named_child_count == 1:
                    return n.Index(lower(field("argument")), lower(indices.named_children[0]))
            case "string_literal" | "concatenated_string":
                return n.Literal(self._code.literal(self._text(node)))
            case "qualified_identifier" | "template_function":
                return self._name(node)
            case "cast_expression":
                type = self._type(field("type"))
                return n.Construct(type, (lower(field("value")),), node.start_byte)
            case "update_expression" if node.child_count == 2:
                first, second = node.children
                if first.is_named:
                    return n.Unary("p" + second.type, lower(first))
                return n.Unary(first.type, lower(second))
            case "comma_expression":
                return n.Binary(",", lower(field("left")), lower(field("right")))
            case "conditional_expression":
                arms = lower(field("consequence")), lower(field("alternative"))
                return n.Conditional(lower(field("condition")), *arms)
            case "initializer_list" | "argument_list":
                return self._list(node)
            case "compound_literal_expression" if values := field("value"):
                return self._list(values)._replace(type=self._type(field("type")))
            case "new_expression":
                return self._new(node)
            case "lambda_expression" if body := field("body"):
                name = n.Name("", node.start_byte)
                return n.Lambda(self._function(node, name, _UNKNOWN, field("declarator"), [body]))
            case "parameter_pack_expansion":
                return n.Unary("...", lower(field("pattern")))
            case "fold_expression":
                sides = [side for side in (field("left"), field("right")) if side and side.is_named]
                if len(sides) == 1:
                    return n.Unary("...", lower(sides[0]))
        return self._opaque(node)

    def _chain(self, node: "Node") -> n.Expression:
        """Without recursion, as a source may be thousands of strings with `+` between them."""
        links = []
        while node.type == "binary_expression" and node.child_count == 3:
            node, operator, right = node.children
            links.append(({"and": "&&", "or": "||"}.get(operator.type, operator.type), right))
        result = self._expression(node)
        for symbol, right in reversed(links):
            result = n.Binary(symbol, result, self._expression(right))
        return result

    def _call(self, node: "Node") -> n.Expression:
        callee, written = node.children[0], node.children[-1]
        arguments = tuple(map(self._expression, written.named_children))
        if callee.type == "primitive_type":
            return n.Construct(self._type(callee), arguments, node.start_byte)
        function = self._expression(callee)
        if isinstance(function, n.Name) and function.name in _CASTS:
            type = function.arguments[0] if function.arguments else None
            return n.Construct(
                type if isinstance(type, n.Type) else _UNKNOWN, arguments, function.at
            )
        return n.Call(function, arguments)

    def _list(self, node: "Node") -> n.Construct:
        values: list[n.Expression] = []
        designators: list[str | int | None] = []
        for item in node.named_children:
            is_named = item.type == "initializer_pair"
            values.append(self._expression(item.child_by_field_name("value") if is_named else item))
            written = self._text(item).partition("=")[0].strip(" \n\t.[]") if is_named else None
            designators.append(int(written) if written and written.isdecimal() else written)
        braces = node.type == "initializer_list"
        return n.Construct(None, tuple(values), node.start_byte, braces, tuple(designators))

    def _new(self, node: "Node") -> n.Expression:
        type = self._type(node.child_by_field_name("type"))
        if declarator := node.child_by_field_name("declarator"):
            type = n.Type(
                "[]",
                type,
                (self._optional(declarator.child_by_field_name("length")) or n.Opaque(()),),
            )
        written = node.child_by_field_name("arguments")
        made = self._list(written) if written else n.Construct(None, (), node.start_byte)
        return n.Unary("&", made._replace(type=type))


def type_named(name: n.Name) -> n.Type:
    return n.Type(f"cl::{name.name}" if name.scope == "cl" else name.name, None, name.arguments)

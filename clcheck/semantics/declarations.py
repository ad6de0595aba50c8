"""Declarations of variables, typedefs and functions."""

from typing import Any

from msgspec.structs import replace

from clcheck.semantics import constants
from clcheck.semantics import types as t
from clcheck.semantics.attributes import Attribute, Attributes
from clcheck.semantics.conversions import compatible
from clcheck.semantics.declarators import Declarator
from clcheck.semantics.initializers import Braces
from clcheck.semantics.restrictions import Restrictions
from clcheck.semantics.suggestions import symbol_name
from clcheck.semantics.tree import (
    Declaration,
    Expr,
    Prototype,
    Specifiers,
    String,
    Symbol,
    Typedef,
    Variable,
)
from clcheck.syntax.literals import unquote
from clcheck.syntax.parser import Tok


class Declaring:
    """A declaration while it is read."""

    __slots__ = ("declarator", "specifiers", "symbols")

    def __init__(self, specifiers: Specifiers) -> None:
        self.specifiers = specifiers
        self.symbols: list[Symbol] = []
        self.declarator: Declarator


class Declarations(Restrictions):
    def parameter(self, specifiers: Specifiers, declarator: Declarator | None = None) -> Variable:
        if specifiers.words:
            self.refuse_storage(specifiers, "a parameter")
        kind, qualifiers = self.derive(specifiers, declarator)
        written_as = None
        if isinstance(kind, t.Array):
            space = 0 if qualifiers & t.SPACES else t.PRIVATE
            written_as, kind, qualifiers = kind, t.pointer(kind.element, qualifiers | space), 0
        elif isinstance(kind, t.Signature):
            self.error("function-pointer", specifiers, "a function cannot be a parameter")
            kind = t.UNKNOWN
        name = declarator.name if declarator else ""
        start, end = (
            (declarator.start,) * 2 if declarator and name else (specifiers.start, specifiers.end)
        )
        attributes = specifiers.attributes | declarator.attributes if declarator else {}
        place = qualifiers & ~t.SPACES | t.PRIVATE
        parameter = Variable(start, end, name, kind, place, "parameter", specifiers, attributes)
        parameter.written_as = written_as
        self.check_parameter(parameter, qualifiers)
        return parameter

    def declare_first(self, specifiers: Specifiers, declarator: Declarator) -> Declaring:
        if specifiers.words:
            self.check_storage(specifiers)
        return self.declare_next(Declaring(specifiers), None, declarator)

    def declare_next_attributed(
        self, declaring: Declaring, comma: Tok, attribute: Attribute, declarator: Declarator
    ) -> Declaring:
        return self.declare_next(declaring, comma, self.declarator_attribute(declarator, attribute))

    def declare_next(
        self, declaring: Declaring, _: Tok | None, declarator: Declarator
    ) -> Declaring:
        specifiers = declaring.specifiers
        kind, qualifiers = self.derive(specifiers, declarator)
        attributes = specifiers.attributes | declarator.attributes
        symbol: Symbol
        if "typedef" in specifiers.words:
            symbol = self._typedef(specifiers, declarator, kind, qualifiers, attributes)
        elif isinstance(kind, t.Signature):
            symbol = self.prototype(specifiers, declarator, kind)
        else:
            at, place = declarator.start, self.place_of(kind, qualifiers, specifiers)
            scope = "program" if len(self.scopes) == 1 else "block"
            symbol = Variable(at, at, declarator.name, kind, place, scope, specifiers, attributes)
            self.check_variable(symbol)
            self._bind_variable(symbol)
        self.index[type(symbol)].append(symbol)
        declaring.symbols.append(symbol)
        declaring.declarator = declarator
        return declaring

    def _bind_variable(self, variable: Variable) -> None:
        known = self.in_this_scope(variable.name)
        if isinstance(known, Variable) and (
            variable.scope == "program"
            or ("extern" in known.specifiers.words and "extern" in variable.specifiers.words)
        ):
            if not compatible(known.type, variable.type):
                message = f"`{variable.name}` was declared as a `{known.type}`"
                self.redefinition(variable, known, message)
        elif known:
            self.check_new(variable)
        self.bind(variable.name, variable)

    def _typedef(
        self,
        specifiers: Specifiers,
        declarator: Declarator,
        kind: t.Type,
        qualifiers: int,
        attributes: Attributes,
    ) -> Typedef:
        name, at = declarator.name, declarator.start
        previous = self.names.get(name)
        inherited = (
            specifiers.typedef.aligned
            if specifiers.typedef and not isinstance(kind, t.Pointer)
            else None
        )
        aligned = self.alignment(attributes) or inherited
        symbol = Typedef(at, at, name, kind, qualifiers, aligned, specifiers)
        symbol.previous = previous if isinstance(previous, Typedef) else None
        known = self.in_this_scope(name)
        if not isinstance(known, Typedef):
            self.check_new(symbol)
        elif not compatible(known.type, kind) or known.qualifiers != qualifiers:
            self.redefinition(symbol, known, f"`{name}` already stands for `{known.type}`")
        if isinstance(kind, t.Signature):
            self.error("function-pointer", symbol, "OpenCL C has no use for a function's type")
        for word in specifiers.words.keys() & {"inline", "kernel"}:
            self.error("invalid-declaration", symbol, f"only a function can be `{word}`")
        if isinstance(kind, t.Struct | t.Enum) and kind.name.endswith("(unnamed)"):
            if kind in self.index[type(kind)]:
                kind.name = name
        self.bind(name, symbol)
        return symbol

    def prototype(
        self, specifiers: Specifiers, declarator: Declarator, kind: t.Signature
    ) -> Prototype:
        name, at = declarator.name, declarator.start
        attributes = specifiers.attributes | declarator.attributes
        parameters = declarator.derivations[0].parameters if declarator.derivations else []
        key = f"{name} {kind.plain}" if "overloadable" in attributes else name
        is_kernel = "kernel" in specifiers.words or self._is_kernel_by_macro(specifiers, kind)
        symbol = Prototype(at, at, name, kind, parameters, specifiers, attributes, is_kernel, key)
        known = self.names.get(name)
        if not isinstance(known, Prototype):
            self.check_new(symbol)
            self.bind(name, symbol)
        elif same := self._same_function(symbol, known):
            symbol.attributes = same.attributes | attributes
            symbol.is_kernel |= same.is_kernel
            symbol.key = same.key
            if "static" in specifiers.words and "static" not in same.specifiers.words:
                self.redefinition(symbol, same, f"`{name}` was first declared without `static`")
        else:
            symbol.overloads = (*known.overloads, replace(known, overloads=()))
            self.bind(name, symbol)
        self.check_function(symbol)
        return symbol

    def _is_kernel_by_macro(self, specifiers: Specifiers, kind: t.Signature) -> bool:
        """Code that is also built as CUDA writes `KERNEL void`, and leaves the word to its host."""
        if "unknown" not in specifiers.words or kind.result is not t.VOID:
            return False
        word = symbol_name(self.stream.token(specifiers.words["unknown"]))
        return word.strip("_").removesuffix("_FQ").rpartition("_")[2] == "KERNEL"

    def _same_function(self, symbol: Prototype, known: Prototype) -> Prototype | None:
        """The earlier declaration of this function; None if it is a new overload."""
        overloading = "overloadable" in symbol.attributes or "overloadable" in known.attributes
        for other in (*known.overloads, known):
            alike = t.signature(other.type.result, symbol.type.parameters, False)
            if not overloading or compatible(alike, other.type):
                if not compatible(symbol.type, other.type) and not self.has_unknown_macro:
                    message = f"`{symbol.name}` was declared as `{other.type}`, not `{symbol.type}`"
                    self.redefinition(symbol, other, message)
                return other
        return None

    def define(self, symbol: Symbol, key: str) -> None:
        """Note that a function has its body, or a program-scope variable its value."""
        key = f"defined {key}"
        self.other_keys.add(key)
        if known := self.names.get(key):
            self.redefinition(symbol, known, f"`{symbol.name}` is defined twice")
        self.bind(key, symbol)

    def uninitialized(self, declaring: Declaring) -> Declaring:
        variable = declaring.symbols[-1]
        if not isinstance(variable, Variable) or "extern" in variable.specifiers.words:
            return declaring
        kind, derivations = variable.type, declaring.declarator.derivations
        if isinstance(kind, t.Struct | t.Enum):
            self.check_complete(kind, variable, "a variable")
        if variable.place & t.SPACES == t.CONSTANT or isinstance(kind, t.BlockPointer):
            self.error(
                "invalid-initializer",
                variable,
                f"`{variable.name}` is constant, so it needs a value",
            )
        elif isinstance(kind, t.Array) and derivations and not derivations[0].sized:
            self.error("incomplete-type", variable, f"array `{variable.name}` needs a length")
        return declaring

    def initialized(self, declaring: Declaring, _: Tok, given: Expr | Braces) -> Declaring:
        variable = declaring.symbols[-1]
        if not isinstance(variable, Variable):
            self.error("invalid-initializer", given, "only a variable can have an initial value")
            return declaring
        kind = variable.type
        if isinstance(kind, t.Struct) and not self.check_complete(kind, variable, "a variable"):
            return declaring
        if isinstance(kind, t.Atomic) and variable.place & t.SPACES == t.GLOBAL:
            kind = kind.value
        value = variable.init = self.initial_value(kind, given, f"`{variable.name}`")
        if isinstance(kind, t.Array) and kind.length is None and isinstance(value.type, t.Array):
            derivations = declaring.declarator.derivations
            if not (derivations and derivations[0].sized):
                variable.type = t.array(kind.element, value.type.length)
        if variable.place != t.PRIVATE or kind is t.SAMPLER:
            self._check_initial_value(variable, value)
        return declaring

    def _check_initial_value(self, variable: Variable, value: Expr) -> None:
        space = variable.place & t.SPACES
        if variable.place & t.CONST or space == t.CONSTANT:
            if not variable.place & t.VOLATILE:
                variable.value = value.value
                variable.constant = value.value is not None or constants.is_constant(value)
        if variable.scope == "program":
            self.define(variable, variable.name)
        elif "extern" in variable.specifiers.words:
            self.error(
                "invalid-initializer", variable, "an `extern` variable in a function takes no value"
            )
        if space == t.LOCAL:
            help = "have one work-item assign it, and follow that with a barrier"
            self.error(
                "invalid-initializer",
                variable,
                "a __local variable cannot have an initial value",
                help,
            )
        elif constants.has_static_storage(variable) and not variable.constant:
            if not isinstance(value, String) and not constants.is_constant(value):
                message = f"the value of `{variable.name}` must be known when the kernel is built"
                self.error(
                    "not-constant", value, message, "work it out on the host, or in the kernel"
                )

    def declaration(self, declaring: Declaring, semicolon: Tok) -> Declaration:
        node = Declaration(declaring.specifiers.start, semicolon[1], declaring.symbols)
        self.index[Declaration].append(node)
        return node

    def bare_declaration(self, specifiers: Specifiers, semicolon: Tok) -> Declaration:
        self.check_keyword_as_name(specifiers)
        return Declaration(specifiers.start, semicolon[1], [])

    def static_assert(
        self, word: Tok, _: Tok, test: Expr, __: Any, text: list[Tok], *rest: Tok
    ) -> Declaration:
        if self.integer_constant(test, "a static assertion") == 0:
            said = "".join(unquote(token) for token, _ in text)
            self.error(
                "static-assertion", test, "the static assertion fails" + f": {said}" * bool(said)
            )
        return Declaration(word[1], rest[-1][1], [])

    def short_static_assert(self, word: Tok, opening: Tok, test: Expr, *rest: Tok) -> Declaration:
        return self.static_assert(word, opening, test, None, [], *rest)

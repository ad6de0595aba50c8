"""Calls of the user's functions, of built-ins and of blocks."""

from clcheck.semantics import builtins, constants
from clcheck.semantics import types as t
from clcheck.semantics.conversions import promoted
from clcheck.semantics.expressions import Expressions
from clcheck.semantics.suggestions import looks_like_macro, symbol_name
from clcheck.semantics.tree import (
    Call,
    Expr,
    Name,
    Prototype,
    Symbol,
    Typedef,
    UnknownCall,
    UnknownValue,
    Variable,
)
from clcheck.syntax.parser import Tok
from clcheck.syntax.problems import Tokens


class Calls(Expressions):
    def call(self, name: Tok, opening: Tok, arguments: list[Expr], closing: Tok) -> Expr:
        text, where = name[0], Tokens(name[1], closing[1])
        symbol = self.names.get(text)
        if type(symbol) is Prototype:
            return self._call_function(symbol, arguments, where)
        if type(symbol) is Typedef:
            message = f"`{text}` is a type, and C has no cast of the form `{text}(...)`"
            self.error("undeclared-name", name[1], message, f"write `({text})(...)`")
            return self.failed(where, *arguments)
        if symbol is not None:
            return self.indirect_call(self.name(name), opening, arguments, closing)
        if self.in_attribute:
            return self.name(name)
        if builtins.is_builtin(text, self.dialect):
            return self._call_overloaded(text, (), arguments, where)
        if text in self.unknown_types:
            message = f"`{text}` is used as a type, and C has no cast of the form `{text}(...)`"
            self.error("invalid-operands", where, message, f"write `({text})(...)`")
        if looks_like_macro(text):
            self._forgive_names(arguments)
        self.undeclared(text, name[1], "function")
        return self._unknown_call(symbol_name(text), arguments, where)

    def _unknown_call(self, name: str, arguments: list[Expr], where: Tokens) -> Expr:
        return self.unknown(UnknownCall(*where, t.UNKNOWN, None, t.ANY_SPACE, arguments, name))

    def _forgive_names(self, arguments: list[Expr]) -> None:
        """A macro that is not defined may declare or paste an argument that is just a name."""
        bare = {it.start: it.name for it in arguments if type(it) is UnknownValue}
        for number in reversed(range(len(self.complaints)) if bare else ()):
            rule, problem, name = self.complaints[number]
            if not isinstance(problem.where, int) or problem.where < arguments[0].start:
                break
            if rule == "undeclared-name" and name and bare.get(problem.where) == name:
                del self.complaints[number]
                self.forgiven.add(name)

    def indirect_call(self, callee: Expr, _: Tok, arguments: list[Expr], closing: Tok) -> Expr:
        callee = self.rvalue(callee)  # a function's name in parentheses is a pointer
        where, kind = Tokens(callee.start, closing[1]), callee.type
        symbol = callee.symbol if isinstance(callee, Name) else None
        if isinstance(kind, t.BlockPointer):
            block = symbol or Symbol(callee.start, callee.end, "block", kind)
            return self._call_plain(block, kind.signature, [], arguments, where)
        if type(callee) is UnknownCall:  # `CONCAT(convert_, T)(x)`
            return self._unknown_call(callee.name, callee.operands + arguments, where)
        if not kind.is_unknown:
            message = f"`{self.stream.text(callee)}` is a `{kind}`, not a function"
            notes = [(symbol, "it is declared here")] if symbol and symbol.start else []
            hides = symbol and builtins.is_builtin(symbol.name, self.dialect)
            help = "rename the variable, which hides the built-in function" if hides else ""
            self.error("invalid-operands", callee, message, help, *notes)
        cause = f"`{self.stream.text(callee)}` is not known to be a function"
        return self.failed(where, callee, *arguments, cause=cause)

    def _call_function(self, callee: Prototype, arguments: list[Expr], where: Tokens) -> Expr:
        if callee.overloads:
            return self._call_overloaded(callee.name, (*callee.overloads, callee), arguments, where)
        if "overloadable" in callee.attributes and builtins.is_builtin(callee.name, self.dialect):
            return self._call_overloaded(callee.name, (callee,), arguments, where)
        return self._call_plain(callee, callee.type, callee.parameters, arguments, where)

    def _call_plain(
        self,
        callee: Symbol,
        signature: t.Signature,
        parameters: list[Variable],
        arguments: list[Expr],
        where: Tokens,
    ) -> Expr:
        wanted = signature.parameters
        if len(arguments) != len(wanted) and not (
            signature.variadic and len(arguments) > len(wanted)
        ):
            count = f"{len(wanted)} argument{'s' * (len(wanted) != 1)}"
            message = f"`{callee.name}` takes {count}, not {len(arguments)}"
            # An undefined macro may stand for any number of arguments or parameters.
            if not t.any_unknown(*wanted, *(argument.type for argument in arguments)):
                self.error("argument-count", where, message, "", (callee, "it is declared here"))
            return self.failed(where, *arguments, cause=message)
        for number, argument in enumerate(arguments):
            if number >= len(wanted):
                arguments[number] = self._extra_argument(argument)
            elif argument.type is not wanted[number]:
                purpose = f"argument {number + 1} of `{callee.name}`"
                parameter = parameters[number] if parameters else None
                arguments[number] = self.assigned(argument, wanted[number], purpose, parameter)
        node = Call(*where, signature.result, None, 0, callee.name, callee, arguments)
        self.index[Call].append(node)
        return node

    def _extra_argument(self, argument: Expr) -> Expr:
        argument = self.rvalue(argument)
        kind = argument.type
        if kind is t.VOID:
            self.error("type-mismatch", argument, "this argument has no value")
        if isinstance(kind, t.Scalar) and kind.rank < t.INT.rank:
            return self.implicit(argument, promoted(kind))
        return argument

    def _call_overloaded(
        self, name: str, own: tuple[Prototype, ...], arguments: list[Expr], where: Tokens
    ) -> Expr:
        """Choose among the user's overloads, or failing those among the built-in's."""
        arguments = [self.rvalue(argument) for argument in arguments]
        given = tuple([argument.type for argument in arguments])
        if any(map(_is_open, given)):
            return self._call_with_unknowns(name, own, arguments, where)
        null = tuple([at for at, argument in enumerate(arguments) if constants.is_null(argument)])
        chosen: t.Signature | builtins.Mismatch | None = None
        if own:
            candidates = tuple(prototype.type for prototype in own)
            chosen = builtins.choose(name, candidates, given, self.dialect, null)
            if isinstance(chosen, t.Signature):
                callee = own[candidates.index(chosen)]
                return self._call_plain(callee, chosen, callee.parameters, arguments, where)
        if chosen is None or builtins.is_builtin(name, self.dialect):
            chosen = builtins.resolve(name, given, self.dialect, null)
        if not isinstance(chosen, t.Signature):
            self.error(chosen.rule, where, chosen.message, chosen.help)
            return self.failed(where, *arguments)
        converted = list(map(self.implicit, arguments, chosen.parameters))
        converted += map(self._extra_argument, arguments[len(converted) :])
        node = Call(*where, chosen.result, None, 0, name, None, converted)
        self.index[Call].append(node)
        self.index[name].append(node)
        return node

    def _call_with_unknowns(
        self, name: str, own: tuple[Prototype, ...], arguments: list[Expr], where: Tokens
    ) -> Expr:
        if own:
            cause = f"which overload of `{name}` is called depends on a type that is not known"
            return self.failed(where, *arguments, cause=cause)
        given = tuple([argument.type for argument in arguments])
        common = builtins.resolve_open(name, given, self.dialect)
        converted = [
            self.implicit(argument, wanted)
            if argument.type.is_arithmetic and wanted.is_arithmetic
            else self.unknown_conversion(argument, wanted if wanted.is_arithmetic else t.UNKNOWN)
            for argument, wanted in zip(arguments, common.parameters, strict=True)
        ]
        node = Call(*where, common.result, None, 0, name, None, converted)
        self.index[Call].append(node)
        self.index[name].append(node)
        return node


def _is_open(type: t.Type) -> bool:
    """Whether the table cannot tell what takes this: an unknown type, or a vendor's wide vector."""
    if isinstance(type, t.Pointer):
        return _is_open(type.target)
    return type.is_unknown or (isinstance(type, t.Vector) and type.length > 16)

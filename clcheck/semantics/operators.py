"""The types of operators' results, with OpenCL C's rules for vectors.

The common case, two operands of one promoted type, comes first in each action: it is most of the
front end's time.
"""

from typing import Any

from clcheck.semantics import constants
from clcheck.semantics import types as t
from clcheck.semantics.conversions import (
    Conversions,
    common_type,
    compatible,
    encloses,
    is_scalar,
    outranks,
    promoted,
)
from clcheck.semantics.tree import (
    AddressOf,
    Assign,
    Binary,
    Conditional,
    Deref,
    Expr,
    Increment,
    Index,
    Invalid,
    Name,
    Swizzle,
    Unary,
)
from clcheck.syntax.parser import Tok
from clcheck.syntax.problems import Tokens

_INTEGERS = frozenset((t.INT, t.UINT, t.LONG, t.ULONG))
_NUMBERS = _INTEGERS | {t.FLOAT, t.DOUBLE}
# The types that each operator takes as they are.
_READY = {op: _NUMBERS if op in "+-*/" else _INTEGERS for op in "+-*/%&|^"}
_Operands = tuple[Expr, Expr]


def mask_type(type: t.Vector) -> t.Vector:
    """What comparing vectors gives."""
    return t.vector(t.SIGNED[type.element.size], type.length)


def _is_integral(type: t.Type) -> bool:
    return (type.element if isinstance(type, t.Vector) else type).is_integer


class Operators(Conversions):
    def _binary(self, op: str, left: Expr, right: Expr, result: t.Type) -> Expr:
        value = None
        if left.value is not None and right.value is not None:
            value = constants.fold(op, left.value, right.value, result)
        node = Binary(left.start, right.end, result, value, 0, op, left, right)
        self.index[op].append(node)
        return node

    def _invalid(self, operator: Tok, left: Expr, right: Expr, help: str = "") -> Expr:
        message = f"`{operator[0]}` cannot take a `{left.type}` and a `{right.type}`"
        self.error(
            "invalid-operands", operator[1], message, help or _advice(operator[0], left, right)
        )
        return self.failed(Tokens(left.start, right.end), left, right)

    def _unconverted(self, operator: Tok, left: Expr, right: Expr) -> Expr:
        """Operands that no rule of C fits: an error, unless the type of one is unknown."""
        if not t.any_unknown(left.type, right.type):
            return self._invalid(operator, left, right)
        self.broken = True
        return self._binary(operator[0], left, right, t.UNKNOWN)

    def _balanced(self, left: Expr, right: Expr) -> _Operands | None:
        """Numbers or vectors, both converted to the type of the operation."""
        a, b = left.type, right.type
        common: t.Type
        if isinstance(a, t.Scalar) and isinstance(b, t.Scalar):
            common = common_type(a, b)
        elif isinstance(a, t.Vector) and (
            a is b or (isinstance(b, t.Scalar) and not outranks(b, a.element))
        ):
            common = a
        elif isinstance(b, t.Vector) and isinstance(a, t.Scalar) and not outranks(a, b.element):
            common = b
        else:
            return None
        return self.implicit(left, common), self.implicit(right, common)

    def arithmetic(self, left: Expr, operator: Tok, right: Expr) -> Expr:
        op, kind = operator[0], left.type
        if kind is right.type and kind in _READY[op]:
            if left.value is not None:
                return self._binary(op, left, right, kind)
            node = Binary(left.start, right.end, kind, None, 0, op, left, right)
            self.index[op].append(node)
            return node
        left, right = self.rvalue(left), self.rvalue(right)
        both = self._balanced(left, right)
        if both and (op in "+-*/" or _is_integral(both[0].type)):
            return self._binary(op, both[0], both[1], both[0].type)
        return self._pointer_arithmetic(left, operator, right)

    def _pointer_arithmetic(self, left: Expr, operator: Tok, right: Expr) -> Expr:
        op, start, end = operator[0], left.start, right.end
        is_offset = left.type.is_integer or left.type.is_unknown
        if op == "+" and isinstance(right.type, t.Pointer) and is_offset:
            left, right = right, left
        a, b = left.type, right.type
        if op not in "+-" or not isinstance(a, t.Pointer):
            return self._unconverted(operator, left, right)
        result: t.Type = a
        if op == "-" and isinstance(b, t.Pointer) and compatible(a.target, b.target):
            self._check_overlap(operator, a, b)
            result = t.address_types(self.dialect.address_bits)["ptrdiff_t"]
        elif b.is_unknown and op == "-" and _may_be_pointer(right):
            return self._unconverted(operator, left, right)
        elif not b.is_integer and not b.is_unknown:
            return self._invalid(operator, left, right)
        self.check_complete(a.target, operator[1], "pointer arithmetic")
        node = self._binary(op, left, right, result)
        node.start, node.end = start, end
        return node

    def check_complete(self, kind: t.Type, where: Any, what: str) -> bool:
        kind = t.innermost(kind)
        if isinstance(kind, t.Struct | t.Enum) and not kind.complete:
            message = f"{what} needs the definition of `{kind}`, which has not been given"
            self.error("incomplete-type", where, message)
            return False
        return True

    def _check_overlap(self, operator: Tok, a: t.Pointer, b: t.Pointer) -> None:
        if not (encloses(a.space, b.space) or encloses(b.space, a.space)):
            spaces = f"{t.SPACE_NAMES[a.space]} and {t.SPACE_NAMES[b.space]}"
            message = f"`{operator[0]}` cannot mix pointers to {spaces} memory"
            self.error("address-space-mismatch", operator[1], message)

    def shift(self, left: Expr, operator: Tok, right: Expr) -> Expr:
        a, b = left.type, right.type
        if a in _INTEGERS and b in _INTEGERS:
            return self._binary(operator[0], left, right, a)
        lanes_fit = not isinstance(b, t.Vector) or (
            isinstance(a, t.Vector) and a.length == b.length
        )
        if not (_is_integral(a) and _is_integral(b) and lanes_fit):
            return self._unconverted(operator, self.rvalue(left), self.rvalue(right))
        left, right = self._promote(left), self._promote(right)
        return self._binary(operator[0], left, right, left.type)

    def _promote(self, expr: Expr) -> Expr:
        return self.implicit(expr, promoted(expr.type)) if isinstance(expr.type, t.Scalar) else expr

    def compare(self, left: Expr, operator: Tok, right: Expr) -> Expr:
        op = operator[0]
        if left.type is right.type and left.type in _NUMBERS:
            return self._binary(op, left, right, t.INT)
        left, right = self.rvalue(left), self.rvalue(right)
        if both := self._balanced(left, right):
            kind = both[0].type
            result = mask_type(kind) if isinstance(kind, t.Vector) else t.INT
            return self._binary(op, both[0], both[1], result)
        a, b = left.type, right.type
        null = constants.is_null(left) or constants.is_null(right)
        if isinstance(a, t.Pointer) and isinstance(b, t.Pointer):
            if not null:
                self._check_overlap(operator, a, b)
        elif not (is_scalar(a) and is_scalar(b)) or a.is_float or b.is_float or t.any_unknown(a, b):
            return self._unconverted(operator, left, right)
        return self._binary(op, left, right, t.INT)

    def logical(self, left: Expr, operator: Tok, right: Expr) -> Expr:
        op = operator[0]
        left, right = self.rvalue(left), self.rvalue(right)
        if (
            is_scalar(left.type)
            and is_scalar(right.type)
            and not t.any_unknown(left.type, right.type)
        ):
            node = self._binary(op, left, right, t.INT)
            if left.value is not None and bool(left.value) == (op == "||"):
                node.value = int(op == "||")
            return node
        both = self._balanced(left, right)
        if not both or not isinstance(both[0].type, t.Vector):
            return self._unconverted(operator, left, right)
        return self._binary(op, both[0], both[1], mask_type(both[0].type))

    def comma(self, left: Expr, _: Tok, right: Expr) -> Expr:
        left, right = self.rvalue(left), self.rvalue(right)
        value = None if left.value is None else right.value
        node = Binary(left.start, right.end, right.type, value, 0, ",", left, right)
        self.index[","].append(node)
        return node

    def assign(self, target: Expr, _: Tok, source: Expr) -> Expr:
        kind = target.type
        if target.place != t.PRIVATE or kind not in _NUMBERS:
            self.check_assignable(target)
        if (source.type is not kind or kind is t.HALF) and type(kind) is not t.Array:
            source = self.assigned(source, kind, "the assignment")
        node = Assign(target.start, source.end, kind, None, 0, "=", target, source)
        self.index["="].append(node)
        return node

    def compound_assign(self, target: Expr, operator: Tok, source: Expr) -> Expr:
        op, kind = operator[0], target.type
        if target.place != t.PRIVATE or kind not in _NUMBERS:
            self.check_assignable(target)
        if source.type is not kind or kind not in _READY.get(op[:-1], _INTEGERS):
            source = self._compound_operand(target, operator, self.rvalue(source))
        node = Assign(target.start, source.end, kind, None, 0, op, target, source)
        self.index[op].append(node)
        return node

    def _compound_operand(self, target: Expr, operator: Tok, source: Expr) -> Expr:
        op, a, b = operator[0][:-1], target.type, source.type
        integral = _is_integral(a) and _is_integral(b)
        if isinstance(a, t.Pointer) and op in "+-" and b.is_integer:
            return source
        if op in ("<<", ">>"):
            lanes = not isinstance(b, t.Vector) or (
                isinstance(a, t.Vector) and a.length == b.length
            )
            if integral and lanes:
                return self._promote(source)
        elif integral or op in "+-*/":
            if isinstance(a, t.Scalar) and isinstance(b, t.Scalar):
                return self.implicit(source, common_type(a, b))
            if isinstance(a, t.Vector) and (
                a is b or (isinstance(b, t.Scalar) and not outranks(b, a.element))
            ):
                return self.implicit(source, a)
        if t.any_unknown(a, b):
            self.broken = True
        elif not isinstance(a, t.Array):
            self._invalid(operator, target, source)
        return source

    def conditional(
        self, test: Expr, mark: Tok, then: Expr | None, _: Tok, otherwise: Expr
    ) -> Expr:
        test, otherwise = self.rvalue(test), self.rvalue(otherwise)
        if then is None:
            self.extension(Tokens(test.start, otherwise.end), "`?:` with no middle")
        then = test if then is None else self.rvalue(then)
        where, operator = Tokens(test.start, otherwise.end), ("?:", mark[1])
        both: _Operands | None
        kind = None
        if t.any_unknown(test.type, then.type, otherwise.type):
            self.broken = True
            both = self._balanced(then, otherwise) or (then, otherwise)
            if isinstance(then.type, t.Pointer) and isinstance(otherwise.type, t.Pointer):
                both = self._alternatives(then, operator, otherwise) or both
            kind = both[0].type if both[0].type is both[1].type else t.UNKNOWN
        elif isinstance(test.type, t.Vector):
            both = self._selected_by_lane(test, test.type, then, otherwise)
        else:
            if self.condition(test).type.is_float:
                message = "the condition of `?:` cannot be a floating-point value"
                self.error("type-mismatch", test, message, "compare it with zero")
            both = self._balanced(then, otherwise) or self._alternatives(then, operator, otherwise)
        if both is None:
            return self.failed(where, test, self._invalid(operator, then, otherwise))
        value = None if test.value is None or kind else both[0 if test.value else 1].value
        node = Conditional(test.start, otherwise.end, kind or both[0].type, value, 0, test, *both)
        self.index[Conditional].append(node)
        return node

    def _selected_by_lane(
        self, test: Expr, mask: t.Vector, then: Expr, otherwise: Expr
    ) -> _Operands | None:
        a, b = then.type, otherwise.type
        both = self._balanced(then, otherwise)
        if isinstance(a, t.Scalar) and isinstance(b, t.Scalar):  # these are not promoted
            wide = t.vector((b if outranks(b, a) else a).plain, mask.length)
            both = self.implicit(then, wide), self.implicit(otherwise, wide)
        if both and isinstance(kind := both[0].type, t.Vector):
            if not mask.element.is_integer or mask_type(mask) is not mask_type(kind):
                message = f"choosing between `{kind}` values needs a `{mask_type(kind)}` condition"
                self.error("type-mismatch", test, f"{message}, not a `{mask}`")
        return both

    def _alternatives(self, then: Expr, operator: Tok, otherwise: Expr) -> _Operands | None:
        """The two results of `?:` when they are not numbers."""
        a, b = then.type, otherwise.type
        common: t.Type
        if t.VOID in (a, b):
            common = t.VOID
        elif isinstance(a, t.Pointer) and (b.is_integer or constants.is_null(otherwise)):
            common = a
        elif isinstance(b, t.Pointer) and (a.is_integer or constants.is_null(then)):
            common = b
        elif isinstance(a, t.Pointer) and isinstance(b, t.Pointer):
            self._check_overlap(operator, a, b)
            space = b.space if encloses(b.space, a.space) else a.space
            target = a.target if compatible(a.target, b.target) else t.VOID
            common = t.pointer(target, space | (a.place | b.place) & ~t.SPACES)
        elif a is b and not isinstance(a, t.Image | t.Pipe | t.BlockPointer) and a is not t.SAMPLER:
            common = a
        else:
            return None
        return self.implicit(then, common), self.implicit(otherwise, common)

    def _invalid_unary(self, operator: Tok, operand: Expr, help: str = "") -> Expr:
        message = f"`{operator[0]}` cannot take a `{operand.type}`"
        self.error("invalid-operands", operator[1], message, help)
        return self.failed(Tokens(min(operator[1], operand.start), operand.end), operand)

    def unary(self, operator: Tok, operand: Expr) -> Expr:
        op = operator[0]
        operand = self.rvalue(operand)
        kind = operand.type
        if kind.is_unknown:
            self.broken, kind = True, t.UNKNOWN
        elif op == "!" and (is_scalar(kind) or isinstance(kind, t.Vector)):
            kind = mask_type(kind) if isinstance(kind, t.Vector) else t.INT
        elif op != "!" and kind.scalar and (op != "~" or _is_integral(kind)):
            operand = self._promote(operand)
            kind = operand.type
        else:
            return self._invalid_unary(operator, operand)
        value = operand.value
        if value is not None and op != "+":
            value = -value if op == "-" else ~value if op == "~" else int(not value)
            value = constants.convert(value, kind)
        node = Unary(operator[1], operand.end, kind, value, 0, op, operand)
        self.index["unary " + op].append(node)
        return node

    def prefix_increment(self, operator: Tok, target: Expr) -> Expr:
        return self._increment(operator, target, Tokens(operator[1], target.end), False)

    def postfix_increment(self, target: Expr, operator: Tok) -> Expr:
        return self._increment(operator, target, Tokens(target.start, operator[1]), True)

    def _increment(self, operator: Tok, target: Expr, where: Tokens, postfix: bool) -> Expr:
        kind = target.type
        self.broken |= kind.is_unknown
        if not (isinstance(kind, t.Scalar | t.Pointer | t.UnknownType) or _is_integral(kind)):
            return self._invalid_unary(operator, target)
        self.check_assignable(target)
        node = Increment(*where, kind, None, 0, operator[0], target, postfix)
        self.index[Increment].append(node)
        return node

    def address_of(self, operator: Tok, operand: Expr) -> Expr:
        kind, where = operand.type, Tokens(operator[1], operand.end)
        if isinstance(kind, t.Signature):
            return self.rvalue(operand)
        if isinstance(kind, t.Image | t.Pipe | t.BlockPointer) or kind is t.SAMPLER:
            return self._invalid_unary(operator, operand)
        if isinstance(operand, Swizzle) or (
            isinstance(operand, Index) and isinstance(operand.base.type, t.Vector)
        ):
            help = "use a scalar variable, or cast the whole vector's address"
            self.error("invalid-operands", where, "a vector's lane has no address", help)
        elif not operand.place and not kind.is_unknown:
            self.error("invalid-operands", where, "this is a value, and has no address")
        else:
            self.broken |= kind.is_unknown
            node = AddressOf(
                *where, t.pointer(kind, operand.place or t.ANY_SPACE), None, 0, operand
            )
            self.index[AddressOf].append(node)
            return node
        return self.failed(where, operand)

    def dereference(self, operator: Tok, pointer: Expr) -> Expr:
        pointer = self.rvalue(pointer)
        kind = pointer.type
        if isinstance(kind, t.UnknownType):
            self.broken, kind = True, t.pointer(kind.element, t.ANY_SPACE)
        if not isinstance(kind, t.Pointer):
            return self._invalid_unary(operator, pointer, "only a pointer can be read through")
        node = Deref(operator[1], pointer.end, kind.target, None, kind.place, pointer)
        self.index[Deref].append(node)
        return node


def _may_be_pointer(operand: Expr) -> bool:
    """Whether `p - operand` may be a distance. Undefined macros are offsets far more often."""
    return isinstance(operand, Name | Invalid) and operand.type is t.UNKNOWN


def _advice(op: str, left: Expr, right: Expr) -> str:
    a, b = left.type, right.type
    if op[0] == "%" and any(s and s.is_float for s in (a.scalar, b.scalar)):
        return "use `fmod()`"
    if isinstance(a, t.Vector) and isinstance(b, t.Vector) and a is not b and a.length == b.length:
        return f"vectors are never converted implicitly; use `convert_{a}()`"
    for vector, other in ((a, right), (b, left)):
        scalar = other.type
        if isinstance(vector, t.Vector) and isinstance(scalar, t.Scalar):
            if scalar is t.DOUBLE and other.value is not None and vector.element is t.FLOAT:
                return "give the constant an `f` suffix"
            if outranks(scalar, vector.element):
                return f"the scalar outranks the vector's elements; cast it to `{vector.element}`"
    return ""

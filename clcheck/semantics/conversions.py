"""Implicit conversions: the usual arithmetic ones, and those of assignment (C99 6.3, 6.5.16)."""

from functools import cache

from clcheck.semantics import constants
from clcheck.semantics import types as t
from clcheck.semantics.scopes import Scopes
from clcheck.semantics.tree import Cast, Deref, Expr, Index, Name, Variable


def promoted(type: t.Scalar) -> t.Scalar:
    return t.INT if type.rank < t.INT.rank else type.plain


@cache
def common_type(left: t.Scalar, right: t.Scalar) -> t.Scalar:
    left, right = promoted(left), promoted(right)
    if left.rank == right.rank:
        return right if left.signed else left
    return left if left.rank > right.rank else right


def outranks(scalar: t.Scalar, element: t.Scalar) -> bool:
    """Whether a scalar is too wide to be an operand beside a vector of this element."""
    if scalar.rank == element.rank:
        return element.signed and not scalar.signed
    return scalar.rank > element.rank


def encloses(outer: int, inner: int) -> bool:
    """Whether a pointer to one address space can hold a pointer to another."""
    if outer == inner or t.ANY_SPACE in (outer, inner):
        return True
    return outer == t.GENERIC and inner != t.CONSTANT


def compatible(left: t.Type, right: t.Type) -> bool:
    """C99 6.2.7, with an unknown type or length fitting any."""
    if left is right or t.any_unknown(left, right):
        return True
    if isinstance(left, t.Pointer) and isinstance(right, t.Pointer):
        same = left.place == right.place or t.ANY_SPACE in (left.space, right.space)
        return same and compatible(left.target, right.target)
    if isinstance(left, t.Array) and isinstance(right, t.Array):
        lengths = left.length == right.length or None in (left.length, right.length)
        return lengths and compatible(left.element, right.element)
    if isinstance(left, t.Signature) and isinstance(right, t.Signature):
        mine, theirs = (left.result, *left.parameters), (right.result, *right.parameters)
        return len(mine) == len(theirs) and all(map(compatible, mine, theirs))
    if isinstance(left, t.Enum) and isinstance(right, t.Enum):
        return False
    return left.plain is right.plain


def is_scalar(type: t.Type) -> bool:
    """In C's sense: what can be a condition."""
    kinds = t.Pointer | t.BlockPointer | t.UnknownType
    return type.is_arithmetic or isinstance(type, kinds) or type in (t.CLK_EVENT, t.QUEUE)


class Conversions(Scopes):
    def implicit(self, expr: Expr, type: t.Type) -> Expr:
        if expr.type is type:
            return expr
        value = expr.value
        if value is not None:
            value = constants.convert(value, type)
        node = Cast(expr.start, expr.end, type, value, 0, expr, True)
        self.index["implicit"].append(node)
        return node

    def unknown_conversion(self, expr: Expr, type: t.Type) -> Expr:
        """To or from an unknown type. No rule can judge that, so it is not indexed."""
        if type is t.UNKNOWN or type is expr.type or isinstance(type, t.Array):
            return expr
        return Cast(expr.start, expr.end, type, None, 0, expr, True)

    def rvalue(self, expr: Expr) -> Expr:
        """An expression whose value is wanted. An array gives a pointer to its first element."""
        kind = expr.type
        if type(kind) is t.Array:
            return self.implicit(expr, t.pointer(kind.element, expr.place or t.PRIVATE))
        if kind is t.HALF and isinstance(expr, Deref | Index):
            self.needs_half(expr, "reading a `half` through a pointer")
        elif type(kind) is t.Signature:
            help = "call it, or choose between calls with `if` or `switch`"
            self.error("function-pointer", expr, "a function can only be called", help)
            return self.failed(expr)
        return expr

    def condition(self, expr: Expr) -> Expr:
        if expr.type is t.INT:
            return expr
        expr = self.rvalue(expr)
        if not is_scalar(expr.type):
            help = "use `any()` or `all()`" if isinstance(expr.type, t.Vector) else ""
            self.error("type-mismatch", expr, f"a condition cannot be a `{expr.type}`", help)
        return expr

    def assigned(
        self, expr: Expr, wanted: t.Type, purpose: str, to: Variable | None = None
    ) -> Expr:
        """Convert as by assignment. The purpose completes "... needs a `T`"."""
        if expr.type is wanted and wanted is not t.HALF:
            return expr
        expr = self.rvalue(expr)
        given = expr.type
        if given.is_arithmetic and (wanted.is_arithmetic or type(wanted) is t.Vector):
            return self.implicit(expr, wanted)
        if given is wanted:
            return expr
        if given.is_unknown or wanted.is_unknown:
            return self.unknown_conversion(expr, wanted)
        if isinstance(wanted, t.Pointer) and isinstance(given, t.Pointer):
            if not constants.is_null(expr):
                self._check_spaces(expr, given, wanted, purpose, to)
        elif not self._converts(expr, wanted):
            message = f"{purpose} needs a `{wanted}`, but this is a `{given}`"
            self.error("type-mismatch", expr, message, _remedy(given, wanted))
            return self.failed(expr, expr)
        return self.implicit(expr, wanted)

    def _converts(self, expr: Expr, wanted: t.Type) -> bool:
        given = expr.type
        takes_null = isinstance(wanted, t.Pointer | t.BlockPointer) or wanted in (t.EVENT, t.QUEUE)
        if takes_null and constants.is_null(expr):
            return True
        if wanted is t.SAMPLER:
            return given.is_integer
        if wanted is t.BOOL:
            return isinstance(given, t.Pointer)
        if isinstance(wanted, t.BlockPointer) and isinstance(given, t.BlockPointer):
            return compatible(wanted.signature, given.signature)
        return False

    def _check_spaces(
        self, expr: Expr, given: t.Pointer, wanted: t.Pointer, purpose: str, to: Variable | None
    ) -> None:
        fits = encloses(wanted.space, given.space)
        while fits and isinstance(given.target, t.Pointer) and isinstance(wanted.target, t.Pointer):
            given, wanted = given.target, wanted.target
            fits = given.space == wanted.space or t.ANY_SPACE in (given.space, wanted.space)
        if fits:
            return
        have, need = t.SPACE_NAMES[given.space], t.SPACE_NAMES[wanted.space]
        message = f"{purpose} needs a pointer to {need} memory, but this points to {have} memory"
        notes = [(to, f"`{to.name}` is a `{to.type}`")] if to and to.name else []
        if to and to.written_as and given.space == t.GENERIC and wanted.space == t.PRIVATE:
            help = "write the parameter as a pointer: one written as an array is __private"
            self.error("array-parameter-space", expr, message, help, *notes)
            return
        help = f"declare the receiving pointer `{have}`, or copy the data into {need} memory"
        if wanted.space == t.PRIVATE:
            help = f"a pointer with no address space is __private here; {help}"
        self.error("address-space-mismatch", expr, message, help, *notes)

    def check_assignable(self, target: Expr) -> None:
        kind, place = target.type, target.place
        if kind.is_unknown:
            return
        notes = []
        if not place:
            message = "this is a value, not a variable, so it cannot be changed"
            if isinstance(kind, t.Vector) and hasattr(target, "lanes"):
                message = "this names a lane twice, or lanes of a value, so it cannot be changed"
        elif place & t.SPACES == t.CONSTANT:
            message = "__constant memory cannot be changed"
        elif place & t.CONST or _has_const_member(kind, set()):
            message = f"`{self.stream.text(target)}` is const, so it cannot be changed"
            if isinstance(target, Name):
                notes.append((target.symbol, "it is declared here"))
        elif isinstance(kind, t.Array):
            message = "an array cannot be assigned; copy its elements"
        elif isinstance(kind, t.Image | t.Pipe | t.Atomic | t.BlockPointer) or kind in (
            t.VOID,
            t.SAMPLER,
        ):
            message = f"a `{kind}` cannot be assigned"
        else:
            if kind is t.HALF and isinstance(target, Deref | Index):
                self.needs_half(target, "storing a `half` through a pointer")
            return
        self.error("not-assignable", target, message, "", *notes)


def _has_const_member(type: t.Type, seen: set[t.Type]) -> bool:
    if not isinstance(type, t.Struct) or type in seen:
        return False
    seen.add(type)
    return any(f.qualifiers & t.CONST or _has_const_member(f.type, seen) for f in type.fields)


def _remedy(given: t.Type, wanted: t.Type) -> str:
    if isinstance(given, t.Vector):
        if isinstance(wanted, t.Vector) and wanted.length == given.length:
            return f"vectors are never converted implicitly; use `convert_{wanted}()`"
        if wanted.is_arithmetic:
            return "take one lane, such as `.x`"
        if isinstance(wanted, t.Vector):
            return "take lanes with a swizzle, or add some with a vector literal"
    if isinstance(given, t.Pointer) and compatible(given.target, wanted):
        return "read through the pointer, with `*` or `[]`"
    if isinstance(wanted, t.Pointer) and compatible(wanted.target, given):
        return "take its address with `&`"
    return ""

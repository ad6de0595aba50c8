"""Initial values: lists in braces, with designators and left-out inner braces (C99 6.7.8)."""

from typing import Any, NamedTuple

from clcheck.semantics import constants
from clcheck.semantics import types as t
from clcheck.semantics.calls import Calls
from clcheck.semantics.expressions import TypeName
from clcheck.semantics.tree import CompoundLiteral, Expr, Initializer, Literal, String
from clcheck.syntax import limits
from clcheck.syntax.limits import LimitExceeded
from clcheck.syntax.parser import Tok
from clcheck.syntax.problems import Tokens

Path = tuple[int | t.Field, ...]


class Braces(NamedTuple):
    start: int
    end: int
    items: "list[Expr | Braces | Designated]"


class Designated(NamedTuple):
    designators: list[Any]  # a Tok for a member, an Expr for an index, a list for a GNU range
    value: Expr | Braces


class _Cursor:
    """The next part to be filled in one array or struct."""

    __slots__ = ("at", "count", "path", "type")

    def __init__(self, type: t.Type, path: Path) -> None:
        self.type, self.path, self.at = type, path, 0
        self.count: float = float("inf")
        if isinstance(type, t.Struct):
            self.count = min(len(type.fields), 1) if type.is_union else len(type.fields)
        elif isinstance(type, t.Array | t.Vector) and type.length is not None:
            self.count = type.length

    def part(self) -> tuple[t.Type, Path]:
        if isinstance(self.type, t.Struct):
            field = self.type.fields[self.at]
            return field.type, (*self.path, field)
        assert isinstance(self.type, t.Array | t.Vector)
        return self.type.element, (*self.path, self.at)

    def advance(self) -> None:
        self.at += 1
        if isinstance(self.type, t.Struct) and self.type.is_union:
            self.at = len(self.type.fields)


def _is_text(kind: t.Type, value: object) -> bool:
    return type(value) is String and isinstance(kind, t.Array) and kind.element in (t.CHAR, t.UCHAR)


class Initializers(Calls):
    def empty_braces(self, opening: Tok, closing: Tok) -> Braces:
        return Braces(opening[1], closing[1], [])

    def braces(self, opening: Tok, items: list[Any], *closing: Tok) -> Braces:
        return Braces(opening[1], closing[-1][1], items)

    def designated(self, designators: list[Any], _: Tok, value: Expr | Braces) -> Designated:
        return Designated(designators, value)

    def old_style_designated(self, name: Tok, _: Tok, value: Expr | Braces) -> Designated:
        return Designated([name], value)

    def range_designator(self, _: Tok, low: Expr, __: Tok, high: Expr, ___: Tok) -> list[Expr]:
        return [low, high]

    def compound_literal(self, head: TypeName, braces: Braces) -> Expr:
        self.check_complete(head.type, head, "a compound literal")
        value = self.initial_value(head.type, braces, "the compound literal")
        space = t.CONSTANT if len(self.scopes) == 1 else t.PRIVATE
        place = head.qualifiers | (0 if head.qualifiers & t.SPACES else space)
        node = CompoundLiteral(head.start, braces.end, value.type, None, place, value)
        self.index[CompoundLiteral].append(node)
        return node

    def integer_constant(self, expr: Expr, what: str, rule: str = "not-constant") -> int | None:
        if expr.value is not None and expr.type.is_integer:
            if type(expr) is not Literal:
                self.index["integer constant"].append(expr)
            return int(expr.value)
        if constants.is_open(expr):
            self.broken = True
        elif not expr.type.is_integer:
            self.error("type-mismatch", expr, f"{what} must be an integer, not a `{expr.type}`")
        else:
            help = "use a macro, an enumerator or a const variable with a constant value"
            self.error(rule, expr, f"{what} must be known when the kernel is built", help)
        return None

    def initial_value(self, kind: t.Type, given: Expr | Braces, purpose: str) -> Expr:
        """An array of open length gets its length in the result's type."""
        if isinstance(given, Expr):
            if _is_text(kind, given):
                return given
            if isinstance(kind, t.Array) and not t.any_unknown(given.type, kind.element):
                self.error("invalid-initializer", given, "an array's initial value needs braces")
                return self.failed(given, given)
            return self.assigned(given, kind, purpose)
        where = Tokens(given.start, given.end)
        if given.items and _is_text(kind, given.items[0]):
            return given.items[0]  # type: ignore[return-value]
        if isinstance(kind, t.Array | t.Struct) or not given.items:
            node = Initializer(*where, kind, None, 0, [], [])
            length = self._fill(node, kind, given) if given.items else 0
            if isinstance(kind, t.Array) and kind.length is None and not self.has_unknown_macro:
                node.type = t.array(kind.element, length)
            self.index[Initializer].append(node)
            return node
        values = [item.value if isinstance(item, Designated) else item for item in given.items]
        if kind.is_unknown:
            parts = [self.initial_value(t.UNKNOWN, value, purpose) for value in values]
            return self.unknown_aggregate(kind, parts, where)
        if values != given.items:
            self.error("invalid-initializer", where, f"a `{kind}` has no parts to designate")
        if not isinstance(kind, t.Vector):
            return self.initial_value(kind, values[0], purpose)
        items = [
            self.initial_value(kind.element, value, purpose) if isinstance(value, Braces) else value
            for value in values
        ]
        return self.lanes(kind, items, where, may_fill=False)

    def _fill(self, node: Initializer, kind: t.Type, braces: Braces) -> int:
        """Add the items of one pair of braces, and return how many parts they reach."""
        cursors, reached, repeated = [_Cursor(kind, ())], 0, 0
        for item in braces.items:
            repeats = range(0)
            if isinstance(item, Designated):
                found = self._designate(kind, item.designators)
                if found is None:
                    continue
                (cursors, repeats), item = found, item.value
            while len(cursors) > 1 and cursors[-1].at >= cursors[-1].count:
                cursors.pop()
                cursors[-1].advance()
            cursor = cursors[-1]
            if cursor.at >= cursor.count:
                self.excess(item, kind)
                break
            part, path = cursor.part()
            while isinstance(item, Expr) and _must_open(part, item):
                cursor = _Cursor(part, path)
                cursors.append(cursor)
                part, path = cursor.part()
            value = self.initial_value(part, item, "this element")
            if repeats:
                each = len(value.items) if type(value) is Initializer else 1
                repeated += len(repeats) * max(each, 1)
                if repeated > limits.REPEATED_VALUES:
                    message = f"ranges repeat more than {limits.REPEATED_VALUES:,} initial values"
                    raise LimitExceeded(message, self.stream.span(item))
            for last in repeats or path[-1:]:
                here = (*path[:-1], last) if repeats else path
                if type(value) is Initializer:
                    node.paths += [here + inner for inner in value.paths]
                    node.items += value.items
                else:
                    node.paths.append(here)
                    node.items.append(value)
            if type(value) is Initializer:
                self.index[Initializer].pop()
            reached = max(reached, cursors[0].at + 1)
            cursor.advance()
        return reached

    def excess(self, item: Expr | Braces, kind: t.Type) -> None:
        if not (isinstance(kind, t.Struct) and kind.garbled):
            message = f"this is one initial value more than a `{kind}` holds"
            self.warning("excess-initializer", item, message, "remove it, or make more room")

    def _designate(
        self, kind: t.Type, designators: list[Any]
    ) -> tuple[list[_Cursor], range] | None:
        """Cursors that lead to a designated part, and the indices of a range at the end."""
        cursors: list[_Cursor] = []
        path: Path = ()
        repeats = range(0)
        for designator in designators:
            if kind.is_unknown:
                return None
            steps: list[Any]
            if type(designator) is tuple:
                if not isinstance(kind, t.Struct) or designator[0] not in kind.members:
                    message = f"`{kind}` has no member `{designator[0]}`"
                    self.error("unknown-member", designator[1], message)
                    return None
                steps, repeats = list[Any](kind.way_to(designator[0])), range(0)
            else:
                bounds = designator if isinstance(designator, list) else [designator]
                steps = [self.integer_constant(bound, "a designator") for bound in bounds]
                if None in steps:
                    return None
                length = kind.length if isinstance(kind, t.Array) else 0
                if not 0 <= steps[0] <= steps[-1] < (1 << 31 if length is None else length):
                    self.error("invalid-initializer", bounds[-1], f"a `{kind}` has no such element")
                    return None
                repeats, steps = range(steps[0], steps[-1] + 1), steps[-1:]
            for step in steps:
                cursor = _Cursor(kind, path)
                cursor.at = kind.fields.index(step) if isinstance(kind, t.Struct) else step
                cursor.count = max(cursor.count, cursor.at + 1)
                cursors.append(cursor)
                kind, path = cursor.part()
        return cursors, repeats


def _must_open(part: t.Type, item: Expr) -> bool:
    """Whether an item is for something inside this part, whose braces were left out."""
    if part.is_arithmetic or item.type is part or item.type.is_unknown or _is_text(part, item):
        return False
    if isinstance(part, t.Struct):
        return bool(part.fields)
    if isinstance(part, t.Vector):
        return False  # a scalar fills the whole vector
    return isinstance(part, t.Array) and part.length != 0

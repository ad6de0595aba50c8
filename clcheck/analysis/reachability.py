"""Which statements of a function control can reach."""

from clcheck.semantics import types as t
from clcheck.semantics.tree import (
    Binary,
    Block,
    Break,
    Call,
    Case,
    Continue,
    Function,
    Goto,
    If,
    Label,
    Loop,
    Node,
    Prototype,
    Return,
    Switch,
    as_written,
)


class Reachability:
    """With `fold`, `if (0)` is dead code. Without, it is taken for a build-time option."""

    def __init__(self, function: Function, *, fold: bool) -> None:
        self._fold = fold
        self._targets = {goto.label for goto in function.find(Goto)}
        self._broken: list[bool] = []  # for each open loop and switch: whether a break leaves it
        self._continued: list[bool] = []
        self._entered: list[bool] = []  # for each open switch
        self.dead: list[tuple[Node, Node]] = []  # the first of a dead stretch, and what precedes it
        self.fallen_into: list[tuple[Case, Node]] = []  # and the statement before it
        self.reaches_end = self._passes(function.body, True)

    def _passes(self, node: Node, reached: bool) -> bool:
        """Whether control comes out at the statement's end."""
        if type(node) is Block:
            return self._block(node, reached)
        if type(node) is If:
            value = node.condition.value if self._fold else None
            then = self._passes(node.then, reached and (value is None or bool(value)))
            other = reached and not value
            return (self._passes(node.otherwise, other) if node.otherwise else other) or then
        if type(node) is Loop:
            return self._loop(node, reached)
        if type(node) is Switch:
            self._broken.append(False)
            self._entered.append(reached)
            end = self._passes(node.body, False)
            self._entered.pop()
            return self._broken.pop() or end or (reached and not is_exhaustive(node))
        if type(node) is Case:
            return reached or any(self._entered[-1:])
        if type(node) is Label:
            return reached or node.name in self._targets
        if type(node) is Break and self._broken:
            self._broken[-1] |= reached
        elif type(node) is Continue and self._continued:
            self._continued[-1] |= reached
        return reached and not (isinstance(node, Break | Continue | Goto | Return) or _ends(node))

    def _block(self, block: Block, reached: bool) -> bool:
        previous: Node | None = None
        reached_previous = False
        for statement in block.statements:
            if type(statement) is Case:
                if reached and previous and not isinstance(previous, Case | Label):
                    self.fallen_into.append((statement, previous))
            elif previous and reached_previous and not reached and type(statement) is not Label:
                self.dead.append((statement, previous))
            previous, reached_previous = statement, reached
            reached = self._passes(statement, reached)
        return reached

    def _loop(self, loop: Loop, reached: bool) -> bool:
        value = loop.condition.value if loop.condition else 1
        self._broken.append(False)
        self._continued.append(False)
        tested = self._passes(loop.body, reached) | self._continued.pop()
        tested |= reached and loop.kind != "do"
        return self._broken.pop() or (tested and not value)


def _ends(node: Node) -> bool:
    if type(node) is not Call:
        return False
    if isinstance(node.callee, Prototype):
        return "noreturn" in node.callee.attributes or "_Noreturn" in node.callee.specifiers.words
    return node.name in ("__builtin_unreachable", "__builtin_trap")


def is_exhaustive(switch: Switch) -> bool:
    """Whether a switch has a case for each value that its selector is meant to take."""
    ranges = []
    for case in switch.cases:
        if case.low is None:
            return True
        ranges.append((case.low.value, (case.high or case.low).value))
    if any(None in ends for ends in ranges):
        return True
    selector = as_written(switch.selector)
    values: list[int] | range
    if selector.value is not None:
        values = [selector.value]
    elif isinstance(selector.type, t.Enum):
        values = [value for value in selector.type.enumerators.values() if value is not None]
    elif selector.type is t.BOOL:
        values = [0, 1]
    elif type(selector) is Binary and selector.right.value in range(1, 1024):
        bound = selector.right.value
        masked = [value for value in range(bound + 1) if value & bound == value]
        values = masked if selector.op == "&" else range(bound if selector.op == "%" else 0)
    else:
        return False
    return bool(values) and all(any(lo <= v <= hi for lo, hi in ranges) for v in values)

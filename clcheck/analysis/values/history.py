"""Reading a function's flow backwards: what a variable holds at a point, and what is true there."""

from typing import TYPE_CHECKING

from clcheck.analysis.values.arithmetic import lane_count, lane_type, limits
from clcheck.analysis.values.flow import Guard, Point, common, flow_of
from clcheck.analysis.values.terms import Carried, Cycle, Term, leaves
from clcheck.semantics import tree as n
from clcheck.semantics import types as t

if TYPE_CHECKING:
    from clcheck.analysis.values.frames import Frame

MOST_RETURNS = 16
MOST_STEPS = 1500  # back from one use, so that time stays in step with a function's length


class History:
    def __init__(self, frame: "Frame") -> None:
        self.frame = frame
        self.world = frame.world
        self._steps = MOST_STEPS
        self._known: dict[object, Term] = {}

    def guard(self, node: n.Node) -> Guard | None:
        """The last condition under which an expression is evaluated; None if it never is."""
        point = flow_of(self.frame.function).point(node)
        return point.guard if point else None

    def condition(self, guard: Guard) -> Term:
        term = self._known.get(guard)
        if term is None:
            world = self.world
            if guard.kind == "true":
                term = self.frame.test(guard.of)
            elif guard.kind == "false":
                term = world.make("!", t.INT, self.frame.test(guard.of))
            elif guard.kind == "case":
                term = self._case(*guard.of)
            elif guard.kind == "either":
                first, second = guard.of
                ways = self.since(guard.outer, first), self.since(guard.outer, second)
                term = world.make("||", t.INT, *ways)
            else:
                term = world.leaf("unknown", t.BOOL, (self.frame, guard))
            self._known[guard] = term
        return term

    def since(self, outer: Guard | None, guard: Guard) -> Term:
        """All the conditions between two guards, as one."""
        found = None
        while guard is not outer and guard.outer:
            term = self.condition(guard)
            found = self.world.make("&&", t.INT, term, found) if found else term
            guard = guard.outer
        return found or self.world.constant(1)

    def _case(self, switch: n.Switch, case: n.Case | None) -> Term:
        make, term = self.world.make, self.frame.term
        selector = term(switch.selector)
        if case and case.low and case.high:
            above = make("<=", t.INT, term(case.low), selector)
            return make("&&", t.INT, above, make("<=", t.INT, selector, term(case.high)))
        if case and case.low:
            return make("==", t.INT, selector, term(case.low))
        found = self.world.constant(1)
        for other in switch.cases:
            if other.low:
                found = make("&&", t.INT, found, make("!", t.INT, self._case(switch, other)))
        return found

    def result(self, lane: int) -> Term | None:
        """What the function returns."""
        function = self.frame.function
        nodes = function.find(n.Return)
        last = function.body.statements[-1] if len(nodes) == 1 else None
        if type(last) is n.Return:
            return self.frame.term(last.result, lane) if last.result else None
        if len(nodes) > MOST_RETURNS:
            return None
        found, scalar = None, lane_type(function.prototype.type.result, lane)
        for node, point, in_loop in reversed(flow_of(function).returns):
            if in_loop or node.result is None:
                return None
            term = self.frame.term(node.result, lane)
            if found:
                term = self.world.make("?:", scalar, self.since(None, point.guard), term, found)
            found = term
        return found

    # Variables

    def before(self, node: n.Node, variable: n.Variable, lane: int) -> Term:
        outer, self._steps = self._steps, MOST_STEPS
        term = self._held(flow_of(self.frame.function).point(node), variable, lane)
        self._steps = outer
        return term

    def _held(self, point: Point | None, variable: n.Variable, lane: int) -> Term:
        while point and (
            point.kind == "test"
            or (point.kind == "set" and point.variable is not variable)
            or (point.changed is not None and variable not in point.changed)
        ):
            self._steps -= 1
            point = point.before if self._steps > 0 else None
        self._steps -= 4
        key = (point, variable, lane)
        term = self._known.get(key)
        if term is None:
            term = self._at(point, variable, lane) if point and self._steps > 0 else None
            term = self._known[key] = term or self.frame.unknown(variable.type, key, lane)
        return term

    def _at(self, point: Point, variable: n.Variable, lane: int) -> Term | None:
        if point.kind == "entry" or point.node is variable:
            return self.frame.initial(variable, lane)
        if point.kind == "set":
            lanes = _lanes(point.node.target)
            if lanes is not None and lane not in lanes:
                return self._held(point.before, variable, lane)
            return None if lanes is None else self.frame.stored(point.node, lanes.index(lane))
        if point.before is None:
            return None
        if point.kind == "head":
            return self._carried(point, variable, lane)
        if point.other is None:
            return None
        other = self._held(point.other, variable, lane)
        if point.kind == "exit":
            after = Term("after", other.type, (other,), other.range, self._counter(point.before))
            after.region = other.region
            after.needs |= after.data.data.goes_on.needs
            return after
        one = self._held(point.before, variable, lane)
        if one is other:
            return one
        fork = common(point.before.guard, point.other.guard)
        if fork is point.before.guard:
            return None
        test = self.since(fork, point.before.guard)
        return self.world.make("?:", lane_type(variable.type, lane), test, one, other)

    def _counter(self, head: Point) -> Term:
        if head not in self._known:

            def goes_on() -> Term:
                back = head.other
                return self.since(head.guard, back.guard) if back else self.world.constant(0)

            cycle = Cycle(head.node, (self.frame.depth, head.guard.depth), goes_on)
            self._known[head] = self.world.leaf("counter", None, cycle, (0, t.INT.max))
        return self._known[head]

    def _carried(self, head: Point, variable: n.Variable, lane: int) -> Term:
        first = self._held(head.before, variable, lane)
        if head.other is None:
            return first
        scalar, counter = lane_type(variable.type, lane), self._counter(head)
        about = Carried(variable.name)
        term = Term("carried", scalar, (counter, first), limits(scalar), about)
        term.region = first.region
        self._known[head, variable, lane] = term  # its next value is worked out from this one
        following = self._held(head.other, variable, lane)
        if following is term:
            return first
        about.next = following
        term.needs |= following.needs
        if following.region is not first.region:
            term.region = None
        if following.op == "cast":
            following = following.args[0]
        if following.op in ("+", "-") and following.args[0] is term:
            step = following.args[1]
            if step.value is not None or counter not in leaves(step):
                negated = following.op == "-"
                zero = self.world.constant(0)
                about.step = self.world.make("-", None, zero, step) if negated else step
        return term


def _lanes(target: n.Expr) -> list[int] | None:
    """The lanes of its variable that an assignment's target stands for."""
    if type(target) is n.Name:
        return list(range(lane_count(target.type)))
    if type(target) is n.Member and type(target.base.type) is t.Struct:
        return [target.base.type.fields.index(target.field)]
    if type(target) is n.Swizzle:
        below = _lanes(target.base)
        if below is not None and max(target.lanes) < len(below):
            return [below[lane] for lane in target.lanes]
    return None

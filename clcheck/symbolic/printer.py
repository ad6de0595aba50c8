"""Terms and traces as text. A term with no unknowns but the launch and the arguments is valid C."""

from clcheck.semantics.unit import Unit
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Access, Point, Sync, Trace

_LAUNCH_FUNCTIONS = {
    tm.LocalId: "get_local_id",
    tm.GroupId: "get_group_id",
    tm.LocalSize: "get_local_size",
    tm.GroupCount: "get_num_groups",
}
_INFIX = {
    tm.Div: "/",
    tm.Quotient: "/",
    tm.Mod: "%",
    tm.Remainder: "%",
    tm.Product: "*",
    tm.And: "&&",
}


def show(term: Term) -> str:
    match term:
        case tm.Const() | tm.Real():
            return str(term.value)
        case tm.Sum():
            return _sum(*al.linear(term))
        case tm.NotNegative() | tm.IsZero():
            return _comparison(term.args[0], ">=" if isinstance(term, tm.NotNegative) else "==")
        case tm.Not():
            (inner,) = term.args
            return _comparison(inner.args[0], "!=") if type(inner) is tm.IsZero else f"!({inner})"
        case tm.Choice():
            return "{} ? {} : {}".format(*map(_operand, term.args))
        case tm.PowerOfTwo():
            return f"1 << {_operand(term.args[0])}"
        case tm.LaunchValue():
            return f"{_LAUNCH_FUNCTIONS[type(term)]}({term.dimension})"
        case tm.Argument():
            return term.name
        case tm.Address():
            return f"&{term.region.name}"
        case tm.Counter():
            return f"k{term.loop}"
    if operator := _INFIX.get(type(term)) or getattr(term, "operator", None):
        return f" {operator} ".join(map(_operand, term.args))
    name = getattr(getattr(term, "site", term), "name", type(term).__name__.lower())
    return f"{name}({', '.join(map(show, term.args))})"


def _operand(term: Term) -> str:
    is_compound = type(term) in _INFIX or isinstance(
        term, tm.Sum | tm.Choice | tm.Bits | tm.PowerOfTwo | tm.Condition
    )
    return f"({term})" if is_compound else show(term)


def _sum(constant: int, parts: dict[Term, int]) -> str:
    words = []
    for part, factor in sorted(parts.items(), key=lambda item: item[1] < 0):
        text = show(part) if type(part) is tm.Product else _operand(part)
        words += [
            "+" if factor > 0 else "-",
            text if abs(factor) == 1 else f"{abs(factor)} * {text}",
        ]
    if constant or not words:
        words += ["+" if constant >= 0 else "-", str(abs(constant))]
    return "-" * (words[0] == "-") + " ".join(words[1:])


def _comparison(gap: Term, operator: str) -> str:
    """`gap >= 0`, with each part on the side where it is positive."""
    constant, parts = al.linear(gap)
    left = {part: factor for part, factor in parts.items() if factor > 0}
    right = {part: -factor for part, factor in parts.items() if factor < 0}
    if operator == ">=" and not left:
        return f"{_sum(0, right)} <= {constant}"
    if operator == ">=" and constant == -1 and right:
        return f"{_sum(0, right)} < {_sum(0, left)}"
    return f"{_sum(0, left)} {operator} {_sum(-constant, right)}"


def show_trace(unit: Unit, trace: Trace) -> str:
    """Each access and barrier, in the order of the code."""

    def condition(at: Point) -> str:
        tests = [show(test) for test in at.guard if type(test) is not tm.Running]
        return f" if {' && '.join(tests)}" if tests else ""

    lines = []
    events: list[Access | Sync] = [*trace.accesses, *trace.private, *trace.syncs]
    for event in sorted(events, key=lambda event: event.at.order):
        what = event.kind
        if isinstance(event, Access):
            what += f" {event.size} bytes of {event.region.name} at {event.offset}"
        lines.append(f"line {unit.stream.span(event.node).line}: {what}{condition(event.at)}")
    return "\n".join(lines)

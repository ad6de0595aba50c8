"""Evaluating a contract's C as a stranger would: with a C parser, and nothing of clcheck's."""

import operator

from pycparser import c_ast, c_parser


def _quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_PARSER = c_parser.CParser()


def evaluate(text, local, groups, values):
    local, groups = (*local, 1, 1), (*groups, 1, 1)
    functions = {
        "min": min,
        "max": max,
        "get_local_size": local.__getitem__,
        "get_num_groups": groups.__getitem__,
        "get_global_size": lambda d: local[d] * groups[d],
    }

    def value(node):
        match node:
            case c_ast.Constant():
                return int(node.value)
            case c_ast.ID():
                return values[node.name]
            case c_ast.UnaryOp(op="-"):
                return -value(node.expr)
            case c_ast.BinaryOp():
                return int(OPERATORS[node.op](value(node.left), value(node.right)))
        return functions[node.name.name](*map(value, node.args.exprs))

    return value(_PARSER.parse(f"long x = {text};").ext[0].init)

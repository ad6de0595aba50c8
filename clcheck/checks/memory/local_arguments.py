"""`__local` arguments that are used as a type which needs more alignment than they ask for."""

from collections.abc import Iterator

from clcheck.analysis.usage import pointer_conversions
from clcheck.checks.registry import Context, rule
from clcheck.ir.outline import roots
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.semantics.layout import layout_of
from clcheck.syntax.problems import Problem

_WORD = 4  # local memory is made of banks this wide, so no device aligns an argument to less


@rule("local-argument-alignment", n.Function)
def local_argument_alignment(function: n.Function, ctx: Context) -> Iterator[Problem]:
    narrow = [
        parameter
        for parameter in function.parameters
        if type(parameter.type) is t.Pointer
        and parameter.type.space == t.LOCAL
        and parameter.type.target in (t.CHAR, t.UCHAR)
        and "aligned" not in parameter.attributes
    ]
    if not narrow or function not in ctx.unit.kernels:
        return
    for cast, _, wanted in pointer_conversions(function):
        layout = layout_of(wanted.target, ctx.dialect.address_bits)
        parameter = next((it for it in roots(cast.operand) if it in narrow), None)
        if parameter and layout and layout.alignment > _WORD:
            narrow.remove(parameter)
            yield Problem(
                cast,
                f"`{wanted.target}` needs {layout.alignment}-byte alignment, but "
                f"`{parameter.name}` points to bytes, so the driver may place it anywhere",
                f"declare `{parameter.name}` as a pointer to the widest type that it holds",
                [(parameter, f"`{parameter.name}` is declared here")],
            )

"""What the specification forbids or leaves to each driver, though clang accepts it."""

from collections.abc import Iterator

from clcheck.analysis.spelling import inside_parentheses
from clcheck.analysis.switches import is_include_guard, is_switched, tested_around
from clcheck.analysis.usage import names_in, next_statements
from clcheck.checks.fixed_types import safe_while_types_hold
from clcheck.checks.grouping import first_and_rest
from clcheck.checks.portability.features import in_use
from clcheck.checks.registry import Context, rule
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.semantics.tree import (
    Asm,
    Call,
    Case,
    Declaration,
    Definition,
    Expr,
    Function,
    Global,
    Goto,
    Increment,
    Initializer,
    Label,
    Loop,
    Node,
    StatementExpr,
    String,
    TypeQuery,
    Variable,
)
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Located, Problem


@rule("zero-length-array", "zero length")
def zero_length_array(length: Expr, ctx: Context) -> Iterator[Problem]:
    message = "this array has a length of zero, which OpenCL C forbids"
    yield Problem(length, message, "give it its real length, or leave it out")


@rule("zero-length-array", Initializer)
def array_of_no_values(values: Initializer, ctx: Context) -> Iterator[Problem]:
    if not values.items and getattr(values.type, "length", None) == 0:
        message = "with no values this array has a length of zero, which OpenCL C forbids"
        yield Problem(values, message, "give it a value, or leave it out")


@rule("variable-as-constant", "integer constant")
def variable_as_constant(expr: Expr, ctx: Context) -> Iterator[Problem]:
    for name in [it for it in names_in(expr) if type(it.symbol) is Variable][:1]:
        yield Problem(
            name,
            f"`{name.symbol.name}` is a variable, which C99 allows in no array length, case or "
            "enumerator, even if it is const",
            "make it a macro or an enumerator",
            [(name.symbol, "it is declared here")],
        )


@rule("flexible-array-member", "flexible array")
def flexible_array_member(field: t.Field, ctx: Context) -> Iterator[Problem]:
    message = f"`{field.name}` is an array of no given length, which OpenCL C forbids"
    yield Problem(field, message, "give it a length, or pass the elements as a buffer")


@rule("empty-struct", t.Struct)
def empty_struct(struct: t.Struct, ctx: Context) -> Iterator[Problem]:
    if struct.complete and not struct.fields and not ctx.definition.broken:
        message = f"`{struct}` has no members, which C99 forbids; its size differs by compiler"
        yield Problem(struct.start, message, "give it a member")


@rule("variadic-macro", Unit)
def variadic_macro(unit: Unit, ctx: Context) -> Iterator[Problem]:
    stream = ctx.stream
    for file in stream.files.values() if ctx.dialect.version < 300 else ():
        if not (file.mentions("...)") or file.mentions("... )")):
            continue
        found = []
        for chunk in file.chunks:
            if chunk.directive == "define" and "..." in chunk.text:
                macro = stream.macros.get(chunk.tokens()[0])
                if macro and macro.variadic and macro.chunk is chunk:
                    found.append((macro.name, chunk))
        found = [
            (name, chunk)
            for name, chunk in found
            if all(
                is_include_guard(stream, it) or it[:9] == "__OPENCL_" for it in tested_around(chunk)
            )
        ]
        if found:
            yield Problem(
                found[0][1].span(),
                f"`{found[0][0]}` is a variadic macro, which needs OpenCL C 3.0",
                "write a macro for each number of arguments, or pass them in parentheses",
                [(chunk.span(), f"so is `{name}`") for name, chunk in found[1:9]],
            )


@rule("declaration-after-label", Case, Label)
def declaration_after_label(label: Case | Label, ctx: Context) -> Iterator[Problem]:
    following = next_statements(ctx.definition).get(label, label)
    if not ctx.definition.broken and (following is None or isinstance(following, Declaration)):
        colon = label.end + (ctx.stream.token(label.end) != ":")
        # With an `#if` on each side, other options may make it `if (a) end: f();`.
        run, index = ctx.stream.order(label.start)
        safe = index > 0 or len(ctx.stream.runs[run].tokens) > colon - label.start + 1
        what = "a declaration" if following else "a `}`"
        yield Problem(
            following or label,
            f"{what} follows a label, where C99 needs a statement",
            "put `;` after the label",
            [(label, "the label")] if following else [],
            ctx.fix("add `;`", (colon, "{};"), safe=safe),
        )


@rule("goto-into-loop", Function)
def goto_into_loop(function: Function, ctx: Context) -> Iterator[Problem]:
    labels = {label.name: label for label in function.find(Label)}
    for goto in function.find(Goto):
        label = labels.get(goto.label)
        if label and not _loops(label, ctx) <= _loops(goto, ctx):
            yield Problem(
                goto,
                "this jumps into a loop, and a driver may refuse a loop with two ways in",
                "enter the loop at its start, and skip the first part with a flag",
                [(label, "the label is inside the loop")],
            )


def _loops(node: Node, ctx: Context) -> set[Node]:
    found: set[Node] = set()
    while above := ctx.parent(node):
        # `do { } while (0)`, which macros use, is no loop.
        if isinstance(above, Loop) and not (above.condition and above.condition.value == 0):
            found.add(above)
        node = above
    return found


@rule("kernel-calls-kernel", Unit)
def kernel_calls_kernel(unit: Unit, ctx: Context) -> Iterator[Problem]:
    kernels = {kernel.prototype.key: kernel for kernel in unit.kernels}
    for caller in ctx.shared(in_use) if len(kernels) > 1 else ():
        callees = caller.callees if isinstance(caller, Function) else {}
        for key in sorted(kernels.keys() & callees.keys()):
            variables = kernels[key].find(Variable)
            if local := [it for it in variables if it.place & t.SPACES == t.LOCAL]:
                yield Problem(
                    callees[key],
                    f"kernel `{kernels[key].name}` declares local memory, so what a call of it "
                    "does is up to each driver",
                    "move its body to a function that takes a `__local` pointer, and call that",
                    [(local[0], "declared here")],
                )


@rule("kernel-without-parameters", Function)
def kernel_without_parameters(kernel: Function, ctx: Context) -> Iterator[Problem]:
    # Only an empty one is reported: hosts build those to probe a device. Any other is deliberate.
    if kernel.is_kernel and not kernel.parameters and not kernel.body.statements:
        yield Problem(
            kernel.prototype,
            f"kernel `{kernel.name}` has no parameters, which some drivers refuse",
            "give it a buffer, even if it does not use it",
        )


@rule("sampler-scope", Variable)
def sampler_scope(variable: Variable, ctx: Context) -> Iterator[Problem]:
    function = ctx.definition
    if variable.type is not t.SAMPLER or variable.scope != "block":
        return
    assert isinstance(function, Function)
    outermost = (it.symbols for it in function.body.statements if type(it) is Declaration)
    if not function.is_kernel or not any(variable in symbols for symbols in outermost):
        place = "an inner block" if function.is_kernel else "a function that is no kernel"
        yield Problem(
            variable,
            f"the sampler `{variable.name}` is declared in {place}, which drivers need not allow",
            "declare it at program scope",
        )


@rule("qualified-image", Function)
def qualified_image(function: Function, ctx: Context) -> Iterator[Problem]:
    for parameter in function.parameters:
        if isinstance(parameter.type, t.Image):
            words = parameter.specifiers.words
            for word in sorted(words.keys() & {"const", "volatile", "private"}):
                fix = ctx.fix(f"remove `{word}`", (words[word], ""), safe=True)
                yield Problem(
                    words[word],
                    f"an image cannot be `{word}` in OpenCL C",
                    "remove it; `read_only` and `write_only` say what may be done with an image",
                    fix=safe_while_types_hold(fix, [parameter], ctx),
                )


@rule("device-only-type", Function, Global)
def device_only_type(definition: Function | Global, ctx: Context) -> Iterator[Problem]:
    if isinstance(definition, Global):
        for variable in definition.find(Variable):
            if t.innermost(variable.type) in (t.CLK_EVENT, t.QUEUE, t.NDRANGE, t.RESERVE_ID):
                message = f"a program-scope variable cannot hold a `{t.innermost(variable.type)}`"
                yield Problem(variable, message, "declare it in the kernel, and pass it on")
    elif definition.is_kernel:
        for parameter in definition.parameters:
            if parameter.type in (t.CLK_EVENT, t.NDRANGE):
                message = f"the host cannot pass a `{parameter.type}` to a kernel"
                yield Problem(parameter, message, "make it in the kernel, from plain arguments")


@rule("opaque-size", TypeQuery)
def opaque_size(query: TypeQuery, ctx: Context) -> Iterator[Problem]:
    handle = isinstance(query.of, t.Image | t.Pipe | t.Opaque) and not query.of.is_unknown
    if query.op == "sizeof" and handle:
        help = "`get_image_width` and its like give an image's size" * isinstance(query.of, t.Image)
        message = f"the size of a `{query.of}` is up to each driver"
        yield Problem(query, message, help or "do not depend on it")


_ASSEMBLY = "inline assembly"


def _extensions(definition: Definition) -> list[tuple[str, Located]]:
    """What a definition uses of GNU C and of clang's own built-ins."""
    if _extensions not in definition.facts:
        found: list[tuple[str, Located]] = [(_ASSEMBLY, it) for it in definition.find(Asm)]
        found += [("a statement expression", it) for it in definition.find(StatementExpr)]
        found += [("a range of cases", it) for it in definition.find(Case) if it.high]
        found += definition.find("gnu")
        braces = [it for it in definition.find(Initializer) if not it.items]
        found += [("`{}` with no value in it", it) for it in braces if size_of(it.type)]
        steps = [it for key in ("+", "-", "+=", "-=", Increment) for it in definition.find(key)]
        steps = [it for it in steps if type(it.type) is t.Pointer and it.type.target is t.VOID]
        found += [("arithmetic on a `void` pointer", it) for it in steps]
        calls = [it for it in definition.find(Call) if not it.callee and it.name[:2] == "__"]
        definition.facts[_extensions] = found + [(f"`{call.name}`", call) for call in calls]
    uses: list[tuple[str, Located]] = definition.facts[_extensions]
    return uses


@rule("compiler-extension", Unit)
def compiler_extension(unit: Unit, ctx: Context) -> Iterator[Problem]:
    by_kind: dict[str, list[Located]] = {}
    for definition in ctx.shared(in_use):
        for kind, node in _extensions(definition):
            # Predefined macros, such as INFINITY, count as switched.
            ends = {node.start, node.end, inside_parentheses(ctx.stream, node)}
            if not any(is_switched(ctx.stream, at) for at in ends):
                by_kind.setdefault(kind, []).append(node)
    for kind, nodes in by_kind.items():
        first, notes = first_and_rest(nodes, ctx)
        if kind != _ASSEMBLY:
            message = f"{kind} is an extension of clang's, and no part of OpenCL C"
            yield Problem(first, message, "use it only inside `#ifdef __clang__`", notes)
        elif ctx.target.is_minimum or "__NV_CL_C_VERSION" not in dict(ctx.target.macros):
            message = "inline assembly suits one vendor, and crashes the drivers of some others"
            help = "put it inside a test for that vendor, such as `#ifdef __NV_CL_C_VERSION`"
            yield Problem(first, message, help, notes)


@rule("predefined-identifier", String)
def predefined_identifier(string: String, ctx: Context) -> Iterator[Problem]:
    if ctx.dialect.version < 120 and ctx.stream.token(string.start) == "__func__":
        yield Problem(string, "`__func__` needs OpenCL C 1.2", "write the name as a string")

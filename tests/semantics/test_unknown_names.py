"""An undefined name, or an error, leaves the rest of the typed tree as it would be."""

import pytest

from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from tests.helpers import expect, parse


def kernel(body, parameters="global T *a, global int *o, KParam info"):
    return parse(f"kernel void k({parameters}) {{\n{body}\n}}").kernels[0]


def shape(node):
    """A node as nested text, without implicit conversions."""
    node = n.as_written(node)
    if isinstance(node, n.Name):
        return node.symbol.name
    if isinstance(node, n.Literal):
        return node.text
    if isinstance(node, n.UnknownValue):
        return f"?{node.name}"
    label = node.field.name if isinstance(node, n.Member) else getattr(node, "name", "")
    head = f"{type(node).__name__}{getattr(node, 'op', '')} {label}".strip()
    return f"({' '.join([head, *map(shape, node.children())])})"


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("a[N * 2] += -a[0]", "(Assign+= (Index a (Binary* ?N 2)) (Unary- (Index a 0)))"),
        ("o[0] = info.dims[1]", "(Assign= (Index o 0) (Index (Member dims info) 1))"),
        (
            "N < 3 && !M ? 1 : a[0]",
            "(Conditional (Binary&& (Binary< ?N 3) (Unary! ?M)) 1 (Index a 0))",
        ),
        (
            "F((U)o[0], ((U)(N)), (T)-1)",
            "(UnknownCall F (Cast (Index o 0)) (Cast ?N) (Cast (Unary- 1)))",
        ),
        ("a[0]++", "(Increment++ (Index a 0))"),
        ("*(N + a - 1 - M)", "(Deref (Binary- (Binary- (Binary+ a ?N) 1) ?M))"),
        ("STORE(a, (T)(1 << N))", "(UnknownCall STORE a (Cast (Binary<< 1 ?N)))"),
        ("a[0] = (T)(1, 2)", "(Assign= (Index a 0) (VectorLiteral 1 2))"),
        ("atomic_add(&a[0], N)", "(Call atomic_add (AddressOf (Index a 0)) ?N)"),
    ],
)
def test_operations_on_unknown_operands_are_ordinary_nodes(text, wanted):
    assert shape(kernel(f"{text};").body.statements[0]) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("barrier(FENCE)", "void"),
        ("get_global_id(DIM)", "size_t"),
        ("atomic_add(o, N)", "int"),
        ("convert_float4(a[0])", "float4"),
        ("vload4(N, o)", "int4"),
        ("min(1, N)", "unknown type"),
        ("sizeof(T)", "size_t"),
        ("&a[1]", "__global T *"),
        ("(local T *)0", "__local T *"),
        ("info.dims[0]", "KParam.dims[]"),
    ],
)
def test_a_type_is_kept_if_every_choice_gives_it(text, wanted):
    assert str(kernel(f"{text};").body.statements[0].type) == wanted


def test_one_name_is_one_type_and_one_member_one_field():
    function = kernel("T x; U y; a[0].re = a[1].re; a[0].im = 0;")
    x, y = function.find(n.Variable)
    assert x.type is function.parameters[0].type.target is not y.type
    first, second, third = function.find(n.Member)
    assert first.field is second.field is not third.field
    assert first.place == t.GLOBAL


def test_unknown_lengths_and_required_sizes_keep_their_expressions():
    text = """__attribute__((reqd_work_group_size(WG, 1, 1)))
    kernel void k(global T *a) { local T tile[TILE][TILE + 1]; tile[0][0] = a[0]; }"""
    function = parse(text).kernels[0]
    rows = function.find(n.Variable)[0].type
    assert shape(rows.length_expr) == "?TILE"
    assert shape(rows.element.length_expr) == "(Binary+ ?TILE 1)"
    assert function.find("=")[0].target.place == t.LOCAL
    assert list(map(shape, function.required_size_exprs)) == ["?WG", "1", "1"]


def test_a_syntax_error_marks_only_its_statement():
    function = kernel("int i = 0, j = 1;\nif (j) o[i] = ) barrier(1); else o[1] = 2;\no[2] = 3;")
    _, branch, last = function.body.statements
    assert [variable.name for variable in branch.then.variables] == ["o", "i"]
    assert branch.then.cause == "expected an expression before `)`"
    assert "barrier" in branch.then.words
    assert isinstance(branch.otherwise, n.Assign) and isinstance(last, n.Assign)


@pytest.mark.parametrize(
    ("text", "bodies"),
    [("if (o[0] +) { o[1] = 1; } else { o[2] = 1; }", 2), ("FOR_EACH(o) { o[1] = 1; break; }", 1)],
)
def test_a_head_that_cannot_be_read_keeps_its_bodies(text, bodies):
    (head,) = kernel(text).body.statements
    assert len(head.bodies) == bodies
    assert [variable.name for variable in head.variables] == ["o"]


def test_a_type_error_keeps_its_cause_and_its_operands():
    (invalid,) = kernel("o[0] = o * 2;", "global int *o").find(n.Unknown)
    assert shape(invalid) == "(Invalid o 2)"
    assert "`*` cannot take" in invalid.cause


def test_the_arguments_of_an_undefined_macro_are_checked():
    expect("""kernel void k(global int *o) {
        DECLARE(y);  // expect: undefined-macro
        o[y] = LOAD(o, 1 + z);  // expect: undefined-macro, undeclared-name
    }""")


def test_casts_to_an_unknown_type_that_fail_for_ordinary_types():
    expect("""kernel void k(global T *o, int n) {  // expect: undefined-macro
        T a = (T)n ? o[0] : (T)0;  // expect: suspicious-precedence
        T b = T(0);  // expect: invalid-operands
        T c = (T)(n ? o[0] : 0);
    }""")


@pytest.mark.parametrize(
    "head",
    [
        "kernel void k(global int *o EXTRA_PARAMETERS)",
        "kernel void k(IMAGE(src), OPTIONAL(a, b) global int *o)",
        "kernel void k(global VECTOR(float, 4) *p, global int *o)",
        "REQUIRED_SIZE(64, 1, 1) kernel void k(global int *o)",
        "kernel ATTRIBUTE(8) void k(global int *o) MORE",
        "KERNEL void k(GLOBAL_MEM int *RESTRICT o)",
        "kernel void TEMPLATE(k, float)(global int *o)",
    ],
)
def test_an_undefined_macro_in_a_kernels_head_does_not_cost_the_kernel(head):
    unit = parse(f"{head} {{ o[0] = 1; }}")
    assert shape(unit.kernels[0].body.statements[0]) == "(Assign= (Index o 0) 1)"
    assert {finding.rule for finding in unit.findings} == {"undefined-macro"}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("SETUP\no[0] = 1;", ["UnknownValue", "Assign"]),
        ("SETUP\nint x;", ["UnknownValue", "Declaration"]),
        ("UNROLL(4)\nfor (;;) {}", ["Loop"]),
        ("VECTOR(float, 4) v = 0;", ["Declaration"]),
        ("local float t[4] ALIGNED(16);", ["Declaration"]),
        ("CONVERT(unsigned int, o[0]);", ["UnknownCall"]),
        ("CONCAT(convert_, T)(o[0]);", ["UnknownCall"]),
        ("o[0] = 1 OP 2; o[1] = 0;", ["Unparsed", "Assign"]),
    ],
)
def test_an_undefined_macro_among_statements(text, wanted):
    unit = parse(f"kernel void k(global int *o) {{\n{text}\n}}")
    assert [type(node).__name__ for node in unit.kernels[0].body.statements] == wanted
    assert {finding.rule for finding in unit.findings} == {"undefined-macro"}


def test_a_kernel_that_an_undefined_macro_costs_is_named():
    expect("kernel void k(T a + 1) {}  // expect: undefined-macro, unchecked-kernel")

"""Completion and signature help, mostly on lines that do not parse. ‸ is the cursor."""

import pytest

from clcheck.server.completion import complete
from clcheck.server.cursor import cursor_at
from clcheck.server.navigation import definitions
from clcheck.server.signatures import signature_help
from clcheck.server.symbols import outline
from tests.server.marked import Marked

HEAD = """\
#define TILE 16
#define TWICE(value) (2 * (value))
typedef struct node { int id; float3 place; union { int inner; }; } item;
float scale(float value, int times) {
    return value * times;
}
kernel void k(global item *items, float8 wide) {
    int total = 0;
    """


def offered(project, files):
    cursor = Marked(project, files).ask(cursor_at)
    return [item.label for item in complete(cursor).items] if cursor else []


@pytest.mark.parametrize(
    ("line", "wanted", "unwanted"),
    [
        ("t‸", "total TILE TWICE tan true", "times items"),
        ("{ int tmp; } t‸", "total", "tmp"),
        ("for (int turn = 0; t‸", "turn total", ""),
        ("t‸\n int tail;", "total", "tail"),
        ("total = = (3 + t‸", "total", ""),
        ("ggid‸", "get_global_id", "get_local_id"),
        ("flo‸", "float float4 floor", ""),
        ("barrier(CLK_‸", "CLK_LOCAL_MEM_FENCE", ""),
        ("items->‸", "id place inner", "total"),
        ("if (items[total + 1].p‸ > 0) {", "place", "id"),
        ("total = = 1 + items[0].‸", "id", "total"),
        ("total = TWICE(items->‸", "id", "total"),
        ("item one = { .‸", "id place", "total"),
        ("items->place.‸", "x z xyz s2 lo", "w s3"),
        ("items->place.zy‸", "zy zyx", "zyw"),
        ("wide.s‸", "s0 s7", "s8 x"),
        ("vload4(0, &items->id).‸", "w", "id"),
        ("struct ‸", "node", "item"),
        ("goto ‸;\n done: ;", "done", "total"),
        ("\n#ifdef A\n int tmp;\n t‸\n#endif", "tmp total", ""),
        ("\n#ifdef A\n int tmp;\n#else\n t‸\n#endif", "total", "tmp"),
        ("\n#if T‸\n#endif", "TILE", "total"),
        ("\n#define M(tag) t‸", "tag total", ""),
        ("\n#inc‸", "include", "int"),
        ("\n#pragma OPENCL EXTENSION cl_khr_fp‸", "cl_khr_fp64", ""),
        ("// t‸", "", "total"),
        ('printf("t‸");', "", "total"),
        ("total = 1.‸", "", "x total"),
    ],
)
def test_completion(project, line, wanted, unwanted):
    names = offered(project, HEAD + line + "\n}\n")
    assert set(wanted.split()) <= set(names)
    assert set(unwanted.split()).isdisjoint(names)


def test_nearer_names_come_first(project):
    assert offered(project, HEAD + "‸")[:3] == ["total", "wide", "items"]


def test_built_ins_fit_the_version(project):
    text = HEAD + "work_group_b‸"
    assert "work_group_barrier" not in offered(project, text)
    assert "work_group_barrier" in offered(project, {"a.cl": text, "clcheck.toml": "std='CL2.0'"})


def test_built_ins_fit_the_target(project):
    files = {"a.cl": HEAD + "amd_bit‸"}
    assert "amd_bitalign" in offered(project, files | {"clcheck.toml": "targets=['amd']"})
    assert "amd_bitalign" not in offered(project, files | {"clcheck.toml": "targets=['nvidia']"})


def test_headers_and_what_they_declare(project):
    header = {"lib/util.h": "int helper(void);"}
    assert offered(project, header | {"a.cl": '#include "lib/u‸'}) == ["util.h"]
    assert "helper" in offered(project, header | {"a.cl": '#include "lib/util.h"\n' + HEAD + "h‸"})


def test_a_host_gets_completion_only_within_its_kernels(project):
    assert "total" in offered(project, {"h.py": f'S = """{HEAD}t‸\n}}"""'})
    assert offered(project, {"h.py": f'S = """{HEAD}}}"""\nt‸'}) == []


@pytest.mark.parametrize(
    ("line", "label", "active"),
    [
        ("scale(‸", "float scale(float value, int times)", "float value"),
        ("scale(fmax(1, 2), (total + ‸", "float scale(float value, int times)", "int times"),
        ("total = = scale(1, ‸);", "float scale(float value, int times)", "int times"),
        ("TWICE(‸", "TWICE(value)", "value"),
        ("clamp(wide, 0.0f, ‸", "float8 clamp(float8, float, float)", "float"),
        ("dot(items->place, ‸", "float dot(float3, float3)", "float3"),
        ('printf("%d, %d", 1, ‸', "int printf(__constant const char *, ...)", "..."),
    ],
)
def test_signature_help(project, line, label, active):
    first = signature_help(Marked(project, HEAD + line).ask(cursor_at)).signatures[0]
    assert first.label == label
    assert first.label[slice(*first.parameters[first.active_parameter].label)] == active


def test_signature_help_lists_overloads_and_ends_with_the_call(project):
    found = signature_help(Marked(project, HEAD + "cross(‸").ask(cursor_at))
    assert {"float3 cross(float3, float3)", "float4 cross(float4, float4)"} <= {
        it.label for it in found.signatures
    }
    assert signature_help(Marked(project, HEAD + "scale(1, 2) ‸").ask(cursor_at)) is None


def test_every_request_is_answered_anywhere_in_broken_text(project):
    whole = HEAD + "\n#if A\n goto end; end: TWICE(items->place.x);\n#else\n'\n#endif\n/* */ }"
    workspace, answers = Marked(project, "‸").workspace, 0
    for end in range(0, len(whole), 7):
        before = whole[:end]
        place = "a.cl", before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
        for text in (before, before + whole[end + 3 :]):
            workspace.edit("a.cl", text)
            outline(workspace, "a.cl")
            answers += bool(definitions(workspace, *place))
            if cursor := cursor_at(workspace, *place):
                answers += bool(complete(cursor).items or signature_help(cursor))
    assert answers > 50

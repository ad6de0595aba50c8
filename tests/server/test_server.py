"""The real server, driven over standard input and output by pygls's client."""

import asyncio

import pytest
from lsprotocol import types as lsp

from clcheck.server.checker import Checker
from clcheck.server.protocol import FIX_ALL
from clcheck.server.worker import Worker, WorkerFailure
from scripts.benchmark_server import CLCHECK, Editor, generated_program, time_edits, time_requests
from tests.projects import SLIP, WARNING, Project, kernel, using
from tests.recording.conftest import save as save
from tests.server.test_navigation import BLUR, C_HOST, PYTHON_HOST

FIXABLE = "inline int one(void) { return 1; }\n" + using("one()")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    watching = lsp.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True)
    workspace = lsp.WorkspaceClientCapabilities(did_change_watched_files=watching)
    with Editor(
        tmp_path_factory.mktemp("start"), lsp.ClientCapabilities(workspace=workspace)
    ) as editor:
        yield editor


@pytest.fixture
def editor(running, tmp_path):
    running.folder = tmp_path / "my project é"
    running.folder.mkdir()
    running.project = Project(running.folder)
    yield running
    running.close_all()


def found(editor, name, text=None):
    if text is not None:
        editor.type(name, text)
    return [(item.range.start.line + 1, item.code) for item in editor.diagnostics(name)]


def actions(editor, name, line, only=None):
    where = lsp.Range(lsp.Position(line - 1, 0), lsp.Position(line - 1, 0))
    document = lsp.TextDocumentIdentifier(editor.uri(name))
    params = lsp.CodeActionParams(document, where, lsp.CodeActionContext([], only))
    return editor.ask(lsp.TEXT_DOCUMENT_CODE_ACTION, params)


def applied(text, action):
    lines = text.splitlines(keepends=True)
    (edits,) = action.edit.changes.values()
    for edit in reversed(edits):
        start, end = (
            len("".join(lines[: p.line])) + p.character for p in (edit.range.start, edit.range.end)
        )
        text = text[:start] + edit.new_text + text[end:]
    return text


def hover(editor, name, text, word):
    """At the last place where the word stands."""
    before = text[: text.rindex(word)]
    position = lsp.Position(before.count("\n"), len(before.rpartition("\n")[2]))
    params = lsp.HoverParams(lsp.TextDocumentIdentifier(editor.uri(name)), position)
    answer = editor.ask(lsp.TEXT_DOCUMENT_HOVER, params)
    return answer and answer.contents.value


def test_findings_follow_unsaved_text(editor):
    editor.project.write({"a.cl": kernel()})
    assert found(editor, "a.cl", using("oops")) == [(2, "undeclared-name")]
    assert found(editor, "a.cl", "\n" + kernel(SLIP)) == [(3, WARNING)]
    assert found(editor, "a.cl", kernel()) == []
    assert found(editor, "a.cl", using("oops")) == [(2, "undeclared-name")]
    editor.close("a.cl")
    assert found(editor, "a.cl") == []


@pytest.mark.parametrize("name", ["new/folder/a.cl", "untitled:Untitled-1", "a.kernel"])
def test_text_that_was_never_saved(editor, name):
    assert found(editor, name, using("oops")) == [(2, "undeclared-name")]


def test_columns_count_utf16_units(editor):
    editor.type("a.cl", using("/*😀*/oops").replace("\n", "\r\n"))
    (item,) = editor.diagnostics("a.cl")
    assert item.range == lsp.Range(lsp.Position(1, 34), lsp.Position(1, 38))


def test_a_burst_of_edits_ends_with_the_last_text(editor):
    text = using("oops")
    for length in range(len(text)):
        editor.type("a.cl", text[:length])
    assert found(editor, "a.cl", text) == [(2, "undeclared-name")]


def test_the_configuration_is_used_and_followed(editor):
    def configure(text):
        editor.project.write({"clcheck.toml": text})
        event = lsp.FileEvent(editor.uri("clcheck.toml"), lsp.FileChangeType.Changed)
        editor.tell(
            lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, lsp.DidChangeWatchedFilesParams([event])
        )
        return editor.diagnostics("a.cl")

    assert found(editor, "a.cl", using("N")) == [(2, "undefined-macro")]
    assert editor.registered == [lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES]
    assert configure("defines = 'N'") == []
    assert "did you mean `defines`?" in configure("define = 'N'")[0].message
    assert configure("exclude = 'a.cl'") == []


def test_a_header_is_checked_through_its_users_and_rechecks_them(editor):
    user = 'typedef int real;\n#include "h.h"\n' + using("one()")
    header = "static real one(void) { return 1; }\n"
    editor.project.write({"a.cl": user, "h.h": header})
    assert found(editor, "a.cl", user) == []
    assert found(editor, "h.h", header.replace("1", "oops")) == [(1, "undeclared-name")]
    (item,) = editor.diagnostics("a.cl")
    assert item.range.start.line == 1
    assert item.related_information[0].location.uri == editor.uri("h.h")
    editor.close("h.h")
    assert found(editor, "a.cl") == []


def test_host_files(editor):
    assert found(editor, "host.py", f'S = """\n{using("oops")}"""') == [(3, "undeclared-name")]
    assert found(editor, "host.cpp", f'auto s = R"({using("oops")})";') == [(2, "undeclared-name")]
    for name in ("plain.py", "plain.cpp", "plain.h"):
        assert found(editor, name, "class A;") == []


def test_quick_fixes(editor):
    editor.type("a.cl", FIXABLE)
    fix, ignore = actions(editor, "a.cl", 1)
    assert applied(FIXABLE, fix) == "static " + FIXABLE
    assert not actions(editor, "a.cl", 4)
    (everything,) = actions(editor, "a.cl", 4, ["source.fixAll"])
    assert (everything.kind, applied(FIXABLE, everything)) == (FIX_ALL, "static " + FIXABLE)
    assert found(editor, "a.cl", applied(FIXABLE, ignore)) == []


@pytest.mark.parametrize(
    ("text", "wrong", "right"),
    [
        (using("get_globl_id(0)"), "get_globl_id", "get_global_id"),
        (kernel("int count = 1; out[0] = cont;"), "cont;", "count;"),
        (kernel("flaot x = 1; out[0] = x;"), "flaot", "float"),
        (kernel("uint32_t x = 1; out[0] = x;"), "uint32_t", "uint"),
        (using("sqrtf(2.0f)"), "sqrtf", "sqrt"),
        (kernel("struct { int width; } v = {1}; out[0] = v.widht;"), "widht", "width"),
        (kernel("goto finsh; finish: ;"), "finsh", "finish"),
        (kernel("out[1 + 1] + 2;"), "] + 2", "] += 2"),
        ("#define ID get_globl_id(0)\n" + using("ID"), "get_globl_id", "get_global_id"),
        ("\n#defnie N 1\n" + kernel(), "defnie", "define"),
        (kernel("// clcheck: ignore[unused-reslt]"), "unused-reslt", "unused-result"),
        (kernel("// clcheck: ignor[unused-result]"), "ignor", "ignore"),
    ],
)
def test_each_suggestion_is_a_quick_fix(editor, text, wrong, right):
    editor.type("a.cl", text)
    line = next(it.range.start.line + 1 for it in editor.diagnostics("a.cl"))
    assert applied(text, actions(editor, "a.cl", line)[0]) == text.replace(wrong, right)


def test_a_misspelt_kernel_is_mended_in_the_host(editor):
    editor.project.write({"a.cl": BLUR % "blur", "clcheck.toml": ""})
    host = PYTHON_HOST.replace('"a.cl"', repr(str(editor.folder / "a.cl")))
    host += "program.blurr(queue, (16,), None, out)\n"
    assert (6, "unknown-kernel") in found(editor, "h.py", host)
    assert applied(host, actions(editor, "h.py", 6)[0]) == host.replace("blurr", "blur")


def test_launch_findings_follow_edits_of_the_kernel_and_of_its_host(editor):
    host = C_HOST % ("blur", "clEnqueueNDRangeKernel")
    longer = BLUR.replace("*out", "*out, int n").replace("= 1", "= n") % "blur"
    editor.project.write({"a.cl": BLUR % "blur", "h.c": host, "clcheck.toml": ""})
    assert found(editor, "h.c", host) == []
    assert found(editor, "a.cl", longer) == [(1, "missing-argument")]
    assert found(editor, "h.c") == [(6, "missing-argument")]
    second = "&out); int n = 1; clSetKernelArg(k, 1, sizeof(int), &n);"
    assert found(editor, "h.c", host.replace("&out);", second)) == []
    assert found(editor, "a.cl") == []
    assert "| `out` | write |" in hover(editor, "h.c", host, "blur")


def test_a_configured_recording_gives_its_macros_and_launches(editor, project, save):
    text = "kernel void k(global int *out, int n) { out[get_global_id(0)] = n * SCALE; }\n"
    project.write({"k.cl": text, "clcheck.toml": 'recordings = ["run.json"]'})
    save(text, options="-D SCALE=2", scalar_size=8)
    editor.folder = project.folder
    assert found(editor, "k.cl", "\n" + text) == [(2, "argument-mismatch")]
    assert "#define SCALE 2" in hover(editor, "k.cl", "\n" + text, "SCALE")


def test_hover_shows_a_kernels_contract_and_a_buffers_part_of_it(editor):
    text = """kernel void shift(global const int *in, global int *out, int n) {
        for (int i = 0; i < n; i++) out[i] = in[i + 1]; }"""
    editor.type("a.cl", text)
    whole, part = (hover(editor, "a.cl", text, word) for word in ("shift", "in, "))
    assert "| `out` | write | `n` |" in whole
    assert "| `in` | read | `n + 1` |" in part and "`out`" not in part


def test_a_rename_counts_utf16_units_in_a_file_that_is_not_open(editor):
    header = "\ufeff/*😀*/ int g(void);\r\n"
    text = '#include "h.h"\nint g(void) { return 1; }\n' + using("g()")
    editor.project.write({"h.h": header, "a.cl": text, "clcheck.toml": ""})
    editor.type("a.cl", text)
    document = lsp.TextDocumentIdentifier(editor.uri("a.cl"))
    edit = editor.ask(lsp.TEXT_DOCUMENT_RENAME, lsp.RenameParams(document, lsp.Position(1, 4), "f"))
    (change,) = edit.changes[editor.uri("h.h")]
    assert change.range == lsp.Range(lsp.Position(0, 11), lsp.Position(0, 12))


def test_a_worker_that_dies_is_reported_and_replaced(project):
    async def check():
        worker, overlay = Worker(), {"a.cl": using("oops")}
        worker.start().kill()
        with pytest.raises(WorkerFailure, match="ended with status"):
            await worker.call(overlay, "check_again", "a.cl", False)
        checked = await worker.call(overlay, "check_again", "a.cl", False)
        worker.stop()
        return [finding.rule for finding in checked.result.findings]

    assert asyncio.run(check()) == ["undeclared-name"]


HOVERED = f"""
#define TILE (4 * 4)
enum mode {{ FAST = 3 }};
typedef struct {{ char tag; float4 place; }} item;
static float twice(float value) {{ return 2 * value; }}
kernel void k(global item *items, global int *out) {{
    local float tile[TILE];
    items[get_global_id(0)].place.x = twice(sqrt(2.0f)) + FAST;
    {SLIP}
    tile;  // clcheck: ignore[empty-body]
}}
"""


@pytest.mark.parametrize(
    "word, said",
    [
        ("TILE", "#define TILE (4 * 4)"),
        ("FAST", "FAST = 3"),
        ("item *", "| 1 | 15 | *padding* |"),
        ("items", "__global item *items"),
        ("place", "At offset 16"),
        ("twice", "float twice(float value)"),
        ("sqrt", "float sqrt(float)"),
        ("tile", "__local float tile[16]"),
        ("float4", "16 bytes, aligned to 16"),
        ("+ 1", f"**{WARNING}**"),
        ("empty-body", "**empty-body**"),
    ],
)
def test_hover(editor, word, said):
    editor.type("a.cl", HOVERED)
    assert said in hover(editor, "a.cl", HOVERED, word)


def test_hover_answers_anywhere_in_broken_text(editor):
    text = HOVERED.replace("float4 place", "oops place").replace("value)", "value") + "#if"
    editor.type("a.cl", text)
    answers = [hover(editor, "a.cl", text[:end], text[end - 1]) for end in range(1, len(text), 3)]
    assert any(answers)


DIVERGENT = kernel("if (get_local_id(0)) barrier(CLK_LOCAL_MEM_FENCE);")


def test_a_quick_check_keeps_the_analyses_findings_on_their_new_lines(project):
    checker = Checker()

    def check(text, last=None):
        checker.overlay["a.cl"] = text
        checked = checker.check("a.cl", last)
        return checked, [(item.span.line, item.rule) for item in checked.result.findings]

    last, _ = check(DIVERGENT)
    edited = (
        kernel(SLIP, "slip") + DIVERGENT + DIVERGENT.replace(" k(", " new(").replace("(0)", "(1)")
    )
    assert check(kernel(SLIP, "slip") + DIVERGENT, last)[1] == [
        (2, WARNING),
        (5, "divergent-barrier"),
    ]
    assert check(DIVERGENT.replace("get_local_id(0)", "1"), last)[1] == []
    assert check(edited, last)[1] == [(2, WARNING)]
    assert [line for line, _ in check(edited)[1]] == [2, 5, 8]


def test_a_long_file_gets_its_full_check_in_the_end(editor):
    text = generated_program(3000, 30)
    assert found(editor, "a.cl", text) == []
    first = found(editor, "a.cl", DIVERGENT + text)
    assert (first or found(editor, "a.cl")) == [(2, "divergent-barrier")]


def test_the_benchmark_runs():
    assert generated_program().count("\n") == 1000
    assert len(time_edits(generated_program(60, 2), edits=2)) == 2
    assert len(time_requests(generated_program(60, 2), None, CLCHECK, samples=1)) == 4

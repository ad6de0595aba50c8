"""Kernels in a host's strings. Each `oops` must be reported at its own line and column."""

import re

import pytest

from clcheck.host.python import read
from clcheck.project.embedded import embedded_kernels, template_file

HEAD = "kernel void k(global float *a)"

PYTHON = {
    "triple quotes": f'S = """\n{HEAD} {{\n    a[0] = oops;\n}}"""',
    "escapes": f'S = "{HEAD} {{\\n\\t printf(\\"\\\\n\\");\\x20a[0] = oops;\\n}}"',
    "raw": f'S = r"""{HEAD} {{\nprintf("\\n"); a[0] = oops; }}"""',
    "bytes": f"S = b'{HEAD} {{ a[0] = oops; }}'",
    "continued line": f'S = """\\\n{HEAD} {{ \\\n  a[0] = oops; }}"""',
    "adjacent": f'S = ("{HEAD} {{"  # "not this"\n     \'a[0] = oops;\'\n     "}}")',
    "wide letters": f'é = "é😀"; S = "/* é😀 */ {HEAD} {{ a[0] = oops; }}"',
    "form feed": f'\f\nS = "{HEAD} {{ a[0] = oops; }}"',
    "named preamble": f'P = "#define N 4\\n"\nS = P + "{HEAD} {{ a[N] = oops; }}"',
    "appended": f'def f():\n  s = "{HEAD} {{"\n  s += "a[0] = oops;"\n  s += "}}"\n  return s',
    "joined": f'S = "\\n".join(["#define N 4", "{HEAD} {{", "a[N] = oops;", "}}"])',
    "argument": f'cl.Program(ctx, textwrap.dedent("""\n  {HEAD} {{ a[0] = oops; }}""")).build()',
    "attribute": f'class A:\n  P = "#define N 4\\n"\n  def f(self):\n    return self.P + "{HEAD} {{ a[N] = oops; }}"',  # noqa: E501
    "dictionary": f'K = {{"k": "{HEAD} {{ a[0] = oops; }}"}}',
    "percent": f'S = "{HEAD} {{ a[%(n)d %% 4] = %(x)ff + oops; }}" % d',
    "positional": f'S = "{HEAD} {{ a[%d] = %d.0f + oops; }}" % (1, 2)',
    "filled elsewhere": 'S = "kernel void k(global %(t)s *a) { a[%(n)d] = oops; }"',
    "format": 'S = "kernel void {name}(global {t}4 *a) {{ a[{0}] = oops; }}".format(1, **d)',
    "f-string": 'S = f"""kernel void k(global {d["t"]} *a) {{\n a[{n + 1:d}] = oops; }}"""',
    "template": f'S = Template("{HEAD} {{ a[$n] = ${{x}} + oops; }}").substitute(d)',
    "mako": f'S = """{HEAD} {{ local float t[${{n * 2}}]; a[0] = oops; }}"""',
    "jinja": f'S = "{HEAD} {{ a[{{{{ n }}}}] = oops; }}"',
    "replace": f'S = "{HEAD} {{ a[SIZE] = oops; }}".replace("SIZE", str(n))',
    "computed piece": f'S = "{HEAD} {{ a[" + str(n) + "] = oops; }}"',
    "in a define": f'S = f"""#define N {{n}}\n{HEAD} {{{{ float t[N]; a[N] = oops; }}}}"""',
    "modulo": f'S = "{HEAD} {{ int d = 2, n = 5 %d %4u; printf(\\"%d\\", n); a[n] = oops; }}"',
    "initializer": f'S = "{HEAD} {{ int n = 1; int t[1] = {{n}}; a[t[0]] = oops; }}"',
    "two kernels": f'A = "{HEAD} {{ a[0] = oops; }}"\nB = "{HEAD} {{ a[1] = oops; }}"',
    "a branch": f'if x:\n  S = "{HEAD} {{ a[0] = oops; }}"\nelse:\n  S = "{HEAD} {{ oops; }}"',
}
C = {
    "raw": f'auto s = R"(\n{HEAD} {{\n  a[0] = oops;\n}})";',
    "fenced": f'auto s = u8R"cl({HEAD} {{ printf(")"); a[0] = oops; }})cl";',
    "adjacent": f'char q = \'"\'; // "\nchar *s = "{HEAD} {{\\n" /* x */\n"\\ta[0] = oops;\\n" "}}";',  # noqa: E501
    "continued": f'char *s = "{HEAD} {{\\n\\\n  a[0] = oops;\\n\\\n}}";',
    "in a macro": f'#define S \\\n "{HEAD} {{" \\\n " a[0] = oops; }}"\n',
    "lines": f'const char *s[] = {{\n"{HEAD} {{\\n",\n"a[0] = oops;\\n",\n"}}\\n"}};',
    "added": f'std::string s = "{HEAD} {{";\ns += "a[" + std::to_string(n) + "] = oops;";\ns += "}}";',  # noqa: E501
    "conversions": 'char *s = "kernel void k(global %s%s *a) { a[0] = oops; }";',
    "in a define": f'char *s = "#define N %zu\\n{HEAD} {{ a[N] = oops; }}";',
    "fenced words": 'char *s = "kernel void k(global .TYPE. *a) { a[@N@ + $M$] = oops; }";',
    "sprintf": f'sprintf(s, "{HEAD} {{ a[%d] = oops; }}", n);',
    "stringified": f"#define STR(...) #__VA_ARGS__\nchar *s = STR(\n{HEAD} {{\n a[0] = oops;\n}});",
}  # fmt: skip
HOSTS = [
    pytest.param(name, text, id=f"{name} {title}")
    for name, table in (("host.py", PYTHON), ("host.cpp", C))
    for title, text in table.items()
]


def places(project, *arguments):
    findings = project.json(*arguments, "--select", "syntax,language")["findings"]
    return [(f["rule"], f["line"], f["column"], f["end_column"]) for f in findings]


def oops_in(text):
    return [
        ("undeclared-name", number, match.start() + 1, match.end() + 1)
        for number, line in enumerate(text.split("\n"), 1)
        for match in re.finditer("oops", line)
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("name, text", HOSTS)
def test_findings_stand_at_the_hosts_line_and_column(project, name, text, newline):
    project.write({name: text.replace("\n", newline)})
    assert places(project, name) == oops_in(text)
    project.write({name: text.replace("oops", "a[1] = 2").replace("+ a[1] = ", "+ ")})
    assert places(project, name) == []


@pytest.mark.parametrize(
    "around",
    [
        "#define SOURCE(x) x\nSOURCE(\n%s\n)\n",
        "MSTRINGIFY(\n\\n#define ONE 1\n\\n\n%s\n)\n",
        "// Licence\nMSTRINGIFY(\n%s\n);\n",
        "#ifndef K\n#define K\nstatic const char *const k = KERNEL_TO_STRING(\n%s\n);\n#endif\n",
    ],
)
def test_a_kernel_file_may_be_the_argument_of_a_stringifying_macro(project, around):
    text = around % f'{HEAD} {{ printf("a\\n"); a[0] = oops; }}'
    assert places(project.write({"k.cl": text})) == oops_in(text)


def test_a_directive_in_a_stringified_argument_starts_with_an_escape(project):
    code = f"\n\\n#define ONE 1\n\\n\n{HEAD} {{ a[ONE] = get_global_id(0); }}\n"
    text = f"#include <CL/cl.h>\n#define STR(x) #x\nconst char *source = STR({code});"
    assert project.write({"host.cpp": text}).found("host.cpp") == ["host.cpp:6 data-race"]


def test_a_generated_copy_of_a_kernel_file_repeats_no_finding(project):
    source = "kernel void k(global int *p) { p[0] = get_global_id(0); }"
    host = f'#include <CL/cl.h>\nconst char *source = "{source}";'
    project.write({"scan.cl": source, "scan_kernels.cpp": host, "other.cpp": host})
    assert [line.partition(":")[0] for line in project.found()] == ["other.cpp", "scan.cl"]


def test_nor_does_a_copy_without_spaces_when_a_message_cuts_its_code_short(project):
    index = " + ".join(["2 * first_of_all"] * 6)
    source = f"""kernel void k(global int *p, int n) {{ int first_of_all = get_global_id(0);
        if (first_of_all < n) p[{index} - 1] = 0; }}""".replace("\n", "")
    copy = source.replace(" + ", "+").replace(" * ", "*")
    project.write({"scan.cl": source, "scan_cl.cpp": f'#include <CL/cl.h>\nchar *s = "{copy}";'})
    assert project.found("scan_cl.cpp") != []
    assert [line.partition(":")[0] for line in project.found()] == ["scan.cl"]


def test_a_wrapped_file_is_unwrapped_wherever_it_is_used(project):
    text = f'// Licence\nR"(\n{HEAD} {{ a[N] = oops; }}\n)"\n// )"\nR"(void f() {{ oops; }})"\n'
    project.write({"k.opencl": text, "common.h": 'R"(\n#define N 1\n)"'})
    project.write({"clcheck.toml": "prepend = 'common.h'"})
    assert places(project)[0] == oops_in(text)[0]
    assert project.checked("common.h") == ["k.opencl"]


@pytest.mark.parametrize(
    "text, reason",
    [
        (f'S = """{HEAD} {{\n% for i in x:\n a[0] = 1;\n% endfor\n}}"""', "makes code as the host"),
        (f'S = """{HEAD} {{\n%(body)s\n}}""" % d', "`body` stands for statements"),
        ('S = "kernel void k(${args}) { }"', "`args` stands for parameters"),
        (f'S = "{HEAD} {{ a[0] = 1 ${{op}} 2; }}"', "the template is not OpenCL C"),
        (f'S = preamble() + "\\n{HEAD} {{ a[0] = helper(); }}"', "code that the host adds"),
        (f'P = "#define N 1"\nS = "{HEAD} {{ a[0] = N; }}"\nbuild(P, S)', "from another string"),
        ('S = "kernel void k(global real *a) { }"', "a type that the host adds"),
        (f'S = """{HEAD} {{ %s a[0] = 1; }}""" % more', "the template is not OpenCL C"),
        (f'S = "{HEAD} {{ }}" +', "cannot be read as Python"),
    ],
)
def test_what_cannot_be_understood_is_skipped_and_said(project, text, reason):
    (found,) = project.write({"host.py": text}).json("host.py")["findings"]
    assert found["rule"] == "skipped-template"
    assert reason in found["message"]


@pytest.mark.parametrize(
    "text",
    [
        f'out << "{HEAD} {{" << std::endl << "a[" << n << "] = helper();" << "}}";',
        f'char *s[] = {{common, "{HEAD} {{ a[0] = helper(); }}"}};',
        f'char *pieces[] = {{"{HEAD} {{ a[0] =", "; }}"}};',
        f"char *s = X({HEAD} {{ a[0] = N; }});\n#define N 1\n#define S(x) #x\n#define X(x) S(x)",
    ],
)
def test_c_code_that_may_be_a_part_is_skipped_and_said(project, text):
    assert project.write({"host.cpp": text}).found("host.cpp") == ["host.cpp:1 skipped-template"]


def test_a_cast_in_the_manner_of_cpp_is_wrong_for_every_type(project):
    project.write({"a.cl": "kernel void k(global ${T} *a) {\n a[0] = ${T}(1); }"})
    [found] = project.json()["findings"]
    assert (found["line"], found["severity"]) == (2, "error")
    project.write({"a.cl": "typedef int T;\nkernel void k(global T *a) { a[0] = T(1); }"})
    [found] = project.json()["findings"]
    assert "has no cast of the form `T(...)`" in found["message"]


def test_a_placeholder_for_a_header_is_no_missing_file(project):
    project.write({"host.py": f'S = """#include "%s"\n{HEAD} {{ a[0] = helper(); }}"""'})
    assert project.found("host.py") == ["host.py:2 skipped-template"]


@pytest.mark.parametrize("mark", ["${T}", "%(T)s", "%s ", "@T@"])
def test_a_kernel_file_can_be_a_template(project, mark):
    text = f"kernel void k(global {mark} *a) {{\n a[0] = ({mark})1 + oops; }}"
    project.write({"a.cl": text})
    assert (project.checked(), places(project)) == (["a.cl"], oops_in(text))
    project.write({"a.cl": text + "\n% for x in y:\n"})
    assert project.found() == ["a.cl:1 skipped-template"]


def test_what_only_looks_like_a_template():
    text = """// ${a} @b@
        int f(int d, int x) { printf("%(a)s"); return x%(int)d + x%(int)get_local_size(0); }"""
    assert template_file("a.cl", text, {}) is None


def test_a_list_of_programs_is_not_one(project):
    project.write({"host.c": f'char *all[] = {{"{HEAD}" "{{ }}\\n",\n"{HEAD}" "{{ }}\\n"}};'})
    assert (project.checked("host.c"), project.found("host.c")) == (["host.c:1", "host.c:2"], [])


def test_a_syntax_error_in_a_plain_string_is_one(project):
    project.write({"host.py": f'S = "{HEAD} {{ a[0] = 1 }}"'})
    assert project.found("host.py") == ["host.py:1 syntax-error"]
    project.write({"host.py": 'S = "kernel void k(global flaot *a) { }"'})
    assert project.found("host.py") == ["host.py:1 undeclared-name"]


def test_placeholders_can_be_given(project):
    project.write({"host.py": f'S = """{HEAD} {{\n%(body)s\n a[%(n)d] = oops; }}""" % d'})
    config = "placeholders = { body = 'int i;\tint j;', n = 1 }\n[[programs]]\nfiles = '*.py'"
    assert places(project.write({"clcheck.toml": config})) == [("undeclared-name", 3, 13, 17)]


def test_hosts_are_checked_only_when_named_or_configured_and_never_run(project):
    text = f'open("ran", "w")\nS = "{HEAD} {{ }}"'
    project.write({"src/host.py": text, "src/other.py": "x = 1", "a.cl": f"{HEAD} {{ }}"})
    assert project.checked() == ["a.cl"]
    project.write({"clcheck.toml": "[[programs]]\nfiles = 'src/*.py'"})
    assert project.checked() == ["a.cl", "src/host.py:2"]
    assert not (project.folder / "ran").exists()


def test_prose_and_docstrings_are_no_kernels():
    text = f'"""Use {HEAD} {{ ... }}"""\nraise Error("no kernel void function found")'
    assert embedded_kernels("a.py", text, read("a.py", text, lambda _: None).strings, {}) == []


def test_a_fix_is_made_inside_the_string(project):
    text = f'S = ("{HEAD} {{\\n"\n     "a[get_global_id(%d)] *= 0.1; }}" % n)\n'
    project.write({"host.py": text}).run("lint", "--fix", "--unsafe-fixes", "host.py")
    assert project.read("host.py") == text.replace("0.1;", "0.1f;")

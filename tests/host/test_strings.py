"""Kernels in the strings of notebooks and other languages, and templates that are filled in."""

import json

import pytest

HEAD = "kernel void k(global float *a)"
BODY = "{ a[get_global_id(0)] = oops; }"


def notebook(*cells):
    code = [{"source": text.splitlines(keepends=True), "cell_type": "code"} for text in cells]
    prose = {"cell_type": "markdown", "source": f"{HEAD} {{ prose; }}"}
    return json.dumps({"cells": [prose, *code], "metadata": {"source": "x"}}, indent=1)


HOSTS = {
    "raw.rs": f'fn f<\'a>(c: &\'a str) {{ let s = r#"{HEAD} /* " */ {BODY}"#; }}',
    "returns.rs": f'// a comment\rconst S: &str = "{HEAD}\r{BODY}";\r',
    "concat.rs": f'const S: &str = concat!("{HEAD}\\n",\n "{BODY}");',
    "format.rs": f'let s = format!("{HEAD} {{{{ a[get_global_id({{}})] = oops; }}}}", n);',
    "Added.java": f'char c = \'"\'; String s = "{HEAD} {{" +\n " a[get_global_id(" + n + ")] = oops; }}";',  # noqa: E501
    "Block.java": f'String s = """\n  {HEAD}\n  {BODY}""";',
    "Named.java": f'String P = "#define N 1\\n"; String s = P + "{HEAD} {BODY.replace("0", "N")}";',
    "verbatim.cs": f'var s = @"{HEAD} {{ printf(""\\n"");\n a[get_global_id(0)] = oops; }}";',
    "filled.cs": f'var s = $"{HEAD} {{{{ a[get_global_id({{n}})] = oops; }}}}";',
    "raw.go": f"var s = `\n{HEAD}\n{BODY}`",
    "string.ipynb": notebook("%load_ext x\nN = 0", f'S = """\n{HEAD}\n{BODY}"""', "not python!"),
    "magic.ipynb": notebook(f"%%cl_kernel\n{HEAD}\n{BODY}"),
    "returns.py": f'x = 1\rS = """\r{HEAD}\r{BODY}"""\r',
    "dead.py": f'if False:\n    S = "{HEAD} {BODY}"',
}


@pytest.mark.parametrize("name", HOSTS)
def test_a_folders_hosts_are_found_and_findings_stand_at_their_places(project, name):
    (found,) = project.write({name: HOSTS[name]}).json("--select", "syntax,language")["findings"]
    line = HOSTS[name].splitlines()[found["line"] - 1]
    assert line[found["column"] - 1 : found["end_column"] - 1] == "oops"


def test_the_second_byte_of_a_shift_jis_letter_is_no_backslash(project):
    text = f'# -*- coding: shift_jis -*-\ntitle = "表"\nS = "{HEAD} {BODY}"\n'
    project.write({"host.py": text.encode("shift_jis")})
    assert project.found() == ["host.py:3 undeclared-name"]


@pytest.mark.parametrize(
    "filling",
    [
        '"t[%(n)d]" % {"n": N}',
        '"t[%d]" % N',
        '"t[{}]".format(N)',
        '"t[{N}]".format(**globals())',
        'f"t[{N // 2 * 2:d}]"',
        'string.Template("t[$n]").substitute(n=N)',
        '"t[SIZE]".replace("SIZE", str(N))',
    ],
)
def test_known_values_are_filled_in(project, filling):
    text = f'import string\nN = 4\nS = "{HEAD} {{ float " + {filling} + "; t[4] = 1; *a = t[4]; }}"'
    assert "host.py:3 out-of-bounds" in project.write({"host.py": text}).found("host.py")


def test_configured_placeholders_win_and_a_filled_template_has_its_errors(project):
    project.write({"host.py": f'S = "{HEAD} {{ a[get_global_id(0)] = %(n)s; }}" % {{"n": 1}}'})
    assert project.found() == []
    assert project.write({"clcheck.toml": "placeholders.n = '1 1'"}).found() == [
        "host.py:1 syntax-error"
    ]


def test_no_fix_edits_a_value_that_the_host_computes(project):
    text = f'S = "{HEAD} {{ a[get_global_id(0)] *= " + str(0.1) + "; }}"\n'
    project.write({"host.py": text}).run("lint", "--fix", "--unsafe-fixes", "host.py")
    assert project.read("host.py") == text


@pytest.mark.parametrize(
    "language, line",
    [
        ("PHP-style", "<?\n# code\nw = 4\n?>"),
        ("Jinja", "{% for i in range(4) %}"),
        ("Mako", "<%!\nimport math\n%>"),
        ("ERB", "int n = <%= n %>;"),
        ("T4", "<# for (;;) { #>"),
        ("Cheetah", "#for $i in range(4)\n#end for"),
        ("Velocity", "#foreach($i in $all)"),
        ("Mustache", "{{#each all}}"),
        ("Go", "{{range .All}}"),
        ("Tempita", "{{for i in all}}\n{{endfor}}"),
        ("m4", "define(`N', 4)"),
    ],
)
def test_another_template_language_is_skipped_once_by_name(project, language, line):
    (found,) = project.write({"k.cl": f"{line}\n{HEAD} {BODY}"}).json()["findings"]
    assert (found["rule"], f"({language})" in found["message"]) == ("skipped-template", True)


def test_a_kernel_that_is_also_printed_or_follows_unknown_text_is_not_dropped(project):
    source = 'const char *s = "__kernel void k(__global int *p) { p[0] = oops; }";\n'
    project.write({"a.cpp": source + "void f() { std::cout << s; }"})
    assert project.found("a.cpp") == ["a.cpp:1 undeclared-name"]
    project.write({"a.cpp": source + "std::string f(std::string head) { return head + s; }"})
    assert project.found("a.cpp") != []

import pytest

from tests.projects import WARNING

HEAD = "kernel void k(global int *out) {\nint x = 1;\n"  # so a body starts on line 3
TAIL = "\nout[get_global_id(0)] = x;\n}\n"


@pytest.fixture
def found(project):
    def found(body, *arguments):
        project.write({"a.cl": HEAD + body.replace("RULE", WARNING) + TAIL})
        return [item.removeprefix("a.cl:") for item in project.found(*arguments)]

    return found


@pytest.mark.parametrize(
    "body",
    [
        "x + 1; // clcheck: ignore[RULE]",
        "x + 1; //clcheck:ignore[ RULE ] and why",
        "x + 1; /* clcheck: ignore[all] */",
        "x + 1; // it is meant; clcheck: ignore[RULE]",
        "// clcheck: ignore[RULE]\nx + 1;",
        "// clcheck: ignore[RULE]\r\n\r\n// more\r\nx + 1;",
        "/* clcheck: ignore[RULE]\n   since it\n   is meant */\nx + 1;",
        "/*\n * clcheck: ignore[RULE]\n */\nx + 1;",
        "x++; // clcheck: ignore-next-line[RULE]\nx + 1;",
        "// clcheck: ignore-begin[RULE]\nx + 1;\nx + 1;\n// clcheck: ignore-end",
        "x + 1;\n// clcheck: ignore-file[RULE]\nx + 1;",
    ],
)
def test_each_form_hides_its_findings_and_no_others(found, body):
    assert found(body) == []
    if "ignore-file" not in body:
        assert found(f"{body}\nx + 1;") == [f"{body.count(chr(10)) + 4} {WARNING}"]


def test_only_the_named_rules_are_hidden(found):
    assert found("x + 1; if (x); // clcheck: ignore[empty-body]") == [f"3 {WARNING}"]
    assert found("x + 1; if (x); // clcheck: ignore[empty-body, RULE]") == []


def test_a_string_is_no_comment(found):
    assert found('x + 1; printf("// clcheck: ignore[RULE]");') == [f"3 {WARNING}"]


def test_an_unused_comment_is_reported_only_if_its_rule_ran(found):
    body = "x++; // clcheck: ignore[RULE]"
    assert found(body) == ["3 unused-suppression"]
    assert found(body, "--ignore", WARNING) == []
    assert found(body + "\noops = 1;") == ["4 undeclared-name"]
    assert found("x++; // clcheck: ignore[build-warning]") == []


def test_a_comment_in_code_that_is_switched_off_is_not_unused(found):
    body = "#ifdef FAST\nx + 1; // clcheck: ignore[RULE]\n#endif"
    assert found(body) == found(body, "-DFAST") == []


@pytest.mark.parametrize(
    "comment, said",
    [
        ("ignore[unused-reslt]", "did you mean `unused-result`?"),
        ("ignore", "write `clcheck: ignore[RULE]`"),
        ("disable=x", "write `clcheck: ignore[RULE]`"),
        ("ignore-nextline[all]", "did you mean `ignore-next-line`?"),
        ("ignore-begin[all]", "close it with"),
        ("ignore-end", "open one with"),
    ],
)
def test_a_faulty_comment_hides_nothing_and_says_why(project, found, comment, said):
    assert found(f"x + 1; // clcheck: {comment}") == [f"3 {WARNING}", "3 invalid-suppression"]
    assert said in project.json()["findings"][1]["help"]


def test_a_comment_in_a_header_is_unused_only_if_no_program_needs_it(project):
    header = "static int f(int x) { return x + VALUE; } // clcheck: ignore[undeclared-name]\n"
    user = '\n#include "h.h"\n' + HEAD + "x = f(x);" + TAIL
    project.write({"h.h": f"#ifndef H\n#define H\n{header}#endif\n"})
    project.write({"a.cl": "#define VALUE oops" + user, "b.cl": "#define VALUE 1" + user})
    assert project.found() == project.found("b.cl") == []
    project.write({"a.cl": "#define VALUE 2" + user})
    assert project.found() == project.found("h.h") == ["h.h:3 unused-suppression"]


def test_comments_in_host_files(project):
    lines = ["kernel void k(global int *out) {", "int x = 1;", "x + 1;", TAIL.replace("\n", "")]
    for name, start, mark, end in (("a.py", "S = (", "#", ")"), ("a.c", "char *s =", "//", ";")):
        body = [f'"{line}\\n"' for line in lines]
        project.write({name: "\n".join([start, *body, end])})
        assert project.found(name) == [f"{name}:4 {WARNING}"]
        body[2] += f"  {mark} clcheck: ignore[{WARNING}]"
        project.write({name: "\n".join([start, *body, end])})
        assert project.found(name) == []

"""A finding in what was built is shown where that text stands in the project."""

import json
import re

import pytest

HEADER = """\
#pragma once
// Shared by all kernels.
typedef struct { int first; int second; } Pair;
#define HALF(n) \\
    ((n) / 2)
"""
KERNEL = """\
/* A comment
   of two lines. */
__kernel void k(__global int *out, int value)
{
    const size_t position = get_global_id(0);  // of this work-item
    out[position] = value * SCALE + 12345;
    out[position] + 1;
}
"""


def slip(project, text, save):
    """The path, the line and the column of the statement with no effect."""
    save(text, options="-D SCALE=2")
    result = project.json("run.json")
    (found,) = (item for item in result["findings"] if item["severity"] != "note")
    assert found["rule"] == "unused-result"
    return found["path"], found["line"], found["column"]


def stripped(text):
    return "\n".join(
        line.strip()
        for line in re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text).split("\n")
        if line.strip()
    )


@pytest.mark.parametrize(
    "built",
    [
        KERNEL,
        HEADER + KERNEL,
        "#define EXTRA 1\n" + HEADER + '#line 1 "elsewhere.cl"\n' + KERNEL + "// The end",
        stripped(HEADER + KERNEL),
        KERNEL.replace("\n", "\r\n"),
        KERNEL.replace("SCALE", "17"),
        KERNEL.replace("{\n", "{\n    const int inserted = 1; (void)inserted;\n"),
    ],
    ids=["whole", "joined", "preamble", "stripped", "CRLF", "filled in", "inserted"],
)
def test_a_kernel_file(project, save, built):
    project.write({"src/k.cl": KERNEL, "src/common.h": HEADER, "build/k.cl": KERNEL})
    assert slip(project, built, save) == ("src/k.cl", 7, 5)


@pytest.mark.parametrize(
    ("name", "host", "place"),
    [
        ("host.py", f'import pyopencl\nCODE = """\\\n{KERNEL}"""\n', (9, 5)),
        (
            "host.py",
            'CODE = f"""\\\n'
            + KERNEL.replace("{", "{{").replace("}", "}}").replace("SCALE", "{scale}")
            + '"""',
            (8, 5),
        ),
        (
            "host.c",
            "const char *code =\n"
            + "".join(f"  {json.dumps(line)}\n" for line in KERNEL.splitlines(True))
            + ";",
            (8, 8),
        ),
        ("k.opencl", f'R"(\n{KERNEL})"\n', (8, 5)),
    ],
    ids=["Python", "f-string", "C", "raw string"],
)
def test_a_string_of_a_host(project, save, name, host, place):
    project.write({name: host})
    assert slip(project, KERNEL, save) == (name, *place)


def test_a_line_directive_places_text_that_is_like_no_file(project, save):
    project.write({"generator.lua": "\n" * 60})
    assert slip(project, f'#line 40 "generator.lua"\n{KERNEL}', save) == ("generator.lua", 46, 5)


def test_text_in_no_file_is_shown_and_its_fault_is_said_once(project, save):
    project.write(
        {"other.cl": "__kernel void k(__global int *out, int value)\n{\n    *out = value;\n}\n"}
    )
    save(*(f"#define SCALE {n}\n{KERNEL}" for n in range(3)))
    said = project.run("lint", "run.json").output
    assert said.count("warning[unused-result]") == 1
    assert re.search(r"--> <generated>/k-\w+\.cl:8:5\n.*\n8 \|     out\[position\] \+ 1;", said)

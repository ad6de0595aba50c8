import random

import pytest

from clcheck.project.options import parse_options
from clcheck.project.program import Source
from clcheck.syntax.preprocessor import preprocess
from clcheck.syntax.source import SourceFiles
from clcheck.syntax.tokens import tokenize
from scripts.compare_with_clang import token_difference
from tests.helpers import expect, lint, need

EXPANSIONS = [
    ("#define A B\n#define B A\nA B", "A B"),
    ("#define F(x) x + F(x)\nF(F(1))", "1 + F(1) + F(1 + F(1))"),
    ("#define F(x) x\n#define G F\nG(1) G G\n(2)", "1 F 2"),
    ("#define F(a) a * G\n#define G(a) F(a)\nF(2)(9)", "2 * 9 * G"),
    ("#define OPEN F(\n#define F(x) <x>\nOPEN 1)", "< 1 >"),
    ('#define S(x) #x\nS( a  +b "c\\n" ) S()', r'"a +b \"c\\n\"" ""'),
    ("#define S(x) #x\n#define X(x) S(x)\n#define N 4\nS(N) X(N+N)", '"N" "4+4"'),
    ("#define P(a, b) a ## b\nP(x, 1) P(, y) P(z, ) P(,) P(<, <)", "x1 y z <<"),
    ("#define P(a, b, c) a ## b ## c\n#define xz 1\nP(x, , z)", "1"),
    ("#define V(...) f(__VA_ARGS__)\nV() V(1) V(1, (2, 3))", "f() f(1) f(1, (2, 3))"),
    ("#define V(a, rest...) f(a, ## rest)\nV(1) V(1, 2, 3)", "f(1) f(1, 2, 3)"),
    ("#define V(...) f(0 __VA_OPT__(,) __VA_ARGS__)\nV() V(1)", "f(0) f(0, 1)"),
    ("#define F (x)\nF(1)", "(x)(1)"),
    ("#define F(x) x\nF(1\n#if 1\n+ 2\n#endif\n)", "1 + 2"),
    ("#def\\\nine LO\\\nNG 1 /* a\nb */ + 2\nLONG // c \\\nd", "1 + 2"),
    ("#define A 1\n#undef A\nA", "A"),
    ("\n__LINE__\n#line 40\n__LINE__ __COUNTER__ __COUNTER__", "2 40 0 1"),
    ("#if -1 < 0u\na\n#elif 1 ? 2 : 1 / 0\nb\n#else\nc\n#endif", "b"),
    ("#if defined A || !defined(B) && 'a' == 97 && (1 << 40) > 0\na\n#endif", "a"),
    ("#if 0\n#if ) broken\n#else\n#bogus\n#endif\ndon't\n#else\nb\n#endif", "b"),
    ('#define A 1\n#pragma push_macro("A")\n#undef A\nA\n#pragma pop_macro("A")\nA', "A 1"),
]


def tokens_of(text, options="", path="test.cl"):
    stream = preprocess((Source(path, text),), parse_options(options), {}, SourceFiles())
    assert stream.findings == []
    return [token for token, _ in stream.tokens()]


@pytest.mark.parametrize(("text", "wanted"), EXPANSIONS)
def test_expansion(text, wanted, tmp_path):
    assert tokens_of(text) == tokenize(wanted)
    need("clang-19")
    (tmp_path / "a.cl").write_text(text + "\n")
    assert token_difference(str(tmp_path / "a.cl"), "", SourceFiles()) == ""


def random_macros(chance):
    """Macros that use each other in any order, cycles too, always with the right arguments."""
    arities = {name: chance.choice([None, 0, 1, 2]) for name in "ABCDE"}

    def text(words, depth):
        word = chance.choice([*words, *arities, "1", "+"])
        if arities.get(word) is not None and depth and chance.random() < 0.8:
            word += f"({', '.join(text(words, depth - 1) for _ in range(arities[word]))})"
        return word + (" " + text(words, depth) if chance.random() < 0.4 else "")

    lines = []
    for name, arity in arities.items():
        parameters = ["x", "y"][: arity or 0]
        words = parameters * 3 + [f"#{parameter}" for parameter in parameters[:1]]
        head = name if arity is None else f"{name}({', '.join(parameters)})"
        lines.append(f"#define {head} {text(words, 1)}")
    return "\n".join([*lines, text([], 2), ";", *(f"#undef {name}" for name in arities), ""])


def test_random_macros_expand_as_in_clang(tmp_path):
    need("clang-19")
    chance = random.Random(0)
    (tmp_path / "a.cl").write_text("".join(random_macros(chance) for _ in range(400)))
    assert token_difference(str(tmp_path / "a.cl"), "", SourceFiles()) == ""


def test_options_define_macros_in_order():
    assert tokens_of("A B F(2)", "-DA -DB=2 -UB -DF(x)=x+1") == tokenize("1 B 2 + 1")


def test_includes(tmp_path):
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/once.h").write_text("#pragma once\nonce\n")
    (tmp_path / "near.h").write_text('near\n#include "inc/once.h"\n')
    text = '#define S(x) #x\n#include S(near.h)\n#include <once.h>\n#include "near.h"'
    found = tokens_of(text, f"-I{tmp_path}/inc", str(tmp_path / "a.cl"))
    assert found == ["near", "once", "near"]


def test_pragma_operator():
    assert tokens_of('_Pragma("unroll 4") x') == ["#pragma unroll 4", "x"]


@pytest.mark.parametrize(
    "text",
    [
        "#if 1 // expect: bad-directive",
        "#endif // expect: bad-directive",
        "#if 1 + // expect: bad-directive\n#endif",
        "#if 1 / 0 // expect: bad-directive\n#endif",
        "#if 1\n#else\n#else // expect: bad-directive\n#endif",
        "#defien A // expect: bad-directive",
        "#define F(x, x) // expect: bad-macro",
        "#define F(x) #y // expect: bad-macro",
        "#define F(x) x\nconstant int a = F(1, 2); // expect: bad-macro",
        "#define A 1\n#define A 2 // expect: macro-redefined",
        "#error stop // expect: error-directive",
        "#warning careful // expect: warning-directive",
        "/* never closed // expect: syntax-error",
    ],
)
def test_faults(text):
    expect(text)


def test_a_finding_in_a_macro_names_the_use_and_the_body():
    (found,) = lint("#define GET(v) \\\n  (v).q\nfloat f(float2 p) {\n\treturn GET(p);\n}")
    assert (found.span.line, found.span.column, found.span.end_column) == (4, 9, 15)
    assert [(note.span.line, note.span.column) for note in found.notes] == [(2, 7)]


def test_a_finding_in_an_argument_is_at_the_argument():
    (found,) = lint("#define ID(v) v\nfloat f(float2 p) { return ID(\n  p.q); }")
    assert (found.span.line, found.span.column) == (3, 5)


def test_line_directives_do_not_move_findings():
    expect('#line 900 "other.cl"\nint x; // expect: program-scope-variable')

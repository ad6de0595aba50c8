import pytest

from clcheck.host.structs.abis import ABIS
from clcheck.host.structs.headers import read_headers
from clcheck.project.program import Options
from scripts import compare_layouts as fuzz
from tests.helpers import need


@pytest.fixture
def compilers():
    need(fuzz.CLANG)
    need("gcc")
    need("g++")


@pytest.fixture
def read(tmp_path):
    def read(text, abi="linux-64", name="host.hpp", options=None):
        path = tmp_path / name
        path.write_text(text)
        return read_headers((str(path),), options or Options(), (abi,))

    return read


@pytest.fixture
def shape(read):
    def shape(text, abi="linux-64", **more):
        return {host.name: host.shape for host in read(text, abi, **more).declared[abi].types}["S"]

    return shape


def figures(shape):
    return shape.size, {member.name: member.offset for member in shape.members}


@pytest.mark.usefixtures("compilers")
def test_random_structs_are_laid_out_as_compilers_do(tmp_path):
    found = fuzz.host_disagreements(200, 7, tmp_path)
    assert len(found) == 6
    assert not any(found.values()), found


@pytest.mark.usefixtures("compilers")
def test_random_scopes_and_conditions_are_laid_out_as_gcc_does_or_not_at_all(tmp_path):
    found = fuzz.forms_disagreements(60, 3, tmp_path)
    assert len(found) == 4
    assert all(not wrong and 35 < given < 60 for wrong, given in found.values()), found


@pytest.mark.usefixtures("compilers")
def test_the_compilers_refute_a_wrong_layout(shape, tmp_path):
    text = "typedef struct { int a; long long b; } S;\n"
    source = text + fuzz.assertions("S", shape(text, "linux-64"))
    for compiler in fuzz.COMPILERS["linux-32"]:
        assert fuzz.refuted([*compiler, "-x", "c"], source, tmp_path) == ["S"]


CPLUSPLUS = [
    "namespace a { namespace b { struct S { char c; std::uint64_t n; }; } }",
    'extern "C" { typedef struct { char c; ::uint32_t n; } S; }',
    "class S { public: S() : c{0}, n(1) {} ~S(); char c; int get() const { return n; } int n; };",
    "struct S final { char c = 'x'; double n{1.5}; static int count; bool operator<(S) const; };",
    "struct S { static constexpr int N = 3; char c[N * 2]; alignas(16) int n; };",
    "constexpr unsigned N = 1u << 2; const int M = N + 1; struct alignas(32) S { short c[M]; };",
    "using real = double; using row = real[3]; struct S { char c; row n; };",
    "enum class E : uint8_t { A, B }; enum F : short; struct S { E e; F f; char c[(int)E::B]; };",
    "struct I { char c; double d; }; struct S { I i[2]; struct I j; I *p; };",
    "struct S { void (*f)(int, struct X *); char c; int (*rows)[4]; union { int i; char d; }; };",
    "typedef struct T S; struct T { S *next; char c; };",
    "struct S { char c; [[maybe_unused]] long n; alignas(double) char d; };",
    "template <class T> T f(T x) { return x; } inline int g() { return 1; } struct S { int n; };",
    "struct S { template <class T> void f(T) {} char c; auto g() -> int { return 1; } long n; };",
    "#pragma pack(2)\nstruct T { int n; };\n#pragma pack()\nstruct S { char c; T t; int n; };",
    "#pragma pack(push, a, 1)\n#pragma pack(push, 4)\n#pragma pack(pop, a)\n"
    "struct S { char c; double n; };",
    '_Pragma("pack(push, 1)") struct S { char c; int n; }; _Pragma("pack(pop)")',
    "#ifdef _WIN32\ntypedef short W;\n#else\ntypedef long W;\n#endif\nstruct S { char c; W w; };",
    "struct S { char c[sizeof(long) + 010]; int n[-7 / 2 + 5]; };",
    "struct AABB { AABB(); float lo; }; struct S { AABB box; char c; };",
    "struct S { char c; int operator()(int) const; int &operator[](int); int n; };",
    "struct S { char c; unsigned a : 3, b : 30; short : 0; char d; long long e : 2; char f; };",
    "struct S { char c; int : 0; char d; char e : 7, f : 2; int : 5; short g; };",
    "struct O { struct I; }; struct O::I { double d; }; struct S { char c; O::I i; };",
    "struct I { double d; }; struct S { struct I { char c; }; I i; char c; };",
    "namespace p { using R = short; } namespace q = p; struct S { char c; q::R r; };",
    "struct B { using R = short; }; struct D : B {}; struct S { char c; D::R r; };",
    "struct S { char c[~0u / 0x40000000]; char d[-1 < 1u ? 1 : 2]; };",
    "enum Wide { W = 1ull << 40 }; struct S { char c; Wide w; };",
]


@pytest.mark.usefixtures("compilers")
@pytest.mark.parametrize("abi", ABIS)
def test_plain_structs_in_cplusplus_are_laid_out_as_clang_does(shape, tmp_path, abi):
    source = "#include <stdint.h>\nnamespace std { using ::uint64_t; }\n"
    for number, text in enumerate(CPLUSPLUS):
        found = shape(text, abi)
        assert not isinstance(found, str), (text, found)
        checks = fuzz.assertions("a::b::S" if "namespace b" in text else "S", found)
        checks = checks.replace("wrong:S", f"wrong:{number}").replace("wrong:a::", "wrong:a ")
        source += f"namespace n{number} {{\n{text}\n{checks}}}\n"
    compiler = [*fuzz.COMPILERS[abi][-1], "-x", "c++", "-std=c++17"]
    assert fuzz.refuted(compiler, source, tmp_path) == []


def test_std_array(shape):
    text = "struct S { std::array<float, 3> a; std::array<std::array<char, 2>, 3> b; int n; };"
    assert figures(shape(text)) == (24, {"a": 0, "b": 12, "n": 20})


def test_msvc_spellings(shape):
    text = """__pragma(pack(push, 1)) struct T { char c; __int64 n; }; __pragma(pack(pop))
    __declspec(align(16)) struct S { T t; unsigned __int32 n; };"""
    assert figures(shape(text, "windows-64")) == (16, {"t": 0, "n": 12})


def test_cplusplus_keywords_are_names_in_c(shape):
    text = "struct S { int class; int private; int template, new; };"
    assert figures(shape(text, name="host.h"))[0] == 16


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("struct B { int b; }; struct S : public B { int n; };", "base class"),
        ("struct S { virtual ~S(); int n; };", "virtual"),
        ("template <typename T> struct S { T n; };", "template"),
        ("struct S { std::vector<int> v; };", "`std::vector<...>` is a template"),
        ("struct S { glm::vec3 p; };", "`glm::vec3` is not declared"),
        ("struct __attribute__((packed)) S { char c; unsigned flag : 31; };", "bit-field"),
        ("struct E {}; struct S { [[no_unique_address]] E e; int n; };", "no_unique_address"),
        ("enum E { A = ELSEWHERE }; struct S { E e; };", "`ELSEWHERE` is not known"),
        ("typedef int R; namespace n { using glm::R; struct S { R r; }; }", "`glm::R`"),
        ("typedef int R; struct O : B { struct S { R r; }; };", "base class"),
        ("typedef int R; namespace n { typedef ODD(1) x R; struct S { R r; }; }", "`ODD`"),
        ("const int N = 1; namespace n { const int N = f(); struct S { int v[N]; }; }", "`N`"),
        ("struct alignas(32) S; struct S { int n; };", "earlier declaration"),
        ("struct S { float w[2] __attribute__((vector_size(8))); };", "only on a scalar"),
        ("PACK_BEGIN struct T { int n; }; struct S { char c; int n; };", "PACK_BEGIN"),
        ("#define P 1\n#pragma pack(push, P)\nstruct S { char c; int n; };", "compilers differ"),
        ("struct S { int n[COUNT]; };", "`COUNT` is not known"),
        ("struct S { int n[1 / 0]; };", "not an integer constant"),
        ("struct S { char c; ALIGN(16) int n; };", "`ALIGN` may be an unknown macro"),
        ("struct S { char c; int n ALIGN(16); };", "`ALIGN` may be an unknown macro"),
        ("struct S { COMMON_FIELDS; int n; };", "COMMON_FIELDS"),
        ("struct S { char c; int n; } PACKED;", "`PACKED` may be an unknown macro"),
        ("struct PACKED S { char c; int n; };", "`PACKED` may be an unknown macro"),
        ("struct ALIGN(16) S { int n; };", "`ALIGN` may be an unknown macro"),
        ("ALIGN(16) struct S { int n; };", "`ALIGN` may be an unknown macro"),
        ("typedef struct { char c; int n; } PACKED S;", "unknown macro"),
        ("typedef struct { char c; int n; } S PACKED;", "unknown macro"),
        ("typedef struct { int n; } S ALIGN(16);", "unknown macro"),
        ("typedef ALIGN(16) struct { int n; } S;", "unknown macro"),
        ("struct T : B {}; struct S { T t; };", "needs `T`"),
    ],
)
def test_what_cannot_be_laid_out_is_said(shape, text, why):
    assert why in shape(text)


def test_a_skipped_declaration_costs_no_other(shape):
    text = """BEGIN_DECLS
    struct Bad : Base { std::map<int, float> m; };
    API_EXPORT int run(Bad *bad, FILE *log);
    struct S { FILE *log; Bad *bad; int n; };
    END_DECLS"""
    assert figures(shape(text)) == (24, {"log": 0, "bad": 8, "n": 16})


def test_only_the_projects_own_missing_headers_are_mentioned(read):
    text = '#include <vector>\n#include <CL/cl.h>\n#include "CL/cl.h"\n#include "sizes.h"\n'
    assert [span.line for span in read(text).doubts] == [4]


def test_options_and_later_edits_count(shape, tmp_path):
    (tmp_path / "inc").mkdir()
    options = Options((("N", "3"),), (str(tmp_path / "inc"),))
    text = '#include "real.h"\nstruct S { real v[N]; };'
    for real, size in (("float", 12), ("double", 24)):
        (tmp_path / "inc" / "real.h").write_text(f"typedef {real} real;")
        assert shape(text, options=options).size == size


def test_no_damage_to_a_header_crashes_the_reader(read):
    import random

    dice = random.Random(3)
    words = " ".join(text for text in CPLUSPLUS if "#" not in text).replace(";", " ;").split()
    read_some = 0
    for _ in range(300):
        start = dice.randrange(len(words))
        part = words[start : start + 40]
        for _ in range(3):
            part[dice.randrange(len(part))] = dice.choice([*words, "", "{", "}", "(", ",", "<"])
        read_some += bool(
            read(" ".join(part) + " " * dice.randrange(99)).declared["linux-64"].types
        )
    assert read_some > 100

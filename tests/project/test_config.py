import pytest

from clcheck.engine.planner import make_plan
from clcheck.project.launches import Launch
from clcheck.project.settings import Request
from tests.projects import SLIP, WARNING, kernel, using


def only_program(project, config):
    project.write({"clcheck.toml": config, "a.cl": kernel()})
    (program,) = make_plan(["."], Request()).programs
    return program


@pytest.mark.parametrize(
    "name, head",
    [("clcheck.toml", ""), (".clcheck.toml", ""), ("pyproject.toml", "[tool.clcheck]\n")],
)
def test_each_file_name_is_read(project, name, head):
    project.write({"k/a.cl": using("TILE")})
    assert project.found() == ["k/a.cl:2 undefined-macro"]
    project.write({name: head + "defines = { TILE = 16 }"})
    assert project.found() == []
    assert project.found("--isolated") == ["k/a.cl:2 undefined-macro"]


@pytest.mark.parametrize(
    "text",
    [
        "[tool]\nclcheck.defines = ['TILE']",
        "[ tool . clcheck ]\ndefines = ['TILE']",
        "[tool.'clcheck']\ndefines = ['TILE']",
        "tool = { clcheck = { defines = ['TILE'] } }",
    ],
)
def test_every_spelling_of_the_table_in_pyproject(project, text):
    assert project.write({"pyproject.toml": text, "a.cl": using("TILE")}).found() == []


@pytest.mark.parametrize("text", ["not TOML", "[project]\ndependencies = ['clcheck']"])
def test_a_pyproject_that_is_not_ours_is_passed_over(project, text):
    files = {"clcheck.toml": "defines = ['TILE']", "k/pyproject.toml": text}
    assert project.write(files | {"k/a.cl": using("TILE")}).found() == []


def test_the_nearest_file_wins_and_nothing_is_merged(project):
    project.write(
        {
            "clcheck.toml": f"defines = ['A']\nignore = ['{WARNING}']",
            "a.cl": using("A") + kernel(SLIP, "slip"),
            "sub/clcheck.toml": "defines = ['B']",
            "sub/b.cl": using("A + B") + kernel(SLIP, "slip"),
        }
    )
    assert project.found() == ["sub/b.cl:2 undefined-macro", f"sub/b.cl:5 {WARNING}"]
    project.write({"sub/clcheck.toml": "extend = '../clcheck.toml'\ndefines = ['B']"})
    assert project.found() == []


def test_paths_are_relative_to_the_file_wherever_the_run_starts(project, monkeypatch):
    project.write(
        {
            "clcheck.toml": "include-dirs = ['inc']\noptions = '-I other'\nprepend = 'first.h'",
            "inc/a.h": "#define A 1",
            "other/b.h": "#define B 1",
            "first.h": "#define C 1",
            "deep/k/a.cl": '#include "a.h"\n#include "b.h"\n' + using("A + B + C + oops"),
        }
    )
    monkeypatch.chdir("deep/k")
    assert project.found() == ["a.cl:4 undeclared-name"]


def test_layers_apply_in_order_with_the_flags_last(project):
    config = """
        defines = { A = 1, B = 1, C = 1, D = 1 }
        variants.v.defines = { C = 3, D = 3 }
        [[programs]]
        files = "a.cl"
        defines = { B = 2, C = 2, D = 2 }
    """
    source = "#if A != 1 || B != 2 || C != 3 || D != 4\n#error wrong\n#endif\n" + kernel()
    project.write({"clcheck.toml": config, "a.cl": source})
    assert project.found("-DD=4") == []
    assert project.found() == ["a.cl:2 error-directive"]


def test_every_program_key_reaches_the_program(project):
    project.write({"host.h": "", "inc/x.h": ""})
    program = only_program(
        project,
        """
        std = 2.0
        defines = { N = 4, ON = true, OFF = false, R = 0.5, "F(x)" = "x" }
        undefines = "GONE"
        include-dirs = "inc"
        options = "-cl-mad-enable -D O=1"
        targets = ["NVIDIA", "amd"]
        requires = "fp64"
        host-headers = "*.h"
        local-size = [16, 16]
        num-groups = 4
        kernels.k.sub-group-size = 32
        kernels.k.local-size = "64,1"
        """,
    )
    defines = {"N": "4", "ON": "1", "OFF": None, "R": "0.5", "F(x)": "x", "GONE": None, "O": "1"}
    assert dict(program.options.defines) == defines
    assert program.options[1:4] == (("inc",), "CL2.0", ("-cl-mad-enable",))
    assert (program.targets, program.requires) == (("nvidia", "amd"), ("fp64",))
    assert program.host_headers == ("host.h",)
    assert program.launch("k") == Launch((64, 1), (4,), sub_group_size=32)
    assert program.launch("other") == Launch((16, 16), (4,))


def test_variants_multiply_programs_and_share_findings(project):
    config = """
        variants.single.defines = { real = "float" }
        variants.whole.defines = { real = "int" }
        [[programs]]
        files = "b.cl"
        variants = ["whole"]
        [[programs]]
        files = "c.cl"
        variants = []
    """
    source = kernel("real r = 1;\nout[get_global_id(0)] = (r % 2);\noops = 1;")
    project.write({"clcheck.toml": config, "a.cl": source, "b.cl": kernel(), "c.cl": kernel()})
    assert project.checked() == ["a.cl [single]", "a.cl [whole]", "b.cl [whole]", "c.cl"]
    found = [(f["line"], f["variants"]) for f in project.json()["findings"]]
    assert found == [(3, ["single"]), (4, ["single", "whole"])]
    assert project.checked("--variant", "single") == ["a.cl [single]", "c.cl"]
    assert "did you mean `single`?" in project.error("--variant", "singel")


def test_joined_sources_keep_their_own_places(project):
    project.write(
        {
            "clcheck.toml": "[[programs]]\nname = 'all'\nsources = 'k/{z,part*}.cl'",
            "k/z.cl": "typedef int real; // no final newline",
            "k/part1.cl": "real one(void) { return oops; }\n",
            "k/part2.cl": using("one() + nope"),
        }
    )
    assert project.checked() == project.checked("k/part1.cl") == ["all"]
    assert project.found() == ["k/part1.cl:1 undeclared-name", "k/part2.cl:2 undeclared-name"]


def test_strip_includes(project):
    config = "prepend = 'common.cl'\nstrip-includes = true"
    source = '#include "for_the_editor.h"\n' + using("ONE + oops")
    project.write({"clcheck.toml": config, "common.cl": "#define ONE 1\n", "a.cl": source})
    assert project.found() == ["a.cl:3 undeclared-name"]


def test_host_macros_are_any_value_type_or_function(project):
    source = """
        #if WIDTH > 4
        #endif
        QUALIFIER real twice(real x) { return convert(x) * 2; }
        kernel void k(global real *out) {
            local real tile[WIDTH];
            tile[get_local_id(0)] = out[0].x + oops;
        }
    """
    config = "host-macros = ['real', 'WIDTH', 'convert', 'QUALIFIER']"
    project.write({"clcheck.toml": config, "a.cl": source})
    wanted = ["a.cl:2 guessed-condition", "a.cl:7 undeclared-name"]
    assert project.found("--select", "syntax,language") == wanted


def test_a_host_macro_goes_by_its_own_name_in_messages(project):
    project.write({"clcheck.toml": "host-macros = 'N'", "a.cl": kernel("int N; int N;")})
    assert "`N`" in project.json("--select", "redefinition")["findings"][0]["message"]


def test_selection_and_severity(project):
    def run(config, *arguments):
        project.write({"clcheck.toml": config, "old/a.cl": kernel(SLIP)})
        severities = [f["severity"] for f in project.json(*arguments)["findings"]]
        return severities, project.run("lint", *arguments).exit_code

    assert run("") == (["warning"], 1)
    assert run(f"severity.{WARNING} = 'note'") == (["note"], 0)
    assert run(f"severity = {{ all = 'note', {WARNING} = 'error' }}") == (["error"], 1)
    assert run(f"ignore = '{WARNING}'") == ([], 0)
    assert run(f"ignore = '{WARNING}'", "--extend-select", WARNING) == (["warning"], 1)
    assert run(f"ignore = '{WARNING}'", "--select", WARNING) == (["warning"], 1)
    assert run("select = 'image'") == ([], 0)
    assert run(f"per-file-ignores.old = ['{WARNING}']") == ([], 0)
    assert run(f"per-file-ignores.'./old/{{a,b}}.cl' = '{WARNING}'") == ([], 0)
    assert run(f"per-file-ignores.new = ['{WARNING}']") == (["warning"], 1)


@pytest.mark.parametrize(
    "config, key, hint",
    [
        ("inclde-dirs = []", "inclde-dirs", "did you mean `include-dirs`?"),
        ("include_dirs = []", "include_dirs", "did you mean `include-dirs`?"),
        ("zzz = 1", "zzz", "the keys here are assume, baseline"),
        ("include-dirs = ['inclde']", "include-dirs", "did you mean `include`?"),
        ("ignore = ['unused-reslt']", "ignore", "did you mean `unused-result`?"),
        ("severity.memory = 'eror'", "severity.memory", "did you mean `error`?"),
        ("severity.memory = 'off'", "severity.memory", "list it in `ignore`"),
        ("targets = ['nvida']", "targets", "did you mean `nvidia`?"),
        ("requires = ['cl_khr_fp46']", "requires", "did you mean `cl_khr_fp"),
        ("std = 'CL2.1'", "std", "choose from CL1.0"),
        ("options = '-cl-mad-enabl'", "options", "did you mean `-cl-mad-enable`?"),
        ("defines = 3", "defines", "a list of strings"),
        ("defines = ['1x']", "defines", "NAME=VALUE"),
        ("defines.A = [1]", "defines.A", "a string or a number"),
        ("sub-group-size = 0", "sub-group-size", "from 1 to 1024"),
        ("local-size = [0]", "local-size", "positive numbers"),
        pytest.param("std = 0x" + "f" * 5000, "std", "too large", id="huge"),
        ("kernels.k.localsize = 1", "kernels.k.localsize", "did you mean `local-size`?"),
        ("respect-gitignore = 'no'", "respect-gitignore", "true or false"),
        ("extend = 'clcheck.toml'", "extend", "would extend itself"),
        ("prepend = 'none/*.cl'", "prepend", "no file matches"),
        ("[[programs]]\nfile = 'a.cl'", "programs[1].file", "did you mean `files`?"),
        ("[[programs]]\nfiles = 'aa.cl'", "programs[1].files", "did you mean `a.cl`?"),
        ("[[programs]]\nfiles = '*.cc'", "programs[1]", "no file that is not excluded"),
        ("[[programs]]\nstd = 'CL2.0'", "programs[1]", "either `files`"),
        ("[[programs]]\nfiles = 'a.cl'\nignore = []", "programs[1].ignore", "belongs at the top"),
        ("[[programs]]\nfiles = 'a.cl'\nvariants = 'x'", "programs[1].variants", "none is defined"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_remedy(project, config, key, hint):
    message = project.write({"clcheck.toml": config, "a.cl": kernel(), "include/h": ""}).error()
    assert message.startswith(f"Error: clcheck.toml: `{key}`: ")
    assert hint in message


def test_files_that_cannot_be_used(project):
    project.write({"a.cl": kernel(), "clcheck.toml": "\nstd = CL1.2"})
    assert "clcheck.toml is not valid TOML: Invalid value (at line 2" in project.error()
    project.write({"clcheck.toml": "std =\u00a0'CL1.2'"})
    assert project.error().endswith("\n  std =<U+00A0>'CL1.2'")
    project.write({"clcheck.toml": 'include-dirs = ["src\\kernels"]'})
    assert "write paths with `/`" in project.error()
    project.write({"clcheck.toml": "std = 'CL1.2'".encode("utf-16")})
    assert project.error() == "Error: clcheck.toml is not UTF-8, as TOML must be; save it as that"
    assert "did you mean `clcheck.toml`?" in project.error("--config", "clchek.toml")
    project.write({"pyproject.toml": "[tool.other]"})
    assert "has no [tool.clcheck] table" in project.error("--config", "pyproject.toml")


@pytest.mark.parametrize(
    "config",
    [
        b"\xef\xbb\xbfdefines = ['N=4']\ninclude-dirs = ['a/b']",
        b"# caf\xe9\r\ndefines = ['N=4']\r\ninclude-dirs = ['a\\b']\r\n",
        b"\tdefines.N = 4\n\tinclude-dirs = './a/b/'\n\n\n",
        b"[tool.clcheck]\noptions = ['-D', 'N=4', '-Ia/b']",
    ],
)
def test_ordinary_variations_give_one_result(project, config):
    options = only_program(project.write({"a/b/h": ""}), config).options
    assert (options.defines, options.include_dirs) == ((("N", "4"),), ("a/b",))

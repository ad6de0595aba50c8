import pytest

from clcheck.project.program import Options, Program
from clcheck.project.targets import dialect_for, load_target
from clcheck.semantics import builtin_table, builtins
from clcheck.semantics import types as t
from scripts.compare_builtins import differences

FLOAT4 = t.vector(t.FLOAT, 4)


def dialect(std="CL1.2", target="portable"):
    return dialect_for(Program("k.cl", (), Options(std=std)), load_target(target))


@pytest.mark.parametrize("std", ["CL1.2", "CL3.0"])
def test_overloads_are_chosen_as_clang_chooses_them(std):
    count, found = differences(std, 1500, seed=1)
    assert count > 1300
    assert found == []


def test_every_line_of_the_table_gives_overloads():
    conditions = {
        entry.condition for name in builtins.all_names() for entry in builtin_table.entries(name)
    }
    needed = {word for condition in conditions for word in condition.replace("|", " ").split()}
    full = dialect("CL3.0")
    full = full._replace(extensions=full.extensions | needed)
    names = [name for name in builtins.all_names() if not name.startswith("as_")]
    assert [name for name in names if not builtin_table.overloads(name, full)] == []


def test_what_is_missing_says_what_it_needs():
    assert not builtins.is_builtin("ctz", dialect())
    assert builtins.needs("ctz") == builtins.needs("atomic_int") == "needs --std CL2.0"
    assert not builtins.is_builtin("convert_double2", dialect(target="apple"))
    assert "cl_khr_fp64" in builtins.needs("convert_double2")
    assert builtins.is_builtin("arm_dot", dialect(target="mali"))
    assert builtins.needs("convert_float_sat") is builtins.needs("sqrtf") is None


def test_a_device_without_doubles_has_no_double_overloads():
    assert isinstance(builtins.resolve("sqrt", (t.INT,), dialect()), builtins.Mismatch)
    assert builtins.resolve("sqrt", (t.INT,), dialect(target="apple")).result is t.FLOAT


def test_the_right_pointer_outweighs_the_other_arguments():
    counter = t.pointer(t.UINT, t.GLOBAL)
    assert builtins.resolve("atomic_add", (counter, t.INT), dialect()).result is t.UINT


def test_reinterpreting_goes_by_size():
    assert builtins.resolve("as_float4", (t.vector(t.INT, 3),), dialect()).result is FLOAT4
    assert "4 bytes" in builtins.resolve("as_float", (t.LONG,), dialect()).message


def test_mismatches_are_explained():
    ambiguous = builtins.resolve("max", (t.INT, t.UINT), dialect())
    assert ambiguous.rule == "ambiguous-overload"
    assert "`max(int, int)` and `max(uint, uint)`" in ambiguous.help
    assert "convert_float4" in builtins.resolve("dot", (t.vector(t.INT, 4), FLOAT4), dialect()).help
    assert builtins.resolve("dot", (FLOAT4,), dialect()).message == "`dot` takes 2 arguments, not 1"


def test_results_that_follow_an_argument():
    generic = t.pointer(t.FLOAT, t.GENERIC | t.CONST)
    chosen = builtins.resolve("to_local", (generic,), dialect("CL2.0"))
    assert chosen.result is t.pointer(t.FLOAT, t.LOCAL | t.CONST)
    wrong = builtins.resolve("read_pipe", (t.pipe(t.INT, "read_only"), generic), dialect("CL2.0"))
    assert "pipe of `int`" in wrong.message


def test_a_vendors_intrinsics_are_trusted_on_its_target_alone():
    name = "__builtin_amdgcn_ds_bpermute"
    assert builtins.resolve(name, (t.INT, t.INT), dialect(target="amd")).result is t.UNKNOWN
    assert builtins.is_builtin(name, dialect(target="amd"))
    assert not builtins.is_builtin(name, dialect())

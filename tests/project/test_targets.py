import json
import re
import subprocess
from pathlib import Path

import pytest

from clcheck.errors import ClcheckError
from clcheck.project import extensions
from clcheck.project.predefined import predefined_macros
from clcheck.project.program import Options, Program
from clcheck.project.targets import Limits, dialect_for, load_target, profile_text, target_names
from clcheck.result import Device

SAVED = Path(__file__).with_name("saved_profile_v1.json")


def macros(target="portable", std=None, flags=(), requires=()):
    program = Program("k.cl", (), Options(std=std, flags=flags), requires=requires)
    return predefined_macros(dialect_for(program, load_target(target)))


def test_each_shipped_profile_has_a_source_and_only_known_names():
    vendors = ["adreno", "amd", "apple", "intel", "mali", "nvidia", "pocl", "rusticl"]
    assert target_names() == sorted([*vendors, "embedded", "portable"])
    for name in target_names():
        target = load_target(name)
        assert target.name == name
        assert target.source
        assert target.offered | target.optional <= extensions.all_names()
        assert not target.offered & target.optional


def test_a_profile_of_version_1_opens_whole_and_is_what_saving_writes():
    target = load_target(str(SAVED))
    assert target.limits == Limits(32768, 134217728, 1024, 1576, 1024)
    device = Device(
        "rusticl",
        target.name,
        "rusticl",
        "Mesa",
        "CPU",
        "OpenCL 3.0",
        "22.3.6",
        target.languages,
        tuple(name for name in target.offered if name.startswith("cl_")),
        tuple(name for name in target.offered if name.startswith("__")),
        target.address_bits,
        target.limits._asdict(),
    )
    assert profile_text(device) == SAVED.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Expecting value"),
        ("[]", "JSON object"),
        ('{"version": 2}', "later clcheck"),
        ('{"version": 1, "extension": []}', "`extension` is not one of its keys"),
        ('{"version": 1, "extensions": "cl_khr_fp64"}', "list of strings"),
        ('{"version": 1, "extensions": [1]}', "list of strings"),
        ('{"version": 1, "limits": {"local": 1}}', "`local` is not one of the limits"),
        ('{"version": 1, "limits": {"local_memory": "32k"}}', "whole number"),
        ('{"version": 1, "macros": {"A": 1}}', "must be a string"),
        ('{"version": 1, "address_bits": 16}', "32 or 64"),
    ],
)
def test_a_bad_profile_names_its_fault(tmp_path, text, cause):
    path = tmp_path / "device.json"
    path.write_text(text)
    with pytest.raises(ClcheckError, match=cause):
        load_target(str(path))


def test_an_unknown_target_lists_the_known_ones():
    with pytest.raises(ClcheckError, match="nvidia, pocl"):
        load_target("nvidea")


def test_a_changed_profile_is_read_again(tmp_path):
    path = tmp_path / "device.json"
    for size in (1, 4096):
        path.write_text(json.dumps({"version": 1, "limits": {"local_memory": size}}))
        assert load_target(str(path)).limits.local_memory == size


def test_macros_follow_the_target_the_version_and_the_options():
    assert {"cl_khr_fp64", "M_PI", "__NV_CL_C_VERSION"} <= macros("nvidia").keys()
    assert not {"cl_khr_fp64", "M_PI", "HALF_MAX"} & macros("apple").keys()
    assert "cl_khr_fp64" in macros("apple", requires=("fp64",))
    assert "__opencl_c_pipes" in macros("amd", "CL2.0")
    assert "__opencl_c_pipes" not in macros("nvidia", "CL3.0")
    assert "__FAST_RELAXED_MATH__" in macros(flags=("-cl-fast-relaxed-math",))
    assert "__FAST_RELAXED_MATH__" not in macros()


@pytest.mark.parametrize("std", ["CL1.1", "CL1.2", "CL2.0", "CL3.0"])
def test_portable_defines_the_macros_that_clang_does(std):
    command = ["clang-19", "-x", "cl", f"-cl-std={std}", "-target", "spir64", "-dM", "-E", "-"]
    lines = subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout
    theirs = dict(line[len("#define ") :].partition(" ")[::2] for line in lines.splitlines())
    ours = macros(std=std)
    added = ours.keys() - theirs.keys()
    later_formats = {name for name in added if re.search(r"(?i)_2_101010|\dx[246]_", name)}
    assert added - later_formats == {"__OPENCL_VERSION__", "CL_VERSION_3_1"}
    public = {name for name in theirs if not name.startswith(("_", "as_", "CLK_AVC"))}
    assert public - ours.keys() <= {"cl_intel_device_side_avc_motion_estimation"}
    constants = [name for name in ours if name.startswith("CLK_") and "NULL" not in name]
    constants = [name for name in constants if name not in later_formats]
    assert [ours[name] for name in constants] == [theirs[name] for name in constants]

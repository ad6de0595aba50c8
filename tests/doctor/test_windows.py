"""Windows, from what scripts/record_windows.py recorded under Wine.

Each test works out the search and the causes anew from the recorded facts.
"""

import json
from pathlib import Path

import pytest

from clcheck.doctor.causes import diagnose
from clcheck.doctor.compare import compare
from clcheck.doctor.model import problems_and_notes
from clcheck.doctor.registrations import registered_drivers
from clcheck.doctor.snapshot import load_snapshot
from clcheck.output.doctor import binary_text, comparison_text, snapshot_text
from tests.doctor.machine import Report

RECORDS = Path(__file__).with_name("snapshots")
NVIDIA = r"C:\drivers\nvopencl64.dll"


def recorded(name, **facts):
    snapshot = load_snapshot(str(RECORDS / f"windows-{name}.json"))
    snapshot["windows"].update(facts)
    return diagnosed(snapshot)


def diagnosed(snapshot):
    snapshot["problems"], snapshot["notes"] = problems_and_notes(diagnose(snapshot))
    return Report(snapshot)


def search(snapshot, bits):
    found = registered_drivers(snapshot["windows"], snapshot["variables"], bits)
    return {driver.library for driver in found if not driver.skipped}


@pytest.mark.parametrize("name", ["console", "elevated"])
def test_the_search_finds_what_the_khronos_loader_found(name):
    snapshot = recorded(name)
    assert snapshot["loaders"][0]["kind"] == "khronos"
    assert snapshot.devices() == {"Intel test GPU": "ok", "NVIDIA test GPU": "ok"}
    assert search(snapshot, 64) == {r"C:\drivers\IntelOpenCL64.dll", NVIDIA}
    assert search(snapshot, 32) == {r"C:\drivers\IntelOpenCL32.dll"}


def test_32_bit_programs_get_only_intel():
    console = recorded("console")
    assert console["problems"] == []
    text = console.text("other-bitness-only", "notes")
    assert "32-bit programs do not get the NVIDIA driver" in text
    assert r"HKLM\SOFTWARE\WOW6432Node\Khronos\OpenCL\Vendors" in text


def test_a_32_bit_process_is_compared_with_a_64_bit_one():
    wide, narrow = recorded("console"), recorded("console")
    narrow["process"].update(bits=32, architecture="32-bit x86")
    intel = narrow["drivers"][0] | narrow["other_drivers"][0]
    narrow["drivers"], narrow["other_drivers"] = [intel], narrow["drivers"]
    for loader in narrow["loaders"]:
        loader["trial"] = intel["trial"]
    assert diagnosed(narrow).kinds() == ["other-bitness-only"]
    text = Report(compare("console", wide, "service", narrow)).text("device-missing")
    assert "because: 32-bit programs do not get the NVIDIA driver" in text


def test_a_service_in_session_0():
    console, service = recorded("console"), recorded("service")
    assert service.devices() == {"Intel test GPU": "ok"}
    assert [p["certain"] for p in service["problems"] if p["kind"] == "session-0"] == [False]
    compared = Report(compare("console", console, "service", service))
    assert compared["devices"] == [{"what": "NVIDIA test GPU (NVIDIA)", "a": "ok", "b": None}]
    assert compared["problems"][0]["remedy"] in service.text("session-0")
    text = comparison_text(compared)
    assert "possibly because: This process runs in session 0" in text
    assert "  session\n    A: 1\n    B: 0\n" in text


def test_session_0_is_not_blamed_while_the_gpus_work():
    assert recorded("console", session=0)["problems"] == []


def test_an_elevated_process_ignores_the_variable():
    assert recorded("elevated").kinds() == ["elevated"]
    assert r"C:\drivers\acme.dll" in search(recorded("elevated", elevated=False), 64)


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("disabled.dll", "disabled-registry-value", "its registry value is 1"),
        ("text.dll", "disabled-registry-value", "not a DWORD"),
        ("gone.dll", "missing-library", "Windows error 126"),
        ("narrow.dll", "wrong-bitness", "is 32-bit x86, and the process is 64-bit"),
        ("orphan.dll", "missing-dependency", "needs runtime.dll"),
        ("crash.dll", "driver-crashes", "access violation"),
        ("NVIDIA test GPU", "gpu-without-driver", "has no OpenCLDriverName"),
    ],
)
def test_a_spoilt_registration_is_named(name, kind, words):
    snapshot = recorded("faults")
    assert words in snapshot.text(kind, about=name)
    assert "Traceback" not in snapshot_text(snapshot)


def test_a_value_over_4_bytes_hides_the_drivers_after_it():
    snapshot = recorded("long-value")
    assert snapshot.devices() == {"Intel test GPU": "ok"}  # what the Khronos loader found
    assert search(snapshot, 64) == {r"C:\drivers\IntelOpenCL64.dll"}
    assert "long.dll" in snapshot.text("hidden-registry-value", about="nvopencl64.dll")


@pytest.mark.parametrize(
    ("bits", "machine", "folder"), [(64, "Arm", "arm64"), (64, "x86-64", "x64"), (32, "x86", "x86")]
)
def test_the_mapping_layer_has_a_folder_for_each_architecture(bits, machine, folder):
    facts = recorded("adapter", mapping_layer="P")["windows"]
    found = [driver.library for driver in registered_drivers(facts, {}, bits, machine)]
    assert rf"P\{folder}\OpenCLOn12.dll" in found


def test_an_adapters_key_names_its_driver():
    snapshot = recorded("adapter")
    assert (search(snapshot, 64), search(snapshot, 32)) == ({NVIDIA}, set())
    # Under Wine the loader cannot list adapters, so it misses a driver that works alone.
    assert "finds NVIDIA test GPU" in snapshot.text("driver-passed-over", about="system's loader")
    snapshot["windows"]["adapters"][-1]["needs_restart"] = True
    assert search(snapshot, 64) == set()


def test_a_disabled_adapter():
    snapshot = recorded("faults")
    snapshot["windows"]["adapters"][-1]["problem"] = 22
    assert "problem code 22" in diagnosed(snapshot).text("adapter-not-working")


def test_programs_were_checked_against_the_loader_of_their_bitness():
    narrow, wide, stray = (
        Report(json.loads((RECORDS / f"windows-binary-{name}.json").read_text()))
        for name in ("32", "64", "stray")
    )
    assert r"SysWOW64\OpenCL.dll (32-bit x86" in binary_text(narrow)
    assert narrow.kinds() == ["missing-function", "other-bitness-only"]
    assert r"System32\OpenCL.dll (64-bit x86-64" in binary_text(wide)
    assert (wide.kinds(), stray.kinds()) == ([], ["missing-function", "stray-loader"])


def test_the_records_hold_only_paths_of_drive_c():
    for path in RECORDS.iterdir():
        text = json.dumps(json.loads(path.read_text())).lower()
        assert "z:\\" not in text and '"/' not in text

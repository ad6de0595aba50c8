"""The file: each released version opens, and a stranger's does no harm."""

import json
import random
from pathlib import Path

import pytest

from clcheck.errors import ClcheckError
from clcheck.recording.programs import options_of
from clcheck.recording.storage import decode, encode
from scripts.fuzz_recording import check, mutated

SAMPLE = Path(__file__).with_name("version1.json").read_bytes()


def test_version_1_opens_whole(project):
    """Nothing is lost on the way in and out, so no field of the model has been renamed."""
    again = encode(decode(SAMPLE, "run.json"), str(project.folder), "run.json")
    assert json.loads(again) == json.loads(SAMPLE)


def test_line_ends_and_a_byte_order_mark_make_no_difference():
    saved = b"\xef\xbb\xbf" + SAMPLE.replace(b"\n", b"\r\n")
    assert decode(saved, "run.json") == decode(SAMPLE, "run.json")


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "is not a recording"),
        (SAMPLE[:500], "is not a recording"),
        (b'{"version": 1, "findings": []}', "is not a recording"),
        (
            SAMPLE.replace(b'"version": 1', b'"version": 2'),
            "version 2, which needs a later clcheck",
        ),
        (SAMPLE.replace(b'"device": 0', b'"device": 7'), "no entry 7 in its `devices`"),
        (SAMPLE.replace(b'"size":4', b'"size":-4'), "Expected `int` >= 0"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_with_its_fault(data, said):
    with pytest.raises(ClcheckError, match=said):
        decode(data, "run.json")


def test_types_that_double_at_each_level_are_refused():
    stored = json.loads(SAMPLE)
    for _ in range(60):
        member = {"name": "m", "offset": 0, "type": len(stored["types"]) - 1}
        stored["types"].append({"name": "r", "kind": "record", "size": 8, "members": [member] * 2})
    with pytest.raises(ClcheckError, match="too many members"):
        decode(json.dumps(stored).encode(), "run.json")


def test_only_harmless_flags_reach_a_compiler():
    program = decode(SAMPLE, "run.json").programs[0]
    options = ("-Xclang", "-load=plugin.so", "-o/tmp/x", "-cl-mad-enable", "-DN=1")
    assert options_of(program._replace(options=options)).flags == ("-cl-mad-enable",)


def test_a_missing_recording_says_how_to_make_it(project):
    project.write({"clcheck.toml": 'recordings = ["run.json"]', "k.cl": "kernel void k(void) {}"})
    assert "there is no recording run.json" in project.error()


def test_no_mutation_crashes_the_check(project):
    chance = random.Random(1)
    opened = [check(mutated(SAMPLE, chance), project.folder) for _ in range(60)]
    assert 10 < sum(opened) < 60

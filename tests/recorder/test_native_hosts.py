"""C and C++ hosts, through the layer, on PoCL."""

import base64
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from clcheck.doctor.loaders import system_loader
from clcheck.project.launches import Buffer, Image, Sampler
from clcheck.recorder.hook.records import DEVICE_FACTS, Kind
from tests.helpers import need
from tests.projects import COMMAND

ROOT = Path(__file__).parent.parent.parent


def values(launch):
    return {argument.position: argument.value for argument in launch.arguments}


def test_the_layer_and_its_reader_number_things_alike():
    layer = ROOT / "clcheck" / "recorder" / "layer"
    kinds = re.findall(
        r"[A-Z_]+", (layer / "log.h").read_text().split("enum kind {")[1].split("}")[0]
    )
    assert kinds == [kind.name for kind in Kind][: len(kinds)]
    facts = (layer / "layer.c").read_text().split("facts[] = {")[1].split("}")[0]
    assert [int(number, 16) for number in facts.split(",")] == list(DEVICE_FACTS)


def test_a_launch_has_its_file_sizes_arguments_and_lines(record):
    run = record("./host", "once", "-D WIDTH=4 -cl-fast-relaxed-math")
    (program,), (launch,) = run.recording.programs, run.launches
    assert [(piece.path, piece.text) for piece in program.pieces] == [("kernels.cl", None)]
    assert program.options == ("-DWIDTH=4", "-cl-fast-relaxed-math")
    assert program.device.platform == "Portable Computing Language"
    assert (launch.kernel, launch.global_size, launch.local_size) == ("fill", (16,), (16,))
    buffer, value = launch.arguments
    assert (buffer.value.size, buffer.value.initialized) == (64, 0)
    assert (value.value.data, value.text) == ((42).to_bytes(4, "little"), "value")
    assert value.span.line == run.line("host.c", "value")
    assert launch.span.line == run.line("host.c", "launch")
    assert run.done.exit_code == 0
    assert "`reverse`" in run.of("unchecked-launch")[0]["message"]


def test_a_loop_is_counted_and_its_log_stays_small(record, project):
    run = record("./host", "loop")
    assert sorted(launch.times for launch in run.launches) == [10000, 10001]
    assert int(project.read("log-size").split()[0]) < 300_000  # the file's first window


def test_each_thread_keeps_its_own_failures(record):
    run = record("./host", "threads")
    counts = {(launch.local_size, launch.error): launch.times for launch in run.launches}
    assert counts == {((16,), None): 1980, ((3,), "CL_INVALID_WORK_GROUP_SIZE"): 20}
    assert len(run.of("uneven-work-groups")) == 1


def test_children_are_recorded_and_equal_programs_are_one(record):
    run = record("sh", "-c", "./host once & ./host once; wait; ./host fork")
    (program,) = run.recording.programs
    assert [launch.times for launch in run.launches if launch.enqueued] == [2]
    assert "absent" in {request.name for request in program.host.requests}


def test_sub_buffers_svm_images_and_samplers(record):
    part, shared, sampled = map(values, record("./host", "objects").launches)
    assert (type(part[0]), part[0].origin, part[0].size) == (Buffer, 1024, 64)
    assert (shared[0].origin, shared[0].size) == (128, 384)
    image = Image("0", "image2d_t", (16, 2), "CL_RGBA", "CL_UNORM_INT8", "read-only")
    assert sampled[0]._replace(created=None) == image
    assert sampled[1] == Sampler(0x14)


def test_no_bytes_of_a_buffer_a_pointer_or_padding_are_kept(record, project, monkeypatch):
    monkeypatch.setenv("PASSWORD", "SECRETSECRET")
    run = record("./host", "secrets")
    kept = [
        base64.b64decode(data) for data in re.findall(r'"data":"(.*?)"', project.read("run.json"))
    ]
    assert kept == [b"\1\0\0\0\2\0\0\0"]
    assert "SECRET" not in project.read("run.json") + project.read("result.json")
    assert run.of("argument-mismatch")


@pytest.mark.parametrize(("scenario", "hazards"), [("ordered", 0), ("unordered", 1)])
def test_events_order_queues_through_a_counted_loop(record, scenario, hazards):
    run = record("./host", scenario)
    assert sum(launch.times for launch in run.launches) == 3000
    assert len(run.recording.programs[0].host.hazards) == hazards


def test_a_linked_program_is_checked_unit_by_unit(record):
    run = record("./host", "linked")
    (unit,) = (program for program in run.recording.programs if program.host.launches)
    assert unit.linked
    assert "int twice(int n);" in "".join(piece.value for piece in unit.pieces)
    assert [item for item in run.findings if item["severity"] != "note"] == []


def test_a_program_from_a_binary_is_named(record):
    run = record("./host", "binary")
    (note,) = (item for item in run.of("unchecked-launch") if "binary" in item["message"])
    assert note["line"] == run.line("host.c", "binary")
    assert [(it["kernel"], it["verdict"]) for it in run.result["launches"]] == [("fill", "unknown")]


def test_a_failed_build_is_placed_in_the_file(record, project):
    text = project.read("kernels.cl").replace("= value;", "= __builtin_nowhere(value);")
    project.write({"kernels.cl": text})
    run = record("./host", "once")
    assert {(it["path"], it["line"]) for it in run.findings if it["severity"] == "error"} == {
        ("kernels.cl", 4)
    }
    assert "exited with status 3" in run.done.stderr


def test_what_came_before_a_kill_is_checked(record):
    run = record("./host", "crash")
    assert (len(run.launches), run.done.exit_code) == (1, 1)
    assert "was ended by SIGKILL" in run.done.stderr


@pytest.mark.parametrize(
    "send",
    [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGTERM)],
    ids=["Ctrl-C", "SIGTERM"],
)
def test_a_signal_ends_the_command_and_its_launches_are_still_checked(record, send):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*COMMAND, "run", "--", "./host", "hang"]
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, start_new_session=True, preexec_fn=default, **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid)
        output, said = process.communicate(timeout=60)
    assert (process.returncode, output) == (1, "")
    assert "Recorded 1 launch" in said
    assert "was ended by SIG" in said


def test_the_same_run_saves_the_same_file(record, project):
    record("./host", "objects")
    first = project.read("run.json")
    record("./host", "objects")
    assert project.read("run.json") == first


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["true"], "true made no OpenCL call"),
        (["./host", "idle"], "started OpenCL but built no program"),
        (["./absent"], "cannot run ./absent: No such file"),
    ],
)
def test_nothing_recorded_is_no_pass(record, project, command, cause):
    assert cause in project.error("--save", "run.json", "--", *command, command="run")
    assert not (project.folder / "run.json").exists()


def test_outputs_are_refused_before_the_command_runs(record, project):
    for options in (["--save", "host.c"], ["--output", "host.c"], ["--save", "no/run.json"]):
        project.error(*options, "--", "touch", "ran", command="run")
    assert not (project.folder / "ran").exists()


@pytest.mark.parametrize("found_by", ["LD_LIBRARY_PATH", "RPATH"])
def test_a_loader_with_no_layers_is_recorded_and_still_used(record, project, monkeypatch, found_by):
    """The system's loader, made to read other names for its variables."""
    loader = Path(system_loader().path).read_bytes().replace(b"OPENCL_LAYER", b"OPENCL_LAYEX")
    project.write({"old/libOpenCL.so.1": loader.replace(b"OCL_ICD_VENDORS", b"OLD_ICD_VENDORS")})
    monkeypatch.setenv("OLD_ICD_VENDORS", os.environ["OCL_ICD_VENDORS"])
    monkeypatch.setenv("OCL_ICD_VENDORS", str(project.folder / "old"))  # which has no driver
    if found_by == "RPATH":
        path = f"-Wl,--disable-new-dtags,-rpath,{project.folder}/old"
        subprocess.run(["gcc", "-g", "host.c", "-o", "host", "-lOpenCL", path], check=True)
    else:
        monkeypatch.setenv(found_by, str(project.folder / "old"))
    run = record("./host", "objects")
    assert [launch.span.line for launch in run.launches] == [run.line("host.c", "launch")] * 3
    assert run.done.exit_code == 0


@pytest.mark.parametrize(
    "flags",
    [("gcc", "-O0", "-gdwarf-4", "-no-pie"), ("gcc", "-O2", "-g"), ("clang-19", "-O2", "-g")],
)
def test_a_wrapper_in_a_header_gives_way_to_its_caller(record, project, flags):
    wrapper = "static inline int ask(void *p, const char *n) { return !clCreateKernel(p, n, 0); }\n"
    text = project.read("host.c").replace(
        "static void objects", '#include "CL/wrap.h"\nstatic void objects'
    )
    text = text.replace(
        '    if (WANTS("threads"))',
        '    ask(program, "one");\n    ask(program, "two");\n    if (WANTS("threads"))',
    )
    project.write({"CL/wrap.h": wrapper, "host.c": text})
    subprocess.run(
        [need(flags[0]), *flags[1:], "host.c", "-o", "host", "-lOpenCL", "-pthread"], check=True
    )
    first = text[: text.index('ask(program, "one")')].count("\n") + 1
    places = {(it["path"], it["line"]) for it in record("./host", "once").of("unknown-kernel")}
    assert places == {("host.c", first), ("host.c", first + 1)}


def test_the_hosts_text_adds_types_and_lines_to_a_run_with_no_debug_information(record, project):
    for name in ("host.c", "host.py"):
        (project.folder / name).unlink()
    example = ROOT / "examples" / "host"
    host = (example / "heat.c").read_text().replace("static float rod", "static int rod")
    host = host.replace("1 - step % 2", "1").replace("step % 2", "0").replace("== 49", "== 99")
    project.write({"heat.c": host, "heat.cl": (example / "heat.cl").read_text()})
    subprocess.run(["gcc", "-w", "heat.c", "-o", "heat", "-lOpenCL"], check=True)
    run = record("./heat")
    assert all(launch.span is None for launch in run.launches)
    assert [(it["path"], "`int`" in it["message"]) for it in run.of("buffer-type-mismatch")] == [
        ("heat.c", True)
    ]

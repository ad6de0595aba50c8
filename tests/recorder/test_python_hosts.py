"""pyopencl hosts, with the layer and without it."""

import subprocess
import sys

import pytest

from clcheck.errors import ClcheckError
from clcheck.recorder import environment, library


@pytest.fixture
def no_layer(monkeypatch):
    def remove():
        def refuse():
            raise ClcheckError("there is no C compiler")

        monkeypatch.setattr(environment, "layer_library", refuse)

    return remove


def test_the_hook_alone_records_what_it_does_with_the_layer(record, no_layer):
    run = record(sys.executable, "host.py")
    at = {launch.span.line: launch for launch in run.launches if launch.enqueued}

    doubles = at[run.line("host.py", "doubles")]
    assert (doubles.times, doubles.global_size, doubles.local_size) == (5, (16,), (8,))
    assert (doubles.arguments[0].value.element.name, doubles.arguments[0].value.shape) == (
        "float64",
        (2, 8),
    )
    array, count = at[run.line("host.py", "typed")].arguments
    assert (array.value.element.name, count.value.type.name, count.text) == (
        "int32",
        "int32",
        "count",
    )
    found = {(it["rule"], it["line"]) for it in run.findings if it["severity"] != "note"}
    assert found == {
        ("buffer-type-mismatch", run.line("host.py", "doubles")),
        ("mapped-buffer", run.line("host.py", "mapped")),
        ("uneven-work-groups", run.line("host.py", "indivisible")),
        ("missing-argument", run.line("host.py", "too few")),
        ("unknown-kernel", run.line("host.py", "misspelt")),
    }

    no_layer()
    alone = record(sys.executable, "host.py")
    assert alone.recording.gaps == (
        "what was not called through pyopencl, as there is no C compiler",
    )
    assert {(it["rule"], it["line"]) for it in alone.findings if it["severity"] != "note"} == found

    def comparable(launches):
        """The hook does not see where pyopencl makes an array's buffer, nor asks for limits."""
        return [
            (
                *launch[:5],
                launch.times,
                launch.span,
                launch.error,
                [(a.text, a.value and a.value[:3]) for a in launch.arguments],
            )
            for launch in launches
        ]

    assert comparable(alone.launches) == comparable(run.launches)


def test_the_command_sees_no_trace_of_the_hook(record, project, monkeypatch, tmp_path):
    script = """
import sys, sitecustomize, pyopencl as cl
print(sitecustomize.OWN, sys.path)
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
kernel = cl.Program(context, open("kernels.cl").read()).build().fill
print(type(kernel), isinstance(cl.Buffer(context, 1, 4), cl.Buffer))
cl.Buffer(context, 1, 0)
"""
    project.write({"app.py": script, "site/sitecustomize.py": "OWN = 'the project has one'"})
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"))
    variables = environment.prepare(sys.executable, str(tmp_path)).variables
    plain, recorded = (
        subprocess.run([sys.executable, "app.py"], env=env, capture_output=True, text=True)
        for env in (None, variables)
    )
    assert "INVALID_BUFFER_SIZE" in plain.stderr
    assert recorded.stdout == plain.stdout
    assert recorded.stderr == plain.stderr
    assert list(tmp_path.glob("*.log"))


def test_a_cached_binary_does_not_hide_the_source(record, project):
    """pyopencl caches binaries for a driver that it does not know to have a cache of its own."""
    script = """
import pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
cl.Platform.name = "Another"
for _ in range(2):
    cl.Program(context, open("kernels.cl").read()).build(cache_dir="cache").fill
"""
    project.write({"app.py": script})
    run = record(sys.executable, "app.py")
    assert (run.done.exit_code, len(run.recording.programs), run.recording.opaque_programs) == (
        0,
        1,
        (),
    )


def test_with_no_compiler_a_native_host_is_told_what_to_install(
    record, project, monkeypatch, tmp_path
):
    monkeypatch.setattr(library, "_FOLDER", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install gcc or clang" in project.error("--", "./host", "once", command="run")

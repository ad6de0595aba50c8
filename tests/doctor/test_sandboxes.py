"""Containers, private /dev folders and device nodes, in real mount namespaces.

The machine has no GPU, so a folder of files stands for the kernel's list of PCI devices.
"""

import os
import subprocess

import pytest

from clcheck.doctor.loaders import system_loader
from tests.doctor import compilers
from tests.helpers import need

NODE = "/dev/dri/renderD128"


def sandbox(machine, *more, gpu=("0x8086", "i915")):
    """A root like this one, less any mark of a container, with a private /dev and no privileges."""
    command = [need("bwrap"), "--cap-drop", "ALL"]
    for entry in os.scandir("/"):
        if entry.is_symlink():
            command += ["--symlink", os.readlink(entry), entry.path]
        elif entry.is_dir() and entry.name not in ("dev", "run"):
            command += ["--bind", entry.path, entry.path]
    command += ["--dev", "/dev", "--tmpfs", "/sys/bus"]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        need("permission to make a mount namespace")
    if gpu:
        device = machine.folder / "pci" / "0000:01:00.0"
        (device / "drm" / "renderD128").mkdir(parents=True, exist_ok=True)
        (device / "vendor").write_text(f"{gpu[0]}\n")
        (device / "class").write_text("0x030000\n")
        (device / "driver").unlink(missing_ok=True)
        if gpu[1]:
            (device / "driver").symlink_to(f"../drivers/{gpu[1]}")
        command += ["--bind", device.parent, "/sys/bus/pci/devices"]
    return [*command, *more]


@pytest.fixture
def node(machine):
    """Intel's driver is registered, and has a GPU only if it can open this node."""
    fault = f'if (access("{NODE}", R_OK | W_OK)) return -1'
    path = machine.folder / "libigdrcl.so"
    machine.register("intel", compilers.driver("native", path, VENDOR='"Intel"', ON_LISTING=fault))
    (machine.folder / "node").touch()
    return machine.folder / "node"


def test_private_devices(machine, node):
    console = machine.doctor("--save", "console.json", under=sandbox(machine, "--bind", node, NODE))
    assert (console.status, console.devices()) == (0, {"Intel test GPU": "ok"})
    service = machine.doctor("--save", "service.json", under=sandbox(machine))
    assert service.kinds() == ["private-devices"]
    assert f"/dev lacks {NODE}" in service.text("private-devices")
    assert "PrivateDevices=no" in service.text("private-devices")
    compared = machine.doctor("--compare", "console.json", "service.json")
    assert compared["devices"] == [{"what": "Intel test GPU (Intel)", "a": "ok", "b": None}]
    assert "because: PrivateDevices" in compared.text("device-missing")
    assert "PrivateDevices=no" in compared["problems"][0]["remedy"]


def test_a_container_without_the_gpu(machine, node):
    report = machine.doctor(under=sandbox(machine, "--bind", node, "/.dockerenv"))
    assert "Start the container with --device /dev/dri" in report.text("container")


def test_with_no_gpu_in_sight_a_container_is_only_a_possible_cause(machine, node):
    report = machine.doctor(under=sandbox(machine, "--bind", node, "/.dockerenv", gpu=None))
    assert [p["certain"] for p in report["problems"] if p["kind"] == "container"] == [False]


def test_no_access_to_the_device_node(machine, node):
    node.chmod(0)
    report = machine.doctor(under=sandbox(machine, "--bind", node, NODE))
    assert report.devices() == {}
    assert f"{NODE} (group" in report.text("device-access")


def test_a_gpu_with_no_driver_registered(machine):
    machine.register("oclgrind")
    (machine.folder / "node").touch()
    nodes = [("--bind", machine.folder / "node", f"/dev/nvidia{name}") for name in ("ctl", "-uvm")]
    report = machine.doctor(under=sandbox(machine, *nodes[0], *nodes[1], gpu=("0x10de", "nvidia")))
    assert report.kinds() == ["gpu-without-driver"]
    assert "nvidia.icd" in report.text("gpu-without-driver")


def test_a_gpu_with_no_kernel_driver(machine, node):
    report = machine.doctor(under=sandbox(machine, gpu=("0x8086", None)))
    assert "bound to nothing" in report.text("no-kernel-driver")


def test_no_loader(machine, node):
    hidden = ("--bind", node, os.path.realpath(system_loader().path), "--bind", node, NODE)
    report = machine.doctor(under=sandbox(machine, *hidden), PYTHONPATH=None)
    assert report.kinds() == ["no-loader"]
    assert report.devices("pyopencl") == {"Intel test GPU": "ok"}


def test_a_read_only_machine_and_an_unreadable_registration(machine):
    machine.register("pocl")
    machine.register("oclgrind").chmod(0)
    command = ["--ro-bind" if word == "--bind" else word for word in sandbox(machine, gpu=None)]
    (machine.folder / "cache").mkdir()  # with this there, PoCL has a device, and fails to build
    under = [*command, "--remount-ro", "/"]
    report = machine.doctor(under=under, POCL_CACHE_DIR=machine.folder / "cache")
    assert "Permission denied" in report.text("bad-icd-file")
    assert "may not write" in report.text("unwritable-cache")

"""What Linux shows this process: GPUs, their device nodes, containers and tracers.

`root` stands for "/", so that a tree of files can stand for a machine.
"""

import os
import re
import sys
from collections.abc import Iterator
from glob import glob

from clcheck.doctor.model import DeviceNode, Gpu, Interposer, LinuxFacts
from clcheck.doctor.vendors import PCI_VENDORS

_NODES = (
    "dev/dri/renderD*",
    "dev/kfd",
    "dev/nvidia[0-9]*",
    "dev/nvidiactl",
    "dev/nvidia-uvm",
    "dev/mali[0-9]",
    "dev/kgsl-3d0",
    "dev/dxg",
)
_TOOLS = (
    r"(cuda-|roc)?gdb(server|-oneapi)?|lldb.*|rr|[sl]trace|valgrind.*|perf|nsys.*|ncu|nvprof"
    r"|compute-sanitiz.*|rocprof.*|rcprof|CodeXL.*|cliloader|cliprof|vtune.*|amplxe.*|oclgrind"
)


def linux_facts(root: str = "/") -> LinuxFacts:
    gpus = list(_gpus(root))
    paths = {f"/{path}" for pattern in _NODES for path in glob(pattern, root_dir=root)}
    paths.update(path for gpu in gpus for path in gpu["nodes"])
    unit = re.search(r"/([^/\n]+\.service)$", _read(root, "proc/self/cgroup"), re.MULTILINE)
    mounts = [line.split() for line in _read(root, "proc/self/mounts").splitlines()]
    dev = [fields[2] for fields in mounts if fields[1:2] == ["/dev"]]
    return LinuxFacts(
        container=_container(root),
        private_dev=dev[-1:] == ["tmpfs"],
        unit=unit[1] if unit else None,
        gpus=gpus,
        nodes=[_node(root, path) for path in sorted(paths)],
    )


def _read(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def _gpus(root: str) -> Iterator[Gpu]:
    for entry in sorted(glob("sys/bus/pci/devices/*", root_dir=root)):
        folder = os.path.join(root, entry)
        vendor = PCI_VENDORS.get(_read(folder, "vendor")[2:])
        if not vendor or not _read(folder, "class").startswith("0x03"):
            continue
        link = os.path.join(folder, "driver")
        driver = os.path.basename(os.readlink(link)) if os.path.islink(link) else None
        if driver == "nvidia":
            nodes = ["/dev/nvidiactl", "/dev/nvidia-uvm"]
        else:
            names = sorted(glob("renderD*", root_dir=os.path.join(folder, "drm")))
            nodes = [f"/dev/dri/{name}" for name in names]
            nodes += ["/dev/kfd"] if driver == "amdgpu" else []
        name = f"{vendor} GPU at PCI {os.path.basename(entry)}"
        yield Gpu(name=name, vendor=vendor, kernel_driver=driver, nodes=nodes)


def _node(root: str, path: str) -> DeviceNode:
    file = os.path.join(root, path[1:])
    if not os.path.exists(file):
        return DeviceNode(path=path, state="absent", group=None)
    state = "ok" if os.access(file, os.R_OK | os.W_OK) else "denied"
    return DeviceNode(path=path, state=state, group=group_name(os.stat(file).st_gid))


def group_name(number: int) -> str:
    if sys.platform != "win32":
        import grp

        try:
            return grp.getgrgid(number).gr_name
        except KeyError:  # a group of the host, seen from a container
            pass
    return str(number)


def _container(root: str) -> str | None:
    marks = {
        ".dockerenv": "Docker",
        "run/.containerenv": "Podman",
        ".flatpak-info": "Flatpak",
        ".singularity.d": "Apptainer",
        "run/secrets/kubernetes.io": "Kubernetes",
    }
    for mark, name in marks.items():
        if os.path.exists(os.path.join(root, mark)):
            return name
    group = re.search("kubepods|docker-|docker/|lxc", _read(root, "proc/self/cgroup"))
    return _read(root, "run/systemd/container") or (group[0].strip("-/") if group else None)


def watchers() -> Iterator[Interposer]:
    """The debugger that is attached to this process, and profilers that started it."""

    def field(process: str, name: str) -> str:
        found = re.search(rf"^{name}:\t(.*)", _read("/proc", process, "status"), re.MULTILINE)
        return found[1] if found else "0"

    tracer = field("self", "TracerPid")
    if tracer != "0":
        name = _read("/proc", tracer, "comm") or "a tracer"
        yield Interposer(kind="debugger", name=name, source="attached to this process", detail="")
    parent = field("self", "PPid")
    while parent != "0":
        if parent != tracer and re.fullmatch(_TOOLS, name := field(parent, "Name")):
            yield Interposer(kind="tool", name=name, source="started this process", detail="")
        parent = field(parent, "PPid")


def always_preloaded() -> list[str]:
    return re.sub("#.*", "", _read("/etc/ld.so.preload")).replace(":", " ").split()

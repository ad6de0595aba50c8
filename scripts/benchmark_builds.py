"""Time `clcheck build` against one fresh pyopencl process for each program and device, in turn.

    python scripts/benchmark_builds.py DARKTABLE/kernels --device pocl --device oclgrind

Both sides have the drivers' caches off and go through the same stages: build, read the log, create
each kernel, query its resources and force code generation.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from clcheck.devices.inventory import FoundDevice, choose, take_inventory
from clcheck.devices.processes import NO_CACHES, Workers
from clcheck.doctor.drivers import isolating_environment
from clcheck.doctor.model import Driver

ONE_BUILD = """
import os, sys
import pyopencl as cl

path, platform, index = sys.argv[1:]
device = cl.get_platforms()[int(platform)].get_devices()[int(index)]
program = cl.Program(cl.Context([device]), open(path).read())
program.build(["-I", os.path.dirname(path)])
program.get_build_info(device, cl.program_build_info.LOG)
info = cl.kernel_work_group_info
for kernel in program.all_kernels():
    for figure in ("WORK_GROUP", "COMPILE_WORK_GROUP", "LOCAL_MEM", "PRIVATE_MEM"):
        kernel.get_work_group_info(getattr(info, figure + "_SIZE"), device)
program.get_info(cl.program_info.BINARY_SIZES)
"""


def clocks() -> tuple[float, float]:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), usage.ru_utime + usage.ru_stime


def report(name: str, start: tuple[float, float], built: int, total: int) -> float:
    wall, cpu = (now - then for now, then in zip(clocks(), start, strict=True))
    print(f"{name:16} {wall:7.1f} s, {cpu:7.1f} s of CPU, {built} of {total} built", flush=True)
    return wall


def time_fresh_processes(paths: list[str], devices: list[FoundDevice]) -> float:
    start, built = clocks(), 0
    with tempfile.TemporaryDirectory() as scratch:
        for found in devices:
            library, platform, index = found.address
            inherited = isolating_environment(Driver(library, "")) if library else os.environ
            environment = {**inherited, **NO_CACHES, "POCL_CACHE_DIR": scratch}
            for path in paths:
                command = [sys.executable, "-c", ONE_BUILD, path, str(platform), str(index)]
                done = subprocess.run(command, env=environment, capture_output=True)
                built += done.returncode == 0
    return report("fresh processes", start, built, len(paths) * len(devices))


def time_clcheck(paths: list[str], devices: list[FoundDevice]) -> float:
    filters = [f"--device={found.device.id}" for found in devices]
    command = [sys.executable, "-m", "clcheck", "build", "--format=json", *filters, *paths]
    start = clocks()
    builds = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["builds"]
    built = sum(build["stage"] == "done" for build in builds)
    return report("clcheck build", start, built, len(builds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="a folder of .cl files, one program each")
    parser.add_argument("--device", action="append", help="default: pocl and oclgrind")
    parser.add_argument("--first", type=int, metavar="N", help="take only the first N programs")
    arguments = parser.parse_args()
    paths = sorted(map(str, arguments.folder.resolve().glob("*.cl")))[: arguments.first]
    with Workers(timeout=60) as workers:
        devices, failure = choose(take_inventory(workers), arguments.device or ["pocl", "oclgrind"])
    if failure or not paths:
        sys.exit(failure or f"there is no .cl file in {arguments.folder}")
    print(f"{len(paths)} programs on {', '.join(found.device.id for found in devices)}")
    ours = time_clcheck(paths, devices)
    print(f"ratio {ours / time_fresh_processes(paths, devices):.2f}")


if __name__ == "__main__":
    main()

"""What `clcheck run` costs an application, and how it compares with Oclgrind.

    python -m scripts.benchmark_run PART

    launch               the time that recording adds to a repeated launch
    matrix [SIZE]        a matrix product, against `oclgrind --data-races`, which is slow past 512
    command COMMAND...   the time that recording adds to any application

The hosts take the first device of the first platform; OCL_ICD_VENDORS chooses another.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from clcheck.recorder.environment import prepare
from scripts.timing import CLCHECK, cost

KERNELS = """
__kernel void touch(__global int *out, int value) { out[get_global_id(0)] = value; }

__kernel void product(__global const float *a, __global const float *b, __global float *c, int n)
{
    __local float left[16][16], top[16][16];
    const int x = get_local_id(0), y = get_local_id(1);
    const int column = get_global_id(0), row = get_global_id(1);
    float sum = 0.0f;
    for (int tile = 0; tile < n; tile += 16) {
        left[y][x] = a[row * n + tile + x];
        top[y][x] = b[(tile + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            sum += left[y][k] * top[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}
"""
# It declares the API itself, so that it builds on a machine with no OpenCL headers.
C_HOST = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
typedef void *P;
int clGetPlatformIDs(unsigned, P, P), clGetDeviceIDs(P, long, unsigned, P, P), clFinish(P),
    clGetDeviceInfo(P, unsigned, size_t, P, P),
    clBuildProgram(P, unsigned, P, P, P, P), clSetKernelArg(P, unsigned, size_t, P),
    clEnqueueNDRangeKernel(P, P, unsigned, P, P, P, unsigned, P, P);
P clCreateContext(P, unsigned, P, P, P, P), clCreateCommandQueue(P, P, long, P),
    clCreateProgramWithSource(P, unsigned, P, P, P), clCreateKernel(P, P, P),
    clCreateBuffer(P, long, size_t, P, P);
static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}
int main(int count, char **arguments)
{
    static char text[4096];
    P platform, device, source = text;
    int n = count > 1 ? atoi(arguments[1]) : 0;
    if (!fread(text, 1, 4095, fopen("kernels.cl", "r")) || clGetPlatformIDs(1, &platform, 0) ||
        clGetDeviceIDs(platform, 0xFFFFFFFF, 1, &device, 0))
        return 2;
    P context = clCreateContext(0, 1, &device, 0, 0, 0);
    P queue = clCreateCommandQueue(context, device, 0, 0);
    P program = clCreateProgramWithSource(context, 1, &source, 0, 0);
    clBuildProgram(program, 0, 0, 0, 0, 0);
    P kernel = clCreateKernel(program, n ? "product" : "touch", 0);
    if (n) {
        size_t global[] = {n, n}, local[] = {16, 16};
        for (int i = 0; i < 3; i++) {
            P buffer = clCreateBuffer(context, 33, 4UL * n * n, calloc(4UL * n, n), 0);
            clSetKernelArg(kernel, i, sizeof buffer, &buffer);
        }
        clSetKernelArg(kernel, 3, sizeof n, &n);
        int error = clEnqueueNDRangeKernel(queue, kernel, 2, 0, global, local, 0, 0, 0);
        return error || clFinish(queue) ? 2 : 0;
    }
    P buffer = clCreateBuffer(context, 1, 256, 0, 0);
    size_t size = 64;
    double best = 1e9;
    for (int batch = 0; batch < 500; batch++) {
        double start = now();
        for (int i = 0; i < 200; i++) {
            clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
            clSetKernelArg(kernel, 1, sizeof n, &n);
            if (clEnqueueNDRangeKernel(queue, kernel, 1, 0, &size, &size, 0, 0, 0))
                return 2;
        }
        double each = (now() - start) / 200;
        best = each < best ? each : best;
        clFinish(queue);
    }
    clGetDeviceInfo(device, 0x102B, sizeof text, text, 0);
    printf("%f %s\n", best, text);
}
"""
PYTHON_HOST = """
import time, numpy, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, buffer, value = cl.CommandQueue(context), cl.Buffer(context, 1, 256), numpy.int32(0)
kernel, times = cl.Program(context, open("kernels.cl").read()).build().touch, []
for batch in range(100):
    start = time.perf_counter()
    for _ in range(200):
        kernel(queue, (64,), (64,), buffer, value)
    times.append((time.perf_counter() - start) / 200 * 1e6)
    queue.finish()
print(min(times), queue.device.name)
"""


def run_once(command: list[str], folder: Path | None, recorded: bool) -> tuple[float, str]:
    """The command's own time and output, without the checking that follows it."""
    with tempfile.TemporaryDirectory() as logs:
        variables = prepare(command[0], logs).variables if recorded else os.environ
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if done.returncode or (recorded and not list(Path(logs).glob("*.log"))):
            sys.exit(f"{command} failed, or was not recorded: {done.stderr[-500:]}")
    return seconds, done.stdout


def launch(folder: Path) -> None:
    hosts = {"C": [str(folder / "host")], "pyopencl": [sys.executable, "-c", PYTHON_HOST]}
    for name, command in hosts.items():
        said = [run_once(command, folder, turn % 2 == 1)[1].split(" ", 1) for turn in range(10)]
        (device,) = {device.strip() for _, device in said}
        plain, recorded = (median(float(time) for time, _ in said[first::2]) for first in (0, 1))
        added = f"{recorded - plain:+.2f} us if recorded"
        print(f"{name} on {device}: two arguments and a launch take {plain:.2f} us, {added}")


def matrix(folder: Path, size: int) -> None:
    for n in (size, 4096):
        saved = f"{n}.json"
        run = [CLCHECK, "run", "--no-cache", "--save", saved, "--", "./host", str(n)]
        whole = cost([run], folder, runs=3 if n == size else 1)
        judge = [CLCHECK, "lint", "--no-cache", "--recording", saved, "kernels.cl"]
        said = subprocess.run(judge, cwd=folder, capture_output=True, text=True).stdout
        print(f"{n} x {n}: run and judged in {whole}; judged alone in {cost([judge], folder, 3)}")
        print(f"  {said.splitlines()[-1]}")
        if n == size:
            peer = cost([["oclgrind", "--data-races", "./host", str(n)]], folder)
            print(f"  Oclgrind: {peer}, which is {peer.seconds / whole.seconds:.0f} times as long")


def application(command: list[str]) -> None:
    os.environ["OPENCV_OPENCL_CACHE_ENABLE"] = "0"  # as when it is recorded
    run_once(command, None, False)  # fills the driver's cache
    pairs = [[run_once(command, None, on)[0] for on in (False, True)] for _ in range(3)]
    plain, recorded = map(min, zip(*pairs, strict=True))
    print(f"{plain:.2f} s, and {recorded:.2f} s if recorded: {recorded / plain - 1:+.1%}")


def main(action: str = "", *arguments: str) -> None:
    if action == "command" and arguments:
        return application(list(arguments))
    if action not in ("launch", "matrix"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernels.cl").write_text(KERNELS)
        build = ["cc", "-O2", "-g", "-xc", "-", "-o", folder / "host", "-l:libOpenCL.so.1"]
        subprocess.run(build, input=C_HOST, text=True, check=True)
        return launch(folder) if action == "launch" else matrix(folder, int(*arguments or [512]))


if __name__ == "__main__":
    main(*sys.argv[1:])

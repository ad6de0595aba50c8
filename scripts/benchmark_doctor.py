"""Time `clcheck doctor` beside clinfo, and `doctor --binary` beside objdump.

    python -m scripts.benchmark_doctor [FILE...]

Without files it compiles PE and ELF programs with 1,000 to 100,000 imports. Each figure is the
best of three runs, and CPU time includes that of child processes.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.doctor import compilers

DOCTOR = [sys.executable, "-m", "clcheck", "doctor"]


def measure(command: list[str]) -> tuple[float, float]:
    """CPU time and elapsed time."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    runs = []
    for _ in range(3):
        cpu, start = spent(), time.perf_counter()
        done = subprocess.run(command, stdout=subprocess.DEVNULL)
        assert done.returncode in (0, 1), command
        runs.append((spent() - cpu, time.perf_counter() - start))
    return min(cpu for cpu, _ in runs), min(elapsed for _, elapsed in runs)


def report(name: str, ours: list[str], peer: list[str]) -> None:
    (cpu, elapsed), (peer_cpu, _) = measure(ours), measure(peer)
    print(f"{name:44} {cpu:5.2f} s CPU, {elapsed:5.2f} s elapsed; {peer[0]} {peer_cpu:.3f} s CPU")


def programs(folder: Path) -> Iterator[Path]:
    for target, suffix in (("pe64", ".dll"), ("elf64", ".so")):
        loader = compilers.to_link(compilers.loader(target, folder / target, "3.0"))
        # A DLL holds at most 65,535 exports.
        for count in (1_000, 10_000, 100_000):
            names = [f"f{number}" for number in range(count)]
            export = "__declspec(dllexport)" if target == "pe64" else ""
            libraries = []
            for start in range(0, count, 50_000):
                source = "\n".join(f"{export} void {n}(void) {{}}" for n in names[start:][:50_000])
                path = folder / f"part{count}-{start}{suffix}"
                libraries.append(compilers.to_link(compilers.library(target, path, source, [])))
            path = folder / f"{target}-{count}-imports"
            yield compilers.program(target, path, [*names, "clFinish"], *libraries, loader)


def main(files: list[str]) -> None:
    report("doctor", DOCTOR, ["clinfo"])
    with tempfile.TemporaryDirectory() as folder:
        for path in map(Path, files or programs(Path(folder))):
            name = f"--binary {path.name} ({path.stat().st_size / 1e6:.1f} MB)"
            tables = "-p" if path.read_bytes()[:2] == b"MZ" else "-pT"
            report(name, [*DOCTOR, "--binary", str(path)], ["objdump", tables, str(path)])


if __name__ == "__main__":
    main(sys.argv[1:])

"""Worker processes: starting them, asking them with a time limit, reusing them and ending them."""

import json
import os
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from clcheck.doctor.drivers import isolating_environment
from clcheck.doctor.model import Driver
from clcheck.supervision import Supervised

T = TypeVar("T")

# A driver's cache replays an old log, or none.
NO_CACHES = {
    "AMD_COMGR_CACHE": "0",
    "CUDA_CACHE_DISABLE": "1",
    "MESA_SHADER_CACHE_DISABLE": "true",
    "NEO_CACHE_PERSISTENT": "0",
    "POCL_KERNEL_CACHE": "0",
    "PYOPENCL_NO_CACHE": "1",
}
# These add options behind our back, and the recorded ones would be untrue.
HIDDEN_OPTIONS = (
    "AMD_OCL_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS_APPEND",
    "OCLGRIND_BUILD_OPTIONS",
    "POCL_EXTRA_BUILD_FLAGS",
)
MIN_START_SECONDS = 15.0  # however short the limit of a build, a driver gets this long to load
MAX_DEFAULT_JOBS = 8  # each worker of a GPU's driver holds some of its memory
MAX_STDERR = 64 << 10


class DeviceAddress(NamedTuple):
    """Where a worker finds a device."""

    library: str | None  # None stands for whatever the loader finds
    platform: int = 0
    device: int = 0


@dataclass
class WorkerReplies:
    """All that a worker said about one request, and how it ended."""

    stage: str = "start"
    ended: str = "done"  # or crashed, or timeout
    cause: str = ""  # of a crash or a timeout
    error: str = ""  # of the OpenCL call that failed
    log: str = ""
    withheld: str = ""  # what the driver left out of the log
    stderr: str = ""
    seconds: float = 0.0
    kernels: list[dict[str, Any]] = field(default_factory=list)
    devices: list[dict[str, Any]] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        return self.ended == "done" and not self.error


class _Worker:
    def __init__(self, library: str | None, scratch: str) -> None:
        folder = tempfile.mkdtemp(dir=scratch)
        inherited = isolating_environment(Driver(library, "")) if library else os.environ
        environment = {k: v for k, v in inherited.items() if k not in HIDDEN_OPTIONS}
        environment |= NO_CACHES | {"POCL_CACHE_DIR": folder, "TMPDIR": folder}
        environment.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy is loaded but never used
        self._stderr_path = os.path.join(folder, "stderr")
        self._stderr_read = 0
        script = os.path.join(os.path.dirname(__file__), "worker.py")
        with open(self._stderr_path, "ab") as stderr:
            self.process = Supervised([script], environment, stderr=stderr, own_session=True)
        self.opened: set[DeviceAddress] = set()

    def ask(self, timeout: float, **request: Any) -> WorkerReplies:
        outcome, start = WorkerReplies(), time.monotonic()
        self.process.send(json.dumps(request).encode() + b"\n")
        for reply in self._replies(timeout):
            if "done" in reply:
                break
            vars(outcome).update(reply)
        else:
            outcome.ended = "timeout" if self.process.ended == "timeout" else "crashed"
            outcome.cause = self.process.cause
        outcome.seconds = time.monotonic() - start
        outcome.stderr = self._new_stderr()
        return outcome

    def _replies(self, timeout: float) -> Iterator[dict[str, Any]]:
        unfinished = bytearray()
        for chunk in self.process.output(timeout):
            unfinished += chunk
            if b"\n" in chunk:
                *lines, unfinished = unfinished.split(b"\n")
                yield from map(json.loads, lines)

    def _new_stderr(self) -> str:
        with open(self._stderr_path, "rb") as file:
            file.seek(max(self._stderr_read, os.path.getsize(self._stderr_path) - MAX_STDERR))
            data = file.read()
            self._stderr_read = file.tell()
        return data.decode("utf-8", "replace")


def _default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(max(cores, 2), MAX_DEFAULT_JOBS)


class Workers:
    """The worker processes of one run. Each holds one driver, and serves one thread at a time."""

    def __init__(self, timeout: float, jobs: int | None = None) -> None:
        self.timeout = timeout
        self._start_timeout = max(timeout, MIN_START_SECONDS)
        self._folder = tempfile.TemporaryDirectory(prefix="clcheck-", ignore_cleanup_errors=True)
        self.scratch = self._folder.name
        # Linux ends a worker with the thread that started it, so the threads last for the run.
        self._executor = ThreadPoolExecutor(jobs or _default_jobs())
        self._lock = threading.Lock()
        self._all: set[_Worker] = set()
        self._idle: dict[tuple[str | None, int], list[_Worker]] = defaultdict(list)
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed = True
            for worker in self._all:
                worker.process.kill()
        self._executor.shutdown()
        for worker in self._all:
            worker.process.close()
        self._folder.cleanup()

    def submit(self, work: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._executor.submit(work, *arguments)

    def list_devices(self, library: str | None) -> WorkerReplies:
        address = DeviceAddress(library)
        worker = self._take(address)
        outcome = worker.ask(self._start_timeout, action="list")
        self._release(address, worker, keep=bool(outcome.devices) and outcome.ended == "done")
        return outcome

    def build(self, address: DeviceAddress, **request: Any) -> WorkerReplies:
        index = address.platform, address.device
        worker = self._take(address)
        outcome = WorkerReplies()
        if address not in worker.opened:
            outcome = worker.ask(self._start_timeout, action="open", index=index)
        if outcome.succeeded:
            worker.opened.add(address)
            outcome = worker.ask(self.timeout, action="build", index=index, **request)
        self._release(address, worker, keep=outcome.ended == "done")
        return outcome

    def _take(self, address: DeviceAddress) -> _Worker:
        with self._lock:
            if self._closed:
                raise InterruptedError("the run has ended")
            if idle := self._idle[address.library, address.platform]:
                return idle.pop()
            worker = _Worker(address.library, self.scratch)
            self._all.add(worker)
            return worker

    def _release(self, address: DeviceAddress, worker: _Worker, *, keep: bool) -> None:
        with self._lock:
            if keep:
                self._idle[address.library, address.platform].append(worker)
                return
            self._all.discard(worker)
        worker.process.close()

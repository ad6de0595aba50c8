"""Shares programs out among processes, when there is enough work to repay starting them."""

import gc
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.project.program import Program

T = TypeVar("T")
Work = Callable[[Session, Program], T]
Progress = Callable[[int, int], None]

_WORTH_A_PROCESS = 60_000  # bytes of source
_MOST_ON_WINDOWS = 61  # processes, which is all that one call there can wait for
_WORTH_COLLECTING = 1_500_000  # objects


def run_all(
    work: Work[T],
    programs: Sequence[Program],
    jobs: int | None = None,
    progress: Progress | None = None,
    session: Session | None = None,
) -> list[T]:
    """`work` must be picklable. With a session of the caller's, all runs in this process."""
    report = progress or (lambda done, total: None)
    sizes = [_size(program) for program in programs]
    jobs = min(jobs or _cores(), len(programs), sum(sizes) // _WORTH_A_PROCESS)
    if sys.platform == "win32":
        jobs = min(jobs, _MOST_ON_WINDOWS)
    if session is None and jobs > 1:
        return _in_processes(work, programs, sizes, jobs, report)
    session, results = session or Session(), []
    was_on = gc.isenabled()
    gc.disable()
    try:
        for program in programs:
            results.append(_run_one(work, session, program))
            report(len(results), len(programs))
    finally:
        if was_on:
            gc.enable()
    return results


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _size(program: Program) -> int:
    return sum(
        len(source.text or "") or (os.path.isfile(source.path) and os.path.getsize(source.path))
        for source in program.sources
    )


def _run_one(work: Work[T], session: Session, program: Program) -> T:
    """Building a tree makes no garbage, and Python's collector would double its cost."""
    young, collections, _ = gc.get_count()
    if young > _WORTH_COLLECTING:
        gc.collect(1 if collections >= 4 else 0)
    return work(session, program)


def _in_processes(
    work: Work[T], programs: Sequence[Program], sizes: list[int], jobs: int, report: Progress
) -> list[T]:
    import multiprocessing
    from concurrent.futures import as_completed
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # Neighbours share headers, so they go together. The largest go first, so that none ends late.
    step = max(1, len(programs) // (jobs * 12))
    starts = sorted(range(0, len(programs), step), key=lambda at: -sum(sizes[at : at + step]))
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    batches: dict[int, list[T]] = {}
    pool = ProcessPoolExecutor(jobs, context, _start_worker)
    try:
        futures = {pool.submit(_run_batch, work, programs[at : at + step]): at for at in starts}
        for future in as_completed(futures):
            batches[futures[future]] = future.result()
            report(min(len(batches) * step, len(programs)), len(programs))
    except BrokenProcessPool as error:
        message = "a worker process was killed, perhaps for lack of memory; try `-j 1`"
        raise ClcheckError(message) from error
    finally:
        if len(batches) < len(starts):
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
        pool.shutdown(cancel_futures=True)
    return [result for at in sorted(batches) for result in batches[at]]


def _start_worker() -> None:
    import multiprocessing
    import signal
    import threading

    def leave_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the workers
    threading.Thread(target=leave_with_parent, daemon=True).start()


_worker_session = cache(Session)


def _run_batch(work: Work[T], programs: Sequence[Program]) -> list[T]:
    return [_run_one(work, _worker_session(), program) for program in programs]

"""Shares programs, or one program's kernels, among processes, if that repays starting them."""

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar

from clcheck.call_stack import with_room
from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.project.program import Program

T = TypeVar("T")
P = TypeVar("P")
Work = Callable[[Session, Program], T]
Progress = Callable[[int, int], None]

_WORTH_A_PROCESS = 60_000  # bytes of source
_WORTH_FORKING = 0.06  # seconds saved on one program's kernels
_BARRIER = 3_000  # bytes of source that take as long as the search for races around one barrier
_MOST_ON_WINDOWS = 61  # processes, which is all that one call there can wait for
_WORTH_COLLECTING = 1_000_000  # objects
_collect_at = 3 * _WORTH_COLLECTING  # the first objects are mostly those of headers, which stay


def run_all(
    work: Work[T],
    programs: Sequence[Program],
    jobs: int | None = None,
    progress: Progress | None = None,
    session: Session | None = None,
) -> list[T]:
    """`work` must be picklable. With a session of the caller's, all runs in this process."""
    report = progress or (lambda done, total: None)
    most = jobs or cores()
    sizes = [_size(program) for program in programs] if most > 1 and len(programs) > 1 else [0]
    jobs = min(most, len(programs), sum(sizes) // _WORTH_A_PROCESS)
    if sys.platform == "win32":
        jobs = min(jobs, _MOST_ON_WINDOWS)
    if max(sizes) > 0.8 * sum(sizes):
        jobs = 1  # it is better to share that program's kernels out
    if session is None and jobs > 1:
        return _in_batches(work, programs, sizes, jobs, report)
    if session is None:
        session = Session()
        session.processes = most
    results = []
    with paused_collector():
        for program in programs:
            results.append(_run_one(work, session, program))
            report(len(results), len(programs))
    return results


@contextmanager
def paused_collector() -> Iterator[None]:
    """Around calls of `run_all`, which collects garbage at the times when that is worth it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _size(program: Program) -> int:
    """A guess at the work, in bytes of ordinary source."""
    size = 0
    for source in program.sources:
        with suppress(ClcheckError):
            text = source.read()
            size += len(text) + _BARRIER * text.count("barrier")
    return size


def _run_one(work: Work[T], session: Session, program: Program) -> T:
    _collect_seldom()
    return with_room(partial(work, session, program))


def _collect_seldom() -> None:
    """Building a tree makes no garbage, and Python's collector would double its cost."""
    global _collect_at
    young, collections, _ = gc.get_count()
    if young > _collect_at:
        _collect_at = _WORTH_COLLECTING
        gc.collect(1 if collections >= 4 else 0)


def _in_batches(
    work: Work[T], programs: Sequence[Program], sizes: list[int], jobs: int, report: Progress
) -> list[T]:
    # Neighbours share headers, so they go together.
    step = max(1, len(programs) // (jobs * 12))
    starts = range(0, len(programs), step)
    batches = _in_processes(
        partial(_run_batch, work),
        [programs[at : at + step] for at in starts],
        [sum(sizes[at : at + step]) for at in starts],
        jobs,
        lambda done: report(min(done * step, len(programs)), len(programs)),
    )
    return [result for batch in batches for result in batch]


def run_parts(work: Callable[[P], T], parts: list[P], guesses: list[float], jobs: int) -> list[T]:
    """`guesses` are in seconds. The lightest parts run here, unless the rest repay forking."""
    waiting = sorted(range(len(parts)), key=lambda at: -guesses[at])
    results: dict[int, T] = {}
    started, whole = time.process_time(), sum(guesses)
    left = whole
    while waiting:
        saved = min(left / 2, left - guesses[waiting[0]])
        if (spent := time.process_time() - started) > _WORTH_FORKING and left < whole:
            saved *= spent / (whole - left)  # how wrong the guesses have been
        if saved > _WORTH_FORKING and jobs > 1 and sys.platform == "linux":
            rest = [parts[at] for at in waiting]
            done = _in_processes(work, rest, [guesses[at] for at in waiting], jobs)
            results.update(zip(waiting, done, strict=True))
            break
        at = waiting.pop()
        results[at], left = work(parts[at]), left - guesses[at]
    return [results[at] for at in range(len(parts))]


def _in_processes(
    work: Callable[[P], T],
    parts: Sequence[P],
    weights: Sequence[float],
    jobs: int,
    report: Callable[[int], None] = lambda done: None,
) -> list[T]:
    """A forked worker inherits `work` and `parts`, so on Linux only the results are pickled."""
    import multiprocessing
    from concurrent.futures import as_completed
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(min(jobs, len(parts)), context, _start_worker, (work, parts))
    done = 0
    try:
        # The heaviest go first, so that none ends late.
        order = sorted(range(len(parts)), key=lambda at: -weights[at])
        futures = {at: pool.submit(_run_part, at) for at in order}
        for done, _ in enumerate(as_completed(futures.values()), 1):
            report(done)
        return [futures[at].result() for at in range(len(parts))]
    except BrokenProcessPool as error:
        message = "a worker process was killed, perhaps for lack of memory; try `-j 1`"
        raise ClcheckError(message) from error
    finally:
        if done < len(parts):
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
        pool.shutdown(cancel_futures=True)


_tasks: list[Callable[[], Any]] = []  # in a worker


def _run_part(number: int) -> Any:
    _collect_seldom()
    return _tasks[number]()


def _start_worker(work: Callable[[P], object], parts: Sequence[P]) -> None:
    import multiprocessing
    import signal
    import threading

    def leave_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    _tasks[:] = [partial(work, part) for part in parts]
    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the workers
    threading.Thread(target=leave_with_parent, daemon=True).start()


_worker_session = cache(Session)


def _run_batch(work: Work[T], programs: Sequence[Program]) -> list[T]:
    return [_run_one(work, _worker_session(), program) for program in programs]

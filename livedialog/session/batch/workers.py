"""Runs jobs in this process, on its machine's cores, or on a Dask cluster."""

import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager

from livedialog.errors import InputError, LivedialogError
from livedialog.session.batch.jobs import BatchOptions, Job, Outcome, run_jobs
from livedialog.session.folder.layout import SUMMARY

_MOST_JOBS_A_TASK = 16


def outcomes(
    jobs: Sequence[Job], batch: BatchOptions, executor: Executor | None
) -> Iterator[tuple[int, Outcome]]:
    """Each job's index and outcome, as they finish."""
    if executor is None:
        for index, job in enumerate(jobs):
            yield index, run_jobs([job], batch)[0]
        return
    size = min(len(jobs) // 100 + 1, _MOST_JOBS_A_TASK)
    tasks = {
        executor.submit(run_jobs, jobs[first : first + size], batch): first
        for first in range(0, len(jobs), size)
    }
    try:
        for task in as_completed(tasks):
            first = tasks[task]
            for index, job in enumerate(jobs[first : first + size], first):
                if error := task.exception():
                    yield index, Outcome(error=f"its worker failed ({error!r}); run analyze again")
                    continue
                outcome = task.result()[index - first]
                if not outcome.error and not (job.folder / SUMMARY).exists():
                    outcome = Outcome(error=f"its worker does not share {job.folder.parent}")
                yield index, outcome
    finally:
        for task in tasks:
            task.cancel()


@contextmanager
def workers(processes: int, scheduler: str | None) -> Iterator[Executor | None]:
    """None stands for this process alone."""
    if scheduler:
        with _cluster(scheduler) as executor:
            yield executor
    elif processes > 1:
        from concurrent.futures import ProcessPoolExecutor

        with ProcessPoolExecutor(processes, initializer=_die_on_ctrl_c) as pool:
            yield pool
    else:
        yield None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _die_on_ctrl_c() -> None:
    """Without a traceback; the next run redoes the unfinished folder."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs the cluster extra: in the checkout, pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise LivedialogError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        yield client.get_executor(pure=False)

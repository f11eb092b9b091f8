"""Runs jobs here, on this machine's cores or on a Dask cluster, unless their results exist."""

import gc
import hashlib
import os
import shutil
import signal
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, repeat
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

from msgspec import Struct

from livedialog import __version__
from livedialog.arrays import keep_heap
from livedialog.batch import out_folder
from livedialog.batch.jobs import Job
from livedialog.batch.pooling import Record
from livedialog.batch.tidy import Batch, Outcome, Result, read_result
from livedialog.engine.goals import resolve
from livedialog.engine.updates import Setup
from livedialog.errors import InputError, LivedialogError
from livedialog.inputs.recording import Recording
from livedialog.models.base import Model
from livedialog.session.config import LOCAL_CONFIG, configure, model_file, set_up
from livedialog.session.sinks import Collector, Sink
from livedialog.session.start import Storage, replaying
from livedialog.settings import ANALYSIS_SETTINGS, Goal, Settings
from livedialog.store.details import Details
from livedialog.store.layout import SUMMARY, Folder, session_files
from livedialog.store.reader import is_session_folder, read_session
from livedialog.turns.timings import Timings

_MOST_JOBS_A_TASK = 16
_MOST_PROCESSES = 61  # Windows can wait for no more


class Options(Struct, frozen=True):
    """What all the jobs of a batch share."""

    config: Path | None
    flags: Mapping[str, Any]
    local_config: Path | None = LOCAL_CONFIG
    models: tuple[Model, ...] = ()  # loaded ones, in place of those that the settings name

    def settings(self, job: Job | None = None, recording: Recording | None = None) -> Settings:
        names = {"names": job.names} if job and job.names else {}
        return configure(self.config, {**self.flags, **names}, recording, self.local_config)

    def setup(self, job: Job | None = None, recording: Recording | None = None) -> Setup:
        settings = self.settings(job, recording)
        return Setup(settings, self.models or _models(settings.models, _model_stamps(settings)))

    def rules(self, jobs: Sequence[Job]) -> Iterator[Goal]:
        """The goals and alerts that apply to any of these jobs. A session brings its own."""
        stored = (job for job in jobs if is_session_folder(job.paths[0]))
        for each in chain([self.settings()], (self.settings(job, job.open()) for job in stored)):
            yield from (*each.goals, *each.alerts)

    def checked(self) -> "Options":
        """Raises now what would fail every job. Paths are absolute, for workers elsewhere."""
        setup, flags = self.setup(), dict(self.flags)
        for rule in (*setup.settings.goals, *setup.settings.alerts):
            resolve(rule, setup.models)
        if "models" in flags and not self.models:
            files = ((name, model_file(name)) for name in setup.settings.models)
            flags["models"] = [str(file.absolute()) if file else name for name, file in files]
        config, local = (path and path.absolute() for path in (self.config, self.local_config))
        return Options(config, flags, local, self.models)


@cache
def _models(names: tuple[str, ...], stamps: object) -> tuple[Model, ...]:
    return set_up(Settings(models=names)).models


def _model_stamps(settings: Settings) -> tuple[object, ...]:
    return tuple(_stamp(file) for file in map(model_file, settings.models) if file)


def _stamp(path: Path) -> tuple[object, ...]:
    """Changes when a file does, or any file in a folder that is read: Zoom's has subfolders."""
    if path.is_dir():
        files = session_files(path) if is_session_folder(path) else path.rglob("[!.]*")
        return tuple(_stamp(file) for file in sorted(files) if file.is_file())
    with suppress(OSError):
        return str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns
    return ()


def _fingerprint(job: Job, recording: Recording, settings: Settings) -> str:
    """A digest of all that decides a recording's results, to tell whether they are up to date."""
    chosen = [getattr(settings, name) for name in ("names", "roles", *ANALYSIS_SETTINGS)]
    asked = job.selection, job.phases, job.details, job.voices, chosen, _model_stamps(settings)
    content: object = [*map(_stamp, job.paths)]
    if (job.shares_file or not job.paths) and isinstance(own := recording.content, Timings):
        # Its own lines alone: a change to one recording must not redo a whole corpus.
        spans = [part.tobytes() for part in (*own.spurts, *own.unknown, own.missing, own.excluded)]
        content = own.speakers, own.frames, own.phases, own.findings, spans
    return hashlib.sha256(repr((__version__, asked, content)).encode()).hexdigest()


class Replay(NamedTuple):
    result: Result
    setup: Setup  # with the recording's part and phases
    heard: Collector


def replayed(
    job: Job,
    recording: Recording,
    setup: Setup,
    storage: Storage | None = None,
    sinks: Sequence[Sink] = (),
    progress: Callable[[float], None] | None = None,
    with_influence: bool = True,
) -> Replay:
    """Analyse a job's recording now. See `Collector` on `with_influence`."""
    setup, stored = replace(setup, phases=job.phases), recording.stored
    heard = Collector(with_influence)
    with replaying(
        recording, job.selection, setup, storage, voices=job.voices, progress=progress
    ) as session:
        summary = session.run(heard, *sinks)
    events = [event for update in heard.updates for event in update.events]
    date = recording.recorded_at.isoformat() if recording.recorded_at else None
    details = job.details.over(stored.details if stored else Details(date))
    result = Result.of(summary, heard.activity(), events, setup.settings, details, stored)
    return Replay(result, session.setup, heard)


def _outcomes(jobs: Sequence[Job], options: Options, stores: bool, many: bool) -> list[Outcome]:
    keep_heap()
    outcomes = []
    for job in jobs:
        try:
            outcomes.append(_run(job, options, stores))
        except (LivedialogError, OSError) as error:
            outcomes.append(Outcome(error=str(error), bad_input=isinstance(error, InputError)))
        except Exception as error:  # one file must not stop thousands
            outcomes.append(Outcome(error=f"unexpected {error!r}"))
        if many:  # a session and its sinks refer to each other, and hold megabytes
            gc.collect(1)
    return outcomes


def _run(job: Job, options: Options, stores: bool) -> Outcome:
    recording, folder = job.open(), job.folder
    setup = options.setup(job, recording)
    replay = partial(replayed, job, recording, setup, with_influence=False)
    if not stores:
        return Outcome(replay().result)

    entries = {"fingerprint": _fingerprint(job, recording, setup.settings)}
    if recording.stored and (time_zero := recording.stored.metadata.get("time_zero")):
        entries["time_zero"] = time_zero
    draft = folder.with_name(f".{folder.name}.new") if folder.exists() else folder
    storage = Storage(partial(Folder, draft, inherits_privacy=True), False, job.details, entries)
    if draft is folder:
        return Outcome(replay(storage).result)

    earlier, done = None, entries | {"ended": "complete"}
    with suppress(InputError):  # a damaged folder is made again
        earlier = read_session(folder)
        if earlier.finished and earlier.metadata.items() >= done.items():
            return Outcome(read_result(folder), reused=True)
    if earlier and "fingerprint" not in earlier.metadata:
        raise InputError(f"{folder} holds a session that analyze did not make; move it")
    from livedialog.session.edit_history import replace_session

    shutil.rmtree(draft, ignore_errors=True)  # left by a run that was killed
    try:  # what the folder holds stays until the new session is whole
        result = replay(storage).result
        return Outcome(read_result(folder) if replace_session(folder, draft) else result)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def run_batch(
    jobs: Sequence[Job],
    options: Options,
    out: Path | None,
    processes: int | None,
    advance: Callable[[int], None],
    scheduler: str | None = None,
    baseline: Record | None = None,
) -> Batch:
    """Run the jobs, and write the tables if there is an `out`. `advance` counts each that ends.

    A recording that fails stops no other, but a lone one that is refused raises its error.
    """
    run = partial(_outcomes, options=options, stores=bool(out), many=len(jobs) > 1)
    with out_folder.claimed(out, jobs) if out else nullcontext(out_folder.named(jobs)) as jobs:
        outcomes, is_changed = dict[Path, Outcome](), False
        with closing(_finishing(jobs, run, processes, scheduler)) as finishing:
            for job, outcome in finishing:
                if out and scheduler and outcome.result and not (job.folder / SUMMARY).exists():
                    outcome = Outcome(error=f"its worker does not share {out}")
                if out and outcome.result and not (outcome.reused or is_changed):
                    out_folder.remove_reports(out)  # now, as the run may be broken off
                    is_changed = True
                outcomes[job.folder] = outcome
                advance(1)
        if len(jobs) == 1 and outcome.bad_input:
            raise InputError(outcome.error)
        batch = Batch([(job, outcomes[job.folder]) for job in jobs], baseline)
        if out:
            out_folder.write_tables(out, batch)
    return batch


def _finishing(
    jobs: Sequence[Job],
    run: Callable[[Sequence[Job]], list[Outcome]],
    processes: int | None,
    scheduler: str | None,
) -> Generator[tuple[Job, Outcome], None, None]:
    """Each job with its outcome, as they finish."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    processes = min(processes or cores or 1, len(jobs), _MOST_PROCESSES)
    if processes <= 1 and not scheduler:
        yield from ((job, run([job])[0]) for job in jobs)
        return
    from concurrent.futures import ProcessPoolExecutor, as_completed
    from multiprocessing import get_context

    size = min(len(jobs) // 100 + 1, _MOST_JOBS_A_TASK)
    shares = (jobs[first : first + size] for first in range(0, len(jobs), size))
    # A fork would inherit FFmpeg's decoders without their threads, and wait for those forever.
    local = partial(ProcessPoolExecutor, processes, get_context("spawn"), _start_worker)
    with _cluster(scheduler) if scheduler else local() as executor:
        tasks = {executor.submit(run, share): share for share in shares}
        try:
            for task in as_completed(tasks):
                error = task.exception()
                lost = Outcome(error=f"its worker failed ({error!r}); run analyze again")
                yield from zip(tasks[task], repeat(lost) if error else task.result(), strict=False)
        finally:
            for task in tasks:
                task.cancel()


def _start_worker() -> None:
    """It ends with its parent, without a traceback; the next run redoes an unfinished folder."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(100_000)  # a job makes many small objects, and tidies up when it ends
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError:
        advice = 'in the checkout, pip install ".[cluster]"'
        raise InputError(f"--scheduler needs the cluster extra: {advice}") from None
    except (OSError, ValueError) as error:
        raise LivedialogError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        yield client.get_executor(pure=False)

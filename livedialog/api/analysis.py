"""`analyze`: one whole recording, or all those of a corpus or a manifest."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from livedialog.api import arguments
from livedialog.api.arguments import ModelChoice, PathName
from livedialog.api.result import Result
from livedialog.audio.alignment.recorded import aligned
from livedialog.audio.source import AudioSource
from livedialog.batch.jobs import BatchOptions, Job, Listing, Request, find_jobs
from livedialog.batch.out_folder import claimed, distinct_names
from livedialog.batch.pooling import conclude
from livedialog.batch.running import Replay, replayed, run_all
from livedialog.batch.tidy import Outcome
from livedialog.errors import InputError
from livedialog.formats.annotations import Spoken, to_timings
from livedialog.formats.text_files import located
from livedialog.formats.user_tables import (
    RECORDING_NAMES,
    PhaseChoice,
    as_phases,
    is_manifest,
    is_speech_table,
    parse_speech_table,
    speech_annotation,
)
from livedialog.frames import MAX_SPEAKERS
from livedialog.inputs.discovery import is_one_input
from livedialog.inputs.opening import labelled, open_recordings
from livedialog.inputs.recording import Recording, Selection
from livedialog.session.config import configure
from livedialog.session.sinks import Sink
from livedialog.store.details import Details
from livedialog.turns.activity import letters
from livedialog.turns.timings import Timings
from livedialog.validation import argument
from livedialog.views.gate import kept_lines, skipped_lines

_COLUMNS = ("speaker", "start_s", "end_s")


def analyze(
    source: Any,
    *,
    rate: int | None = None,
    out: PathName | None = None,
    models: ModelChoice = None,
    config: PathName | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    channels: Sequence[int] = (),
    speakers: Sequence[str] = (),
    offset_ms: float | None = None,
    phases: PhaseChoice = (),
    voices: Mapping[str, float] | None = None,
    date: str | None = None,
    tags: Mapping[str, str] | None = None,
    sinks: Sequence[Sink] = (),
    progress: Callable[[float], None] | None = None,
    jobs: int = 1,
    **settings: Any,
) -> Result:
    """Analyse one recording, or each one of a corpus, a folder or a manifest.

    Args:
        source: a path, or the paths of one recording. Or samples with their `rate`, of the shape
            (samples, speakers), or (samples,) for one microphone. Or labels: a DataFrame with
            `speaker`, `start_s` and `end_s`, a pyannote `Annotation`, or a result's `timings()`.
        out: a session folder to write, or the output folder of a batch. By default there is none.
        progress: is told what part of the audio or of the recordings is done, from 0 to 1.
        jobs: how many processes share the recordings.
        settings: those of config.toml.

    >>> analyze("call.wav", names=["agent", "caller"]).summary["speakers"]["agent"]["talk_share"]
    """
    offset_ms = settings.pop("mic_offset_ms", None) if offset_ms is None else offset_ms
    chosen = {"channels": channels, "speakers": speakers, "offset_ms": offset_ms}
    request = Request(
        argument(Selection, chosen | {"start_s": start_s, "end_s": end_s}, "analyze"),
        phases=as_phases(phases),
        details=Details.checked(date, tags),
        voices=argument(dict[str, arguments.Seconds], voices or {}, "voices"),
    )
    listing, is_batch = _listed(source, rate, request)
    if is_batch:
        if sinks or settings.get("record"):
            raise InputError("sinks and record are for one recording, and this source has many")
        options = _batch_options(arguments.as_path(config), models, settings, out is not None)
        return _analyze_all(listing, options, arguments.as_path(out), jobs, progress)

    job = replace(listing.jobs[0], folder=Path(distinct_names(listing.jobs)[0]))
    recording = job.open()
    configured = configure(arguments.as_path(config), settings, recording, None)
    setup = arguments.as_setup(configured, models)
    record = configured.record and "record" in settings  # a settings file's is for live sessions
    storage = arguments.as_storage(out, record, request.details)
    with arguments.one_blas_thread():
        replay = replayed(job, recording, setup, storage, sinks, progress)
    return Result([replace(job, recording=None)], [Outcome(replay.result)], lambda _: replay)


def _listed(source: Any, rate: int | None, request: Request) -> tuple[Listing, bool]:
    """The source's recordings, and whether it is a batch, which may also hold just one."""
    listed = source if isinstance(source, list | tuple) else [source]
    paths: tuple[Path, ...] = ()
    if listed and all(isinstance(path, str | PathLike) for path in listed):
        paths = tuple(map(Path, listed))
        if any(is_manifest(path) or not is_one_input(path) for path in paths):
            return find_jobs(paths, request), True
        recordings = open_recordings(paths, request.selection)
    else:
        recordings = _labels(source, request.selection) or [_audio(source, rate, request.selection)]
    many = len(recordings) > 1
    return Listing([Job(paths, r.name, request, r, shares_file=many) for r in recordings], {}), many


def _labels(source: Any, selection: Selection) -> list[Recording]:
    """The recordings of labels in memory; none if it is something else. No library is imported."""
    sources = [{"name": type(source).__name__, "path": None}]
    if isinstance(source, Timings):
        found = [Recording(source.name, source.speakers, source, sources)]
    elif hasattr(source, "itertracks") or _is_table_of_speech(source):
        if hasattr(source, "itertracks"):
            tracks = source.itertracks(yield_label=True)
            spoken = [Spoken(segment.start, segment.end, str(who)) for segment, _, who in tracks]
            annotations = [speech_annotation(source.uri or "annotation", spoken)]
        else:
            with located("the DataFrame"):
                annotations = parse_speech_table(_as_csv(source), "table")
        timings = to_timings(annotations, selection.speakers)
        found = [labelled(*each, sources) for each in zip(annotations, timings, strict=True)]
    else:
        return []
    if selection.channels or selection.offset_ms:
        raise InputError("channels and offsets are for audio files, and these are labels")
    return found


def _is_table_of_speech(source: Any) -> bool:
    """A DataFrame of samples has numbers alone, and no column for a start."""
    if not hasattr(source, "to_csv") or source.ndim != 2:
        return False
    has_text = any(dtype.kind not in "iuf" for dtype in source.dtypes)
    return has_text or is_speech_table(source.head(0).to_csv())


def _as_csv(frame: Any) -> str:
    """With the three documented columns, the others are the user's own, whatever they hold."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).dropna(how="all")
    if {*_COLUMNS} <= {*frame.columns}:
        frame = frame.filter(items=[*_COLUMNS, "position", *RECORDING_NAMES])
    times = frame.select_dtypes("timedelta")
    text: str = frame.assign(**{c: times[c].dt.total_seconds() for c in times}).to_csv(index=False)
    return text


def _audio(source: Any, rate: int | None, selection: Selection) -> Recording:
    if selection.channels or selection.speakers or selection.offset_ms:
        raise InputError("channels, speakers and offsets are for files; slice the array")
    samples = arguments.as_samples(source, range(1, MAX_SPEAKERS + 1))
    length, channels = samples.shape
    audio = AudioSource(
        arguments.as_rate(rate),
        channels,
        length,
        lambda size: (samples[at : at + size] for at in range(0, length, size)),
        excerpt=lambda first, count: samples[first : first + count],
    )
    return Recording(
        "array", letters(max(channels, 2)), aligned(audio), [{"name": "array", "path": None}]
    )


def _batch_options(
    config: Path | None, models: ModelChoice, flags: dict[str, Any], stores: bool
) -> BatchOptions:
    if models is None:
        return replace(BatchOptions.checked(config, flags, None), stores=stores)
    setup = arguments.as_setup(configure(config, flags, None, None), models)
    flags = flags | {"models": setup.settings.models}
    return BatchOptions(config, flags, None, setup.settings, stores, setup.models)


def _analyze_all(
    listing: Listing,
    options: BatchOptions,
    out: Path | None,
    processes: int,
    progress: Callable[[float], None] | None,
) -> Result:
    """A recording that fails stops no other: it gets a warning, and its row in `sessions`."""
    jobs, done = listing.jobs, 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if progress:
            progress(done / len(jobs))

    def replay(job: Job) -> Replay:
        if out:  # the folder has the edits, and spares the audio
            job = Job((job.folder,), job.name, Request())
        recording = job.open()
        plain = replace(options, flags={}, config=None, models=()) if out else options
        with arguments.one_blas_thread():
            return replayed(job, recording, plain.setup_for(job, recording))

    with ExitStack() as stack:
        stack.enter_context(arguments.one_blas_thread())
        if out:
            jobs = stack.enter_context(claimed(out, jobs))
        else:
            names = distinct_names(jobs)
            jobs = [replace(job, folder=Path(name)) for job, name in zip(jobs, names, strict=True)]
        outcomes = run_all(jobs, options, argument(int, processes, "jobs"), None, advance)
        failed = [
            f"{j.folder.name}: {o.error}" for j, o in zip(jobs, outcomes, strict=True) if o.error
        ]
        if len(failed) == len(jobs):
            raise InputError(failed[0])
        notes = [*skipped_lines(listing.skipped), *failed]
        if out:
            notes += kept_lines(conclude(out, jobs, outcomes, None))
    if notes:
        warnings.warn("\n".join(notes), stacklevel=3)
    return Result(jobs, outcomes, replay)

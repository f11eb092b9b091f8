"""`analyze`: one whole recording, or all those of a corpus or a manifest."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from livedialog.api import arguments
from livedialog.api.arguments import ModelChoice, PathName
from livedialog.api.result import Result
from livedialog.audio.alignment.recorded import aligned
from livedialog.audio.source import from_array
from livedialog.batch.jobs import Job, find_jobs
from livedialog.batch.out_folder import named
from livedialog.batch.running import Options, Replay, replayed, run_batch
from livedialog.batch.tidy import Batch, Outcome
from livedialog.errors import InputError
from livedialog.formats import user_tables
from livedialog.formats.annotations import Spoken
from livedialog.formats.text_files import located
from livedialog.frames import MAX_SPEAKERS
from livedialog.inputs.discovery import is_one_input
from livedialog.inputs.opening import labelled, open_recordings
from livedialog.inputs.recording import Recording, Selection
from livedialog.session.sinks import Sink
from livedialog.settings import Settings
from livedialog.store.details import Details
from livedialog.turns.activity import letters
from livedialog.turns.timings import Timings
from livedialog.validation import argument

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
    phases: user_tables.PhaseChoice = (),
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
    asked = Job(
        argument(Selection, chosen | {"start_s": start_s, "end_s": end_s}, "analyze"),
        user_tables.as_phases(phases),
        Details.checked(date, tags),
        argument(dict[str, arguments.Seconds], voices or {}, "voices"),
    )
    options = Options(arguments.as_path(config), settings, None)
    if models is not None:
        loaded = arguments.as_setup(Settings(), models)
        flags = settings | {"models": loaded.settings.models}
        options = replace(options, flags=flags, models=loaded.models)
    found, skipped = _jobs(source, rate, asked)
    with arguments.one_blas_thread():
        if skipped is None:
            (job,), recording = named(found), found[0].open()
            setup = options.setup(job, recording)
            record = setup.settings.record and "record" in settings  # a file's is for live sessions
            storage = arguments.as_storage(out, record, job.details)
            replay = replayed(job, recording, setup, storage, sinks, progress)
            done = replace(job, recording=None), Outcome(replay.result)
            return Result(Batch([done]), lambda _: replay)
        if sinks or settings.get("record"):
            raise InputError("sinks and record are for one recording, and this source has many")
        processes, ended = argument(int, jobs, "jobs"), count(1)

        def advance(_: int) -> None:
            if progress:
                progress(next(ended) / len(found))

        batch = run_batch(found, options.checked(), arguments.as_path(out), processes, advance)
    _warn_of(batch, skipped)
    return Result(batch, partial(_replay, options, out is not None))


def _warn_of(batch: Batch, skipped: Mapping[Path, str]) -> None:
    from livedialog.views.gate import kept_lines, skipped_lines

    failed = [f"{name}: {each.error}" for name, each in batch.outcomes.items() if each.error]
    if not batch.results:
        raise InputError(failed[0])
    if notes := [*skipped_lines(skipped), *failed, *kept_lines(batch)]:
        warnings.warn("\n".join(notes), stacklevel=3)


def _replay(options: Options, is_stored: bool, job: Job) -> Replay:
    if is_stored:  # the folder has the edits, and spares the audio
        job, options = Job(paths=(job.folder,), name=job.name), Options(None, {}, None)
    recording = job.open()
    with arguments.one_blas_thread():
        return replayed(job, recording, options.setup(job, recording))


def _jobs(source: Any, rate: int | None, asked: Job) -> tuple[list[Job], dict[Path, str] | None]:
    """With the files that a batch skips, or None for what is one recording and no batch."""
    listed = source if isinstance(source, list | tuple) else [source]
    paths: tuple[Path, ...] = ()
    if listed and all(isinstance(path, str | PathLike) for path in listed):
        paths = tuple(map(Path, listed))
        if any(user_tables.is_manifest(path) or not is_one_input(path) for path in paths):
            return find_jobs(paths, asked)
        recordings = open_recordings(paths, asked.selection)
    elif recordings := _labels(source, asked.selection):
        asked.selection.refuse_audio_options(f"a {type(source).__name__}")
    else:
        recordings = [_audio(source, rate, asked.selection)]
    asked = replace(asked, paths=paths, shares_file=len(recordings) > 1)
    jobs = [replace(asked, name=each.name, recording=each) for each in recordings]
    return jobs, {} if asked.shares_file else None


def _labels(source: Any, selection: Selection) -> list[Recording]:
    """The recordings of labels in memory; none if it is something else. No library is imported."""
    sources = [{"name": type(source).__name__, "path": None}]
    if isinstance(source, Timings):
        return [Recording(source.name, source.speakers, source, sources)]
    annotations = []
    if hasattr(source, "itertracks"):
        tracks = source.itertracks(yield_label=True)
        spoken = [Spoken(segment.start, segment.end, str(who)) for segment, _, who in tracks]
        annotations = [user_tables.speech_annotation(source.uri or "annotation", spoken)]
    elif _is_table_of_speech(source):
        with located("the DataFrame"):
            annotations = user_tables.parse_speech_table(_as_csv(source), "table")
    return labelled(annotations, selection, sources)


def _is_table_of_speech(source: Any) -> bool:
    """A DataFrame of samples has numbers alone, and no column for a start."""
    if not hasattr(source, "to_csv") or source.ndim != 2:
        return False
    has_text = any(dtype.kind not in "iuf" for dtype in source.dtypes)
    return has_text or user_tables.is_speech_table(source.head(0).to_csv())


def _as_csv(frame: Any) -> str:
    """With the three documented columns, the others are the user's own, whatever they hold."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).dropna(how="all")
    if {*_COLUMNS} <= {*frame.columns}:
        frame = frame.filter(items=[*_COLUMNS, "position", *user_tables.RECORDING_NAMES])
    times = frame.select_dtypes("timedelta")
    text: str = frame.assign(**{c: times[c].dt.total_seconds() for c in times}).to_csv(index=False)
    return text


def _audio(source: Any, rate: int | None, selection: Selection) -> Recording:
    if selection.channels or selection.speakers or selection.offset_ms:
        raise InputError("channels, speakers and offsets are for files; slice the array")
    samples = arguments.as_samples(source, range(1, MAX_SPEAKERS + 1))
    audio = aligned(from_array(samples, arguments.as_rate(rate)))
    sources = [{"name": "array", "path": None}]
    return Recording("array", letters(max(audio.channels, 2)), audio, sources)

"""One recording's share of a batch: small enough to send to another process or machine."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from livedialog import __version__
from livedialog.engine.goals import resolve
from livedialog.engine.summary import Json
from livedialog.engine.updates import Setup
from livedialog.errors import InputError, LivedialogError
from livedialog.models.interface import Model
from livedialog.session.assembly import Storage, replaying
from livedialog.session.config import LOCAL_CONFIG, configure, model_file, set_up
from livedialog.session.folder.layout import METADATA, SUMMARY, Folder
from livedialog.session.folder.log import remove_session_files
from livedialog.session.inputs import choose_speakers, open_recording
from livedialog.session.recording import Recording, Selection
from livedialog.settings import ANALYSIS_SETTINGS, Settings
from livedialog.turns.timings import Timings


@dataclass(frozen=True)
class Job:
    path: Path
    name: str  # as the recording calls itself; the folder's name may have a suffix
    recording: Recording | None = None  # already read, if its file holds several
    error: str = ""  # found while reading it
    folder: Path = Path()


@dataclass(frozen=True)
class BatchOptions:
    """What all the jobs of a batch share."""

    selection: Selection
    config: Path | None
    flags: Mapping[str, Any]
    local_config: Path
    default_out: Path

    @classmethod
    def checked(
        cls, selection: Selection, config: Path | None, flags: dict[str, Any]
    ) -> "BatchOptions":
        """Raises now what would fail every job. Paths are absolute, for workers elsewhere."""
        settings = configure(config, flags)
        models = set_up(settings).models
        for rule in (*settings.goals, *settings.alerts):
            resolve(rule, models)
        if "models" in flags:
            files = ((name, model_file(name)) for name in settings.models)
            flags = flags | {"models": [str(f.absolute()) if f else name for name, f in files]}
        default_out = Path(settings.sessions_folder) / "analysis"
        return cls(
            selection, config and config.absolute(), flags, LOCAL_CONFIG.absolute(), default_out
        )


@dataclass(frozen=True)
class Outcome:
    summary: Json | None = None
    error: str = ""
    bad_input: bool = False
    reused: bool = False


def run_jobs(jobs: Sequence[Job], batch: BatchOptions) -> list[Outcome]:
    return [_outcome(job, batch) for job in jobs]


def _outcome(job: Job, batch: BatchOptions) -> Outcome:
    if job.error:
        return Outcome(error=job.error, bad_input=True)
    try:
        return _run(job, batch)
    except (LivedialogError, OSError) as error:
        return Outcome(error=str(error), bad_input=isinstance(error, InputError))
    except Exception as error:  # one file must not stop thousands
        return Outcome(error=f"unexpected {error!r}")


def _run(job: Job, batch: BatchOptions) -> Outcome:
    selection = batch.selection
    if job.recording:
        recording = choose_speakers(job.recording, selection.speakers)
    else:
        recording = open_recording([job.path], selection)
    settings = configure(batch.config, batch.flags, recording, batch.local_config)
    model_files = tuple(_stamp(file) for file in map(model_file, settings.models) if file)
    models = _models(replace(Settings(), models=settings.models), model_files)
    fingerprint = _fingerprint(job, recording, selection, settings, model_files)

    metadata = _read_json(job.folder / METADATA)
    unchanged = metadata.get("fingerprint") == fingerprint and metadata.get("ended") == "complete"
    if unchanged and (summary := _read_json(job.folder / SUMMARY)):
        return Outcome(summary, reused=True)
    if metadata and "fingerprint" not in metadata:
        raise InputError(f"{job.folder} holds a session that analyze did not make; move it")

    def emptied_folder() -> Folder:
        remove_session_files(job.folder)
        return Folder(job.folder, reuse=True)

    with replaying(
        recording,
        selection,
        Setup(settings, models),
        Storage(emptied_folder, entries={"fingerprint": fingerprint}),
    ) as session:
        return Outcome(session.run())


@cache
def _models(settings: Settings, file_stamps: tuple[object, ...]) -> tuple[Model, ...]:
    return set_up(settings).models


def _stamp(path: Path) -> tuple[object, ...]:
    if path.is_dir():
        return tuple(_stamp(file) for file in sorted(path.iterdir()) if file.is_file())
    with suppress(FileNotFoundError):
        status = path.stat()
        return (str(path.resolve()), status.st_size, status.st_mtime_ns)
    return ()


def _fingerprint(
    job: Job, recording: Recording, selection: Selection, settings: Settings, models: object
) -> str:
    chosen = [getattr(settings, name) for name in ("names", *ANALYSIS_SETTINGS)]
    digest = hashlib.sha256(repr((__version__, asdict(selection), chosen, models)).encode())
    content = recording.content
    if job.recording and isinstance(content, Timings):
        # Its own lines alone: a change to one recording must not redo a whole corpus.
        spans = (*content.spurts, content.missing)
        digest.update(repr((content.frames, [len(part) for part in spans])).encode())
        digest.update(b"".join(part.tobytes() for part in spans))
    else:
        digest.update(repr(_stamp(job.path)).encode())
    return digest.hexdigest()


def _read_json(path: Path) -> Json:
    with suppress(OSError, ValueError):
        if isinstance(value := json.loads(path.read_bytes()), dict):
            return value
    return {}

"""Finds the recordings under some paths, and gives each its own folder in the output."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from livedialog.errors import InputError
from livedialog.formats.timing_files import recording_stem
from livedialog.session.batch.jobs import Job
from livedialog.session.discovery import INDEX, inputs_under
from livedialog.session.folder.layout import Folder, json_text, replace_file
from livedialog.session.inputs import open_recordings
from livedialog.session.recording import Selection

TABLE = "sessions.csv"
_UNSAFE_IN_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]|^\.|[. ]$')


def find_jobs(paths: Sequence[Path], selection: Selection, out: Path) -> list[Job]:
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist; check the name and the folder")
        if out.resolve() in (path.resolve(), *path.resolve().parents):
            raise InputError(f"{path} is inside the output folder; give --out another folder")
    found = {file.resolve(): file for path in paths for file in inputs_under(path)}
    if not found:
        raise InputError(f"{paths[0]} holds no audio files, timing files or session folders")
    return [job for file in found.values() for job in _jobs_in(file.absolute(), selection)]


def assign_folders(jobs: Sequence[Job], out: Path) -> tuple[Folder, list[Job]]:
    """Claim `out`. A recording keeps its folder from run to run, and only clashes get a suffix."""
    index = _read_index(out)
    folder = Folder(out, reuse=(out / INDEX).exists())
    taken = {name.casefold() for name in (*index.values(), TABLE, *(p.name for p in out.iterdir()))}
    taken.add(INDEX)
    keys = [str(job.path.resolve()) + (f"#{job.name}" if job.recording else "") for job in jobs]
    names = [_UNSAFE_IN_NAMES.sub("_", job.name[:60]) or "_" for job in jobs]
    wanted = {name.casefold() for name in names}
    for key, name in zip(keys, names, strict=True):
        if key not in index:
            index[key] = _free_name(name, taken, wanted)
            taken.add(index[key].casefold())
    replace_file(out / INDEX, json_text(index))
    return folder, [
        replace(job, folder=out.absolute() / index[key])
        for job, key in zip(jobs, keys, strict=True)
    ]


def release(folder: Folder) -> bool:
    """Take back an output folder in which nothing was made; False if it holds results."""
    if any(entry.name != INDEX for entry in folder.path.iterdir()):
        return False
    (folder.path / INDEX).unlink()
    folder.remove_if_made()
    return True


def _free_name(name: str, taken: set[str], wanted: set[str]) -> str:
    """A suffixed name never takes one that another recording has by right."""
    if name.casefold() not in taken:
        return name
    suffixed = (f"{name}-{n}" for n in count(2))
    return next(s for s in suffixed if s.casefold() not in taken and s.casefold() not in wanted)


def _jobs_in(path: Path, selection: Selection) -> list[Job]:
    name = path.resolve().name if path.is_dir() else recording_stem(path)
    if path.name.lower().endswith((".rttm", ".rttm.gz")):
        try:
            recordings = open_recordings([path], selection)
        except InputError as error:
            return [Job(path, name, error=str(error))]
        if len(recordings) > 1:
            return [Job(path, recording.name, recording) for recording in recordings]
    return [Job(path, name)]


def _read_index(out: Path) -> dict[str, str]:
    if not (out / INDEX).is_file():
        return {}
    try:
        index: dict[str, str] = json.loads((out / INDEX).read_bytes())
        if all(name and not _UNSAFE_IN_NAMES.search(name) for name in index.values()):
            return index
    except (ValueError, TypeError, AttributeError):
        pass
    raise InputError(f"{out / INDEX} is damaged; give --out a new folder")

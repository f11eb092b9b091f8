"""Finds the recordings under some paths, and says why each other file is passed over."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from livedialog.audio.decoding import is_audio_file, open_file
from livedialog.errors import InputError
from livedialog.formats.text_files import read_opening, what_it_is
from livedialog.formats.timing_files import (
    LABEL_ENDINGS,
    TRANSCRIPT_ENDINGS,
    ending_of,
    is_timing_file,
    read_timings,
    recording_stem,
)
from livedialog.inputs.zoom import zoom_folder
from livedialog.store.reader import is_session_folder

INDEX = "analyze.json"  # marks an output folder as ours, and keeps each recording's folder name
_BEST_FIRST = (*LABEL_ENDINGS, *TRANSCRIPT_ENDINGS, ".wav", ".flac", ".aiff", ".m4a")
_SAME_LENGTH_S = 1
_KINDS = r"audios?|transcript(ion)?s?|captions|subtitles|diari[sz]\w+|wavs?|rttms?|textgrids?"
_KIND = rf"(?i)(^|[ _-]+)({_KINDS})$"  # of a file, in its name or folder


class Found(NamedTuple):
    inputs: list[tuple[Path, ...]]  # labels come before their audio
    skipped: dict[Path, str]  # each with the reason


def search(paths: Sequence[Path]) -> Found:
    """Files that differ only in their endings, such as talk.wav and talk.vtt, are one recording.

    So are talk_audio.wav and talk_transcript.vtt, and audio/talk.wav and rttm/talk.rttm.
    """
    found, visited = Found([], {}), set[Path]()
    entries = [entry for path in paths for entry in _walk(path, visited, found.skipped)]
    stems = {(path.parent, name) for path in entries for name in (recording_stem(path), path.name)}
    groups = defaultdict(list)
    for path in entries:
        stem, _, last = recording_stem(path).rpartition(".")  # as in talk.en.vtt, talk.wav.json
        is_variant = ending_of(path) in TRANSCRIPT_ENDINGS and last[:1].isalpha()
        name = stem if is_variant and (path.parent, stem) in stems else recording_stem(path)
        folder = path.parent.parent if re.match(_KIND, path.parent.name) else path.parent
        name = re.sub(_KIND, "", name) or name
        groups[path if path.is_dir() else folder / name, path.is_dir()].append(path)
    for group in groups.values():
        found.inputs.extend(_recordings(group, found.skipped) if group[1:] else [(group[0],)])
    return found


def inputs_under(path: Path) -> list[Path]:
    """The main file or folder of each recording."""
    return [paths[0] for paths in search([path]).inputs]


def is_one_input(path: Path) -> bool:
    """Anything but a folder to search."""
    return not path.is_dir() or is_session_folder(path) or bool(zoom_folder(path))


def _walk(path: Path, visited: set[Path], skipped: dict[Path, str]) -> Iterator[Path]:
    if (resolved := path.resolve()) in visited:
        return
    visited.add(resolved)
    if not path.is_dir() or is_session_folder(path):
        yield path
        return
    if (path / INDEX).is_file():  # its tables and its report are no inputs that anybody misses
        skipped = {}
    if zoom := zoom_folder(path):
        yield path
    for entry in sorted(set(path.iterdir()) - (zoom.entries if zoom else set())):
        if entry.name.startswith(".") or (entry / INDEX).is_file():
            continue
        if reason := None if entry.is_dir() else _why_not(entry):
            skipped[entry] = reason
        else:
            yield from _walk(entry, visited, skipped)


def _why_not(path: Path) -> str | None:
    """A folder's .txt files are notes far more often than labels, and its captions subtitles."""
    if is_audio_file(path) or ending_of(path) in LABEL_ENDINGS:
        return None
    if ending_of(path) in TRANSCRIPT_ENDINGS:
        return _unusable(path)
    if is_timing_file(path):
        return "tables and Audacity's labels are read only when you name them"
    if kind := what_it_is(path):
        return f"it is {kind}"
    with suppress(InputError):
        if "\0" in read_opening(path) and open_file(path):
            return None
    return "neither audio nor a timing file"


def _unusable(labels: Path) -> str | None:
    try:
        recordings = read_timings(labels)
    except InputError as error:
        return str(error).removeprefix(str(labels)).lstrip(":, ")
    return None if len(recordings[0].speakers) > 1 else "it names one speaker at most"


def _recordings(group: list[Path], skipped: dict[Path, str]) -> list[tuple[Path, ...]]:
    """The best labels with the best audio. A channel a person is more exact than a transcript."""
    group = sorted(group, key=lambda path: (*_BEST_FIRST, ending_of(path)).index(ending_of(path)))
    faults = {path: _unusable(path) for path in group if is_timing_file(path)}
    labels = [path for path, fault in faults.items() if not fault][:1]
    sounds = {path: _length_and_channels(path) for path in group if path not in faults}
    if not (labels or sounds):
        return [(path,) for path in group]  # each fails with its own message
    best, (length_s, channels) = next(iter(sounds.items()), (None, (0.0, 0)))
    if labels and channels > 1 and ending_of(labels[0]) in TRANSCRIPT_ENDINGS:
        labels = []
    first = (*labels, *([best] if best and (channels or not labels) else []))
    others = [
        path
        for path, (own_s, own_channels) in sounds.items()
        if path not in first and (not own_channels or abs(own_s - length_s) > _SAME_LENGTH_S)
    ]
    for path in group:
        if path not in (*first, *others):
            skipped[path] = faults.get(path) or "another file of the same name is measured instead"
    return [first, *((path,) for path in others)]


def _length_and_channels(path: Path) -> tuple[float, int]:
    try:
        audio = open_file(path).source
    except InputError:
        return 0, 0
    return (audio.samples or 0) / audio.rate, audio.channels

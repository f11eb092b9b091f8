"""Reads labelled conversations: a folder with a subfolder for each class, or a label table."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from livedialog.audio.files.opening import is_audio_file
from livedialog.errors import InputError
from livedialog.formats.timing_files import recording_stem
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.models.classifier import Roles
from livedialog.models.files import MAX_CLASSES, check_label
from livedialog.session.inputs import choose_speakers, open_recordings
from livedialog.session.recording import UNNAMED, Recording, Selection
from livedialog.training.baselines.cues import Sound
from livedialog.training.corpora.label_lists import Entry, list_entries
from livedialog.training.corpora.whole import timings_of
from livedialog.training.study import Example, Progress
from livedialog.turns.timings import Timings

# A timing file ends with its last speech, so a labelled part may run on for a while.
_MOST_OVERRUN = 30 * FRAMES_PER_SECOND


@dataclass(frozen=True)
class _Part:
    entry: Entry
    example: Example
    recording: Hashable


def read_examples(
    data: Path, selection: Selection, roles: Roles, progress: Progress
) -> list[Example]:
    """In an order, and with groups, that do not depend on the order of the table's rows."""
    entries = sorted(list_entries(data), key=lambda entry: entry.paths)
    spelling = {label.casefold(): label for label in sorted(entry.label for entry in entries)}
    if len(spelling) > MAX_CLASSES:
        raise InputError(f"{data} has {len(spelling)} classes; the limit is {MAX_CLASSES}")
    parts: list[_Part] = []
    files = [list(same) for _, same in groupby(entries, lambda entry: entry.paths)]
    for done, same_file in enumerate(files, 1):
        source = _Source(same_file[0].paths, selection)
        for entry in same_file:
            try:
                check_label(entry.label)
                parts += source.parts(replace(entry, label=spelling[entry.label.casefold()]))
            except InputError as error:
                if not entry.place:
                    raise
                raise InputError(f"{entry.place}: {error}") from None
        progress("Reading", done, len(files))
    parts = _without_repeats(parts, roles)
    groups = _groups(parts)
    return [replace(part.example, group=group) for part, group in zip(parts, groups, strict=True)]


class _Source:
    """One input, read once however many rows label it."""

    def __init__(self, paths: tuple[Path, ...], selection: Selection) -> None:
        self._paths, self._selection = paths, selection
        self._recordings: dict[str, Recording] = {}
        self._sounds: dict[str, Sound] = {}

    def parts(self, entry: Entry) -> Iterator[_Part]:
        if not self._recordings:
            self._read()
        names = list(self._recordings)
        if entry.recording and len(names) > 1:
            if entry.recording not in self._recordings:
                raise InputError(
                    f"{self._paths[0]} has no recording '{entry.recording}'; "
                    f"it has {', '.join(names[:3])}, ..."
                )
            names = [entry.recording]
        for name in names:
            yield _Part(entry, self._example(self._recordings[name], entry), (self._paths, name))

    def _read(self) -> None:
        is_audio = is_audio_file(self._paths[0])
        selection = Selection(self._selection.channels if is_audio else ())
        for recording in open_recordings(self._paths, selection):
            if not isinstance(recording.content, Timings):
                self._sounds[recording.name] = Sound(recording.content)
                recording = replace(recording, content=timings_of(recording))
            self._recordings[recording.name] = recording

    def _example(self, recording: Recording, entry: Entry) -> Example:
        wanted, sound = entry.speakers or self._selection.speakers, self._sounds.get(recording.name)
        if sound and recording.speakers == UNNAMED:
            # The option names the speakers of timing files; a channel has only a letter or number.
            wanted = tuple({"1": "A", "2": "B"}.get(name, name.upper()) for name in entry.speakers)
        chosen = choose_speakers(recording, wanted)
        if sound and chosen.speakers[0] != recording.speakers[0]:
            sound = replace(sound, channels=(1, 0))
        whole, scope = timings_of(chosen), recording.scope(Selection())
        start = scope.start if entry.start is None else entry.start
        end = entry.end or scope.end or whole.frames
        if start >= whole.frames or end > whole.frames + _MOST_OVERRUN:
            raise InputError(
                f"{recording.name} lasts {to_seconds(whole.frames):g} s, so it has no part from "
                f"{to_seconds(start):g} to {to_seconds(end):g} s; give times in seconds"
            )
        timings = Timings.from_activity(whole.name, whole.speakers, whole.activity(start, end))
        return Example(timings, entry.label, "", sound=sound, start=start)


def _without_repeats(parts: Sequence[_Part], roles: Roles) -> list[_Part]:
    """Sorted, with a repeated row dropped. One moment cannot have two labels."""

    def subject(part: _Part) -> tuple[str, list[str]]:
        speakers = part.example.timings.speakers
        return str(part.recording), sorted(speakers) if roles is Roles.UNORDERED else [*speakers]

    def span(part: _Part) -> tuple[int, int]:
        return part.example.start, part.example.start + part.example.timings.frames

    ordered = sorted(parts, key=lambda part: (subject(part), span(part)))
    kept = ordered[:1]
    for earlier, later in pairwise(ordered):
        overlap = subject(earlier) == subject(later) and span(later)[0] < span(earlier)[1]
        if overlap and earlier.example.label != later.example.label:
            raise InputError(
                f"{later.entry.place or later.entry.paths[0]}: the same part of "
                f"{later.example.timings.name} is labelled both '{earlier.example.label}' and "
                f"'{later.example.label}'; keep one (for a label a person, give --per-person)"
            )
        if not overlap or (span(earlier), earlier.entry.group) != (span(later), later.entry.group):
            kept.append(later)
    return kept


def _groups(parts: Sequence[_Part]) -> list[str]:
    """Joins the parts that share a group, a recording, a file's stem or their very timings."""
    links = []
    for index, part in enumerate(parts):
        path, timings = part.entry.paths[0], part.example.timings
        keys: list[Hashable] = [part.recording, frozenset(s.tobytes() for s in timings.spurts)]
        if timings.name == recording_stem(path):  # a recording, and the labels made from it
            keys.append(path.parent / timings.name)
        if part.entry.group:
            keys.append(part.entry.group.casefold())
        links += [(index, key) for key in keys]
    first_with = {key: index for index, key in reversed(links)}
    pairs = np.array([(index, first_with[key]) for index, key in links]).T
    graph = coo_array((np.ones(len(links)), pairs), (len(parts), len(parts)))
    return [f"{group:06}" for group in connected_components(graph, directed=False)[1]]

"""Reads labelled recordings, from folders or a table, and keeps faulty input out of training."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from livedialog.audio.decoding import is_audio_file
from livedialog.diarization.attribution import ONE_MICROPHONE
from livedialog.errors import InputError
from livedialog.findings import Aspect, voided
from livedialog.formats.timing_files import TABLE_ENDINGS, is_timing_file, recording_stem
from livedialog.formats.user_tables import ManifestRow, read_manifest, tidy
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.inputs.discovery import inputs_under
from livedialog.inputs.opening import choose_speakers, open_recordings
from livedialog.inputs.recording import Recording, Selection
from livedialog.models.base import ALL_TIMING, SpeakerOrder
from livedialog.models.model_files import MAX_CLASSES, check_label
from livedialog.session.whole_recording import label_recording
from livedialog.store.reader import is_session_folder
from livedialog.text import listed
from livedialog.training.study import Example, Progress
from livedialog.turns.activity import letters
from livedialog.turns.timings import Timings

# As Excel and LibreOffice write them in any language: #VALUE!, #N/A, #NV, #¡DIV/0!, Err:502
_ERROR_CELL = re.compile(r"#[^\s#]+[!?]|#N[/.]?[ADBV]|#{3,}|Err:\d+", re.IGNORECASE)
_NAMED = 3  # recordings, for each finding
_LAYOUT = "give a folder with a subfolder for each class, or a CSV with the columns path,label"
# A timing file ends with its last speech, so a labelled part may run on for a while.
_MOST_OVERRUN = 30 * FRAMES_PER_SECOND

Labelled = dict[str, tuple[Recording, Timings]]  # by name


class Screening:
    """Collects the findings of the recordings that are read."""

    def __init__(self) -> None:
        # By whether it left them out and its kind: each recording's sentence.
        self._found: dict[tuple[bool, str], dict[str, str]] = defaultdict(dict)
        self.needs: tuple[Aspect, ...] = ALL_TIMING

    def allow_one_microphone(self, recordings: Sequence[Timings]) -> None:
        """If all are from one microphone, they lose overlap alike, and a model can do without."""
        if all(any(f.kind == ONE_MICROPHONE.kind for f in each.findings) for each in recordings):
            self.needs = tuple(each for each in ALL_TIMING if each not in ONE_MICROPHONE.voids)

    def passes(self, timings: Timings, start: int = 0, end: int | None = None) -> bool:
        """Whether this part has all that a model learns from."""
        end = end or timings.frames
        for finding in timings.findings:
            left_out = bool(voided([finding], self.needs, start, end))
            self._found[left_out, finding.kind][timings.name] = finding.sentence(timings.speakers)
        return not voided(timings.findings, self.needs, start, end)

    def warnings(self) -> list[str]:
        """Each kind of finding in the words of its first recording, then who else has it."""
        sentences = []
        for (left_out, _), by_name in sorted(self._found.items(), reverse=True):
            first, *others = by_name
            more = [f"{len(others) - _NAMED} more"] if len(others) > _NAMED else []
            likewise = f" Likewise {listed(others[:_NAMED] + more)}." if others else ""
            sentences.append(f"{'Left out ' * left_out}{first}: {by_name[first]}.{likewise}")
        return sentences

    def explained(self, error: InputError) -> InputError:
        """Too little data may be the result of what was left out."""
        reasons = [each for each in self.warnings() if each.startswith("Left out")]
        return InputError(". ".join((str(error), *reasons[:1])))


def is_error_cell(cell: str) -> bool:
    return bool(_ERROR_CELL.fullmatch(cell))


def refuse_error_cells(row: Mapping[str, str], columns: Sequence[str], place: str) -> None:
    for column in columns:
        if is_error_cell(row.get(column, "")):
            raise InputError(f"{place}: the {column} is {row[column]}; repair the cell's formula")


def list_entries(data: Path) -> list[ManifestRow]:
    if data.is_dir():
        return _from_folder(data)
    is_table = data.suffix.lower() in TABLE_ENDINGS
    if data.exists() and not is_table and (is_audio_file(data) or is_timing_file(data)):
        raise InputError(f"{data} is one recording, with no labels; {_LAYOUT}")
    rows = read_manifest(data, ["label"], ["group"])
    for row in rows:
        refuse_error_cells(row.cells, ("label", "group"), row.place)
    return rows


def _from_folder(data: Path) -> list[ManifestRow]:
    folders = [path for path in sorted(data.iterdir()) if path.is_dir()]
    folders = [path for path in folders if not path.name.startswith((".", "__MACOSX"))]
    if not folders or any(map(is_session_folder, folders)):
        raise InputError(f"{data} is not sorted into classes; {_LAYOUT}")
    entries = []
    for folder in folders:
        cells, paths = {"label": tidy(folder.name)}, inputs_under(folder)
        found = [ManifestRow((path.resolve(),), "", None, None, "", (), cells) for path in paths]
        if not found:
            raise InputError(
                f"{folder} holds no audio files, timing files or session folders; "
                "each subfolder is a class, so fill it or move it"
            )
        entries += found
    return entries


class _Part(NamedTuple):
    entry: ManifestRow
    example: Example
    recording: Hashable
    labels: Timings  # of the whole recording

    @property
    def span(self) -> tuple[int, int]:
        return self.example.start, self.example.start + self.example.timings.frames


def read_examples(
    data: Path, selection: Selection, order: SpeakerOrder, progress: Progress, screening: Screening
) -> list[Example]:
    """In an order, and with groups, that do not depend on the order of the table's rows."""
    entries = sorted(list_entries(data), key=lambda entry: entry.paths)
    spelling = {label.casefold(): label for label in sorted(e.cells["label"] for e in entries)}
    if len(spelling) > MAX_CLASSES:
        raise InputError(f"{data} has {len(spelling)} classes; the limit is {MAX_CLASSES}")
    parts: list[_Part] = []
    files = [list(same) for _, same in groupby(entries, lambda entry: entry.paths)]
    for done, same_file in enumerate(files, 1):
        recordings: Labelled = {}  # an input is read once, however many rows label it
        for entry in same_file:
            try:
                check_label(label := spelling[entry.cells["label"].casefold()])
                recordings = recordings or _read(same_file, selection)
                for recording, labels in _named(entry, recordings):
                    example = _example(entry, label, recording, labels, selection)
                    parts.append(_Part(entry, example, (entry.paths, recording.name), labels))
            except InputError as error:
                raise InputError(f"{entry.place}: {error}".removeprefix(": ")) from None
        progress("Reading", done, len(files))
    screening.allow_one_microphone([part.labels for part in parts])
    parts = _without_repeats([p for p in parts if screening.passes(p.labels, *p.span)], order)
    return _grouped(parts)


def _read(entries: Sequence[ManifestRow], selection: Selection) -> Labelled:
    paths, people = entries[0].paths, {name for entry in entries for name in entry.speakers}
    if any(map(is_timing_file, paths)):
        selection = Selection(speakers=(*people, *selection.speakers))  # these tiers are people
    else:
        selection = Selection(selection.channels * is_audio_file(paths[0]))
    return {each.name: (each, label_recording(each)) for each in open_recordings(paths, selection)}


def _named(entry: ManifestRow, recordings: Labelled) -> list[tuple[Recording, Timings]]:
    if not entry.recording or len(recordings) == 1:
        return list(recordings.values())
    if entry.recording not in recordings:
        known = ", ".join(list(recordings)[:3])
        raise InputError(
            f"{entry.paths[0]} has no recording '{entry.recording}'; it has {known}, ..."
        )
    return [recordings[entry.recording]]


def _example(
    entry: ManifestRow, label: str, recording: Recording, labels: Timings, selection: Selection
) -> Example:
    audio = None if isinstance(recording.content, Timings) else recording.content
    wanted, names = entry.speakers or selection.speakers, labels.speakers
    if audio and names == letters(len(names)):
        # The option names the speakers of timing files; a channel has only a letter or number.
        numbered = {str(number): letter for number, letter in enumerate(names, 1)}
        wanted = tuple(numbered.get(name, name.upper()) for name in entry.speakers)
    whole = label_recording(choose_speakers(replace(recording, content=labels), wanted, False))
    if len(whole.speakers) > 2:
        raise InputError(
            f"{recording.name} has {len(whole.speakers)} speakers, and a model learns from two; "
            "pick two with --speakers X,Y or --channels, or one against the rest with --speakers X"
        )
    scope = recording.scope(Selection())
    start = scope.start if entry.start is None else entry.start
    end = entry.end or scope.end or whole.frames
    if start >= whole.frames or end > whole.frames + _MOST_OVERRUN:
        raise InputError(
            f"{recording.name} lasts {to_seconds(whole.frames):g} s, so it has no part from "
            f"{to_seconds(start):g} to {to_seconds(end):g} s; give times in seconds"
        )
    timings = Timings.from_activity(whole.name, whole.speakers, whole.activity(start, end))
    first = names.index(whole.speakers[0])
    second = names.index(whole.speakers[1]) if whole.speakers[1] in names else int(not first)
    return Example(timings, label, entry.cells.get("group", ""), audio, (first, second), start)


def _without_repeats(parts: Sequence[_Part], order: SpeakerOrder) -> list[_Part]:
    """Sorted, with a repeated row dropped. One moment cannot have two labels."""

    def subject(part: _Part) -> tuple[str, list[str]]:
        speakers = [*part.example.timings.speakers]
        return str(part.recording), sorted(speakers) if order == "unordered" else speakers

    ordered = sorted(parts, key=lambda part: (subject(part), part.span))
    kept = ordered[:1]
    for earlier, later in pairwise(ordered):
        overlap = subject(earlier) == subject(later) and later.span[0] < earlier.span[1]
        if overlap and earlier.example.label != later.example.label:
            raise InputError(
                f"{later.entry.place or later.entry.paths[0]}: the same part of "
                f"{later.example.timings.name} is labelled both '{earlier.example.label}' and "
                f"'{later.example.label}'; keep one (for a label a person, give --per-person)"
            )
        if not (
            overlap and earlier.span == later.span and earlier.example.group == later.example.group
        ):
            kept.append(later)
    return kept


def _grouped(parts: Sequence[_Part]) -> list[Example]:
    """Joins the parts that share a group, a recording, a file's stem or their very timings."""
    linked, names = DisjointSet(), dict[Hashable, str]()
    for part in parts:
        path, timings = part.entry.paths[0], part.example.timings
        # A recording and the labels made from it have one stem.
        stem = path.parent / timings.name if timings.name == recording_stem(path) else None
        spurts = frozenset(each.tobytes() for each in timings.spurts)
        for key in filter(None, (part.recording, spurts, stem, part.example.group.casefold())):
            linked.add(key)
            linked.merge(part.recording, key)
    return [
        replace(part.example, group=names.setdefault(linked[part.recording], f"{len(names):06}"))
        for part in parts
    ]

"""The tables that users write: manifests, phases, and who spoke when.

path,start,end,group        name,start,end        speaker,start,end
visit1.wav,0:30,5:30,a      play,0,5:00           Ann,1.0,3.5
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from livedialog.errors import InputError
from livedialog.formats import spreadsheets, tiers
from livedialog.formats.annotations import Spoken, spoken_tiers
from livedialog.formats.spreadsheets import TIMES, TableRow, has_columns, parse_table, read_table
from livedialog.formats.text_files import located, read_opening
from livedialog.formats.tiers import OUR_TIERS, Annotation, Tiers, parse_time
from livedialog.frames import MAX_FRAMES, MAX_SPEAKERS, to_frames, to_seconds
from livedialog.turns.timings import Phase
from livedialog.validation import argument

PhaseChoice = str | PathLike[str] | Sequence[tuple[str, float, float]]  # a table, or its rows
_PATHS = ("path", *(f"path{number}" for number in range(2, MAX_SPEAKERS + 1)))
_MANIFEST_COLUMNS = (*_PATHS, *TIMES, "recording", "speaker", "partner", "speakers")
_PATH_NAMES = {
    **dict.fromkeys(("path1", "path_1", "file", "file1", "filename", "file_name"), "path"),
    **dict.fromkeys(("path_2", "file2", "file_2"), "path2"),
}
RECORDING_NAMES = [
    name + suffix
    for name in ("recording", "file", "uri", "dialog", "conversation", "call", "dyad", "session")
    for suffix in ("", "_id")
]
_SPEECH_NAMES = {
    **dict.fromkeys(RECORDING_NAMES, "recording"),
    **dict.fromkeys(("speaker_id", "speaker_name", "speaker_label", "participant"), "speaker"),
}
# A spreadsheet takes 12:30 for hours and minutes, and saves 12:30:00.
_HOURS_AND_MINUTES = r"(\d+:\d\d):00( [AP]M)?"
_LONGEST_SESSION_S = 3 * 3600


class ManifestRow(Struct, frozen=True):
    paths: tuple[Path, ...]  # one input, or a file a person
    place: str  # the table and line, for messages
    start: int | None  # frames
    end: int | None
    recording: str  # in a file that holds several
    speakers: tuple[str, ...]
    cells: dict[str, str]  # of all other columns, by lower-case name


def is_manifest(path: Path) -> bool:
    """Any table but one of who spoke when, which has times and speakers, and no paths."""
    if path.is_dir() or path.suffix.lower() not in (".csv", ".tsv", *spreadsheets.WORKBOOKS):
        return False
    opening = read_opening(path)
    return has_columns(opening, ["path"], _PATH_NAMES) or not is_speech_table(opening)


def read_manifest(
    path: Path, required: Sequence[str] = (), optional: Sequence[str] = ()
) -> list[ManifestRow]:
    """The rows of a table with a `path` column. Raises an InputError that names the line.

    Args:
        required: further columns that must be filled in.
        optional: further columns that the caller reads, so that a misspelling is refused.

    >>> [row.cells["label"] for row in read_manifest(Path("clips.csv"), ["label"], ["group"])]
    """
    rows = read_table(path, ("path", *required), _PATH_NAMES, (*_MANIFEST_COLUMNS, *optional))
    if not rows:
        raise InputError(f"{path} has no rows below its header; add one for each recording")
    _refuse_spreadsheet_hours(path, rows)
    return [_manifest_row(row, required, path) for row in rows]


def listed_path(folder: Path, cell: str) -> Path:
    """A file that a table in `folder` names, with either kind of slash."""
    if "\0" in cell or len(cell) > 4000:
        raise InputError("the path is no file name; check the table")
    return (folder / Path(cell.replace("\\", "/")).expanduser()).resolve()


def listed_items(cell: str | None) -> tuple[str, ...]:
    """What a cell holds between commas or semicolons."""
    return tuple(part.strip() for part in re.split("[,;]", cell)) if cell else ()


def tidy(name: str) -> str:
    """One spelling for a name, however its spaces and accents were typed."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def _manifest_row(row: TableRow, required: Sequence[str], table: Path) -> ManifestRow:
    with located(place := f"{table}, line {row.line}"):
        for column in ("path", *required):
            row.filled(column)
        if row.get("partner") and not row.get("speaker"):
            raise InputError("a partner needs a speaker; fill in both, or neither")
        pair = tuple(row[column] for column in ("speaker", "partner") if row.get(column))
        if pair and row.get("speakers"):
            raise InputError("give either speakers, or a speaker and a partner")
        paths = tuple(listed_path(table.parent, row[key]) for key in _PATHS if row.get(key))
        speakers = pair or listed_items(row.get("speakers"))
        cells = {name: tidy(cell) for name, cell in row.items() if name not in _MANIFEST_COLUMNS}
        return ManifestRow(paths, place, *row.frames(), row.get("recording", ""), speakers, cells)


def _refuse_spreadsheet_hours(table: Path, rows: Sequence[TableRow]) -> None:
    cells = [row[column] for row in rows for column in TIMES if ":" in row.get(column, "")]
    matches = [match for cell in cells if (match := re.fullmatch(_HOURS_AND_MINUTES, cell))]
    longest = max(matches, key=lambda match: parse_time(match[1]), default=None)
    if longest and len(matches) == len(cells) and 60 * parse_time(longest[1]) > _LONGEST_SESSION_S:
        doubt = f"{longest[0]} may be hours, or what a spreadsheet made of {longest[1]}"
        raise InputError(f"{table}: {doubt}; write the times in seconds")


def read_phases(path: Path) -> list[Phase]:
    """The rows of a table `name,start,end`, in time order. Times are seconds, M:SS or H:MM:SS.

    An empty end runs to the next start; the last one's is MAX_FRAMES. Overlaps are refused.
    """
    other_names = {"phase": "name", "label": "name", "time": "start"}
    if not (rows := read_table(path, ("name", "start"), other_names, TIMES)):
        raise InputError(f"{path} has no phases below its header; add a row such as: play,0,5:00")
    _refuse_spreadsheet_hours(path, rows)
    for whose in (each for each in rows[0] if re.search(spreadsheets.COULD_MEAN["speaker"], each)):
        raise InputError(f"{path} has a column '{whose}', but a phase is everybody's; delete it")
    stated = []
    for row in rows:
        with located(f"{path}, line {row.line}"):
            name, _, (start, end) = row.filled("name"), row.filled("start"), row.frames()
            stated.append((start or 0, end or 0, " ".join(name.split()), row.line))
    phases, stated = [], [*sorted(stated), (MAX_FRAMES, 0, "", 0)]
    for (start, end, name, line), (following, _, other, _) in pairwise(stated):
        if following < (end or start + 1):
            raise InputError(
                f"{path}, line {line}: '{name}' overlaps '{other}', which starts at "
                f"{to_seconds(following):g} s; let one end before the next starts"
            )
        phases.append(Phase(name, start, end or following))
    return phases


def as_phases(phases: PhaseChoice) -> tuple[Phase, ...]:
    if isinstance(phases, str | PathLike):
        return tuple(read_phases(Path(phases)))
    rows = argument(list[tuple[str, float, float]], phases, "phases")
    edges = [0, *(edge for _, start, end in rows for edge in (start, end)), tiers.MAX_SECONDS]
    if not all(earlier <= later for earlier, later in pairwise(edges)):
        raise InputError("phases are (name, start_s, end_s), in order of time and without overlap")
    return tuple(Phase(name, to_frames(start), to_frames(end)) for name, start, end in rows)


def is_speech_table(opening: str) -> bool:
    return has_columns(opening, ("speaker", "start"), _SPEECH_NAMES)


def parse_speech_table(text: str, name: str) -> list[Annotation]:
    """A table `speaker,start,end`, in which a column `recording` may tell several apart."""
    names = _SPEECH_NAMES | {"label": "speaker"}  # as pyannote has it; Audacity's may be words
    if not (rows := parse_table(text, ("speaker", "start"), names, (*TIMES, "recording"))):
        raise InputError("it has no rows; add one for each stretch of speech")
    recordings: dict[str, list[Spoken]] = defaultdict(list)
    places: dict[str, dict[str, float]] = defaultdict(dict)
    for row in rows:
        with located(f"line {row.line}"):
            start, end = row.span()
            if start is None or end is None or end < start:
                raise InputError("speech needs a start, and an end that is not before it")
            own = row.filled("recording") if "recording" in row else name
            recordings[own].append(Spoken(start, end, row["speaker"] or None))
            if row.get("position", "").partition(".")[0].isdecimal():
                places[own][row["speaker"]] = tiers.parse_seconds(row["position"])
    if any(map(_overlaps_itself, recordings.values())):
        raise InputError(
            "people often talk over themselves, as if it held several conversations; "
            "call the column that tells those apart 'recording'"
        )
    return [speech_annotation(own, spoken, places[own]) for own, spoken in recordings.items()]


def _overlaps_itself(spoken: Sequence[Spoken]) -> bool:
    """Words lie inside their utterances, and padded marks overlap only a little."""
    rows = sorted((each for each in spoken if each.speaker), key=lambda row: (row.speaker, row))
    crossing = sum(
        a.speaker == b.speaker and a.start < b.start < a.end - 0.5 and a.end < b.end
        for a, b in pairwise(rows)
    )
    return crossing > max(2, 0.1 * len(rows))


def speech_annotation(
    name: str, spoken: Sequence[Spoken], places: Mapping[str, float] = {}
) -> Annotation:
    """Its people are in the order of their `places`, or else of their names."""
    speech, ours = [], Tiers()
    for each in spoken:
        if each.speaker and each.speaker.startswith(OUR_TIERS):
            ours[each.speaker].add(each.start, each.end)
        else:
            speech.append(each)
    tiers.refuse_milliseconds([time for each in speech for time in each[:2]])
    people = spoken_tiers(speech, "rows", "fill in the speakers")
    for tier in people:
        tier.is_person = unquote(tier.name) in places or tier.is_person
    people.sort(key=lambda tier: (places.get(unquote(tier.name), 0), tier.name))
    return Annotation(name, [*people, *ours.values()], is_ordered=bool(places))

"""Opens a Zoom recording's folder: its people's own files if it has them, or else the mix.

2026-01-05 10.00.00 Topic/audio1234567890.m4a                       everybody, mixed
                          Audio Record/audioAnnLee11234567890.m4a   name, number, the mix's number
GMT20260105-090000_Recording.m4a, ..._Recording.transcript.vtt      from Zoom's cloud
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from livedialog.audio.decoding import is_audio_file, open_file
from livedialog.audio.source import AudioSource, absent, end_to_end, pick_channels, reblock, summed
from livedialog.errors import InputError
from livedialog.formats.timing_files import TRANSCRIPT_ENDINGS, read_timings
from livedialog.inputs.recording import Recording, Selection, check_choice, described
from livedialog.turns.activity import letters
from livedialog.turns.timings import Timings

_PEOPLE_FOLDER = "audio record"
_DATED = r"\d{4}-\d\d-\d\d \d\d\.\d\d\.\d\d"
_MIX = r"GMT(\d{8}-\d{6}).*|(?:audio|video)(\d+)|(?:audio_only|zoom)(?:_(\d+))?"
_CLOUD_PERSON = r"(?i)GMT.*_separate\d+|Audio only - .+"
_PREFIX = r"GMT.*_separate|audio only - |audio_only_?\d*_?|audio"  # of a person's file
_SHORTEST_NUMBER = 7  # digits; audio1.m4a and audio2.m4a are somebody's own files
_DIGITAL_SILENCE = 1e-4
_Person = dict[Path, AudioSource]  # more than one file if they joined again


class ZoomPart(NamedTuple):
    """Zoom starts a new set of files each time that recording is stopped and started again."""

    mix: Path | None
    people: list[tuple[str, Path]]  # with empty names where Zoom gives none


class ZoomFolder(NamedTuple):
    parts: list[ZoomPart]
    transcripts: list[Path]  # the likeliest to have names first
    recorded_at: datetime | None
    entries: set[Path]  # of the folder, that belong to the meeting


def zoom_folder(folder: Path) -> ZoomFolder | None:
    """None for a folder that is not one Zoom meeting's."""
    entries, title = _entries(folder), folder.resolve().name
    inner = [each for each in entries if each.name.lower() == _PEOPLE_FOLDER and each.is_dir()]
    people = [path for each in inner for path in _entries(each) if is_audio_file(path)]
    sounds = list(filter(is_audio_file, entries))
    is_inner = title.lower() == _PEOPLE_FOLDER
    people += [path for path in sounds if is_inner or re.fullmatch(_CLOUD_PERSON, path.stem)]
    others = [path for path in sounds if path not in people]
    mixes: dict[str, Path] = {}
    # Of the sound and the video of one part, the sound is quicker to read.
    for path in sorted(others, key=lambda path: path.suffix.lower() != ".m4a"):
        if (number := _mix_number(path)) is not None:
            mixes.setdefault(number, path)
        elif not people:
            return None
    dated = re.match(_DATED, title)
    is_marked = people or dated or (folder / "recording.conf").is_file()
    is_named = any(len(n) >= _SHORTEST_NUMBER or "_" in path.stem for n, path in mixes.items())
    meetings = {number if "-" in number else number[1:] for number in mixes}
    if not (people or mixes) or not (is_marked or is_named) or len(meetings) > 1:
        return None
    parts = [
        ZoomPart(mixes.get(number), _named(people, number, len(mixes) > 1))
        for number in sorted(mixes) or [""]
    ]
    captions = [path for path in entries if path.suffix.lower() in TRANSCRIPT_ENDINGS]
    transcripts = sorted(captions, key=lambda path: "transcript" not in path.name.lower())
    own = {*inner, *people, *captions, *(path for path in others if _mix_number(path))}
    return ZoomFolder(parts, transcripts, _date(dated[0] if dated else next(iter(mixes), "")), own)


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _mix_number(path: Path) -> str | None:
    match = re.fullmatch(_MIX, path.stem)
    return match and ("".join(match.groups("")) or "0")


def _named(people: list[Path], number: str, has_parts: bool) -> list[tuple[str, Path]]:
    """One part's people, in the order in which Zoom numbered them."""
    found = []
    # The number follows the name without a break, and runs up to the number of files.
    places = "|".join([*map(str, range(10, len(people) + 1)), r"\d?"])
    for path in people:
        if len(number) >= _SHORTEST_NUMBER and path.stem.endswith(number):
            match = re.fullmatch(rf"(?:audio)?(.*?)({places})", path.stem.removesuffix(number))
        elif has_parts:
            continue
        else:
            match = re.fullmatch(rf"(?i:{_PREFIX})?(.*?)(\d*)", path.stem)
        name, place = match.groups() if match else (path.stem, "")
        found.append((int(place or 0), name.strip(" _"), path))
    return [(name, path) for _, name, path in sorted(found)]


def _date(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, "%Y-%m-%d %H.%M.%S")
    with suppress(ValueError):
        return datetime.strptime(text, "%Y%m%d-%H%M%S").replace(tzinfo=UTC)
    return None


def open_zoom(folder: Path, zoom: ZoomFolder, selection: Selection) -> Recording:
    selection.refuse_audio_options(folder)
    transcript = _transcript(zoom)
    named = transcript.speakers if transcript else ()
    mixes = [part.mix for part in zoom.parts if part.mix]
    meeting = partial(Recording, folder.resolve().name, recorded_at=zoom.recorded_at)
    if len(people := _people(zoom, named)) > 1:
        people = _chosen(people, selection.speakers, folder)
        audio = _in_turn([_part_audio(part, people.values()) for part in zoom.parts if part.people])
        media = mixes or [path for person in people.values() for path in person]
        return meeting(tuple(people), audio, described([folder], () if zoom.parts[1:] else media))
    mixes = mixes or [path for part in zoom.parts for _, path in part.people][:1]
    audio, sources = _in_turn([*map(_mono, mixes)]), described([folder], () if mixes[1:] else mixes)
    if transcript and len(named) > 2:  # its own times are used
        sources[0]["role"] = "labels"
        return meeting(named, transcript, sources, audio=audio, is_ordered=False)
    if selection.speakers:
        raise InputError(f"--speakers picks from people's own files, and {folder} has only the mix")
    if len(named) == 2:
        return meeting(named, audio, sources, transcript=transcript)
    return meeting(letters(2), audio, sources)


def _transcript(zoom: ZoomFolder) -> Timings | None:
    for path in zoom.transcripts if len(zoom.parts) == 1 else ():
        with suppress(InputError):  # live captions name nobody
            return read_timings(path)[0]
    return None


def _mono(path: Path) -> AudioSource:
    return pick_channels(open_file(path).source, [1], str(path))


def _people(zoom: ZoomFolder, named: Sequence[str]) -> dict[str, _Person]:
    """Those who made any sound. Zoom's file names lack the spaces that the transcript has."""
    spellings = {re.sub(r"\W", "", name): name for name in named}
    people: dict[str, _Person] = {}
    for part in zoom.parts:
        namesakes: dict[str, _Person] = {}
        for place, (name, path) in enumerate(part.people):
            if next(_sounding(source := _mono(path)), None) is not None:
                unnamed = "".join(letters(place + 1)[place:]) or str(place + 1)
                name = spellings.get(re.sub(r"\W", "", name), name) or unnamed
                namesakes.setdefault(name, {})[path] = source
        for name, files in namesakes.items():
            is_one = len(files) == 1 or _never_together(files.values())
            for number, (path, source) in enumerate(files.items(), 1):
                people.setdefault(name if is_one else f"{name}-{number}", {})[path] = source
    return people


def _sounding(source: AudioSource) -> Iterator[int]:
    """The tenths of a second that are not digital silence."""
    blocks = enumerate(source.blocks(source.rate // 10))
    return (index for index, block in blocks if (np.abs(block) > _DIGITAL_SILENCE).any())


def _never_together(sources: Iterable[AudioSource]) -> bool:
    """Whether each falls silent for good before the next starts: one person who joined again."""
    heard = sorted(list(_sounding(source)) for source in sources)
    return all(earlier[-1] <= later[0] for earlier, later in pairwise(heard))


def _chosen(people: dict[str, _Person], wanted: Sequence[str], folder: Path) -> dict[str, _Person]:
    check_choice(str(folder), list(people), wanted)
    chosen = {name: people[name] for name in wanted or people}
    if len(chosen) == 1:
        rest = {p: s for name in people if name not in chosen for p, s in people[name].items()}
        chosen["others" if "rest" in chosen else "rest"] = rest
    return chosen


def _part_audio(part: ZoomPart, people: Iterable[_Person]) -> AudioSource:
    """Zoom starts every file with the recording. Someone who has left is silent."""
    return summed([[own[path] for _, path in part.people if path in own] for own in people])


def _in_turn(parts: Sequence[AudioSource]) -> AudioSource:
    """With a missing second between them, so that no turn is measured across a break."""
    rate, channels = parts[0].rate, parts[0].channels
    pause = AudioSource(rate, channels, rate, lambda size: reblock(absent(rate, channels), size))
    return end_to_end([each for part in parts for each in (pause, part)][1:])

"""Opens a Zoom recording's folder: its people's own files if it has them, or else the mix.

2026-01-05 10.00.00 Topic/audio1234567890.m4a                       everybody, mixed
                          Audio Record/audioAnnLee11234567890.m4a   name, number, the mix's number
GMT20260105-090000_Recording.m4a, ..._Recording.transcript.vtt      from Zoom's cloud
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain, count, pairwise
from pathlib import Path

import numpy as np

from livedialog.audio.decoding import is_audio_file, open_file
from livedialog.audio.source import AudioSource, absent, end_to_end, pick_channels, reblock, summed
from livedialog.errors import InputError
from livedialog.formats.timing_files import TRANSCRIPT_ENDINGS, read_timings
from livedialog.inputs.recording import Recording, Selection, check_choice, described
from livedialog.turns.activity import letters
from livedialog.turns.timings import Timings

_PEOPLE_FOLDER = "audio record"
_DATED = re.compile(r"\d{4}-\d\d-\d\d \d\d\.\d\d\.\d\d")
_CLOUD = re.compile(r"GMT(\d{8}-\d{6})")
_LOCAL_MIX = re.compile(r"(?:audio|video)(\d+)|(?:audio_only|zoom)(?:_(\d+))?")
_CLOUD_PERSON = re.compile(r"GMT.*_separate\d+|Audio only - .+", re.IGNORECASE)
_SHORTEST_NUMBER = 7  # digits; audio1.m4a and audio2.m4a are somebody's own files
_DIGITAL_SILENCE = 1e-4
_Person = dict[Path, AudioSource]  # more than one file if they joined again


@dataclass(frozen=True)
class ZoomPart:
    """Zoom starts a new set of files each time that recording is stopped and started again."""

    mix: Path | None
    people: list[tuple[str, Path]]  # with empty names where Zoom gives none


@dataclass(frozen=True)
class ZoomFolder:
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
    people += [path for path in sounds if is_inner or _CLOUD_PERSON.fullmatch(path.stem)]
    others = [path for path in sounds if path not in people]
    mixes: dict[str, Path] = {}
    # Of the sound and the video of one part, the sound is quicker to read.
    for path in sorted(others, key=lambda path: path.suffix.lower() != ".m4a"):
        if (number := _mix_number(path)) is not None:
            mixes.setdefault(number, path)
        elif not people:
            return None
    dated = _DATED.match(title)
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
    if cloud := _CLOUD.match(path.stem):
        return cloud[1]
    local = _LOCAL_MIX.fullmatch(path.stem)
    return local and (local[1] or local[2] or "0")


def _named(people: list[Path], number: str, has_parts: bool) -> list[tuple[str, Path]]:
    """One part's people, in the order in which Zoom numbered them."""
    found = []
    # The number follows the name without a break, and runs up to the number of files.
    places = "|".join([*map(str, range(10, len(people) + 1)), r"\d?"])
    for path in people:
        is_of_part = len(number) >= _SHORTEST_NUMBER and path.stem.endswith(number)
        if has_parts and not is_of_part:
            continue
        if is_of_part:
            match = re.fullmatch(rf"(?:audio)?(.*?)({places})", path.stem.removesuffix(number))
        else:
            prefix = r"GMT.*_separate|audio only - |audio_only_?\d*_?|audio"
            match = re.fullmatch(rf"(?i:{prefix})?(.*?)(\d*)", path.stem)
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
    people = _people(zoom, transcript)
    mixes = [part.mix for part in zoom.parts if part.mix]
    name, media = folder.resolve().name, mixes if len(zoom.parts) == 1 else []
    if len(people) > 1:
        people = _chosen(people, selection.speakers, folder)
        audio = _in_turn([_part_audio(part, people.values()) for part in zoom.parts if part.people])
        own = [path for person in people.values() for path in person]
        sources = described([folder], media or (own if len(zoom.parts) == 1 else []))
        return Recording(name, tuple(people), audio, sources, recorded_at=zoom.recorded_at)
    mixes = mixes or [path for part in zoom.parts for _, path in part.people][:1]
    audio = _in_turn([_mono(path) for path in mixes])
    sources = described([folder], mixes if len(mixes) == 1 else [])
    recording = Recording(name, letters(2), audio, sources, recorded_at=zoom.recorded_at)
    if transcript and len(transcript.speakers) > 2:  # more than the diarizer tells apart
        sources[0]["role"] = "labels"
        labels = replace(recording, speakers=transcript.speakers, content=transcript)
        return replace(labels, audio=audio, is_ordered=False)
    if selection.speakers:
        raise InputError(f"--speakers picks from people's own files, and {folder} has only the mix")
    if transcript and len(transcript.speakers) == 2:
        return replace(recording, speakers=transcript.speakers, transcript=transcript)
    return recording


def _transcript(zoom: ZoomFolder) -> Timings | None:
    for path in zoom.transcripts if len(zoom.parts) == 1 else ():
        with suppress(InputError):  # live captions name nobody
            return read_timings(path)[0]
    return None


def _mono(path: Path) -> AudioSource:
    return pick_channels(open_file(path).source, [1], str(path))


def _people(zoom: ZoomFolder, transcript: Timings | None) -> dict[str, _Person]:
    """Those who made any sound. Zoom's file names lack the spaces that the transcript has."""
    spellings = (
        {re.sub(r"\W", "", name): name for name in transcript.speakers} if transcript else {}
    )
    people: dict[str, _Person] = {}
    for part in zoom.parts:
        namesakes: dict[str, _Person] = {}
        unnamed = chain(letters(len(part.people)), map(str, count(27)))
        for (name, path), letter in zip(part.people, unnamed, strict=False):
            if next(_sounding(source := _mono(path)), None) is not None:
                name = spellings.get(re.sub(r"\W", "", name), name) or letter
                namesakes.setdefault(name, {})[path] = source
        for name, files in namesakes.items():
            if len(files) == 1 or _never_together(list(files.values())):
                people.setdefault(name, {}).update(files)
            else:
                for number, (path, source) in enumerate(files.items(), 1):
                    people.setdefault(f"{name}-{number}", {})[path] = source
    return people


def _sounding(source: AudioSource) -> Iterator[int]:
    """The tenths of a second that are not digital silence."""
    blocks = enumerate(source.blocks(source.rate // 10))
    return (index for index, block in blocks if (np.abs(block) > _DIGITAL_SILENCE).any())


def _never_together(sources: Sequence[AudioSource]) -> bool:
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

"""What the files in a Zoom recording's folder are, going by their names.

2026-01-05 10.00.00 Topic/audio1234567890.m4a                       everybody, mixed
                          Audio Record/audioAnnLee11234567890.m4a   name, number, the mix's number
GMT20260105-090000_Recording.m4a, ..._Recording.transcript.vtt      from Zoom's cloud
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

_PEOPLE_FOLDER = "audio record"
_DATED = re.compile(r"\d{4}-\d\d-\d\d \d\d\.\d\d\.\d\d")
_CLOUD = re.compile(r"GMT(\d{8}-\d{6})")
_LOCAL_MIX = re.compile(r"(?:audio|video)(\d+)|(?:audio_only|zoom)(?:_(\d+))?")
_CLOUD_PERSON = re.compile(r"GMT.*_separate\d+|Audio only - .+", re.IGNORECASE)
_SHORTEST_NUMBER = 7  # digits; audio1.m4a and audio2.m4a are somebody's own files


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


def zoom_folder(folder: Path, is_audio: Callable[[Path], bool]) -> ZoomFolder | None:
    """None for a folder that is not one Zoom meeting's."""
    entries, title = _entries(folder), folder.resolve().name
    inner = [each for each in entries if each.name.lower() == _PEOPLE_FOLDER and each.is_dir()]
    people = [path for each in inner for path in _entries(each) if is_audio(path)]
    sounds = list(filter(is_audio, entries))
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
    captions = [path for path in entries if path.suffix.lower() in (".vtt", ".srt")]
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
    for path in people:
        is_of_part = len(number) >= _SHORTEST_NUMBER and path.stem.endswith(number)
        if has_parts and not is_of_part:
            continue
        if is_of_part:
            match = re.fullmatch(r"(?:audio)?(.*?)(\d?)", path.stem.removesuffix(number))
        else:
            prefix = r"GMT.*_separate|audio only - |audio_only_?\d*_?|audio"
            match = re.fullmatch(rf"(?i:{prefix})?(.*?)(\d*)", path.stem)
        name, place = match.groups() if match else (path.stem, "")
        found.append((place, name.strip(" _"), path))
    return [(name, path) for _, name, path in sorted(found)]


def _date(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, "%Y-%m-%d %H.%M.%S")
    with suppress(ValueError):
        return datetime.strptime(text, "%Y%m%d-%H%M%S").replace(tzinfo=UTC)
    return None

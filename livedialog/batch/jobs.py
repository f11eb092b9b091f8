"""A batch's jobs, from paths and manifests: each small enough to send to another machine."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from livedialog.errors import InputError
from livedialog.formats import user_tables
from livedialog.formats.spreadsheets import OWN_PREFIX
from livedialog.formats.text_files import located
from livedialog.formats.tiers import date_order, parse_date, parse_time
from livedialog.formats.timing_files import TABLE_ENDINGS, ending_of, is_timing_file, recording_stem
from livedialog.frames import to_seconds
from livedialog.inputs.discovery import Found, search
from livedialog.inputs.opening import choose_speakers, open_recording, open_recordings
from livedialog.inputs.recording import Recording, Selection
from livedialog.settings import checked_names
from livedialog.store.details import Details
from livedialog.turns.timings import Phase
from livedialog.validation import validated

_OWN_COLUMNS = ("names", "channels", "offset_ms", "phases", "date", "voice_at")
_NO_INPUTS = "holds no audio files, timing files or session folders"
_Opener = Callable[[tuple[Path, ...], Selection], dict[str, Recording]]


class Job(Struct, frozen=True):
    """What the options or a manifest's row ask for, and the recording that they ask it of."""

    selection: Selection = field(default_factory=Selection)
    phases: tuple[Phase, ...] = ()
    details: Details = field(default_factory=Details)
    voices: dict[str, float] = {}  # on one channel: when a person speaks
    names: tuple[str, ...] = ()
    place: str = ""  # its line in a manifest
    paths: tuple[Path, ...] = ()
    name: str = ""  # as the recording calls itself; the folder's name may say more
    recording: Recording | None = None  # if it has been read already
    shares_file: bool = False  # its file holds other recordings too
    error: str = ""  # found while reading it
    folder: Path = Path()

    def open(self) -> Recording:
        if self.error:
            raise InputError(self.error)
        if self.recording:
            return choose_speakers(self.recording, self.selection.speakers)
        return open_recording(self.paths, self.selection)


def find_jobs(paths: Sequence[Path], asked: Job) -> tuple[list[Job], dict[Path, str]]:
    """A job for each recording, and why each other file is skipped. A manifest's cells win."""
    opened: _Opener = cache(_by_id)  # a manifest may name one corpus in every row
    for path in (path for path in paths if not path.exists()):
        raise InputError(f"{path} does not exist; check the name and the folder")
    manifests = list(filter(user_tables.is_manifest, paths))
    inputs, skipped = search([path.absolute() for path in paths if path not in manifests])
    jobs = []
    for row in (row for manifest in manifests for row in _rows(manifest, asked)):
        found = search(row.paths) if len(row.paths) == 1 else Found([row.paths], {})
        if not found.inputs:
            raise InputError(f"{row.place}: {row.paths[0]} {_NO_INPUTS}")
        skipped |= found.skipped
        jobs += [job for files in found.inputs for job in _jobs_in(files, row, opened)]
    jobs += [job for files in inputs for job in _jobs_in(files, asked, opened)]
    if not jobs:
        cause = next((f" ({path.name}: {why})" for path, why in skipped.items()), "")
        raise InputError(f"{paths[0]} {_NO_INPUTS}{cause}")
    used = {path for job in jobs for path in job.paths} | {*map(Path.absolute, manifests)}
    return jobs, {path: why for path, why in skipped.items() if path not in used}


def _rows(manifest: Path, usual: Job) -> Iterator[Job]:
    """What each row asks for. Its paths may still be a folder or a corpus."""
    rows = user_tables.read_manifest(manifest, optional=("channels", "offset_ms"))
    day_first = date_order([row.cells.get("date", "") for row in rows])
    for row in rows:
        names, channels, offset_ms, phases, date, voices = map(row.cells.get, _OWN_COLUMNS)
        people, numbers, moments = map(user_tables.listed_items, (names, channels, voices))
        picked = row.speakers
        if picked and not any(path.is_dir() or is_timing_file(path) for path in row.paths):
            # Audio names nobody, so these are channels or else what to call the people.
            if all(map(str.isdecimal, picked)):
                numbers = picked if len(picked) > 1 else (*picked, "2" if picked == ("1",) else "1")
            else:
                people = people or picked
            picked = ()
        tags = dict(usual.details.tags)
        for column in (column for column in row.cells if column not in _OWN_COLUMNS):
            tag = column.removeprefix(OWN_PREFIX)
            tags[tag] = row.cells[column] or tags.get(tag, "")
        with located(row.place):
            if not all(number.isdecimal() and int(number) for number in numbers):
                raise InputError("the channels are numbers from 1, as in 1,2")
            stated: dict[str, Any] = {
                "channels": tuple(map(int, numbers)),
                "speakers": picked,
                "offset_ms": validated(float, offset_ms, "offset_ms") if offset_ms else None,
                "start_s": None if row.start is None else to_seconds(row.start),
                "end_s": None if row.end is None else to_seconds(row.end),
            }
            stated = {key: value for key, value in stated.items() if value not in (None, ())}
            table = user_tables.listed_path(manifest.parent, phases) if phases else None
            job = Job(
                Selection(**vars(usual.selection) | stated),
                tuple(user_tables.read_phases(table)) if table else usual.phases,
                Details.checked(parse_date(date, day_first) if date else usual.details.date, tags),
                dict(map(_voice, moments)),
                checked_names(people) if people else usual.names,
            )
        yield replace(job, place=row.place, paths=row.paths, name=row.recording)


def _voice(text: str) -> tuple[str, float]:
    name, _, time = text.rpartition("=")
    if not name:
        raise InputError("write voice_at as NAME=TIME, as in giver=0:12")
    return name.strip(), parse_time(time)


def _jobs_in(paths: tuple[Path, ...], asked: Job, opened: _Opener) -> list[Job]:
    """The name that is asked for picks a recording from a file with several, and else names it."""
    job = replace(asked, paths=paths, name=asked.name or _name(paths))
    if ending_of(paths[0]) not in (".rttm", *TABLE_ENDINGS) or len(paths) > 1:
        return [job]
    chosen = job.selection
    try:
        found = opened(paths, Selection(chosen.channels, (), chosen.offset_ms))
        if chosen.speakers and any(each.tiers_left_out for each in found.values()):
            # A speaker who is asked for is a person.
            found = opened(paths, Selection(chosen.channels, chosen.speakers, chosen.offset_ms))
    except InputError as error:
        return [replace(job, error=str(error))]
    if len(found) == 1:
        return [replace(job, recording=recording) for recording in found.values()]
    if asked.name and asked.name not in found:
        fault = f"{paths[0]} has no recording '{asked.name}'; its first is '{next(iter(found))}'"
        return [replace(job, shares_file=True, error=fault)]
    names = [asked.name] if asked.name else found
    return [replace(job, name=name, recording=found[name], shares_file=True) for name in names]


def _by_id(paths: tuple[Path, ...], selection: Selection) -> dict[str, Recording]:
    return {recording.name: recording for recording in open_recordings(paths, selection)}


def _name(paths: Sequence[Path]) -> str:
    """Of a file a person, the words that they start with: dyad1 for dyad1_left and dyad1_right."""
    stems = [path.resolve().name if path.is_dir() else recording_stem(path) for path in paths]
    words = zip(*(re.findall(r"[^\W\d_]+|\d+|.", stem) for stem in stems), strict=False)
    shared = "".join(each[0] for each in takewhile(lambda each: len({*each}) == 1, words))
    return (shared.rstrip(" _-.") or "+".join(stems)) if len(stems) > 1 else stems[0]

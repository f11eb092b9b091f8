"""People, the dialogs that they took part in, and the communication graph between them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.errors import InputError
from livedialog.formats.spreadsheets import TableRow, read_table
from livedialog.inputs.discovery import inputs_under
from livedialog.inputs.opening import choose_speakers, open_recordings
from livedialog.inputs.recording import Recording, Selection
from livedialog.models.role_features import Meeting
from livedialog.models.semi_markov import RULES, statistics, statistics_shape
from livedialog.session.whole_recording import label_recording
from livedialog.text import folded
from livedialog.training.labelled import Screening, is_error_cell, refuse_error_cells
from livedialog.training.traits import Cells, Trait, column_name, traits_in
from livedialog.turns.periods import segment
from livedialog.turns.timings import Timings

SPEAKERS_TABLE = "speakers.csv"
DIALOGS_TABLE = "dialogs.csv"
_IDENTIFIERS = ("dialog_id", "speaker", "person_id", "role", "group", "series", "phase")
_INITIATORS = ("caller", "initiator")


class Described(NamedTuple):
    """A recording, with its row and each speaker's from the tables; empty where there is none."""

    timings: Timings
    about: Cells
    speakers: tuple[Cells, ...]


class Dialog(NamedTuple):
    """An edge of the communication graph."""

    timings: Timings
    people: tuple[int, ...]  # for each speaker, an index into Corpus.people
    initiator: int | None  # likewise, where it is known


class Corpus:
    """A person is a `person_id`, or else a speaker's name. Any fit column is a trait by default."""

    def __init__(self, recordings: Sequence[Described], traits: Sequence[str] = ()) -> None:
        has_ids = any(row.get("person_id") for each in recordings for row in each.speakers)
        casts = [_people(recording, has_ids) for recording in recordings]
        self.people = sorted({person for cast in casts for person in cast})
        places = {person: place for place, person in enumerate(self.people)}
        rows: list[list[Cells]] = [[] for _ in self.people]
        self.dialogs = []
        for recording, cast in zip(recordings, casts, strict=True):
            people, initiator = tuple(places[person] for person in cast), None
            for person, row in zip(people, recording.speakers, strict=True):
                rows[person].append(row)
                if initiator is None and folded(row.get("role", "")) in _INITIATORS:
                    initiator = person
            self.dialogs.append(Dialog(recording.timings, people, initiator))
        self.unlisted = [person for person in self.people if not any(rows[places[person]])]
        # Each person's degree, and their out-degree among the dialogs whose initiator is known.
        named = [dialog for dialog in self.dialogs if dialog.initiator is not None]
        self.participation = self._count(dialog.people for dialog in self.dialogs)
        self.initiation = self._count([dialog.initiator] for dialog in named)
        chances = self._count(dialog.people for dialog in named)
        cases = [chances == 0, self.initiation == 0, self.initiation == chances]
        of_graph = (
            Trait.from_cells("participation", [*map(str, self.participation)]),
            Trait.from_cells(
                "initiation", np.select(cases, ["", "never", "always"], "sometimes").tolist()
            ),
        )
        self.traits = traits_in(rows, traits) + [t for t in of_graph if len(t.categories) > 1]

    def statistics(self, history: int) -> Floats:
        """Each person's semi-Markov statistics, over all of their dialogs."""
        sums = np.zeros((len(self.people), *statistics_shape(history)))
        for timings, people, _ in self.dialogs:
            for speaker, person in enumerate(people):
                activity = RULES.apply(timings.against_rest(speaker).activity(), 2)
                sums[person] += statistics(segment(activity), history)
        return sums

    def _count(self, people: Iterable[Iterable[Any]]) -> Ints:
        return np.bincount(np.fromiter(chain(*people), int), minlength=len(self.people))


def read_described(
    path: Path, table: Path | None = None, about: bool = False, screening: Screening | None = None
) -> list[Described]:
    """The tables are by default in the folder, or beside the file; `about` reads the dialogs'."""
    if not path.exists():
        raise InputError(f"{path} does not exist; check the name and the folder")
    folder = path if path.is_dir() else path.parent
    table = table or (folder / SPEAKERS_TABLE if (folder / SPEAKERS_TABLE).is_file() else None)
    speakers = _index(table, "speaker") if table else {}
    has_dialogs = about and (folder / DIALOGS_TABLE).is_file()
    dialogs, described = _index(folder / DIALOGS_TABLE, "dialog_id") if has_dialogs else {}, []
    for timings in _recordings(path, screening or Screening()):
        dialog, names = folded(timings.name), map(folded, timings.speakers)
        rows = (speakers.get(("", name), {}) | speakers.get((dialog, name), {}) for name in names)
        described.append(Described(timings, dialogs.get((dialog, ""), {}), tuple(rows)))
    if table and not any(any(recording.speakers) for recording in described):
        first = described[0].timings
        raise InputError(
            f"no row of {table} matches a speaker in {path}; it needs rows such as "
            f"dialog_id {first.name}, speaker {first.speakers[0]}"
        )
    return described


def _opened(
    paths: Iterable[Path], selection: Selection, ids: Sequence[str] = ()
) -> Iterator[Recording]:
    for path in paths:
        for each in open_recordings([path], selection, pair=False):
            if not ids or each.name in ids:
                yield choose_speakers(each, selection.speakers, pair=False)


def _recordings(path: Path, screening: Screening) -> list[Timings]:
    found = [*map(label_recording, _opened(inputs_under(path), Selection()))]
    if not found:
        raise InputError(f"{path} holds no audio files, timing files or session folders")
    name, count = Counter(timings.name for timings in found).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path} holds {count} recordings called {name}; keep one, or rename them")
    if not (found := list(filter(screening.passes, found))):
        raise screening.explained(InputError(f"{path} holds nothing to learn from"))
    return sorted(found, key=lambda timings: timings.name)


def _index(table: Path, required: str) -> dict[tuple[str, str], Cells]:
    rows: dict[tuple[str, str], TableRow] = {}
    for read in read_table(table, [required]):
        cells = {column_name(name): cell for name, cell in read.items()}
        refuse_error_cells(cells, _IDENTIFIERS, f"{table}, line {read.line}")
        row = TableRow({k: "" if is_error_cell(c) else c for k, c in cells.items()}, read.line)
        key = folded(row.get("dialog_id", "")), folded(row.get("speaker", ""))
        if (first := rows.setdefault(key, row)) != row:
            raise InputError(
                f"{table}: lines {first.line} and {row.line} describe the same {required} "
                "differently; keep one, or tell them apart in a dialog_id column"
            )
    return dict(rows)


def _people(recording: Described, has_ids: bool) -> list[str]:
    """Where the table gives ids, a name alone may be a mere channel's, so it is local."""
    place = f"{recording.timings.name}/" if has_ids else ""
    named = zip(recording.timings.speakers, recording.speakers, strict=True)
    return [row.get("person_id") or place + name for name, row in named]


def read_team(
    paths: Sequence[Path],
    recordings: Sequence[str] = (),
    speakers: Sequence[str] = (),
    channels: Sequence[int] = (),
    names: Sequence[str] = (),
) -> list[Meeting]:
    """Meetings of the same speakers, who are put in the same order in each."""
    selection = Selection(tuple(channels), tuple(speakers))
    distinct = {path.resolve(): path for path in paths}.values()
    chosen = [*_opened(distinct, selection, recordings)]
    for wanted in set(recordings) - {each.name for each in chosen}:
        known = next(_opened(distinct, Selection(selection.channels))).name
        raise InputError(f"there is no recording '{wanted}'; one that is there is {known}")
    team = chosen[0].speakers
    for other in chosen:
        if set(other.speakers) != set(team):
            raise InputError(
                f"{chosen[0].name} and {other.name} have different speakers; give one team's "
                "meetings at a time, picking from a file with --recording ID"
            )
    if names and (len(names) != len(team) or len(set(filter(None, names))) != len(team)):
        raise InputError(f"--names needs {len(team)} different names, for {', '.join(team)}")
    ordered = (
        label_recording(each).pick([each.speakers.index(s) for s in team]) for each in chosen
    )
    return [Meeting(replace(timings, speakers=tuple(names) or team)) for timings in ordered]


def meetings_of(recordings: Sequence[Described]) -> list[Meeting]:
    """The recordings whose speakers have roles; letter case does not make a new role."""
    spelling: dict[str, str] = {}
    meetings = []
    for recording in recordings:
        cells = [row.get("role", "") for row in recording.speakers]
        if not any(cells):
            continue
        timings, about = recording.timings, recording.speakers[0] | recording.about
        if not all(cells):
            raise InputError(
                f"{timings.speakers[cells.index('')]} has no role in {timings.name}, though others "
                f"there do; give them one in {SPEAKERS_TABLE}"
            )
        roles = tuple(spelling.setdefault(folded(cell), cell) for cell in cells)
        group = about.get("group") or about.get("series") or timings.name
        meetings.append(Meeting(timings, roles, folded(about.get("phase", "")), folded(group)))
    return meetings

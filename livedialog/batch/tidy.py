"""What a batch takes from each session, and the tidy tables that it makes of that."""

import csv
import io
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from livedialog.arrays import Ints
from livedialog.batch import pooling
from livedialog.batch.jobs import Job
from livedialog.engine.summary import Json, Part, Subject, Summary
from livedialog.findings import voided
from livedialog.frames import spans_of
from livedialog.settings import Goal, Settings
from livedialog.store.details import Details
from livedialog.store.reader import StoredSession, read_session
from livedialog.text import spreadsheet_text
from livedialog.turns.activity import Activity
from livedialog.turns.events import TurnEvent
from livedialog.turns.measures import MEASURES
from livedialog.turns.tally import Tally

_FAULTS = ("wait_unanswered", "barge_in_ignored")
_OFFSET = "transfers.median_offset_s"
_LETTERS = "abcdef"
_TURN_COLUMNS = (
    *("phase", "turn", "speaker", "position", "previous_speaker"),
    *("start_s", "end_s", "duration_s", "offset_s", "response_s", "corrected"),
)
_TRANSITION_COLUMNS = (
    *("phase", "transition", "speaker", "position", "previous_speaker"),
    *("start_s", "offset_s", "kind", "starts_turn", "corrected"),
)
_SESSION_COLUMNS = ("path", "status", "error", "warnings", "alerts_raised", "findings")
_RESERVED = {*_TURN_COLUMNS, *_TRANSITION_COLUMNS, *_SESSION_COLUMNS, *MEASURES}
_RESERVED |= {"recording", "date", "time_zero", "corrections"}
_SIGNED_NUMBER = r"[-+]\d*[.,]?\d+([eE][-+]?\d+)?"


class Result(Struct):
    """Its events are rows of frames and speakers, in time order: arrays are quick to send."""

    summary: Summary
    details: Details
    time_zero: str | None  # the wall-clock time of the recording's first sample
    rules: tuple[Goal, ...]
    turns: Ints  # start, end, speaker, and whether it is a response
    transfers: Ints  # where one stops, where the other starts, the other, and the one
    losses: Ints  # the frames at which somebody becomes unknown
    # By pooled group and then by speaker: start, length, and whether it was unanswered or ignored.
    spans: dict[str, list[Ints]]
    is_edited: bool = False

    @classmethod
    def of(
        cls,
        summary: Summary,
        activity: Activity,
        events: Iterable[TurnEvent],
        settings: Settings,
        details: Details,
        stored: StoredSession | None,
    ) -> "Result":
        """`activity` is that of the analysed part."""
        by_kind: dict[str, list[TurnEvent]] = defaultdict(list)
        for event in events:
            by_kind[event.kind].append(event)
        time_zero = stored.metadata.get("time_zero") if stored else None
        if not time_zero and details.date and len(details.date) > len("2027-03-14"):
            time_zero = datetime.fromisoformat(details.date).isoformat(timespec="milliseconds")
        turns = [(e.start, e.end, e.speaker, e.counterpart is not None) for e in by_kind["turn"]]
        gaps, overlaps = by_kind["gap"], by_kind["overlap_between"]
        transfers = [(e.start, e.end, e.speaker, e.counterpart or 0) for e in gaps]
        transfers += [(e.end, e.start, e.speaker, e.counterpart or 0) for e in overlaps]
        spans = {}
        for group, measure in pooling.GROUPS.items():
            own: list[list[tuple[int, ...]]] = [[] for _ in summary.names]
            for e in (event for kind in MEASURES[measure].kinds for event in by_kind[kind]):
                if _is_sure(summary, measure, e.start, e.end):
                    own[e.speaker].append((e.start, e.end - e.start, e.kind in _FAULTS))
            spans[group] = [_array(sorted(each), 3) for each in own]
        turns.sort(key=lambda turn: turn[0])
        transfers.sort(key=lambda transfer: max(transfer[:2]))
        return cls(
            summary,
            details,
            time_zero,
            (*settings.goals, *settings.alerts),
            _array([] if summary.value("turns.count") is None else turns, 4),
            _array([] if summary.value("transfers.count") is None else transfers, 4),
            spans_of(activity < 0)[:, 0] + summary.span[0],
            spans,
        )

    @property
    def lengths(self) -> dict[str, list[list[int]]]:
        return {group: [own[:, 1].tolist() for own in each] for group, each in self.spans.items()}

    @property
    def names(self) -> list[str]:
        return list(self.summary.names)


def _array(rows: Sequence[Sequence[int]], columns: int) -> Ints:
    return np.array(rows, np.int64).reshape(-1, columns)


def _is_sure(summary: Summary, measure: str, first: int, second: int) -> bool:
    """Whether no finding puts the time between two frames in doubt."""
    if not summary.findings:
        return True
    start, end = min(first, second) - 1, max(first, second) + 1
    return not voided(summary.findings, MEASURES[measure].needs, start, end)


def read_result(folder: Path) -> Result:
    """Of a session as it stands, with any corrections. Raises InputError if it is damaged."""
    stored = read_session(folder)
    settings, activity = stored.analysis(), stored.timings().activity(stored.start)
    tally = Tally(settings.thresholds, len(stored.speakers), stored.start)
    events = tally.push(activity) + tally.open_events()
    result = Result.of(stored.summary(), activity, events, settings, stored.details, stored)
    result.is_edited = stored.is_edited
    return result


class Outcome(Struct, frozen=True):
    result: Result | None = None
    error: str = ""
    bad_input: bool = False
    reused: bool = False


class Table(NamedTuple):
    columns: list[str]
    rows: Iterable[Sequence[Any]]

    @classmethod
    def of(cls, rows: Sequence[Json], first: Sequence[str] = ()) -> "Table":
        """With each column that any row has."""
        columns = list(dict.fromkeys(chain(first, *rows)))
        return cls(columns, ([*map(row.get, columns)] for row in rows))

    def text(self) -> str:
        """As CSV, in which no text can act as a spreadsheet's formula."""
        guarded, rows = cache(spreadsheet_text), chain([self.columns], self.rows)
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerows([guarded(c) if isinstance(c, str) else c for c in row] for row in rows)
        return text.getvalue()


class Batch:
    """What became of each job, by the name of its folder, and the tables of it all."""

    TABLES = ("sessions", "speakers", "phases", "turns", "transitions", "pooled")

    def __init__(
        self, done: Sequence[tuple[Job, Outcome]], baseline: pooling.Record | None = None
    ) -> None:
        self.jobs = {job.folder.name: job for job, _ in done}
        self.outcomes = {job.folder.name: outcome for job, outcome in done}
        self.results = {name: each.result for name, each in self.outcomes.items() if each.result}
        self.left_over: list[Path] = []  # the folders of inputs that have been removed
        self._baseline = baseline
        self._samples = {n: pooling.Sample(r.names, r.lengths) for n, r in self.results.items()}
        rules = {rule for result in self.results.values() for rule in result.rules}
        self._watched, self._others = pooling.series_of(self._samples, rules)
        known = [self.results.get(name, job).details for name, job in self.jobs.items()]
        given = [job.details for job in self.jobs.values()]
        tags = dict.fromkeys(tag for each in given + known for tag in each.tags)
        # The user's own columns, with a cell for each recording.
        self.tags = {_column(tag): [each.tags.get(tag) or None for each in known] for tag in tags}
        # Every row starts with these.
        self._labels: dict[str, Json] = {
            name: {
                "recording": name,
                **{column: _tag_cell(cells[place]) for column, cells in self.tags.items()},
                "date": known[place].date,
                "time_zero": outcome.result and outcome.result.time_zero,
            }
            for place, (name, outcome) in enumerate(self.outcomes.items())
        }

    @cached_property
    def record(self) -> pooling.Record:
        if self._baseline:
            watched = pooling.compare(self._samples, self._baseline.samples, self._watched)
        else:
            watched = pooling.pool(self._samples, self._watched)
        return pooling.Record({name: self._samples.get(name) for name in self.outcomes}, watched)

    def sessions(self) -> list[Json]:
        return [_session_row(self.jobs[n], self.outcomes[n], self._labels[n]) for n in self.jobs]

    def table(self, name: str) -> Table:
        """One of `TABLES`."""
        if name == "sessions":
            return Table.of(self.sessions())
        if name == "pooled":
            figures = self.record.watched + pooling.pool(self._samples, self._others)
            return Table.of([figure.row() for figure in figures], ["measure", "speaker"])
        first = list(next(iter(self._labels.values())))
        labelled = [(self._labels[each], result) for each, result in self.results.items()]
        if name in ("turns", "transitions"):
            columns = _TURN_COLUMNS if name == "turns" else _TRANSITION_COLUMNS
            rows_of = _turn_rows if name == "turns" else _transition_rows
            rows = ((*own.values(), *row) for own, result in labelled for row in rows_of(result))
            return Table([*first, *columns], rows)
        phased = name == "phases"
        people = [
            own | ({"phase": part.name} if phased else {}) | row
            for own, result in labelled
            for part in (result.summary.phases if phased else [result.summary])
            for row in _speaker_rows(part, result.summary)
        ]
        return Table.of(people, [*first, *["phase"] * phased, "speaker"])


def _column(tag: str) -> str:
    return f"tag.{tag}" if tag in _RESERVED or tag[:2] in ("a.", "b.") else tag


def _tag_cell(text: str | None) -> str | float | None:
    """As text, a signed number would be guarded like a formula, and R would not read it."""
    return float(text.replace(",", ".")) if text and re.fullmatch(_SIGNED_NUMBER, text) else text


def _session_row(job: Job, outcome: Outcome, labels: Json) -> Json:
    """Speakers are a, b, ... here, so that the columns line up whatever their names."""
    row: Json = {"recording": job.folder.name, **dict.fromkeys(_SESSION_COLUMNS), **labels}
    row["path"] = str(job.paths[0]) if job.paths else None
    if outcome.result is None:
        return row | {"status": "error", "error": outcome.error}
    summary = outcome.result.summary
    row |= {
        "status": "ok",
        "warnings": "; ".join(summary.warnings) or None,
        "alerts_raised": sum(alert.raised for alert in summary.alerts),
        "findings": " ".join(dict.fromkeys(each.kind for each in summary.findings)) or None,
        "start_s": summary.start_s,
        **_entries(summary, None),
    }
    for letter, name in zip(_LETTERS, summary.names, strict=False):
        row |= {f"{letter}.name": name, **_entries(summary, name, f"{letter}.")}
    corrections = (
        f"{each.start / 100:.2f}-{each.end / 100:.2f} s: {each.words(summary.names)}"
        for each in summary.corrections
    )
    return row | {"corrections": "; ".join(corrections) or None}


def _speaker_rows(part: Part, whole: Summary) -> Iterator[Json]:
    span = {"start_s": part.start_s, "duration_s": part.value("duration_s"), "missing_s": None}
    corrected = {"corrected": _is_corrected(whole, *part.span)}
    for position, name in enumerate(part.names, 1):
        yield {"speaker": name, "position": position, **span, **_entries(part, name), **corrected}


def _entries(part: Part, speaker: str | None, prefix: str = "") -> Json:
    """Everyone's or one person's figures by their dotted names, with the others as letters."""
    letter, row = dict(zip(part.names, _LETTERS, strict=False)), dict[str, Any]()
    for other in (None, *part.names):
        lead = f"{prefix}toward.{letter[other]}." if other else prefix
        for name, (value, bounds) in part.figures.get(Subject(speaker, other), {}).items():
            row[lead + name] = value
            if bounds:
                row[f"{lead}{name}.low"], row[f"{lead}{name}.high"] = bounds
    if not isinstance(part, Summary):
        return row
    for result in (each for each in part.classes if each.speaker == speaker):
        for label, probability in result.probabilities.items():
            row[f"{prefix}classes.{result.model}.{label}"] = probability
        row[f"{prefix}class_status.{result.model}"] = result.status
    for direction in (each for each in part.influence if each.source == speaker):
        lead = f"{prefix}influence." + f"{letter[direction.target]}." * (len(letter) > 2)
        row |= {lead + key: getattr(direction, key) for key in ("weight", "gain", "beats_chance")}
    return row


def _is_corrected(summary: Summary, start: int, end: int) -> bool:
    """Whether a person changed any label between these frames."""
    if not summary.corrections:  # the usual case, for each of a corpus's million rows
        return False
    return any(c.start <= max(start, end) and min(start, end) <= c.end for c in summary.corrections)


def _phases_at(summary: Summary, frames: Ints) -> list[str | None]:
    edges = [edge for phase in summary.phases for edge in phase.span]
    names = [None, *(name for phase in summary.phases for name in (phase.name, None))]
    return [names[place] for place in np.searchsorted(edges, frames, "right").tolist()]


def _turn_rows(result: Result) -> Iterator[tuple[Any, ...]]:
    """After missing time there is no previous speaker."""
    summary, names, losses = result.summary, result.names, result.losses.tolist()
    turns, phases = result.turns.tolist(), _phases_at(summary, result.turns[:, 0])
    for at, (start, end, speaker, is_response) in enumerate(turns):
        (began, stop, other, _), previous, offset_s = turns[at - 1], None, None
        if at and bisect_right(losses, began) >= bisect_left(losses, start):
            previous = names[other]
            offset_s = (start - stop) / 100 if _is_sure(summary, _OFFSET, stop, start) else None
        times = start / 100, end / 100, (end - start) / 100, offset_s
        rest = offset_s if is_response else None, _is_corrected(summary, start, end)
        yield phases[at], at + 1, names[speaker], speaker + 1, previous, *times, *rest


def _transition_rows(result: Result) -> Iterator[tuple[Any, ...]]:
    summary, names = result.summary, result.names
    onsets = {(speaker, start) for start, _, speaker, _ in result.turns.tolist()}
    phases = _phases_at(summary, result.transfers[:, 1])
    for at, (stop, start, speaker, previous) in enumerate(result.transfers.tolist()):
        offset: tuple[object, ...] = (start - stop) / 100, "overlap" if start < stop else "gap"
        offset = offset if _is_sure(summary, _OFFSET, stop, start) else (None, None)
        people = names[speaker], speaker + 1, names[previous]
        rest = (speaker, start) in onsets, _is_corrected(summary, start, stop)
        yield phases[at], at + 1, *people, start / 100, *offset, *rest

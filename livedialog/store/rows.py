"""A session's CSV logs: updates as their rows, and those rows read back."""

import csv
import io
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Flags, Floats
from livedialog.engine.goals import AlertChange
from livedialog.engine.updates import Setup, Update
from livedialog.frames import FRAMES_PER_SECOND, to_frames
from livedialog.models.base import Status
from livedialog.models.influence_tracker import Verdict
from livedialog.store.layout import ALERTS, INFLUENCE, LEVELS, SCORES, TURNS
from livedialog.text import spreadsheet_text, unguarded
from livedialog.turns.events import LOGGED, Level, Marker

HEADERS = {
    SCORES: "time_s,model,speaker,class,probability,log_likelihood,status\n",
    INFLUENCE: "time_s,source,target,weight,gain,gain_error,beats_chance,"
    "strength,strength_error,verdict\n",
    TURNS: "kind,detail,start_s,end_s,duration_s,speaker,counterpart\n",
    ALERTS: "time_s,alert,speaker,state,value\n",
    LEVELS: "time_s,speaker,level_db\n",
}
_NAME_COLUMNS = ("speaker", "counterpart", "source", "target")
_STATUSES = np.array([f",{status.name.lower()}\n" for status in Status], bytes)
_TRUTHS = np.array([",false", ",true", ","], bytes)
_VERDICTS = np.array([*(f",{verdict.name.lower()}\n" for verdict in Verdict), ",\n"], bytes)
_KINDS = {kind: ",".join(cells) for kind, cells in LOGGED.items()}
_DIGITS = {n: np.array([*(f"{i:0{n}}" for i in range(10**n)), ""], bytes) for n in (2, 3)}
Pieces = NDArray[np.bytes_]  # a piece of each row's text


def csv_line(cells: Iterable[object]) -> str:
    """One row, in which no text can act as a formula."""
    line = io.StringIO()
    safe = [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells]
    csv.writer(line, lineterminator="\n").writerow(safe)
    return line.getvalue()


def _decimals(values: Floats, places: int) -> list[Pieces]:
    """Cells with 4 or 6 decimals, empty for NaN. To look digits up is far quicker than `%`."""
    known, base = np.abs(values) < 1e12, 10 ** (places // 2)
    scaled = np.rint(np.where(known, values, 0) * base**2).astype(np.int64)
    whole, fraction = np.divmod(np.abs(scaled), base**2)
    distinct, place = np.unique(np.where(scaled < 0, ~whole, whole), return_inverse=True)
    wholes = [*(f",-{~n}." if n < 0 else f",{n}." for n in distinct.tolist()), ","]
    tables = np.array(wholes, bytes), _DIGITS[places // 2], _DIGITS[places // 2]
    indices = place.reshape(values.shape), *np.divmod(fraction, base)
    return [table.take(np.where(known, at, -1)) for table, at in zip(tables, indices, strict=True)]


def _rows(seconds: range, *columns: Pieces) -> str:
    """A row for each second and subject. Arrays pad their texts with zero bytes."""
    pieces = np.array([*map(str, seconds)], bytes)[:, None], *columns
    layout = [(str(place), piece.dtype) for place, piece in enumerate(pieces)]
    table = np.empty(columns[-1].shape, layout)
    for place, piece in enumerate(pieces):
        table[str(place)] = piece
    return table.tobytes().translate(None, b"\0").decode("utf-8", "replace")


class RowWriter:
    def __init__(self, setup: Setup) -> None:
        def leads(rows: Iterable[Sequence[str | None]]) -> Pieces:
            return np.array([csv_line(("", *r))[:-1].encode(errors="replace") for r in rows], bytes)

        self._names: dict[int | None, str] = {None: ""}
        self._names |= {place: csv_line([name])[:-1] for place, name in enumerate(setup.names)}
        self._pairs = leads(product(setup.names, repeat=2))
        self._classes = leads(
            row for m in setup.models for row in product([m.name], setup.subjects(m), m.classes)
        )

    def of(self, updates: Sequence[Update]) -> dict[str, str]:
        """The new text for each file."""
        return {
            SCORES: "".join(self._scores(update) for update in updates if update.scores),
            INFLUENCE: "".join(self._influence(update) for update in updates if update.seconds),
            TURNS: "".join(self._turns(u) for u in updates if u.events or u.markers),
            LEVELS: "".join(
                f"{frame // FRAMES_PER_SECOND + 1},{self._names[speaker]},{db}\n"
                for update in updates
                for frame, speaker, db in update.levels
            ),
            ALERTS: "".join(
                csv_line((a.time_s, a.alert, a.speaker, ("cleared", "raised")[a.raised], a.value))
                for update in updates
                for a in update.alerts
            ),
        }

    def _scores(self, update: Update) -> str:
        models, moments = update.scores.values(), len(update.seconds)
        probability = np.hstack([s.probability.reshape(moments, -1) for s in models])
        likelihood = np.hstack([s.log_likelihood.reshape(moments, -1) for s in models])
        status = np.hstack([s.status.repeat(s.probability.shape[2], axis=1) for s in models])
        numbers = *_decimals(probability, 6), *_decimals(likelihood, 6)
        return _rows(update.seconds, self._classes, *numbers, _STATUSES[status])

    def _influence(self, update: Update) -> str:
        def by_pair(table: NDArray[Any]) -> NDArray[Any]:
            """The arrays run by target, then source; the rows run by source, then target."""
            return table.mT.reshape(*table.shape[:-2], -1)

        found = update.influence
        assert found
        test, untested = found.test, np.isnan(found.test.gain)
        tested = np.array([test.gain, test.gain_error, test.strength, test.strength_error])
        gain, error, strength, its_error = zip(*_decimals(by_pair(tested), 4), strict=True)
        weight = _decimals(by_pair(found.theta), 6)
        beats_chance = _TRUTHS[by_pair(np.where(untested, -1, found.beats_chance))]
        verdict = _VERDICTS[by_pair(np.where(untested, -1, found.verdict))]
        cells = *weight, *gain, *error, beats_chance, *strength, *its_error, verdict
        return _rows(update.seconds, self._pairs, *cells)

    def _turns(self, update: Update) -> str:
        events, names = [event for event in update.events if event.kind in _KINDS], self._names
        # JSON's encoder writes numbers as `str` does, and far more quickly.
        spans = [(e.start / 100, e.end / 100, (e.end - e.start) / 100) for e in events]
        times = msgspec.json.encode(spans)[2:-2].decode().split("],[")
        lines = [
            f"{_KINDS[e.kind]},{span},{names[e.speaker]},{names[e.counterpart]}\n"
            for e, span in zip(events, times, strict=False)
        ]
        for at, note in update.markers:
            lines.append(csv_line(("marker", note, at / 100, at / 100, 0.0, "", "")))
        return "".join(lines)


class ScoreTrack(msgspec.Struct, frozen=True, eq=False):
    """One model's rolling scores for the conversation (`subject` is None) or for one person."""

    model: str
    subject: str | None
    times_s: Floats
    probabilities: dict[str, Floats]  # by class; NaN where there is no score
    believed: Flags  # False where the model did not stand by its score


def _columns(lines: Iterable[str], *names: str) -> Iterator[tuple[str, ...]]:
    table = filter(None, csv.reader(lines))
    header = next(table, names)
    return map(itemgetter(*map(header.index, names)), table)


def read_levels(lines: Iterable[str], speakers: Sequence[str]) -> list[Level]:
    places = {spreadsheet_text(name): place for place, name in enumerate(speakers)}
    return [
        Level(to_frames(float(time_s) - 1), places[speaker], float(db))
        for time_s, speaker, db in _columns(lines, "time_s", "speaker", "level_db")
        if speaker in places
    ]


def read_markers(lines: Iterable[str]) -> list[Marker]:
    return [
        Marker(to_frames(float(start_s)), unguarded(note))
        for kind, start_s, note in _columns(lines, "kind", "start_s", "detail")
        if kind == "marker"
    ]


def read_alerts(lines: Iterable[str]) -> list[AlertChange]:
    return [
        AlertChange(
            float(time_s),
            unguarded(alert),
            unguarded(speaker) or None,
            state == "raised",
            float(value) if value else None,
        )
        for time_s, alert, speaker, state, value in _columns(
            lines, "time_s", "alert", "speaker", "state", "value"
        )
    ]


def read_scores(lines: Iterable[str]) -> list[ScoreTrack]:
    found: dict[tuple[str, str], dict[str, array[float]]]
    found = defaultdict(lambda: defaultdict(lambda: array("d")))
    columns = ("model", "speaker", "class", "time_s", "probability", "status")
    for model, speaker, label, time_s, probability, status in _columns(lines, *columns):
        row = float(time_s), float(probability or "nan"), status == "ok"
        found[model, speaker][label].extend(row)
    tracks = []
    for (model, speaker), classes in found.items():
        tables = {unguarded(label): np.reshape(own, (-1, 3)) for label, own in classes.items()}
        *_, last = tables.values()  # after a crash it may be a row shorter than the others
        probabilities = {label: table[: len(last), 1] for label, table in tables.items()}
        subject = unguarded(speaker) or None
        tracks.append(
            ScoreTrack(unguarded(model), subject, last[:, 0], probabilities, last[:, 2] > 0)
        )
    return tracks


def renamed_table(
    table: list[list[str]], renamed: Mapping[str, str], markers: Sequence[Marker]
) -> str:
    """A log with other names, and with these markers' notes."""
    cells = {spreadsheet_text(old): spreadsheet_text(new) for old, new in renamed.items()}
    for column in (place for place, name in enumerate(table[0]) if name in _NAME_COLUMNS):
        for row in filter(None, table[1:]):
            row[column] = cells.get(row[column], row[column])
    for row, marker in zip((row for row in table if row[:1] == ["marker"]), markers, strict=False):
        row[1] = spreadsheet_text(marker.label)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(table)
    return text.getvalue()

"""Updates as the rows of a session's CSV files."""

import csv
import io
from collections.abc import Iterable
from itertools import product

import numpy as np

from livedialog.arrays import Floats
from livedialog.engine.events import LOGGED
from livedialog.engine.updates import Setup, Update
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.influence_tracker import Verdict
from livedialog.models.interface import Status
from livedialog.session.folder.layout import LEVELS
from livedialog.text import spreadsheet_text

HEADERS = {
    "scores.csv": "time_s,model,speaker,class,probability,log_likelihood,status\n",
    "influence.csv": "time_s,source,target,weight,gain,gain_error,beats_chance,"
    "strength,strength_error,verdict\n",
    "turns.csv": "kind,detail,start_s,end_s,duration_s,speaker,counterpart\n",
    "alerts.csv": "time_s,alert,speaker,state,value\n",
    LEVELS: "time_s,speaker,level_db\n",
}
_STATUS_WORDS = np.array([status.name.lower() for status in Status], object)
_TRUTHS = np.array(["false", "true", ""], object)
_VERDICTS = np.array([*(verdict.name.lower() for verdict in Verdict), ""], object)


def csv_line(cells: Iterable[object]) -> str:
    """One row, in which no text can act as a formula."""
    line = io.StringIO()
    safe = [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells]
    csv.writer(line, lineterminator="\n").writerow(safe)
    return line.getvalue()


def _cells(*texts: str | None) -> str:
    return csv_line(texts).removesuffix("\n")


def _numbers(template: str, *columns: Floats) -> list[str]:
    """A string a row. One formatting call for the lot is several times quicker than one a row."""
    values = np.stack(columns, axis=-1).ravel().tolist()
    return (f"{template} " * columns[0].size % tuple(values)).replace("nan", "").split(" ")[:-1]


def _each_second(seconds: range, labels: list[str], *columns: list[str]) -> str:
    starts = map(",".join, product(map(str, seconds), labels))
    return "\n".join(map(",".join, zip(starts, *columns, strict=True))) + "\n"


class RowWriter:
    def __init__(self, setup: Setup) -> None:
        self._names = [_cells(name) for name in setup.names]
        self._pairs = [",".join(pair) for pair in product(self._names, repeat=2)]
        self._classes = [
            _cells(model.name, subject, label)
            for model in setup.models
            for subject in setup.subjects(model)
            for label in model.classes
        ]

    def of(self, update: Update) -> dict[str, str]:
        """The new text for each file."""
        return {
            "scores.csv": self._scores(update),
            "influence.csv": self._influence(update),
            "turns.csv": self._turns(update),
            LEVELS: "".join(
                f"{frame // FRAMES_PER_SECOND + 1},{self._names[speaker]},{db}\n"
                for frame, speaker, db in update.levels
            ),
            "alerts.csv": "".join(
                csv_line((a.time_s, a.alert, a.speaker, ("cleared", "raised")[a.raised], a.value))
                for a in update.alerts
            ),
        }

    def _scores(self, update: Update) -> str:
        if not update.scores:
            return ""
        models, moments = update.scores.values(), len(update.seconds)
        probability = np.hstack([s.probability.reshape(moments, -1) for s in models])
        likelihood = np.hstack([s.log_likelihood.reshape(moments, -1) for s in models])
        status = np.hstack([s.status.repeat(s.probability.shape[2], axis=1) for s in models])
        numbers = _numbers("%.6f,%.6f", probability, likelihood)
        words = _STATUS_WORDS[status.ravel()].tolist()
        return _each_second(update.seconds, self._classes, numbers, words)

    def _influence(self, update: Update) -> str:
        if update.influence is None:
            return ""
        influence = update.influence
        # The arrays run by target, then source; the rows run by source, then target.
        gains = _numbers(
            "%.6f,%.4f,%.4f", influence.theta.mT, influence.gain.mT, influence.gain_error.mT
        )
        strengths = _numbers("%.4f,%.4f", influence.strength.mT, influence.strength_error.mT)
        untested = np.isnan(influence.gain)
        beats = _TRUTHS[np.where(untested, 2, influence.beats_chance).mT.ravel()].tolist()
        verdicts = _VERDICTS[np.where(untested, -1, influence.verdict).mT.ravel()].tolist()
        return _each_second(update.seconds, self._pairs, gains, beats, strengths, verdicts)

    def _turns(self, update: Update) -> str:
        events = [
            f"{','.join(LOGGED[kind])},{start / 100},{end / 100},{(end - start) / 100},"
            f"{self._names[speaker]},{'' if other is None else self._names[other]}\n"
            for kind, start, end, speaker, other in update.events
            if kind in LOGGED
        ]
        markers = [
            csv_line(("marker", label, at / 100, at / 100, 0.0, "", ""))
            for at, label in update.markers
        ]
        return "".join(events + markers)

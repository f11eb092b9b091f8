"""Whether a measure changed from session to session by more than chance would change it.

Chance has two sources. A session is a sample of talk: its measure is as uncertain as the
session's parts differ (the method of batch means). And days differ, which shows from four
sessions on, as their scatter around a straight line. A clear change exceeds both.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from livedialog.arrays import Floats
from livedialog.findings import Finding
from livedialog.frames import to_frames, to_seconds
from livedialog.turns.formulas import heard
from livedialog.turns.measures import MEASURES, measure
from livedialog.turns.totals import Totals

FEWEST_FOR_DAYS = 4  # sessions
_FEWEST_PARTS, _MOST_PARTS, _SHORTEST_PART = 4, 10, to_frames(20)
_SAMPLING_LEVEL, _DAYS_LEVEL = 0.01, 0.05
_RATE_S = 300
_AMOUNTS = ("count", "won", "ignored", "_turns", "total_s", "talk_s", "overlap_s", "silence_s")
_EXTREMES = ("longest", "p90", "p95")  # which a longer sample makes no surer
_OF_THE_WHOLE = ("level_change_db", "rise_s_per_min", "greeting_s", "duration_s")
# The summary's rates need longer than a part may be.
COUNTS_OF_RATES = {
    "per_5_min.conversational_turns": "conversational_turns",
    "per_5_min.speaker_changes": "responses.count",
}

Verdict = Literal["clear", "within chance", "too little to tell"]


class Estimate(NamedTuple):
    value: float
    error: float = math.nan  # the standard error from sampling, if the session can give one
    freedom: int = 1  # its degrees of freedom

    def margin(self) -> float:
        """Half of a 95% interval."""
        return self.error * _critical(self.freedom, 0.05)


class Change(NamedTuple):
    size: float
    verdict: Verdict


def is_amount(name: str) -> bool:
    """Whether it grows with a session's length, so that it is compared for each five minutes."""
    return name in MEASURES and name.endswith(_AMOUNTS) and name not in COUNTS_OF_RATES


def parts_of(start: int, end: int) -> list[tuple[int, int]]:
    count = min(max((end - start) // _SHORTEST_PART, 1), _MOST_PARTS)
    edges = [start + (end - start) * n // count for n in range(count + 1)]
    return list(pairwise(edges))


def estimate(
    whole: Totals,
    parts: Sequence[Totals],
    name: str,
    speaker: int | None = None,
    toward: int | None = None,
    findings: Sequence[Finding] = (),
) -> Estimate | None:
    """A measure of `whole`, with the error that its `parts_of` show."""
    name = COUNTS_OF_RATES.get(name, name)

    def of(totals: Totals) -> float | None:
        value = measure(totals, name, speaker, findings, toward)
        return value * _RATE_S / to_seconds(heard(totals)) if value and is_amount(name) else value

    if (value := of(whole)) is None:
        return None
    values = [each for each in map(of, parts) if each is not None]
    if len(values) < _FEWEST_PARTS or name.endswith(_OF_THE_WHOLE):
        return Estimate(value)
    averaged = 1 if any(word in name for word in _EXTREMES) else len(values)
    return Estimate(value, float(np.std(values, ddof=1)) / math.sqrt(averaged), len(values) - 1)


def overall(estimates: Sequence[Estimate | None]) -> Change | None:
    """The rise of the fitted line from the first session to the last; for two, their difference."""
    places = np.array([n for n, each in enumerate(estimates) if each], float)
    if len(places) < 2:
        return None
    centred = places - places.mean()
    return _judged(estimates, centred * np.ptp(places) / (centred @ centred))


def latest(estimates: Sequence[Estimate | None]) -> Change | None:
    """The last session against the one before it that has this measure."""
    count = sum(map(bool, estimates))
    if count < 2 or not estimates[-1]:
        return None
    return _judged(estimates, np.array([0.0] * (count - 2) + [-1, 1]))


def _judged(estimates: Sequence[Estimate | None], weights: Floats) -> Change:
    """Tests a weighted sum of the known values against zero."""
    places, values, errors, freedoms = np.array([(n, *e) for n, e in enumerate(estimates) if e]).T
    size, margins = float(weights @ values), []
    variances = np.where(weights == 0, 0, weights * errors) ** 2
    if not np.isnan(variances).any():
        spread = (variances**2 / freedoms).sum()  # for Welch's degrees of freedom
        freedom = variances.sum() ** 2 / spread if spread else 1
        margins.append(math.sqrt(variances.sum()) * _critical(freedom, _SAMPLING_LEVEL))
    if len(values) >= FEWEST_FOR_DAYS:
        residuals = values - np.polyval(np.polyfit(places, values, 1), places)
        variance = residuals @ residuals / (len(values) - 2) * (weights @ weights)
        margins.append(math.sqrt(variance) * _critical(len(values) - 2, _DAYS_LEVEL))
    if not margins:
        return Change(size, "too little to tell")
    return Change(size, "clear" if abs(size) > max(margins) + 1e-9 else "within chance")


def _critical(freedom: float, level: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - level / 2))

"""Whether a measure changed over a series of sessions by more than chance would change it.

A course is compared with the first sessions. It is fitted as a level, a change and a new level:

    a step          a plateau       a steady rise
        ┌────          ╭─────            ╱
    ────┘             ╱                ╱

The best of these shapes is tested against the scatter around it, allowing for its having been
chosen (a multiple contrast test). A page shows many courses, so the test is shared out among those
whose sessions differ more than their error bars explain (independent filtering, then the
procedure of Benjamini and Hochberg). So chance gives one page in twenty a clear change, at most.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations, pairwise
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from livedialog.arrays import Floats
from livedialog.findings import Finding
from livedialog.frames import to_frames, to_seconds
from livedialog.turns.formulas import share
from livedialog.turns.measures import MEASURES, Pooling, measure
from livedialog.turns.tally import Tally, Totals

FEWEST_FOR_DAYS = 4  # sessions; with fewer, a change cannot be told from a good or bad day
_FEWEST_PARTS, _MOST_PARTS, _SHORTEST_PART = 4, 10, to_frames(20)
_PAGE_LEVEL = 0.04  # under 5%, since real measures have longer tails than the test assumes
_SAMPLING_LEVEL = 0.01
_EARLY, _LATE = 0.35, 0.65  # of the way from the first level to the later one
_MOST_KNOTS, _DRAWS = 12, 20_000
_SKEW = {False: 0.1, True: 0.6}  # the σ of the log-normal noise, by `Estimate.is_skewed`
_RATE_S = 300
# The summary's rates need longer than a part may be.
_COUNTS_OF_RATES = {
    "per_5_min.conversational_turns": "conversational_turns",
    "per_5_min.speaker_changes": "responses.count",
}

Verdict = Literal["clear", "within chance", "too little to tell"]


class Estimate(NamedTuple):
    value: float
    error: float = math.nan  # the standard error from sampling, if the session can give one
    freedom: int = 1  # its degrees of freedom
    is_skewed: bool = False  # its measure has a floor and no ceiling, so some days are far out

    def interval(self) -> tuple[float, float]:
        """At 95%."""
        margin = self.error * _critical(self.freedom, 0.05)
        return self.value - margin, self.value + margin


class Level(NamedTuple):
    """The mean of some sessions, which are counted from 0."""

    sessions: tuple[int, ...]
    value: float


class Change(NamedTuple):
    first: Level
    later: Level
    verdict: Verdict
    chance: float = math.nan  # its p-value, if it was tested


def is_amount(name: str) -> bool:
    """Whether it grows with a session's length, so that it is compared for each five minutes."""
    return name in MEASURES and MEASURES[name].pooling is Pooling.AMOUNT


def totals_of(tally: Tally, start: int, end: int) -> list[Totals]:
    """Of a span, and then of each of its equal parts. They fill as the tally does."""
    count = min(max((end - start) // _SHORTEST_PART, 1), _MOST_PARTS)
    edges = [start + (end - start) * n // count for n in range(count + 1)]
    return [Totals(tally, *span) for span in ((start, end), *pairwise(edges))]


def estimate(
    spans: Sequence[Totals],
    name: str,
    speaker: int | None = None,
    toward: int | None = None,
    findings: Sequence[Finding] = (),
) -> Estimate | None:
    """A measure from `totals_of`, with the error that the parts show (by batch means)."""
    name = _COUNTS_OF_RATES.get(name, name)

    def of(totals: Totals) -> float | None:
        value = measure(totals, name, speaker, findings, toward)
        if not is_amount(name) or value is None:
            return value
        return share(value * _RATE_S, to_seconds(totals.heard))

    if (value := of(spans[0])) is None:
        return None
    values = [each for each in map(of, spans[1:]) if each is not None]
    pooling, unit = MEASURES[name].pooling, MEASURES[name].unit
    is_skewed = (unit.least, unit.greatest) == (0, math.inf)
    if len(values) < _FEWEST_PARTS or pooling is Pooling.WHOLE:
        return Estimate(value, is_skewed=is_skewed)
    averaged = 1 if pooling is Pooling.EXTREME else len(values)
    error = float(np.std(values, ddof=1)) / math.sqrt(averaged)
    if name == "talk_share":  # with one microphone, some speech goes to the wrong person
        error = math.hypot(error, max((each.share_error for each in findings), default=0) / 1.645)
    return Estimate(value, error, len(values) - 1, is_skewed)


def judged(courses: Sequence[Sequence[Estimate | None]]) -> list[Change | None]:
    """The change of each course on one page; None where under two sessions have a figure."""
    found = [_change(course) for course in courses]
    chances = sorted(each.chance for each in found if each and not math.isnan(each.chance))
    ranked = enumerate(chances, 1)
    limit = max((p for rank, p in ranked if p <= _PAGE_LEVEL * rank / len(chances)), default=-1)
    return [c._replace(verdict="clear") if c and c.chance <= limit else c for c in found]


def stands_out(course: Sequence[Estimate | None]) -> bool:
    """Whether the last session lies outside what the ones before it let one expect."""
    *earlier, last = course
    before = [each for each in earlier if each]
    if last is None or len(before) < FEWEST_FOR_DAYS - 1:
        return False
    values = np.array([each.value for each in before])
    spread = values.std(ddof=1) * math.sqrt(1 + 1 / len(values))
    is_out = abs(last.value - values.mean()) > spread * _critical(len(values) - 1, _SAMPLING_LEVEL)
    return bool(is_out) and not _sampling_chance(before, [last]) > _SAMPLING_LEVEL


def _change(course: Sequence[Estimate | None]) -> Change | None:
    if sum(bool(each and each.error >= 0) for each in course) >= FEWEST_FOR_DAYS:
        # A session that gives no error had too few occasions to stand beside these.
        course = [each if each and each.error >= 0 else None for each in course]
    sessions = np.array([n for n, each in enumerate(course) if each])
    known = [each for each in course if each]
    if len(known) < 2:
        return None
    values, count = np.array([each.value for each in known]), len(known)
    shape = np.linspace(0, 1, count)
    if count >= FEWEST_FOR_DAYS:
        fits = _fits(values)
        shape = _shapes(count)[best := np.abs(fits).argmax()]
    early, late = np.flatnonzero(shape < _EARLY), np.flatnonzero(shape > _LATE)
    first, later = (Level(tuple(sessions[n].tolist()), fmean(values[n])) for n in (early, late))
    sampling = _sampling_chance([known[n] for n in early], [known[n] for n in late])
    if count < FEWEST_FOR_DAYS:
        verdict: Verdict = "too little to tell" if math.isnan(sampling) else "within chance"
        return Change(first, later, verdict, sampling)
    if not _differ(known):
        return Change(first, later, "within chance")
    # The words give the two levels, so these must show the change themselves.
    is_shown = (later.value - first.value) * fits[best] > 0 and not sampling > _SAMPLING_LEVEL
    return Change(first, later, "within chance", _chance_of_fits(fits, known) if is_shown else 1)


@cache
def _shapes(count: int) -> Floats:
    """Ways from 0 to 1, straight or levelling off, that have arrived before the last session."""
    knots = np.union1d(np.linspace(0, count - 1, _MOST_KNOTS).round(), [1])
    ramps = np.array([np.interp(range(count), ends, (0, 1)) for ends in combinations(knots, 2)])
    shapes = np.unique(np.vstack((ramps, 1 - (1 - ramps) ** 3)), axis=0)
    return shapes[shapes[:, -2] > _LATE]


def _fits(values: Floats) -> Floats:
    """The correlation of a course (or of each row) with each shape, as Fisher's z."""

    def standardised(rows: Floats) -> Floats:
        centred = rows - rows.mean(axis=-1, keepdims=True)
        return np.asarray(centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-9))

    return np.arctanh(standardised(values) @ standardised(_shapes(values.shape[-1])).T)


@cache
def _noise_fits(count: int, is_skewed: bool) -> tuple[Floats, Floats]:
    """From courses that are only noise: each shape's high fit, and each course's best against it.

    The noise is skewed, as real sessions are, so a shape that rests on one session must fit better.
    """
    fits = np.abs(_fits(np.random.default_rng(0).lognormal(0, _SKEW[is_skewed], (_DRAWS, count))))
    high = np.quantile(fits, 0.998, axis=0)
    return high, (fits / high).max(axis=1)


def _chance_of_fits(fits: Floats, known: Sequence[Estimate]) -> float:
    high, best = _noise_fits(len(known), known[0].is_skewed)
    return float(np.mean(best >= (np.abs(fits) / high).max()))


def _differ(known: Sequence[Estimate]) -> bool:
    """Whether the sessions differ more than their error bars explain (an F test)."""
    from scipy.special import fdtri

    values, errors, freedoms, _ = np.array(known).T
    has_error = ~np.isnan(errors)
    if not has_error.any():
        return bool(np.ptp(values))
    critical = fdtri(len(known) - 1, freedoms[has_error].sum(), 0.95)
    return bool(values.var(ddof=1) > critical * np.mean(errors[has_error] ** 2) + 1e-12)


def _sampling_chance(first: Sequence[Estimate], later: Sequence[Estimate]) -> float:
    """Welch's test of two groups' means against the sessions' own errors; NaN without those."""
    from scipy.special import stdtr

    weights = np.repeat([-1 / len(first), 1 / len(later)], [len(first), len(later)])
    values, errors, freedoms, _ = np.array([*first, *later]).T
    variances = (weights * errors) ** 2 + 1e-18
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    return float(2 * stdtr(freedom, -abs(weights @ values) / np.sqrt(variances.sum())))


def _critical(freedom: float, level: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - level / 2))

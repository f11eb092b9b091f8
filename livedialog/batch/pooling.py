"""A batch's pooled times, their comparison with an earlier run, and the record that allows that.

The values of one recording are alike, so the recording is the unit of every interval and test.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.errors import InputError
from livedialog.formats.text_files import read_bytes
from livedialog.frames import to_seconds
from livedialog.settings import Goal
from livedialog.text import folded, place_of

RECORD = "batch.json"
# The lengths that are pooled over recordings, each as this measure takes them.
GROUPS = {
    "responses": "responses.median_s",
    "waits": "waits.longest_s",
    "barge_ins": "barge_ins.median_stop_s",
}
Clusters = Sequence[Sequence[float]]  # the values of each recording
_TAIL = 0.025  # on each side of an interval
_SHUFFLES = 4999
_SHUFFLES_AT_ONCE = 500
FRACTIONS = {"p50": 0.5, "p95": 0.95}
_FEWEST_TO_COMPARE = 5  # recordings in each run; with fewer, no order of them is unlikely enough
_FEWEST_PAIRS = 10
_FALSE_ALARMS = 0.05  # at most, shared among the figures that are compared
_LEAST_RISE_S, _LEAST_RISE_SHARE = 0.1, 0.1  # a smaller rise is no regression, however sure


class Estimate(NamedTuple):
    """With its 95% interval. A bound is None where the values are too few to give one."""

    value: float
    low: float | None
    high: float | None


def pooled_quantile(clusters: Clusters, fraction: float) -> Estimate | None:
    """The quantile of all values together, or None if there are none.

    The interval is Woodruff's: one for the share of values below the quantile, read back through
    the values. That share's is Korn and Graubard's, whose sample size allows for the clusters.

    >>> pooled_quantile([[0.7, 0.8], [0.9, 1.4, 1.1]], 0.5).value
    0.9
    """
    values, owner = _joined([each for each in clusters if len(each)])
    if not len(values):
        return None
    value, recordings = _quantile(values, fraction), int(owner[-1]) + 1
    if recordings < 2:
        return Estimate(value, None, None)
    from scipy.special import betaincinv, stdtrit

    excess = _excess((values > value) + 0.5 * (values == value), owner, recordings)
    variance = (excess**2).sum() * recordings / (recordings - 1) / len(values) ** 2
    size = fraction * (1 - fraction) / max(variance, fraction * (1 - fraction) / len(values))
    size *= (stdtrit(len(values) - 1, _TAIL) / stdtrit(recordings - 1, _TAIL)) ** 2
    below, above = size * fraction, size * (1 - fraction)
    shares = betaincinv(below, above + 1, _TAIL), betaincinv(below + 1, above, 1 - _TAIL)
    # The values say nothing of a share that lies beyond the first or the last of them.
    edge = 1 / len(values)
    low, high = (_quantile(values, s) if edge <= s <= 1 - edge else None for s in shares)
    return Estimate(value, low, high)


def chance_of_rise(earlier: Clusters, later: Clusters, fraction: float, paired: bool) -> float:
    """The one-sided p-value that a quantile has risen, from shuffling whole recordings.

    The statistic sums the later values' ranks in a band around the quantile that reaches to the
    top: all ranks for the median, as in Wilcoxon's test, and the highest tenth for p95.
    With `paired`, the runs hold the same scripts in the same order, and only pairs are swapped.
    """
    values, owner = _joined([*earlier, *later])
    count = len(earlier) + len(later)
    ordered = np.sort(values)
    ranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2 / len(values)
    excess = _excess(np.maximum(ranks - (2 * fraction - 1), 0), owner, count)
    is_later = np.arange(count) >= len(earlier)
    observed, rng, as_high = excess[is_later].sum() - 1e-9, np.random.default_rng(0), 1
    for done in range(0, _SHUFFLES, _SHUFFLES_AT_ONCE):
        shuffles = min(_SHUFFLES_AT_ONCE, _SHUFFLES - done)
        if paired:
            swapped = rng.random((shuffles, len(later))) < 0.5
            chosen = np.hstack((swapped, ~swapped))
        else:
            chosen = rng.permuted(np.tile(is_later, (shuffles, 1)), axis=1)
        as_high += int((chosen @ excess >= observed).sum())
    return as_high / (_SHUFFLES + 1)


def _quantile(values: Floats, fraction: float) -> float:
    """As np.quantile, whose first call spends 10 ms on imports."""
    return float(np.interp(fraction * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def _joined(clusters: Clusters) -> tuple[Floats, Ints]:
    """All the values, and the number of each one's recording."""
    owner = np.arange(len(clusters)).repeat([len(each) for each in clusters])
    return np.concatenate([[], *clusters]), owner


def _excess(scores: Floats, owner: Ints, count: int) -> Floats:
    """By how much each recording's scores add up to more than its due."""
    return np.bincount(owner, scores - scores.mean(), count).astype(float)


class Sample(msgspec.Struct, frozen=True):
    """One recording's lengths in frames: by the measures' group, then by speaker."""

    speakers: list[str]
    lengths: dict[str, list[list[int]]]


class Series(NamedTuple):
    """One kind of length, of one speaker in every recording."""

    group: str
    speaker: str  # a name that all recordings have, or else a position from 1

    def clusters(self, samples: Iterable[Sample]) -> Clusters:
        places = ((sample, place_of(self.speaker, sample.speakers)) for sample in samples)
        return [[] if at is None else sample.lengths[self.group][at] for sample, at in places]


class Pooled(msgspec.Struct):
    """In seconds."""

    series: Series
    statistic: str
    recordings: int
    count: int
    estimate: Estimate | None
    earlier: Estimate | None = None
    p_value: float | None = None
    verdict: Literal["", "regression", "no_clear_regression"] = ""

    def row(self) -> dict[str, Any]:
        """As pooled.csv and --json give it."""
        row = {"measure": self.series.group, "speaker": self.series.speaker}
        row |= {key: getattr(self, key) for key in ("statistic", "recordings", "count")}
        test = {"p_value": self.p_value, "verdict": self.verdict}
        earlier = _cells(self.earlier, "baseline_") | test if self.verdict else {}
        return row | _cells(self.estimate) | earlier


def _cells(estimate: Estimate | None, prefix: str = "") -> dict[str, Any]:
    return {f"{prefix}{key}_s": getattr(estimate, key, None) for key in Estimate._fields}


Samples = Mapping[str, Sample]  # by recording


def series_of(samples: Samples, rules: Iterable[Goal]) -> tuple[list[Series], list[Series]]:
    """Those to watch, which are what the rules are about or else the responses; and the others."""
    casts = [sample.speakers for sample in samples.values()]
    speakers = [str(position + 1) for position in range(max(map(len, casts), default=0))]
    if len({frozenset(map(folded, cast)) for cast in casts}) == 1:
        speakers = casts[0]
    ruled = set()
    for rule in rules:
        group = rule.measure.partition(".")[0].replace("transfers", "responses")
        places = (place_of(rule.speaker, cast) for cast in casts)
        named = [speakers[place] for place in places if place is not None][:1]
        ruled |= {Series(group, speaker) for speaker in (named if rule.speaker else speakers)}
    every = [Series(group, speaker) for group in GROUPS for speaker in speakers]
    watched = [s for s in every if s in ruled] or [s for s in every if s.group == "responses"]
    return watched, [series for series in every if series not in watched]


def pool(samples: Samples, chosen: Iterable[Series]) -> list[Pooled]:
    pooled = []
    for series in chosen:
        clusters = series.clusters(samples.values())
        counts = sum(map(bool, clusters)), sum(map(len, clusters))
        for name, fraction in FRACTIONS.items():
            frames = pooled_quantile(clusters, fraction)
            seconds = frames and Estimate._make(x and round(to_seconds(x), 4) for x in frames)
            pooled.append(Pooled(series, name, *counts, seconds))
    return pooled


def compare(samples: Samples, earlier: Samples, chosen: Sequence[Series]) -> list[Pooled]:
    """A regression is a rise that is both large enough to matter and unlikely to be chance."""
    paired = samples.keys() == earlier.keys() and len(samples) >= _FEWEST_PAIRS
    runs = [[run[name] for name in sorted(run)] for run in (earlier, samples)]
    figures = pool(samples, chosen)
    for figure, then in zip(figures, pool(earlier, chosen), strict=True):
        figure.earlier = then.estimate
    tests = sum(bool(each.estimate and each.earlier) for each in figures)
    for figure in figures:
        # Nobody may have barged in, but replies must not vanish.
        worse = bool(figure.earlier) and figure.series.group != "barge_ins"
        if figure.estimate and figure.earlier:
            before, after = map(figure.series.clusters, runs)
            figure.p_value = chance_of_rise(before, after, FRACTIONS[figure.statistic], paired)
            least = max(_LEAST_RISE_S, _LEAST_RISE_SHARE * figure.earlier.value)
            rise = round(figure.estimate.value - figure.earlier.value - least, 6)
            worse = rise >= 0 and figure.p_value <= _FALSE_ALARMS / tests
        figure.verdict = "regression" if worse else "no_clear_regression"
    return figures


class Record(msgspec.Struct, frozen=True):
    """What batch.json holds. There is no path in it, so it can be kept with a project's tests."""

    recordings: dict[str, Sample | None]  # by folder; None could not be analysed
    watched: list[Pooled]
    format_version: Literal[1] = 1

    @property
    def samples(self) -> dict[str, Sample]:
        return {name: sample for name, sample in self.recordings.items() if sample}


def read_record(path: Path) -> Record:
    """From an output folder of analyze, or from a copy of its batch.json."""
    if path.is_dir() and not (path / RECORD).exists():
        raise InputError(f"{path} has no {RECORD}; run analyze with --out {path} first")
    path = path / RECORD if path.is_dir() else path
    try:
        record = msgspec.json.decode(read_bytes(path), type=Record)
    except msgspec.MsgspecError as error:
        raise InputError(f"{path} is not a {RECORD} that analyze wrote ({error})") from None
    for name, sample in record.samples.items():
        if any(len(sample.lengths.get(group, ())) != len(sample.speakers) for group in GROUPS):
            raise InputError(f"{path} is damaged at {name}; run analyze again")
    return record


def read_baseline(path: Path, out: Path, recordings: int) -> Record:
    """Refuses a comparison that could never fail."""
    if out.resolve() in (path.resolve(), path.resolve().parent):
        raise InputError(
            f"this run would replace its own baseline; copy {out / RECORD} elsewhere and give that"
        )
    baseline = read_record(path)
    if min(len(baseline.samples), recordings) < _FEWEST_TO_COMPARE:
        raise InputError(
            f"a comparison needs {_FEWEST_TO_COMPARE} recordings in each run to tell a change from "
            f"chance; the baseline has {len(baseline.samples)}, and this run {recordings}"
        )
    return baseline

"""Exact statistics of a histogram of lengths in frames. Lengths come out in seconds."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from operator import mul

from livedialog.frames import to_seconds
from livedialog.turns.totals import Histogram

Statistic = Callable[[Histogram], float | None]


def count(lengths: Histogram) -> int:
    return sum(lengths.values())


def total(lengths: Histogram) -> float:
    return to_seconds(sum(map(mul, lengths, lengths.values())))


def mean(lengths: Histogram) -> float | None:
    return total(lengths) / count(lengths) if lengths else None


def longest(lengths: Histogram) -> float | None:
    return to_seconds(max(lengths)) if lengths else None


def percentile(fraction: float) -> Statistic:
    """Exact, and interpolated between neighbours as NumPy and R do."""

    def statistic(lengths: Histogram) -> float | None:
        if not lengths:
            return None
        values = sorted(lengths)
        ranks = list(accumulate(map(lengths.__getitem__, values)))
        position = fraction * (ranks[-1] - 1)
        below = values[bisect_right(ranks, int(position))]
        above = values[min(bisect_right(ranks, int(position) + 1), len(values) - 1)]
        return to_seconds(below + (above - below) * (position % 1))

    return statistic


median = percentile(0.5)


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def negative_share(offsets: Histogram) -> float | None:
    return share(sum(times for offset, times in offsets.items() if offset < 0), count(offsets))

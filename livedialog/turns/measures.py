"""The turn measures by name, as summary.json and alerts know them. None is "not measured"."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from itertools import accumulate

from livedialog.frames import to_seconds
from livedialog.turns.activity import MISSING
from livedialog.turns.events import Kind
from livedialog.turns.floor import BOTH, SILENCE
from livedialog.turns.tally import Histogram, Tally

Speakers = tuple[int, ...]
Measure = Callable[[Tally, Speakers], float | None]
Statistic = Callable[[Histogram], float | None]
PAIR: Speakers = (0, 1)


def count(lengths: Histogram) -> int:
    return lengths.total()


def total(lengths: Histogram) -> float:
    return to_seconds(sum(length * times for length, times in lengths.items()))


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
        ranks = list(accumulate(lengths[value] for value in values))
        position = fraction * (ranks[-1] - 1)
        below = values[bisect_right(ranks, int(position))]
        above = values[min(bisect_right(ranks, int(position) + 1), len(values) - 1)]
        return to_seconds(below + (above - below) * (position % 1))

    return statistic


median = percentile(0.5)


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _negative_share(offsets: Histogram) -> float | None:
    return _share(sum(times for offset, times in offsets.items() if offset < 0), count(offsets))


def _heard(tally: Tally) -> int:
    return sum(tally.frames[:MISSING])


def _talk(tally: Tally, who: Speakers) -> int:
    return sum(tally.frames[1 << speaker] + tally.frames[BOTH] for speaker in who)


def _events(statistic: Statistic, *kinds: Kind) -> Measure:
    def measure(tally: Tally, who: Speakers) -> float | None:
        lengths = tally.lengths(kinds[0], who)
        for kind in kinds[1:]:
            lengths.update(tally.lengths(kind, who))
        return statistic(lengths)

    return measure


def _offsets(statistic: Statistic) -> Measure:
    def measure(tally: Tally, who: Speakers) -> float | None:
        overlaps = tally.lengths("overlap_between", who)
        early = Counter({-length: times for length, times in overlaps.items()})
        return statistic(tally.lengths("gap", who) + early)

    return measure


def _monologue(tally: Tally, who: Speakers) -> float:
    # A short newcomer may yet prove a backchannel, so it does not end the monologue.
    shortest = tally.thresholds.backchannel_max
    turns = [e for e in tally.open_events() if e.kind == "turn" and e.end - e.start > shortest][-1:]
    going_on = tally.silence_so_far() <= tally.thresholds.reply_within
    return to_seconds(sum(t.end - t.start for t in turns if t.speaker in who and going_on))


def _last_offset(tally: Tally, who: Speakers) -> float | None:
    offset = tally.last_offset[who[0]]
    return None if offset is None else to_seconds(offset)


_GROUPS: dict[str, Kind] = {
    "pauses": "pause",
    "gaps": "gap",
    "overlaps_between": "overlap_between",
    "overlaps_within": "overlap_within",
}
_OF_EITHER: dict[str, Measure] = {
    "turns.count": _events(count, "turn"),
    "turns.mean_s": _events(mean, "turn"),
    "turns.median_s": _events(median, "turn"),
    "longest_monologue_s": _events(longest, "turn"),
    "transfers.count": _offsets(count),
    "transfers.median_offset_s": _offsets(median),
    "transfers.p90_offset_s": _offsets(percentile(0.9)),
    "transfers.p95_offset_s": _offsets(percentile(0.95)),
    "transfers.negative_share": _offsets(_negative_share),
    **{
        f"{group}.{name}": _events(statistic, kind)
        for group, kind in _GROUPS.items()
        for name, statistic in (("count", count), ("total_s", total), ("median_s", median))
    },
    "backchannels.count": _events(count, "backchannel"),
    "interruptions.count": _events(count, "interruption_won", "interruption_lost"),
    "interruptions.won": _events(count, "interruption_won"),
    "yields.count": _events(count, "yield"),
    "yields.median_s": _events(median, "yield"),
    "yields.p95_s": _events(percentile(0.95), "yield"),
    "conversational_turns": _events(count, "exchange"),
}
OF_PAIR: dict[str, Measure] = {
    "duration_s": lambda tally, _: to_seconds(sum(tally.frames)),
    "missing_s": lambda tally, _: to_seconds(tally.frames[MISSING]),
    "overlap_s": lambda tally, _: to_seconds(tally.frames[BOTH]),
    "silence_s": lambda tally, _: to_seconds(tally.frames[SILENCE]),
    "overlap_share": lambda tally, _: _share(tally.frames[BOTH], _heard(tally)),
    "silence_share": lambda tally, _: _share(tally.frames[SILENCE], _heard(tally)),
    **_OF_EITHER,
    "dead_air.count": _events(count, "dead_air"),
    "dead_air.total_s": _events(total, "dead_air"),
    "dead_air.longest_s": _events(longest, "dead_air"),
}
OF_PERSON: dict[str, Measure] = {
    "talk_s": lambda tally, who: to_seconds(_talk(tally, who)),
    "talk_share": lambda tally, who: _share(_talk(tally, who), _talk(tally, PAIR)),
    **_OF_EITHER,
}
# These describe the present moment, so no summary holds them.
NOW_OF_PAIR: dict[str, Measure] = {
    "silence_now_s": lambda tally, _: to_seconds(tally.silence_so_far())
}
NOW_OF_PERSON: dict[str, Measure] = {"monologue_s": _monologue, "last_offset_s": _last_offset}
_ALL = OF_PAIR | OF_PERSON | NOW_OF_PAIR | NOW_OF_PERSON


def measure(tally: Tally, name: str, speaker: int | None = None) -> float | None:
    """One measure, of a speaker or of the pair."""
    if not _heard(tally) and name not in ("duration_s", "missing_s"):
        return None
    value = _ALL[name](tally, PAIR if speaker is None else (speaker,))
    return None if value is None else round(value, 4)

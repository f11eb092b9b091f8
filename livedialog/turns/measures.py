"""The turn measures by name, as summary.json and alerts know them. None is "not measured"."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from livedialog.findings import Aspect, Finding, voided
from livedialog.frames import to_seconds
from livedialog.turns.activity import MISSING, SILENCE, talkers
from livedialog.turns.events import Kind
from livedialog.turns.tally import Histogram, Totals

Speakers = Sequence[int]
Formula = Callable[[Totals, Speakers], float | None]
Statistic = Callable[[Histogram], float | None]
SPEAKERS, OVERLAP, GAPS = Aspect.SPEAKERS, Aspect.OVERLAP, Aspect.GAPS


@dataclass(frozen=True)
class Measure:
    formula: Formula
    needs: tuple[Aspect, ...] = (SPEAKERS,)
    of_group: bool = True
    of_person: bool = True
    momentary: bool = False  # it describes the present, so no summary holds it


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


def _heard(totals: Totals) -> int:
    return totals.frames.total() - totals.frames[MISSING]


def _overlap(totals: Totals) -> int:
    return sum(frames for state, frames in totals.frames.items() if len(talkers(state)) > 1)


def _talk(totals: Totals, who: Speakers) -> int:
    states = totals.frames.items()
    return sum(frames for state, frames in states for speaker in talkers(state) if speaker in who)


def _talk_share(totals: Totals, who: Speakers) -> float | None:
    return _share(_talk(totals, who), _talk(totals, range(totals.tally.speakers)))


def _events(statistic: Statistic, *kinds: Kind) -> Formula:
    def formula(totals: Totals, who: Speakers) -> float | None:
        return statistic(sum((totals.lengths(kind, who) for kind in kinds), Counter()))

    return formula


def _offsets(statistic: Statistic) -> Formula:
    def formula(totals: Totals, who: Speakers) -> float | None:
        overlaps = totals.lengths("overlap_between", who)
        early = Counter({-length: times for length, times in overlaps.items()})
        return statistic(totals.lengths("gap", who) + early)

    return formula


def _silence_now(totals: Totals, who: Speakers) -> float:
    return to_seconds(totals.tally.floor.silence_so_far(totals.tally.now))


def _monologue(totals: Totals, who: Speakers) -> float:
    # A short newcomer may yet prove a backchannel, so it does not end the monologue.
    tally, thresholds = totals.tally, totals.tally.thresholds
    turns = [e for e in tally.open_events() if e.kind == "turn"]
    latest = [turn for turn in turns if turn.length > thresholds.backchannel_max][-1:]
    going_on = tally.floor.silence_so_far(tally.now) <= thresholds.reply_within
    return to_seconds(sum(turn.length for turn in latest if turn.speaker in who and going_on))


def _last_offset(totals: Totals, who: Speakers) -> float | None:
    offset = totals.tally.last_offset[who[0]]
    return None if offset is None else to_seconds(offset)


def _of_group(formula: Formula, *needs: Aspect) -> Measure:
    return Measure(formula, needs, of_person=False)


_FLOOR_EVENTS: dict[str, tuple[Kind, Aspect]] = {
    "pauses": ("pause", Aspect.SILENCE),
    "gaps": ("gap", GAPS),
    "overlaps_between": ("overlap_between", OVERLAP),
    "overlaps_within": ("overlap_within", OVERLAP),
}
INTERRUPTIONS: tuple[Kind, ...] = ("interruption_won", "interruption_lost")
_TIMED, _OVERLAPPED = (SPEAKERS, GAPS), (SPEAKERS, OVERLAP)
MEASURES: dict[str, Measure] = {
    "duration_s": _of_group(lambda t, _: to_seconds(t.frames.total())),
    "missing_s": _of_group(lambda t, _: to_seconds(t.frames[MISSING])),
    "overlap_s": _of_group(lambda t, _: to_seconds(_overlap(t)), OVERLAP),
    "silence_s": _of_group(lambda t, _: to_seconds(t.frames[SILENCE]), Aspect.SILENCE),
    "overlap_share": _of_group(lambda t, _: _share(_overlap(t), _heard(t)), OVERLAP),
    "silence_share": _of_group(lambda t, _: _share(t.frames[SILENCE], _heard(t)), Aspect.SILENCE),
    "talk_s": Measure(lambda t, who: to_seconds(_talk(t, who)), of_group=False),
    "talk_share": Measure(_talk_share, of_group=False),
    "turns.count": Measure(_events(count, "turn")),
    "turns.mean_s": Measure(_events(mean, "turn")),
    "turns.median_s": Measure(_events(median, "turn")),
    "longest_monologue_s": Measure(_events(longest, "turn")),
    "transfers.count": Measure(_offsets(count)),
    "transfers.median_offset_s": Measure(_offsets(median), (*_TIMED, OVERLAP)),
    "transfers.p90_offset_s": Measure(_offsets(percentile(0.9)), _TIMED),
    "transfers.p95_offset_s": Measure(_offsets(percentile(0.95)), _TIMED),
    "transfers.negative_share": Measure(_offsets(_negative_share), (*_TIMED, OVERLAP)),
    **{
        f"{group}.{name}": Measure(_events(statistic, kind), (SPEAKERS, aspect))
        for group, (kind, aspect) in _FLOOR_EVENTS.items()
        for name, statistic in (("count", count), ("total_s", total), ("median_s", median))
    },
    "backchannels.count": Measure(_events(count, "backchannel"), _OVERLAPPED),
    "interruptions.count": Measure(_events(count, *INTERRUPTIONS), _OVERLAPPED),
    "interruptions.won": Measure(_events(count, "interruption_won"), _OVERLAPPED),
    "yields.count": Measure(_events(count, "yield"), _OVERLAPPED),
    "yields.median_s": Measure(_events(median, "yield"), _OVERLAPPED),
    "yields.p95_s": Measure(_events(percentile(0.95), "yield"), _OVERLAPPED),
    "conversational_turns": Measure(_events(count, "exchange")),
    "dead_air.count": _of_group(_events(count, "dead_air"), Aspect.SILENCE),
    "dead_air.total_s": _of_group(_events(total, "dead_air"), Aspect.SILENCE),
    "dead_air.longest_s": _of_group(_events(longest, "dead_air"), Aspect.SILENCE),
    "silence_now_s": Measure(_silence_now, (Aspect.SILENCE,), of_person=False, momentary=True),
    "monologue_s": Measure(_monologue, of_group=False, momentary=True),
    "last_offset_s": Measure(_last_offset, _TIMED, of_group=False, momentary=True),
}


def measure(
    totals: Totals, name: str, speaker: int | None = None, findings: Sequence[Finding] = ()
) -> float | None:
    """One measure, of a speaker or of everyone; None if there is nothing to go by."""
    defined = MEASURES[name]
    if defined.needs and (not _heard(totals) or voided(findings, defined.needs, *totals.span)):
        return None
    value = defined.formula(totals, range(totals.tally.speakers) if speaker is None else (speaker,))
    return None if value is None else round(value, 4)

"""The catalogue of turn measures: each one's name, words, unit, range, pooling and formula.

docs/measures.md draws the definitions.
"""

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import msgspec

from livedialog.findings import Aspect, Finding, voided
from livedialog.frames import to_seconds
from livedialog.turns import formulas
from livedialog.turns.activity import MISSING
from livedialog.turns.events import Kind
from livedialog.turns.formulas import Sample, Statistic, count, longest, percentile, total
from livedialog.turns.tally import INTERRUPTIONS, Totals

SPEAKERS, OVERLAP, GAPS, PAUSES = Aspect.SPEAKERS, Aspect.OVERLAP, Aspect.GAPS, Aspect.SILENCE
# With more of a span unknown for some people only, a share of it is given by its bounds alone.
_MOST_ONE_SIDED = 0.1
_MOSTLY_UNKNOWN = 0.5  # and so are all of a person's figures, if they alone miss more than this


class Unit(Enum):
    """Its symbol, and the least and the greatest value that it can have."""

    COUNT = "", 0, math.inf
    SHARE = "%", 0, 1  # also a class's probability
    SECONDS = "s", 0, math.inf
    OFFSET = "s", -math.inf, math.inf  # below zero in overlap
    PER_5_MIN = "per 5 min", 0, math.inf
    SECONDS_PER_MIN = "s/min", 0, math.inf
    RISE = "s/min", -math.inf, math.inf
    DECIBELS = "dB", -math.inf, math.inf

    def __init__(self, symbol: str, least: float, greatest: float) -> None:
        self.symbol, self.least, self.greatest = symbol, least, greatest


class Pooling(Enum):
    """How the figures of parts, or of many sessions, make one."""

    AMOUNT = auto()  # they add up, so they are compared as rates
    TYPICAL = auto()  # a median, mean, share or rate: more talk makes it surer
    EXTREME = auto()  # the longest, or a high percentile: more talk does not
    WHOLE = auto()  # it means something only of a whole session


class Measure(msgspec.Struct, frozen=True):
    words: str  # the label and, after a colon, the meaning. "Typical" is the median
    unit: Unit
    pooling: Pooling
    formula: Callable[[Sample], float | None]
    needs: tuple[Aspect, ...]
    of_group: bool = True
    of_person: bool = True
    occasional: bool = False  # a good conversation may give no occasion to measure it
    directed: bool = False  # it can also be taken toward one counterpart
    needs_everybody: bool = False  # it is a share of time, which one unknown person distorts
    overall: str | None = None  # only if it describes the present: the measure that sums it up
    kinds: tuple[Kind, ...] = ()  # if it is a statistic of these events' lengths
    statistic: Statistic | None = None

    @property
    def label(self) -> str:
        return self.words.partition(": ")[0]

    @property
    def meaning(self) -> str:
        """It may name settings in braces."""
        return self.words.partition(": ")[2]

    @property
    def momentary(self) -> bool:
        """It describes the present, so no summary holds it."""
        return self.overall is not None


class Figure(NamedTuple):
    """A measure's value in what is known; and its bounds, if what is unknown could move it."""

    value: float | None = None
    bounds: tuple[float, float] | None = None


median, P90, P95 = percentile(0.5), percentile(0.9), percentile(0.95)
_COUNTED, _TIMED = (Unit.COUNT, Pooling.AMOUNT), (Unit.SECONDS, Pooling.AMOUNT)
_SHARED, _RATE = (Unit.SHARE, Pooling.TYPICAL), (Unit.PER_5_MIN, Pooling.TYPICAL)
_PRESENT = Unit.SECONDS, Pooling.WHOLE
_SHAPES: dict[Statistic, tuple[Unit, Pooling]] = {
    count: _COUNTED,
    total: _TIMED,
    formulas.negative_share: _SHARED,
    **dict.fromkeys((formulas.mean, median), (Unit.SECONDS, Pooling.TYPICAL)),
    **dict.fromkeys((longest, P90, P95), (Unit.SECONDS, Pooling.EXTREME)),
}
_PERSON: dict[str, Any] = {"of_group": False}
_SELDOM: dict[str, Any] = {"of_group": False, "occasional": True}
# Of the group, and not resting on whose speech is whose.
_ANONYMOUS: dict[str, Any] = {"of_person": False, "basis": ()}
_ANSWERED: tuple[Kind, ...] = ("initiation_answered", "response_answered")
_UNANSWERED: tuple[Kind, ...] = ("initiation_unanswered", "response_unanswered")
_BARGE_INS: tuple[Kind, ...] = ("barge_in_stopped", "barge_in_ignored")


def _measure(
    words: str,
    shape: tuple[Unit, Pooling],
    formula: Callable[[Sample], float | None],
    *needs: Aspect,
    basis: tuple[Aspect, ...] = (SPEAKERS,),
    **more: Any,
) -> Measure:
    return Measure(words, *shape, formula, (*basis, *needs), **more)


def _shape(statistic: Statistic, signed: bool) -> tuple[Unit, Pooling]:
    unit, pooling = _SHAPES[statistic]
    return Unit.OFFSET if signed and unit is Unit.SECONDS else unit, pooling


def _of_events(
    words: str, statistic: Statistic, kind: Kind | tuple[Kind, ...], *needs: Aspect, **more: Any
) -> Measure:
    kinds = (kind,) if isinstance(kind, str) else kind
    shape = _shape(statistic, kind == "response")
    more |= {"kinds": kinds, "statistic": statistic}
    return _measure(words, shape, lambda s: statistic(s.lengths(*kinds)), *needs, **more)


def _of_transfers(words: str, statistic: Statistic, *needs: Aspect) -> Measure:
    return _measure(words, _shape(statistic, True), lambda s: statistic(s.offsets()), *needs)


def _of_floor(name: str, words: str, one: str, kind: Kind, aspect: Aspect) -> dict[str, Measure]:
    plural = words.partition(": ")[0].lower()
    worded = {"count": words, "total_s": f"Time in {plural}", "median_s": f"Typical {one}"}
    return {
        f"{name}.{key}": _of_events(worded[key], statistic, kind, aspect, occasional=True)
        for key, statistic in zip(worded, (count, total, median), strict=True)
    }


# fmt: off
GROUPS: dict[str, dict[str, Measure]] = {
    "Time": {
        "duration_s": _measure(
            "Length", _PRESENT, lambda s: to_seconds(s.totals.duration), **_ANONYMOUS),
        "missing_s": _measure(
            "Missing: neither speech nor silence", _TIMED, Sample.missing, basis=()),
        "excluded_s": _measure(
            "Left out: it counts in no figure", _TIMED, Sample.excluded, **_ANONYMOUS),
        "talk_s": _measure(
            "Talk time", _TIMED, lambda s: to_seconds(s.totals.talk(s.people)), **_PERSON),
        "talk_share": _measure(
            "Share of the talk: of everyone's talk time", _SHARED, Sample.talk_share,
            directed=True, needs_everybody=True, **_PERSON),
        "silence_s": _measure("Silence", _TIMED, Sample.silence, PAUSES, **_ANONYMOUS),
        "silence_share": _measure(
            "Nobody speaking: of the time heard", _SHARED, lambda s: s.of_known_time(s.silence()),
            PAUSES, needs_everybody=True, **_ANONYMOUS),
        "overlap_s": _measure("Overlap", _TIMED, Sample.overlap, OVERLAP, **_ANONYMOUS),
        "overlap_share": _measure(
            "Speaking at once: of the time heard", _SHARED, lambda s: s.of_known_time(s.overlap()),
            OVERLAP, needs_everybody=True, **_ANONYMOUS),
    },
    "Turns": {
        "turns.count": _of_events("Turns: times they held the floor", count, "turn"),
        "turns.median_s": _of_events("Typical turn: half were shorter", median, "turn"),
        "turns.mean_s": _of_events("Average turn", formulas.mean, "turn"),
        "longest_monologue_s": _of_events("Longest turn: pauses included", longest, "turn"),
        "turns.answered_share": _measure(
            "Turns answered: within {reply_within_s:g} s", _SHARED,
            lambda s: s.share_of(_ANSWERED, _UNANSWERED)),
        "talkspurts.count": _of_events(
            "Vocalisations: stretches of speech without a pause", count, "talkspurt", PAUSES),
        "initiations.count": _of_events(
            "Initiations: turns after over {reply_within_s:g} s of silence",
            count, "initiation", PAUSES),
        "initiations.answered_share": _measure(
            "Initiations answered", _SHARED, lambda s: s.share_of(_ANSWERED[:1], _UNANSWERED[:1]),
            PAUSES, occasional=True),
        "conversational_turns": _measure(
            "Conversational turns: one speaks, and another replies within {reply_within_s:g} s",
            _COUNTED, Sample.exchanges, directed=True),
        "per_5_min.conversational_turns": _measure(
            "Conversational turns in 5 min", _RATE, lambda s: s.rate(s.exchanges(), 300),
            of_person=False),
        "per_5_min.speaker_changes": _measure(
            "Changes of speaker in 5 min", _RATE, lambda s: s.rate(s.count("response"), 300),
            of_person=False),
    },
    "Responses": {
        "responses.count": _of_events(
            "Responses: turns that answered another", count, "response", directed=True),
        "responses.median_s": _of_events(
            "Typical response time: early: before the other had ended",
            median, "response", GAPS, OVERLAP, directed=True),
        "responses.p90_s": _of_events("Slow response: 9 in 10 were quicker", P90, "response", GAPS),
        "responses.p95_s": _of_events(
            "Very slow response: 19 in 20 were quicker", P95, "response", GAPS),
        "transfers.count": _of_transfers(
            "Floor transfers: every change of voice, backchannels included", count),
        "transfers.median_offset_s": _of_transfers(
            "Floor-transfer offset, median", median, GAPS, OVERLAP),
        "transfers.p90_offset_s": _of_transfers("Floor-transfer offset, p90", P90, GAPS),
        "transfers.p95_offset_s": _of_transfers("Floor-transfer offset, p95", P95, GAPS),
        "transfers.negative_share": _of_transfers(
            "Transfers in overlap", formulas.negative_share, GAPS, OVERLAP),
    },
    "Silences": {
        **_of_floor(
            "pauses", "Pauses: silences after which they went on", "pause", "pause", PAUSES),
        **_of_floor("gaps", "Gaps: silences after which another voice came", "gap", "gap", GAPS),
        "wait_time.count": _measure(
            "Chances to wait: silences after their own speech", _COUNTED,
            Sample.chances_to_wait, PAUSES, **_PERSON),
        "wait_time.long_enough_share": _measure(
            "Waited long enough: {wait_enough_s:g} s or more", _SHARED,
            Sample.waited_share, PAUSES, **_SELDOM),
        "dead_air.count": _of_events(
            "Long silences: {dead_air_s:g} s or more", count, "dead_air", PAUSES, **_ANONYMOUS),
        "dead_air.total_s": _of_events(
            "Time in long silences", total, "dead_air", PAUSES, **_ANONYMOUS),
        "dead_air.longest_s": _of_events(
            "Longest of them", longest, "dead_air", PAUSES, occasional=True, **_ANONYMOUS),
    },
    "Speaking at once": {
        "interruptions.count": _of_events(
            "Interruptions: cutting in, not a brief word or an early start",
            count, INTERRUPTIONS, OVERLAP, directed=True),
        "interruptions.won": _of_events(
            "Interruptions that took over: the other one stopped",
            count, "interruption_won", OVERLAP, directed=True),
        "backchannels.count": _of_events(
            "Brief words: like “mm-hm”, while another had the turn",
            count, "backchannel", OVERLAP, directed=True),
        **_of_floor("overlaps_between", "Overlaps at a change: the newcomer went on",
                    "overlap at a change", "overlap_between", OVERLAP),
        **_of_floor("overlaps_within", "Overlaps within a turn: the first speaker went on",
                    "overlap within a turn", "overlap_within", OVERLAP),
        "yields.count": _of_events(
            "Times they gave way: stopped after another had begun", count, "yield", OVERLAP),
        "yields.median_s": _of_events(
            "Typical time to give way", median, "yield", OVERLAP, occasional=True),
        "yields.p95_s": _of_events(
            "Slow time to give way: 19 in 20 were quicker", P95, "yield", OVERLAP, occasional=True),
        "contested_overlap.s_per_min": _measure(
            "Time spent interrupting: contested overlap", (Unit.SECONDS_PER_MIN, Pooling.TYPICAL),
            lambda s: s.rate(total(s.lengths(*INTERRUPTIONS)), 60), OVERLAP),
        "contested_overlap.rise_s_per_min": _measure(
            "Its rise, start to end: on a fitted line", (Unit.RISE, Pooling.WHOLE),
            Sample.contested_trend, OVERLAP, of_person=False),
        "level_change_db": _measure(
            "Voice level: against their own start", (Unit.DECIBELS, Pooling.WHOLE),
            Sample.level_change, Aspect.LEVEL, **_PERSON),
    },
    "Keeping the other waiting": {
        "greeting_s": _measure(
            "Time to the greeting", _PRESENT, Sample.greeting, PAUSES, **_SELDOM),
        "first_sound.median_s": _of_events(
            "Typical time to a first sound: a filler counts", median, "first_sound", GAPS,
            **_PERSON),
        "first_sound.p95_s": _of_events(
            "Slow first sound: 19 in 20 were quicker", P95, "first_sound", GAPS, **_PERSON),
        "waits.count": _of_events(
            "Waits: from the other's first unanswered turn to the answer", count, "wait",
            **_PERSON),
        "waits.median_s": _of_events("Typical wait they caused", median, "wait", GAPS, **_PERSON),
        "waits.p95_s": _of_events("Slow wait: 19 in 20 were shorter", P95, "wait", GAPS, **_PERSON),
        "waits.longest_s": _of_events(
            "Longest wait they caused", longest, ("wait", "wait_unanswered"), GAPS, **_PERSON),
        "waits.unanswered_turns": _of_events(
            "Turns left unanswered", count, ("prompt_unanswered", "wait_unanswered"), GAPS,
            **_PERSON),
        "waits.owed_at_end_s": _measure(
            "Owed at the end: since the other's last unanswered words", _PRESENT,
            lambda s: longest(s.lengths("owed")) or 0.0, GAPS, **_PERSON),
        "lulls.longest_s": _of_events(
            "Longest silence after them: they stalled, or the other was slow",
            longest, "lull", PAUSES, **_SELDOM),
        "cut_ins.count": _of_events(
            "Times they cut in: interruptions, and starts in the other's pause",
            count, (*INTERRUPTIONS, "false_start"), OVERLAP, **_PERSON),
        "barge_ins.count": _of_events(
            "Barge-ins on them: the other began while they spoke",
            count, _BARGE_INS, OVERLAP, **_PERSON),
        "barge_ins.ignored": _of_events(
            "Barge-ins talked through", count, "barge_in_ignored", OVERLAP, **_PERSON),
        "barge_ins.median_stop_s": _of_events(
            "Typical time to stop", median, _BARGE_INS, OVERLAP, **_SELDOM),
        "barge_ins.longest_stop_s": _of_events(
            "Longest time to stop", longest, _BARGE_INS, OVERLAP, **_SELDOM),
        "false_stops.count": _of_events(
            "False stops: they stopped for a brief word that asked for no turn",
            count, "false_stop", OVERLAP, **_PERSON),
    },
}
_OF_THE_MOMENT: dict[str, Measure] = {
    "silence_now_s": _measure(
        "Silence now", _PRESENT, Sample.silence_now, PAUSES,
        overall="dead_air.longest_s", **_ANONYMOUS),
    "wait_now_s": _measure(
        "Waiting now: since their own speech", _PRESENT, Sample.wait_now, PAUSES,
        overall="", **_SELDOM),
    "owed_now_s": _measure(
        "Owed now: how long the other has waited for their answer", _PRESENT,
        lambda s: longest(s.lengths("owed", "stalling")) or 0.0, GAPS,
        overall="waits.longest_s", **_PERSON),
    "monologue_s": _measure(
        "This turn", _PRESENT, Sample.monologue, overall="longest_monologue_s", **_PERSON),
    "last_offset_s": _measure(
        "Last response time", (Unit.OFFSET, Pooling.WHOLE), Sample.last_offset, GAPS, OVERLAP,
        overall="", **_PERSON),
}
# fmt: on
MEASURES = {name: each for group in GROUPS.values() for name, each in group.items()}
MEASURES |= _OF_THE_MOMENT
DIRECTED = tuple(name for name, each in MEASURES.items() if each.directed)


def unit_of(name: str) -> Unit:
    """Of a measure, or else of a model's episodes or of a class's probability."""
    of_model = Unit.SECONDS if name.endswith("episode_s") else Unit.SHARE
    return MEASURES[name].unit if name in MEASURES else of_model


def measure(
    totals: Totals,
    name: str,
    speaker: int | None = None,
    findings: Sequence[Finding] = (),
    toward: int | None = None,
) -> float | None:
    """One measure, of a speaker or of everyone; None if there is nothing to go by.

    >>> measure(totals, "interruptions.count", speaker=0, toward=2)  # how often A interrupted C
    """
    defined = MEASURES[name]
    if findings and voided(findings, defined.needs, *totals.span, speaker):
        return None
    if defined.needs and not _is_enough_known(totals, name, speaker):
        return None
    people = range(totals.tally.speakers) if speaker is None else (speaker,)
    value = defined.formula(Sample(totals, people, None if toward is None else (toward,), findings))
    return None if value is None else round(value, 4)


def figure(
    totals: Totals,
    name: str,
    speaker: int | None = None,
    findings: Sequence[Finding] = (),
    toward: int | None = None,
) -> Figure:
    """A measure with its bounds: from unknown time, and from doubt about whose speech is whose."""
    defined, value = MEASURES[name], measure(totals, name, speaker, findings, toward)
    if not (totals.scenarios or findings):
        return Figure(value)
    everyone, filled = range(totals.tally.speakers), []
    if defined.needs and totals.missing(everyone):
        filled = [measure(each, name, speaker, findings, toward) for each in totals.scenarios]
        if value is None and None in filled and not defined.occasional:
            return Figure()  # it may never have come up
        if value is not None and defined.statistic is longest and None not in filled:
            # A loss cuts a turn in two, though it may be too short to have ended it.
            value = max(value, min(each or 0 for each in filled))
    if not (known := [each for each in (value, *filled) if each is not None]):
        return Figure()
    margin = max((each.share_error for each in findings), default=0)
    margin *= to_seconds(totals.talk(everyone)) if name == "talk_s" else name == "talk_share"
    low = max(min(known) - margin, defined.unit.least)
    high = min(max(known) + margin, defined.unit.greatest)
    return Figure(value, None if low == value == high else (round(low, 4), round(high, 4)))


def _is_enough_known(totals: Totals, name: str, speaker: int | None) -> bool:
    span = totals.duration
    if not totals.scenarios:
        return span > 0
    by_nobody = totals.frames.get(MISSING, 0)
    one_sided = totals.missing(range(totals.tally.speakers)) - by_nobody
    if MEASURES[name].needs_everybody and one_sided > _MOST_ONE_SIDED * span:
        return False
    own = 0 if speaker is None else totals.missing((speaker,)) - by_nobody
    heard = span - by_nobody - own if name == "talk_s" else totals.heard
    return own <= _MOSTLY_UNKNOWN * span and heard > 0

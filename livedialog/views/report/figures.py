"""The measures as the report names, explains and writes them, and why one may be absent."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from livedialog.engine.summary import Json
from livedialog.findings import Finding, voided
from livedialog.turns.measures import MEASURES
from livedialog.views import wording
from livedialog.views.report.review import Review

# A label and a meaning, which may name settings in braces. "Typical" is the median.
GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Time": {
        "duration_s": ("Length", ""),
        "missing_s": ("Missing", "neither speech nor silence"),
        "talk_s": ("Talk time", ""),
        "talk_share": ("Share of the talk", "of everyone's talk time"),
        "silence_s": ("Silence", ""),
        "silence_share": ("Nobody speaking", "of the time heard"),
        "overlap_s": ("Overlap", ""),
        "overlap_share": ("Speaking at once", "of the time heard"),
    },
    "Turns": {
        "turns.count": ("Turns", "times they held the floor"),
        "turns.median_s": ("Typical turn", "half were shorter"),
        "turns.mean_s": ("Average turn", ""),
        "longest_monologue_s": ("Longest turn", "pauses included"),
        "turns.answered_share": ("Turns answered", "within {reply_within_s:g} s"),
        "talkspurts.count": ("Vocalisations", "stretches of speech without a pause"),
        "initiations.count": ("Initiations", "turns after over {reply_within_s:g} s of silence"),
        "initiations.answered_share": ("Initiations answered", ""),
        "conversational_turns": (
            "Conversational turns",
            "one speaks, and another replies within {reply_within_s:g} s",
        ),
        "per_5_min.conversational_turns": ("Conversational turns in 5 min", ""),
        "per_5_min.speaker_changes": ("Changes of speaker in 5 min", ""),
    },
    "Responses": {
        "responses.count": ("Responses", "turns that answered another"),
        "responses.median_s": ("Typical response time", "below zero: before the other had ended"),
        "responses.p90_s": ("Slow response", "9 in 10 were quicker"),
        "responses.p95_s": ("Very slow response", "19 in 20 were quicker"),
        "transfers.count": ("Floor transfers", "every change of voice, backchannels included"),
        "transfers.median_offset_s": ("Floor-transfer offset, median", ""),
        "transfers.p90_offset_s": ("Floor-transfer offset, p90", ""),
        "transfers.p95_offset_s": ("Floor-transfer offset, p95", ""),
        "transfers.negative_share": ("Transfers in overlap", ""),
    },
    "Silences": {
        "pauses.count": ("Pauses", "silences after which they went on"),
        "pauses.total_s": ("Time in pauses", ""),
        "pauses.median_s": ("Typical pause", ""),
        "gaps.count": ("Gaps", "silences after which another voice came"),
        "gaps.total_s": ("Time in gaps", ""),
        "gaps.median_s": ("Typical gap", ""),
        "wait_time.count": ("Chances to wait", "silences after their own speech"),
        "wait_time.long_enough_share": ("Waited long enough", "{wait_enough_s:g} s or more"),
        "dead_air.count": ("Long silences", "{dead_air_s:g} s or more"),
        "dead_air.total_s": ("Time in long silences", ""),
        "dead_air.longest_s": ("Longest of them", ""),
    },
    "Speaking at once": {
        "interruptions.count": ("Interruptions", "cutting in, not a brief word or an early start"),
        "interruptions.won": ("Interruptions that took over", "the other one stopped"),
        "backchannels.count": ("Brief words", "like “mm-hm”, while another had the turn"),
        "overlaps_between.count": ("Overlaps at a change", "the newcomer went on"),
        "overlaps_between.total_s": ("Time in overlaps at a change", ""),
        "overlaps_between.median_s": ("Typical overlap at a change", ""),
        "overlaps_within.count": ("Overlaps within a turn", "the first speaker went on"),
        "overlaps_within.total_s": ("Time in overlaps within a turn", ""),
        "overlaps_within.median_s": ("Typical overlap within a turn", ""),
        "yields.count": ("Times they gave way", "stopped after another had begun"),
        "yields.median_s": ("Typical time to give way", ""),
        "yields.p95_s": ("Slow time to give way", "19 in 20 were quicker"),
        "contested_overlap.s_per_min": ("Time spent interrupting", "contested overlap"),
        "contested_overlap.rise_s_per_min": ("Its rise, start to end", "on a fitted line"),
        "level_change_db": ("Voice level", "against their own start"),
    },
    "Keeping the other waiting": {
        "greeting_s": ("Time to the greeting", ""),
        "waits.count": ("Waits", "from the other's first unanswered turn to the reply"),
        "waits.median_s": ("Typical wait they caused", ""),
        "waits.p95_s": ("Slow wait", "19 in 20 were shorter"),
        "waits.longest_s": ("Longest wait they caused", ""),
        "waits.unanswered_turns": ("Turns left unanswered", ""),
        "cut_ins.count": ("Times they cut in", "interruptions, and starts in the other's pause"),
        "barge_ins.count": ("Barge-ins on them", "the other began while they spoke"),
        "barge_ins.ignored": ("Barge-ins talked through", ""),
        "barge_ins.median_stop_s": ("Typical time to stop", ""),
        "barge_ins.longest_stop_s": ("Longest time to stop", ""),
    },
}
_WORDS = {measure: words for group in GROUPS.values() for measure, words in group.items()}
_MAIN = {
    "": (
        "talk_share",
        "turns.median_s",
        "responses.median_s",
        "interruptions.count",
        "backchannels.count",
        "per_5_min.conversational_turns",
    ),
    "parent-child": (
        "talk_share",
        "talkspurts.count",
        "responses.median_s",
        "turns.answered_share",
        "per_5_min.conversational_turns",
    ),
    "mediation": ("talk_share", "turns.median_s", "interruptions.count", "level_change_db"),
    "voice-agent": ("talk_share", "waits.median_s", "waits.longest_s", "interruptions.count"),
}


def main_measures(preset: str) -> tuple[str, ...]:
    """The few that a reader with this job looks at first."""
    return _MAIN.get(preset, _MAIN[""])


def label(measure: str) -> str:
    return _WORDS.get(measure, (measure, ""))[0]


def meaning(measure: str, review: Review) -> str:
    return _WORDS.get(measure, ("", ""))[1].format_map(vars(review.settings))


def sentence(words: str) -> str:
    """With a capital and a full stop. Findings and cues come without."""
    return f"{words[:1].upper()}{words[1:].rstrip('.')}."


def counted(count: float, noun: str) -> str:
    return f"{count:.0f} {noun}{'' if count == 1 else 's'}"


def length(seconds: float) -> str:
    """Seconds while they are few, then minutes and hours."""
    if seconds < 60:
        decimals = 0 if isinstance(seconds, int) else 2 if abs(seconds) < 10 else 1
        return f"{seconds:.{decimals}f} s"
    minutes, second = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min" + f" {second} s" * bool(second)
    return f"{minutes // 60} h" + f" {minutes % 60} min" * bool(minutes % 60)


def day(date: datetime) -> str:
    return f"{date.day} {date:%B %Y}"


def written(measure: str, value: float | None) -> str:
    """As on the dashboard, but finer where a reader has the time."""
    if value is None:
        return wording.NOT_MEASURED
    if measure not in MEASURES:
        return wording.probability(value)
    if measure.endswith("_s"):
        return length(value)
    is_small_rate = measure.startswith("per_5_min") and value < 10
    return f"{value:.1f}" if is_small_rate else wording.figure(measure, value)


def goal_value(goal: Mapping[str, Any]) -> str:
    """With more digits where, rounded, a miss would seem to be on target."""
    shown = written(goal["measure"], goal["value"])
    limits = (written(goal["measure"], goal[key]) for key in ("at_least", "at_most"))
    if goal["verdict"] not in ("above", "below") or shown not in limits:
        return shown
    return f"{100 * goal['value']:g}%" if shown.endswith("%") else f"{goal['value']:g}"


def goal_band(goal: Mapping[str, Any]) -> str:
    return wording.band(goal["measure"], goal["at_least"], goal["at_most"])


def obstacle(review: Review, measure: str, part: Json | None = None) -> Finding | None:
    """The finding that voids a measure in the session, or in the phase `part`."""
    return voided(review.stored.findings, MEASURES[measure].needs, *review.span(part))


def why_absent(review: Review, measure: str, part: Json | None = None) -> str:
    figures = part or review.summary
    if finding := obstacle(review, measure, part):
        return finding.sentence(review.names)
    if figures["missing_s"] >= figures["duration_s"]:
        return "All of this time is missing"
    if measure == "level_change_db" and not review.levels:
        return "No voice levels were logged, which takes audio"
    return "It did not come up, or there was too little to go by"

"""What a session shows, in plain sentences, and the note for the record."""

from collections.abc import Iterator
from itertools import permutations

from livedialog import __version__
from livedialog.engine.goals import GoalResult
from livedialog.engine.summary import Part, Summary
from livedialog.frames import to_seconds
from livedialog.review.session import Review
from livedialog.text import listed, printable
from livedialog.turns.measures import MEASURES
from livedialog.views import wording
from livedialog.views.presenter import goal_card
from livedialog.views.wording import counted, length

CREDIT = (
    f"Measured by livedialog {__version__} from when people spoke, never from what they said. "
    "The figures describe a conversation, and are no diagnosis."
)
_FEW_RESPONSES = 10
_MOST_NAMED = 3  # in one sentence


def limits(review: Review) -> list[str]:
    """What a reader must know before any figure: the findings, and what is not there."""
    summary, lines = review.summary, []
    for finding in summary.findings:
        times = [wording.span(*map(to_seconds, span)) for span in finding.spans]
        when = f" When: {wording.some(times, _MOST_NAMED)}." * bool(times)
        if finding.voids or when or not review.for_client:
            lines.append(wording.sentence(finding.sentence(review.names)) + when)
    if review.is_cut_off:
        lines.append("The session was cut off, or is still running. This covers what was saved.")
    missing = {name: summary.value("missing_s", name) or 0 for name in review.names}
    anybody = summary.value("missing_s")
    if anybody and {*missing.values()} in ({anybody}, {0}):
        lines.append(f"{length(anybody)} is missing, and counts as neither speech nor silence.")
    elif anybody:
        own = [f"{name} for {length(seconds)}" for name, seconds in missing.items() if seconds]
        lines.append(f"Not heard: {listed(own)}. A range allows for whatever happened then.")
    if excluded_s := summary.value("excluded_s"):
        lines.append(f"{length(excluded_s)} was left out, and counts in no figure.")
    return lines


def corrections(summary: Summary) -> Iterator[tuple[float, str]]:
    """What a person changed in the labels, and from when."""
    for each in summary.corrections:
        is_part = (each.start, each.end) != summary.span
        until = f"until {wording.clock(to_seconds(each.end))}, " * is_part
        yield to_seconds(each.start), wording.sentence(until + each.words(summary.names))


def goals_met(review: Review) -> str:
    verdicts: list[str] = [each.verdict for each in review.summary.goals if each.has_band]
    judged = sum(verdict in ("met", "above", "below") for verdict in verdicts)
    parts = [f"{verdicts.count('met')} of {counted(judged, 'goal')} met"] * bool(judged)
    for verdict, words in (("no_occasion", "did not come up"), ("not_measured", "not measured")):
        if count := verdicts.count(verdict):
            parts.append(f"{count if parts else counted(count, 'goal')} {words}")
    return f"{'; '.join(parts)}." if parts and not review.for_client else ""


def standing(review: Review, result: GoalResult) -> tuple[float, str] | None:
    """The session's place among those behind a goal's norms: from 0 to 1, and in words."""
    for goal in review.settings.goals:
        measure = getattr(MEASURES.get(goal.measure), "overall", None) or goal.measure
        at = None if result.value is None else goal.percentile(result.value)
        if at is not None and (measure, goal.source) == (result.measure, result.source):
            tenths, side = round(10 * max(at, 1 - at)), "Higher" if at >= 0.5 else "Lower"
            many = "nearly all" if tenths == 10 else f"{tenths} in 10"
            return at, f"{side} than {many} {goal.norms_of or 'sessions'}"
    return None


def _talkers(summary: Summary) -> list[str]:
    """Those who spoke, the most talkative first; everyone, if that is not known."""
    talk = {name: summary.figure("talk_s", name) for name in summary.names}
    heard = (name for name, own in talk.items() if own.value != 0 or own.bounds)
    return sorted(heard, key=lambda name: -(talk[name].value or 0))


def _times(count: float) -> str:
    return {1: "once", 2: "twice"}.get(int(count), f"{count:.0f} times")


def lede(review: Review) -> str:
    """Who interrupted whom, if there was anybody to interrupt."""
    talkers, total = _talkers(review.summary), review.summary.value("interruptions.count")
    if len(talkers) < 2:
        return f"Only {talkers[0]} was heard to speak." if talkers else "Nobody was heard to speak."
    if total is None:
        return "Who interrupted whom cannot be told from this recording."
    if not total:
        return "Nobody interrupted."
    pairs = [
        (review.summary.value("interruptions.count", name, other) or 0, name, other)
        for name, other in permutations(review.names, 2)
    ]
    parts = [
        f"{name} interrupted {other} {_times(count)}" if count else f"{name} never interrupted"
        for count, name, other in sorted(pairs, key=lambda pair: -pair[0])[:_MOST_NAMED]
        if count or len(pairs) == 2
    ]
    if len(pairs) == 2:
        return f"{', and '.join(parts)}."
    if sum(bool(count) for count, *_ in pairs) <= _MOST_NAMED:
        return f"{listed(parts)}."
    return f"There were {counted(total, 'interruption')}. Most often, {listed(parts)}."


def sentences(review: Review) -> list[str]:
    """Those that the session's figures can carry."""
    summary, talkers = review.summary, len(_talkers(review.summary))
    lines = [_shares(summary, summary), _silence(review)] * (talkers > 0)
    lines += [_exchanges(summary), _responses(summary), _overlaps(summary)] * (talkers > 1)
    return [*filter(None, lines)]


def _shares(summary: Summary, part: Part) -> str:
    shares = {name: wording.figure_of(part, "talk_share", name) for name in _talkers(summary)}
    if not shares or wording.NOT_MEASURED in shares.values():
        why = wording.sentence(part.why_absent("talk_share", part.names[0]))
        return f"Who talked how much is not known. {why}"
    (first, most), *others = shares.items()
    parts = [f"{first} did {most} of the talking", *map(" ".join, others)]
    silent = [name for name in part.names if name not in shares]
    return f"{listed(parts)}." + f" {listed(silent)} did not speak." * bool(silent)


def _silence(review: Review) -> str:
    """With a goal to wait, silence is told as waiting."""
    summary = review.summary
    if not (goal := review.goal_on("wait_time")):
        silent = wording.figure_of(summary, "silence_share")
        return f"Nobody spoke for {silent} of the time." * (silent != wording.NOT_MEASURED)
    chances = summary.value("wait_time.count", goal.speaker)
    share = summary.value("wait_time.long_enough_share", goal.speaker)
    if not chances or share is None:
        return ""
    waited = f"{goal.speaker} waited {review.settings.wait_enough_s:g} s or more"
    return f"{waited} in {chances * share:.0f} of {counted(chances, 'chance')} to wait."


def _exchanges(summary: Summary) -> str:
    if (count := summary.value("conversational_turns")) is None:
        return ""
    words = f"They had {counted(count, 'conversational turn')} (one speaks, another replies)"
    rate = summary.value("per_5_min.conversational_turns")
    is_long = rate and (summary.value("duration_s") or 0) > 300
    return f"{words}: {rate:.0f} in five minutes." if is_long else f"{words}."


def _responses(summary: Summary) -> str:
    parts: list[str] = []
    for name in summary.names:
        typical, count = (summary.value(f"responses.{key}", name) for key in ("median_s", "count"))
        if typical is not None and count:
            when = f"{abs(typical):.2f} s {'after' if typical >= 0 else 'before'}"
            words = when if parts else f"typically answered {when} the other had finished"
            basis = f" (from only {counted(count, 'response')})" * (count < _FEW_RESPONSES)
            parts.append(f"{name} {words}{basis}")
    return f"{listed(parts)}." if parts else ""


def _overlaps(summary: Summary) -> str:
    groups = "overlaps_between", "overlaps_within", "interruptions"
    between, within, interruptions = (summary.value(f"{group}.count") for group in groups)
    if between is None or within is None or interruptions is None or not between + within:
        return ""
    words = f"Someone began while another was speaking {_times(between + within)}"
    harmless = "brief words like “mm-hm”, or slightly early starts"
    if between + within <= interruptions:
        return f"{words}."
    if not interruptions:
        return f"{words}. None was an interruption: they were {harmless}."
    return f"{words}. Apart from {counted(interruptions, 'interruption')}, those were {harmless}."


def about(review: Review) -> list[str]:
    """The date, the length and the tags. Names of files and folders may be a client's."""
    summary, date = review.summary, review.stored.date
    extent = length(summary.value("duration_s") or 0)
    if review.start:
        extent += f", from {wording.clock(summary.start_s)} of the recording"
    tags = [f"{key}: {value}" for key, value in review.stored.details.tags.items()]
    corrected = [counted(len(summary.corrections), "correction")] * bool(summary.corrections)
    own = [] if review.for_client else corrected + tags
    return [wording.day(date) if date else "No date", extent, *own]


def note(review: Review) -> str:
    """A short note for the record, as plain text."""
    summary = review.summary
    lines = [f"Session with {listed(review.names)}. {'; '.join(about(review))}."]
    lines.append(" ".join([*[lede(review)] * (not review.for_client), *sentences(review)]))
    cards = [goal_card(goal) for goal in summary.goals]
    if review.for_client:
        lines += [f"- {card.title}: {card.figure}" for card in cards if card.is_known]
    elif cards:
        lines.append(goals_met(review) or "Goals:")
        lines += [f"- {card.line(card.cue not in summary.warnings)}" for card in cards]
    lines += [
        f"Phase {phase.name}, {length(phase.value('duration_s') or 0)}: {_shares(summary, phase)}"
        for phase in summary.phases
    ]
    lines += [f"Please note: {line}" for line in limits(review)]
    return "\n".join(map(printable, [*lines, CREDIT]))

"""Who spoke when, and the moments to stop at.

It is drawn once, in frames; the zoom and the printed rows show parts of that drawing.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from livedialog.arrays import Flags, Ints
from livedialog.engine.goals import describe
from livedialog.engine.summary import ClassResult
from livedialog.frames import spans_of, to_frames, to_seconds
from livedialog.review.session import Review
from livedialog.text import listed
from livedialog.turns.activity import EXCLUDED, Activity, overlaps, speaks, talkers, unknown
from livedialog.turns.events import TurnEvent
from livedialog.turns.record import Record
from livedialog.views.report.charts import time_step
from livedialog.views.wording import counted, length

if TYPE_CHECKING:
    from livedialog.session.state import State

Moment = tuple[float, str]  # its time, and what happened
Paths = list[tuple[str, str]]  # CSS classes and SVG outline
LANE = 10  # the height of a person's lane; its top is for their interruptions
_PRINTED_LANES = 14
_SPANS_A_PATH = 200  # browsers skip the paths that are out of sight
_LIVE_S = 120
_MOST_LISTED, _WORST_LISTED = 20, 5
_EVENTS = {
    "wait": "{other} waited {length}",
    "wait_unanswered": "{other} waited {length}, and got no reply",
    "barge_in_stopped": "{own} stopped after {length}",
    "barge_in_ignored": "{own} talked through it, for {length}",
    "interruption_won": "{own} interrupted {other}, and took over",
}


class Timeline(NamedTuple):
    """What track.html draws, of a stored session or of a live one."""

    names: Sequence[str]
    start_s: float
    end_s: float
    paths: Paths
    phases: list[tuple[str, float, float]]  # name, start and end
    stops: dict[str, Sequence[Moment]]  # what the reader can step through, by kind

    def printed_rows(self) -> list[tuple[float, float]]:
        length_s = self.end_s - self.start_s
        step = max(time_step(length_s, _PRINTED_LANES // len(self.names)), min(length_s, 60))
        return [(at, at + step) for at in np.arange(self.start_s, self.end_s - 0.005, step)]


def _bars(spans: Ints, top: float, tall: float, css: str) -> Paths:
    steps = [f"M{a} {top}H{b}v{tall}H{a}z" for a, b in spans.tolist()]
    firsts = range(0, len(steps), _SPANS_A_PATH)
    return [(f"area {css}", "".join(steps[n : n + _SPANS_A_PATH])) for n in firsts]


def _lanes(activity: Activity, together: Flags, first: int, end: int, speakers: int) -> Paths:
    paths, excluded = [], activity == EXCLUDED
    for speaker in range(speakers):
        top, talks = LANE * speaker + 3, speaks(activity, speaker)
        unheard = unknown(activity, speaker) & ~excluded
        paths += _bars(np.array([[first, end]]), top, 6.5, "lane")
        paths += _bars(spans_of(talks) + first, top, 6.5, f"person{speaker}")
        paths += _bars(spans_of(talks & together) + first, top + 4.5, 2, "overlap")
        paths += _bars(spans_of(unheard) + first, top, 6.5, "missing")
    return paths + _bars(spans_of(excluded) + first, 0, LANE * speakers, "excluded")


def of_session(review: Review, correcting: bool = False) -> Timeline:
    """For `correcting`, the best guess at who spoke is drawn, however unsure it is."""
    activity, names, first = review.activity, review.names, review.start
    if review.summary.obstacle("talk_s") and not correcting:
        activity, names = activity.clip(max=1), ("Someone",)
    together = overlaps(activity) & (not review.summary.obstacle("overlap_s"))
    paths = _lanes(activity, together, first, review.end, len(names))
    interruptions = review.events("interruptions.count")
    dots = (f"M{each.start} {LANE * each.speaker + 1.6:g}h.01" for each in interruptions)
    paths.append(("curve dots interruption", "".join(dots)))
    doubtful = [[*map(to_frames, span)] for span in review.stored.doubtful()] if correcting else []
    paths += _bars(np.array(doubtful), 0, LANE * len(names), "doubtful")

    def overlap(start: int, end: int) -> Moment:
        people = listed([names[each] for each in talkers(int(activity[start]))])
        return to_seconds(first + start), f"{people} at once, for {length(to_seconds(end - start))}"

    stops = {
        "interruption": [_told(review, e, "{own} interrupted {other}") for e in interruptions],
        "overlap": [overlap(*span) for span in spans_of(together).tolist()],
        **_noted(review),
    }
    phases = [(each.name, each.start_s, each.end_s) for each in review.summary.phases]
    span = to_seconds(first), to_seconds(review.end)
    return Timeline(names, *span, paths, phases, {k: v for k, v in stops.items() if v})


def latest(state: "State") -> Timeline:
    """The last minutes of a running session."""
    activity, start_s = state.activity, max(state.now_s - _LIVE_S, 0)
    first, end_s = state.labelled - len(activity), start_s + _LIVE_S
    paths = _lanes(activity, overlaps(activity), first, to_frames(end_s), len(state.names))
    ends = [*(start for _, start in state.phases), end_s][1:]
    phases = [(*phase, end) for phase, end in zip(state.phases, ends, strict=True)]
    return Timeline(state.names, start_s, end_s, paths, phases, {"marker": state.markers})


def _told(review: Review, event: TurnEvent, words: str = "") -> Moment:
    """In these words, if its kind has none of its own."""
    own, other = review.names[event.speaker], review.names[event.counterpart or 0]
    told = _EVENTS.get(event.kind, words)
    lasted = length(to_seconds(event.length))
    return to_seconds(event.start), told.format(own=own, other=other, length=lasted)


def _noted(review: Review) -> dict[str, list[Moment]]:
    """What the models and the practitioner noted. A client sees none of it."""
    if review.for_client:
        return {}
    alerts = [] if isinstance(review.source, Record) else review.source.alert_changes()
    return {
        "episode": sorted(each for result in review.summary.classes for each in episodes(result)),
        "marker": [
            (to_seconds(frame), f"Marker {number}" + f": {note}" * bool(note))
            for number, (frame, note) in enumerate(review.record.markers, 1)
        ],
        "alert": [(e.time_s, f"Alert: {describe(e.alert, e.speaker)}") for e in alerts if e.raised],
    }


def episodes(result: ClassResult) -> list[Moment]:
    return [
        (each.start_s, f"Sounds like {each.label}, for {length(each.end_s - each.start_s)}")
        for each in result.episodes
    ]


def worst(review: Review, measure: str, speaker: str) -> list[Moment]:
    """The longest waits that a speaker, such as a voice agent, caused; or the slowest stops."""
    events = review.longest(measure, review.names.index(speaker))
    return [_told(review, each) for each in events[:_WORST_LISTED]]


def worth_a_listen(review: Review) -> list[Moment]:
    """Each person's extremes, and the first episodes, markers and alerts, in order of time."""
    found, waiter = [], getattr(review.goal_on("wait_time"), "speaker", None)
    for speaker, name in enumerate(review.names):
        extremes = {"{own}'s longest turn": review.longest("longest_monologue_s", speaker)}
        gaps = review.longest("gaps.count", speaker)
        if waiter not in (None, name):
            ended = [gap for gap in gaps if review.names[gap.counterpart or 0] == waiter]
            extremes["{other}'s longest wait that {own} ended"] = ended
        elif len(review.names) == 2 and not review.goal_on("waits"):  # which have their own list
            extremes["The longest gap before {own} spoke"] = gaps
        found += [_told(review, e[0], words + ": {length}") for words, e in extremes.items() if e]
    for noun, moments in _noted(review).items():
        found += moments[:_MOST_LISTED]
        if rest := moments[_MOST_LISTED:]:
            found.append((rest[0][0], f"From here, {counted(len(rest), f'more {noun}')}"))
    return sorted(found)

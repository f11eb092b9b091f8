"""Half-minutes of rated debates and of friendly talk, and synthetic variations of the debates."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from livedialog.arrays import Ints
from livedialog.frames import FRAMES_PER_SECOND, MAX_SPEAKERS, merge_spans, no_spans, spans_of
from livedialog.models.conflict import WINDOW_S
from livedialog.turns.activity import letters, speaks
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.timings import Timings
from recipes.corpora import dialogs, random_pieces

DEBATES = "sspnet_conflict"
FRIENDLY = (
    *("switchboard", "maptask", "callfriend", "duel", "kiparla", "spot_the_difference"),
    *("pentocv", "childes_en", "childes_nl", "primock57", "ami"),
)
PAUSED, ONSET = "paused", "onset"
_CALM = ("switchboard", "maptask", "kiparla")
CLEAR = 3  # a rating beyond this is a clear case
FRAMES = WINDOW_S * FRAMES_PER_SECOND
_FRIENDLY_CLIPS = 1000  # of each corpus
_LONGEST_PAUSE = 150


@dataclass(frozen=True, eq=False)
class Clip:
    timings: Timings
    source: str  # a corpus, or the kind of variation
    debate: str = ""
    rating: float = np.nan  # from -10 to 10
    lead_in: str = ""  # of an onset: the corpus of the calm talk before it


def debates(data: Path) -> list[Clip]:
    return [
        Clip(timings, DEBATES, row["group"], float(row["conflict"]))
        for timings, row in dialogs(data, DEBATES)
    ]


def training_clips(data: Path) -> list[Clip]:
    random, rated = np.random.default_rng(0), debates(data)
    clips = rated + [with_pauses(clip, data, random) for clip in rated * 2]
    for corpus in FRIENDLY:
        whole = [timings for timings, _ in dialogs(data, corpus)]
        clips += [Clip(t, corpus) for t in random_pieces(whole, FRAMES, _FRIENDLY_CLIPS, random)]
    calm = [clip for clip in clips if clip.source in _CALM and clip.timings.frames == FRAMES]
    heated = [clip for clip in clips[: 2 * len(rated)] if clip.rating > 0]
    return clips + [onset(clip, calm[random.integers(len(calm))], random) for clip in heated]


def onset(clip: Clip, calm: Clip, random: Generator) -> Clip:
    """Calm talk, and then the clip for the last 15 to 24 s."""
    start = random.integers(FRAMES // 5, FRAMES // 2)
    activity = np.append(calm.timings.activity(0, start), clip.timings.activity(start))
    timings = Timings.from_activity(clip.timings.name, letters(MAX_SPEAKERS), activity)
    return replace(clip, timings=timings, source=ONSET, lead_in=calm.source)


def with_pauses(clip: Clip, data: Path, random: Generator) -> Clip:
    """The debates are marked in turns. This cuts each into phrases and pauses from Switchboard."""
    rhythm, spurts = _phrases_and_pauses(data), []
    for turns in clip.timings.spurts:
        phrases = [no_spans()]
        for start, end in turns:
            edges = start + random.choice(rhythm, (end - start) // 30 + 2).cumsum()
            spans = np.append(start, edges[:-1]).reshape(-1, 2)
            phrases.append(spans[spans[:, 0] < max(end - 30, start + 1)])
            phrases[-1][-1, 1] = end
        spurts.append(merge_spans(np.concatenate(phrases)))
    return replace(clip, timings=replace(clip.timings, spurts=tuple(spurts)), source=PAUSED)


@cache
def _phrases_and_pauses(data: Path) -> Ints:
    """Rows of a phrase's frames and those of the pause after it, within one person's turn."""
    rows = []
    for timings, _ in dialogs(data, "switchboard")[:200]:
        activity = TimingRules().apply(timings.activity(), 2)
        talk_so_far = np.append(0, np.cumsum(activity > 0))
        for speaker in range(2):
            starts, ends = spans_of(speaks(activity, speaker)).T
            pause = starts[1:] - ends[:-1]
            own = (talk_so_far[starts[1:]] == talk_so_far[ends[:-1]]) & (pause < _LONGEST_PAUSE)
            rows.append(np.column_stack(((ends - starts)[:-1], pause))[own])
    return np.concatenate(rows)

"""The statistics under `train --method patterns`: histograms of timing patterns.

A row of statistics holds, for each speaker, a histogram of durations for each pattern and the
seconds of talk alone; then the pair's seconds of overlap and of silence, and its count of changes.
A pattern is found at a start or stop of speech, in the recent history of both people:

                    2     1    0      ages of the person's earlier changes
person   ...........######.....#####|....
partner  ....#####.......###........|....
                 2       1  0             ages of the partner's
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.scorer import count_table
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.periods import Periods

_DEPTH = 3
_SPEAKERS = np.array([[0], [1]])
_BACK = np.arange(_DEPTH)[:, None]


class Changes(NamedTuple):
    frame: Ints
    speaker: Ints
    starts: Flags
    partner_talks: Flags
    own: Ints  # (depth, changes), in frames; no age reaches across a missing span
    partner: Ints


class ChangeFinder:
    def __init__(self) -> None:
        self._state = np.array([MISSING], np.int16)
        self._heard_since = 0
        self._edges = np.zeros((2, _DEPTH), np.int64)

    def push(self, start: Ints, state: Activity) -> Changes:
        """The changes that opened some periods, which follow those pushed before."""
        state = np.concatenate((self._state, state))
        heard = state != MISSING
        talks = (state >> _SPEAKERS & 1).astype(bool) & heard
        changed = talks[:, 1:] != talks[:, :-1]
        heard_since = np.maximum.accumulate(np.where(heard[:-1], self._heard_since, start))
        latest = changed.cumsum(axis=1) + (_DEPTH - 1)
        edges = np.concatenate((self._edges, np.zeros(changed.shape, np.int64)), axis=1)
        who, when = changed.nonzero()
        edges[who, latest[who, when]] = start[when]
        if len(start):
            self._state, self._heard_since = state[-1:], heard_since[-1]
            self._edges = edges[_SPEAKERS, latest[:, -1:] - _BACK[::-1, 0]]

        who, when = (changed & heard[1:] & heard[:-1]).nonzero()
        other, frame = 1 - who, start[when]
        # In the same frame, the partner's stop comes first and the partner's start last.
        was, now = talks[other, when], talks[other, when + 1]
        since = heard_since[when]
        own = edges[who, latest[who, when] - 1 - _BACK]
        partner = edges[other, latest[other, when] - (now & ~was) - _BACK]
        return Changes(
            frame,
            who,
            talks[who, when + 1],
            was & now,
            frame - np.maximum(own, since),
            frame - np.maximum(partner, since),
        )


class Pattern(NamedTuple):
    """Plain words for a pattern's short and long cases, if it has any."""

    topic: str = ""
    short: str = ""
    long: str = ""
    first_long_bin: int = 3


BINS = 8  # centred on 0.1, 0.2, 0.4, ... 12.8 s; a duration is shared between its two neighbours
_FIRST_BIN = 10  # frames
_BRIEF, _LENGTHY = 60, 150  # frames
_SPURTS = Pattern("speech", "short phrases", "long phrases", 4)

# In the order of _occurrences.
PATTERNS = (
    Pattern("pauses", "short pauses", "long pauses"),
    Pattern("responses", "quick responses", "slow responses"),
    Pattern("overlap", "starts at the same time", "overlapping starts"),
    Pattern("overlap", "overlapping remarks", "long overlapping remarks"),
    Pattern("overlap", "short overlaps", "long overlaps", 2),
    _SPURTS,
    Pattern("speech", "short replies", "long replies"),
    _SPURTS,
    Pattern("responses", "short turns", "long turns", 6),
    *[Pattern()] * 12,
)

SIDE = len(PATTERNS) * BINS + 1  # a speaker's share of a row; the last cell is talk alone
OVERLAP, SILENCE, CHANGES = range(2 * SIDE, 2 * SIDE + 3)
WIDTH = 2 * SIDE + 3
_TALK_CELLS = np.array([SILENCE, SIDE - 1, 2 * SIDE - 1, OVERLAP])  # by joint state
_ENOUGH_CELLS = np.append(_TALK_CELLS, CHANGES)
_IS_TALK = np.isin(np.arange(WIDTH), _TALK_CELLS) * 1.0
_LEAN = np.array([[3.0, 1], [-3, 1]])  # from talk alone: its difference, and its sum
# From _ENOUGH_CELLS: each one's talk, the seconds of evidence, and the changes.
_AMOUNTS = np.array([[0, 1, 0, 1, 0], [0, 0, 1, 1, 0], [1, 1, 1, 1, 0], [0, 0, 0, 0, 1.0]]).T

# A silence counts once it has ended, and only this far, so that dead air moves no score.
_LONGEST_SILENCE = 4 * FRAMES_PER_SECOND
_LONGEST_TALK = 20 * FRAMES_PER_SECOND
_MARGIN = 1e-3  # under a frame: rounding in the sums must not decide
_LEAST_AMOUNTS = np.array([0.01, 0.01, 4, 4]) - _MARGIN
_MONOLOGUE_S = 10
_ALWAYS_RECENT_S = 30
_HALF_SHRINKAGE_S = 15


def recent_s(window_s: int) -> int:
    """The seconds at a window's end that count in full."""
    return min(window_s, max(window_s // 2, _ALWAYS_RECENT_S))


def by_recency(window: Floats, recent: Floats) -> Floats:
    """The older part of a window counts half, so that the score follows a change sooner."""
    return (window + recent) / 2


def _occurrences(changes: Changes) -> tuple[tuple[Flags, Ints], ...]:
    """For each pattern: the changes at which it occurs, and its duration there."""
    own, partner = changes.own, changes.partner
    ended, earlier = own[0], own[1] - own[0]  # the run that ends here, and the one before it
    partner_earlier = partner[1] - partner[0]
    stops, over, alone = ~changes.starts, changes.partner_talks, ~changes.partner_talks
    unbroken = ended <= partner[0]  # the partner changed nothing during the run
    pause = changes.starts & alone & unbroken
    gap = changes.starts & alone & ~unbroken
    cut_in = changes.starts & over
    yields = stops & over & ~unbroken
    solo = stops & alone & unbroken
    reply = solo & (own[1] > partner[0])
    crossed = stops & alone & ~unbroken
    return (
        (pause, ended),
        (gap, partner[0]),
        (cut_in, partner[0]),
        (stops & over & unbroken, ended),
        (yields, partner[0]),
        (solo & ~reply, ended),
        (reply, ended),
        (crossed, ended),
        (gap | cut_in, ended),
        # What led up to these, and what came of them.
        (yields, ended),
        (crossed, partner[0]),
        (pause, earlier),
        (gap, partner_earlier),
        (gap | cut_in, earlier),
        (gap & (partner_earlier < _BRIEF), partner[0]),
        (pause & (earlier < _BRIEF), ended),
        (reply & (ended < _BRIEF), partner[0] - ended),
        (stops & (ended < _BRIEF), earlier),
        (stops & (ended > _LENGTHY), earlier),
        (gap & (ended <= partner[2]) & (partner_earlier < _BRIEF), ended),
        (gap & (ended > partner[2]), ended),
    )


def count_patterns(
    changes: Changes, periods: Periods, row_of: Callable[[Ints], Ints], rows: int
) -> Floats:
    """Rows of statistics. A change counts in the row of its frame, a period in that of its end."""
    occurs, durations = (np.array(part) for part in zip(*_occurrences(changes), strict=True))
    pattern, change = occurs.nonzero()
    position = np.log2(np.maximum(durations[pattern, change], _FIRST_BIN) / _FIRST_BIN)
    lower = np.minimum(position.astype(int), BINS - 2)
    upper_share = np.minimum(position - lower, 1)
    cell = changes.speaker[change] * SIDE + pattern * BINS + lower
    silence = np.minimum(np.minimum(changes.own[0], changes.partner[0]), _LONGEST_SILENCE)
    silence_s = silence * (changes.starts & ~changes.partner_talks) / FRAMES_PER_SECOND
    row, (talk_cell, talk_s) = row_of(changes.frame), talk_time(periods.state, periods.length)
    zeros, own_row = 0 * row, row[change]
    cells = (cell, cell + 1, zeros + SILENCE, zeros + CHANGES, talk_cell)
    amounts = (1 - upper_share, upper_share, silence_s, zeros + 1, talk_s)
    row = np.concatenate((own_row, own_row, row, row, row_of(periods.end)))
    return count_table(row * WIDTH + np.concatenate(cells), (rows, WIDTH), np.concatenate(amounts))


def talk_time(state: Activity, length: Ints) -> tuple[Ints, Floats]:
    """The cell to which each period adds seconds of talk, and how many."""
    return _TALK_CELLS[state], (state > 0) * np.minimum(length, _LONGEST_TALK) / FRAMES_PER_SECOND


def evidence_s(statistics: Floats) -> Floats:
    """Seconds of conversation, without dead air."""
    return statistics @ _IS_TALK


def shrinkage(evidence_s: Floats) -> Floats:
    """Rates over a few seconds are mostly noise, so they are shrunk towards the usual."""
    return (evidence_s / (evidence_s + _HALF_SHRINKAGE_S))[:, None]


def is_enough(window: Floats, recent: Floats) -> Flags:
    """Whether both spoke, enough happened, and lately it is no monologue."""
    window, recent = window[:, _ENOUGH_CELLS], recent[:, _ENOUGH_CELLS]
    first, second = (recent @ _AMOUNTS[:, :2]).T
    both_spoke = np.minimum(first, second) >= _MARGIN
    plenty = np.logical_and.reduce(window @ _AMOUNTS > _LEAST_AMOUNTS, 1)
    return np.asarray(plenty & (both_spoke | (first + second <= _MONOLOGUE_S - _MARGIN)))


def swapped(statistics: Floats) -> Floats:
    """The statistics of the same conversation with the channels swapped."""
    sides = (statistics[:, SIDE : 2 * SIDE], statistics[:, :SIDE], statistics[:, 2 * SIDE :])
    return np.concatenate(sides, axis=1)


def feature_count(ordered: bool) -> int:
    return (2 + ordered) * SIDE + 3


def feature_emphasis(ordered: bool) -> Floats:
    """The finer features are many and noisy, so they need more data to earn the same weight."""
    side = np.append(np.repeat([1 if pattern.topic else 0.5 for pattern in PATTERNS], BINS), 2)
    return np.concatenate((side, side / 2, *[side] * ordered, [1, 2, 2]))


def features(statistics: Floats, ordered: bool) -> Floats:
    """Square roots of rates a minute, which have about the same noise at any rate.

    First the pair's sum; then how the one who talks more differs from the other, which no swap of
    channels changes; for ordered roles, how the first differs from the second; last, how regular
    the durations are, overlap and silence.
    """
    first, second = statistics[:, :SIDE], statistics[:, SIDE : 2 * SIDE]
    per_minute = 60 / (evidence_s(statistics)[:, None] + 2)
    roots = statistics[:, :CHANGES] * per_minute
    talk = roots[:, SIDE - 1 :: SIDE] @ _LEAN
    lean = np.tanh(talk[:, :1] / (talk[:, 1:] + roots[:, OVERLAP, None] + 1))
    roots += 0.5
    np.sqrt(roots, out=roots)
    difference = roots[:, :SIDE] - roots[:, SIDE : 2 * SIDE]
    both = first + second
    # About the chance that two occurrences fall in the same bin, which clockwork makes high.
    counts = both[:, :-1]
    alike = np.vecdot(counts, counts) - (total := np.add.reduce(counts, 1)) / 2
    regularity = (100 * alike / (total + 10) ** 2)[:, None]
    both *= per_minute
    both += 0.5
    sides = (np.sqrt(both, out=both), difference * lean, *[difference] * ordered)
    return np.concatenate((*sides, regularity, roots[:, 2 * SIDE :]), axis=1)

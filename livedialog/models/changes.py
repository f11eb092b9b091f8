"""Each start and stop of speech, with the recent history of both people.

                    2     1    0      ages of the person's earlier changes
person   ...........######.....#####|....
partner  ....#####.......###........|....
                 2       1  0             ages of the partner's
"""

from typing import NamedTuple

import numpy as np

from livedialog.arrays import Flags, Ints
from livedialog.turns.activity import MISSING, Activity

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

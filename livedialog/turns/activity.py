"""Who speaks in each 10 ms frame.

Activity holds one joint state a frame: bit c is set while speaker c talks.

    A      ####....##??..
    B      ...###....??##
    state  1113220011--22      - is MISSING
"""

from functools import cache
from string import ascii_uppercase

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Flags
from livedialog.frames import MAX_CORPUS_SPEAKERS as MAX_CORPUS_SPEAKERS
from livedialog.frames import MAX_SPEAKERS as MAX_SPEAKERS

MISSING = -1
SILENCE = 0

Activity = NDArray[np.int16]

NO_ACTIVITY: Activity = np.zeros(0, np.int16)


def speaks(activity: Activity, speaker: int) -> Flags:
    """Where one speaker is known to talk."""
    # The sign bit rules out MISSING, whose bits are all set.
    flags: Flags = activity & np.int16(-0x8000 | 1 << speaker) == 1 << speaker
    return flags


def overlaps(activity: Activity) -> Flags:
    """Where two or more speakers talk."""
    flags: Flags = (activity > 0) & (activity & activity - 1 != 0)
    return flags


@cache
def talkers(state: int) -> tuple[int, ...]:
    """Who talks in a joint state."""
    return tuple(speaker for speaker in range(state.bit_length()) if max(state, 0) >> speaker & 1)


def letters(speakers: int) -> tuple[str, ...]:
    """The names of people whom nobody has named: A, B, C, ..."""
    return tuple(ascii_uppercase[:speakers])


def reorder(activity: Activity, speakers: tuple[int, ...]) -> Activity:
    """The activity of the given speakers alone, in the given order."""
    picked = np.zeros_like(activity)
    for position, speaker in enumerate(speakers):
        picked |= (activity >> speaker & 1) << position
    picked[activity == MISSING] = MISSING
    return picked

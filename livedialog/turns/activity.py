"""Who speaks in each 10 ms frame.

Activity holds one joint state a frame: bit c is set while speaker c talks.

    A      ####....##??..
    B      ...###....??##
    state  1113220011--22      - is MISSING
"""

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Flags

MISSING = -1
SILENCE = 0
MAX_SPEAKERS = 6  # in a session
MAX_CORPUS_SPEAKERS = 15  # what the bits of a joint state can hold

Activity = NDArray[np.int16]

NO_ACTIVITY: Activity = np.zeros(0, np.int16)


def speaks(activity: Activity, speaker: int) -> Flags:
    """Where one speaker is known to talk."""
    # The sign bit rules out MISSING, whose bits are all set.
    flags: Flags = activity & np.int16(-0x8000 | 1 << speaker) == 1 << speaker
    return flags


def reorder(activity: Activity, speakers: tuple[int, ...]) -> Activity:
    """The activity of the given speakers alone, in the given order."""
    picked = np.zeros_like(activity)
    for position, speaker in enumerate(speakers):
        picked |= (activity >> speaker & 1) << position
    picked[activity == MISSING] = MISSING
    return picked

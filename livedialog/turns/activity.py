"""Who speaks in each 10 ms frame.

Activity holds one joint state a frame: bit c is set while speaker c talks. A state is negative
while anybody is unknown, and bit 8 + c then says that speaker c is. In MISSING, everybody is.

    A      ####....##??..##
    B      ...###....??##??
    state  1113220011--22xx      - is MISSING; x is negative, and holds that A talks
"""

from functools import cache
from string import ascii_uppercase

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Flags
from livedialog.frames import MAX_SPEAKERS

MISSING = -1
EXCLUDED = -2  # like MISSING, but somebody chose to leave it out, so it puts nothing in doubt
SILENCE = 0

Activity = NDArray[np.int16]

NO_ACTIVITY: Activity = np.zeros(0, np.int16)
_SIGN, _UNKNOWN_SHIFT, _SPEECH_BITS = -0x8000, 8, 0xFF


def _unknown_bit(speaker: int) -> int:
    # People past a session's limit occur only in corpora, where all are unknown together.
    return 1 << _UNKNOWN_SHIFT + min(speaker, MAX_SPEAKERS)


def known_speech(activity: Activity) -> Activity:
    """The bits of those who are known to talk; whoever is unknown counts as silent."""
    partly = activity & ~(activity >> _UNKNOWN_SHIFT) & np.int16(_SPEECH_BITS)
    return np.where(activity < 0, partly, activity)


def jointly(activity: Activity) -> Activity:
    """MISSING wherever anybody is unknown, for whatever needs all speakers at once."""
    return np.where(activity < 0, np.int16(MISSING), activity)


def partly_unknown(activity: Activity) -> Flags:
    """Where some people are unknown, and others are not."""
    return activity < EXCLUDED


def speaks(activity: Activity, speaker: int) -> Flags:
    """Where one speaker is known to talk."""
    flags: Flags = (activity & np.int16(1 << speaker) != 0) & ~unknown(activity, speaker)
    return flags


def unknown(activity: Activity, speaker: int) -> Flags:
    """Where it is not known whether one speaker talks."""
    bits = np.int16(_SIGN | _unknown_bit(speaker))
    flags: Flags = activity & bits == bits
    return flags


def mark_unknown(activity: Activity, speaker: int, where: Flags | slice, speakers: int) -> None:
    """Make one of `speakers` people unknown in these frames, in place."""
    before = activity[where]
    states = before & np.int16(~(1 << speaker)) | np.int16(_SIGN | _unknown_bit(speaker))
    everybody = np.int16((1 << speakers) - 1 << _UNKNOWN_SHIFT)
    states[states & everybody == everybody] = MISSING
    activity[where] = np.where(before == EXCLUDED, before, states)


def overlaps(activity: Activity) -> Flags:
    """Where two or more speakers are known to talk."""
    speech = known_speech(activity)
    flags: Flags = speech & speech - 1 != 0
    return flags


@cache
def talkers(state: int) -> tuple[int, ...]:
    """Who is known to talk in a joint state."""
    speech = int(known_speech(np.array([state], np.int16))[0])
    return tuple(speaker for speaker in range(speech.bit_length()) if speech >> speaker & 1)


@cache
def unknowns(state: int, speakers: int) -> tuple[int, ...]:
    """Who is unknown in a joint state."""
    return tuple(each for each in range(speakers) if state < 0 and state & _unknown_bit(each))


def is_loss(state: int) -> bool:
    """Whether somebody is unknown in a joint state, and not by choice."""
    return 0 > state != EXCLUDED


def is_followed(state: int, speakers: int) -> bool:
    """Whether turns can be followed in a joint state, which takes two known people."""
    return state >= 0 or speakers - len(unknowns(state, speakers)) >= 2


def letters(speakers: int) -> tuple[str, ...]:
    """The names of people whom nobody has named: A, B, C, ..."""
    return tuple(ascii_uppercase[:speakers])


def reorder(activity: Activity, speakers: tuple[int, ...]) -> Activity:
    """The activity of the given speakers alone, in the given order."""
    picked = np.zeros_like(activity)
    for position, speaker in enumerate(speakers):
        picked |= (activity >> speaker & 1) << position
    if len(speakers) <= MAX_SPEAKERS and partly_unknown(activity).any():
        for position, speaker in enumerate(speakers):
            mark_unknown(picked, position, unknown(activity, speaker), len(speakers))
    return np.where((activity == MISSING) | (activity == EXCLUDED), activity, picked)

"""What one microphone cannot show, and the signs that the speakers are not two distinct voices."""

from itertools import combinations

import numpy as np

from livedialog.findings import Aspect, Finding
from livedialog.speech.diarizer.pieces import Pieces
from livedialog.speech.diarizer.voices import Grouping, split, unit

ONE_MICROPHONE = Finding(
    "one_microphone",
    "One microphone loses much of the speech that overlaps",
    "measuring overlaps, backchannels and interruptions needs a microphone each",
    voids=(Aspect.OVERLAP,),
)
ONE_VOICE = Finding(
    "one_voice",
    "Only one voice was heard, so all speech is one person's",
    "if two people spoke, use a microphone each",
)
ALIKE = Finding(
    "voices_alike",
    "The voices cannot be told apart",
    "move the microphone closer to both people, or use a microphone each",
    voids=(Aspect.SPEAKERS,),
)
THIRD_VOICE = Finding(
    "third_voice",
    "There seems to be a third voice, and one microphone can tell only two people apart",
    "use a microphone each",
    voids=(Aspect.SPEAKERS,),
)
HINTS_DISAGREE = Finding(
    "names_unclear",
    "The moments given for the people do not match the voices, so who is who is not known",
    "name a moment in which each speaks alone",
    voids=(Aspect.SPEAKERS,),
)

TOO_ALIKE = 0.85
_THIRD_LIKENESS = 0.55
_THIRD_FRAMES, _THIRD_SHARE = 600, 0.08


def third_likeness(stretches: Pieces, grouping: Grouping) -> float:
    """Split either group in two: the greatest likeness among the three, where that is least."""
    found = [np.inf]
    least = max(_THIRD_FRAMES, _THIRD_SHARE * grouping.frames.sum())
    for group in np.flatnonzero(grouping.frames > 2 * least):
        members = stretches[grouping.groups == group]
        members["enrolled"] = False
        voices = np.vstack((split(members).voices, grouping.voices[1 - group]))
        groups = (unit(stretches["vector"]) @ voices.T).argmax(axis=1)
        if np.bincount(groups, stretches["frames"], 3).min() > least:
            pairs = [(np.isin(groups, pair), pair[1]) for pair in combinations(range(3), 2)]
            found.append(
                max(
                    Grouping.of(stretches[two], 1 * (groups[two] == b)).likeness for two, b in pairs
                )
            )
    return min(found)


def doubt(stretches: Pieces, grouping: Grouping, two: bool) -> Finding | None:
    """Why the speech cannot be shared out between the two groups, or all given to one."""
    if not two:
        return None
    if third_likeness(stretches, grouping) < _THIRD_LIKENESS:
        return THIRD_VOICE
    return ALIKE if TOO_ALIKE < grouping.likeness < np.inf else None

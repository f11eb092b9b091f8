"""How found speakers compare with the true ones, with no collar and overlap scored."""

import numpy as np

from livedialog.frames import to_frames
from livedialog.turns.activity import reorder, speaks


def lanes(activity):
    return np.array([speaks(activity, speaker) for speaker in range(2)])


def error_frames(truth, found):
    """Missed speech, false speech, speech given to the wrong person, and all true speech."""
    true, said = lanes(truth), lanes(found)
    more, right = said.sum(axis=0) - true.sum(axis=0), (true & said).sum()
    missed = -more[more < 0].sum()
    return np.array([missed, more[more > 0].sum(), true.sum() - missed - right, true.sum()])


def matched(truth, found):
    """`found` with its two speakers in the order that fits the truth better."""
    return min(found, reorder(found, (1, 0)), key=lambda each: error_frames(truth, each)[2])


def as_two(truth, turns):
    """A peer's turns as activity. If it found more than two, each is who they most often were."""
    found = np.zeros((max((turn[2] for turn in turns), default=0) + 1, len(truth)), bool)
    for start, end, speaker in turns:
        found[speaker, to_frames(start) : to_frames(end)] = True
    people = (1 * found @ lanes(truth).T).argmax(axis=1) if len(found) > 2 else range(len(found))
    return np.bitwise_or.reduce(found << np.c_[people]).astype(np.int16)


def talk_share(activity):
    talk = lanes(activity).sum(axis=1)
    return talk[0] / max(talk.sum(), 1)


def speaker_changes(activity):
    """How often the one who speaks alone is not the one who last did."""
    return np.count_nonzero(np.diff(activity[(activity == 1) | (activity == 2)]))


def summary(truths, founds):
    """Percentages: the error is pooled over all speech, and the others are means over files."""
    pairs = list(zip(truths, founds, strict=True))
    missed, false, confused, speech = np.sum([error_frames(*pair) for pair in pairs], axis=0)
    changes = np.array([[speaker_changes(each) for each in pair] for pair in pairs])
    return {
        "error": 100 * (missed + false + confused) / speech,
        "missed": 100 * missed / speech,
        "false": 100 * false / speech,
        "confused": 100 * confused / speech,
        "share": 100 * np.mean([abs(talk_share(a) - talk_share(b)) for a, b in pairs]),
        "changes": 100 * np.mean(np.abs(np.diff(changes)) / changes[:, :1].clip(1)),
    }

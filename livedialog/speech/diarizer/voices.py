"""Finds one or two voices among pieces of speech, and says whose each piece is.

A voice is a unit vector of the encoder. Voices are kept in memory for a session, and nowhere else.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.speech.diarizer.pieces import NOBODY, Pieces

_SCATTER = 20.0
LEAST_FRAMES = 60
ONE_VOICE = 0.73
SHARPNESS = 0.55
_ROUNDS = 6


def unit(vectors: Floats) -> Floats:
    found: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
    return found


@dataclass(frozen=True, eq=False)
class Grouping:
    """Stretches in two groups, which may or may not be two people."""

    groups: Ints  # 0 or 1 for each stretch
    voices: Floats  # (2, DIMENSIONS)
    frames: Floats  # of each group
    fit: float  # greater when the groups are tighter

    @classmethod
    def of(cls, stretches: Pieces, groups: Ints) -> "Grouping":
        members = np.eye(2)[groups].T * stretches["frames"]
        sums = members @ unit(stretches["vector"])
        return cls(groups, unit(sums), members.sum(axis=1), np.linalg.norm(sums, axis=1).sum())

    @property
    def likeness(self) -> float:
        """The cosine between the voices, raised by as much as so little speech lowers it."""
        if self.frames.min() < LEAST_FRAMES:
            return np.inf
        return float(self.voices[0] @ self.voices[1] + (_SCATTER / self.frames).sum())

    def swapped(self) -> "Grouping":
        return Grouping(1 - self.groups, self.voices[::-1], self.frames[::-1], self.fit)


def settled(stretches: Pieces, groups: Ints) -> Grouping:
    """Spherical k-means from the given groups. What was enrolled stays with its speaker."""
    directions = unit(stretches["vector"])
    for _ in range(_ROUNDS):
        groups = np.where(stretches["enrolled"], stretches["speaker"], groups)
        grouping = Grouping.of(stretches, groups)
        nearest = (directions @ grouping.voices.T).argmax(axis=1)
        if ((nearest == groups) | stretches["enrolled"]).all():
            break
        groups = nearest
    return grouping


def split(stretches: Pieces) -> Grouping:
    """The best two groups, from several starts. They keep the speakers given so far, if any."""
    directions, frames, given = unit(stretches["vector"]), stretches["frames"], stretches["speaker"]
    centred = directions - np.average(directions, 0, frames)
    axes = np.linalg.eigh(centred.T * frames @ centred)[1][:, -2:]
    odd_one = centred[((centred**2).sum(axis=1) * frames.clip(0, 100)).argmax()]
    starts = [*(centred @ axes > 0).T, centred @ odd_one > odd_one @ odd_one / 2]
    # An enrolled voice counts for more than any guess.
    votes = np.where(given == NOBODY, 0, 2 * given - 1) * frames * (1 + 1e3 * stretches["enrolled"])
    starts = [start ^ (votes @ (2 * start - 1) < 0) for start in starts] + [given == 1]
    best = max((settled(stretches, s.astype(np.int64)) for s in starts), key=lambda g: g.fit)
    return best.swapped() if votes @ (2 * best.groups - 1) < 0 else best


def second_speaks(pieces: Pieces, voices: Floats, before: float = 0.5) -> Floats:
    """For each piece, the probability that it is the second voice's and not the first's.

    A hidden Markov model: the segmentation says how likely a change of voice is between pieces,
    and the encoder which voice a piece is nearer to. `before` is that of the piece before these.
    """
    axis = unit(voices[1] - voices[0])
    odds = np.exp((SHARPNESS * pieces["frames"] * (unit(pieces["vector"]) @ axis)).clip(-12, 12))

    def weighed(p: float, ratio: float) -> float:
        return p * ratio / (p * ratio + 1 - p)

    def moved(p: float, stay: float) -> float:
        return p * stay + (1 - p) * (1 - stay)

    steps = list(zip(odds.tolist(), pieces["stay"].tolist(), strict=True))
    forward = accumulate(steps, lambda p, s: weighed(moved(p, s[1]), s[0]), initial=before)
    backward = accumulate(steps[::-1], lambda p, s: moved(weighed(p, s[0]), s[1]), initial=0.5)
    so_far, to_come = np.array(list(forward)[1:]), np.array(list(backward)[-2::-1])
    found: Floats = so_far * to_come / (so_far * to_come + (1 - so_far) * (1 - to_come))
    return found

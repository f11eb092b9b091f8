"""Finds the voices among pieces of speech, and says whose each piece is.

The stretches are put in more groups than there can be people, and the groups are merged, two at a
time, down to one. Each step is one account of who speaks, with a probability. Voices are vectors
of the encoder. They are kept in memory for a session, and nowhere else.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.diarization.pieces import LINK_LAGS, MOST_PEOPLE, NOBODY, Pieces


class Parameters(NamedTuple):
    stretch_frames: int = 120  # after which a stretch takes no more pieces
    sure_stay: float = 0.7  # a piece that is less sure to have the last one's voice starts one
    noise_frames: int = 30  # a stretch this long says as much of its words as of its voice
    plenty_frames: int = 3000  # more speech than this makes the segmentation's word no surer
    link_weight: float = 0.15  # of what the segmentation hears, against a cosine
    groups: int = 6  # to start from
    rounds: int = 5  # of k-means
    known_odds: float = 4  # the log odds that a person's word is worth
    known_weight: float = 3  # of known speech, in a voice
    sharpness: float = 0.35  # log odds for each frame, along the line between two voices
    # The log odds that two groups are one person: a constant, and a weight for each `evidence`.
    # `python -m recipes.diarizer calibration` fits them.
    one_person: Sequence[float] = (-2.3, -5.75, 0.82, -0.32, -0.48, 0.45, -1.63, -2.8, 0.88, -0.79)


TUNED = Parameters()


def unit(vectors: Floats) -> Floats:
    found: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
    return found


class Stretches:
    """Pieces, joined up to a second or two while the segmentation hears one voice."""

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces
        breaks = (pieces["stay"] < TUNED.sure_stay) | (np.diff(pieces["known"], prepend=0) != 0)
        firsts, so_far = [], TUNED.stretch_frames
        for index, length in enumerate(pieces["frames"].tolist()):
            if breaks[index] or so_far >= TUNED.stretch_frames:
                firsts.append(index)
                so_far = 0
            so_far += length
        self.firsts = np.array(firsts, np.int64)
        self.frames = self.total(pieces["frames"]).astype(np.float32)
        self.vectors = unit(self.total(pieces["vector"]))
        self.youth = self.total(pieces["youth"] * pieces["frames"])  # summed over the frames
        self.known = pieces["known"][self.firsts]
        self.links = _links(pieces, self.firsts.searchsorted(np.arange(len(pieces)), "right") - 1)

    def total(self, values: Floats) -> Floats:
        """For each stretch, the sum of a value of its pieces."""
        totals: Floats = np.add.reduceat(values, self.firsts)
        return totals


def _links(pieces: Pieces, stretch_of: Ints) -> tuple[Ints, Ints, Floats]:
    """Pairs of stretches, and how much the segmentation hears one voice (+) or two (-)."""
    starts, frames = pieces["start"], pieces["frames"]
    then = (starts + frames // 2)[:, None] - LINK_LAGS
    piece = starts.searchsorted(then, "right") - 1
    later, earlier = np.broadcast_arrays(stretch_of[:, None], stretch_of[piece])
    found = (piece >= 0) & (then < (starts + frames)[piece]) & (later != earlier)
    return later[found], earlier[found], (pieces["links"] * frames[:, None] / 100)[found]


class Grouping:
    """Stretches in groups, by their `labels`. The groups may or may not be different people."""

    def __init__(self, stretches: Stretches, labels: Ints) -> None:
        self.stretches = stretches
        self.groups: Ints = np.unique(labels, return_inverse=True)[1]  # from 0; none is empty
        # (groups, stretches): the frames of each stretch, in its group's row.
        self.members: Floats = (self.groups == np.c_[: self.groups.max() + 1]) * stretches.frames
        self.frames: Floats = self.members.sum(axis=1)
        self.sums: Floats = self.members @ stretches.vectors
        self.youth: Floats = np.bincount(self.groups, stretches.youth) / self.frames

    def __len__(self) -> int:
        return len(self.frames)

    def settled(self) -> "Grouping":
        """Spherical k-means from these groups. Known speech stays where it is."""
        grouping, stretches = self, self.stretches
        for _ in range(TUNED.rounds):
            fits = stretches.vectors @ unit(grouping.sums).T + TUNED.link_weight * grouping.linked()
            nearest = fits.argmax(axis=1)
            nearest = np.where(stretches.known == NOBODY, nearest, grouping.groups)
            if (nearest == grouping.groups).all():
                break
            grouping = Grouping(stretches, nearest)
        return grouping

    def linked(self) -> Floats:
        """(stretches, groups), from -1 to 1: whether the segmentation hears a group's voice."""
        later, earlier, links = self.stretches.links
        cells = np.r_[later, earlier] * len(self) + self.groups[np.r_[earlier, later]]
        size, both = len(self.groups) * len(self), np.r_[links, links]
        signed, mass = (np.bincount(cells, each, size) for each in (both, abs(both)))
        return (signed / (mass + 1)).reshape(-1, len(self))

    def evidence(self) -> Floats:
        """(groups, groups, kinds): what speaks for two groups being one person, or against it."""
        stretches, lesser = self.stretches, np.minimum.outer(self.frames, self.frames)
        # The cosine between two voices is too low when they rest on few words, and the mean cosine
        # between their stretches is too low in noise, so both are taken.
        clear = self.members @ (1 + TUNED.noise_frames / stretches.frames) ** -0.5
        voices, means = unit(self.sums), self.sums / clear[:, None]
        later, earlier, links = stretches.links
        one, two = (self._between(later, earlier, each.clip(0)) for each in (links, -links))
        within = (one - two).diagonal() / ((one + two).diagonal() + 2)
        fading = 1 + lesser / TUNED.plenty_frames
        order = np.arange(len(self.groups))
        changes = self._between(order[1:], order[:-1], np.ones(len(order) - 1))
        # After long pauses the segmentation has nothing to compare, and the voices must decide.
        distance, unlinked = np.log(1.02 - voices @ voices.T), 1 / (1 + one + two)
        kinds = [
            np.ones_like(lesser),
            distance,
            unlinked,
            unlinked * distance,
            means @ means.T,
            np.log1p(one / fading),
            np.log1p(two / fading),
            np.minimum.outer(within, within),
            np.log(100 * (changes + 1) / lesser),
            abs(np.subtract.outer(self.youth, self.youth)),
        ]
        return np.stack(kinds, axis=-1)

    def _between(self, first: Ints, second: Ints, weights: Floats) -> Floats:
        """For each two groups, the weight of the pairs of stretches that join them."""
        pairs = self.groups[first] * len(self) + self.groups[second]
        table = np.bincount(pairs, weights, len(self) ** 2).reshape(len(self), -1)
        return (table + table.T).astype(float)

    def apart(self) -> tuple[Floats, Floats]:
        """For each two groups, the probability of two people, and whether a person says so."""
        known = self.members @ (self.stretches.known[:, None] == np.arange(MOST_PEOPLE)) > 0
        shared, both = known @ known.T, np.outer(known.any(axis=1), known.any(axis=1))
        odds = self.evidence() @ TUNED.one_person + TUNED.known_odds * (2 * shared - 1) * both
        return 1 / (1 + np.exp(odds)), both & ~shared


def _many_groups(stretches: Stretches, seed: int) -> Grouping:
    """By k-means++, with a group for each known person."""
    rng, vectors, known = np.random.default_rng(seed), stretches.vectors, stretches.known
    people = np.unique(known[known != NOBODY])
    seeds = unit((known == people[:, None]) * stretches.frames @ vectors)
    while len(seeds) < min(TUNED.groups + len(people), len(vectors)):
        far = 1.001 - (seeds @ vectors.T).max(axis=0, initial=0)
        chances = np.cumsum(stretches.frames * far**2)
        seeds = np.vstack((seeds, vectors[chances.searchsorted(rng.random() * chances[-1])]))
    nearest = (vectors @ seeds.T).argmax(axis=1)
    labels = np.where(known == NOBODY, nearest, people.searchsorted(known))
    return Grouping(stretches, labels).settled()


def accounts(stretches: Stretches, seed: int = 0) -> list[tuple[Grouping, float]]:
    """Groupings from many groups down to one, each with the probability that it has the people.

    The merge that is expected to misplace the least speech comes first, so that a few laughs do
    not outlast two like voices.
    """
    grouping, found, left = _many_groups(stretches, seed), [], 1.0
    while len(grouping) > 1:
        apart, said = grouping.apart()
        first, second = np.triu_indices(len(grouping), 1)
        distinct = float(apart[first, second].min())
        found.append((grouping, left * distinct))
        left *= 1 - distinct
        harm = apart * np.minimum.outer(grouping.frames, grouping.frames) + 1e9 * said
        pair = harm[first, second].argmin()
        merged = np.where(grouping.groups == second[pair], first[pair], grouping.groups)
        grouping = Grouping(stretches, merged).settled()
    return [*found, (grouping, left)]


def posteriors(pieces: Pieces, voices: Floats) -> Floats:
    """(pieces, voices): the probability that each piece is each voice's.

    A hidden Markov model: the segmentation says how likely a change of voice is between pieces,
    and the encoder which voice a piece is nearest to.
    """
    count, cosines = len(voices), unit(pieces["vector"]) @ voices.T
    distances = np.linalg.norm(voices[:, None] - voices, axis=-1) + 1e-6
    nearest = cosines.argmax(axis=1)
    behind = (cosines.max(axis=1, keepdims=True) - cosines) / distances[nearest]
    fits = np.exp(-np.minimum(TUNED.sharpness * pieces["frames"][:, None] * behind, 12))
    change = (1 - pieces["stay"].astype(float)) / max(count - 1, 1)
    keep = pieces["stay"] - change
    forward, backward = np.ones((2, len(pieces), count))
    state = np.full(count, 1 / count)
    for index, fit in enumerate(fits):
        state = (state * keep[index] + change[index]) * fit
        forward[index] = state = state / state.sum()
    for index in range(len(pieces) - 1, 0, -1):
        state = backward[index] * fits[index]
        backward[index - 1] = state / state.sum() * keep[index] + change[index]
    found: Floats = forward * backward / (forward * backward).sum(axis=1, keepdims=True)
    return found

"""Quantities that are learned step by step.

Arrays of statistics have a row a step. A tracker's `advance` takes the rows of the steps that have
ended and returns one row more: the value in force before each of those steps, and after the last.
"""

import numpy as np

from livedialog.speech.pairs import ChannelPairs
from livedialog.speech.spectra import COLUMNS, DB, TILE_HOPS, TINY, Array

# The peaks of speech at about -57 dBFS. A fainter voice is background, and sets no level.
FAINTEST_LEVEL = 6e-6


class DecayingMean:
    """A weighted mean that forgets only as new weight comes in, so a long wait costs nothing."""

    def __init__(self, shape: tuple[int, ...], memory: float, prior: float) -> None:
        """`memory` is the most weight it holds; `prior` is a weight that pulls it towards zero."""
        self._sums = np.zeros((2, *shape))
        self._growth = np.ones(shape)
        self._memory = memory
        self._prior = prior

    def advance(self, values: Array, weights: Array) -> tuple[Array, Array]:
        """The means, and how far from 0 to 1 the vad outweighs the prior."""
        # Instead of shrinking the past at each step, grow the present: then it is a running sum.
        growth = np.empty((len(values) + 1, *self._growth.shape))
        growth[0], growth[1:] = self._growth, self._memory / (self._memory - weights)
        np.multiply.accumulate(growth, out=growth)
        sums = np.empty((len(growth), *self._sums.shape))
        sums[0], sums[1:, 1] = self._sums, weights * growth[1:]
        sums[1:, 0] = sums[1:, 1] * values
        np.add.accumulate(sums, out=sums)
        # Scaling by a power of two is exact, so it does not matter where a block ends.
        self._growth, exponent = np.frexp(growth[-1])
        self._sums = np.ldexp(sums[-1], -exponent)
        shares = (sums / (sums[:, 1] + self._prior * growth)[:, None]).astype(np.float32)
        return shares[:, 0], shares[:, 1]


class NoiseFloor:
    """In each band, the quietest tile of the last six seconds that were not digital silence."""

    STEPS = 12

    def __init__(self, channels: int) -> None:
        self._quietest = np.full((channels, self.STEPS, COLUMNS), np.inf, np.float32)
        self._gaps = DecayingMean((channels,), memory=40, prior=1)
        self.floor: Array = np.full((1, channels, COLUMNS), TINY)
        self.known: Array = np.zeros((1, channels), np.float32)  # 1 once it has its six seconds
        self.gated: Array = np.zeros_like(self.known)  # the share of steps with digital silence
        self._heard = np.zeros(channels, np.int64)

    def advance(self, power: Array) -> None:
        """`power` is (steps, channels, hops, COLUMNS)."""
        steps, channels = power.shape[:2]
        tiles = power.reshape(steps, channels, -1, TILE_HOPS, COLUMNS)
        gaps = np.minimum(tiles[..., -1], tiles[..., -2]).min(axis=3) <= TINY
        means = np.einsum("sctib->sctb", tiles) / TILE_HOPS
        means[gaps] = np.inf
        quietest, usable = means.min(axis=2), ~gaps.min(axis=2)
        counts = np.zeros((steps + 1, channels), np.int64)
        usable.cumsum(axis=0, out=counts[1:])
        self.floor = np.empty((steps + 1, channels, COLUMNS), np.float32)
        for channel, kept in enumerate(self._quietest):
            rows = np.concatenate((kept, quietest[usable[:, channel], channel]))
            windows = np.arange(self.STEPS)[:, None] + counts[:, channel]
            self.floor[:, channel] = rows[windows].min(axis=0)
            kept[:] = rows[-self.STEPS :]
        heard = np.minimum(self._heard + counts, self.STEPS)
        self._heard = heard[-1]
        self.floor[heard == 0] = TINY
        self.known = np.sqrt(heard / self.STEPS, dtype=np.float32)
        gated = gaps.max(axis=2).astype(np.float32)
        self.gated, _ = self._gaps.advance(gated, np.ones_like(gated))


class SpeechLevel:
    """The usual peak power of each person's speech, and how fast their room lets it fall."""

    def __init__(self, pairs: ChannelPairs) -> None:
        self._pairs = pairs
        self._peaks = DecayingMean((pairs.channels, 2), memory=16, prior=0.01)
        self.power: Array = np.zeros((1, pairs.channels), np.float32)
        self.known: Array = np.zeros_like(self.power)  # 1: measured; 0.5: borrowed; 0: unknown
        self.fall_db: Array = np.zeros_like(self.power)  # a step's steepest, over 60 ms

    def advance(self, power: Array, speech: Array, alone: Array) -> None:
        peak, fall = (power * speech).max(axis=2), (power[..., :-3] / power[..., 3:]).max(axis=2)
        values = np.log(np.array((peak + TINY, np.minimum(fall, 1e4))))
        weights = (alone**2 * (peak > FAINTEST_LEVEL / 4))[..., None]
        means, trust = self._peaks.advance(values.transpose(1, 2, 0), weights)
        means /= np.maximum(trust, 0.5)
        own = np.maximum(np.exp(means[..., 0]), FAINTEST_LEVEL) * (trust[..., 0] > 0.97)
        self.fall_db = DB * means[..., 1]
        # Until a person has spoken, the others' level is the best guess.
        self.power = np.where(own, own, self._pairs.of_others(own))
        self.known = (np.sign(own) + np.sign(self.power)) / 2

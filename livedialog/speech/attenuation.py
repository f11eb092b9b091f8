"""Whose voice a step holds, when the microphones' gains are unknown.

A voice's attenuation is how many dB lower it is in the other microphone than in its own. With gains
12 dB apart, one can be 24 dB and the other 0, so the louder channel need not be the speaker's.
A Bayesian filter keeps a belief over both. Each step is explained by one voice, by the other or by
neither alone; an attenuation drifts a little, and now and then jumps.
"""

import numpy as np

from livedialog.arrays import Flags, Ints
from livedialog.speech.spectra import Array

ATTENUATIONS = np.arange(-18, 40, 3, dtype=np.float32)
_SCATTER_DB = 2.5  # of one step's attenuation around the voice's own
_UNEXPLAINED = 0.04  # the likelihood of overlap or noise, where a perfect match has 1
_DRIFT = 0.02
_JUMP = 0.004

_SEPARATION = (ATTENUATIONS[:, None] + ATTENUATIONS) / 2
_IMBALANCE = (ATTENUATIONS[:, None] - ATTENUATIONS) / 2
_POSSIBLE = (_SEPARATION > 0).astype(np.float32)
_PRIOR = _POSSIBLE * np.minimum(_SEPARATION / 6, 1) / (1 + (_IMBALANCE / 8) ** 2) ** 2
_NEIGHBOURS = np.abs(ATTENUATIONS[:, None] - ATTENUATIONS) == 3
_MOVES = (
    np.diag(1 - _JUMP - _DRIFT * _NEIGHBOURS.sum(axis=0))
    + _DRIFT * _NEIGHBOURS
    + _JUMP / len(ATTENUATIONS)
).astype(np.float32)


class AttenuationFilter:
    """Arrays have an entry for each ordered pair of channels."""

    def __init__(self, reverse: Ints) -> None:
        self._reverse = reverse  # for each pair, the one that leads back
        self._belief = np.tile(_PRIOR / _PRIOR.sum(), (len(reverse), 1, 1))

    def expected(self) -> Array:
        """The mean and the deviation of each pair's attenuation, (2, 1, pairs)."""
        return _moments(self._belief[None].sum(axis=3))

    def advance(
        self, attenuation: Array, masked: Flags, hint: Array, weight: Array
    ) -> tuple[Array, Array]:
        """The expected attenuations, and the probability that the source spoke alone.

        `masked`: the target heard only noise, so this is a lower bound. `hint`: the
        probability from other cues that the source spoke. `weight`: how much speech, 0 to 1.
        """
        spoken = weight.any(axis=1)
        miss = np.minimum(attenuation[spoken], ATTENUATIONS[-1])[..., None] - ATTENUATIONS
        miss[(miss < 0) & masked[spoken, :, None]] = 0
        trust = weight[spoken, :, None]
        match = np.exp(-0.5 * np.minimum((miss / _SCATTER_DB) ** 2, 40))
        match *= hint[spoken, :, None] * trust
        either = match + (_UNEXPLAINED + (1 - trust) / 4) / 2
        likelihood = either[..., None] + either[:, self._reverse, None]

        beliefs = np.empty((len(match) + 1, *self._belief.shape), np.float32)
        beliefs[0] = belief = self._belief
        for after, evidence in zip(beliefs[1:], likelihood * _POSSIBLE, strict=True):
            belief = _MOVES @ belief @ _MOVES
            belief *= evidence
            belief = np.divide(belief, np.add.reduce(belief, (1, 2), keepdims=True), out=after)
        self._belief = belief.copy()

        alone = np.zeros_like(weight)
        alone[spoken] = ((beliefs[1:] / likelihood).sum(axis=3) * match).sum(axis=2)
        latest = np.concatenate(([0], spoken.cumsum()))
        return _moments(beliefs.sum(axis=3))[:, latest], alone


def _moments(belief: Array) -> Array:
    mean = (belief * ATTENUATIONS).sum(axis=-1)
    variance = (belief * (ATTENUATIONS - mean[..., None]) ** 2).sum(axis=-1)
    return np.array((mean, np.sqrt(variance)))

"""The crosstalk model: how loud each voice is in the other microphones, band by band.

Crosstalk is modelled as the source's power, delayed (`direct`), plus a decaying mean
of its recent past (`tail`), each with a gain a band. A gain is the voice's attenuation, which can
change in a second or two, times a colour, which is learned more slowly.
"""

import numpy as np

from livedialog.arrays import Flags
from livedialog.speech.attenuation import AttenuationFilter
from livedialog.speech.pairs import ChannelPairs
from livedialog.speech.rough_vad import RoughVad, clip, step_weight
from livedialog.speech.spectra import COLUMNS, DB, LOW_BANDS, STEP_HOPS, TINY, Array
from livedialog.speech.tracking import DecayingMean

TAIL_HOPS = 16
_DECAY = 0.6  # of power a hop: a reverberation time of 0.55 s, in the middle of real rooms


def tail_of(power: Array) -> Array:
    """For each hop (axis 1) after the first TAIL_HOPS, a decaying mean of those before it."""
    tail: Array = power[:, :-1] * (1 - _DECAY)
    for span in (1, 2, 4, 8):
        tail = tail[:, span:] + _DECAY**span * tail[:, :-span]
    return tail


class CrosstalkModel:
    """The gains of each pair, learned from the steps in which its source speaks alone."""

    def __init__(self, pairs: ChannelPairs) -> None:
        self._pairs = pairs
        self._attenuation = AttenuationFilter(pairs.reverse)
        self._colours = DecayingMean((len(pairs), 2, COLUMNS), memory=12, prior=0.5)
        self._predict(
            self._attenuation.expected(), np.zeros((1, len(pairs), 2, COLUMNS), np.float32)
        )

    def advance(
        self, vad: RoughVad, clean: Array, floor: Array, direct: Array, tail: Array
    ) -> Array:
        """Return the probability that each channel's person spoke alone in each step."""
        pairs = self._pairs
        speech = pairs.at_either(vad.speech)
        count = speech.sum(axis=2)
        heard = pairs.at_target(clean)
        attenuation, masked = self._measure(speech, 0.6 * direct + 0.4 * tail, heard, floor, count)
        weight = step_weight(count) * (count > 2)
        if pairs.channels > 2:
            # A third person's speech says nothing about a pair.
            loudness = np.vecdot(vad.speech, vad.snr_db)
            weight *= pairs.at_either(loudness) >= loudness.max(axis=1, keepdims=True)
        hint = self._hint(vad, speech, count)
        attenuations, alone = self._attenuation.advance(attenuation, masked, hint, weight)

        # Colours are against the step's own attenuation, so a change of gain leaves them true.
        fresh, fading = (direct > tail).astype(np.float32), (tail > 3 * direct).astype(np.float32)
        expected = (
            _sums((fresh, direct), (fading, tail)) * np.exp(-attenuation / DB)[..., None, None]
        )
        found = _sums((fresh, heard), (fading, heard))
        noise = pairs.at_target(floor)[:, :, None] * 8
        colour = clip(np.log((found + noise) / (expected + noise)), -5, 2.5)
        visible = (expected + found) / (expected + found + 4 * noise)
        colours, _ = self._colours.advance(colour, visible * alone[..., None, None] ** 2)
        self._predict(attenuations, colours)
        return pairs.combined(np.minimum, alone[:, pairs.reverse])

    def _predict(self, attenuations: Array, colours: Array) -> None:
        self.attenuations = attenuations  # (mean and deviation, steps, pairs)
        self.gains: Array = np.exp(
            colours - attenuations[0, ..., None, None] / DB
        )  # direct, then tail

    def _measure(
        self, speech: Array, cause: Array, heard: Array, floor: Array, count: Array
    ) -> tuple[Array, Flags]:
        """Each step's attenuation in the source's clear bands, and whether noise masks it."""
        pairs, voiced, hops = self._pairs, speech[:, :, None], count[..., None] + 1
        floor = floor[..., :LOW_BANDS]
        caused = (voiced @ cause)[:, :, 0, :LOW_BANDS] + TINY
        arrived = (voiced @ heard)[:, :, 0, :LOW_BANDS]
        shares = clip(DB * np.log(caused / pairs.at_source(floor) / hops) - 5, 0.01, 20)
        shares /= shares.sum(axis=2, keepdims=True)
        noise = pairs.at_target(floor) * hops
        attenuation = np.vecdot(shares, DB * np.log(caused / (arrived + noise)))
        return attenuation, np.vecdot(shares, arrived < 2 * noise) > 0.5

    def _hint(self, vad: RoughVad, speech: Array, count: Array) -> Array:
        """Features that need no gains: a voice rises sooner and clearer in its own microphone."""
        pairs = self._pairs
        lead = pairs.at_source(vad.snr_db) - pairs.at_target(vad.snr_db)
        clearer = clip(np.vecdot(lead, speech) / (count + 1), -10, 10)
        flux = pairs.at_source(vad.flux) + pairs.at_target(vad.flux)
        flux -= flux.sum(axis=2, keepdims=True) / STEP_HOPS
        sooner = np.vecdot(lead, flux) / (np.vecdot(flux, flux) + 50)
        hint: Array = 0.5 + 0.4 * np.tanh(3.5 * sooner + 0.1 * clearer)
        return hint


def _sums(*pairs: tuple[Array, Array]) -> Array:
    """Each pair's product, summed over the hops of each step: (steps, pairs, pairs, COLUMNS)."""
    return np.concatenate([np.einsum("spij,spij->spj", *pair)[:, :, None] for pair in pairs], 2)

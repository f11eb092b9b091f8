"""A rule-based VAD that tells the trackers which hops to learn from.

It uses none of the detector's own labels, so a wrong label cannot confirm itself.
"""

from dataclasses import dataclass

import numpy as np

from livedialog.speech.spectra import DB, LOW_BANDS, Array


@dataclass(frozen=True)
class RoughVad:
    """Whole steps; arrays are (steps, channels, hops)."""

    speech: Array  # 0 to 1: voiced, and above the noise
    snr_db: Array  # the mean over the low bands
    flux: Array  # its change from the hop before

    @classmethod
    def of(cls, power: Array, voicing: Array, floor: Array, before: Array) -> "RoughVad":
        """`before` is the `snr_db` of earlier steps."""
        over = np.log(clip(power / floor[:, :, None], 1, 1e7))
        snr_db = np.einsum("scib->sci", over[..., :LOW_BANDS]) * (DB / LOW_BANDS)
        last = np.concatenate((before[-1:, :, -1:], snr_db[:-1, :, -1:]))
        flux = snr_db - np.concatenate((last, snr_db[..., :-1]), axis=2)
        speech = np.minimum((voicing - 0.33) * 8, (snr_db - 5) / 5)
        return cls(clip(speech, 0, 1), snr_db, clip(flux, -10, 10))


def step_weight(voiced_hops: Array) -> Array:
    """The weight of a step, from 0 to 1."""
    return np.minimum(voiced_hops / 8, 1)


def clip(values: Array, lowest: float | Array, highest: float | Array) -> Array:
    """np.clip in place, at a fraction of its cost on the small arrays of live audio."""
    return np.minimum(np.maximum(values, lowest, out=values), highest, out=values)

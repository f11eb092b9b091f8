"""Features for speech that do not depend on gains, noise or the room.

Nearly all are a channel's power over something that has been learned: its noise floor, that plus
the leak from the other channels, its own recent past, or its person's usual level.
"""

from dataclasses import dataclass

import numpy as np

from livedialog.speech.pairs import ChannelPairs
from livedialog.speech.rough_vad import clip
from livedialog.speech.spectra import COLUMNS, TOTAL, Array, by_step
from livedialog.speech.tracking import FAINTEST_LEVEL

FEATURES = 81
# The range of each ratio in dB, in the order of `features_of`; values beyond it are clipped.
_BY_BAND_DB = np.repeat([(0, 45), (-12, 24), (-12, 24), (-54, 0)], COLUMNS, axis=0)
_BROAD_DB = [(-48, 15), (-30, 30), (-12, 24), (0, 45), (-48, 15), (-30, 15)]
_LOWEST, _HIGHEST = (10 ** (np.vstack((_BY_BAND_DB, _BROAD_DB)).T / 10)).astype(np.float32, "C")
_RATIOS = len(_LOWEST)
_LOG_SHIFT = 20  # leaves the exponent and three bits: eight units in a doubling of power
_LOG_OF_ONE = int(np.float32(1).view(np.int32)) >> _LOG_SHIFT


@dataclass(frozen=True)
class Interference:
    """What channels should hold while their people are silent: (steps, channels, hops, ...)."""

    floor: Array
    with_direct: Array  # the floor and the direct leak
    with_tail: Array  # those and the reverberant leak
    own_tail: Array  # the channel's own fading past, all bands together
    level: Array  # the person's usual peak; 0 while unknown
    context: Array  # ready-made features that hold for a whole step


def features_of(power: Array, voicing: Array, expected: Interference, pairs: ChannelPairs) -> Array:
    """Whole numbers, (channels, hops of all steps, FEATURES)."""
    steps, channels, hops = voicing.shape
    total = power[..., TOTAL]
    recent = total + expected.own_tail
    ratios = np.empty((steps, channels, hops, _RATIOS), np.float32)
    references = (expected.floor, expected.with_tail, expected.with_direct, recent[..., None])
    for index, reference in enumerate(references):
        np.divide(power, reference, out=ratios[..., index * COLUMNS : (index + 1) * COLUMNS])
    broad = ratios[..., len(_BY_BAND_DB) :]
    level = np.where(expected.level, expected.level, np.maximum(recent, FAINTEST_LEVEL))
    np.divide(total, level, out=broad[..., 0])
    np.divide(total, pairs.of_others(total), out=broad[..., 1])
    broad[..., 2] = pairs.of_others(ratios[..., COLUMNS + TOTAL])
    broad[..., 3] = pairs.of_others(ratios[..., TOTAL])
    broad[..., 4] = pairs.of_others(broad[..., 0])
    np.divide(total, expected.own_tail + expected.floor[..., TOTAL], out=broad[..., 5])

    timeline = np.empty((channels, steps * hops, FEATURES), np.float32)
    features = by_step(timeline, steps)
    # The top bits of a float are its logarithm, near enough, and cost almost nothing.
    bits = clip(ratios, _LOWEST, _HIGHEST).view(np.int32)
    bits >>= _LOG_SHIFT
    bits -= _LOG_OF_ONE
    features[..., :_RATIOS] = bits
    features[..., _RATIOS] = np.rint(voicing * 100)
    features[..., _RATIOS + 1] = pairs.of_others(features[..., _RATIOS])
    features[..., _RATIOS + 2 :] = expected.context
    return timeline

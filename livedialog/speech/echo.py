"""Estimates an echo's delay: the lag at which one channel's level follows another's."""

import numpy as np

from livedialog.arrays import Ints
from livedialog.speech.pairs import ChannelPairs
from livedialog.speech.rough_vad import RoughVad, step_weight
from livedialog.speech.spectra import STEP_HOPS, Array
from livedialog.speech.tracking import DecayingMean

MAX_DELAY = 16  # hops
_CERTAIN = 0.3  # the correlation that a delay needs
_EARLIER = STEP_HOPS - np.arange(MAX_DELAY + 1)[:, None] + np.arange(STEP_HOPS)


class EchoDelay:
    def __init__(self, pairs: ChannelPairs) -> None:
        self._pairs = pairs
        self._correlation = DecayingMean((len(pairs), MAX_DELAY + 1), memory=20, prior=1)
        self._past: Array = np.zeros((1, pairs.channels, STEP_HOPS), np.float32)
        self.hops: Ints = np.zeros((1, len(pairs)), np.int64)

    def advance(self, vad: RoughVad) -> None:
        pairs = self._pairs
        flux = np.concatenate((self._past, vad.flux))
        self._past = flux[-1:]
        source = pairs.at_source(np.concatenate((flux[:-1], flux[1:]), axis=2))
        earlier, heard = source.take(_EARLIER, 2), pairs.at_target(flux[1:])[:, :, None]
        scale = np.sqrt(np.vecdot(earlier, earlier) * np.vecdot(heard, heard)) + 1
        weight = step_weight(pairs.at_source(vad.speech).sum(axis=2, keepdims=True))
        fit, _ = self._correlation.advance(np.vecdot(earlier, heard) / scale, weight)
        fit[..., 0] = np.maximum(fit[..., 0] * 1.1, _CERTAIN)
        self.hops = fit.argmax(axis=2)

"""The feature extractor: compares each hop with what was learned before its step began.

Nearly all features are a channel's power over an estimate: its noise floor, that plus crosstalk,
its own recent past, or its person's usual level. So they do not depend on gains, noise or the room.
"""

import numpy as np

from livedialog.speech.adaptation import (
    CONTEXT,
    Adaptation,
    Estimates,
    Observations,
    delayed,
)
from livedialog.speech.echo import MAX_DELAY
from livedialog.speech.pairs import Array, ChannelPairs
from livedialog.speech.spectra import COLUMNS, TINY, TOTAL, Spectra
from livedialog.speech.steps import STEP_HOPS, clip

# The range of each ratio in dB, in the order of `_features`; values beyond it are clipped.
_BY_BAND_DB = np.repeat([(0, 54), (-15, 24), (-15, 24), (-54, 0)], COLUMNS, axis=0)
_BROAD_DB = [(-48, 15), (-48, 15), (-24, 36), (-30, 30), (-30, 15)]
_LOWEST, _HIGHEST = (10 ** (np.vstack((_BY_BAND_DB, _BROAD_DB)).T / 10)).astype(np.float32, "C")
_RATIOS = len(_LOWEST)
_LOG_SHIFT = 20  # leaves the exponent and three bits: eight units in a doubling of power
_LOG_OF_ONE = int(np.float32(1).view(np.int32)) >> _LOG_SHIFT
FEATURES = _RATIOS + 4 + CONTEXT


class FeatureExtractor:
    def __init__(self, pairs: ChannelPairs) -> None:
        self._pairs = pairs
        self._adaptation = Adaptation(pairs)
        self._estimates = Estimates.at_first(pairs)
        self._echoes = False
        self._recent: list[Spectra] = []  # the step in progress, after MAX_DELAY earlier hops
        self._open = 0  # hops in that step

    def push(self, spectra: Spectra) -> tuple[Array, Observations | None]:
        """Whole numbers (hops, channels, FEATURES), and what was seen in any steps that ended."""
        if not self._recent:
            silence = Spectra._make(np.zeros((MAX_DELAY, *a.shape[1:]), a.dtype) for a in spectra)
            self._recent.append(silence)
        self._recent.append(spectra)
        first, stop = self._open, self._open + len(spectra.power)
        self._open = stop % STEP_HOPS
        if stop < STEP_HOPS:
            history = Spectra.join(self._recent).cut(first) if self._echoes else None
            return self._features(spectra, self._estimates, history), None
        joined, ended = Spectra.join(self._recent), stop - self._open
        self._recent = [Spectra._make(array[ended:].copy() for array in joined)]
        rows, observations = self._adaptation.advance(joined.cut(0, MAX_DELAY + ended))
        for array, before in zip(rows, self._estimates, strict=True):
            np.asarray(array)[:1] = before
        self._estimates = Estimates._make(array[-1:].copy() for array in rows)
        self._echoes = bool(self._estimates.delay.any())
        step_of_hop = np.arange(first, stop) // STEP_HOPS
        each_hop = Estimates._make(array.take(step_of_hop, 0) for array in rows)
        history = joined.cut(first) if rows.delay.any() else None
        return self._features(spectra, each_hop, history), observations

    def _features(self, spectra: Spectra, known: Estimates, history: Spectra | None) -> Array:
        """`history` starts MAX_DELAY hops earlier; it is needed if any crosstalk is delayed."""
        pairs, power, floor = self._pairs, spectra.power, known.floor
        if history is None:
            direct, tail = pairs.at_source(power), pairs.at_source(spectra.tail)
        else:
            direct, tail = (delayed(values, known.delay, pairs) for values in history[:2])
        noise = pairs.at_source(floor + floor)
        direct = np.maximum(direct - noise, 0) * known.gains[:, :, 0]
        tail = np.maximum(tail - noise, 0) * known.gains[:, :, 1]
        with_direct = floor + pairs.by_target(np.add, direct)
        total, own_tail = power[..., TOTAL : TOTAL + 1], spectra.tail[..., TOTAL : TOTAL + 1]
        ratios: Array = np.concatenate(
            (
                power / floor,
                power / with_direct,
                power / (with_direct + pairs.by_target(np.add, tail)),
                power / (total + own_tail),
                total / known.levels,
                total / pairs.of_others(total),
                total / (own_tail + TINY),
            ),
            axis=2,
        )
        # The top bits of a float are its logarithm, near enough, and cost almost nothing.
        logs = clip(ratios, _LOWEST, _HIGHEST).view(np.int32)
        logs >>= _LOG_SHIFT
        logs -= _LOG_OF_ONE
        match = np.vecdot(spectra.phase[:, :, None], known.signatures)
        features = np.empty((*power.shape[:2], FEATURES), np.float32)
        features[..., :_RATIOS] = logs
        features[..., _RATIOS] = np.rint(spectra.voicing * 100)
        np.rint(match, out=match)
        features[..., _RATIOS + 1] = pairs.by_source(np.maximum, match[..., 0])
        features[..., _RATIOS + 2 : _RATIOS + 4] = pairs.by_target(np.maximum, match)
        features[..., _RATIOS + 4 :] = known.context
        return features

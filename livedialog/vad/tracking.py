"""Segments, the half seconds from which the detector learns, and running estimates over them.

    frames    ||||||||||||||||||||||||||||||||||||||||||||||||||   10 ms: labels
    hops      | | | | | | | | | | | | | | | | | | | | | | | | |    20 ms: spectra
    tenths    |         |         |         |         |           100 ms: steady levels
    segment   |                                                   500 ms: estimates

A tracker's `advance` takes a row for each segment that has ended, and returns one row more: the
value in force before each of those segments, and after the last.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from livedialog.arrays import Flags, Floats
from livedialog.vad.spectra import (
    BOTH_WAYS,
    COLUMNS,
    DB,
    HOP_FRAMES,
    LOW_BANDS,
    TINY,
    TOTAL,
    Array,
    ChannelPairs,
    Spectra,
    Table,
)

TENTH_HOPS = 5
SEGMENT_HOPS = 25
SEGMENT_FRAMES = SEGMENT_HOPS * HOP_FRAMES
# Takes logarithms of the bands to the mean dB of the low bands, of their thirds and of the others.
_GROUPS = np.zeros((COLUMNS, 5), np.float32)
_GROUPS[:LOW_BANDS, 0], _GROUPS[LOW_BANDS:TOTAL, 4] = DB / LOW_BANDS, DB / (TOTAL - LOW_BANDS)
_GROUPS[:LOW_BANDS, 1:4] = np.eye(3).repeat(LOW_BANDS // 3, 0) * DB / (LOW_BANDS // 3)


class LevelParameters(Struct, frozen=True):
    """Levels are in dBFS."""

    faintest_db: float = -52  # speech peaks; a fainter voice is background, and sets no level
    hiss_db: float = -70  # a converter's own noise is below this
    digital_db: float = -90  # below this is digital silence, or its dither
    steady_db: float = 4  # between the loudest and quietest tenth of a segment with only noise
    voiced_hops: int = 3  # in a segment that holds a voice
    floor_segments: int = 12  # over which the noise floor is the minimum
    sinking_db: float = 1 / 8  # of the loudest speech, in a segment


LEVELS = LevelParameters()


def by_segment(values: Table) -> Table:
    """A view of (hops, lanes, ...) as (segments, lanes, SEGMENT_HOPS, ...)."""
    return values.reshape(-1, SEGMENT_HOPS, *values.shape[1:]).swapaxes(1, 2)


def tenths_of(power: Array) -> tuple[Array, Flags]:
    """Each tenth's mean power, and whether it has digital silence: (segments, channels, 5, ...)."""
    split = power.reshape(-1, SEGMENT_HOPS // TENTH_HOPS, TENTH_HOPS, *power.shape[1:])
    flat = split[..., TOTAL + 1 :] <= TINY
    return np.einsum("sthcb->sctb", split) / TENTH_HOPS, np.einsum("sthcf->sct", flat)


def clip(values: Array, lowest: float | Array, highest: float | Array) -> Array:
    """np.clip in place, at a fraction of its cost on the small arrays of live audio."""
    return np.minimum(np.maximum(values, lowest, out=values), highest, out=values)


class Segments(NamedTuple):
    """Whole segments against their noise floor; arrays are (segments, channels, SEGMENT_HOPS, ...).

    `speech` is a rule-based VAD that ignores crosstalk. Nothing is learned from the detector's
    own labels, so a wrong label cannot confirm itself.
    """

    power: Array
    total: Array
    snr_db: Array  # the mean over the low bands
    treble_db: Array  # the same over the others
    flux: Array  # the change of level from the hop before: in the low bands, then in four groups
    voicing: Array
    steadiness: Array
    speech: Array  # 0 to 1: voiced, and above the noise
    pair_speech: Array  # the greater at each pair's two ends
    phase: Array  # (segments, pairs, ...): the mean of `Spectra.phase` in that speech
    # The rest have one value a segment and channel, or for the floor one a column.
    floor: Array
    peak_db: Array
    voiced_peak_db: Array
    voiced: Flags
    high_db: Array  # the loudest tenth
    low_db: Array  # the quietest
    blank: Flags  # only steady noise, or digital silence
    missing: Flags  # some of its audio is

    @classmethod
    def of(cls, spectra: Spectra, tenths: Array, floor: Array, pairs: ChannelPairs) -> "Segments":
        power, voicing = by_segment(spectra.power), by_segment(spectra.voicing).copy()
        over = np.log(clip(np.divide(power, floor[:, :, None], order="C"), 1, 1e7)) @ _GROUPS
        snr_db, treble_db = over[..., 0].copy(), over[..., -1].copy()
        flux = np.zeros_like(over)
        np.subtract(over[:, :, 1:], over[:, :, :-1], out=flux[:, :, 1:])
        speech = clip(np.minimum((voicing - 0.33) * 8, (snr_db - 5) / 5), 0, 1)
        total = power[..., TOTAL].copy()
        either = pairs.at_either(speech)
        phase = either[:, pairs.twins[:, 0], None] @ by_segment(spectra.phase)
        phase = pairs.both_ways(phase * BOTH_WAYS)
        phase /= either.sum(axis=2, keepdims=True) + 2
        levels = tenths[..., TOTAL]
        extremes = (total.max(2), (total * speech).max(2) + TINY, levels.max(2), levels.min(2))
        peak_db, voiced_peak_db, high_db, low_db = DB * np.log(extremes)
        voiced = speech.sum(axis=2) >= LEVELS.voiced_hops
        blank = (high_db < LEVELS.digital_db) | ((high_db - low_db < LEVELS.steady_db) & ~voiced)
        missing = by_segment(spectra.missing[..., 0] | spectra.missing[..., 1]).max(axis=2)
        steadiness = by_segment(spectra.steadiness[..., 1]).copy()
        tracks = (total, snr_db, treble_db, clip(flux, -10, 10), voicing, steadiness, speech)
        summary = (floor, peak_db, voiced_peak_db, voiced, high_db, low_db, blank, missing)
        return cls(power, *tracks, either, phase, *summary)


def _accumulate(how: np.ufunc, rows: Floats) -> None:
    """In place. NumPy goes column by column, which for wide rows takes ten times as long."""
    if rows.size < 32 * len(rows):
        how.accumulate(rows, out=rows)
    else:
        for before, row in pairwise(rows):
            how(before, row, row)


class DecayingMean:
    """A weighted mean that forgets only as new weight comes in, so a long wait costs nothing."""

    def __init__(self, memory: float, prior: float) -> None:
        """`memory` is the most weight it holds; `prior` is a weight that pulls it towards zero."""
        self._memory = memory
        self._prior = prior
        self._state: tuple[np.ndarray | float, ...] = (1.0, 1.0, 0.0)

    def advance(self, values: Table, weights: Table) -> tuple[Array, Array]:
        """The means, and how far from 0 to 1 the data outweigh the prior."""
        # Instead of shrinking the past at each segment, grow the present: then it is a running sum.
        growth = np.empty((len(values) + 1, *weights.shape[1:]))
        sums = np.empty((len(values) + 1, *values.shape[1:]))
        origin, growth[0], sums[0] = self._state
        growth[1:] = self._memory / (self._memory - weights.astype(np.float64))
        _accumulate(np.multiply, growth)
        np.multiply(weights * growth[1:], values, out=sums[1:])
        _accumulate(np.add, sums)
        # Scaling by a power of two is exact, so it does not matter where a block ends.
        fraction = np.frexp(growth[-1])[0]
        scale = fraction / growth[-1]
        self._state = (origin * scale, fraction, sums[-1] * scale)
        mass = self._memory * (growth - origin)  # the sum of the grown weights
        whole = mass + self._prior * growth
        return (sums / whole).astype(np.float32), (mass / whole).astype(np.float32)


class NoiseFloor:
    """In each band, the quietest tenth of the last six seconds that were not digital silence."""

    def __init__(self, channels: int) -> None:
        self._quietest = np.full((channels, LEVELS.floor_segments, COLUMNS), np.inf, np.float32)
        self._heard = np.zeros(channels, np.int64)

    def advance(self, tenths: Array, gaps: Flags) -> tuple[Array, Array]:
        """The floor, and how much of its six seconds it has.

        `tenths` are mean powers, (segments, channels, 5, COLUMNS); `gaps` marks those to skip.
        """
        segments, channels = gaps.shape[:2]
        quietest, usable = np.where(gaps[..., None], np.inf, tenths).min(axis=2), ~gaps.min(axis=2)
        counts = np.zeros((segments + 1, channels), np.int64)
        usable.cumsum(axis=0, out=counts[1:])
        floor = np.empty((segments + 1, channels, COLUMNS), np.float32)
        windows = np.arange(LEVELS.floor_segments)[:, None, None] + counts
        for channel, kept in enumerate(self._quietest):
            rows = np.concatenate((kept, quietest[usable[:, channel], channel]))
            floor[:, channel] = rows.take(windows[..., channel], 0).min(axis=0)
            kept[:] = rows[-LEVELS.floor_segments :]
        heard = np.minimum(self._heard + counts, LEVELS.floor_segments)
        self._heard = heard[-1]
        floor[heard == 0] = TINY
        return floor, np.sqrt(heard / LEVELS.floor_segments, dtype=np.float32)


class PeakHold:
    """The loudest speech of late, in whole dB at first. It sinks slowly."""

    def __init__(self, channels: int) -> None:
        self._peak = np.full((1, channels), LEVELS.faintest_db, np.float32)

    def advance(self, peaks_db: Array) -> Array:
        sunk = np.arange(len(peaks_db) + 1, dtype=np.float32)[:, None] * LEVELS.sinking_db
        peaks = np.concatenate((self._peak, np.maximum(np.rint(peaks_db), LEVELS.faintest_db)))
        loudest: Array = np.maximum.accumulate(peaks + sunk) - sunk
        self._peak = loudest[-1:].copy()
        return loudest


class Latch:
    """A flag that stays on from when it is set until it is cleared."""

    def __init__(self, lanes: int) -> None:
        self._on = np.zeros((1, lanes), bool)

    def advance(self, sets: Flags, clears: Flags) -> Flags:
        # The latest event wins, and an odd number stands for setting.
        events = (2 * np.arange(1, len(sets) + 1)[:, None] + sets) * (sets | clears)
        on: Flags = np.maximum.accumulate(np.concatenate((self._on, events))) % 2 == 1
        self._on = on[-1:]
        return on

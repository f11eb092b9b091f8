"""Short-time analysis: samples in; band powers, voicing, steadiness and phases out.

A hop is two 10 ms frames and has one spectrum, of the last 32 ms at 8 kHz. Nothing here adapts. No
sum runs across hops in an order that depends on their number, so any size of block will do.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Flags, Ints, Samples, keep_heap
from livedialog.frames import FRAMES_PER_SECOND

Array = NDArray[np.float32]
Table = NDArray[Any]  # of numbers or flags
Frames = TypeVar("Frames", int, Ints)

HOP_FRAMES = 2
DB = np.float32(10 / np.log(10))  # in a natural logarithm of power
TINY = np.float32(1e-18)  # the power of exact zeros, so that every ratio is defined

# The columns of a power array: the bands, their sum, and the plain energy of each of the hop's
# frames, which places an edge more sharply than the 32 ms window can.
BAND_STARTS = np.array([3, 7, 11, 15, 19, 24, 30, 37, 46, 57, 70, 86, 105])  # bins of 31.25 Hz
LOW_BANDS = 9  # those under 1.8 kHz, where a voice outweighs most noise
TOTAL = len(BAND_STARTS)
COLUMNS = TOTAL + 1 + HOP_FRAMES
PHASE_BINS = np.arange(8, 104, 2)  # the window makes neighbouring bins nearly the same
# Turns the phases of a pair's cross-spectrum into its own, and into those of the reverse pair.
BOTH_WAYS = np.tile(np.array([(1, 1), (1, -1)], np.float32), len(PHASE_BINS))
WINDOW = 256
STEADINESS_LAGS = (1, 3, 7)  # hops

_INT16_STEP = np.float32(1 / 32768)
_ROUNDING = 2e-10  # a power that 16 bits round to zero, and that a codec may make of zeros
_FULL_SCALE = 0.98
_IMPOSSIBLE = 1e5  # a sample beyond this is damage, even in floats on the scale of int16
_RATE = 8000
_FRAME = _RATE // FRAMES_PER_SECOND
_HOP = HOP_FRAMES * _FRAME
_LEAD_IN = WINDOW - _HOP
_CHUNK_S = 24  # of all channels together: the most that stays in the cache
_TILE = 16  # spectra in one matrix product, whose order of summing may depend on its size
# Differencing removes DC and tilts the spectrum; this levels it again above 300 Hz.
_UNTILT = (1 / np.sin(np.pi * np.maximum(BAND_STARTS + 2, 10) / WINDOW) ** 2).astype(np.float32)
_BAND_OF_BIN = np.digitize(range(WINDOW // 2 + 1), BAND_STARTS)[:, None] - 1
_TO_BANDS = (np.arange(TOTAL) == _BAND_OF_BIN) * _UNTILT
_TO_BANDS = np.column_stack((_TO_BANDS, _TO_BANDS.sum(axis=1)))
_HARMONICS = slice(3, 43)
_PARTIALS = slice(4, 68, 2)  # whose steadiness is measured
_PHASES = slice(PHASE_BINS[0], PHASE_BINS[-1] + 1, 2)
# Crosstalk's reverberation: power falls to 0.6 in a hop, for an RT60 of 0.55 s.
_DECAY = (0.4 * 0.6 ** np.arange(16)[::-1]).astype(np.float32)


def _pitch_combs() -> tuple[Array, Array]:
    """Weights for the mean magnitude, and a row of harmonics for each pitch from 80 to 500 Hz."""
    bins = np.arange(_HARMONICS.start, _HARMONICS.stop)
    periods = np.linspace(16, 100, 39)[:, None]
    taper = np.sin(np.pi * (bins - 1) / 44) ** 0.5 / np.maximum(bins, 8) ** 0.5
    # The window blurs the close harmonics of a low voice; the last factor makes up for it.
    combs = np.cos(2 * np.pi * bins * periods / WINDOW) * (1 + (periods / 85) ** 2) * taper
    # Whole numbers times short binary fractions add up exactly, in any order.
    return (taper / 1024).astype(np.float32), (np.rint(combs * 256) / 2**18).astype(np.float32)


_TAPER, _COMBS = _pitch_combs()


def columns(*arrays: Array) -> Array:
    """np.stack on the last axis, at a third of its cost."""
    return np.array(arrays, np.float32).transpose(1, 2, 0)


class ChannelPairs:
    """The ordered pairs of channels: crosstalk goes from a source channel to a target channel.

    Converts axis 1 of an array between channels and pairs. For two channels that is free.
    """

    def __init__(self, channels: int) -> None:
        pairs = [(i, j) for i in range(channels) for j in range(channels) if i != j]
        self.channels = channels
        self.target, self.source = np.array(pairs, np.int64).reshape(-1, 2).T
        reverse = np.array([pairs.index((j, i)) for i, j in pairs], np.int64)
        forward = np.flatnonzero(self.target < self.source)
        self.twins = np.column_stack((forward, reverse[forward]))  # a pair, and its reverse
        orders = (self.target, self.source, reverse, self.twins.ravel().argsort())
        views = (np.s_[:], np.s_[::-1], np.s_[::-1], np.s_[:])
        indices: tuple[slice | Ints, ...] = views if channels == 2 else orders
        self._target, self._source, self._reverse, self._untwin = indices

    def __len__(self) -> int:
        return len(self.source)

    def at_target(self, values: Table) -> Table:
        return values[:, self._target]

    def at_source(self, values: Table) -> Table:
        return values[:, self._source]

    def at_either(self, values: Table) -> Table:
        """The greater of the values at each pair's two ends."""
        either: Table = np.maximum(self.at_source(values), self.at_target(values))
        return either

    def reversed(self, values: Table) -> Table:
        """For each pair, the value of the pair that leads back."""
        return values[:, self._reverse]

    def both_ways(self, values: Array) -> Array:
        """From (rows, twins, 2, ...) to (rows, pairs, ...)."""
        return values.reshape(len(values), -1, *values.shape[3:])[:, self._untwin]

    def by_target(self, how: np.ufunc, values: Table) -> Table:
        """For each channel, one value from the pairs whose target it is."""
        if self.channels == 2:
            return values
        grouped = values.reshape(len(values), self.channels, -1, *values.shape[2:])
        result: Table = how.reduce(grouped, axis=2)
        return result

    def by_source(self, how: np.ufunc, values: Array) -> Array:
        """For each channel, one value from the pairs whose source it is."""
        return self.by_target(how, self.reversed(values))

    def of_others(self, values: Table) -> Table:
        """For each channel, the greatest value among the others."""
        return self.by_target(np.maximum, self.at_source(values))


class Spectra(NamedTuple):
    """A run of hops. Arrays are (hops, channels, ...)."""

    power: Array  # COLUMNS; the total is close to the mean square of the samples
    tail: Array  # a decaying mean of the power of earlier hops
    voicing: Array  # about 0.2 for noise, 0.5 and more for a vowel
    steadiness: Array  # at each lag: near 1 for tones and held notes, lower for a voice
    phase: Array  # of each of the pairs' twins: unit vectors at PHASE_BINS, x and y in turn
    clipped: Flags
    missing: Flags  # (hops, channels, HOP_FRAMES)

    def cut(self, start: int, stop: int | None = None) -> "Spectra":
        return Spectra._make(array[start:stop] for array in self)

    @staticmethod
    def join(parts: "Sequence[Spectra]") -> "Spectra":
        return Spectra._make(map(np.concatenate, zip(*parts, strict=True)))


class SpectrumAnalyzer:
    """Collects samples and analyses their whole hops."""

    def __init__(self, rate: int, pairs: ChannelPairs) -> None:
        channels = pairs.channels
        self._rate = rate
        self._twin_ends = (np.s_[:1], np.s_[1:]) if channels == 2 else pairs.target[pairs.twins.T]
        self._chunk = _CHUNK_S * rate // channels
        self._context = 4 * rate // FRAMES_PER_SECOND
        # What waits to be analysed, after `_context` samples that have been.
        self._audio: Array = np.full((self._context, channels), np.nan, np.float32)
        self._filled = self._context
        self._past: Array = np.full((len(_DECAY), channels * COLUMNS), TINY)
        self._partials = np.zeros((1, channels, 32), np.complex64)
        self._advances = np.zeros((STEADINESS_LAGS[-1], channels, 64), np.float32)
        self._gain = rate // _RATE
        self._window = (np.hamming(WINDOW) / self._gain).astype(np.float32)
        self._samples = 0
        self.frames = self.analysed = 0  # whole frames that have been pushed, and analysed

    def push(self, samples: Samples, due: int = 0) -> Spectra | None:
        """The whole hops, once there are `due` frames in all."""
        if len(samples) > self._chunk:
            keep_heap()
            chunks = (samples[at : at + self._chunk] for at in range(0, len(samples), self._chunk))
            parts = [spectra for chunk in chunks if (spectra := self.push(chunk, due))]
            return Spectra.join(parts) if parts else None
        start, stop = self._filled, self._filled + len(samples)
        if stop > len(self._audio):  # with room for the blocks of a live step
            kept = self._audio[:start]
            self._audio = np.empty((stop + self._rate // 4, kept.shape[1]), np.float32)
            self._audio[:start] = kept
        if samples.dtype.kind == "i":
            np.multiply(samples, _INT16_STEP, out=self._audio[start:stop])
        else:
            self._audio[start:stop] = samples
        self._filled, self._samples = stop, self._samples + len(samples)
        frames = self.frames = self._samples * FRAMES_PER_SECOND // self._rate
        return self.analyse() if frames >= due and frames - self.analysed >= HOP_FRAMES else None

    def latest_hop(self) -> Array:
        """The samples of the last 20 ms."""
        return self._audio[self._filled - self._context // 2 : self._filled]

    def analyse(self) -> Spectra:
        """The whole hops that wait, of which there must be one."""
        hops, audio = (self.frames - self.analysed) // HOP_FRAMES, self._audio[: self._filled]
        stop = self._index(self.analysed + hops * HOP_FRAMES)
        peak = max(np.maximum.reduce(audio, None), -np.minimum.reduce(audio, None))
        whole = peak < _IMPOSSIBLE
        shape = (hops, audio.shape[1], HOP_FRAMES)
        missing = np.zeros(shape, bool) if whole else self._blank(audio[:stop], hops)
        signal = self._at_8_khz(audio[:stop], hops * _HOP)
        change = signal[:, 1:] - signal[:, :-1]
        if not whole:
            change[np.isnan(change)] = 0
        if peak < _FULL_SCALE:
            clipped = np.zeros(shape[:2], bool)
        else:
            loud = np.abs(signal[:, _LEAD_IN + 1 :]) >= _FULL_SCALE * self._gain
            clipped = np.asarray(loud.reshape(-1, hops, _HOP).any(axis=2)).T
        self._audio = audio[stop - self._context :].copy()
        self._filled = len(self._audio)
        self.analysed += hops * HOP_FRAMES
        power, *others = self._measure(change, hops)
        return Spectra._make((power, self._tail(power), *others, clipped, missing))

    def _index(self, frame: Frames) -> Frames:
        """Where a frame starts in the samples that wait."""
        first = -self.analysed * self._rate // FRAMES_PER_SECOND
        return self._context + first - -frame * self._rate // FRAMES_PER_SECOND

    def _blank(self, audio: Array, hops: int) -> Flags:
        """Fill with NaN each channel's frames with a lost or impossible sample; say which."""
        edges = self._index(np.arange(self.analysed, self.analysed + hops * HOP_FRAMES + 1))
        missing: Flags = ~np.logical_and.reduceat(np.abs(audio) < _IMPOSSIBLE, edges[:-1])
        audio[self._context :][missing.repeat(np.diff(edges), 0)] = np.nan
        return missing.reshape(hops, HOP_FRAMES, -1).swapaxes(1, 2)

    def _at_8_khz(self, audio: Array, count: int) -> Array:
        """Sums of neighbours, (channels, lead-in + count). Some treble folds down, so s is seen."""
        width, uneven = divmod(self._rate, _RATE)
        if uneven:
            ends = np.arange(self.analysed * _FRAME - _LEAD_IN, self.analysed * _FRAME + count + 1)
            last, share = np.divmod(ends * self._rate - 1, _RATE)
            last += self._index(0)
            later = (share / _RATE).astype(np.float32)[:, None]
            total = audio.take(last, 0) * later + audio.take(last - width, 0) * (1 - later)
            for back in range(1, width):
                total += audio.take(last - back, 0)
            return np.ascontiguousarray(total.T)
        lanes = audio[self._context - (_LEAD_IN + 1) * width :].T
        signal: Array = np.add(lanes[:, ::width], lanes[:, 1::width] if width > 1 else 0, order="C")
        for offset in range(2, width):
            signal += lanes[:, offset::width]
        return signal

    def _measure(self, change: Array, hops: int) -> tuple[Array, ...]:
        channels = len(change)
        strides = (_HOP * change.itemsize, *change.strides)
        windows = np.ndarray((hops, channels, WINDOW), np.float32, change, 0, strides)
        # With any other norm, numpy takes the transform in double precision.
        spectrum = np.fft.rfft(np.multiply(windows, self._window, order="C"), norm="forward")
        magnitude = np.abs(spectrum)
        magnitude += 1e-12
        target, source = (spectrum[:, ends, _PHASES] for ends in self._twin_ends)
        cross = np.multiply(target, source.conj(), order="C")
        cross *= np.reciprocal(np.abs(cross) + 1e-24).astype(np.complex64)
        phase = cross.view(np.float32)
        steadiness = self._steadiness(spectrum[..., _PARTIALS], magnitude[..., _PARTIALS])

        harmonics = magnitude[..., _HARMONICS].reshape(hops * channels, -1)
        shares = harmonics / np.vecdot(harmonics, _TAPER)[:, None]
        voicing = np.maximum.reduce(_COMBS @ np.rint(shares, out=shares).T).reshape(hops, channels)

        power = np.empty((hops, channels, COLUMNS), np.float32)
        rows = hops * channels
        squares = np.empty((rows + -rows % _TILE, len(_TO_BANDS)), np.float32)
        np.square(magnitude.reshape(rows, -1), out=squares[:rows])
        squares[rows:] = 0
        bands = squares.reshape(-1, _TILE, len(_TO_BANDS)) @ _TO_BANDS
        power.reshape(rows, -1)[:, : TOTAL + 1] = bands.reshape(len(squares), -1)[:rows]
        frames = windows[..., _LEAD_IN:].reshape(hops, channels, HOP_FRAMES, _FRAME)
        np.multiply(np.vecdot(frames, frames), 1 / 64 / self._gain**2, out=power[..., TOTAL + 1 :])
        power *= power[..., TOTAL, None] > _ROUNDING
        power += TINY
        return power, voicing, steadiness, phase

    def _steadiness(self, spectrum: Table, magnitude: Array) -> Array:
        """The cosine between each bin's advance of phase in a hop, now and some hops ago.

        That advance is a partial's exact frequency, which an instrument holds and a voice does not.
        """
        hops = len(spectrum)
        partials = np.concatenate((self._partials, spectrum * np.reciprocal(np.sqrt(magnitude))))
        now = (partials[1:] * partials[:-1].conj()).view(np.float32)
        now /= np.sqrt(np.vecdot(now, now) + TINY**2)[..., None]
        advances = np.concatenate((self._advances, now))
        self._partials, self._advances = partials[hops:].copy(), advances[hops:].copy()
        return columns(*(np.vecdot(now, advances[-hops - lag : -lag]) for lag in STEADINESS_LAGS))

    def _tail(self, power: Array) -> Array:
        history = np.concatenate((self._past, power.reshape(len(power), -1)))
        self._past = history[len(power) :].copy()
        shape, strides = (len(power), *self._past.shape), (history.strides[0], *history.strides)
        tail: Array = _DECAY @ np.ndarray(shape, np.float32, history, 0, strides)
        return tail.reshape(power.shape)

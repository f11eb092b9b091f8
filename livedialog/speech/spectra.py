"""Short-time analysis: samples in, band powers and voicing out. It does not adapt.

Time has four units here. A hop is two 10 ms frames and has one spectrum. A tile is five hops, and
is analysed as a whole, so that no arithmetic depends on the size of a block. A step is five tiles:
what the detector has learned changes only between steps.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Flags, Samples
from livedialog.frames import FRAMES_PER_SECOND

Array = NDArray[np.float32]

HOP_FRAMES = 2
TILE_HOPS = 5
STEP_HOPS = 25
TILE_FRAMES = TILE_HOPS * HOP_FRAMES
STEP_FRAMES = STEP_HOPS * HOP_FRAMES
DB = np.float32(10 / np.log(10))  # in a natural logarithm of power
TINY = np.float32(1e-18)  # the power of exact zeros, so that every ratio is defined

# The columns of a power array: the bands, their sum, and the plain energy of each of the hop's
# frames, which places an edge more sharply than the 32 ms window can.
BAND_STARTS = np.array([3, 7, 11, 15, 19, 24, 30, 37, 46, 57, 70, 86, 105])  # bins of 31.25 Hz
LOW_BANDS = 9  # those under 1.8 kHz, where a voice outweighs most noise
TOTAL = len(BAND_STARTS)
COLUMNS = TOTAL + 1 + HOP_FRAMES

_INT16_STEP = np.float32(1 / 32768)
_RATE = 8000
_FRAME = _RATE // FRAMES_PER_SECOND
_HOP = HOP_FRAMES * _FRAME
_WINDOW = np.hamming(256).astype(np.float32)
_LEAD_IN = len(_WINDOW) - _HOP
_CHUNK_TILES = 600  # the most that are analysed at once; more would only cost memory
# Differencing removes DC and tilts the spectrum; this levels it again above 300 Hz.
_UNTILT = (1 / np.sin(np.pi * np.maximum(BAND_STARTS + 2, 10) / 256) ** 2).astype(np.float32)
_HARMONICS = slice(3, 43)


def by_step(timeline: Array, steps: int) -> Array:
    """A view of (channels, hops, ...) as (steps, channels, hops of the step, ...)."""
    return timeline.reshape(len(timeline), steps, -1, *timeline.shape[2:]).swapaxes(0, 1)


def _pitch_combs() -> Array:
    """A column of ones, then a comb of harmonics for each pitch from 80 to 500 Hz."""
    bins = np.arange(_HARMONICS.start, _HARMONICS.stop)[:, None]
    periods = np.linspace(16, 100, 39)
    taper = np.sin(np.pi * (bins - 1) / 44) ** 0.5 / np.maximum(bins, 8) ** 0.5
    # The window blurs the close harmonics of a low voice; the last factor makes up for it.
    combs = np.cos(2 * np.pi * bins * periods / 256) * (1 + (periods / 85) ** 2)
    return (np.hstack((np.ones_like(bins), combs)) * taper).astype(np.float32)


_COMBS = _pitch_combs()


@dataclass(frozen=True)
class Spectra:
    """A stretch of audio that starts on a tile, as the detector sees it."""

    power: Array  # (channels, hops, COLUMNS)
    voicing: Array  # (channels, hops): about 0.2 for noise, 0.5 and more for a vowel
    extremes: Array  # (2, channels, tiles): the lowest and the highest sample
    missing: Flags  # (frames,)

    def blanked(self) -> "Spectra":
        """As long a stretch of missing audio."""
        power, missing = np.full_like(self.power, TINY), np.ones_like(self.missing)
        return Spectra(power, self.voicing * 0, self.extremes * np.nan, missing)


class SpectrumAnalyzer:
    """Collects samples and analyses them a tile at a time."""

    def __init__(self, rate: int, channels: int) -> None:
        self._rate = rate
        self._context = 4 * rate // FRAMES_PER_SECOND
        size = self._context + self._edge(_CHUNK_TILES * TILE_FRAMES) + 1
        self._buffer = np.empty((size, channels), np.float32)
        self._buffer[: self._context] = np.nan
        self._filled = self._context
        self.analysed = 0  # frames; the later ones wait in the buffer, after some context
        self._samples = 0
        # Freeing one large array teaches glibc to keep its heap. Otherwise it returns each block's
        # temporaries to the system, and faulting them in again takes a third of the time.
        np.empty(24 << 20, np.uint8)

    @property
    def frames(self) -> int:
        """How many whole frames have been pushed."""
        return self._samples * FRAMES_PER_SECOND // self._rate

    def push(self, samples: Samples, due: int = 0) -> Iterator[Spectra]:
        """The whole tiles, once there are `due` frames in all. Exhaust it before the next call."""
        while len(samples):
            part = samples[: len(self._buffer) - self._filled]
            samples = samples[len(part) :]
            space = self._buffer[self._filled : self._filled + len(part)]
            space[:] = part
            if part.dtype == np.int16:
                space *= _INT16_STEP
            self._filled += len(part)
            self._samples += len(part)
            if self.frames >= max(due, self.analysed + TILE_FRAMES):
                frames = (self.frames - self.analysed) // TILE_FRAMES * TILE_FRAMES
                spectra = self._analyse(self._buffer[: self._index(self.analysed + frames)], frames)
                self._discard(frames)
                yield spectra

    def rest(self) -> Spectra:
        """What waits in the buffer, and stays there, filled up to a tile with missing frames."""
        waiting = self.frames - self.analysed
        frames = (waiting // TILE_FRAMES + 1) * TILE_FRAMES
        audio = np.empty((self._index(self.analysed + frames), self._buffer.shape[1]), np.float32)
        whole = self._index(self.frames)
        audio[:whole], audio[whole:] = self._buffer[:whole], self._buffer[whole - 1]
        spectra = self._analyse(audio, frames)
        spectra.missing[waiting:] = True
        return spectra

    def levels_db(self) -> tuple[float, ...]:
        """The level of the last 40 ms on each channel, in dBFS."""
        recent = self._buffer[self._filled - self._context : self._filled]
        power = np.where(np.isfinite(recent), recent, 0).T.copy().var(axis=1)
        return tuple((10 * np.log10(power + 1e-10)).tolist())

    def _edge(self, frame: int) -> int:
        return -(-frame * self._rate // FRAMES_PER_SECOND)

    def _index(self, frame: int) -> int:
        return self._context + self._edge(frame) - self._edge(self.analysed)

    def _discard(self, frames: int) -> None:
        kept = self._buffer[self._index(self.analysed + frames) - self._context : self._filled]
        self._buffer[: len(kept)] = kept
        self._filled = len(kept)
        self.analysed += frames

    def _analyse(self, audio: Array, frames: int) -> Spectra:
        missing = np.zeros(frames, bool)
        whole = np.isfinite(audio).all()
        if not whole:
            sizes = np.diff([self._edge(self.analysed + frame) for frame in range(frames + 1)])
            lost = ~np.isfinite(audio[self._context :]).all(axis=1)
            missing = np.logical_or.reduceat(lost, sizes.cumsum() - sizes)
            audio[self._context :][missing.repeat(sizes)] = np.nan
        signal = self._at_8_khz(audio, frames * _FRAME)
        change = signal[:, 1:] - signal[:, :-1]
        if not whole:
            change[np.isnan(change)] = 0
        tiles = signal[:, _LEAD_IN + 1 :].reshape(len(signal), -1, TILE_FRAMES * _FRAME)
        extremes = np.array((tiles.min(axis=2), tiles.max(axis=2)))
        gain = self._rate // _RATE
        return Spectra(*_measure(change, gain), extremes / gain, missing)

    def _at_8_khz(self, audio: Array, count: int) -> Array:
        """Sums of neighbours, (channels, lead-in + count). Some treble folds down, so s is seen."""
        width, uneven = divmod(self._rate, _RATE)
        if uneven:
            ends = np.arange(self.analysed * _FRAME - _LEAD_IN, self.analysed * _FRAME + count + 1)
            last, share = np.divmod(ends * self._rate - 1, _RATE)
            last += self._context - self._edge(self.analysed)
            later = (share / _RATE).astype(np.float32)[:, None]
            total = audio.take(last, 0) * later + audio.take(last - width, 0) * (1 - later)
            for back in range(1, width):
                total += audio.take(last - back, 0)
            return np.ascontiguousarray(total.T)
        lanes = audio[self._context - (_LEAD_IN + 1) * width :].T
        if width == 1:
            return np.ascontiguousarray(lanes)
        signal: Array = np.add(lanes[:, ::width], lanes[:, 1::width], order="C")
        for offset in range(2, width):
            signal += lanes[:, offset::width]
        return signal


def _measure(change: Array, gain: int) -> tuple[Array, Array]:
    """Power, whose total is close to the mean square of the samples, and voicing."""
    channels, hops = len(change), change.shape[1] // _HOP
    strides = (change.strides[0], _HOP * change.itemsize, change.itemsize)
    windows = np.ndarray((channels, hops, len(_WINDOW)), np.float32, change, 0, strides)
    # With any other norm, numpy takes the transform in double precision.
    spectrum = np.fft.rfft(windows * _WINDOW, norm="forward")
    magnitude = np.abs(spectrum[:, :, _HARMONICS]).reshape(channels, -1, TILE_HOPS, len(_COMBS))
    fit = (magnitude @ _COMBS).reshape(channels, hops, -1)
    voicing = fit[:, :, 1:].max(axis=2) / (fit[:, :, 0] + TINY)

    power = np.empty((channels, hops, COLUMNS), np.float32)
    parts = spectrum.view(np.float32)
    bands = np.add.reduceat(np.square(parts, out=parts), 2 * BAND_STARTS, axis=2)
    np.multiply(bands, _UNTILT, out=power[:, :, :TOTAL])
    np.vecdot(bands, _UNTILT, out=power[:, :, TOTAL])
    frames = change[:, _LEAD_IN:].reshape(channels, hops, HOP_FRAMES, _FRAME)
    np.multiply(np.vecdot(frames, frames), 1 / 64, out=power[:, :, TOTAL + 1 :])
    power /= gain**2
    power += TINY
    return power, voicing

"""Acoustic cues of a voice: pitch range, enrate, spectral flatness and drop-off above 1 kHz.

Only the comparison methods use them. The monitor listens to timing alone.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from livedialog.arrays import Flags, Floats
from livedialog.audio.source import AudioSource, as_float
from livedialog.frames import FRAMES_PER_SECOND

PITCH, ENVELOPE, FLATNESS, DROP_OFF = range(4)
_RATE = 8000  # one band for all recordings, so that the sampling rate is no cue
_HOP = _RATE // FRAMES_PER_SECOND
_WINDOW = 4 * _HOP
_FFT = 512
_HERTZ = np.fft.rfftfreq(_FFT, 1 / _RATE)
_LAGS = slice(_RATE // 500, _RATE // 60)
_VOICED = 0.5  # the autocorrelation from which a frame has a pitch
_NEAR_BEST = 0.8
_ENRATE_FRAMES = FRAMES_PER_SECOND


def frame_cues(audio: AudioSource) -> Floats:
    """(frames, channels, 4): semitones (NaN if unvoiced), amplitude, dB, and dB an octave."""
    import soxr

    resampler = soxr.ResampleStream(audio.rate, _RATE, audio.channels)
    held = np.zeros(((_WINDOW - _HOP) // 2, audio.channels), np.float32)
    parts = [np.zeros((0, audio.channels, 4))]
    for block in audio.blocks(20 * audio.rate):
        scaled = np.nan_to_num(as_float(block))
        held = np.concatenate((held, resampler.resample_chunk(np.ascontiguousarray(scaled))))
        if len(held) >= _WINDOW:
            parts.append(_measure(sliding_window_view(held, _WINDOW, axis=0)[::_HOP]))
            held = held[len(parts[-1]) * _HOP :]
    return np.concatenate(parts)


def voice_cues(frames: Floats, talking: Flags) -> Floats:
    """One speaker's four cues over a clip, from their `frame_cues`; NaN if there is too little."""
    spoken = frames[talking]
    pitch = spoken[np.isfinite(spoken[:, PITCH]), PITCH]
    if len(spoken) < _ENRATE_FRAMES or not len(pitch):
        return np.full(4, np.nan)
    low, high = np.quantile(pitch, (0.05, 0.95))
    means = spoken[:, [FLATNESS, DROP_OFF]].mean(axis=0)
    return np.array([high - low, _enrate(spoken[:, ENVELOPE]), *means])


def _measure(windows: NDArray[np.float32]) -> Floats:
    taper = np.hanning(_WINDOW).astype(np.float32)
    centred = np.array(windows, order="C")
    centred -= centred.mean(axis=-1, keepdims=True)
    power = np.abs(np.fft.rfft(centred * taper, _FFT)) ** 2 + 1e-12
    correlation = np.fft.irfft(power)
    # Dividing by the taper's own autocorrelation undoes its bias against long periods.
    own = np.fft.irfft(np.abs(np.fft.rfft(taper, _FFT)) ** 2)
    periodic = correlation[..., _LAGS] / correlation[..., :1] * (own[0] / own[_LAGS])
    # The first high peak is the period; its multiples can be a little higher.
    tall = periodic[..., :-1] >= _NEAR_BEST * periodic.max(axis=-1, keepdims=True)
    rises = np.diff(periodic, prepend=np.inf) > 0
    lag = _LAGS.start + (tall & rises[..., :-1] & ~rises[..., 1:]).argmax(axis=-1)
    pitch = np.where(periodic.max(axis=-1) > _VOICED, 12 * np.log2(_RATE / lag), np.nan)

    band, high = (slice(*_HERTZ.searchsorted([low, 3400])) for low in (100, 1000))
    decibels = 10 * np.log10(power)
    flatness = decibels[..., band].mean(axis=-1) - 10 * np.log10(power[..., band].mean(axis=-1))
    octaves = np.log2(_HERTZ[high]) - np.log2(_HERTZ[high]).mean()
    drop_off = -decibels[..., high] @ octaves / (octaves @ octaves)
    return np.stack((pitch, np.maximum(centred, 0).mean(axis=-1), flatness, drop_off), axis=-1)


def _enrate(envelope: Floats) -> float:
    """The centre of the envelope's spectrum from 1 to 16 Hz, which follows the syllable rate."""
    pieces = sliding_window_view(envelope, _ENRATE_FRAMES)[:: _ENRATE_FRAMES // 2]
    pieces = (pieces - pieces.mean(axis=1, keepdims=True)) * np.hamming(_ENRATE_FRAMES)
    power = (np.abs(np.fft.rfft(pieces)) ** 2).sum(axis=0)[1:17] + 1e-30
    return float(power @ np.arange(1, 17) / power.sum())

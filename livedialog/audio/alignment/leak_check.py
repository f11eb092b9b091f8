"""Measures the offset between two microphones from the sound that reaches both.

Each voice reaches the other person's microphone a little later, and weaker, than its own. If the
second channel runs late by `offset`, it trails the first by

    offset + flight    while the first person speaks, and the shared sound is louder in the first,
    offset - flight    while the second does, and it is louder in the second.

Both must be heard, and agree but for a flight time that a room allows. A line echo shows in one
direction only, or in both with lags far apart, and so is not taken for an offset.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LARGEST_OFFSET_S = 0.6
LONGEST_FLIGHT_S = 0.015  # 5 m
SIGHTINGS = 3  # in each direction
CONTRAST_DB = 10  # between the directions' balances; the microphones' gains cancel out of it
_RATE = 8000  # or a little more: the analysis runs on thinned audio
_WINDOW = 16384
_SLICE = 512
_BAND_HZ = (200, 3400)
_CLEAR_PEAK = 8.0  # standard deviations
_AGREEMENT_S = 0.004
_REMEMBERED = 60
_WIDEST_DB = 60

Spectrum = NDArray[np.complexfloating]


class _Sighting(NamedTuple):
    balance_db: float  # of the shared sound: the first channel over the second
    lag_s: float


class LeakCheck:
    """Takes aligned audio, and now and then returns how late the second channel still is."""

    def __init__(self, rate: int) -> None:
        self._step = max(rate // _RATE, 1)
        self._rate = rate / self._step
        self._window = np.zeros((_WINDOW * self._step, 2), np.float32)
        self._taper = np.hanning(_SLICE).astype(np.float32)
        # Both channels are cut at the same moments, which would look like sound shared at lag 0.
        from_edge = np.arange(_WINDOW, dtype=np.float32) / _SLICE
        self._fade = np.minimum(np.minimum(from_edge, from_edge[::-1]), 1) ** 2
        self._filled = 0
        self._sightings: deque[_Sighting] = deque(maxlen=_REMEMBERED)

    def forget(self, rest_s: float = 0) -> None:
        """Drop the evidence so far, and ignore the next `rest_s` of audio."""
        self._filled = -round(rest_s * self._rate * self._step)
        self._sightings.clear()

    def push(self, audio: NDArray[np.float32]) -> float | None:
        size = len(self._window)
        while len(audio):
            count = min(len(audio), (size if self._filled >= 0 else 0) - self._filled)
            if self._filled >= 0:
                self._window[self._filled : self._filled + count] = audio[:count]
            self._filled += count
            audio = audio[count:]
            if self._filled == size:
                self._filled = 0
                if sighting := self._listen():
                    self._sightings.append(sighting)
                    if (offset := self._verdict()) is not None:
                        self.forget()
                        return offset
        return None

    def _verdict(self) -> float | None:
        balances, lags = np.array(sorted(self._sightings)).T
        # Two voices can match by chance, but not again and again at one lag.
        repeated = (np.abs(lags - lags[:, None]) <= _AGREEMENT_S).sum(axis=1) >= SIGHTINGS
        kept = repeated & (np.abs(lags - self._sightings[-1].lag_s) <= 2 * LONGEST_FLIGHT_S)
        balances, lags = balances[kept], lags[kept]
        if (
            len(lags) < 2 * SIGHTINGS
            or balances[-SIGHTINGS] - balances[SIGHTINGS - 1] < CONTRAST_DB
        ):
            return None
        voices = np.stack((lags[-SIGHTINGS:], lags[:SIGHTINGS]))
        first, second = np.median(voices, axis=1)
        if np.ptp(voices, axis=1).max() > _AGREEMENT_S or first - second < -0.001:
            return None
        return float(first + second) / 2

    def _listen(self) -> _Sighting | None:
        sounds = np.zeros((2, _WINDOW), np.float32)
        for phase in range(self._step):
            sounds += self._window[phase :: self._step].T
        if np.isnan(sounds.sum()) or not sounds.any(axis=1).all():
            return None
        first, second = np.fft.rfft(sounds * self._fade)
        shift, clarity = self._peak(second * first.conj())
        balance = self._balance(sounds, shift) if clarity >= _CLEAR_PEAK else None
        return None if balance is None else _Sighting(balance, shift / self._rate)

    def _peak(self, cross: Spectrum) -> tuple[int, float]:
        """The lag at which the phases add up best, and how far it stands out (GCC-PHAT)."""
        band = self._band(len(cross))
        phases = np.zeros_like(cross)
        phases[band] = _phase(cross[band])
        sums = np.fft.irfft(phases)
        reach = round(LARGEST_OFFSET_S * self._rate)
        # Magnitudes, because one microphone may be wired the other way round.
        near = np.abs(np.concatenate((sums[-reach:], sums[: reach + 1])))
        best = int(near.argmax())
        return best - reach, float(near[best] / (sums.std() + 1e-20))

    def _balance(self, sounds: NDArray[np.float32], shift: int) -> float | None:
        """The median level difference of the patches of time and frequency that share a sound."""
        slices = (_WINDOW - abs(shift)) // _SLICE
        first, second = (
            np.fft.rfft(samples[start:][: slices * _SLICE].reshape(slices, -1) * self._taper)[
                :, self._band(_SLICE // 2 + 1)
            ]
            for samples, start in zip(sounds, (max(-shift, 0), max(shift, 0)), strict=True)
        )
        # Patches that share nothing have random phases, and their votes cancel.
        votes = _phase(second * first.conj()).real
        balances = 20 * np.log10((np.abs(first) + 1e-12) / (np.abs(second) + 1e-12))
        places = (balances.clip(-_WIDEST_DB, _WIDEST_DB) + _WIDEST_DB + 0.5).astype(np.intp)
        totals = np.bincount(places.ravel(), votes.ravel()).cumsum()
        if abs(totals[-1]) <= _CLEAR_PEAK * np.sqrt(votes.size / 2):
            return None
        return int(np.argmax(totals / totals[-1] >= 0.5)) - _WIDEST_DB

    def _band(self, bins: int) -> slice:
        return slice(*(round(2 * hertz / self._rate * (bins - 1)) for hertz in _BAND_HZ))


def _phase(cross: Spectrum) -> Spectrum:
    phases: Spectrum = cross * (1 / (np.abs(cross) + 1e-20))
    return phases

"""Simulated microphones, with clocks of their own, through the real aligner.

All record a sawtooth that tells the true time, so the output shows its own error at every frame.
"""

import heapq
from dataclasses import dataclass, replace

import numpy as np
import soxr

from livedialog.audio.capture.device_capture import Stamp
from livedialog.audio.capture.device_clock import Aligner
from livedialog.audio.source import from_array
from livedialog.frames import spans_of

RATE = 16000
FRAME = RATE // 100
EPOCH = 123456.789  # the host's clock at true time zero
TOOTH_S = 4
HEIGHT = 30000


@dataclass(frozen=True)
class SimulatedDevice:
    ppm: float = 0
    rate: int = 48000
    block: int = 4096
    start: float = 0
    stamped: bool = True  # whether its timestamps are usable
    jitter_s: float = 0.005  # a callback's mean delay
    drops: tuple = ()  # (time, blocks): lost without a flag
    hold_ups: tuple = ()  # (time, seconds): callbacks wait, and nothing is lost
    outages: tuple = ()  # (time, seconds): gone, then opened anew

    @property
    def true_rate(self):
        return self.rate * (1 + self.ppm / 1e6)

    def lost(self):
        """The spans of true time in which a block's start means that it is lost."""
        period = self.block / self.true_rate
        spans = [(at, at + blocks * period) for at, blocks in self.drops]
        return spans + [(at, at + seconds) for at, seconds in self.outages]

    def callbacks(self, seconds, rng):
        period = self.block / self.true_rate
        starts = np.arange(self.start, seconds, period)
        for first, last in self.lost():
            starts = starts[(starts < first) | (starts >= last)]
        arrivals = starts + period + rng.exponential(self.jitter_s, len(starts))
        for at, length in self.hold_ups:
            arrivals[(arrivals > at) & (arrivals < at + length)] = at + length
        arrivals = np.maximum.accumulate(arrivals)
        ages = (arrivals - starts + rng.normal(0, 0.0003, len(starts))) * self.stamped
        reopened = set(np.searchsorted(starts, [at for at, _ in self.outages]))
        offsets, position = np.arange(self.block) / self.true_rate, 0
        for number, (start, arrived, age) in enumerate(zip(starts, arrivals, ages, strict=True)):
            position *= number not in reopened
            tooth = ((start + offsets) % TOOTH_S * (HEIGHT / TOOTH_S)).round().astype(np.int16)
            yield Stamp(position, EPOCH + float(arrived), float(age), False), tooth
            position += self.block


@dataclass(frozen=True)
class Outcome:
    aligner: Aligner
    times: np.ndarray  # the true time that each frame should hold
    errors_ms: np.ndarray  # (frames, 2); NaN where missing, or too near the tooth's edge to tell
    missing: np.ndarray  # (frames, 2)

    def apart_ms(self, first=0, last=np.inf):
        """The most that the channels differ by, between two times."""
        errors = self.errors_ms[(self.times >= first) & (self.times < last)]
        return float(np.nanmax(np.abs(errors[:, 0] - errors[:, 1])))


def simulate(devices, seconds, seed=0):
    rng = np.random.default_rng(seed)
    aligner = Aligner([device.rate for device in devices], RATE)

    def events(device, track):
        return ((stamp.arrived, track, stamp, x) for stamp, x in device.callbacks(seconds, rng))

    polls = ((EPOCH + at, None, None, None) for at in np.arange(0, seconds, 0.1))
    readings = []
    streams = map(events, devices, aligner.tracks)
    for now, track, stamp, samples in heapq.merge(polls, *streams, key=lambda event: event[0]):
        if track:
            track.push(stamp, samples)
        frames = aligner.read(now).reshape(-1, FRAME, len(devices))
        readings.append(frames[:, FRAME // 2] + 0 * frames.sum(axis=1))  # NaN if any sample is
    heard = np.concatenate(readings) * (32768 * TOOTH_S / HEIGHT)
    times = aligner.zero / RATE - EPOCH + (np.arange(len(heard)) + 0.5) / 100
    errors = (heard - times[:, None] + TOOTH_S / 2) % TOOTH_S - TOOTH_S / 2
    errors[np.abs((times + TOOTH_S / 2) % TOOTH_S - TOOTH_S / 2) < 0.1] = np.nan
    return Outcome(aligner, times, 1000 * errors, np.isnan(heard))


def troubled(seconds, rng, **device):
    """Each minute, one to five blocks are dropped, and callbacks wait for up to 0.5 s."""
    minutes = np.arange(0, seconds, 60)
    drops = tuple((at + rng.uniform(5, 25), int(rng.integers(1, 6))) for at in minutes)
    hold_ups = tuple((at + rng.uniform(35, 55), rng.uniform(0.05, 0.5)) for at in minutes)
    return SimulatedDevice(drops=drops, hold_ups=hold_ups, **device)


def count_losses(devices, outcome):
    """Losses that happened, those that were found, and missing spans where none happened."""
    happened = found = invented = 0
    for device, missing in zip(devices, outcome.missing.T, strict=True):
        spans, lost = outcome.times[0] + spans_of(missing) / 100, np.array(device.lost())
        meet = (spans[:, :1] < lost[:, 1] + 0.05) & (spans[:, 1:] > lost[:, 0])
        happened += len(lost)
        found += meet.any(axis=0).sum()
        invented += (~meet.any(axis=1)).sum()
    return happened, found, invented


def on_own_clock(sound, late_s=0.0, ppm=0.0):
    """One channel, as by a recorder that began `late_s` earlier and runs `ppm` fast."""
    sound = soxr.resample(sound, 1, 1 + ppm / 1e6) if ppm else sound
    late = round(late_s * RATE)
    hiss = np.random.default_rng(0).normal(0, 3e-4, max(late, 0)).astype(np.float32)
    return np.concatenate((hiss, sound[max(-late, 0) :]))


def as_source(audio, rate=RATE, seekable=True):
    """An array of (samples,) or (samples, channels) as a recording."""
    source = from_array(audio.reshape(len(audio), -1), rate)
    return source if seekable else replace(source, excerpt=None)

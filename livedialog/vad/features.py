"""The speech network's features: each hop, compared with what was learned before it.

Nearly all are a channel's power over an estimate: its noise floor, that plus crosstalk, its own
recent past, or its person's usual level. So they do not depend on gains, noise or the room.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from livedialog.arrays import Flags, Ints
from livedialog.vad.adaptation import Adaptation, Estimates, Observations, delayed
from livedialog.vad.crosstalk import MAX_DELAY
from livedialog.vad.spectra import COLUMNS, DB, TINY, TOTAL, Array, ChannelPairs, Spectra
from livedialog.vad.tracking import LEVELS, SEGMENT_HOPS, by_segment, clip

# The range of each ratio in dB, in the order of `_features`; values beyond it are clipped.
_BY_BAND_DB = np.repeat([(0, 54), (-15, 24), (-15, 24), (-54, 0)], COLUMNS, axis=0)
_BROAD_DB = [(-48, 15), (-48, 15), (-24, 36), (-30, 30), (-30, 15), (-24, 24)]
_LOWEST, _HIGHEST = (10 ** (np.vstack((_BY_BAND_DB, _BROAD_DB)).T / 10)).astype(np.float32, "C")
_HISS = np.exp(LEVELS.hiss_db / DB)
_LOG_SHIFT = 20  # leaves the exponent and three bits: eight units in a doubling of power
_LOG_OF_ONE = int(np.float32(1).view(np.int32)) >> _LOG_SHIFT


class ScheduleParameters(Struct, frozen=True):
    every: int = 4  # segments between renewals of settled estimates
    eager: int = 12  # of each channel's first segments with a voice, each renews them at once
    voicing: float = 0.5  # a hop above this, and below the next, sounds like a voice
    steadiness: float = 0.8


SCHEDULE = ScheduleParameters()


class Schedule:
    """After which segments the estimates are renewed.

    Live, learning from four segments costs little more than from one, and settled estimates hardly
    move in two seconds. The times follow from the audio alone, so blocks make no difference.
    """

    def __init__(self, channels: int) -> None:
        self._ended = 0
        self._voiced = np.zeros((1, channels), np.int64)

    def advance(self, spectra: Spectra) -> tuple[Flags, Flags]:
        """For whole segments: whether one is due, and which channels are so faint as to be dead."""
        numbers = np.arange(len(spectra.power) // SEGMENT_HOPS) + self._ended + 1
        self._ended = numbers[-1]
        due = (numbers % SCHEDULE.every == 0) | (numbers < SCHEDULE.every)
        if self._voiced.min() < SCHEDULE.eager:
            moving = spectra.steadiness[..., 1] < SCHEDULE.steadiness
            hops = by_segment(spectra.voicing * moving) > SCHEDULE.voicing
            voiced = hops.sum(axis=2) >= LEVELS.voiced_hops
            counts = self._voiced + voiced.cumsum(axis=0)
            due |= (voiced & (counts <= SCHEDULE.eager)).any(axis=1)
            self._voiced = counts[-1:]
        return due, (by_segment(spectra.power[..., TOTAL]).copy() < _HISS).all(axis=2)


class Features(NamedTuple):
    values: Array  # whole numbers, (hops, channels, features)
    unknown: Flags  # (hops, channels, HOP_FRAMES): missing, or from a dead microphone
    dead: Flags  # the latter
    in_room: Flags  # (hops or 1, channels)
    seen: Observations | None  # of the segments that were learned from meanwhile


class FeatureExtractor:
    def __init__(self, pairs: ChannelPairs, lines: Flags) -> None:
        """`lines` marks the channels that are known not to be microphones in a shared room."""
        self._pairs = pairs
        self._adaptation = Adaptation(pairs, lines)
        self._schedule = Schedule(pairs.channels)
        self._estimates = Estimates.at_first(pairs)
        self._recent: list[Spectra] = []  # MAX_DELAY hops, then those not yet learned from
        self._waiting = 0  # the number of the latter

    def push(self, spectra: Spectra, last: bool = False) -> Features:
        if not self._recent:
            silence = Spectra._make(np.zeros((MAX_DELAY, *a.shape[1:]), a.dtype) for a in spectra)
            self._recent.append(silence)
        self._recent.append(spectra)
        first, self._waiting = self._waiting, self._waiting + len(spectra.power)
        known, seen, past = self._estimates, None, self._recent
        if last or self._waiting // SEGMENT_HOPS > first // SEGMENT_HOPS:
            past = self._recent = [Spectra.join(self._recent)]
            known, seen = self._learn(first, last)
        if known.delay.any():
            powers = zip(*((part.power, part.tail) for part in past), strict=True)
            sources = [delayed(np.concatenate(p)[first:], known.delay, self._pairs) for p in powers]
        else:
            sources = [self._pairs.at_source(values) for values in (spectra.power, spectra.tail)]
        # In a room, digital silence that outlasts a hop's tail is a dropout; a codec makes less.
        zeros = spectra.power[..., TOTAL] + spectra.tail[..., TOTAL] < 3 * TINY
        unknown = spectra.missing | (zeros & known.in_room | known.dead)[..., None]
        values = self._features(spectra, known, unknown, *sources)
        return Features(values, unknown, unknown > spectra.missing, known.in_room, seen)

    def _learn(self, first: int, last: bool) -> tuple[Estimates, Observations | None]:
        """The estimates for each waiting hop from `first` on; learns if any are to be renewed."""
        (history,), before = self._recent, self._estimates
        judged, ended = first // SEGMENT_HOPS, self._waiting // SEGMENT_HOPS
        start, stop = MAX_DELAY + judged * SEGMENT_HOPS, MAX_DELAY + ended * SEGMENT_HOPS
        due, faint = np.zeros(0, bool), np.zeros((0, self._pairs.channels), bool)
        if stop > start:
            due, faint = self._schedule.advance(history.cut(start, stop))
        urgent = last or before.dead.any() or (faint & before.in_room).any()
        if not (ended and (urgent or due.any())):
            return before, None
        rows, seen = self._adaptation.advance(history.cut(0, stop))
        for array, value in zip(rows, before, strict=True):
            np.asarray(array)[:1] = value
        in_force = self._in_force(rows, judged, due, faint)
        self._estimates = Estimates._make(array[in_force[-1], None].copy() for array in rows)
        each_hop = in_force[np.arange(first, self._waiting) // SEGMENT_HOPS]
        self._recent = [Spectra._make(array[stop - MAX_DELAY :].copy() for array in history)]
        self._waiting -= ended * SEGMENT_HOPS
        return Estimates._make(array.take(each_hop, 0) for array in rows), seen

    def _in_force(self, rows: Estimates, judged: int, due: Flags, faint: Flags) -> Ints:
        """The row that holds during each segment. A death in the room, or its end, cannot wait."""
        bits = 1 << np.arange(self._pairs.channels)
        in_room, dead = (rows.in_room @ bits).tolist(), (rows.dead @ bits).tolist()
        chosen = [0] * (judged + 1)
        for renew, channels in zip(due.tolist(), (faint @ bits).tolist(), strict=True):
            row = chosen[-1]
            chosen.append(len(chosen) if renew or channels & in_room[row] or dead[row] else row)
        return np.array(chosen)

    def _features(
        self, spectra: Spectra, known: Estimates, unknown: Flags, direct: Array, tail: Array
    ) -> Array:
        """`direct` and `tail` are the powers at each pair's source, as late as its crosstalk."""
        pairs, power, floor = self._pairs, spectra.power, known.floor
        noise = pairs.at_source(floor + floor)
        direct = np.maximum(direct - noise, 0) * known.gains[:, :, 0]
        tail = np.maximum(tail - noise, 0) * known.gains[:, :, 1]
        with_direct = floor + pairs.by_target(np.add, direct)
        total, own_tail = power[..., TOTAL : TOTAL + 1], spectra.tail[..., TOTAL : TOTAL + 1]
        # Somebody without a microphone may be speaking, and would then be heard this loud.
        unseen = pairs.at_source(known.levels[..., :1] * unknown[..., :1])
        unseen = pairs.by_target(np.maximum, unseen * known.gains[:, :, 0, TOTAL : TOTAL + 1])
        ratios: Array = np.concatenate(
            (
                power / floor,
                power / with_direct,
                power / (with_direct + pairs.by_target(np.add, tail)),
                power / (total + own_tail),
                total / known.levels,
                total / pairs.of_others(total),
                total / (own_tail + TINY),
                unseen / total,
            ),
            axis=2,
        )
        # The top bits of a float are its logarithm, near enough, and cost almost nothing.
        logs = clip(ratios, _LOWEST, _HIGHEST).view(np.int32)
        logs >>= _LOG_SHIFT
        logs -= _LOG_OF_ONE
        match = pairs.both_ways(np.vecdot(spectra.phase[:, :, None, None], known.signatures))
        parts = (
            logs,
            100 * spectra.voicing[..., None],
            pairs.by_source(np.maximum, match[..., :1]),
            pairs.by_target(np.maximum, match),
            known.context.repeat(len(power) // len(known.context), 0),
            64 * spectra.steadiness,
        )
        features: Array = np.concatenate(parts, axis=2, dtype=np.float32)
        return np.rint(features, out=features)

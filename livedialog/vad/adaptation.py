"""What the detector learns about a session from each segment: noise, levels and crosstalk."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from livedialog.arrays import Flags, Ints
from livedialog.vad.convnet import LOGIT_UNITS, ConvNet
from livedialog.vad.crosstalk import MAX_DELAY, CrosstalkModel, EchoDelay, SharedRoom
from livedialog.vad.spectra import (
    BOTH_WAYS,
    COLUMNS,
    DB,
    PHASE_BINS,
    TINY,
    TOTAL,
    WINDOW,
    Array,
    ChannelPairs,
    Spectra,
    columns,
)
from livedialog.vad.tracking import (
    LEVELS,
    SEGMENT_HOPS,
    DecayingMean,
    NoiseFloor,
    PeakHold,
    Segments,
    by_segment,
    clip,
    tenths_of,
)

CONTEXT = 20  # features that say how far to trust the estimates
_UPPER = np.flatnonzero(np.triu(np.ones((8, 8)), 1))
# From a cross-spectrum's real and imaginary parts to the cross-correlation (GCC-PHAT) at lags of up
# to 6 ms: first those at which the source leads, then those at which the target does, then none.
_LAGS = np.arange(1, 49)
_TURNS = np.exp(-2j * np.pi * np.r_[_LAGS, -_LAGS, 0][:, None] * PHASE_BINS / WINDOW)
_TO_LAGS = np.ascontiguousarray(_TURNS.astype(np.complex64).view(np.float32).T) / len(PHASE_BINS)


class Memories(Struct, frozen=True):
    """For how many segments each running mean looks back."""

    gating: float = 40
    speech: float = 16
    background: float = 8
    direction: float = 12
    steadiness: float = 6


MEMORIES = Memories()


class Estimates(NamedTuple):
    """Arrays are (segments or hops, channels or pairs, ...)."""

    floor: Array
    levels: Array  # peak powers: the person's usual, the loudest of late, and the background's
    delay: Ints  # of each pair's crosstalk, in hops
    gains: Array  # of each pair's crosstalk: direct, then tail
    signatures: Array  # by twins and way: the phases that the source gives, and the background
    context: Array
    in_room: Flags
    dead: Flags

    @classmethod
    def at_first(cls, pairs: ChannelPairs) -> "Estimates":
        return cls(
            np.full((1, pairs.channels, COLUMNS), TINY),
            np.full((1, pairs.channels, 3), np.exp(LEVELS.faintest_db / DB), np.float32),
            np.zeros((1, len(pairs)), np.int64),
            np.full((1, len(pairs), 2, COLUMNS), 0.125, np.float32),
            np.zeros((1, len(pairs.twins), 2, 2, 2 * len(PHASE_BINS)), np.float32),
            np.zeros((1, pairs.channels, CONTEXT), np.float32),
            *np.zeros((2, 1, pairs.channels), bool),
        )


class Observations(NamedTuple):
    """What the checks of the signal need of each segment: (segments, channels or pairs, ...)."""

    segments: Segments
    clipped: Flags  # (hops, channels)
    in_room: Flags
    cues: Array  # the classifier's inputs, for fitting
    conditions: Array  # its log odds: nobody speaks, one microphone, background, ducking, one room
    separation_db: Array  # the mean attenuation of a pair's two voices; NaN until known
    margin_db: Array  # the target's own voice over the source's crosstalk there; NaN until known


class SegmentClassifier:
    """Whose voice a segment holds, when the microphones' gains are unknown; and what is amiss.

    The louder channel need not be the speaker's. But a voice arrives first in its own microphone,
    and its level there rises sooner and falls further. A network weighs such cues for each pair.
    The factors here only bring each cue to a range of about 50.
    """

    def __init__(self, pairs: ChannelPairs) -> None:
        self._pairs = pairs
        self._usual = DecayingMean(MEMORIES.speech, prior=0.1)
        self._network = ConvNet("segments", len(pairs), pairs.reversed)

    def cues(
        self, segments: Segments, of_pairs: list[Array], of_channels: list[Array], loudest_db: Array
    ) -> Array:
        """Whole numbers (segments, pairs, cues): the given, its own, and their usual values."""
        pairs, speech = self._pairs, segments.pair_speech
        voiced, own = speech.sum(axis=2, keepdims=True), segments.speech.sum(axis=2)
        floor_db = DB * np.log(segments.floor[..., TOTAL])
        imbalance = pairs.at_source(loudest_db) - pairs.at_target(loudest_db)
        balance = np.log(pairs.at_source(segments.total) / pairs.at_target(segments.total))
        scatter = np.vecdot(speech, np.diff(balance, prepend=balance[..., :1]) ** 2) / (
            voiced[..., 0] + 0.01
        )
        each = columns(
            2 * np.maximum(segments.voiced_peak_db - loudest_db, -40),
            2 * np.maximum(segments.peak_db - loudest_db, -40),
            2 * np.minimum(loudest_db - LEVELS.faintest_db, 16),
            2 * own,
            np.vecdot(segments.speech, segments.snr_db) / 12,
            *of_channels,
            64 * np.vecdot(segments.speech, segments.steadiness) / (own + 1),
            np.maximum(floor_db - loudest_db, -70),
            clip(segments.low_db - floor_db, 0, 50),
        )
        tracks = (segments.snr_db, segments.treble_db, segments.flux[..., 0], 50 * segments.voicing)
        both = np.stack([*map(pairs.at_source, tracks), *map(pairs.at_target, tracks)], axis=2)
        in_speech = np.vecdot(both, speech[:, :, None]) / (voiced + 0.5)
        both -= both.sum(axis=3, keepdims=True) / SEGMENT_HOPS
        spread = np.sqrt(np.vecdot(both, both) + 4)
        both /= spread[..., None]
        correlations = (both @ both.swapaxes(2, 3)).reshape(*voiced.shape[:2], -1)
        lags = 128 * (segments.phase[:, :, None] @ _TO_LAGS)[:, :, 0]
        sides = lags[..., :-1].reshape(*voiced.shape[:2], 2, -1)
        cues = np.concatenate(
            (
                columns(*of_pairs, 2 * imbalance, lags[..., -1]),
                pairs.at_source(each),
                pairs.at_target(each),
                each.max(axis=1, keepdims=True) - pairs.at_either(each),  # a third channel has more
                2 * in_speech,
                spread,
                64 * correlations.take(_UPPER, 2),
                sides.max(axis=3),
                sides[..., 0],
                8 * np.log(scatter + 1e-3)[..., None],  # near nothing in one mix
            ),
            axis=2,
        )
        usual, known = self._usual.advance(cues, np.minimum(voiced / 8, 1))
        return np.rint(clip(np.concatenate((cues, usual[1:], 32 * known[1:] ** 8), 2), -160, 160))

    def classify(self, cues: Array) -> tuple[Array, Array, Array]:
        """How sure it is, 0 to 1, that each person spoke alone and that nobody did; conditions."""
        logits = self._network.logits(cues) * np.float32(1 / LOGIT_UNITS)
        sure = np.maximum(np.tanh(logits / 2), 0) ** 2
        alone = self._pairs.by_source(np.minimum, sure[..., 0])
        return alone, sure[..., 1].min(1, keepdims=True), logits[..., 1:]


def delayed(values: Array, delay: Ints, pairs: ChannelPairs) -> Array:
    """For each hop after the first MAX_DELAY, each pair's source `delay` hops earlier."""
    if not delay.any():
        return pairs.at_source(values[MAX_DELAY:])
    earlier: Array = values[np.arange(MAX_DELAY, len(values))[:, None] - delay, pairs.source]
    return earlier


class Adaptation:
    def __init__(self, pairs: ChannelPairs, lines: Flags) -> None:
        self._pairs = pairs
        self._noise = NoiseFloor(pairs.channels)
        self._gating = DecayingMean(MEMORIES.gating, prior=1)
        self._steadiness = DecayingMean(MEMORIES.steadiness, prior=0.1)
        self._echo = EchoDelay(pairs)
        self._room = SharedRoom(pairs, lines)
        self._loudest = PeakHold(pairs.channels)
        self._crosstalk = CrosstalkModel(pairs)
        self._classifier = SegmentClassifier(pairs)
        self._speech = DecayingMean(MEMORIES.speech, prior=0.01)
        self._background = DecayingMean(MEMORIES.background, prior=0.05)
        self._signatures = DecayingMean(MEMORIES.direction, prior=0.3)

    def advance(self, history: Spectra) -> tuple[Estimates, Observations]:
        """Learn from whole segments, after MAX_DELAY earlier hops. See `tracking` on rows."""
        pairs, spectra = self._pairs, history.cut(MAX_DELAY)
        tenths, flat = tenths_of(spectra.power)
        floor, floor_known = self._noise.advance(tenths, flat)
        segments = Segments.of(spectra, tenths, floor[1:], pairs)
        gaps = flat.mean(axis=2, dtype=np.float32)
        gated, _ = self._gating.advance(gaps, ~segments.missing)
        steadiness, _ = self._steadiness.advance(segments.steadiness.mean(axis=2), 1 - gaps)
        delay, echo_fit, fit_now = self._echo.advance(segments)
        loudest_db = self._loudest.advance(segments.voiced_peak_db)
        late = (delay > 1).astype(np.float32)
        arrivals = self._arrivals(history, segments, delay[1:])
        measured, masked = self._crosstalk.measure(segments, *arrivals)
        of_pairs = [4 * measured, 32 * masked, 32 * late[1:], 64 * echo_fit[1:], 64 * fit_now]
        of_channels = [32 * np.ceil(gaps), np.float32(32) * segments.blank]
        cues = self._classifier.cues(segments, of_pairs, of_channels, loudest_db[1:])
        alone, nobody, conditions = self._classifier.classify(cues)
        in_room, dead = self._room.advance(segments, conditions[..., -1], gated)

        heard = ~(dead[1:] | segments.missing)
        whole = pairs.at_source(heard) & pairs.at_target(heard)
        speaks = pairs.at_source(alone) * whole
        moved = np.abs(delay[1:] - delay[:-1]) > 1
        gains, attenuation = self._crosstalk.advance(segments, *arrivals, measured, speaks, moved)
        signatures, strength = self._spatial_signatures(segments, speaks, nobody * whole)
        # Without its own microphone a voice would be learned as another person's, so levels stay.
        held = (in_room[:-1] & ~heard).any(axis=1, keepdims=True)
        level_db, level_known, fall_db = self._speech_level(segments, alone * ~held)
        np.maximum(loudest_db[1:], level_db[1:], out=loudest_db[1:], where=held)
        faint = np.maximum(segments.peak_db - LEVELS.faintest_db, -30)
        background, background_known = self._background.advance(faint, nobody)
        levels = np.exp(columns(level_db, loudest_db, background + LEVELS.faintest_db) / DB)

        # As for the classifier, the factors only set ranges.
        paths = np.concatenate((attenuation * np.array((2, 5, 50), np.float32), 100 * strength), 2)
        channels = columns(
            pairs.by_target(np.maximum, 50 * late),
            pairs.by_target(np.maximum, 64 * echo_fit),
            50 * level_known,
            4 * fall_db,
            50 * floor_known,
            50 * gated,
            50 * background_known.repeat(pairs.channels, 1),
            2 * np.minimum(loudest_db - LEVELS.faintest_db, 16),
            100 * steadiness,
            pairs.by_target(np.maximum, delay.astype(np.float32)),
        )
        both_ways = (pairs.by_target(np.minimum, paths), pairs.by_source(np.minimum, paths))
        context = np.rint(np.concatenate((*both_ways, channels), axis=2))
        one_way = np.where(attenuation[1:, :, 2] > 0.96, attenuation[1:, :, 0], np.nan)
        voice_db = np.where(level_known[1:] == 1, level_db[1:], np.nan)
        separation_db = (one_way + pairs.reversed(one_way)) / 2
        margin_db = pairs.at_target(voice_db) - pairs.at_source(voice_db) + one_way
        return (
            Estimates(floor, levels, delay, gains, signatures, context, in_room, dead),
            Observations(
                segments, spectra.clipped, in_room[1:], cues, conditions, separation_db, margin_db
            ),
        )

    def _spatial_signatures(
        self, segments: Segments, alone: Array, nobody: Array
    ) -> tuple[Array, Array]:
        """The mean phases of each pair's source and of the background, and how steady they are."""
        phases = segments.phase[:, :, None].repeat(2, 2)
        means, _ = self._signatures.advance(phases, columns(alone, nobody)[..., None])
        strength = np.sqrt(np.vecdot(means, means) / len(PHASE_BINS))
        means *= (2 / (strength + 0.05))[..., None]
        return means.take(self._pairs.twins, 1) * BOTH_WAYS[:, None], strength

    def _arrivals(
        self, history: Spectra, segments: Segments, delay: Ints
    ) -> tuple[Array, Array, Array]:
        """Less the noise: what each pair's target heard, and its source's power and tail."""
        pairs, noise = self._pairs, 2 * segments.floor[:, :, None]
        each_hop = delay.repeat(SEGMENT_HOPS, 0)
        direct, tail = (
            _above(by_segment(delayed(values, each_hop, pairs)), pairs.at_source(noise))
            for values in (history.power, history.tail)
        )
        return pairs.at_target(_above(segments.power, noise)), direct, tail

    def _speech_level(self, segments: Segments, alone: Array) -> tuple[Array, ...]:
        """Each person's usual peak, whether it is known, and the steepest fall over 60 ms."""
        fall = np.minimum((segments.total[..., :-3] / segments.total[..., 3:]).max(axis=2), 1e4)
        values = columns(segments.voiced_peak_db - LEVELS.faintest_db, DB * np.log(fall))
        means, known = self._speech.advance(values, (alone * (values[..., 0] > -6))[..., None])
        means /= np.maximum(known, 0.5)
        measured = known[..., 0] > 0.97
        own = np.maximum(means[..., 0], 0) * measured
        # Until a person has spoken, the others' level is the best guess.
        level = np.where(measured, own, self._pairs.of_others(own))
        level_known: Array = np.add(measured, level > 0, dtype=np.float32)
        level += LEVELS.faintest_db
        return level, level_known * np.float32(0.5), means[..., 1]


def _above(power: Array, noise: Array) -> Array:
    excess: Array = np.subtract(power, noise, order="C")
    return np.maximum(excess, 0, out=excess)

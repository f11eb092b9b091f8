"""How each voice reaches the other microphones: how late, how loud, and whether it still does."""

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import as_strided

from livedialog.arrays import Flags, Ints
from livedialog.vad.spectra import DB, LOW_BANDS, TINY, TOTAL, Array, ChannelPairs
from livedialog.vad.tracking import LEVELS, SEGMENT_HOPS, DecayingMean, Latch, Segments, clip

MAX_DELAY = 52  # hops: a line's echo is followed up to a second


class CrosstalkParameters(Struct, frozen=True):
    """Memories are in segments of speech."""

    usual_db: float = 9  # the attenuation until one has been measured
    memory: float = 5
    colour_memory: float = 12
    delay_memory: float = 20
    delay_correlation: float = 0.22  # that a delay needs
    noise_flux: float = 22  # the norm of a segment's changes of level in steady noise, in dB
    room_memory: float = 24
    room_odds: float = 1.5  # a faint voice on a line can sound a little like crosstalk
    room_share: float = 0.7  # of the speech that must sound like one room
    gated_share: float = 0.1  # of the time in digital silence, from which a channel is a line
    faintest_db: float = 60  # the attenuation in a room, until one has been measured
    deficit_db: float = 18  # by which a dead microphone falls short of what it should hear


CROSSTALK = CrosstalkParameters()


class EchoDelay:
    """The lag at which one channel's changes of level follow another's."""

    def __init__(self, pairs: ChannelPairs) -> None:
        self._pairs = pairs
        self._correlation = DecayingMean(CROSSTALK.delay_memory, prior=1)
        self._past: Array = np.zeros((pairs.channels, MAX_DELAY, 4), np.float32)

    def advance(self, segments: Segments) -> tuple[Ints, Array, Array]:
        """Each pair's delay in hops; the correlation there, of late and now."""
        pairs, flux = self._pairs, self._at_each_lag(segments.flux[..., 1:])
        size = np.sqrt(np.vecdot(flux, flux))
        each = np.vecdot(pairs.at_source(flux), pairs.at_target(flux[:, :, :1]))
        each /= pairs.at_source(size) * pairs.at_target(size[..., :1]) + 1
        weight = pairs.at_source(clip(size / CROSSTALK.noise_flux - 1, 0, 1))
        fit, _ = self._correlation.advance(each, weight)
        best = fit.max(axis=2)
        fit[..., 0] = np.maximum(fit[..., 0], CROSSTALK.delay_correlation)
        delay = fit.argmax(axis=2)
        now = np.take_along_axis(each * weight, delay[1:, :, None], 2)[..., 0]
        return delay, best, now

    def _at_each_lag(self, flux: Array) -> Array:
        """A view (segments, channels, lags, a segment's values that much earlier)."""
        count, channels, _, width = flux.shape
        joined = np.concatenate((self._past, flux.swapaxes(0, 1).reshape(channels, -1, width)), 1)
        self._past, (channel, hop, item) = joined[:, -MAX_DELAY:].copy(), joined.strides
        shape = (count, channels, MAX_DELAY + 1, SEGMENT_HOPS * width)
        return as_strided(joined[:, MAX_DELAY:], shape, (SEGMENT_HOPS * hop, channel, -hop, item))


class CrosstalkModel:
    """Crosstalk is the source's delayed power (`direct`) plus a decaying mean of it (`tail`).

    Each has a gain a band: the voice's attenuation, which can change in a second or two, times a
    colour, which is learned more slowly. `heard` is at each pair's target; all are without noise.
    """

    def __init__(self, pairs: ChannelPairs) -> None:
        self._pairs = pairs
        self._attenuation = DecayingMean(CROSSTALK.memory, prior=0.05)
        self._colour = DecayingMean(CROSSTALK.colour_memory, prior=0.5)

    def measure(
        self, segments: Segments, heard: Array, direct: Array, tail: Array
    ) -> tuple[Array, Array]:
        """Each segment's attenuation in the source's clear bands, and how far noise masks it."""
        pairs = self._pairs
        speech = segments.pair_speech[:, :, None] + 0.02
        hops, floor = speech.sum(axis=3), segments.floor[..., :LOW_BANDS]
        caused = (0.6 * (speech @ direct) + 0.4 * (speech @ tail))[:, :, 0, :LOW_BANDS] + TINY
        arrived = (speech @ heard)[:, :, 0, :LOW_BANDS]
        shares = clip(DB * np.log(caused / pairs.at_source(floor) / hops) - 5, 0.01, 20)
        shares /= shares.sum(axis=2, keepdims=True)
        noise = pairs.at_target(floor) * hops
        attenuation = np.vecdot(shares, DB * np.log(caused / (arrived + noise)))
        return clip(attenuation, -40, 40), np.vecdot(shares, arrived < 2 * noise)

    def advance(
        self,
        segments: Segments,
        heard: Array,
        direct: Array,
        tail: Array,
        measured: Array,
        alone: Array,
        moved: Flags,
    ) -> tuple[Array, Array]:
        """Learn from the segments in which a pair's source spoke `alone`.

        Where the delay has `moved`, the attenuation that was measured at the old one is dropped.
        Returns the gains (direct, then tail), and the attenuation's mean, deviation and certainty.
        """
        excess, weight = ((measured - CROSSTALK.usual_db) * ~moved)[..., None], alone[..., None]
        sway = np.where(moved[..., None], np.float32(0.9 * CROSSTALK.memory), weight)
        moments, known = self._attenuation.advance(np.concatenate((excess, excess**2), 2), sway)
        mean = moments[..., :1] + CROSSTALK.usual_db
        deviation = np.sqrt(np.abs(moments[..., 1:] - moments[..., :1] ** 2))

        # Colours are against the segment's own attenuation, so a change of gain leaves them true.
        fresh, fading = (direct > tail).astype(np.float32), (tail > 3 * direct).astype(np.float32)
        expected = _sums((fresh, direct), (fading, tail)) * np.exp(-measured / DB)[..., None, None]
        found = _sums((fresh, heard), (fading, heard))
        noise = self._pairs.at_target(segments.floor)[:, :, None] * 8
        colour = clip(np.log((found + noise) / (expected + noise)), -5, 2.5)
        visible = (expected + found) / (expected + found + 4 * noise)
        colours, _ = self._colour.advance(colour, visible * weight[..., None])
        return np.exp(colours - mean[..., None] / DB), np.concatenate((mean, deviation, known), 2)


def _sums(*factors: tuple[Array, Array]) -> Array:
    """Each product, summed over the hops of each segment: (segments, pairs, products, COLUMNS)."""
    return np.concatenate([np.einsum("spij,spij->spj", *two)[:, :, None] for two in factors], 2)


class SharedRoom:
    """Which microphones share a room, and which of those have died.

    A microphone in a room that loses the other voices is dead, until it holds a sound
    again. Anywhere else silence is silence: a listener, a gate, or somebody muted on a call.
    """

    def __init__(self, pairs: ChannelPairs, lines: Flags) -> None:
        """`lines` marks the channels that are known not to be in the room."""
        self._pairs, self._lines = pairs, lines
        self._together = DecayingMean(CROSSTALK.room_memory, prior=1)
        self._leak = DecayingMean(CROSSTALK.room_memory, prior=0.2)
        self._proven, self._dead = Latch(pairs.channels), Latch(pairs.channels)

    def advance(self, segments: Segments, one_room: Array, gated: Array) -> tuple[Flags, Flags]:
        """Who is in the room, and who is dead.

        `one_room` is each pair's log odds of that; `gated` is each channel's share of zeros.
        """
        pairs = self._pairs
        voiced, blank = segments.voiced & ~segments.missing, segments.blank & ~segments.missing
        share, known = self._together.advance(
            one_room > CROSSTALK.room_odds, pairs.at_either(voiced)
        )
        is_open = (gated < CROSSTALK.gated_share) & ~self._lines
        together = (share > CROSSTALK.room_share) & pairs.at_source(is_open)
        likely = pairs.by_target(np.maximum, together) & is_open
        # A room stays one, although a dead microphone no longer shows it.
        proof = (pairs.by_target(np.maximum, together * known) > 0.93) & is_open
        in_room = likely | self._proven.advance(proof[1:], np.zeros_like(blank))

        high_db = segments.high_db
        snr_db = high_db - DB * np.log(segments.floor[..., TOTAL])
        blank &= snr_db < LEVELS.steady_db / 2  # and as quiet as it has been of late
        louder = pairs.at_source(voiced) & (pairs.at_source(snr_db) > pairs.at_target(snr_db))
        leak_db = pairs.at_target(high_db) - pairs.at_source(high_db) + CROSSTALK.faintest_db
        usual_db, known = self._leak.advance(leak_db, louder & ~pairs.at_target(blank))
        usual_db = np.where(known > 0, usual_db, pairs.reversed(usual_db))  # as for a lecturer
        lacks = louder & (usual_db[:-1] - leak_db > CROSSTALK.deficit_db)
        dies = in_room[:-1] & blank & pairs.by_target(np.maximum, lacks)
        # One that never worked shows only beside others that hear each other.
        is_zeros = blank & (high_db < LEVELS.digital_db) & (gated[:-1] > 0.9) & ~self._lines
        dies |= is_zeros & in_room[:-1].any(axis=1, keepdims=True)
        dead = self._dead.advance(dies, ~segments.blank)
        return in_room, dead

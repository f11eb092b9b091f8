"""The feature extractor: tracks noise, crosstalk and levels, and compares each hop with them."""

import numpy as np

from livedialog.arrays import Flags, Ints
from livedialog.speech.crosstalk import TAIL_HOPS, CrosstalkModel, tail_of
from livedialog.speech.echo import MAX_DELAY, EchoDelay
from livedialog.speech.faults import SeparationCheck
from livedialog.speech.pairs import ChannelPairs
from livedialog.speech.ratios import Interference, features_of
from livedialog.speech.rough_vad import RoughVad
from livedialog.speech.same_mix import SameMixCheck
from livedialog.speech.spectra import COLUMNS, STEP_HOPS, TOTAL, Array, by_step
from livedialog.speech.tracking import NoiseFloor, SpeechLevel

_PAST = MAX_DELAY + TAIL_HOPS


class FeatureExtractor:
    """Each hop is judged by what was known before its step began."""

    def __init__(self, channels: int) -> None:
        self._pairs = ChannelPairs(channels)
        self._noise = NoiseFloor(channels)
        self._level = SpeechLevel(self._pairs)
        self._echo = EchoDelay(self._pairs)
        self._crosstalk = CrosstalkModel(self._pairs)
        self.same_mix_check = SameMixCheck(self._pairs)
        self.separation = SeparationCheck()
        self._context = self._describe()
        self._snr_db: Array = np.zeros((1, channels, 1), np.float32)
        self._past: Array = np.zeros((channels, _PAST, COLUMNS), np.float32)
        # The step in progress.
        self._power: Array = np.zeros((channels, 0, COLUMNS), np.float32)
        self._voicing: Array = np.zeros((channels, 0), np.float32)

    def features(self, power: Array, voicing: Array, keep: bool = True) -> tuple[Array, Flags]:
        """The features of these hops, and in which of them two channels are the same mix.

        Without `keep` nothing is remembered, and the hops must not complete a step.
        """
        first = self._power.shape[1]
        stop = first + power.shape[1]
        ended, left_over = divmod(stop, STEP_HOPS)
        power = np.concatenate((self._power, power), axis=1)
        voicing = np.concatenate((self._voicing, voicing), axis=1)
        if keep:
            self._power, self._voicing = (
                power[:, stop - left_over :],
                voicing[:, stop - left_over :],
            )
        if ended and left_over:
            padding = np.minimum(np.arange((ended + 1) * STEP_HOPS), stop - 1)
            power, voicing = power.take(padding, 1), voicing.take(padding, 1)
        steps = ended + (left_over > 0)
        power, voicing = by_step(power, steps), by_step(voicing, steps)
        features = features_of(power, voicing, self._expect(power, voicing, ended), self._pairs)
        same = self.same_mix_check.same[-ended - 1 :].repeat(STEP_HOPS)
        return features[:, first:stop], same[first:stop]

    def _expect(self, power: Array, voicing: Array, ended: int) -> Interference:
        """Learn from the first `ended` steps on the way; each tracker needs those before it."""
        pairs, steps = self._pairs, len(power)
        # After `advance` a tracker has a row for each of these steps; otherwise its last row holds.
        rows = slice(0, steps) if ended else slice(-1, None)
        if ended:
            self._noise.advance(power[:ended])
            learned_floor = self._noise.floor[1:]
            vad = RoughVad.of(power[:ended], voicing[:ended], learned_floor, self._snr_db)
            self._snr_db = vad.snr_db
            self._echo.advance(vad)
        floor = self._noise.floor[rows, :, None]
        clean = np.maximum(power - 2 * floor, 0)
        own_tail, direct, tail = self._spread(clean, self._echo.hops[rows], ended)
        if ended:
            arrivals = (clean[:ended], learned_floor, direct[:ended], tail[:ended])
            alone = self._crosstalk.advance(vad, *arrivals)
            self._level.advance(power[:ended, ..., TOTAL], vad.speech, alone)
            self.same_mix_check.advance(power[:ended, ..., TOTAL], vad)
            means = self._crosstalk.attenuations[0, 1:][self._level.known[1:].min(axis=1) == 1]
            self.separation.push((means + means[:, pairs.reverse]).min(axis=1) / 2)
            self._context = self._describe()
        gains = self._crosstalk.gains[rows]
        with_direct = floor + pairs.combined(np.add, direct * gains[:, :, :1])
        with_tail = with_direct + pairs.combined(np.add, tail * gains[:, :, 1:])
        level, context = self._level.power[rows, :, None], self._context[rows, :, None]
        return Interference(floor, with_direct, with_tail, own_tail[..., TOTAL], level, context)

    def _spread(self, clean: Array, delays: Ints, ended: int) -> tuple[Array, Array, Array]:
        """Each channel's own tail; then, as each pair delays them, its source's power and tail."""
        pairs, (steps, channels, hops, _) = self._pairs, clean.shape
        timeline = clean.swapaxes(0, 1).reshape(channels, -1, COLUMNS)
        history = np.concatenate((self._past, timeline), axis=1)
        self._past = history[:, ended * STEP_HOPS : ended * STEP_HOPS + _PAST]
        tails = tail_of(history)
        own_tail = by_step(tails[:, MAX_DELAY:], steps)
        if not delays.any():
            return own_tail, pairs.at_source(clean), pairs.at_source(own_tail)
        at = np.arange(steps * hops).reshape(steps, 1, hops) + MAX_DELAY - delays[..., None]
        source = pairs.source[:, None]
        return own_tail, history[source, at + TAIL_HOPS], tails[source, at]

    def _describe(self) -> Array:
        """The trackers' estimates and their certainty: (steps, channels, features)."""
        pairs = self._pairs
        mean, deviation = self._crosstalk.attenuations
        columns = (
            2 * pairs.combined(np.minimum, mean),
            2 * pairs.combined(np.minimum, mean[:, pairs.reverse]),
            5 * pairs.combined(np.maximum, deviation),
            5 * pairs.combined(np.maximum, deviation[:, pairs.reverse]),
            50 * pairs.combined(np.maximum, (self._echo.hops > 1).astype(np.float32)),
            50 * self._level.known,
            4 * self._level.fall_db,
            50 * self._noise.known,
            50 * self._noise.gated,
        )
        return np.rint(np.array(columns, np.float32)).transpose(1, 2, 0)

"""Learns the room step by step, and says what each slot would hold if its person were silent."""

import numpy as np

from livedialog.arrays import Flags, Ints
from livedialog.speech.cues import Expectation, cues_of
from livedialog.speech.delays import MAX_DELAY, Delays
from livedialog.speech.evidence import Evidence
from livedialog.speech.health import SeparationWatch
from livedialog.speech.leaks import TAIL_SLOTS, Leaks, tail_of
from livedialog.speech.likeness import Likeness
from livedialog.speech.paths import Paths
from livedialog.speech.spectra import COLUMNS, STEP_SLOTS, TOTAL, Array, by_step
from livedialog.speech.tracking import NoiseFloor, SpeechLevel

_PAST = MAX_DELAY + TAIL_SLOTS


class Listener:
    """Each slot is judged by what was known before its step began."""

    def __init__(self, channels: int) -> None:
        self._paths = Paths(channels)
        self._noise = NoiseFloor(channels)
        self._level = SpeechLevel(self._paths)
        self._delays = Delays(self._paths)
        self._leaks = Leaks(self._paths)
        self.likeness = Likeness(self._paths)
        self.separation = SeparationWatch()
        self._context = self._describe()
        self._snr_db: Array = np.zeros((1, channels, 1), np.float32)
        self._past: Array = np.zeros((channels, _PAST, COLUMNS), np.float32)
        # The step in progress.
        self._power: Array = np.zeros((channels, 0, COLUMNS), np.float32)
        self._voicing: Array = np.zeros((channels, 0), np.float32)

    def cues(self, power: Array, voicing: Array, keep: bool = True) -> tuple[Array, Flags]:
        """The cues of these slots, and in which of them two channels are the same mix.

        Without `keep` nothing is remembered, and the slots must not complete a step.
        """
        first = self._power.shape[1]
        stop = first + power.shape[1]
        ended, left_over = divmod(stop, STEP_SLOTS)
        power = np.concatenate((self._power, power), axis=1)
        voicing = np.concatenate((self._voicing, voicing), axis=1)
        if keep:
            self._power, self._voicing = (
                power[:, stop - left_over :],
                voicing[:, stop - left_over :],
            )
        if ended and left_over:
            padding = np.minimum(np.arange((ended + 1) * STEP_SLOTS), stop - 1)
            power, voicing = power.take(padding, 1), voicing.take(padding, 1)
        steps = ended + (left_over > 0)
        power, voicing = by_step(power, steps), by_step(voicing, steps)
        cues = cues_of(power, voicing, self._expect(power, voicing, ended), self._paths)
        alike = self.likeness.alike[-ended - 1 :].repeat(STEP_SLOTS)
        return cues[:, first:stop], alike[first:stop]

    def _expect(self, power: Array, voicing: Array, ended: int) -> Expectation:
        """Learn from the first `ended` steps on the way; each tracker needs those before it."""
        paths, steps = self._paths, len(power)
        # After `advance` a tracker has a row for each of these steps; otherwise its last row holds.
        rows = slice(0, steps) if ended else slice(-1, None)
        if ended:
            self._noise.advance(power[:ended])
            learned_floor = self._noise.floor[1:]
            evidence = Evidence.of(power[:ended], voicing[:ended], learned_floor, self._snr_db)
            self._snr_db = evidence.snr_db
            self._delays.advance(evidence)
        floor = self._noise.floor[rows, :, None]
        clean = np.maximum(power - 2 * floor, 0)
        own_tail, direct, tail = self._spread(clean, self._delays.slots[rows], ended)
        if ended:
            arrivals = (clean[:ended], learned_floor, direct[:ended], tail[:ended])
            alone = self._leaks.advance(evidence, *arrivals)
            self._level.advance(power[:ended, ..., TOTAL], evidence.speech, alone)
            self.likeness.advance(power[:ended, ..., TOTAL], evidence)
            drops, everyone_heard = self._leaks.drops[0, 1:], self._level.known[1:].min(axis=1) == 1
            self.separation.push((drops + drops[:, paths.reverse]).min(axis=1)[everyone_heard] / 2)
            self._context = self._describe()
        gains = self._leaks.gains[rows]
        with_direct = floor + paths.combined(np.add, direct * gains[:, :, :1])
        with_tail = with_direct + paths.combined(np.add, tail * gains[:, :, 1:])
        level, context = self._level.power[rows, :, None], self._context[rows, :, None]
        return Expectation(floor, with_direct, with_tail, own_tail[..., TOTAL], level, context)

    def _spread(self, clean: Array, delays: Ints, ended: int) -> tuple[Array, Array, Array]:
        """Each channel's own tail; then, as each path delays them, its source's power and tail."""
        paths, (steps, channels, slots, _) = self._paths, clean.shape
        timeline = clean.swapaxes(0, 1).reshape(channels, -1, COLUMNS)
        history = np.concatenate((self._past, timeline), axis=1)
        self._past = history[:, ended * STEP_SLOTS : ended * STEP_SLOTS + _PAST]
        tails = tail_of(history)
        own_tail = by_step(tails[:, MAX_DELAY:], steps)
        if not delays.any():
            return own_tail, paths.at_source(clean), paths.at_source(own_tail)
        at = np.arange(steps * slots).reshape(steps, 1, slots) + MAX_DELAY - delays[..., None]
        source = paths.source[:, None]
        return own_tail, history[source, at + TAIL_SLOTS], tails[source, at]

    def _describe(self) -> Array:
        """What has been learned and how far to trust it, as cues: (steps, channels, cues)."""
        paths = self._paths
        mean, deviation = self._leaks.drops
        columns = (
            2 * paths.combined(np.minimum, mean),
            2 * paths.combined(np.minimum, mean[:, paths.reverse]),
            5 * paths.combined(np.maximum, deviation),
            5 * paths.combined(np.maximum, deviation[:, paths.reverse]),
            50 * paths.combined(np.maximum, (self._delays.slots > 1).astype(np.float32)),
            50 * self._level.known,
            4 * self._level.fall_db,
            50 * self._noise.known,
            50 * self._noise.gated,
        )
        return np.rint(np.array(columns, np.float32)).transpose(1, 2, 0)

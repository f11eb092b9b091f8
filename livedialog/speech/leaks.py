"""How loud each voice is in the other microphones, band by band.

What arrives over a path is modelled as the source's power, delayed (`direct`), plus a decaying mean
of its recent past (`tail`), each with a gain a band. A gain is the voice's drop, which can change
in a second or two, times a colour, which is learned more slowly.
"""

import numpy as np

from livedialog.arrays import Flags
from livedialog.speech.evidence import Evidence, fullness, limited
from livedialog.speech.ownership import Ownership
from livedialog.speech.paths import Paths
from livedialog.speech.spectra import COLUMNS, DB, LOW_BANDS, STEP_SLOTS, TINY, Array
from livedialog.speech.tracking import Average

TAIL_SLOTS = 16
_DECAY = 0.6  # of power a slot: a reverberation time of 0.55 s, in the middle of real rooms


def tail_of(power: Array) -> Array:
    """For each slot (axis 1) after the first TAIL_SLOTS, a decaying mean of those before it."""
    tail: Array = power[:, :-1] * (1 - _DECAY)
    for span in (1, 2, 4, 8):
        tail = tail[:, span:] + _DECAY**span * tail[:, :-span]
    return tail


class Leaks:
    """The gains of each path, learned from the steps in which its source speaks alone."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._ownership = Ownership(paths.reverse)
        self._colours = Average((len(paths), 2, COLUMNS), memory=12, doubt=0.5)
        self._predict(self._ownership.expected(), np.zeros((1, len(paths), 2, COLUMNS), np.float32))

    def advance(
        self, evidence: Evidence, clean: Array, floor: Array, direct: Array, tail: Array
    ) -> Array:
        """Return the probability that each channel's person spoke alone in each step."""
        paths = self._paths
        speech = paths.at_either(evidence.speech)
        count = speech.sum(axis=2)
        heard = paths.at_listener(clean)
        drop, buried = self._drop(speech, 0.6 * direct + 0.4 * tail, heard, floor, count)
        weight = fullness(count) * (count > 2)
        if paths.channels > 2:
            # A third person's speech says nothing about a pair.
            loudness = np.vecdot(evidence.speech, evidence.snr_db)
            weight *= paths.at_either(loudness) >= loudness.max(axis=1, keepdims=True)
        hint = self._hint(evidence, speech, count)
        drops, alone = self._ownership.advance(drop, buried, hint, weight)

        # Colours are against the step's own drop, so that a turn of a gain knob leaves them true.
        fresh, fading = (direct > tail).astype(np.float32), (tail > 3 * direct).astype(np.float32)
        expected = _sums((fresh, direct), (fading, tail)) * np.exp(-drop / DB)[..., None, None]
        found = _sums((fresh, heard), (fading, heard))
        noise = paths.at_listener(floor)[:, :, None] * 8
        colour = limited(np.log((found + noise) / (expected + noise)), -5, 2.5)
        visible = (expected + found) / (expected + found + 4 * noise)
        colours, _ = self._colours.advance(colour, visible * alone[..., None, None] ** 2)
        self._predict(drops, colours)
        return paths.combined(np.minimum, alone[:, paths.reverse])

    def _predict(self, drops: Array, colours: Array) -> None:
        self.drops = drops  # (mean and deviation, steps, paths)
        self.gains: Array = np.exp(colours - drops[0, ..., None, None] / DB)  # direct, then tail

    def _drop(
        self, speech: Array, cause: Array, heard: Array, floor: Array, count: Array
    ) -> tuple[Array, Flags]:
        """Each step's drop over the bands where the source is clear, and whether noise hides it."""
        paths, voiced, slots = self._paths, speech[:, :, None], count[..., None] + 1
        floor = floor[..., :LOW_BANDS]
        caused = (voiced @ cause)[:, :, 0, :LOW_BANDS] + TINY
        arrived = (voiced @ heard)[:, :, 0, :LOW_BANDS]
        shares = limited(DB * np.log(caused / paths.at_source(floor) / slots) - 5, 0.01, 20)
        shares /= shares.sum(axis=2, keepdims=True)
        noise = paths.at_listener(floor) * slots
        drop = np.vecdot(shares, DB * np.log(caused / (arrived + noise)))
        return drop, np.vecdot(shares, arrived < 2 * noise) > 0.5

    def _hint(self, evidence: Evidence, speech: Array, count: Array) -> Array:
        """Cues that need no gains: a voice rises sooner and clearer in its own microphone."""
        paths = self._paths
        lead = paths.at_source(evidence.snr_db) - paths.at_listener(evidence.snr_db)
        clearer = limited(np.vecdot(lead, speech) / (count + 1), -10, 10)
        movement = paths.at_source(evidence.movement) + paths.at_listener(evidence.movement)
        movement -= movement.sum(axis=2, keepdims=True) / STEP_SLOTS
        sooner = np.vecdot(lead, movement) / (np.vecdot(movement, movement) + 50)
        hint: Array = 0.5 + 0.4 * np.tanh(3.5 * sooner + 0.1 * clearer)
        return hint


def _sums(*pairs: tuple[Array, Array]) -> Array:
    """Each pair's product, summed over the slots of each step: (steps, paths, pairs, COLUMNS)."""
    return np.concatenate([np.einsum("spij,spij->spj", *pair)[:, :, None] for pair in pairs], 2)

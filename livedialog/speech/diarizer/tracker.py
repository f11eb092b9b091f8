"""Learns the two voices as the talk goes on, from a bounded memory of it."""

from collections import Counter

import numpy as np

from livedialog.findings import Finding
from livedialog.speech.diarizer import voices
from livedialog.speech.diarizer.doubts import doubt
from livedialog.speech.diarizer.pieces import (
    NO_PIECES,
    Heard,
    Pieces,
    activity_of,
    foreground_db,
    stretch_starts,
    stretches_of,
)
from livedialog.speech.diarizer.voices import Grouping, second_speaks, settled, split, unit
from livedialog.turns.activity import Activity

_RECENT = 4  # stretches that are still kept as pieces
_REMEMBERED = 300  # stretches: about six minutes of speech
_FAMILIAR = 3000  # frames of each voice, after which they are only adjusted, never found anew
_CHECK_STEPS = 8


class Tracker:
    def __init__(self) -> None:
        self._memory = self._recent = NO_PIECES
        self._pair: Grouping | None = None  # None while there seems to be one voice
        self._lone = 0  # whose that one is
        self._floor_db = -np.inf
        self._steps = 0
        self._doubts: Counter[Finding | None] = Counter()
        self._doubt: Finding | None = None

    def enrol(self, speaker: int, pieces: Pieces) -> None:
        stretches = stretches_of(pieces)
        stretches["speaker"], stretches["enrolled"] = speaker, True
        self._memory = np.concatenate((self._memory, stretches))

    def push(self, heard: Heard) -> Activity:
        now = heard.pieces.copy()
        if len(now):
            pieces = np.concatenate((self._recent, now, heard.ahead))
            self._learn(np.concatenate((self._memory, stretches_of(pieces))))
            counted = pieces["peak_db"] >= self._floor_db
            pieces["speaker"][counted] = self._speakers(pieces[counted])
            now = pieces[len(self._recent) :][: len(now)]
            now = now[now["peak_db"] >= self._floor_db]
            self._remember(np.concatenate((self._recent, now)))
        return activity_of(heard.counts, heard.start, now, 3 if self._pair else 1 << self._lone)

    def guess(self, pieces: Pieces) -> int | None:
        """Who speaks in these pieces, without learning from them."""
        pieces = pieces[pieces["peak_db"] >= self._floor_db]
        if not len(pieces):
            return None
        if self._pair is None:
            return self._lone
        return int((self._pair.voices @ unit(pieces["vector"].sum(axis=0))).argmax())

    def findings(self) -> list[Finding]:
        """The present doubt, and those that held for a quarter of the talk."""
        checks = self._doubts.total()
        lasting = [found for found, times in self._doubts.items() if times > max(checks / 4, 2)]
        return [found for found in dict.fromkeys([*lasting, self._doubt]) if found]

    @property
    def likeness(self) -> float | None:
        return round(float(self._pair.voices.prod(axis=0).sum()), 2) if self._pair else None

    def _learn(self, stretches: Pieces) -> None:
        self._floor_db = foreground_db(stretches)
        stretches = stretches[stretches["peak_db"] >= self._floor_db]
        if self._pair and self._pair.frames.min() > _FAMILIAR:
            nearest = (stretches["vector"] @ self._pair.voices.T).argmax(axis=1)
            grouping, two = settled(stretches, nearest), True
        else:
            grouping = split(stretches)
            enrolled = set(stretches["speaker"][stretches["enrolled"]].tolist())
            two = len(enrolled) == 2 or grouping.likeness < voices.ONE_VOICE
            self._lone = min(enrolled, default=0)
        self._pair = grouping if two else None
        if self._steps % _CHECK_STEPS == 0:
            self._doubt = doubt(stretches, grouping, two)
            self._doubts[self._doubt] += 1
        self._steps += 1

    def _speakers(self, pieces: Pieces) -> np.ndarray:
        if self._pair is None or not len(pieces):
            return np.full(len(pieces), self._lone)
        return second_speaks(pieces, self._pair.voices) > 0.5

    def _remember(self, pieces: Pieces) -> None:
        firsts = stretch_starts(pieces)
        old, self._recent = np.split(pieces, [firsts[-_RECENT] if len(firsts) > _RECENT else 0])
        memory = np.concatenate((self._memory, stretches_of(old)))
        while len(free := np.flatnonzero(~memory["enrolled"])) > _REMEMBERED:
            # Whoever has more gives up the oldest, so that a long silence forgets nobody.
            speakers = memory["speaker"][free]
            memory = np.delete(memory, free[(speakers == np.bincount(speakers).argmax()).argmax()])
        self._memory = memory

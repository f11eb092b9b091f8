"""Who speaks in each 10 ms frame of one channel, as the sound arrives.

samples - listener - pieces - tracker - activity
"""

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from livedialog.arrays import Floats, Samples
from livedialog.diarization import attribution
from livedialog.diarization.attribution import MIN_SPEECH, OTHER, Cast, Voices, find_voices
from livedialog.diarization.clustering import unit
from livedialog.diarization.pieces import (
    MOST_PEOPLE,
    NO_PIECES,
    NOBODY,
    Heard,
    Listener,
    Pace,
    Pieces,
    enrolled,
)
from livedialog.diarization.pretrained import Segmentation
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.turns.activity import NO_ACTIVITY, Activity
from livedialog.turns.smoothing import Smoother, TimingRules

LIVE = Pace(length=600, hop=160, look_ahead=60)  # with smoothing, labels are up to 2.5 s late
_ENROLLING = Pace(length=500, hop=60, look_ahead=30)
_ENROLLED_PIECES = 200  # the latest of each person are kept: about a minute
_LEAST_ENROLMENT = 100  # frames
_REMEMBERED = 900  # pieces: over four minutes of speech
_CONTEXT = 12  # pieces before a new one that bear on whose it is
_FAMILIAR, _SELDOM = 1500, 6  # with so many frames of everybody, voices are sought every sixth step
_MOST_STRETCHES = 10_000  # about five hours
_LIGHT_FRAMES, _LIGHT_CONTEXT = 30, 120


class Tracker:
    """Learns the voices as the talk goes on, from a bounded memory of it."""

    def __init__(self, cast: Cast) -> None:
        self._cast, self._memory = cast, NO_PIECES
        self._voices: Voices | None = None
        self._floor_db, self._steps = -np.inf, 0
        # Frames by speaker, OTHER included: all that were given, and the excess in those forgotten.
        self._talk, self._surplus = np.zeros((2, MOST_PEOPLE + 2))
        self.findings = [attribution.ONE_MICROPHONE]
        self.stretches: deque[list[float]] = deque(maxlen=_MOST_STRETCHES)

    def enrol(self, speaker: int, pieces: Pieces) -> None:
        if pieces["frames"].sum() >= _LEAST_ENROLMENT:
            self._memory = enrolled(self._memory, speaker, pieces)

    def push(self, heard: Heard) -> Activity:
        pieces = np.concatenate((self._memory, heard.pieces, heard.ahead))
        self._floor_db = attribution.foreground_db(pieces)
        pieces = pieces[pieces["peak_db"] >= self._floor_db]
        first, stop = pieces["start"].searchsorted(heard.start + np.array([0, len(heard.counts)]))
        if first < stop:
            voices = self._learnt(pieces)
            recent = pieces[max(first - _CONTEXT, 0) :].copy()
            voices.attribute(recent)
            now = pieces[first:] = recent[first - len(pieces) :]
            now = now[: stop - first]
            self._talk += self._by_speaker(now)
            self.stretches += voices.stretches(now)
            self._memory = pieces[:stop]
            self._steps += 1
            if self._steps % _SELDOM == 0:
                self.review()
        given = pieces[pieces["speaker"] != NOBODY]
        return attribution.activity_of(heard.counts, heard.start, given)

    def guess(self, pieces: Pieces) -> int:
        """Who speaks in these pieces, without learning from them."""
        pieces = pieces[pieces["peak_db"] >= self._floor_db]
        if self._voices is None or not len(pieces):
            return 0 if len(pieces) else NOBODY
        likeness = self._voices.vectors @ unit(pieces["vector"].sum(axis=0))
        return int(self._voices.speakers[likeness.argmax()])

    def review(self) -> None:
        """Judge the labels given so far by the voices as they now seem, and forget the oldest."""
        if (voices := self._voices) is None:
            return
        before, given = np.split(self._memory, [self._memory["start"].searchsorted(0)])
        hindsight = given.copy()
        voices.attribute(hindsight)
        surplus = self._surplus + self._by_speaker(given) - self._by_speaker(hindsight)
        talk = np.array([self._talk, self._talk - surplus])[:, :MOST_PEOPLE]
        shares = talk / np.maximum(talk.sum(axis=1, keepdims=True), 1)
        error = voices.share_error(hindsight, abs(shares[0] - shares[1]).max())
        self.findings = voices.findings(self._cast, error, int(self._talk[OTHER]), len(before) > 0)
        if (excess := len(given) - _REMEMBERED) > 0:
            # Whoever has most gives up their oldest, so that a long silence forgets nobody.
            most = self._by_speaker(hindsight).argmax()
            old = np.flatnonzero(hindsight["speaker"] % len(self._talk) == most)[:excess]
            self._surplus += self._by_speaker(given[old]) - self._by_speaker(hindsight[old])
            self._memory = np.concatenate((before, np.delete(given, old)))

    def _learnt(self, pieces: Pieces) -> Voices:
        familiar = self._talk[: self._cast.places].min() > _FAMILIAR
        if self._voices is None or not familiar or self._steps % _SELDOM == 0:
            self._voices = find_voices(pieces, self._cast, is_all=False)
        return self._voices

    def _by_speaker(self, pieces: Pieces) -> Floats:
        places = len(self._talk)
        return np.bincount(pieces["speaker"] % places, pieces["frames"], places).astype(float)


class Diarizer:
    """A `SpeechDetector` for two to four people and one microphone. Samples are (samples, 1).

    The speakers come in order of first speech, unless people are enrolled or one is a child.

        diarizer = Diarizer(16000, load_pretrained(None, print), Cast(people=2))
        diarizer.enrol(0, coach), diarizer.enrol(1, client)
        activity = np.concatenate([*map(diarizer.push, blocks), diarizer.finish()])
    """

    def __init__(self, rate: int, segment: Segmentation, cast: Cast, min_pause: int = 20) -> None:
        self._rate, self._segment = rate, segment
        self._listener, self._tracker = Listener(rate, LIVE, segment), Tracker(cast)
        self._smoother = Smoother(TimingRules(min_pause, MIN_SPEECH), cast.places)
        self._enrolling: dict[int, tuple[Listener, Pieces]] = {}
        self._enrolled_s = [0.0] * cast.places
        self._lit, self._lit_at = NOBODY, 0  # whose light is on, and the sample it was judged at

    def enrol(self, speaker: int, samples: Samples) -> float:
        """Take more of one person's voice, before the talk. Return the seconds of their speech.

        Five seconds are enough. The samples may come in blocks of any size.
        """
        fresh = Listener(self._rate, _ENROLLING, self._segment), NO_PIECES
        listener, pieces = self._enrolling.get(speaker, fresh)
        for heard in listener.push(samples):
            pieces = np.concatenate((pieces, heard.pieces))[-_ENROLLED_PIECES:]
            self._enrolled_s[speaker] += to_seconds(heard.pieces["frames"].sum())
        self._enrolling[speaker] = listener, pieces
        return self._enrolled_s[speaker]

    def push(self, samples: Samples) -> Activity:
        """Return the activity that became final."""
        return self._label(self._listener.push(samples))

    def finish(self) -> Activity:
        """Return the rest. Nothing may be pushed afterwards."""
        rest = self._label(self._listener.finish())
        self._tracker.review()
        return np.concatenate((rest, self._smoother.finish()))

    @property
    def speaking(self) -> tuple[bool, ...]:
        """A guess for the latest audio, renewed three times a second. It changes no result."""
        now = self._listener.received
        if (now - self._lit_at) * FRAMES_PER_SECOND >= _LIGHT_FRAMES * self._rate:
            heard = self._listener.glance(2 * _LIGHT_FRAMES, _LIGHT_CONTEXT)
            talking = (heard.counts[-_LIGHT_FRAMES:] > 0).mean() > 1 / 3
            self._lit, self._lit_at = self._tracker.guess(heard.pieces) if talking else NOBODY, now
        return tuple(speaker == self._lit for speaker in range(len(self._enrolled_s)))

    def findings(self) -> list[Finding]:
        return self._listener.signal.findings() + self._tracker.findings

    def details(self) -> dict[str, Any]:
        enrolled_s = [round(seconds, 2) for seconds in self._enrolled_s]
        return {"enrolled_s": enrolled_s, "stretches": list(self._tracker.stretches)}

    def _label(self, heard: Iterable[Heard]) -> Activity:
        while self._enrolling:
            speaker, (listener, pieces) = self._enrolling.popitem()
            rest = [each.pieces for each in listener.finish()]
            self._tracker.enrol(speaker, np.concatenate([pieces, *rest]))
        parts = [self._smoother.push(self._tracker.push(each)) for each in heard]
        return np.concatenate(parts) if parts else NO_ACTIVITY

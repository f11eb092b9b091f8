"""Voice activity detection (VAD) for a microphone each, robust to crosstalk.

samples - spectra - features - network - hysteresis - activity
             |         |
            adaptation - signal checks - findings
"""

import re
from collections.abc import Collection
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from livedialog.arrays import Flags, Samples
from livedialog.findings import Finding
from livedialog.turns.activity import NO_ACTIVITY, Activity, known_speech, mark_unknown
from livedialog.vad.convnet import LOGIT_UNITS, ConvNet
from livedialog.vad.features import FeatureExtractor, Features
from livedialog.vad.signal_checks import CHECKS, ClippingCheck, ConditionCheck, SilenceCheck
from livedialog.vad.spectra import HOP_FRAMES, Array, ChannelPairs, Spectra, SpectrumAnalyzer

LOOK_AHEAD = 5  # hops heard after the one that is labelled
LONGEST_DOUBT = 6000  # frames that are spent on whether two channels are one microphone
_LONGEST_BLOCK_S = 120  # longer ones are taken in parts, which bounds the memory


class DecisionParameters(Struct, frozen=True):
    """Thresholds are log odds of speech."""

    likely: float = -0.8  # under even odds, as the network cuts faint ends short
    sure: float = 2.5
    sure_in_overlap: float = 1.5  # another voice masks the cues
    line_scale: float = 0.75  # on a line, the log odds count for this much,
    line_doubt: float = 0.5  # less this
    proof: int = 3  # sure frames in a row
    patience: int = 19  # frames that the start of a talkspurt waits for its proof
    max_delay: int = 34  # frames from a frame's start to its final label, at a min_pause of 20
    unwatched: int = 6  # frames between readings of the light, in which a start may go unseen
    light_hold: int = 3  # hops for which the light stays on, so that it does not flicker
    nearly: float = -1.5  # from which the light may come on at any hop
    onset: float = 2.5  # the rise in energy from hop to hop that may be a start
    offset: float = 0.003  # of the peak: an energy below this is a pause


DECISION = DecisionParameters()
_PROOF = b"s" * DECISION.proof
_LETTERS = bytes.maketrans(b"\0\1\2\3", b".ls?")
_NOT_SPEECH = bytes.maketrans(b".ls?", b"\0\0\0\xff")  # as int8, the last is -1


class Hysteresis:
    """Two-threshold hysteresis: from each frame's odds of speech to final activity.

    A frame is a letter: . unlikely, l likely, s sure, ? unknown. Likely frames and the short pauses
    between them make a talkspurt, which counts only if it holds a few sure frames in a row.

        letters   .ls.......ll.lsssl..l......
        activity  ..........###########......

    Pauses are bridged as by `TimingRules`, but within the wait for sure frames. A `Smoother`
    in series would add 190 ms to every label.
    """

    def __init__(self, channels: int, min_pause: int) -> None:
        self._lanes = [_ChannelHysteresis(max(min_pause, 1)) for _ in range(channels)]
        self._bits = 1 << np.arange(channels, dtype=np.int16)
        self.released = 0

    def push(self, logits: Array, unknown: Flags) -> Activity:
        """Both are (channels, frames). An unknown frame settles all that came before it."""
        likely = (logits > DECISION.likely * LOGIT_UNITS) & ~unknown
        needed = np.where(likely.sum(axis=0) > 1, DECISION.sure_in_overlap, DECISION.sure)
        grades = np.add(likely, logits > needed * LOGIT_UNITS, dtype=np.int8)
        grades[unknown] = 3
        for lane, row in zip(self._lanes, grades, strict=True):
            lane.push(row.tobytes().translate(_LETTERS))
        count = min([len(lane.settled) for lane in self._lanes])
        self.released += count
        settled = b"".join([lane.settled[:count] for lane in self._lanes])
        for lane in self._lanes:
            del lane.settled[:count]
        flags = np.frombuffer(settled, np.int8).reshape(len(self._lanes), count)
        activity: Activity = self._bits @ (flags > 0)
        for speaker, lane_flags in enumerate(flags if b"\xff" in settled else ()):
            mark_unknown(activity, speaker, lane_flags < 0, len(flags))
        return activity


class _ChannelHysteresis:
    """One channel's letters, and a byte for each settled frame."""

    def __init__(self, min_pause: int) -> None:
        self._min_pause = min_pause
        self._talkspurt = re.compile(rb"[ls]+(?:\.{0,%d}[ls]+)*" % (min_pause - 1))
        self._proof = b""  # stands for the settled part of a talkspurt that may go on
        self._waiting = b""
        self.settled = bytearray()

    def push(self, letters: bytes) -> None:
        text = self._proof + self._waiting + letters
        flags = bytearray(text.translate(_NOT_SPEECH))
        first, stop, self._proof = len(self._proof), len(text), b""
        for talkspurt in self._talkspurt.finditer(text):
            start, end = talkspurt.span()
            may_go_on = len(text) - end < self._min_pause and b"?" not in text[end:]
            proof = text.find(_PROOF, start, end)
            if proof >= 0:
                start = max(start, proof + len(_PROOF) - 1 - DECISION.patience)
                start = end - len(text[start:end].lstrip(b"."))
                flags[start:end] = b"\1" * (end - start)
                if may_go_on:
                    stop, self._proof = end, _PROOF
            elif may_go_on:
                stop = max(start, len(text) - DECISION.patience)
        self.settled += flags[first:stop]
        self._waiting = text[stop:]


class SpeakingLight:
    """The network's guesses for the latest audio, and when to ask it for new ones.

    A pass through the detector costs much the same for one hop as for ten. So between the passes
    that the labels need, plain energy says when somebody has stopped, or may have started.
    """

    def __init__(self, channels: int) -> None:
        self.on = (False,) * channels
        self._guesses = [[-np.inf] * channels]
        self._nearly = False
        self._energy = [0.0] * channels
        self._peak = [0.0] * channels  # since the light came on
        self._quiet = [0] * channels  # hops in a row, far below that

    def push(self, guesses: Array) -> None:
        """The log odds of speech in the latest hops, (hops, channels)."""
        hold, nearly = DECISION.light_hold, DECISION.nearly * LOGIT_UNITS
        self._guesses = (self._guesses + guesses[-hold:].tolist())[-hold:]
        self.on = tuple([max(channel) > 0 for channel in zip(*self._guesses, strict=True)])
        latest = zip(self._guesses[-1], self.on, strict=True)
        self._nearly = any(guess > nearly and not on for guess, on in latest)

    @np.errstate(invalid="ignore", over="ignore")
    def may_come_on(self, samples: Array) -> bool:
        """Whether an unlit channel has risen by more than crosstalk. A quiet one goes dark."""
        change = (samples[2:] - samples[:-2]).T
        before, self._energy = self._energy, np.vecdot(change, change).tolist()
        lit, unlit = 1.0, 0.0
        for channel, now in enumerate(self._energy):
            rise = now / (before[channel] + 1e-9)
            if self.on[channel]:
                lit = max(lit, rise)
                self._fade(channel, now)
            else:
                unlit = max(unlit, rise)
                self._peak[channel], self._quiet[channel] = now, 0
        return self._nearly or unlit > DECISION.onset * lit

    def _fade(self, channel: int, energy: float) -> None:
        self._peak[channel] = max(self._peak[channel], energy)
        quiet = self._quiet[channel] + 1 if energy < DECISION.offset * self._peak[channel] else 0
        self._quiet[channel] = quiet
        if quiet > DECISION.light_hold:
            self.on = (*self.on[:channel], False, *self.on[channel + 1 :])


class SpeechDetector(Protocol):
    """Labels a stream; the result is the same for any size of block."""

    def push(self, samples: Samples) -> Activity:
        """The activity that became final."""

    def finish(self) -> Activity:
        """The rest, up to the last whole frame."""

    @property
    def speaking(self) -> tuple[bool, ...]:
        """A provisional answer for the latest audio. Asking changes no result."""

    def findings(self) -> list[Finding]:
        """All that has been found so far."""

    def details(self) -> dict[str, Any]:
        """What was learned about the signal, for session.json."""


class Detector:
    """Turns blocks of audio into activity, with no calibration and no threshold to set.

    `rate` is in Hz, `min_pause` in frames; blocks are (samples, channels). See `SpeechDetector`.
    The silence of `gated` channels, such as a call's own tracks, is never a fault. That of
    `far_ends`, which hold what the computer plays, is one only if they are never heard.

    >>> detector = Detector(16000, channels=3)
    >>> len(detector.push(np.zeros((16000, 3), np.int16))) + len(detector.finish())
    100
    """

    def __init__(
        self,
        rate: int,
        channels: int = 2,
        min_pause: int = 20,
        gated: Collection[int] = (),
        far_ends: Collection[int] = (),
    ) -> None:
        pairs = ChannelPairs(channels)
        self._analyzer, self._longest = SpectrumAnalyzer(rate, pairs), _LONGEST_BLOCK_S * rate
        self._extractor = FeatureExtractor(pairs, np.isin(range(channels), [*gated, *far_ends]))
        self._network = ConvNet("speech", channels, pairs.of_others)
        self._hysteresis = Hysteresis(channels, min_pause)
        self._light = SpeakingLight(channels)
        self._silence = SilenceCheck(pairs, gated, far_ends)
        self._clipping, self._conditions = ClippingCheck(channels), ConditionCheck(pairs)
        self._padding = np.full((rate // 5, channels), np.nan, np.float32)
        self._due = self._max_delay = DECISION.max_delay + max(min_pause - 20, 0)
        self._asked = 0  # the frame at which the light was last read
        self._spoke = 0  # a bit for each person who has
        # What the network has given or has yet to give, and the hysteresis has not had.
        self._logits: list[Array] = []
        self._unknown: list[Flags] = []
        self._finished = False

    def push(self, samples: Samples) -> Activity:
        if len(samples) > self._longest:
            parts = range(0, len(samples), self._longest)
            return np.concatenate([self.push(samples[at : at + self._longest]) for at in parts])
        spectra = self._analyzer.push(samples, self._due)
        return self.decide(self.extract(spectra)) if spectra else NO_ACTIVITY

    # The three stages of `push` share no state, so a file's can each run on a thread.

    def analyse(self, samples: Samples) -> Spectra | None:
        return self._analyzer.push(samples)

    def extract(self, spectra: Spectra) -> Features:
        return self._extractor.push(spectra, self._finished)

    def decide(self, features: Features) -> Activity:
        self._judge(features)
        logits, unknown = np.concatenate(self._logits), np.concatenate(self._unknown)
        self._logits, self._unknown = [], [unknown[-LOOK_AHEAD:].copy()]
        unknown = unknown[:-LOOK_AHEAD]
        # At the very start, the first outputs are for frames before the audio began.
        logits = logits[len(logits) - len(unknown) :, :, :HOP_FRAMES]
        lanes = (logits.shape[1], -1)
        activity = self._hysteresis.push(
            logits.swapaxes(0, 1).reshape(lanes), unknown.swapaxes(0, 1).reshape(lanes)
        )
        if self._spoke.bit_count() < lanes[0]:
            self._spoke |= int(np.bitwise_or.reduce(known_speech(activity)))
        # Small blocks cost by the call, so wait as long as the oldest open frame allows.
        self._due = (self._hysteresis.released + self._max_delay) // HOP_FRAMES * HOP_FRAMES
        return activity

    def finish(self) -> Activity:
        """Return the rest. Nothing may be pushed afterwards."""
        owed = self._analyzer.frames - self._hysteresis.released
        self._due, self._finished = 0, True
        return self.push(self._padding)[:owed]

    @property
    def speaking(self) -> tuple[bool, ...]:
        analyzer, light = self._analyzer, self._light
        asked, self._asked = self._asked, analyzer.frames
        if analyzer.frames - analyzer.analysed >= HOP_FRAMES and (
            light.may_come_on(analyzer.latest_hop()) or analyzer.frames - asked > DECISION.unwatched
        ):
            self._judge(self.extract(analyzer.analyse()))
        return light.on

    @property
    def one_microphone(self) -> bool | None:
        """Whether two channels are one mix, or two capsules of one device; None while unsure."""
        odds = self._conditions.odds_of_one
        return None if CHECKS.sure[0] < odds < CHECKS.sure[1] else odds > 0

    @property
    def is_same_mix(self) -> bool:
        """The best guess so far."""
        return self._conditions.is_same_mix

    def findings(self) -> list[Finding]:
        silences = self._silence.findings(self._spoke, self._finished)
        return [*silences, *self._clipping.findings(), *self._conditions.findings(self._spoke)]

    def details(self) -> dict[str, Any]:
        return {"separation_db": self._conditions.separation_db}

    def _judge(self, features: Features) -> None:
        values, unknown, dead, in_room, seen = features
        logits = self._network.logits(values)
        # On a line no crosstalk confirms a voice, which may be somebody behind the person.
        doubted = logits * DECISION.line_scale - DECISION.line_doubt * LOGIT_UNITS
        self._logits.append(np.where(in_room[..., None], logits, doubted))
        self._unknown.append(unknown)
        self._light.push(logits[..., -1])
        self._silence.push_dead(dead)
        if seen:
            for check in (self._silence, self._clipping, self._conditions):
                check.push(seen)

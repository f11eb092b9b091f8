"""Checks of the signal: what is wrong with it, what to do, and which figures it costs.

They change no label. Apart from clipping and silence, they count what the detector learned anyway.
"""

import sys
from collections.abc import Collection, Iterator

import numpy as np
from msgspec import Struct

from livedialog.arrays import Flags, Samples, as_float, join_blocks
from livedialog.errors import permission_advice
from livedialog.findings import RINGBACK, Aspect, Finding
from livedialog.frames import FRAMES_PER_SECOND, spans_of, to_seconds
from livedialog.turns.activity import Activity
from livedialog.vad.adaptation import Observations
from livedialog.vad.crosstalk import CROSSTALK
from livedialog.vad.spectra import BAND_STARTS, HOP_FRAMES, TOTAL, Array, ChannelPairs, columns
from livedialog.vad.tracking import LEVELS, SEGMENT_FRAMES, TENTH_HOPS

_SEGMENT_S = to_seconds(SEGMENT_FRAMES)
_MOST_SPANS = 200
# Ringback is sought in windows of a tenth of a second.
_WINDOW = 10  # frames
_BAND = slice(36, 51)  # 360 to 500 Hz, which holds the usual tones of most countries
_FAINTEST = 1e-7  # power
_PURE = 0.85  # of the power in the band, which speech seldom has
_SHORTEST, _LONGEST = 2, 30  # windows in one ring
_LISTENED, _AT_ONCE = 120 * FRAMES_PER_SECOND, 2 * FRAMES_PER_SECOND
_CLOSER = "move each microphone closer to its speaker"
_CONDITIONS = {
    "loud_background": ("A radio or other talk is about as loud as the speakers", _CLOSER),
    "ducking": (
        "{speaker} is turned down while another speaks, which hides overlap",
        "use headphones, and turn echo cancellation off",
    ),
    "poor_separation": ("The voices are hard to tell apart", f"{_CLOSER}, without automatic gain"),
    "quiet_speaker": ("Another voice drowns {speaker} in their own microphone", _CLOSER),
}


class CheckParameters(Struct, frozen=True):
    silent_s: float = 10  # of nothing on a channel, before a warning
    shortest_s: float = 3  # a fault that lasts less is not worth telling
    clipping_memory: int = 50  # tenths of a second
    clipped_tenths: int = 3  # in that time; one knock on the table is no reason to turn a knob
    share: float = 0.2  # of the speech, in which a condition must hold
    likely: float = 0.5  # mean log odds that two channels are one microphone
    sure: tuple[float, float] = (-2.5, 1)  # those that settle it, either way
    copy_db: float = 0.1  # channels whose levels all differ by less are copies
    separation_db: float = 4
    margin_db: float = -2  # of a voice over the crosstalk in its own microphone


CHECKS = CheckParameters()


def no_signal(speaker: int | None, far_end: bool = False, ongoing: bool = True) -> Finding:
    text = "No signal from " + ("the microphone" if speaker is None else "{speaker}")
    outputs = "Settings > System > Sound" if sys.platform == "win32" else "the sound settings"
    check = f"the call's speaker, there and in {outputs}" if far_end else "that it is not muted"
    advice = "; ".join(filter(None, (f"check {check}", permission_advice(far_end))))
    return Finding("no_signal", text, advice, speaker, voids=tuple(Aspect), ongoing=ongoing)


class NoSignalCheck:
    """For one microphone: whether it has given only zeros, as when permission is denied."""

    def __init__(self, rate: int) -> None:
        self._rate, self._samples, self._heard = rate, 0, False

    def push(self, samples: Samples) -> None:
        if not self._heard:
            full_scale = 32768 if samples.dtype.kind == "i" else 1
            self._heard = bool((np.abs(samples / full_scale) > 1e-4).any())
            self._samples += len(samples)

    def findings(self) -> list[Finding]:
        silent = not self._heard and self._samples >= CHECKS.shortest_s * self._rate
        return [no_signal(None)] if silent else []


class SilenceCheck:
    """Channels that hold nothing: never, at first, any more, or while their microphone is dead."""

    def __init__(self, pairs: ChannelPairs, gated: Collection[int], far_ends: Collection[int]):
        self._pairs, self._gated, self._far_ends = pairs, gated, far_ends
        # Counts of segments: with audio; of digital silence; of that in a row; before the first
        # sound; and of those, with a voice on another channel.
        counts = np.zeros((5, pairs.channels), np.int64)
        self._segments, self._zeros, self._run, self._opening, self._missed = counts
        self._heard, self._in_room = np.zeros((2, pairs.channels), bool)
        self._quietest = np.full((pairs.channels, TOTAL), np.inf)  # the lowest noise in each band
        self._dead: list[list[tuple[int, int]]] = [[] for _ in range(pairs.channels)]
        self._dead_frames, self._frames = [0] * pairs.channels, 0

    def push_dead(self, dead: Flags) -> None:
        """The frames of dead microphones, (hops, channels, HOP_FRAMES)."""
        for speaker, spans in enumerate(self._dead if dead.any() else ()):
            for start, stop in (spans_of(dead[:, speaker].ravel()) + self._frames).tolist():
                self._dead_frames[speaker] += stop - start
                joins = spans and (spans[-1][1] == start or len(spans) == _MOST_SPANS)
                spans.append((spans.pop()[0] if joins else start, stop))
        self._frames += len(dead) * HOP_FRAMES

    def push(self, seen: Observations) -> None:
        segments, present = seen.segments, ~seen.segments.missing
        zeros = present & (segments.high_db < LEVELS.digital_db)
        sounds = present & ~(segments.blank & (segments.high_db < LEVELS.hiss_db))
        opening = present & ~self._heard & ~np.logical_or.accumulate(sounds)
        trailing = np.logical_and.accumulate((zeros | ~present)[::-1])[::-1]
        self._segments += present.sum(axis=0)
        self._zeros += zeros.sum(axis=0)
        self._run = self._run * trailing[0] + (trailing & zeros).sum(axis=0)
        self._opening += opening.sum(axis=0)
        self._missed += (opening & self._pairs.of_others(segments.voiced)).sum(axis=0)
        self._heard |= sounds.any(axis=0)
        self._in_room = seen.in_room[-1]
        self._quietest = np.minimum(self._quietest, segments.floor[..., :TOTAL].min(axis=0))

    def _is_off(self, speaker: int, spoke: int) -> bool:
        """Whether a channel on which nobody has spoken is not a listener's."""
        zeros = self._zeros / np.maximum(self._segments, 1)
        if speaker in self._far_ends:  # it may hold the computer's own sounds
            return bool(zeros[speaker] > 0.8)
        if self._heard[speaker]:
            return False
        is_third = spoke.bit_count() > 1
        if zeros[speaker] > 0.8:  # beside two who talk on gated lines, a third is just muted
            return not (is_third and (zeros > CROSSTALK.gated_share).sum() > 1)
        # A converter's own hiss is white, and less in every band than an open microphone's noise.
        noise = self._quietest[speaker]
        density = (noise[:-1] / np.diff(BAND_STARTS))[3:]
        is_less = (noise < self._quietest[self._heard]).all()
        return not is_third and bool(is_less and density.max() < 2.2 * density.min())

    def findings(self, spoke: int, finished: bool) -> Iterator[Finding]:
        """`spoke` has a bit for each person who has been labelled as speaking."""
        for speaker in sorted(set(range(self._pairs.channels)).difference(self._gated)):
            all_s, zeros_s, run_s, opening_s, missed_s = (
                _SEGMENT_S * int(counts[speaker])
                for counts in (self._segments, self._zeros, self._run, self._opening, self._missed)
            )
            advice = "is the microphone muted or unplugged?"
            spans, dead_s = tuple(self._dead[speaker]), to_seconds(self._dead_frames[speaker])
            if dead_s >= _SEGMENT_S:
                text = f"No signal from {{speaker}} for {max(dead_s, 1):.0f} s"
                now = spans[-1][1] == self._frames
                yield Finding("dead_microphone", text, advice, speaker, spans, ongoing=now)
            elif not spoke >> speaker & 1 and self._is_off(speaker, spoke):
                if all_s >= (CHECKS.shortest_s if finished else CHECKS.silent_s):
                    yield no_signal(speaker, speaker in self._far_ends, not finished)
            else:
                was_open = all_s - run_s > CHECKS.silent_s + 20 * (zeros_s - run_s)
                silent_s = run_s * was_open if self._heard[speaker] else all_s
                if silent_s >= CHECKS.silent_s:
                    text = f"Nothing from {{speaker}} for {silent_s:.0f} s, counted as silence"
                    yield Finding("silent_channel", text, advice, speaker, ongoing=not finished)
            if self._in_room[speaker] and missed_s >= CHECKS.shortest_s and dead_s < missed_s:
                # That shows only later, when the labels are final and hold this person's crosstalk.
                text = f"No signal from {{speaker}} for the first {opening_s:.0f} s"
                advice = f"analyse it from there, with --start {opening_s + 1:g}"
                span = (0, int(self._opening[speaker]) * SEGMENT_FRAMES)
                yield Finding("late_microphone", text, advice, speaker, (span,), tuple(Aspect))


class ClippingCheck:
    def __init__(self, channels: int) -> None:
        self._tenths = np.zeros(channels, np.int64)
        self._recent = np.zeros((0, channels), bool)

    def push(self, seen: Observations) -> None:
        tenths = seen.clipped.reshape(-1, TENTH_HOPS, len(self._tenths)).any(axis=1)
        self._tenths += tenths.sum(axis=0)
        self._recent = np.concatenate((self._recent, tenths))[-CHECKS.clipping_memory :].copy()

    def findings(self) -> Iterator[Finding]:
        for speaker, recent in enumerate(self._recent.sum(axis=0).tolist()):
            now, seconds = recent >= CHECKS.clipped_tenths, self._tenths[speaker] / 10
            if now or seconds >= CHECKS.shortest_s:
                text = f"{{speaker}} clipped for {max(seconds, 1):.0f} s"
                yield Finding("clipping", text, "turn the gain down", speaker, ongoing=now)


class ConditionCheck:
    """Conditions of the set-up, counted for each pair over the segments that hold a voice."""

    def __init__(self, pairs: ChannelPairs) -> None:
        self._pairs = pairs
        self._held, self._judged = np.zeros((2, len(pairs), 4), np.int64)
        self._voiced, self._odds_of_one = np.zeros((2, len(pairs)))
        self.separation_db: float | None = None

    def push(self, seen: Observations) -> None:
        pairs, voiced = self._pairs, seen.segments.voiced & ~seen.segments.missing
        nobody, one, background, ducked, _ = seen.conditions.transpose(2, 0, 1)
        voiced = pairs.at_either(voiced) & (nobody < 0)
        self._voiced += voiced.sum(axis=0)
        levels = columns(seen.segments.peak_db, seen.segments.high_db, seen.segments.low_db)
        apart_db = np.abs(pairs.at_source(levels) - pairs.at_target(levels)).max(axis=2)
        one = np.where(apart_db < CHECKS.copy_db, np.inf, one)
        self._odds_of_one += np.clip(one, -4, 4).sum(axis=0, dtype=np.float64, where=voiced)
        poor, drowned = CHECKS.separation_db - seen.separation_db, CHECKS.margin_db - seen.margin_db
        excess: Array = np.stack((background, ducked, poor, drowned), axis=2)
        self._held += ((excess > 0) & voiced[..., None]).sum(axis=0)
        self._judged += (~np.isnan(excess) & voiced[..., None]).sum(axis=0)
        least_db = np.fmin.reduce(seen.separation_db, axis=1)
        for value in least_db[~np.isnan(least_db)][-1:].tolist():
            self.separation_db = round(value, 1)

    @property
    def odds_of_one(self) -> float:
        """The mean log odds that two channels are one microphone; near 0 with little speech."""
        return float((self._odds_of_one / np.maximum(self._voiced, 4 * CHECKS.shortest_s)).max())

    @property
    def is_same_mix(self) -> bool:
        return self.odds_of_one > CHECKS.likely

    def findings(self, spoke: int) -> Iterator[Finding]:
        """What befalls a person without a bit in `spoke` costs no figure."""
        if self.is_same_mix:
            text = "The channels carry the same mix, so the voices cannot be told apart"
            yield Finding("same_mix", text, voids=tuple(Aspect), ongoing=True)
            return
        least = np.maximum(CHECKS.share * self._judged, 2 * CHECKS.shortest_s / _SEGMENT_S)
        for (kind, words), holds in zip(_CONDITIONS.items(), (self._held >= least).T, strict=True):
            voids = tuple(Aspect) if kind == "loud_background" else (Aspect.OVERLAP,)
            targets = sorted(set(self._pairs.target[holds].tolist()))
            people = [each for each in targets if spoke >> each & 1]
            for speaker in people if "{speaker}" in words[0] else [None][: len(targets)]:
                yield Finding(kind, *words, speaker, voids=voids, ongoing=True)


class Ringback:
    """Listens to every channel until somebody speaks."""

    def __init__(self, rate: int, channels: int) -> None:
        self._size = rate * _WINDOW // FRAMES_PER_SECOND
        self._rest: Samples = np.zeros((0, channels), np.int16)
        self._shares = np.zeros((0, channels), np.float32)  # of each window's power, in the band
        self._labelled, self._until = 0, _LISTENED

    def push(self, samples: Samples, activity: Activity) -> Activity:
        """Take audio, and the labels that follow a little behind it; clear those of pure rings."""
        if self._labelled >= self._until:
            return activity
        if len(activity) > _AT_ONCE:  # in parts, as the first words end the listening
            ahead = 2 * _AT_ONCE // _WINDOW * self._size
            start = self.push(samples[:ahead], activity[:_AT_ONCE])
            return np.concatenate((start, self.push(samples[ahead:], activity[_AT_ONCE:])))
        self._measure(samples[: (_LISTENED // _WINDOW - len(self._shares)) * self._size])
        first, self._labelled = self._labelled, self._labelled + len(activity)
        spoken = np.flatnonzero(activity[: self._until - first] > 0)
        if not (len(spoken) and len(self._shares)):
            return activity
        # The windows around it decide too: a ring has edges, and a double one a gap.
        near = ((first + spoken) / _WINDOW + np.c_[[-3, -2, -1, 0, 0.5]]).astype(int)
        is_ring = (self._shares.take(near, axis=0, mode="clip") > _PURE).any(axis=0)
        is_speech = activity[spoken] & ~(is_ring @ (1 << np.arange(is_ring.shape[1]))) > 0
        if is_speech.any():
            self._until = first + int(spoken[is_speech][0])
        activity = activity.copy()
        activity[spoken[first + spoken < self._until]] = 0
        return activity

    def _measure(self, samples: Samples) -> None:
        audio = join_blocks((self._rest, samples))
        end = len(audio) // self._size * self._size
        whole, self._rest = audio[:end], audio[end:].copy()
        if len(whole):
            windows = np.nan_to_num(as_float(whole)).clip(-1, 1)
            spectra = np.fft.rfft(windows.reshape(-1, self._size, whole.shape[1]), axis=1)
            power = np.abs(spectra / self._size) ** 2
            shares = power[:, _BAND].sum(axis=1) / (power[:, 8:].sum(axis=1) + _FAINTEST)
            self._shares = np.vstack((self._shares, shares))

    def findings(self) -> list[Finding]:
        found = []
        for speaker, is_tone in enumerate(self._shares[: self._until // _WINDOW].T > 0.5):
            spans = spans_of(is_tone).tolist() if is_tone.any() else ()
            rings = [(a * _WINDOW, b * _WINDOW) for a, b in spans if _SHORTEST < b - a <= _LONGEST]
            if rings:
                text = f"The line of {{speaker}} rang until {to_seconds(rings[-1][1]):.0f} s"
                found.append(Finding(RINGBACK, text, "", speaker, tuple(rings)))
        return found

"""The diarizer in a session, for people who share one channel or channels with the same mix."""

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from livedialog.arrays import Samples, join_blocks
from livedialog.audio.source import AudioSource
from livedialog.diarization.attribution import KINDS, Cast
from livedialog.diarization.offline import MOMENT_REACH, diarize, introduced, listen, relabel
from livedialog.diarization.online import Diarizer
from livedialog.diarization.pieces import MOST_PEOPLE, Heard
from livedialog.diarization.pretrained import Segmentation, load_pretrained
from livedialog.engine.updates import Scope
from livedialog.errors import InputError, LivedialogError
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES, to_frames, to_seconds
from livedialog.inputs.opening import media_of, open_recording
from livedialog.inputs.recording import Recording, Selection
from livedialog.settings import Settings
from livedialog.store.reader import StoredSession
from livedialog.text import folded, listed
from livedialog.turns.activity import NO_ACTIVITY, Activity, letters
from livedialog.turns.record import Assign, ByVoice, Record
from livedialog.turns.timings import Timings
from livedialog.vad.detector import LONGEST_DOUBT, Detector

Guide = Callable[[str, float], Literal["wait", "listen", "skip"]]
_ENROLMENT_S, _PATIENCE_S = 5, 40
_LEAD_FRAMES = 400  # before the first word, which the diarizer is given too
_LASTING_FRAMES = 400  # after which a likely mix is taken for one


@cache
def pretrained(folder: str) -> Segmentation:
    """From `pretrained_folder`, $LIVEDIALOG_PRETRAINED or else the hub, which is announced."""
    folder = folder or os.environ.get("LIVEDIALOG_PRETRAINED", "")
    return load_pretrained(
        Path(folder) if folder else None, lambda text: print(text, file=sys.stderr)
    )


def _cast(settings: Settings) -> Cast:
    """Names say how many people there are, and so does a preset that has two roles."""
    if settings.people == 1 or settings.people > MOST_PEOPLE:
        raise InputError(f"names: one microphone tells 2 to {MOST_PEOPLE} people apart")
    child = next((n for n, role in enumerate(settings.roles) if "child" in map(folded, role)), None)
    return Cast(settings.people or 2 * (len(settings.roles) == 2), child)


def new_diarizer(rate: int, settings: Settings) -> Diarizer:
    cast = replace(_cast(settings), most=2)  # a live session cannot gain a speaker
    return Diarizer(rate, pretrained(settings.pretrained_folder), cast, settings.min_pause)


def enrol(microphone: AudioSource, settings: Settings, guide: Guide) -> Diarizer:
    """A diarizer that has heard each person alone, but for a child. Nothing of it is stored.

    After each block, `guide(name, heard)` is told whose turn it is and how much of the speech that
    is needed has been heard, from 0 to 1. It answers "wait" until that person is ready, then
    "listen", or "skip" to leave them out. A turn also ends after 40 s of listening.
    """
    diarizer, blocks = new_diarizer(microphone.rate, settings), microphone.blocks(microphone.rate)
    child = _cast(settings).child
    for speaker, name in enumerate(settings.names or letters(2)):
        heard, deadline = 0.0, time.monotonic() + _PATIENCE_S
        while speaker != child and time.monotonic() < deadline:
            answer = guide(name, heard)
            if answer == "skip" or heard == 1:
                break
            samples = next(blocks)  # also while waiting, so that nobody else's words count
            if answer == "wait":
                deadline = time.monotonic() + _PATIENCE_S
            else:
                heard = min(diarizer.enrol(speaker, samples) / _ENROLMENT_S, 1)
    return diarizer


def diarized(
    recording: Recording,
    audio: AudioSource,
    settings: Settings,
    scope: Scope,
    voices: Mapping[str, float],
    progress: Callable[[float], None] | None,
) -> Recording:
    """A mixed file as labels, with its audio beside them."""
    sources = [recording.sources[0] | {"role": "labels"}, *recording.sources[1:]]
    if stored := recording.stored:  # told apart again, the people might change places
        labels = stored.timings().pick([*map(stored.speakers.index, recording.speakers)])
        return replace(recording, content=labels, audio=audio, sources=sources)

    cast, moments = _cast(settings), _moments(recording, settings.names, voices)
    heard = _heard(audio, settings, scope, progress)
    for speaker, frame in [*moments]:
        if not scope.start <= frame < len(heard.counts):
            moments.remove((speaker, frame))
            near = Scope(max(frame - MOMENT_REACH, 0), frame + 2 * MOMENT_REACH)
            heard = introduced(heard, (speaker, frame), _heard(audio, settings, near))
    found = diarize(heard, cast, settings.min_pause, moments, rough=_spans(recording))
    speakers = settings.names if len(settings.names) == found.speakers else letters(found.speakers)
    labels = Timings.from_activity(recording.name, speakers, found.activity)
    of_the_file = [replace(finding, speaker=None) for finding in recording.findings()]
    frames = max(labels.frames, recording.frames or 0) if scope.end else labels.frames
    labels = replace(labels, frames=frames, findings=(*of_the_file, *found.findings))
    details = audio.details() | {"signal": {"stretches": found.stretches}}
    audio = replace(audio, details=lambda: details)
    return replace(recording, speakers=speakers, content=labels, audio=audio, sources=sources)


def relabelled(stored: StoredSession, record: Record, audio: AudioSource | None = None) -> ByVoice:
    """New labels for the rest of a session, from the voices in the spans that a person assigned.

    No voice is stored, so the session's audio is heard again: its own, or else `audio`.
    """
    if not any(finding.kind == "one_microphone" for finding in stored.findings):
        raise InputError(f"{stored.path} is not from one microphone, so voices do not label it")
    known = [
        (each.speaker or 0, each.start, each.end)
        for each in record.corrections
        if each.kind == "assign"
    ]
    if not known:
        raise InputError("first give a few stretches to their speakers, with --assign")
    settings, labels = stored.analysis(), record.labels
    heard = _heard(audio or _audio_of(stored), settings, Scope(record.start, labels.frames))
    spans, findings = relabel(heard, Cast(len(labels.speakers)), labels.activity(), known)
    return ByVoice(tuple(Assign(*span) for span in spans), KINDS, tuple(findings))


def _audio_of(stored: StoredSession) -> AudioSource:
    if not (stored.audio or (media := media_of(stored))):
        raise InputError(f"{stored.path} has no audio, and its recording has moved or changed")
    if stored.audio:
        recording = open_recording([stored.path], Selection())
    else:
        channels = stored.metadata.get("selection", {}).get("channels", ())
        recording = open_recording(media, Selection(tuple(channels)))
    audio = recording.audio if isinstance(recording.content, Timings) else recording.content
    if audio is None:
        raise InputError(f"the audio of {stored.path} is incomplete")
    return audio


def _heard(
    audio: AudioSource,
    settings: Settings,
    scope: Scope,
    progress: Callable[[float], None] | None = None,
) -> Heard:
    frames = min(scope.end or audio.rough_frames, audio.rough_frames) - scope.start

    def report(done: int) -> None:
        if progress and frames > 0:
            progress(min(done / frames, 1))

    models = pretrained(settings.pretrained_folder)
    heard = listen(audio.between(scope.start, scope.end), audio.rate, models, scope.start, report)
    report(frames)
    return heard


def _moments(
    recording: Recording, names: Sequence[str], voices: Mapping[str, float]
) -> list[tuple[int, int]]:
    known, end = [folded(name) for name in names], recording.frames or MAX_FRAMES
    for name, time_s in voices.items():
        if folded(name) not in known:
            raise InputError(f"--voice names '{name}', and the speakers are {listed(names)}")
        if to_frames(time_s) >= end:
            raise InputError(f"--voice {name} lies past the end, {to_seconds(end):g} s")
    return [(known.index(folded(name)), to_frames(time_s)) for name, time_s in voices.items()]


def _spans(recording: Recording) -> list[tuple[int, int, int]]:
    """Who speaks when by the recording's transcript, if it has one."""
    if not (transcript := recording.transcript):
        return []
    places = map(recording.speakers.index, transcript.speakers)
    return [(n, a, b) for n, own in zip(places, transcript.spurts, strict=True) for a, b in own]


class DetectorOrDiarizer:
    """For one stereo device, which may be two microphones or, as on laptops, one heard twice.

    The labels of the first words are held back until that is known.
    """

    def __init__(self, detector: Detector, rate: int, settings: Settings) -> None:
        self._chosen: Detector | Diarizer = detector
        self._rate, self._settings = rate, settings
        self._held: list[Samples] | None = []  # None once the choice is made
        self._labels = NO_ACTIVITY
        self._mixed = 0  # frames for which the channels have seemed to be one mix

    def push(self, samples: Samples) -> Activity:
        activity = self._chosen.push(samples)
        if self._held is None or not isinstance(self._chosen, Detector):
            return activity
        self._held.append(samples)
        self._labels = np.concatenate((self._labels, activity))
        is_open = self._chosen.one_microphone is None and len(self._labels) <= LONGEST_DOUBT
        is_mix = self._chosen.is_same_mix
        self._mixed = is_mix * (self._mixed + len(activity))
        if is_mix and (not is_open or self._mixed >= _LASTING_FRAMES):
            return self._change_over()
        if is_open:
            return self._quiet_start()
        self._held = None
        return self._labels

    def finish(self) -> Activity:
        return np.concatenate(
            (NO_ACTIVITY if self._held is None else self._labels, self._chosen.finish())
        )

    @property
    def speaking(self) -> tuple[bool, ...]:
        return self._chosen.speaking

    def findings(self) -> list[Finding]:
        return self._chosen.findings()

    def details(self) -> dict[str, Any]:
        return self._chosen.details()

    def _quiet_start(self) -> Activity:
        """Whole seconds long before the first word are the same to both, and need not wait."""
        if (
            self._held is None
            or len(self._labels) < 2 * _LEAD_FRAMES
            or (self._labels[: _LEAD_FRAMES + FRAMES_PER_SECOND] > 0).any()
        ):
            return NO_ACTIVITY
        self._held = [join_blocks(self._held)[self._rate :]]
        quiet, self._labels = np.split(self._labels, [FRAMES_PER_SECOND])
        return quiet

    def _change_over(self) -> Activity:
        held, self._held = join_blocks(self._held or []), None
        try:
            self._chosen = new_diarizer(self._rate, self._settings)
        except LivedialogError:  # no network: the same-mix finding stands, and the session goes on
            return self._labels
        return self._chosen.push(held)

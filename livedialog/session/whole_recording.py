"""Who spoke when in a whole recording, without running a session on it."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from livedialog.audio.source import AudioSource
from livedialog.engine.updates import Scope
from livedialog.errors import InputError
from livedialog.inputs.recording import Recording
from livedialog.settings import Settings, checked_names
from livedialog.turns.activity import jointly
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.timings import Timings
from livedialog.vad.detector import LONGEST_DOUBT, Detector


def label_recording(recording: Recording, settings: Settings | None = None) -> Timings:
    """Its talkspurts, with short pauses bridged, and its findings.

    As for any model, time that is excluded, or unknown for anybody, is missing for all.
    """
    settings = replace(settings or Settings(), names=())
    if recording.rate:
        recording = diarized_if_mixed(recording, settings, Scope())
    speakers, found = recording.speakers, []
    if isinstance(recording.content, Timings):
        activity = TimingRules(settings.min_pause).apply(
            recording.content.activity(), len(speakers)
        )
    else:
        detector = Detector(recording.content.rate, len(speakers), settings.min_pause)
        activity = np.concatenate([*map(detector.push, recording.blocks()), detector.finish()])
        found = detector.findings()
    timings = Timings.from_activity(recording.name, speakers, jointly(activity))
    return replace(timings, findings=(*recording.findings(), *found))


def diarized_if_mixed(
    recording: Recording,
    settings: Settings,
    scope: Scope,
    voices: Mapping[str, float] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Recording:
    """A mixed file as labels with its audio beside them; any other recording as it is.

    `voices` gives, for some of the people, a time in seconds at which they speak.
    `progress` is told what part of the work is done, from 0 to 1.
    """
    audio = recording.content
    if isinstance(audio, AudioSource) and recording.has_file and _is_mixed(recording, audio, scope):
        from livedialog.session.one_microphone import diarized

        return diarized(recording, audio, settings, scope, voices or {}, progress)
    if voices:
        raise InputError("--voice is for a file in which people share one channel")
    if recording.channels != 1:  # only a shared microphone can have more names than channels
        checked_names(settings.names or recording.speakers, len(recording.speakers))
    return recording


def _is_mixed(recording: Recording, audio: AudioSource, scope: Scope) -> bool:
    if recording.stored:
        return any(finding.kind == "one_microphone" for finding in recording.stored.findings)
    if audio.channels == 1:
        return True
    detector, speech = Detector(audio.rate, audio.channels), 0
    for block in audio.between(scope.start, scope.end):
        activity = detector.push(block)  # which finds no speech in a mix
        speech += int(np.count_nonzero((activity > 0) | detector.is_same_mix))
        if detector.one_microphone is not None or speech > LONGEST_DOUBT:
            break
    return detector.is_same_mix

"""Who spoke when in a whole recording, without running a session on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.session.recording import Recording
from livedialog.speech.detector import Detector
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.timings import Timings


def label_recording(recording: Recording) -> Timings:
    """Its talkspurts, with short pauses bridged, and its findings."""
    speakers, found = recording.speakers, []
    if isinstance(recording.content, Timings):
        activity = TimingRules().apply(recording.content.activity(), len(speakers))
    else:
        refuse_same_mix(recording)
        detector = Detector(recording.content.rate, len(speakers))
        activity = np.concatenate([*map(detector.push, recording.blocks()), detector.finish()])
        found = detector.findings()
    timings = Timings.from_activity(recording.name, speakers, activity)
    return replace(timings, findings=(*recording.findings(), *found))


def refuse_same_mix(recording: Recording) -> None:
    """A pipe or a stored session may be all there is of a conversation, and is let through."""
    if not recording.rate or not recording.has_file or recording.stored:
        return
    if recording.channels == 1:
        raise InputError(f"{recording.name} has one channel only")
    detector = Detector(recording.rate, recording.channels)
    for block in recording.blocks(10 * recording.rate):
        if detector.push(block).any() and not _same_mix(detector.findings()):
            return
    if _same_mix(detector.findings()):
        raise InputError(
            f"{recording.sources[0]['name']}: the channels carry the same mix, so the voices "
            "cannot be told apart; run a diarizer on it and give livedialog the RTTM file"
        )


def _same_mix(findings: Sequence[Finding]) -> bool:
    return any(finding.kind == "same_mix" for finding in findings)

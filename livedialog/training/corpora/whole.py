"""Who spoke when in a whole recording, whatever its form."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from livedialog.session.inputs import choose_speakers, open_recordings
from livedialog.session.recording import Recording, Selection, refuse_same_mix
from livedialog.speech.detector import Detector
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.timings import Timings


def load_timings(
    path: Path, *, channels: Sequence[int] = (), speakers: Sequence[str] = (), pair: bool = True
) -> list[Timings]:
    """Who spoke when in each recording of an input, with short pauses bridged."""
    selection = Selection(tuple(channels), tuple(speakers))
    recordings = open_recordings([path], selection, pair)
    return [timings_of(choose_speakers(recording, speakers, pair)) for recording in recordings]


def timings_of(recording: Recording) -> Timings:
    speakers = recording.speakers
    if isinstance(recording.content, Timings):
        activity = TimingRules().apply(recording.content.activity(), len(speakers))
    else:
        detector = Detector(recording.content.rate, len(speakers))
        activity = np.concatenate([*map(detector.push, recording.blocks()), detector.finish()])
        refuse_same_mix(recording, detector)
    return Timings.from_activity(recording.name, speakers, activity)

"""Who spoke when in an input."""

from pathlib import Path

from livedialog.session.inputs import open_recording
from livedialog.session.labelling import label_recording
from livedialog.session.recording import Selection
from livedialog.turns.timings import Timings


def load_timings(path: Path) -> list[Timings]:
    return [label_recording(open_recording([path], Selection()))]

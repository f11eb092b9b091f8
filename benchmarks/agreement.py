"""Checks the diarization error of `agree` against pyannote.metrics.

uv run --group bench python -m benchmarks.agreement

The pairs are the detector against the reference on the Harper Valley calls, and AMI meetings
against copies with moved edges, dropped talkspurts and mixed-up speakers.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

import livedialog
from livedialog.formats.timing_files import read_timings
from livedialog.frames import spans_of
from livedialog.turns.activity import Activity, reorder, speaks
from livedialog.turns.agreement import agreement, best_order

DATA = Path(__file__).parents[2] / "shared" / "data"
PARTS = {"missed": "missed detection", "false_alarm": "false alarm", "confusion": "confusion"}


def pairs() -> Iterator[tuple[Activity, Activity, int]]:
    for path in sorted((DATA / "harper_valley").glob("*.flac")):
        found = livedialog.analyze(path, models=[]).timings().activity()
        reference = read_timings(path.with_suffix(".rttm"))[0].activity()[: len(found)]
        yield np.pad(reference, (0, len(found) - len(reference))), found, 2
    rng = np.random.default_rng(0)
    for meeting in read_timings(next((DATA / "ami").glob("*.rttm.gz")))[:12]:
        first, count = meeting.activity(0, 60_000), len(meeting.speakers)
        second = np.zeros_like(first)
        for speaker in range(count):
            for span in spans_of(speaks(first, speaker)):
                start, end = np.maximum(span + rng.integers(-30, 30, 2), 0)
                label = rng.integers(count) if rng.random() < 0.2 else (speaker + 1) % count
                second[start:end] |= int(rng.random() < 0.9) << int(label)
        yield first, second, count


def annotation(activity: Activity, speakers: int) -> Annotation:
    marks = Annotation()
    for speaker in range(speakers):
        for start, end in spans_of(speaks(activity, speaker)) / 100:
            marks[Segment(start, end), speaker] = str(speaker)
    return marks


def main() -> None:
    gaps: dict[int, list[float]] = {0: [], 25: []}
    for first, second, count in pairs():
        ordered = reorder(second, best_order(first, second, range(count)))
        whole = Timeline([Segment(0, len(first) / 100)])
        for collar, found in gaps.items():
            ours = agreement(first, ordered, count, collar).figures()
            metric = DiarizationErrorRate(collar=2 * collar / 100)  # its collar is both sides
            marks = annotation(first, count), annotation(second, count)
            theirs = metric(*marks, uem=whole, detailed=True)
            found.append(max(abs(ours[a] - theirs[b] / theirs["total"]) for a, b in PARTS.items()))
    for collar, found in gaps.items():
        print(f"collar {collar / 100} s: {len(found)} pairs, largest difference {max(found):.1e}")


if __name__ == "__main__":
    main()

"""What a way of marking cannot show: where marks simply abut, nobody measured the gaps."""

from dataclasses import dataclass

import numpy as np

from livedialog.findings import Aspect, Finding
from livedialog.frames import FRAMES_PER_SECOND, no_spans
from livedialog.turns.timings import Timings

# docs/measurements/files.md gives these shares in real corpora.
_ABUTTING_SHARE = 0.6
_OVERLAPPED_SHARE = 0.1
_FEWEST_ABUTTING = 3
_FEWEST_FOR_OVERLAP = 5  # changes of speaker, before it means anything that none overlaps
_MANY_CHANGES = 20
_LONGEST_UNBROKEN = 20 * FRAMES_PER_SECOND  # real talk has a pause before that


@dataclass(frozen=True)
class Changes:
    """The changes of speaker, counted by how a mark follows the one before.

    A  ####..####.....
    B  ....###......##      abutting, overlapped, apart
    """

    abutting: int
    overlapped: int
    apart: int
    unbroken: bool  # there is no silence at all, for a long time

    @property
    def count(self) -> int:
        return self.abutting + self.overlapped + self.apart


def changes_of_speaker(timings: Timings) -> Changes:
    spans = np.concatenate([no_spans(), *timings.spurts])
    if len(spans) < 2:
        return Changes(0, 0, 0, False)
    order = np.argsort(spans[:, 0], kind="stable")
    speakers = np.repeat(np.arange(len(timings.spurts)), [len(s) for s in timings.spurts])[order]
    starts, ends = spans[order].T
    reach = np.maximum.accumulate(ends)
    last_to_stop = speakers[np.maximum.accumulate(np.where(ends == reach, np.arange(len(ends)), 0))]
    offsets = starts[1:] - reach[:-1]
    changes = offsets[speakers[1:] != last_to_stop[:-1]]
    unbroken = offsets.max() <= 1 and reach[-1] - starts[0] >= _LONGEST_UNBROKEN
    # One frame either way is rounding.
    counts = (np.abs(changes) <= 1, changes < -1, changes > 1)
    abutting, overlapped, apart = (int(np.count_nonzero(each)) for each in counts)
    return Changes(abutting, overlapped, apart, bool(unbroken))


def limits_of_marks(changes: Changes, is_transcript: bool, corpus_overlaps: bool) -> list[Finding]:
    """`corpus_overlaps` says that other recordings in the same file have overlaps marked."""
    fewest = 2 if is_transcript else _FEWEST_ABUTTING
    mostly_abut = changes.abutting >= max(fewest, _ABUTTING_SHARE * changes.count)
    if not (mostly_abut or (changes.unbroken and changes.abutting)):
        return []
    enough = 2 if is_transcript else _MANY_CHANGES if corpus_overlaps else _FEWEST_FOR_OVERLAP
    voids = [Aspect.GAPS, Aspect.SILENCE]
    if changes.count >= enough and changes.overlapped < _OVERLAPPED_SHARE * changes.count:
        voids.append(Aspect.OVERLAP)
    unknown = "gaps, silences and overlaps" if Aspect.OVERLAP in voids else "gaps and silences"
    text = (
        f"At {changes.abutting} of {changes.count} changes of speaker, one mark starts just where "
        f"the last one ends, so {unknown} are unknown"
    )
    advice = "mark where speech really starts and stops, or replay the audio"
    return [Finding("abutting_marks", text, advice, voids=tuple(voids))]

"""Who spoke when in a whole recording, as spans; and its named parts, such as a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from livedialog.arrays import Flags, Ints
from livedialog.findings import Finding, for_speakers
from livedialog.frames import merge_spans, no_spans, paint, spans_of
from livedialog.turns.activity import (
    EXCLUDED,
    MISSING,
    Activity,
    mark_unknown,
    partly_unknown,
    speaks,
    unknown,
)


class Phase(NamedTuple):
    """In frames on the recording's clock; an `end` of MAX_FRAMES is the session's end."""

    name: str
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Timings:
    """Spans are rows of (first frame, frame after the last), sorted and disjoint."""

    name: str
    speakers: tuple[str, ...]
    spurts: tuple[Ints, ...]
    frames: int
    missing: Ints = field(default_factory=no_spans)  # everybody is unknown
    findings: tuple[Finding, ...] = ()  # what the way of marking cannot show
    phases: tuple[Phase, ...] = ()
    unknown: tuple[Ints, ...] = ()  # if any: for each speaker, when they are and others are not
    excluded: Ints = field(default_factory=no_spans)  # left out on purpose

    @classmethod
    def from_activity(cls, name: str, speakers: Sequence[str], activity: Activity) -> "Timings":
        spurts = tuple(spans_of(speaks(activity, index)) for index in range(len(speakers)))
        return cls(name, tuple(speakers), spurts, len(activity)).with_losses(activity)

    def with_losses(self, activity: Activity, start: int = 0) -> "Timings":
        """With the unknown and excluded time of some activity, besides its own."""

        def more(spans: Ints, flags: Flags) -> Ints:
            return merge_spans(np.concatenate((spans, spans_of(flags) + start)))

        missing, own = more(self.missing, activity == MISSING), self.unknown
        if (partly := partly_unknown(activity)).any():
            known = enumerate(own or (no_spans(),) * len(self.speakers))
            own = tuple(more(spans, unknown(activity, n) & partly) for n, spans in known)
        excluded = more(self.excluded, activity == EXCLUDED)
        return replace(self, missing=missing, unknown=own, excluded=excluded)

    def activity(self, start: int = 0, stop: int | None = None) -> Activity:
        stop = self.frames if stop is None else min(stop, self.frames)
        start = min(start, stop)
        activity = np.zeros(stop - start, np.int16)
        for speaker, spurts in enumerate(self.spurts):
            activity += paint(spurts, start, stop) * np.int16(1 << speaker)
        for speaker, spans in enumerate(self.unknown):
            mark_unknown(activity, speaker, paint(spans, start, stop), len(self.speakers))
        for spans, state in ((self.missing, MISSING), (self.excluded, EXCLUDED)):
            if len(spans):
                activity[paint(spans, start, stop)] = state
        return activity

    def pick(self, speakers: Sequence[int | None]) -> "Timings":
        """These speakers alone, in this order; None is somebody who never speaks."""

        def picked(spans: tuple[Ints, ...]) -> tuple[Ints, ...]:
            return spans and tuple(no_spans() if n is None else spans[n] for n in speakers)

        return replace(
            self,
            speakers=tuple("" if index is None else self.speakers[index] for index in speakers),
            spurts=picked(self.spurts),
            findings=tuple(for_speakers(self.findings, speakers)),
            unknown=picked(self.unknown),
        )

    def against_rest(self, speaker: int, rest_name: str = "rest") -> "Timings":
        """One speaker, and a second who talks whenever any of the others does."""

        def split(spans: tuple[Ints, ...]) -> tuple[Ints, Ints]:
            others = [each for index, each in enumerate(spans) if index != speaker]
            return spans[speaker], merge_spans(np.concatenate([no_spans(), *others]))

        return replace(
            self,
            speakers=(self.speakers[speaker], rest_name),
            spurts=split(self.spurts),
            unknown=split(self.unknown) if self.unknown else (),
        )

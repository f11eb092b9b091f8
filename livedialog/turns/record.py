"""The record: all that is known of a conversation, and a person's corrections to it.

Every figure is derived from a record. Corrections are a list on top of the machine's labels,
which they never change:

    machine     A ####....####....####     B ....####............
    assign B                 ^^^^
    exclude                          ^^^^
    corrected   A ####............         B ....########....
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import msgspec
import numpy as np

from livedialog.arrays import Flags
from livedialog.findings import GUESSES, OTHER_VOICE, Aspect, Finding, for_speakers
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.turns.activity import (
    EXCLUDED,
    SILENCE,
    known_speech,
    mark_unknown,
    reorder,
    unknown,
)
from livedialog.turns.events import Level, Marker
from livedialog.turns.periods import segment
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.timings import Timings


class Assign(msgspec.Struct, frozen=True, tag="assign"):
    """The speech in these frames is this speaker's."""

    speaker: int
    start: int
    end: int


class Exclude(msgspec.Struct, frozen=True, tag="exclude"):
    """These frames are left out of every figure."""

    start: int
    end: int


class Reorder(msgspec.Struct, frozen=True, tag="reorder"):
    """Each place, with its name and role, goes to the speaker who was at `order[place]`."""

    order: tuple[int, ...]
    by_person: bool = True  # or else it only fits their other corrections to a new run


class ByVoice(msgspec.Struct, frozen=True, tag="by_voice"):
    """What the machine made of the rest of the speech, once a person had named the voices."""

    assigned: tuple[Assign, ...]
    withdrawn: tuple[str, ...] = ()  # the kinds of finding that `findings` replace
    findings: tuple[Finding, ...] = ()


class Relabel(msgspec.Struct, frozen=True, tag="relabel"):
    """New labels throughout, as the lengths of steady periods and their joint states."""

    lengths: tuple[int, ...]
    states: tuple[int, ...]
    findings: tuple[Finding, ...] = ()  # what their way of marking cannot show

    @classmethod
    def of(cls, labels: Timings) -> "Relabel":
        periods = segment(labels.activity())
        return cls(tuple(periods.length.tolist()), tuple(periods.state.tolist()), labels.findings)


Correction = Assign | Exclude | Reorder | ByVoice | Relabel


class Corrected(msgspec.Struct, frozen=True):
    """A correction that the labels hold, as reports and tables name it."""

    kind: Literal["assign", "exclude", "reorder", "by_voice", "relabel"]
    start: int
    end: int
    speaker: int | None = None

    def reordered(self, order: Sequence[int]) -> "Corrected":
        place = None if self.speaker is None else order.index(self.speaker)
        return Corrected(self.kind, self.start, self.end, place)

    def words(self, names: Sequence[str]) -> str:
        name = "" if self.speaker is None else names[self.speaker]
        return {
            "assign": f"speech given to {name}",
            "exclude": "left out",
            "reorder": "the speakers changed places",
            "by_voice": "the other speech labelled again, by the voices that were named",
            "relabel": "the labels replaced from a file",
        }[self.kind]

    def as_json(self, names: Sequence[str]) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "start_s": to_seconds(self.start),
            "end_s": to_seconds(self.end),
            "speaker": None if self.speaker is None else names[self.speaker],
            "text": self.words(names),
        }


class Record(msgspec.Struct, frozen=True, eq=False):
    """Times are frames on the recording's clock. A speaker's place is their role."""

    labels: Timings  # for each person speech, silence or unknown; with the findings and phases
    start: int = 0  # of the part that is analysed
    markers: tuple[Marker, ...] = ()
    levels: Sequence[Level] = ()  # in order of time
    corrections: tuple[Corrected, ...] = ()  # those that the labels hold

    def other_voices(self) -> Flags:
        """The frames that the machine left out as somebody else's speech."""
        others: Flags = self.labels.activity() == EXCLUDED
        others[: self.start] = False
        for note in self.corrections:
            if note.kind in ("exclude", "relabel"):
                others[note.start : note.end] = False
        return others & any(each.kind == OTHER_VOICE for each in self.labels.findings)

    def corrected(self, corrections: Sequence[Correction], min_pause: int) -> "Record":
        """With short pauses bridged again, as they would be in any replay of the new labels."""
        if not corrections:
            return self
        draft, speakers = _Draft(self), self.labels.speakers
        for correction in corrections:
            draft.apply(correction)
        # A level in a second whose labels changed may have been measured on somebody else.
        changed = reorder(self.labels.activity(), draft.order) != draft.activity
        unsure = np.logical_or.reduceat(changed, range(0, len(changed), FRAMES_PER_SECOND))
        levels = [
            Level(frame, draft.order.index(speaker), db)
            for frame, speaker, db in self.levels
            if frame < len(changed) and not unsure[frame // FRAMES_PER_SECOND]
        ]
        activity = TimingRules(min_pause).apply(draft.activity, len(speakers))
        labels = Timings.from_activity(self.labels.name, speakers, activity)
        labels = replace(labels, findings=tuple(draft.findings), phases=self.labels.phases)
        return Record(labels, self.start, self.markers, sorted(levels), tuple(draft.notes))


class _Draft:
    """A record while it is being corrected."""

    def __init__(self, record: Record) -> None:
        self._start, self._end = record.start, record.labels.frames
        self.activity, self.findings = record.labels.activity(), list(record.labels.findings)
        self.notes, self._other_voices = list(record.corrections), record.other_voices()
        self.order = tuple(range(len(record.labels.speakers)))  # each place's speaker in the record

    def apply(self, correction: Correction) -> None:
        start, end = self._start, self._end
        speaker: int | None = None
        match correction:
            case Assign(speaker, start, end):
                self.activity[start:end][self._other_voices[start:end]] = 1 << speaker
                self._assign(correction)
            case ByVoice(assigned, withdrawn, findings):
                self.findings = [*(f for f in self.findings if f.kind not in withdrawn), *findings]
                for each in assigned:
                    self._assign(each)
            case Exclude(start, end):
                self.activity[start:end], self._other_voices[start:end] = EXCLUDED, False
            case Reorder(order, by_person):
                self.activity = reorder(self.activity, order)
                self.order = tuple(self.order[place] for place in order)
                self.notes = [note.reordered(order) for note in self.notes]
                # Once a person has said who is who, the machine's guess at that is settled.
                kept = (f for f in self.findings if not (by_person and f.kind in GUESSES))
                self.findings = for_speakers(kept, order)
                if not by_person or order == tuple(sorted(order)):  # no label is any different
                    return
            case Relabel():
                self._relabel(correction)
        kind: Any = correction.__struct_config__.tag
        start, end = max(start, self._start), min(end, self._end)
        if start < end:  # a new run may cover another part of the recording
            self.notes.append(Corrected(kind, start, end, speaker))

    def _assign(self, assign: Assign) -> None:
        old = self.activity[assign.start : assign.end]
        speech = known_speech(old) != SILENCE
        new = np.where(speech, np.int16(1 << assign.speaker), old)
        for other in {*self.order} - {assign.speaker}:
            mark_unknown(new, other, speech & unknown(old, other), len(self.order))
        old[:] = new

    def _relabel(self, relabel: Relabel) -> None:
        old, new = self.activity, np.zeros_like(self.activity)
        given = np.repeat(np.array(relabel.states, np.int16), relabel.lengths)[: self._end]
        new[: len(given)] = given
        if not ((new < 0) & (new != EXCLUDED)).any():  # it may have no way to mark missing time
            np.copyto(new, old & ~known_speech(old), where=(old < 0) & (new == SILENCE))
        new[old == EXCLUDED] = EXCLUDED  # also if it was exported before that
        self.activity, self._other_voices[:] = new, False
        # A limit of the old labels stays only if the new ones have it too.
        still = {Aspect.LEVEL, *(aspect for each in relabel.findings for aspect in each.voids)}
        kept = [replace(each, share_error=0) for each in self.findings if {*each.voids} <= still]
        told = {aspect for each in kept for aspect in each.voids}
        self.findings = kept + [each for each in relabel.findings if not {*each.voids} <= told]

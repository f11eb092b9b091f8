"""What the labels cannot be trusted for: faults of the signal, and limits of the source."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

# The kinds of finding that other code goes by.
RINGBACK = "ringback"  # its spans are the rings before anybody spoke
OTHER_VOICE = "other_voice"  # what the machine left out is speech, and may be given to somebody
GUESSES = "roles_guessed", "first_speaker"  # at who is who; they may name people in their text
SURE = 0.8  # the confidence in a stretch's speaker below which it is worth checking
_NOTICEABLE = 0.02  # of a span: a fault in less of it moves no figure beyond its usual error


class Aspect(StrEnum):
    """A part of the labels that measures and models rest on."""

    SPEAKERS = "speakers"  # whose speech is whose
    OVERLAP = "overlap"  # speech at the same time, and so backchannels and interruptions
    GAPS = "gaps"  # the time from one speaker's end to the next one's start
    SILENCE = "silence"  # when nobody speaks, pauses included
    LEVEL = "level"  # how loud the speech is


@dataclass(frozen=True)
class Finding:
    """One fault or limit. It is why the measures that rest on an aspect in `voids` are null.

    A fault whose time is labelled missing needs no `voids`. What was corrected is no finding.

    >>> Finding("clipping", "{speaker} clipped for 4 s", "turn the gain down", 1).sentence("AB")
    'B clipped for 4 s: turn the gain down'
    """

    kind: str
    text: str  # `{speaker}` stands for the name, so that the finding outlives renaming
    advice: str = ""  # what to do, starting in lower case
    speaker: int | None = None
    spans: tuple[tuple[int, int], ...] = ()  # in frames; none is the whole session
    voids: tuple[Aspect, ...] = ()
    ongoing: bool = False  # it is happening now, and the user can still act
    share_error: float = 0  # half the width of the 90% interval of each person's talk share

    def sentence(self, names: Sequence[str]) -> str:
        name = "" if self.speaker is None else names[self.speaker]
        return self.text.replace("{speaker}", name) + (f": {self.advice}" if self.advice else "")

    def renamed(self, old: Sequence[str], new: Sequence[str]) -> "Finding":
        names = f"(?<= )({'|'.join(map(re.escape, old))})(?= |,|$)"
        text = re.sub(names, lambda found: new[old.index(found[0])], self.text)
        return replace(self, text=text) if self.kind in GUESSES else self

    @property
    def is_total_loss(self) -> bool:
        """Nothing at all came from one person, which shows only when it is too late to label."""
        return self.speaker is not None and not self.spans and {*self.voids} == {*Aspect}

    def touches(self, start: int, end: int) -> bool:
        """Whether it holds for a noticeable part of these frames."""
        inside = sum(max(min(stop, end) - max(first, start), 0) for first, stop in self.spans)
        return not self.spans or inside > _NOTICEABLE * (end - start)


def voided(
    findings: Iterable[Finding],
    needs: Sequence[Aspect],
    start: int,
    end: int,
    speaker: int | None = None,
) -> Finding | None:
    """The finding that voids a figure which rests on `needs` in these frames, if there is one.

    A person's level is their own: another's fault does not void the figure of `speaker`.
    """
    for each in findings:
        is_anothers = None not in (speaker, each.speaker) and speaker != each.speaker
        voids = set(each.voids) - ({Aspect.LEVEL} if is_anothers else set())
        if voids.intersection(needs) and each.touches(start, end):
            return each
    return None


def for_speakers(findings: Iterable[Finding], speakers: Sequence[int | None]) -> list[Finding]:
    """The findings that hold for these speakers alone, numbered in this order."""
    places: dict[int | None, int | None] = {speaker: n for n, speaker in enumerate(speakers)}
    places[None] = None
    return [replace(f, speaker=places[f.speaker]) for f in findings if f.speaker in places]

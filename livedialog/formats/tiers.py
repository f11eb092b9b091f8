"""What all timing formats share: tiers of intervals, their checks, and safe names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

import numpy as np

from livedialog.arrays import Ints
from livedialog.errors import InputError
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES, merge_spans
from livedialog.turns.timings import Timings

MAX_SECONDS = MAX_FRAMES // FRAMES_PER_SECOND
MISSING_LABEL = "[missing]"
SPEECH_LABEL = "speech"


class FormatError(InputError):
    """A fault in a timing file; `read_timings` adds the file's name."""


@dataclass
class Tier:
    """One speaker's intervals in seconds, in any order: start, end, start, end, ..."""

    name: str
    edges: list[float] = field(default_factory=list)

    def add(self, start: float, end: float) -> None:
        if not 0 <= start <= end <= MAX_SECONDS:
            check_time(start)
            check_time(end)
            raise FormatError(f"an interval ends ({end:g} s) before it starts ({start:g} s)")
        self.edges += (start, end)

    def spans(self) -> Ints:
        return merge_spans(_nearest_frames(self.edges).reshape(-1, 2))


def check_time(seconds: float) -> None:
    if seconds < 0:
        raise FormatError(f"the time {seconds:g} s is negative; times count from 0")
    if not seconds <= MAX_SECONDS:
        raise FormatError(
            f"the time {seconds:g} s is past the limit of {MAX_SECONDS // 86400} days "
            f"({MAX_SECONDS} s); times are seconds from the recording's start"
        )


def parse_seconds(text: str) -> float:
    """A number with a decimal point or a decimal comma."""
    try:
        seconds = float(text.replace(",", "."))
    except ValueError:
        seconds = float("nan")
    if seconds != seconds:
        raise FormatError(f"{text[:40]!r} is not a time; write seconds, as in 12.5")
    return seconds


def _nearest_frames(seconds: Sequence[float]) -> Ints:
    # Through whole microseconds, so that 0.815 is the same frame however a format spelt it.
    microseconds = np.rint(np.array(seconds, np.float64) * 1e6).astype(np.int64)
    step = 10**6 // FRAMES_PER_SECOND
    return (microseconds + step // 2) // step


def build_timings(name: str, tiers: Sequence[Tier], length: float = 0) -> Timings:
    """Timings from a tier a person, and any tiers called `[missing]`.

    An empty tier is a person who never spoke, unless two others do speak.
    """
    check_time(length)
    missing = [edge for tier in tiers if tier.name == MISSING_LABEL for edge in tier.edges]
    tiers = [tier for tier in tiers if tier.name != MISSING_LABEL]
    if sum(bool(tier.edges) for tier in tiers) >= 2:
        tiers = [tier for tier in tiers if tier.edges]
    spurts = tuple(tier.spans() for tier in tiers)
    holes = Tier(MISSING_LABEL, missing).spans()
    ends = [int(spans[-1, 1]) for spans in (*spurts, holes) if len(spans)]
    frames = max([int(_nearest_frames([length])[0]), *ends])
    return Timings(name, _distinct([unquote(tier.name) for tier in tiers]), spurts, frames, holes)


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    taken: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = name or str(position)
        while name in taken:
            name = f"{name}-{position}"
        taken[name] = None
    return tuple(taken)


def escape_name(name: str, also: str = r'^[\["]|^ | $|[^\S ]') -> str:
    """Percent-encode control characters and what `also` matches; `unquote` undoes it."""
    unsafe = rf"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|%(?=[0-9A-Fa-f]{{2}})|{also}"
    return re.sub(unsafe, lambda match: quote(match[0], safe=""), name)


def named_spans(timings: Timings) -> list[tuple[str, Ints]]:
    """The tiers to write: each speaker under a safe name, then the missing spans if any."""
    tiers = list(zip(map(escape_name, timings.speakers), timings.spurts, strict=True))
    return [*tiers, (MISSING_LABEL, timings.missing)] if len(timings.missing) else tiers

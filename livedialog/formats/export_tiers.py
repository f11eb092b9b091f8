"""The tiers that every export holds, whatever its format."""

from typing import NamedTuple

from livedialog.arrays import Ints
from livedialog.findings import Aspect, voided
from livedialog.formats.people import is_reserved
from livedialog.formats.tiers import (
    MISSING_TIER,
    PHASES_TIER,
    SPEECH_LABEL,
    UNKNOWN_TIER,
    escape_name,
)
from livedialog.turns.timings import Timings


class Mark(NamedTuple):
    start: int  # in frames
    end: int
    label: str


def speaker_tiers(timings: Timings) -> dict[str, list[Mark]]:
    """Each speaker's talkspurts, under a name that survives a file."""
    names = map(_safe_name, timings.speakers)
    return {name: _marks(s, SPEECH_LABEL) for name, s in zip(names, timings.spurts, strict=True)}


def other_tiers(timings: Timings) -> dict[str, list[Mark]]:
    """The missing spans, the phases, and what the session could not measure, if any."""
    aspects = (aspect for aspect in Aspect if aspect is not Aspect.LEVEL)
    unknown = [each for each in aspects if voided(timings.findings, [each], 0, timings.frames)]
    tiers = {
        MISSING_TIER: _marks(timings.missing, MISSING_TIER),
        PHASES_TIER: [
            Mark(phase.start, min(phase.end, timings.frames), escape_name(phase.name))
            for phase in timings.phases
            if phase.start < min(phase.end, timings.frames)
        ],
        UNKNOWN_TIER: [Mark(0, timings.frames, ",".join(unknown))] if unknown else [],
    }
    return {name: marks for name, marks in tiers.items() if marks}


def _safe_name(name: str) -> str:
    """A person called Noise must not be read back as noise."""
    name = escape_name(name)
    first = "".join(f"%{byte:02X}" for byte in name[:1].encode())
    return first + name[1:] if is_reserved(name) else name


def _marks(spans: Ints, label: str) -> list[Mark]:
    return [Mark(start, end, label) for start, end in spans.tolist()]

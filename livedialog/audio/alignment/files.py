"""Puts recorded channels in step. A file can be looked at first, so all of it comes out right."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import pairwise
from typing import Any

from livedialog.audio.alignment.clock_fit import Channel, ClockFit
from livedialog.audio.alignment.excerpts import Excerpts
from livedialog.audio.alignment.time_map import ClockLine, TimeMap, offset_at, retimed
from livedialog.audio.source import AudioSource, pick_channels, side_by_side
from livedialog.findings import Finding
from livedialog.frames import to_frames


def aligned(*sources: AudioSource, starts_s: Sequence[float | None] = ()) -> AudioSource:
    """The channels of one recording, or of several side by side, on the first one's clock.

    Each voice also reaches the other microphones, and that leak shows offsets (ten minutes between
    sources, 15 s within one), drift and jumps. Audio that is in step is not touched, nor is a
    one-way echo taken for an offset. `starts_s` gives the time at which each source says that it
    began, on any common clock, or None; it counts unless the leak shows otherwise.

    >>> both = aligned(first_recorder, second_recorder)  # doctest: +SKIP
    >>> both.details()["alignment"][1]  # doctest: +SKIP
    {'state': 'corrected', 'offset_ms': -7000.2, 'drift_ppm': 20.1, 'jumps': 0}
    """
    places = [(n, c) for n, source in enumerate(sources) for c in range(source.channels)]
    origin_s, *_ = starts = list(starts_s) or [None] * len(sources)
    stated = [
        None if None in (origin_s, each) else (origin_s or 0) - (each or 0) for each in starts
    ]
    expected = [ClockLine(stated[n] or 0.0) for n, _ in places]
    found = _find_maps(sources, places, expected)
    maps = [lines or [line] for lines, line in zip(found, expected, strict=True)]
    states = [
        _state(found[index], stated[n] is not None and n > 0) for index, (n, _) in enumerate(places)
    ]
    states[0] = "reference"
    if all(lines == [ClockLine()] for lines in maps):
        joined = side_by_side(sources)
    else:
        monos = [pick_channels(sources[n], [channel + 1], "") for n, channel in places]
        joined = side_by_side(list(map(retimed, monos, maps)))
    own = _jump_findings(maps)
    if any(state == "unconfirmed" and n > 0 for state, (n, _) in zip(states, places, strict=True)):
        text = "Nothing confirms that the separate files are in step"
        advice = "if they did not start together, give --offset-ms"
        own.append(Finding("unconfirmed_alignment", text, advice))
    details = {"alignment": list(map(_describe, states, maps))}
    return replace(
        joined, findings=lambda: joined.findings() + own, details=lambda: joined.details() | details
    )


def _find_maps(
    sources: Sequence[AudioSource], places: list[tuple[int, int]], expected: list[ClockLine]
) -> list[TimeMap]:
    """Each channel's map, through any channel that it shares sound with; empty if there is none."""
    with ExitStack() as stack:
        excerpts = [stack.enter_context(closing(Excerpts(source))) for source in sources]

        def channel(index: int, lines: TimeMap) -> Channel:
            recording, column = excerpts[places[index][0]], places[index][1]
            return Channel(
                lambda at_s, count: recording.read(column, at_s + offset_at(lines, at_s), count),
                max(-lines[0].offset_s, 0),
                recording.duration_s - lines[-1].offset_at(recording.duration_s),
            )

        maps: list[TimeMap] = [[] for _ in places]
        waiting = {index: channel(index, [ClockLine()]) for index in range(len(places))}
        placed: list[int] = []
        while waiting:
            # One that shares sound with no earlier channel stays where it is, and may lead others.
            if not placed:
                placed.append(min(waiting))
                del waiting[placed[0]]
            leader = placed.pop(0)
            reference = channel(leader, maps[leader] or [expected[leader]])
            for index, other in list(waiting.items()):
                separate = places[index][0] != places[leader][0]
                maps[index] = ClockFit(reference, other, expected[index], separate).lines()
                if maps[index]:
                    placed.append(index)
                    del waiting[index]
        return maps


def _state(found: TimeMap, is_stated: bool) -> str:
    if not found:
        return "stated" if is_stated else "unconfirmed"
    return "in_step" if found == [ClockLine()] else "corrected"


def _describe(state: str, lines: TimeMap) -> dict[str, Any]:
    return {
        "state": state,
        "offset_ms": round(1000 * lines[0].offset_s, 1),
        "drift_ppm": round(1e6 * lines[0].drift, 1),
        "jumps": len(lines) - 1,
    }


def _jump_findings(maps: list[TimeMap]) -> list[Finding]:
    text = "{speaker}'s recording jumps against the others, and the time around that is missing"
    jumps = [
        tuple((to_frames(early.stop_s), to_frames(late.start_s)) for early, late in pairwise(lines))
        for lines in maps
    ]
    return [Finding("jump", text, speaker=n, spans=spans) for n, spans in enumerate(jumps) if spans]

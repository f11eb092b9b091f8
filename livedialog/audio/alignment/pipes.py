"""Puts the channels of a stream in step that cannot be looked at first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from livedialog.arrays import Samples
from livedialog.audio.alignment.realigner import Realigner
from livedialog.audio.source import AudioSource, as_float


def realigned(source: AudioSource) -> AudioSource:
    """As for live microphones: offsets of up to 2 s. Samples that are in step keep their values."""
    if source.channels == 1:
        return source
    realigner = Realigner(source.channels, source.rate)

    def ready(size: int) -> Iterator[Samples]:
        yield from map(realigner.push, map(as_float, source.blocks(size)))
        yield realigner.push(np.zeros((0, source.channels), np.float32), last=True)

    def blocks(size: int) -> Iterator[Samples]:
        return (each[at : at + size] for each in ready(size) for at in range(0, len(each), size))

    def details() -> dict[str, object]:
        unmoved = "in_step" if realigner.details()["alignment"] == "verified" else "unconfirmed"
        channels = [
            {"state": "corrected" if offset_ms else unmoved, "offset_ms": offset_ms}
            for offset_ms in realigner.offsets_ms()
        ]
        channels[0]["state"] = "reference"
        return source.details() | {"alignment": channels}

    return replace(
        source,
        blocks=blocks,
        findings=lambda: source.findings() + realigner.findings(),
        details=details,
    )

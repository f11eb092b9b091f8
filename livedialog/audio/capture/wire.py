"""What a capture process and the main program share: a clock, and messages down a pipe."""

import json
import struct
import sys
import time
from collections.abc import Iterator
from typing import IO, NamedTuple

from livedialog.audio.capture.devices import Device

NO_LIBRARY = 3  # the process's exit status
NO_AUDIO = "it sends no audio"
SLOWEST_START_S = 30  # a virus scanner or a Bluetooth driver can hold up a start for many seconds


class StreamConfig(NamedTuple):
    """What to stream. It travels as JSON."""

    device: Device
    devices: list[Device]  # the listing that it was chosen from
    channels: int
    block: int  # samples
    patience_s: float  # for the first block

    @classmethod
    def parse(cls, text: str) -> "StreamConfig":
        device, devices, *rest = json.loads(text)
        return cls(Device(*device), [Device(*row) for row in devices], *rest)


class Stamp(NamedTuple):
    """What is known about a block of audio when it arrives."""

    position: int  # samples that this stream delivered before it
    arrived: float  # host_time() in the callback
    age: float  # of its first sample by the driver's timestamps; junk on some host APIs
    overflow: bool


_HEADER = struct.Struct("<I?qdd?")


def host_time() -> float:
    """Seconds on a clock that all processes share and that runs on while a laptop sleeps."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.perf_counter()


def audio_message(stamp: Stamp, pcm: bytes) -> bytes:
    return _HEADER.pack(len(pcm), True, *stamp) + pcm


def problem_message(text: str) -> bytes:
    body = text.encode(errors="replace")
    return _HEADER.pack(len(body), False, 0, 0, 0, False) + body


def read_messages(pipe: IO[bytes]) -> Iterator[tuple[Stamp, bytes] | str]:
    """Blocks of 16-bit PCM, and the reasons why there are none, until the pipe closes."""
    while len(header := pipe.read(_HEADER.size)) == _HEADER.size:
        size, is_audio, *stamp = _HEADER.unpack(header)
        body = pipe.read(size)
        if len(body) == size:
            yield (Stamp(*stamp), body) if is_audio else body.decode()

"""Two microphones as one stream of aligned audio."""

import time
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from livedialog.audio.alignment.offsets import NOTICE_S, OffsetKeeper
from livedialog.audio.alignment.tracks import Aligner, Audio, Track
from livedialog.audio.capture.devices import Microphone, pick_microphones
from livedialog.audio.capture.portaudio import (
    LONG_BLOCK_S,
    SHORT_BLOCK_S,
    START_S,
    Capture,
    list_devices,
)
from livedialog.audio.capture.wire import host_time
from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, to_frames, to_seconds

_LONGEST_READ_S = 0.24  # an unwatched read takes this long, as the engine costs by the call
# Devices that deliver in turn would otherwise wake the detector twice for each block.
_LEAST_FRAMES = to_frames(0.6 * SHORT_BLOCK_S)


class LiveInput:
    """Entering opens the microphones; leaving never hangs. Use it from one thread.

    A positive `offset_ms` says that the second microphone's audio arrives that much late.
    `watched` hands on each short block at once, for lively speaking lights at twice the CPU time.
    """

    def __init__(
        self,
        microphones: Sequence[str],
        rate: int = 16000,
        offset_ms: float = 0,
        watched: bool = False,
    ) -> None:
        if rate % FRAMES_PER_SECOND or not 8000 <= rate <= 96000:
            raise InputError(f"the rate must be a multiple of 100 from 8000 to 96000, not {rate}")
        self.rate = rate
        self.sources: list[dict[str, Any]] = []
        self._choices = microphones
        self._offset_ms = offset_ms
        self._watched = watched
        self._microphones: list[Microphone] = []
        self._captures: list[Capture] = []  # one for each microphone; a device's channels share one

    def __enter__(self) -> Self:
        devices = list_devices()
        self._microphones = pick_microphones(self._choices, devices)
        self.sources = [microphone.describe() for microphone in self._microphones]
        block_s = SHORT_BLOCK_S if self._watched else LONG_BLOCK_S
        captures = {
            device: Capture(device, devices, channel + 1, block_s)
            for device, channel in sorted(self._microphones)  # a device's highest channel wins
        }
        self._captures = [captures[device] for device, _ in self._microphones]
        self._aligner = Aligner([device.rate for device, _ in self._microphones], self.rate)
        self._offsets = OffsetKeeper(
            self._aligner.tracks, self.rate, self._offset_ms, one_device=len(captures) == 1
        )
        try:
            for capture in captures.values():
                capture.start()
            self._await_audio()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        for capture in self._captures:
            capture.close()

    def read(self) -> Audio:
        """The audio that is ready, in whole frames and NaN where missing. It may be empty."""
        if self._watched:
            self._await_blocks()
        else:
            time.sleep(_LONGEST_READ_S)
            self._collect()
        audio = self._aligner.read(host_time())
        self._offsets.push(audio)
        return audio

    def finish(self) -> Audio:
        """The audio that `read` still held back. Call it once, last."""
        self._collect()
        return self._aligner.finish(host_time())

    def warnings(self) -> list[str]:
        """What is wrong now, the worst first."""
        lost, recent = [], []
        for microphone, capture, track in self._channels():
            if track.lost_for:
                advice = capture.problem or "check its cable"
                seconds = to_seconds(track.lost_for) + 1
                lost.append(f"{microphone.name} is missing ({seconds:.0f} s): {advice}")
            elif track.losses and to_seconds(self._aligner.frames - track.last_lost) < NOTICE_S:
                seconds = to_seconds(track.missing_frames)
                recent.append(f"{microphone.name}: {seconds:.2f} s of audio missing so far")
            elif microphone.device.is_alias and to_seconds(self._aligner.frames) < NOTICE_S:
                recent.append(f"{microphone.name} is whichever input the system chooses")
        return lost + recent + self._offsets.warnings()

    def findings(self) -> list[Finding]:
        return [Finding("capture", text, ongoing=True) for text in self.warnings()]

    def details(self) -> dict[str, Any]:
        return {"capture": self.report()}

    def report(self) -> dict[str, Any]:
        """Clocks, losses and alignment so far. Offsets and drift: the second against the first."""
        first, second = self._aligner.tracks
        drifts = [track.clock.drift_ppm for track in (first, second)]
        known = [drift for drift in drifts if drift is not None]
        return {
            "start_offset_ms": round(1000 * (second.opened - first.opened), 1),
            "drift_ppm": round(known[1] - known[0], 1) if len(known) == 2 else None,
            **self._offsets.report(),
            "microphones": [
                {
                    "name": microphone.name,
                    "drift_ppm": None if drift is None else round(drift, 1),
                    "losses": track.losses,
                    "missing_s": to_seconds(track.missing_frames),
                }
                for (microphone, _, track), drift in zip(self._channels(), drifts, strict=True)
            ],
        }

    def _channels(self) -> list[tuple[Microphone, Capture, Track]]:
        return list(zip(self._microphones, self._captures, self._aligner.tracks, strict=True))

    def _await_blocks(self) -> None:
        """Collect until no microphone holds the others back, or until that has taken too long."""
        deadline = time.monotonic() + _LONGEST_READ_S
        while True:
            for channel in self._aligner.short_of(_LEAST_FRAMES):
                self._captures[channel].arrival.wait(deadline - time.monotonic())
            self._collect()
            if not self._aligner.short_of(_LEAST_FRAMES) or time.monotonic() >= deadline:
                return

    def _collect(self) -> None:
        blocks = {capture: list(capture.blocks()) for capture in dict.fromkeys(self._captures)}
        for microphone, capture, track in self._channels():
            for stamp, pcm in blocks[capture]:
                track.push(
                    stamp, np.frombuffer(pcm, np.int16)[microphone.channel :: capture.channels]
                )

    def _await_audio(self) -> None:
        deadline = time.monotonic() + START_S
        while self._aligner.zero is None:
            for microphone, capture, track in self._channels():
                if track.start is None and time.monotonic() > deadline:
                    reason = capture.problem or "it sends no audio"
                    raise InputError(
                        f"cannot record '{microphone.name}' ({reason}): "
                        "check its cable, close programs that use it, or choose another --mic"
                    )
            time.sleep(0.02)
            self._collect()

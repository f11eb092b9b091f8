"""Microphones as one stream of aligned audio, and the time for which each is missing."""

import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import datetime, timedelta
from threading import Event, Thread
from typing import Any, Self

import numpy as np

from livedialog.arrays import Flags, Samples
from livedialog.audio.alignment import alignment_details
from livedialog.audio.alignment.realigner import Realigner
from livedialog.audio.capture import device_capture
from livedialog.audio.capture.device_capture import Capture, host_time, sleep_until_multiple
from livedialog.audio.capture.device_choice import pick_microphones
from livedialog.audio.capture.device_clock import BATCH_S, Aligner
from livedialog.audio.source import Audio, AudioSource, from_array
from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, spans_of, to_seconds

_SPANS_KEPT = 1000
_WAKE_UP_S = 6.0  # a device that is silent for longer after opening does not work
_SENDING_S = 0.02
_LONGEST_WAIT_S = 0.24  # for blocks that are wanted at once
_LEAST_FRAMES = 3  # or devices that deliver in turn would wake the detector twice for each block


class Dropouts:
    """The frames that one microphone has lost."""

    def __init__(self) -> None:
        self.count = self.frames = 0
        self._spans: deque[tuple[int, int]] = deque(maxlen=_SPANS_KEPT)

    def push(self, first: int, is_lost: Flags) -> None:
        for start, stop in (first + spans_of(is_lost)).tolist():
            self.frames += stop - start
            goes_on = self.count > 0 and self._spans[-1][1] == start
            self._spans.append((self._spans.pop()[0] if goes_on else start, stop))
            self.count += not goes_on

    def finding(self, speaker: int, now: int, problem: str) -> Finding:
        """Needs a dropout. `problem` is why nothing arrives, if that is known."""
        ongoing, seconds = self._spans[-1][1] == now, to_seconds(self.frames)
        text = f"{{speaker}}'s microphone has lost {seconds:.2f} s of audio"
        advice = problem or "check its cable, and close other programs"
        return Finding("dropout", text, advice, speaker, tuple(self._spans), ongoing=ongoing)


def _stay_awake(until: Event) -> None:
    """Nobody touches the keys. This has a thread, as wakepy must end on the one it began on."""
    if sys.platform != "linux":
        from wakepy import keep

        with keep.presenting(on_fail="pass"):
            until.wait()


class Microphones:
    """The microphones that `choices` name. Entering opens them; leaving never hangs.

    While they are open, `audio` has a channel for each, in whole frames and NaN where missing.
    A positive `offset_ms` says that the second microphone's audio arrives that much late.
    Audio is handed on every `period_s`, a multiple of a quarter second; with 0, as it comes.
    """

    def __init__(
        self, choices: Sequence[str], rate: int = 16000, offset_ms: float = 0, period_s: float = 0
    ) -> None:
        if rate % FRAMES_PER_SECOND or not 8000 <= rate <= 96000:
            raise InputError(f"the rate must be a multiple of 100 from 8000 to 96000, not {rate}")
        self.rate, self._frame = rate, rate // FRAMES_PER_SECOND
        self._offset_ms, self._period_s = offset_ms, period_s
        self._devices = device_capture.list_devices(choices)
        self._microphones = pick_microphones(choices, self._devices)
        self.sources = [microphone.describe() for microphone in self._microphones]
        self.far_ends = [place for place, each in enumerate(self._microphones) if each.far_end]
        self.audio = AudioSource(
            rate, len(self.sources), None, self._blocks, self._findings, self._details
        )

    def __enter__(self) -> Self:
        devices, microphones = self._devices, self._microphones
        batch_s = min(self._period_s, BATCH_S)
        rates = [device.rate for device, *_ in microphones]
        self._aligner = Aligner(rates, self.rate, self._period_s)
        self._realigner = Realigner(len(self.sources), self.rate, self._offset_ms, self.far_ends)
        self._part_of_frame: Audio = np.zeros((0, len(self.sources)), np.float32)
        self._dropouts = [Dropouts() for _ in self.sources]
        self._frames, self._is_stopped = 0, False
        channels = {each.device: each.channel + 1 for each in sorted(microphones)}  # the highest
        with ExitStack() as stack:
            Thread(target=_stay_awake, args=[closed := Event()], daemon=True).start()
            stack.callback(closed.set)
            captures = {
                device: stack.enter_context(closing(Capture(device, devices, count, batch_s)))
                for device, count in channels.items()
            }
            # One for each microphone: a device's channels share theirs.
            self._captures = [captures[device] for device, *_ in microphones]
            self._channels = [*zip(microphones, self._captures, self._aligner.tracks, strict=True)]
            self._await_audio()
            self._stack = stack.pop_all()
        self._time_zero = datetime.now().astimezone() - timedelta(seconds=self.now_s())
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def now_s(self) -> float:
        """The time since the first sample. The audio is a little behind it."""
        return host_time() - (self._aligner.zero or 0) / self.rate

    def stop(self) -> None:
        """The blocks end after what has been recorded."""
        self._is_stopped = True

    def _blocks(self, size: int) -> Iterator[Samples]:
        while not self._is_stopped:
            self._await_blocks()
            audio = self._realigned(self._aligner.read(host_time()))
            yield from from_array(audio, self.rate).blocks(size) if len(audio) > size else [audio]
        self._collect()
        rest = self._realigned(self._aligner.finish(host_time()), last=True)
        yield from from_array(rest, self.rate).blocks(size)

    def _findings(self) -> list[Finding]:
        """Lost audio, time in which the microphones were out of step, and a call's delay."""
        lost = [
            dropouts.finding(speaker, self._frames, self._captures[speaker].problem)
            for speaker, dropouts in enumerate(self._dropouts)
            if dropouts.count
        ]
        text = "{speaker}'s response times include the line's delay, there and back"
        delayed = [Finding("line_delay", text, speaker=speaker) for speaker in self.far_ends]
        return lost + self._realigner.findings() + delayed * (len(self.sources) > 1)

    def _details(self) -> dict[str, Any]:
        """For session.json. `capture`'s own offsets and drift: the second against the first."""
        first, realigner = self._aligner.tracks[0], self._realigner
        microphones, drifts, alignment = [], [], []
        for (microphone, _, track), aligned, dropouts in zip(
            self._channels, realigner.alignment(), self._dropouts, strict=True
        ):
            own, other = track.clock.drift_ppm, first.clock.drift_ppm
            drifts.append(None if own is None or other is None else round(own - other, 1))
            alignment.append(aligned._replace(drift_ppm=drifts[-1] or 0.0))
            late_ms = 1000 * ((track.start or 0) - (first.start or 0)) / self.rate
            offsets = {"start_offset_ms": round(late_ms, 1), "offset_ms": aligned.offset_ms}
            losses = {"losses": dropouts.count, "missing_s": to_seconds(dropouts.frames)}
            microphones.append({"name": microphone.name, **offsets, "drift_ppm": own, **losses})
        capture = {
            **{key: microphones[:2][-1][key] for key in offsets},
            "drift_ppm": drifts[:2][-1],
            "measured_error_ms": realigner.error_ms,
            "corrections": list(realigner.corrections),
            "microphones": microphones,
        }
        time_zero = self._time_zero.isoformat(timespec="milliseconds")
        return {"time_zero": time_zero, "capture": capture} | alignment_details(alignment)

    def _realigned(self, audio: Audio, last: bool = False) -> Audio:
        pieces = [self._part_of_frame, self._realigner.push(audio)]
        audio = np.concatenate([*pieces, self._realigner.finish()] if last else pieces)
        count = len(audio) // self._frame
        audio, self._part_of_frame = audio[: count * self._frame], audio[count * self._frame :]
        if np.isnan(audio.sum()):
            # Whole frames go missing, so that the log's spans describe the stored audio exactly.
            frames = audio.reshape(count, self._frame, -1)
            is_lost = np.isnan(frames.sum(axis=1))
            np.copyto(frames, np.nan, where=is_lost[:, None])
            for dropouts, lane in zip(self._dropouts, is_lost.T, strict=True):
                dropouts.push(self._frames, lane)
        self._frames += count
        return audio

    def _await_blocks(self) -> None:
        """Collect a period's blocks; or until no microphone holds the others back for long."""
        if self._period_s:
            # While a microphone is waited for, a crash would cost that time and a period more.
            is_behind = self.now_s() - to_seconds(self._frames) > 2 * BATCH_S
            sleep_until_multiple(BATCH_S if is_behind else self._period_s, _SENDING_S)
            self._collect()
            return
        deadline = time.monotonic() + _LONGEST_WAIT_S
        while (short := self._aligner.short_of(_LEAST_FRAMES)) and time.monotonic() < deadline:
            for channel in short:
                self._captures[channel].arrival.wait(deadline - time.monotonic())
            self._collect()

    def _collect(self) -> None:
        blocks = {capture: list(capture.blocks()) for capture in dict.fromkeys(self._captures)}
        for microphone, capture, track in self._channels:
            for stamp, pcm in blocks[capture]:
                track.push(
                    stamp, np.frombuffer(pcm, np.int16)[microphone.channel :: capture.channels]
                )

    def _await_audio(self) -> None:
        while self._aligner.zero is None:
            for microphone, capture, track in self._channels:
                if track.start is None and capture.is_overdue(_WAKE_UP_S):
                    reason = capture.problem or device_capture.NO_AUDIO
                    raise InputError(f"cannot record '{microphone.name}': {reason}")
            time.sleep(0.02)
            self._collect()

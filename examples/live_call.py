"""Follow a voice agent's call from asyncio, each side as it arrives.

    python examples/live_call.py CALL.wav

Take `CallTap` into your own program. Here a two-channel recording plays the call: the agent is on
its first channel and sends nothing while silent, and the caller is on the second.
"""

import asyncio
import sys
import time
from collections.abc import Callable
from typing import Any

import soundfile

import livedialog

PACKET_S = 0.02


class CallTap:
    """Give it each packet of 16-bit mono PCM as it is played or heard."""

    def __init__(self, clock: Callable[[], float] = time.monotonic, **options: Any) -> None:
        self.monitor = livedialog.Monitor(
            names=["agent", "caller"], preset="voice-agent", **options
        )
        self._clock, self._started = clock, clock()

    def hear(self, name: str, pcm: bytes, rate: int) -> None:
        """For a packet that has just ended. It is quick, so the event loop can call it."""
        began = self._clock() - self._started - len(pcm) / 2 / rate
        self._show(self.monitor.feed_speaker(name, pcm, rate=rate, time_s=max(began, 0)))

    def hang_up(self) -> bool:
        """Whether the call met every goal."""
        for name in ("agent", "caller"):  # the silence up to now belongs to the call
            self.hear(name, b"", 16000)
        self._show(self.monitor.finish())
        goals = self.monitor.summary()["goals"]
        for goal in goals:
            print(f"{goal['goal']}: {goal['value']} ({goal['verdict']})")
        return not any(goal["verdict"] in ("above", "below", "not_measured") for goal in goals)

    def _show(self, events: list[livedialog.Event]) -> None:
        for event in events:
            match event:
                case livedialog.Span(kind="wait", speaker="agent", start_s=start, end_s=end):
                    print(f"{start:6.1f} s: the caller waited {end - start:.2f} s")


async def play(path: str, clock: Callable[[], float] = time.monotonic) -> bool:
    audio, rate = soundfile.read(path, dtype="int16")
    tap, started, size = CallTap(clock), clock(), round(PACKET_S * rate)

    async def side(name: str, channel: int) -> None:
        for end in range(size, len(audio) + 1, size):
            await asyncio.sleep(started + end / rate - clock())
            packet = audio[end - size : end, channel]
            if name == "caller" or packet.any():
                tap.hear(name, packet.tobytes(), rate)

    await asyncio.gather(side("agent", 0), side("caller", 1))
    return tap.hang_up()


if __name__ == "__main__":
    sys.exit(not asyncio.run(play(sys.argv[1])))

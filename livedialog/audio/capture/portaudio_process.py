"""The only code that calls PortAudio. It runs as a small process, one for each device.

PortAudio sees a replugged device only after a restart that stops all its streams, and a lost
device can make it hang or abort. In a process of its own, that costs no other microphone a sample.

With no argument it prints the inputs as JSON; with a StreamConfig it streams one until it fails.
"""

import ctypes
import faulthandler
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from livedialog.audio.capture import wire
from livedialog.audio.capture.devices import ALSA_CARD, Device, DeviceFinder

ALSA_BLOCKS = 16
OTHER_BLOCKS = 4
STALL_S = 1.0
RETRY_S = 0.4
HANG_S = 5.0


def list_inputs(sd: Any) -> list[Device]:
    return [
        Device(
            info["index"],
            info["name"],
            sd.query_hostapis(info["hostapi"])["name"],
            info["max_input_channels"],
            round(info["default_samplerate"]),
            _port(info["name"]),
        )
        for info in sd.query_devices()
        if info["max_input_channels"] > 0
    ]


def _port(name: str) -> str:
    card = ALSA_CARD.search(name)
    return str(Path(f"/sys/class/sound/card{card[0]}/device").resolve()) if card else ""


def _send(message: bytes) -> None:
    sys.stdout.buffer.write(message)
    sys.stdout.buffer.flush()


def _await_device(sd: Any, finder: DeviceFinder) -> Device:
    while True:
        try:
            return finder.find(list_inputs(sd))
        except LookupError as error:
            _send(wire.problem_message(str(error)))
        time.sleep(RETRY_S)
        _exit_if_hung()
        sd._terminate()
        sd._initialize()


def _stream(sd: Any, config: wire.StreamConfig) -> None:
    """Copy the device's audio to standard output, until it stops coming."""
    device = _await_device(sd, DeviceFinder(config.device, config.devices))
    position = 0

    def copy(pcm: Any, samples: int, times: Any, status: Any) -> None:
        nonlocal position
        age = times.currentTime - times.inputBufferAdcTime
        stamp = wire.Stamp(position, wire.host_time(), age, status.input_overflow)
        position += samples
        _send(wire.audio_message(stamp, pcm[:]))

    blocks = OTHER_BLOCKS
    if device.host_api == "ALSA":
        # With its usual four periods, a buffer deep enough for a busy machine comes in lumps.
        blocks = ALSA_BLOCKS
        ctypes.CDLL(sd._libname).PaAlsa_SetNumPeriods(blocks)
    stream = sd.RawInputStream(
        device=device.number,
        samplerate=config.device.rate,
        channels=config.channels,
        dtype="int16",
        dither_off=True,
        blocksize=config.block,
        latency=(blocks - 1) * config.block / config.device.rate,
        callback=copy,
    )
    _send(wire.problem_message("it sends no audio"))
    stream.start()
    faulthandler.cancel_dump_traceback_later()
    # A stream on an absent device can open and stay silent, even once the device is back.
    deadline = time.monotonic() + config.patience_s
    while not position and time.monotonic() < deadline:
        time.sleep(0.1)
    seen = 0
    while position > seen:
        seen = position
        time.sleep(STALL_S)
    os._exit(0)  # before the stream is let go: stopping or closing a dead one can hang


def _exit_if_hung() -> None:
    faulthandler.dump_traceback_later(HANG_S, exit=True)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _exit_if_hung()
    try:
        import sounddevice
    except OSError:
        sys.exit(wire.NO_PORTAUDIO)
    if len(sys.argv) == 1:
        _send(json.dumps(list_inputs(sounddevice)).encode() + b"\n")
    else:
        try:
            _stream(sounddevice, wire.StreamConfig.parse(sys.argv[1]))
        except sounddevice.PortAudioError as error:
            _send(wire.problem_message(str(error)))
            time.sleep(RETRY_S)
    os._exit(0)  # PortAudio's own shutdown can hang


if __name__ == "__main__":
    main()

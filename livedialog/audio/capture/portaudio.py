"""Device capture: a thread for each device copies its blocks into a ring buffer of its own."""

import json
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence

from livedialog.audio.capture import wire
from livedialog.audio.capture.devices import Device
from livedialog.errors import InputError, LivedialogError

# The longest blocks: at 48 kHz they come to 43 and 85 ms. Waking up is most of the CPU time.
SHORT_BLOCK_S = 0.05
LONG_BLOCK_S = 0.1
RING_BLOCKS = 2048  # over a minute
START_S = 6.0  # a device that is silent for longer after opening does not work
_PIPE_BYTES = 1 << 19
_RESTART_S = 0.1
_INSTALL = {"linux": "sudo apt install libportaudio2 (Fedora: sudo dnf install portaudio)"}


def _start_portaudio(*arguments: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "livedialog.audio.capture.portaudio_process", *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,  # its end tells the process that we are gone, even by kill -9
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # ALSA's complaints would land on the dashboard
        pipesize=_PIPE_BYTES,
        start_new_session=True,
    )


def list_devices() -> list[Device]:
    """The inputs that PortAudio sees now; there is at least one."""
    with _start_portaudio() as process:
        assert process.stdout
        listing = process.stdout.read()
        process.wait()  # before its input closes, which would end it with status 0
    if process.returncode == wire.NO_PORTAUDIO:
        command = _INSTALL.get(sys.platform, "pip install --force-reinstall sounddevice")
        raise LivedialogError(f"microphones need PortAudio; install it with: {command}")
    if process.returncode:
        raise LivedialogError("the sound system does not answer: restart it, then try again")
    devices = [Device(*row) for row in json.loads(listing.splitlines()[-1])]
    if not devices:
        raise InputError("no microphone was found: plug one in, or try: livedialog demo")
    return devices


class Capture:
    """The first `channels` of one device, from now until `close`, through any failure."""

    def __init__(
        self,
        device: Device,
        devices: Sequence[Device],
        channels: int,
        block_s: float = SHORT_BLOCK_S,
    ) -> None:
        self.device = device
        self.channels = channels
        self.problem = ""  # why nothing arrives, if that is known
        self.arrival = threading.Event()
        # Sound servers work in powers of two, and deliver other sizes unevenly.
        block = 1 << int(device.rate * block_s).bit_length() - 1
        self._config = wire.StreamConfig(device, list(devices), channels, block, 0)
        self._wake_up_s = 2.0  # Bluetooth is this slow; the first opening shows the true figure
        self._failures = 0
        self._ring: deque[tuple[wire.Stamp, bytes]] = deque(maxlen=RING_BLOCKS)
        self._thread = threading.Thread(target=self._run, name=f"capture {device}", daemon=True)
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = threading.Event()
        self._thread.start()

    def blocks(self) -> Iterator[tuple[wire.Stamp, bytes]]:
        """Empty the ring. If it ran over, the stamps' positions show how much is gone."""
        self.arrival.clear()
        while self._ring:
            yield self._ring.popleft()

    def close(self) -> None:
        self._closed.set()
        if self._process:
            self._process.kill()
            self._thread.join(0.2)

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self._copy_from_new_process()
            except OSError as error:
                self.problem = str(error)
            self._closed.wait(_RESTART_S)

    def _copy_from_new_process(self) -> None:
        patience_s = 0.4 + 2 * self._wake_up_s + min(self._failures / 50, 3)
        self._failures += 1
        opened = wire.host_time()
        with _start_portaudio(json.dumps(self._config._replace(patience_s=patience_s))) as process:
            self._process = process
            assert process.stdout
            if self._closed.is_set():
                process.kill()
            for message in wire.read_messages(process.stdout):
                if isinstance(message, str):
                    self.problem, opened = message, wire.host_time()
                    continue
                if self._failures:
                    self._wake_up_s = min(self._wake_up_s, max(message[0].arrived - opened, 0))
                    self.problem, self._failures = "", 0
                self._ring.append(message)
                self.arrival.set()

"""Captures a device in a process of its own, whose blocks a thread copies into a ring buffer.

The clock and the messages that the two share are here too.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from livedialog.audio.capture.device_choice import LOOPBACK, WASAPI, Device, may_mean_output
from livedialog.errors import InputError, LivedialogError

NO_LIBRARY = 3  # the process's exit status
_CHECK_IT = "check its cable, close programs that use it, or choose another --mic"
NO_AUDIO = f"it sends no audio; {_CHECK_IT}"
SLOWEST_START_S = 30  # a virus scanner or a Bluetooth driver can hold up a start for many seconds
# The longest blocks, alone and in batches: at 48 kHz they come to 43 and 85 ms.
_SHORT_BLOCK_S, _LONG_BLOCK_S = 0.05, 0.1
RING_BLOCKS = 2048  # over a minute
_PIPE_BYTES = 1 << 19
_RESTART_S = 0.1
_INSTALL = {"linux": "sudo apt install libportaudio2 (Fedora: sudo dnf install portaudio)"}


class StreamConfig(NamedTuple):
    device: Device
    devices: list[Device]  # the listing that it was chosen from
    channels: int
    block: int  # samples
    patience_s: float  # for the first block
    batch_s: float = 0  # blocks are sent at each multiple of this time, or else at once


class Stamp(NamedTuple):
    """What is known about a block of audio when it arrives."""

    position: int  # samples that this stream delivered before it
    arrived: float  # host_time() in the callback
    age: float  # of its first sample by the driver's timestamps; junk on some host APIs
    overflow: bool


def host_time() -> float:
    """Seconds on a clock that all processes share and that runs on while a laptop sleeps."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.perf_counter()


def sleep_until_multiple(period_s: float, late_s: float = 0) -> None:
    """Waking up is most of the processor time, and costs less if all wake up together."""
    time.sleep((late_s - host_time()) % period_s)


def refusal(device: Device, reason: str) -> str:
    """Why a device that is there does not open: on Windows and macOS, mostly for permission."""
    advice = f"{device.permission}; or " if device.permission else ""
    return f"it does not open ({reason}); {advice}{_CHECK_IT}"


def _start_process(outputs: bool, config: StreamConfig | None = None) -> "subprocess.Popen[bytes]":
    kind, task = "outputs" if outputs else "inputs", pickle.dumps(config).hex()
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.drivers", kind, task],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # ALSA's complaints would land on the dashboard
        pipesize=_PIPE_BYTES,
        # These keep the terminal's Ctrl-C and Ctrl-Break from it.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _messages(process: "subprocess.Popen[bytes]") -> Iterator[Any]:
    """What it sends until it ends: devices; or lists of stamped blocks, and why there are none."""
    assert process.stdout
    with process, suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(process.stdout)


def list_devices(choices: Sequence[str] = ()) -> list[Device]:
    """The inputs that there are now, at least one; then the outputs that can be recorded.

    The outputs take longer to list, and are left out if none of the `choices` could mean one.
    """
    wanted = not choices or any(map(may_mean_output, choices))
    outputs = _start_process(outputs=True) if wanted else None
    inputs = _start_process(outputs=False)
    devices, loopbacks = list(_messages(inputs)), list(_messages(outputs)) if outputs else []
    if inputs.returncode == NO_LIBRARY:
        command = _INSTALL.get(sys.platform, "pip install --force-reinstall sounddevice")
        raise LivedialogError(f"microphones need PortAudio; install it with: {command}")
    if inputs.returncode:
        raise LivedialogError("the sound system does not answer: restart it, then try again")
    if not devices:
        raise InputError("no microphone was found: plug one in, or try: livedialog demo")
    first = devices[-1].number + 1
    return devices + [each._replace(number=n) for n, each in enumerate(loopbacks, first)]


class Capture:
    """At least the first `channels` of one device, from now until `close`, through any failure.

    `problem` says why nothing arrives, if that is known, and what to do.
    """

    def __init__(
        self, device: Device, devices: Sequence[Device], channels: int, batch_s: float = 0
    ) -> None:
        self.device = device
        # WASAPI opens a device with all its channels, or not at all.
        self.channels = device.channels if device.host_api == WASAPI else channels
        self.problem = refusal(device, "it may be waiting for permission")  # until it answers
        self.arrival = threading.Event()
        # Sound servers work in powers of two, and deliver other sizes unevenly.
        block = (
            1 << int(device.rate * (_LONG_BLOCK_S if batch_s else _SHORT_BLOCK_S)).bit_length() - 1
        )
        if device.host_api == WASAPI:  # and Windows in periods of 10 ms
            block -= block % (device.rate // 100)
        self._config = StreamConfig(device, list(devices), self.channels, block, 0, batch_s)
        self._wake_up_s = 2.0  # Bluetooth is this slow; the first opening shows the true figure
        self._failures = 0
        self._created = time.monotonic()
        self._answered: float | None = None
        self._ring: deque[tuple[Stamp, bytes]] = deque(maxlen=RING_BLOCKS)
        self._thread = threading.Thread(target=self._run, name=f"capture {device}", daemon=True)
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = threading.Event()
        self._thread.start()

    def blocks(self) -> Iterator[tuple[Stamp, bytes]]:
        """Empty the ring. If it ran over, the stamps' positions show how much is gone."""
        self.arrival.clear()
        while self._ring:
            yield self._ring.popleft()

    def is_overdue(self, patience_s: float) -> bool:
        """Whether the device has had this long to deliver, however slowly its process started."""
        answered = self._answered or self._created + SLOWEST_START_S
        return time.monotonic() > answered + patience_s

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
        opened = host_time()
        config = self._config._replace(patience_s=patience_s)
        self._process = _start_process(self.device.host_api == LOOPBACK, config)
        if self._closed.is_set():
            self._process.kill()
        for message in _messages(self._process):
            self._answered = self._answered or time.monotonic()
            if isinstance(message, str):
                self.problem, opened = message, host_time()
                continue
            if self._failures:
                self._wake_up_s = min(self._wake_up_s, max(message[0][0].arrived - opened, 0))
                self.problem, self._failures = "", 0
            self._ring += message
            self.arrival.set()

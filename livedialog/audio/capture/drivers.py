"""The only code that calls the audio libraries. It runs as a small process, one for each device.

PortAudio sees a replugged device only after a restart that stops all its streams, and a lost
device can make it hang or abort. In a process of its own, that costs no other microphone a sample.

It ends with its parent, even after kill -9, because its next write then fails. It never reads
standard input: on Windows, a waiting read hangs the loading of libraries.
"""

import ctypes
import faulthandler
import os
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NoReturn

from livedialog.audio.capture import device_capture as parent
from livedialog.audio.capture import device_choice as choice
from livedialog.audio.capture.device_capture import NO_AUDIO, Stamp, StreamConfig, host_time
from livedialog.audio.capture.device_choice import LOOPBACK, SYSTEM, Device, DeviceFinder

if TYPE_CHECKING:
    from livedialog.audio.source import Audio

OUTPUT_RATE = 48000
_ALSA_BLOCKS, _OTHER_BLOCKS = 16, 4  # in the driver's buffer
_RETRY_S = 0.4
_STALL_S = 1.0
_HANG_S = 5.0
_CHECK_S = 1.0  # between looks at which outputs there are
_LONGEST_BACKLOG = OUTPUT_RATE // 50  # samples: two of Windows' packets

Batches = Iterator[list[tuple[Stamp, bytes]]]
Playing = dict[str, list["Audio"]]  # each output's new mono audio


def list_inputs(sd: Any, /) -> list[Device]:
    def port(name: str) -> str:
        card = choice.ALSA_CARD.search(name)
        return str(Path(f"/sys/class/sound/card{card[0]}/device").resolve()) if card else ""

    return choice.each_once(
        [
            Device(
                info["index"],
                info["name"],
                sd.query_hostapis(info["hostapi"])["name"],
                info["max_input_channels"],
                round(info["default_samplerate"]),
                port(info["name"]),
            )
            for info in sd.query_devices()
            if info["max_input_channels"] > 0
        ]
    )


def _await_device(sd: Any, finder: DeviceFinder) -> Device:
    while True:
        try:
            return finder.find(list_inputs(sd))
        except LookupError as error:
            _send(str(error))
        time.sleep(_RETRY_S)
        _exit_if_hung()
        sd._terminate()
        sd._initialize()


def record_input(sd: Any, /, config: StreamConfig) -> Batches:
    """A microphone's audio through PortAudio, until it stops coming."""
    device = _await_device(sd, DeviceFinder(config.device, config.devices))
    position = 0
    queue: SimpleQueue[tuple[Stamp, bytes]] = SimpleQueue()
    on_wasapi = device.host_api == choice.WASAPI

    def copy(pcm: Any, samples: int, times: Any, status: Any) -> None:
        """Only copies: a write to the pipe could block, as it holds 4 KB on Windows."""
        nonlocal position
        # On WASAPI, PortAudio makes its timestamps up from the time of the callback.
        age = 0 if on_wasapi else times.currentTime - times.inputBufferAdcTime
        stamp = Stamp(position, host_time(), age, status.input_overflow)
        position += samples
        if queue.qsize() < parent.RING_BLOCKS:  # or the next stamp's position shows the loss
            queue.put((stamp, pcm[:]))

    blocks = _OTHER_BLOCKS
    if device.host_api == "ALSA":
        # With its usual four periods, a buffer deep enough for a busy machine comes in lumps.
        blocks = _ALSA_BLOCKS
        ctypes.CDLL(sd._libname).PaAlsa_SetNumPeriods(blocks)
    opened = sd.RawInputStream(
        device=device.number,
        samplerate=config.device.rate,
        channels=config.channels,
        dtype="int16",
        dither_off=True,
        blocksize=config.block,
        latency=(blocks - 1) * config.block / config.device.rate,
        # A headset may come back at another rate.
        extra_settings=sd.WasapiSettings(auto_convert=True) if on_wasapi else None,
        callback=copy,
    )
    opened.start()  # waits while the system asks for the user's permission
    _send(NO_AUDIO)
    _exit_if_hung(None)
    # A stream on an absent device can open and stay silent, even once the device is back.
    patience_s = config.patience_s
    with suppress(Empty):
        while True:
            yield [queue.get(timeout=patience_s), *(queue.get() for _ in range(queue.qsize()))]
            patience_s = _STALL_S
            if config.batch_s:
                parent.sleep_until_multiple(config.batch_s)
    _leave()  # before the stream is let go: stopping or closing a dead one can hang


def list_outputs(library: Any, /) -> list[Device]:
    """All that the computer plays, and each output by name if there are several."""
    whole = [Device(0, SYSTEM, LOOPBACK, 1, OUTPUT_RATE)]
    if sys.platform == "darwin":
        return whole
    speakers = library.all_speakers()
    named = [Device(0, f"{SYSTEM} ({s.name})", LOOPBACK, 1, OUTPUT_RATE, s.id) for s in speakers]
    return whole + named if len(named) > 1 else whole[: len(named)]


def record_monitor(soundcard: Any, config: StreamConfig) -> Batches:
    """A PulseAudio output, until it fails or another becomes the default."""

    def wanted() -> str:
        return f"{config.device.port or soundcard.default_speaker().id}.monitor"

    name, position = wanted(), 0
    # Exact matches only: the library's own search would settle for a microphone of a like name.
    monitors = [each for each in soundcard.all_microphones(True) if each.id == name]
    if not monitors:
        raise LookupError("that output is unplugged")
    with monitors[0].recorder(OUTPUT_RATE, 2, config.block) as recorder:
        _send(NO_AUDIO)
        while position % OUTPUT_RATE >= config.block or wanted() == name:
            _exit_if_hung(_HANG_S)
            mono = recorder.record(config.block).mean(axis=1)
            yield [(Stamp(position, host_time(), 0, False), _pcm(mono))]
            position += len(mono)
        _leave()


def wasapi_loopback(soundcard: Any, config: StreamConfig) -> Callable[[], Playing]:
    """All outputs at once, or the chosen one: a call often plays to another than the default."""
    recorders: dict[str, Any] = {}
    checked = -_CHECK_S

    def open_new_outputs() -> None:
        problem: Exception = LookupError("that output is unplugged")
        for output in soundcard.all_microphones(True):
            is_wanted = output.isloopback and config.device.port in ("", output.id)
            try:
                if is_wanted and output.id not in recorders:
                    recorders[output.id] = output.recorder(OUTPUT_RATE, 2, OUTPUT_RATE).__enter__()
            except (RuntimeError, AssertionError) as error:  # in exclusive use, or not of floats
                problem = error
        if not recorders:
            raise problem

    def drain() -> Playing:
        nonlocal checked
        playing: Playing = {}
        for name, recorder in recorders.copy().items():
            playing[name] = []
            try:
                # With no packet waiting, `record` makes up zeros, and then gives the audio too.
                while recorder._capture_available_frames():
                    playing[name].append(recorder.record(None).mean(axis=1))
            except RuntimeError:
                del recorders[name]
        if host_time() - checked >= _CHECK_S or not recorders:
            open_new_outputs()
            checked = host_time()
        return playing

    open_new_outputs()
    return drain


def core_audio_tap(catap: Any, config: StreamConfig) -> Callable[[], Playing]:
    """What all programs play, on macOS 14.2 or later."""
    import numpy as np
    import soxr

    queue: SimpleQueue[Any] = SimpleQueue()
    session = catap.record_system_audio(mono=True, on_buffer=queue.put)
    session.start()
    form = session.stream_format
    resampler = soxr.ResampleStream(form.sample_rate, OUTPUT_RATE, 1, quality="QQ")

    def drain() -> Playing:
        if session.capture_failed:  # as when another output has another rate
            raise LookupError("the output has changed")
        floats = b"".join(queue.get().data for _ in range(queue.qsize()))
        return {SYSTEM: [resampler.resample_chunk(np.frombuffer(floats, np.float32))]}

    return drain


def on_host_clock(drain: Callable[[], Playing], block: int) -> Batches:
    """Mixes outputs that deliver only while they play, with silence where they do not."""
    import numpy as np

    backlogs: dict[str, Audio] = {}
    start, position, block_s = host_time(), 0, block / OUTPUT_RATE
    while True:
        _exit_if_hung(_HANG_S)
        time.sleep(block_s)
        if host_time() - start - position / OUTPUT_RATE > 2 * block_s:
            time.sleep(block_s)  # this process was held up, and so were the library's threads
        now = host_time()
        count = round((now - start) * OUTPUT_RATE) - position
        mix = np.zeros(min(count, OUTPUT_RATE), np.float32)
        earlier, backlogs = backlogs, {}
        for name, packets in drain().items():
            backlog = earlier.get(name, mix[:0])
            sound = np.concatenate([backlog, *packets])
            # A backlog that stays is from a clock that runs fast.
            sound = sound[max(min(len(backlog), len(sound) - count) - _LONGEST_BACKLOG, 0) :]
            due, backlogs[name] = sound[:count], sound[count:]
            mix[max(len(mix) - len(due), 0) :] += due[: len(mix)]
        if count == len(mix):  # or the buffers have run over, and the next stamp shows the loss
            yield [(Stamp(position, now, 0, False), _pcm(mix))]
        position += count


def _pcm(sound: "Audio") -> bytes:
    return bytes((sound.clip(-1, 1) * 32767).round().astype("<i2"))


def record_output(library: Any, /, config: StreamConfig) -> Batches:
    if sys.platform == "linux":
        return record_monitor(library, config)
    listen = core_audio_tap if sys.platform == "darwin" else wasapi_loopback
    return on_host_clock(listen(library, config), config.block)


def main(kind: str, task: str) -> NoReturn:
    """Streams the device of a pickled StreamConfig until that fails; without one, lists them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _exit_if_hung()
    name, listing, record = "sounddevice", list_inputs, record_input
    if kind == "outputs":
        name = "catap" if sys.platform == "darwin" else "soundcard"
        listing, record = list_outputs, record_output
    try:
        library = import_module(name)
    except (OSError, ImportError):
        sys.exit(parent.NO_LIBRARY)
    if not (config := pickle.loads(bytes.fromhex(task))):
        _send(*listing(library))
        _leave()
    try:
        for blocks in record(library, config):
            _send(blocks)
    except LookupError as error:
        _send(str(error))
    except Exception as error:  # whatever a driver raises is the reason that the user sees
        _send(parent.refusal(config.device, str(error) or type(error).__name__))
    time.sleep(_RETRY_S)
    _leave()


def _send(*messages: object) -> None:
    try:
        _pipe.write(b"".join(map(pickle.dumps, messages)))
        _pipe.flush()
    except OSError:
        _leave()


def _exit_if_hung(seconds: float | None = parent.SLOWEST_START_S) -> None:
    """End this process unless this is called again in time. None sets no limit."""
    faulthandler.cancel_dump_traceback_later()
    if seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)


def _leave() -> NoReturn:
    os._exit(0)  # an audio library's own shutdown can hang


if __name__ == "__main__":
    _pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # some drivers print
    main(*sys.argv[1:])

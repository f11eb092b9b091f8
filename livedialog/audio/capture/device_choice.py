"""Input devices: which one a user's words mean, and which one is the same after a replug."""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from livedialog.errors import InputError, permission_advice

# ALSA numbers cards in the order in which they were plugged in, so the number is no identity.
ALSA_CARD = re.compile(r"(?<=\(hw:)\d+")
# Windows numbers a model anew in each socket: "Microphone (2- USB Audio)".
_WINDOWS_SOCKET = re.compile(r"(?<=\()\d+- ")
WASAPI = "Windows WASAPI"
LOOPBACK = "Loopback"  # in place of a host API, for what the computer plays
SYSTEM = "system"
_WINDOWS_APIS = (WASAPI, "Windows DirectSound", "MME", "Windows WDM-KS")  # the best first
_ALIAS = re.compile(r"(sys)?default|pulse|pipewire")
_MACOS_LOOPBACK = re.compile(r"BlackHole|Soundflower|Loopback Audio")
# Windows names a laptop's own microphones in the user's language.
_ARRAY = re.compile(
    r"array|smart sound|r[eé]seau de micro|varios micr|grupo de micro|gruppo microf|matri[xz]"
    r"|zestaw mikrofon|mikrofon dizisi|(набор|массив) микрофонов|阵列|陣列|配列|배열",
    re.IGNORECASE,
)
_NO_LOOPBACK = {
    "darwin": "update to macOS 14.2; or install BlackHole (brew install blackhole-2ch), and play "
    "the call to a Multi-Output Device with it and your headphones, made in Audio MIDI Setup",
    "linux": "start PulseAudio or pipewire-pulse, and install libpulse0",
}


class Device(NamedTuple):
    number: int
    name: str
    host_api: str
    channels: int
    rate: int
    port: str = ""  # where it is plugged in, if the system says; for an output, its identifier

    @property
    def is_alias(self) -> bool:
        """Whether it stands for the system's default input, which the system may change."""
        return _ALIAS.fullmatch(self.name) is not None

    @property
    def is_loopback(self) -> bool:
        """Whether it carries what the computer plays: the far end of a call."""
        return self.host_api == LOOPBACK or _MACOS_LOOPBACK.match(self.name) is not None

    @property
    def is_named_output(self) -> bool:
        return self.host_api == LOOPBACK and self.name != SYSTEM

    @property
    def is_one_microphone(self) -> bool:
        """Whether its channels, if it has several, cannot be one for each person."""
        many = self.is_alias and self.channels > 2  # a software device offers any number
        return self.channels == 1 or many or _ARRAY.search(self.name) is not None

    @property
    def model(self) -> str:
        """Its name without the numbers that change when it is plugged in again."""
        return _WINDOWS_SOCKET.sub("", ALSA_CARD.sub("", self.name))

    @property
    def permission(self) -> str:
        return permission_advice(self.host_api == LOOPBACK)

    def describe(self) -> dict[str, object]:
        keys = "name", "host_api", "rate", "channels"
        return {"index": self.number} | {key: getattr(self, key) for key in keys}

    def __str__(self) -> str:
        return f"{self.number} = {self.name} ({self.host_api})"


class Microphone(NamedTuple):
    device: Device
    channel: int  # from 0
    far_end: bool = False  # it is the other side of a call, and not in the room

    @property
    def name(self) -> str:
        return self.device.name + (f":{self.channel + 1}" if self.device.channels > 1 else "")

    def describe(self) -> dict[str, object]:
        own = {"name": self.name, "channel": self.channel + 1, "far_end": self.far_end}
        return self.device.describe() | own


def each_once(devices: Sequence[Device]) -> list[Device]:
    """Windows offers each input through four host APIs; keep the best API that has any."""
    best = next((api for api in _WINDOWS_APIS if any(d.host_api == api for d in devices)), "")
    own = [device for device in devices if device.host_api == best]
    # These two begin with a stand-in for the default input, whose name is in the user's language.
    own = own[1:] if best in ("Windows DirectSound", "MME") else own
    return [device for device in devices if device in own or device.host_api not in _WINDOWS_APIS]


def may_mean_output(choice: str) -> bool:
    return choice.strip().partition(":")[0].isdecimal() or _names_output(choice)


def _names_output(choice: str) -> bool:
    return choice.casefold().partition("(")[0].strip() == SYSTEM


def pick_microphones(choices: Sequence[str], devices: Sequence[Device]) -> list[Microphone]:
    """The microphones meant by each `X` or `X:CHANNEL`. A stereo device alone means both sides."""
    from livedialog.frames import MAX_SPEAKERS  # late, to keep NumPy out of capture processes

    picks = [pick_device(choice, devices) for choice in choices]
    # Alone, a virtual device such as BlackHole may carry both people, on a channel each.
    has_near_end = not all(device.is_loopback for device, _ in picks)
    microphones = []
    for choice, (device, channel) in zip(choices, picks, strict=True):
        is_call = has_near_end or device.host_api == LOOPBACK or _names_output(choice)
        microphones.append(Microphone(device, channel or 0, device.is_loopback and is_call))
        if len(picks) == 1 and channel is None and not microphones[0].far_end:
            microphones += _second_channel(device)
    if not 0 < len(microphones) <= MAX_SPEAKERS:
        raise InputError(f"give --mic once for each person, up to {MAX_SPEAKERS} times")
    for microphone in microphones:
        if microphones.count(microphone) > 1:
            raise InputError(
                f"two --mic options mean '{microphone.name}': choose different devices, "
                "or different channels of one (X:1 and X:2)"
            )
    return microphones


def _second_channel(device: Device) -> list[Microphone]:
    if device.channels > 2 and not device.is_one_microphone:
        raise InputError(
            f"'{device.name}' has {device.channels} channels: choose those that you use, as in "
            f"--mic {device.number}:1 --mic {device.number}:2"
        )
    return [] if device.is_one_microphone else [Microphone(device, 1)]


def pick_device(choice: str, devices: Sequence[Device]) -> tuple[Device, int | None]:
    """The device that `X` or `X:CHANNEL` means, and the channel from 0 if there is one."""
    text, channel = choice.strip(), None
    head, colon, tail = text.rpartition(":")
    # ALSA's names hold colons of their own, as in hw:1.
    if colon and tail.isdecimal() and not _matches(text, devices):
        text, channel = head, int(tail) - 1
    found = _matches(text, devices)
    if not found and text.casefold() == SYSTEM:
        advice = _NO_LOOPBACK.get(sys.platform, "connect loudspeakers or headphones")
        raise InputError(f"what this computer plays cannot be recorded: {advice}")
    if len(found) != 1:
        problem = "matches several inputs" if found else "matches no input"
        candidates = "; ".join(map(str, found or devices))
        raise InputError(f"'{choice}' {problem}; give a number or a name from: {candidates}")
    if channel is not None and not 0 <= channel < found[0].channels:
        raise InputError(
            f"'{found[0].name}' has no channel {tail}: choose from 1 to {found[0].channels}"
        )
    return found[0], channel


def _matches(text: str, devices: Sequence[Device]) -> list[Device]:
    if text.isdecimal():
        return [device for device in devices if str(device.number) == text]
    wanted = text.casefold()
    if wanted == SYSTEM:
        return [device for device in devices if device.is_loopback][:1]
    # An output often has the name of its headset's microphone.
    devices = [each for each in devices if (each.host_api == LOOPBACK) == _names_output(text)]
    partial = [device for device in devices if wanted and wanted in device.name.casefold()]
    model = _WINDOWS_SOCKET.sub("", wanted)
    moved = [device for device in devices if model and model in device.model.casefold()]
    return [device for device in partial if device.name.casefold() == wanted] or partial or moved


class DeviceFinder:
    """Finds one device in later listings, whose numbers may have changed. In doubt, finds none."""

    def __init__(self, device: Device, devices: Sequence[Device]) -> None:
        self._device = device
        self._twins = self._same_model(devices)
        self._twins_moved = False

    def find(self, devices: Sequence[Device]) -> Device:
        """The device in this listing; a LookupError says why not."""
        found = self._same_model(devices)
        sockets = {device.port or device.name for device in self._twins}
        if len(sockets) == len(self._twins) and (len(self._twins) > 1 or len(found) > 1):
            socket = self._device.port or self._device.name
            found = [device for device in found if (device.port or device.name) == socket]
            if not found:
                raise LookupError("plug it into the socket that it was in")
        elif len(self._twins) > 1:
            # Their order alone tells them apart, and a replug may change it.
            self._twins_moved |= len(found) != len(self._twins)
            found = found if self._twins_moved else [found[self._twins.index(self._device)]]
        if self._twins_moved or len(found) > 1:
            raise LookupError("it cannot be told from a device of the same name; start again")
        if not found:
            raise LookupError("it is unplugged or in use")
        return found[0]

    def _same_model(self, devices: Sequence[Device]) -> list[Device]:
        own = self._device.model, self._device.host_api
        return [device for device in devices if (device.model, device.host_api) == own]

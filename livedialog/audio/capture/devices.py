"""Input devices: which one a user's words mean, and which one is the same after a replug."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from livedialog.errors import InputError

MAX_MICROPHONES = 6
# ALSA numbers cards in the order in which they were plugged in, so the number is no identity.
ALSA_CARD = re.compile(r"(?<=\(hw:)\d+")
_ALIAS = re.compile(
    r"(sys)?default|pulse|pipewire|Microsoft Sound Mapper.*|Primary Sound Capture Driver"
)


class Device(NamedTuple):
    number: int
    name: str
    host_api: str
    channels: int
    rate: int
    port: str = ""  # where it is plugged in, if the system says

    @property
    def is_alias(self) -> bool:
        """Whether it stands for the system's default input, which the system may change."""
        return _ALIAS.fullmatch(self.name) is not None

    def describe(self) -> dict[str, object]:
        return {
            "index": self.number,
            "name": self.name,
            "host_api": self.host_api,
            "rate": self.rate,
        }

    def __str__(self) -> str:
        return f"{self.number} = {self.name} ({self.host_api})"


class Microphone(NamedTuple):
    device: Device
    channel: int  # from 0

    @property
    def name(self) -> str:
        return self.device.name + (f":{self.channel + 1}" if self.device.channels > 1 else "")

    def describe(self) -> dict[str, object]:
        return self.device.describe() | {"name": self.name, "channel": self.channel + 1}


def pick_microphones(choices: Sequence[str], devices: Sequence[Device]) -> list[Microphone]:
    """The microphones meant by each `X` or `X:CHANNEL`. A device alone means all its channels."""
    picks = [pick_device(choice, devices) for choice in choices]
    microphones = [Microphone(device, channel or 0) for device, channel in picks]
    if len(picks) == 1:
        device, channel = picks[0]
        if channel is not None or device.channels == 1:
            raise InputError(f"'{choices[0]}' is one microphone: add a second --mic")
        if device.channels > MAX_MICROPHONES:
            raise InputError(
                f"'{device.name}' has {device.channels} channels: choose one a person, as in "
                f"--mic {device.number}:1 --mic {device.number}:2"
            )
        microphones = [Microphone(device, channel) for channel in range(device.channels)]
    if not 0 < len(microphones) <= MAX_MICROPHONES:
        raise InputError(f"give --mic once for each person, up to {MAX_MICROPHONES} times")
    for microphone in microphones:
        if microphones.count(microphone) > 1:
            raise InputError(
                f"two --mic options mean '{microphone.name}': choose different devices, "
                "or different channels of one (X:1 and X:2)"
            )
    return microphones


def pick_device(choice: str, devices: Sequence[Device]) -> tuple[Device, int | None]:
    """The device that `X` or `X:CHANNEL` means, and the channel from 0 if there is one."""
    text, channel = choice.strip(), None
    head, colon, tail = text.rpartition(":")
    # ALSA's names hold colons of their own, as in hw:1.
    if colon and tail.isdecimal() and not _matches(text, devices):
        text, channel = head, int(tail) - 1
    found = _matches(text, devices)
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
    partial = [device for device in devices if wanted and wanted in device.name.casefold()]
    return [device for device in partial if device.name.casefold() == wanted] or partial


class DeviceFinder:
    """Finds one device in later listings, whose numbers may have changed. In doubt, finds none."""

    def __init__(self, device: Device, devices: Sequence[Device]) -> None:
        self._device = device
        self._twins = self._same_model(devices)
        self._twins_moved = False

    def find(self, devices: Sequence[Device]) -> Device:
        """The device in this listing; a LookupError says why not."""
        found = self._same_model(devices)
        if self._device.port and (len(self._twins) > 1 or len(found) > 1):
            found = [device for device in found if device.port == self._device.port]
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
        def model(device: Device) -> tuple[str, str]:
            return ALSA_CARD.sub("", device.name), device.host_api

        return [device for device in devices if model(device) == model(self._device)]

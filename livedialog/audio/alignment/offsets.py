"""Hidden latency between two microphones: set by hand, or measured from the leak and corrected."""

from collections.abc import Sequence
from typing import Any

from livedialog.audio.alignment.leak_check import LONGEST_FLIGHT_S, LeakCheck
from livedialog.audio.alignment.tracks import Audio, Track
from livedialog.errors import InputError

LARGEST_OFFSET_MS = 2000
TOLERANCE_MS = 1000 * LONGEST_FLIGHT_S  # uneven seating or a strong reflection can explain this
NOTICE_S = 30  # how long a past event stays among the warnings
_RECHECK_S = 30
_CORRECTIONS_KEPT = 100


class OffsetKeeper:
    """Delays the earlier track. An offset given by hand is checked, but never overruled."""

    def __init__(
        self, tracks: Sequence[Track], rate: int, offset_ms: float, one_device: bool
    ) -> None:
        if not abs(offset_ms) <= LARGEST_OFFSET_MS:
            raise InputError(f"give --offset-ms from -{LARGEST_OFFSET_MS} to {LARGEST_OFFSET_MS}")
        self._tracks = tracks
        self._rate = rate
        self._by_hand = offset_ms != 0
        self._one_device = one_device
        self._check = LeakCheck(rate)
        self._offset_ms = 0.0
        self._error_ms: float | None = None
        self._corrections: list[dict[str, float]] = []
        self._samples = 0
        self._shift(offset_ms)

    def push(self, audio: Audio) -> None:
        self._samples += len(audio)
        if any(track.lost_for >= 50 for track in self._tracks):
            # A device that reconnects may come back with another latency.
            self._error_ms = None
            self._check.forget()
        elif (error := self._check.push(audio)) is not None:
            self._error_ms = round(1000 * error, 1)
            if self._state() == "misaligned" and not self._by_hand:
                self._correct(self._error_ms)
            else:
                self._check.forget(_RECHECK_S)

    def warnings(self) -> list[str]:
        lines, error_ms = [], self._error_ms
        if error_ms and self._state() == "misaligned":
            lines.append(
                f"Gaps are off by {abs(error_ms):.0f} ms: "
                f"the sound says --offset-ms {self._offset_ms + error_ms:.0f}"
            )
        if (
            self._corrections
            and self._samples / self._rate - self._corrections[-1]["time_s"] < NOTICE_S
        ):
            error = abs(self._corrections[-1]["error_ms"])
            lines.append(f"Microphones realigned by {error:.0f} ms; earlier gaps are off by that")
        elif self._state() == "unverified":
            lines.append("Alignment unverified: each microphone has yet to hear the other voice")
        return lines

    def report(self) -> dict[str, Any]:
        return {
            "alignment": self._state(),
            "offset_ms": round(self._offset_ms, 1),
            "measured_error_ms": self._error_ms,
            "corrections": list(self._corrections),
        }

    def _state(self) -> str:
        if (error_ms := self._error_ms) is None:
            return "one_device" if self._one_device else "unverified"
        return "verified" if abs(error_ms) <= TOLERANCE_MS else "misaligned"

    def _correct(self, error_ms: float) -> None:
        correction = {"time_s": round(self._samples / self._rate, 2), "error_ms": error_ms}
        self._corrections = [*self._corrections[1 - _CORRECTIONS_KEPT :], correction]
        self._shift(error_ms)
        self._error_ms = None

    def _shift(self, late_ms: float) -> None:
        self._offset_ms += late_ms
        self._tracks[late_ms < 0].delay(abs(late_ms) / 1000)

"""What a session needs of live input."""

from typing import Any, Protocol

from livedialog.arrays import Samples
from livedialog.findings import Finding


class LiveAudio(Protocol):
    """Open inputs as one aligned stream, with a channel a microphone."""

    rate: int
    sources: list[dict[str, Any]]  # for each channel its `name`, and whatever else is known

    def read(self) -> Samples:
        """The audio that is ready, after a short wait at most. It may be empty."""

    def finish(self) -> Samples:
        """The audio that `read` still held back."""

    def findings(self) -> list[Finding]:
        """All that has been found so far."""

    def details(self) -> dict[str, Any]:
        """Clocks, losses and corrections so far, for session.json."""

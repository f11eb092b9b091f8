"""Sound that is not to be kept. It stays in memory, and only while its session is checked."""

from pathlib import Path
from threading import Timer

import numpy as np

from livedialog.audio.source import AudioSource, from_array
from livedialog.views.report.playback import MOST_S, RATE

_HELD_S = 2 * 3600
_HEADER_BYTES, _MOST_BYTES = 44, 2 * RATE * MOST_S


class HeldSounds(dict[Path, bytes]):
    """WAV files by their sessions' folders. The oldest make room for the latest."""

    def source(self, folder: Path) -> AudioSource | None:
        samples = memoryview(self.get(folder, b""))[_HEADER_BYTES:]
        return from_array(np.frombuffer(samples, np.int16)[:, None], RATE) if samples else None

    def hold(self, folder: Path, wav: bytes) -> None:
        while self and sum(map(len, (wav, *self.values()))) > _MOST_BYTES:
            del self[next(iter(self))]
        self[folder] = wav
        timer = Timer(_HELD_S, self.pop, [folder, b""])
        timer.daemon = True
        timer.start()

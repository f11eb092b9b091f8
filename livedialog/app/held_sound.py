"""Sound that is not to be kept. It stays in memory, and only while its session is checked."""

import io
from collections.abc import Iterator
from pathlib import Path
from threading import Timer

import soundfile

from livedialog.arrays import Samples
from livedialog.audio.source import AudioSource
from livedialog.views.report.listening import MOST_S, RATE

_HELD_S = 2 * 3600
_MOST_BYTES = 2 * RATE * MOST_S


class HeldSounds(dict[Path, bytes]):
    """WAV files by their sessions' folders. The oldest make room for the latest."""

    def source(self, folder: Path) -> AudioSource | None:
        def blocks(size: int) -> Iterator[Samples]:
            yield from soundfile.blocks(io.BytesIO(wav), size, dtype="int16", always_2d=True)

        return AudioSource(RATE, 1, None, blocks) if (wav := self.get(folder, b"")) else None

    def hold(self, folder: Path, wav: bytes) -> None:
        while self and sum(map(len, (wav, *self.values()))) > _MOST_BYTES:
            del self[next(iter(self))]
        self[folder] = wav
        timer = Timer(_HELD_S, self.pop, [folder, b""])
        timer.daemon = True
        timer.start()

"""Tells whether a file is still the one that a session was made from."""

import hashlib
from pathlib import Path

_PIECES, _PIECE_BYTES = 16, 16384


def fingerprint(path: Path) -> str:
    """Its size, and a hash of pieces from all along it. The report's player.js does the same."""
    size, digest = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for piece in range(_PIECES):
            file.seek(size * piece // _PIECES)
            digest.update(file.read(_PIECE_BYTES))
    return f"{size}-{digest.hexdigest()[:32]}"

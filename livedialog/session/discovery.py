"""Finds the inputs under a folder."""

from collections.abc import Iterator
from pathlib import Path

from livedialog.audio.files.opening import is_audio_file
from livedialog.formats.timing_files import is_timing_file
from livedialog.formats.zoom import zoom_folder
from livedialog.session.folder.stored import is_session_folder

INDEX = "analyze.json"  # marks an output folder as ours, and keeps each recording's folder name


def inputs_under(path: Path, visited: set[Path] | None = None) -> Iterator[Path]:
    """The path itself, or the audio files, timing files, session and Zoom folders in it."""
    visited = set() if visited is None else visited
    if not path.is_dir() or is_session_folder(path) or zoom_folder(path, is_audio_file):
        yield path
    elif path.resolve() not in visited:
        visited.add(path.resolve())
        for entry in sorted(path.iterdir()):
            if entry.name.startswith(".") or (entry / INDEX).is_file():
                continue
            # A folder's .txt files are notes far more often than labels, and .srt files subtitles.
            is_timing = entry.suffix.lower() not in (".txt", ".srt") and is_timing_file(entry)
            if entry.is_dir() or is_timing or is_audio_file(entry):
                yield from inputs_under(entry, visited)

"""Reads any supported timing file, going by its name's ending."""

from dataclasses import replace
from pathlib import Path

from livedialog.errors import InputError
from livedialog.formats.audacity import looks_like_labels, parse_audacity
from livedialog.formats.chat import parse_chat
from livedialog.formats.eaf import parse_eaf
from livedialog.formats.rttm import parse_rttm
from livedialog.formats.text_files import read_bytes, read_opening, read_text
from livedialog.formats.textgrid import parse_textgrid
from livedialog.formats.tiers import FormatError
from livedialog.turns.timings import Timings

_OWN_ENDINGS = (".rttm", ".textgrid", ".eaf", ".cha")


def _plain(path: Path) -> Path:
    """Without .gz, and without the .txt that Notepad puts after another ending."""
    if path.suffix.lower() == ".gz":
        path = path.with_suffix("")
    if path.suffix.lower() == ".txt" and Path(path.stem).suffix.lower() in _OWN_ENDINGS:
        path = path.with_suffix("")
    return path


def recording_stem(path: Path) -> str:
    """The file's name without its endings: `call` for call.rttm.gz."""
    return _plain(path).stem


def is_timing_file(path: Path) -> bool:
    if _plain(path).suffix.lower() in _OWN_ENDINGS:
        return True
    return path.suffix.lower() == ".txt" and looks_like_labels(read_opening(path))


def read_timings(path: Path) -> list[Timings]:
    """Each recording in the file, unsmoothed, with all of its speakers."""
    try:
        return _read(path, recording_stem(path))
    except FormatError as error:
        raise InputError(f"{path}: {error}") from None


def _read(path: Path, name: str) -> list[Timings]:
    match _plain(path).suffix.lower():
        case ".rttm":
            recordings = parse_rttm(read_text(path))
            if not recordings:
                raise FormatError("it has no SPEAKER lines; give an RTTM file of who spoke when")
            return recordings if len(recordings) > 1 else [replace(recordings[0], name=name)]
        case ".textgrid":
            return [parse_textgrid(read_text(path), name)]
        case ".eaf":
            return [parse_eaf(read_bytes(path), name)]
        case ".cha":
            return [parse_chat(read_text(path), name)]
        case ".txt":
            return [parse_audacity(read_text(path), name)]
    raise FormatError("not a timing file; give .rttm, .TextGrid, .eaf, .cha or Audacity's .txt")

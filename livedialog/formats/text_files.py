"""Opens users' input files, and says what one is that cannot be read."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from livedialog.errors import InputError

MAX_MEGABYTES = 250
MAX_LINES = 5_000_000
MAX_LINE_BYTES = 1_000_000
_BACKSLASH = r"""(?m)^[^#\n']*"([^"\n\\]*\\[^\\"\n][^"\n]*)(?=")"""
_WINDOWS_PATH = r"([A-Za-z]:|\.\.?|~)\\.*|[\w -]+\\.*\.\w{3,4}"  # by its start or its ending
_TOML_FORM = 'Use plain text, straight quotes and decimal points: name = "Ann", at_most = 0.4'


@contextmanager
def located(place: object) -> Iterator[None]:
    """Starts the message of any InputError with the file, line or tier that is at fault."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def check_readable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file")
    if not path.exists():
        raise InputError(f"{path} does not exist; check the name and the folder")
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file; save it first, or give - to pipe PCM")
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check its access") from None
    if not path.stat().st_size:
        raise InputError(f"{path} is empty; check that it was saved or copied whole")


def read_bytes(path: Path, short_lines: bool = False) -> bytes:
    """A file's content, unpacked if its name ends in .gz. Reading stops at the first limit."""
    check_readable(path)
    content, lines = bytearray(), 0
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while chunk := file.read(MAX_LINE_BYTES):
                content += chunk
                lines += (ends := max(chunk.count(b"\n"), chunk.count(b"\r")))
                limits = {
                    f"{MAX_MEGABYTES} MB": len(content) > MAX_MEGABYTES * 10**6,
                    f"{MAX_LINES:,} lines": lines > MAX_LINES,
                    "1 MB in one line": short_lines and not ends and len(chunk) == MAX_LINE_BYTES,
                }
                for limit in filter(limits.get, limits):
                    raise InputError(f"{path} is past the limit of {limit}; check it, or split it")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}); pack it again") from None
    return bytes(content)


def _decoded(content: bytes) -> str:
    """Text from UTF-8, UTF-16 with a byte-order mark, or Windows-1252; lines end in a line feed."""
    from bs4.dammit import UnicodeDammit

    encodings = ["utf-8", "windows-1252", "latin-1"]  # the last takes any byte
    text = UnicodeDammit(content, user_encodings=encodings).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, short_lines: bool = True) -> str:
    if "\0" in (text := _decoded(read_bytes(path, short_lines))):
        raise InputError(f"{path} is not a text file; save it as UTF-8 text")
    return text


def read_opening(path: Path) -> str:
    """The first lines, to tell a file's kind by; empty if it cannot be read."""
    if not (path.is_file() and os.access(path, os.R_OK) and path.stat().st_size):
        return ""
    with path.open("rb") as file:
        return _decoded(file.read(4096))


def read_toml(path: Path) -> dict[str, Any]:
    """A settings file's values. In TOML, "C:\\temp" holds a tab, and "C:\\Users" is an error."""
    import tomllib

    text = "" if path.is_file() and not path.stat().st_size else read_text(path)
    slips = list(re.finditer(_BACKSLASH, text))
    try:
        values = tomllib.loads(text)
        slips = [slip for slip in slips if re.fullmatch(_WINDOWS_PATH, slip[1])]
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        if not slips:
            raise InputError(f"{path} is not valid TOML: {error}. {_TOML_FORM}") from None
    for slip in slips:
        line = text.count("\n", 0, slip.end()) + 1
        raise InputError(
            f"{path}, line {line}: in double quotes, TOML takes backslashes for escapes; "
            f"use single quotes, as in '{slip[1]}'"
        )
    return values


ELAN_TEXT = "ELAN's text export, whose columns vary; give the .eaf that it was made from"
_SAVE_AS_TEXT = 'in Praat, use "Save as text file"'
_ARCHIVE = "an archive; unpack it first"
_BY_CONTENT = {
    r"\AooBinaryFile": f"in Praat's binary form; {_SAVE_AS_TEXT}",
    r'\A"Praat chronological': f"in Praat's chronological form; {_SAVE_AS_TEXT}",
    r'\AFile type = "ooTextFile': "a Praat file; if it is a TextGrid, end its name in .TextGrid",
    r"<ANNOTATION_DOCUMENT": "an ELAN file; end its name in .eaf",
    r"\A@(UTF8|Begin)": "a CHAT transcript; end its name in .cha",
    r"^SPEAKER\s+\S+\s+\d+\s": "RTTM; end its name in .rttm",
    r"\AWEBVTT": "WebVTT; end its name in .vtt",
    r"\APK\x03\x04|\ARar!|\A7z|\A(?s:.{257})ustar": _ARCHIVE,
    r"(?i:<!doctype html|<html)": "a web page; download the recording itself, or its .vtt",
    r"\Aversion https://git-lfs": "a pointer of Git LFS; fetch the file with git lfs pull",
    r"^(\d+:)?\d+:[\d.,]+ --> ": "a file of captions; end its name in .vtt",
    r"^\[[\d:.]+ --> ": "Whisper's printed output; have it write .srt or .vtt with names",
    r"Begin Time - |^[^\t\n\d][^\t\n]*\t([^\t\n]*\t)?\d[\d:.]*\t\d[\d:.]*\t": ELAN_TEXT,
    r"<Trans[ >]": "a Transcriber file; import it into ELAN, and give the .eaf",
    r"<basic-transcription": "an EXMARaLDA file; export it as a Praat TextGrid",
    r"<ITS[ >]": "a LENA file; end its name in .its",
    r'\A\s*[\[{]\s*["{\]}]': "JSON; if it is a transcript, end its name in .json",
    r"^\d+:\d\d:\d\d\.\d+,\d+:|^Dialogue: \d|<tt[ >]": "a file of captions; convert it to .srt",
    r"^[\[(]?(\d+:)?\d+:\d\d\b|^\S.{0,60}\s[\[(]?(\d+:)?\d+:\d\d[\])]?:?\s*$|"
    r"^\S.{0,60} [\[(](\d+:)?\d+:\d\d[\])]:": (
        "a transcript without end times; export it as .srt or .vtt with names, or give the audio"
    ),
    r"^(\[?\w[\w .]{0,30}\]?):\s[\s\S]*^\1:\s": "a transcript without times; give the audio",
}
_BY_ENDING = {
    "aup aup3": "an Audacity project; export its audio as WAV, or its labels as .txt",
    "zoom": "a Zoom recording that is not converted yet; open it with Zoom first",
    "pfsx": "ELAN's settings for a file; give the .eaf beside it",
    "doc docx odt rtf pdf": "a document; in Teams or Zoom, download the transcript as .vtt",
    "zip 7z rar tar tgz gz": _ARCHIVE,
    "m3u m3u8 pls": "a playlist; give the audio file itself",
    "xls xlsx ods numbers": "a workbook; save speaker, start and end as CSV",
    "stm ctm uem": "one of NIST's other formats; give the RTTM file",
}


def what_it_is(path: Path) -> str | None:
    """The rest of a sentence that starts `FILE is`, for files that users are likely to try."""
    for endings, cause in _BY_ENDING.items():
        if path.suffix.lower()[1:] in endings.split():
            return cause
    opening = read_opening(path)
    known = (cause for sign, cause in _BY_CONTENT.items() if re.search(sign, opening, re.MULTILINE))
    return next(known, None)

"""Which input has which label, from a folder's layout or from a table."""

import unicodedata
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from livedialog.audio.files.opening import is_audio_file
from livedialog.errors import InputError
from livedialog.formats.tables import TableRow, read_table
from livedialog.formats.tiers import check_time, parse_seconds
from livedialog.formats.timing_files import is_timing_file
from livedialog.frames import to_frames
from livedialog.session.discovery import inputs_under
from livedialog.session.folder.stored import is_session_folder

_COLUMNS = ("path", "label", "group", "start", "end", "recording", "speaker", "partner", "path2")
_LAYOUT = "give a folder with a subfolder for each class, or a CSV with the columns path,label"


@dataclass(frozen=True)
class Entry:
    paths: tuple[Path, ...]
    label: str
    place: str = ""  # the table and line, for messages
    group: str = ""
    start: int | None = None  # frames
    end: int | None = None
    recording: str = ""  # in a file that holds several
    speakers: tuple[str, ...] = ()


def list_entries(data: Path) -> list[Entry]:
    if data.is_dir():
        return _from_folder(data)
    if data.exists() and (is_audio_file(data) or is_timing_file(data)):
        raise InputError(f"{data} is one recording, with no labels; {_LAYOUT}")
    rows = read_table(data, ("path", "label"))
    if not rows:
        raise InputError(f"{data} has no rows below its header; add one for each recording")
    _check_columns(data, rows[0])
    entries = []
    for row in rows:
        place = f"{data}, line {row.line}"
        try:
            entries.append(_from_row(row, data.parent, place))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    return entries


def _from_folder(data: Path) -> list[Entry]:
    folders = [path for path in sorted(data.iterdir()) if path.is_dir()]
    folders = [path for path in folders if not path.name.startswith((".", "__MACOSX"))]
    if not folders or any(map(is_session_folder, folders)):
        raise InputError(f"{data} is not sorted into classes; {_LAYOUT}")
    entries = []
    for folder in folders:
        found = [Entry((path.resolve(),), _tidy(folder.name)) for path in inputs_under(folder)]
        if not found:
            raise InputError(
                f"{folder} holds no audio files, timing files or session folders; "
                "each subfolder is a class, so fill it or move it"
            )
        entries += found
    return entries


def _check_columns(data: Path, row: TableRow) -> None:
    """Other columns are the user's own, but a misspelt `group` must not be ignored."""
    absent = [name for name in _COLUMNS if name not in row]
    for name in row.keys() - set(_COLUMNS):
        unit_dropped = name.removesuffix("_s").removesuffix("(s)").removesuffix("time").strip(" _")
        for meant in get_close_matches(unit_dropped, absent, n=1, cutoff=0.8):
            raise InputError(
                f"{data} has a column '{name}'; call it '{meant}' if it is that, "
                "or else something less alike"
            )


def _from_row(row: TableRow, folder: Path, place: str) -> Entry:
    for column in ("path", "label"):
        if not row[column]:
            raise InputError(f"the {column} is empty; fill it in, or delete the row")
    start, end = (_frames(row.number_text(column)) for column in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise InputError("the end must come after the start")
    if row.get("partner") and not row.get("speaker"):
        raise InputError("a partner needs a speaker; fill in both, or neither")
    return Entry(
        tuple(_path(folder, row[column]) for column in ("path", "path2") if row.get(column)),
        _tidy(row["label"]),
        place,
        _tidy(row.get("group", "")),
        start,
        end,
        row.get("recording", ""),
        tuple(row[column] for column in ("speaker", "partner") if row.get(column)),
    )


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _path(folder: Path, cell: str) -> Path:
    """Relative to the table, with either kind of slash."""
    if "\0" in cell or len(cell) > 4000:
        raise InputError("the path is no file name; check the table")
    return (folder / Path(cell.replace("\\", "/")).expanduser()).resolve()


def _frames(cell: str) -> int | None:
    """From seconds, M:SS or H:MM:SS."""
    if not cell:
        return None
    seconds = 0.0
    for part in cell.split(":", 2):
        value = parse_seconds(part)
        check_time(value)
        seconds = seconds * 60 + value
    return to_frames(seconds)

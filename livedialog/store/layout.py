"""A session's folder on disk: private, never overwritten, and whole at every moment."""

import errno
import json
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from io import FileIO
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import msgspec

from livedialog.errors import InputError

FORMAT_VERSION = 3
METADATA = "session.json"
SUMMARY = "summary.json"
ACTIVITY = "activity.rttm"
AUDIO = "audio.wav"
SCORES, INFLUENCE, TURNS = "scores.csv", "influence.csv", "turns.csv"
ALERTS, LEVELS = "alerts.csv", "levels.csv"
RESULTS = (SUMMARY, ACTIVITY, SCORES, INFLUENCE, TURNS, ALERTS, LEVELS, METADATA)
LOCK = ".lock"  # on Windows, which cannot lock a folder
EDITS, MACHINE = "edits.json", "machine"  # of an edited session


def model_copy(index: int) -> str:
    """The name under which a folder keeps the user's own model, so that it can be replayed."""
    return f"model-{index + 1}.json"


def session_files(folder: Path) -> list[Path]:
    """What a session wrote, and nothing that a user put beside it."""
    files = (*folder.glob("model-[0-9]*.json"), *(folder / name for name in (AUDIO, *RESULTS)))
    return [file for file in files if file.is_file()]


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def keep_private(path: Path) -> None:
    """Only its owner may read it, and what is put in it later. FAT drives cannot do that."""
    if sys.platform == "win32":  # where a mode means nothing
        rights = "(OI)(CI)F" if path.is_dir() else "F"
        grants = [f"*{sid}:{rights}" for sid in _windows_owners()]
        _run_unseen("icacls", path, "/grant:r", *grants, "/inheritance:r")
    else:
        with suppress(PermissionError):
            path.chmod(0o700 if path.is_dir() else 0o600)


def _run_unseen(*command: str | Path) -> bytes:
    """Without the console that Windows would flash up for a program that has none."""
    import subprocess

    flags, nothing = getattr(subprocess, "CREATE_NO_WINDOW", 0), subprocess.DEVNULL
    return subprocess.run(command, stdin=nothing, capture_output=True, creationflags=flags).stdout


@cache
def _windows_owners() -> list[str]:
    """Owner Rights, and the user: what an elevated terminal makes is owned by Administrators."""
    whoami = _run_unseen("whoami", "/user")
    return ["S-1-3-4", *(sid.decode() for sid in re.findall(rb"S-1-[\d-]+", whoami)[-1:])]


def advice_on(error: OSError) -> str:
    """What to do about a file that cannot be written."""
    if isinstance(error, PermissionError):
        return "close it in Excel or any other program, or check its permissions"
    return "free some space" if error.errno == errno.ENOSPC else "check the folder and its drive"


def replace_file(path: Path, text: str, durable: bool = False) -> None:
    """Readers see the old text or the new, never a part."""
    if path.suffix == ".csv" and not text.isascii():
        text = "\ufeff" + text.removeprefix("\ufeff")  # or Excel garbles the names
    draft = path.with_name(f".{path.name}.part")
    try:
        with open(draft, "wb", opener=_owner_only) as file:
            file.write(text.encode("utf-8", "replace"))
            if durable:
                file.flush()
                os.fsync(file.fileno())
        rename(draft, path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def write_output(path: Path, text: str, write: Callable[[Path, str], None] = replace_file) -> None:
    """A file to take away: whole or not at all, and as private as the session it comes from."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, text)
        keep_private(path)
    except OSError as error:
        cause = f"{path} cannot be written ({error.strerror})"
        raise InputError(f"{cause}; {advice_on(error)}, or choose another place") from None


def copy_file(source: Path, target: Path) -> None:
    with open(target, "wb", opener=_owner_only) as file:
        file.write(source.read_bytes())
        file.flush()
        os.fsync(file.fileno())
    status = source.stat()  # in format 2, only the files' times show that it was edited
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def rename(draft: Path, path: Path) -> None:
    _patiently(partial(draft.replace, path), PermissionError)


def _patiently(change: Callable[[], object], refusal: type[OSError]) -> object:
    """Windows refuses while a virus scanner or any reader has a file open, if only briefly."""
    for _ in range(30 if sys.platform == "win32" else 0):
        with suppress(refusal):
            return change()
        time.sleep(0.013)  # not a round figure, which would keep step with a reader that polls
    return change()


def json_text(value: Any) -> str:
    # Three times as quick as json's own indenting, which turns its C encoder off.
    return msgspec.json.format(json.dumps(value, allow_nan=False), indent=2) + "\n"


class GrowingFile:
    """Takes whole lines. What a full disk refuses is kept, and tried again with the next ones."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_ascii = path, True
        self._file = FileIO(path, "x", opener=_owner_only)
        self._size, self._unwritten = 0, bytearray()

    def append(self, text: str, durable: bool = False) -> None:
        self.is_ascii &= text.isascii()
        self._unwritten += text.encode("utf-8", "replace")
        if not self._unwritten:
            return
        try:
            written = 0
            while written < len(self._unwritten):
                written += self._file.write(self._unwritten[written:])
            if durable:
                os.fsync(self._file.fileno())
        except OSError:
            self._file.truncate(self._size)
            self._file.seek(self._size)
            raise
        self._size += written
        self._unwritten.clear()

    def close(self) -> None:
        self._file.close()


def _check_free(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} is in use and is never overwritten; give --out a new folder")


class Folder:
    """A new or empty folder, claimed for one session; or one that `analyze` takes up again."""

    def __init__(self, path: Path, reuse: bool = False, inherits_privacy: bool = False) -> None:
        if not reuse:
            _check_free(path)
        self.path = path
        self._made = [*takewhile(lambda folder: not folder.exists(), (path, *path.parents))]
        try:
            # On Windows, 0o700 would let Administrators in, and keep the user's own rights out.
            path.mkdir(0o777 if sys.platform == "win32" else 0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{path} cannot be made ({error.strerror}); give --out") from None
        if not inherits_privacy:
            keep_private(path)

    @classmethod
    def dated(cls, parent: Path) -> "Folder":
        stamp = f"{datetime.now():%Y-%m-%d_%H-%M-%S}"
        paths = (parent / (stamp if n == 1 else f"{stamp}-{n}") for n in count(1))
        return cls(next(path for path in paths if not path.exists()))

    def remove_if_made(self) -> None:
        """Take back the folders that were made for this session, if they are empty."""
        with suppress(OSError):
            for folder in self._made:
                if any(file.name != LOCK for file in folder.iterdir()):
                    return
                (folder / LOCK).unlink(missing_ok=True)
                _patiently(folder.rmdir, OSError)  # a file in it may still await its deletion


def folder_maker(out: Path | None, parent: Path) -> Callable[[], Folder]:
    """Refuses a folder in use now, and makes the folder later, when the input has passed."""
    if out is None:
        return lambda: Folder.dated(parent)
    _check_free(out)
    return lambda: Folder(out)

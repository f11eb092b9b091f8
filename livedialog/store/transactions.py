"""Changes a session's folder all at once: a crash leaves the old session or the new one.

New files are gathered in `.draft`. Renaming that to `.commit` makes the change. Its files then
move into place one by one, and whoever opens the folder next finishes that if it was cut off.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from livedialog.errors import InputError
from livedialog.store.layout import LOCK, SUMMARY, advice_on, rename

_DRAFT, _COMMIT = ".draft", ".commit"
_GONE = ".gone"  # the ending of an empty file in a draft that stands for a deletion
_PATIENCE_S = 60
_SIGNATURES = b'<meta name="generator" content="livedialog ', b"/Title (livedialog: "  # HTML, PDF
_WITH_A_REPORT = ("report.pdf", "listen.css")


@contextmanager
def locked(folder: Path, patience_s: float = 0) -> Iterator[None]:
    """Held by a live session, and by each change. It ends with its process, and leaves no file."""
    with ExitStack() as stack:
        deadline = time.monotonic() + patience_s
        if sys.platform == "win32":
            from filelock import FileLock

            take = partial(stack.enter_context, FileLock(folder / LOCK, 0))
        else:
            import fcntl

            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            take = partial(fcntl.flock, handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        while True:
            with suppress(BlockingIOError, TimeoutError):
                take()
                break
            if time.monotonic() > deadline:
                raise InputError(f"{folder} is still running or being changed; try again later")
            time.sleep(0.01)
        yield


@contextmanager
def changing(folder: Path) -> Iterator[Path]:
    """One change at a time. What is put in the draft replaces the folder's files at the end."""
    draft = at_fault = folder / _DRAFT
    is_finished = (folder / SUMMARY).exists() or (folder / _COMMIT).exists()
    try:
        with locked(folder, _PATIENCE_S if is_finished else 1):
            _move_into_place(folder)
            shutil.rmtree(draft, ignore_errors=True)  # left by a change that was killed
            draft.mkdir()
            try:
                yield draft
                for file in draft.iterdir():
                    if (at_fault := folder / file.name.removesuffix(_GONE)).is_file():
                        at_fault.open("r+b").close()  # fails now if another program holds it
                rename(draft, folder / _COMMIT)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            _move_into_place(folder)
    except OSError as error:
        name = error.filename2 or (folder if at_fault == draft else at_fault)
        raise InputError(
            f"{name} cannot be written ({error.strerror}); {advice_on(error)}"
        ) from None


def delete(draft: Path, names: Iterable[str]) -> None:
    """Have the change remove these files or subfolders, unless it replaces them."""
    for name in names:
        if not (draft / name).exists() and (draft.parent / name).exists():
            (draft / f"{name}{_GONE}").touch()


def settle(folder: Path) -> None:
    """Finish a change that was made but cut off, or wait for one that is being moved in."""
    if (folder / _COMMIT).exists():
        with changing(folder):
            pass


def _move_into_place(folder: Path) -> None:
    if not (commit := folder / _COMMIT).exists():
        return
    for new in sorted(commit.iterdir()):
        old = folder / new.name.removesuffix(_GONE)
        if old.is_dir():
            shutil.rmtree(old)
        if new.suffix == _GONE:
            old.unlink(missing_ok=True)
            new.unlink()
        else:
            rename(new, old)
    commit.rmdir()


def is_report(path: Path) -> bool:
    """Whether a file is an earlier report, which can be made again and so may be replaced."""
    with path.open("rb") as file:
        return any(map(file.read(500).count, _SIGNATURES))


def reports_in(folder: Path) -> list[Path]:
    pages = [page for page in folder.glob("*.html") if page.is_file() and is_report(page)]
    return [*pages, *(folder / name for name in _WITH_A_REPORT if (folder / name).is_file())]

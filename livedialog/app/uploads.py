"""Dropped files: copied into the library, and analysed in a process that can be cancelled."""

import io
import multiprocessing
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from livedialog.app.held_sound import HeldSounds
from livedialog.app.web import Action, Kind, address, check_names, in_words
from livedialog.audio.source import AudioSource
from livedialog.errors import InputError, LivedialogError
from livedialog.inputs.opening import open_recording
from livedialog.inputs.recording import Selection, arranged
from livedialog.inputs.zoom import zoom_folder
from livedialog.session.config import configure, set_up
from livedialog.session.start import Storage, replaying
from livedialog.store.details import Details
from livedialog.store.layout import METADATA, Folder
from livedialog.store.library import UNCHECKED, Client, Entry, Library, NotInLibrary
from livedialog.store.reader import read_session
from livedialog.turns.activity import letters
from livedialog.views.report.playback import Mix

_BROKEN = "It was not all copied. Add it again."
_OTHER_COUNT = "It has a channel for each person. Add it again, with as many names as channels."
_SPAWN = multiprocessing.get_context("spawn")
_COPIED, _ANALYSED = 0.1, 0.95  # how far the bar has come by then


@dataclass(frozen=True)
class Dropped:
    """What the page says of the files that it is about to send."""

    title: str
    size: int
    modified_s: float
    preset: Kind
    names: tuple[str, ...]
    keep_audio: bool = False


@dataclass
class Upload:
    client: Client
    form: Dropped
    folder: Path
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    received: int = 0
    done: float = 0
    error: str = ""
    go: str = ""  # the address of the result
    process: BaseProcess | None = None


class Uploads:
    def __init__(self, library: Library, held: HeldSounds, note_change: Callable[[], None]) -> None:
        self._library, self._held, self._note_change = library, held, note_change
        self._uploads: dict[str, Upload] = {}
        self._one_at_a_time = Lock()

    def actions(self) -> list[Action]:
        return [
            ("POST", "/clients/{client}/uploads", self._begin),
            ("POST", "/uploads/{upload}/broken", self._break_off),
            ("POST", "/uploads/{upload}/cancel", self._cancel),
        ]

    def of(self, client: Client) -> list[Upload]:
        return [u for u in [*self._uploads.values()] if u.client.id == client.id and not u.go]

    def news(self) -> dict[str, object]:
        return {u.id: {"done": round(u.done, 3), "go": u.go} for u in [*self._uploads.values()]}

    def cancel_all(self, client: Client | None = None) -> None:
        for upload in self.of(client) if client else [*self._uploads.values()]:
            self._cancel(upload.id)

    async def receive(self, request: Request) -> Response:
        """One of an upload's files, straight to the disk. The `last` one starts the work."""
        upload = self._found(request.path_params["upload"])
        try:
            path = (upload.folder / "files" / request.query_params.get("path", "")).resolve()
            if upload.folder / "files" not in path.parents:
                raise InputError("That is no name for a file.")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                async for piece in request.stream():
                    upload.received += await run_in_threadpool(file.write, piece)
                    upload.done = _COPIED * upload.received / max(upload.form.size, 1)
        except (OSError, ValueError, ClientDisconnect) as error:
            self._end(upload, _BROKEN if isinstance(error, ClientDisconnect) else in_words(error))
            raise
        if "last" in request.query_params:
            Thread(target=self._work, args=[upload], daemon=True).start()
        return Response(status_code=204)

    def _found(self, upload: str) -> Upload:
        if upload not in self._uploads:
            raise NotInLibrary
        return self._uploads[upload]

    def _begin(self, client: Client, form: Dropped) -> str:
        check_names(form.names)
        if form.size > shutil.disk_usage(self._library.path).free:
            raise InputError("The disk has no room for this. Free some space and try again.")
        upload = Upload(client, form, Path(tempfile.mkdtemp(dir=self._library.scratch())))
        self._uploads[upload.id] = upload
        return upload.id

    def _break_off(self, upload: str) -> None:
        self._end(self._found(upload), self._found(upload).error or _BROKEN)

    def _cancel(self, upload: str) -> None:
        if cancelled := self._uploads.pop(upload, None):
            if cancelled.process:
                cancelled.process.kill()
                cancelled.process.join()
            self._end(cancelled)

    def _end(self, upload: Upload, error: str = "") -> None:
        shutil.rmtree(upload.folder, ignore_errors=True)
        upload.error = error
        self._note_change()

    def _work(self, upload: Upload) -> None:
        try:
            with self._one_at_a_time:
                self._found(upload.id)
                folders = sorted(path.parent for path in upload.folder.rglob(METADATA))
                upload.go = self._adopt(upload, folders) if folders else self._analyse(upload)
        except EOFError:  # its process has died
            upload.error = "The recording could not be analysed."
        except Exception as error:
            upload.error = in_words(error, upload.folder / "files")
        self._end(upload, upload.error)

    def _adopt(self, upload: Upload, folders: list[Path]) -> str:
        """Session folders go in as they are, unless the client has them already."""
        client = self._library.client(upload.client.id)
        sessions = [read_session(each) for each in folders if each.parent not in folders]
        known = {entry.heading for entry in client.sessions}
        if not (new := [each for each in sessions if Entry(each.path).heading not in known]):
            raise InputError("That is in the list already.")
        for session in new:
            client.take(session.path)
        return address(client)

    def _analyse(self, upload: Upload) -> str:
        ours, theirs = _SPAWN.Pipe(duplex=False)
        process = _SPAWN.Process(target=_analyse_apart, args=[replace(upload), theirs], daemon=True)
        with ours:
            with theirs:
                process.start()
            upload.process = process
            while isinstance(message := ours.recv(), float):
                self._found(upload.id)
                upload.done = max(upload.done, _COPIED + (_ANALYSED - _COPIED) * message)
        if isinstance(message, str):
            raise InputError(message)
        client, form = self._library.client(self._found(upload.id).client.id), upload.form
        entry = client.take(upload.folder / "session")
        self._library.save(client, replace(client.profile, preset=form.preset, names=form.names))
        self._held.hold(entry.path, message)
        return address(client, entry)


def _analyse_apart(upload: Upload, pipe: Any) -> None:
    """In a process of its own. It sends how far it is, then the sound to hold or an error."""
    sys.stderr = sys.stderr or io.StringIO()  # Windows gives none to a program with no console
    with suppress(BrokenPipeError, KeyboardInterrupt):
        try:
            pipe.send(_make_session(upload, lambda done: pipe.send(float(done))))
        except (LivedialogError, OSError) as error:
            is_count = str(error).startswith("names:")
            pipe.send(_OTHER_COUNT if is_count else in_words(error, upload.folder / "files"))


def _make_session(upload: Upload, progress: Callable[[float], None]) -> bytes:
    form, folder = upload.form, upload.folder / "session"
    paths = sorted((upload.folder / "files").iterdir())
    if any(path.is_dir() and not zoom_folder(path) for path in paths):
        raise InputError("Open that folder, and drop the recordings themselves.")
    recording = open_recording(paths, Selection())
    sound = recording.content if isinstance(recording.content, AudioSource) else recording.audio
    recording = arranged(recording, configure(None, {"preset": form.preset}, recording, None).names)
    # The names in a transcript or a Zoom folder give way to the client's, and help to check them.
    own = () if recording.speakers == letters(len(recording.speakers)) else recording.speakers
    names = form.names * (len(own) in (0, len(form.names)))
    settings = configure(None, {"preset": form.preset, "names": names}, recording, None)
    setup = set_up(upload.client.profile.applied(settings))
    date = recording.recorded_at or datetime.fromtimestamp(form.modified_s).astimezone()
    keeps = form.keep_audio and sound is not None
    storage = Storage(lambda: Folder(folder), keeps, Details(date.isoformat(timespec="seconds")))
    with replaying(recording, Selection(), setup, storage, progress=progress) as session:
        session.run()
    if names:
        in_order = own and arranged(recording, names).speakers
        (folder / UNCHECKED).write_text("\n".join(in_order), "utf-8")
    return Mix(None if keeps else sound).encoded(format="WAV")

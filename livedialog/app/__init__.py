"""The app: a local server, one for each library, and its pages in the user's browser."""

import asyncio
import json
import mimetypes
import signal
import socket
import time
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from secrets import token_urlsafe
from threading import Thread

import platformdirs
import uvicorn
from filelock import FileLock, Timeout
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from livedialog.app.casebook import Casebook
from livedialog.app.held_sound import HeldSounds
from livedialog.app.listener import Listener
from livedialog.app.uploads import Uploads
from livedialog.app.web import Guard, Router, ticket
from livedialog.errors import InputError, LivedialogError
from livedialog.store.layout import replace_file
from livedialog.store.library import Library

_NEWS_S = 0.1  # how often a page is told what has changed; a speaking light does not wait for it
_START_S = 20  # how long a second start waits for the first one's address


def serve(folder: Path | None, port: int, opens_browser: bool) -> None:
    """Runs until Quit or a signal. If the library's app runs already, it only shows that one."""

    def show(address: str) -> None:
        with suppress(OSError):  # the terminal may be gone
            print(address, flush=True)
        if opens_browser:  # some browsers' commands return only when they are closed
            Thread(target=webbrowser.open, args=[ticket(address)]).start()

    library = Library(folder or platformdirs.user_data_path("livedialog", False) / "library")
    address_file = library.path / ".address"
    try:
        lock = FileLock(library.path / ".lock").acquire(blocking=False)
    except Timeout:
        show(_running_address(address_file))
        return
    address_file.unlink(missing_ok=True)  # of a run that was killed
    with lock, _listening_socket(port) as listening, suppress(KeyboardInterrupt):
        library.clear_scratch()
        app = App(library, listening.getsockname()[1], show)
        for name in {"SIGTERM", "SIGHUP"} & {*dir(signal)}:
            signal.signal(getattr(signal, name), signal.default_int_handler)
        try:
            with suppress(OSError):  # on a full disk, the app is the way to delete something
                replace_file(address_file, app.address)
            show(app.address)
            app.server.run([listening])
        finally:
            app.close()
            address_file.unlink(missing_ok=True)


def _listening_socket(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        raise InputError(f"port {port} is not free; give another, or leave --port out") from None


def _running_address(path: Path) -> str:
    deadline = time.monotonic() + _START_S
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            return path.read_text("utf-8")
        time.sleep(0.1)
    raise LivedialogError("the app runs already, and gives no address; look for its tab")


class App:
    def __init__(self, library: Library, port: int, show: Callable[[str], None]) -> None:
        key = token_urlsafe(24)
        self.address = f"http://127.0.0.1:{port}/{key}/"
        self._library, self._router = library, Router(library, key)
        self._streams: set[Callable[[], object]] = set()  # a way to wake each
        held = HeldSounds()
        self._listener = Listener(library, held, self._wake, lambda: show(f"{self.address}live"))
        self._uploads = Uploads(library, held, self._router.note_change)
        self._router.shared |= {"listener": self._listener, "uploads": self._uploads}
        casebook = Casebook(library, held, self._listener, self._uploads)
        actions = [*casebook.actions(), *self._listener.actions(), *self._uploads.actions()]
        mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text
        routes = [
            *(self._router.route(*action) for action in actions),
            self._router.route("POST", "/quit", self._quit),
            Route("/uploads/{upload}", self._uploads.receive, methods=["PUT"]),
            self._router.route("GET", "/events/{page}", self._events),
            Mount("/static", StaticFiles(packages=[("livedialog.app", "static")])),
            Mount("/report", StaticFiles(packages=[("livedialog.views.report", "templates")])),
        ]
        expected = (LivedialogError, OSError, ValueError, HTTPException, ClientDisconnect)
        handlers = dict.fromkeys((*expected, Exception), self._router.explain)
        pages = Starlette(routes=[Mount(f"/{key}", routes=routes)], exception_handlers=handlers)
        config = uvicorn.Config(
            Guard(pages, port, key),
            ws="none",
            log_level="error",  # a request's line has the key in it
            lifespan="off",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self.server = uvicorn.Server(config)

    def close(self) -> None:
        """A session in progress is saved."""
        self._listener.run.stop()
        self._uploads.cancel_all()
        self._library.clear_scratch()

    def _quit(self) -> None:
        self._listener.run.stop()
        self.server.should_exit = True

    def _wake(self) -> None:
        for wake in [*self._streams]:
            wake()

    def _events(self, page: str) -> Response:
        return StreamingResponse(self._changes(page), media_type="text/event-stream")

    async def _changes(self, page: str) -> AsyncIterator[str]:
        """All the news at first, and then the entries that have changed."""
        told: dict[str, object] = {}
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        self._streams.add(wake := partial(loop.call_soon_threadsafe, woken.set))
        try:
            while not self.server.should_exit:
                woken.clear()
                news = self._listener.news(page)
                news |= {"changes": self._router.changes, "uploads": self._uploads.news()}
                if changed := {key: news[key] for key in news if news[key] != told.get(key, ...)}:
                    yield f"data: {json.dumps(changed)}\n\n"
                told, timer = news, loop.call_later(_NEWS_S, woken.set)
                await woken.wait()
                timer.cancel()
        finally:
            self._streams.discard(wake)

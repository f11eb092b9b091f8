"""What every request passes through: the guards, the routing, and errors in plain words."""

import errno
import hmac
import os
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, get_type_hints

import msgspec
from starlette import responses
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from livedialog.errors import InputError, LivedialogError
from livedialog.store.layout import advice_on
from livedialog.store.library import Client, Entry, Library, NotInLibrary
from livedialog.text import folded
from livedialog.views.report.pages import environment
from livedialog.views.wording import without_options

Kind = Literal["parent-child", "coaching", "mediation"]
KINDS = {"parent-child": "Parent and child", "coaching": "Coaching", "mediation": "Mediation"}
ROLES = {
    "parent-child": ("Parent", "Child"),
    "coaching": ("Coach", "Client"),
    "mediation": ("First party", "Second party", "Mediator"),
}
Action = tuple[str, str, Callable[..., Any]]  # a method, a path and its handler
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "media-src 'self' blob:; frame-ancestors 'self'; form-action 'self'; base-uri 'self'",
    "Cache-Control": "no-store",  # or the browser would keep what was deleted
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def ticket(address: str) -> str:
    """An address that leads to this one, once. Other users can read a browser's command line."""
    scheme, _, host, key, page = address.split("/", 4)
    nonce = secrets.token_hex(8).encode()
    return f"{scheme}//{host}/{_signed(nonce, key.encode()).decode()}/{page}"


def _signed(nonce: bytes, key: bytes) -> bytes:
    return nonce + b"." + hmac.digest(key, nonce, "sha256").hex().encode()


class Guard:
    """Lets a request in only with the key, under our own host name, and from our own pages.

    The key is the path's first part. A cookie would also go to every other local server.
    """

    def __init__(self, app: ASGIApp, port: int, key: str) -> None:
        self._app, self._key = app, key.encode()
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._spent: set[bytes] = set()  # tickets

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        own_origin = f"http://{headers.get('host')}"
        given, _, page = scope["raw_path"][1:].partition(b"/")
        answer: ASGIApp = responses.PlainTextResponse("Open livedialog from its icon.", 403)
        if headers.get("host") in self._hosts and headers.get("origin", own_origin) == own_origin:
            as_ticket = _signed(given.partition(b".")[0], self._key)
            if secrets.compare_digest(given, self._key):
                answer = self._app
            elif secrets.compare_digest(given, as_ticket) and given not in self._spent:
                self._spent.add(given)
                answer = responses.RedirectResponse(f"/{self._key.decode()}/{page.decode()}")
        await answer(scope, receive, send_with_headers)


def address(client: Client, entry: Entry | None = None) -> str:
    """Of a client's page or of a session's, from the app's root."""
    return f"clients/{client.id}" + (f"/sessions/{entry.id}" if entry else "")


TEMPLATES = environment("livedialog.app")
TEMPLATES.globals.update(KINDS=KINDS, ROLES=ROLES, address=address, in_app=True)


class Page:
    """A template, and its values besides the client and the session that the path names."""

    def __init__(self, template: str, **values: object) -> None:
        self.template, self.values = f"{template}.html", values


class Router:
    """Makes routes of plain functions, which run in a thread.

    A handler's parameters come from the path, where `client` and `entry` are looked up, and from
    the JSON body. It answers with a Page, a Response, the address to go to next, or nothing.
    """

    def __init__(self, library: Library, key: str) -> None:
        self._library, self._root = library, f"/{key}/"
        self.changes = 0  # so that other tabs know when to look again
        self.shared: dict[str, object] = {"library": library}  # what every template is given

    def note_change(self) -> None:
        self.changes += 1

    def route(self, method: str, path: str, handler: Callable[..., Any]) -> Route:
        hints = get_type_hints(handler, include_extras=True)

        def answer(request: Request, body: bytes) -> Response:
            found, changes = {**request.path_params, "request": request}, self.changes
            if "client" in found:
                request.state.place = found["client"] = self._library.client(found["client"])
            if "entry" in found:
                request.state.place = found["entry"] = found["client"].session(found["entry"])
            sent = msgspec.json.decode(body or b"{}", type=dict[str, Any])
            given = {name: msgspec.convert(sent[name], hints[name]) for name in hints & sent.keys()}
            result = handler(**given | {name: found[name] for name in hints & found.keys()})
            if isinstance(result, Page):
                return self._html(result, 200, changes=changes, **found)
            if method == "POST":
                self.note_change()
                return responses.JSONResponse({"go": result})
            is_address = isinstance(result, str)
            return responses.RedirectResponse(self._root + result) if is_address else result

        async def endpoint(request: Request) -> Response:
            return await run_in_threadpool(answer, request, await request.body())

        return Route(path, endpoint, methods=[method])

    async def explain(self, request: Request, error: Exception) -> Response:
        """An error as a page for somebody who came by a link, and as a message for a script."""
        error = NotInLibrary() if getattr(error, "status_code", 0) == 404 else error
        status = 404 if isinstance(error, NotInLibrary) else 400
        words = in_words(error, getattr(request.state, "place", self._library).path)
        if "text/html" not in request.headers.get("accept", ""):
            return responses.JSONResponse({"error": words}, status)
        page = Page("sorry", words=words, status=status, **request.path_params)
        return self._html(page, status, changes=self.changes)

    def _html(self, page: Page, status: int, **values: object) -> Response:
        template = TEMPLATES.get_template(page.template)
        html = template.render(self.shared | values | page.values, root=self._root)
        return responses.HTMLResponse(html, status)


def check_names(names: Sequence[str]) -> None:
    if len({folded(name) for name in names} - {""}) < max(len(names), 2):
        raise InputError("Give each person a name of their own.")


def in_words(error: BaseException, folder: Path | None = None) -> str:
    """The commands' messages, without their advice on commands, or the path of this `folder`."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG):
        return "The disk is full. Free some space and try again."
    if isinstance(error, OSError):
        return f"A file cannot be used ({error.strerror}): {advice_on(error)}."
    if not isinstance(error, LivedialogError):
        return "That did not work."
    words = str(error)
    if folder:
        words = words.replace(f"{folder}{os.sep}", "").replace(str(folder), "This session")
    return without_options(words).rstrip(".") + "."

"""Fills the reports' templates, and saves a page as it is or as a PDF."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from msgspec import to_builtins

from livedialog import __version__
from livedialog.engine.goals import describe
from livedialog.errors import InputError, LivedialogError
from livedialog.store.layout import replace_file, write_output
from livedialog.text import listed, printable
from livedialog.views import presenter, wording
from livedialog.views.report import charts, headlines, playback, progress, tables, timeline

_MODULES = charts, headlines, playback, presenter, progress, tables, timeline, wording
_COMMANDS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge", "chrome", "msedge")
_ON_MACOS = ("Google Chrome", "Microsoft Edge", "Chromium", "Brave Browser")
_ON_WINDOWS = ("Microsoft/Edge/Application/msedge.exe", "Google/Chrome/Application/chrome.exe")
_QUIET = (
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-mock-keychain",  # or macOS asks for a password
    "--no-pdf-header-footer",  # which would show the page's path
)
_PATIENCE_S, _GRACE_S = 120, 1
_BY_HAND = "write the report as .html, open it in any browser, and choose Print, then Save as PDF"


@cache
def environment(*packages: str) -> Environment:
    """With the templates of these packages, and then the report's own."""
    made = Environment(
        loader=ChoiceLoader([*map(PackageLoader, (*packages, "livedialog.views.report"))]),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared: tuple[Any, ...] = (*_MODULES, describe, listed, printable, zip)
    made.globals.update({each.__name__.rpartition(".")[2]: each for each in shared})
    made.globals.update(version=__version__, sounds=[playback.Sound()], named=False)
    made.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": to_builtins}
    return made


def render(page: str, **values: object) -> str:
    """A page that needs no other file: a `review`'s "session" or "glance", a `series`' "progress".

    Its player takes `sounds`. With `named`, it shows the names of folders.
    """
    return environment().get_template(f"{page}.html").render(values)


def is_pdf(path: Path) -> bool:
    return path.suffix.lower() == ".pdf"


def save_page(path: Path, html: str) -> None:
    """As a PDF or as it is, by the path's ending."""
    write_output(path, html, _write_pdf if is_pdf(path) else replace_file)


def find_browser() -> str:
    roots = filter(None, map(os.environ.get, ("ProgramFiles(x86)", "ProgramFiles", "LocalAppData")))
    places = [
        *_COMMANDS,
        *(f"/Applications/{name}.app/Contents/MacOS/{name}" for name in _ON_MACOS),
        *(str(Path(root, program)) for root in roots for program in _ON_WINDOWS),
    ]
    for browser in filter(None, map(shutil.which, places)):
        return browser
    raise InputError(f"a PDF takes Chrome, Edge or Chromium, and none was found; {_BY_HAND}")


def _write_pdf(path: Path, html: str) -> None:
    """With a browser that the computer already has."""
    browser = find_browser()
    # Beside the result, since a browser that came as a snap cannot see the system's /tmp.
    with tempfile.TemporaryDirectory(dir=path.resolve().parent, ignore_cleanup_errors=True) as name:
        page, draft = Path(name, "page.html"), Path(name, "page.pdf")
        page.write_text(html, "utf-8", "replace")
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # for whom it has no sandbox
        options = [*_QUIET, *["--no-sandbox"] * is_root, f"--user-data-dir={Path(name, 'profile')}"]
        _print([browser, *options, f"--print-to-pdf={draft}", page.as_uri()], draft)
        if not _is_whole(draft):
            raise LivedialogError(f"{browser} made no PDF; {_BY_HAND}")
        draft.replace(path)


def _print(command: list[str], draft: Path) -> None:
    """Waits for the file and not for the browser, since Chrome on macOS never exits."""
    deadline, nowhere = time.monotonic() + _PATIENCE_S, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere) as browser:
        try:
            while browser.poll() is None and not _is_whole(draft) and time.monotonic() < deadline:
                time.sleep(0.05)
            with suppress(subprocess.TimeoutExpired):
                browser.wait(_GRACE_S)  # one that leaves by itself first lets go of its profile
        finally:
            browser.kill()


def _is_whole(pdf: Path) -> bool:
    with suppress(OSError):  # it is not there yet, or Windows has it locked
        return pdf.read_bytes().rstrip().endswith(b"%%EOF")
    return False

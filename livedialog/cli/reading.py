"""The commands that show what is there: report, app and presets."""

import json
import mimetypes
from pathlib import Path
from typing import TYPE_CHECKING

import click

from livedialog.cli import options
from livedialog.cli.options import PATH
from livedialog.errors import InputError
from livedialog.text import listed, printable

if TYPE_CHECKING:
    from livedialog.review.session import Review


@click.command("report")
@click.argument("sessions", nargs=-1, required=True, type=PATH)
@options.path(
    "--out",
    "FILE",
    "The .html or .pdf file to write.  [default: report.html in the session's folder; "
    "for several, comparison.html in the latest one's]",
)
@options.switch("--note", "Print a short note for the record, and write no page.")
@options.switch("--for-client", "Leave out grades, advice, markers, tags and research details.")
@options.switch("--embed-audio", "Put the recording into the page.")
@options.switch("--no-audio", "Leave listening out of the page altogether.")
@options.switch("--show-names", "Name the sessions' folders, or a batch's recordings.")
@options.as_json
def report(
    sessions: tuple[Path, ...], out: Path | None, note: bool, as_json: bool, **wishes: bool
) -> None:
    """Write a session's report as one page, or show progress over several.

    SESSIONS are session folders, in any order if they have dates, or the output folder of analyze.
    The page is safe to send: it holds no sound, and no name of a file or folder.
    """
    from livedialog.inputs.discovery import INDEX
    from livedialog.review.courses import Series
    from livedialog.review.session import Review
    from livedialog.views.report import batch_page, headlines, pages, progress

    for_client, embeds, named = wishes["for_client"], wishes["embed_audio"], wishes["show_names"]
    is_batch = len(sessions) == 1 and (sessions[0] / INDEX).is_file()
    listen = not (wishes["no_audio"] or (out and pages.is_pdf(out)))
    if is_batch and (note or for_client):
        raise InputError("--note and --for-client are for session folders, not for a batch")
    if note and out:
        raise InputError("--note prints a text, and takes no --out")
    if embeds and (note or is_batch or len(sessions) > 1 or not listen):
        raise InputError("--embed-audio is for the HTML page of one session, without --no-audio")
    if note:
        if sessions[1:]:
            text = progress.note(Series(sessions, for_client))
        else:
            text = headlines.note(Review.of(sessions[0], for_client))
        return click.echo(json.dumps({"note": text}) if as_json else text)
    prefix = "client-" * for_client  # so that neither form replaces the other
    entries: dict[str, object] = {"contains_audio": embeds}
    if is_batch:
        path = _target(out, sessions[0], "report.html")
        html = batch_page.render(sessions[0], listen, named)
        remark = "" if named else "It numbers the recordings as the rows of sessions.csv."
    elif len(sessions) == 1:
        review = Review.of(sessions[0], for_client)
        path = _target(out, sessions[0], f"{prefix}report.html")
        html, remark = _session_page(review, path, listen, embeds, named)
    else:
        series = Series(sessions, for_client)
        entries["sessions"] = folders = [str(each.stored.path) for each in series.sessions]
        path = _target(out, Path(folders[-1]), f"{prefix}comparison.html")
        order = ", ".join(f"{number} is {folder}" for number, folder in enumerate(folders, 1))
        html = pages.render("progress", series=series, named=named)
        remark = f"It numbers the sessions: {order}."
    pages.save_page(path, html)
    wrote = f"Wrote {path}{'' if pages.is_pdf(path) else '; open it in a browser'}."
    lines = "\n".join(printable(line) for line in (wrote, remark) if line)
    return click.echo(json.dumps({"path": str(path), **entries}) if as_json else lines)


def _target(out: Path | None, folder: Path, name: str) -> Path:
    """Where the page goes. Only an earlier report may be there."""
    from livedialog.store.transactions import is_report

    path = out or folder
    if path.is_dir():
        path /= name
    kind = mimetypes.MimeTypes().guess_type(f"page{path.suffix}")[0]
    if kind not in (None, "text/html", "application/pdf") or path.suffix in (".docx", ".odt"):
        raise InputError(f"a report is .html or .pdf, not {path.suffix}; for text, use --note")
    if path.exists() and not (path.is_file() and is_report(path)):
        raise InputError(f"{path} exists and is not a livedialog report; give --out a new name")
    return path


def _session_page(
    review: "Review", path: Path, listen: bool, embeds: bool, named: bool
) -> tuple[str, str]:
    """The page, and a remark on how to listen to it."""
    from livedialog.views.report import pages, playback

    stored, remark, is_beside = review.stored, "", False
    if embeds:
        click.echo("Preparing the sound, which takes a while for a long session...", err=True)
        sound = playback.embedded(stored, review.end)
        remark = "It contains the recording: whoever has it can hear it."
    elif not (sound := playback.sound_of(stored) if listen else playback.Sound()):
        if sound.why and stored.metadata["sample_rate"]:
            remark = f"It has nothing to listen to: {sound.why}."
    elif is_beside := bool(stored.audio and path.parent.resolve() == stored.path.resolve()):
        pages.save_page(path.with_name(playback.SIDECAR), playback.sidecar(sound))
        remark = "It holds no sound, and plays the stored audio while it stays in this folder."
    else:
        files = listed([str(file.path) for file in playback.Media(stored).files])
        remark = f"It holds no sound. To listen, choose this when the page asks: {files}"
    html = pages.render("session", review=review, sounds=[sound], sidecar=is_beside, named=named)
    return html, remark


@click.command("app")
@options.value(
    "--library",
    "DIR",
    "The folder of clients and sessions.  [default: in your data directory]",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: a free one]")
@options.switch("--no-browser", "Only print the address.")
@options.switch("--shortcut", "Put an icon that starts it on the desktop.")
def app(library: Path | None, port: int, no_browser: bool, shortcut: bool) -> None:
    """Record, check and follow clients' sessions, in the browser."""
    from livedialog.app import serve
    from livedialog.app.shortcut import install

    if shortcut:
        install([f"--library={library}"] * bool(library) + [f"--port={port}"] * bool(port))
    else:
        serve(library, port, not no_browser)


@click.command("presets")
@click.argument("name", required=False)
def presets(name: str | None) -> None:
    """List the presets, or print one to edit.

    Save it with `livedialog presets NAME > goals.toml`, change it, and use --config goals.toml.
    """
    from livedialog.session.config import preset_names, preset_text

    if name:
        click.echo(preset_text(name), nl=False)
        return
    for each in preset_names():
        click.echo(f"{each:14}{preset_text(each).splitlines()[0].removeprefix('# ')}")

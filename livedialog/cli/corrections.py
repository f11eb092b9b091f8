"""The commands that correct a session: edit, and export for other tools."""

import json
from pathlib import Path
from typing import Any

import click

from livedialog.cli import options
from livedialog.cli.options import PATH, say, warn
from livedialog.errors import InputError
from livedialog.text import listed, shell_command


def _spans(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[Any]:
    """Each one's start and end, after a name if the option takes one."""
    spans, is_named = [], "=" in str(param.metavar)
    for value in values:
        name, _, span = value.rpartition("=")
        start, _, end = span.replace("–", "-").partition("-")
        if not (start.strip() and end.strip() and bool(name) == is_named):
            raise click.BadParameter(f"write it as {param.metavar}, with times such as 90 or 1:30")
        times = [options.seconds(ctx, param, each) for each in (start, end)]
        spans.append([name.strip(), *times] if is_named else times)
    return spans


def _repeatable(flag: str, metavar: str, callback: Any, help: str) -> options.Command:
    return click.option(flag, multiple=True, callback=callback, metavar=metavar, help=help)


@click.command("edit")
@click.argument("session", type=PATH)
@_repeatable("--assign", "NAME=START-END", _spans, "The speech in that span is NAME's; repeatable.")
@click.option(
    "--by-voice",
    is_flag=True,
    help="With one microphone: label the rest again, by the voices in all that was assigned.",
)
@_repeatable("--exclude", "START-END", _spans, "Leave that span out of every figure; repeatable.")
@options.path("--labels", "FILE", "Take labels that were exported and corrected.")
@options.names
@_repeatable("--rename", "OLD=NEW", options.pairs, "Rename one speaker; twice, it can swap two.")
@options.details
@options.phases
@_repeatable("--note", "N=TEXT", options.pairs, "The note of marker number N; repeatable.")
@click.option("--undo", is_flag=True, help="Take back the last edit.")
def edit(session: Path, undo: bool, note: dict[str, str], **asked: Any) -> None:
    """Correct a session's labels, names, date, tags, phases or notes.

    SESSION is a session folder. Its figures follow, and the machine's labels are kept.
    """
    from livedialog.session import editing

    if not all(map(str.isdecimal, note)):
        raise InputError('--note takes a marker\'s number, as in --note "2=new toy"')
    asked["notes"] = {int(number): text for number, text in note.items()}
    changes = {key: value for key, value in asked.items() if value}
    if undo and changes:
        raise InputError("--undo takes back the last edit, and goes with no other change")
    if not (undo or changes):
        raise InputError("say what to change, such as --assign, --exclude, --rename or --undo")
    edited = editing.undo(session) if undo else editing.edit(session, **changes)
    done = "Took back the last edit of" if undo else "Changed"
    say(f"{done} {session}; its speakers are {listed(edited.summary.names)}.")
    if edited.reports:
        removed = listed([report.name for report in edited.reports])
        again = shell_command(["livedialog", "report", str(session)])
        say(f"Removed {removed}, now out of date. For a new report: {again}")


@click.command("export")
@click.argument("session", type=PATH)
@click.option(
    "--format",
    "form",
    type=click.Choice(["textgrid", "eaf", "rttm", "audacity"], case_sensitive=False),
    help="For Praat, ELAN, diarization tools or Audacity.  [default: from --out's ending]",
)
@options.path(
    "--out", "PATH", "A new file, or a folder to put it in.  [default: in the session folder]"
)
@options.as_json
def export(session: Path, form: str | None, out: Path | None, as_json: bool) -> None:
    """Write a session's labels for Praat, ELAN or Audacity.

    Correct who spoke when there, then take it back with edit --labels. SESSION is a session
    folder, or the output folder of analyze, which gives a file for each recording.
    """
    from livedialog.formats.timing_files import ENDINGS, choose_format
    from livedialog.inputs.discovery import INDEX

    if (session / INDEX).is_file():
        endings = map(str.lower, ENDINGS.values())
        if out and not out.is_dir() and (out.exists() or out.suffix.lower() in endings):
            raise InputError(f"{session} holds many sessions; give --out a folder for their files")
        form = choose_format(form, None)
        return _export_batch(session, form, ENDINGS[form], out, as_json)
    form, path = choose_format(form, out), out or session
    if path.is_dir():
        path /= session.resolve().name + ENDINGS[form]
    _export(session, form, path)
    if as_json:
        return click.echo(json.dumps({"path": str(path), "format": form}))
    back = shell_command(["livedialog", "edit", str(session), "--labels", str(path)])
    return say(f"Wrote {path}", f"After correcting it: {back}")


def _export_batch(batch: Path, form: str, ending: str, out: Path | None, as_json: bool) -> None:
    """One damaged session stops no other, and a file that exists is kept."""
    from livedialog.store.reader import is_session_folder

    if not (sessions := sorted(filter(is_session_folder, batch.iterdir()))):
        raise InputError(f"{batch} holds no sessions; run analyze again")
    written, kept, failed = [], [], []
    for session in sessions:
        if (path := (out or session) / (session.name + ending)).exists():
            kept.append(str(path))
            continue
        try:
            _export(session, form, path)
            written.append(str(path))
        except InputError as error:
            failed.append(str(error))
            warn(str(error))
    if as_json:
        click.echo(json.dumps({"paths": written, "format": form, "kept": kept, "failed": failed}))
    elif written:
        say(f"Wrote {len(written)} of {len(sessions)} files to {out or f'the folders in {batch}'}")
        if out and form != "audacity":  # analyze passes over a folder's .txt files
            again = ["livedialog", "analyze", str(out), "--out", f"{batch}-corrected"]
            say(f"After correcting them: {shell_command(again)}")
    if kept:
        raise InputError(
            f"{len(kept)} of the files, such as {kept[0]}, exist and may hold corrections, so they "
            "were kept; for new ones, give --out a new folder"
        )
    if failed:
        raise InputError(f"{len(failed)} of the {len(sessions)} sessions could not be exported")


def _export(session: Path, form: str, path: Path) -> None:
    from livedialog.formats.timing_files import exported_text
    from livedialog.inputs.opening import media_origins
    from livedialog.store.layout import write_output
    from livedialog.store.reader import read_session

    stored = read_session(session)
    if path.exists():
        raise InputError(f"{path} exists and may hold corrections; give --out a new name")
    write_output(path, exported_text(stored.timings(), form, media_origins(stored), path.parent))

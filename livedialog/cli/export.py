"""livedialog export"""

import json
import shlex
from pathlib import Path

import click

from livedialog.cli import options
from livedialog.errors import InputError
from livedialog.text import printable


@click.command("export")
@click.argument("session", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["textgrid", "eaf", "rttm", "audacity"], case_sensitive=False),
    help="For Praat, ELAN, diarization tools or Audacity.  [default: from --out's ending]",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="A new file, or a folder to put it in.  [default: in the session folder]",
)
@options.as_json
def command(session: Path, form: str | None, out: Path | None, as_json: bool) -> None:
    """Write a session's labels for Praat, ELAN or Audacity.

    Correct who spoke when there, then replay the corrected file. SESSION is a session folder.
    """
    from livedialog.cli.output import open_session, write_output
    from livedialog.formats.export import ENDINGS, choose_format, exported_text
    from livedialog.frames import to_seconds
    from livedialog.settings import Settings

    form = choose_format(form, out)
    stored = open_session(session)
    timings = stored.timings()
    path = out or session
    if path.is_dir():
        path /= timings.name + ENDINGS[form]
    if path.exists():
        raise InputError(f"{path} exists and may hold corrections; give --out a new name")
    write_output(path, exported_text(timings, form, stored.audio))
    if as_json:
        click.echo(json.dumps({"path": str(path), "format": form}))
        return
    replay = ["livedialog", "replay", str(path), "--speed", "max"]
    if stored.start:
        replay += ["--start", f"{to_seconds(stored.start):.2f}"]
    click.echo(printable(f"Wrote {path}"))
    click.echo(printable(f"After correcting it: {shlex.join(replay)}"))
    defaults = vars(Settings())
    own = [
        f"{name} = {value:g}"
        for name, value in stored.settings.items()
        if isinstance(value, int | float) and value != defaults.get(name, value)
    ]
    if own:
        click.echo(f"For the same measures, keep the session's settings: {', '.join(own)}")

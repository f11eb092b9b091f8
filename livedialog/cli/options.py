"""What the commands share, so that an option has one name and one meaning."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from livedialog.errors import InputError
from livedialog.text import printable

if TYPE_CHECKING:
    from livedialog.inputs.recording import Selection
    from livedialog.turns.timings import Phase

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
PATH = click.Path(path_type=Path)


def say(*lines: str, err: bool = False) -> None:
    for line in lines:
        click.echo(printable(line), err=err)


def warn(*lines: str) -> None:
    say(*lines, err=True)


def value(flag: str, metavar: str, help: str, *name: str, **more: Any) -> Decorator:
    """An option that takes a value. `name` is the parameter's, if that is not the flag's."""
    return click.option(flag, *name, metavar=metavar, help=help, **more)


def switch(flag: str, help: str, *name: str) -> Decorator:
    return click.option(flag, *name, is_flag=True, help=help)


def together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


def seconds(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    from livedialog.formats.tiers import parse_time

    try:
        return parse_time(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


def pairs(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise click.BadParameter(f"write it as {param.metavar}")
    return {key.strip(): rest.strip() for key, rest in (text.split("=", 1) for text in texts)}


def comma_list(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, ...]:
    return () if text is None else tuple(part.strip() for part in text.split(","))


def _channel_list(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, ...]:
    parts = comma_list(ctx, param, text)
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise click.BadParameter("give channel numbers from 1, as in 1,2")
    return tuple(map(int, parts))


path = partial(value, type=PATH)
several = partial(value, callback=comma_list)
time = partial(value, callback=seconds)

as_json = switch("--json", "Print JSON on standard output, and nothing else there.", "as_json")
config = path("--config", "FILE", "Settings file.  [default: config.toml, if there is one here]")
models = value(
    "--model",
    "NAME_OR_FILE",
    "A model to run; repeat for several.  [default: conflict, setting, style]",
    "models",
    multiple=True,
)
preset = value("--preset", "NAME", "A job's goals: coaching, parent-child, mediation, voice-agent.")
phases = path("--phases", "FILE", "A table of named phases, with the columns name,start,end.")
names = several("--names", "A,B", "The speakers' names, in channel order.")
channels = value("--channels", "1,2", "The channels to use of a file.", callback=_channel_list)
speakers = several("--speakers", "X[,Y]", "Whom to use of a timing file, or one against the rest.")
session_out = path(
    "--out", "FOLDER", "A new or empty session folder.  [default: a dated one under recordings/]"
)
record = click.option(
    "--record/--no-record", default=None, help="Store the audio in the session folder, or do not."
)
offset_ms = value(
    "--offset-ms", "MS", "How late the second speaker's audio is; negative if early.", type=float
)
start = time("--start", "TIME", "Where to start in the recording, in seconds or M:SS.", "start_s")
end = time("--end", "TIME", "Where to stop.", "end_s")
details = together(
    value("--date", "YYYY-MM-DD", "When the session was recorded."),
    value(
        "--tag",
        "NAME=VALUE",
        "A free tag, such as condition=baseline; repeatable.",
        "tags",
        multiple=True,
        callback=pairs,
    ),
)
lab = together(
    switch("--light", "With --json, add the quick speaking light."),
    switch("--lsl", "Publish speech, scores and markers on Lab Streaming Layer."),
    value("--lsl-markers", "NAME", "Also take markers from this LSL stream.", default=""),
)
analysis = together(names, preset, models, config, as_json)
selection = together(start, end, channels, speakers, offset_ms)


def selection_from(flags: dict[str, Any]) -> "Selection":
    """Takes the options that choose a part of the input out of `flags`."""
    from livedialog.inputs.recording import Selection

    chosen = {field.name: flags.pop(field.name, None) for field in fields(Selection)}
    return Selection(**given(**chosen))


def phases_in(table: Path | None) -> tuple["Phase", ...]:
    from livedialog.formats.user_tables import as_phases

    return as_phases(table) if table else ()


def given(**flags: object) -> dict[str, Any]:
    """The flags that the user gave, to override the settings with."""
    return {name: flag for name, flag in flags.items() if flag is not None and flag != ()}

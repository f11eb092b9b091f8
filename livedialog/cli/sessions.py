"""The commands that run one session: monitor, replay and demo."""

import math
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from livedialog.cli import options

if TYPE_CHECKING:
    from livedialog.session.start import Storage
    from livedialog.views.terminal import Terminal

_SETTINGS = ("names", "preset", "models")  # the options that override a setting of that name


def _outputs(flags: dict[str, Any], parent: str, audio: bool) -> tuple["Storage", "Terminal"]:
    """Where a session's results go."""
    from livedialog.session.start import Storage
    from livedialog.store.details import Details
    from livedialog.store.layout import folder_maker
    from livedialog.views.terminal import Terminal

    if flags["light"] and not flags["as_json"]:
        raise click.UsageError("--light is a part of the JSON Lines: add --json")
    terminal = Terminal(flags["as_json"], flags["light"], audio)
    if flags["lsl"] or flags["lsl_markers"]:
        from livedialog.session.lsl import LslSink

        terminal.sinks.append(LslSink(flags["lsl_markers"]))
    make_folder = folder_maker(flags["out"], Path(parent))
    return Storage(make_folder, audio, Details.checked(flags["date"], flags["tags"])), terminal


@click.command("monitor")
@click.option(
    "--mic",
    "microphones",
    multiple=True,
    metavar="X",
    help="An index or part of a name; X:1 picks a channel, and system is the far end of an "
    "online call. Give one for each person, or one for two people.",
)
@click.option(
    "--duration",
    callback=options.seconds,
    metavar="TIME",
    help="Stop after this long, in seconds or M:SS.",
)
@click.option(
    "--enrol/--no-enrol",
    default=True,
    help="With one microphone, first hear each person alone.  [default: in a terminal]",
)
@options.record
@options.offset_ms
@options.session_out
@options.analysis
@click.option(
    "--phases",
    callback=options.comma_list,
    metavar="A,B,...",
    help="The names of the session's phases; the key n starts the next one.",
)
@options.details
@options.lab
def monitor(duration: float | None, enrol: bool, config: Path | None, **flags: Any) -> None:
    """Monitor a live conversation with a microphone each or one for two people."""
    from livedialog.cli import devices
    from livedialog.session import start
    from livedialog.session.config import configure, set_up

    if duration == 0:
        raise click.BadParameter("give a time above 0", param_hint="--duration")
    given = {name: flags[name] for name in (*_SETTINGS, "microphones", "record", "phases")}
    settings = configure(config, options.given(mic_offset_ms=flags["offset_ms"], **given))
    storage, terminal = _outputs(flags, settings.sessions_folder, settings.record)
    setup = set_up(settings)
    microphones = tuple(settings.microphones or devices.choose_microphones())
    asks = enrol and devices.can_ask() and devices.is_one_microphone(microphones)
    names = devices.ask_names() if asks and not settings.names else settings.names
    setup = replace(setup, settings=replace(settings, microphones=microphones, names=names))
    unwatched_s = start.FOR_EVENTS if terminal.as_json or terminal.sinks else start.FOR_FOLDER
    period_s = start.FOR_LIGHTS if terminal.is_watched else unwatched_s
    with ExitStack() as stack:
        with devices.enrolment() if asks else nullcontext() as guide:
            opening = start.monitoring(setup, storage, duration, period_s, guide)
            session = stack.enter_context(opening)
        terminal.present(session)


def _speed(ctx: click.Context, param: click.Parameter, value: str | None) -> float | None:
    if value is None:
        return None
    with suppress(ValueError):
        if (speed := float(value.lower().replace("max", "inf"))) > 0:
            return speed
    raise click.BadParameter("give a number above 0, or max")


def _voices(
    ctx: click.Context, param: click.Parameter, values: tuple[str, ...]
) -> dict[str, float]:
    pairs = options.pairs(ctx, param, values).items()
    return {name: options.seconds(ctx, param, time) or 0 for name, time in pairs}


def _show_progress(done: float) -> None:
    click.echo(f"\rTelling the voices apart: {done:.0%}", nl=done == 1, err=True)


_replay_options = options.together(
    click.option(
        "--speed",
        callback=_speed,
        metavar="N|max",
        help="Times real time.  [default: 1; max for piped audio, which sets its own pace]",
    ),
    options.session_out,
    options.analysis,
    options.selection,
    options.phases,
    options.details,
    options.record,
    options.lab,
)


@click.command("replay")
@click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
@_replay_options
@click.option("--recording", default="", metavar="ID", help="Which one, of several in a file.")
@click.option(
    "--voice",
    "voices",
    multiple=True,
    callback=_voices,
    metavar="NAME=TIME",
    help="With one channel: a moment in which this person speaks. Else the first name is whoever "
    "speaks first, or with --preset parent-child the adult.",
)
@click.option("--rate", type=int, metavar="HZ", help="Of piped audio; required for it.")
@click.option(
    "--format", "sample_format", default="s16le", help="Of piped audio.  [default: s16le]"
)
@click.option("--pcm-channels", default=2, metavar="N", help="Of piped audio.  [default: 2]")
def replay(inputs: tuple[Path, ...], config: Path | None, **flags: Any) -> None:
    """Replay a recording on the dashboard.

    INPUTS are an audio file with a channel a person or with two people on one, a file a person, a
    timing file (RTTM, TextGrid, eaf, CHAT, WebVTT, Audacity labels) with or without its audio, a
    Zoom recording's folder, a session folder, or - for raw PCM on standard input.
    """
    from livedialog.inputs.opening import open_pipe, open_recording
    from livedialog.session.config import configure, set_up
    from livedialog.session.start import replaying

    selection = options.selection_from(flags)
    if inputs == (Path("-"),):
        source = open_pipe(flags["rate"], flags["pcm_channels"], flags["sample_format"], selection)
    else:
        source = open_recording(inputs, selection, flags["recording"])
    settings = configure(config, options.given(**{name: flags[name] for name in _SETTINGS}), source)
    storage, terminal = _outputs(flags, settings.sessions_folder, bool(flags["record"]))
    pace, watched = flags["speed"] or (1 if source.has_file else math.inf), terminal.is_watched
    setup = replace(set_up(settings), phases=options.phases_in(flags["phases"]))
    voices, progress = flags["voices"], _show_progress if watched else None
    with replaying(source, selection, setup, storage, pace, watched, voices, progress) as session:
        terminal.present(session)


@click.command("demo")
@_replay_options
def demo(**arguments: Any) -> None:
    """Replay a synthetic conversation; needs no microphone."""
    # A wheel holds the recording inside the package, and a checkout beside it.
    inside, beside = (each / "recordings" / "demo.ogg" for each in Path(__file__).parents[1:3])
    inputs = (inside if inside.is_file() else beside,)
    click.get_current_context().invoke(replay, inputs=inputs, voices={}, **arguments)

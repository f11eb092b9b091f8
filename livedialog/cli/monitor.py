"""livedialog monitor"""

from pathlib import Path

import click

from livedialog.cli import options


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
def command(
    microphones: tuple[str, ...],
    duration: float | None,
    record: bool | None,
    offset_ms: float | None,
    out: Path | None,
    names: tuple[str, ...],
    preset: str | None,
    models: tuple[str, ...],
    phases: tuple[str, ...],
    date: str | None,
    tags: dict[str, str],
    config: Path | None,
    as_json: bool,
) -> None:
    """Monitor a live conversation with a microphone for each person."""
    from livedialog.audio.capture.live import LiveInput
    from livedialog.cli.devices import choose_microphones
    from livedialog.session.assembly import Storage, monitoring
    from livedialog.session.config import configure, set_up
    from livedialog.session.details import Details
    from livedialog.session.folder.layout import folder_maker
    from livedialog.views.present import present, shows_dashboard

    if duration == 0:
        raise click.BadParameter("give a time above 0", param_hint="--duration")
    flags = options.given(
        microphones=microphones,
        record=record,
        mic_offset_ms=offset_ms,
        names=names,
        preset=preset,
        models=models,
        phases=phases,
    )
    settings = configure(config, flags)
    make_folder = folder_maker(out, Path(settings.sessions_folder))
    storage = Storage(make_folder, settings.record, Details.checked(date, tags))
    setup, watched = set_up(settings), shows_dashboard(as_json)
    chosen = settings.microphones or choose_microphones()
    with LiveInput(chosen, settings.sample_rate, settings.mic_offset_ms, watched) as live:
        present(monitoring(live, setup, storage, duration), as_json, live.reminder)

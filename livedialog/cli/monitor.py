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
    help="An index or part of a name; X:1 picks a channel. Give one for each person.",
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
def command(
    microphones: tuple[str, ...],
    duration: float | None,
    record: bool | None,
    offset_ms: float | None,
    out: Path | None,
    names: tuple[str, ...],
    models: tuple[str, ...],
    config: Path | None,
    as_json: bool,
) -> None:
    """Monitor a live conversation with a microphone for each person."""
    from livedialog.audio.capture.live import LiveInput
    from livedialog.cli.devices import choose_microphones
    from livedialog.session.assembly import monitoring
    from livedialog.session.config import configure, set_up
    from livedialog.session.folder.layout import folder_maker
    from livedialog.views.present import present, shows_dashboard

    if duration == 0:
        raise click.BadParameter("give a time above 0", param_hint="--duration")
    flags = options.given(
        microphones=microphones, record=record, mic_offset_ms=offset_ms, names=names, models=models
    )
    settings = configure(config, flags)
    make_folder = folder_maker(out, Path(settings.sessions_folder))
    setup, watched = set_up(settings), shows_dashboard(as_json)
    chosen = settings.microphones or choose_microphones()
    with LiveInput(chosen, settings.sample_rate, settings.mic_offset_ms, watched) as live:
        present(monitoring(live, setup, make_folder, duration), as_json)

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
    help="An index or part of a name; X:1 picks a channel. Give two, or one stereo device.",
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
    """Monitor a live conversation on two microphones."""
    from livedialog.audio.capture.live import LiveInput
    from livedialog.cli.devices import choose_microphones
    from livedialog.engine.pipeline import Pipeline
    from livedialog.session.config import configure, load_models
    from livedialog.session.controls import Controls, stopping_on_signals
    from livedialog.session.feeds import MicrophoneFeed
    from livedialog.session.folder.layout import folder_maker
    from livedialog.session.folder.log import SessionLog, Urgency
    from livedialog.session.run import Session
    from livedialog.views.present import present, shows_dashboard

    if duration == 0:
        raise click.BadParameter("give a time above 0", param_hint="--duration")
    flags = options.given(
        microphones=microphones, record=record, mic_offset_ms=offset_ms, names=names, models=models
    )
    settings = configure(config, flags)
    make_folder = folder_maker(out, Path(settings.sessions_folder))
    pipeline = Pipeline(settings.names, load_models(settings), settings, settings.sample_rate)
    chosen = settings.microphones or choose_microphones()
    controls = Controls()
    with (
        LiveInput(
            chosen, settings.sample_rate, settings.mic_offset_ms, watched=shows_dashboard(as_json)
        ) as live,
        stopping_on_signals(controls),
    ):
        feed, folder = MicrophoneFeed(live, duration), make_folder()
        name = folder.path.resolve().name
        log = SessionLog(folder, pipeline, name, feed.details, settings.record, Urgency.MICROPHONES)
        present(Session(feed, pipeline, log, controls), as_json)

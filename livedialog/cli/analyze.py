"""livedialog analyze"""

import json
import sys
from pathlib import Path
from typing import Any

import click

from livedialog.cli import options
from livedialog.text import printable

_PROBLEMS_SHOWN = 10


@click.command("analyze")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Gets a folder a recording, and sessions.csv.  [default: recordings/analysis]",
)
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Processes.  [default: all cores]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option("--fail-on-alert", is_flag=True, help="Exit with status 1 if any alert is raised.")
@options.analysis
@options.selection
def command(
    paths: tuple[Path, ...],
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    fail_on_alert: bool,
    names: tuple[str, ...],
    preset: str | None,
    models: tuple[str, ...],
    config: Path | None,
    as_json: bool,
    **selected: Any,
) -> int:
    """Analyse many recordings, without the dashboard.

    PATHS are audio files, timing files, session folders, or folders to search for those. Run it
    again to resume: finished recordings are skipped unless they or the settings have changed.
    """
    from livedialog.errors import InputError
    from livedialog.session.batch.jobs import BatchOptions, Outcome
    from livedialog.session.batch.plan import TABLE, assign_folders, find_jobs, release
    from livedialog.session.batch.table import session_row, table_text
    from livedialog.session.batch.workers import cores, outcomes, workers
    from livedialog.session.folder.layout import replace_file
    from livedialog.session.recording import Selection

    selection = Selection(**options.given(**selected))
    batch = BatchOptions.checked(
        selection, config, options.given(names=names, preset=preset, models=models)
    )
    out = out or batch.default_out
    found = find_jobs(paths, selection, out)
    results: dict[int, Outcome] = {}
    with workers(min(jobs or cores(), len(found)), scheduler) as executor:
        folder, planned = assign_folders(found, out)
        finishing = outcomes(planned, batch, executor)
        hidden = not sys.stderr.isatty()
        with click.progressbar(
            finishing, len(found), "Analysing", hidden=hidden, show_pos=True, file=sys.stderr
        ) as progress:
            results.update(progress)
    if len(found) == 1 and results[0].bad_input and release(folder):
        raise InputError(results[0].error)

    rows = [session_row(job, results[index]) for index, job in enumerate(planned)]
    replace_file(out / TABLE, table_text(rows))
    failures = [f"{row['recording']}: {row['error']}" for row in rows if row["error"]]
    alerts = [
        f"{job.folder.name}: {line}"
        for index, job in enumerate(planned)
        for line in _alert_lines(results[index].summary)
    ]
    for problem in (*failures[:_PROBLEMS_SHOWN], *alerts[:_PROBLEMS_SHOWN]):
        click.echo(printable(problem), err=True)
    if as_json:
        click.echo(json.dumps({"table": str(out / TABLE), "sessions": rows}))
    else:
        reused = sum(outcome.reused for outcome in results.values())
        done = len(rows) - len(failures) - reused
        counts = f"{done} analysed, {reused} unchanged, {len(failures)} failed"
        click.echo(printable(f"{counts}. Results: {out / TABLE}"))
    return int(bool(failures or (fail_on_alert and alerts)))


def _alert_lines(summary: dict[str, Any] | None) -> list[str]:
    from livedialog.views.wording import failure_lines

    return failure_lines(summary) if summary else []

"""The commands on many recordings: analyze and agree."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from livedialog.cli import options
from livedialog.cli.options import PATH, say, warn
from livedialog.errors import InputError

_COLUMNS = ("recording", "speaker", "measure", "value", "first", "second", "difference")


@click.command("analyze")
@click.argument("paths", nargs=-1, required=True, type=PATH)
@options.path("--out", "FOLDER", "For the sessions and tables.  [default: recordings/analysis]")
@options.value("--jobs", "N", "Processes.  [default: all cores]", type=click.IntRange(1))
@options.value("--scheduler", "ADDRESS", "Run on this Dask cluster instead.")
@options.switch("--fail-on-alert", "Exit with status 1 on a missed goal or an alert.", "gating")
@options.path(
    "--baseline", "PATH", "An earlier --out or batch.json. Exit with 1 on a clear regression."
)
@options.path("--junit", "FILE", "Write the verdicts as JUnit XML.")
@options.analysis
@options.selection
@options.phases
@options.details
def analyze(
    paths: tuple[Path, ...],
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    gating: bool,
    baseline: Path | None,
    junit: Path | None,
    config: Path | None,
    phases: Path | None,
    date: str | None,
    tags: dict[str, str],
    as_json: bool,
    **flags: Any,
) -> int:
    """Analyse many recordings, without the dashboard.

    PATHS are audio files, timing files, session folders, folders to search for those, or
    manifests: CSV tables with a `path` column. Run it again to resume: finished recordings are
    skipped unless they or the settings have changed, and edits are kept.
    """
    from livedialog.batch import out_folder, pooling, running
    from livedialog.batch.jobs import Job, find_jobs
    from livedialog.store.details import Details
    from livedialog.store.layout import write_output
    from livedialog.views import gate

    if junit:  # or a run that is refused would leave CI the passes of the one before
        _check_ours(junit, "<testsuite", "JUnit XML")
        junit.unlink(missing_ok=True)
    details = Details.checked(date, tags)
    asked = Job(options.selection_from(flags), options.phases_in(phases), details)
    shared = running.Options(config, options.given(**flags)).checked()
    out = out or Path(shared.settings().sessions_folder) / "analysis"
    out_folder.refuse_inside(out, paths)
    found, skipped = find_jobs(paths, asked)
    warn(*gate.skipped_lines(skipped))
    if gating and not gate.can_fail(shared.rules(found)):
        raise InputError(
            "--fail-on-alert has no rule to check, so it could never fail; "
            "give --preset voice-agent, or a --config with goals or alerts"
        )
    earlier = pooling.read_baseline(baseline, out, len(found)) if baseline else None
    hidden = not sys.stderr.isatty()
    with click.progressbar(
        length=len(found), label="Analysing", hidden=hidden, show_pos=True, file=sys.stderr
    ) as bar:
        batch = running.run_batch(found, shared, out, jobs, bar.update, scheduler, earlier)
    if junit:
        write_output(junit, gate.junit_text(batch, gating))
    verdict = gate.Verdict(batch, gating)
    warn(*verdict.problem_lines(), *gate.kept_lines(batch))
    if as_json:
        printed = {
            "table": str(out / out_folder.SESSIONS),
            "sessions": batch.sessions(),
            "pooled": [figure.row() for figure in batch.record.watched],
            **({"gate": {"passed": verdict.passed, "failures": verdict.broken}} if gating else {}),
            "skipped": {str(path): why for path, why in skipped.items()},
            "left_over": [*map(str, batch.left_over)],
        }
        click.echo(json.dumps(printed))
    else:
        say(*verdict.closing_lines(out))
    return int(not verdict.passed)


def _check_ours(path: Path, sign: str, kind: str) -> None:
    """Only what an earlier run wrote may be replaced."""
    from livedialog.formats.text_files import read_opening

    if path.is_dir() or (path.exists() and path.stat().st_size and sign not in read_opening(path)):
        raise InputError(f"{path} exists and is not {kind}; give a new name")


@click.command("agree")
@click.argument("first", type=PATH)
@click.argument("second", type=PATH)
@options.time("--collar", "SECONDS", "Leave out this much on each side of FIRST's boundaries.")
@options.switch(
    "--bridge-pauses", "Close pauses under min_pause_ms first, as when only one marks each word."
)
@options.path("--out", "FILE", "A CSV table with every figure of every recording.")
@options.together(options.start, options.end, options.config, options.as_json)
def agree(
    first: Path,
    second: Path,
    collar: float | None,
    bridge_pauses: bool,
    out: Path | None,
    config: Path | None,
    as_json: bool,
    **selected: Any,
) -> int:
    """Measure how far two labellings agree.

    FIRST is the reference. Each is a timing file, a session folder or audio to label, or many of
    these as analyze takes them, which are paired by name.
    """
    from livedialog.batch.jobs import Job
    from livedialog.batch.reliability import compare_labels, pair_up
    from livedialog.batch.tidy import Table
    from livedialog.frames import to_frames
    from livedialog.session.config import configure
    from livedialog.store.layout import write_output
    from livedialog.views import agreement_lines, gate, wording

    if out:
        _check_ours(out, ",".join(_COLUMNS), "a table of agreement")
    settings, compared, failed = configure(config, {}), {}, {}
    pairs, unpaired, skipped = pair_up(first, second, Job(options.selection_from(selected)))
    for name, jobs in pairs.items():
        try:
            compared[name] = compare_labels(jobs, settings, to_frames(collar or 0), bridge_pauses)
        except InputError as error:
            failed[name] = str(error)
    if not compared:
        raise InputError(next(iter(failed.values())))
    warn(*gate.skipped_lines(skipped))
    warn(*(f"{name}: warning: {text}" for name in compared for text in compared[name].warnings))
    warn(*(f"{name}: {error}" for name, error in failed.items()))
    if unpaired:
        warn(f"{len(unpaired)} left out, as only one side has them: {wording.some(unpaired, 10)}")
    if out:
        write_output(out, Table.of(agreement_lines.as_rows(compared), _COLUMNS).text())
    if as_json:
        left_out = {"unpaired": unpaired, "failed": failed}
        click.echo(json.dumps(agreement_lines.as_json(compared) | left_out))
    else:
        say(*agreement_lines.as_lines(compared))
    return int(bool(failed))

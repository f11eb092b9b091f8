"""The commands on models: train, evaluate, models, roles and styles."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click
from click import IntRange

from livedialog.cli import options
from livedialog.cli.options import PATH
from livedialog.errors import InputError
from livedialog.text import printable, shell_command

_QUIET_S = 2  # without a terminal, a quick run or refusal prints no progress

_flag, _number = partial(click.option, is_flag=True), partial(click.option, type=int)

_shared = options.together(
    click.argument("data", type=PATH),
    _flag("--ordered", help="The first speaker always has the same role."),
    _flag("--per-person", help="A label describes the first speaker, not the pair."),
    _flag("--class-priors", help="Make classes with more recorded time more probable."),
    _number("--window", "window_s", metavar="S", help="The window to test on.  [default: 60]"),
    _number("--min-pause-ms", metavar="MS", help="Bridge shorter pauses.  [default: 200]"),
    _number("--components", metavar="R", help="How many durations.  [default: 4; other methods 2]"),
    _number("--seed", help="For the folds and the choice of windows.  [default: 0]"),
    options.channels,
    options.speakers,
    options.config,
    options.as_json,
)


@contextmanager
def _training_options(config: Path | None, **flags: Any) -> Iterator[dict[str, Any]]:
    """The flags over the settings that bear on training, and progress on standard error."""
    from livedialog.session.config import configure

    settings, in_terminal, last_line = configure(config, {}), sys.stderr.isatty(), time.monotonic()
    usual = {"window_s": settings.window_s, "min_pause_ms": max(settings.min_pause_ms, 200)}

    def show(stage: str, done: int, total: int) -> None:
        nonlocal last_line
        if in_terminal:
            click.echo(f"\r{stage} {done}/{total}\x1b[K", err=True, nl=False)
        elif time.monotonic() - last_line > _QUIET_S:
            click.echo(f"{stage} {done}/{total}", err=True)
            last_line = time.monotonic()

    try:
        yield usual | options.given(**flags) | {"progress": show}
    finally:
        if in_terminal:
            click.echo("\r\x1b[K", err=True, nl=False)


@click.command("train")
@options.path("--out", "FILE", "The model file: a new one.  [default: DATA's name, with .json]")
@click.option("--name", help="The model's name in logs and alerts.  [default: the file's]")
@click.option(
    "--method",
    metavar="NAME",
    help="default; paper, as written; oim, that with one quantizer; or patterns, a regression.",
)
@_shared
def train_model(
    data: Path, out: Path | None, name: str | None, as_json: bool, **flags: Any
) -> None:
    """Make a model of your own classes, and say how well it tells them apart.

    DATA is a folder with a subfolder of recordings for each class, or a CSV with the columns
    path,label and optionally group, start and end. Recordings are audio files, timing files or
    session folders.
    """
    from livedialog.models.model_files import check_destination, save_model
    from livedialog.training.classifiers import train
    from livedialog.views.models import evaluation_text

    out = out or Path(f"{data.resolve().stem}.json")
    check_destination(out)
    with _training_options(**flags) as chosen:
        trained = train(data, name or out.stem, **chosen)
    save_model(trained.model, out)
    if as_json:
        saved = {"model": str(out), "name": trained.model.name}
        click.echo(json.dumps(saved | asdict(trained.evaluation)))
    else:
        run = shell_command(["livedialog", "monitor", "--model", str(out)])
        click.echo(evaluation_text(trained.evaluation))
        click.echo("\n" + printable(f"Wrote {out}. Run it with: {run}"))


@click.command("evaluate")
@click.option(
    "--method",
    metavar="NAME",
    help="As for train, or one that the paper compares itself with: "
    "brady, joint, scp, ttim, mog1, mog2.",
)
@_shared
def evaluate_classes(data: Path, as_json: bool, **flags: Any) -> None:
    """Cross-validate: can these classes be told apart from their timing?

    DATA is as for train. A recording, and a group, is never in training and testing at once.
    """
    from livedialog.training.classifiers import evaluate
    from livedialog.views.models import evaluation_text

    with _training_options(**flags) as chosen:
        evaluation = evaluate(data, **chosen)
    click.echo(json.dumps(asdict(evaluation)) if as_json else evaluation_text(evaluation))


@click.command("models")
@click.argument("name", metavar="[NAME_OR_FILE]", required=False)
@options.as_json
def models(name: str | None, as_json: bool) -> None:
    """List the built-in models, or show one: classes, data, terms, accuracy, limits, matrices."""
    from livedialog.models.model_files import builtin_names, read_model
    from livedialog.views.models import describe, list_text, model_card_text

    if name is None:
        models = [read_model(each) for each in builtin_names()]
        click.echo(json.dumps([*map(describe, models)]) if as_json else list_text(models))
    else:
        model = read_model(name)
        click.echo(json.dumps(describe(model, True)) if as_json else model_card_text(model))


@click.command("roles")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("--model", metavar="NAME_OR_FILE", help="A model of roles.  [default: roles]")
@click.option(
    "--method",
    type=click.Choice(["default", "permutations", "against-rest"]),
    help="Ours, or one of the two from Cristani et al.  [default: default]",
)
@click.option(
    "--recording",
    "recordings",
    multiple=True,
    metavar="ID",
    help="A meeting to use from an RTTM file that holds several; repeat for more.",
)
@click.option(
    "--speakers",
    callback=options.comma_list,
    metavar="W,X,Y,Z",
    help="The speakers to use from a timing file.",
)
@options.channels
@options.names
@_flag("--train", help="Learn your own roles from a folder of meetings; needs --out.")
@options.path(
    "--table",
    "CSV",
    "For --train: each speaker's role.  [default: speakers.csv in or beside the input]",
)
@options.path("--out", "FILE", "For --train: the model file.")
@options.as_json
def roles(paths: tuple[Path, ...], train: bool, as_json: bool, **flags: Any) -> None:
    """Tell each participant's role in a meeting, and who influences whom.

    FILE is a timing file, or a recording with a channel a person. Give several meetings of one
    team for a surer answer. The built-in model knows four-person design meetings as in the AMI
    corpus: project manager (PM), marketing expert (ME), user interface designer (UI) and
    industrial designer (ID).
    """
    from livedialog.views.models import roles_text, training_text

    chosen = options.given(**flags)
    if train and (chosen.keys() - {"table"} != {"out"} or len(paths) > 1):
        raise InputError("--train takes one folder or file, --out FILE and, if needed, --table")
    if not train and chosen.keys() & {"table", "out"}:
        raise InputError("--table and --out go with --train; add it, or leave them out")
    results = _train_roles(paths[0], **chosen) if train else _find_roles(paths, **chosen)
    as_text = training_text if train else roles_text
    click.echo(json.dumps(results) if as_json else as_text(results))


def _find_roles(
    paths: tuple[Path, ...], model: str = "roles", method: str = "default", **selection: Any
) -> dict[str, Any]:
    from livedialog.models.model_files import read_model
    from livedialog.models.role_model import RoleModel, describe_team
    from livedialog.training.corpus import read_team

    if not isinstance(loaded := read_model(model), RoleModel):
        raise InputError(f"{model} is no model of roles; make one with `livedialog roles --train`")
    return describe_team(loaded, read_team(paths, **selection), method)


def _train_roles(data: Path, out: Path, table: Path | None = None) -> dict[str, Any]:
    from livedialog.models.model_files import check_destination, save_model
    from livedialog.training import corpus, labelled, role_fitting

    check_destination(out)
    screening = labelled.Screening()
    meetings = corpus.meetings_of(corpus.read_described(data, table, True, screening))
    model = role_fitting.train_roles(out.stem, meetings)
    save_model(model, out)
    results = {"model": str(out), "roles": model.classes, "accuracy": model.card.accuracy}
    return results | {"warnings": screening.warnings()}


@click.command("styles", context_settings={"show_default": True})
@click.argument("data", type=PATH)
@options.path(
    "--table", "CSV", "The speakers and their traits.  [default: speakers.csv in or beside DATA]"
)
@click.option("-k", "--styles", "count", type=IntRange(2, 10), default=2, help="How many to find.")
@click.option("--history", type=IntRange(0, 3), default=0, help="How many earlier states count.")
@click.option("--restarts", type=IntRange(1, 1000), default=20, help="Random starts a split.")
@click.option("--seed", type=IntRange(0), default=0, help="For the starts.")
@click.option(
    "--trait", "traits", multiple=True, metavar="COLUMN", help="A column to test.  [default: all]"
)
@options.path(
    "--group",
    "DATA",
    "Recordings of a new group of 10 or more people, whose trait shares to estimate.",
)
@click.option(
    "--label", "labels", multiple=True, help="A name for each style, from least to most overlap."
)
@options.path("--out", "FILE", "Write a model file that shows these styles live, with --model.")
@options.as_json
def styles(
    data: Path,
    table: Path | None,
    traits: tuple[str, ...],
    group: Path | None,
    labels: tuple[str, ...],
    out: Path | None,
    as_json: bool,
    **search: int,
) -> None:
    """Find turn-taking styles in a corpus, and the traits that go with them.

    DATA is a folder of recordings, timing files or sessions, or one RTTM file with many dialogs.
    """
    from livedialog.models.model_files import check_destination, check_label, save_model
    from livedialog.training import labelled, style_fitting
    from livedialog.training.corpus import Corpus, read_described
    from livedialog.views.models import styles_text

    count, history, seed = search["count"], search["history"], search["seed"]
    names = labels or tuple(f"style-{style}" for style in range(count))
    if not len(set(names)) == len(names) == count:
        raise InputError(f"give --label {count} times, with a different name for each style")
    check_label(*names, *([out.stem] if out else []))
    if out:
        check_destination(out)
    screening = labelled.Screening()
    newcomers = Corpus(read_described(group, screening=screening)) if group else None
    corpus = Corpus(read_described(data, table, screening=screening), traits)
    found = style_fitting.find_styles(sums := corpus.statistics(history), **search)
    results = style_fitting.describe_styles(corpus, sums, found, names)
    results["warnings"] = screening.warnings()
    if newcomers:
        members = found.assign(newcomers.statistics(history))
        results["group"] = style_fitting.describe_group(corpus, found, names, members, seed)
    if out:
        model = style_fitting.train_style_model(out.stem, names, corpus, found, seed)
        save_model(model, out)
        results["model"] = {"path": str(out), "accuracy": model.card.accuracy}
    click.echo(json.dumps(results) if as_json else styles_text(results))

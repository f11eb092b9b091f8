"""`setting` through its running scorer, on corpora that its model never saw."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.papers.markdown import table
from benchmarks.scores.baselines import held_out_scores
from benchmarks.scores.hearing import through_a_room
from livedialog.inputs.opening import open_recording
from livedialog.inputs.recording import Selection
from livedialog.models.base import Model, Status, softmax
from livedialog.session.whole_recording import label_recording
from livedialog.training.study import Example
from livedialog.turns.timings import Timings
from recipes.corpora import dialogs, minutes_of
from recipes.setting.corpora import CHILD, SOURCES, setting_examples
from recipes.setting.fitting import RECIPE, Fitter
from recipes.setting.held_out import Answers, balanced_accuracy, minutes, overall_calibration_error

_RENDERED = 10  # minutes of each source


def report(data: Path) -> str:
    fitter = Fitter(setting_examples(data))
    models = {source: fitter.model(left_out=source) for source in SOURCES}
    pieces = {source: minutes(data, source) for source in SOURCES}
    ours = [Answers.of(models[s], label, pieces[s]) for s, (label, *_) in SOURCES.items()]
    name, theirs = _strongest_baseline(pieces, fitter.classes)
    summary = zip(_summary(ours, ours).items(), _summary(theirs, ours).values(), strict=True)
    by_source = [
        (source, label, *(f"{x:.0%}" for x in (a.right, 1 - a.shown.mean(), b.right)))
        for (source, (label, *_)), a, b in zip(SOURCES.items(), ours, theirs, strict=True)
    ]
    parts = (
        table(("A minute of a corpus left out", "`setting`", name), [(*a, b) for a, b in summary]),
        table(("Left out", "Class", "Right", "Flagged or unscored", f"Right, {name}"), by_source),
        _other_adults(data, fitter.model()),
        _from_audio(data, models, pieces),
    )
    return "\n\n".join(parts)


def _summary(answers: list[Answers], ours: list[Answers]) -> dict[str, str]:
    answered = [
        Answers(each.label, each.probability[own.shown], each.shown[own.shown])
        for each, own in zip(answers, ours, strict=True)
    ]
    unflagged = [replace(a, shown=np.isfinite(a.probability[:, 0])) for a in answers]
    figures = {
        "Balanced accuracy, over all minutes": f"{balanced_accuracy(answers):.0%}",
        "The same, were nothing flagged": f"{balanced_accuracy(unflagged):.0%}",
        "On the minutes that `setting` answers": f"{balanced_accuracy(answered):.0%}",
    }
    for limit in (0.9, 0.7):
        wrong = [each.wrong_over(limit) for each in answers]
        name = f"Wrong at over {limit} with no flag: mean; worst corpus"
        figures[name] = f"{np.mean(wrong):.1%}; {max(wrong):.1%}"
    return figures | {"Calibration error": f"{overall_calibration_error(answers):.3f}"}


def _strongest_baseline(
    pieces: dict[str, list[Timings]], classes: tuple[str, ...]
) -> tuple[str, list[Answers]]:
    examples = [Example(m, label, s) for s, (label, *_) in SOURCES.items() for m in pieces[s]]
    source = np.array([example.group for example in examples])
    splits = ((source != each, source == each) for each in SOURCES)
    found = {
        name: [
            Answers(
                classes.index(label), softmax(scores[source == s]), np.ones(len(pieces[s]), bool)
            )
            for s, (label, *_) in SOURCES.items()
        ]
        for name, scores in held_out_scores(examples, splits, RECIPE.rules).items()
    }
    return max(found.items(), key=lambda item: balanced_accuracy(item[1]))


def _other_adults(data: Path, model: Model) -> str:
    """No class was fitted to these, and `adult-child` is wrong for all of them."""
    calls = sorted((data / "harper_valley").glob("*.flac"))
    kinds = {
        "AMI, two speakers": [
            replace(timings, frames=6000)
            for timings, row in dialogs(data, "ami_disagreement")
            if float(row["other_share"]) < 0.05
        ],
        "PriMock57 consultations": minutes_of(data, "primock57"),
        "KIParla interviews": minutes(data, "KIParla interviews"),
        "Harper Valley bank calls, from audio": [
            label_recording(open_recording([path], Selection())) for path in calls
        ],
    }
    rows = []
    for name, pieces in kinds.items():
        scores = [model.scorer(60).push(piece.activity()) for piece in pieces]
        status = np.concatenate([each.status[:, 0] for each in scores])
        child = np.concatenate(
            [each.probability[:, 0, model.classes.index(CHILD)] for each in scores]
        )
        child, shown = child[np.isfinite(child)], status[np.isfinite(child)] == Status.OK
        flags = (~shown, shown & (child > 0.5), shown & (child > 0.7))
        rows.append((name, *(f"{each.mean():.1%}" for each in flags)))
    return table(
        ("Scored seconds of", "Flagged", "`adult-child` over 0.5, no flag", "Over 0.7"), rows
    )


def _from_audio(data: Path, models: dict[str, Model], pieces: dict[str, list[Timings]]) -> str:
    marked, heard = [], []
    for source, (label, *_) in SOURCES.items():
        chosen = pieces[source][:_RENDERED]
        spoken = [through_a_room(minute, data, seed) for seed, minute in enumerate(chosen)]
        marked.append(Answers.of(models[source], label, chosen))
        heard.append(Answers.of(models[source], label, spoken))
    rows = [
        (
            name,
            f"{balanced_accuracy(each):.0%}",
            f"{np.mean([a.wrong_over(0.7) for a in each]):.1%}",
        )
        for name, each in (("timings", marked), ("rendered audio", heard))
    ]
    header = f"The same {_RENDERED * len(SOURCES)} minutes, from"
    return table((header, "Balanced accuracy", "Wrong at over 0.7"), rows)

"""`setting` at work, through the running scorer, on conversations that it was not trained on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
from recipes.setting.recipe import RECIPE, with_variations

from benchmarks.papers.markdown import table
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.classifier import Classifier
from livedialog.models.files import load_model
from livedialog.models.interface import Model, Status
from livedialog.session.inputs import open_recording
from livedialog.session.labelling import label_recording
from livedialog.session.recording import Selection
from livedialog.speech.detector import Detector
from livedialog.training.methods import train_examples
from livedialog.training.study import Study
from livedialog.turns.activity import Activity
from livedialog.turns.timings import Timings
from recipes.corpora import dialogs
from recipes.setting.corpora import setting_examples
from recipes.setting.variations import whole_utterances, with_overlap, without_overlap
from simulation.scenes import render
from simulation.voices import RATE, load_voices

MINUTE = 60 * FRAMES_PER_SECOND
# For each fold and class:
_MOST_MINUTES = 200
_RENDERED_MINUTES = 24
_SPLICES = 20

Fold = tuple[Classifier, dict[str, list[Activity]]]


@cache
def _folds(data: Path) -> list[Fold]:
    """For each fold: the recipe of `setting` without it, and its conversations by class."""
    examples = setting_examples(data)
    varied, folds = with_variations(examples), []
    fold_of = dict(zip((e.group for e in examples), Study.of(examples, RECIPE).fold, strict=True))
    for fold in range(RECIPE.folds):
        training = [example for example in varied if fold_of[example.group] != fold]
        model = train_examples(training, replace(RECIPE, folds=2), "setting").model
        tested = defaultdict(list)
        for example in examples:
            if fold_of[example.group] == fold:
                tested[example.label].append(example.timings.activity())
        folds.append((model, tested))
    return folds


def _pieces(conversations: Sequence[Activity], most: int, frames: int = MINUTE) -> list[Activity]:
    pieces = [
        activity[start : start + frames]
        for activity in conversations
        for start in range(0, len(activity) - frames + 1, frames)
    ]
    return [pieces[index] for index in np.random.default_rng(0).permutation(len(pieces))[:most]]


def _leaders(model: Model, activity: Activity) -> tuple[np.ndarray, np.ndarray]:
    """Each second's leading class, -1 without a score, and its status."""
    scores = model.scorer(60).push(activity)
    status = scores.status[:, 0]
    return np.where(status == Status.TOO_LITTLE, -1, scores.probability[:, 0].argmax(1)), status


def _verdicts(model: Model, minutes: Sequence[Activity]) -> np.ndarray:
    """The leader and the status at the end of each minute, heard on its own."""
    return np.array([np.array(_leaders(model, minute))[:, -1] for minute in minutes]).T


def _other_corpora(data: Path) -> dict[str, list[Activity]]:
    doctors = sorted((data / "formats" / "textgrid-per-speaker").glob("*_doctor.TextGrid"))
    pairs = ([path, path.with_name(path.name.replace("doctor", "patient"))] for path in doctors)
    consultations = [
        label_recording(open_recording(pair, Selection())).activity() for pair in pairs
    ]
    return {
        "PriMock57 consultations, in utterances": _pieces(consultations, _MOST_MINUTES),
        "AMI pairs, short pauses lost": [
            replace(timings, frames=MINUTE).activity()
            for timings, row in dialogs(data, "ami_disagreement")
            if float(row["other_share"]) < 0.05
        ],
    }


def marking(data: Path) -> str:
    random, verdicts = np.random.default_rng(1), defaultdict(list)
    for model, tested in _folds(data):
        for label in model.classes:
            minutes = _pieces(tested[label], _MOST_MINUTES)
            verdicts[f"{label}, as marked"].append(_verdicts(model, minutes))
            overlap = with_overlap if label == "adult-child" else without_overlap
            for variation in (whole_utterances, overlap):
                name = f"{label}, synthetic: {variation.__name__.replace('_', ' ')}"
                verdicts[name].append(_verdicts(model, [variation(m, random) for m in minutes]))
    for name, minutes in _other_corpora(data).items():
        verdicts[name].append(_verdicts(load_model("setting"), minutes))
    rows = []
    for name, parts in verdicts.items():
        leader, status = np.hstack(parts)
        shares = [*(leader == index for index in range(3)), leader < 0, status == Status.UNFAMILIAR]
        rows.append((name, len(leader), *(f"{share.mean():.0%}" for share in shares)))
    return table(("Minutes of", "Count", *model.classes, "No score", "Unfamiliar"), rows)


def audio(data: Path) -> str:
    voices, outcomes = load_voices(data, "report"), defaultdict(list)
    for model, tested in _folds(data):
        for index, label in enumerate(model.classes):
            for piece in _pieces(tested[label], _RENDERED_MINUTES // 2, 2 * MINUTE):
                seed, detector = len(outcomes["all"]), Detector(RATE)
                samples = render(Timings.from_activity(label, "AB", piece), voices, seed)
                heard = np.concatenate((detector.push(samples), detector.finish()))[: len(piece)]
                before, after = (_verdicts(model, np.split(each, 2))[0] for each in (piece, heard))
                for name in ("all", label):
                    outcomes[name] += zip(
                        before == after, before == index, after == index, strict=True
                    )
    rows = [
        (name, len(minutes), *(f"{share:.1%}" for share in np.mean(minutes, axis=0)))
        for name, minutes in outcomes.items()
    ]
    return table(("Class", "Minutes", "Same answer", "Right from timings", "From audio"), rows)


def splices(data: Path) -> str:
    delays = defaultdict(list)
    for model, tested in _folds(data):
        pieces = {label: _pieces(tested[label], _SPLICES, 2 * MINUTE) for label in model.classes}
        for old, new in permutations(model.classes, 2):
            for pair in zip(pieces[old], pieces[new], strict=False):
                follows = _leaders(model, np.concatenate(pair))[0][120:] == model.classes.index(new)
                for name in ("all", f"{old} to {new}"):
                    delays[name].append(np.append(follows, True).argmax() + 1)
    rows = [(name, len(each), f"{np.median(each):g} s") for name, each in delays.items()]
    return table(("Splice", "Count", "Median delay"), rows)


def slow_calls(data: Path) -> str:
    """The built-in model on the Harper Valley calls."""
    model, rows = load_model("setting"), []
    for source, pattern in (("audio", "*.flac"), ("reference timings", "*.rttm")):
        paths = sorted((data / "harper_valley").glob(pattern))
        scores = [
            model.scorer(60).push(label_recording(open_recording([path], Selection())).activity())
            for path in paths
        ]
        status = np.concatenate([each.status[:, 0] for each in scores])
        child = np.concatenate([each.probability[:, 0] for each in scores])
        misled = (child[:, model.classes.index("adult-child")] > 0.5) & (status == Status.OK)
        scored = status != Status.TOO_LITTLE
        shares = (status[scored] == Status.UNFAMILIAR, misled[scored])
        rows.append((source, scored.sum(), *(f"{share.mean():.1%}" for share in shares)))
    return table(("From", "Scored seconds", "Unfamiliar", "`adult-child` over 0.5, no flag"), rows)

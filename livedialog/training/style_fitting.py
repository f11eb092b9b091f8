"""Divisive clustering of people into styles (Grothendieck et al.), and a live model of them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from livedialog.arrays import Floats, Ints
from livedialog.errors import InputError
from livedialog.models.base import Card, normalised
from livedialog.models.semi_markov import OVERLAP, SECONDS, STATE_NAMES, SemiMarkov
from livedialog.models.style import STYLES, StyleModel, StyleScorer, is_dialog, rates
from livedialog.training.calibration import fit_temperature
from livedialog.training.corpus import Corpus
from livedialog.training.evaluation import calibration_error
from livedialog.training.study import FOLDS, deal_folds
from livedialog.training.traits import associations, mixture, mixture_interval

_WINDOWS_S = (15, 30, 60, 300)  # on which a live model is calibrated
_MOST_SIDES = 1500  # of dialogs, for that
_WINDOWS_A_SIDE = 6
_FEWEST_WINDOWS = 10  # of each style
_UNFAMILIAR_TAIL = 0.003
_MAX_ROUNDS = 100
_FEWEST_PEOPLE = 3  # for each style asked for


class Styles(NamedTuple):
    """A model a style, and each person's style. Style 0 has the least overlap."""

    models: tuple[SemiMarkov, ...]
    members: Ints

    def log_likelihood(self, sums: Floats) -> Floats:
        """Statistics under each style, on a new last axis."""
        return np.stack([model.score(sums) for model in self.models], axis=-1)

    def assign(self, sums: Floats) -> Ints:
        return np.asarray(self.log_likelihood(sums).argmax(axis=-1))

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.members, minlength=len(self.models))


def find_styles(
    sums: Floats, history: int = 0, count: int = 2, restarts: int = 20, seed: int = 0
) -> Styles:
    """Split the style whose halves gain most likelihood, until there are `count`.

    `sums` holds each person's statistics. Every split is the best of `restarts` random ones.
    """
    if len(sums) < _FEWEST_PEOPLE * count:
        raise InputError(
            f"{count} styles need at least {_FEWEST_PEOPLE * count} people, and there are "
            f"{len(sums)}. Speakers with one name count as one person: tell them apart in "
            "speakers.csv, with the columns dialog_id, speaker and person_id"
        )
    random = np.random.default_rng(seed)
    members = np.zeros(len(sums), np.int64)
    for new in range(1, count):
        candidates = []
        for style in np.flatnonzero(np.bincount(members) > 1):
            people = np.flatnonzero(members == style)
            halves = [random.permutation(len(people)) % 2 for _ in range(restarts)]
            split = _best(sums[people], history, halves)
            if split is not None:
                candidates.append(members.copy())
                candidates[-1][people[split == 1]] = new
        best = _best(sums, history, candidates)
        if best is None:
            raise InputError(
                f"these {len(sums)} people do not divide into {count} styles: "
                "ask for fewer styles, or add people"
            )
        members = best
    seconds = np.array([sums[members == style].sum(axis=(0, 1)) for style in range(count)])
    overlap = seconds[:, OVERLAP, SECONDS] / seconds[..., SECONDS].sum(axis=1)
    return _fit(sums, history, overlap.argsort(kind="stable").argsort()[members])


def _fit(sums: Floats, history: int, members: Ints) -> Styles:
    totals = [sums[members == style].sum(axis=0) for style in range(members.max() + 1)]
    return Styles(tuple(SemiMarkov.fit(total, history) for total in totals), members)


def _best(sums: Floats, history: int, partitions: list[Ints]) -> Ints | None:
    """The likeliest partition after refining each; None if all of them lose a style."""
    best, highest = None, -np.inf
    for members in partitions:
        count = members.max() + 1
        for _ in range(_MAX_ROUNDS):
            scores = _fit(sums, history, members).log_likelihood(sums)
            members, previous = scores.argmax(axis=1), members
            whole = len(np.unique(members)) == count
            if not whole or np.array_equal(members, previous):
                break
        if whole and scores.max(axis=1).sum() > highest:
            best, highest = members, scores.max(axis=1).sum()
    return best


def train_style_model(
    name: str, classes: Sequence[str], corpus: Corpus, styles: Styles, seed: int = 0
) -> StyleModel:
    """Styles are kinds of people in a population, so their sizes do act as priors."""
    priors = normalised(styles.sizes.astype(float))
    model = StyleModel(name=name, classes=tuple(classes), styles=styles.models, priors=priors)
    length_s, person, sums = _windows(corpus, model, seed)
    label, scores = styles.members[person], sums[..., STYLES].sum(axis=1)
    if np.bincount(label, minlength=len(classes)).min() < _FEWEST_WINDOWS:
        raise InputError("too little dialog of each style for a live model; add recordings")
    # A long session is steadier than a minute, but no more like the training data.
    minutes = rates(sums[length_s == length_s[length_s <= 60].max()])
    familiar = np.quantile(minutes, (_UNFAMILIAR_TAIL, 1 - _UNFAMILIAR_TAIL), axis=0)
    fold = deal_folds(np.arange(len(styles.members)), seed)[person]
    card = Card(
        f"Says which turn-taking style a person's recent talk resembles: {', '.join(classes)}.",
        tuple(f"{each}: {n} people" for each, n in zip(classes, styles.sizes, strict=True)),
        accuracy=tuple(_figures(scores, label, priors, length_s, fold)),
        limits=(
            "Styles are clusters on a continuum, not types of people.",
            "Overlap and silence belong to both speakers, so a partner moves a person's score.",
        ),
    )
    calibration = fit_temperature(scores, label, np.ones(len(label)), priors)[1]
    return replace(model, card=card, familiar=familiar, calibration=calibration)


def _windows(corpus: Corpus, model: StyleModel, seed: int) -> tuple[Ints, Ints, Floats]:
    """Windows as the live scorer sees them: their lengths, people and sums."""
    sides = [(d.timings, *side) for d in corpus.dialogs for side in enumerate(d.people)]
    lengths, people, windows = [], [], []
    for index in np.random.default_rng(seed).permutation(len(sides))[:_MOST_SIDES]:
        timings, speaker, person = sides[index]
        activity = timings.against_rest(speaker).activity()
        for length_s in _WINDOWS_S:
            sums = StyleScorer(model, length_s).rolling_sums(activity)[length_s::length_s, 0]
            sums = sums[:: len(sums) // _WINDOWS_A_SIDE + 1]
            windows.append(sums[is_dialog(sums)])
            lengths += [length_s] * len(windows[-1])
            people += [person] * len(windows[-1])
    return np.array(lengths), np.array(people, int), np.concatenate(windows)


def _figures(
    scores: Floats, label: Ints, priors: Floats, length_s: Ints, fold: Ints
) -> Iterator[str]:
    """How well a window tells the style of all of a person's dialogs, calibrated without them."""
    probability = np.zeros_like(scores)
    for tested in (fold == each for each in range(FOLDS)):
        calibration = fit_temperature(scores, label, 1.0 * ~tested, priors)[1]
        probability[tested] = calibration.probability(scores[tested], priors)
    for seconds in _WINDOWS_S[1:]:
        found, truth = probability[length_s == seconds], label[length_s == seconds]
        if np.bincount(truth, minlength=len(priors)).min() < _FEWEST_WINDOWS:
            yield f"On {seconds} s windows: too few people or windows to measure."
            continue
        error = calibration_error(found, truth, np.full(len(truth), 1 / len(truth)))
        yield (
            f"On {seconds} s windows: "
            f"{np.mean(found.argmax(axis=1) == truth):.1%} match the person's overall style "
            f"(always naming the commonest: {np.bincount(truth).max() / len(truth):.1%}), "
            f"calibration error {error:.3f}."
        )


def state_table(sums: Floats) -> dict[str, dict[str, float]]:
    """The paper's Table 1 for one style: time in each state, and its Gamma's mean and deviation."""
    pooled = SemiMarkov.fit(sums, history=0)
    seconds = sums[..., SECONDS].sum(axis=0)
    shape, scale = pooled.shape[0], pooled.scale[0]
    return {
        name: {
            "time": float(seconds[state] / seconds.sum()),
            "mean_s": float(shape[state] * scale[state]),
            "deviation_s": float(np.sqrt(shape[state]) * scale[state]),
        }
        for state, name in sorted(enumerate(STATE_NAMES), key=lambda named: named[1])
    }


def describe_styles(
    corpus: Corpus, sums: Floats, styles: Styles, names: Sequence[str]
) -> dict[str, Any]:
    people, members = corpus.people, styles.members
    started = corpus.initiation.tolist() if corpus.initiation.any() else [None] * len(people)
    rows = zip(people, members, corpus.participation.tolist(), started, strict=True)
    tables = (state_table(sums[members == style].sum(axis=0)) for style in range(len(names)))
    return {
        "history": styles.models[0].history,
        "styles": [
            {"name": name, "people": size, "states": states}
            for name, size, states in zip(names, styles.sizes.tolist(), tables, strict=True)
        ],
        "associations": [row._asdict() for row in associations(corpus.traits, members, len(names))],
        "unlisted": corpus.unlisted,
        "people": {
            person: {"style": names[style], "participation": dialogs, "initiation": initiated}
            for person, style, dialogs, initiated in rows
        },
        "dialogs": [
            {
                "name": timings.name,
                "people": [people[person] for person in cast],
                "initiator": None if initiator is None else people[initiator],
            }
            for timings, cast, initiator in corpus.dialogs
        ],
    }


def describe_group(
    corpus: Corpus, styles: Styles, names: Sequence[str], members: Ints, seed: int = 0
) -> dict[str, Any]:
    """The trait shares of a new group whose people have these styles; never one person's traits."""
    random = np.random.default_rng(seed)
    group = np.bincount(members, minlength=len(names))
    traits = {}
    for trait in corpus.traits:
        counts = trait.counts(styles.members, len(names))
        overall = counts.sum(axis=0) / counts.sum()
        columns = (mixture(counts, group), *mixture_interval(counts, group, random), overall)
        traits[trait.name] = {
            category: dict(zip(("share", "low", "high", "corpus"), row.tolist(), strict=True))
            for category, row in zip(trait.categories, np.array(columns).T, strict=True)
        }
    by_style = dict(zip(names, group.tolist(), strict=True))
    return {"people": len(members), "styles": by_style, "traits": traits}

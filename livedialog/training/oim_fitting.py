"""Fits the influence models of a classifier: by maximum likelihood, then to tell classes apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy import sparse
from scipy.optimize import minimize

from livedialog.arrays import Flags, Floats, Ints
from livedialog.models.base import SpeakerOrder, normalised, softmax
from livedialog.models.classifier import SPARE_PERIODS, Classifier, Variety
from livedialog.models.oim import InfluenceModel, step_states, transition_cells
from livedialog.models.quantizer import LEAST_SHARE, DurationEdges, Quantizer
from livedialog.models.segmenter import cut_long
from livedialog.training.regression import balanced
from livedialog.training.study import PAPER_DURATIONS, Clips
from livedialog.turns.activity import MISSING, reorder

_LONGEST_PERIOD = 200  # frames; each shorter duration is half of the next
_DURATIONS = 4
# Weights of the likelihood beside the cross-entropy, for held-out clips to choose from. None is
# plain maximum likelihood, which does best with few recordings.
LIKELIHOOD_WEIGHTS = (None, 1.0, 0.1)
_FAMILIAR_SHARE, _FIT_MARGIN = 0.99, 1.05
_FAR_BEHIND = 1e4  # the logit of a model that takes no part in a contest
_RARE_STEP = 0.003  # as a share of all; rarer steps move no faster than this in the search


class Fitted(NamedTuple):
    models: list[InfluenceModel]
    inverse_temperature: float
    bias: Floats  # of each model's logit


@dataclass(frozen=True, eq=False)
class Contests:
    """Clips, and which influence model should win each."""

    counts: sparse.csr_array  # (clips, steps between symbols)
    target: Floats  # (clips, models): the wanted probability; NaN if that model takes no part
    weight: Floats  # (clips,)


def maximum_likelihood(
    totals: Floats, durations: DurationEdges, shared: bool
) -> list[InfluenceModel]:
    """A model for each row of counts of steps. If `shared`, both chains get the same matrices."""
    labels = durations.symbol_labels
    if shared:
        swap = np.array([labels.tolist().index(pair[::-1]) for pair in labels.tolist()])
        totals = totals + totals[:, (swap[:, None] * len(swap) + swap).ravel()]
    # How a clip opens depends on where it was cut, so it says nothing about its class.
    initial = InfluenceModel.of_counts(totals.sum(axis=0), labels).initial
    return [replace(InfluenceModel.of_counts(row, labels), initial=initial) for row in totals]


def discriminate(
    totals: Floats,
    durations: DurationEdges,
    shared: bool,
    contests: Contests,
    likelihood_weight: float,
    biased: bool = False,
    rounds: int = 60,
) -> Fitted:
    """Start from `maximum_likelihood`, and lower the cross-entropy of the contests by L-BFGS.

    The logits are the models' scores at one temperature, each plus a bias if `biased`. The loss
    also holds the negative log-likelihood a step of `totals`, which keeps the matrices true.
    """
    start, labels = maximum_likelihood(totals, durations, shared), durations.symbol_labels
    count, states = len(start), durations.states
    steps = np.flatnonzero(np.minimum(*step_states(durations)) != MISSING)
    before, after = np.divmod(steps, len(labels))
    # The free matrices and weights: all four, or one own and one other for both chains.
    slot = np.array([[0, 1], [1, 0] if shared else [2, 3]])
    slots = slot.max() + 1
    cells = slot * states**2 + transition_cells(labels[before], labels[after], states) % states**2
    to_cells = sparse.csr_array(
        (np.ones(cells.size), (range(cells.size), cells.ravel())), (cells.size, slots * states**2)
    )
    counts, shares = contests.counts[:, steps].T.tocsr(), totals[:, steps] / totals.sum()
    # Models come first in what follows: sums over few of them are several times faster so.
    target, weight = np.nan_to_num(contests.target.T.copy()), normalised(contests.weight)
    absent = np.where(np.isnan(contests.target.T.copy()), -_FAR_BEHIND, 0)
    first = np.array([model.transitions.reshape(4, -1)[:slots].ravel() for model in start])
    first_theta = np.array([model.theta.ravel()[:slots] for model in start]).clip(0.02)
    # Common steps move the scores most, so they take smaller strides.
    stride = 0.3 / np.sqrt(shares.repeat(4, axis=1) @ to_cells + _RARE_STEP)
    edges = np.cumsum([first.size, first_theta.size, count])

    def parameters(free: Floats) -> tuple[Floats, Floats, Floats, float]:
        moved, moved_theta, bias, log_scale = np.split(free, edges)
        logits = np.log(first) + moved.reshape(first.shape) * stride
        theta = softmax(
            (np.log(first_theta) + moved_theta.reshape(count, -1)).reshape(count, -1, 2)
        )
        return (
            softmax(logits.reshape(count, -1, states)),
            theta,
            3 * bias,
            float(np.exp(log_scale[0] - 1)),
        )

    def loss(free: Floats) -> tuple[float, Floats]:
        transitions, theta, bias, scale = parameters(free)
        parts = transitions.reshape(count, -1)[:, cells] * theta.reshape(count, -1)[:, None, slot]
        # (models, steps, target). A long trial step of the optimiser can underflow.
        mixed = np.maximum(parts[..., 0] + parts[..., 1], 1e-150)
        table = np.log(mixed[..., 0] * mixed[..., 1])
        scores = np.ascontiguousarray((scale * (table - table.mean(axis=0))) @ counts)
        logits = scores + bias[:, None] + absent
        logits -= logits.max(axis=0)
        odds = np.exp(logits.clip(-50))
        total = odds.sum(axis=0)
        error = (odds / total - target) * weight
        value = weight @ (np.log(total) - (target * logits).sum(axis=0))
        pull = scale * (counts @ error.T).T - likelihood_weight * shares
        owed = (pull[..., None, None] * parts / mixed[..., None]).reshape(count, -1) @ to_cells
        owed_theta = owed.reshape(*theta.shape, -1).sum(axis=-1)
        slopes = (
            _through_softmax(owed.reshape(transitions.shape), transitions) * stride.ravel(),
            _through_softmax(owed_theta, theta),
            3 * error.sum(axis=1) * biased,
            [np.vdot(error, scores)],
        )
        return value - likelihood_weight * np.vdot(shares, table), np.concatenate(slopes)

    options = {"maxiter": rounds, "ftol": 1e-7}
    best = minimize(loss, np.zeros(edges[-1] + 1), jac=True, method="L-BFGS-B", options=options)
    transitions, theta, bias, scale = parameters(best.x)
    matrices = normalised(transitions + 1e-9).reshape(count, slots, states, states)[:, slot]
    fitted = zip(matrices, theta.reshape(count, slots)[:, slot], strict=True)
    return Fitted([InfluenceModel(*each, start[0].initial) for each in fitted], scale, bias)


def _through_softmax(slope: Floats, probability: Floats) -> Floats:
    """From a slope in the logs of probabilities to one in their logits, flat."""
    return np.asarray(slope - probability * slope.sum(axis=-1, keepdims=True)).ravel()


class OimTrainer:
    """Makes uncalibrated classifiers from some of a study's examples, and scores its clips."""

    def __init__(self, clips: Clips, longest_period: int = 0, longest_silence: int = 0) -> None:
        self.study = clips.study
        self._longest = longest_period, longest_silence
        if longest_period:
            end = clips.length.cumsum()
            start, state = cut_long(end - clips.length, clips.states[0], end[-1], *self._longest)
            clip, length = (
                clips.clip[end.searchsorted(start, "right")],
                np.diff(start, append=end[-1]),
            )
            clips = Clips(self.study, clip, length, (state, reorder(state, (1, 0))))
        self.clips = clips
        self.counts = lru_cache(len(self.study.classes))(clips.symbol_steps)

    @classmethod
    def default(cls, clips: Clips) -> "OimTrainer":
        return cls(clips, _LONGEST_PERIOD)

    def halving_edges(self) -> DurationEdges:
        """The default's durations, without an edge that would leave one of them empty."""
        count = self.study.recipe.components or _DURATIONS
        length = self.clips.length[self.clips.states[0] != MISSING]
        speech = self.clips.length[self.clips.states[0] > 0]
        edges: list[int] = []
        for edge in (_LONGEST_PERIOD >> np.arange(count - 1))[::-1].tolist():
            parts = (
                np.histogram(each, (0, *edges, edge, np.inf))[0] / len(each)
                for each in (length, speech)
            )
            if min(map(min, parts)) >= LEAST_SHARE:
                edges.append(edge)
        return DurationEdges(tuple(edges), tuple(edges))

    def discriminative(
        self, durations: DurationEdges, training: Flags, weight: float | None
    ) -> Classifier:
        """The default method, with one of LIKELIHOOD_WEIGHTS."""
        study, counts = self.study, self.counts(durations)[0]
        totals, shared = (
            self.clips.members(training) @ counts,
            study.recipe.order is SpeakerOrder.UNORDERED,
        )
        if weight is None:
            models = maximum_likelihood(totals, durations, shared)
        else:
            windows = training[study.clip_example] & (study.clip_seconds == study.recipe.window_s)
            label = study.clip_label[windows]
            target = np.eye(len(study.classes))[label]
            contests = Contests(counts[windows], target, balanced(label, 0 * label))
            models = discriminate(totals, durations, shared, contests, weight).models
        return self.classifier([Variety(n, durations, model) for n, model in enumerate(models)])

    def as_written(self, training: Flags, components: int | None = None) -> Classifier:
        """The paper's classifier: each class has its own mixtures, on plain durations."""
        components = components or self.study.recipe.components or PAPER_DURATIONS
        durations = []
        for members in self.clips.members(training):
            dialogs = map(self.clips.dialog, np.flatnonzero(members).tolist())
            durations.append(Quantizer.fit(dialogs, 2, components, log_durations=False).edges())
        return self._generative(durations, training)

    def one_quantizer(self, training: Flags) -> Classifier:
        """The paper's classifier, but all classes share their mixtures, on log durations."""
        return self._generative([self.clips.quantizer.edges()] * len(self.study.classes), training)

    def classifier(self, varieties: Sequence[Variety]) -> Classifier:
        recipe, classes = self.study.recipe, self.study.classes
        priors = normalised(np.ones(len(classes)))
        return Classifier(
            classes=classes,
            order=recipe.order,
            rules=recipe.rules,
            priors=priors,
            varieties=tuple(varieties),
            longest_period=self._longest[0],
            longest_silence=self._longest[1],
            needs=recipe.needs,
        )

    def sums(self, model: Classifier, clips: Flags) -> Floats:
        """What a `ForwardScore` holds at the end of each of these clips."""
        tables = np.split(model.steps.amounts.T, model.steps.first_steps[1:, 0])
        pairs = zip(model.varieties, tables, strict=True)
        return np.stack([self.counts(v.durations)[0][clips] @ table for v, table in pairs], axis=-1)

    def _generative(self, durations: Sequence[DurationEdges], training: Flags) -> Classifier:
        varieties = []
        for label, own in enumerate(durations):
            totals = self.clips.class_totals(self.counts(own), training)
            model = InfluenceModel.of_counts(totals[label], own.symbol_labels)
            varieties.append(Variety(label, own, model))
        return self.classifier(varieties)


def least_fit(scores: Floats, periods: Floats, label: Ints, seconds: Ints) -> float:
    """The log-likelihood a period that nearly all held-out clips of each class and length pass."""
    fit, kind = scores.max(axis=1) / (periods + SPARE_PERIODS), seconds * (label.max() + 1) + label
    lowest = min(np.quantile(fit[kind == each], 1 - _FAMILIAR_SHARE) for each in np.unique(kind))
    return _FIT_MARGIN * float(lowest)

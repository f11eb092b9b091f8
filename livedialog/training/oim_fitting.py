"""Fits the influence models of a classifier: by maximum likelihood, then to tell classes apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy import sparse
from scipy.optimize import minimize

from livedialog.arrays import Flags, Floats, Ints
from livedialog.models.base import Calibration, SpeakerOrder, normalised, softmax
from livedialog.models.classifier import SPARE_PERIODS, Classifier, Variety
from livedialog.models.oim import HEARD, InfluenceModel, step_states, transition_cells
from livedialog.models.quantizer import LEAST_SHARE, DurationEdges
from livedialog.training.calibration import balanced, fit_temperature
from livedialog.training.study import Method, Study
from livedialog.turns.activity import MISSING

_LONGEST_PERIOD = 200  # frames; each shorter duration is half of the next
_DURATIONS = 4
# Weights of the likelihood beside the cross-entropy, for held-out clips to choose from. None is
# plain maximum likelihood, which does best with few recordings.
_LIKELIHOOD_WEIGHTS = (None, 1.0, 0.1)
_FAMILIAR_SHARE, _FIT_MARGIN = 0.99, 1.05
_FAR_BEHIND = 1e4  # the logit of a model that takes no part in a contest
_RARE_STEP = 0.003  # as a share of all; rarer steps move no faster than this in the search


class Contests(NamedTuple):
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
) -> tuple[list[InfluenceModel], float, Floats]:
    """Start from `maximum_likelihood`, and lower the cross-entropy of the contests by L-BFGS.

    The logits are the models' scores at one temperature, each plus a bias if `biased`. The loss
    also holds the negative log-likelihood a step of `totals`, which keeps the matrices true.
    Returns the models, the inverse temperature and the biases.
    """
    start, labels = maximum_likelihood(totals, durations, shared), durations.symbol_labels
    count, states = len(start), durations.states
    steps = np.flatnonzero(np.minimum(*step_states(durations)) != MISSING)
    before, after = np.divmod(steps, len(labels))
    # The free matrices and weights: all four, or one own and one other for both chains.
    slot = np.array([[0, 1], [1, 0] if shared else [2, 3]])
    slots = slot.max() + 1
    cells = slot * states**2 + transition_cells(labels[before], labels[after], states) % states**2
    to_cells = sparse.eye_array(slots * states**2, format="csr")[cells.ravel()]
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
        transitions = softmax(logits.reshape(count, -1, states))
        theta = softmax((np.log(first_theta).ravel() + moved_theta).reshape(count, -1, 2))
        return transitions, theta, 3 * bias, float(np.exp(log_scale[0] - 1))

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
    return [InfluenceModel(*each, start[0].initial) for each in fitted], scale, bias


def _through_softmax(slope: Floats, probability: Floats) -> Floats:
    """From a slope in the logs of probabilities to one in their logits, flat."""
    return np.asarray(slope - probability * slope.sum(axis=-1, keepdims=True)).ravel()


def classifier(study: Study, training: Flags, varieties: Sequence[Variety]) -> Classifier:
    """Not calibrated yet."""
    model = Classifier(varieties=tuple(varieties), **study.model_fields(training))
    return replace(model, longest_period=study.longest[0], longest_silence=study.longest[1])


def clip_sums(model: Classifier, counts: Sequence[sparse.csr_array]) -> Floats:
    """What a `ForwardScore` holds at the end of clips, given each variety's counts of steps."""
    tables = np.split(model.steps.amounts.T, model.steps.first_steps[1:, 0])
    return np.stack([own @ table for own, table in zip(counts, tables, strict=True)], axis=-1)


def halving_edges(study: Study) -> DurationEdges:
    """The default's durations, without an edge that would leave one of them empty."""
    kinds = study.length[study.state != MISSING], study.length[study.state > 0]
    edges: list[int] = []
    for halvings in reversed(range((study.recipe.components or _DURATIONS) - 1)):
        bins = 0, *edges, _LONGEST_PERIOD >> halvings, np.inf
        if all(np.histogram(each, bins)[0].min() >= LEAST_SHARE * len(each) for each in kinds):
            edges.append(_LONGEST_PERIOD >> halvings)
    return DurationEdges(tuple(edges), tuple(edges))


def default_method(study: Study) -> Method:
    """Influence models, fitted and calibrated as the held-out clips of other folds advise."""
    enough, study = study.checked(), study.in_pieces(_LONGEST_PERIOD)
    durations, shared = halving_edges(study), study.recipe.order is SpeakerOrder.UNORDERED
    counts, classes = study.symbol_steps(durations), len(study.classes)

    def uncalibrated(training: Flags, likelihood_weight: float | None) -> Classifier:
        totals = study.members(training) @ counts
        if likelihood_weight is None:
            models = maximum_likelihood(totals, durations, shared)
        else:
            windows = training[study.clip_example] & (study.clip_seconds == study.recipe.window_s)
            label = study.clip_label[windows]
            contests = Contests(counts[windows], np.eye(classes)[label], balanced(label))
            models = discriminate(totals, durations, shared, contests, likelihood_weight)[0]
        return classifier(study, training, [Variety(n, durations, m) for n, m in enumerate(models)])

    held_out = np.zeros((len(_LIKELIHOOD_WEIGHTS), len(enough), classes))
    periods = np.zeros(len(enough))
    for training, tested in study.splits():
        for scores, weight in zip(held_out, _LIKELIHOOD_WEIGHTS, strict=True):
            model = uncalibrated(training, weight)
            sums = clip_sums(model, [counts[tested]] * classes)
            scores[tested] = model.scores(sums).log_likelihood[:, 0]
        periods[tested] = sums[:, HEARD, 0]

    def choose(training: Flags) -> tuple[int, Calibration, float]:
        known = training[study.clip_example] & enough
        label, seconds = study.clip_label[known], study.clip_seconds[known]
        weight = balanced(label, seconds)
        fits = [fit_temperature(each[known], label, weight, 1, training.sum()) for each in held_out]
        best = int(np.argmin([loss for loss, _ in fits]))
        return best, fits[best][1], least_fit(held_out[best, known], periods[known], label, seconds)

    def predict(training: Flags, tested: Flags) -> tuple[Floats, Flags]:
        best, calibration, least = choose(training)
        scores = held_out[best, tested]
        unfamiliar = scores.max(axis=1) < least * (periods[tested] + SPARE_PERIODS)
        return calibration.probability(scores, study.priors(training)), unfamiliar

    def fit(training: Flags) -> Classifier:
        best, calibration, least = choose(training)
        model = uncalibrated(training, _LIKELIHOOD_WEIGHTS[best])
        return replace(model, calibration=calibration, least_fit=least)

    return Method(enough, predict, fit)


def least_fit(scores: Floats, periods: Floats, label: Ints, seconds: Ints) -> float:
    """The log-likelihood a period that nearly all held-out clips of each class and length pass."""
    fit, kind = scores.max(axis=1) / (periods + SPARE_PERIODS), seconds * (label.max() + 1) + label
    lowest = min(np.quantile(fit[kind == each], 1 - _FAMILIAR_SHARE) for each in np.unique(kind))
    return _FIT_MARGIN * float(lowest)

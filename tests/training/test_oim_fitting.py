"""Fitting influence models to tell classes apart."""

import numpy as np
import pytest

from livedialog.models.model_files import check_parameters
from livedialog.models.oim import StepTable
from livedialog.training.calibration import fit_temperature
from livedialog.training.oim_fitting import (
    Contests,
    discriminate,
    halving_edges,
    maximum_likelihood,
)
from livedialog.training.study import Recipe, Study
from tests.labelled import examples


@pytest.fixture(scope="module")
def study():
    return Study(examples(each=3), Recipe(components=8)).in_pieces(200)


def test_no_duration_of_the_default_method_is_empty(study):
    durations = halving_edges(study)
    states = durations.label(study.length, study.state)
    assert 2 < durations.components < 8
    assert np.bincount(states[states >= 0], minlength=durations.states).min() > 0


@pytest.mark.parametrize("shared", [True, False])
def test_the_fit_lowers_the_cross_entropy_and_leaves_true_matrices(study, shared):
    durations = halving_edges(study)
    counts, short = study.symbol_steps(durations), study.clip_seconds == 5
    label, totals = study.clip_label[short], study.members(study.fold >= 0) @ counts
    contests = Contests(counts[short], np.eye(2)[label], np.ones(len(label)))
    fitted = discriminate(totals, durations, shared, contests, likelihood_weight=0.1)[0]
    losses = []
    for models in (maximum_likelihood(totals, durations, shared), fitted):
        table = np.array([StepTable([(durations, model)]).amounts[0] for model in models])
        losses.append(fit_temperature(counts[short] @ table.T, label, contests.weight)[0])
    assert losses[1] < 0.9 * losses[0]
    for model in fitted:
        check_parameters(model, {"chains": 2, "states": durations.states})
        assert np.allclose(model.transitions[0, 1], model.transitions[1, 0]) == shared


def test_the_temperature_of_overconfident_scores_is_recovered():
    random = np.random.default_rng(0)
    odds = random.normal(0, 2, 5000)
    label = (random.random(5000) < 1 / (1 + np.exp(-odds))).astype(int)
    scores = np.column_stack((0 * odds, 4 * odds)) - 200
    calibration = fit_temperature(scores, label, np.ones(5000))[1]
    assert calibration.temperature + 200 * calibration.slope == pytest.approx(4, rel=0.1)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from livedialog.models.base import normalised
from livedialog.models.oim import InfluenceModel
from livedialog.models.quantizer import Mixture, Quantizer
from livedialog.turns.activity import MISSING
from livedialog.turns.periods import Periods, segment
from simulation.markov import sample_states
from tests.helpers import drawn

BY_HAND = InfluenceModel(
    transitions=np.array(
        [
            [[[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.3, 0.7]]],
            [[[0.6, 0.4], [0.1, 0.9]], [[0.7, 0.3], [0.4, 0.6]]],
        ]
    ),
    theta=np.array([[0.75, 0.25], [0.5, 0.5]]),
    initial=np.array([[0.6, 0.4], [0.2, 0.8]]),
)


def test_score_matches_an_example_worked_by_hand():
    start = 0.6 * 0.8
    first = (0.75 * 0.1 + 0.25 * 0.7) * (0.5 * 0.4 + 0.5 * 0.6)
    second = (0.75 * 0.8 + 0.25 * 0.7) * (0.5 * 0.1 + 0.5 * 0.4)
    score = BY_HAND.score(np.array([[0, 1], [1, 1], [1, 0]]))
    assert score == pytest.approx(np.log(start * first * second))


def test_a_missing_period_is_not_bridged():
    broken = np.array([[0, 1], [1, 1], [MISSING, MISSING], [1, 0]])
    assert BY_HAND.score(broken) == pytest.approx(BY_HAND.score(broken[:2]) + np.log(0.4 * 0.2))


def test_matrices_are_smoothed_counts():
    model = InfluenceModel.fit([np.array([[0, 1], [1, 1], [1, 0], [0, 0]])], 2)
    np.testing.assert_allclose(model.transitions[0, 1], [[3 / 4, 1 / 4], [1 / 6, 5 / 6]])
    np.testing.assert_allclose(model.initial, [[3 / 4, 1 / 4], [1 / 4, 3 / 4]])


@pytest.mark.parametrize("chains", [2, 3])
def test_fit_finds_the_likeliest_theta(chains):
    random = np.random.default_rng(chains)
    truth = InfluenceModel(
        random.dirichlet(np.full(4, 0.3), (chains, chains, 4)),
        random.dirichlet(np.full(chains, 3.0), chains),
        normalised(np.ones((chains, 4))),
    )
    sequence = sample_states(truth, 4000, random)
    fitted = InfluenceModel.fit([sequence], 4)
    for theta in random.dirichlet(np.ones(chains), (20, chains)):
        nearby = replace(fitted, theta=0.98 * fitted.theta + 0.02 * theta)
        assert nearby.score(sequence) < fitted.score(sequence)


def test_counting_recovers_a_chain_that_follows_another():
    own = np.array([[0.1, 0.6, 0.3], [0.3, 0.1, 0.6], [0.6, 0.3, 0.1]])
    follow = np.array([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]])
    truth = InfluenceModel(
        np.array([[own, own], [follow, follow]]), np.array([[1.0, 0], [1, 0]]), own[:2]
    )
    fitted = InfluenceModel.fit([sample_states(truth, 6000, np.random.default_rng(1))], 3)
    np.testing.assert_allclose(fitted.theta, truth.theta, atol=0.03)
    np.testing.assert_allclose(fitted.transitions[:, 0], truth.transitions[:, 0], atol=0.03)


@pytest.mark.parametrize("log_durations", [True, False])
def test_quantizer_separates_short_from_long(log_durations):
    random = np.random.default_rng(0)
    long = random.random(4000) < 0.3
    length = np.where(long, random.normal(300, 30, 4000), random.normal(30, 5, 4000)).astype(int)
    state = np.tile(np.int16([0, 1]), 2000)
    periods = Periods(length.cumsum() - length, length, state)
    quantizer = Quantizer.fit([periods], log_durations=log_durations)
    np.testing.assert_allclose(quantizer.speech.weights, [0.7, 0.3], atol=0.03)
    np.testing.assert_array_equal(
        quantizer.sequence(periods), np.column_stack((long + 2 * state, long))
    )


def test_labels_never_shrink_as_periods_grow():
    mixture = Mixture(np.array([0.5, 0.5]), np.array([-1.0, 0.5]), np.array([0.2, 1.5]))
    labels = Quantizer(mixture, mixture).label(np.arange(1, 2000), np.zeros(1999, np.int16))
    assert (np.diff(labels[:, 0]) >= 0).all()
    assert set(labels[:, 0]) == {0, 1}


def test_missing_periods_have_no_state():
    periods = segment(drawn("##??....", "....#..#", frames_per_mark=20))
    labels = Quantizer.fit([periods]).sequence(periods)
    assert (labels == MISSING).all(axis=1).tolist() == [False, True, False, False, False]


@given(st.integers(0, 999), st.integers(2, 4), st.booleans())
@settings(max_examples=15)
def test_no_state_of_duration_is_empty(seed, components, log_durations):
    random = np.random.default_rng(seed)
    length = 1 + random.lognormal(random.uniform(3, 5), random.uniform(0.5, 1.5), 400).astype(int)
    periods = Periods(
        length.cumsum() - length, length, random.integers(4, size=400, dtype=np.int16)
    )
    quantizer = Quantizer.fit([periods], 2, components, log_durations)
    states = quantizer.sequence(periods)
    assert np.bincount(states.ravel(), minlength=quantizer.states).min() >= 4
    assert np.array_equal(quantizer.edges().sequence(periods), states)

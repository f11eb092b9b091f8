"""The running class scores."""

import dataclasses
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from livedialog.models.base import SpeakerOrder, Status
from livedialog.models.classifier import Classifier, Variety
from livedialog.models.episodes import StretchFinder
from livedialog.models.model_files import load_model
from livedialog.models.oim import InfluenceModel
from livedialog.models.quantizer import DurationEdges
from livedialog.training.oim_fitting import clip_sums
from livedialog.training.study import Recipe, Study
from livedialog.turns.activity import MISSING, reorder
from livedialog.turns.periods import segment
from livedialog.turns.smoothing import TimingRules
from tests.helpers import activities, drawn, random_blocks
from tests.labelled import examples, talk, train_examples

SETTING = load_model("setting")
SHAPES = (2, 2, 4, 4), (2, 2), (2, 4)
FIELDS = ("probability", "log_likelihood", "status")


@pytest.fixture(scope="module")
def model():
    return train_examples(examples(), Recipe())


def assert_same(first, second):
    for field in FIELDS:
        np.testing.assert_allclose(getattr(first, field), getattr(second, field), atol=1e-6)


@given(activities(), st.integers(0, 99), st.sampled_from([5, 12, 40]))
def test_any_split_into_blocks_gives_the_same_scores(activity, seed, window_s):
    whole, split = SETTING.scorer(window_s), SETTING.scorer(window_s)
    expected, parts = whole.push(activity), []
    for block in random_blocks(activity, seed):
        parts.append(split.push(block))
        split.overall()  # must change nothing
    assert len(expected.status) == len(activity) // 100
    joined = {field: np.concatenate([getattr(p, field) for p in parts]) for field in FIELDS}
    assert_same(expected, replace(expected, **joined))
    assert_same(whole.overall(), split.overall())
    assert whole.explain() == split.explain()


@given(activities())
def test_swapping_the_channels_changes_no_score(activity):
    straight, swapped = SETTING.scorer(20), SETTING.scorer(20)
    assert_same(straight.push(activity), swapped.push(reorder(activity, (1, 0))))
    assert_same(straight.overall(), swapped.overall())


def random_model(seed):
    random = np.random.default_rng(seed)
    varieties = tuple(
        Variety(
            label,
            DurationEdges((40 + 20 * label,), (100,)),
            InfluenceModel(*(random.dirichlet(np.ones(s[-1]), s[:-1]) for s in SHAPES)),
        )
        for label in (0, 1)
    )
    return Classifier(
        classes=("a", "b"),
        order=SpeakerOrder.UNORDERED,
        rules=TimingRules(min_pause=1),
        priors=np.array([0.5, 0.5]),
        varieties=varieties,
    )


def test_the_running_score_is_the_papers_formula_on_a_worked_example():
    model = replace(random_model(0), order=SpeakerOrder.ORDERED)
    activity = drawn("######....", "....###...", frames_per_mark=30)
    # Four periods, of 1.2, 0.6, 0.3 and 0.9 s. Silence is long from 0.4 s, and speech from 1 s.
    short_silence, long_silence, short_speech, long_speech = range(4)
    states = [
        (long_speech, long_silence),
        (short_speech, short_speech),
        (short_silence, short_speech),
        (long_silence, long_silence),
    ]
    oim = model.varieties[0].influence
    expected = oim.initial[0, states[0][0]] * oim.initial[1, states[0][1]]
    for now, following in pairwise(states):
        for c in (0, 1):
            expected *= sum(
                oim.theta[c, d] * oim.transitions[c, d, now[d], following[c]] for d in (0, 1)
            )
    scores = model.scorer(60).push(activity)
    assert scores.log_likelihood[-1, 0, 0] == pytest.approx(np.log(expected))


@given(activities(max_periods=30))
def test_each_window_scores_the_periods_that_end_in_it_in_the_likelier_order(activity):
    model = random_model(1)
    for second, scores in enumerate(model.scorer(10).push(activity).log_likelihood[:, 0], 1):
        periods = segment(activity[: second * 100])
        before = (periods.end < second * 100 - 1000).sum()
        for variety, score in zip(model.varieties, scores, strict=True):
            states, oim = variety.durations.sequence(periods), variety.influence
            naive = max(oim.score(s) - oim.score(s[:before]) for s in (states, states[:, ::-1]))
            assert score == pytest.approx(naive, abs=1e-6)


def test_a_class_scores_as_its_likeliest_variety():
    activity, (first, second) = talk("calm", 60, 1), random_model(2).varieties
    plain = random_model(2).scorer(60).push(activity).log_likelihood[-1, 0]
    both = first, replace(second, label=0, log_weight=-5), second
    scores = replace(random_model(2), varieties=both).scorer(60).push(activity)
    np.testing.assert_allclose(scores.log_likelihood[-1, 0], [max(plain - [0, 5]), plain[1]])
    assert scores.status[-1, 0] == Status.OK


@pytest.mark.parametrize("name", ["conflict", "setting", "style"])
def test_a_built_in_probability_follows_from_the_logged_scores_alone(name):
    model = load_model(name)
    scores = model.scorer(60).push(np.append(talk("calm", 60, 3), talk("heated", 60, 4)))
    expected = model.calibration.probability(scores.log_likelihood, model.priors)
    np.testing.assert_allclose(scores.probability[30:], expected[30:])


def test_training_scores_a_clip_as_the_scorer_does(model):
    study = Study(examples(each=2), Recipe(rules=TimingRules(min_pause=1)))
    running, chosen = replace(model, rules=study.recipe.rules), study.clip_seconds == 30
    counts = study.in_pieces(model.longest_period).symbol_steps(model.varieties[0].durations)
    expected = running.scores(clip_sums(running, [counts[chosen]] * 2)).log_likelihood
    for clip, scores in zip(chosen.nonzero()[0], expected, strict=True):
        timings, scorer = study.examples[study.clip_example[clip]].timings, running.scorer(60)
        scorer.push(timings.activity(study.clip_start[clip], study.clip_stop[clip]))
        np.testing.assert_allclose(scorer.overall().log_likelihood[0], scores)


@pytest.mark.parametrize(
    "activity",
    [
        np.zeros(9000, np.int16),
        np.full(9000, MISSING, np.int16),
        np.ones(9000, np.int16),
        talk("calm", 90, 1) & 1,
    ],
    ids=["silence", "missing", "one long sound", "monologue"],
)
def test_no_probability_without_a_dialog(activity):
    scorer = SETTING.scorer(60)
    for scores in (scorer.push(activity), scorer.overall()):
        assert (scores.status == Status.TOO_LITTLE).all()
        assert np.isnan(scores.probability).all()
        assert np.isfinite(scores.log_likelihood).all()
    assert scorer.explain() == []


def test_silence_after_talk_fades_the_score_and_favours_no_other_class(model):
    scores = model.scorer(60).push(np.append(talk("heated", 60, 50), np.zeros(7000, np.int16)))
    assert (scores.status[:3] == Status.TOO_LITTLE).all()
    assert np.nanmax(scores.probability[59:, 0, 0]) < 0.7
    assert (scores.status[120:] == Status.TOO_LITTLE).all()
    assert len(set(scores.log_likelihood[60:120, 0, 0])) > 20


def test_the_models_timing_rules_apply_to_any_source():
    activity = SETTING.rules.apply(talk("calm", 60, 2), 2)
    chopped = activity.copy()
    inside = segment(activity)
    for start in inside.start[(inside.state > 0) & (inside.length > 60)]:
        chopped[start + 25 : start + 35] = 0
    assert_same(SETTING.scorer(60).push(activity), SETTING.scorer(60).push(chopped))


def test_a_conversation_that_fits_no_class_is_unfamiliar(model):
    strange = np.tile(drawn("#.", ".#", frames_per_mark=25), 140)
    for each in (SETTING, model):
        assert each.scorer(60).push(strange).status[-1, 0] != Status.OK


def test_a_new_conversation_gets_its_class_and_an_explanation(model):
    scorer = model.scorer(60)
    scores = scorer.push(talk("heated", 60, 99))
    assert scores.status[-1, 0] == Status.OK
    assert 0.85 < scores.probability[-1, 0, model.classes.index("heated")] < 1
    assert 1 <= len(scorer.explain()) <= 3
    assert "overlap" in scorer.explain()[0]
    label, session, typical = scorer.compare()
    assert label == "heated"
    assert [each.rows for each in session] == [each.rows for each in typical]
    assert all(np.allclose(each.values.sum(axis=1), 1) for each in session)


def test_a_model_of_each_person_follows_a_swap():
    people = train_examples(
        [
            dataclasses.replace(example, timings=example.timings.pick(order), label=label)
            for example in examples(each=2, lead=3)
            for label, order in (("leader", (0, 1)), ("listener", (1, 0)))
        ],
        Recipe(SpeakerOrder.PER_PERSON),
    )
    activity = talk("calm", 60, 77, lead=3)
    scores, swapped = (people.scorer(60).push(a) for a in (activity, reorder(activity, (1, 0))))
    assert scores.probability[-1].argmax(axis=1).tolist() == [0, 1]
    np.testing.assert_allclose(scores.probability, swapped.probability[:, ::-1], atol=1e-9)


def test_a_splice_is_followed_and_found(model):
    scores = model.scorer(60).push(np.append(talk("calm", 120, 60), talk("heated", 120, 61)))
    probability, status = scores.probability[:, 0], scores.status[:, 0]
    assert 10 < (probability[120:, 1] > 0.5).argmax() <= 40
    whole, live = StretchFinder(model.classes), StretchFinder(model.classes)
    whole.push(probability, status)
    for second in range(240):
        live.push(probability[second : second + 1], status[second : second + 1])
    calm, heated = whole.stretches()
    assert live.stretches() == [calm, heated]
    assert (calm.label, calm.start_s, heated.label, heated.end_s) == ("calm", 0, "heated", 240)
    assert calm.end_s == heated.start_s == pytest.approx(120, abs=18)

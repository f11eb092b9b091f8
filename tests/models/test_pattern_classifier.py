"""The regression on patterns."""

import numpy as np
from msgspec.structs import replace

from livedialog.models.base import Status
from livedialog.models.model_files import load_model
from livedialog.models.patterns import ChangeFinder
from livedialog.training.pattern_fitting import measure
from livedialog.training.study import Recipe, Study
from livedialog.turns.periods import segment
from livedialog.turns.smoothing import TimingRules
from tests.helpers import drawn
from tests.labelled import examples, talk
from tests.models.test_model_files import VERSION_1

MODEL = load_model(VERSION_1)


def test_training_measures_a_clip_as_the_scorer_does():
    recipe = Recipe(rules=TimingRules(min_pause=1))
    study = Study(examples(each=2), recipe)
    measured = measure(study)[0]
    running = replace(MODEL, rules=recipe.rules)
    for clip in (study.clip_seconds == 60).nonzero()[0]:
        timings = study.examples[study.clip_example[clip]].timings
        activity = timings.activity(study.clip_start[clip], study.clip_stop[clip])
        inputs = running.inputs(running.scorer(60).rolling_sums(activity))[1]
        features = inputs[-1, : -len(running.classes)]
        np.testing.assert_allclose(measured[clip], features, atol=1e-4)


def test_changes_know_both_speakers_histories():
    periods = segment(drawn("###.......####.", "....##.####...."))
    changes = ChangeFinder().push(periods.start, periods.state)
    assert (changes.frame[changes.speaker == 0].tolist()) == [3, 10, 14]
    of_a = changes.speaker == 0
    assert changes.own[:, of_a][:, -1].tolist() == [4, 11, 14]
    assert changes.partner[:, of_a][:, -1].tolist() == [3, 7, 8]
    assert changes.partner_talks[of_a].tolist() == [False, True, False]


def test_a_conversation_that_turns_into_a_monologue_loses_its_score():
    monologue = np.tile(drawn("#####.", "......", frames_per_mark=50), 15)
    status = MODEL.scorer(60).push(np.append(talk("calm", 60, 5), monologue)).status[:, 0]
    assert (status[30:70] != Status.TOO_LITTLE).all()
    assert (status[91:] == Status.TOO_LITTLE).all()


def test_its_reasons_are_patterns():
    scorer = MODEL.scorer(60)
    scorer.push(talk("heated", 60, 99))
    assert "much overlap" in scorer.explain()
    assert scorer.compare() is None

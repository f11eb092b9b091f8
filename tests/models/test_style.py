import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from livedialog.errors import InputError
from livedialog.models.base import Status
from livedialog.models.model_files import BUILTIN_FOLDER, load_model
from livedialog.models.semi_markov import RULES, SECONDS, SemiMarkov, statistics
from livedialog.models.style import STYLES, StyleModel, StyleScorer
from livedialog.turns.activity import MISSING, reorder
from livedialog.turns.periods import segment
from tests.helpers import activities, conversation, drawn, random_blocks

MODEL = load_model("style")
TALK = activities(max_length=600)


def chat(overlap_s, turn_s, minutes=2):
    """Turns that overlap by so much, with one silence in each round."""
    seconds = [turn_s, overlap_s, turn_s, 0.5]
    frames = np.round(np.multiply(seconds, 100)).astype(int)
    return np.resize(np.repeat([1, 3, 2, 0], frames), minutes * 6000).astype(np.int16)


@given(TALK, st.integers(0, 99), st.sampled_from([1, 20, 60]))
def test_blocks_do_not_matter(activity, seed, window_s):
    whole, split = MODEL.scorer(window_s), MODEL.scorer(window_s)
    expected, parts = whole.push(activity), []
    for block in random_blocks(activity, seed):
        parts.append(split.push(block))
        split.overall()
    assert len(expected.status) == len(activity) // 100
    for field in ("probability", "log_likelihood", "status"):
        joined = np.concatenate([getattr(part, field) for part in parts])
        np.testing.assert_allclose(joined, getattr(expected, field), atol=1e-6)
        overall = (getattr(scorer.overall(), field) for scorer in (split, whole))
        np.testing.assert_allclose(*overall, atol=1e-6)
    assert split.explain() == whole.explain()


@given(TALK)
def test_swapping_channels_swaps_the_people(activity):
    scores, swapped = (MODEL.scorer(60).push(a) for a in (activity, reorder(activity, (1, 0))))
    np.testing.assert_allclose(swapped.probability, scores.probability[:, ::-1], atol=1e-9)
    assert np.array_equal(swapped.status, scores.status[:, ::-1])


@given(TALK, st.integers(0, 3), st.integers(0, 99))
def test_running_sums_equal_a_plain_computation(activity, history, seed):
    model = SemiMarkov.fit(statistics(segment(conversation(120)), history), history)
    scorer = StyleScorer(StyleModel(classes=("only",), styles=(model,)), 10)
    smoothed = RULES.apply(activity, 2)
    sums = np.concatenate([scorer.rolling_sums(b) for b in random_blocks(activity, seed)])
    for second, found in enumerate(sums[:, 0, :, SECONDS], 1):
        end = second * 100 - RULES.delay
        window = smoothed[max(end - 1000, 0) : max(end, 0)]
        assert found == pytest.approx(
            [(window == state).sum() / 100 for state in range(4)], abs=1e-9
        )
    sides = (smoothed, reorder(smoothed, (1, 0)))
    expected = [float(model.score(statistics(segment(side), history))) for side in sides]
    assert scorer.overall_sums()[0, ..., STYLES].sum(axis=(1, 2)) == pytest.approx(expected)


@pytest.mark.parametrize("state", [0, 1, 3, MISSING])
def test_silence_monologue_and_missing_audio_get_no_probability(state):
    scorer = MODEL.scorer(60)
    assert scorer.push(chat(1, 5)).status[-1, 0] == Status.OK
    scores = scorer.push(np.full(7000, state, np.int16))
    assert (scores.status[-5:] == Status.TOO_LITTLE).all()
    assert np.isnan(scores.probability[-5:]).all()
    assert scorer.explain() == []


def test_overlap_and_short_turns_favour_the_overlapping_style():
    calm, busy = MODEL.scorer(60), MODEL.scorer(60)
    lively = np.resize(np.repeat([1, 3, 2, 3], [400, 200, 400, 200]), 12000).astype(np.int16)
    leaders = [s.push(a).probability[-1, 0] for s, a in ((calm, chat(0.1, 12)), (busy, lively))]
    assert [MODEL.classes[p.argmax()] for p in leaders] == ["one-at-a-time", "overlapping"]
    assert "long overlaps" in busy.explain()


def test_long_silences_are_unfamiliar():
    slow = drawn(("#" + "." * 19) * 6, ("." * 10 + "#" + "." * 9) * 6, frames_per_mark=100)
    assert (MODEL.scorer(60).push(slow).status[-1] == Status.UNFAMILIAR).all()


def test_a_long_session_is_as_familiar_as_each_of_its_minutes():
    for minute in (conversation(60), chat(0.1, 3, 1), chat(3, 4, 1)):
        short, long = MODEL.scorer(60), MODEL.scorer(60)
        short.push(minute)
        long.push(np.tile(minute, 20))
        assert short.overall().status.tolist() == long.overall().status.tolist() == [[0, 0]]


def test_scoring_imports_no_scipy():
    code = (
        "import sys, numpy; from livedialog.models.model_files import load_model;"
        "load_model('style').scorer(60).push(numpy.zeros(500, 'int16'));"
        "sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("table", "value"), [("transition", 0.9), ("scale", -1.0)])
def test_a_hand_broken_file_is_refused(tmp_path, table, value):
    document = json.loads((BUILTIN_FOLDER / "style.json").read_text("utf-8"))
    document["styles"][0][table][0][1] = value
    (tmp_path / "style.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=table):
        load_model(tmp_path / "style.json")

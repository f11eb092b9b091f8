"""Intervals and comparisons take the call as their unit, on synthetic waits."""

import numpy as np
import pytest

from livedialog.batch.pooling import Sample, Series, chance_of_rise, compare, pool, pooled_quantile

WAITS = [Series("waits", "agent")]


def calls(rng, count=20):
    """Each call has its own pace."""
    return [rng.normal(rng.normal(), 1, rng.integers(4, 20)).tolist() for _ in range(count)]


def samples(waits, speakers=("agent", "caller")):
    sides = [[own if name == "agent" else [] for name in speakers] for own in waits]
    return {str(n): Sample(list(speakers), {"waits": each}) for n, each in enumerate(sides)}


def test_the_interval_covers_the_true_median_although_calls_differ():
    rng = np.random.default_rng(0)
    estimates = [pooled_quantile(calls(rng), 0.5) for _ in range(300)]
    assert 0.92 <= np.mean([low <= 0 <= high for _, low, high in estimates]) <= 0.99


def test_too_few_values_give_no_bound():
    assert pooled_quantile([[], []], 0.5) is None
    assert pooled_quantile([[1, 2, 3] * 50], 0.5) == (2, None, None)
    assert pooled_quantile([[1, 2, 3], [2, 3, 4]] * 3, 0.95).high is None


@pytest.mark.parametrize("paired", [False, True])
def test_a_rise_by_chance_is_as_rare_as_its_p_value_says(paired, monkeypatch):
    monkeypatch.setattr("livedialog.batch.pooling._SHUFFLES", 499)
    rng = np.random.default_rng(1)
    found = [chance_of_rise(calls(rng, 10), calls(rng, 10), 0.5, paired) for _ in range(200)]
    assert 0.03 <= np.mean(np.array(found) <= 0.1) <= 0.16


def test_the_same_scripts_are_compared_in_pairs():
    before = [[50 + 30 * script + turn for turn in range(5)] for script in range(12)]
    after = [[wait + 30 for wait in waits] for waits in before]
    assert compare(samples(after), samples(before), WAITS)[0].verdict == "regression"
    assert chance_of_rise(before, after, 0.5, paired=False) > 0.1


def test_one_bad_call_is_no_regression_but_vanished_replies_are():
    before = samples([[80] * 10] * 8)
    one_bad = samples([[80] * 10] * 7 + [[400] * 40])
    assert {each.verdict for each in compare(one_bad, before, WAITS)} == {"no_clear_regression"}
    assert compare(samples([[]] * 8), before, WAITS)[0].verdict == "regression"


def test_a_speaker_is_followed_by_name_whatever_the_order():
    mixed = samples([[80]]) | {"other": samples([[100]], ("caller", "agent"))["0"]}
    assert pool(mixed, WAITS)[0].estimate.value == 0.9

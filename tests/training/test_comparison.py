import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from livedialog.errors import InputError
from livedialog.models.base import SpeakerOrder
from livedialog.training.classifiers import prepare
from livedialog.training.comparison import brady_states, frame_cues, voice_cues
from livedialog.training.study import Example, Recipe, Study
from livedialog.turns.activity import MISSING
from livedialog.turns.periods import segment
from livedialog.turns.timings import Timings
from simulation.dialogs import CATEGORIES, SCENARIOS, Voice, Voiced, scenario
from tests.helpers import drawn
from tests.labelled import evaluate_examples

TIMING_METHODS = ("paper", "brady", "joint", "scp", "ttim")
RECIPE = Recipe(most_clips=60)


def cues_of(voice, rate=8000):
    timings = Timings.from_activity("one", "AB", np.ones(800, np.int16))
    frames = frame_cues(Voiced(timings, (voice, voice), rate))
    return voice_cues(frames[:, 0], np.ones(len(frames), bool))


@pytest.fixture(scope="module")
def examples():
    return scenario(SCENARIOS["B: flat and child, or dispute"], 120)


def test_bradys_states_remember_who_had_the_floor():
    periods = segment(drawn("##...#.?#", ".##.##.?."))
    assert brady_states(periods.state).tolist() == [1, 2, 6, 5, 6, 3, 5, 0, 1]


def test_clips_hold_the_periods_of_their_windows(examples):
    study = Study(examples, RECIPE)
    for clip in range(0, len(study.clip_example), 7):
        timings = study.examples[study.clip_example[clip]].timings
        dialog = study.periods_of(np.arange(len(study.clip_example)) == clip)
        whole = RECIPE.rules.apply(timings.activity(), 2)
        expected = whole[study.clip_start[clip] : study.clip_stop[clip]]
        assert dialog.state.repeat(dialog.length).tolist() == [MISSING, *expected.tolist()]


@pytest.mark.parametrize("method", TIMING_METHODS)
def test_without_roles_the_channel_order_does_not_matter(examples, method):
    swapped = [replace(example, timings=example.timings.pick((1, 0))) for example in examples]
    scores = []
    for each in (examples, swapped):
        study = Study(each, RECIPE)
        prepared = prepare(study, method)
        scores.append(prepared.predict(study.fold > 0, study.clip_seconds == 0)[0])
    np.testing.assert_allclose(*scores, atol=1e-3)


@pytest.mark.parametrize("method", ["brady", "joint", "scp", "ttim", "oim"])
def test_each_method_tells_simulated_disputes_from_flat_talk(examples, method):
    evaluation = evaluate_examples(examples, replace(RECIPE, method=method))
    assert evaluation.by_seconds[-1].balanced_accuracy > 0.7


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_papers_scenarios_run_on_simulated_dialogs(name):
    evaluation = evaluate_examples(scenario(SCENARIOS[name], 120), replace(RECIPE, method="brady"))
    assert sum(evaluation.recordings) == sum(CATEGORIES[kind].dialogs for kind in SCENARIOS[name])
    assert evaluation.beats_chance


@pytest.mark.parametrize("method", ["brady", "scp", "mog2"])
def test_with_roles_each_person_is_scored_on_their_own_side(method):
    random, examples = np.random.default_rng(0), []
    for index in range(6):
        audio = CATEGORIES["child"].sample(str(index), 30, random)
        for label, order in (("adult", (0, 1)), ("child", (1, 0))):
            examples.append(
                Example(audio.timings.pick(order), label, str(index), audio=audio, channels=order)
            )
    recipe = replace(RECIPE, method=method, order=SpeakerOrder.PER_PERSON, window_s=30)
    assert evaluate_examples(examples, recipe).by_seconds[-1].balanced_accuracy > 0.8


def test_acoustic_cues_follow_the_voice():
    pitch_range, enrate, flatness, drop_off = cues_of(Voice(swing=3, syllables=4))
    assert pitch_range == pytest.approx(6, abs=0.5)
    assert enrate == pytest.approx(4, abs=0.4)
    assert cues_of(Voice(swing=1))[0] == pytest.approx(2, abs=0.5)
    assert cues_of(Voice(syllables=6))[1] == pytest.approx(6, abs=0.5)
    assert cues_of(Voice(swing=3, breath=0.3))[2] > flatness
    assert cues_of(Voice(swing=3, dullness=0))[3] < drop_off - 3
    assert cues_of(Voice(swing=3), 44100)[:2] == pytest.approx([pitch_range, enrate], abs=0.3)


@pytest.mark.parametrize("method", ["mog1", "mog2"])
def test_the_acoustic_methods_tell_dull_voices_from_lively_ones(method):
    random, examples = np.random.default_rng(0), []
    for label, voice in (("dull", Voice(swing=1)), ("lively", Voice(swing=4))):
        for index in range(3):
            audio = replace(CATEGORIES["flat"].sample("", 20, random), voices=(voice, voice))
            examples.append(Example(audio.timings, label, f"{label} {index}", audio=audio))
    evaluation = evaluate_examples(examples, replace(RECIPE, method=method))
    assert evaluation.balanced_accuracy == pytest.approx(1)


def test_the_acoustic_methods_read_a_folder_of_audio(run, tmp_path, demo_audio):
    for index, start in enumerate((0, 7, 14, 20)):
        (folder := tmp_path / "data" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{index}.wav", demo_audio[start * 16000 :][:320_000], 16000)
    status, out, err = run("evaluate", "data", "--method", "mog2", "--json")
    assert status == 0, err
    assert json.loads(out)["recordings"] == [2, 2]


def test_the_acoustic_methods_ask_for_audio(examples):
    timings_only = [replace(example, audio=None) for example in examples]
    with pytest.raises(InputError, match="needs audio"):
        evaluate_examples(timings_only, replace(RECIPE, method="mog1"))

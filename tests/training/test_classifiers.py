"""`train` and `evaluate`, and the labelled data that they read."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from livedialog.diarization.attribution import ONE_MICROPHONE
from livedialog.errors import InputError
from livedialog.findings import Aspect
from livedialog.inputs.recording import Selection
from livedialog.models.base import Calibration, SpeakerOrder, softmax
from livedialog.models.model_files import load_model, save_model
from livedialog.session.whole_recording import label_recording
from livedialog.training.classifiers import evaluate
from livedialog.training.evaluation import accuracy_interval, calibration_error
from livedialog.training.labelled import Screening, read_examples
from livedialog.training.study import Recipe, Study, no_progress
from tests.helpers import read_json, write_conversation
from tests.labelled import MEAN_GAP, evaluate_examples, examples, talk, train_examples


@pytest.fixture
def data(tmp_path):
    for kind in MEAN_GAP:
        for n in range(5):
            write_conversation(tmp_path / "data" / kind / f"{kind}{n}.rttm", talk(kind, 70, n))
    return tmp_path / "data"


def read(path, order=SpeakerOrder.UNORDERED):
    return read_examples(path, Selection(), order, no_progress, Screening())


def table(data, text):
    (data / "labels.csv").write_text(text, "utf-8")
    return data / "labels.csv"


def test_from_a_folder_to_a_running_model(run, data, tmp_path):
    status, out, _ = run("train", data, "--out", "mood.json")
    assert status == 0
    assert "each left out in turn" in " ".join(out.split())
    assert "can be told apart" in out
    new = write_conversation(tmp_path / "new.rttm", talk("heated", 60, 9))
    assert run("replay", new, "--model", "mood.json", "--speed", "max", "--out", "s")[0] == 0
    assert read_json(tmp_path / "s" / "summary.json")["classes"]["mood"]["heated"] > 0.8
    assert "heated: 5 recordings" in run("models", "mood.json")[1]


def test_training_is_seeded_and_overwrites_nothing(run, data, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        out = run("train", data, "--out", f"{folder}/m.json", "--method", "oim", "--json")[1]
    assert json.loads(out)["beats_chance"]
    assert (tmp_path / "a/m.json").read_bytes() == (tmp_path / "b/m.json").read_bytes()
    assert load_model(tmp_path / "a/m.json").calibration == Calibration()
    status, _, err = run("train", data, "--out", "a/m.json")
    assert status == 2
    assert "exists already" in err


@pytest.mark.parametrize("method", ["default", "paper", "patterns"])
def test_each_trainable_method_runs_live_and_only_an_oim_follows_from_its_scores(method, tmp_path):
    trained = train_examples(examples(each=3), Recipe(method=method, most_clips=200))
    save_model(trained, tmp_path / "m.json")
    model = load_model(tmp_path / "m.json")
    scores = model.scorer(60).push(talk("heated", 60, 9))
    assert scores.probability[-1, 0, 1] > 0.7
    if method == "paper":
        assert model.varieties[0].durations != model.varieties[1].durations
        np.testing.assert_allclose(scores.probability[-1], softmax(scores.log_likelihood[-1]))
    elif method == "default":
        expected = model.calibration.probability(scores.log_likelihood[20:], model.priors)
        np.testing.assert_allclose(scores.probability[20:], expected)


def test_evaluate_says_when_the_patterns_do_clearly_better(run, tmp_path):
    """Both classes have only periods that the influence model calls brief."""
    random = np.random.default_rng(0)
    for label, (low, high) in (("quick", (21, 30)), ("slow", (36, 49))):
        for n in range(5):
            state = np.resize(np.array([1, 0, 2, 0], np.int16), 200)
            activity = state.repeat(random.integers(low, high, 200))[:4000]
            write_conversation(tmp_path / "fine" / label / f"{label}{n}.rttm", activity)
    status, out, _ = run("evaluate", tmp_path / "fine", "--window", "10")
    assert status == 0
    assert "--method patterns does clearly better" in " ".join(out.split())


def test_meaningless_labels_are_said_to_be_so(run, data, tmp_path):
    for n in range(5):
        write_conversation(data / "heated" / f"heated{n}.rttm", talk("calm", 70, 10 + n))
    status, out, _ = run("train", data, "--out", "m.json")
    assert status == 0
    assert "cannot be told apart" in out
    scores = load_model(tmp_path / "m.json").scorer(60).push(talk("calm", 60, 30))
    assert scores.probability[-1].max() < 0.8


def test_evaluate_reports_accuracy_against_seconds_heard(run, data):
    report = json.loads(run("evaluate", data, "--json", "--window", "30", "--method", "oim")[1])
    curve = {heard["seconds"]: heard["balanced_accuracy"] for heard in report["by_seconds"]}
    assert list(curve) == [5, 10, 15, 30, 60, None]
    assert report["balanced_accuracy"] == curve[30] > 0.95
    assert 0.5 < report["interval"][0] < 0.9
    assert np.sum(report["confusion"]) == 30


def test_class_sizes_are_priors_only_when_asked():
    calm = [replace(e, label="rare" if n < 2 else "usual") for n, e in enumerate(examples(8)[:8])]
    even, sized = (
        train_examples(calm, Recipe(method="oim", class_priors=asked)).priors
        for asked in (False, True)
    )
    np.testing.assert_allclose([even, sized], [[0.5, 0.5], [0.25, 0.75]])


def test_ordered_order_tell_who_leads_and_unordered_ones_cannot():
    led = [
        replace(example, timings=example.timings.pick(order), label=label)
        for example in examples(each=2, lead=3)
        for label, order in (("first leads", (0, 1)), ("second leads", (1, 0)))
    ]
    assert evaluate_examples(led, Recipe(SpeakerOrder.ORDERED)).balanced_accuracy > 0.9
    assert evaluate_examples(led, Recipe()).balanced_accuracy == pytest.approx(0.5)


def test_a_group_stays_in_one_fold_and_every_fold_has_every_class():
    many = [replace(e, group=f"{e.label} {n // 2}") for n, e in enumerate(examples(each=40))]
    study = Study(many, Recipe())
    assert study.folds == 5
    assert (study.fold[::2] == study.fold[1::2]).all()
    assert np.bincount(study.fold * 2 + study.label).tolist() == [8] * 10


def test_calibration_error_and_interval_by_hand():
    probability = np.array([[0.9, 0.1], [0.9, 0.1], [0.4, 0.6], [0.4, 0.6]])
    error = calibration_error(probability, np.array([0, 1, 1, 1]), np.full(4, 0.25))
    assert error == pytest.approx((0.9 - 0.5) / 2 + (1 - 0.6) / 2)
    label, right = np.arange(400) % 2, np.arange(400) % 10 < 8
    assert accuracy_interval(right, label, np.arange(400), 0) == pytest.approx(
        (0.76, 0.84), abs=0.01
    )


def test_audio_timings_and_sessions_mix(run, data, demo_wav):
    shutil.copy(demo_wav, data / "calm")
    other = write_conversation(data.parent / "other.rttm", talk("heated", 40, 20))
    assert run("replay", other, "--speed", "max", "--out", data / "heated" / "session")[0] == 0
    found = read(data)
    assert [example.label for example in found] == ["calm"] * 6 + ["heated"] * 6
    assert [example.timings.frames for example in found if example.audio] == [4000]


def test_labels_that_hide_gaps_are_named_and_left_out(run, data):
    def write_abutting(name, step):
        line = "SPEAKER x 1 {} {} <NA> <NA> {} <NA> <NA>\n"
        lines = (line.format(n * step, step, "AB"[n % 2]) for n in range(60))
        (data / "calm" / f"{name}.rttm").write_text("".join(lines), "utf-8")

    write_abutting("tiled", 2)
    report = json.loads(run("evaluate", data, "--json", "--method", "oim")[1])
    assert report["recordings"] == [5, 5]
    assert report["warnings"][0].startswith("Left out tiled: ")
    for n in range(5):
        write_abutting(f"calm{n}", 3 + n)
    status, _, err = run("train", data)
    assert status == 2
    assert "Left out calm0: " in err
    assert "Likewise calm1, calm2, calm3 and 2 more." in err


def test_recordings_from_one_microphone_train_a_model_unless_mixed_with_others(
    run, data, monkeypatch, tmp_path
):
    def from_one_microphone(recording):
        mono = recording.name != with_two
        return replace(label_recording(recording), findings=(ONE_MICROPHONE,) * mono)

    with_two = None
    monkeypatch.setattr("livedialog.training.labelled.label_recording", from_one_microphone)
    assert run("train", data, "--method", "oim", "--out", tmp_path / "mono.json")[0] == 0
    model = load_model(tmp_path / "mono.json")
    assert Aspect.OVERLAP not in model.needs and Aspect.GAPS in model.needs
    assert "one microphone" in " ".join(model.card.limits)
    with_two = "calm0"
    status, _, err = run("evaluate", data, "--method", "oim")
    assert status == 2 and "Left out calm1: One microphone" in err


def test_three_speakers_need_a_choice(run, data):
    write_conversation(
        data / "calm" / "three.rttm",
        np.append(talk("calm", 40, 7), talk("calm", 40, 8) << 1),
        "ABC",
    )
    assert "pick two with --speakers" in run("evaluate", data)[2]
    assert run("evaluate", data, "--speakers", "A,B", "--method", "oim")[0] == 0


def test_a_table_labels_parts_and_orders_speakers(data):
    rows = "Path;Label;Start;End;Speaker\r\ncalm\\calm0.rttm;Calm;0;20,5;B\r\n\r\n"
    second, first = read(table(data, rows + "calm/calm0.rttm;calm ;0:30;;\r\n"))
    assert (first.label, first.timings.frames, first.timings.speakers[0]) == ("calm", 2050, "B")
    assert (second.label, second.start, second.group) == ("calm", 3000, first.group)


def test_copies_and_named_groups_are_kept_together(data):
    shutil.copy(data / "calm/calm0.rttm", data / "copy.rttm")
    rows = ("calm/calm0.rttm,a,", "copy.rttm,a,Ann", "calm/calm1.rttm,b,ann", "calm/calm2.rttm,b,")
    groups = [e.group for e in read(table(data, "\n".join(("path,label,group", *rows))))]
    assert groups[0] == groups[1] == groups[3] != groups[2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,class\nx,y", "no header row"),
        ("path,label\n", "no rows"),
        ("path,label\nnone.rttm,a", "line 2: .*does not exist"),
        ("path,label\ncalm/calm0.rttm,", "line 2: the label is empty"),
        ("path,label,groups\ncalm/calm0.rttm,a,1", "call it 'group'"),
        ("path,label,start\ncalm/calm0.rttm,a,soon", "'soon' is not a time"),
        ("path,label,start,end\ncalm/calm0.rttm,a,9,3", "end must come after"),
        ("path,label,end\ncalm/calm0.rttm,a,01:00:00", "has no part from 0 to 3600 s"),
        ("path,label,speaker\ncalm/calm0.rttm,a,C", "no speaker 'C'"),
        ("path,label\ncalm/calm0.rttm,a\ncalm/calm0.rttm,b", "labelled both"),
        ("path,label\ncalm/calm0.rttm,a\ncalm/calm1.rttm,a", "two classes"),
        ("path,label\ncalm/calm0.rttm,a\ncalm/calm1.rttm,b", "in one recording or group"),
        ("path,label,group\ncalm/calm0.rttm,a,#REF!", "line 2: the group is #REF!"),
        ("path,label\ncalm/calm0.rttm,\x1b[31m", "one line"),
    ],
)
def test_a_bad_table_gets_a_message_that_names_the_cause(data, text, message):
    with pytest.raises(InputError, match=message):
        evaluate(table(data, text))


def test_bad_folders_and_options_make_no_model(run, data, tmp_path):
    for n in range(5):
        write_conversation(data / "heated" / f"heated{n}.rttm", talk("heated", 70, n)[:300] | 2)
    for arguments, message in (
        ([data], "too little conversation"),
        ([data / "calm"], "not sorted into classes"),
        ([data / "calm" / "calm0.rttm"], "no labels"),
        ([data, "--method", "brady"], "no method"),
        ([data, "--window", "1"], "window_s must be"),
    ):
        status, out, err = run("train", *arguments, "--out", "m.json")
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert message in err
    assert not (tmp_path / "m.json").exists()

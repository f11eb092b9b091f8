"""Model files, and the `models` command."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

from livedialog.errors import InputError
from livedialog.models.model_files import (
    builtin_names,
    load_model,
    model_text,
    read_model,
    save_model,
)
from tests.labelled import talk

# Written by `train` from the synthetic conversations of tests/labelled.py. Never write it again:
# it stands for the files that users keep.
VERSION_1 = Path(__file__).parents[1] / "samples" / "model-v1.json"


def test_a_version_1_file_still_gives_its_scores():
    scorer = load_model(VERSION_1).scorer(60)
    scores = scorer.push(talk("heated", 60, 99))
    np.testing.assert_allclose(scores.probability[[9, 59], 0, 1], [0.95833, 0.95833], atol=1e-4)
    np.testing.assert_allclose(scores.log_likelihood[-1, 0], [-268.8545, -180.4626], atol=1e-3)


def test_a_copy_of_format_2s_conflict_keeps_its_names_and_takes_todays_parameters(tmp_path):
    names = {"name": "row", "classes": ["calm", "quarrel"], "card": {"summary": "Mine."}}
    (tmp_path / "m.json").write_text(json.dumps({"format_version": 2, "kind": "conflict", **names}))
    copy, activity = load_model(tmp_path / "m.json"), talk("heated", 40, 1)
    assert (copy.name, copy.classes, copy.card.summary) == ("row", ("calm", "quarrel"), "Mine.")
    scores = (each.scorer(60).push(activity).probability for each in (copy, load_model("conflict")))
    np.testing.assert_array_equal(*scores)


def test_a_style_model_of_format_2_still_scores_by_its_regression(tmp_path):
    document = json.loads(model_text(read_model("style")))
    backend = {
        "seconds": [60],
        "usual": [[0] * 8],
        "limits": [[[0] * 8, [1] * 8]],
        "weights": [[[0, 0]] * 3 + [[0, 10]] + [[0, 0]] * 4],  # on the share of overlap
        "bias": [[1, 0]],
    }
    old = {key: document[key] for key in ("kind", "name", "classes", "styles", "card")}
    (tmp_path / "m.json").write_text(json.dumps({"format_version": 2, **old, "backend": backend}))
    activity = np.resize(np.repeat([1, 3, 2, 3], [400, 100, 400, 100]), 9000).astype(np.int16)
    scores = load_model(tmp_path / "m.json").scorer(60).push(activity)
    assert scores.probability[-1, 0, 1] == pytest.approx(1 / (1 + np.exp(1 - 10 * 0.2)))


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["varieties", 0, "label"], 1, "order of the classes"),
        (["varieties", 0, "durations", "speech"], [50, 20], "as many edges"),
        (["varieties", 0, "durations", "speech"], [0], "edges must rise"),
        (["calibration", "temperature"], 0, "temperature"),
        (["episodes", "full"], 0.1, "neutral must be under full"),
    ],
)
def test_a_broken_influence_model_gets_a_clear_message(tmp_path, place, value, message):
    document = json.loads(model_text(read_model("conflict")))
    reduce(getitem, place[:-1], document)[place[-1]] = value
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"m.json.*{message}"):
        load_model(tmp_path / "m.json")


@pytest.mark.parametrize("name", builtin_names())
def test_a_model_survives_saving(name, tmp_path):
    save_model(read_model(name), tmp_path / "copy.json")
    assert model_text(read_model(tmp_path / "copy.json")) == model_text(read_model(name))


def test_a_failed_save_keeps_the_earlier_model(tmp_path, monkeypatch):
    def fill_the_disk(path, text, encoding):
        path.write_bytes(text[:9].encode())
        raise OSError("No space left on device")

    (folder := tmp_path / "models").mkdir()
    save_model(read_model("style"), folder / "m.json")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save_model(read_model("setting"), folder / "m.json", overwrite=True)
    assert [read_model(path).name for path in folder.iterdir()] == ["style"]


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["format_version"], 4, "newer livedialog"),
        (["format_version"], "one", "format_version"),
        (["kind"], "pickle", "unknown kind"),
        (["classes"], ["a", "a"], "distinct classes"),
        (["classes"], ["a", "b", "c"], "each class needs"),
        (["classes", 0], "\x1b[2J", "one line"),
        (["roles"], "both", "order.*both"),
        (["rules", "min_pause"], 10**9, "rules are"),
        (["priors"], [1, 0], "priors"),
        (["quantizer"], None, "quantizer must be"),
        (["quantizer", "speech", "deviations", 0], 0, "above 0"),
        (["influence", 0, "theta", 0], [0.9, 0.9], "sum to 1"),
        (["influence", 1, "transitions", 0, 1, 2, 3], 0.99, "sum to 1"),
        (["influence", 0, "initial", 0], [1], "initial.*shape"),
        (["layer", "weights", 3, 0], float("nan"), "backend.weights holds NaN"),
        (["layer", "bias", 0], "0.5", "must hold numbers"),
        (["layer", "bias", 0], 1e300, "absurd"),
        (["layer", "scale"], [1.0], "shape"),
        (["layer", "doubt"], 2, "label_smoothing"),
    ],
)
def test_a_file_broken_by_hand_gets_a_clear_message(tmp_path, place, value, message):
    document = json.loads(VERSION_1.read_text("utf-8"))
    reduce(getitem, place[:-1], document)[place[-1]] = value
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"m.json.*{message}"):
        load_model(tmp_path / "m.json")


@pytest.mark.parametrize(
    "content",
    [VERSION_1.read_bytes()[:5000], b"", b"[]", b"\x80\x04\x95", b"[" * 10**5],
    ids=["cut short", "empty", "a list", "a pickle", "nested"],
)
def test_a_damaged_file_is_refused_in_one_line(run, tmp_path, content):
    (tmp_path / "m.json").write_bytes(content)
    status, _, err = run("models", "m.json")
    assert (status, err.count("\n")) == (2, 1)
    assert "m.json" in err


def test_models_lists_and_describes(run):
    assert [model["name"] for model in json.loads(run("models", "--json")[1])] == builtin_names()
    assert "setting: adult-child, chat, instruction" in run("models")[1]
    card = " ".join(run("models", "setting")[1].split())
    for words in (
        "Switchboard",
        "non-commercial",
        "Balanced accuracy",
        "corpus left out",
        "chat: Θ",
    ):
        assert words in card
    assert len(json.loads(run("models", "setting", "--json")[1])["matrices"]) == 20
    status, _, err = run("models", "seting")
    assert status == 2
    assert "setting" in err

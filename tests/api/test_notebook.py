"""What a notebook needs: labels in and out, corpora, tidy tables and a picture."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyannote.core import Annotation, Segment

import livedialog
from livedialog.findings import Aspect, Finding
from livedialog.turns.activity import MISSING, mark_unknown
from livedialog.turns.timings import Timings
from tests.formats import dialog
from tests.helpers import conversation, write_conversation

ROWS = [(("Ann", "Bob")[who], start, end) for start, end, who in dialog.TURNS]
FRAME = pd.DataFrame(ROWS, columns=["speaker", "start_s", "end_s"])


def annotation():
    made = Annotation("talk")
    for who, start, end in ROWS:
        made[Segment(start, end)] = who
    return made


@pytest.mark.parametrize(
    "labels",
    [
        annotation(),
        FRAME,
        FRAME.assign(to="all", length=7, start_ms=0, text='say "\r' * 50_000),
        FRAME.set_index("speaker"),
        FRAME.set_index("speaker", drop=False),
        FRAME.reindex(range(8)),
        FRAME.assign(end_s=pd.to_timedelta(FRAME.end_s, unit="s")),
    ],
)
def test_labels_in_memory(labels):
    result = livedialog.analyze(labels)
    assert {name: own["talk_s"] for name, own in result.summary["speakers"].items()} == {
        "Ann": 7.5,
        "Bob": 7.5,
    }
    transitions = result.table("transitions")
    assert transitions.offset_s.tolist() == [0.5] * 5
    assert transitions.start_s.tolist() == [4, 7, 10, 13, 16]
    assert transitions.speaker.tolist() == ["Bob", "Ann", "Bob", "Ann", "Bob"]


@pytest.mark.parametrize("form", ["timings", "table", "annotation"])
@pytest.mark.parametrize("voids", [(), (Aspect.OVERLAP,)])
def test_what_comes_out_goes_back_in(form, voids):
    activity = conversation(40)
    activity[1000:1300], activity[-100:] = MISSING, 1
    mark_unknown(activity, 1, slice(2000, 2200), 2)
    names = ("Zoë Ng", "Noise") if form != "annotation" else ("Al", "Zoë Ng")
    timings = Timings.from_activity("talk", names, activity)
    first = livedialog.analyze(replace(timings, findings=(Finding("limit", "", voids=voids),)))
    again = livedialog.analyze(first.table("speech") if form == "table" else getattr(first, form)())
    assert list(again.summary["speakers"].items()) == list(first.summary["speakers"].items())
    assert again.summary["missing_s"] == 5


@pytest.mark.parametrize(
    ("columns", "cause"),
    [(["who", "a", "b"], "columns speaker, start"), (["speaker", "end", "start"], "line 2")],
)
def test_a_wrong_dataframe_is_explained(columns, cause):
    with pytest.raises(livedialog.InputError, match=cause):
        livedialog.analyze(pd.DataFrame(ROWS, columns=columns))


@pytest.fixture
def manifest(tmp_path):
    for seed, name in enumerate("ab"):
        write_conversation(tmp_path / "in" / f"{name}.rttm", conversation(60, seed), ("=x", "Bob"))
    (tmp_path / "phases.csv").write_text("name,start\nplay,0\nbook,30\n")
    rows = "in/a.rttm,phases.csv,eye,3,007\nin/b.rttm,phases.csv,,4.5,008\n"
    (tmp_path / "study.csv").write_text(f"path,phases,condition,age,id\n{rows}")
    return tmp_path / "study.csv"


def test_the_tables_are_a_batchs(run, manifest):
    assert run("analyze", manifest, "--out", "out", "--jobs", 1)[0] == 0
    study = livedialog.analyze(manifest)
    for name in ("sessions", "speakers", "phases", "turns", "transitions", "pooled"):
        written = pd.read_csv(f"out/{name}.csv", dtype={"id": str}).replace("'=x", "=x")
        pd.testing.assert_frame_equal(study.table(name), written, check_dtype=False)
    assert study.table("turns").age.dtype == float


def test_transitions_are_what_the_summary_counts(manifest):
    for one in livedialog.analyze(manifest):
        transfers, rows = one.summary["transfers"], one.table("transitions")
        assert len(rows) == transfers["count"] > 10
        assert rows.offset_s.median() == pytest.approx(transfers["median_offset_s"])
        overlaps = (rows.kind == "overlap").mean()
        assert overlaps == pytest.approx(transfers["negative_share"], abs=1e-4)
        events = one.table("events")
        assert (events.kind == "turn").sum() == len(one.table("turns"))


def test_a_folder_with_a_bad_file_and_edits(manifest, tmp_path):
    (tmp_path / "in" / "c.rttm").write_text("nothing")
    with pytest.warns(UserWarning, match="c: .*no SPEAKER lines"):
        livedialog.analyze(tmp_path / "in", out=tmp_path / "out")
    livedialog.edit(tmp_path / "out" / "b", exclude=[(0, 10)])
    with pytest.warns(UserWarning, match="edits of b"):
        study = livedialog.analyze(tmp_path / "in", out=tmp_path / "out")
    assert study.table("sessions").status.tolist() == ["ok", "ok", "error"]
    assert study["b"].summary["excluded_s"] == 10
    assert study["b"].timings().excluded.tolist() == [[0, 1000]]
    with pytest.raises(livedialog.InputError, match=r"3 recordings.*result\['a'\]"):
        study.events()


def test_a_corpus_in_one_file_or_dataframe(tmp_path):
    (tmp_path / "all.rttm").write_text(dialog.rttm(recording="a") + dialog.rttm(recording="b"))
    corpus = livedialog.analyze(tmp_path / "all.rttm", models=[livedialog.load_model("setting")])
    again = livedialog.analyze(corpus.table("speech"))
    assert again.recordings == ["a", "b"]
    assert again.table("transitions").equals(corpus.table("transitions"))
    assert list(corpus["b"].summary["classes"]) == ["setting"]


def test_a_batch_is_redone_for_another_loaded_model(manifest, tmp_path):
    for name in ("setting", "style"):
        study = livedialog.analyze(manifest, out=tmp_path / "o", models=livedialog.load_model(name))
        assert any(f"classes.{name}." in column for column in study.table("sessions"))


def test_jupyter_gets_the_timeline_with_names_as_text():
    names = ("<script>alert(1)</script>", "Bob")
    shown = livedialog.analyze(Timings.from_activity("a", names, conversation(30)))._repr_html_()
    assert "Who spoke when" in shown and "&lt;svg" in shown
    assert "&amp;lt;script&amp;gt;alert" in shown and "&lt;script&gt;alert" not in shown


def test_pandas_is_optional(manifest):
    program = (
        "import sys; sys.modules['pandas'] = None; import livedialog\n"
        "result = livedialog.analyze(sys.argv[1])\n"
        "print(result['a'].summary['duration_s']); result.table('turns')"
    )
    done = subprocess.run([sys.executable, "-c", program, manifest], capture_output=True, text=True)
    assert done.stdout.strip() == "60.0" and "pip install pandas" in done.stderr


def test_the_example_notebook_finds_the_effect_that_it_made(monkeypatch, tmp_path):
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    notebook = json.loads((Path(__file__).parents[2] / "examples/corpus_study.ipynb").read_bytes())
    names = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert len(names["transitions"]) == 48 * 39
    assert np.isclose(names["fit"].params["condition[T.video]"], 150, atol=25)

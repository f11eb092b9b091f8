"""Any labeller and any sink work with the engine, for two to six speakers."""

from pathlib import Path

import numpy as np
import pytest

import livedialog
from livedialog.engine.pipeline import Pipeline
from livedialog.findings import Aspect, Finding
from livedialog.inputs.recording import Medium, Source
from livedialog.models.base import Status
from livedialog.models.influence_tracker import Verdict
from livedialog.session.config import set_up
from livedialog.session.labellers import Block, Labeller
from livedialog.session.run import Session
from livedialog.session.sinks import Sink
from livedialog.settings import Settings
from livedialog.turns.activity import NO_ACTIVITY
from tests.helpers import conversation, drawn, read_json, read_rows, write_conversation


class PushToTalk(Labeller):
    """Three radios, which cannot send at once."""

    source = Source("radios", Medium.PIPE, [{"name": "radios"}])

    def __init__(self):
        self.seconds = list(
            drawn("##....#", "..##...", ".....#.", frames_per_mark=100).reshape(7, -1)
        )

    def read(self):
        self.now += 100 * bool(self.seconds)
        return Block(self.seconds.pop(0)) if self.seconds else None

    def finish(self):
        return Block(NO_ACTIVITY)

    def findings(self):
        return [
            Finding("half_duplex", "{speaker} cannot cut in", speaker=2, voids=(Aspect.OVERLAP,))
        ]


class Answers(Sink):
    def __init__(self):
        self.pairs, self.shares = [], []

    def push(self, update, snapshot):
        self.pairs += [(e.speaker, e.counterpart) for e in update.events if e.kind == "gap"]
        self.shares.append(snapshot.engine.figure("talk_share", 0).value)


def test_a_new_labeller_and_a_new_sink_need_no_change_to_the_engine():
    setup = set_up(Settings(names=("X", "Y", "Z"), models=("setting",)))
    summary = Session(PushToTalk(), setup).run(sink := Answers()).as_json()
    assert sink.pairs == [(1, 0), (2, 1), (0, 2)]
    assert (sink.shares[0], sink.shares[-1]) == (1, 0.5)
    assert (summary["silence_s"], summary["overlap_s"]) == (1, None)
    assert summary["class_status"] == {"setting": "not_measurable"}
    assert summary["warnings"] == ["Z cannot cut in"]


@pytest.mark.parametrize("names", ["ABC", "ABCDEF"])
def test_a_group_goes_through_replay_report_export_and_analyze(run, tmp_path, names):
    source = write_conversation(tmp_path / "g.rttm", conversation(200, speakers=len(names)), names)
    assert run("replay", source, "--speed", "max", "--out", "out")[0] == 0
    summary = read_json(Path("out/summary.json"))
    assert sum(own["talk_share"] for own in summary["speakers"].values()) == pytest.approx(1, 1e-3)
    assert summary["missing_s"] == 0
    assert len(summary["influence"]) == len(names) * (len(names) - 1)
    gaps = [row for row in read_rows(Path("out/turns.csv")) if row["kind"] == "gap"]
    assert {row["counterpart"] for row in gaps} == set(names)
    assert run("report", "out", "out")[0] == 0
    assert run("export", "out", "--out", "labels.TextGrid")[0] == 0
    assert livedialog.analyze("labels.TextGrid").summary["speakers"] == summary["speakers"]
    assert run("analyze", "out", "--out", "batch")[0] == 0
    row = read_rows(Path("batch/sessions.csv"))[0]
    assert float(row[f"{names[-1].lower()}.talk_s"]) == summary["speakers"][names[-1]]["talk_s"]


@pytest.mark.parametrize("blocks", [1, 7, 300])
def test_a_passing_fault_voids_only_the_scores_whose_window_holds_it(blocks):
    pipeline = Pipeline(set_up(Settings(names=("A", "B"), models=("setting",))))
    pipeline.findings = [Finding("fault", "", spans=((10_000, 11_000),), voids=(*Aspect,))]
    updates = [pipeline.push(block) for block in np.array_split(conversation(300), blocks)]
    statuses = np.concatenate([update.scores["setting"].status[:, 0] for update in updates])
    verdicts = np.concatenate([update.influence.verdict[:, 0, 1] for update in updates])
    for void in (statuses == Status.NOT_MEASURABLE, verdicts == Verdict.NOT_MEASURABLE):
        assert (np.flatnonzero(void) + 1).tolist() == list(range(102, 169))

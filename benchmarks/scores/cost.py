"""Processor time of the running scores."""

import time
from pathlib import Path

import numpy as np

from benchmarks.papers.markdown import table
from benchmarks.scores.held_out import MINUTE
from livedialog.models.files import load_model
from livedialog.models.influence_tracker import InfluenceTracker
from livedialog.turns.smoothing import TimingRules
from recipes.corpora import dialogs

_REPEATS = 5


def report(data: Path) -> str:
    calls = [timings.activity() for timings, _ in dialogs(data, "switchboard")[:20]]
    hour = TimingRules().apply(np.concatenate(calls)[: 60 * MINUTE], 2)

    def seconds(make, blocks):
        running, start = make(60), time.process_time()
        for block in blocks:
            running.push(block)
        return time.process_time() - start

    rows = []
    for name, make in (
        ("`setting`", load_model("setting").scorer),
        ("influence", InfluenceTracker),
    ):
        batch, live = (
            min(seconds(make, blocks) for _ in range(_REPEATS))
            for blocks in (np.split(hour, 12), np.split(hour, 3600)[:500])
        )
        rows.append((name, f"{1000 * batch:.0f} ms", f"{1000 * live / 500:.2f} ms"))
    return table(("Stage", "An hour, in blocks of 5 minutes", "A second, live"), rows)

"""Which figures and models give from one microphone what they give from the true timings."""

import tempfile
from pathlib import Path

import numpy as np

import livedialog
from livedialog.turns.measures import MEASURES
from livedialog.turns.timings import Timings
from tests.helpers import write_conversation


def _summary(activity):
    with tempfile.TemporaryDirectory() as folder:
        return livedialog.analyze(write_conversation(Path(folder, "talk.rttm"), activity)).summary


def _values(summary, name):
    """The pair's value, or else each person's; NaN where there is none."""
    places = [summary] if MEASURES[name].of_group else list(summary["speakers"].values())
    for part in name.split("."):
        places = [(place or {}).get(part) for place in places]
    return np.array(places, float)


def _verdicts(summary):
    for place in (summary, *summary["speakers"].values()):
        for model, classes in place["classes"].items():
            known = classes and None not in classes.values()
            yield model, max(classes, key=classes.get) if known else None
    for each in summary["influence"]:
        yield "influence", each["verdict"]


def report(sets):
    """`sets` maps a name to pairs of true and found activity."""
    summaries = {
        name: [
            (_summary(truth), _summary(found))
            for truth, found in pairs
            if all(len(spurts) for spurts in Timings.from_activity("", "AB", found).spurts)
        ]
        for name, pairs in sets.items()
    }
    print(
        "mean true > mean found (mean absolute error):",
        *(f"{k}, {len(v)} files;" for k, v in summaries.items()),
    )
    for name in (name for name, measure in MEASURES.items() if not measure.momentary):
        cells = []
        for pairs in summaries.values():
            values = np.hstack([[_values(each, name) for each in pair] for pair in pairs])
            true, found = values[:, np.isfinite(values).all(axis=0)]
            if len(true):
                cells.append(
                    f"{true.mean():.2f} > {found.mean():.2f} ({abs(true - found).mean():.2f})"
                )
            else:
                cells.append("-")
        print(f"{name:36}", *(f"{cell:26}" for cell in cells))
    for name, pairs in summaries.items():
        agree = {}
        for truth, found in pairs:
            for (model, true), (_, said) in zip(_verdicts(truth), _verdicts(found), strict=True):
                if true is not None:
                    agree.setdefault(model, []).append(true == said)
        print(name, "- the same verdict:", {m: f"{sum(a)} of {len(a)}" for m, a in agree.items()})

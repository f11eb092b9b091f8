"""Prints the bands and norms of the coaching preset, and how many reference sessions meet them.

No public corpus of coaching has timings. The nearest are conversations that a professional leads:
PriMock57's consultations, and KIParla's interviews, where the interviewer is the one who recurs.

    python -m recipes.coaching_bands ../shared/data
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from livedialog.turns.events import Thresholds
from livedialog.turns.measures import measure
from livedialog.turns.tally import Tally, Totals
from recipes.corpora import dialogs

# Each band's quantiles and the step that it is rounded to. A band leaves out the worst quarter,
# or a tenth at each end. But a coach should talk less than a doctor; that band ends at the median.
BANDS = {
    "talk_share": (0.1, 0.5, 0.05),
    "longest_monologue_s": (None, 0.75, 10),
    "per_5_min.speaker_changes": (0.1, 0.9, 5),
    "responses.median_s": (0.25, None, 0.1),
}


def references(data: Path):
    """Each session's kind, its timings, and which speaker leads it."""
    for timings, _ in dialogs(data, "primock57"):
        yield "consultations", timings, [n.endswith("doctor") for n in timings.speakers].index(True)
    kiparla = dialogs(data, "kiparla")
    appearances = Counter(name for timings, _ in kiparla for name in timings.speakers)
    for timings, row in kiparla:
        counts = [appearances[name] for name in timings.speakers]
        if row["label"] == "interview" and counts[0] != counts[1]:
            yield "interviews", timings, int(np.argmax(counts))


def figures(timings, leader):
    totals = Totals(tally := Tally(Thresholds(), 2))
    tally.push(timings.activity())
    return [measure(totals, name, None if "per_5" in name else leader) for name in BANDS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    found = list(references(parser.parse_args().data))
    kinds = np.array([kind for kind, *_ in found])
    table = np.array([figures(timings, leader) for _, timings, leader in found], float)
    for (name, (*quantiles, step)), values in zip(BANDS.items(), table.T, strict=True):
        low, high = (
            far if q is None else round(round(np.quantile(values, q) / step) * step, 2)
            for q, far in zip(quantiles, (-np.inf, np.inf), strict=True)
        )
        met = (low <= values) & (values <= high)
        tallies = (f"{met[kinds == k].sum()} of {n} {k}" for k, n in Counter(kinds).items())
        print(f"{name}: {low:g} to {high:g}, met by {' and '.join(tallies)}")
        print(f"norms = {np.quantile(values, np.linspace(0, 1, 11)).round(2).tolist()}")


if __name__ == "__main__":
    main()

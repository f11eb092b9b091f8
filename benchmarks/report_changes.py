"""How often the progress page calls a change clear, where there is none and where there is one.

Real dialogs are cut into half-minutes, which are dealt out at random to make sessions that differ
by chance alone. Different dialogs in a random order stand for days that differ without a trend.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from livedialog.frames import to_frames
from livedialog.turns.activity import SILENCE
from livedialog.turns.events import Thresholds
from livedialog.turns.periods import segment
from livedialog.turns.tally import Tally
from livedialog.turns.totals import Totals
from livedialog.views.report import changes
from recipes.corpora import dialogs

MEASURES = (
    "talk_share",
    "turns.median_s",
    "responses.median_s",
    "responses.p95_s",
    "longest_monologue_s",
    "interruptions.count",
    "backchannels.count",
    "conversational_turns",
    "wait_time.long_enough_share",
    "turns.answered_share",
)
CORPORA = ("switchboard", "childes_en", "maptask")
PIECE = to_frames(30)


def estimates(activity):
    tally, span = Tally(Thresholds(), 2), (0, len(activity))
    whole, *parts = (Totals(tally, *each) for each in (span, *changes.parts_of(*span)))
    tally.push(activity)
    return [changes.estimate(whole, parts, measure, 0) for measure in MEASURES]


def dealt(activity, rng):
    pieces = activity[: len(activity) // (2 * PIECE) * 2 * PIECE].reshape(-1, PIECE)
    return [half.ravel() for half in np.split(rng.permutation(pieces), 2)]


def slower(activity, seconds):
    """The first speaker leaves so much more time before each answer."""
    periods = segment(activity)
    state, lengths = periods.state, periods.length.copy()
    answers = (state[1:-1] == SILENCE) & (state[:-2] == 2) & (state[2:] == 1)
    lengths[1:-1] += answers * to_frames(seconds)
    return state.repeat(lengths)


def clear_share(series, judge=changes.overall, measures=MEASURES):
    verdicts = Counter(
        change.verdict
        for sessions in series
        for measure, course in zip(MEASURES, zip(*sessions, strict=True), strict=True)
        if measure in measures and (change := judge(course))
    )
    judged = verdicts["clear"] + verdicts["within chance"]
    return f"{verdicts['clear'] / judged:.1%} of {judged}"


def rows(talks, rng):
    halves = [dealt(talk, rng) for talk in talks]
    pairs = [[estimates(half) for half in both] for both in halves]
    days = [estimates(talk) for talk in talks]
    orders = [rng.choice(len(talks), 10, replace=False) for _ in range(200)]
    weeks = [[days[n] for n in order] for order in orders]
    slowed = [
        [pair[0], estimates(slower(b, 1))] for pair, (_, b) in zip(pairs, halves, strict=True)
    ]
    slowing = [
        [estimates(slower(talks[n], week / 9)) for week, n in enumerate(order)]
        for order in orders[:30]
    ]
    response = ["responses.median_s"]
    return {
        "Two sessions dealt from one dialog": clear_share(pairs),
        "Four different dialogs": clear_share(each[:4] for each in weeks),
        "Ten different dialogs": clear_share(weeks),
        "The latest step of those ten": clear_share(weeks, changes.latest),
        "Two dealt sessions, gaps 1 s longer in one": clear_share(slowed, measures=response),
        "Ten dialogs, gaps growing by 1 s": clear_share(slowing, measures=response),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    data, rng, columns = parser.parse_args().data, np.random.default_rng(0), []
    for corpus in CORPORA:
        long = [timings for timings, _ in dialogs(data, corpus) if timings.frames >= 10 * PIECE]
        talks = [timings.activity() for timings in long[:150]]
        columns.append(rows(talks, rng))
    print(f"| Called clear | {' | '.join(CORPORA)} |")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()

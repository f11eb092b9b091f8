"""How often the progress page calls a change clear, where there is none and where there is one.

A course is made of real dialogs. One client's sessions are half-minutes drawn from one dialog, with
answers that are a little earlier or later on each day. Different dialogs in a random order stand
for days that differ in everything. A change is put in by delaying one person's answers.
"""

import argparse
from itertools import product
from operator import itemgetter
from pathlib import Path

import numpy as np
from scipy.stats import linregress

from livedialog.frames import to_frames
from livedialog.review import change_detection
from livedialog.turns.activity import SILENCE
from livedialog.turns.events import Thresholds
from livedialog.turns.periods import segment
from livedialog.turns.tally import Tally
from recipes.corpora import dialogs

MEASURES = (
    "responses.median_s",
    "talk_share",
    "turns.median_s",
    "responses.p95_s",
    "longest_monologue_s",
    "interruptions.count",
    "backchannels.count",
    "conversational_turns",
    "wait_time.long_enough_share",
    "turns.answered_share",
)
CORPORA = ("switchboard", "childes_en", "primock57")
PIECE, DIALOGS, COURSES = to_frames(30), 50, 200
DAY_S = 0.1  # the standard deviation of one client's days
SHAPES = {  # in quarters of the change
    "a step": (4, 4, 4, 4, 0, 0, 0, 0),
    "a plateau": (4, 2, 1, 0, 0, 0, 0, 0),
    "a steady fall": (4, 3, 3, 2, 2, 1, 1, 0),
}


def estimates(activity):
    tally = Tally(Thresholds(), 2)
    totals = change_detection.totals_of(tally, 0, len(activity))
    tally.push(activity)
    return [change_detection.estimate(totals, measure, 0) for measure in MEASURES]


def drawn(talk, rng):
    """Ten minutes of half-minutes of this dialog."""
    return rng.choice(talk[: len(talk) // PIECE * PIECE].reshape(-1, PIECE), 20).ravel()


def slower(activity, seconds):
    """The first speaker answers so much later, and so no longer comes in early."""
    periods = segment(activity)
    state, lengths = periods.state.copy(), periods.length.copy()
    answers = np.flatnonzero((state[:-2] == 2) & (state[2:] == 1)) + 1
    gaps = lengths[answers] * np.where(state[answers] == SILENCE, 1, -1) + to_frames(seconds)
    state[answers], lengths[answers] = np.where(gaps > 0, SILENCE, 3), abs(gaps)
    return state.repeat(lengths)


def clear(sessions):
    """For each measure, whether the page calls its change clear."""
    found = change_detection.judged(list(zip(*sessions, strict=True)))
    return [bool(change and change.verdict == "clear") for change in found]


def straight_line(sessions):
    """The baseline: a t test of each measure's slope, at 5%."""
    courses = (
        [(n, each.value) for n, each in enumerate(course) if each]
        for course in zip(*sessions, strict=True)
    )
    return [
        len(each) > 2 and linregress(*zip(*each, strict=True)).pvalue < 0.05 for each in courses
    ]


def shares(courses, has_change):
    """Of a change, how often it is found; without one, how often a page has any clear change."""
    pick = itemgetter(0) if has_change else any
    ours, line = ([pick(test(each)) for each in courses] for test in (clear, straight_line))
    return f"{np.mean(ours):.0%} ({np.mean(line):.0%})"


def courses_of(*sizes_s):
    """Each row's title, the size of its change, and its shape."""
    yield "no change", 0, (0,) * 8
    for size_s, (name, shape) in product(sizes_s, SHAPES.items()):
        yield f"{name} of {size_s:g} s", size_s, shape


def one_client(talks, rng):
    for title, size_s, shape in courses_of(0.75, 1.5):
        delays = np.array(shape) * size_s / 4 + rng.normal(0, DAY_S, (len(talks), len(shape)))
        courses = [
            [estimates(slower(drawn(talk, rng), delay)) for delay in days]
            for talk, days in zip(talks, delays, strict=True)
        ]
        yield f"One client, {title}", shares(courses, size_s)


def different_dialogs(talks, rng):
    delayed = [[estimates(slower(talk, 1.5 * part / 4)) for talk in talks] for part in range(5)]
    lengths = [(f"no change in {count} sessions", 0, (0,) * count) for count in (4, 20)]
    for title, size_s, shape in (*lengths, *courses_of(1.5)):
        orders = (rng.choice(len(talks), len(shape), replace=False) for _ in range(COURSES))
        courses = [[delayed[part][n] for part, n in zip(shape, o, strict=True)] for o in orders]
        yield f"Different dialogs, {title}", shares(courses, size_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    parser.add_argument("corpora", nargs="*", default=CORPORA)
    arguments, rng, columns = parser.parse_args(), np.random.default_rng(0), []
    for corpus in arguments.corpora:
        whole = [timings for timings, _ in dialogs(arguments.data, corpus)]
        long = [each for each in whole if each.frames >= 10 * PIECE and len(each.speakers) == 2]
        talks = [each.activity(0, 30 * PIECE) for each in long[:DIALOGS]]
        columns.append(dict([*one_client(talks, rng), *different_dialogs(talks, rng)]))
    print(f"| Called clear (by a straight line) | {' | '.join(arguments.corpora)} |")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()

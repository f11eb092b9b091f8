"""The influence matrix: real pairs against strangers, and whether a named direction is true."""

from collections.abc import Iterable, Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.papers.markdown import table
from livedialog.formats.spreadsheets import read_table
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.influence_tracker import Influence, InfluenceTracker, Verdict
from livedialog.models.semi_markov import SemiMarkov, statistics
from livedialog.turns.activity import Activity, reorder
from livedialog.turns.periods import segment
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.timings import Timings
from recipes.corpora import dialogs
from simulation.markov import sample_listeners, sample_periods

MINUTE = 60 * FRAMES_PER_SECOND
_SEEN_IN_DEVELOPMENT = 800  # calls
_PAIRS = 400
_SAMPLED = 200
_ROLES = (
    ("Map Task", "maptask", "giver", "follower"),
    ("Spot the Difference", "spot_the_difference", "giver", "follower"),
    ("CHILDES, Dutch", "childes_nl", "adult", "child"),
    ("CHILDES, English", "childes_en", "adult", "child"),
    ("AMI", "ami", "PM", "others"),
)


def report(data: Path) -> str:
    calls = [timings for timings, _ in dialogs(data, "switchboard")[_SEEN_IN_DEVELOPMENT:]]
    calls = [_smooth(timings) for timings in calls if timings.frames > 4 * MINUTE][:_PAIRS]
    return "\n\n".join((_strangers(calls), _directions(calls), _halves(data, calls), _roles(data)))


def _smooth(timings: Timings) -> Activity:
    return TimingRules().apply(timings.activity(), len(timings.speakers))


def _overall(activity: Activity, speakers: int = 2) -> Influence:
    tracker = InfluenceTracker(5, speakers)
    tracker.push(activity)
    return tracker.overall()


def _cells(found: Iterable[Influence], name: str) -> np.ndarray:
    """(dialogs, 2): the first one's response to the second, and the reverse."""
    return np.array(
        [
            getattr(each.test if name == "strength" else each, name)[0, [0, 1], [1, 0]]
            for each in found
        ]
    )


def _strangers(calls: list[Activity]) -> str:
    rows = []
    for minutes in (1, 2):
        pairs = [call[MINUTE : (1 + minutes) * MINUTE] for call in calls]
        others = pairs[len(pairs) // 2 :] + pairs[: len(pairs) // 2]
        real = [_overall(pair) for pair in pairs]
        unrelated = [_overall(a & 1 | b & 2) for a, b in zip(pairs, others, strict=True)]
        row = [f"{60 * minutes} s"]
        for name in ("strength", "theta"):
            a, b = (np.nan_to_num(_cells(found, name)).ravel() for found in (real, unrelated))
            row.append(f"{mannwhitneyu(a, b).statistic / len(a) / len(b):.3f}")
        claims = (_cells(found, "verdict")[:, 0] > Verdict.NONE for found in (real, unrelated))
        rows.append((*row, *(f"{claimed.mean():.1%}" for claimed in claims)))
    header = ("Heard", "AUC of a cell of strength", "of the paper's Θ", "Linked: real", "strangers")
    return table(header, rows)


def _symmetric(calls: list[Activity], seconds: int, random: np.random.Generator) -> Iterator:
    """Dialogs from a semi-Markov model, fitted to Switchboard in both orders of the speakers."""
    both = [segment(reorder(call, order)) for call in calls[:50] for order in ((0, 1), (1, 0))]
    model = SemiMarkov.fit(sum(statistics(periods, 2) for periods in both), 2)
    for _ in range(_SAMPLED):
        periods = sample_periods(model, seconds * FRAMES_PER_SECOND, random)
        yield periods.state.repeat(periods.length)


def _directions(calls: list[Activity]) -> str:
    random = np.random.default_rng(0)

    def listeners(seconds: int, *listening: float) -> Iterator[Activity]:
        return (sample_listeners(seconds, listening, random) for _ in range(_SAMPLED))

    kinds = {
        "Symmetric: semi-Markov, fitted to Switchboard; 2 min": _symmetric(calls, 120, random),
        "The same, 10 min": _symmetric(calls, 600, random),
        "Symmetric: both listen; 5 min": listeners(300, 1, 1),
        "Symmetric: neither listens; 5 min": listeners(300, 0, 0),
        "Only A listens; 5 min": listeners(300, 1, 0),
        "Only A listens, half as much; 5 min": listeners(300, 0.5, 0),
        "Real Switchboard calls": calls,
    }
    shown = (Verdict.NONE, Verdict.LINKED, Verdict.MORE, Verdict.LESS)
    found, rows = {name: list(map(_overall, sampled)) for name, sampled in kinds.items()}, []
    # The paper's Θ names a direction from the difference that one in 20 passes when both listen.
    lead = {name: -np.diff(_cells(each, "theta"))[:, 0] for name, each in found.items()}
    limit = np.nanquantile(np.abs(lead["Symmetric: both listen; 5 min"]), 0.95)
    for name, each in found.items():
        verdict = _cells(each, "verdict")[:, 0]
        flags = (*(verdict == each for each in shown), lead[name] > limit, lead[name] < -limit)
        rows.append((name, *(f"{np.mean(each):.1%}" for each in flags)))
    header = ("Dialogs", "No link", "Linked", "A responds more", "B does", "By Θ: A", "B")
    return table(header, rows)


def _halves(data: Path, calls: list[Activity]) -> str:
    rows = []
    for name, whole in (
        ("Switchboard", calls),
        ("Map Task", [_smooth(timings) for timings, _ in dialogs(data, "maptask")]),
        ("CallFriend", [_smooth(timings) for timings, _ in dialogs(data, "callfriend")]),
    ):
        halves = [[_overall(np.array_split(each, 2)[half]) for each in whole] for half in (0, 1)]
        strength, theta = (np.array([_cells(h, n) for h in halves]) for n in ("strength", "theta"))
        parts = (strength.reshape(2, -1), np.diff(strength)[..., 0], theta.reshape(2, -1))
        known = (part[:, np.isfinite(part).all(axis=0)] for part in parts)
        minutes = np.median([len(each) for each in whole]) / MINUTE / 2
        rows.append((name, f"{minutes:.0f} min", *(f"{np.corrcoef(p)[0, 1]:.2f}" for p in known)))
    return table(("Halves of", "A half", "r of a cell", "of the difference", "of Θ"), rows)


def _roles(data: Path) -> str:
    rows = []
    for name, corpus, first, second in _ROLES:
        people = read_table(data / corpus / "speakers.csv", ["speaker"])
        role = {(row["dialog_id"], row["speaker"]): row["role"] for row in people}
        pairs = []
        for timings, _ in dialogs(data, corpus):
            roles = [role[timings.name, speaker] for speaker in timings.speakers]
            if first in roles:
                found = _overall(_smooth(timings), len(roles))
                pairs += [
                    (
                        found.test.strength[0, a, b],
                        found.test.strength[0, b, a],
                        found.verdict[0, a, b],
                    )
                    for a, b in permutations(range(len(roles)), 2)
                    if roles[a] == first
                ]
        forth, back, verdict = np.array(pairs).T
        strengths = (f"{np.nanmedian(each):.2f}" for each in (forth, back))
        shares = (f"{np.mean(verdict == each):.0%}" for each in (Verdict.MORE, Verdict.LESS))
        rows.append((f"{name}: {first}, {second}", len(pairs), *strengths, *shares))
    header = ("First and second", "Pairs", "First's strength", "Second's")
    return table((*header, "First named as responding more", "Second"), rows)

"""Real Switchboard pairs against people from different calls."""

from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.papers.markdown import table
from benchmarks.scores.held_out import MINUTE
from livedialog.models.influence_tracker import InfluenceTracker
from livedialog.turns.activity import Activity
from livedialog.turns.smoothing import TimingRules
from recipes.corpora import dialogs

_SEEN_IN_DEVELOPMENT = 800  # calls
_PAIRS = 1000


def _measures(activity: Activity) -> list[tuple[float, float, bool]]:
    """Evidence, cross-influence in Θ and any claim: for the last minute, then for both minutes."""
    tracker = InfluenceTracker(60)
    return [
        (
            np.nansum(each.z[-1]),
            np.nansum(each.theta[-1, [0, 1], [1, 0]]),
            each.beats_chance[-1].any(),
        )
        for each in (tracker.push(activity), tracker.overall())
    ]


def report(data: Path) -> str:
    calls = [timings for timings, _ in dialogs(data, "switchboard")[_SEEN_IN_DEVELOPMENT:]]
    calls = [timings for timings in calls if timings.frames > 3 * MINUTE][:_PAIRS]
    pairs = [TimingRules().apply(timings.activity(MINUTE, 3 * MINUTE), 2) for timings in calls]
    others = (pairs[(index + _PAIRS // 2) % len(pairs)] for index in range(len(pairs)))
    real = np.array([_measures(pair) for pair in pairs])
    unrelated = np.array([_measures(a & 1 | b & 2) for a, b in zip(pairs, others, strict=True)])
    auc = mannwhitneyu(real, unrelated).statistic / len(pairs) ** 2
    rows = [
        (
            heard,
            f"{auc[row, 0]:.3f}",
            f"{auc[row, 1]:.3f}",
            f"{real[:, row, 2].mean():.1%}",
            f"{unrelated[:, row, 2].mean():.1%}",
        )
        for row, heard in enumerate(("60 s", "120 s"))
    ]
    return table(("Heard", "AUC of the test", "AUC of Θ", "Claimed: real", "Unrelated"), rows)

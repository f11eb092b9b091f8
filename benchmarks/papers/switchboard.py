"""Grothendieck et al. on Switchboard: styles, their traits, and the traits of a new group."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma
from scipy.stats import binomtest

from benchmarks.papers.markdown import percent, table
from benchmarks.papers.profiles import profile, regression, step_sums
from livedialog.arrays import Floats
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.base import normalised
from livedialog.models.semi_markov import STATE_NAMES, STATES, SemiMarkov, statistics
from livedialog.training.corpus import Corpus
from livedialog.training.style_fitting import Styles, find_styles, state_table
from livedialog.training.traits import Trait, associations, mixture, mixture_interval
from simulation.markov import sample_periods

# The paper's Table 1: for each style and state, the share of time, the mean and the deviation.
PAPER_STATES = (
    {
        "AA": (0.09, 1.16, 1.26),
        "AI": (0.40, 5.81, 5.40),
        "IA": (0.42, 6.30, 6.02),
        "II": (0.09, 1.50, 1.25),
    },
    {
        "AA": (0.22, 2.07, 2.48),
        "AI": (0.38, 5.38, 4.30),
        "IA": (0.35, 4.94, 3.73),
        "II": (0.04, 1.27, 1.12),
    },
)
PAPER_TRAITS = {
    ("sex", "F"): ("Women", "31%, 67%", "2e-17"),
    ("dialect", "SOUTH MIDLAND"): ("South Midland accent", "23%, 41%", "5e-06"),
    ("initiation", "never"): ("Never initiates", "32%, 21%", "0.003"),
    ("education", "3"): ("Graduate education", "36%, 28%", "0.02"),
}
RUNS = 200
GROUP = 100
SAMPLED_DIALOGS = 3000
_MIXTURES = np.linspace(0, 1, 21)
_RESAMPLES = 200


def figures(corpus: Corpus) -> dict[str, str]:
    sums = corpus.statistics(history=0)  # the same sums serve a history of 1
    styles = find_styles(sums)
    traits = {trait.name: trait for trait in corpus.traits}
    random = np.random.default_rng(0)
    resampled = (sums[random.integers(len(sums), size=len(sums))] for _ in range(_RESAMPLES))
    low, high = np.quantile(
        [find_styles(s, restarts=3).sizes[0] for s in resampled], (0.025, 0.975)
    )
    rivals = {
        "error_rate": styles.models,
        "error_rate_k1": find_styles(sums, history=1).models,
        "error_rate_published": [_from_table(style) for style in PAPER_STATES],
    }
    return {
        "sizes": f"{styles.sizes[0]} and {styles.sizes[1]}",
        "size_interval": f"{low:.0f} to {high:.0f}",
        "states": _states(sums, styles),
        "traits": _traits(traits, styles),
        **{name: equal_error_rate(models, random) for name, models in rivals.items()},
        **_proportions(corpus, sums, traits),
    }


def _states(sums: Floats, styles: Styles) -> str:
    rows = []
    for style, published in enumerate(PAPER_STATES):
        ours = state_table(sums[styles.members == style].sum(axis=0))
        for source, states in (
            ("paper", published),
            ("ours", {s: c.values() for s, c in ours.items()}),
        ):
            cells = ("{:.2f} ({:.2f}, {:.2f})".format(*numbers) for numbers in states.values())
            rows.append([f"{style}, {source}", *cells])
    return table(["Style", *PAPER_STATES[0]], rows)


def _traits(traits: dict[str, Trait], styles: Styles) -> str:
    rows = []
    found = {
        (a.trait, a.category): a for a in associations(list(traits.values()), styles.members, 2)
    }
    for (name, category), published in PAPER_TRAITS.items():
        counts = traits[name].counts(styles.members, 2)
        tests = (
            binomtest(row[traits[name].categories.index(category)], row.sum()) for row in counts
        )
        shares = ", ".join(percent(test.statistic, test.proportion_ci(), 0) for test in tests)
        row = found[name, category]
        rows.append([*published, shares, f"{row.p:.1g}", f"{row.p_adjusted:.1g}"])
    return table(["Trait", "Paper: style 0, 1", "p", "Ours: style 0, 1", "p", "Adjusted p"], rows)


def _from_table(published: dict[str, tuple[float, float, float]]) -> SemiMarkov:
    time, mean, deviation = np.array([published[name] for name in STATE_NAMES]).T
    shape, visits = (mean / deviation) ** 2, time / mean
    steps = np.ones((STATES + 1, STATES))
    steps[:STATES] -= np.eye(STATES)
    for _ in range(100):  # until each state is entered and left as often as the table implies
        steps[:STATES] *= (1e6 * visits / steps[:STATES].sum(axis=1))[:, None]
        steps[:STATES] *= 1e6 * visits / steps[:STATES].sum(axis=0)
    each = np.column_stack((np.ones(STATES), mean, digamma(shape) + np.log(mean / shape)))
    return SemiMarkov.fit(steps[..., None] * each, history=0)


def equal_error_rate(models, random: np.random.Generator) -> str:
    ratios = []
    for model in models:
        dialogs = (
            sample_periods(model, 300 * FRAMES_PER_SECOND, random) for _ in range(SAMPLED_DIALOGS)
        )
        sums = np.array([statistics(periods, model.history) for periods in dialogs])
        ratios.append(models[1].score(sums) - models[0].score(sums))

    def rate(first: Floats, second: Floats) -> float:
        # At the k-th highest of one style and the k-th lowest of the other, the errors are equal.
        return float(np.mean(np.sort(first)[::-1] > np.sort(second)))

    draws = [rate(*(random.choice(each, len(each)) for each in ratios)) for _ in range(_RESAMPLES)]
    return percent(rate(*ratios), np.quantile(draws, (0.025, 0.975)), 2)


@dataclass(frozen=True)
class Run:
    """One random halving of the people, with a test group for each mixture of styles."""

    training: np.ndarray
    styles: Styles
    groups: list[np.ndarray]
    sizes: np.ndarray  # (mixtures, styles)

    @classmethod
    def draw(cls, sums: Floats, seed: int) -> "Run":
        random = np.random.default_rng(seed)
        training, test = np.array_split(random.permutation(len(sums)), 2)
        styles = find_styles(sums[training], restarts=3, seed=seed)
        assigned = styles.assign(sums[test])
        first = np.round(_MIXTURES * GROUP).astype(int)
        sizes = np.column_stack((first, GROUP - first))
        # A style with too few test people lends some of them twice.
        groups = [
            np.concatenate(
                [np.resize(random.permutation(test[assigned == s]), n) for s, n in enumerate(row)]
            )
            for row in sizes
        ]
        return cls(training, styles, groups, sizes)

    def counts(self, trait: Trait) -> np.ndarray:
        known = Trait(trait.name, trait.categories, trait.values[self.training])
        return known.counts(self.styles.members, 2)

    def observed(self, trait: Trait) -> Floats:
        return np.eye(len(trait.categories))[trait.values[self.groups]].mean(axis=1)

    def squared_errors(self, trait: Trait) -> Floats:
        """By mixture: of eq. 1, of the training mean, and of drawing the group alone."""
        counts, observed = self.counts(trait), self.observed(trait)
        estimates = (
            np.array([mixture(counts, row) for row in self.sizes]),
            counts.sum(0) / counts.sum(),
        )
        shares = normalised(counts)
        floor = self.sizes @ (shares * (1 - shares)).sum(axis=1) / GROUP**2
        return np.array([*(((each - observed) ** 2).sum(axis=1) for each in estimates), floor])


def _proportions(corpus: Corpus, sums: Floats, traits: dict[str, Trait]) -> dict[str, str]:
    runs = [Run.draw(sums, seed) for seed in range(RUNS)]
    rows = []
    for name in ("sex", "dialect", "education", "initiation"):
        errors = np.array([run.squared_errors(traits[name]) for run in runs])
        worst = np.sqrt(errors.mean(axis=0).max(axis=1))
        estimate, baseline, floor = errors.transpose(1, 0, 2)
        cells = _rmse(estimate), f"{worst[0]:.3f}", _rmse(baseline), f"{worst[1]:.3f}"
        rows.append([name, *cells, f"{np.sqrt(floor.mean()):.3f}"])
    header = ["Trait", "Eq. 1", "worst mixture", "Training mean", "worst mixture", "Sampling floor"]

    sex, random = traits["sex"], np.random.default_rng(0)
    steps = np.zeros((len(sums), 16, 3))
    for dialog in corpus.dialogs:
        for speaker, person in enumerate(dialog.people):
            steps[person] += step_sums(dialog.timings.against_rest(speaker).activity())
    features, errors, covered = profile(steps), [], []
    for run in runs:
        fit = regression().fit(features[run.training], sex.values[run.training])
        observed = run.observed(sex)
        errors.append(
            ((fit.predict_proba(features)[run.groups].mean(axis=1) - observed) ** 2).sum(1)
        )
        for sizes, shares in zip(run.sizes[::5], observed[::5], strict=True):
            low, high = mixture_interval(run.counts(sex), sizes, random)[:, 0]
            covered.append(low <= shares[0] <= high)
    return {
        "proportions": table(header, rows),
        "regression_rmse": _rmse(np.array(errors)),
        "coverage": f"{np.mean(covered):.0%}",
    }


def _rmse(squared: Floats) -> str:
    """From (runs, mixtures), with an interval over the runs."""
    by_run = squared.mean(axis=1)
    margin = 1.96 * by_run.std() / np.sqrt(len(by_run))
    value, low, high = np.sqrt(by_run.mean() + np.array([0, -margin, margin]))
    return f"{value:.3f} ({low:.3f}–{high:.3f})"

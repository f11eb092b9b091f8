"""Fits `conflict`: an influence model of a dispute, against two varieties of flat talk.

Listeners' ratings of debates set a dispute against calm debate. Lively friends overlap as much as
people who quarrel, so a second variety learns them, and a dispute must be likelier than both.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit

from livedialog.arrays import Flags, Floats, Ints
from livedialog.findings import Aspect
from livedialog.models.base import Calibration, EpisodeRule, SpeakerOrder, normalised, softmax
from livedialog.models.classifier import Classifier, Variety
from livedialog.models.oim import step_states
from livedialog.models.quantizer import DurationEdges
from livedialog.models.segmenter import ScpSegmenter
from livedialog.models.semi_markov import OVERLAP
from livedialog.training.oim_fitting import Contests, discriminate
from livedialog.training.study import deal_folds
from livedialog.turns.activity import SILENCE
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.timings import Timings
from recipes.conflict.clips import (
    FRAMES,
    FRIENDLY,
    SYNTHETIC,
    WINDOW_S,
    as_detected,
    debates,
    synthetic_quarrel,
)
from recipes.corpora import dialogs

LIVELY = ("callfriend", "duel", "ami")
_CALM, _FRIENDS, _DISPUTE = range(3)
_OPENING = "opening"
_MOST_DIALOGS = 400  # of a corpus


@dataclass(frozen=True)
class Parameters:
    """Weights are beside 1 for the rated debates in the contest of a dispute with calm talk."""

    # Pauses under 1 s are bridged, so that speech marked in turns and from microphones look alike.
    rules: TimingRules = field(default_factory=lambda: TimingRules(min_pause=100, min_speech=20))
    longest: int = 50  # frames; a period is short if it ends sooner
    rating_scale: float = 1.1  # a clip rated so counts as 73% a dispute
    likelihood_weight: float = 0.02
    quiet_weight: float = 0.02  # friendly talk with little overlap, as calm talk
    opening_weight: float = 0.03  # clips of a few seconds, so that a session starts out as flat
    opening_rating: float = -2.2
    # In the contest with friends:
    friends_weight: float = 0.3
    disputes_weight: float = 0.3
    synthetic_weight: float = 0.015
    # Its log odds count at this share, or one remark would outweigh a debate's rating.
    friends_share: float = 0.3
    benefit_of_doubt: float = 0.35  # log odds, given to a dispute after that
    rounds: int = 700
    episodes: EpisodeRule = field(default_factory=lambda: EpisodeRule(0.44, 0.48, 35, 2))


class Fitter:
    """Counts the steps in every clip once, and fits models on some of the clips."""

    def __init__(self, data: Path) -> None:
        p = self.parameters = Parameters()
        self._durations, random = (
            DurationEdges((p.longest,), (p.longest,)),
            np.random.default_rng(0),
        )
        self.rated = debates(data)
        names, debate = np.unique([clip.debate for clip in self.rated], return_inverse=True)
        self.fold = deal_folds(np.arange(len(names)), seed=0)[debate]
        clips = self.rated + [as_detected(clip, data, random) for clip in self.rated * 2]
        clips += [synthetic_quarrel(data, random) for _ in range(300)]
        rows = [(self._steps(clip.timings)[0], clip.source, clip.rating) for clip in clips]
        for corpus in FRIENDLY:
            whole = [timings for timings, _ in dialogs(data, corpus)[:_MOST_DIALOGS]]
            windows = self._windows(whole, 2000 if corpus in LIVELY else 400, random)
            rows += [(window, corpus, -np.inf) for window in windows]
        rows += [(row[0][: random.integers(10)], _OPENING, p.opening_rating) for row in rows[-500:]]
        steps, source, rating = zip(*rows, strict=True)
        cells = len(self._durations.symbol_labels) ** 2
        self._counts = np.array([np.bincount(each, minlength=cells) for each in steps], float)
        self._source, self._dispute = np.array(source), expit(np.array(rating) / p.rating_scale)
        self._fold = np.full(len(rows), -1)
        self._fold[: 3 * len(self.fold)] = np.tile(self.fold, 3)

    def _contests(self, kept: Flags) -> tuple[Contests, Floats]:
        """A dispute against calm talk and against friends; and each model's own counts."""
        p, source, dispute, counts = self.parameters, self._source, self._dispute, self._counts
        overlap = counts @ (step_states(self._durations)[1] == OVERLAP) / (counts.sum(axis=1) + 1)
        debate, friendly = normalised(1.0 * (kept & (self._fold >= 0))), np.isin(source, FRIENDLY)
        own = {name: normalised(1.0 * (source == name)) for name in set(source)}
        friends = normalised(kept * sum(own[c] * (4 if c in LIVELY else 1) for c in FRIENDLY))
        with_calm = debate + p.opening_weight * own[_OPENING]
        with_calm += p.quiet_weight * normalised(friends * (overlap < 0.1))
        # Only friends who overlap much could be taken for a dispute.
        with_friends = p.friends_weight * normalised(friends * (0.02 + np.minimum(overlap, 0.3)))
        with_friends += p.disputes_weight * debate * dispute + p.synthetic_weight * own[SYNTHETIC]
        absent = np.full(len(source), np.nan)
        target = np.hstack(((1 - dispute, absent, dispute), (absent, friendly, ~friendly))).T
        weight, both = (
            np.append(with_calm, with_friends),
            np.vstack((counts, counts / p.friends_share)),
        )
        used = weight > 1e-12
        totals = np.array((debate * (1 - dispute), friends / 2, debate * dispute)) @ counts
        contests = Contests(sparse.csr_array(both[used]), target[used], weight[used])
        return contests, totals * len(self.rated)

    def model(self, fold: int | None = None, corpus: str = "") -> Classifier:
        """Fitted without one fold of debates, and without one friendly corpus."""
        p = self.parameters
        contests, totals = self._contests((self._fold != fold) & (self._source != corpus))
        models, inverse_temperature, bias = discriminate(
            totals, self._durations, True, contests, p.likelihood_weight, True, p.rounds
        )
        calm, lively, heated = (bias - bias[_DISPUTE]) * (1, p.friends_share, 1)
        lively -= p.benefit_of_doubt
        flat, temperature = max(calm, lively), 1 / inverse_temperature
        varieties = (
            Variety(0, self._durations, models[_CALM], (calm - flat) * temperature, "calm debate"),
            Variety(
                0,
                self._durations,
                models[_FRIENDS],
                (lively - flat) * temperature,
                "friends",
            ),
            Variety(1, self._durations, models[_DISPUTE]),
        )
        return Classifier(
            name="conflict",
            classes=("flat", "dispute"),
            order=SpeakerOrder.UNORDERED,
            rules=p.rules,
            priors=softmax(np.array((flat, heated))),
            varieties=varieties,
            longest_period=p.longest,
            longest_silence=p.longest,
            skips_silence=True,  # the debates have none marked
            calibration=Calibration(temperature),
            of_groups=True,
            window_s=WINDOW_S,
            episodes=p.episodes,
            needs=(Aspect.SPEAKERS, Aspect.OVERLAP),
        )

    def _steps(self, timings: Timings) -> tuple[Ints, Ints]:
        """Each step between symbols, as the scorer takes it, and the frame at which it does."""
        p = self.parameters
        segmenter = ScpSegmenter(p.rules, len(timings.speakers), p.longest, p.longest, True)
        block = segmenter.push(np.append(timings.activity(), segmenter.closing))
        talk = np.flatnonzero(block.state[:-1] != SILENCE)
        symbols = self._durations.symbols(block.length[talk], block.state[talk])
        steps = symbols[:-1] * len(self._durations.symbol_labels) + symbols[1:]
        return steps, block.start[talk[1:] + 1]

    def _windows(self, whole: list[Timings], count: int, random: np.random.Generator) -> list[Ints]:
        steps, frames = zip(*map(self._steps, whole), strict=True)
        size = np.array([each.frames for each in whole], float)
        windows = []
        for index in random.choice(len(whole), count, p=normalised(size)):
            start = random.integers(max(size[index] - FRAMES, 1))
            windows.append(
                steps[index][slice(*frames[index].searchsorted([start, start + FRAMES]))]
            )
        return windows

"""Accuracy and calibration of held-out probabilities."""

from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.training.calibration import balanced
from livedialog.training.study import WHOLE, Method, Study

_CALIBRATION_BINS = 10
_DRAWS = 1000
# The folds share training data, so their luck is alike and the interval is a little narrow.
_SAFETY = 1 / 3


@dataclass(frozen=True)
class LengthResult:
    """Results on the clips of one length. Classes weigh equally in every share."""

    seconds: int | None  # None: whole recordings
    clips: int
    scored: float  # the share with enough evidence; the other figures are about those
    balanced_accuracy: float
    interval: tuple[float, float]  # 95%, over groups
    calibration_error: float
    unfamiliar: float


@dataclass(frozen=True)
class Evaluation:
    """The figures at the top are for windows of `window_s`."""

    method: str
    classes: tuple[str, ...]
    recordings: tuple[int, ...]
    hours: float
    groups: int
    folds: int
    window_s: int
    balanced_accuracy: float
    interval: tuple[float, float]
    chance: float
    beats_chance: bool
    calibration_error: float
    confusion: list[list[float]]  # windows by true class, then predicted; a tie is shared
    by_seconds: tuple[LengthResult, ...]
    warnings: tuple[str, ...] = ()  # the findings of the recordings, and which were left out
    advice: str = ""  # if another method would do clearly better

    @property
    def headline(self) -> str:
        low, high = self.interval
        return (
            f"Balanced accuracy from {self.window_s} s: {self.balanced_accuracy:.1%} "
            f"(95% interval {low:.1%} to {high:.1%}; chance {self.chance:.1%})."
        )

    @property
    def calibration(self) -> str:
        return f"Expected calibration error: {self.calibration_error:.3f}."

    @property
    def verdict(self) -> str:
        if self.beats_chance:
            return "The classes can be told apart better than by chance."
        return "The classes cannot be told apart: this could be chance."


def cross_validate(study: Study, method: Method) -> Evaluation:
    """Each clip is judged by a model that saw nothing of its group."""
    count, window_s, enough = len(study.classes), study.recipe.window_s, method.enough
    probability, unfamiliar = np.zeros((len(enough), count)), np.zeros(len(enough), bool)
    for training, tested in study.splits():
        probability[tested], unfamiliar[tested] = method.predict(training, tested)
    by_seconds = {}
    for seconds in sorted(set(study.clip_seconds.tolist()), key=lambda s: (s == WHOLE, s)):
        clips = study.clip_seconds == seconds
        scored = clips & enough
        label, example = study.clip_label[scored], study.clip_example[scored]
        if len(set(label)) == count:
            weight, credit = balanced(label), _credit(probability[scored], label)
            each = len(example) / len(set(example))
            by_seconds[seconds] = LengthResult(
                seconds or None,
                int(clips.sum()),
                float(balanced(study.clip_label[clips]) @ enough[clips]),
                float(weight @ credit),
                accuracy_interval(credit, label, study.group[example], study.recipe.seed, each),
                calibration_error(probability[scored], label, weight),
                float(weight @ unfamiliar[scored]),
            )
    windows, headline = enough & (study.clip_seconds == window_s), by_seconds[window_s]
    accuracy, low = headline.balanced_accuracy, headline.interval[0]
    return Evaluation(
        study.recipe.method,
        study.classes,
        tuple(np.bincount(study.label).tolist()),
        int(study.frames.sum()) / FRAMES_PER_SECOND / 3600,
        int(study.group.max()) + 1,
        study.folds,
        window_s,
        accuracy,
        headline.interval,
        1 / count,
        low - _SAFETY * (accuracy - low) > 1 / count,
        headline.calibration_error,
        (np.eye(count)[study.clip_label[windows]].T @ _votes(probability[windows])).tolist(),
        tuple(by_seconds.values()),
    )


def calibration_error(probability: Floats, label: Ints, weight: Floats) -> float:
    """The expected gap between the leading class's probability and how often it is right."""
    confidence = probability.max(axis=1)
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    gaps = np.bincount(bins, weight * (confidence - _credit(probability, label)))
    return float(np.abs(gaps).sum())


def _votes(probability: Floats) -> Floats:
    leaders = probability >= probability.max(axis=1, keepdims=True) - 1e-9
    return np.asarray(leaders / leaders.sum(axis=1, keepdims=True))


def _credit(probability: Floats, label: Ints) -> Floats:
    return _votes(probability)[np.arange(len(label)), label]


def accuracy_interval(
    credit: Floats, label: Ints, group: Ints, seed: int, clips_a_recording: float = 1
) -> tuple[float, float]:
    """The 95% interval of balanced accuracy, by a Bayesian bootstrap over groups.

    A Jeffreys prior, of half a recording right and half a recording wrong in each class, keeps five
    lucky recordings from giving an interval of no width.
    """
    random = np.random.default_rng(seed)
    right, total = np.zeros((2, group.max() + 1, label.max() + 1))
    np.add.at(right, (group, label), credit)
    np.add.at(total, (group, label), 1)
    draws = random.exponential(size=(_DRAWS, len(total)))
    lucky, unlucky = random.gamma(0.5, size=(2, _DRAWS, total.shape[1])) * clips_a_recording
    accuracy = ((draws @ right + lucky) / (draws @ total + lucky + unlucky)).mean(axis=1)
    low, high = np.quantile(accuracy, (0.025, 0.975))
    measured = (right.sum(axis=0) / total.sum(axis=0)).mean()
    return float(min(low, measured)), float(max(high, measured))

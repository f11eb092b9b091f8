"""What all models share: their interface, their scores, and the calibration of probabilities."""

from enum import IntEnum, StrEnum
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from livedialog.arrays import Flags, Floats
from livedialog.findings import Aspect
from livedialog.turns.activity import Activity
from livedialog.validation import between

ALL_TIMING = (Aspect.SPEAKERS, Aspect.OVERLAP, Aspect.GAPS, Aspect.SILENCE)
LONGEST_RULE = 500  # frames
CLEAR_LEAD = 0.1  # with less between the probabilities, there is nothing to explain
MOST_REASONS = 3
WORTH_SAYING = 0.15  # of the strongest reason's weight
Share = Annotated[float, between(0, 1)]
Positive = Annotated[float, between(1e-6, 1e6)]
ABOVE_0, AT_LEAST_0, SUM_TO_1 = "be above 0", "be at least 0", "sum to 1 in each row"
DIVISOR = "be above 0, and not vanishingly small"


class Parameters(Struct, frozen=True, eq=False, dict=True):
    """A model or a part of one, as a file holds it. `model_files` checks it on reading.

    An array is annotated with its shape and with what its values must do, as in
    `Annotated[Floats, "chains states", ABOVE_0]`. A size has one value in a part and all within it.
    """

    def sizes(self) -> dict[str, int]:
        """The sizes that no array sets."""
        return {}

    def check(self) -> None:
        """Raise ValueError for a fault that the annotations cannot describe."""


class Status(IntEnum):
    """Whether a score can be believed; logs hold the name in lower case."""

    OK = 0
    TOO_LITTLE = 1
    UNFAMILIAR = 2
    NOT_APPLICABLE = 3  # a model of pairs, where more than two people talk
    NOT_MEASURABLE = 4  # a finding voids an aspect that the model needs


class SpeakerOrder(StrEnum):
    UNORDERED = "unordered"  # a class of the pair, whoever has which microphone
    ORDERED = "ordered"  # a class of the pair, with a given role on the first channel
    PER_PERSON = "per-person"  # a class of each person, seen against the partner

    def log_likelihood(self, by_ordering: Floats) -> Floats:
        """From (moments, orderings, ...) to (moments, subjects, ...)."""
        if self is SpeakerOrder.UNORDERED:
            return np.asarray(np.maximum(by_ordering[:, :1], by_ordering[:, 1:]))
        return by_ordering if self is SpeakerOrder.PER_PERSON else by_ordering[:, :1]

    @property
    def chains(self) -> tuple[str, str]:
        """What to call the two speakers."""
        if self is SpeakerOrder.UNORDERED:
            return "one", "other"
        return ("person", "partner") if self is SpeakerOrder.PER_PERSON else ("first", "second")


class Scores(Struct, frozen=True):
    """Class scores at some moments. The subjects are the conversation (one) or each person."""

    probability: Floats  # (moments, subjects, classes); NaN unless OK or UNFAMILIAR
    log_likelihood: Floats  # (moments, subjects, classes)
    status: NDArray[np.int8]  # (moments, subjects)
    episode_s: Floats | None = None  # (moments, subjects), from a model's `EpisodeFinder`

    @classmethod
    def of(
        cls, probability: Floats, log_likelihood: Floats, unfamiliar: Flags, enough: Flags
    ) -> "Scores":
        """`enough` is by moment, or by moment and subject."""
        status = unfamiliar * np.int8(Status.UNFAMILIAR)
        if np.count_nonzero(enough) < enough.size:
            status[~enough], probability[~enough] = Status.TOO_LITTLE, np.nan
        return cls(probability, log_likelihood, status)


class Calibration(Struct, frozen=True):
    """Turns the classes' running scores into probabilities, given nothing else but the priors.

    Periods of one conversation are not independent evidence. So the temperature rises with their
    number, which the size of the best score tells.

    >>> Calibration(temperature=2).probability(np.array([-40, -40 - np.log(9)]), np.ones(2))
    array([0.75, 0.25])
    """

    temperature: Positive = 1.0
    slope: Annotated[float, between(0, 1e6)] = 0.0  # added for each nat of the best score
    label_smoothing: Share = 0.0  # of conversations whose timing says nothing about their class

    def probability(self, scores: Floats, priors: Floats) -> Floats:
        best = np.maximum.reduce(scores, -1, keepdims=True)
        odds = np.exp((scores - best) / (self.temperature + self.slope * np.abs(best))) * priors
        odds *= (1 - self.label_smoothing) / np.add.reduce(odds, -1, keepdims=True)
        return np.asarray(odds + self.label_smoothing * priors)

    def ceiling(self, priors: Floats) -> float:
        """The probability that no class passes."""
        return round(1 - self.label_smoothing * (1 - float(priors.max())), 4)


class EpisodeRule(Parameters, frozen=True):
    """When a model's last class amounts to an episode; `episodes.EpisodeFinder` applies it."""

    neutral: Annotated[float, between(0.001, 0.999)]  # a second at this probability tells nothing
    full: Annotated[float, between(0.001, 0.999)]  # from this one, it is a second of evidence
    threshold_s: Positive  # the evidence at which an episode is declared
    fastest_fall: Positive  # the most seconds of evidence that one calm second takes away

    def check(self) -> None:
        require(self.neutral < self.full, "neutral must be under full")


class Card(Struct, frozen=True):
    summary: str = ""
    data: tuple[str, ...] = ()  # what it was trained on, with credit
    terms: str = "Those of its training data."
    accuracy: tuple[str, ...] = ()  # measured figures, a sentence each
    limits: tuple[str, ...] = ()


class Matrix(Struct, frozen=True, eq=False):
    title: str
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    values: Floats


class Comparison(NamedTuple):
    """The session's own influence model beside the leading class's, pair by pair, Θ first."""

    label: str
    session: list[Matrix]
    model: list[Matrix]


class Scorer:
    """The running state of one model in one session. Its size is bounded."""

    def push(self, activity: Activity) -> Scores:
        """Rolling scores, one moment for each whole second that this block completes."""
        raise NotImplementedError

    def overall(self) -> Scores:
        """One moment: everything pushed so far. Changes no state."""
        raise NotImplementedError

    def explain(self, subject: int = 0) -> list[str]:
        """In plain words, the patterns that most favour the latest leading class."""
        raise NotImplementedError

    def compare(self, subject: int = 0) -> Comparison | None:
        """None unless an influence model decides the score, and there is a score."""
        return None


class Model(Parameters, frozen=True, kw_only=True):
    """A model that can follow a conversation."""

    name: str = ""
    classes: Annotated[tuple[str, ...], "classes"]
    card: Card = Card()
    needs: tuple[Aspect, ...] = ALL_TIMING  # the aspects of the labels that the scores rest on
    window_s: Annotated[int, between(5, 3600)] | None = None  # if it keeps a window of its own
    episodes: EpisodeRule | None = None  # if its last class comes and goes, and is worth an alert

    @property
    def per_person(self) -> bool:
        """Whether each speaker gets a score, rather than the conversation."""
        return True

    @property
    def highest_probability(self) -> float:
        """What its calibration never lets a class pass."""
        raise NotImplementedError

    def scorer(self, window_s: int, speakers: int = 2) -> Scorer:
        """A new running state, with a rolling window of `window_s` seconds."""
        raise NotImplementedError

    def matrices(self) -> list[Matrix]:
        """The parameters worth showing to a reader."""
        raise NotImplementedError


def require(condition: object, reason: str) -> None:
    if not condition:
        raise ValueError(reason)


def normalised(counts: Floats) -> Floats:
    """Counts as probabilities along the last axis; uniform where there are none."""
    counts = counts + 1e-300
    return np.asarray(counts / np.add.reduce(counts, -1, keepdims=True))


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - np.maximum.reduce(scores, -1, keepdims=True))
    return np.asarray(odds / np.add.reduce(odds, -1, keepdims=True))


def calibrated(
    logits: Floats, inverse_temperature: Floats | float, label_smoothing: float
) -> Floats:
    """A softmax at a temperature, mixed with a share `label_smoothing` of even odds."""
    sure = softmax(logits * inverse_temperature)
    return np.asarray((1 - label_smoothing) * sure + label_smoothing / logits.shape[-1])


def knot_weights(seconds: Floats, knots: Floats) -> Floats:
    """To interpolate between knots on a log scale: the weight of each, on a new last axis."""
    index = np.arange(float(len(knots)))
    position = np.interp(np.log(np.maximum(seconds, 1)), np.log(knots), index)
    return np.asarray(np.maximum(1 - np.abs(position[..., None] - index), 0))

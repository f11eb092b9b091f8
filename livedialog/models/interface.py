"""What the pipeline needs of any model that it runs."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Flags, Floats
from livedialog.findings import Aspect
from livedialog.turns.activity import Activity

ALL_TIMING = (Aspect.SPEAKERS, Aspect.OVERLAP, Aspect.GAPS, Aspect.SILENCE)


class Status(IntEnum):
    """Whether a score can be believed; logs hold the name in lower case."""

    OK = 0
    TOO_LITTLE = 1
    UNFAMILIAR = 2
    NOT_APPLICABLE = 3  # a model of pairs, where more than two people talk
    NOT_MEASURABLE = 4  # a finding voids an aspect that the model needs


_UNFAMILIAR = np.int8(Status.UNFAMILIAR)


@dataclass(frozen=True)
class Scores:
    """Class scores at some moments. The subjects are the conversation (one) or each person."""

    probability: Floats  # (moments, subjects, classes); NaN unless OK or UNFAMILIAR
    log_likelihood: Floats  # (moments, subjects, classes)
    status: NDArray[np.int8]  # (moments, subjects)

    @classmethod
    def of(
        cls, probability: Floats, log_likelihood: Floats, unfamiliar: Flags, enough: Flags
    ) -> "Scores":
        """`enough` is by moment, or by moment and subject."""
        status = unfamiliar * _UNFAMILIAR
        if np.count_nonzero(enough) < enough.size:
            status[~enough], probability[~enough] = Status.TOO_LITTLE, np.nan
        return cls(probability, log_likelihood, status)


class Scorer(Protocol):
    """The running state of one model in one session. Its size is bounded."""

    def push(self, activity: Activity) -> Scores:
        """Rolling scores, one moment for each whole second that this block completes."""

    def overall(self) -> Scores:
        """One moment: everything pushed so far. Changes no state."""

    def explain(self, subject: int = 0) -> list[str]:
        """In plain words, the patterns that most favour the latest leading class."""


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def per_person(self) -> bool:
        """Whether each speaker gets a score, rather than the conversation."""

    @property
    def needs(self) -> tuple[Aspect, ...]:
        """The aspects of the labels that the scores rest on."""

    @property
    def window_s(self) -> int | None:
        """The seconds that a score covers, if the model keeps to a window of its own."""

    @property
    def highest_probability(self) -> float:
        """What its calibration never lets a class pass."""

    def scorer(self, window_s: int, speakers: int = 2) -> Scorer:
        """A new running state, with a rolling window of `window_s` seconds."""

"""What the pipeline needs of any model that it runs."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Floats
from livedialog.turns.activity import Activity


class Status(IntEnum):
    """Whether a score can be believed; logs hold the name in lower case."""

    OK = 0
    TOO_LITTLE = 1
    UNFAMILIAR = 2


@dataclass(frozen=True)
class Scores:
    """Class scores at some moments. The subjects are the pair (one) or each person."""

    probability: Floats  # (moments, subjects, classes); NaN where the status is TOO_LITTLE
    log_likelihood: Floats  # (moments, subjects, classes)
    status: NDArray[np.int8]  # (moments, subjects)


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
        """Whether each speaker gets a score, rather than the pair."""

    def scorer(self, window_s: int) -> Scorer: ...

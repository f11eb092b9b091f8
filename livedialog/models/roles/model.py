"""A trained model of roles, and what it makes of a team's meetings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.errors import InputError
from livedialog.models.card import Card, Matrix
from livedialog.models.checks import Share, check_shapes, require
from livedialog.models.influence import InfluenceModel
from livedialog.models.numerics import calibrated
from livedialog.models.quantizer import Quantizer
from livedialog.models.roles.conditional_logit import ConditionalLogit
from livedialog.models.roles.meetings import Casting, Meeting
from livedialog.models.roles.paper import AgainstRest, Permutations

METHODS = ("default", "permutations", "against-rest")


class Method(Protocol):
    def scores(self, meeting: Meeting, casts: Ints) -> Floats:
        """A log-score for each cast."""


@dataclass(frozen=True, eq=False)
class Assignment:
    cast: Ints  # the allowed cast that has the most roles right, on average
    probability: Floats  # (speakers, roles)

    @classmethod
    def of(cls, cast_probability: Floats, casts: Ints, roles: int) -> "Assignment":
        holds = np.eye(roles)[casts]
        probability = np.tensordot(cast_probability, holds, axes=1)
        return cls(casts[np.tensordot(holds, probability).argmax()], probability)


@dataclass(frozen=True, eq=False)
class RoleModel:
    name: str
    casting: Casting
    conditional_logit: ConditionalLogit
    permutations: Permutations | None  # only where each role is held by exactly one person
    against_rest: AgainstRest
    inverse_temperature: Floats  # for each of METHODS
    lengths_s: Floats  # of the shortest and the longest meeting in training
    card: Card
    label_smoothing: tuple[Share, ...] = (0, 0, 0)  # for each of METHODS

    @property
    def classes(self) -> tuple[str, ...]:
        return self.casting.roles

    def assign(self, meetings: Sequence[Meeting], method: str = "default") -> Assignment:
        """The roles in some meetings of one team, whose speakers are in the same order in each."""
        index = METHODS.index(method)
        scorer: Method | None = (self.conditional_logit, self.permutations, self.against_rest)[
            index
        ]
        if scorer is None:
            raise InputError(
                f"{method} needs a model in which each role is held by one person; use the default"
            )
        casts = self.casting.casts(meetings[0].size)
        scores = np.array([scorer.scores(meeting, casts) for meeting in meetings])
        calibration = self.inverse_temperature[index], self.label_smoothing[index]
        return Assignment.of(calibrated(pooled(scores), *calibration), casts, len(self.classes))

    def warnings(self, meetings: Sequence[Meeting]) -> list[str]:
        shortest, longest = self.lengths_s
        found = [
            f"{meeting.timings.name}: {finding.sentence(meeting.timings.speakers)}"
            for meeting in meetings
            for finding in meeting.timings.findings
        ]
        return found + [
            f"{meeting.timings.name} lasts {meeting.length_s / 60:.1f} min and the model was "
            f"trained on {shortest / 60:.1f} to {longest / 60:.1f} min, so doubt this answer."
            for meeting in meetings
            if not shortest / 1.5 <= meeting.length_s <= longest * 1.5
        ]

    def matrices(self) -> list[Matrix]:
        if self.permutations is None:
            return []
        title = "Θ, the influence of each column on each row"
        return [Matrix(title, self.classes, self.classes, self.permutations.model.theta)]

    def check(self) -> None:
        roles = len(self.classes)
        self.casting.check()
        self.conditional_logit.check(roles)
        self.against_rest.check(roles)
        if self.permutations:
            require(self.casting.is_one_each, "permutations need one person a role")
            self.permutations.check(roles)
        check_shapes((len(METHODS),), inverse_temperature=self.inverse_temperature)
        require(self.inverse_temperature.min() >= 0, "inverse_temperature must not be negative")
        require(len(self.label_smoothing) == len(METHODS), "each method needs a label_smoothing")
        check_shapes((2,), lengths_s=self.lengths_s)


def pooled(scores: Floats) -> Floats:
    """One team's meetings are not independent evidence: people's habits repeat in each."""
    return np.asarray(scores.sum(axis=0) / np.sqrt(len(scores)))


def group_influence(meetings: Sequence[Meeting]) -> Floats:
    """Θ[target, source], fitted to these meetings alone."""
    size = meetings[0].size
    quantizer = Quantizer.fit([meeting.periods for meeting in meetings], size)
    sequences = [quantizer.sequence(meeting.periods, size) for meeting in meetings]
    return InfluenceModel.fit(sequences, quantizer.states).theta


def describe_team(model: RoleModel, meetings: Sequence[Meeting], method: str) -> dict[str, Any]:
    """What `livedialog roles` reports, as plain data."""
    speakers = meetings[0].timings.speakers
    found = model.assign(meetings, method)

    def by_speaker(table: Floats, columns: Sequence[str]) -> dict[str, dict[str, float]]:
        rows = (dict(zip(columns, row, strict=True)) for row in table.round(6).tolist())
        return dict(zip(speakers, rows, strict=True))

    return {
        "roles": {
            name: model.classes[role] for name, role in zip(speakers, found.cast, strict=True)
        },
        "probabilities": by_speaker(found.probability, model.classes),
        "influence": by_speaker(group_influence(meetings), speakers),
        "meetings": [meeting.timings.name for meeting in meetings],
        "model": model.name,
        "method": method,
        "warnings": model.warnings(meetings),
    }

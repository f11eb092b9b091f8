"""The two ways in which Cristani et al. (section 5.2.2) find roles with the influence model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.models.checks import require
from livedialog.models.influence import InfluenceModel
from livedialog.models.quantizer import Quantizer
from livedialog.models.roles.meetings import Casting, Meeting


@dataclass(frozen=True, eq=False)
class Permutations:
    """One chain a role. Reordering the meeting is the same as the paper's model a permutation."""

    quantizer: Quantizer
    model: InfluenceModel

    @classmethod
    def fit(cls, meetings: Sequence[Meeting], casting: Casting) -> "Permutations":
        size = len(casting.roles)
        quantizer = Quantizer.fit([m.periods for m in meetings], size, log_durations=False)
        sequences = [
            quantizer.sequence(m.periods, size)[:, casting.cast_of(m).argsort()] for m in meetings
        ]
        return cls(quantizer, InfluenceModel.fit(sequences, quantizer.states))

    def scores(self, meeting: Meeting, casts: Ints) -> Floats:
        sequence = self.quantizer.sequence(meeting.periods, meeting.size)
        return np.array([self.model.score(sequence[:, cast.argsort()]) for cast in casts])

    def check(self, roles: int) -> None:
        self.quantizer.check()
        self.model.check(roles, self.quantizer.states)


@dataclass(frozen=True, eq=False)
class AgainstRest:
    """For each role, a two-chain model of its holder against everyone else."""

    quantizer: Quantizer
    models: tuple[InfluenceModel, ...]

    @classmethod
    def fit(cls, meetings: Sequence[Meeting], casting: Casting) -> "AgainstRest":
        dialogs = [periods for meeting in meetings for periods in meeting.against_rest]
        roles = [role for meeting in meetings for role in meeting.roles]
        quantizer = Quantizer.fit(dialogs, log_durations=False)
        sequences = list(zip(map(quantizer.sequence, dialogs), roles, strict=True))
        by_role = ([s for s, held in sequences if held == role] for role in casting.roles)
        return cls(quantizer, tuple(InfluenceModel.fit(own, quantizer.states) for own in by_role))

    def log_likelihood(self, meeting: Meeting) -> Floats:
        """(speakers, roles). Only values in one row can be compared: each has its own sequence."""
        sequences = map(self.quantizer.sequence, meeting.against_rest)
        return np.array([[model.score(each) for model in self.models] for each in sequences])

    def scores(self, meeting: Meeting, casts: Ints) -> Floats:
        return np.asarray(self.log_likelihood(meeting)[np.arange(meeting.size), casts].sum(axis=1))

    def check(self, roles: int) -> None:
        require(len(self.models) == roles, "each role needs one influence model")
        self.quantizer.check()
        for model in self.models:
            model.check(2, self.quantizer.states)

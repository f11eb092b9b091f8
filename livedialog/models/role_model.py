"""The default way to find roles: a conditional logit over the casts that a meeting could have.

A cast is scored by what each role's holder does, which roles talk at the same stages, and the
order in which roles take the floor. Kinds of meeting (phases) differ in these, so each phase adds
its own weights, in proportion to how much the meeting's shape resembles it.
"""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from livedialog.arrays import Floats, Ints
from livedialog.errors import InputError
from livedialog.models import base
from livedialog.models.base import AT_LEAST_0, DIVISOR, Matrix, Parameters, require
from livedialog.models.oim import InfluenceModel
from livedialog.models.quantizer import Quantizer
from livedialog.models.role_features import MEETING_FEATURES, PERSON_FEATURES, Casting, Meeting

_PENALTY = 50.0
_PHASE_PENALTY = 2.0
# Weights relative to a standardised feature; each pair and triple appears twice in a design.
_ORDER_WEIGHT = 1.5
_TOGETHER_WEIGHT = 2.0
_TRIPLE_PATH = ["einsum_path", (2, 3), (1, 2), (0, 1)]  # one speaker axis at a time


class ConditionalLogit(Parameters, frozen=True):
    roles: int
    person_spread: Annotated[Floats, f"{PERSON_FEATURES}", DIVISOR]
    meeting_mean: Annotated[Floats, f"{MEETING_FEATURES}"]
    meeting_spread: Annotated[Floats, f"{MEETING_FEATURES}", DIVISOR]
    phase_weights: Annotated[Floats, f"phases {MEETING_FEATURES + 1}"]
    weights: Annotated[Floats, "blend design"]  # those that all phases share, then each one's own

    @classmethod
    def fit(cls, meetings: Sequence[Meeting], casting: Casting) -> "ConditionalLogit":
        shapes = np.array([meeting.features.meeting for meeting in meetings])
        people = np.concatenate([meeting.features.person for meeting in meetings])
        unfitted = np.zeros((0, 0))
        scales = _spread(people), shapes.mean(axis=0), _spread(shapes)
        model = cls(len(casting.roles), *scales, unfitted, unfitted)

        names, phases = np.unique([meeting.phase for meeting in meetings], return_inverse=True)
        choices = np.eye(len(names))
        phase_weights = _fit_choices(
            [choices] * len(meetings), phases, [model._shape(m) for m in meetings], _PHASE_PENALTY
        )
        model = replace(model, phase_weights=phase_weights.T)

        designs = [model._design(m, casting.casts(m.size)) for m in meetings]
        true = [casting.index_of(meeting) for meeting in meetings]
        blends = [model._blend(meeting) for meeting in meetings]
        return replace(model, weights=_fit_choices(designs, np.array(true), blends, _PENALTY))

    def scores(self, meeting: Meeting, casts: Ints) -> Floats:
        return np.asarray(self._design(meeting, casts) @ (self._blend(meeting) @ self.weights))

    def sizes(self) -> dict[str, int]:
        design = self.roles * PERSON_FEATURES + 3 * self.roles**2 + self.roles**3
        return {"blend": 1 + len(self.phase_weights), "design": design}

    def _shape(self, meeting: Meeting) -> Floats:
        return np.append((meeting.features.meeting - self.meeting_mean) / self.meeting_spread, 1.0)

    def _blend(self, meeting: Meeting) -> Floats:
        return np.append(1.0, base.softmax(self.phase_weights @ self._shape(meeting)))

    def _design(self, meeting: Meeting, casts: Ints) -> Floats:
        """A row a cast: the features of its people, pairs and triples, filed under their roles."""
        features = meeting.features
        holds = np.eye(self.roles)[casts]
        later = np.sign(features.landmarks[:, None] - features.landmarks)
        order = _ORDER_WEIGHT * later.mean(axis=-1, keepdims=True)
        between = _ORDER_WEIGHT * np.einsum("abl,bcl->abc", later, later) / later.shape[-1]
        between *= 1 - np.eye(meeting.size)[:, None]
        pairs = np.concatenate((order, _TOGETHER_WEIGHT * features.together), axis=-1)
        parts = (
            np.einsum("kar,af->krf", holds, features.person / self.person_spread),
            np.einsum("kar,kbs,abf->krsf", holds, holds, pairs, optimize=True),
            np.einsum("kar,kbs,kct,abc->krst", holds, holds, holds, between, optimize=_TRIPLE_PATH),
        )
        return np.hstack([part.reshape(len(casts), -1) for part in parts])


def _spread(rows: Floats) -> Floats:
    return np.asarray(rows.std(axis=0) + 1e-3)


def _fit_choices(
    designs: Sequence[Floats], true: Ints, blends: Sequence[Floats], penalty: float
) -> Floats:
    """A ridge conditional logit, in which a case's choices score design @ (blend @ weights)."""
    from scipy.optimize import minimize

    shape = len(blends[0]), designs[0].shape[1]
    mixing = np.array(blends)

    def loss(flat: Floats) -> tuple[float, Floats]:
        cost, errors = penalty * flat @ flat / 2, []
        for design, choice, own in zip(designs, true, mixing @ flat.reshape(shape), strict=True):
            scores = design @ own
            total = np.logaddexp.reduce(scores)
            cost += total - scores[choice]
            errors.append(np.exp(scores - total) @ design - design[choice])
        return float(cost), (mixing.T @ errors).ravel() + penalty * flat

    best = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-7)
    return np.asarray(best.x.reshape(shape))


class Permutations(Parameters, frozen=True):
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

    def sizes(self) -> dict[str, int]:
        return {"states": self.quantizer.states}


class AgainstRest(Parameters, frozen=True):
    """For each role, a two-chain model of its holder against everyone else."""

    quantizer: Quantizer
    models: Annotated[tuple[InfluenceModel, ...], "roles"]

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

    def sizes(self) -> dict[str, int]:
        return {"chains": 2, "states": self.quantizer.states}


# Each gives a log-score for each cast.
METHODS: dict[str, type[ConditionalLogit | Permutations | AgainstRest]] = {
    "default": ConditionalLogit,
    "permutations": Permutations,
    "against-rest": AgainstRest,
}


class Assignment(NamedTuple):
    cast: Ints  # the allowed cast that has the most roles right, on average
    probability: Floats  # (speakers, roles)

    @classmethod
    def of(cls, cast_probability: Floats, casts: Ints, roles: int) -> "Assignment":
        holds = np.eye(roles)[casts]
        probability = np.tensordot(cast_probability, holds, axes=1)
        return cls(casts[np.tensordot(holds, probability).argmax()], probability)


class RoleModel(Parameters, frozen=True):
    name: str
    casting: Casting
    conditional_logit: ConditionalLogit
    permutations: Permutations | None  # only where each role is held by exactly one person
    against_rest: AgainstRest
    inverse_temperature: Annotated[Floats, "methods", AT_LEAST_0]
    lengths_s: Annotated[Floats, "2"]  # of the shortest and the longest meeting in training
    card: base.Card
    label_smoothing: Annotated[tuple[base.Share, ...], "methods"] = (0, 0, 0)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.casting.roles

    def assign(self, meetings: Sequence[Meeting], method: str = "default") -> Assignment:
        """The roles in some meetings of one team, whose speakers are in the same order in each."""
        index = [*METHODS].index(method)
        scorer = (self.conditional_logit, self.permutations, self.against_rest)[index]
        if scorer is None:
            raise InputError(
                f"{method} needs a model in which each role is held by one person; use the default"
            )
        casts = self.casting.casts(meetings[0].size)
        scores = np.array([scorer.scores(meeting, casts) for meeting in meetings])
        calibration = self.inverse_temperature[index], self.label_smoothing[index]
        return Assignment.of(
            base.calibrated(pooled(scores), *calibration), casts, len(self.classes)
        )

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

    def sizes(self) -> dict[str, int]:
        return {"roles": len(self.classes), "chains": len(self.classes), "methods": len(METHODS)}

    def check(self) -> None:
        require(self.conditional_logit.roles == len(self.classes), "the roles do not agree")
        require(self.casting.is_one_each or not self.permutations, "permutations share no role")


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

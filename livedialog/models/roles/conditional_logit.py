"""The default way to find roles: a conditional logit over the casts that a meeting could have.

A cast is scored by what each role's holder does, which roles talk at the same stages, and the
order in which roles take the floor. Kinds of meeting (phases) differ in these, so each phase adds
its own weights, in proportion to how much the meeting's shape resembles it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.models.checks import check_shapes, require
from livedialog.models.numerics import softmax
from livedialog.models.roles.features import MEETING_FEATURES, PERSON_FEATURES
from livedialog.models.roles.meetings import Casting, Meeting

_PENALTY = 50.0
_PHASE_PENALTY = 2.0
# Weights relative to a standardised feature; each pair and triple appears twice in a design.
_ORDER_WEIGHT = 1.5
_TOGETHER_WEIGHT = 2.0
_TRIPLE_PATH = ["einsum_path", (2, 3), (1, 2), (0, 1)]  # one speaker axis at a time


@dataclass(frozen=True, eq=False)
class ConditionalLogit:
    roles: int
    person_spread: Floats
    meeting_mean: Floats
    meeting_spread: Floats
    phase_weights: Floats  # (phases, meeting features + 1)
    weights: Floats  # (1 + phases, design): shared, then each phase's own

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

    def check(self, roles: int) -> None:
        check_shapes((PERSON_FEATURES,), person_spread=self.person_spread)
        check_shapes((MEETING_FEATURES,), mean=self.meeting_mean, spread=self.meeting_spread)
        require(min(*self.person_spread, *self.meeting_spread) > 1e-9, "spreads must be above 0")
        phases = len(self.phase_weights)
        check_shapes((phases, MEETING_FEATURES + 1), phase_weights=self.phase_weights)
        width = roles * PERSON_FEATURES + 3 * roles**2 + roles**3
        check_shapes((1 + phases, width), weights=self.weights)
        require(self.roles == roles, "the conditional logit must have the model's roles")

    def _shape(self, meeting: Meeting) -> Floats:
        return np.append((meeting.features.meeting - self.meeting_mean) / self.meeting_spread, 1.0)

    def _blend(self, meeting: Meeting) -> Floats:
        return np.append(1.0, softmax(self.phase_weights @ self._shape(meeting)))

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

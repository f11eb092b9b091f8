"""Labels each speaker's side of a period by its duration (Cristani et al., eqs. 4 and 5).

With R components, states 0 to R-1 are silences and R to 2R-1 are speech, shortest first.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.checks import check_probabilities, check_shapes, require
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.periods import Periods

MAX_COMPONENTS = 8
_LONGEST = 600 * FRAMES_PER_SECOND
_EM_STEPS = 500
_EM_TOLERANCE = 1e-7
# Log durations have about one mode: run to its end, EM would spend a component on their tail.
_LOG_EM_TOLERANCE = 1e-3
# Durations are whole frames, so a narrower component would only fit the rounding.
_MIN_DEVIATION = 0.01
_MIN_LOG_DEVIATION = 0.1


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture of Gaussians in one dimension, in order of their means."""

    weights: Floats
    means: Floats
    deviations: Floats

    @classmethod
    def fit(cls, values: Floats, counts: Floats, components: int, log: bool) -> "Mixture":
        """EM on a histogram of sorted values, started from its quantiles."""
        floor = _MIN_LOG_DEVIATION if log else _MIN_DEVIATION
        shares = counts / counts.sum()
        quantiles = (np.arange(components) + 0.5) / components
        spread = np.sqrt(shares @ (values - shares @ values) ** 2)
        mixture = cls(
            np.full(components, 1 / components),
            np.interp(quantiles, shares.cumsum() - shares / 2, values),
            np.full(components, max(spread / components, floor)),
        )
        previous = -np.inf
        for _ in range(_EM_STEPS):
            joint = mixture.log_joint(values)
            density = np.logaddexp.reduce(joint, axis=-1)
            if shares @ density - previous < (_LOG_EM_TOLERANCE if log else _EM_TOLERANCE):
                break
            previous = shares @ density
            owned = np.exp(joint - density[:, None]) * shares[:, None] + 1e-300
            weights = owned.sum(axis=0)
            means = values @ owned / weights
            variances = (owned * (values[:, None] - means) ** 2).sum(axis=0) / weights
            mixture = cls(weights, means, np.maximum(np.sqrt(variances), floor))
        order = mixture.means.argsort()
        return cls(mixture.weights[order], mixture.means[order], mixture.deviations[order])

    def log_joint(self, values: Floats) -> Floats:
        """log(w N(value | mean, deviation)), with the components on a new last axis."""
        distance = (values[..., None] - self.means) / self.deviations
        peak = np.log(self.weights / (self.deviations * np.sqrt(2 * np.pi)))
        return np.asarray(peak - distance**2 / 2)


@dataclass(frozen=True, eq=False)
class Quantizer:
    """One mixture for silences and one for speech, over seconds or their logarithm."""

    silence: Mixture
    speech: Mixture
    log_durations: bool = True

    @classmethod
    def fit(
        cls,
        conversations: Iterable[Periods],
        speakers: int = 2,
        components: int = 2,
        log_durations: bool = True,
    ) -> "Quantizer":
        """Pool the periods of all speakers and conversations."""
        every = list(conversations)
        state = np.concatenate([periods.state for periods in every])
        heard = state != MISSING
        lengths, index = np.unique(
            np.concatenate([periods.length for periods in every])[heard], return_inverse=True
        )
        talkers = _speaking(state[heard], speakers).sum(axis=-1)
        values = _values(lengths, log_durations)
        silence, speech = (
            # The small constant gives a kind of period that never occurs a broad mixture.
            Mixture.fit(
                values, np.bincount(index, sides).astype(float) + 1e-9, components, log_durations
            )
            for sides in (speakers - talkers, talkers)
        )
        return cls(silence, speech, log_durations)

    @property
    def components(self) -> int:
        return len(self.speech.means)

    @property
    def states(self) -> int:
        return 2 * self.components

    @property
    def state_names(self) -> tuple[str, ...]:
        named = {1: [""], 2: ["short ", "long "], 3: ["short ", "medium ", "long "]}
        sizes = named.get(self.components) or [f"size {r + 1} " for r in range(self.components)]
        return tuple(size + kind for kind in ("silence", "speech") for size in sizes)

    def values(self, length: Ints) -> Floats:
        """Lengths in frames, on the mixtures' axis."""
        return _values(length, self.log_durations)

    def label(self, length: Ints, state: Activity, speakers: int = 2) -> Ints:
        """Each speaker's state in each period, on a new last axis; MISSING where it is missing."""
        by_length = self._by_length
        row = np.minimum(length, len(by_length) - 1)[..., None]
        labels = by_length[row, _speaking(state, speakers)]
        labels[state == MISSING] = MISSING
        return labels

    def sequence(self, periods: Periods, speakers: int = 2) -> Ints:
        """A conversation as the influence model takes it: (periods, speakers)."""
        return self.label(periods.length, periods.state, speakers)

    def joint_labels(self, length: Ints, state: Activity) -> Ints:
        """One number for the states of two speakers in each period; 0 where it is missing."""
        return np.asarray(self._joint[np.minimum(length, len(self._joint) - 1), state])

    @cached_property
    def _joint(self) -> Ints:
        length, state = np.meshgrid(range(len(self._by_length)), (*range(4), MISSING))
        labels = self.label(length.T, state.T)
        return np.maximum(labels[..., 0] * self.states + labels[..., 1] + 1, 0)

    def check(self) -> None:
        for mixture in (self.silence, self.speech):
            check_shapes(
                (self.components,),
                weights=mixture.weights,
                means=mixture.means,
                deviations=mixture.deviations,
            )
            check_probabilities(weights=mixture.weights)
            require(mixture.deviations.min() > 1e-6, "deviations must be above 0")
        require(self.components <= MAX_COMPONENTS, f"over {MAX_COMPONENTS} components")

    @cached_property
    def _by_length(self) -> Ints:
        """(length, silent or speaking): the state. Longer periods are like the last row."""
        values = self.values(np.maximum(np.arange(_LONGEST + 1), 1))
        values = values[: values.searchsorted(max(*self.silence.means, *self.speech.means)) + 1]
        # Far out, the widest component wins on both sides, and would call 10 ms "long".
        silent, talking = (
            mixture.log_joint(values.clip(mixture.means[0], mixture.means[-1])).argmax(axis=-1)
            for mixture in (self.silence, self.speech)
        )
        return np.column_stack((silent, talking + self.components))


def _values(length: Ints, log_durations: bool) -> Floats:
    seconds = length / FRAMES_PER_SECOND
    return np.log(seconds) if log_durations else seconds


def _speaking(state: Activity, speakers: int) -> Ints:
    return np.asarray(state[..., None] >> np.arange(speakers) & 1)

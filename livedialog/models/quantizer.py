"""Labels each speaker's side of a period by its duration (Cristani et al., eqs. 4 and 5).

With R durations, states 0 to R-1 are silences and R to 2R-1 are speech, shortest first.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Annotated

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.base import ABOVE_0, DIVISOR, SUM_TO_1, Parameters, require
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.periods import Periods

LEAST_SHARE = 0.02  # of the periods; a state with fewer is as good as empty
MAX_COMPONENTS = 8
_LONGEST = 600 * FRAMES_PER_SECOND
_EM_STEPS = 500
_EM_TOLERANCE = 1e-7
# Log durations have about one mode: run to its end, EM would spend a component on their tail.
_LOG_EM_TOLERANCE = 1e-3
# Durations are whole frames, so a narrower component would only fit the rounding.
_MIN_DEVIATION = 0.01
_MIN_LOG_DEVIATION = 0.1


class DurationStates(Parameters, frozen=True):
    """The states that the lengths of periods have.

    A *symbol* stands for the states of both of two speakers: it is a joint state with a range of
    lengths within which neither one's state changes. Symbol 0 is a missing span.
    """

    @property
    def components(self) -> int:
        """The number of durations."""
        raise NotImplementedError

    def _states(self, length: Ints) -> tuple[Ints, Ints]:
        """The duration of a silence of each length, and of speech."""
        raise NotImplementedError

    @property
    def states(self) -> int:
        return 2 * self.components

    @property
    def state_names(self) -> tuple[str, ...]:
        named = {1: [""], 2: ["short ", "long "], 3: ["short ", "medium ", "long "]}
        named[4] = ["brief ", *named[3]]
        sizes = named.get(self.components) or [f"size {r + 1} " for r in range(self.components)]
        return tuple(size + kind for kind in ("silence", "speech") for size in sizes)

    @cached_property
    def limits(self) -> Ints:
        """The lengths from which a state is another than just below."""
        length = np.arange(1, _LONGEST + 1)
        return np.asarray(length[1:][np.diff(self._states(length)).any(axis=0)])

    def label(self, length: Ints, state: Activity, speakers: int = 2) -> Ints:
        """Each speaker's state in each period, on a new last axis; MISSING where it is missing."""
        ranges = self.limits.searchsorted(length, "right")[..., None]
        labels: Ints = self._by_range[state[..., None] >> np.arange(speakers) & 1, ranges]
        labels[state == MISSING] = MISSING
        return labels

    def sequence(self, periods: Periods, speakers: int = 2) -> Ints:
        """A conversation as the influence model takes it: (periods, speakers)."""
        return self.label(periods.length, periods.state, speakers)

    def symbols(self, length: Ints, state: Activity) -> Ints:
        ranges = self.limits.searchsorted(length, "right")
        return np.where(state == MISSING, 0, 1 + 4 * ranges + state)

    @cached_property
    def symbol_labels(self) -> Ints:
        """(symbols, speakers)"""
        length, state = np.append(1, self.limits).repeat(4), np.arange(4, dtype=np.int16)
        labels = self.label(length, np.resize(state, len(length)))
        return np.concatenate(([[MISSING, MISSING]], labels))

    @cached_property
    def _by_range(self) -> Ints:
        silent, talking = self._states(np.append(1, self.limits))
        return np.array((silent, talking + self.components))


class DurationEdges(DurationStates, frozen=True, eq=True):
    """The lengths, in frames, from which a period has its second duration, its third, and so on."""

    silence: tuple[int, ...]
    speech: tuple[int, ...]

    @property
    def components(self) -> int:
        return len(self.speech) + 1

    @cached_property
    def limits(self) -> Ints:
        return np.array(sorted({*self.silence, *self.speech} - {1}), int)

    def _states(self, length: Ints) -> tuple[Ints, Ints]:
        return np.digitize(length, self.silence), np.digitize(length, self.speech)

    def check(self) -> None:
        same = len(self.silence) == len(self.speech) < MAX_COMPONENTS
        require(same, f"silence and speech need as many edges, under {MAX_COMPONENTS}")
        for edges in (self.silence, self.speech):
            require([1, *edges, _LONGEST] == sorted((1, *edges, _LONGEST)), "edges must rise")


class Mixture(Parameters, frozen=True):
    """A mixture of Gaussians in one dimension, in order of their means."""

    weights: Annotated[Floats, "components", ABOVE_0, SUM_TO_1]
    means: Annotated[Floats, "components"]
    deviations: Annotated[Floats, "components", DIVISOR]

    @classmethod
    def fit(cls, values: Floats, counts: Floats, components: int, log: bool) -> "Mixture":
        """EM on a histogram of sorted values, started from its quantiles. No state is empty."""
        floor = _MIN_LOG_DEVIATION if log else _MIN_DEVIATION
        shares = counts / counts.sum()
        quantiles = (np.arange(components) + 0.5) / components
        spread = np.sqrt(shares @ (values - shares @ values) ** 2)
        mixture = start = cls(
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
        mixture = cls(mixture.weights[order], mixture.means[order], mixture.deviations[order])
        states = mixture.states(values)
        usable = np.bincount(states, shares, components).min() >= LEAST_SHARE
        if (usable and (np.diff(states) >= 0).all()) or len(values) < components:
            return mixture
        # One component hides another. Alike but for their means, each wins around its own.
        places = np.minimum(shares.cumsum().searchsorted(quantiles), len(values) - 1)
        steps = np.arange(components)
        places = np.minimum(np.maximum.accumulate(places - steps), len(values) - components) + steps
        return cls(start.weights, values[places], start.deviations)

    def states(self, values: Floats) -> Ints:
        """The likeliest component of each value (eq. 5)."""
        # Far out, the widest component wins on both sides, and would call 10 ms "long".
        return np.asarray(self.log_joint(values.clip(self.means[0], self.means[-1])).argmax(-1))

    def log_joint(self, values: Floats) -> Floats:
        """log(w N(value | mean, deviation)), with the components on a new last axis."""
        distance = (values[..., None] - self.means) / self.deviations
        peak = np.log(self.weights / (self.deviations * np.sqrt(2 * np.pi)))
        return np.asarray(peak - distance**2 / 2)


class Quantizer(DurationStates, frozen=True):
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
        length = np.concatenate([periods.length for periods in every])
        lengths, index = np.unique(length[heard], return_inverse=True)
        talkers, values = np.bitwise_count(state[heard]), _values(lengths, log_durations)
        # The small constant gives a kind of period that never occurs a broad mixture.
        counts = (np.bincount(index, n).astype(float) + 1e-9 for n in (speakers - talkers, talkers))
        silence, speech = (Mixture.fit(values, own, components, log_durations) for own in counts)
        return cls(silence, speech, log_durations)

    @property
    def components(self) -> int:
        return len(self.speech.means)

    def edges(self) -> DurationEdges:
        """The same states, without the mixtures."""
        states = np.maximum.accumulate(self._by_range % self.components, axis=1)
        lengths = np.concatenate(([1], self.limits, [_LONGEST]))
        silence, speech = (lengths[each.searchsorted(range(1, self.components))] for each in states)
        return DurationEdges(tuple(silence.tolist()), tuple(speech.tolist()))

    def _states(self, length: Ints) -> tuple[Ints, Ints]:
        values = _values(length, self.log_durations)
        return self.silence.states(values), self.speech.states(values)

    def sizes(self) -> dict[str, int]:
        return {"components": self.components}

    def check(self) -> None:
        require(self.components <= MAX_COMPONENTS, f"over {MAX_COMPONENTS} components")


def _values(length: Ints, log_durations: bool) -> Floats:
    seconds = length / FRAMES_PER_SECOND
    return np.log(seconds) if log_durations else seconds

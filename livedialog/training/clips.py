"""The periods of all of a study's clips, and the choice between their two speaker orders."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from livedialog.arrays import Flags, Floats, Ints
from livedialog.models.classifier import SpeakerOrder
from livedialog.models.semi_markov import SELF
from livedialog.training.study import WHOLE, Study
from livedialog.turns.activity import MISSING, Activity, reorder
from livedialog.turns.periods import Periods, segment

# Given the examples to train on and the clips to test, log-scores of shape (those clips, classes).
FoldScores = Callable[[Flags, Flags], Floats]


@dataclass(frozen=True, eq=False)
class Clips:
    """A row a period, clip after clip; a MISSING period opens each clip."""

    study: Study
    clip: Ints
    length: Ints
    states: tuple[Activity, Activity]  # as given, and with the speakers swapped

    @classmethod
    def of(cls, study: Study) -> "Clips":
        rows = []
        for index, example in enumerate(study.examples):
            periods, clips = segment(example.timings.activity()), np.array(study.clips_of(index))
            start, stop = study.clip_start[clips], study.clip_stop[clips]
            before = periods.end.searchsorted(start, "right") - 1
            count = periods.start.searchsorted(stop) - before
            own = np.arange(len(clips)).repeat(count)
            place = np.arange(count.sum()) - (count.cumsum() - count)[own]
            taken = periods.start[before[own] + place], periods.end[before[own] + place]
            length = np.minimum(taken[1], stop[own]) - np.maximum(taken[0], start[own])
            state = np.where(place > 0, periods.state[before[own] + place], MISSING)
            rows.append((clips[own], np.where(place > 0, length, 1), state))
        clip, length, state = map(np.concatenate, zip(*rows, strict=True))
        return cls(study, clip, length, (state, reorder(state, (1, 0))))

    def count_table(self, cell: Ints, cells: int, weight: Floats | Flags) -> sparse.csr_array:
        """(clips, cells): the total weight of the periods in each cell."""
        shape = len(self.study.clip_example), cells
        return sparse.csr_array((weight.astype(float), (self.clip, cell)), shape)

    @cached_property
    def swapped(self) -> Flags:
        """Which clips train in the second order: without roles, whoever talks more goes first."""
        alone = [np.bincount(self.clip, self.length * (state == SELF)) for state in self.states]
        return np.asarray(
            (alone[1] > alone[0]) & (self.study.recipe.order is SpeakerOrder.UNORDERED)
        )

    def members(self, training: Flags) -> Flags:
        """(classes, clips): the whole training examples of each class."""
        study = self.study
        whole = training[study.clip_example] & (study.clip_seconds == WHOLE)
        return np.asarray((study.clip_label == np.arange(len(study.classes))[:, None]) & whole)

    def class_totals(self, counts: list[sparse.csr_array], training: Flags) -> Floats:
        """(classes, cells), from the clips' counts in each order."""
        members = self.members(training)
        return np.asarray(
            (members & ~self.swapped) @ counts[0] + (members & self.swapped) @ counts[1]
        )

    def steps(self, labels: Ints, kinds: int) -> sparse.csr_array:
        """(clips, pairs of labels). Label 0 is a break: steps to it do not count."""
        return self.count_table(np.roll(labels, 1) * kinds + labels, kinds**2, labels > 0)

    def dialog(self, clip: int) -> Periods:
        """One clip, in its order for training."""
        first, last = self.clip.searchsorted([clip, clip + 1])
        length = self.length[first + 1 : last]
        state = self.states[int(self.swapped[clip])][first + 1 : last]
        return Periods(length.cumsum() - length, length, state)


def best_order(study: Study, scores: list[Floats]) -> Floats:
    """One score a clip and class from those of the two orders (section 3.2)."""
    return study.recipe.order.log_likelihood(np.stack(scores, axis=1))[:, 0]

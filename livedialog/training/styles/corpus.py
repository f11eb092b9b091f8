"""People, the dialogs that they took part in, and the communication graph between them."""

from dataclasses import dataclass, replace

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.models.semi_markov import RULES, statistics, statistics_shape
from livedialog.training.styles.traits import Trait
from livedialog.turns.activity import Activity, reorder
from livedialog.turns.periods import Periods, segment
from livedialog.turns.timings import Timings


@dataclass(frozen=True)
class Dialog:
    """An edge of the communication graph."""

    timings: Timings
    people: tuple[int, ...]  # for each speaker, an index into Corpus.people
    initiator: int | None = None  # likewise, where it is known

    def perspective(self, speaker: int) -> Activity:
        """This speaker first, and everyone else as the second."""
        return self.timings.against_rest(speaker).activity()

    def periods(self) -> list[Periods]:
        """Each speaker's perspective, under the paper's timing rules."""
        if len(self.people) > 2:
            return [segment(RULES.apply(self.perspective(s), 2)) for s in range(len(self.people))]
        first = segment(RULES.apply(self.timings.activity(), 2))
        return [first, replace(first, state=reorder(first.state, (1, 0)))]


@dataclass(frozen=True)
class Corpus:
    people: tuple[str, ...]
    dialogs: tuple[Dialog, ...]
    traits: tuple[Trait, ...] = ()
    unlisted: tuple[str, ...] = ()  # people who have no row in the table

    def statistics(self, history: int) -> Floats:
        """Each person's semi-Markov statistics, over all of their dialogs."""
        sums = np.zeros((len(self.people), *statistics_shape(history)))
        for dialog in self.dialogs:
            for person, periods in zip(dialog.people, dialog.periods(), strict=True):
                sums[person] += statistics(periods, history)
        return sums

    def participation(self) -> Ints:
        """Each person's degree: the number of their dialogs."""
        return self._count([person for dialog in self.dialogs for person in dialog.people])

    def initiation(self) -> Ints | None:
        """Each person's out-degree; None if no dialog names who started it."""
        initiators = [dialog.initiator for dialog in self.dialogs if dialog.initiator is not None]
        return self._count(initiators) if initiators else None

    def all_traits(self) -> list[Trait]:
        """The table's traits and the graph's, where people differ in them."""
        degrees = [str(degree) for degree in self.participation()]
        traits = [*self.traits, Trait.from_cells("participation", degrees)]
        started = self.initiation()
        if started is not None:
            named = [dialog for dialog in self.dialogs if dialog.initiator is not None]
            known = self._count([person for dialog in named for person in dialog.people])
            cases = [known == 0, started == 0, started == known]
            levels = np.select(cases, ["", "never", "always"], "sometimes")
            traits.append(Trait.from_cells("initiation", levels.tolist()))
        return [trait for trait in traits if len(trait.categories) > 1]

    def _count(self, people: list[int]) -> Ints:
        return np.bincount(people, minlength=len(self.people))

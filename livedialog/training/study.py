"""Labelled conversations, cut into clips and dealt into folds."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from livedialog.arrays import Flags, Floats, Ints
from livedialog.audio.source import AudioSource
from livedialog.errors import InputError
from livedialog.findings import Aspect
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.base import ALL_TIMING, SpeakerOrder, normalised
from livedialog.models.classifier import PairModel, is_enough
from livedialog.models.oim import ORDERINGS, step_events
from livedialog.models.quantizer import DurationEdges, DurationStates, Quantizer
from livedialog.models.segmenter import cut_long, stepped
from livedialog.turns.activity import MISSING, Activity, reorder
from livedialog.turns.periods import Periods, segment
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.timings import Timings

FOLDS = 5
PAPER_DURATIONS = 2
WHOLE = 0  # as a clip's seconds: all of its recording
_CLIP_SECONDS = (5, 10, 15, 30, 60, 120)
_LEAVE_ONE_OUT_UP_TO = 30  # groups

# Called with a stage's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]
# Given the examples to train on and the clips to test, log-scores of shape (those clips, classes).
FoldScores = Callable[[Flags, Flags], Floats]


def no_progress(stage: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True, eq=False)
class Example:
    """A conversation, or a part of one, with its class. Ordered roles put their speaker first."""

    timings: Timings
    label: str
    group: str  # examples of a group are never split between training and testing
    audio: AudioSource | None = None  # for the baselines that listen
    channels: tuple[int, ...] = (0, 1)  # each speaker's in that audio
    start: int = 0  # the example's first frame in its recording


@dataclass(frozen=True)
class Recipe:
    order: SpeakerOrder = SpeakerOrder.UNORDERED
    method: str = "default"
    window_s: int = 60
    rules: TimingRules = TimingRules(min_pause=20, min_speech=8)  # noqa: RUF009
    components: int | None = None  # of duration; by default, the method's own number
    class_priors: bool = False  # whether a class with more recorded time is more probable
    seed: int = 0
    most_clips: int = 6000  # of each length, shared among the classes; fewer of the shortest
    needs: tuple[Aspect, ...] = ALL_TIMING  # what the labels of the examples can show


class Method(NamedTuple):
    """A way to classify, prepared for one study."""

    enough: Flags  # which clips it scores
    # From the examples to train on and the clips to test: probabilities, and which are unfamiliar.
    predict: Callable[[Flags, Flags], tuple[Floats, Flags]]
    fit: Callable[[Flags], PairModel] | None = None  # if it makes a model that can run


class Study:
    """`label`, `group` and `fold` are by example; the clips are in their examples' order.

    `clip`, `length` and `state` have a row a period, clip after clip, under the recipe's timing
    rules. A MISSING period opens each clip.
    """

    def __init__(
        self, examples: Sequence[Example], recipe: Recipe, progress: Progress = no_progress
    ) -> None:
        self.examples, self.recipe, self.progress = examples, recipe, progress
        self.classes = tuple(sorted({example.label for example in examples}))
        self.label = np.array([self.classes.index(example.label) for example in examples])
        self.group = self.fold = np.unique([e.group for e in examples], return_inverse=True)[1]
        _check_sizes(self.classes, self.label, self.group)
        if self.group.max() >= _LEAVE_ONE_OUT_UP_TO:
            self.fold = deal_folds(self.group, recipe.seed, self.label)
        self.folds = int(self.fold.max()) + 1
        self.frames = np.array([example.timings.frames for example in examples])
        # A clip's seconds are those asked for: a shorter recording gives all that it has.
        clips = _cut(self.frames, self.label, recipe)
        self.clip_example, self.clip_seconds, self.clip_start, self.clip_stop = clips
        self.clip_label = self.label[self.clip_example]
        parts = zip(*map(self._periods, range(len(examples))), strict=True)
        self.clip, self.length, self.state = map(np.concatenate, parts)
        self.longest = 0, 0  # period and silence, as for `ScpSegmenter`

    def _periods(self, example: int) -> tuple[Ints, Ints, Activity]:
        periods = segment(self.recipe.rules.apply(self.examples[example].timings.activity(), 2))
        clips = np.arange(*self.clip_example.searchsorted([example, example + 1]))
        before = periods.end.searchsorted(self.clip_start[clips], "right") - 1
        count = periods.start.searchsorted(self.clip_stop[clips]) - before
        clip, index = clips.repeat(count), stepped(before, 1, count)
        start = np.maximum(periods.start[index], self.clip_start[clip])
        length = np.minimum(periods.end[index], self.clip_stop[clip]) - start
        opens = index == before.repeat(count)
        return clip, np.where(opens, 1, length), np.where(opens, MISSING, periods.state[index])

    def in_pieces(self, longest_period: int, longest_silence: int = 0) -> "Study":
        """The same study, with its long periods cut."""
        twin, end = copy(self), self.length.cumsum()
        twin.longest = longest_period, longest_silence
        start, twin.state = cut_long(end - self.length, self.state, end[-1], *twin.longest)
        twin.clip = self.clip[end.searchsorted(start, "right")]
        twin.length = np.diff(start, append=end[-1])
        return twin

    def splits(self) -> Iterator[tuple[Flags, Flags]]:
        """For each fold: the examples to train on, and the clips to test."""
        for fold in range(self.folds):
            yield self.fold != fold, self.fold[self.clip_example] == fold
            self.progress("Cross-validating", fold + 1, self.folds)

    def priors(self, training: Flags) -> Floats:
        frames = np.bincount(self.label, self.frames * training).astype(float)
        return normalised(frames if self.recipe.class_priors else np.ones(len(frames)))

    def model_fields(self, training: Flags) -> dict[str, Any]:
        """Those of a `PairModel`."""
        recipe = {name: getattr(self.recipe, name) for name in ("order", "rules", "needs")}
        return recipe | {"classes": self.classes, "priors": self.priors(training)}

    def checked(self, enough: Flags | None = None) -> Flags:
        """Which clips hold enough to score. Each class needs such windows in two folds."""
        if enough is None:
            plain = DurationEdges((), ())
            events = np.pad(step_events(plain).T, ((0, 0), (ORDERINGS.stop, 0)))
            enough = is_enough((self.symbol_steps(plain) @ events)[..., None])
        usable = self.clip_example[enough & (self.clip_seconds == self.recipe.window_s)]
        for index, name in enumerate(self.classes):
            if len(set(self.fold[usable[self.label[usable] == index]])) < 2:
                raise InputError(
                    f"'{name}' has too little conversation: it needs two or more recordings in "
                    "which both people speak, for at least 5 s in all"
                )
        return enough

    @property
    def states(self) -> tuple[Activity, Activity]:
        """As given, and with the speakers swapped."""
        return self.state, reorder(self.state, (1, 0))

    @cached_property
    def swapped(self) -> Flags:
        """Which clips train in the second order: without roles, whoever talks more goes first."""
        first, second = (np.bincount(self.clip, self.length * (self.state == s)) for s in (1, 2))
        return np.asarray((second > first) & (self.recipe.order is SpeakerOrder.UNORDERED))

    @cached_property
    def quantizer(self) -> Quantizer:
        """It never sees a label, so all the folds share it."""
        whole = self.periods_of(self.clip_seconds == WHOLE)
        return Quantizer.fit([whole], components=self.recipe.components or PAPER_DURATIONS)

    def periods_of(self, clips: Flags) -> Periods:
        """These clips, end to end."""
        length = self.length[clips[self.clip]]
        return Periods(length.cumsum() - length, length, self.state[clips[self.clip]])

    def members(self, training: Flags) -> Flags:
        """(classes, clips): the whole training examples of each class."""
        whole = training[self.clip_example] & (self.clip_seconds == WHOLE)
        return np.asarray((self.clip_label == np.arange(len(self.classes))[:, None]) & whole)

    def count_table(self, cell: Ints, cells: int, weight: Floats | Flags) -> sparse.csr_array:
        """(clips, cells): the total weight of the periods in each cell."""
        shape = len(self.clip_example), cells
        return sparse.csr_array((weight.astype(float), (self.clip, cell)), shape)

    def steps(self, labels: Ints, kinds: int) -> sparse.csr_array:
        """(clips, pairs of labels). Label 0 is a break: steps to it do not count."""
        return self.count_table(np.roll(labels, 1) * kinds + labels, kinds**2, labels > 0)

    def symbol_steps(self, durations: DurationStates, order: int = 0) -> sparse.csr_array:
        symbols = durations.symbols(self.length, self.states[order])
        return self.steps(symbols, len(durations.symbol_labels))

    def class_totals(self, counts: Sequence[sparse.csr_array], training: Flags) -> Floats:
        """(classes, cells), from the clips' counts in each order."""
        members, swapped = self.members(training), self.swapped
        return np.asarray((members & ~swapped) @ counts[0] + (members & swapped) @ counts[1])

    def best_order(self, scores: Sequence[Floats]) -> Floats:
        """One score a clip and class from those of the two orders (section 3.2)."""
        return self.recipe.order.log_likelihood(np.stack(scores, axis=1))[:, 0]


def deal_folds(group: Ints, seed: int, label: Ints | None = None) -> Ints:
    """Each example's fold. A group goes, whole, to the fold where its classes are scarcest."""
    label = np.zeros_like(group) if label is None else label
    sizes = np.zeros((group.max() + 1, label.max() + 1))
    np.add.at(sizes, (group, label), 1 / np.bincount(label)[label])
    filled, fold = np.zeros((FOLDS, sizes.shape[1])), np.zeros(len(sizes), np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    for index in shuffled[np.argsort(-sizes.max(axis=1)[shuffled], kind="stable")]:
        fold[index] = (filled @ sizes[index] + 1e-9 * filled.sum(axis=1)).argmin()
        filled[fold[index]] += sizes[index]
    return np.unique(fold[group], return_inverse=True)[1]


def _check_sizes(classes: tuple[str, ...], label: Ints, group: Ints) -> None:
    if len(classes) < 2:
        found = f"only '{classes[0]}'" if classes else "none"
        raise InputError(f"At least two classes are needed, and the data has {found}; add another")
    for index, name in enumerate(classes):
        if len(set(group[label == index])) < 2:
            raise InputError(
                f"All of '{name}' is in one recording or group, so none can be held out to test "
                "it; give at least two, and five or more if you can"
            )


def _cut(frames: Ints, label: Ints, recipe: Recipe) -> Ints:
    """Rows of example, seconds, start and stop: half-overlapping clips, and each example whole."""
    every, random = np.arange(len(frames)), np.random.default_rng(recipe.seed)
    clips, classes = [np.array([every, 0 * every + WHOLE, 0 * every, frames])], label.max() + 1
    for seconds in sorted({*_CLIP_SECONDS, recipe.window_s}):
        length = seconds * FRAMES_PER_SECOND
        if length > frames.max() and seconds != recipe.window_s:
            continue
        count = np.maximum(frames - length, 0) // (length // 2) + 1
        example, start = every.repeat(count), stepped(0 * every, length // 2, count)
        stop = np.minimum(start + length, frames[example])
        rows = np.array([example, 0 * example + seconds, start, stop])
        quota = recipe.most_clips // (1 if seconds >= min(recipe.window_s, 15) else 3) // classes
        for each in range(classes):
            clips.append(
                rows[:, random.permutation(np.flatnonzero(label[example] == each))[:quota]]
            )
    joined = np.concatenate(clips, axis=1)
    return joined[:, joined[0].argsort(kind="stable")]

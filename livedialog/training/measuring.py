"""The statistics of every clip in a study, each heard as a session of its own."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models import patterns
from livedialog.models.changes import ChangeFinder
from livedialog.models.classifier import SpeakerOrder
from livedialog.models.influence import InfluenceModel
from livedialog.models.quantizer import Quantizer
from livedialog.models.windows import step_table
from livedialog.training.clips import Clips, best_order
from livedialog.training.study import WHOLE, Progress, Study
from livedialog.turns.periods import Periods

_BATCH_PERIODS = 100_000


@dataclass(frozen=True, eq=False)
class ClipStatistics:
    study: Study
    clips: Clips
    quantizer: Quantizer
    sequences: dict[int, Ints]  # by clip, of the whole examples
    steps: sparse.csr_array  # (clips, pairs of joint labels): how often each step occurs
    features: Floats  # (clips, features), in single precision
    evidence_s: Floats
    enough: Flags

    def fit_influence(self, examples: Flags) -> tuple[InfluenceModel, ...]:
        """A model for each class."""
        by_class = (np.flatnonzero(own).tolist() for own in self.clips.members(examples))
        states = self.quantizer.states
        return tuple(
            InfluenceModel.fit(map(self.sequences.__getitem__, c), states) for c in by_class
        )

    def log_likelihood(self, influence: tuple[InfluenceModel, ...]) -> Floats:
        """(clips, classes)"""
        by_ordering = self.steps @ step_table(influence).reshape(-1, 2 * len(influence))
        return best_order(self.study, np.hsplit(by_ordering, 2))


def measure(study: Study, progress: Progress) -> ClipStatistics:
    clips = Clips.of(study)
    whole = np.flatnonzero(study.clip_seconds == WHOLE).tolist()
    dialogs = {clip: clips.dialog(clip) for clip in whole}
    # The quantizer never sees a label, so all the folds share it.
    quantizer = Quantizer.fit(dialogs.values(), components=study.recipe.components)
    sequences = {clip: quantizer.sequence(periods) for clip, periods in dialogs.items()}
    labels = quantizer.joint_labels(clips.length, clips.states[0])
    edges = [*np.unique(clips.clip[::_BATCH_PERIODS]), len(study.clip_example)]
    parts = []
    for first, last in pairwise(edges):
        parts.append(_patterns(clips, first, last))
        progress("Measuring", len(parts), len(edges) - 1)
    steps, columns = clips.steps(labels, quantizer.states**2 + 1), zip(*parts, strict=True)
    return ClipStatistics(study, clips, quantizer, sequences, steps, *map(np.concatenate, columns))


def _patterns(clips: Clips, first: int, last: int) -> tuple[Floats, Floats, Flags]:
    """The features of a run of clips, their seconds of evidence, and whether that is enough."""
    study, rows = clips.study, slice(*clips.clip.searchsorted([first, last]))
    length = clips.length[rows]
    periods = Periods(length.cumsum() - length, length, clips.states[0][rows])
    ends = (study.clip_stop - study.clip_start + 1)[first:last].cumsum()
    window_s, seconds = study.recipe.window_s, study.clip_seconds[first:last]
    rolling = (seconds != WHOLE) & (seconds <= window_s)
    recent_from = np.where(rolling, ends - patterns.recent_s(window_s) * FRAMES_PER_SECOND, 0)

    def half_of(frame: Ints) -> Ints:
        clip = ends.searchsorted(frame)
        return 2 * clip + (frame >= recent_from[clip])

    changes = ChangeFinder().push(periods.start, periods.state)
    halves = patterns.count_patterns(changes, periods, half_of, 2 * len(ends))
    window, recent = halves[::2] + halves[1::2], halves[1::2]
    weighted = patterns.by_recency(window, recent)
    features = patterns.features(weighted, study.recipe.order is not SpeakerOrder.UNORDERED)
    enough = patterns.is_enough(*(part[:, patterns.ENOUGH_CELLS] for part in (window, recent)))
    return features.astype(np.float32), patterns.evidence_s(weighted), enough

"""The sums of every clip in a study, each heard as a session of its own."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models import patterns
from livedialog.models.changes import ChangeFinder
from livedialog.models.classifier import Roles
from livedialog.models.influence import InfluenceModel
from livedialog.models.quantizer import Quantizer
from livedialog.models.running import joint_labels, step_table
from livedialog.training.study import Progress, Study
from livedialog.turns.activity import MISSING
from livedialog.turns.periods import Periods, segment

_BATCH_FRAMES = 4_000_000
_BREAK = np.array([MISSING], np.int16)


@dataclass(frozen=True, eq=False)
class Measured:
    study: Study
    quantizer: Quantizer
    sequences: dict[int, Ints]  # of the examples that are not synthetic
    features: Floats  # (clips, features), in single precision
    evidence_s: Floats
    enough: Flags
    steps: sparse.csr_array  # (clips, pairs of joint labels): how often each step occurs

    def fit_influence(self, examples: Flags) -> tuple[InfluenceModel, ...]:
        label = np.where(examples, self.study.label, -1)
        return tuple(
            InfluenceModel.fit(
                [sequence for index, sequence in self.sequences.items() if label[index] == each],
                self.quantizer.states,
            )
            for each in range(len(self.study.classes))
        )

    def log_likelihood(self, influence: tuple[InfluenceModel, ...]) -> Floats:
        """(clips, classes)"""
        by_ordering = self.steps @ step_table(influence).reshape(-1, 2 * len(influence))
        roles = self.study.recipe.roles
        return roles.log_likelihood(by_ordering.reshape(-1, 2, len(influence)))[:, 0]


def measure(study: Study, progress: Progress) -> Measured:
    real = {index: _periods(study, index) for index in (~study.synthetic).nonzero()[0].tolist()}
    # The quantizer never sees a label, so all the folds share it.
    quantizer = Quantizer.fit(real.values(), components=study.recipe.components)
    batch = (study.clip_stop - study.clip_start).cumsum() // _BATCH_FRAMES
    edges = [*np.unique(batch, return_index=True)[1], len(batch)]
    parts = []
    for first, last in pairwise(edges):
        parts.append(_measure_clips(study, quantizer, slice(first, last)))
        progress("Measuring", len(parts), len(edges) - 1)
    features, evidence_s, enough, steps = zip(*parts, strict=True)
    return Measured(
        study,
        quantizer,
        {index: quantizer.sequence(periods) for index, periods in real.items()},
        np.concatenate(features),
        np.concatenate(evidence_s),
        np.concatenate(enough),
        sparse.vstack(steps, "csr"),
    )


def _periods(study: Study, example: int) -> Periods:
    """Without roles, whoever talks more goes first: the models need some consistent order."""
    timings = study.examples[example].timings
    talk = [np.diff(spurts).sum() for spurts in timings.spurts]
    if study.recipe.roles is Roles.UNORDERED and talk[1] > talk[0]:
        timings = timings.pick((1, 0))
    return segment(timings.activity())


def _measure_clips(
    study: Study, quantizer: Quantizer, clips: slice
) -> tuple[Floats, Floats, Flags, sparse.csr_array]:
    """Many clips in one pass, with a missing frame after each to keep them apart."""
    example, start, stop = (
        study.clip_example[clips],
        study.clip_start[clips],
        study.clip_stop[clips],
    )
    whole = {index: study.examples[index].timings.activity() for index in set(example)}
    pieces = (whole[index][a:b] for index, a, b in zip(example, start, stop, strict=True))
    periods = segment(np.concatenate([part for piece in pieces for part in (piece, _BREAK)]))
    ends, count = (stop - start + 1).cumsum() - 1, len(example)
    window_s, seconds = study.recipe.window_s, study.clip_seconds[clips]
    rolling = (seconds > 0) & (seconds <= window_s)
    recent_from = np.where(rolling, ends - patterns.recent_s(window_s) * FRAMES_PER_SECOND, 0)

    # Each clip has two rows: its older part, and its recent part.
    changes = ChangeFinder().push(periods)
    clip = ends.searchsorted(changes.frame)
    halves = patterns.count_changes(
        changes, 2 * clip + (changes.frame >= recent_from[clip]), 2 * count
    )
    clip = ends.searchsorted(periods.start)
    cell, talk_s = patterns.talk_time(periods.state, periods.length)
    np.add.at(halves, (2 * clip + (periods.end >= recent_from[clip]), cell), talk_s)
    older, recent = halves[::2], halves[1::2]
    weighted = patterns.OLDER_WEIGHT * older + recent

    labels = joint_labels(quantizer, periods.length, periods.state)
    kinds = quantizer.states**2 + 1
    step = np.concatenate(([0], labels[:-1])) * kinds + labels
    return (
        patterns.features(weighted, study.recipe.roles is not Roles.UNORDERED).astype(np.float32),
        patterns.evidence_s(weighted),
        patterns.is_enough(older + recent, recent),
        sparse.csr_array((np.ones(len(step)), (clip, step)), (count, kinds**2)),
    )

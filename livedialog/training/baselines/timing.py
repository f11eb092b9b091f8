"""The comparison methods that need only timings."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from livedialog.arrays import Flags, Floats, Ints
from livedialog.models.classifier import SpeakerOrder
from livedialog.models.influence import InfluenceModel
from livedialog.models.numerics import normalised
from livedialog.models.quantizer import Quantizer
from livedialog.models.semi_markov import OTHER, SELF
from livedialog.models.windows import step_table
from livedialog.training.clips import Clips, FoldScores, best_order
from livedialog.training.measuring import ClipStatistics
from livedialog.turns.activity import MISSING, Activity
from livedialog.turns.periods import Periods

_SMOOTHING = 0.5
_BIN_FRAMES = 10
_BINS = 100  # the last holds all that is longer
# Brady's number for a joint state, by who last talked alone (A or B); 0 is for a missing span.
_BRADY_STATES = np.array([[4, 5], [1, 1], [6, 6], [2, 3], [0, 0]])


def brady_states(state: Activity) -> Ints:
    """1 A alone; 2 A is interrupted; 3 A interrupts; 4 and 5 silence after A and B; 6 B alone."""
    decides = (state == SELF) | (state == OTHER) | (state == MISSING)
    latest = np.maximum.accumulate(np.where(decides, np.arange(len(state)), 0))
    return np.asarray(_BRADY_STATES[state, (state[latest] == OTHER).astype(int)])


def brady(measured: ClipStatistics) -> FoldScores:
    """A Markov chain over Brady's six states, with a step each frame."""
    clips = measured.clips
    counts = []
    for labels in map(brady_states, clips.states):
        staying = clips.count_table(labels * 8, 7 * 7, (clips.length - 1.0) * (labels > 0))
        counts.append(clips.steps(labels, 7) + staying)
    return _markov_chain(clips, counts, 7)


def joint(measured: ClipStatistics) -> FoldScores:
    """One Markov chain over both speakers' quantized periods, with no factorisation."""
    clips, quantizer = measured.clips, measured.quantizer
    kinds = quantizer.states**2 + 1
    labels = (quantizer.joint_labels(clips.length, state) for state in clips.states)
    return _markov_chain(clips, [clips.steps(each, kinds) for each in labels], kinds)


def scp_histograms(measured: ClipStatistics) -> FoldScores:
    """The product of the Bhattacharyya distances between histograms of silence and of speech."""
    study, clips = measured.study, measured.clips
    bins = np.minimum(clips.length // _BIN_FRAMES, _BINS - 1)
    apart = study.recipe.order is not SpeakerOrder.UNORDERED  # roles need each speaker's own bins
    counts = []
    for state in clips.states:
        cells = [((state >> side & 1) * 2 + side * apart) * _BINS + bins for side in (0, 1)]
        first, second = (clips.count_table(cell, 4 * _BINS, state != MISSING) for cell in cells)
        counts.append(first + second)

    def roots(histograms: Floats) -> Floats:
        return np.sqrt(normalised(histograms.reshape(len(histograms), 2, -1)))

    def scores(training: Flags, tested: Flags) -> Floats:
        classes = roots(clips.class_totals(counts, training))
        overlaps = (np.einsum("nkb,ckb->nck", roots(c[tested].toarray()), classes) for c in counts)
        distances = (-np.log(np.clip(overlap, 1e-12, 1 - 1e-12)) for overlap in overlaps)
        return best_order(study, [-np.log(each.prod(axis=-1)) for each in distances])

    return scores


def turn_taking_influence(measured: ClipStatistics) -> FoldScores:
    """The influence model on speech and silence at each global transition, without durations."""
    return _influence_per_class(measured, components=1)


def as_written(measured: ClipStatistics) -> FoldScores:
    """The paper's classifier: each class has its own quantizer, on plain durations."""
    return _influence_per_class(measured, measured.study.recipe.components)


def fit_signature(dialogs: Sequence[Periods], components: int) -> tuple[Quantizer, InfluenceModel]:
    """What the paper calls the signature of a class."""
    quantizer = Quantizer.fit(dialogs, components=components, log_durations=False)
    return quantizer, InfluenceModel.fit(map(quantizer.sequence, dialogs), quantizer.states)


def _influence_per_class(measured: ClipStatistics, components: int) -> FoldScores:
    study, clips = measured.study, measured.clips

    def scores(training: Flags, tested: Flags) -> Floats:
        rows = tested[clips.clip]
        clip, length, state = clips.clip[rows], clips.length[rows], clips.states[0][rows]
        found = np.zeros((2, len(tested), len(study.classes)))
        for label, members in enumerate(clips.members(training)):
            dialogs = [clips.dialog(member) for member in np.flatnonzero(members).tolist()]
            quantizer, model = fit_signature(dialogs, components)
            labels = quantizer.joint_labels(length, state)
            steps = step_table([model])[np.roll(labels, 1), labels, :, 0]
            found[..., label] = [np.bincount(clip, order, len(tested)) for order in steps.T]
        return best_order(study, list(found[:, tested]))

    return scores


def _markov_chain(clips: Clips, counts: list[sparse.csr_array], kinds: int) -> FoldScores:
    def scores(training: Flags, tested: Flags) -> Floats:
        totals = clips.class_totals(counts, training).reshape(-1, kinds, kinds)
        table = np.log(normalised(totals + _SMOOTHING * (np.arange(kinds) > 0)))
        return best_order(clips.study, [c[tested] @ table.reshape(-1, kinds**2).T for c in counts])

    return scores

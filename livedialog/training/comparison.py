"""The methods that Cristani et al. (section 5.2.1) compare, for `evaluate --method`."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import sparse

from livedialog.arrays import Flags, Floats, Ints, as_float
from livedialog.audio.source import AudioSource
from livedialog.errors import InputError
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.base import SpeakerOrder, normalised
from livedialog.models.classifier import Classifier, Variety
from livedialog.models.oim import SMOOTHING, InfluenceModel
from livedialog.models.quantizer import Quantizer
from livedialog.models.semi_markov import OTHER, SELF
from livedialog.training.oim_fitting import classifier, clip_sums
from livedialog.training.study import PAPER_DURATIONS, FoldScores, Study
from livedialog.turns.activity import MISSING, Activity

_BIN_FRAMES = 10
_BINS = 100  # the last holds all that is longer
# Brady's number for a joint state, by who last talked alone (A or B); 0 is for a missing span.
_BRADY_STATES = np.array([[4, 5], [1, 1], [6, 6], [2, 3], [0, 0]])


class PaperClassifier:
    """The paper's influence models. As it is written, each class has mixtures of its own, on plain
    durations; with `one_quantizer`, all classes share theirs, on log durations.
    """

    def __init__(self, study: Study, components: int = 0, one_quantizer: bool = False) -> None:
        self._study, self._shared = study, one_quantizer
        self._components = components or study.recipe.components or PAPER_DURATIONS
        self._steps = lru_cache(2 * len(study.classes))(study.symbol_steps)

    def fit(self, training: Flags) -> Classifier:
        study, varieties = self._study, []
        for label, clips in enumerate(study.members(training)):
            own = study.quantizer
            if not self._shared:
                own = Quantizer.fit([study.periods_of(clips)], 2, self._components, False)
            durations = own.edges()
            counts = [self._steps(durations, order) for order in (0, 1)]
            totals = study.class_totals(counts, training)[label]
            model = InfluenceModel.of_counts(totals, durations.symbol_labels)
            varieties.append(Variety(label, durations, model))
        return classifier(study, training, varieties)

    def __call__(self, training: Flags, tested: Flags) -> Floats:
        model = self.fit(training)
        counts = [self._steps(variety.durations, 0)[tested] for variety in model.varieties]
        return model.scores(clip_sums(model, counts)).log_likelihood[:, 0]


def brady_states(state: Activity) -> Ints:
    """1 A alone; 2 A is interrupted; 3 A interrupts; 4 and 5 silence after A and B; 6 B alone."""
    decides = (state == SELF) | (state == OTHER) | (state == MISSING)
    latest = np.maximum.accumulate(np.where(decides, np.arange(len(state)), 0))
    return np.asarray(_BRADY_STATES[state, (state[latest] == OTHER).astype(int)])


def brady(study: Study) -> FoldScores:
    """A Markov chain over Brady's six states, with a step each frame."""
    counts = []
    for labels in map(brady_states, study.states):
        staying = study.count_table(labels * 8, 7 * 7, (study.length - 1.0) * (labels > 0))
        counts.append(study.steps(labels, 7) + staying)
    return _markov_chain(study, counts, 7)


def joint(study: Study) -> FoldScores:
    """One Markov chain over both speakers' quantized periods, with no factorisation."""
    counts = [study.symbol_steps(study.quantizer, order) for order in (0, 1)]
    return _markov_chain(study, counts, len(study.quantizer.symbol_labels))


def scp_histograms(study: Study) -> FoldScores:
    """The product of the Bhattacharyya distances between histograms of silence and of speech."""
    bins = np.minimum(study.length // _BIN_FRAMES, _BINS - 1)
    apart = study.recipe.order is not SpeakerOrder.UNORDERED  # roles need each speaker's own bins
    counts = []
    for state in study.states:
        cells = [((state >> side & 1) * 2 + side * apart) * _BINS + bins for side in (0, 1)]
        first, second = (study.count_table(cell, 4 * _BINS, state != MISSING) for cell in cells)
        counts.append(first + second)

    def roots(histograms: Floats) -> Floats:
        return np.sqrt(normalised(histograms.reshape(len(histograms), 2, -1)))

    def scores(training: Flags, tested: Flags) -> Floats:
        classes = roots(study.class_totals(counts, training))
        overlaps = (np.einsum("nkb,ckb->nck", roots(c[tested].toarray()), classes) for c in counts)
        distances = (-np.log(np.clip(overlap, 1e-12, 1 - 1e-12)) for overlap in overlaps)
        return study.best_order([-np.log(each.prod(axis=-1)) for each in distances])

    return scores


def _markov_chain(study: Study, counts: list[sparse.csr_array], kinds: int) -> FoldScores:
    def scores(training: Flags, tested: Flags) -> Floats:
        totals = study.class_totals(counts, training).reshape(-1, kinds, kinds)
        table = np.log(normalised(totals + SMOOTHING * (np.arange(kinds) > 0)))
        return study.best_order([c[tested] @ table.reshape(-1, kinds**2).T for c in counts])

    return scores


# The acoustic baselines. Only they use these cues: the monitor listens to timing alone.
PITCH, ENVELOPE, FLATNESS, DROP_OFF = range(4)
_RATE = 8000  # one band for all recordings, so that the sampling rate is no cue
_HOP = _RATE // FRAMES_PER_SECOND
_WINDOW = 4 * _HOP
_FFT = 512
_HERTZ = np.fft.rfftfreq(_FFT, 1 / _RATE)
_LAGS = slice(_RATE // 500, _RATE // 60)
_VOICED = 0.5  # the autocorrelation from which a frame has a pitch
_NEAR_BEST = 0.8
_ENRATE_FRAMES = FRAMES_PER_SECOND
_RIDGE = 0.05  # of each cue's overall variance, so that a class of few recordings has a density


def frame_cues(audio: AudioSource) -> Floats:
    """(frames, channels, 4): semitones (NaN if unvoiced), amplitude, dB, and dB an octave."""
    import soxr

    resampler = soxr.ResampleStream(audio.rate, _RATE, audio.channels)
    held = np.zeros(((_WINDOW - _HOP) // 2, audio.channels), np.float32)
    parts = [np.zeros((0, audio.channels, 4))]
    for block in audio.blocks(20 * audio.rate):
        scaled = np.nan_to_num(as_float(block))
        held = np.concatenate((held, resampler.resample_chunk(np.ascontiguousarray(scaled))))
        if len(held) >= _WINDOW:
            parts.append(_measure(sliding_window_view(held, _WINDOW, axis=0)[::_HOP]))
            held = held[len(parts[-1]) * _HOP :]
    return np.concatenate(parts)


def voice_cues(frames: Floats, talking: Flags) -> Floats:
    """One speaker's four cues over a clip, from their `frame_cues`; NaN if there is too little."""
    spoken = frames[talking]
    pitch = spoken[np.isfinite(spoken[:, PITCH]), PITCH]
    if len(spoken) < _ENRATE_FRAMES or not len(pitch):
        return np.full(4, np.nan)
    low, high = np.quantile(pitch, (0.05, 0.95))
    means = spoken[:, [FLATNESS, DROP_OFF]].mean(axis=0)
    return np.array([high - low, _enrate(spoken[:, ENVELOPE]), *means])


def _measure(windows: NDArray[np.float32]) -> Floats:
    taper = np.hanning(_WINDOW).astype(np.float32)
    centred = np.array(windows, order="C")
    centred -= centred.mean(axis=-1, keepdims=True)
    power = np.abs(np.fft.rfft(centred * taper, _FFT)) ** 2 + 1e-12
    correlation = np.fft.irfft(power)
    # Dividing by the taper's own autocorrelation undoes its bias against long periods.
    own = np.fft.irfft(np.abs(np.fft.rfft(taper, _FFT)) ** 2)
    periodic = correlation[..., _LAGS] / correlation[..., :1] * (own[0] / own[_LAGS])
    # The first high peak is the period; its multiples can be a little higher.
    tall = periodic[..., :-1] >= _NEAR_BEST * periodic.max(axis=-1, keepdims=True)
    rises = np.diff(periodic, prepend=np.inf) > 0
    lag = _LAGS.start + (tall & rises[..., :-1] & ~rises[..., 1:]).argmax(axis=-1)
    pitch = np.where(periodic.max(axis=-1) > _VOICED, 12 * np.log2(_RATE / lag), np.nan)

    band, high = (slice(*_HERTZ.searchsorted([low, 3400])) for low in (100, 1000))
    decibels = 10 * np.log10(power)
    flatness = decibels[..., band].mean(axis=-1) - 10 * np.log10(power[..., band].mean(axis=-1))
    octaves = np.log2(_HERTZ[high]) - np.log2(_HERTZ[high]).mean()
    drop_off = -decibels[..., high] @ octaves / (octaves @ octaves)
    return np.stack((pitch, np.maximum(centred, 0).mean(axis=-1), flatness, drop_off), axis=-1)


def _enrate(envelope: Floats) -> float:
    """The centre of the envelope's spectrum from 1 to 16 Hz, which follows the syllable rate."""
    pieces = sliding_window_view(envelope, _ENRATE_FRAMES)[:: _ENRATE_FRAMES // 2]
    pieces = (pieces - pieces.mean(axis=1, keepdims=True)) * np.hamming(_ENRATE_FRAMES)
    power = (np.abs(np.fft.rfft(pieces)) ** 2).sum(axis=0)[1:17] + 1e-30
    return float(power @ np.arange(1, 17) / power.sum())


def _clip_cues(study: Study) -> Floats:
    """(clips, speakers, cues)"""
    cues = np.full((len(study.clip_example), 2, 4), np.nan)
    latest: tuple[object, Floats] = None, np.zeros(0)  # parts of one recording come in a row
    for index, example in enumerate(study.examples):
        if example.audio is None:
            raise InputError(
                f"--method {study.recipe.method} needs audio, and {example.timings.name} has only "
                "timings; give recordings, or choose another method"
            )
        if latest[0] is not example.audio:
            latest = example.audio, frame_cues(example.audio)
        frames = latest[1][example.start :]
        activity = study.recipe.rules.apply(example.timings.activity(), 2)[: len(frames)]
        for clip in np.flatnonzero(study.clip_example == index):
            part = slice(study.clip_start[clip], min(study.clip_stop[clip], len(activity)))
            for speaker, channel in enumerate(example.channels):
                alone = activity[part] == 1 << speaker
                cues[clip, speaker] = voice_cues(frames[part, channel], alone)
    return cues


def gaussians(study: Study, cues_used: int) -> FoldScores:
    """A Gaussian a class, of the first cues of both speakers."""
    from scipy.stats import multivariate_normal

    cues = _clip_cues(study)[..., :cues_used]
    orders = np.array([cues, cues[:, ::-1]]).reshape(2, len(cues), -1)
    # Without roles, a class's Gaussian must hold either order.
    fitted = slice(2 if study.recipe.order is SpeakerOrder.UNORDERED else 1)

    def scores(training: Flags, tested: Flags) -> Floats:
        usable = training[study.clip_example] & np.isfinite(cues).all(axis=(1, 2))
        if len(set(study.clip_label[usable])) < len(study.classes):
            raise InputError("a class has too little voiced speech from both; add recordings")
        everyone, found = np.concatenate(orders[fitted, usable]), []
        standard = (orders - everyone.mean(axis=0)) / (everyone.std(axis=0) + 1e-6)
        for label in range(len(study.classes)):
            own = np.concatenate(standard[fitted, usable & (study.clip_label == label)])
            covariance = np.cov(own.T, bias=True) + _RIDGE * np.eye(own.shape[1])
            # A speaker with too little speech to measure counts as an average one.
            density = multivariate_normal(own.mean(axis=0), covariance)
            found.append(density.logpdf(np.nan_to_num(standard[:, tested])).reshape(2, -1))
        return study.best_order(list(np.stack(found, axis=-1)))

    return scores


METHODS: dict[str, Callable[[Study], FoldScores]] = {
    "paper": PaperClassifier,
    "oim": partial(PaperClassifier, one_quantizer=True),
    "ttim": partial(PaperClassifier, components=1),  # speech and silence, without durations
    "brady": brady,
    "joint": joint,
    "scp": scp_histograms,
    "mog1": partial(gaussians, cues_used=2),  # pitch range and enrate
    "mog2": partial(gaussians, cues_used=4),  # also spectral flatness and drop-off
}

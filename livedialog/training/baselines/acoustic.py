"""The comparison methods that need audio: a Gaussian a class on both speakers' acoustic cues."""

import numpy as np

from livedialog.arrays import Flags, Floats
from livedialog.errors import InputError
from livedialog.models.classifier import SpeakerOrder
from livedialog.training.baselines.cues import frame_cues, voice_cues
from livedialog.training.clips import FoldScores, best_order
from livedialog.training.measuring import ClipStatistics
from livedialog.training.study import Study

_RIDGE = 0.05  # of each cue's overall variance, so that a class of few recordings has a density


def prosody(measured: ClipStatistics) -> FoldScores:
    """The paper's MoG1: pitch range and enrate."""
    return _gaussians(measured.study, _clip_cues(measured.study)[..., :2])


def prosody_and_voice(measured: ClipStatistics) -> FoldScores:
    """The paper's MoG2, which adds spectral flatness and drop-off."""
    return _gaussians(measured.study, _clip_cues(measured.study))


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
        activity = example.timings.activity(0, len(frames))
        for clip in study.clips_of(index):
            part = slice(study.clip_start[clip], min(study.clip_stop[clip], len(activity)))
            for speaker, channel in enumerate(example.channels):
                alone = activity[part] == 1 << speaker
                cues[clip, speaker] = voice_cues(frames[part, channel], alone)
    return cues


def _gaussians(study: Study, cues: Floats) -> FoldScores:
    orders = [cues.reshape(len(cues), -1), cues[:, ::-1].reshape(len(cues), -1)]
    complete = np.isfinite(orders[0]).all(axis=1)
    # Without roles, a class's Gaussian must hold either order.
    fitted = orders if study.recipe.order is SpeakerOrder.UNORDERED else orders[:1]

    def scores(training: Flags, tested: Flags) -> Floats:
        usable = training[study.clip_example] & complete
        found = np.zeros((2, tested.sum(), len(study.classes)))
        if len(set(study.clip_label[usable])) < len(study.classes):
            raise InputError(
                "a class has too little voiced speech from both people; add recordings"
            )
        everyone = np.concatenate([order[usable] for order in fitted])
        centre, spread = everyone.mean(axis=0), everyone.std(axis=0) + 1e-6
        for label in range(len(study.classes)):
            own = np.concatenate([order[usable & (study.clip_label == label)] for order in fitted])
            own = (own - centre) / spread
            covariance = np.cov(own.T, bias=True) + _RIDGE * np.eye(len(centre))
            for side, order in enumerate(orders):
                # A speaker with too little speech to measure counts as an average one.
                offset = np.nan_to_num((order[tested] - centre) / spread) - own.mean(axis=0)
                distance = (offset @ np.linalg.inv(covariance) * offset).sum(axis=1)
                found[side, :, label] = -(distance + np.linalg.slogdet(covariance)[1]) / 2
        return best_order(study, list(found))

    return scores

"""What the two networks see of a scene, and what they should answer; -1 is "either will do"."""

import numpy as np

from livedialog.turns.activity import speaks
from livedialog.turns.smoothing import TimingRules
from livedialog.vad.detector import LOOK_AHEAD
from livedialog.vad.features import FeatureExtractor
from livedialog.vad.spectra import HOP_FRAMES, ChannelPairs, SpectrumAnalyzer
from livedialog.vad.tracking import SEGMENT_FRAMES

LOUD_DB, SOFT_DB = -6, -9  # a background against the speech; between them either answer will do
SETTLING = 16  # segments, before ducking can have shown


def _lanes(activity, channels):
    return np.column_stack([speaks(activity, speaker) for speaker in range(channels)])


def _extracted(scene, pairs):
    spectra = SpectrumAnalyzer(scene.rate, pairs).push(scene.audio)
    return FeatureExtractor(pairs, np.zeros(pairs.channels, bool)).push(spectra)


def for_segments(scene):
    """A row a segment and pair of channels: its source spoke alone; nobody spoke; they are one
    microphone; the background is loud; its target is ducked; they share a room.
    """
    pairs = ChannelPairs(scene.audio.shape[1])
    own = _lanes(scene.sounding, pairs.channels)
    own = own.reshape(-1, SEGMENT_FRAMES, pairs.channels).sum(axis=1)
    everybody = own.sum(axis=1, keepdims=True)
    others = everybody - own
    alone = np.select([(own >= 12) & (others <= 3), (own < 4) | (others >= 12)], [1, 0], -1)
    nobody = np.select([everybody == 0, everybody >= 4], [1, 0], -1)
    one = np.where(everybody > 0, scene.one_microphone, -scene.one_microphone)
    room = np.where((everybody > 0) & (not scene.one_microphone), scene.one_room, -1)
    loud = np.select([scene.background_db >= LOUD_DB, scene.background_db <= SOFT_DB], [1, 0], -1)
    ducked = (pairs.target == scene.ducked) * np.where(np.arange(len(own)) < SETTLING, -1, 1)[
        :, None
    ]
    alone = np.where(scene.one_microphone, -1, pairs.at_source(alone))
    targets = np.stack(np.broadcast_arrays(alone, nobody, one, loud, ducked, room), axis=2)
    return _extracted(scene, pairs).seen.cues, targets


def for_speech(scene):
    """A row a hop and channel: the two frames of LOOK_AHEAD hops ago, and the latest frame."""
    if scene.one_microphone:
        return None
    channels = scene.audio.shape[1]
    # A short pause is bridged anyway; asking for it would teach the network to pad ends.
    bridged = _lanes(TimingRules().apply(scene.sounding, channels), channels)
    frames = np.where(_lanes(scene.sounding, channels), 1, np.where(bridged, -1, 0))
    frames = frames.reshape(-1, HOP_FRAMES, channels).swapaxes(1, 2)
    earlier = np.concatenate((np.zeros_like(frames[:LOOK_AHEAD]), frames[:-LOOK_AHEAD]))
    targets = np.concatenate((earlier, frames[..., -1:]), axis=2)
    return _extracted(scene, ChannelPairs(channels)).values, targets

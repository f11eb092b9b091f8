"""A stand-in for the pretrained segmentation model, so that tests need no download."""

import numpy as np
from scipy.ndimage import maximum_filter1d


def fake_segmentation(sound):
    """Loud sound is speech. After each pause it may be another voice."""
    level = sound[: len(sound) // 270 * 270].reshape(-1, 270).std(axis=1)
    loud = maximum_filter1d(level > max(level.max(initial=0) / 30, 1e-3), 5)
    found = np.full((max(len(loud), 1), 7), 1e-3, np.float32)
    found[:, 0] = 1
    odd = np.cumsum(np.diff(loud, prepend=False) & loud) % 2 == 1
    found[: len(loud)][loud & odd, :3] = 1e-3, 1, 1e-3
    found[: len(loud)][loud & ~odd, :4] = 1e-3, 0.5, 0.5, 1e-3
    return np.log(found / found.sum(axis=1, keepdims=True))

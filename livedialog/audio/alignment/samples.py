"""Small edits of float audio that live input and files share."""

import numpy as np
from numpy.typing import NDArray

Audio = NDArray[np.float32]


def slip(samples: Audio, count: int) -> Audio:
    """Repeat `count` samples, or drop them if negative, where the wave is flattest.

    This is unheard at the few parts in ten thousand by which clocks differ, and costs a tenth of
    what a variable-rate resampler does.
    """
    flattest = np.abs(samples[1:] - samples[:-1]).argpartition(abs(count))[: abs(count)]
    repeats = np.ones(len(samples), np.intp)
    repeats[flattest] = 2 if count > 0 else 0
    return samples.repeat(repeats)


def blank_whole_frames(audio: Audio, frame: int) -> Audio:
    """Make a channel's frame missing, in place, where any of its samples is."""
    if np.isnan(audio.sum()):
        frames = audio.reshape(-1, frame, audio.shape[1])
        np.copyto(frames, np.nan, where=np.isnan(frames.sum(axis=1, keepdims=True)))
    return audio

"""How loud each person speaks, a second at a time, from the frames in which they talk alone."""

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Samples
from livedialog.audio.source import as_float, join_blocks
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.turns.activity import NO_ACTIVITY, Activity
from livedialog.turns.events import Level

_PROBES = 10  # samples that stand for a frame: a level needs no more
_MEAN = np.full(_PROBES, 1 / _PROBES, np.float32)
_FEWEST_FRAMES = 30
_MOST_HELD = 100  # blocks


class LevelMeter:
    """With `own_channels`, each speaker has the channel of their number; else all are heard."""

    def __init__(self, rate: int, speakers: int, own_channels: bool) -> None:
        self._rate, self._own_channels = rate, own_channels
        self._alone = (1 << np.arange(speakers, dtype=np.int16))[:, None, None]
        self._probes: list[NDArray[np.float32]] = []
        self._unprobed: list[Samples] = []
        self._samples = self._taken = self._frame = 0
        self._activity = NO_ACTIVITY

    def push(self, samples: Samples, activity: Activity) -> list[Level]:
        """Take the next audio and the next labels; return the seconds that the labels complete."""
        if len(activity):
            self._activity = np.concatenate((self._activity, activity))
        frames = len(self._activity) // FRAMES_PER_SECOND * FRAMES_PER_SECOND
        if not frames and len(self._unprobed) < _MOST_HELD:
            self._unprobed.append(samples.copy())  # probing takes 10 µs, however small a block
            return []
        self._probe(join_blocks([*self._unprobed, samples]))
        self._unprobed = []
        probes = np.concatenate(self._probes)
        frames = min(frames, len(probes) // _PROBES // FRAMES_PER_SECOND * FRAMES_PER_SECOND)
        self._probes = [probes[frames * _PROBES :]]
        if not frames:
            return []
        activity, self._activity = np.split(self._activity, [frames])
        first, self._frame = self._frame, self._frame + frames
        with np.errstate(all="ignore"):  # seconds without speech, and absurd samples
            lanes = probes[: frames * _PROBES].T.copy().reshape(-1, frames, _PROBES)
            # A variance by hand, as np.var took a tenth of a file's time.
            power = (lanes * lanes) @ _MEAN - (lanes @ _MEAN) ** 2
            power = np.where(power < np.inf, power, 0)
            power = power if self._own_channels else power.mean(axis=0, keepdims=True)
            alone = activity.reshape(-1, FRAMES_PER_SECOND) == self._alone
            counts = alone.sum(axis=2)
            summed = (power.reshape(len(power), -1, FRAMES_PER_SECOND) * alone).sum(axis=2)
            db = (10 * np.log10(summed / counts, dtype=float)).round(1).T
        seconds, speakers = ((counts.T >= _FEWEST_FRAMES) & np.isfinite(db)).nonzero()
        starts = first + seconds * FRAMES_PER_SECOND
        return list(map(Level, starts.tolist(), speakers.tolist(), db[seconds, speakers].tolist()))

    def _probe(self, samples: Samples) -> None:
        per_second, first = _PROBES * FRAMES_PER_SECOND, self._samples
        self._samples += len(samples)
        due = -(-self._samples * per_second // self._rate)
        places = np.arange(self._taken, due) * self._rate // per_second - first
        self._probes.append(as_float(samples.take(places, axis=0)))
        self._taken = due

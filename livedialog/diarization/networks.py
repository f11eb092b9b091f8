"""Three small convolutional networks, fitted by recipes/diarizer, and the features that they hear.

All step in slots of two frames. The encoder gives each slot a vector, whose sum over a stretch of
speech points the same way for the same voice. Another says how young the voice is. The counter
tells how many people speak in each frame, with sharper edges than the segmentation model, whose
opinion it is given.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from livedialog.frames import FRAMES_PER_SECOND

Array = NDArray[np.float32]

RATE = 16000
FRAME = RATE // FRAMES_PER_SECOND
BANDS = 80
FEATURES = BANDS + 3
_SIZE = 512  # 32 ms resolves the harmonics of a man's voice
MARGIN = (_SIZE - FRAME) // 2  # samples that a frame's spectrum needs on either side
SLOT = 2  # frames
DIMENSIONS = 64  # of a voice's vector
COUNTS = 3  # nobody, one, or two speak
_FIRST, _STRIDE = 495, 270  # samples: the middle of the segmentation's first frame, and to the next


@functools.cache
def _mel_bands() -> Array:
    centres, width = np.linspace(np.log1p(60 / 700), np.log1p(7600 / 700), BANDS + 2, retstep=True)
    mels = np.log1p(np.fft.rfftfreq(_SIZE, 1 / RATE) / 700)
    bands: Array = np.maximum(1 - np.abs(mels[:, None] - centres[1:-1]) / width, 0).astype("f4")
    return bands


def band_power(sound: Array) -> Array:
    """(frames, BANDS) of 16 kHz sound that has MARGIN more samples at each end."""
    from scipy.fft import rfft

    windows = sliding_window_view(sound, _SIZE)[::FRAME]
    spectra = rfft(windows * np.hanning(_SIZE).astype(np.float32))
    power: Array = (spectra.real**2 + spectra.imag**2) @ _mel_bands()
    return power


def features(power: Array) -> Array:
    """(frames, FEATURES), the same at any gain. A frame depends on the four seconds before it."""
    from scipy.ndimage import maximum_filter1d

    total = power.sum(axis=1, keepdims=True) + 1e-10
    level = np.log10(total)

    def greatest(values: Array, frames: int) -> Array:
        found: Array = maximum_filter1d(values, frames, 0, mode="nearest", origin=(frames - 1) // 2)
        return found

    shape = np.log10(power / total + 1e-7) + 3
    below_peaks = [np.maximum(level - greatest(level, frames), -6) + 1 for frames in (50, 400)]
    above_floor = np.minimum(level + greatest(-level, 400), 6) - 2
    return np.hstack((shape, *below_peaks, above_floor), dtype=np.float32)


@dataclass(frozen=True)
class Network:
    name: str
    inputs: int
    layers: tuple[tuple[int, int, int], ...]  # taps, the slots between them, and outputs

    @property
    def reach(self) -> int:
        """The slots on either side that an output depends on."""
        return sum(taps // 2 * gap for taps, gap, _ in self.layers)

    @functools.cached_property
    def weights(self) -> dict[str, Array]:
        with resources.files(__package__).joinpath(f"{self.name}.npz").open("rb") as file:
            return {key: values.astype(np.float32) for key, values in np.load(file).items()}

    def forward(self, weights: Mapping[str, Any], values: Any, xp: Any = np) -> Any:
        """(..., slots, inputs) to (..., slots - 2 * reach, outputs), in NumPy or in JAX."""
        for index, (taps, gap, outputs) in enumerate(self.layers):
            slots = values.shape[-2] - (taps - 1) * gap
            seen = [values[..., tap * gap : tap * gap + slots, :] for tap in range(taps)]
            values = xp.concatenate(seen, axis=-1) @ weights[f"w{index}"] + weights[f"b{index}"]
            if index < len(self.layers) - 1:
                values = xp.maximum(values, 0)
                if seen[0].shape[-1] == outputs:
                    values = values + seen[taps // 2]
        return values

    def __call__(self, values: Array, start: int, stop: int) -> Array:
        """The outputs for slots `start` to `stop`. Beyond the ends, the end slots are repeated."""
        slots = np.arange(start - self.reach, stop + self.reach)
        outputs: Array = self.forward(self.weights, values.take(slots, 0, mode="clip"))
        return outputs


ENCODER = Network(
    "encoder",
    BANDS + 1,
    ((3, 1, 192), (3, 2, 192), (3, 3, 192), (1, 1, 384), (1, 1, DIMENSIONS)),
)
YOUTH = Network("youth", BANDS + 1, ((3, 1, 96), (3, 2, 96), (3, 3, 96), (1, 1, 96), (1, 1, 1)))
COUNTER = Network(
    "counter",
    SLOT * (FEATURES + COUNTS),
    ((1, 1, 64), (3, 1, 64), (3, 2, 64), (3, 4, 64), (3, 8, 64), (3, 1, 64), (1, 1, SLOT * COUNTS)),
)


def encoder_inputs(features: Array) -> Array:
    inputs: Array = features[:, : ENCODER.inputs].reshape(-1, SLOT, ENCODER.inputs).mean(axis=1)
    return inputs


def opinion(segmentation: Array, frames: int) -> tuple[Array, Array]:
    """For each 10 ms frame, its probability of 0, 1 and 2 speakers, and of each voice alone."""
    own_frames = np.rint(((np.arange(frames) + 0.5) * FRAME - _FIRST) / _STRIDE).astype(int)
    found = np.exp(segmentation).take(own_frames, 0, mode="clip")
    return np.add.reduceat(found, [0, 1, 4], axis=1), found[:, 1:4]


def counter_inputs(features: Array, counts: Array) -> Array:
    """`counts` (frames, COUNTS) are the segmentation model's probabilities; all 0 if not asked."""
    inputs = np.hstack((features, np.log1p(100 * counts) / 2), dtype=np.float32)
    return inputs.reshape(-1, COUNTER.inputs)

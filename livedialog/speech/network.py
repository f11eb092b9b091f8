"""The neural VAD: a small causal convolutional network over half a second of features.

Features, weights and activations are whole numbers or short binary fractions. So float32 sums are
exact in any order, and the result is the same for every block size and linear algebra library.
"""

import functools
import json
from dataclasses import dataclass
from importlib import resources

import numpy as np

from livedialog.speech.spectra import Array

LOOK_AHEAD = 3  # hops heard after the one that is labelled
WEIGHT_STEP = 1 / 1024
LOGIT_UNITS = 32  # of an output in one unit of log odds


@dataclass(frozen=True)
class ConvLayer:
    taps: tuple[int, ...]  # how many hops back it looks, the furthest first
    weights: Array  # (taps * inputs, outputs)
    bias: Array


@functools.cache
def shipped_layers() -> tuple[ConvLayer, ...]:
    layers = json.loads(resources.files(__package__).joinpath("weights.json").read_text("utf-8"))
    return tuple(
        ConvLayer(
            tuple(layer["taps"]),
            np.array(layer["weights"], np.float32) * np.float32(WEIGHT_STEP),
            np.array(layer["bias"], np.float32),
        )
        for layer in layers
    )


def tapped(values: Array, taps: tuple[int, ...]) -> Array:
    """Side by side, the earlier hops of each hop after the first `taps[0]`."""
    end = values.shape[1]
    return np.concatenate([values[:, taps[0] - tap : end - tap] for tap in taps], axis=2)


class VadNetwork:
    """Outputs a hop: the two frames of LOOK_AHEAD hops ago, then a guess for this hop."""

    def __init__(self, channels: int) -> None:
        self._layers = shipped_layers()
        self._past = [
            np.zeros((channels, layer.taps[0], len(layer.weights) // len(layer.taps)), np.float32)
            for layer in self._layers
        ]

    def logits(self, values: Array, keep: bool = True) -> Array:
        for index, layer in enumerate(self._layers):
            if index:
                np.rint(np.maximum(values, 0, out=values), out=values)
            if reach := layer.taps[0]:
                values = np.concatenate((self._past[index], values), axis=1)
                if keep:
                    self._past[index] = values[:, -reach:]
                values = tapped(values, layer.taps)
            values = values @ layer.weights
            values += layer.bias
        return values

"""A small causal convolutional network, run on a stream. The detector has two.

Inputs, weights and activations are whole numbers or short binary fractions. So float32 sums are
exact in any order, and the result is the same for every block size and linear algebra library.
"""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from livedialog.speech.pairs import Array

WEIGHTS = Path(__file__).with_name("weights")
WEIGHT_STEP = 1 / 1024
LOGIT_UNITS = 32  # of an output in one unit of log odds


class ConvLayer(NamedTuple):
    taps: tuple[int, ...]  # how far back it looks, the furthest first
    weights: Array  # (taps * inputs, outputs)
    bias: Array


@functools.cache
def shipped_layers(name: str) -> tuple[ConvLayer, ...]:
    return tuple(
        ConvLayer(
            tuple(layer["taps"]),
            np.array(layer["weights"], np.float32) * np.float32(WEIGHT_STEP),
            np.array(layer["bias"], np.float32),
        )
        for layer in json.loads((WEIGHTS / f"{name}.json").read_bytes())
    )


class ConvNet:
    """Runs the same layers on each lane (a channel, or a pair of channels).

    After the first layer each lane also sees what `others` gives it of the other lanes.
    """

    def __init__(self, name: str, lanes: int, others: Callable[[Array], Array]) -> None:
        self._layers = shipped_layers(name)
        self._others = others
        self._past = [
            np.zeros((taps[0], lanes, len(weights) // len(taps)), np.float32)
            for taps, weights, _ in self._layers
        ]

    def logits(self, values: Array) -> Array:
        """From (time, lanes, inputs) to (time, lanes, outputs)."""
        count, lanes, _ = values.shape
        for index, (taps, weights, bias) in enumerate(self._layers):
            if index:
                np.rint(np.maximum(values, 0, out=values), out=values)
            if index == 1:
                values = np.concatenate((values, self._others(values)), axis=2)
            if reach := taps[0]:
                past = np.concatenate((self._past[index], values))
                self._past[index] = past[count:].copy()
                values = np.concatenate([past[reach - t : reach - t + count] for t in taps], axis=2)
            values = values.reshape(count * lanes, -1).dot(weights)
            values += bias
            values = values.reshape(count, lanes, -1)
        return values

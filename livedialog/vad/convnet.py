"""A small causal convolutional network, run on a stream. The detector has two.

Inputs, weights and activations are whole numbers or short binary fractions. So float32 sums are
exact in any order, and the result is the same for every block size and linear algebra library.
"""

import functools
import pkgutil
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from livedialog.arrays import Ints
from livedialog.vad.spectra import Array

WEIGHT_STEP = 1 / 1024
LOGIT_UNITS = 32  # of an output in one unit of log odds
_AT_ONCE = 750  # times, which then stay in the processor's cache
_ZERO = np.zeros((), np.float32)  # converting a Python number costs as much as the call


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
        for layer in msgspec.json.decode(pkgutil.get_data(__name__, f"weights/{name}.json") or b"")
    )


class ConvNet:
    """Runs the same layers on each lane (a channel, or a pair of channels).

    After the first layer each lane also sees what `others` gives it of the other lanes.
    """

    def __init__(self, name: str, lanes: int, others: Callable[[Array], Array]) -> None:
        self._layers = shipped_layers(name)
        self._others = others
        self._lanes = lanes
        # Rows are times, and within each time the lanes.
        self._past = [
            np.zeros((taps[0] * lanes, len(weights) // len(taps)), np.float32)
            for taps, weights, _ in self._layers
        ]

    def logits(self, values: Array) -> Array:
        """From (time, lanes, inputs) to (time, lanes, outputs)."""
        count, lanes = len(values), self._lanes
        if count > _AT_ONCE:
            starts = range(0, count, _AT_ONCE)
            return np.concatenate([self.logits(values[at : at + _AT_ONCE]) for at in starts])
        rows = count * lanes
        values = values.reshape(rows, -1)
        for index, (taps, weights, bias) in enumerate(self._layers):
            if index:
                np.rint(np.maximum(values, _ZERO, out=values), values)
            if index == 1:
                own = values.reshape(count, lanes, -1)
                values = np.concatenate((own, self._others(own)), 2).reshape(rows, -1)
            if taps[0]:
                past = np.concatenate((self._past[index], values))
                self._past[index] = past[rows:].copy()
                values = past.take(_tapped_rows(taps, lanes)[:rows], 0).reshape(rows, -1)
            values = values.dot(weights)
            values += bias
        return values.reshape(count, lanes, -1)


@functools.cache
def _tapped_rows(taps: tuple[int, ...], lanes: int) -> Ints:
    rows: Ints = np.arange(_AT_ONCE * lanes)[:, None] + (taps[0] - np.array(taps)) * lanes
    return rows

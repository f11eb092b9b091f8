"""What the numbers in a model must satisfy. Each check raises ValueError with the reason."""

from typing import Annotated

import numpy as np

from livedialog.arrays import Floats
from livedialog.validation import between

Share = Annotated[float, between(0, 1)]


def require(condition: object, reason: str) -> None:
    if not condition:
        raise ValueError(reason)


def check_shapes(shape: tuple[int, ...], /, **arrays: Floats) -> None:
    for name, array in arrays.items():
        require(array.shape == shape, f"{name} has the shape {array.shape}, not {shape}")


def sums_to_one(rows: Floats) -> bool:
    return bool((rows >= 0).all() and np.abs(rows.sum(axis=-1) - 1).max() < 1e-4)


def check_probabilities(**arrays: Floats) -> None:
    for name, rows in arrays.items():
        require(
            rows.all() and sums_to_one(rows), f"the rows of {name} must be above 0 and sum to 1"
        )

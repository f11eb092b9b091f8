"""The array types that all parts share, and a hint to their allocator."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
# Audio of shape (samples, channels): int16, or float32 in [-1, 1] with NaN where it is missing.
Samples = NDArray[np.float32] | NDArray[np.int16]


def keep_heap() -> None:
    """Once it has freed a block this large, glibc keeps its heap for the next temporaries.

    Page faults otherwise take a third of the detector's time, and a quarter of a batch's.
    """
    np.empty(30 << 20, np.uint8)

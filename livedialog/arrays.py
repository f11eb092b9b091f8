"""The array types that all parts share."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
# Audio of shape (samples, channels): int16, or float32 in [-1, 1] with NaN where it is missing.
Samples = NDArray[np.float32] | NDArray[np.int16]

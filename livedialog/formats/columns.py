"""Text tables from arrays, a column at a time, as formatting rows was 6% of a batch's time.

A column is an array of bytes whose last axis holds a cell, padded with a byte that UTF-8 lacks.
The other axes of a table's columns broadcast to its rows.

>>> lines(words(["A,", "Bo,"]), decimals(np.array([0.5, -12]), 2, "\\n"))
'A,0.50\\nBo,-12.00\\n'
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from livedialog.arrays import Floats, Ints

Column = NDArray[np.uint8]
_PAD = 0xFF
_DIGITS = np.ascontiguousarray(np.indices((10,) * 4, np.uint8).reshape(4, -1).T + ord("0"))
_FOUR_DIGITS = _DIGITS.view(np.uint32).ravel()
_LARGEST = 1e18  # of a number times its scale; an int64 holds it


def words(texts: Sequence[str]) -> Column:
    """A cell for each text; index it to pick among them."""
    encoded = [text.encode("utf-8", "replace") for text in texts]
    width = max(map(len, encoded), default=0)
    padded = b"".join(each.ljust(width, bytes([_PAD])) for each in encoded)
    return np.frombuffer(padded, np.uint8).reshape(len(texts), width)


def decimals(values: Floats | Ints, places: int, after: str = ",") -> Column:
    """Numbers with so many decimal places, each followed by `after`. NaN leaves its cell empty."""
    scaled = np.abs(values).ravel() * 10.0**places
    known = scaled < _LARGEST
    rest = whole = np.rint(np.where(known, scaled, 0)).astype(np.int64)
    width = max(len(str(whole.max(initial=0))), places + 1)
    groups = np.empty((len(whole), -(-width // 4)), np.uint32)
    for group in range(groups.shape[1], 0, -1):
        higher = rest // 10_000
        groups[:, group - 1], rest = _FOUR_DIGITS.take(rest - higher * 10_000), higher
    digits, units = groups.view(np.uint8).T[-width:], width - places
    cells = np.empty((width + 3, len(whole)), np.uint8)  # sign, units, point, decimals, `after`
    cells[0] = np.where((values.ravel() < 0) & (whole > 0), ord("-"), _PAD)
    cells[1 : units + 1], cells[units + 2 : -1] = digits[:units], digits[units:]
    cells[units + 1], cells[-1] = ord(".") if places else _PAD, ord(after)
    for zero in range(1, units):
        cells[zero, whole < 10 ** (width - zero)] = _PAD
    cells[:-1] |= ~known * np.uint8(_PAD)
    return cells.T.reshape(*values.shape, len(cells))


def lines(*columns: Column) -> str:
    """The cells side by side, row after row."""
    shape = np.broadcast_shapes(*(column.shape[:-1] for column in columns))
    table = np.empty((*shape, sum(column.shape[-1] for column in columns)), np.uint8)
    left = 0
    for column in columns:
        table[..., left : left + column.shape[-1]] = column
        left += column.shape[-1]
    return table.tobytes().translate(None, bytes([_PAD])).decode()

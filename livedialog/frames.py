"""Time as a count of 10 ms frames, and spans of it: rows of first frame, frame after the last."""

import numpy as np

from livedialog.arrays import Flags, Ints

FRAMES_PER_SECOND = 100
MAX_FRAMES = 7 * 24 * 3600 * FRAMES_PER_SECOND
MAX_SPEAKERS = 6  # in a session
MAX_CORPUS_SPEAKERS = 15  # what the bits of a frame's joint state can hold


def to_frames(seconds: float) -> int:
    return round(seconds * FRAMES_PER_SECOND)


def to_seconds(frames: float) -> float:
    return float(frames) / FRAMES_PER_SECOND


def no_spans() -> Ints:
    return np.zeros((0, 2), np.int64)


def spans_of(flags: Flags) -> Ints:
    """The runs of True, a row each: first frame, and the frame after the last."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def paint(spans: Ints, start: int, stop: int) -> Flags:
    """Frames start to stop, True inside the sorted, disjoint spans."""
    edges = np.concatenate(([start], np.minimum(np.maximum(spans.ravel(), start), stop), [stop]))
    inside = np.zeros(len(edges) - 1, bool)
    inside[1::2] = True
    return inside.repeat(edges[1:] - edges[:-1])


def merge_spans(spans: Ints) -> Ints:
    """Sort spans, join those that touch or overlap, and drop the empty ones."""
    if len(spans := spans[spans[:, 1] > spans[:, 0]]) < 2:
        return spans
    spans = spans[np.argsort(spans[:, 0], kind="stable")]
    reach = np.maximum.accumulate(spans[:, 1])
    opens = np.ones(len(spans), bool)
    opens[1:] = spans[1:, 0] > reach[:-1]
    return np.column_stack((spans[opens, 0], reach[np.append(opens[1:], True)]))

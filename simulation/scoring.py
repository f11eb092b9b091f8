"""How a detector's timing compares with the truth of a scene."""

import numpy as np

from livedialog.frames import spans_of
from livedialog.turns.activity import speaks
from simulation.voices import FRAME

NEAR = 25  # frames: an edge further off than this is a miss, not a late edge


def gap_errors(truth, found):
    """At each change of speaker, the gap found less the true one in ms; NaN for a missed edge."""
    spurts = sorted((*span, who) for who in (0, 1) for span in spans_of(speaks(truth, who)))
    edges = [spans_of(speaks(found, who)) for who in (0, 1)]

    def offset(who, side, frame):
        offsets = np.append(edges[who][:, side] - frame, 10**6)
        nearest = offsets[np.abs(offsets).argmin()]
        return nearest if abs(nearest) <= NEAR else np.nan

    errors, (_, floor_end, holder) = [], spurts[0]
    for start, end, who in spurts[1:]:
        if end > floor_end:
            if who != holder:
                errors.append(10 * (offset(who, 0, start) - offset(holder, 1, floor_end)))
            floor_end, holder = end, who
    return errors


def delays(detector, audio, truth):
    """Fed 10 ms at a time: ms from each onset to the light, and the longest wait for a label."""
    lights, final, wait = [], 0, 0
    for pushed, block in enumerate(audio.reshape(-1, FRAME, 2), 1):
        wait = max(wait, pushed - final)
        final += len(detector.push(block))
        lights.append(detector.speaking)
    lights = np.array(lights)
    onsets = [(start, who) for who in (0, 1) for start, _ in spans_of(speaks(truth, who))]
    return [10 * (lights[start:, who].argmax() + 1) for start, who in onsets], 10 * wait

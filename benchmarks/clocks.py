"""An hour of two simulated clocks at +200 and -200 ppm, with late callbacks and dropped blocks."""

import argparse

import numpy as np

from livedialog.frames import spans_of
from simulation.clocks import SimulatedDevice, simulate


def troubled(seconds, rng, **device):
    """Each minute, one to five blocks are dropped, and callbacks wait for up to 0.5 s."""
    minutes = np.arange(0, seconds, 60)
    drops = tuple((at + rng.uniform(5, 25), int(rng.integers(1, 6))) for at in minutes)
    hold_ups = tuple((at + rng.uniform(35, 55), rng.uniform(0.05, 0.5)) for at in minutes)
    return SimulatedDevice(drops=drops, hold_ups=hold_ups, **device)


def count_losses(devices, outcome):
    """Losses that happened, those that were found, and missing spans where none happened."""
    happened = found = invented = 0
    for device, missing in zip(devices, outcome.missing.T, strict=True):
        spans, lost = outcome.times[0] + spans_of(missing) / 100, np.array(device.lost())
        meet = (spans[:, :1] < lost[:, 1] + 0.05) & (spans[:, 1:] > lost[:, 0])
        happened += len(lost)
        found += meet.any(axis=0).sum()
        invented += (~meet.any(axis=1)).sum()
    return happened, found, invented


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    seconds, rng = 60 * arguments.minutes, np.random.default_rng(arguments.seed)
    print("timestamps  jitter  apart: first 5 s  last minute  worst  drift  losses found  invented")
    for stamped, jitter_ms in (True, 15), (False, 5), (False, 15):
        common = {"stamped": stamped, "jitter_s": jitter_ms / 1000}
        devices = (
            troubled(seconds, rng, ppm=-200, **common),
            troubled(seconds, rng, ppm=200, rate=44100, start=0.137, **common),
        )
        outcome = simulate(devices, seconds, arguments.seed)
        first, second = (track.clock.drift_ppm for track in outcome.aligner.tracks)
        happened, found, invented = count_losses(devices, outcome)
        print(
            f"{'usable' if stamped else 'none':10}  {jitter_ms:3} ms  "
            f"{outcome.apart_ms(0, 5):13.1f} ms  {outcome.apart_ms(seconds - 60):8.1f} ms  "
            f"{outcome.apart_ms():5.1f}  {second - first:5.0f}  "
            f"{found:5} of {happened:3}  {invented:8}"
        )


if __name__ == "__main__":
    main()

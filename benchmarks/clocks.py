"""An hour of two simulated clocks at +200 and -200 ppm, with late callbacks and dropped blocks."""

import argparse

import numpy as np

from simulation.clocks import count_losses, simulate, troubled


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

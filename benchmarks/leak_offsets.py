"""How well a hidden offset is measured from the leak, in simulated rooms and on echoing lines."""

import argparse
from pathlib import Path

import numpy as np

from livedialog.audio.alignment.realigner import Realigner
from simulation.rooms import Room, record
from simulation.scenes import converse, two_of
from simulation.voices import RATE, telephone_voices

SECONDS = 90
ROOMS = {
    "leak -6 dB": Room(leak_db=-6),
    "leak -12 dB": Room(),
    "leak -20 dB": Room(leak_db=-20),
    "leak -30 dB": Room(leak_db=-30),
    "leak -12 dB, RT60 0.8 s": Room(rt60=0.8),
    "leak -12 dB, gains 12 dB apart": Room(gains_db=(6, -6)),
    "leak -12 dB, gains 20 dB apart": Room(gains_db=(-15, 5)),
    "no leak": Room(leak_db=None),
    "one-way echo, 150 ms, -12 dB": Room(echo_ms=150, rt60=0),
    "one-way echo, 80 ms, -30 dB": Room(echo_ms=80, leak_db=-30, rt60=0),
    "one-way echo, 40 ms, -3 dB": Room(echo_ms=40, leak_db=-3, rt60=0),
    "one-way echo, 250 ms, 0 dB": Room(echo_ms=250, leak_db=0),
}


def first_verdict(audio):
    """When the check first speaks, and the offset that it gives."""
    realigner = Realigner(2, RATE)
    for second in range(len(audio) // RATE):
        realigner.push(audio[second * RATE : (second + 1) * RATE])
        if (error_ms := realigner.details()["measured_error_ms"]) is not None:
            return second + 1, (realigner.offsets_ms()[1] + error_ms) / 1000
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("tune", "report"), default="report")
    parser.add_argument("--scenes", type=int, default=12)
    arguments = parser.parse_args()
    voices = telephone_voices(arguments.data, arguments.split)
    print(f"{'':32}  measured  median time  worst error")
    for number, (name, room) in enumerate(ROOMS.items()):
        rng = np.random.default_rng([number, arguments.split == "report"])
        times, errors = [], []
        for _ in range(arguments.scenes):
            audio = record(converse(two_of(voices, rng), SECONDS, rng).tracks, room, rng)
            late = 0 if room.echo_ms else round(rng.uniform(-0.4, 0.4) * RATE)
            audio[:, 1] = np.roll(audio[:, 1], late)
            if verdict := first_verdict(audio):
                times.append(verdict[0])
                errors.append(1000 * abs(verdict[1] - late / RATE))
        figures = f"{np.median(times):9.0f} s  {max(errors):8.1f} ms" if times else ""
        print(f"{name:32}  {len(times):2} of {arguments.scenes:2}  {figures}", flush=True)


if __name__ == "__main__":
    main()

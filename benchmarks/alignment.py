"""Synthetic conversations put out of step, as files and as a live stream, against the same in step.

Prints the share of frames in the wrong joint state, of those that are not missing.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from livedialog.audio.alignment.realigner import Realigner
from livedialog.audio.alignment.recorded import aligned
from livedialog.vad.detector import Detector
from simulation.clocks import as_source, on_own_clock
from simulation.rooms import Room, record
from simulation.scenes import converse, some_of
from simulation.voices import RATE, real_voices


class Case(NamedTuple):
    way: str  # "files", "channels" (of one file) or "live"
    late_s: float  # either way, in turn
    ppm: float = 0
    room: Room = Room()
    seconds: int = 120
    people: int = 2


ECHO = Room(echo_ms=150, leak_db=-10)
CASES = {
    "files, 50 ms": Case("files", 0.05),
    "files, 400 ms": Case("files", 0.4),
    "files, 7 s": Case("files", 7),
    "channels, 8 ms": Case("channels", 0.008),
    "channels, 12 ms": Case("channels", 0.012),
    "channels, 21 ms": Case("channels", 0.021),
    "channels, 50 ms": Case("channels", 0.05),
    "channels, 1 s": Case("channels", 1),
    "channels, 7 s": Case("channels", 7),
    "channels, 200 ms, 30 s long": Case("channels", 0.2, seconds=30),
    "files, 200 ms, leak -3 dB": Case("files", 0.2, room=Room(leak_db=-3)),
    "files, 200 ms, leak -30 dB": Case("files", 0.2, room=Room(leak_db=-30)),
    "files, 7 s, leak -30 dB": Case("files", 7, room=Room(leak_db=-30)),
    "files, 200 ms, RT60 0.8 s": Case("files", 0.2, room=Room(rt60=0.8)),
    "four files, up to 3 s": Case("files", 3, people=4),
    "files, 200 ppm": Case("files", 0, 200),
    "files, 10 min, 50 ppm, 20 min long": Case("files", 600, 50, seconds=1200),
    "files, 20 ppm, an hour": Case("files", 0, 20, seconds=3600),
    "files, 3 s, 200 ppm, an hour": Case("files", 3, 200, seconds=3600),
    "channels, in step": Case("channels", 0),
    "channels, in step, RT60 0.8 s": Case("channels", 0, room=Room(rt60=0.8)),
    "files, in step, no leak": Case("files", 0, room=Room(leak_db=None)),
    "files, in step, one-way echo": Case("files", 0, room=ECHO),
    "live, 100 ms": Case("live", 0.1),
    "live, 1 s": Case("live", 1),
    "live, 2 s": Case("live", 2),
    "live, 300 ms, leak -30 dB": Case("live", 0.3, room=Room(leak_db=-30)),
    "live, four people, up to 1 s": Case("live", 1, people=4),
    "live, in step": Case("live", 0),
    "live, in step, no leak": Case("live", 0, room=Room(leak_db=None)),
    "live, in step, one-way echo": Case("live", 0, room=ECHO),
}


def wrong(blocks, truth):
    """The share of wrong frames, in all and in the first 5 s that are there."""
    detector = Detector(RATE, blocks[0].shape[1])
    pushed = list(map(detector.push, blocks))
    activity = np.concatenate([*pushed, detector.finish()])[: len(truth)]
    errors = (activity != truth[: len(activity)])[activity >= 0]
    return 100 * errors.mean(), 100 * errors[:500].mean()


def live(audio):
    """The blocks that come out, the offsets, and the seconds held back and left wrong."""
    realigner, size = Realigner(audio.shape[1], RATE), RATE // 4
    blocks = [realigner.push(audio[at : at + size]) for at in range(0, len(audio), size)]
    held_s = sum(not len(block) for block in blocks) / 4
    blocks.append(realigner.finish())
    spans = [stop - start for each in realigner.findings() for start, stop in each.spans]
    return blocks, [each.offset_ms for each in realigner.alignment()], (held_s, sum(spans) / 100)


def measure(case, voices, rng, sign):
    talk = converse(some_of(voices, case.people, rng), case.seconds, rng, backchannel_frames=60)
    audio, truth = record(talk.tracks, case.room, rng), talk.acoustic_truth
    lates = np.linspace(0, sign * case.late_s, case.people)
    lates -= lates.min() * (case.way == "live")  # live, nothing can come early
    drifts = [0] + [sign * case.ppm] * (case.people - 1)
    sounds = list(map(on_own_clock, audio.T, lates, drifts))
    stacked = np.column_stack([sound[: min(map(len, sounds))] for sound in sounds])
    started = time.process_time()
    if case.way == "live":
        blocks, offsets_ms, waits = live(stacked)
        spent = time.process_time() - started
    else:
        source = aligned(*map(as_source, sounds if case.way == "files" else [stacked]))
        spent, waits = time.process_time() - started, (0, 0)
        offsets_ms = [each["offset_ms"] for each in source.details()["alignment"]]
        blocks = list(source.blocks(1 << 16))
    in_step = audio.copy()
    if case.way != "live":
        in_step[: round(-lates.min() * RATE)] = np.nan
    error_ms = np.abs(offsets_ms - 1000 * (lates - lates[0])).max()
    before = wrong(list(as_source(stacked).blocks(1 << 16)), truth)[0] if case.seconds < 999 else 0
    ideal = wrong(list(as_source(in_step).blocks(1 << 16)), truth)
    return before, *wrong(blocks, truth), *ideal, error_ms, spent, *waits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("tune", "report"), default="report")
    parser.add_argument("--scenes", type=int, default=8, help="of each case; one of a long case")
    parser.add_argument("--only", default="", help="cases with this in their name")
    parser.add_argument("--quick", action="store_true", help="leave out the long cases")
    arguments = parser.parse_args()
    voices = [v for v in real_voices(arguments.data, arguments.split) if len(v.spurts) > 3]
    print(
        "| Case | Left alone | Aligned | In step | Worst excess | First 5 s: aligned; in step "
        "| Worst offset error | Processor time | Held back; left wrong |"
    )
    for number, (name, case) in enumerate(CASES.items()):
        is_long = case.seconds > 999
        if arguments.only not in name or (is_long and arguments.quick):
            continue
        rng = np.random.default_rng([number, arguments.split == "report"])
        scenes = range(1 if is_long else arguments.scenes)
        rows = np.array([measure(case, voices, rng, (-1) ** scene) for scene in scenes])
        before, after, first, ideal, ideal_first, _, spent, held_s, wrong_s = rows.mean(axis=0)
        print(
            f"| {name} | {f'{before:.1f}%' if before else ''} | {after:.1f}% | {ideal:.1f}% "
            f"| {(rows[:, 1] - rows[:, 3]).max():.1f} | {first:.1f}%; {ideal_first:.1f}% "
            f"| {rows[:, 5].max():.1f} ms | {spent:.3f} s "
            f"| {f'{held_s:.1f} s; {wrong_s:.1f} s' if case.way == 'live' else ''} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

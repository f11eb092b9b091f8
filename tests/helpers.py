"""Conversations drawn as text, and ways to run the program."""

import csv
import json
import subprocess
import sys
import time

import numpy as np
from hypothesis import strategies as st

from livedialog.formats.rttm import write_rttm
from livedialog.turns.activity import MISSING
from livedialog.turns.timings import Timings


def drawn(*lanes, frames_per_mark=1):
    """Activity from a lane a speaker: # speech, . silence, ? missing."""
    marks = np.array([list(lane) for lane in lanes])
    activity = sum((lane == "#") << index for index, lane in enumerate(marks)).astype(np.int16)
    activity[(marks == "?").any(axis=0)] = MISSING
    return activity.repeat(frames_per_mark)


def activities(max_periods=60, max_length=300, states=(0, 0, 1, 1, 2, 2, 3, MISSING)):
    period = st.tuples(st.sampled_from(states), st.integers(1, max_length))
    return st.lists(period, min_size=1, max_size=max_periods).map(
        lambda periods: np.repeat(*zip(*periods, strict=True)).astype(np.int16)
    )


def random_blocks(array, seed, pieces=12):
    cuts = np.random.default_rng(seed).integers(0, len(array) + 1, pieces)
    return np.split(array, np.sort(cuts))


def livedialog(*arguments, **options):
    command = [sys.executable, "-m", "livedialog", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def conversation(seconds, seed=0, speakers=2):
    """Synthetic activity with turns, pauses and some overlap."""
    rng = np.random.default_rng(seed)
    lanes = np.zeros((speakers, seconds * 100), np.int16)
    now, speaker = 50, 0
    while now < lanes.shape[1]:
        length = int(rng.uniform(40, 350))
        lanes[speaker, now : now + length] = 1
        if rng.random() < 0.6:
            speaker = (speaker + (rng.integers(1, speakers) if speakers > 2 else 1)) % speakers
            now += length + int(rng.uniform(-30, 80))
        else:
            now += length + int(rng.uniform(25, 90))
    return sum(lane << index for index, lane in enumerate(lanes))


def write_conversation(path, activity, names="AB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(write_rttm(Timings.from_activity(path.stem, names, activity)), "utf-8")
    return path


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def wait_for(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result

"""Harper Valley calls played into the virtual microphones, against the replay of their files.

Each is heard on two microphones, and as an online call: one side in a microphone and the other on
the system's output, with headphones and with a loudspeaker's echo at -10 dB.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from livedialog.formats.timing_files import read_timings
from livedialog.turns.smoothing import TimingRules
from tests.rig import PAIR, Rig, file_activity, live_activity, write_call

ONLINE = ("--mic", "mic_a", "--mic", "system")
WAYS = {
    "two microphones": ("both_mics", PAIR, None),
    "online, headphones": ("call", ONLINE, None),
    "online, echo at -10 dB": ("call", ONLINE, -10),
}


def play_call(target, microphones, echo_db, call):
    """Percent of frames: wrong from the file, wrong live, and different between the two."""
    with tempfile.TemporaryDirectory() as scratch, Rig() as rig:
        played = write_call(Path(scratch, "played.wav"), call, echo_db=echo_db)
        monitor = rig.monitor(Path(scratch, "session"), *microphones, "--record")
        monitor.run_on()
        rig.play(played, target).wait()
        monitor.run_on(1.5)
        monitor.stop()
        replayed, metadata = file_activity(call), monitor.metadata()
        live = live_activity(monitor.folder, played)[: len(replayed)]
    marked = replace(read_timings(call.with_suffix(".rttm"))[0], frames=len(live)).activity()
    truth = TimingRules().apply(marked, 2)
    shares = [
        100 * np.mean(a != b) for a, b in ((replayed, truth), (live, truth), (live, replayed))
    ]
    kinds = [finding["kind"] for finding in metadata["findings"]]
    print(f"  {call.stem}", *(f"{share:5.1f}" for share in shares), *kinds, flush=True)
    return shares


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--jobs", type=int, default=4, help="calls at once, each on its own server")
    parser.add_argument("--only", default="", help="ways with this in their name")
    arguments = parser.parse_args()
    calls = sorted((arguments.data / "harper_valley").glob("*.flac"))
    for name in (name for name in WAYS if arguments.only in name):
        with ThreadPoolExecutor(arguments.jobs) as pool:
            file, live, differ = np.array(list(pool.map(partial(play_call, *WAYS[name]), calls))).T
        print(
            f"{name}: {live.mean():.1f}% wrong live and {file.mean():.1f}% from the file, "
            f"at worst {(live - file).max():.1f} points more; {differ.mean():.1f}% differ"
        )


if __name__ == "__main__":
    main()

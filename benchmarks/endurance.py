"""Twenty minutes of `monitor --record` on the virtual microphones: is any sample lost?

Run it while something keeps the cores busy; it reports how busy they were. Apart from the monitor's
own count, the recording is matched to what was played: a loss would make it jump.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from tests.rig import DEMO, PAIR, Rig, lag

STEP_S = 4


def idle_and_total_ticks():
    ticks = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
    return np.array([ticks[3] + ticks[4], sum(ticks)])


def write_played(path, minutes):
    """The demo over and over, with a little hiss so that its pauses can be matched too."""
    demo, rate = soundfile.read(DEMO, dtype="float32")
    rng = np.random.default_rng(0)
    with soundfile.SoundFile(path, "w", rate, 2) as file:
        while file.frames < 60 * minutes * rate:
            piece = demo[: 60 * minutes * rate - file.frames]
            file.write(piece + rng.normal(0, 0.002, piece.shape))


def lags_ms(recording, played):
    """How far the recording trails what was played: a row every few seconds, a column a channel."""
    size = STEP_S * soundfile.info(played).samplerate
    pieces = zip(soundfile.blocks(recording, size), soundfile.blocks(played, size), strict=False)
    lags = [list(map(lag, np.diff(heard.T), np.diff(sent.T))) for heard, sent in pieces]
    return 1000 * STEP_S * np.array(lags[:-1]) / size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--ppm", type=int, default=200, help="drift of the second microphone")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Rig() as rig:
        played = Path(scratch, "played.wav")
        write_played(played, arguments.minutes)
        monitor = rig.monitor(Path(scratch, "session"), *PAIR, "--record")
        monitor.run_on()
        rig.microphone("drift", "mic_b", arguments.ppm)
        before = idle_and_total_ticks()
        rig.play(played).wait()
        idle, total = idle_and_total_ticks() - before
        monitor.run_on(1)
        monitor.stop()
        record, lags = monitor.metadata(), lags_ms(monitor.folder / "audio.wav", played)
    jumps = np.diff(lags, axis=0)
    print(f"{record['end_s']:.0f} s with the cores {1 - idle / total:.0%} busy")
    print("missing spans:", record["missing"])
    print("jumps of over 5 ms against what was played:", jumps[np.abs(jumps).max(1) > 5].tolist())
    print(f"channels at most {np.abs(np.diff(lags)).max():.1f} ms apart")
    print("report:", record["capture"])


if __name__ == "__main__":
    main()

"""Times every command and the Python API as whole processes, beside the peers.

The audio is synthetic: conversations in simulated rooms, from the voices and seeds that the
detector was not tuned on.
"""

import argparse
import compileall
import sys
import tempfile
import time
from functools import partial
from itertools import count, cycle
from pathlib import Path
from statistics import median

import numpy as np
import soundfile

import livedialog
from benchmarks import peers
from benchmarks.processes import LIVEDIALOG, cost, median_cost, seconds_until_drawn
from livedialog.formats.rttm import write_rttm
from livedialog.formats.timing_files import read_timings
from simulation.rooms import Room, record
from simulation.scenes import converse, two_of
from simulation.voices import RATE, load_voices

REPEATS = 7
PIPED = f'tail -c +45 "$0" | "$1" replay - --rate {RATE} --out "$2"'  # past the WAV header
RIG = Path(__file__).parents[1] / "tests" / "virtual-mics"


class Bench:
    def __init__(self, data, folder):
        self.data, self.folder = data, folder
        self._numbers = count()

    def fresh(self, suffix=""):
        return self.folder / f"out{next(self._numbers)}{suffix}"

    def audio(self, minutes):
        """One conversation: ten minutes of it, repeated."""
        path = self.folder / f"{minutes}min.wav"
        if not path.exists():
            rng = np.random.default_rng(2026)
            talk = converse(
                two_of(load_voices(self.data, "report"), rng), 60 * min(minutes, 10), rng
            )
            sound = record(talk.tracks, Room(), rng)
            with soundfile.SoundFile(path, "w", RATE, 2) as file:
                for _ in range(max(minutes // 10, 1)):
                    file.write(sound)
        return path

    def labelled_timings(self, hours):
        """Switchboard calls, dealt into two classes."""
        root, frames = self.fresh(), 0
        calls = read_timings(self.data / "switchboard" / "switchboard.rttm.gz")
        for label, call in zip(cycle("xy"), calls):
            (root / label).mkdir(parents=True, exist_ok=True)
            (root / label / f"{call.name}.rttm").write_text(write_rttm(call))
            if (frames := frames + call.frames) >= hours * 360_000:
                break
        return root

    def command(self, *arguments, out=None):
        """A function that runs it once; `out` is the suffix of a fresh --out."""
        return lambda: cost(
            LIVEDIALOG, *arguments, *(() if out is None else ("--out", self.fresh(out)))
        )

    def session(self, minutes):
        out = self.fresh()
        livedialog.analyze(self.audio(minutes), out=out)
        return out


def python(program):
    return partial(cost, sys.executable, "-c", program)


def show(rows, repeats=REPEATS):
    """The rows take turns, so that a busy spell of the machine falls on all alike."""
    rounds = [[run() for run in rows.values()] for _ in range(repeats)]
    for title, costs in zip(rows, zip(*rounds, strict=True), strict=True):
        print(f"| {title} | {median_cost(costs)} |", flush=True)


def hour(bench):
    path = str(bench.audio(60))
    show(
        {
            "`analyze`, 1 h": bench.command("analyze", path, out=""),
            "`replay --speed max`, 1 h": bench.command("replay", path, "--speed", "max", out=""),
            "`replay -`, 1 h through a pipe": lambda: cost(
                "/bin/sh", "-c", PIPED, path, LIVEDIALOG, bench.fresh()
            ),
            "`livedialog.analyze(path)`, 1 h": python(
                f"import livedialog as l; l.analyze({path!r})"
            ),
            "call-ai-metrics `analyze(path)`, 1 h": python(
                f"import call_ai_metrics as c; c.analyze({path!r})"
            ),
        }
    )


def in_process(bench):
    audio = soundfile.read(bench.audio(60), dtype="float32")[0]
    short = audio[: 600 * RATE]

    def in_blocks(ask):
        monitor = livedialog.Monitor(RATE)
        for start in range(0, len(short), RATE // 50):
            monitor.feed(short[start : start + RATE // 50])
            if ask:
                _ = monitor.speaking

    rows = {
        "`livedialog.analyze(array)`, 1 h": (3600, lambda: livedialog.analyze(audio, rate=RATE)),
        "call-ai-metrics on that array": (
            3600,
            lambda: peers.call_ai_metrics.analyze(audio, sample_rate=RATE),
        ),
        "`Monitor.feed`, 20 ms blocks": (600, partial(in_blocks, False)),
        "the same, reading `speaking` after each": (600, partial(in_blocks, True)),
        "Silero, two channels": (600, lambda: peers.silero(short, RATE)),
    }
    times = {title: [] for title in rows}
    for _ in range(3):
        for title, (_, run) in rows.items():
            began = time.perf_counter()
            run()
            times[title].append(time.perf_counter() - began)
    for title, (seconds, _) in rows.items():
        taken = median(times[title])
        print(f"| {title} | {taken:.2f} s, {seconds / taken:.0f}x real time |", flush=True)


def start_up(bench):
    show({"`--help`": bench.command("--help")})
    waits = [
        seconds_until_drawn("Timeline", "demo", "--out", bench.fresh()) for _ in range(REPEATS)
    ]
    print(f"| `demo` to its first picture | {median(waits):.2f} s |")
    print(f"| `devices` | {cost(LIVEDIALOG, 'devices', under=[RIG])} |")
    minute = str(bench.audio(1))
    show(
        {
            "`models setting`": bench.command("models", "setting"),
            "`analyze`, 1 min": bench.command("analyze", minute, out=""),
            "call-ai-metrics `analyze(path)`, 1 min": python(
                f"import call_ai_metrics as c; c.analyze({minute!r})"
            ),
        }
    )


def ten_hours(bench):
    rows = {"`analyze`, 10 h": bench.command("analyze", bench.audio(600), out="")}
    for hours in (1, 10):
        session = bench.session(60 * hours)
        rttm = session / "activity.rttm"
        rows |= {
            f"`analyze`, {hours} h of timings": bench.command("analyze", rttm, out=""),
            f"`report`, {hours} h": bench.command("report", session, out=".html"),
            f"`export`, {hours} h": bench.command("export", session, out=".TextGrid"),
        }
    show(rows, 3)


def listening(bench):
    recorded = bench.fresh()
    cost(LIVEDIALOG, "replay", bench.audio(60), "--speed", "max", "--record", "--out", recorded)
    show({"`report`, 1 h of stored audio": bench.command("report", recorded, out=".html")}, 1)


def training(bench):
    for hours in (10, 100):
        data = bench.labelled_timings(hours)
        rows = {
            f"`train`, {hours} h of timings": bench.command("train", data, out=".json"),
            f"`evaluate`, {hours} h": bench.command("evaluate", data),
        }
        show(rows, 1)


def corpora(bench):
    switchboard, ami = bench.data / "switchboard", bench.data / "ami" / "ami.rttm.gz"
    rows = {
        "`analyze`, Switchboard (259 h, 2,438 folders)": bench.command(
            "analyze", switchboard / "switchboard.rttm.gz", out=""
        ),
        "`styles`, Switchboard": bench.command("styles", switchboard),
        "`roles`, one AMI meeting": bench.command("roles", ami, "--recording", "ES2004a"),
    }
    show(rows, 1)


def main():
    every = (hour, in_process, start_up, ten_hours, listening, training, corpora)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    arguments = parser.parse_args()
    compileall.compile_dir(Path(livedialog.__file__).parent, quiet=1)  # as an installer does
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.data, Path(folder))
        for name in arguments.only:
            parts[name](bench)


if __name__ == "__main__":
    main()

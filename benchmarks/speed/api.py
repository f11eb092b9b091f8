"""The Python API in a running program."""

import time
import tracemalloc
from functools import partial
from statistics import median

import soundfile
import soxr

import livedialog
from benchmarks import peers
from simulation.voices import RATE

_BLOCKS_A_SECOND = 50
_CALLS = 200
_AGENT_RATE = 24000


def _in_blocks(audio, ask):
    monitor = livedialog.Monitor(RATE)
    for block in audio.reshape(-1, RATE // _BLOCKS_A_SECOND, 2):
        monitor.feed(block)
        if ask:
            _ = monitor.speaking


def in_process(bench):
    hour = soundfile.read(bench.audio(60), dtype="float32")[0]
    part = hour[: 300 * RATE]
    rows = {
        "`livedialog.analyze(array)`, 1 h": (hour, partial(livedialog.analyze, rate=RATE)),
        "call-ai-metrics on it": (hour, partial(peers.call_ai_metrics.analyze, sample_rate=RATE)),
        "`Monitor.feed`, 20 ms blocks": (part, partial(_in_blocks, ask=False)),
        "the same, reading `speaking` after each": (part, partial(_in_blocks, ask=True)),
        "Silero, both channels in a batch": (part, partial(peers.silero, rate=RATE)),
    }
    times = {title: [] for title in rows}
    for _ in range(5):
        for title, (audio, run) in rows.items():
            began = time.perf_counter()
            run(audio)
            times[title].append(time.perf_counter() - began)
    for title, (audio, _) in rows.items():
        taken = median(times[title])
        print(f"| {title} | {taken:.2f} s, {len(audio) / RATE / taken:.0f}x real time |")


def _follow(calls, agent, caller):
    """All calls take turns, a block of each side at a time, as in a server."""
    monitors = [
        livedialog.Monitor(names=["agent", "caller"], preset="voice-agent") for _ in range(calls)
    ]
    for number, (said, heard) in enumerate(zip(agent, caller, strict=True)):
        time_s = number / _BLOCKS_A_SECOND
        for monitor in monitors:
            monitor.feed_speaker("agent", said, rate=_AGENT_RATE, time_s=time_s)
            monitor.feed_speaker("caller", heard, rate=RATE, time_s=time_s)
    return monitors


def live_calls(bench):
    audio = soundfile.read(bench.audio(10), 90 * RATE, dtype="int16")[0]
    agent, caller = (
        [block.tobytes() for block in side.reshape(90 * _BLOCKS_A_SECOND, -1)]
        for side in (soxr.resample(audio[:, 0], RATE, _AGENT_RATE), audio[:, 1])
    )
    began = time.process_time()
    _follow(_CALLS, agent, caller)
    load = (time.process_time() - began) / 90
    tracemalloc.start()
    held = len(_kept := _follow(4, agent, caller))
    megabytes = tracemalloc.get_traced_memory()[0] / held / 1e6
    tracemalloc.stop()
    print(
        f"| {_CALLS} calls through `feed_speaker` | {load:.0%} of a core, so {_CALLS / load:.0f} "
        f"calls; {megabytes:.2f} MB each |"
    )

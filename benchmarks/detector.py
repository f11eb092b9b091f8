"""The detector's accuracy and delay on simulated rooms and real calls, beside its peers'."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
import soxr

from livedialog.speech.detector import Detector
from livedialog.turns.smoothing import TimingRules
from recipes.detector.scenes import kitchen
from simulation.rooms import Room, record
from simulation.scenes import converse, two_of
from simulation.scoring import NEAR, delays, gap_errors
from simulation.voices import RATE, load_voices, real_calls

SECONDS = 120


def rooms(data, split):
    """The standard rooms, then harder ones that show where the detector stops working."""
    response, rate = soundfile.read(data / "noise_rir" / "rir_seminar_room.flac")
    response = soxr.resample(response, rate, RATE)
    response = response[np.argmax(np.abs(response) > 0.1 * np.abs(response).max()) :]
    noisy = Room(noise=kitchen(data, split))
    standard = {
        "no leak": Room(leak_db=None),
        "leak -12 dB, RT60 0.4 s": Room(),
        "leak -6 dB": Room(leak_db=-6),
        "-12 dB, measured room response": Room(response=response),
        "-12 dB, gains 12 dB apart": Room(gains_db=(6, -6)),
        "echo at -15 dB, 140 ms late": Room(leak_db=-15, rt60=0, echo_ms=140),
        "-12 dB, kitchen noise at 15 dB SNR": noisy,
    }
    hard = {
        "leak -3 dB": Room(leak_db=-3),
        "leak -1 dB": Room(leak_db=-1),
        "-6 dB, RT60 1.2 s": Room(leak_db=-6, rt60=1.2),
        "-12 dB, gains 24 dB apart": Room(gains_db=(12, -12), level_db=-32),
        "echo at -6 dB, 300 ms late": Room(leak_db=-6, rt60=0, echo_ms=300),
        "-12 dB, kitchen noise at 5 dB SNR": replace(noisy, snr_db=5),
        "-12 dB, speech at -55 dBFS": Room(level_db=-55),
        "-12 dB, speech at -70 dBFS": Room(level_db=-70),
        "-12 dB, steady noise at 10 dB SNR": Room(floor_db=(-10, -10)),
    }
    return standard, hard


def scenes(room, voices, seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        talk = converse(two_of(voices, rng), SECONDS, rng)
        yield record(talk.tracks, room, rng), talk


def detect(audio, rate=RATE):
    detector = Detector(rate, audio.shape[1])
    return np.concatenate((detector.push(audio), detector.finish()))


def bridged(peer):
    def run(audio, rate):
        first, second = peer(audio, rate)
        return TimingRules().apply((first + 2 * second).astype(np.int16), 2)

    return run


def compare(name, cases, detectors):
    """Print a row of joint-state errors; return (error, F1 on overlap) a detector."""
    truth = np.concatenate([truth for *_, truth in cases])
    scores = []
    for run in detectors.values():
        found = np.concatenate([run(audio, rate) for audio, rate, _ in cases])
        hits = ((found == 3) & (truth == 3)).sum()
        f1 = 2 * hits / ((found == 3).sum() + (truth == 3).sum())
        scores.append(((found != truth).mean(), f1))
    print_row(name, [f"{error:.1%}" for error, _ in scores])
    return scores


def print_row(name, cells):
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def report_label_noise(cases):
    placed = np.concatenate([talk.truth for _, talk in cases])
    audible = np.concatenate([talk.acoustic_truth for _, talk in cases])
    found = np.concatenate([detect(audio) for audio, _ in cases])
    print(
        f"\nNo leak: the audible frames differ from the truth in {(audible != placed).mean():.1%},",
        f"and the detector from the audible frames in {(found != audible).mean():.1%}",
    )


def report_timing(cases):
    gaps = np.concatenate([gap_errors(talk.acoustic_truth, detect(audio)) for audio, talk in cases])
    print(
        f"Gap at {len(gaps)} changes of speaker:",
        f"median error {np.median(np.nan_to_num(np.abs(gaps), nan=np.inf)):.0f} ms;",
        f"bias {np.nanmedian(gaps):+.0f} ms (median), {np.nanmean(gaps):+.1f} ms (mean),",
        f"without the {np.isnan(gaps).mean():.1%} that have an edge over {10 * NEAR} ms off",
    )
    lights, waits = zip(
        *(delays(Detector(RATE), a, talk.acoustic_truth) for a, talk in cases[:4]), strict=True
    )
    lights = np.concatenate(lights)
    print(
        f"Light at {len(lights)} onsets: median {np.median(lights):.0f} ms,",
        f"90th percentile {np.percentile(lights, 90):.0f} ms,",
        f"{np.mean(lights <= 60):.0%} within 60 ms.",
        f"Final labels: at most {max(waits)} ms after a frame begins",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with harper_valley and noise_rir")
    parser.add_argument("--split", choices=["report", "tune"], default="report")
    parser.add_argument("--scenes", type=int, default=12, help="conversations in each room")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    detectors = {"livedialog": detect}
    if not options.no_peers:
        from benchmarks.peers import PEERS

        detectors |= {name: bridged(peer) for name, peer in PEERS.items()}
    voices = load_voices(options.data, options.split)
    seeds = [(2, options.split == "report", index) for index in range(options.scenes)]
    standard, hard = rooms(options.data, options.split)

    def row(name, room):
        cases = [(audio, RATE, talk.truth) for audio, talk in scenes(room, voices, seeds)]
        return compare(name, cases, detectors)

    print_row("Scene", detectors)
    errors, overlap = np.mean([row(*entry) for entry in standard.items()], axis=0).T
    print_row("mean", [f"{error:.1%}" for error in errors])
    print_row("F1 on overlapped frames", [f"{f1:.2f}" for f1 in overlap])
    compare("the 12 calls as they are", real_calls(options.data), detectors)
    unheard = real_calls(options.data, ["report"])
    compare(f"the {len(unheard)} of them with no tuning voice", unheard, detectors)
    for entry in hard.items():
        row(*entry)
    report_label_noise(list(scenes(standard["no leak"], voices, seeds)))
    report_timing(list(scenes(Room(), voices, seeds)))


if __name__ == "__main__":
    main()

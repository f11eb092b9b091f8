"""Clean talkspurts with known edges: read speech, telephone calls and text-to-speech."""

import csv
import functools
import io
import os
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import butter, sosfiltfilt

from livedialog.formats.timing_files import read_timings
from livedialog.frames import FRAMES_PER_SECOND, spans_of
from livedialog.turns.smoothing import TimingRules

RATE = 16000
FRAME = RATE // FRAMES_PER_SECOND
AUDIBLE_DB = 35  # a frame is sound when it is this close to its talkspurt's loudest
CACHE = Path.home() / ".cache" / "livedialog-benchmarks"
PIPER_FILES = {
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
# Each is a voice and the speed at which it is played: 1.4 lifts a woman's pitch to a child's.
SYNTHETIC = {
    "tune": [("ljspeech", 1), ("ljspeech", 1.45), ("ljspeech", 0.7), ("en-us", 1), ("en+f3", 1)],
    "report": [("john", 1), ("cori", 1), ("cori", 1.4)],
}
PHRASES = """Yeah.|Right.|Okay.|Uh huh.|Oh!|Sure.|No.|Hmm.|I see.|Really?|Yes, exactly.|Thanks.
So what happened next?|She said it was fine.|Six or seven, I think.|Can I have the blue one?
That was the best part.|Perhaps we should ask first.|How far is it?|Put it back on the shelf.
We walked all the way round the lake and then it started to rain.|I never knew that.
First you fold the paper in half, then you cut along the edge.|Why would anyone do that?
My brother keeps bees, and every autumn he sends us far too much honey.|Just a second, please.
The train was late again, so I missed most of the meeting.|Look, the dog has got my sock!
If you turn left at the church you will see it straight ahead.|Maybe on Monday morning.
Honestly, I have no idea where all the money went.|Tell me more about your week."""


@dataclass(frozen=True, eq=False)
class Voice:
    """One person's talkspurts, each a whole number of frames, at a common RMS of 1."""

    name: str
    spurts: list[np.ndarray]
    child: bool = False

    @classmethod
    def levelled(cls, name, spurts, child=False):
        rms = np.sqrt(np.mean(np.concatenate(spurts) ** 2))
        spurts = [(s[: len(s) // FRAME * FRAME] / rms).astype(np.float32) for s in spurts]
        return cls(name, spurts, child)

    def at_speed(self, speed):
        spurts = [soxr.resample(spurt, RATE * speed, RATE) for spurt in self.spurts]
        return Voice.levelled(f"{self.name}*{speed:.2f}", spurts, self.child)


def audible(spurt, range_db=AUDIBLE_DB):
    """The frames of a clean talkspurt that hold its sound."""
    power = spurt[: len(spurt) // FRAME * FRAME].reshape(-1, FRAME).var(axis=1)
    return power > power.max() * 10 ** (-range_db / 10)


def trimmed(sound):
    spans = spans_of(audible(sound))
    return sound[spans[0, 0] * FRAME : spans[-1, 1] * FRAME]


def cut_by_level(sound):
    """The frames of one person in a quiet room, and the spans of the talkspurts among them.

    Lone breaths and clicks are no talkspurts.
    """
    sound = sosfiltfilt(butter(4, 80, "highpass", fs=RATE, output="sos"), sound)
    frames = sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME)
    level = 10 * np.log10(frames.var(axis=1) + 1e-10)
    floor, peak = np.percentile(level, [10, 99])
    loud = level > max(peak - AUDIBLE_DB, min(floor + 10, peak - 20))
    loud = TimingRules(1, 3).apply(loud.astype(np.int16), 1)
    spans = spans_of(TimingRules(20, 10).apply(loud, 1) > 0)
    return frames, spans[[level[a:b].max() > peak - 15 for a, b in spans]]


@functools.cache
def real_voices(data, split):
    """The wide-band voices of `tune` (three in four) or `report`. Nobody is in both.

    Children, adult learners and audiobook readers are each dealt out in the order of their names.
    """
    folder = Path(data) / "voices"
    rows = sorted(
        csv.DictReader((folder / "speakers.csv").read_text().splitlines()),
        key=lambda row: (_is_child(row), row["file"]),
    )
    rows = [row for index, row in enumerate(rows) if (index % 4 == 3) == (split == "report")]
    path = CACHE / f"real-voices-{split}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        cut = {}
        for row in rows:
            frames, spans = cut_by_level(soundfile.read(folder / row["file"])[0])
            spurts = [frames[a:b].ravel() for a, b in spans]
            cut[row["file"]] = np.concatenate(spurts).astype(np.float32)
            cut[row["file"] + " ends"] = np.cumsum([len(spurt) for spurt in spurts])[:-1]
        partial = path.with_suffix(f".{os.getpid()}.npz")
        np.savez(partial, **cut)
        partial.replace(path)
    with np.load(path) as cut:
        return [
            Voice.levelled(
                Path(row["file"]).stem,
                np.split(cut[row["file"]], cut[row["file"] + " ends"]),
                _is_child(row),
            )
            for row in rows
        ]


def _is_child(row):
    return bool(row["age"]) and int(row["age"]) <= 12


def calls(data):
    """Each Harper Valley call: its row of dialogs.csv, audio, sample rate and word timings."""
    folder = Path(data) / "harper_valley"
    for row in csv.DictReader((folder / "dialogs.csv").read_text().splitlines()):
        audio, rate = soundfile.read(folder / f"{row['dialog']}.flac", dtype="float32")
        yield row, audio, rate, read_timings(folder / f"{row['dialog']}.rttm")[0]


def split_of(person):
    return "report" if int(person) % 2 else "tune"


def real_calls(data, unheard=False):
    """Each call's audio, sample rate and true activity; if `unheard`, with no `tune` voice."""
    return [
        (audio, rate, replace(timings, frames=len(audio) * 100 // rate).activity())
        for row, audio, rate, timings in calls(data)
        if not unheard or split_of(row["agent_id"]) == split_of(row["caller_id"]) == "report"
    ]


def telephone_channels(data, split):
    """Each side of a call, with its talkspurts."""
    for row, audio, rate, timings in calls(data):
        audio = soxr.resample(audio, rate, RATE)
        for channel, person in enumerate((row["agent_id"], row["caller_id"])):
            if split_of(person) == split:
                yield person, audio[:, channel], timings.spurts[channel] * FRAME


def telephone_voices(data, split):
    """Talkspurts cut at the word times."""
    return [
        Voice.levelled(f"caller {person}", [sound[a:b] for a, b in spans if sound[a:b].any()])
        for person, sound, spans in telephone_channels(data, split)
    ]


@functools.cache
def _piper(name):
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    model, config = (
        hf_hub_download("rhasspy/piper-voices", PIPER_FILES[name] + end) for end in ("", ".json")
    )
    return PiperVoice.load(model, config)


def say(name, text):
    """Text in a Piper voice, or else an eSpeak NG one, without silence around it."""
    if name in PIPER_FILES:
        chunks = list(_piper(name).synthesize(text))
        sound, rate = np.concatenate([c.audio_float_array for c in chunks]), chunks[0].sample_rate
    else:
        wave = subprocess.check_output(["espeak-ng", "--stdout", "-v", name, text])
        sound, rate = soundfile.read(io.BytesIO(wave), dtype="float32")
    return trimmed(soxr.resample(sound, rate, RATE))


def synthetic_voice(name):
    """Spoken once and kept, because Piper never says a phrase the same way twice."""
    path = CACHE / f"{name}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(path, *(say(name, text) for text in PHRASES.replace("\n", "|").split("|")))
    return Voice.levelled(name, list(np.load(path).values()))


def load_voices(data, split):
    """The telephone and synthetic voices of `tune` or `report`; nobody is in both."""
    synthetic = [synthetic_voice(name).at_speed(speed) for name, speed in SYNTHETIC[split]]
    return telephone_voices(data, split) + synthetic

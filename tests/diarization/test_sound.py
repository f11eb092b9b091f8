"""The diarizer on sound, with a stand-in for the pretrained model."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from livedialog.audio.source import AudioSource
from livedialog.diarization.attribution import Cast
from livedialog.diarization.offline import diarize, listen
from livedialog.diarization.online import Diarizer
from livedialog.session import one_microphone
from livedialog.session.config import configure, named
from livedialog.turns.activity import MISSING
from tests.diarization.fake_segmentation import fake_segmentation
from tests.helpers import read_json


@pytest.fixture(scope="module")
def mix(demo_audio):
    return (demo_audio[: 16 * 16000].sum(axis=1, keepdims=True) / 65536).astype(np.float32)


def live(blocks, rate):
    diarizer = Diarizer(rate, fake_segmentation, Cast(2))
    return np.concatenate([*map(diarizer.push, blocks), diarizer.finish()])


def in_a_file(blocks, rate):
    return diarize(listen(blocks, rate, fake_segmentation), Cast(2)).activity


both_ways = pytest.mark.parametrize("label", [in_a_file, live])


@both_ways
@pytest.mark.parametrize("rate", [16000, 22050])
def test_block_size_changes_nothing(label, mix, rate):
    sound = soxr.resample(mix, 16000, rate)
    cuts = np.sort(np.random.default_rng(0).integers(len(sound), size=200))
    whole = label([sound], rate)
    assert len(whole) == 1600
    assert {0, 1, 2} <= set(whole)
    assert np.array_equal(label(np.split(sound, cuts), rate), whole)


@both_ways
@pytest.mark.parametrize("samples", [0, 100, 160, 500, 48000])
def test_silence_of_any_length_is_silence(label, samples):
    assert label([np.zeros((samples, 1), np.int16)], 16000).tolist() == [0] * (samples // 160)


@both_ways
def test_lost_samples_are_missing_time(label, mix):
    sound = mix[:96000].copy()
    sound[32000:48000] = np.nan
    assert np.flatnonzero(label([sound], 16000) == MISSING).tolist() == list(range(200, 300))


def test_labels_are_never_later_than_promised_and_the_light_changes_none(mix):
    diarizer, labels, lights = Diarizer(16000, fake_segmentation, Cast(2)), [], set()
    for frame, block in enumerate(np.split(mix, 1600), 1):
        labels += diarizer.push(block).tolist()
        lights.add(diarizer.speaking)
        assert frame - len(labels) <= 250
    assert lights == {(False, False), (True, False), (False, True)}
    assert labels == live([mix], 16000)[: len(labels)].tolist()


def test_enrolment_counts_speech_and_decides_who_is_who(demo_audio, mix):
    found = []
    for order in ((0, 1), (1, 0)):
        diarizer = Diarizer(16000, fake_segmentation, Cast(2))
        assert diarizer.enrol(0, np.zeros((32000, 1), np.int16)) == 0
        for speaker, channel in enumerate(order):
            frames = demo_audio.reshape(-1, 1600, 2)
            levels = frames.std(axis=1)
            own = frames[levels[:, channel] > np.maximum(2 * levels[:, 1 - channel], 200)]
            assert 3 < diarizer.enrol(speaker, own[:50, :, channel].reshape(-1, 1)) < 5.5
        found.append(diarizer.push(mix))
    assert np.mean(found[1][found[0] == 1] == 2) > 0.9
    assert np.mean(found[1][found[0] == 2] == 1) > 0.9


def test_a_session_stores_no_voice_print(run, mix, monkeypatch):
    monkeypatch.setattr(one_microphone, "pretrained", lambda folder: fake_segmentation)
    soundfile.write("mix.wav", mix, 16000)
    assert run("replay", "mix.wav", "--speed", "max", "--out", "o")[0] == 0
    assert {path.suffix for path in Path("o").iterdir()} <= {".json", ".csv", ".rttm", ".jsonl"}

    def longest_list(value):
        parts = list(value.values()) if isinstance(value, dict) else value
        if not isinstance(parts, list):
            return 0
        return max([len(parts) * isinstance(value, list), *map(longest_list, parts)])

    assert max(longest_list(read_json(path)) for path in Path("o").glob("*.json")) < 64
    diarizer = Diarizer(16000, fake_segmentation, Cast(2))
    diarizer.enrol(0, mix), diarizer.push(mix)
    assert {len(row) for row in diarizer.details()["stretches"]} == {3}
    assert longest_list(diarizer.details()) < 64


def test_enrolment_asks_each_adult_in_turn_and_never_the_child(mix, monkeypatch):
    monkeypatch.setattr(one_microphone, "pretrained", lambda folder: fake_segmentation)
    microphone = AudioSource(16000, 1, None, lambda size: iter(np.split(mix, 40)))
    settings = named(configure(None, {"preset": "parent-child", "names": [*"PCT"]}, None, None), 3)
    asked = []

    def guide(name, heard):
        asked.append((name, heard))
        return "skip" if name == "T" else "wait" if len(asked) < 3 else "listen"

    enrolled_s = one_microphone.enrol(microphone, settings, guide).details()["enrolled_s"]
    assert asked[:3] == [("P", 0)] * 3
    assert asked[-2:] == [("P", 1), ("T", 0)]
    assert enrolled_s[0] >= 5
    assert enrolled_s[1:] == [0, 0]

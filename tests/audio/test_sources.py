"""Every kind of source with every number of channels, and what keeps channels in step."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import soundfile

from livedialog import Monitor, analyze
from livedialog.api.listening import listen
from livedialog.session import one_microphone
from livedialog.store.reader import read_session
from simulation.rooms import Room, record
from simulation.scenes import converse
from tests.audio import fakes
from tests.detector_scenes import scene, voices
from tests.diarization.fake_segmentation import fake_segmentation
from tests.helpers import livedialog, read_json

RATE, SECONDS = 16000, 6


@cache
def talk(channels):
    rng, speeds = np.random.default_rng(0), (1, 1.25, 0.8)
    cast = [voice.at_speed(speed) for speed in speeds for voice in voices()][: max(channels, 2)]
    return record(converse(cast, SECONDS, rng).tracks, Room(), rng)[:, :channels].copy()


def from_a_file(audio, tmp_path, **_):
    soundfile.write(tmp_path / "all.wav", audio, RATE)
    return analyze(tmp_path / "all.wav", models=[]).summary


def from_a_file_each(audio, tmp_path, **_):
    paths = [tmp_path / f"{channel}.flac" for channel in range(audio.shape[1])]
    for path, sound in zip(paths, audio.T, strict=True):
        soundfile.write(path, sound, RATE)
    return analyze(paths, models=[]).summary


def from_an_array(audio, **_):
    return analyze(audio, rate=RATE, models=[]).summary


def from_a_pipe(audio, tmp_path, run, monkeypatch):
    audio.tofile(tmp_path / "piped")
    with (tmp_path / "piped").open("rb") as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        form = "--rate", RATE, "--format", "f32le", "--pcm-channels", audio.shape[1]
        status, _, error = run("replay", "-", *form, "--out", "s")
    assert status == 0, error
    return read_json(tmp_path / "s" / "summary.json")


def from_blocks(audio, **_):
    with Monitor(RATE, names=list("ABCDEF"[: max(audio.shape[1], 2)]), models=[]) as monitor:
        for block in np.split(audio, 30):
            monitor.feed(block)
    return monitor.summary()


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr(one_microphone, "pretrained", lambda folder: fake_segmentation)


@pytest.mark.parametrize("channels", range(1, 7))
@pytest.mark.parametrize(
    "source", [from_a_file, from_a_file_each, from_an_array, from_a_pipe, from_blocks]
)
def test_recorded_sources(source, channels, tmp_path, run, monkeypatch):
    summary = source(talk(channels), tmp_path=tmp_path, run=run, monkeypatch=monkeypatch)
    assert summary["duration_s"] == SECONDS and len(summary["speakers"]) == max(channels, 2)
    assert summary["missing_s"] == 0 and summary["silence_s"] < SECONDS - 2


def test_microphones(monkeypatch, tmp_path):
    fakes.microphones(monkeypatch, tmp_path, {"desk": talk(6)})
    choices = [f"desk:{channel}" for channel in range(1, 7)]
    with ThreadPoolExecutor(3) as pool:
        sessions = pool.map(lambda n: listen(choices[:n], duration_s=2, models=[]), range(1, 7))
    for count, session in enumerate(sessions, 1):
        with session:
            list(session)
        summary = session.summary()
        assert summary["duration_s"] == 2 and len(summary["speakers"]) == max(count, 2)


@pytest.mark.parametrize("late", [0, 1])
def test_a_monitor_aligns_its_channels_as_analyze_does(demo_audio, late, tmp_path):
    audio = demo_audio.copy()
    audio[:, late] = np.r_[np.zeros(1600, np.int16), audio[:-1600, late]]
    with Monitor(RATE, models=[], out=tmp_path / "s") as monitor:
        for number, block in enumerate(np.split(audio, 400), 1):
            monitor.feed(block)
            if number % 20 == 0:
                monitor.mark()
    whole, live = analyze(audio, rate=RATE, models=[]).summary, monitor.summary()
    assert live["overlap_s"] == pytest.approx(whole["overlap_s"], abs=0.7)
    found = read_json(tmp_path / "s" / "session.json")["alignment"][1]
    assert found["offset_ms"] == pytest.approx(100 if late else -100, abs=6)
    marked_s = [marker.frame / 100 for marker in read_session(tmp_path / "s").markers()]
    assert marked_s == pytest.approx([*range(2, 40, 2), 39.9], abs=0.011)


def test_files_that_nothing_aligns_have_talk_times_but_no_gaps(run, tmp_path):
    first, second = scene(Room(leak_db=None), seconds=20)[0].T
    soundfile.write(tmp_path / "a.wav", first, RATE)
    soundfile.write(tmp_path / "b.wav", second[:-RATE], RATE)
    for name, evidence in ("unsure", ()), ("told", ("--offset-ms", 0)):
        assert run("replay", "a.wav", "b.wav", "--speed", "max", "--out", name, *evidence)[0] == 0
        summary = read_json(tmp_path / name / "summary.json")
        own = summary["speakers"]["A"]
        figures = summary["gaps"]["count"], summary["overlap_s"], own["interruptions"]["count"]
        assert [each is None for each in figures] == [name == "unsure"] * 3 and own["talk_s"] > 0


def test_a_replay_that_ends_while_a_file_is_being_resampled_exits_cleanly(demo_audio, tmp_path):
    first, second = np.tile(demo_audio, (12, 1)).T
    soundfile.write(tmp_path / "a.wav", first.repeat(3), 3 * RATE)
    soundfile.write(tmp_path / "b.wav", second, RATE)
    options = "--end", 0.2, "--offset-ms", 1, "--out", tmp_path / "s"
    done = livedialog("replay", tmp_path / "a.wav", tmp_path / "b.wav", *options)
    assert (done.returncode, done.stderr) == (0, "")

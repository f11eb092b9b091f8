"""Two people on one channel, through each way in. These need the pretrained model."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import livedialog
from livedialog.session.one_microphone import DetectorOrDiarizer, pretrained
from livedialog.settings import Settings
from livedialog.vad.detector import Detector
from simulation.voices import real_calls
from tests.helpers import read_json


@pytest.fixture(scope="module", autouse=True)
def model():
    try:
        pretrained("")
    except livedialog.LivedialogError as error:
        pytest.skip(f"needs the pretrained model: {error}")


@pytest.fixture(scope="module")
def mix(demo_audio):
    return (demo_audio.sum(axis=1) / 65536).astype(np.float32)


@pytest.fixture(scope="module")
def true_share(demo_audio):
    return livedialog.analyze(demo_audio, rate=16000).summary["speakers"]["A"]["talk_share"]


def check(summary, share, name="A"):
    assert summary["speakers"][name]["talk_share"] == pytest.approx(share, abs=0.1)
    assert summary["interruptions"]["count"] is summary["overlap_s"] is None
    assert summary["class_status"]["conflict"] == "not_measurable"
    assert "needs a microphone each" in " ".join(summary["warnings"])


@pytest.mark.parametrize("channels", [1, 2])
def test_a_mixed_file_replays_and_its_folder_keeps_who_is_who(run, mix, true_share, channels):
    soundfile.write("mix.wav", np.repeat(mix[:, None], channels, axis=1), 16000)
    Path("config.toml").write_text('[[alerts]]\nmeasure = "interruptions.count"\nabove = 3')
    status, printed, _ = run("replay", "mix.wav", "--speed", "max", "--record", "--out", "o")
    assert status == 0
    assert "'interruptions.count above 3' cannot work" in printed
    summary = read_json(Path("o/summary.json"))
    check(summary, true_share)
    assert livedialog.analyze("o").summary["speakers"] == summary["speakers"]
    assert run("report", "o")[0] == 0


def test_a_moment_of_a_voice_says_who_is_who(mix, true_share):
    first = livedialog.analyze(mix, rate=16000).timings().spurts[0]
    moment = float(first[np.diff(first).argmax()].mean() / 100)
    named = livedialog.analyze(mix, rate=16000, names=["X", "Y"], voices={"y": moment})
    check(named.summary, true_share, "Y")


def test_a_real_call_is_two_people_and_one_side_of_it_is_one(shared_data):
    audio, rate, truth = real_calls(shared_data)[-1]
    both = livedialog.analyze(audio.mean(axis=1), rate=rate).timings().activity()
    assert np.mean(both != truth) < 0.03
    alone = livedialog.analyze(audio[:, 0], rate=rate).summary
    assert alone["speakers"]["B"]["talk_s"] == 0
    assert "Only one voice" in " ".join(alone["warnings"])


def test_a_monitor_takes_one_channel(mix, true_share):
    with livedialog.Monitor(16000) as monitor:
        for block in np.split(mix, 40):
            monitor.feed(block)
        with pytest.raises(livedialog.InputError, match="one channel"):
            monitor.feed(np.zeros((10, 2), np.float32))
    check(monitor.summary(), true_share)


@pytest.mark.parametrize("same", [True, False])
def test_a_stereo_device_goes_to_the_diarizer_only_if_it_is_one_microphone(demo_audio, mix, same):
    audio = np.column_stack((mix, mix)) if same else demo_audio / np.float32(32768)
    audio = np.concatenate((np.zeros((12 * 16000, 2), np.float32), audio[:320_000]))
    either = DetectorOrDiarizer(Detector(16000), 16000, Settings())
    activity = np.concatenate([*map(either.push, np.split(audio, 128)), either.finish()])
    assert len(activity) == 3200
    assert ("one_microphone" in {finding.kind for finding in either.findings()}) == same
    plain = (
        livedialog.analyze(audio if not same else demo_audio[:320_000], rate=16000)
        .timings()
        .activity()
    )
    assert np.mean((activity[-2000:] > 0) != (plain[-2000:] > 0)) <= (0.12 if same else 0)


def test_what_lies_outside_start_and_end_plays_no_part(mix):
    talk, other = mix[:240_000], np.random.default_rng(0).normal(0, 0.2, 80_000).astype("f4")
    alone = livedialog.analyze(talk, rate=16000, names=[*"XY"]).timings()
    part = {"rate": 16000, "names": [*"XY"], "start_s": 5, "end_s": 20}
    framed = livedialog.analyze(np.r_[other, talk, mix[240_000:320_000]], **part).timings()
    assert np.array_equal(framed.activity(), alone.activity())


def test_a_moment_before_the_start_still_says_who_is_who(mix):
    whole = livedialog.analyze(mix[:400_000], rate=16000, names=[*"XY"]).timings()
    early = whole.spurts[0][whole.spurts[0][:, 1] < 1000]
    voices = {"Y": float(early[np.diff(early).argmax(), 0] / 100)}
    part = livedialog.analyze(mix[:400_000], rate=16000, names=[*"XY"], start_s=10, voices=voices)
    assert np.mean(part.timings().activity()[whole.activity(1000) == 1] == 2) > 0.8


def test_names_say_how_many_share_the_microphone(run, mix, demo_audio):
    soundfile.write("mix.wav", mix[:160_000], 16000)
    soundfile.write("each.wav", demo_audio[:160_000], 16000)
    assert run("replay", "mix.wav", "--speed", "max", "--names", "X,Y,Z", "--out", "o")[0] == 0
    assert [*livedialog.analyze("o").summary["speakers"]] == [*"XYZ"]
    with pytest.raises(livedialog.InputError, match="2 to 4 people"):
        livedialog.analyze("mix.wav", names=[*"VWXYZ"])
    with pytest.raises(livedialog.InputError, match="give 2 different names"):
        livedialog.analyze("each.wav", names=[*"XYZ"])


def test_a_correction_by_voice_mends_the_rest_and_can_be_undone(run, mix):
    soundfile.write("mix.wav", mix[:400_000], 16000)
    right = livedialog.analyze("mix.wav", names=[*"XY"], out="o").timings()
    assert read_json(Path("o/session.json"))["signal"]["stretches"]
    lines = Path("o/activity.rttm").read_text()
    Path("o/activity.rttm").write_text(lines.replace(" Y ", " X "))  # as if taken for one voice
    start, end = right.spurts[1][np.diff(right.spurts[1]).argmax()] / 100
    assert "first give a few stretches" in "".join(run("edit", "o", "--by-voice")[1:])
    assert run("edit", "o", "--assign", f"Y={start}-{end}")[0] == 0
    mended = livedialog.edit("o", by_voice=True).record.labels.activity()
    assert np.mean(mended[right.activity() == 2] == 2) > 0.85
    assert np.mean(mended[right.activity() == 1] == 1) > 0.9
    assert len(livedialog.undo("o").edits) == 1
    Path("mix.wav").unlink()
    with pytest.raises(livedialog.InputError, match="has no audio"):
        livedialog.edit("o", by_voice=True)

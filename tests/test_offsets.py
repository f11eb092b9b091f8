import numpy as np
import pytest
from scipy.signal import lfilter

from livedialog.audio.alignment.leak_check import LeakCheck
from livedialog.audio.alignment.offsets import OffsetKeeper
from livedialog.audio.alignment.tracks import Aligner
from livedialog.audio.capture.wire import Stamp
from livedialog.errors import InputError
from tests.helpers import random_blocks
from tests.rig import lag

RATE = 8000
BLOCK = 400


def later(sound, ms):
    return np.roll(sound, round(ms * RATE / 1000))


def room(late_ms=0, leaks=(0.25, 0.25), flights_ms=(3, 3), seconds=24, colour=0.0):
    """Two people who take turns of 3 s, with noise for voices."""
    rng = np.random.default_rng(0)
    turn = np.arange(seconds * RATE) // (3 * RATE) % 2
    voices = [rng.normal(0, 0.05, len(turn)) * (turn == speaker) for speaker in (0, 1)]
    far = [
        lfilter([leak, colour * leak], 1, later(voice, flight))
        for voice, leak, flight in zip(voices, leaks, flights_ms, strict=True)
    ]
    heard = np.column_stack((voices[0] + far[1], later(voices[1] + far[0], late_ms)))
    return (heard + rng.normal(0, 0.001, heard.shape)).astype(np.float32)


def verdicts(audio, seed=0):
    check = LeakCheck(RATE)
    found = map(check.push, random_blocks(audio, seed, pieces=200))
    return [1000 * offset for offset in found if offset is not None]


def listen(audio, offset_ms=0):
    aligner = Aligner([RATE, RATE], RATE)
    keeper = OffsetKeeper(aligner.tracks, RATE, offset_ms, one_device=False)
    pcm, heard, warnings = (audio * 32768).astype(np.int16), [], set()
    for at in range(0, len(pcm), BLOCK):
        stamp = Stamp(at, (at + BLOCK) / RATE, BLOCK / RATE, False)
        for channel, track in enumerate(aligner.tracks):
            track.push(stamp, pcm[at : at + BLOCK, channel])
        heard.append(aligner.read(stamp.arrived))
        keeper.push(heard[-1])
        warnings.update(keeper.warnings())
    first, second = np.concatenate(heard)[-6 * RATE :].T
    return keeper, 1000 * lag(second, first) / RATE, " ".join(warnings)


@pytest.mark.parametrize("late_ms", [-450, -30, 0, 180])
@pytest.mark.parametrize("gains", [(1, 1), (0.1, -2)])
def test_the_offset_is_measured_whatever_the_gains_and_polarity(late_ms, gains):
    assert verdicts(room(late_ms) * np.float32(gains)) == [pytest.approx(late_ms, abs=0.5)]


@pytest.mark.parametrize(
    "scene",
    [
        {"leaks": (0, 0)},
        {"leaks": (0.3, 0), "flights_ms": (150, 0)},
        {"leaks": (1, 0), "flights_ms": (40, 0), "colour": 0.9},
        {"leaks": (0.3, 0.3), "flights_ms": (200, 60)},
    ],
    ids=["no leak", "one-way echo", "loud, coloured echo", "two-way echo"],
)
def test_what_is_not_a_room_gives_no_offset(scene):
    assert verdicts(room(seconds=48, **scene)) == []


@pytest.mark.parametrize("late_ms", [200, -120])
def test_a_hidden_offset_is_corrected_and_reported(late_ms):
    keeper, apart_ms, warnings = listen(room(late_ms, seconds=42))
    report = keeper.report()
    assert abs(apart_ms) <= 4 and report["alignment"] == "verified"
    assert [each["error_ms"] for each in report["corrections"]] == [late_ms]
    assert "unverified" in warnings and f"realigned by {abs(late_ms)} ms" in warnings


def test_an_offset_by_hand_moves_the_second_microphone_earlier():
    keeper, apart_ms, _ = listen(room(200), offset_ms=200)
    assert abs(apart_ms) <= 4
    assert keeper.report()["alignment"] == "verified" and keeper.warnings() == []


def test_a_wrong_offset_by_hand_is_kept_and_warned_about():
    keeper, apart_ms, _ = listen(room(200), offset_ms=50)
    assert apart_ms == pytest.approx(150, abs=4) and keeper.report()["alignment"] == "misaligned"
    assert keeper.warnings() == ["Gaps are off by 150 ms: the sound says --offset-ms 200"]


@pytest.mark.parametrize("offset_ms", [float("nan"), 1e9])
def test_an_absurd_offset_is_refused(offset_ms):
    with pytest.raises(InputError, match="--offset-ms"):
        OffsetKeeper([], RATE, offset_ms, one_device=False)

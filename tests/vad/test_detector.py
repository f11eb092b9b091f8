"""What the detector promises about blocks, channels, missing audio and delay."""

import pickle

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from livedialog.frames import spans_of
from livedialog.turns.activity import MISSING, reorder, unknown
from livedialog.turns.smoothing import TimingRules
from livedialog.vad.convnet import LOGIT_UNITS
from livedialog.vad.detector import Detector, Hysteresis, SpeakingLight
from livedialog.vad.tracking import DecayingMean
from simulation.rooms import Room
from simulation.scoring import delays
from simulation.voices import FRAME, RATE
from tests.detector_scenes import ROOM, acted, as_int16, listen, scene
from tests.helpers import activities, drawn, random_blocks

ECHO = Room(leak_db=-10, rt60=0, echo_ms=740)


@pytest.mark.parametrize(("room", "rate"), [(ROOM, 16000), (ECHO, 8000), (ROOM, 11025)])
@settings(max_examples=4)
@given(seed=st.integers(0, 999), pieces=st.integers(1, 400))
def test_any_split_into_blocks_gives_the_same_result(room, rate, seed, pieces):
    audio = soxr.resample(scene(room)[0][: 24 * RATE - seed], RATE, rate)
    audio[seed * 100 : seed * 103, seed % 2] = np.nan
    whole, first = listen([audio], rate)
    split, second = listen(random_blocks(audio, seed, pieces), rate)
    assert len(whole) == len(audio) * 100 // rate
    assert np.array_equal(whole, split)
    assert first.findings() == second.findings()


@pytest.mark.parametrize("speakers", [2, 4])
def test_blocks_and_the_light_change_nothing_when_a_microphone_dies(speakers):
    audio = scene(seconds=24, speakers=speakers)[0].copy()
    audio[9 * RATE : 11 * RATE, 0] = audio[14 * RATE : 15 * RATE, 0] = 0
    audio[21 * RATE :, 1] = np.random.default_rng(0).normal(0, 1e-4, 3 * RATE)
    whole, first = listen([audio])
    second, parts = Detector(RATE, speakers), []
    for block in np.array_split(audio, 500):
        parts.append(second.push(block))
        assert len(second.speaking) == speakers
        block[:] = 1  # a sound card uses its buffer again
    assert np.array_equal(whole, np.concatenate([*parts, second.finish()]))
    assert first.findings() == second.findings() != []


@pytest.mark.parametrize("room", [ROOM, ECHO, Room(gains_db=(6, -6))])
def test_swapping_the_channels_swaps_the_speakers(room):
    audio, _ = scene(room)
    assert np.array_equal(listen([audio[:, ::-1]])[0], reorder(listen([audio])[0], (1, 0)))


def test_int16_and_float32_agree():
    audio = as_int16(scene()[0])
    assert np.array_equal(listen([audio])[0], listen([audio / np.float32(32768)])[0])


def test_looking_at_the_lights_changes_nothing():
    audio = scene()[0][: 6 * RATE]
    detector, parts, lights = Detector(RATE), [], set()
    for block in np.array_split(audio, 211):
        parts.append(detector.push(block))
        lights.add(detector.speaking)
    assert len(lights) > 1
    assert np.array_equal(np.concatenate([*parts, detector.finish()]), listen([audio])[0])


def test_the_stages_of_push_can_run_apart():
    audio, detector = scene()[0], Detector(RATE)
    spectra = [detector.analyse(block) for block in np.array_split(audio, 7)]
    features = list(map(detector.extract, spectra))
    activity = np.concatenate([*map(detector.decide, features), detector.finish()])
    assert np.array_equal(activity, listen([audio])[0])


@pytest.mark.parametrize("samples", [0, 1, 159, 160, 1600, 8001])
def test_very_short_input(samples):
    assert listen([np.zeros((samples, 2), np.int16)])[0].tolist() == [0] * (samples // FRAME)


@pytest.mark.parametrize("lost", [np.nan, np.inf, 1e30, -1e30])
def test_a_frame_with_a_lost_sample_is_unknown_for_its_person_and_has_no_other_effect(lost):
    audio, truth = scene()
    frames = np.r_[3, 500:800, 1501, 3999]
    damaged, blanked = audio.copy(), audio.copy()
    damaged.reshape(-1, FRAME, 2)[frames, 7, 0] = lost
    blanked.reshape(-1, FRAME, 2)[frames, :, 0] = np.nan
    activity, _ = listen([damaged])
    assert np.array_equal(np.flatnonzero(unknown(activity, 0)), frames)
    assert not unknown(activity, 1).any()
    assert np.array_equal(activity, listen([blanked])[0])
    assert (activity != truth)[activity >= 0].mean() < 0.05


def test_the_light_is_quick_and_labels_are_final_within_350_ms():
    audio, truth = scene(seconds=15)
    lights, wait = delays(Detector(RATE), audio, truth)
    assert np.median(lights) <= 60
    assert wait <= 350


@pytest.mark.parametrize("block_ms", [20, 100])
def test_the_light_follows_a_voice_on_and_off(block_ms):
    audio, truth = acted("..##.." * 8, "." * 48, room=Room(leak_db=None), frames_per_mark=23)
    detector, frames, lit = Detector(RATE), block_ms // 10, []
    for block in audio[: len(audio) // RATE * RATE].reshape(-1, frames * FRAME, 2):
        detector.push(block)
        lit += [detector.speaking[0]] * frames
    starts, stops = spans_of(truth > 0)[:-1].T
    assert np.mean(np.array(lit)[starts + 15]) > 0.8
    assert not np.array(lit)[stops + 12].any()


@pytest.mark.parametrize(("odds", "asks"), [(-1, True), (-4, False)])
def test_the_light_asks_again_at_once_when_it_nearly_came_on(odds, asks):
    light = SpeakingLight(2)
    light.push(np.float32([[odds, -9]]) * LOGIT_UNITS)
    assert light.may_come_on(np.zeros((320, 2), np.float32)) == asks


def test_state_does_not_grow():
    audio, detector, sizes = scene()[0], Detector(RATE), []
    for _ in range(6):
        detector.push(audio)
        detector.findings()
        sizes.append(len(pickle.dumps(detector)))
    assert sizes[-1] < sizes[1] + 500
    assert sizes[-1] < 500_000


def labelled(logits, missing, min_pause=20, seed=0):
    hysteresis = Hysteresis(len(logits), min_pause)
    logits, missing = np.pad(logits, ((0, 0), (0, 1))), np.append(missing, True)
    blocks = random_blocks(np.arange(len(missing)), seed, pieces=40)
    missing = np.broadcast_to(missing, logits.shape)
    return np.concatenate([hysteresis.push(logits[:, at], missing[:, at]) for at in blocks])[:-1]


@given(activities(max_length=15), st.integers(0, 40), st.integers(0, 99))
def test_sure_speech_is_bridged_like_any_timings(activity, min_pause, seed):
    activity = activity.repeat(3)
    logits = np.where([activity & 1, activity & 2], 999, -999)
    found = labelled(logits, activity == MISSING, min_pause, seed)
    assert np.array_equal(found, TimingRules(min_pause).apply(activity, 2))


@pytest.mark.parametrize(
    ("letters", "wanted"),
    [
        (".ls.......ll.lsssl..l......", "..........###########......"),
        ("llll?sss", "....?###"),
        ("l" * 30 + "sss", "." * 13 + "#" * 20),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_talkspurt_needs_sure_frames(letters, wanted, seed):
    logits = np.array([[{"l": 9, "s": 999}.get(letter, -999) for letter in letters]])
    missing = np.array(list(letters)) == "?"
    assert np.array_equal(labelled(logits, missing, 4, seed), drawn(wanted))


def test_less_is_sure_enough_under_another_voice():
    logits = np.array([[64] * 5 + [-999] * 30 + [64] * 5, [-999] * 35 + [999] * 5])
    assert labelled(logits, np.zeros(40, bool)).tolist() == [0] * 35 + [3] * 5


def test_the_average_equals_its_recursion_for_any_blocks():
    values, weights = np.random.default_rng(0).random((2, 300, 1), np.float32)
    total = mass = 0
    for value, weight in zip(values[:, 0].tolist(), weights[:, 0].tolist(), strict=True):
        total, mass = total * (1 - weight / 5) + value * weight, mass * (1 - weight / 5) + weight
    whole, split = DecayingMean(memory=5, prior=1), DecayingMean(memory=5, prior=1)
    last = whole.advance(values, weights)[0][-1]
    parts = [split.advance(values[at], weights[at]) for at in random_blocks(np.arange(300), 0)]
    assert last == parts[-1][0][-1] == pytest.approx(total / (mass + 1), rel=1e-5)

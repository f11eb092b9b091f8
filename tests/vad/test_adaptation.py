"""What the detector learns about a session, and when."""

from dataclasses import replace

import numpy as np
import pytest

from livedialog.turns.activity import speaks, unknown
from livedialog.vad.adaptation import Adaptation
from livedialog.vad.crosstalk import MAX_DELAY
from livedialog.vad.features import Schedule
from livedialog.vad.spectra import DB, ChannelPairs, SpectrumAnalyzer
from simulation.equipment import gated
from simulation.voices import RATE
from tests.detector_scenes import ROOM, acted, listen, scene

PAIRS = ChannelPairs(2)


def spectra_of(audio):
    return SpectrumAnalyzer(RATE, PAIRS).push(audio)


def learned(audio):
    """A row before each half second, and one after the last."""
    padded = np.pad(audio, ((MAX_DELAY * RATE // 50, 0), (0, 0)))
    return Adaptation(PAIRS, np.zeros(2, bool)).advance(spectra_of(padded))[0]


@pytest.mark.parametrize("echo_ms", [140, 460, 1000])
def test_an_echo_is_found_with_its_own_attenuation(echo_ms):
    room = replace(ROOM, rt60=0, echo_ms=echo_ms, leak_db=-10)
    estimates = learned(acted(".#####.######.####...", "." * 21, room=room)[0])
    assert estimates.delay[10:, 1] == pytest.approx(echo_ms / 20, abs=1)
    # What was measured at the wrong delay is forgotten, and so is not counted as knowledge.
    found = estimates.delay[:, 1].astype(bool).argmax()
    assert estimates.context[found, 1, 0] / 2 == pytest.approx(10, abs=1.5)


def test_until_a_person_speaks_the_others_level_stands_in():
    levels = learned(acted("#####.######.####...", "." * 20)[0]).levels[-1, :, 0]
    assert DB * np.log(levels) == pytest.approx([ROOM.level_db] * 2, abs=6)


def test_estimates_are_renewed_at_once_when_the_talk_starts_late():
    audio, _ = acted("." * 20 + "#" * 8 + "." * 8, "." * 36)
    due, _ = Schedule(2).advance(spectra_of(audio))
    assert (due[4:20].sum(), due[28:].sum()) == (4, 2)
    assert due[20:28].sum() > 5


def test_a_room_stays_one_after_a_long_outage():
    audio = scene()[0]
    dead = audio[: 30 * RATE] * np.float32([1, 0])
    activity, _ = listen([audio, dead, audio[: 4 * RATE], dead[: 6 * RATE]])
    assert not unknown(activity, 1)[7200:7400].any()
    assert unknown(activity, 1)[7440:].all()


def test_levels_stay_while_a_microphone_is_dead():
    speech = acted("." * 60, "#######.####" * 5)[0] * np.float32([1, 0])
    levels = learned(np.concatenate((scene()[0], speech))).levels[82:, 0, 0]
    assert levels == pytest.approx(levels[0])


def test_what_16_bits_would_round_away_is_digital_silence():
    residue = np.random.default_rng(0).normal(0, 5e-6, (RATE, 2)).astype(np.float32)
    assert np.array_equal(spectra_of(residue).power, spectra_of(0 * residue).power)


def test_gates_in_a_room_are_not_outages():
    audio, truth = scene()
    lines = [gated(audio[:, who], speaks(truth, who), hold=150) for who in (0, 1)]
    assert listen([np.column_stack(lines)])[0].min() >= 0

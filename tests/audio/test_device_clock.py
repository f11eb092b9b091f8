import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from livedialog.audio.capture.device_capture import Stamp
from livedialog.audio.capture.device_clock import Aligner, DeviceClock
from livedialog.audio.capture.microphones import Dropouts
from livedialog.frames import spans_of
from simulation.clocks import EPOCH, FRAME, RATE, SimulatedDevice, count_losses, simulate, troubled

either_kind = pytest.mark.parametrize("stamped", [True, False])


def missing_spans(outcome, channel):
    return (outcome.times[0] + spans_of(outcome.missing[:, channel]) / 100).tolist()


def feed(aligner, numbers, channels=(0, 1), overflow=False):
    """Punctual blocks of 40 ms, each filled with its number."""
    for number in numbers:
        for channel in channels:
            stamp = Stamp(640 * number, EPOCH + 0.04 * (number + 1), 0.04, overflow)
            aligner.tracks[channel].push(stamp, np.full(640, number, np.int16))
        yield aligner.read(EPOCH + 0.04 * (number + 1))


@either_kind
def test_drifting_clocks_stay_together_through_jitter_and_drops(stamped):
    rng = np.random.default_rng(0)
    devices = (
        troubled(120, rng, ppm=-200, stamped=stamped),
        troubled(120, rng, ppm=200, stamped=stamped, rate=44100, start=0.137),
    )
    outcome = simulate(devices, 120)
    assert outcome.apart_ms() < 5  # left alone, they would be 48 ms apart
    assert count_losses(devices, outcome) == (4, 4, 0)
    drifts = [track.clock.drift_ppm for track in outcome.aligner.tracks]
    assert drifts == pytest.approx([-200, 200], abs=15)
    assert outcome.times[0] == pytest.approx(0.2, abs=0.1)


@settings(max_examples=20)
@given(
    st.floats(-1000, 1000),
    st.sampled_from([(8000, 256), (16000, 512), (44100, 2048), (96000, 4096)]),
    st.floats(0, 0.5),
    st.booleans(),
    st.integers(1, 12),
)
@example(0, (8000, 256), 0, False, 8)
def test_a_loss_is_missing_where_it_happened(ppm, layout, start, stamped, blocks):
    lossy = SimulatedDevice(ppm, *layout, start, stamped, 0.002, drops=((3.0, blocks),))
    outcome = simulate((SimulatedDevice(), lossy), 6)
    spans, ((lost_from, lost_to),) = missing_spans(outcome, 1), lossy.lost()
    first, last = spans[-1]
    # At 8 kHz the resampler holds back 45 ms, which a long loss can make overdue.
    assert lost_from - (0.06 if layout[0] == 8000 else 0.02) <= spans[0][0]
    assert first <= lost_from + 0.06
    assert last - first >= lost_to - lost_from - 0.005 and last <= lost_to + 0.2
    assert missing_spans(outcome, 0) == []
    assert outcome.apart_ms() < 10


@either_kind
def test_late_callbacks_are_not_loss(stamped):
    busy = SimulatedDevice(stamped=stamped, jitter_s=0.015, hold_ups=((2, 0.1), (4, 0.7), (7, 0.3)))
    outcome = simulate((busy, SimulatedDevice()), 10)
    assert not outcome.missing.any() and outcome.apart_ms() < 10


@either_kind
def test_a_device_returns_aligned_while_the_other_goes_on(stamped):
    away = SimulatedDevice(200, stamped=stamped, outages=((3, 5),))
    outcome = simulate((away, SimulatedDevice(-200)), 12)
    assert missing_spans(outcome, 0) == [pytest.approx([3, 8], abs=0.25)]
    assert missing_spans(outcome, 1) == [] and outcome.apart_ms(8) < 10


def test_a_dropout_is_a_finding_that_goes_on_until_audio_returns():
    dropouts = Dropouts()
    dropouts.push(0, np.array([0, 1, 0, 1], bool))
    dropouts.push(4, np.array([1], bool))
    assert dropouts.finding(1, 5, "it is unplugged").ongoing
    finding = dropouts.finding(1, 6, "")
    assert finding.spans == ((1, 2), (3, 5)) and not (finding.ongoing or finding.voids)
    assert finding.sentence("AB").startswith("B's microphone has lost 0.03 s")


def test_a_block_with_a_loss_inside_it_is_not_placed():
    """A sound server drops its own cycles, which may be shorter than a block."""
    clock, true = (
        DeviceClock(RATE),
        np.delete(np.arange(4 * RATE), np.s_[20 * 640 + 320 : 21 * 640]),
    )
    placed = []
    for number, block in enumerate(true[: 90 * 640].reshape(-1, 640)):
        stamp = Stamp(640 * number, (block[-1] + 1) / RATE, 0.04, False)
        placed += clock.push(stamp, (block // 2).astype(np.int16))
    assert len(placed) == 89
    assert all(abs(each.start * RATE - 2 * int(each.samples[0])) <= 2 for each in placed)


def test_timestamps_younger_than_their_block_are_not_trusted():
    clock = DeviceClock(RATE)
    stamps = (Stamp(640 * n, 0.04 * (n + 1), 0.01, False) for n in range(20))
    blocks = [block for stamp in stamps for block in clock.push(stamp, np.ones(640, np.int16))]
    assert blocks[-1].start == pytest.approx(0.04 * 19)


def test_time_moves_on_when_all_are_lost():
    gone = SimulatedDevice(outages=((2, 100),))
    outcome = simulate((gone, gone), 6)
    assert outcome.times[-1] > 4.7 and outcome.missing[outcome.times > 2.1].all()


def test_output_is_whole_frames_on_the_16_bit_grid():
    aligner = Aligner([RATE, RATE], RATE)
    blocks = [*feed(aligner, range(20)), *feed(aligner, range(20, 60), channels=[1])]
    assert all(len(block) % FRAME == 0 and block.dtype == np.float32 for block in blocks)
    audio = np.concatenate([*blocks, aligner.finish(EPOCH + 3)]) * 32768
    assert np.array_equal(audio[:, 1], np.arange(60).repeat(640))
    assert np.array_equal(audio[: 20 * 640, 0], audio[: 20 * 640, 1])
    assert np.isnan(audio[20 * 640 :, 0]).all()


def test_an_overflow_flag_is_a_loss_even_if_the_clock_shows_none():
    aligner = Aligner([RATE, RATE], RATE)
    blocks = [*feed(aligner, range(20)), *feed(aligner, [20], overflow=True)]
    audio = np.concatenate([*blocks, *feed(aligner, range(21, 40))])
    assert spans_of(np.isnan(audio[:, 0])).tolist() == [[20 * 640, 20 * 640 + 1]]


def test_blocks_that_the_ring_dropped_are_missing():
    aligner = Aligner([RATE, RATE], RATE)
    audio = np.concatenate([*feed(aligner, [*range(20), *range(25, 50)])])
    assert spans_of(np.isnan(audio[:, 0])).tolist() == [[20 * 640, 25 * 640]]


def test_a_reader_that_was_held_up_waits_for_the_queued_audio():
    aligner = Aligner([RATE, RATE], RATE)
    assert len(np.concatenate([*feed(aligner, range(50))])) == 50 * 640
    assert len(aligner.read(EPOCH + 7)) == len(aligner.read(EPOCH + 7.1)) == 0


@pytest.mark.parametrize(("level", "missing"), [(0, [[20 * 640, 30 * 640]]), (1, [])])
def test_the_zeros_with_which_a_stalled_server_catches_up_are_missing(level, missing):
    aligner = Aligner([RATE], RATE)
    for number in range(50):
        arrived = 0.04 * (31 if 20 <= number < 30 else number + 1)
        stamp = Stamp(640 * number, arrived, arrived - 0.04 * number, False)
        aligner.tracks[0].push(stamp, np.full(640, level, np.int16))
    assert spans_of(np.isnan(aligner.read(2)[:, 0])).tolist() == missing


@pytest.mark.parametrize("period_s", [0.25, 1])
def test_a_batch_that_is_a_second_late_loses_nothing_and_a_dead_device_holds_nobody_up(period_s):
    aligner, sent, blocks = Aligner([RATE, RATE], RATE, period_s), [0, 0], []
    for now in np.arange(period_s, 10.01, period_s):
        reaches_s = now, 2.75 if 3 <= now < 4 else min(now, 6)
        for channel, track in enumerate(aligner.tracks):
            for number in range(sent[channel], int(reaches_s[channel] / 0.04 + 1e-6)):
                stamp = Stamp(640 * number, EPOCH + 0.04 * (number + 1), 0.04, False)
                track.push(stamp, np.ones(640, np.int16))
                sent[channel] += 1
        blocks.append(aligner.read(EPOCH + now + 0.02))
    audio = np.concatenate(blocks)
    assert len(audio) > 8.6 * RATE and not np.isnan(audio[:, 0]).any()
    assert spans_of(np.isnan(audio[:, 1])).tolist() == [[6 * RATE, len(audio)]]

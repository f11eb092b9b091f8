"""`feed_speaker` under the time stamps that real transports give."""

import io

import numpy as np
import pytest
import soundfile

import livedialog
from livedialog.errors import InputError
from livedialog.frames import spans_of
from livedialog.session.sides import Sides

RATE, PACKET = 8000, 160
AGENT = [(0.5, 4), (7.8, 11), (11.4, 13), (20, 26), (33, 35)]
CALLER = [(5, 7), (14, 19), (27, 29), (36, 38)]


def lanes():
    """Each side holds 1000 while it speaks."""
    audio = np.zeros((2, 40 * RATE), np.int16)
    for lane, spans in zip(audio, (AGENT, CALLER), strict=True):
        for start, end in spans:
            lane[round(start * RATE) : round(end * RATE)] = 1000
    return audio


def exact(times, spans, rng):
    return times


def jitter(times, spans, rng):
    return np.maximum(times + rng.uniform(-0.15, 0.15, len(times)), 0)


def normal_jitter(times, spans, rng):
    return np.maximum(times + rng.normal(0, 0.1, len(times)), 0)


def every_second(times, spans, rng):
    return np.floor(times + 1e-6) + 0.98


def every_third(times, spans, rng):
    return np.floor(times / 0.34 + 1e-6) * 0.34 + 0.32


def stalls(times, spans, rng):
    for start in (5.5, 18.5, 27.2):
        length = rng.uniform(0.3, 2.5)
        times = np.where((start < times) & (times < start + length), start + length, times)
    return times


def synthesised(times, spans, rng):
    """Each reply is made several times faster than it is played."""
    starts = np.array(spans)[:, 0]
    began = starts[np.searchsorted(starts, times + 1e-6) - 1]
    return began + (times - began) / rng.choice([2, 10, 1000])


def fast_clock(times, spans, rng):
    return times * 0.998


def packets(stampers, rng):
    """In order of arrival. The agent sends nothing while it is silent."""
    found = []
    for side, (lane, stamper) in enumerate(zip(lanes(), stampers, strict=True)):
        blocks = lane.reshape(-1, PACKET)
        sent = np.flatnonzero(blocks.any(axis=1) | side)
        stamps = stamper(sent * PACKET / RATE, AGENT, rng)
        arrivals = np.maximum.accumulate(stamps)
        found += zip(arrivals, [side] * len(sent), blocks[sent], stamps, strict=True)
    return [each[1:] for each in sorted(found, key=lambda each: each[0])]


def joined(sides, sent):
    blocks = [block for side, pcm, at in sent for block in sides.push(side, pcm, RATE, at)]
    return np.concatenate([*blocks, *sides.finish()]).T


@pytest.mark.parametrize(
    ("agent", "caller", "within_s"),
    [
        (exact, exact, 0.001),
        (jitter, jitter, 0.15),
        (normal_jitter, normal_jitter, 0.15),
        (synthesised, exact, 0.001),
        (exact, every_second, 0.03),
        (every_third, every_third, 0.03),
        (exact, stalls, 0.03),
        (synthesised, stalls, 0.03),
        (fast_clock, fast_clock, 0.09),
    ],
)
def test_no_sample_of_speech_is_lost_and_all_keep_their_place(agent, caller, within_s):
    is_random = {agent, caller} & {jitter, normal_jitter, synthesised, stalls}
    for seed in range(3 if is_random else 1):
        sides = Sides(2, RATE, None)
        audio = joined(sides, packets((agent, caller), np.random.default_rng(seed)))
        assert (audio > 0).sum(axis=1).tolist() == (lanes() > 0).sum(axis=1).tolist()
        assert sides.findings() == []
        for lane, spans in zip(audio, (AGENT, CALLER), strict=True):
            edges = spans_of(lane > 0).ravel() / RATE
            assert np.abs(edges - np.reshape(spans, (-1, 1))).min(axis=1).max() <= within_s


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_stamps_no_sound_is_lost_without_a_finding(seed):
    rng, sent, now = np.random.default_rng(seed), [], np.zeros(2)
    steps = [0, 0.02, 0.02, 0.02, 0.02, -0.1, 0.3, 0.9 if seed % 2 else rng.choice([-2, 5])]
    for side in rng.integers(2, size=1500):
        now[side] = max(now[side] + rng.choice(steps) * (rng.random() < 0.5 or 0.1), 0)
        sent.append((side, np.full(rng.choice([0, 160, 160, 800]), rng.choice([0, 999]), np.int16)))
        sent[-1] += (now[side],)
    sides = Sides(2, RATE, None)
    audio = joined(sides, sent)
    for side in {0, 1} - {finding.speaker for finding in sides.findings()}:
        whole = sum(np.count_nonzero(pcm) for each, pcm, _ in sent if each == side)
        assert np.count_nonzero(audio[side]) == pytest.approx(whole, abs=2)  # by rounding


def test_the_output_follows_the_clock_while_the_agent_sends_nothing():
    sides, given = Sides(2, RATE, None), 0
    for side, pcm, time_s in packets((exact, exact), None):
        given += sum(map(len, sides.push(side, pcm, RATE, time_s)))
        assert time_s - given / RATE < 2 or time_s < 7


@pytest.mark.parametrize("chunk_s", [3, 20])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_side_that_comes_in_long_runs_is_waited_for(chunk_s, order):
    sent = packets((exact, exact), None)
    sent.sort(key=lambda each: (each[2] // chunk_s, order[each[0]]))
    assert (joined(Sides(2, RATE, None), sent) == lanes()).all()


def test_replies_that_are_sent_ahead_with_their_own_times_cost_the_caller_nothing():
    def arrival(packet):
        side, _, time_s = packet
        return time_s if side else max(start for start, _ in AGENT if start <= time_s + 1e-6)

    sent = sorted(packets((exact, exact), None), key=arrival)
    assert (joined(Sides(2, RATE, None), sent) == lanes()).all()


@pytest.mark.parametrize(
    ("cut", "talk_s", "warned"), [("cut_off", 2, False), ("silence", 2, False), (None, 4, True)]
)
def test_a_reply_that_is_cut_off_does_not_count(cut, talk_s, warned):
    sides, reply = Sides(2, RATE, None), np.full(8 * RATE, 1000, np.int16)
    sides.push(0, reply, RATE, 1)
    if cut == "cut_off":
        sides.cut_off(0, 3)
    elif cut:
        sides.push(0, np.zeros(PACKET, np.int16), RATE, 3)
    audio = joined(sides, [(0, -reply, 5)])
    assert ((audio[0] > 0).sum() / RATE, (audio[0] < 0).argmax() / RATE) == (talk_s, 5)
    assert [finding.kind for finding in sides.findings()] == ["replaced_audio"] * warned


@pytest.mark.parametrize(("encoding", "subtype"), [("mulaw", "ULAW"), ("alaw", "ALAW")])
def test_g711_bytes_give_the_figures_of_the_decoded_audio(demo_audio, encoding, subtype):
    coded, decoded = livedialog.Monitor(models=[]), livedialog.Monitor(models=[])
    raw = {"samplerate": RATE, "format": "RAW", "subtype": subtype}
    for name, lane in zip("AB", demo_audio[:160000:2].T, strict=True):
        soundfile.write(file := io.BytesIO(), lane, **raw)
        coded.feed_speaker(name, file.getvalue(), rate=RATE, time_s=0, encoding=encoding)
        pcm = soundfile.read(io.BytesIO(file.getvalue()), dtype="int16", channels=1, **raw)[0]
        decoded.feed_speaker(name, pcm, rate=RATE, time_s=0)
    assert coded.finish() == decoded.finish()
    assert coded.summary()["speakers"] == decoded.summary()["speakers"]
    assert coded.summary()["speakers"]["A"]["talk_s"] > 1


@pytest.mark.parametrize(
    ("block", "encoding", "words"),
    [
        (b"ab", "opus", "'mulaw' or 'alaw'"),
        ("//8=", "mulaw", "base64"),
        (np.zeros(4, np.int16), "alaw", "decoded"),
    ],
)
def test_audio_in_another_encoding_is_refused(block, encoding, words):
    with pytest.raises(InputError, match=words):
        livedialog.Monitor().feed_speaker("A", block, rate=RATE, time_s=0, encoding=encoding)


def test_long_blocks_are_heard_at_once(demo_audio):
    monitor = livedialog.Monitor(models=[])
    for name, lane in zip("AB", demo_audio[:160000].T, strict=True):
        monitor.feed_speaker(name, lane, rate=16000, time_s=0)
    assert monitor.summary()["duration_s"] > 9


def test_the_monitor_hears_a_reply_only_until_it_was_cut_off(spoken):
    monitor, reply = livedialog.Monitor(models=[]), spoken(np.ones(800, np.int16))[:, 0]
    monitor.feed_speaker("A", reply, rate=16000, time_s=1)
    monitor.cut_off("A", 3)
    monitor.feed_speaker("B", reply[:32000], rate=16000, time_s=4)
    monitor.finish()
    assert monitor.summary()["speakers"]["A"]["talk_s"] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("way", ["feed", "feed_speaker"])
def test_a_marker_before_any_audio_is_kept(way):
    monitor, silence = livedialog.Monitor(models=[]), np.zeros((RATE, 2), np.int16)
    monitor.mark("dialled")
    if way == "feed":
        events = monitor.feed(silence)
    else:
        events = monitor.feed_speaker("A", silence[:, 0], rate=RATE, time_s=0)
    assert livedialog.Span("marker", "dialled", 0, 0, None) in events + monitor.finish()

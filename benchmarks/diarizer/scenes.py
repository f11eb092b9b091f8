"""Conversations as one microphone hears them, with their truth."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from scipy import fft

from livedialog.formats.timing_files import read_timings
from livedialog.turns.activity import speaks
from livedialog.turns.timings import Timings
from recipes.diarizer.practice import voices_for
from simulation.rooms import Room, amplitude, coloured, rms
from simulation.scenes import Talk, converse, enact, some_of
from simulation.shoebox import Shoebox, record_in
from simulation.voices import FRAME, RATE, Voice, calls, real_calls, split_of

ENROLMENT_S = 5
HIGH_PITCH_HZ = 165  # the audiobook readers' sex is not given, so pitch stands in for it


@dataclass(frozen=True, eq=False)
class Scene:
    kind: str
    audio: np.ndarray  # (samples, 1)
    rate: int
    truth: np.ndarray
    enrolment: tuple[np.ndarray, ...] = ()  # a sample of each person, which the talk does not use


def pitch_hz(voice):
    sound = np.concatenate(voice.spurts)
    frames = sound[: len(sound) // 800 * 800].reshape(-1, 800)
    likeness = fft.irfft(np.abs(fft.rfft(frames, 2048)) ** 2)
    voiced = likeness[:, 35:260].max(axis=1) > 0.5 * likeness[:, 0]
    return RATE / np.median(35 + likeness[voiced, 35:260].argmax(axis=1))


def casts(data, split):
    """The voices that are long enough to spare an enrolment, by kind."""
    voices = [v for v in voices_for(data, split) if sum(map(len, v.spurts)) > 11 * RATE]
    adults = [voice for voice in voices if not voice.child]
    women = [voice for voice in adults if pitch_hz(voice) > HIGH_PITCH_HZ]
    men = [voice for voice in adults if voice not in women]
    return {"man": men, "woman": women, "child": [voice for voice in voices if voice.child]}


def prepared(voice, rng):
    """An enrolment sample, and the rest of the voice at five speeds, so that repeats differ."""
    gaps = [np.pad(spurt, (0, 30 * FRAME)) for spurt in voice.spurts]
    sound = coloured(np.concatenate(gaps), rng, 2)
    sound /= rms(sound) * np.sqrt(len(sound) / sum(map(len, voice.spurts)))
    ends = np.cumsum([len(spurt) for spurt in gaps])
    cut = ENROLMENT_S * RATE
    starts = np.maximum(np.r_[0, ends[:-1]], cut)
    spurts = [sound[a:b] for a, b in zip(starts, ends - 30 * FRAME, strict=True) if b - a > 3200]
    rest = Voice.levelled(voice.name, spurts)
    speeds = [rest.at_speed(speed) for speed in (0.97, 0.985, 1, 1.015, 1.03)]
    return sound[:cut], Voice(voice.name, [spurt for each in speeds for spurt in each.spurts])


def at_table(kind, cast, script, rng, rt60=0.4, radius=(0.5, 0.9), room=None):
    """`script` makes the talk from the voices. People sit up to 3 dB apart in loudness."""
    samples, voices = zip(*(prepared(voice, rng) for voice in cast), strict=True)
    talk = script(voices)
    box = Shoebox.drawn(len(cast), rng, (rt60, rt60), radius)
    gains = amplitude(rng.uniform(-1.5, 1.5, (len(cast), 1)))
    each = (ENROLMENT_S + 1) * RATE
    before = np.zeros((len(cast), len(cast) * each), np.float32)
    for speaker, sample in enumerate(samples):
        before[speaker, speaker * each :][: len(sample)] = sample
    tracks = np.hstack((before, talk.tracks)) * gains
    audio = record_in(box.responses(box.on_table(rng)), tracks, rng, room or Room())
    *enrolment, audio = np.split(audio, each * np.arange(1, len(cast) + 1))
    return Scene(kind, audio, RATE, talk.truth, tuple(enrolment))


def brisk(seconds, rng):
    return lambda voices: converse(voices, seconds, rng, backchannel_frames=60)


PAIRS = [("man", "woman"), ("man", "man"), ("woman", "woman"), ("woman", "child")]
PAIRS += [("man", "man"), ("woman", "woman"), ("man", "child"), ("child", "child")]


def _cast(people, kinds, rng):
    while True:
        cast = [some_of(people[kind], 1, rng)[0] for kind in kinds]
        if len(set(cast)) == len(cast):
            return cast


def tables(data, split, count, seconds=120, seed=0, **where):
    """Brisk talk. Half of the pairs are adults of one sex, and three in eight have a child."""
    people = casts(data, split)
    for index in range(count):
        rng, kinds = np.random.default_rng([seed, index]), PAIRS[index % len(PAIRS)]
        yield at_table(
            ", ".join(kinds), _cast(people, kinds, rng), brisk(seconds, rng), rng, **where
        )


def enacted(data, split, count, corpora=("switchboard", "callfriend", "childes_en", "maptask")):
    """Two minutes of the timing of real conversations, spoken at a table."""
    people = casts(data, split)
    timings = {name: read_timings(Path(data, name, f"{name}.rttm.gz")) for name in corpora}
    for index in range(count):
        rng, corpus = (
            np.random.default_rng([1, index, split == "report"]),
            corpora[index % len(corpora)],
        )
        pairs = [t for t in timings[corpus] if len(t.spurts) == 2 and t.frames > 15000]
        activity = pairs[rng.integers(len(pairs))].activity()[3000:15000].clip(0)
        part = Timings.from_activity(corpus, "AB", activity)
        cast = _cast(people, PAIRS[rng.integers(len(PAIRS))], rng)
        yield at_table(corpus, cast, lambda voices, p=part, r=rng: enact(p, voices, r), rng)


def lone_voices(data, split, count, seconds=60):
    people = casts(data, split)
    for index in range(count):
        rng, kind = np.random.default_rng([2, index]), list(people)[index % 3]

        def monologue(voices, rng=rng):
            return converse(voices, seconds, rng, keep_floor=1, backchannels=0)

        yield at_table(kind, _cast(people, [kind], rng), monologue, rng)


def one_of_two(data, split, count, seconds=120):
    """Both enrol, and then only one speaks."""
    people = casts(data, split)
    for index in range(count):
        rng, kinds = np.random.default_rng([5, index]), PAIRS[index % len(PAIRS)]

        def monologue(voices, rng=rng):
            talk = converse(voices[:1], seconds, rng, keep_floor=1, backchannels=0)
            return replace(talk, tracks=np.pad(talk.tracks, ((0, 1), (0, 0))))

        yield at_table(", ".join(kinds), _cast(people, kinds, rng), monologue, rng)


def trios(data, split, count, seconds=120):
    people = casts(data, split)
    for index in range(count):
        rng = np.random.default_rng([3, index])
        kinds = (*PAIRS[index % len(PAIRS)], list(people)[index % 3])
        yield at_table(", ".join(kinds), _cast(people, kinds, rng), brisk(seconds, rng), rng)


def _calls(data, split):
    """All twelve are reported. The two whose people are both for tuning are those of `check`."""
    for (row, *_), call in zip(calls(data), real_calls(data), strict=True):
        if split == "report" or split_of(row["agent_id"]) == split_of(row["caller_id"]) == "tune":
            yield call


def mixed_calls(data, split):
    """A call is too short to spare an enrolment, so that is each side's own first 5 s of speech."""
    for audio, rate, truth in _calls(data, split):
        frames = audio[: len(truth) * rate // 100].reshape(len(truth), -1, 2)
        enrolment = tuple(
            frames[speaks(truth, side), :, side][: ENROLMENT_S * 100].reshape(-1, 1) / 2
            for side in (0, 1)
        )
        yield Scene("call", audio.mean(axis=1, keepdims=True), rate, truth, enrolment)


def lone_callers(data, split):
    for audio, rate, truth in _calls(data, split):
        for side in (0, 1):
            yield Scene("caller", audio[:, [side]], rate, speaks(truth, side).astype(np.int16))


def long_talk(data, split):
    """An hour between two women. Each in turn is silent for ten minutes of it."""
    rng = np.random.default_rng(4)

    def script(voices):
        parts = [converse(voices, 600, rng, backchannel_frames=60) for _ in range(6)]
        for silent, part in ((0, parts[2]), (1, parts[4])):
            part.tracks[silent] = 0
            part.placed[:] &= ~(1 << silent)
        return Talk(*(np.hstack([getattr(p, field.name) for p in parts]) for field in fields(Talk)))

    return at_table("woman, woman", _cast(casts(data, split), PAIRS[2], rng), script, rng)

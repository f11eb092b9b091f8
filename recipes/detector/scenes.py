"""The scenes on which the detector is fitted: everything about them is drawn widely.

They use the `tune` voices, wide-band and telephone, and also eSpeak NG and synthetic vowels.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from scipy.signal import butter, sosfilt

from livedialog.frames import paint, spans_of
from livedialog.vad.spectra import TOTAL, ChannelPairs, SpectrumAnalyzer
from recipes.detector import mishaps
from simulation import equipment, music, noises
from simulation.rooms import (
    Room,
    amplitude,
    coloured,
    convolved,
    digitized,
    record,
    reverberation,
    rms,
    two_capsules,
)
from simulation.scenes import chatter, converse, quarrel, shortened
from simulation.shoebox import Shoebox, picked_up
from simulation.voices import (
    FRAME,
    RATE,
    Voice,
    cut_by_level,
    real_voices,
    synthetic_voice,
    telephone_channels,
    telephone_voices,
)

# The first family draws everything; the others give more practice at what is hard.
FAMILIES = {
    "any": 750,
    "close": 150,
    "background": 300,
    "call": 130,
    "telephone": 450,
    "hold": 600,
    "echo": 250,
    "dead": 250,
    "ducked": 150,
    "one microphone": 300,
    "coded": 70,
    "ringing": 80,
}
REPEATS = {
    "call": 3,
    "telephone": 2,
    "ringing": 2,
}  # how much more often the fit draws a family's scenes
KINDS = {
    "any": {"apart": 0.2, "echo": 0.1, "dry": 0.06, "room": 0.32, "worn": 0.21, "recorder": 0.11},
    "close": {"stands": 0.6, "recorder": 0.25, "dry": 0.15},
    "background": {"room": 0.55, "worn": 0.35, "dry": 0.1},
    "telephone": {"apart": 0.35, "echo": 0.15, "room": 0.5},
    "hold": {"apart": 0.75, "echo": 0.15, "room": 0.1},
    "echo": {"echo": 1},
    "coded": {"apart": 1},
    "ringing": {"apart": 1},
    "dead": {"room": 0.6, "worn": 0.3, "dry": 0.1},
    "ducked": {"apart": 0.8, "echo": 0.2},
    "one microphone": {"phone": 0.35, "capsules": 0.45, "same mix": 0.2},
}
CHANNELS = {"any": {2: 0.84, 3: 0.08, 4: 0.06, 6: 0.02}, "dead": {2: 0.5, 3: 0.25, 4: 0.15, 6: 0.1}}


class Scene(NamedTuple):
    audio: np.ndarray  # int16
    rate: int
    sounding: np.ndarray  # the true activity; the owner of a dead microphone counts as silent
    one_microphone: bool = False
    background_db: float = -np.inf  # a radio or music that all hear, against the speech
    ducked: int = -1  # the channel that an echo canceller turns down
    one_room: bool = False


def _one_of(odds, rng):
    return list(odds)[rng.choice(len(odds), p=list(odds.values()))]


def _any(items, rng):
    return items[rng.integers(len(items))]


def _looped(sound, length, rng):
    return np.resize(np.roll(sound, rng.integers(len(sound))), length)


class SceneMaker:
    def __init__(self, data):
        rng = np.random.default_rng(0)
        self._voices = real_voices(data, "tune")
        self._synthetic = [synthetic_voice(name) for name in ("en-us", "en+f3")] * 5
        for pitch in np.geomspace(90, 450, 10):
            notes = [noises.sung(0.2 + rng.exponential(1), pitch, rng) for _ in range(15)]
            self._synthetic.append(Voice.levelled(f"sung {pitch:.0f}", notes))
        dishes = noises.kitchen(data, "tune")
        self._dishes = [soxr.resample(dishes, RATE * s, RATE) for s in (0.6, 0.8, 1, 1, 1.2)]
        self._music = [noises.music(15 * RATE, rng) for _ in range(60)]
        self._music += [
            music.excerpt(piece, 12 * RATE, rng) for piece in music.pieces("tune") for _ in range(5)
        ]
        tones = (_room_tone(Path(data) / "voices" / f"{v.name}.opus") for v in self._voices[::3])
        self._tones = [tone for tone in tones if len(tone) > RATE]
        self._callers = telephone_voices(data, "tune")
        self._lines = [_between_words(*side[1:]) for side in telephone_channels(data, "tune")]
        self._breaths = []
        self._breathless = [
            Voice(voice.name, [_words(spurt, self._breaths) for spurt in voice.spurts])
            for voice in self._voices
        ]

    def scene(self, seed, seconds, family):
        rng = np.random.default_rng([1, seed])
        if family == "call":
            return self._call(seconds, rng)
        count = _one_of(CHANNELS.get(family, {2: 1}), rng)
        kind = _one_of(KINDS[family], rng)
        while count > 2 and kind in ("echo", "recorder"):
            kind = _one_of(KINDS[family], rng)
        on_a_line = kind in ("apart", "echo")
        callers = family == "telephone" or (on_a_line and family != "any" and rng.random() < 0.3)
        talk = self._talk(self._callers if callers else self._voices, count, seconds, rng)
        passed = talk.placed  # what opens a gate
        if family in ("hold", "ringing"):
            play = (
                self._waiting_sound if family == "hold" else partial(music.drawn_tone, beating=True)
            )
            talk, passed = self._on_hold(talk, play, rng)
        telephone = (on_a_line and rng.random() < 0.6) or rng.random() < 0.15
        tracks = np.array([_recoloured(track, telephone, rng) for track in talk.tracks])
        for speaker, track in enumerate(tracks if family != "coded" else ()):
            self._surround(track, talk.placed >> speaker & 1, kind, rng)
            if callers and rng.random() < (0.8 if kind == "apart" else 0.2):
                line = soxr.resample(_any(self._lines, rng), RATE * rng.uniform(0.85, 1.15), RATE)
                line = coloured(_looped(line, len(track), rng), rng, 3)
                track += line * amplitude(rng.uniform(-6, 6))
        room, background = self._room(family, kind, count, tracks.shape[1], rng)
        calm = room.noise is None and room.floor_db[1] < -35
        soft = calm and family in ("any", "telephone", "echo") and rng.random() < 0.3
        tracks[rng.integers(count)] *= amplitude(
            -rng.uniform(8, 26) if soft else -abs(rng.normal(0, 3))
        )
        audio = self._recorded(tracks, kind, room, rng)
        if family not in ("one microphone", "coded"):
            mishaps.mistreat(audio, passed, kind, room, rng)
        ducked = mishaps.duck(audio, passed, rng) if family == "ducked" else -1
        if family == "dead":
            talk = mishaps.kill_a_microphone(audio, talk, rng)
        if family == "coded":
            audio = equipment.coded(audio, "opus", int(rng.choice([24, 24, 32, 32, 48])))
        else:
            audio = mishaps.transmitted(audio, rng, 0.3 if kind == "apart" else 0.1)
        rate = 8000 if rng.random() < (0.7 if telephone else 0.1) else RATE
        conditions = (family == "one microphone", -room.snr_db if background else -np.inf, ducked)
        return Scene(_as_int16(audio, rate), rate, talk.faint, *conditions, not on_a_line)

    def _on_hold(self, talk, play, rng):
        """Tones and music in place of some of the talk, or softly under it; and where they are."""
        frames, holds = len(talk.placed), np.zeros_like(talk.placed)
        sounds = np.zeros_like(talk.tracks)
        for _ in range(rng.integers(1, 5)):
            start = rng.integers(frames - 100) * (rng.random() < 0.8)
            start, stop = talk.between_pauses(start, start + 60 + rng.exponential(800))
            if stop - start < 30:
                continue
            who, under_talk = rng.integers(2), rng.random() < 0.12
            if not under_talk:
                talk = talk.without([who] if rng.random() < 0.35 else [0, 1], start, stop)
            sound = play((stop - start) * FRAME, rng)
            sound *= amplitude(rng.uniform(-24, -10) if under_talk else rng.uniform(-14, 6))
            on_both = rng.random() < 0.07 and not talk.placed[start:stop].any()
            for line in [0, 1] if on_both else [who]:
                sounds[line, start * FRAME : stop * FRAME] = sound
                holds[start:stop] |= 1 << int(line)
        return replace(talk, tracks=talk.tracks + sounds), talk.placed | holds

    def _waiting_sound(self, length, rng):
        draw = rng.random()
        if draw < 0.4:
            return (music.drawn_tone if draw < 0.2 else music.jingle)(length, rng)
        piece = soxr.resample(_any(self._music, rng), RATE * rng.uniform(0.75, 1.35), RATE, "QQ")
        return _looped(piece, length, rng)

    def _call(self, seconds, rng):
        """Slow telephone talk, with real breaths right beside the words, and level-driven gates."""
        cast = [self._voice(rng, self._breathless) for _ in range(2)]
        talk = converse(cast, seconds, rng, 0.4, 0.2, 50)
        for _ in range(rng.integers(1, 6)):
            talk = _with_a_lull(talk, rng)
        tracks = talk.tracks.copy()
        for speaker, track in enumerate(tracks):
            speaks = talk.placed >> speaker & 1
            level, share = rng.uniform(-32, -12), rng.uniform(0, 0.7)
            for start, stop in spans_of(speaks > 0) * FRAME:
                sound = _any(self._breaths, rng) if rng.random() < 0.7 else noises.breath(rng)
                gap, before = int(rng.uniform(0, 0.15) * RATE), rng.random() < 0.65
                at = start - gap - len(sound) if before else stop + gap
                if rng.random() < share and 0 <= at < len(track) - len(sound):
                    track[at : at + len(sound)] += sound * amplitude(level + rng.normal(0, 3))
            track[:] = _recoloured(track, True, rng) * amplitude(rng.normal(0, 4))
            self._surround(track, speaks, "apart", rng)
            if rng.random() < 0.35:
                track += self._programme(len(track), rng) * amplitude(-rng.uniform(28, 48))
            if rng.random() < 0.4:
                track += noises.disturbance(len(track), rng) * amplitude(-rng.uniform(22, 45))
        room = Room(leak_db=None, level_db=rng.uniform(-32, -18), floor_db=(-70, -40))
        audio = record(tracks, room, rng)
        for channel in audio.T:
            if rng.random() < 0.5:
                levels = channel.reshape(-1, FRAME).std(axis=1)
                opened = levels > amplitude(room.level_db - rng.uniform(30, 50))
                channel[:] = equipment.gated(channel, opened, int(rng.lognormal(2, 1)), 0)
        return Scene(_as_int16(audio, 8000), 8000, talk.faint)

    def _talk(self, voices, count, seconds, rng):
        cast = [self._voice(rng, voices) for _ in range(count)]
        if rng.random() < 0.08:
            calm = int(rng.choice([0, rng.integers(5, seconds - 5)]))
            loud = quarrel(cast, seconds - calm, rng)
            return converse(cast, calm, rng, backchannel_frames=60).then(loud) if calm else loud
        keep_floor, backchannels = rng.choice([0.2, 0.4, 0.6, 0.95]), rng.uniform(0, 0.6)
        talk = converse(cast, seconds, rng, keep_floor, backchannels, int(rng.integers(25, 90)))
        for _ in range(rng.choice([0, 1, 3], p=[0.65, 0.2, 0.15])):
            talk = _with_a_lull(talk, rng)
        return talk.without([int(rng.integers(count))]) if rng.random() < 0.03 else talk

    def _voice(self, rng, voices):
        """Somebody at another speed, with short and soft talkspurts among the read sentences."""
        voice = _any(self._synthetic if rng.random() < 0.06 else voices, rng)
        spurts = [_any(voice.spurts, rng) for _ in range(8)]
        short = rng.choice([0, 0.3, 0.6])
        spurts = [
            shortened(s, rng.integers(20, 120) if rng.random() < short else None) for s in spurts
        ]
        spread = rng.choice([0, 2, 4])
        spurts = [s * amplitude(np.clip(rng.normal(0, spread), -8, 6)) for s in spurts]
        return Voice(voice.name, spurts).at_speed(rng.choice([1, 1, rng.uniform(0.8, 1.25)]))

    def _surround(self, track, speaks, kind, rng):
        """What comes with a voice: a room of its own, breaths, small noises, people far behind."""
        apart = kind in ("apart", "echo")
        if rng.random() < (0.35 if apart else 0.15):
            tail = reverberation(rng.uniform(0.15, 0.7), rng) * amplitude(-rng.uniform(7, 28))
            track += convolved(track, tail)
        if rng.random() < (0.6 if apart else 0.2):
            track += _looped(_any(self._tones, rng), len(track), rng) * amplitude(
                rng.uniform(-6, 6)
            )
        if rng.random() < 0.3:
            quiet = np.flatnonzero(np.convolve(speaks, np.ones(101), "same")[50:-50] == 0) + 20
            level = rng.uniform(-35, -12)
            for start in rng.choice(quiet, min(len(quiet) // 150, 12)) * FRAME:
                sound = noises.breath(rng) * amplitude(level + rng.normal(0, 3))
                track[start : start + len(sound)] += sound
        if rng.random() < (0.2 if apart else 0.04):
            sound = self._programme(len(track), rng)
            far = convolved(sound, reverberation(rng.uniform(0.3, 0.8), rng))
            track += far * amplitude(-rng.uniform(12, 40))

    def _programme(self, length, rng):
        if rng.random() < 0.35:
            return _looped(_any(self._music, rng), length, rng)
        crowd = rng.choice([1, 1, 1, 2, 4])
        sound = sum(chatter(self._voices, length / RATE, rng) for _ in range(crowd))
        sound = coloured(sound, rng, 3, rng.normal(0, 1))
        return sound / rms(sound)

    def _room(self, family, kind, count, length, rng):
        """The room, and whether its noise is a radio or music."""
        noise, snr_db = None, rng.uniform(4, 25)
        draw = 0 if family == "background" else rng.random()
        background = draw < 0.2 and kind not in ("apart", "echo")
        if family == "background":
            noise = self._programme(length, rng)
            snr_db = rng.uniform(9, 15) if rng.random() < 0.55 else rng.uniform(-3, 7)
        elif background:
            noise, snr_db = self._programme(length, rng), rng.triangular(8, 11, 26)
            if rng.random() < 0.15:
                noise = noise * ((np.arange(length) > rng.integers(length)) ^ (rng.random() < 0.5))
                snr_db += 20 * np.log10(1 / rms(noise))
        elif 0.25 < draw < 0.4:
            noise = _any(self._dishes, rng)
        elif 0.4 < draw < 0.52:
            noise = noises.disturbance(length, rng)
        reverberant = kind == "room" or (kind != "dry" and rng.random() < 0.5)
        rt60 = rng.triangular(0.15, 0.3, 1.3) * reverberant
        response = None
        if kind == "room" and rng.random() < 0.25:
            response = coloured(reverberation(rt60, rng), rng, 6, rng.uniform(-3, 3))
        floor = _one_of(
            {-70: 0.1, -50: 0.2, -40: 0.27, -35: 0.2, -30: 0.12, -21: 0.07, -12: 0.04}, rng
        )
        leak_db = -rng.triangular(3, 10, 28) if rng.random() < 0.8 else -rng.uniform(0.5, 4)
        if family in ("background", "dead"):
            leak_db = -rng.uniform(8, 20)
        elif kind == "echo":
            leak_db = -rng.uniform(5, 30)
        room = Room(
            leak_db=None if kind == "apart" else min(leak_db, -3 * (kind == "echo" or count > 2)),
            rt60=rt60,
            response=response,
            echo_ms=rng.uniform(5, rng.choice([310, 1000, 1000])) if kind == "echo" else 0,
            gains_db=rng.normal(0, 2.5, count)
            if rng.random() < 0.75
            else rng.uniform(-13, 13, count),
            level_db=rng.triangular(-52, -26, -14)
            if rng.random() < 0.94
            else rng.uniform(-70, -52),
            floor_db=(floor - 3, floor + 3),
            noise=noise,
            snr_db=snr_db,
        )
        if family == "close":
            room = replace(room, leak_db=-rng.uniform(1, 3.5), gains_db=rng.normal(0, 1.5, 2))
        elif family == "coded":
            room = replace(room, floor_db=(-80, -35), noise=None)
        elif family == "one microphone":
            room = replace(room, gains_db=rng.normal(0, rng.choice([0, 0.5, 2]), 2))
        return room, background

    def _recorded(self, tracks, kind, room, rng):
        if kind in ("capsules", "same mix"):
            heard = two_capsules(tracks, rng) if kind == "capsules" else tracks.sum(0) * [[1], [1]]
            audio = digitized(heard.astype(np.float32), room, rng)
            if kind == "same mix" and rng.random() < 0.6:  # and the same noise
                audio[:, 1] = audio[:, 0] * rng.choice([1, 1, -1, rng.uniform(0.5, 1)])
            return audio
        if kind == "echo" and rng.random() < 0.25:  # both ways
            first = np.float32([[1], [0]])
            back = replace(room, echo_ms=rng.uniform(50, 1000), leak_db=-rng.uniform(10, 30))
            back = replace(back, gains_db=room.gains_db[::-1])
            return (
                record(tracks * first, room, rng) + record(tracks[::-1] * first, back, rng)[:, ::-1]
            )
        if kind not in ("worn", "stands", "recorder", "phone"):
            audio = record(tracks, room, rng)
            if rng.random() < 0.06 and kind != "apart":
                gains_db = rng.normal(room.gains_db, 4)
                moved = replace(room, leak_db=-rng.uniform(5, 20), gains_db=gains_db)
                when = rng.integers(len(audio))
                audio[when:] = record(tracks, moved, rng)[when:]
            return audio
        box = Shoebox.drawn(len(tracks), rng, rt60=(0.2, 0.7), radius=(0.35, 1))
        if kind == "worn":
            near = (
                rng.choice([0.05, 0.12, 0.2, 0.3]) if len(tracks) == 2 else rng.uniform(0.04, 0.15)
            )
            microphones = (box.worn(rng, (near, 1.5 * near)), None)
        elif kind == "stands":
            microphones = (box.on_stands(rng, (0.08, 0.55)), None)
        elif kind == "phone":
            microphones = (box.phone(rng), None)
        else:
            microphones = box.hand_recorder(rng, rng.uniform(0.02, 0.2), rng.uniform(60, 130))
            if rng.random() < 0.2:
                microphones = (box.hand_recorder(rng, rng.uniform(0.25, 0.5))[0], None)
        heard = picked_up(box.responses(*microphones), tracks)
        if room.noise is not None and rng.random() < 0.7:
            noise = _looped(room.noise, tracks.shape[1], rng)[None]
            far = picked_up(box.responses(*microphones, box.far_point(rng)), noise)
            heard += far * (amplitude(-room.snr_db) / rms(far))
            room = replace(room, noise=None)
        if kind == "recorder":
            room = replace(room, gains_db=rng.normal(0, 1, 2))
        return digitized(heard, room, rng)


def _as_int16(audio, rate):
    audio = audio if rate == RATE else soxr.resample(audio, RATE, rate, "LQ")
    return np.clip(np.rint(audio * 32768), -32768, 32767).astype(np.int16)


def _words(spurt, breaths):
    """The talkspurt without a long, faint, unvoiced start or end. Those are added to `breaths`."""
    spectra = SpectrumAnalyzer(RATE, ChannelPairs(1)).push(spurt[:, None])
    power = spectra.power[:, 0, TOTAL] / spectra.power[:, 0, TOTAL].max()
    words = np.flatnonzero((power > 0.02) | (spectra.voicing[:, 0] > 0.45) & (power > 0.001))
    start, stop = (words[0] - 3) * 2 * FRAME, (words[-1] + 4) * 2 * FRAME
    shortest = RATE // 6
    start, stop = start * (start > shortest), stop if stop < len(spurt) - shortest else len(spurt)
    if start:
        breaths.append(spurt[:start] * np.hanning(start) ** 0.3 / rms(spurt[:start]))
    return spurt[start:stop]


def _room_tone(path):
    """What lies between the talkspurts of a recording whose speech has an RMS of 1."""
    frames, spans = cut_by_level(soundfile.read(path)[0])
    speech = paint(spans, 0, len(frames))
    frames = frames / rms(frames[speech])
    near = np.convolve(speech | (frames.std(axis=1) > 0.3), np.ones(21), "same")
    return frames[near == 0].ravel().astype(np.float32)


def _between_words(sound, spans):
    """One side of a call without its words or other loud stretches; the words have RMS 1."""
    sound = sound[: len(sound) // FRAME * FRAME]
    words = paint(spans, 0, len(sound))
    frames = sound.reshape(-1, FRAME) / rms(sound[words])
    loud = np.convolve(frames.std(axis=1) > 0.3, np.ones(9), "same") > 6
    near = np.convolve(words[::FRAME], np.ones(11), "same") + np.convolve(loud, np.ones(41), "same")
    return frames[near == 0].ravel()


def _recoloured(track, telephone, rng):
    other = coloured(track, rng, rng.uniform(0, 4), rng.normal(0, 1.2))
    if telephone:
        band = (rng.uniform(80, 350), rng.uniform(3000, 3900))
        other = sosfilt(
            butter(3, band, "bandpass", fs=RATE, output="sos").astype(np.float32), other
        )
    if rng.random() < 0.12:
        other = np.tanh(other / rng.uniform(1, 4))
    return other * np.float32(rms(track) / rms(other))


def _with_a_lull(talk, rng):
    """Nobody speaks for a while, often from the start."""
    start = rng.integers(len(talk.placed)) * (rng.random() < 0.7)
    span = talk.between_pauses(start, start + rng.exponential(600))
    return talk.without(range(len(talk.tracks)), *span)

"""The counter learns where speech and overlap begin and end, given the segmentation's opinion."""

import functools

import jax.numpy as jnp
import numpy as np
import optax
import soundfile
from scipy.ndimage import maximum_filter1d

from livedialog.diarization.networks import (
    BANDS,
    COUNTER,
    COUNTS,
    FEATURES,
    FRAME,
    RATE,
    SLOT,
    counter_inputs,
    opinion,
)
from livedialog.diarization.pretrained import load_pretrained
from recipes.diarizer.fitting import descend
from recipes.diarizer.practice import SEATS, TUNES, Place, colours, features_of, tune
from simulation.rooms import amplitude, coloured, convolved, reverberation, rms
from simulation.scenes import converse, some_of
from simulation.voices import Voice, real_voices, trimmed

FRAMES = 1000
BATCH, CROP = 24, 120


def _varied(voice, rng):
    """Read speech has long talkspurts, so some are cut to the length of a word or a phrase."""
    spurts = some_of(voice.spurts, min(len(voice.spurts), 5), rng)
    for spurt in list(spurts[: rng.integers(4)]):
        spurts.append(trimmed(spurt[: int(rng.uniform(25, 120)) * FRAME]))
    fastest = 1.45 if voice.child else 1.15  # a toddler's pitch
    return Voice(voice.name, spurts).at_speed(round(rng.uniform(0.88, fastest), 2))


@functools.cache
def _between_words(data):
    """Breaths, lips and rooms: what the fitting voices' files hold away from their speech."""
    found = []
    for voice in real_voices(data, "tune"):
        sound = soundfile.read(data / "voices" / f"{voice.name}.opus", dtype="float32")[0]
        frames = sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME)
        power = np.diff(frames).var(axis=1) + frames.var(axis=1)
        quiet = frames[maximum_filter1d(power, 25) < np.percentile(power, 99) / 300].ravel()
        if len(quiet) > RATE // 2 and rms(quiet) > 1e-5:
            found.append(quiet / rms(quiet))
    return found


def _disturbance(data, length, rng):
    """Such sounds, coming and going."""
    sound = np.zeros(length, np.float32)
    for quiet in some_of(_between_words(data), rng.integers(1, 8), rng):
        part = sound[rng.integers(length) :][: int(rng.uniform(0.1, 3) * RATE)]
        quiet = np.roll(quiet, rng.integers(len(quiet)))
        part += np.resize(quiet, len(part)) * amplitude(rng.uniform(-40, -12))
    return sound


def _playing(length, rng):
    """Music or a toy, for a moment or for long."""
    sound, source = np.zeros(length, np.float32), tune(int(rng.integers(TUNES)))
    part = sound[max(rng.integers(-length, length), 0) :][: int(rng.uniform(0.5, 20) * RATE)]
    part += np.roll(source, rng.integers(len(source)))[: len(part)]
    return sound


def _gated(sound, truth, rng):
    """As a call's noise gate leaves it: shut between talkspurts, or whenever it is quiet."""
    frames = sound.reshape(-1, FRAME)
    power = frames.var(axis=1)
    if rng.random() < 0.5:
        wanted = (truth > 0) | (rng.random(len(truth)) < 0.002)
        passed = maximum_filter1d(wanted, rng.integers(5, 120))
    else:
        passed = maximum_filter1d(
            power > power.max() * 10 ** rng.uniform(-4.5, -3), rng.integers(1, 12)
        )
    return (
        np.where(passed[:, None], frames, frames * rng.choice([0, 0.1])).astype(np.float32).ravel()
    )


def examples(data, scenes):
    """Inputs (scenes, slots, inputs), and how many speak (scenes, slots, SLOT)."""
    voices, models = real_voices(data, "tune"), load_pretrained(None, print)
    inputs = np.zeros((scenes, FRAMES // SLOT, COUNTER.inputs), np.float16)
    counts = np.zeros((scenes, FRAMES // SLOT, SLOT), np.int8)
    for index in range(scenes):
        rng = np.random.default_rng([10, index])
        cast = [_varied(voice, rng) for voice in some_of(voices, 2, rng)]
        talk = converse(cast, 12, rng, rng.uniform(0.1, 0.6), rng.uniform(0, 0.7), 60)
        # Sparse talk, and none at all: noise alone must not become speech.
        heard = [speaker for speaker in (0, 1) if rng.random() < 0.72]
        place, sound = Place(data, rng), np.zeros(talk.tracks.shape[1], np.float32)
        for speaker, seat in zip(heard, rng.permutation(SEATS), strict=False):
            gain_db = rng.normal(0, 3) - (speaker and rng.random() < 0.3) * rng.uniform(8, 22)
            track = coloured(talk.tracks[speaker], rng, 2) * amplitude(gain_db)
            sound += place.heard(track, seat)
        if rng.random() < (0.8, 0.35, 0.12)[len(heard)]:
            loudest_db = (6, 0, -6)[len(heard)]
            playing = _playing(len(sound), rng) * amplitude(loudest_db - rng.uniform(0, 15))
            sound += playing if rng.random() < 0.5 else place.heard(playing, 0)
        if rng.random() < 0.6:
            sound += place.heard(_disturbance(data, len(sound), rng), 0)
        if len(heard) == 2 and rng.random() < 0.2:  # someone in the background
            far = np.resize(np.concatenate(some_of(voices, 1, rng)[0].spurts), len(sound))
            sound += convolved(far, reverberation(0.5, rng)) * amplitude(rng.uniform(-42, -28))
        truth = sum((talk.truth >> speaker & 1 for speaker in heard), 0 * talk.truth)[-FRAMES:]
        sound = place.recorded(sound)[-FRAMES * FRAME :]
        if rng.random() < 0.3:
            sound = _gated(sound, truth, rng)
        features = features_of(sound)
        inputs[index] = counter_inputs(features, opinion(models(sound), len(features))[0])
        counts[index] = truth.reshape(-1, SLOT)
    return inputs, counts


def _loss(weights, inputs, counts):
    logits = COUNTER.forward(weights, inputs, jnp).reshape(*counts.shape, COUNTS)
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, counts).mean()
    return loss, jnp.array([loss, (logits.argmax(axis=-1) != counts).mean()])


def fit(inputs, counts, steps):
    """From the shipped weights."""
    rng = np.random.default_rng(0)
    reach, slots = COUNTER.reach, np.arange(CROP + 2 * COUNTER.reach)
    opinion = np.arange(COUNTER.inputs) % (FEATURES + COUNTS) >= FEATURES

    def batch():
        scenes = rng.integers(len(inputs), size=(BATCH, 1))
        crop = rng.integers(inputs.shape[1] - len(slots), size=(BATCH, 1)) + slots
        values = inputs[scenes, crop].astype(np.float32)
        bands = values.reshape(BATCH, -1, FEATURES + COUNTS)[..., :BANDS]
        bands += colours(rng.normal(0, 0.15, (BATCH, 1, 5)))
        bands += rng.standard_normal(bands.shape, np.float32) * np.float32(0.15)
        values[:2, :, opinion] = 0  # the live light does not wait for the segmentation
        return values, counts[scenes, crop[:, reach:-reach]].astype(np.int32)

    return descend(_loss, COUNTER.weights, batch, steps, rate=0.005, decay=0.15)

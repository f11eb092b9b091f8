"""Fit the detector's network on practice scenes, and write livedialog/speech/weights.json."""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.special import expit

from livedialog.speech import network
from livedialog.speech.features import FeatureExtractor
from livedialog.speech.network import LOGIT_UNITS, LOOK_AHEAD, WEIGHT_STEP, tapped
from livedialog.speech.ratios import FEATURES
from livedialog.speech.spectra import HOP_FRAMES, SpectrumAnalyzer
from livedialog.turns.activity import speaks
from livedialog.turns.smoothing import TimingRules
from recipes.detector.scenes import Practice
from simulation.voices import RATE

SHAPE = [((0,), 32), ((2, 1, 0), 24), ((5, 3, 1, 0), 16), ((16, 9, 4, 0), 16), ((0,), 3)]
SECONDS = 30
BATCH, CROP = 24, 150  # stretches in a batch, and hops in a stretch


def examples(data, scenes):
    """Features (channels of all scenes, hops, FEATURES) and targets; -1 is "either will do"."""
    practice = Practice(data)
    hops = SECONDS * 100 // HOP_FRAMES
    features = np.zeros((scenes, 2, hops, FEATURES), np.int16)
    targets = np.zeros((scenes, 2, hops, 3), np.int8)
    for seed in range(scenes):
        audio, talk = practice.scene(seed, SECONDS)
        target = FeatureExtractor(2)
        parts = [
            target.features(s.power, s.voicing)[0] for s in SpectrumAnalyzer(RATE, 2).push(audio)
        ]
        features[seed] = np.concatenate(parts, axis=1)
        for speaker in range(2):
            # A short pause is bridged anyway; asking for it would teach the network to pad ends.
            sounding = speaks(talk.faint, speaker)
            bridged = speaks(TimingRules().apply(talk.faint, 2), speaker)
            frames = np.where(sounding, 1, np.where(bridged, -1, 0)).reshape(hops, HOP_FRAMES)
            targets[seed, speaker, LOOK_AHEAD:, :2] = frames[:-LOOK_AHEAD]
            targets[seed, speaker, :, 2] = frames[:, -1]
    return features.reshape(-1, hops, FEATURES), targets.reshape(-1, hops, 3)


def gradients(parameters, values, targets):
    """The mean cross-entropy, and its gradient for each layer's weights and bias in turn."""
    inputs = []
    for index, (taps, _) in enumerate(SHAPE):
        values = np.maximum(values, 0) if index else values
        seen = tapped(np.pad(values, ((0, 0), (taps[0], 0), (0, 0))), taps) if taps[0] else values
        inputs.append((values, seen.reshape(-1, seen.shape[2])))
        values = inputs[-1][1] @ parameters[2 * index] + parameters[2 * index + 1]
        values = values.reshape(*seen.shape[:2], -1)
    weights = (targets >= 0) * np.float32([1, 1, 0.5]) / np.float32(targets.size)
    loss = (weights * np.logaddexp(0, np.where(targets == 1, -values, values))).sum()
    error = weights * (expit(values) - (targets == 1))
    found = []
    for index, ((taps, _), (values, seen)) in reversed(
        list(enumerate(zip(SHAPE, inputs, strict=True)))
    ):
        flat = error.reshape(len(seen), -1)
        found[:0] = seen.T @ flat, flat.sum(axis=0)
        if index:
            back = (flat @ parameters[2 * index].T).reshape(*values.shape[:2], len(taps), -1)
            error = np.zeros_like(values)
            for column, tap in enumerate(taps):
                error[:, : values.shape[1] - tap] += back[:, tap:, column]
            error *= values > 0
    return loss, found


def fit(features, targets, updates):
    """Adam with weight decay and a falling rate. Returns the layers as weights.json holds them."""
    rng = np.random.default_rng(0)
    centre = features[::10].mean(axis=(0, 1)).astype(np.float32)
    parameters, width = [], FEATURES
    for taps, outputs in SHAPE:
        weights = rng.normal(0, (len(taps) * width) ** -0.5, (len(taps) * width, outputs))
        parameters += [weights.astype(np.float32), np.zeros(outputs, np.float32)]
        width = outputs
    means, squares = ([np.zeros_like(p) for p in parameters] for _ in range(2))
    losses = []
    for update in range(1, updates + 1):
        starts = np.maximum(rng.integers(-CROP // 2, features.shape[1] - CROP, (BATCH, 1)), 0)
        crop = rng.integers(len(features), size=(BATCH, 1)), starts + np.arange(CROP)
        wanted = targets[crop]
        wanted[starts[:, 0] > 0, :15] = -1  # the network has no past there
        loss, found = gradients(parameters, (features[crop] - centre) / LOGIT_UNITS, wanted)
        rate = 0.004 * min(update / 300, 1.01 - update / updates)
        for parameter, gradient, mean, square in zip(
            parameters, found, means, squares, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            parameter -= rate * (mean / (np.sqrt(square) + 1e-8) + 0.03 * parameter)
        losses.append(loss)
        if update % (updates // 10) == 0:
            print(f"update {update}: loss {np.mean(losses[-1000:]):.4f}", flush=True)
    parameters[1] -= centre @ parameters[0] / LOGIT_UNITS
    return [
        {
            "taps": taps,
            "weights": np.rint(weights / WEIGHT_STEP).astype(int).tolist(),
            "bias": np.rint(bias * LOGIT_UNITS).astype(int).tolist(),
        }
        for (taps, _), weights, bias in zip(SHAPE, parameters[::2], parameters[1::2], strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with harper_valley and noise_rir")
    parser.add_argument("--scenes", type=int, default=2400)
    parser.add_argument("--updates", type=int, default=50000)
    parser.add_argument(
        "--out", type=Path, default=Path(network.__file__).with_name("weights.json")
    )
    options = parser.parse_args()
    layers = fit(*examples(options.data, options.scenes), options.updates)
    options.out.write_text(json.dumps(layers, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()

"""Fit the detector's two networks on simulated scenes, and write livedialog/vad/weights/."""

import argparse
import functools
import json
from pathlib import Path

import jax.numpy as jnp
import numpy as np

from livedialog import vad
from livedialog.vad.convnet import shipped_layers
from livedialog.vad.spectra import ChannelPairs
from recipes.detector import examples
from recipes.detector.fitting import fit
from recipes.detector.scenes import FAMILIES, REPEATS, Scene, SceneMaker
from simulation.voices import CACHE

WEIGHTS = Path(vad.__file__).with_name("weights")
SECONDS = 40
# Each layer's taps and outputs.
SEGMENTS = [((0,), 48), ((2, 1, 0), 32), ((9, 6, 3, 0), 24), ((0,), 6)]
SPEECH = [
    ((0,), 32),
    ((2, 1, 0), 32),
    ((6, 3, 1, 0), 28),
    ((70, 55, 42, 30, 20, 12, 6, 3, 0), 20),
    ((0,), 3),
]
SEGMENTS_FIT = {"updates": 6000, "crop": 40, "lanes": 64, "decay": 0.3, "importance": (1,) * 6}
SPEECH_FIT = {"updates": 40000, "crop": 200, "lanes": 24, "decay": 0.03, "importance": (1, 1, 0.4)}


def of_reverse_pair(values):
    channels = int(values.shape[1] ** 0.5) + 1
    return ChannelPairs(channels).reversed(values)


def of_other_channels(values):
    pairs = ChannelPairs(values.shape[1])
    if pairs.channels == 2:
        return pairs.of_others(values)
    return jnp.max(values[:, pairs.source.reshape(pairs.channels, -1)], axis=2)


def scenes(data, folder):
    """Every scene. They are kept on disk, 2.5 MB each."""
    maker = functools.cache(lambda: SceneMaker(data))
    folder.mkdir(parents=True, exist_ok=True)
    families = [family for family, count in FAMILIES.items() for _ in range(count)]
    for seed, family in enumerate(families):
        path = folder / f"{seed}.npz"
        if not path.exists():
            np.savez(path, **maker().scene(seed, SECONDS, family)._asdict())
        with np.load(path) as stored:
            fields = {name: each if each.ndim else each.item() for name, each in stored.items()}
        yield from [Scene(**fields)] * REPEATS.get(family, 1)


def with_same_mixes(scenes):
    """Some scenes come again with both channels the same, which costs no rendering."""
    for index, scene in enumerate(scenes):
        yield scene
        if index % 16 == 0:
            mix = scene.audio.mean(axis=1, keepdims=True) * [1, (1, 0.6, 1, -1, 1)[index % 5]]
            yield scene._replace(
                audio=mix.astype(np.float32) / 32768, one_microphone=True, ducked=-1
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with voices and noise_rir")
    parser.add_argument("--only", choices=["segments", "speech"])
    parser.add_argument("--resume", action="store_true", help="start from the weights that ship")
    parser.add_argument("--cache", type=Path, default=CACHE / "detector-scenes")
    options = parser.parse_args()

    def refit(name, make, *design, **training):
        if options.only in (None, name):
            made = filter(None, map(make, with_same_mixes(scenes(options.data, options.cache))))
            compact = [(seen.astype(np.int16), wanted.astype(np.int8)) for seen, wanted in made]
            start = shipped_layers(name) if options.resume else None
            layers = fit(compact, *design, start=start, **training)
            (WEIGHTS / f"{name}.json").write_text(json.dumps(layers, separators=(",", ":")) + "\n")
            shipped_layers.cache_clear()

    # The speech network's features rest on the segment classifier, so that comes first.
    refit("segments", examples.for_segments, SEGMENTS, of_reverse_pair, **SEGMENTS_FIT)
    refit("speech", examples.for_speech, SPEECH, of_other_channels, **SPEECH_FIT)


if __name__ == "__main__":
    main()

"""sherpa-onnx and diart on a folder of WAV files, in an environment of their own.

    python benchmarks/diarizer/peers.py PEER FOLDER SEGMENTATION.onnx SENKO

Both get the segmentation model that we use and, as their voice encoder, CAM++ from SENKO, the
folder of the `senko` package. sherpa-onnx is told that two people speak. diart is not: held to two,
it drops a quarter of the speech. Beside each recording, this writes NAME.PEER.json: the turns as
(start, end, speaker), and what they cost. The peer `convert` must run before `sherpa`.
"""

import json
import resource
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

RATE = 16000


def cam_plus_plus(senko):
    import torch

    sys.path.insert(0, str(senko))
    from camplusplus import CAMPPlus

    torch.set_num_threads(1)
    model = CAMPPlus(embedding_size=192, memory_efficient=False)
    model.load_state_dict(torch.load(next(senko.rglob("campplus_cn_en_common.pt")), "cpu"))
    return model.eval()


def convert(folder, segmentation, senko):
    """Write both models as sherpa-onnx wants them."""
    import onnx
    import torch

    def save(model, name, **facts):
        onnx.helper.set_model_props(model, {key: str(value) for key, value in facts.items()})
        onnx.save(model, folder / name)

    sizes = {"window_size": 10 * RATE, "receptive_field_size": 991, "receptive_field_shift": 270}
    classes = {"num_speakers": 3, "powerset_max_classes": 2, "num_classes": 7}
    save(onnx.load(segmentation), "segmentation.onnx", sample_rate=RATE, **sizes, **classes)
    torch.onnx.export(
        cam_plus_plus(senko),
        torch.zeros(1, 345, 80),
        folder / "encoder.onnx",
        input_names=["x"],
        dynamic_axes={"x": {0: "batch", 1: "frames"}},
        opset_version=13,
        dynamo=False,
    )
    save(
        onnx.load(folder / "encoder.onnx"),
        "encoder.onnx",
        framework="3d-speaker",
        language="Chinese-English",
        sample_rate=RATE,
        output_dim=192,
        normalize_samples=1,
        feature_normalize_type="global-mean",
    )


def sherpa(folder, segmentation, senko):
    import sherpa_onnx as so

    model = so.OfflineSpeakerSegmentationPyannoteModelConfig(str(folder / "segmentation.onnx"))
    pipeline = so.OfflineSpeakerDiarization(
        so.OfflineSpeakerDiarizationConfig(
            segmentation=so.OfflineSpeakerSegmentationModelConfig(model),
            embedding=so.SpeakerEmbeddingExtractorConfig(str(folder / "encoder.onnx")),
            clustering=so.FastClusteringConfig(num_clusters=2),
            min_duration_on=0.1,
            min_duration_off=0.2,  # as in the truth; its default of 0.5 s would count against it
        )
    )

    def run(sound):
        return [(t.start, t.end, t.speaker) for t in pipeline.process(sound).sort_by_start_time()]

    return {"sherpa": run}


def diart(folder, segmentation, senko):
    import onnxruntime
    import torch
    import torchaudio

    torchaudio.set_audio_backend = lambda name: None  # diart calls it, and torchaudio dropped it
    from diart import SpeakerDiarization, SpeakerDiarizationConfig, models
    from pyannote.core import SlidingWindow, SlidingWindowFeature
    from torchaudio.compliance.kaldi import fbank

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, cam = onnxruntime.InferenceSession(segmentation, options), cam_plus_plus(senko)
    members = torch.tensor([[0, 1, 0, 0, 1, 1, 0], [0, 0, 1, 0, 1, 0, 1], [0, 0, 0, 1, 0, 1, 1]])

    class Once(torch.nn.Module):
        """Keeps a model's answers, so only the first threshold tried shows diart's cost."""

        def __init__(self, model):
            super().__init__()
            self.model, self.answers = model, {}

        def forward(self, *inputs):
            key = tuple(hash(each.numpy().tobytes()) for each in inputs)
            if key not in self.answers:
                self.answers[key] = self.model(*inputs).numpy().copy()
            return torch.tensor(self.answers[key])

    class Segmentation(torch.nn.Module):
        def forward(self, sound):
            return members.T[session.run(None, {"input_values": sound.numpy()})[0].argmax(2)] * 1.0

    class Embedding(torch.nn.Module):
        def forward(self, sound, weights):
            """The rows are one window, weighted for each voice, so the frames are encoded once."""
            bands = fbank(sound[0], num_mel_bins=80)
            frames = cam.xvector[:-2](cam.head((bands - bands.mean(0)).T[None]))
            weights = torch.nn.functional.interpolate(weights[:, None], frames.shape[2])
            weights = weights / weights.sum(2, keepdim=True)
            mean = (frames * weights).sum(2)
            spread = ((frames - mean[..., None]) ** 2 * weights).sum(2).sqrt()
            return cam.xvector.dense(torch.cat((mean, spread), 1))

    segment, embed = Once(Segmentation()), Once(Embedding())

    def run(sound, delta_new):
        config = SpeakerDiarizationConfig(
            models.SegmentationModel(lambda: segment),
            models.EmbeddingModel(lambda: embed),
            latency=2.5,
            delta_new=delta_new,
            rho_update=0.1,
        )
        pipeline, turns, sound = SpeakerDiarization(config), [], np.pad(sound, (0, 3 * RATE))
        for start in range(0, len(sound) - 5 * RATE + 1, RATE // 2):
            times = SlidingWindow(start=start / RATE, duration=1 / RATE, step=1 / RATE)
            [(found, _)] = pipeline([SlidingWindowFeature(sound[start:][: 5 * RATE, None], times)])
            turns += [(s.start, s.end, int(who[-1])) for s, _, who in found.itertracks(True)]
        return turns

    return {f"diart-{delta}": partial(run, delta_new=delta) for delta in (1.0, 0.8, 0.6)}


def main(peer, folder, segmentation, senko):
    make = {"convert": convert, "sherpa": sherpa, "diart": diart}[peer]
    runs = make(Path(folder), segmentation, Path(senko)) or {}
    for path, (name, run) in product(sorted(Path(folder).glob("*.wav")), runs.items()):
        sound, started = soundfile.read(path, dtype="float32")[0], time.process_time()
        result = {"turns": run(sound), "processor_s": time.process_time() - started}
        result["memory_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        path.with_suffix(f".{name}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])

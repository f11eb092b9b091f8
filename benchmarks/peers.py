"""Other detectors at their defaults. Each takes (samples, 2) audio and returns unbridged flags."""

import functools
import importlib.metadata

import call_ai_metrics
import numpy as np
import onnxruntime
import webrtcvad
from sklearn.cluster import KMeans

from livedialog.frames import FRAMES_PER_SECOND, to_frames


def _frames(channel, rate):
    size = rate // FRAMES_PER_SECOND
    return channel[: len(channel) // size * size].reshape(-1, size)


def _each_channel(detect):
    return lambda audio, rate: [detect(np.ascontiguousarray(channel), rate) for channel in audio.T]


@functools.cache
def _silero_session():
    # Importing the package would need PyTorch; its ONNX file does not.
    package = importlib.metadata.distribution("silero-vad")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    path = package.locate_file("silero_vad/data/silero_vad.onnx")
    return onnxruntime.InferenceSession(str(path), options)


@_each_channel
def silero(channel, rate):
    """On at 0.5 and off under 0.35, as Silero's own helper has it, without its padding."""
    size, context = rate * 32 // 1000, rate * 4 // 1000
    padded = np.pad(channel, (context, -len(channel) % size))
    state, speaking, flags = np.zeros((2, 1, 128), np.float32), False, []
    for start in range(0, len(channel), size):
        inputs = {"input": padded[None, start : start + context + size], "state": state}
        probability, state = _silero_session().run(None, {**inputs, "sr": np.array(rate)})
        speaking = probability.item() >= (0.35 if speaking else 0.5)
        flags.append(speaking)
    middles = (np.arange(len(_frames(channel, rate))) + 0.5) * rate / FRAMES_PER_SECOND
    return np.array(flags)[(middles // size).astype(int)]


@_each_channel
def webrtc(channel, rate):
    vad = webrtcvad.Vad(3)
    frames = _frames((channel * 32767).astype(np.int16), rate)
    return np.array([vad.is_speech(frame.tobytes(), rate) for frame in frames])


@_each_channel
def two_means(channel, rate):
    """Cristani et al.: two clusters of frame energy (here in dB), over the whole file."""
    level = 10 * np.log10(_frames(channel, rate).var(axis=1, keepdims=True) + 1e-10)
    clusters = KMeans(2, n_init=1, random_state=0).fit(level)
    return clusters.labels_ == clusters.cluster_centers_.argmax()


def call_metrics(audio, rate):
    analyzer = call_ai_metrics.CallAnalyzer(bridge_gap_s=0.2)
    flags = np.zeros((2, len(_frames(audio[:, 0], rate))), bool)
    for part in analyzer.analyze(audio, sample_rate=rate, speakers=["0", "1"]).segments:
        flags[int(part.speaker), to_frames(part.start_s) : to_frames(part.end_s)] = True
    return flags


PEERS = {"Silero": silero, "call-ai-metrics": call_metrics, "WebRTC": webrtc, "2-means": two_means}

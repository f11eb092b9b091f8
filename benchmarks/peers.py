"""Other detectors at their defaults. Each takes (samples, channels) and returns unbridged flags."""

import functools
import importlib.metadata

import call_ai_metrics
import numpy as np
import onnxruntime
import webrtcvad
from scipy.ndimage import uniform_filter1d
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


def silero(audio, rate):
    """All channels in one batch; on at 0.5 and off under 0.35, as Silero's own helper has it."""
    size, context, channels = rate * 32 // 1000, rate * 4 // 1000, audio.shape[1]
    padded = np.pad(audio.T, ((0, 0), (context, -len(audio) % size)))
    inputs = {"state": np.zeros((2, channels, 128), np.float32), "sr": np.array(rate)}
    speaking, flags = [False] * channels, []
    for start in range(0, len(audio), size):
        inputs["input"] = padded[:, start : start + context + size]
        probabilities, inputs["state"] = _silero_session().run(None, inputs)
        latest = zip(probabilities[:, 0].tolist(), speaking, strict=True)
        speaking = [probability >= (0.35 if on else 0.5) for probability, on in latest]
        flags.append(speaking)
    middles = (np.arange(len(_frames(audio[:, 0], rate))) + 0.5) * rate / FRAMES_PER_SECOND
    return np.array(flags)[(middles // size).astype(int)].T


def level_gated(flags, audio, rate):
    """Keep a channel's speech only where, over 100 ms, no other channel is 3 dB louder."""
    power = uniform_filter1d([_frames(channel, rate).var(axis=1) for channel in audio.T], 10)
    return flags & (2 * power >= power.max(axis=0))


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
    flags = np.zeros((audio.shape[1], len(_frames(audio[:, 0], rate))), bool)
    names = [str(channel) for channel in range(len(flags))]
    for part in analyzer.analyze(audio, sample_rate=rate, speakers=names).segments:
        flags[int(part.speaker), to_frames(part.start_s) : to_frames(part.end_s)] = True
    return flags


NAMES = ["Silero", "Silero, 3 dB gate", "call-ai-metrics", "WebRTC", "2-means"]


def run_all(audio, rate):
    """Each peer's flags, in the order of NAMES."""
    plain = silero(audio, rate)
    others = (peer(audio, rate) for peer in (call_metrics, webrtc, two_means))
    return [plain, level_gated(plain, audio, rate), *others]

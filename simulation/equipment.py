"""What recorders and call software do to one channel: automatic gain, gates and ducking."""

import numpy as np

from simulation.rooms import amplitude, convolved
from simulation.voices import FRAME


def _followed(values, attack_s, release_s):
    """An envelope that rises and falls with these time constants."""
    rise, fall = 1 - np.exp(-0.01 / attack_s), 1 - np.exp(-0.01 / release_s)
    envelope, now = [], values[0]
    for value in values.tolist():
        now += (value - now) * (rise if value > now else fall)
        envelope.append(now)
    return np.array(envelope)


def _with_gains(channel, gains):
    """A gain for each frame, joined by straight lines."""
    steps = np.diff(gains, prepend=gains[0])[:, None] * np.linspace(-1, 0, FRAME, dtype=np.float32)
    return channel * (gains[:, None] + steps).astype(np.float32).ravel()


def automatic_gain(channel, most_db=20, attack_s=0.05, release_s=1.0, ratio=np.inf):
    """Lift what is quieter than the channel's loud speech, by `most_db` at most.

    With quick time constants and a finite ratio it is a compressor.
    """
    power = channel.reshape(-1, FRAME).var(axis=1) + 1e-14
    level = 20 * np.log10(_followed(np.sqrt(power), attack_s, release_s))
    gain_db = np.minimum((np.percentile(level, 95) - level) * (1 - 1 / ratio), most_db)
    return _with_gains(channel, amplitude(gain_db))


def compressed(channel):
    return automatic_gain(channel, most_db=15, attack_s=0.005, release_s=0.15, ratio=4)


def gated(channel, speaks, hold=20, lead=2, closed=0.0):
    """Pass only the frames in which its person speaks, `lead` before them and `hold` after."""
    opened = convolved(np.append(speaks, np.zeros(lead)), np.ones(lead + hold + 1))[lead:] > 0.5
    return channel * np.where(opened, 1, closed).astype(np.float32).repeat(FRAME)


def ducked(channel, other_speaks, depth_db=30, release_s=0.05):
    """Turn a microphone down while the far end speaks, as an echo canceller may."""
    return _with_gains(
        channel, amplitude(-depth_db * _followed(other_speaks * 1.0, 0.005, release_s))
    )

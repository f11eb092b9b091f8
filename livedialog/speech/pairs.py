"""The ordered pairs of channels: crosstalk goes from a source channel to a target channel."""

import numpy as np

from livedialog.speech.spectra import Array


class ChannelPairs:
    """Converts axis 1 of an array between channels and pairs. For two channels that is free."""

    def __init__(self, channels: int) -> None:
        pairs = [(i, j) for i in range(channels) for j in range(channels) if i != j]
        self.channels = channels
        self.target, self.source = np.array(pairs).T
        self.reverse = np.array([pairs.index((j, i)) for i, j in pairs])

    def __len__(self) -> int:
        return len(self.source)

    def at_target(self, values: Array) -> Array:
        return values if self.channels == 2 else values[:, self.target]

    def at_source(self, values: Array) -> Array:
        return values[:, ::-1] if self.channels == 2 else values[:, self.source]

    def at_either(self, values: Array) -> Array:
        """The greater of the values at each pair's two ends."""
        return np.maximum(self.at_source(values), self.at_target(values))

    def combined(self, how: np.ufunc, values: Array) -> Array:
        """From an entry a pair to an entry a target."""
        if self.channels == 2:
            return values
        grouped = values.reshape(len(values), self.channels, -1, *values.shape[2:])
        result: Array = how.reduce(grouped, axis=2)
        return result

    def of_others(self, values: Array) -> Array:
        """For each channel, the greatest value among the others."""
        return self.combined(np.maximum, self.at_source(values))

"""A sink that keeps everything, for those who want a session's results all at once."""

import numpy as np

from livedialog.engine.updates import Update
from livedialog.session.interface import Sink
from livedialog.session.snapshot import Snapshot
from livedialog.turns.activity import Activity


class Collector(Sink):
    def __init__(self) -> None:
        self.updates: list[Update] = []

    def push(self, update: Update, snapshot: Snapshot) -> None:
        self.updates.append(update)

    def activity(self) -> Activity:
        return np.concatenate([update.activity for update in self.updates])

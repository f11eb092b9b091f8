"""Silences and overlaps in Heldner and Edlund's classes.

A speaker keeps the floor until they are silent while another talks.

A   ####.....####.........###################
B   ................########.......###.......
        pause    gap      between  within
"""

from livedialog.turns.activity import MISSING, talkers
from livedialog.turns.events import Thresholds, TurnEvent


class FloorTracker:
    """Names each silence and overlap at the moment that it ends."""

    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        self._onsets: dict[int, int] = {}  # of those who talk now
        self._since = 0
        self._holder: int | None = None
        self._holder_replied = False

    def change(self, now: int, state: int, events: list[TurnEvent]) -> None:
        """The joint state becomes `state` at frame `now`."""
        before, since, holder = self._onsets, self._since, self._holder
        talking = {speaker: before.get(speaker, now) for speaker in talkers(state)}
        self._onsets, self._since = talking, now
        if holder is None or state == MISSING:
            self._holder = next(iter(talking)) if len(talking) == 1 else None
            self._holder_replied = False
            return

        heir = holder if holder in talking or not talking else min(talking, key=talking.__getitem__)
        self._holder = heir
        silence = 0 if before else now - since
        for speaker, onset in before.items():
            if speaker != holder and speaker not in talking:
                events.append(TurnEvent("overlap_within", onset, now, speaker, holder))
        if heir != holder and heir in before:
            events.append(TurnEvent("overlap_between", before[heir], now, heir, holder))
        elif heir != holder:
            events.append(TurnEvent("gap", now - silence, now, heir, holder))
        elif silence:
            events.append(TurnEvent("pause", since, now, holder))
        if silence >= self._thresholds.dead_air:
            events.append(TurnEvent("dead_air", since, now, holder))

        # LENA's pairs: speech that was counted as a reply cannot also invite one.
        if silence > self._thresholds.reply_within:
            self._holder_replied = False
        elif heir != holder:
            self._holder_replied = not self._holder_replied
            if self._holder_replied:
                events.append(TurnEvent("exchange", now, now, heir, holder))

    def silence_so_far(self, now: int) -> int:
        """The length of the silence in progress, if someone has spoken before it."""
        return 0 if self._onsets or self._holder is None else now - self._since

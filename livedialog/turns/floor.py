"""Silences and overlaps in Heldner and Edlund's classes.

A speaker keeps the floor until they are silent while another talks.

A   ####.....####.........###################
B   ................########.......###.......
        pause    gap      between  within
"""

from livedialog.turns.events import TurnEvent
from livedialog.turns.tracker import Onsets, Tracker


class FloorTracker(Tracker):
    """Names each silence and overlap at the moment that it ends."""

    holder: int | None = None
    since = 0  # the latest change
    _holder_replied = False

    def cut_off(self, now: int, before: Onsets, events: list[TurnEvent]) -> None:
        self.holder, self._holder_replied = None, False

    def change(self, now: int, before: Onsets, after: Onsets, events: list[TurnEvent]) -> None:
        since, self.since, holder = self.since, now, self.holder
        if holder is None:
            self.holder = next(iter(after)) if len(after) == 1 else None
            return

        heir = holder if holder in after or not after else min(after, key=after.__getitem__)
        self.holder = heir
        silence = 0 if before else now - since
        for speaker, onset in before.items():
            if speaker != holder and speaker not in after:
                events.append(TurnEvent("overlap_within", onset, now, speaker, holder))
        if heir != holder and heir in before:
            events.append(TurnEvent("overlap_between", before[heir], now, heir, holder))
        elif heir != holder:
            events.append(TurnEvent("gap", now - silence, now, heir, holder))
        elif silence:
            events.append(TurnEvent("pause", since, now, holder))
        if silence >= self.thresholds.dead_air:
            events.append(TurnEvent("dead_air", since, now, holder))

        # LENA's pairs: speech that was counted as a reply cannot also invite one.
        if silence > self.thresholds.reply_within:
            self._holder_replied = False
        elif heir != holder:
            self._holder_replied = not self._holder_replied
            if self._holder_replied:
                events.append(TurnEvent("exchange", now, now, heir, holder))

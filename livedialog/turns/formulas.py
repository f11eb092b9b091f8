"""How the measures follow from totals. Histograms hold frames; lengths come out in seconds."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import mul

import msgspec

from livedialog.findings import RINGBACK, Finding
from livedialog.frames import to_frames, to_seconds
from livedialog.turns.activity import EXCLUDED, SILENCE, talkers
from livedialog.turns.events import Kind
from livedialog.turns.tally import INTERRUPTIONS, Histogram, People, Totals

_SHORTEST_WAIT = to_frames(1)  # a shorter pause is a breath, and offers nobody a turn
_SHORTEST_FOR_RATES, _SHORTEST_FOR_TRENDS = to_frames(30), to_frames(60)
_BETWEEN_RINGS = to_frames(4)  # the longest usual silence, in which a call may be picked up
_FEWEST_LEVELS = 5  # seconds of speech

Statistic = Callable[[Histogram], float | None]


def count(lengths: Histogram) -> int:
    return sum(lengths.values())


def total(lengths: Histogram) -> float:
    return to_seconds(sum(map(mul, lengths, lengths.values())))


def mean(lengths: Histogram) -> float | None:
    return share(total(lengths), count(lengths))


def longest(lengths: Histogram) -> float | None:
    return to_seconds(max(lengths)) if lengths else None


def percentile(fraction: float) -> Statistic:
    """Exact, and interpolated between neighbours as NumPy and R do."""

    def statistic(lengths: Histogram) -> float | None:
        if not lengths:
            return None
        values = sorted(lengths)
        ranks = list(accumulate(map(lengths.__getitem__, values)))
        position = fraction * (ranks[-1] - 1)
        below = values[bisect_right(ranks, int(position))]
        above = values[min(bisect_right(ranks, int(position) + 1), len(values) - 1)]
        return to_seconds(below + (above - below) * (position % 1))

    return statistic


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def negative_share(offsets: Histogram) -> float | None:
    return share(sum(times for offset, times in offsets.items() if offset < 0), count(offsets))


class Sample(msgspec.Struct):
    """What a measure is taken of: some people's part in a span, toward some others or anyone."""

    totals: Totals
    people: People
    toward: People | None = None
    findings: Sequence[Finding] = ()

    @property
    def others(self) -> People:
        everyone = range(self.totals.tally.speakers)
        return self.toward or tuple(each for each in everyone if each not in self.people)

    def lengths(self, *kinds: Kind) -> Histogram:
        return self.totals.lengths(kinds, self.people, self.toward)

    def count(self, *kinds: Kind) -> int:
        return count(self.lengths(*kinds))

    def offsets(self) -> Histogram:
        """Of the floor transfers."""
        early = {-length: times for length, times in self.lengths("overlap_between").items()}
        return self.lengths("gap") | early

    def rate(self, amount: float, seconds: int) -> float | None:
        """For each so many seconds that were heard. Silence counts: it is part of what happened."""
        heard = self.totals.heard
        return amount * seconds / to_seconds(heard) if heard >= _SHORTEST_FOR_RATES else None

    def missing(self) -> float:
        """A line that was never heard shows too late to be labelled, so only a finding tells."""
        is_lost = any(f.is_total_loss and f.speaker in self.people for f in self.findings)
        return to_seconds(self.totals.duration if is_lost else self.totals.missing(self.people))

    def excluded(self) -> float:
        return to_seconds(self.totals.frames.get(EXCLUDED, 0))

    def silence(self) -> float:
        return to_seconds(self.totals.frames.get(SILENCE, 0))

    def overlap(self) -> float:
        states = self.totals.frames.items()
        return to_seconds(sum(n for state, n in states if state > 0 and len(talkers(state)) > 1))

    def of_known_time(self, seconds: float) -> float | None:
        known = sum(frames for state, frames in self.totals.frames.items() if state >= 0)
        return share(to_frames(seconds), known)

    def talk_share(self) -> float | None:
        """Of the time in which everybody is known, so that nobody gains by another's fault."""
        own = self.totals.talk(self.people, True)
        return share(own, own + self.totals.talk(self.others, True))

    def share_of(self, kinds: Sequence[Kind], others: Sequence[Kind]) -> float | None:
        return share(self.count(*kinds), self.count(*kinds, *others))

    def exchanges(self) -> int:
        """The conversational turns that these people took part in, on either side."""
        invited = self.totals.lengths(("exchange",), self.others, self.people)
        return self.count("exchange") + count(invited)

    def chances_to_wait(self) -> int:
        """The silences that they left for long enough, and those that they broke too soon."""
        enough, pauses = self.totals.tally.thresholds.wait_enough, self.lengths("pause").items()
        return self._waited() + sum(n for length, n in pauses if _SHORTEST_WAIT <= length < enough)

    def waited_share(self) -> float | None:
        return share(self._waited(), self.chances_to_wait())

    def _waited(self) -> int:
        enough = self.totals.tally.thresholds.wait_enough
        silences = self.lengths("pause"), self.totals.lengths(("gap",), self.others, self.people)
        return sum(n for each in silences for length, n in each.items() if length >= enough)

    def contested_trend(self) -> float | None:
        """By how many seconds a minute contested overlap rises over the span, on a fitted line."""
        totals, (start, end) = self.totals, self.totals.span
        if totals.heard < _SHORTEST_FOR_TRENDS:
            return None
        contested = to_frames(total(self.lengths(*INTERRUPTIONS)))
        still_open = sum(event.length * event.start for event in totals.open_events(INTERRUPTIONS))
        off_centre = totals.contested_moment + still_open - contested * (start + end) / 2
        return 12 * 60 * off_centre / (end - start) ** 2

    def level_change(self) -> float | None:
        summed, seconds = self.totals.levels[self.people[0]]
        first = self.totals.tally.first_levels[self.people[0]]
        return summed / seconds - sum(first) / len(first) if seconds >= _FEWEST_LEVELS else None

    def greeting(self) -> float | None:
        """From when the call was connected. Once another has opened it in good time, they reply."""
        if (own := min(self.lengths("greeting"), default=None)) is None:
            return None
        rang = {each.speaker: each.spans[-1][1] for each in self.findings if each.kind == RINGBACK}
        # Ringing on their own line excuses nothing, and neither does its echo on the other's.
        excused = rang and rang.keys().isdisjoint(self.people)
        ringing = max(rang.values()) + _BETWEEN_RINGS - self.totals.start if excused else 0
        connected = min(max(ringing, 0), own)
        first = min(self.totals.lengths(("greeting",), self.others, None), default=own)
        is_reply = first < own and first - connected <= self.totals.tally.thresholds.reply_within
        return None if is_reply else to_seconds(own - connected)

    def silence_now(self) -> float:
        return to_seconds(self.totals.tally.silence_so_far())

    def wait_now(self) -> float | None:
        """The silence in progress, while one of these people has the floor."""
        return self.silence_now() if self.totals.tally.floor.holder in self.people else None

    def monologue(self) -> float:
        # A short newcomer may yet prove a backchannel, so it does not end the monologue.
        tally, thresholds = self.totals.tally, self.totals.tally.thresholds
        turns = [event for event in tally.open_events() if event.kind == "turn"]
        latest = [turn for turn in turns if turn.length > thresholds.backchannel_max][-1:]
        going_on = tally.silence_so_far() <= thresholds.reply_within
        return to_seconds(sum(t.length for t in latest if t.speaker in self.people and going_on))

    def last_offset(self) -> float | None:
        offset = self.totals.tally.floor.last_offsets.get(self.people[0])
        return None if offset is None else to_seconds(offset)

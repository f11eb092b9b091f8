"""A meeting, and the casts that it could have: each speaker's role, as an index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from livedialog.arrays import Ints
from livedialog.errors import InputError
from livedialog.frames import to_seconds
from livedialog.models.checks import require
from livedialog.models.roles.features import MeetingFeatures, meeting_features
from livedialog.turns.periods import Periods, segment
from livedialog.turns.timings import Timings

MAX_CASTS = 720  # six different roles
FEWEST_TALK_S = 30


@dataclass(frozen=True, eq=False)
class Meeting:
    timings: Timings
    roles: tuple[str, ...] = ()  # of each speaker, where they are known
    phase: str = ""  # the kind of meeting, if kinds follow different scripts
    group: str = ""  # meetings of the same people, which stay within one fold

    def __post_init__(self) -> None:
        talk_s = to_seconds(self.periods.length[self.periods.state > 0].sum())
        if talk_s < FEWEST_TALK_S:
            raise InputError(
                f"{self.timings.name} holds {talk_s:.0f} s of talk; roles need at least "
                f"{FEWEST_TALK_S} s, and work best on a whole meeting"
            )

    @property
    def size(self) -> int:
        return len(self.timings.speakers)

    @property
    def length_s(self) -> float:
        return to_seconds(self.timings.frames)

    @cached_property
    def periods(self) -> Periods:
        return segment(self.timings.activity())

    @cached_property
    def features(self) -> MeetingFeatures:
        return meeting_features(self.timings.activity(), self.size)

    @cached_property
    def against_rest(self) -> list[Periods]:
        """For each speaker, the dialog between them and all the others as one."""
        return [segment(self.timings.against_rest(s).activity()) for s in range(self.size)]


@dataclass(frozen=True, eq=False)
class Casting:
    """The roles: whether every meeting has each, and whether several people may hold it."""

    roles: tuple[str, ...]
    required: tuple[bool, ...]
    shared: tuple[bool, ...]

    @classmethod
    def seen_in(cls, meetings: Sequence[Meeting]) -> "Casting":
        roles = tuple(sorted({role for meeting in meetings for role in meeting.roles}))
        counts = np.array([[meeting.roles.count(role) for role in roles] for meeting in meetings])
        required, shared = counts.min(axis=0) > 0, counts.max(axis=0) > 1
        return cls(roles, tuple(required.tolist()), tuple(shared.tolist()))

    @property
    def is_one_each(self) -> bool:
        return all(self.required) and not any(self.shared)

    def cast_of(self, meeting: Meeting) -> Ints:
        return np.array([self.roles.index(role) for role in meeting.roles])

    def index_of(self, meeting: Meeting) -> int:
        """Which of the casts the meeting truly has."""
        return int((self.casts(meeting.size) == self.cast_of(meeting)).all(axis=1).argmax())

    def casts(self, speakers: int) -> Ints:
        """Every allowed cast, a row each."""
        if speakers not in self._casts:
            self._casts[speakers] = self._enumerate(speakers)
        return self._casts[speakers]

    def check(self) -> None:
        sizes = {len(self.roles), len(self.required), len(self.shared)}
        require(len(sizes) == 1, "required and shared need an entry for each role")

    @cached_property
    def _casts(self) -> dict[int, Ints]:
        return {}

    def _enumerate(self, speakers: int) -> Ints:
        casts = list(islice(self._extend((), speakers), MAX_CASTS + 1))
        if not casts:
            raise InputError(
                f"the model's roles ({', '.join(self.roles)}) do not fit {speakers} speakers; "
                "pick speakers with --speakers or --channels, or train your own with --train"
            )
        if len(casts) > MAX_CASTS:
            raise InputError(
                f"{speakers} speakers can hold these roles in more than {MAX_CASTS} ways, which is "
                "the limit; use at most six roles, and fewer if people share one"
            )
        return np.array(casts)

    def _extend(self, cast: tuple[int, ...], speakers: int) -> Iterator[tuple[int, ...]]:
        vacant = [role for role in range(len(self.roles)) if role not in cast]
        free = speakers - len(cast)
        too_many = free > len(vacant) and not any(self.shared)
        if too_many or free < sum(self.required[role] for role in vacant):
            return
        if not free:
            yield cast
        for role, shared in enumerate(self.shared):
            if shared or role in vacant:
                yield from self._extend((*cast, role), speakers)

"""What a meeting's timing says about each person, each pair, and the order in which they present.

Nothing here depends on a speaker's name or channel.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np

from livedialog.arrays import Flags, Floats, Ints
from livedialog.errors import InputError
from livedialog.frames import FRAMES_PER_SECOND, spans_of, to_seconds
from livedialog.models.base import Parameters
from livedialog.turns.activity import Activity, speaks
from livedialog.turns.periods import Periods, segment
from livedialog.turns.timings import Timings

PERSON_FEATURES = 35
MEETING_FEATURES = 21
MAX_CASTS = 720  # six different roles
FEWEST_TALK_S = 30
_EDGE_SECONDS = (30, 60, 120, 240)
_EDGE_TALK_SECONDS = (10, 20, 40, 80, 160)
_GAP_EDGES_S = (0.015, 0.5, 1, 2, 5, np.inf)
_LEAD_SECONDS = (10, 20, 40)
_TALK_SECONDS = (20, 60, 120)


class MeetingFeatures(NamedTuple):
    person: Floats  # (speakers, features), less the meeting's mean
    together: Floats  # (speakers, speakers, 2): talk at the same stages, early and late
    landmarks: Floats  # (speakers, landmarks): when each one comes to the fore, in seconds
    meeting: Floats  # (features,): the shape of the whole


def meeting_features(activity: Activity, speakers: int) -> MeetingFeatures:
    spoken = np.flatnonzero(activity > 0)
    seconds = (spoken[-1] - spoken[0]) // FRAMES_PER_SECOND
    activity = activity[spoken[0] :][: seconds * FRAMES_PER_SECOND]
    talking = np.array([speaks(activity, speaker) for speaker in range(speakers)])
    talk = talking.reshape(speakers, seconds, -1).mean(axis=2)

    lead, strict_lead = _lead(talk, 1.5), _lead(talk, 4.0)
    main = _main_stretch(lead)
    debuts = [(lead >= np.minimum(s, lead.max(axis=1))[:, None]).argmax(1) for s in _LEAD_SECONDS]
    reached = [(talk.cumsum(axis=1) < total).sum(axis=1) for total in _TALK_SECONDS]
    middles = [main.mean(axis=1), _main_stretch(strict_lead).mean(axis=1)]
    strengths = np.log(np.column_stack((lead.max(axis=1), strict_lead.max(axis=1))) + 5)
    person = np.hstack(
        (
            _opening_shares(talk),
            _opening_shares(talk[:, ::-1]),
            strengths,
            _presentation(talking, main),
            _starts_after_silence(talking, spans_of(activity == 0)),
        )
    )
    early, late = np.split(_averaged(talk, 30), [seconds // 3], axis=1)
    spreads = [strengths[:, 0], np.log(debuts[1] + 30), np.log(reached[1] + 30)]
    return MeetingFeatures(
        person - person.mean(axis=0),
        np.stack((_correlation(early), _correlation(late)), axis=-1),
        np.column_stack((*middles, *debuts, *reached)),
        np.concatenate((_shape(talk), np.quantile(spreads, (0, 1 / 3, 2 / 3, 1), axis=1).ravel())),
    )


def _lead(talk: Floats, penalty: float) -> Floats:
    """At each second, the best score of a stretch that ends there: own talk, less the others'."""
    gain = talk - penalty * (talk.sum(axis=0) - talk) - 0.1
    total = np.pad(gain, ((0, 0), (1, 0))).cumsum(axis=1)
    return np.asarray(total - np.minimum.accumulate(total, axis=1)).round(6)


def _main_stretch(lead: Floats) -> Ints:
    """Each speaker's best stretch, as its first second and the second after its last."""
    ends = lead.argmax(axis=1)
    starts = [np.flatnonzero(row[: end + 1] == 0)[-1] for row, end in zip(lead, ends, strict=True)]
    return np.column_stack((starts, np.maximum(ends, np.add(starts, 1))))


def _opening_shares(talk: Floats) -> Floats:
    """Shares of the talk in the first minutes, and of the first seconds of talk."""
    so_far = talk.cumsum(axis=1) + 0.5
    ends = np.concatenate(
        (_EDGE_SECONDS, talk.sum(axis=0).cumsum().searchsorted(_EDGE_TALK_SECONDS))
    )
    parts = so_far[:, np.minimum(ends, talk.shape[1] - 1)]
    return np.asarray(np.sqrt(parts / parts.sum(axis=0)))


def _presentation(talking: Flags, main: Ints) -> Floats:
    """Of each main stretch: length, place, density, and the rates of own and others' spurts."""
    rows = []
    for speaker, (start, end) in enumerate(main * FRAMES_PER_SECOND):
        spurts = [len(spans_of(lane[start:end])) for lane in talking]
        length_s = (end - start) / FRAMES_PER_SECOND + 5
        rows.append(
            (
                np.log(length_s),
                (start + end) / 2 / talking.shape[1],
                (talking[speaker, start:end].sum() / FRAMES_PER_SECOND + 3) / length_s,
                np.log((spurts[speaker] + 1) / length_s),
                np.log((sum(spurts) - spurts[speaker] + 1) / (length_s + 15)),
            )
        )
    return np.array(rows)


def _starts_after_silence(talking: Flags, silences: Ints) -> Floats:
    """How often each one ends a silence, by its length and by whether they also spoke before it."""
    silences = silences[silences[:, 1] < talking.shape[1]]
    length_s = (silences[:, 1] - silences[:, 0]) / FRAMES_PER_SECOND
    counts = [
        [np.histogram(length_s[after & kind], _GAP_EDGES_S)[0] for kind in (~before, before)]
        for before, after in zip(
            talking[:, silences[:, 0] - 1], talking[:, silences[:, 1]], strict=True
        )
    ]
    return np.log1p(np.reshape(counts, (len(talking), -1)))


def _shape(talk: Floats) -> Floats:
    """Length, how far one voice dominates each fifth, and how silent each third is."""
    minutes = _averaged(talk, 60)
    dominance = minutes.max(axis=0) / (minutes.sum(axis=0) + 0.1)
    return np.array(
        [
            np.log(talk.shape[1]),
            *(fifth.mean() for fifth in np.array_split(dominance, 5)),
            *(third.mean() for third in np.array_split(talk.sum(axis=0) < 0.2, 3)),
        ]
    )


def _averaged(talk: Floats, width: int) -> Floats:
    padded = np.pad(talk, ((0, 0), (width // 2, width // 2 - 1)), mode="symmetric")
    return np.array([np.convolve(row, np.ones(width) / width, "valid") for row in padded])


def _correlation(curves: Floats) -> Floats:
    """Between different speakers; 0 for one who is silent throughout."""
    centred = curves - curves.mean(axis=1, keepdims=True)
    unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)
    return np.asarray(unit @ unit.T * (1 - np.eye(len(curves))))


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


class Casting(Parameters, frozen=True, eq=True):
    """The roles: whether every meeting has each, and whether several people may hold it."""

    roles: Annotated[tuple[str, ...], "roles"]
    required: Annotated[tuple[bool, ...], "roles"]
    shared: Annotated[tuple[bool, ...], "roles"]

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

    @cache  # noqa: B019 - a casting is small, and a run meets few
    def casts(self, speakers: int) -> Ints:
        """Every allowed cast, a row each."""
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

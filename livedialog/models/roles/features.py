"""What a meeting's timing says about each person, each pair, and the order in which they present.

Nothing here depends on a speaker's name or channel.
"""

from dataclasses import dataclass

import numpy as np

from livedialog.arrays import Flags, Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND, spans_of
from livedialog.turns.activity import Activity, speaks

PERSON_FEATURES = 35
MEETING_FEATURES = 21
_EDGE_SECONDS = (30, 60, 120, 240)
_EDGE_TALK_SECONDS = (10, 20, 40, 80, 160)
_GAP_EDGES_S = (0.015, 0.5, 1, 2, 5, np.inf)
_LEAD_SECONDS = (10, 20, 40)
_TALK_SECONDS = (20, 60, 120)


@dataclass(frozen=True)
class MeetingFeatures:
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

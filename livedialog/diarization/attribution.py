"""Which voices are the people's, whose each is, and how far the talk shares may be off."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.diarization.clustering import Grouping, Stretches, accounts, posteriors, unit
from livedialog.diarization.pieces import MOST_PEOPLE, NOBODY, Counts, Pieces
from livedialog.findings import SURE, Aspect, Finding
from livedialog.frames import FRAMES_PER_SECOND, spans_of, to_seconds
from livedialog.turns.activity import EXCLUDED, Activity

OTHER = -2  # the speaker of a voice that is none of the people's
MIN_SPEECH = 10  # frames

ONE_MICROPHONE = Finding(
    "one_microphone",
    "One microphone loses much of the speech that overlaps",
    "measuring overlaps, backchannels and interruptions needs a microphone each",
    voids=(Aspect.OVERLAP,),
)
FIRST_SPEAKER = Finding(
    "first_speaker",
    "Whoever spoke first is taken to be {speaker}",
    "to be sure of the names, enrol the people, or give a file's --voice",
    speaker=0,
)
ONE_VOICE = Finding(
    "one_voice",
    "Only one voice was heard, so all speech is one person's",
    "if more people spoke, give a moment of each with --voice, or use a microphone each",
)
FEWER_VOICES = Finding("fewer_voices", "No voice was found for {speaker}", ONE_VOICE.advice)
OTHER_VOICE = Finding(
    "other_voice",
    "Somebody else spoke for {seconds:.0f} s, which is left out",
    "to count them, give their name too",
)
ALIKE = Finding(
    "voices_alike",
    "The voices cannot be told apart well enough, or there are fewer than were named",
    "check the labels and correct a few, give a moment of each with --voice, "
    "or use a microphone each",
    voids=(Aspect.SPEAKERS,),
)
NAMES_UNCLEAR = Finding(
    "names_unclear",
    "The moments given for the people do not match the voices, so who is who is not known",
    "name a moment in which each speaks alone",
    voids=(Aspect.SPEAKERS,),
)
_ALL = ONE_MICROPHONE, FIRST_SPEAKER, ONE_VOICE, FEWER_VOICES, ALIKE, NAMES_UNCLEAR
# What new labels put in question. The last three are found in folders of version 0.2.0.
KINDS = (*(each.kind for each in _ALL), "voices_late", "voices_in_noise", "third_voice")


@dataclass(frozen=True)
class Cast:
    """Who is expected to speak."""

    people: int = 0  # 0 if nobody has said
    child: int | None = None  # the speaker who is one
    most: int = MOST_PEOPLE  # that may be found, if nobody has said

    @property
    def places(self) -> int:
        return self.people or self.most


class Expectations(NamedTuple):
    unnamed: tuple[float, ...] = (0.5, 1, 0.15, 0.04)  # the prior odds of one to four people
    # The odds that a named person is silent: even for so many frames of talk, and never under this.
    silent_frames: int = 900
    silent: float = 0.1
    other: float = 0.25  # the odds of a voice that is nobody's
    usual_other: float = 0.08  # the share of the speech that such a voice has
    # Live, and on a whole recording: the probability, by the sound alone, from which named people
    # keep a split; and the runs of the clustering, each from another seed.
    worth_keeping: tuple[float, float] = (0.04, 0.015)
    runs: tuple[int, int] = (2, 8)
    child_youth: float = 0.5
    least_person: int = 400  # frames: with less, a third voice that nobody named is no person
    known_votes: float = 10  # what a known frame counts in naming, against one that was given
    background_db: float = 28  # speech this far below the people's is not theirs
    # The standard error of a talk share has a floor, and parts that grow as speech gets scarce and
    # as more of it is expected to be misplaced.
    errors: tuple[float, float, float] = (0.012, 0.17, 0.7)
    widest: float = 0.2  # half the width of an interval that is still of use


EXPECTED = Expectations()


@dataclass(eq=False)
class Voices:
    """The likeliest account of who speaks."""

    vectors: Floats  # (voices, dimensions)
    speakers: Ints  # whose each voice is, or OTHER
    chances: Floats  # of all accounts, this one included
    shifts: Floats  # by how much each of them would move a talk share

    def attribute(self, pieces: Pieces) -> Floats:
        """Give each piece its speaker and confidence. Return its probability of each voice."""
        found = posteriors(pieces, self.vectors)
        pieces["speaker"] = self.speakers[found.argmax(axis=1)]
        pieces["confidence"] = found.max(axis=1)
        return found

    def share_error(self, pieces: Pieces, bias: float = 0) -> float:
        """Half the width of the 90% interval of a talk share that is known to be off by `bias`."""
        from scipy.special import ndtr

        frames = max(pieces["frames"].sum(), 1)
        misplaced = pieces["frames"] @ (1 - pieces["confidence"]) / frames
        parts = (1, to_seconds(frames) ** -0.5, misplaced)
        spread = np.linalg.norm(np.multiply(EXPECTED.errors, parts))
        widths, shifts = np.arange(0, 1, 0.005)[:, None], self.shifts + bias
        inside = ndtr((widths - shifts) / spread) - ndtr((-widths - shifts) / spread)
        return round(float(widths[inside @ self.chances >= 0.9].min(initial=1)), 3)

    def findings(self, cast: Cast, error: float, other: int, is_named: bool) -> list[Finding]:
        """`error` is that of the talk shares, and `other` the frames of other people's speech."""
        found = [replace(ONE_MICROPHONE, share_error=error)]
        absent = sorted({*range(cast.people)} - {*self.speakers.tolist()})
        if error > EXPECTED.widest:
            found.append(ALIKE)
        elif len(self.speakers) == 1:
            found.append(ONE_VOICE)
        else:
            found += [replace(FEWER_VOICES, speaker=speaker) for speaker in absent]
        if to_seconds(other) >= 1:
            text = OTHER_VOICE.text.format(seconds=to_seconds(other))
            found.append(replace(OTHER_VOICE, text=text))
        if not is_named and (self.speakers != OTHER).sum() - (cast.child is not None) > 1:
            found.append(FIRST_SPEAKER)
        return found

    def stretches(self, pieces: Pieces) -> list[list[float]]:
        """Rows of start_s, end_s and confidence: one person's speech, all sure or all unsure."""
        pieces = pieces[pieces["speaker"] != OTHER]
        starts, frames, confidence = pieces["start"], pieces["frames"], pieces["confidence"]
        kinds = 2 * pieces["speaker"] + (confidence < SURE)
        paused = starts - np.r_[0, starts + frames][:-1] > 50
        firsts = np.flatnonzero(paused | (np.diff(kinds, prepend=-1) != 0))
        spans = np.c_[starts[firsts], np.maximum.reduceat(starts + frames, firsts)]
        means = np.add.reduceat(confidence * frames, firsts) / np.add.reduceat(frames, firsts)
        table = np.c_[spans / FRAMES_PER_SECOND, means * (1 - self.chances @ self.shifts)]
        rows: list[list[float]] = table[np.diff(spans)[:, 0] >= MIN_SPEECH].round(2).tolist()
        return rows


def find_voices(pieces: Pieces, cast: Cast, is_all: bool) -> Voices:
    """Speakers keep what is `known` of them and, where they can, the pieces given to them.

    Named people get their best split even in doubt, the sooner if this `is_all` of the talk.
    """
    stretches, runs = Stretches(pieces), EXPECTED.runs[is_all]
    found = [each for seed in range(runs) for each in accounts(stretches, seed)]
    groupings, by_sound = [each[0] for each in found], np.array([each[1] for each in found]) / runs
    people = [_people(grouping, cast) for grouping in groupings]
    chances = by_sound * [_prior(*each, cast) for each in zip(groupings, people, strict=True)]
    chances /= chances.sum()
    counts = np.array([len(grouping) for grouping in groupings])
    kept = np.bincount(counts, by_sound)[: cast.people + 1] >= EXPECTED.worth_keeping[is_all]
    count = np.flatnonzero(kept).max(initial=np.bincount(counts, chances).argmax())
    shares = np.array([_shares(*each) for each in zip(groupings, people, strict=True)])
    shifts = abs(shares[:, None] - shares).max(axis=2)
    # Of the accounts with so many voices, the one that is nearest to the others.
    best = np.where(counts == count, shifts @ (chances * (counts == count)), np.inf).argmin()
    speakers = _speakers(groupings[best], people[best], cast)
    return Voices(unit(groupings[best].sums), speakers, chances, shifts[best])


def _prior(grouping: Grouping, people: Ints, cast: Cast) -> float:
    """The more that strangers would have said, the likelier it is that they would be named."""
    others = np.delete(grouping.frames, people) / grouping.frames.sum()
    odds = np.prod(EXPECTED.other * (1 + others / EXPECTED.usual_other) ** -2)
    if cast.people:
        silent = np.clip(EXPECTED.silent_frames / grouping.frames.sum(), EXPECTED.silent, 1)
        return float(odds * silent ** (cast.people - len(people)))
    return float(odds * EXPECTED.unnamed[len(people) - 1])


def _votes(grouping: Grouping, field: str) -> Floats:
    """(groups, speakers): the frames of each group that `field` gives to each speaker."""
    pieces = grouping.stretches.pieces
    theirs = (pieces[field][:, None] == np.arange(MOST_PEOPLE)) * pieces["frames"][:, None]
    votes: Floats = (grouping.members > 0) @ grouping.stretches.total(theirs)
    return votes


def _people(grouping: Grouping, cast: Cast) -> Ints:
    """The groups that are people of the cast: those who are known, or say the most."""
    known = _votes(grouping, "known").any(axis=1)
    ranked = np.lexsort((-grouping.frames, ~known))[: cast.places]
    enough = grouping.frames[ranked] >= EXPECTED.least_person
    people: Ints = ranked[enough | (np.arange(len(ranked)) < max(cast.people, 2))]
    return people


def _shares(grouping: Grouping, people: Ints) -> Floats:
    """The talk shares, greatest first. What was said before the session is no part of them."""
    stretches = grouping.stretches
    talk = grouping.members[people] @ (stretches.pieces["start"][stretches.firsts] >= 0)
    return np.pad(np.sort(talk)[::-1] / max(talk.sum(), 1), (0, MOST_PEOPLE - len(talk)))


def _speakers(grouping: Grouping, people: Ints, cast: Cast) -> Ints:
    """Each group's speaker. With nothing else to go by, they come in the order of first speech."""
    from scipy.optimize import linear_sum_assignment

    places = cast.places
    opened = (np.cumsum(grouping.members, axis=1) >= 2 * MIN_SPEECH).argmax(axis=1)[people]
    later = opened.argsort().argsort()[:, None]
    known, given = (_votes(grouping, field)[people, :places] for field in ("known", "speaker"))
    fit = EXPECTED.known_votes * known + given - 1e-3 * (later - np.arange(places)) ** 2
    if cast.child is not None:
        youth = grouping.youth[people] - EXPECTED.child_youth
        # A person's word outweighs the sound of a voice, and that outweighs earlier guesses.
        fit[:, cast.child] += (1 if known.any() else 1e6) * youth
    speakers = np.full(len(grouping), OTHER)
    rows, columns = linear_sum_assignment(fit, maximize=True)
    speakers[people[rows]] = columns
    return speakers


def foreground_db(pieces: Pieces) -> float:
    """The peak that speech must reach to count. Whoever is known, or says much, always does."""
    if not len(pieces):
        return -np.inf
    loudest = pieces[["peak_db", "frames", "known"]][np.argsort(-pieces["peak_db"])]
    so_far = np.cumsum(loudest["frames"])
    much = max(so_far[-1] / 5, 800)
    loud, soft = loudest["peak_db"][so_far.searchsorted((so_far[-1] / 4, so_far[-1] - much))]
    known = loudest[loudest["known"] != NOBODY]
    theirs = known["peak_db"][np.unique(known["known"], return_index=True)[1]]
    return float(min(loud - EXPECTED.background_db, soft - 10, *(theirs - 15)))


def activity_of(counts: Counts, start: int, pieces: Pieces) -> Activity:
    """Of the frames from `start`. Two who speak at once are the two who spoke nearest in time."""
    activity = np.minimum(counts, 0).astype(np.int16)
    after_other = None  # the frame at which the last piece ended, if it was somebody else's
    for first, frames, speaker in pieces[["start", "frames", "speaker"]].tolist():
        end = first + frames
        if speaker == OTHER and after_other and first - after_other < 100:
            first = after_other
        state = EXCLUDED if speaker == OTHER else 1 << speaker
        activity[max(first - start, 0) : max(end - start, 0)] = state
        after_other = end if speaker == OTHER else None
    overlaps, speakers = spans_of(counts == 2), np.unique(pieces["speaker"])
    away = [_distances(overlaps + start, pieces[pieces["speaker"] == each]) for each in speakers]
    for (first, end), distances in zip(overlaps, np.transpose(away), strict=False):
        nearest = speakers[distances.argsort(kind="stable")[:2]].tolist()
        activity[first:end] = sum(1 << each for each in nearest if each != OTHER)
    return np.where(counts < 0, counts, activity)


def _distances(spans: Ints, pieces: Pieces) -> Floats:
    """The frames between each span and the nearest piece."""
    starts, ends = (
        np.r_[pieces["start"], np.inf],
        np.r_[-np.inf, pieces["start"] + pieces["frames"]],
    )
    following = starts.searchsorted(spans[:, 0])
    return np.asarray(np.minimum(starts[following] - spans[:, 1], spans[:, 0] - ends[following]))

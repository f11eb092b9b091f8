"""Who speaks when in a whole recording, judged with the voices of all of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from livedialog.arrays import Samples
from livedialog.diarization import attribution
from livedialog.diarization.attribution import MIN_SPEECH, OTHER, Cast, find_voices
from livedialog.diarization.clustering import TUNED, Stretches, unit
from livedialog.diarization.pieces import NO_PIECES, NOBODY, Heard, Listener, Pace, Pieces, enrolled
from livedialog.diarization.pretrained import Segmentation
from livedialog.findings import Finding
from livedialog.frames import spans_of
from livedialog.turns.activity import Activity
from livedialog.turns.smoothing import TimingRules

Span = tuple[int, int, int]  # a speaker, the first frame, and the frame after the last
Moment = tuple[int, int]  # a speaker, and a frame at which they start to speak alone
RECORDED = Pace(length=1000, hop=500, look_ahead=250)
_MOMENT = 100  # frames
MOMENT_REACH = 150  # frames: a moment that falls in a pause means the speech next to it
_AGREEMENT = 0.5  # of what is said to be a person's must be the voice that gets their name
_ROUNDS = 2


class Diarization(NamedTuple):
    activity: Activity
    speakers: int
    findings: list[Finding]
    stretches: list[list[float]]  # rows of start_s, end_s and confidence


def listen(
    blocks: Iterable[Samples],
    rate: int,
    segment: Segmentation,
    start: int = 0,
    progress: Callable[[int], None] = lambda frames: None,
) -> Heard:
    """The slow pass over blocks (samples, 1), the first of which is at the frame `start`."""
    listener, windows = Listener(rate, RECORDED, segment), []
    for window in chain(chain.from_iterable(map(listener.push, blocks)), listener.finish()):
        windows.append(window)
        progress(window.start)
    counts = np.concatenate([np.zeros(start, np.int8), *(each.counts for each in windows)])
    pieces = np.concatenate([NO_PIECES, *(each.pieces for each in windows)])
    pieces["start"] += start
    return Heard(0, counts, pieces, NO_PIECES, tuple(listener.signal.findings()))


def introduced(heard: Heard, moment: Moment, around: Heard) -> Heard:
    """With the voice at a moment that lies outside what was heard."""
    pieces = around.pieces.copy()
    _mark(pieces, "known", _stretches_at(pieces, [moment]))
    voice = pieces[pieces["known"] != NOBODY]
    return replace(heard, pieces=enrolled(heard.pieces, moment[0], voice))


def diarize(
    heard: Heard,
    cast: Cast,
    min_pause: int = 20,
    moments: Sequence[Moment] = (),
    rough: Sequence[Span] = (),
) -> Diarization:
    """The quick pass. With nothing to say who is who, the speakers come in order of first speech.

    `moments` shape the voices and name them. `rough` spans, such as a transcript's, only name them.

        heard = listen([samples], 16000, load_pretrained(None, print))
        activity = diarize(heard, Cast(people=2)).activity
    """
    pieces = heard.pieces.copy()
    _mark(pieces, "speaker", rough)
    _mark(pieces, "known", _stretches_at(pieces, moments))
    pieces = pieces[pieces["peak_db"] >= attribution.foreground_db(pieces)]
    said = np.where(pieces["known"] == NOBODY, pieces["speaker"], pieces["known"])
    findings, stretches = _attribute(pieces, replace(cast, child=None) if rough else cast)
    told = said != NOBODY
    agreed = ((said == pieces["speaker"]) - _AGREEMENT) * pieces["frames"]
    if (np.bincount(said[told], agreed[told]) < 0).any() and attribution.ALIKE not in findings:
        findings.append(attribution.NAMES_UNCLEAR)
    pieces = pieces[pieces["start"] >= 0]
    speakers = max(cast.people, int(pieces["speaker"].max(initial=1)) + 1)
    activity = attribution.activity_of(heard.counts, 0, pieces)
    activity = TimingRules(min_pause, MIN_SPEECH).apply(activity, speakers)
    return Diarization(activity, speakers, [*heard.findings, *findings], stretches)


def relabel(
    heard: Heard, cast: Cast, labels: Activity, known: Sequence[Span]
) -> tuple[list[Span], list[Finding]]:
    """The spans of `labels` that change speaker once the `known` ones shape the voices."""
    pieces = heard.pieces.copy()
    states = labels.take(pieces["start"] + pieces["frames"] // 2, mode="clip")
    for speaker in range(cast.people):
        pieces["speaker"][states == 1 << speaker] = speaker
    _mark(pieces, "known", known)
    pieces = pieces[pieces["speaker"] != NOBODY]
    before = pieces["speaker"].copy()
    findings, _ = _attribute(pieces, cast, trusted=True)
    moved = (pieces["speaker"] != before) & (pieces["speaker"] != OTHER)
    new = np.full(len(labels), NOBODY)
    for start, frames, speaker in pieces[moved][["start", "frames", "speaker"]].tolist():
        new[start : start + frames] = speaker
    for _, start, stop in known:
        new[start:stop] = NOBODY
    spans = [(n, a, b) for n in range(cast.people) for a, b in spans_of(new == n).tolist()]
    return spans, findings


def _attribute(
    pieces: Pieces, cast: Cast, trusted: bool = False
) -> tuple[list[Finding], list[list[float]]]:
    """Give each piece its speaker. Return the findings and the stretches.

    If what is known is `trusted`, any that sounds unlike its speaker is a voice of theirs too.
    """
    if not len(pieces):
        return [attribution.ONE_MICROPHONE], []
    voices, known = find_voices(pieces, cast, is_all=True), pieces["known"][:, None]
    is_named = max(known.max(), pieces["speaker"].max()) != NOBODY
    for _ in range(_ROUNDS):  # the voices are learnt again from the pieces, which are purer
        theirs = TUNED.known_weight * (known == voices.speakers)
        weights = np.where(known == NOBODY, voices.attribute(pieces), theirs)
        voices.vectors = unit(weights.T @ pieces["vector"])
    voices.attribute(pieces)
    odd = pieces[(pieces["known"] != NOBODY) & (pieces["known"] != pieces["speaker"])]
    if trusted and len(odd):
        owners = np.unique(odd["known"])
        vectors = unit((odd["known"] == owners[:, None]) @ odd["vector"])
        voices.vectors = np.r_[voices.vectors, vectors]
        voices.speakers = np.r_[voices.speakers, owners]
        voices.attribute(pieces)
    talk = pieces[pieces["start"] >= 0]
    other = talk["frames"] @ (talk["speaker"] == OTHER)
    return voices.findings(cast, voices.share_error(talk), other, is_named), voices.stretches(talk)


def _mark(pieces: Pieces, field: str, spans: Sequence[Span]) -> None:
    middles = pieces["start"] + pieces["frames"] // 2
    for speaker, start, stop in spans:
        pieces[field][slice(*middles.searchsorted((start, stop)))] = speaker


def _stretches_at(pieces: Pieces, moments: Sequence[Moment]) -> list[Span]:
    """For each moment, the stretch that has most of the second after it, or else the nearest."""
    if not (moments and len(pieces)):
        return []
    firsts, spans = Stretches(pieces).firsts, []
    starts = pieces["start"][firsts]
    ends = np.maximum.reduceat(pieces["start"] + pieces["frames"], firsts)
    for speaker, frame in moments:
        shared = np.minimum(ends, frame + _MOMENT) - np.maximum(starts, frame)
        if shared.max() > -MOMENT_REACH and starts[shared.argmax()] >= 0:
            spans.append((speaker, starts[shared.argmax()], ends[shared.argmax()]))
    return spans

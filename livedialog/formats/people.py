"""Tells the tiers that are people from notes, summary classes, sampling marks and words."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations
from urllib.parse import unquote

import numpy as np

from livedialog.arrays import Ints
from livedialog.formats.tiers import SPEECH_LABEL, Tier
from livedialog.frames import merge_spans

# Names are compared in lower case, with one space between words, and without numbers at the end.
_SAMPLING = re.compile(r"code( periodic| random)?|sampl(e|ed|es|ing)( \w+)?|on off|annotated")
_NOT_SPEECH = re.compile(
    r"(non|no) ?(speech|energy)|sil|silen(ce|t)s?|pauses?|gaps?|noises?|music|background|laughter"
    r"|applause|phases?|code \w+|codes|context|topics?"
    r"|tasks?|trials?|events?|activit(y|ies)|actions?|markers?|transitions?|ftos?"
    r"|(.* )?(notes?|comments?|remarks?|gestures?|gaze|translations?|gloss(es)?|nods?)( .*)?"
)
_OVERLAP = re.compile(r"overlap(s|ped|ping)?( speech)?|ovl|crosstalk|both|ol[nf]")
_ANYBODYS_SPEECH = re.compile(
    r"speech|vad|sad|voice activity|sounding|all( speech| speakers)?|any(one|body)?"
    r"|transcript(ion)?s?|text|utterances?|segments?|turns?|ipus?|words?|phone(me)?s?|syllables?"
)
_SMALLER_UNITS = re.compile(r"\b(words?|wor|tokens?|phone(me)?s?|syllables?)\b")
_LENA_SOUNDS = {"SIL", "NON", "NOF", "TVN", "TVF"}
_LENA_PEOPLE = {"CHN", "FAN", "MAN", "CXN"}
_ALIGNER_SUFFIX = re.compile(r" - (words|phones)$")
_SOUNDING = {"sounding", "sound", SPEECH_LABEL}
_FEWEST_TURNS = 6  # in a quarrel, somebody may well talk through fewer
_MOST_COMPARED = 40  # tiers


def is_reserved(name: str) -> bool:
    """Whether a tier of this name could be taken for something other than a person."""
    words = _words(name)
    patterns = (_SAMPLING, _NOT_SPEECH, _OVERLAP, _ANYBODYS_SPEECH)
    return name in _LENA_SOUNDS or any(pattern.fullmatch(words) for pattern in patterns)


def is_phases(tier: Tier) -> bool:
    return not tier.is_person and _words(tier.name) in ("phase", "phases")


def is_sampling(tier: Tier) -> bool:
    """Whether its name says that it marks the parts of a long recording that were annotated."""
    return bool(_SAMPLING.fullmatch(_words(tier.name)))


def is_overlap(tier: Tier) -> bool:
    return bool(_OVERLAP.fullmatch(_words(tier.name)))


def is_anybodys_speech(tier: Tier) -> bool:
    return bool(_ANYBODYS_SPEECH.fullmatch(_words(tier.name)))


def looks_like_words(text: str) -> bool:
    """Whether a label is something said, rather than a name: `well then`, but not `Ann de Wit`."""
    *before, last = text.split() or [""]
    return last.endswith(("?", "!", ",")) or (bool(before) and last.islower() and len(last) > 1)


def people_among(tiers: Sequence[Tier], wanted: Collection[str]) -> tuple[list[Tier], list[Tier]]:
    """The tiers that are people, and those left out on their timing alone, which users should hear.

    A tier that is `wanted` by name is always a person.
    """
    certain = {tier for tier in tiers if tier.is_person or unquote(tier.name) in wanted}
    # Praat's silence finder calls its tier "silences", and marks the speech in it.
    certain |= {tier for tier in tiers if tier.name == "silences" and _SOUNDING & {*tier.labels}}
    is_lena = len(_LENA_PEOPLE & {tier.name for tier in tiers}) > 1
    people = [
        tier
        for tier in tiers
        if tier in certain
        or not (
            tier.is_person is False
            or is_sampling(tier)
            or is_overlap(tier)
            or _NOT_SPEECH.fullmatch(_words(tier.name))
            or (is_lena and tier.name in _LENA_SOUNDS)
        )
    ]
    named = [t for t in people if t in certain or not is_anybodys_speech(t)]
    if any(tier.edges for tier in named):
        people = named
    if len(tiers) == 1:  # a person's own file, whatever its tier is called
        people = list(tiers)
    if len(people) > _MOST_COMPARED or (len(people) < 3 and not any(map(_has_text, people))):
        return people, []
    spans = {tier: tier.spans() for tier in people}
    covering = [tier for tier in people if tier not in certain and _covers_a_dialog(tier, spans)]
    kept: list[Tier] = []
    for tier in people:
        earlier = [] if tier in certain else [other for other in kept if _has_text(other)]
        repeats = _has_text(tier) and any(_same_speech(tier, other, spans) for other in earlier)
        if tier not in covering and not repeats:
            kept.append(tier)
    return kept, covering


def person_name(tier: Tier) -> str:
    """A forced aligner's `Ann - words` is Ann."""
    return unquote(_ALIGNER_SUFFIX.sub("", tier.name) if _has_text(tier) else tier.name)


def frames_shared(first: Ints, second: Ints) -> int:
    return _length(first) + _length(second) - _length(merge_spans(np.concatenate((first, second))))


def lies_inside(inner: Ints, outer: Ints) -> bool:
    return frames_shared(inner, outer) >= 0.95 * _length(inner) > 0


def _words(name: str) -> str:
    """Empty for a name that starts percent-encoded, as exports write a person's reserved one."""
    words = [] if name.startswith("%") else re.findall(r"[^\W_]+", name[:100].casefold())
    return " ".join(words).rstrip("0123456789 ")


def _has_text(tier: Tier) -> bool:
    return any(label not in ("", SPEECH_LABEL) for label in tier.labels)


def _length(spans: Ints) -> int:
    return int(np.diff(spans).sum())


def _covers_a_dialog(tier: Tier, spans: dict[Tier, Ints]) -> bool:
    """Nobody talks through all that two others say, while those two take turns."""
    outer = spans[tier]
    inside = [
        each for other, each in spans.items() if other is not tier and lies_inside(each, outer)
    ]
    return any(
        frames_shared(first, second) < 0.5 * min(_length(first), _length(second))
        and _length(first) + _length(second) >= 0.3 * _length(outer)
        and min(len(first), len(second)) >= 2
        and len(first) + len(second) >= _FEWEST_TURNS
        for first, second in combinations(inside, 2)
    )


def _same_speech(tier: Tier, other: Tier, spans: dict[Tier, Ints]) -> bool:
    """Whether two tiers transcribe one person, as phrases and their words do."""
    inner, outer = sorted((tier, other), key=lambda each: _length(spans[each]))
    small, large = spans[inner], spans[outer]
    shared = frames_shared(small, large)
    if not shared or shared < 0.9 * _length(small):
        return False
    if _SMALLER_UNITS.search(_words(inner.name)):
        return True
    # A listener's remarks lie inside the other's speech too, but fill little of it.
    start_together = len(np.intersect1d(small, large)) >= min(len(small), len(large))
    return shared >= 0.5 * _length(large) and (start_together or len(large) > 2)

"""What a tier's name and marks say: a person, nobody in particular, a sound, a note, or words.

It knows the field's codes: CHAT's (CHI, MOT), LENA's (CHN, FAN, OLN), those of the voice type
classifier (KCHI, FEM) and ACLEW's (FA1, EE1).
"""

import re
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Literal
from urllib.parse import unquote

import numpy as np

from livedialog.arrays import Ints
from livedialog.formats.tiers import SPEECH_LABEL, Tier
from livedialog.frames import merge_spans

# "sampling" marks the parts of a long recording that were annotated. "anybody" is speech, whoever's
# it is. "unsure" is a speaker whom nobody could name, and "other" is sounds, notes and codes.
Kind = Literal["person", "sampling", "overlap", "other", "anybody", "unsure"]
# Names are compared in lower case, with one space between words, and without numbers at the end.
_KINDS: dict[Kind, str] = {
    "sampling": r"code( periodic| random)?|sampl(e|ed|es|ing)( \w+)?|on off|annotated",
    "overlap": r"overlap(s|ped|ping)?( speech)?|ovl|crosstalk|both|oln",
    "other": r"(non|no) ?(speech|energy)|sil|silen(ce|t)s?|pauses?|gaps?|noises?|music|background"
    r"|laughter|applause|blank audio|phases?|code \w+|codes|context|topics?"
    r"|tasks?|trials?|events?|activit(y|ies)|actions?|markers?|transitions?|ftos?"
    r"|(.* )?(notes?|comments?|remarks?|gestures?|gaze|translations?|gloss(es)?|nods?)( .*)?",
    "anybody": r"speech|vad|sad|voice activity|sounding|all( speech| speakers)?|any(one|body)?|text"
    r"|transcript(ion)?s?|utterances?|segments?|turns?|ipus?|words?|phone(me)?s?|syllables?",
}
_SMALLER_UNITS = r"\b(words?|wor|tokens?|phone(me)?s?|syllables?)\b"
_UNSURE = (
    r"((speaker|spk) )?(unk|unknown|unidentified|unsure|unclear|unassigned|uu|none)"
    r"( (speaker|user|participant))?|null|undefined|n a"
)
_NO_NAME = r"(?!%).*(\?[)\]]*|(^|[ _])-1)|nan|NaN"  # Nan is somebody's grandmother
# LENA's far classes are faint guesses, which its own counts leave out too.
_LENA_SOUNDS = {"SIL", "NON", "NOF", "TVN", "TVF", "OLF", "FUZ", "CHF", "CXF", "FAF", "MAF"}
_LENA_PEOPLE = {"CHN", "FAN", "MAN", "CXN"}
_ELECTRONIC = r"EE\d"
_ROLES = {"child": "KCHI|CHN", "adult": r"FEM|MAL|[FM]AN|[FMU]A\d"}
_MUSIC = "♪♫♬¶🎵🎶"
_SOUNDS_ONLY = (
    rf"(?:[\[(（【{{<][^\[(（【{{<\])）】}}>]*[\])）】}}>]|\*[^*]*\*|[{_MUSIC}][^{_MUSIC}]*(?:[{_MUSIC}]|\Z)"
    r"|[\s.>-])*+|\s*(?:Music|MUSIC|Applause|Musik|Musique|Música)\s*"  # as Whisper has it, bare
)
_SPEECH_ALL_THE_SAME = (
    r"inaudible|unintelligible|indistinct|unclear|cross ?talk|speak|foreign|mumbl|\bpii\b|redact"
)
_SOUND = (
    r"(.* )?(music|applause|laugh\w*|sighs?|coughs?|noise|silence)( playing)?"
    r"|inaudible|unintelligible|cross ?talk|speak(s|ing) .*"
)
_SOUNDING = {"sounding", "sound", SPEECH_LABEL}
_FEWEST_TURNS = 6  # in a quarrel, somebody may well talk through fewer
_MOST_COMPARED = 40  # tiers


def kind_of(name: str) -> Kind:
    """What a tier of this name usually holds."""
    words = _words(name)
    if re.fullmatch(_NO_NAME, name) or (re.fullmatch(_UNSURE, words) and not name[-1].isdigit()):
        return "unsure"
    if re.fullmatch(_ELECTRONIC, name):
        return "other"
    return next((kind for kind, names in _KINDS.items() if re.fullmatch(names, words)), "person")


def is_reserved(name: str) -> bool:
    """Whether a tier of this name could be taken for something other than a person."""
    return kind_of(name) != "person" or name in _LENA_SOUNDS


def is_lena(names: Collection[str]) -> bool:
    return len((_LENA_PEOPLE | _LENA_SOUNDS) & {*names}) > 1 and bool(_LENA_PEOPLE & {*names})


def role_of(name: str) -> str:
    """What a code says of a person. In a file with KCHI, the key child, CHI is another child."""
    return next((role for role, code in _ROLES.items() if re.fullmatch(code, name.upper())), "")


def is_sound(text: str) -> bool:
    """Whether a transcript's text notes no speech: `[Music]`, but not `[inaudible]`."""
    is_note = text.strip(" .>-\n") and re.fullmatch(_SOUNDS_ONLY, text[:500])
    return bool(is_note) and not re.search(_SPEECH_ALL_THE_SAME, text.lower())


def names_a_sound(name: str) -> bool:
    return bool(re.fullmatch(_SOUND, _words(name)))


def is_phases(tier: Tier) -> bool:
    return not tier.is_person and _words(tier.name) in ("phase", "phases")


def looks_like_words(text: str) -> bool:
    """Whether a label is something said, rather than a name: `well then`, but not `Ann de Wit`."""
    *before, last = text.split() or [""]
    if kind_of(text) == "unsure" and len(before) < 2:
        return False
    return last.endswith(("?", "!", ",")) or (bool(before) and last.islower() and len(last) > 1)


def people_among(tiers: Sequence[Tier], wanted: Collection[str]) -> tuple[list[Tier], list[Tier]]:
    """The tiers that are people, and those left out on their timing alone, which users should hear.

    A tier that is `wanted` by name is always a person.
    """
    certain = {tier for tier in tiers if tier.is_person or unquote(tier.name) in wanted}
    # Praat's silence finder calls its tier "silences", and marks the speech in it.
    certain |= {tier for tier in tiers if tier.name == "silences" and _SOUNDING & {*tier.labels}}
    sounds = _LENA_SOUNDS if is_lena([tier.name for tier in tiers]) else ()
    kinds = {tier: "person" if tier in certain else kind_of(tier.name) for tier in tiers}
    people = [
        tier
        for tier in tiers
        if tier in certain or not (tier.is_person is False or tier.name in sounds)
        if kinds[tier] in ("person", "anybody", "unsure")
    ]
    # Where too few others speak, "speech" or "Unknown" is a person after all.
    for kind, fewest in (("anybody", 1), ("unsure", 2)):
        others = [tier for tier in people if kinds[tier] != kind]
        people = others if sum(bool(tier.edges) for tier in others) >= fewest else people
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
    return unquote(re.sub(" - (words|phones)$", "", tier.name) if _has_text(tier) else tier.name)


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
    if re.search(_SMALLER_UNITS, _words(inner.name)):
        return True
    # A listener's remarks lie inside the other's speech too, but fill little of it.
    start_together = len(np.intersect1d(small, large)) >= min(len(small), len(large))
    return shared >= 0.5 * _length(large) and (start_together or len(large) > 2)

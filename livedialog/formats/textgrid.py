"""Praat's TextGrid: an interval tier a speaker, labelled where they speak.

praatio writes the file. Its reader drops minus signs, fails on exponents and stops silently where
a file is cut off, so reading follows Praat's own rule instead: only free-standing numbers and
quoted texts are data, which makes the long and the short form the same.
"""

import re
from collections.abc import Iterator

import numpy as np

from livedialog.arrays import Ints
from livedialog.formats.tiers import (
    MISSING_LABEL,
    SPEECH_LABEL,
    FormatError,
    Tier,
    build_timings,
    named_spans,
    parse_seconds,
)
from livedialog.frames import FRAMES_PER_SECOND, merge_spans, to_seconds
from livedialog.turns.timings import Timings

_TOKEN = re.compile(r'"([^"]*(?:""[^"]*)*)"|![^\n]*|\[[^\[\]\n]*\]|(?<![^\s=])([-+.\d][^\s!"]*)')
# What Praat's silence finder, forced aligners and transcribers write where nobody speaks.
_SILENCE = re.compile(
    r"[#_]?|[<\[({]?(silent|silence|sil|sp|pause|non-?speech)[>\])}]?|<p:?>|<eps>|\(\d*\.\d*\)"
    r"|[<\[({]noise[>\])}]",
    re.IGNORECASE,
)
_ALIGNER_SUFFIX = re.compile(r" - (words|phones)$")


class _Tokens:
    """The file's numbers and texts, in order."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = (match for match in _TOKEN.finditer(text) if match.lastindex)
        self._position = 0

    @property
    def line(self) -> int:
        return self._text.count("\n", 0, self._position) + 1

    def _next(self, group: int, wanted: str) -> str:
        match = next(self._tokens, None)
        if match is None:
            raise FormatError("the file ends too early; save it again from Praat")
        self._position = match.start()
        if match.lastindex != group:
            raise FormatError(f"{wanted} is due here; check the quotes and the sizes above")
        return match[group]

    def text(self) -> str:
        return self._next(1, "a text in quotes").replace('""', '"')

    def seconds(self) -> float:
        return parse_seconds(self._next(2, "a number"))

    def count(self) -> int:
        digits = self._next(2, "a size")
        if not digits.isdecimal() or len(digits) > 9:
            raise FormatError(f"{digits[:40]!r} is not a size; save the file again from Praat")
        return int(digits)

    def check_finished(self) -> None:
        if match := next(self._tokens, None):
            self._position = match.start()
            raise FormatError("there is more than the sizes above state; correct them")


def parse_textgrid(text: str, name: str) -> Timings:
    if not re.match(r'[^"]*"ooTextFile[^"]*"[^"]*"TextGrid"', text):
        raise FormatError('not a TextGrid in text form; in Praat, use "Save as text file"')
    data = _Tokens(text)
    try:
        _file_type, _object_class, _start = data.text(), data.text(), data.seconds()
        length = data.seconds()
        tiers = _one_tier_a_person(_interval_tiers(data))
        data.check_finished()
    except FormatError as error:
        raise FormatError(f"line {data.line}: {error}") from None
    if not tiers:
        raise FormatError("it has no interval tier; give a TextGrid with a tier for each person")
    return build_timings(name, tiers, length)


def _interval_tiers(data: _Tokens) -> Iterator[tuple[Tier, bool]]:
    """Each interval tier, and whether it holds a transcript."""
    for _ in range(data.count()):
        kind, name = data.text(), data.text().strip()
        if kind not in ("IntervalTier", "TextTier"):
            raise FormatError(f"{kind[:40]!r} is no kind of tier; check the sizes above")
        _start, _end, size = data.seconds(), data.seconds(), data.count()
        if kind == "TextTier":
            for _ in range(size):
                _time, _mark = data.seconds(), data.text()
            continue
        tier, is_transcript = Tier(name), False
        for _ in range(size):
            start, end, label = data.seconds(), data.seconds(), data.text().strip()
            if not _SILENCE.fullmatch(label):
                tier.add(start, end)
                is_transcript |= label not in (SPEECH_LABEL, MISSING_LABEL)
        yield tier, is_transcript


def _one_tier_a_person(tiers: Iterator[tuple[Tier, bool]]) -> list[Tier]:
    """Of tiers that transcribe the same speech (phrases, words, phones), keep the first."""
    kept: list[Tier] = []
    transcripts: list[Ints] = []
    for tier, is_transcript in tiers:
        if is_transcript:
            spans = tier.spans()
            if any(_same_speech(spans, other) for other in transcripts[-8:]):
                continue
            transcripts.append(spans)
            tier.name = _ALIGNER_SUFFIX.sub("", tier.name)
        kept.append(tier)
    return kept


def _same_speech(first: Ints, second: Ints) -> bool:
    """Two people never cover each other's speech and also start and stop together."""
    either = merge_spans(np.concatenate((first, second)))
    smaller, larger = sorted(int(np.diff(spans).sum()) for spans in (first, second))
    both = smaller + larger - int(np.diff(either).sum())
    shared_edges = len(np.intersect1d(first, second))
    enough_edges = shared_edges >= min(len(first), len(second)) > 0
    return enough_edges and both >= 0.9 * smaller and both >= 0.5 * larger


def write_textgrid(timings: Timings) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    length = to_seconds(max(timings.frames, 1))  # Praat has no grid of zero length
    tiers = [
        {
            "class": "IntervalTier",
            "name": name,
            "xmin": 0,
            "xmax": length,
            "entries": [
                (start, end, MISSING_LABEL if name == MISSING_LABEL else SPEECH_LABEL)
                for start, end in (spans / FRAMES_PER_SECOND).tolist()
            ],
        }
        for name, spans in named_spans(timings)
    ]
    grid = {"xmin": 0, "xmax": length, "tiers": tiers}
    text: str = getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True)
    return text

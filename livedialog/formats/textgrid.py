"""Praat's TextGrid: an interval tier a speaker, labelled where they speak.

praatio writes the file. Its reader drops minus signs, fails on exponents and stops silently where
a file is cut off, so reading follows Praat's own rule instead: only free-standing numbers and
quoted texts are data, which makes the long and the short form the same.
"""

import re
from collections.abc import Iterator
from typing import Any

from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.formats.annotations import exported_tiers
from livedialog.formats.people import is_phases
from livedialog.formats.tiers import MISSING, Annotation, Tier, parse_seconds
from livedialog.frames import to_seconds
from livedialog.turns.timings import Timings

_TOKEN = re.compile(r'"([^"]*(?:""[^"]*)*)"|![^\n]*|\[[^\[\]\n]*\]|(?<![^\s=])([-+.\d][^\s!"]*)')
# What Praat's silence finder, forced aligners and transcribers write where nobody speaks.
_SILENCE = re.compile(
    r"[#_]?|[<\[({]?(silent|silence|sil|sp|pause|non-?speech)[>\])}]?|<p:?>|<eps>|\(\d*\.\d*\)"
    r"|[<\[({](noise|music|applause)[>\])}]",
    re.IGNORECASE,
)
_NEGLIGIBLE_S = 0.1


class _Tokens:
    """The file's numbers and texts, in order."""

    def __init__(self, text: str) -> None:
        self._matches = (match for match in _TOKEN.finditer(text) if match.lastindex)
        self.position = 0

    def read(self, *kinds: type) -> Iterator[Any]:
        """A text for each `str`, a time for each `float`, and a size for each `int`."""
        for kind in kinds:
            if not (match := self.next()):
                raise InputError("the file ends too early; save it again from Praat")
            text, number = match.groups("")
            is_size = number.isdecimal() and len(number) < 10
            if bool(number) == (kind is str) or (kind is int and not is_size):
                wanted = {str: "a text in quotes", float: "a number", int: "a size"}[kind]
                raise InputError(f"{wanted} is due here; check the quotes and the sizes above")
            yield text.replace('""', '"').strip() if kind is str else kind(parse_seconds(number))

    def next(self) -> re.Match[str] | None:
        if match := next(self._matches, None):
            self.position = match.start()
        return match


def parse_textgrid(text: str, name: str) -> Annotation:
    """Time before the grid's start is missing; time before zero is left out."""
    if not re.match(r'[^"]*"ooTextFile[^"]*"[^"]*"TextGrid"', text):
        raise InputError('not a TextGrid in text form; in Praat, use "Save as text file"')
    tokens = _Tokens(text)
    try:
        _file_type, _object_class, start, length, count = tokens.read(str, str, float, float, int)
        found = list(_interval_tiers(tokens, count))
        if tokens.next():
            raise InputError("there is more than the sizes above state; correct them")
    except InputError as error:
        line = text.count("\n", 0, tokens.position) + 1
        raise InputError(f"line {line}: {error}") from None
    if not found:
        raise InputError("it has no interval tier; give a TextGrid with a tier for each person")
    annotation = Annotation(name, [tier for tier, _ in found], length)
    if 0 < start <= length:
        annotation.tiers.append(Tier(MISSING, [0, start]))
    if (early_s := max(seconds for _, seconds in found)) > _NEGLIGIBLE_S:
        told = f"Marks start up to {early_s:g} s before time zero, and that part is left out"
        annotation.findings.append(Finding("before_zero", told, 'in Praat, use "Shift times to"'))
    return annotation


def _interval_tiers(tokens: _Tokens, count: int) -> Iterator[tuple[Tier, float]]:
    """Each interval tier, and how long before zero its first mark starts."""
    for _ in range(count):
        kind, name, _start, _end, size = tokens.read(str, str, float, float, int)
        if kind == "TextTier":
            for _ in range(size):
                _time, _mark = tokens.read(float, str)
            continue
        if kind != "IntervalTier":
            raise InputError(f"{kind[:40]!r} is no kind of tier; check the sizes above")
        tier, early_s = Tier(name), 0.0
        are_phases = is_phases(tier)  # one of which may be called "pause"
        for _ in range(size):
            start, end, label = tokens.read(float, float, str)
            if label and (are_phases or not _SILENCE.fullmatch(label)):
                early_s = max(early_s, -start)
                if end > 0 or end < start:
                    tier.add(max(start, 0), end, label)
        yield tier, early_s


def write_textgrid(timings: Timings) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    length = to_seconds(max(timings.frames, 1))  # Praat has no grid of zero length
    extent, tiers = {"xmin": 0, "xmax": length}, []
    for name, marks in exported_tiers(timings).items():
        entries = [(to_seconds(start), to_seconds(end), label) for start, end, label in marks]
        tiers.append({"class": "IntervalTier", "name": name, **extent, "entries": entries})
    grid = {**extent, "tiers": tiers}
    return str(getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True))

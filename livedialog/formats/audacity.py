"""Audacity's label files: start, end and text between tabs, where the text names the speaker.

Audacity saves all its label tracks as one list. So labels in square brackets hold the rest: the
speakers' order (`[speaker 1] Ann`), the recording's length (`[end]`) and `[missing]` spans.
"""

import re
from urllib.parse import unquote

from livedialog.formats.tiers import (
    MISSING_LABEL,
    FormatError,
    Tier,
    build_timings,
    escape_name,
    named_spans,
    parse_seconds,
)
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.text import folded
from livedialog.turns.timings import Timings

_END_LABEL = "[end]"
_DECLARATION = re.compile(r"\[speaker (\d{1,2})\] (.+)")
_NAME_AND_WORDS = re.compile(r"([^:]{1,40}):(?:\s.*)?")
_TIME = r' *"?[-+]?[.,]?\d[-+\d.,eE]*"? *'
_LABEL_LINE = re.compile(rf"^{_TIME}\t{_TIME}(\t|\r|$)", re.MULTILINE)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def looks_like_labels(opening: str) -> bool:
    """Whether a text file that starts like this holds labels; most .txt files do not."""
    return bool(_LABEL_LINE.search(opening))


def parse_audacity(text: str, name: str) -> Timings:
    regions: dict[str, Tier] = {}
    declared: dict[int, str] = {}
    length = 0.0
    for number, line in enumerate(text.split("\n"), 1):
        cells = [_unquoted(cell.strip()) for cell in line.split("\t")]
        # Titles and headers have no times; a backslash starts a label's frequency range.
        if cells[0] == "\\" or not any(re.match(_TIME, cell) for cell in cells[:2]):
            continue
        try:
            start, end, label = _label(cells)
            if label == _END_LABEL:
                length = end
            elif declaration := _DECLARATION.fullmatch(label):
                declared[int(declaration[1])] = declaration[2]
            elif start != end:
                regions.setdefault(label, Tier(label)).add(start, end)
        except FormatError as error:
            raise FormatError(f"line {number}: {error}") from None
    missing = regions.pop(MISSING_LABEL, Tier(MISSING_LABEL))
    if not regions and not declared:
        raise FormatError("it has no region labels; label each stretch of speech with its speaker")
    speakers = _speakers(regions, [declared[place] for place in sorted(declared)], name)
    return build_timings(name, [*speakers, missing], length)


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell


def _label(cells: list[str]) -> tuple[float, float, str]:
    if len(cells) < 2:
        raise FormatError("a label needs a start, an end and a text, with tabs between them")
    label = re.sub(r"\s", " ", cells[2]) if len(cells) > 2 else ""
    return parse_seconds(cells[0]), parse_seconds(cells[1]), label


def _folded(name: str) -> str:
    """Names are typed anew in each label, so Ann, ann and Ann. are one person."""
    return folded(name) or name


def _speakers(regions: dict[str, Tier], declared: list[str], file_name: str) -> list[Tier]:
    tiers = {name: Tier(name) for name in declared}
    spellings = {_folded(unquote(name)): name for name in declared}
    for label in sorted(regions):
        speaker = label
        if label not in declared:
            prefix = _NAME_AND_WORDS.fullmatch(label)
            typed = prefix[1].strip() if prefix and _folded(label) not in spellings else label
            speaker = spellings.setdefault(_folded(typed), typed)
        tiers.setdefault(speaker, Tier(speaker)).edges += regions[label].edges
    count = sum(len(tier.edges) // 2 for tier in tiers.values())
    # Texts that hardly repeat are words or numbers, not names: the file is one person's.
    if not declared and (list(tiers) == [""] or len(tiers) > max(4, count // 2)):
        return [
            Tier(escape_name(file_name), [edge for tier in tiers.values() for edge in tier.edges])
        ]
    if "" in tiers:
        raise FormatError(f"the label at {tiers[''].edges[0]:g} s is empty; write who speaks in it")
    return list(tiers.values())


def write_audacity(timings: Timings) -> str:
    labels = [
        (0.0, 0.0, f"[speaker {place}] {escape_name(name)}")
        for place, name in enumerate(timings.speakers, 1)
    ]
    labels += sorted(
        (start, end, name)
        for name, spans in named_spans(timings)
        for start, end in (spans / FRAMES_PER_SECOND).tolist()
    )
    labels.append((to_seconds(timings.frames), to_seconds(timings.frames), _END_LABEL))
    return "".join(f"{start:.6f}\t{end:.6f}\t{label}\n" for start, end, label in labels)

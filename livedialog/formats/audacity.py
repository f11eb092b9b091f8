"""Audacity's label files: start, end and text between tabs, where the text names the speaker.

Audacity saves all its label tracks as one list. So labels in square brackets hold the rest: the
speakers' order (`[speaker 1] Ann`), the recording's length (`[end]`), and our own tiers.
"""

import re
from urllib.parse import unquote

from livedialog.errors import InputError
from livedialog.formats.annotations import our_marks, safe_name
from livedialog.formats.people import is_sound, looks_like_words
from livedialog.formats.text_files import ELAN_TEXT, located
from livedialog.formats.tiers import (
    OUR_TIERS,
    Annotation,
    Tier,
    Tiers,
    escape_name,
    parse_seconds,
    refuse_milliseconds,
)
from livedialog.frames import to_seconds
from livedialog.text import folded
from livedialog.turns.timings import Timings

_END = "[end]"
_DECLARATION = re.compile(r"\[speaker (\d{1,2})\] (.+)")
_NAME_AND_WORDS = re.compile(r"([^:]{1,40}):(?:\s.*)?")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def parse_audacity(text: str, name: str, one_person: bool = False) -> Annotation:
    """`one_person` says that the other people have files of their own."""
    if "Begin Time - " in text[:1000]:
        raise InputError(f"this is {ELAN_TEXT}")
    regions, ours, declared, length = Tiers(), Tiers(), dict[int, str](), 0.0
    for number, line in enumerate(text.split("\n"), 1):
        cells = [_unquoted(cell.strip()) for cell in line.split("\t")]
        # Titles and headers have no times; a backslash starts a label's frequency range.
        if cells[0] == "\\" or not any(re.match(r'"?[-+]?[.,]?\d', cell) for cell in cells[:2]):
            continue
        with located(f"line {number}"):
            start, end, label = _label(cells)
            if label == _END:
                length = end
            elif declaration := _DECLARATION.fullmatch(label):
                declared[int(declaration[1])] = declaration[2]
            elif label.lower().startswith(OUR_TIERS):
                kind, bracket, rest = label.partition("]")
                ours[kind.lower() + bracket + rest].add(start, end)
            elif start != end and not is_sound(label.partition(": ")[2]):
                regions[label].add(start, end)
    if not regions and not declared:
        raise InputError("it has no region labels; label each stretch of speech with its speaker")
    edges = [edge for tier in regions.values() for edge in tier.edges]
    if not length:
        refuse_milliseconds(edges)
    speakers = _speakers(regions, [declared[place] for place in sorted(declared)])
    if not declared and _are_words(speakers, len(edges) // 2, one_person):
        speakers = [Tier(escape_name(name), edges, is_person=True)]
    for nameless in (tier for tier in speakers if not tier.name):
        raise InputError(f"the label at {nameless.edges[0]:g} s is empty; write who speaks in it")
    return Annotation(name, [*speakers, *ours.values()], length, is_export=bool(declared))


def _unquoted(cell: str) -> str:
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell)) else cell


def _label(cells: list[str]) -> tuple[float, float, str]:
    if len(cells) < 2:
        raise InputError("a label needs a start, an end and a text, with tabs between them")
    if any(cells[3:]):
        raise InputError(
            "Audacity labels have three columns, and this table has more; give the file that it "
            "was exported from, or add a header row with speaker, start and end"
        )
    return parse_seconds(cells[0]), parse_seconds(cells[1]), re.sub(r"\s", " ", "".join(cells[2:]))


def _speakers(regions: Tiers, declared: list[str]) -> list[Tier]:
    """Names are typed anew in each label, so Ann, ann and Ann. are one person."""
    tiers = Tiers({name: Tier(name, is_person=True) for name in declared})
    spellings = {folded(unquote(name)): name for name in declared}
    for label in sorted(regions):
        prefix = _NAME_AND_WORDS.fullmatch(label)
        typed = prefix[1].strip() if prefix and folded(label) not in spellings else label
        speaker = label if label in declared else spellings.setdefault(folded(typed), typed)
        tiers[speaker].edges += regions[label].edges
    return list(tiers.values())


def _are_words(tiers: list[Tier], labels: int, one_person: bool) -> bool:
    """Texts that hardly repeat are words or numbers, not names: the file is one person's."""
    is_said = len(tiers) == labels and any(looks_like_words(tier.name) for tier in tiers)
    most_names = 1 if one_person or is_said else 4
    return [tier.name for tier in tiers] == [""] or len(tiers) > max(most_names, labels // 2)


def write_audacity(timings: Timings) -> str:
    speakers = dict(zip(map(safe_name, timings.speakers), timings.spurts, strict=True))
    speech = [(start, end, name) for name in speakers for start, end in speakers[name].tolist()]
    labels = [(0, 0, f"[speaker {place}] {name}") for place, name in enumerate(speakers, 1)]
    labels += [*sorted(speech + our_marks(timings)), (timings.frames, timings.frames, _END)]
    return "".join(f"{to_seconds(a):.6f}\t{to_seconds(b):.6f}\t{text}\n" for a, b, text in labels)

"""Users' names and labels: compared as they mean them, and kept plain text wherever they go."""

import re
import shlex
import sys
import unicodedata
from collections.abc import Sequence

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text on one line, with no escape sequence that a terminal would obey."""
    return _CONTROLS.sub(lambda match: " " if match[0].isspace() else "?", text)


def spreadsheet_text(text: str) -> str:
    """A cell that a spreadsheet shows as text and never runs as a formula."""
    return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") else text


def unguarded(cell: str) -> str:
    """The text that `spreadsheet_text` was given."""
    return cell[1:] if cell[:1] == "'" and spreadsheet_text(cell[1:]) == cell else cell


def folded(text: str) -> str:
    """The same for texts that differ only in letter case, spacing, or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def matched(names: Sequence[str], to: Sequence[str]) -> tuple[str, ...]:
    """`names` in the order of `to`: by name, in any letter case, and the rest by position."""
    rest = list(names)
    places: dict[int, str] = {}
    for same in (str, folded):
        for place, wanted in enumerate(to):
            found = [name for name in rest if same(name) == same(wanted)]
            if found and place not in places:
                places[place] = rest.pop(rest.index(found[0]))
    return tuple(places.get(place) or rest.pop(0) for place in range(len(names)))


def place_of(speaker: str, names: Sequence[str]) -> int | None:
    """The index of a name in any letter case, or of a position from 1."""
    for spellings in (names, [*map(folded, names)], [str(n + 1) for n in range(len(names))]):
        for wanted in (speaker, folded(speaker)):
            if wanted in spellings:
                return spellings.index(wanted)
    return None


def listed(words: Sequence[str]) -> str:
    """As in a sentence: A, B and C."""
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def shell_command(words: Sequence[str]) -> str:
    """A command that can be pasted into this system's terminal."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(word if re.fullmatch(r"[\w.:/\\-]+", word) else f'"{word}"' for word in words)

"""TalkBank's CHAT transcripts, where utterances end in a time mark of milliseconds.

*MOT:   what is that ? •1200_2350•      (the bullets are the character 0x15)
"""

import re
from collections.abc import Iterator

from livedialog.formats.tiers import MISSING_LABEL, FormatError, Tier, build_timings
from livedialog.turns.timings import Timings

_TIER = re.compile(r"^[ \t]*([*%@])([^:\n]*):(.*(?:\n(?![ \t]*[*%@][\w-]+:|@).*)*)", re.MULTILINE)
# Old files put the sound file's name in the mark; CLAN shows, and copies, the bullets as dots.
_MARK = re.compile(r'[\x15•·](?:%(?:snd|mov):"[^"\n]*"_)?(\d+)_(\d+)-?[\x15•·]')
_NOTES = re.compile(r"\[[^\[\]]*\]|&=\S+|\([\d:.]+\)")
_NO_WORDS = re.compile(r"[\W0]*")


def parse_chat(text: str, name: str) -> Timings:
    """Where an utterance has no mark, the time between its neighbours is missing, not silent."""
    tiers = {code: Tier(code) for code in _participants(text)}
    missing = Tier(MISSING_LABEL)
    timed = untimed = 0
    reached, hole_is_open = 0.0, False
    for position, code, words in _utterances(text):
        tier = tiers.setdefault(code, Tier(code))
        marks = [(float(start) / 1000, float(end) / 1000) for start, end in _MARK.findall(words)]
        try:
            if "\x15" in _MARK.sub("", words) and not marks and "%pic" not in words:
                raise FormatError("a time mark is not start_end in milliseconds; set it in CLAN")
            if re.search(r"\n.*\*\w+:\t", words):
                raise FormatError("the next utterance has something before its *; remove that")
            for start, end in marks:
                tier.add(start, end)
                if hole_is_open and start > reached:
                    missing.add(reached, start)
                reached, hole_is_open = max(reached, end), False
        except FormatError as error:
            line = text.count("\n", 0, position) + 1
            raise FormatError(f"line {line}: {error}") from None
        hole_is_open = not marks
        timed += bool(marks)
        untimed += not marks
    if not timed or untimed > timed:
        raise FormatError(
            f"{timed} of its {timed + untimed} utterances have time marks, and at least half "
            "need one; link the transcript to its sound in CLAN"
        )
    return build_timings(name, [*tiers.values(), missing])


def _participants(text: str) -> list[str]:
    for kind, key, value in _TIER.findall(text):
        if kind == "@" and key == "Participants":
            return [entry.split()[0] for entry in value.split(",") if entry.strip()]
    return []


def _utterances(text: str) -> Iterator[tuple[int, str, str]]:
    """Position, speaker and text of the main lines with words in them."""
    lines: list[tuple[int, str, str]] = []
    for tier in _TIER.finditer(text):
        kind, key, value = tier.groups()
        if kind == "*":
            lines.append((tier.start(), key.strip(), value))
        elif kind == "%" and key in ("snd", "mov") and lines:  # where old files keep the mark
            position, code, words = lines.pop()
            lines.append((position, code, words + value))
    for position, code, words in lines:
        if not _NO_WORDS.fullmatch(_NOTES.sub("", _MARK.sub("", words))):
            yield position, code, words

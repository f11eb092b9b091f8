"""TalkBank's CHAT transcripts, where utterances end in a time mark of milliseconds.

*MOT:   what is that ? •1200_2350•      (the bullets are the character 0x15)
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.formats.people import is_lena
from livedialog.formats.text_files import located
from livedialog.formats.tiers import MISSING, PHASE, Annotation, Tier, Tiers, check_interval

_LINE = re.compile(r"^[ \t]*([*%@])([^:\n]*):?(.*(?:\n(?![ \t]*[*%@][\w -]+:|@).*)*)", re.MULTILINE)
# Old files put the sound file's name in the mark; CLAN shows, and copies, the bullets as dots.
_MARK = re.compile(r'[\x15•·](?:%(?:snd|mov):"[^"\n]*"_)?(\d+)_(\d+)-?[\x15•·]')
_NOTES = re.compile(r"\[[^\[\]]*\]|&=\S+|\([\d:.]+\)")
_NO_WORDS = re.compile(r"[\W0]*")
# Speech-like sounds, which are a young child's turns; laughing, crying and coughing are not.
_VOCALIZATION = re.compile(
    r"(?:&=|\[=! *)(?:babbl|vocal|voc\b|coo(?:s|ing)?\b|jargon|squeal|gurgl|grunt|growl"
    r"|hum(?:s|ming)?\b|sing|mumbl|mutter|whisper|yell|shout|imit"
    r"|w[0_]*[1-9])",  # how lena2chat writes an adult's words: &=w5_25 is 5.25 of them
    re.IGNORECASE,
)
_NOT_PEOPLE = {"environment", "media", "camera", "lena", "non_human", "text"}
_ROLES = {"target_child": "child", "child": "", "target_adult": "adult", "caretaker": "adult"}
_MOST_NESTED = 8  # gems
_Line = tuple[int, str, str, str]  # its number, its first character, its key and its text


def parse_chat(text: str, name: str) -> Annotation:
    """Where an utterance has no mark, the time between its neighbours is missing, not silent."""
    lines = _lines(text)
    headers = {key.lower(): value.strip() for _, kind, key, value in lines if kind == "@"}
    tiers, missing = _participants(headers.get("participants", "")), Tier(MISSING)
    listed, spellings = list(tiers), {code.casefold(): code for code in tiers}
    stray = re.compile(rf"\n.*\*\w+:\t|\n\*|\n(?:{'|'.join(map(re.escape, tiers)) or '_'}):\s")
    from_lena = is_lena([key for _, kind, key, _ in lines if kind == "*"])
    timed = untimed = 0
    reached, hole_is_open = 0.0, False
    for number, kind, key, words in lines:
        with located(f"line {number}"):
            if stray.search(words) or (kind == "*" and re.search(r"\s", key)):
                raise InputError("an utterance here or just below does not start as *CODE: does")
            parts = list(_timed_parts(words)) if kind == "*" else []
        for start, end, is_speech in parts:
            if is_speech or (from_lena and key == "OLN"):
                tiers[spellings.setdefault(key.casefold(), key)].add(start, end)
                if hole_is_open and start > reached:
                    missing.add(reached, start)
                reached, hole_is_open = max(reached, end), False
        timed += any(is_speech for _, _, is_speech in parts)
        if kind == "*" and not parts and _is_speech(words):
            untimed, hole_is_open = untimed + 1, True
    if not timed or untimed > timed:
        raise InputError(
            f"{timed} of its {timed + untimed} utterances have time marks, and at least half "
            "need one; link the transcript to its sound in CLAN"
        )
    findings = []
    if listed and (strangers := [code for code in tiers if code not in listed]):
        told = f"{', '.join(strangers[:5])} is not among the transcript's @Participants"
        findings.append(Finding("unlisted_speaker", told, "check for a typing error"))
    if untimed:
        told = f"{untimed} of the utterances have no time mark, so the time around is missing"
        findings.append(Finding("untimed_utterances", told, "link them to the sound in CLAN"))
    gems = [] if from_lena else _gems(lines)  # LENA's are its thousands of blocks
    found = [*tiers.values(), missing, *gems]
    return Annotation(name, found, 0, findings, _date(headers), is_transcript=True)


def _gems(lines: list[_Line]) -> list[Tier]:
    """Named passages, from @Bg to @Eg, or from one @G to the next: each spans the marks in it."""
    gems: list[Tier] = []
    opened: dict[str | None, Tier] = {}  # None is the one that @G began
    for _, kind, key, words in lines:
        header, label = kind + key.lower(), words.strip().casefold()
        if header in ("@g", "@bg"):
            gems.append(Tier(f"{PHASE} {words}"))
            opened.pop(None, None)
            opened[label if header == "@bg" else None] = gems[-1]
        elif header == "@eg" and opened:
            del opened[label if label in opened else [*opened][-1]]
        for gem in islice(reversed(opened.values()), _MOST_NESTED) if kind == "*" else ():
            if times := gem.edges + [time for part in _timed_parts(words) for time in part[:2]]:
                gem.edges = [min(times), max(times)]
    return gems


def _lines(text: str) -> list[_Line]:
    """Each header, main line and dependent tier, with the lines that continue it."""
    lines: list[_Line] = []
    number, position, main = 1, 0, -1
    for match in _LINE.finditer(text):
        kind, key, words = match.groups()
        number, position = number + text.count("\n", position, match.start()), match.start()
        if lines and kind + key in ("%snd", "%mov"):  # where old files keep the main line's mark
            lines[main] = (*lines[main][:3], lines[main][3] + words)
        else:
            main = main if kind == "%" else len(lines)
            lines.append((number, kind, key.strip(), words))
    return lines


def _participants(header: str) -> Tiers:
    tiers = Tiers()
    for entry in filter(None, map(str.split, header.split(","))):
        tier, role = tiers[entry[0]], entry[-1].lower()
        tier.is_person, tier.role = False if role in _NOT_PEOPLE else None, _ROLES.get(role, role)
    return tiers


def _timed_parts(words: str) -> Iterator[tuple[float, float, bool]]:
    """Each mark's times, and whether the text before it is speech: a pause may have its own."""
    if "\x15" in _MARK.sub("", words) and "%pic" not in words and "%txt" not in words:
        raise InputError("a time mark is not start_end in milliseconds; set it in CLAN")
    pieces = _MARK.split(words)
    is_speech = _is_speech(words)
    for text, start, end in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        if re.search(r"\w|\(\.+\)", text):
            is_speech = _is_speech(text)
        check_interval(float(start) / 1000, float(end) / 1000)
        yield float(start) / 1000, float(end) / 1000, is_speech


def _is_speech(text: str) -> bool:
    has_words = not _NO_WORDS.fullmatch(_NOTES.sub("", _MARK.sub("", text)))
    return has_words or bool(_VOCALIZATION.search(text))


def _date(headers: dict[str, str]) -> datetime | None:
    stated = f"{headers.get('date', '')} {headers.get('time start', '')}".split()
    for words, form in ((stated, "%d-%b-%Y %H:%M:%S"), (stated[:1], "%d-%b-%Y")):
        with suppress(ValueError):
            return datetime.strptime(" ".join(words), form)
    return None

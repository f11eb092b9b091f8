"""NIST's RTTM: a line a talkspurt.

type    recording channel start length word subtype speaker confidence lookahead
SPEAKER call7     1       3.72  0.45   <NA> <NA>    agent   <NA>       <NA>

Unknown time is on NOSCORE lines: everybody's, or that of the person in the sixth field.

NOSCORE call7     1       9.00  2.50   agent <NA>   livedialog <NA>    <NA>
"""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import unquote

from livedialog.arrays import Ints
from livedialog.errors import InputError
from livedialog.formats.annotations import our_marks
from livedialog.formats.tiers import (
    MISSING,
    PHASE,
    UNKNOWN,
    Annotation,
    Tier,
    Tiers,
    escape_name,
    parse_seconds,
)
from livedialog.turns.timings import Timings

NA = "<NA>"
# Other programs use SEGMENT and NOSCORE for their own ends, so only lines with this name count.
# Their subtype names one of our tiers, as `phase` does; `eval` spans the whole recording.
_OUR_NAME = "livedialog"
_SKIPPED_TYPES = "NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P"
_LONGEST_LINE = 2000
_ROUNDING_S = 0.1  # diarizers that pad their segments start them a little before zero
_NUMBER = r"[\d.,]+"
_Speech = dict[tuple[str, str], Tier]  # by channel and name


def parse_rttm(text: str, name: str) -> list[Annotation]:
    """The recordings in the order of their first lines. Several are named by their ids."""
    speech, ours = _tiers(text)
    if not speech:
        raise InputError("it has no SPEAKER lines; give an RTTM file of who spoke when")
    return [
        _annotation(unquote(recording) if len(speech) > 1 else name, tiers, ours[recording])
        for recording, tiers in speech.items()
    ]


def read_activity(text: str, name: str, speakers: Sequence[str]) -> Timings:
    """A session's own log of these people's speech. It lasts until its last line ends."""
    tiers = {speaker: Tier() for speaker in speakers}
    for (_, who), tier in (each for speech in _tiers(text)[0].values() for each in speech.items()):
        if unquote(who) not in tiers:
            raise InputError(f"it names {unquote(who)}, who is not one of the speakers")
        tiers[unquote(who)].edges += tier.edges
    spurts = tuple(tier.spans() for tier in tiers.values())
    return Timings(name, tuple(speakers), spurts, max(int(s.max(initial=0)) for s in spurts))


def _annotation(recording: str, speech: _Speech, ours: Tiers) -> Annotation:
    # With one name (or none) on several channels, the channels are the speakers.
    by_channel = len(speech) > 1 and len({name for _, name in speech}) == 1
    speakers, extent = Tiers(), ours.pop("[eval]", None)
    for channel, name in sorted(speech, key=lambda key: (len(key[0]), key)):
        speaker = re.sub(r"^\[(?=(missing|excluded|unknown|phase)])", "%5B", name)
        if by_channel or name == NA:
            speaker = dict(zip("123456", "ABCDEF", strict=True)).get(channel, channel)
        speakers[speaker].edges += speech[channel, name].edges
        if extent and speech[channel, name].is_person:
            speakers[speaker].is_person = True
    return Annotation(
        recording,
        [*speakers.values(), *ours.values()],
        max(extent.edges) if extent else 0,
        is_export=bool(extent),
        is_ordered=len({channel for channel, _ in speech}) == len(speakers),
    )


def _tiers(text: str) -> tuple[dict[str, _Speech], dict[str, Tiers]]:
    """Each recording's speech, and its tiers of ours."""
    speech: dict[str, _Speech] = defaultdict(lambda: defaultdict(Tier))
    ours: dict[str, Tiers] = defaultdict(Tiers)
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if len(line) > _LONGEST_LINE:
                raise InputError(f"it is longer than the limit of {_LONGEST_LINE} characters")
            fields = line.split()
            is_usual = len(fields) == 10 and fields[0] == "SPEAKER" and fields[5] == fields[8] == NA
            if not (is_usual or (fields := _unusual_fields(line))):
                continue
            kind, recording, channel, onset, length, word, subtype, name = fields[:8]
            if kind == "SPKR-INFO":
                speech[recording][channel, name].is_person = True
                continue
            end = (start := parse_seconds(onset)) + parse_seconds(length)
            if kind == "SPEAKER":
                speech[recording][channel, name].add(0 if -_ROUNDING_S <= start < 0 else start, end)
            elif subtype in (NA, "eval", "excluded", "phase", "unknown"):
                title = MISSING if subtype == NA else f"[{subtype}]"
                ours[recording][f"{title} {word}".removesuffix(f" {NA}")].add(start, end)
        except InputError as error:  # `located` would double the time that a line takes
            raise InputError(f"line {number}: {error}") from None
    return speech, ours


def _unusual_fields(line: str) -> list[str]:
    """The first eight fields of a line that is not in the usual form; none for one to skip."""
    line = line.lstrip("\ufeff")  # left inside by joining files
    if line.lstrip().startswith((";;", "#")) or not (fields := _split(line)):
        return []
    kind = fields[0] = fields[0].upper()
    if kind == "SPEAKER":
        return _rejoin_spaced_names(fields)
    if kind in ("SPKR-INFO", "SEGMENT", "NOSCORE"):
        return (
            fields if len(fields) >= 8 and (kind == "SPKR-INFO" or fields[7] == _OUR_NAME) else []
        )
    if NA in fields and not re.fullmatch(_SKIPPED_TYPES, kind):
        raise InputError(f"{kind[:40]!r} is no RTTM line type; speech is SPEAKER")
    return []


def _split(line: str) -> list[str]:
    """Fields between spaces, or between the separators that a spreadsheet puts."""
    fields = line.split()
    if row := re.match(r'[\s,;]*"?[A-Za-z_/-]+"? *([,;\t])', line):
        cells = next(csv.reader([line.strip(f" {row[1]}")], delimiter=row[1]))
        fields = [cell.strip() or NA for cell in cells] if len(cells) >= 8 else fields
    return [NA if word.upper() == NA else word for word in fields]


def _rejoin_spaced_names(fields: list[str]) -> list[str]:
    """A careless writer may leave spaces in the recording's or the speaker's name."""
    if len(fields) < 8:
        example = "SPEAKER call 1 3.72 0.45 <NA> <NA> agent"
        raise InputError(f"{len(fields)} fields where RTTM has at least 8, as in: {example}")
    is_shifted = NA in fields[6:] and re.fullmatch(_NUMBER, fields[5]) and len(fields) > 8
    word = fields.index(NA, 6) if is_shifted else 5
    name, tail = fields[word + 2 : word + 3], fields[word + 3 :]
    if not name:
        raise InputError("the speaker's name is missing from the eighth field")
    for _ in range(2):  # at most two fields follow the name, and each is a number or <NA>
        if tail and re.fullmatch(f"{NA}|{_NUMBER}", tail[-1]):
            tail.pop()
    if NA in tail and "SPEAKER" in " ".join(tail):
        raise InputError("two lines run together; put each SPEAKER on a line of its own")
    name += tail[: tail.index(NA)] if NA in tail else tail
    return [fields[0], " ".join(fields[1 : word - 3]), *fields[word - 3 : word + 2], " ".join(name)]


def _field(name: str) -> str:
    return escape_name(name, also=r"\s|^<(?=[Nn][Aa]>$)") or NA


def speech_lines(recording: str, speakers: Sequence[str], spurts: Sequence[Ints]) -> str:
    """SPEAKER lines in time order. Channels count from 1; spaces in names are percent-encoded."""
    heads = [f"SPEAKER {_field(recording)} {place + 1}" for place in range(len(speakers))]
    tails = [f"{NA} {NA} {_field(name)}" for name in speakers]
    rows = sorted((a, n, b) for n, spans in enumerate(spurts) for a, b in spans.tolist())
    return "".join([_line(heads[n], a, b, tails[n]) for a, n, b in rows])


def _line(head: str, start: int, end: int, tail: str) -> str:
    return f"{head} {start / 100:.2f} {(end - start) / 100:.2f} {tail} <NA> <NA>\n"


def write_rttm(timings: Timings) -> str:
    """Speech, after lines for the speakers, the length, phases and unknown time."""
    name = _field(timings.name)
    lines = [
        f"SPKR-INFO {name} {channel} {NA} {NA} {NA} unknown {_field(speaker)} {NA} {NA}\n"
        for channel, speaker in enumerate(timings.speakers, 1)
    ]
    for start, end, title in [(0, timings.frames, "[eval]"), *our_marks(timings)]:
        tier, _, word = title.partition(" ")
        kind = "SEGMENT" if tier in ("[eval]", PHASE, UNKNOWN) else "NOSCORE"
        tail = f"{_field(unquote(word))} {NA if tier == MISSING else tier[1:-1]} {_OUR_NAME}"
        lines.append(_line(f"{kind} {name} 1", start, end, tail))
    return "".join(lines) + speech_lines(timings.name, timings.speakers, timings.spurts)

"""What speech recognisers write: captions, the JSON of four services, and LENA's .its.

Only times and speakers are taken. Where words have times, those count, since a segment may hold a
long pause or another person's remark. In captions, each program names the speaker its own way:

Teams              Zoom               whisperX             Google Meet    in the identifier
                                                                          Speaker 1
00:01 --> 00:03    00:01 --> 00:03    00:01 --> 00:03      00:01 --> ...  00:01 --> 00:03
<v Ann>well</v>    Ann: well          [SPEAKER_00]: well   (Ann)          well
                                                           well
"""

import html
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from livedialog.errors import InputError
from livedialog.findings import Aspect
from livedialog.formats import tiers
from livedialog.formats.annotations import Spoken, spoken_tiers
from livedialog.formats.eaf import xml_document
from livedialog.formats.people import is_sound, looks_like_words, names_a_sound
from livedialog.formats.text_files import located
from livedialog.formats.tiers import MISSING, Annotation, Tiers, parse_seconds
from livedialog.text import folded

_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^<>]{1,200})>", re.IGNORECASE)
_DASH = r"^(?:- ?|>> ?)?"
_BRACKETED = r"[\[(【]((?:[^\])(】\n]|\([^()\n]{1,30}\)){1,80})[\])】]"  # (Ann (she/her))
_BEFORE_COLON = re.compile(rf"{_DASH}([^:：\n]{{1,80}})(?::(?![\d/])|：)", re.MULTILINE)
_IN_BRACKETS = re.compile(rf"{_DASH}{_BRACKETED}(?=\s*\S)", re.MULTILINE)
_SET_OFF = re.compile(r"(\w.{0,40}?)(?: [-–—|] |\n)")
_IDENTIFIER = re.compile(r'(?:\d+ ")?((?<=")[^"]+|^[^\W\d][^"]*$)')  # Webex: 1 "Ann" (123)
_TAG = re.compile(r"<(?!noise>|music>)[^<>]*>|\{\\[^{}]*\}")  # the second sets a place: {\an8}
_SOMEBODY_ELSE = ("-", ">>")
# Teams may pad nothing, so that 0:0:7.80 is 7 s and 80 ms.
_UNPADDED = re.compile(r"^\d+:\d:\d+\.\d{1,3}\s+-->", re.MULTILINE)
_RARE = 0.1  # of the cues that have a name
_Json = dict[str, Any]
_SERVICES = "whisperX, Deepgram, AWS Transcribe or AssemblyAI"
_ISO_DURATION = re.compile(r"PT?(?:(\d+)H)?(?:(\d+)M)?([\d.,]+)S")
_BREAK_S = 1  # of missing time, so that no turn is measured across a pause of the recorder


class _Cue(NamedTuple):
    start: float
    end: float
    text: str  # without tags
    identifier: str
    names: Sequence[str]


def parse_captions(text: str, name: str, one_person: bool = False) -> Annotation:
    """A cue that names nobody, or several people, is missing time."""
    cues = sorted(_cues(text), key=lambda cue: cue.start)
    ways = [cues, _by_prefix(cues, _BEFORE_COLON), _by_prefix(cues, _IN_BRACKETS)]
    ways += _by_identifier(cues), _by_heading(cues)
    # The first way that names half of the cues, or else the one that names most.
    named = max(ways, key=lambda way: min(2 * _named(way), len(cues)))
    worded = [cue for cue in named if re.search(r"\w", cue.text)]
    is_redacted = 2 * len(worded) <= len(named)  # or else `...` is what Whisper makes of silence
    marked = [cue for cue in named if cue.names or one_person] if is_redacted else worded
    speech = [cue for cue in marked if not is_sound(cue.text)]
    spoken = list(_carried_on(speech)) if _names_changes_only(speech) else [*map(_own, speech)]
    advice = "give a transcript with names (<v Ann>, or Ann: before the words), or the audio"
    found = spoken_tiers(spoken, "captions", advice, name * one_person)
    hidden = () if one_person else (Aspect.OVERLAP, Aspect.GAPS)
    return Annotation(name, found, is_transcript=True, hidden_in_turn=hidden)


def _cues(text: str) -> Iterator[_Cue]:
    """With the names of their voice tags."""
    if _UNPADDED.search(text):
        text = re.sub(r"(?<=\d)(:\d+\.)(\d+)", lambda time: time[1] + time[2].zfill(3), text)
    lines = [line.strip() for line in text.split("\n")]
    timed = [number for number, line in enumerate(lines) if "->" in line[:40] and line[0].isdigit()]
    for number, following in pairwise([*timed, len(lines)]):
        first, rest = re.split(r"\s*-+>\s*", lines[number], maxsplit=1)
        with located(f"line {number + 1}"):
            start, end = map(tiers.parse_time, (first, re.split(r"\s", rest)[0]))
            tiers.check_interval(start, end)
        is_numbered = following < len(lines) and lines[following - 1].isdecimal()
        words = "\n".join(lines[number + 1 : following - is_numbered]).strip().partition("\n\n")[0]
        identifier = lines[number - 1] if number > 1 and not lines[number - 2] else ""
        plain, *names = (html.unescape(_TAG.sub("", t)) for t in (words, *_VOICE.findall(words)))
        yield _Cue(start, end, plain, identifier, names)


def _named(cues: Sequence[_Cue]) -> int:
    return sum(bool(cue.names) for cue in cues)


def _by_prefix(cues: Sequence[_Cue], prefix: re.Pattern[str]) -> list[_Cue]:
    """Colons and brackets also come in what people say, so a name has to behave like one."""
    texts = ["" if cue.names else cue.text for cue in cues]
    leading = Counter(_name(match) for text in texts if (match := prefix.match(text)))
    is_usual = leading.total() > (1 - _RARE) * len(cues)  # nearly every cue starts with one

    def is_name(match: re.Match[str]) -> bool:
        name = _name(match)
        is_phrase = name.islower() and len(name.partition("(")[0].split()) > 2
        if names_a_sound(name) or is_phrase:
            return False
        if match.start() and not match[0].startswith(_SOMEBODY_ELSE):
            return name in leading and not looks_like_words(name)
        often = 2 if is_usual else max(2, _RARE * leading.total())
        is_wordlike = looks_like_words(name) or (name.islower() and not is_usual)
        return leading[name] >= often or not is_wordlike

    named = []
    for cue, text in zip(cues, texts, strict=True):
        found = list(filter(is_name, prefix.finditer(text)))
        words = text[found[0].end() :] if found else cue.text
        named.append(cue._replace(text=words, names=[*map(_name, found)]))
    return named


def _name(prefix: re.Match[str]) -> str:
    """`[Ann]:` is Ann, and `Ann (guest):` keeps its brackets."""
    return (re.fullmatch(_BRACKETED, prefix[1]) or prefix)[1]


def _by_heading(cues: Sequence[_Cue]) -> list[_Cue]:
    """A first line, or what comes before a dash, is a name if a few of them head every cue."""
    found = [match for cue in cues if (match := _SET_OFF.match(cue.text))]
    names = {match[1] for match in found}
    if len(found) < len(cues) or 2 * len(names) > len(cues) or any(map(looks_like_words, names)):
        return []
    return [
        cue._replace(text=match.string[match.end() :], names=[match[1]])
        for cue, match in zip(cues, found, strict=True)
    ]


def _by_identifier(cues: Sequence[_Cue]) -> list[_Cue]:
    """Identifiers are meant to be unique, so those that come again are names."""
    found = [match and match[1] for match in (_IDENTIFIER.match(cue.identifier) for cue in cues)]
    if 3 * len(set(found)) > 2 * len(found):
        return []
    return [c._replace(names=[name] if name else []) for c, name in zip(cues, found, strict=True)]


def _own(cue: _Cue) -> Spoken:
    is_one = len(set(map(folded, cue.names))) == 1
    return Spoken(cue.start, cue.end, cue.names[0] if is_one else None)


def _names_changes_only(cues: Sequence[_Cue]) -> bool:
    """Such captions name a speaker at the start, and hardly ever one person twice running."""
    named = _named(cues)
    again = sum(bool(a.names) and a.names == b.names for a, b in pairwise(cues))
    is_usual = len(cues) - named >= 2 or any(
        not b.names and b.start - a.end < 0.2 for a, b in pairwise(cues)
    )
    return named > 1 and _named(cues[:3]) > 0 and again <= _RARE * named and is_usual


def _carried_on(cues: Sequence[_Cue]) -> Iterator[Spoken]:
    """Each name holds until the next, or until a dash says that somebody else speaks."""
    counts = Counter(folded(name) for cue in cues for name in cue.names)
    has_cast = sum(count > 1 for count in counts.values()) > 1
    speaker = None
    for cue in cues:
        if cue.names:
            # Among names that come again, `Look: ...` is as likely as a third person.
            is_doubtful = has_cast and counts[folded(cue.names[-1])] == 1
            speaker = None if is_doubtful else cue.names[-1]
        elif any(line.startswith(_SOMEBODY_ELSE) for line in cue.text.split("\n")):
            speaker = None
        yield _own(cue) if len(cue.names) > 1 else Spoken(cue.start, cue.end, speaker)


def parse_its(content: bytes, name: str) -> Annotation:
    """A tier for each of LENA's classes. `people` knows which of them are people."""
    root = xml_document(content, "ITS", "LENA")
    classes, parts = Tiers(), root.findall("ProcessingUnit/Recording")
    for segment in root.iter("Segment"):
        if not (code := segment.get("spkr", "").strip().upper()):
            raise InputError("a segment has no spkr; export the file again from LENA")
        for start, end in _lena_speech(segment):
            classes[code].add(start, end)
    if not classes:
        raise InputError("it has no segments; export the whole recording from LENA")
    for resumed in (_lena_time(part, "startTime") for part in parts[1:]):
        classes[MISSING].add(max(resumed - _BREAK_S, 0), resumed)
    adults_first = sorted(classes.values(), key=lambda tier: (tier.name[0] == "C", tier.name))
    annotation = Annotation(name, adults_first)
    with suppress(IndexError, KeyError, ValueError):  # an anonymised file may have no date
        annotation.length_s = _lena_time(parts[-1], "endTime")
        annotation.recorded_at = datetime.fromisoformat(parts[0].attrib["startClockTime"])
    return annotation


def _lena_speech(segment: Element) -> list[tuple[float, float]]:
    """A child's utterances without the cries between, and an adult's segment if it has words."""
    numbers = [key.removeprefix("startUtt") for key in segment.attrib if key.startswith("startUtt")]
    edges = [(f"startUtt{number}", f"endUtt{number}") for number in numbers]
    counts = [text for key, text in segment.items() if key.endswith(("WordCnt", "childUttCnt"))]
    is_cry = any(key.startswith(("startCry", "startVfx")) for key in segment.attrib)
    if not edges and (any(map(parse_seconds, counts)) if counts else not is_cry):
        edges = [("startTime", "endTime")]
    return [(_lena_time(segment, start), _lena_time(segment, end)) for start, end in edges]


def _lena_time(element: Element, key: str) -> float:
    if not (match := _ISO_DURATION.fullmatch(text := element.get(key, "").strip())):
        raise InputError(f"the {key} {text[:40]!r} is not a time such as PT12.50S")
    hours, minutes, seconds = map(parse_seconds, match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds


def parse_json(text: str, name: str, one_person: bool = False) -> Annotation:
    try:
        spoken, length_s, channels = _transcript(json.loads(text))
    except InputError:
        raise
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"it is not whole JSON ({error}); save it again") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else "an entry is damaged"
        raise InputError(f"{cause}; give the JSON as {_SERVICES} wrote it") from None
    advice = "transcribe it again with diarization or with a channel a person, or give the audio"
    found = spoken_tiers(spoken, "words or segments", advice, name * one_person)
    found.sort(key=lambda tier: tier.name)
    hidden = () if one_person or channels > 1 else (Aspect.OVERLAP,)
    return Annotation(
        name, found, length_s, is_transcript=True, is_ordered=channels > 1, hidden_in_turn=hidden
    )


def _transcript(document: Any) -> tuple[list[Spoken], float, int]:
    """Who spoke when, the recording's length if it is stated, and its number of channels."""
    match document:
        case {"results": {"channels": list(channels)}}:
            length_s = float(document.get("metadata", {}).get("duration") or 0)
            each = [[_spoken(w) for w in one["alternatives"][0]["words"]] for one in channels]
            return _by_channel(each), length_s, len(channels)
        case {"results": {"channel_labels": {"channels": list(channels)}}}:
            return _by_channel([_aws(one["items"]) for one in channels]), 0, len(channels)
        case {"results": {"speaker_labels": {"segments": list(segments)}}}:
            return [word for one in segments for word in _aws(one.get("items") or [one])], 0, 1
        case {"results": {"items": list(items)}}:
            return _aws(items), 0, 1
        case {"segments": list(segments)} | [*segments]:
            spoken = [word for segment in segments for word in _segment(segment)]
            tiers.refuse_milliseconds([edge for one in segments for edge in _spoken(one)[:2]])
            return spoken, 0, 1
        case {"utterances": [_, *_] as parts} | {"words": list(parts), "audio_duration": _}:
            words = [word for part in parts for word in _segment(part)]
            if any(time % 1 for word in words for time in word[:2]):
                raise InputError("its times are not whole milliseconds, as AssemblyAI's are")
            spoken = [Spoken(start / 1000, end / 1000, who) for start, end, who in words]
            heard = {part.get("channel") for part in parts}
            return spoken, float(document.get("audio_duration") or 0), len(heard)
    raise InputError(f"it is JSON, but no finished transcript from {_SERVICES}; give RTTM")


def _spoken(entry: _Json, speaker: str | None = None) -> Spoken:
    own = entry.get("speaker")
    if own is None and entry.get("channel") is not None:
        own = f"channel {entry['channel']}"
    is_number = isinstance(own, int | float) or str(own).isdecimal()
    name = f"speaker {int(own or 0)}" if is_number else own
    return Spoken(float(entry["start"]), float(entry["end"]), str(name) if name else speaker)


def _segment(segment: _Json) -> Iterator[Spoken]:
    """whisperX gives numbers no times, so they last from the word before to the word after."""
    whole = _spoken(segment)
    if is_sound(segment.get("text") or ""):
        return
    reached, is_open = whole.start, not segment.get("words")
    for word in segment.get("words") or ():
        if any(word.get(key) is None or math.isnan(float(word[key])) for key in ("start", "end")):
            is_open = True
            continue
        timed = _spoken({key: word.get(key) for key in ("start", "end", "speaker")}, whole.speaker)
        yield timed._replace(start=min(reached, timed.start)) if is_open else timed
        reached, is_open = timed.end, False
    if is_open:
        yield whole._replace(start=min(reached, whole.end) if segment.get("words") else reached)


def _aws(items: list[_Json]) -> list[Spoken]:
    return [
        Spoken(float(item["start_time"]), float(item["end_time"]), item.get("speaker_label"))
        for item in items
        if item.get("type") != "punctuation"
    ]


def _by_channel(channels: list[list[Spoken]]) -> list[Spoken]:
    """A channel is a person, unless it holds several. Copies of one channel count once."""
    heard = {tuple(words): number for number, words in enumerate(channels, 1) if words}
    if len(heard) == 1:
        return list(*heard)
    spoken = []
    for words, number in heard.items():
        is_shared = len({word.speaker for word in words}) > 1
        spoken += [Spoken(a, b, f"channel {number}" + f" {who}" * is_shared) for a, b, who in words]
    return spoken

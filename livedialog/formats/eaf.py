"""ELAN's annotation files: an independent tier a speaker."""

from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from livedialog.formats.tiers import (
    MISSING_LABEL,
    SPEECH_LABEL,
    FormatError,
    Tier,
    build_timings,
    named_spans,
    parse_seconds,
)
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.turns.timings import Timings

_LENGTH_PROPERTY = "livedialog:duration_ms"  # an eaf has no length of its own
_MS_PER_FRAME = 1000 // FRAMES_PER_SECOND
_SCHEMA_ATTRIBUTE = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"


def parse_eaf(content: bytes, name: str) -> Timings:
    root = _document(content)
    header = root.find("HEADER")
    if header is not None and header.get("TIME_UNITS", "milliseconds") != "milliseconds":
        raise FormatError("its times are not in milliseconds; save it again from ELAN")
    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    speakers = []
    for element in _speaker_tiers(root):
        tier_id = element.get("TIER_ID", "").strip()
        try:
            tier = _tier(element, tier_id, slots)
        except FormatError as error:
            raise FormatError(f"tier {tier_id[:40]!r}: {error}") from None
        if tier.edges or tier_id != "default" or element.get("PARTICIPANT"):  # ELAN adds "default"
            speakers.append(tier)
    if not speakers:
        raise FormatError("it has no independent tier with times; give each person one")
    length = root.findtext(f"HEADER/PROPERTY[@NAME='{_LENGTH_PROPERTY}']") or "0"
    return build_timings(name, speakers, parse_seconds(length) / 1000)


def _document(content: bytes) -> Element:
    try:
        root = fromstring(content.lstrip())
    except DefusedXmlException:
        raise FormatError(
            "it declares XML entities, and the limit is none; save it again from ELAN"
        ) from None
    except (ParseError, ValueError, LookupError) as error:
        raise FormatError(f"not well-formed XML ({error}); save it again from ELAN") from None
    if root.tag != "ANNOTATION_DOCUMENT":
        raise FormatError("XML, but not an ELAN annotation file; give the .eaf that ELAN saved")
    return root


def _speaker_tiers(root: Element) -> list[Element]:
    """Not those that depend on another, nor a lone tier of nobody's codes (gestures, topics)."""
    coded_types = {
        kind.get("LINGUISTIC_TYPE_ID")
        for kind in root.iter("LINGUISTIC_TYPE")
        if kind.get("CONTROLLED_VOCABULARY_REF")
    }
    tiers = [
        element
        for element in root.iter("TIER")
        if not element.get("PARENT_REF") and element.find("*/REF_ANNOTATION") is None
    ]
    people = [
        element
        for element in tiers
        if element.get("PARTICIPANT") or element.get("LINGUISTIC_TYPE_REF") not in coded_types
    ]
    is_lone = len(people) == len(tiers) - 1 and any(len(element) for element in people)
    return people if is_lone else tiers


def _tier(element: Element, name: str, slots: dict[str | None, str | None]) -> Tier:
    """An annotation without text counts too: people often mark speech and transcribe it later."""
    tier = Tier(name)
    for annotation in element.iter("ALIGNABLE_ANNOTATION"):
        start, end = (slots.get(annotation.get(f"TIME_SLOT_REF{side}")) for side in (1, 2))
        if not (start and end):
            which = annotation.get("ANNOTATION_ID", "")[:40]
            raise FormatError(f"annotation {which!r} has no time; align it in ELAN")
        tier.add(_seconds(start), _seconds(end))
    return tier


def _seconds(milliseconds: str) -> float:
    if "," in milliseconds:
        raise FormatError(f"{milliseconds[:40]!r} is not a whole number of milliseconds")
    return parse_seconds(milliseconds) / 1000


def write_eaf(timings: Timings, audio: Path | None = None) -> str:
    """With `audio`, ELAN opens the sound beside the tiers."""
    date = datetime.now(UTC).isoformat(timespec="seconds")
    schema = {_SCHEMA_ATTRIBUTE: "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"}
    root = Element("ANNOTATION_DOCUMENT", schema, AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if audio:
        url = audio.resolve().as_uri()
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=url, MIME_TYPE="audio/x-wav")
    SubElement(header, "PROPERTY", NAME=_LENGTH_PROPERTY).text = str(timings.frames * _MS_PER_FRAME)

    time_order = SubElement(root, "TIME_ORDER")
    edges: list[tuple[int, Element, str]] = []
    for name, spans in named_spans(timings):
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF="activity", TIER_ID=name)
        if name != MISSING_LABEL:
            tier.set("PARTICIPANT", name)
        for start, end in (spans * _MS_PER_FRAME).tolist():
            holder = SubElement(tier, "ANNOTATION")
            span = SubElement(
                holder, "ALIGNABLE_ANNOTATION", ANNOTATION_ID=f"a{len(edges) // 2 + 1}"
            )
            label = MISSING_LABEL if name == MISSING_LABEL else SPEECH_LABEL
            SubElement(span, "ANNOTATION_VALUE").text = label
            edges += (start, span, "TIME_SLOT_REF1"), (end, span, "TIME_SLOT_REF2")
    for number, (time, span, side) in enumerate(sorted(edges, key=lambda edge: edge[0]), 1):
        SubElement(time_order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(time))
        span.set(side, f"ts{number}")
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(edges) // 2)
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="activity", TIME_ALIGNABLE="true")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'

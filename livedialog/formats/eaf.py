"""ELAN's annotation files: an independent tier a speaker."""

import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from livedialog.errors import InputError
from livedialog.formats.annotations import exported_tiers
from livedialog.formats.people import is_reserved
from livedialog.formats.text_files import located
from livedialog.formats.tiers import Annotation, Tier, parse_seconds
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.turns.timings import Timings

MAX_MARKUP = 3_000_000  # tags and attributes: about 200,000 annotations
_LENGTH_PROPERTY = "livedialog:duration_ms"  # an eaf has no length of its own
_MEDIA_TYPES = {
    ".wav": "audio/x-wav",
    ".mp4": "video/mp4",
    ".mov": "video/quicktime",
    ".mpg": "video/mpeg",
    **dict.fromkeys((".m4v", ".mkv", ".webm", ".avi", ".wmv", ".mts"), "video/*"),
}
_MS_PER_FRAME = 1000 // FRAMES_PER_SECOND
_SCHEMA_ATTRIBUTE = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"


def parse_eaf(content: bytes, name: str) -> Annotation:
    root = xml_document(content, "ANNOTATION_DOCUMENT", "ELAN")
    header = root.find("HEADER")
    if header is not None and header.get("TIME_UNITS", "milliseconds") != "milliseconds":
        raise InputError("its times are not in milliseconds; save it again from ELAN")
    slots = {slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iter("TIME_SLOT")}
    elements = [
        element
        for element in root.iter("TIER")
        if not element.get("PARENT_REF") and element.find("*/REF_ANNOTATION") is None
        # ELAN adds an empty tier called "default".
        if len(element) or element.get("TIER_ID") != "default" or element.get("PARTICIPANT")
    ]
    if not elements:
        raise InputError("it has no independent tier with times; give each person one")
    length = root.findtext(f"HEADER/PROPERTY[@NAME='{_LENGTH_PROPERTY}']")
    tiers = {element: _tier(element, slots) for element in elements}
    for element in _not_speech(root, elements):
        tiers[element].is_person = False
    for element, tier in tiers.items():
        if length and element.get("PARTICIPANT") == tier.name:
            tier.is_person = True
    return Annotation(name, list(tiers.values()), _seconds(length or "0"), is_export=bool(length))


def xml_document(content: bytes, tag: str, program: str) -> Element:
    """The root element, which has this tag in the files of that program."""
    if content.count(b"<") + content.count(b"=") > MAX_MARKUP:
        raise InputError(f"it has more than the limit of {MAX_MARKUP:,} tags and attributes")
    advice = f"save it again from {program}"
    try:
        root = fromstring(content.lstrip())
    except DefusedXmlException:
        raise InputError(f"it declares XML entities, and the limit is none; {advice}") from None
    except (SyntaxError, ValueError, LookupError) as error:  # a ParseError is a SyntaxError
        raise InputError(f"not well-formed XML ({error}); {advice}") from None
    if root.tag != tag:
        raise InputError(f"XML, but not from {program}; give the file that {program} saved")
    return root


def _not_speech(root: Element, tiers: list[Element]) -> list[Element]:
    """Tiers of codes from a vocabulary (gestures, topics), and a participant's further tiers."""
    coded_types = {
        kind.get("LINGUISTIC_TYPE_ID")
        for kind in root.iter("LINGUISTIC_TYPE")
        if kind.get("CONTROLLED_VOCABULARY_REF")
    }
    coded = {tier for tier in tiers if tier.get("LINGUISTIC_TYPE_REF") in coded_types}
    nobodys = {tier for tier in coded if not tier.get("PARTICIPANT")}
    others = [tier for tier in tiers if tier not in nobodys and len(tier)]
    # Where all but one are coded, as in corpora of infants, the codes describe the speech.
    found = list(nobodys) if len(others) > 1 or (others and len(nobodys) == 1) else []
    by_participant: dict[str, list[Element]] = {}
    for tier in others:
        if participant := tier.get("PARTICIPANT", "").strip():
            by_participant.setdefault(participant, []).append(tier)
    for own in by_participant.values() if len(by_participant) > 1 else ():
        speech = min(own, key=lambda tier: (tier in coded, is_reserved(tier.get("TIER_ID", ""))))
        found += [tier for tier in own if tier is not speech]
    return found


def _tier(element: Element, slots: dict[str | None, str | None]) -> Tier:
    """An annotation without text counts too: people often mark speech and transcribe it later."""
    tier = Tier(element.get("TIER_ID", "").strip())
    with located(f"tier {tier.name[:40]!r}"):
        for annotation in element.iter("ALIGNABLE_ANNOTATION"):
            start, end = (slots.get(annotation.get(f"TIME_SLOT_REF{side}")) for side in (1, 2))
            if not (start and end):
                which = annotation.get("ANNOTATION_ID", "")[:40]
                raise InputError(f"annotation {which!r} has no time; align it in ELAN")
            tier.add(_seconds(start), _seconds(end), annotation.findtext("ANNOTATION_VALUE", ""))
    return tier


def _seconds(milliseconds: str) -> float:
    if "," in milliseconds:
        raise InputError(f"{milliseconds[:40]!r} is not a whole number of milliseconds")
    return parse_seconds(milliseconds) / 1000


def write_eaf(timings: Timings, media: Mapping[Path, int] = {}, folder: Path = Path()) -> str:
    """ELAN opens `media` beside the tiers, also after they move along with the eaf's `folder`.

    Each comes with its own time at the tiers' time zero, in milliseconds.
    """
    date = datetime.now(UTC).isoformat(timespec="seconds")
    schema = {_SCHEMA_ATTRIBUTE: "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"}
    root = Element("ANNOTATION_DOCUMENT", schema, AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    for path, origin_ms in media.items():
        origin = {"TIME_ORIGIN": str(origin_ms)} if origin_ms else {}
        SubElement(header, "MEDIA_DESCRIPTOR", _link(path.resolve(), folder.resolve()) | origin)
    SubElement(header, "PROPERTY", NAME=_LENGTH_PROPERTY).text = str(timings.frames * _MS_PER_FRAME)

    slots = SubElement(root, "TIME_ORDER")
    edges: list[tuple[int, Element, str]] = []
    for place, (name, marks) in enumerate(exported_tiers(timings).items()):
        whose = {"PARTICIPANT": name} if place < len(timings.speakers) else {}
        tier = SubElement(root, "TIER", whose, LINGUISTIC_TYPE_REF="activity", TIER_ID=name)
        for start, end, label in marks:
            identity = {"ANNOTATION_ID": f"a{len(edges) // 2 + 1}"}
            span = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", identity)
            SubElement(span, "ANNOTATION_VALUE").text = label
            edges += (start, span, "TIME_SLOT_REF1"), (end, span, "TIME_SLOT_REF2")
    for number, (frame, span, side) in enumerate(sorted(edges, key=lambda edge: edge[0]), 1):
        span.set(side, slot := f"ts{number}")
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(frame * _MS_PER_FRAME))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(edges) // 2)
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="activity", TIME_ALIGNABLE="true")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _link(path: Path, folder: Path) -> dict[str, str]:
    """ELAN goes by the type to choose a player, and writes links without percent-encoding."""
    kind = _MEDIA_TYPES.get(path.suffix.lower(), "audio/*")
    link = {"MEDIA_URL": unquote(path.as_uri()), "MIME_TYPE": kind}
    with suppress(ValueError):  # on another drive
        relative = Path(os.path.relpath(path, folder)).as_posix()
        link["RELATIVE_MEDIA_URL"] = relative if relative.startswith("../") else f"./{relative}"
    return link

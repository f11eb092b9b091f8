"""The step that all readers share, from named spans to people, and the way back for exports."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from livedialog.arrays import Ints
from livedialog.errors import InputError
from livedialog.findings import Aspect, Finding, voided
from livedialog.formats import people
from livedialog.formats.tiers import (
    EXCLUDED,
    MISSING,
    OUR_TIERS,
    PHASE,
    SPEECH_LABEL,
    UNKNOWN,
    Annotation,
    Tier,
    escape_name,
    nearest_frames,
)
from livedialog.frames import FRAMES_PER_SECOND, merge_spans, no_spans
from livedialog.text import folded
from livedialog.turns.activity import letters
from livedialog.turns.timings import Phase, Timings

# docs/measurements/files.md gives these shares in real corpora.
_ABUTTING_SHARE = 0.6
_OVERLAPPED_SHARE = 0.1
_FEWEST_ABUTTING = 3
_FEWEST_FOR_OVERLAP = 5  # changes of speaker, before it means anything that none overlaps
_FEWEST_IN_TURN = 10  # the same, where the marks do not abut
_MANY_CHANGES = 20
_LONGEST_UNBROKEN = 20 * FRAMES_PER_SECOND  # real talk has a pause before that
Mark = tuple[int, int, str]  # start and end in frames, and a label


class Spoken(NamedTuple):
    """A caption, word or row, in seconds."""

    start: float
    end: float
    speaker: str | None


def spoken_tiers(spoken: Sequence[Spoken], units: str, advice: str, owner: str = "") -> list[Tier]:
    """A tier for each name, however it is typed. A file with an `owner` may name nobody."""
    named = [each.speaker for each in spoken if each.speaker]
    is_named = 2 * len(named) >= len(spoken) > 0
    keys = {name: folded(name) for name in set(named)}
    if owner and spoken and not (is_named and len({*keys.values()}) > 1):
        only = named[0] if is_named else owner
        return spoken_tiers([each._replace(speaker=only) for each in spoken], units, advice)
    if not is_named:
        count = f"{len(named)} of its {len(spoken)} {units}"
        raise InputError(f"{count} name one speaker, and at least half need to; {advice}")
    nobody, tiers = Tier("?", is_person=False), dict[str, Tier]()
    for start, end, speaker in spoken:
        if speaker and keys[speaker] not in tiers:
            tiers[keys[speaker]] = Tier(escape_name(" ".join(speaker.split())))
        (tiers[keys[speaker]] if speaker else nobody).add(start, end)
    return [tier for tier in (*tiers.values(), nobody) if tier.edges]


def to_timings(annotations: Sequence[Annotation], wanted: Collection[str] = ()) -> list[Timings]:
    """The recordings of one file. A tier that is `wanted` is a person whatever its name."""
    return _with_limits([_marked(each, wanted) for each in annotations], annotations)


def a_file_each(files: Mapping[Path, Sequence[Annotation]]) -> Timings:
    """One recording from the files of its people, named as their tiers or else their files are."""
    own = [_marked(annotations[0]) for annotations in files.values()]
    for path, timings in zip(files, own, strict=True):
        if len(files[path]) > 1 or len(timings.speakers) != 1:
            raise InputError(f"{path} holds more than one speaker, or none; replay it on its own")
    if len(own) < 2:
        raise InputError(f"{path} is given twice; each person needs their own file")
    choices = ([t.speakers[0] for t in own], [t.name for t in own], letters(len(own)))
    together = Timings(
        own[0].name,
        next(tuple(names) for names in choices if len(set(names)) == len(names)),
        tuple(timings.spurts[0] for timings in own),
        max(timings.frames for timings in own),
        _joined(spans for timings in own for spans in (timings.missing, *timings.unknown)),
        findings=tuple(dict.fromkeys(finding for timings in own for finding in timings.findings)),
        phases=next((timings.phases for timings in own if timings.phases), ()),
        excluded=_joined(timings.excluded for timings in own),
    )
    return _with_limits([together], next(iter(files.values())))[0]


def _marked(annotation: Annotation, wanted: Collection[str] = ()) -> Timings:
    """An empty tier is a person who never spoke, unless two others do speak."""
    tiers = [tier for tier in annotation.tiers if not tier.name.startswith(OUR_TIERS)]
    ours = {kind: [t for t in annotation.tiers if t.name.startswith(kind)] for kind in OUR_TIERS}
    owners = {tier: unquote(tier.name.removeprefix(MISSING).strip()) for tier in ours[MISSING]}
    wanted = {*wanted, *filter(None, owners.values())}
    speakers, covering = people.people_among(tiers, wanted)
    if sum(bool(tier.edges) for tier in speakers) >= 2:
        declared = [tier for tier in speakers if annotation.is_export and tier.is_person]
        speakers = [t for t in speakers if t.edges or t in declared or unquote(t.name) in wanted]
    spurts, names = tuple(t.spans() for t in speakers), [unquote(t.name) for t in speakers]
    others = [tier for tier in tiers if tier not in speakers]
    ends = (max(t.edges) for t in annotation.tiers if t.edges and not t.name.startswith(PHASE))
    frames = int(nearest_frames([max([annotation.length_s, *ends])])[0])
    # Where its owner has been renamed, nobody can say whose time it was.
    missing = [tier.spans() for tier in owners if owners[tier] not in names]
    unknown = [_joined(tier.spans() for tier in owners if owners[tier] == name) for name in names]
    phases, findings = _phases_in(ours[PHASE] or [*filter(people.is_phases, others)][:1])
    for tier in others:
        if len(spans := _speech_of_nobody(tier, spurts)):
            missing.append(spans)
            findings.append(_nobodys(tier))
    for tier in covering:
        text = f"The tier '{unquote(tier.name)}' covers all that others say, so it is left out"
        findings.append(Finding("tier_left_out", text, "if it is a person, name it in --speakers"))
    return Timings(
        annotation.name,
        _distinct([people.person_name(tier) for tier in speakers]),
        spurts,
        frames,
        _joined([_not_sampled(others, spurts, frames), *missing]),
        findings=(*annotation.findings, *findings, *_unmeasured(ours[UNKNOWN])),
        phases=phases,
        unknown=tuple(unknown) if any(map(len, unknown)) else (),
        excluded=_joined(tier.spans() for tier in ours[EXCLUDED]),
    )


def tiers_left_out(annotation: Annotation, timings: Timings) -> tuple[str, ...]:
    """The names of the tiers with marks that were not taken for people."""
    return tuple(
        unquote(tier.name)
        for tier in annotation.tiers
        if tier.edges and people.person_name(tier) not in timings.speakers
        if not (people.is_phases(tier) or tier.name.startswith(OUR_TIERS))
    )


def _joined(spans: Iterable[Ints]) -> Ints:
    filled = [each for each in spans if len(each)]
    return merge_spans(np.concatenate(filled)) if filled else no_spans()


def _not_sampled(others: list[Tier], spurts: Sequence[Ints], frames: int) -> Ints:
    """Where only samples of a long recording were annotated, the rest is unknown, not silent."""
    sampled = _joined(tier.spans() for tier in others if people.kind_of(tier.name) == "sampling")
    speech = _joined(spurts) if len(sampled) else no_spans()
    if len(speech) < max(2 * len(sampled), 1) or not people.lies_inside(speech, sampled):
        return no_spans()  # they are codes of something else
    return np.concatenate(([0], sampled.ravel(), [frames])).reshape(-1, 2)


def _speech_of_nobody(tier: Tier, spurts: Sequence[Ints]) -> Ints:
    """A class such as `both` may stand in place of the people's marks, rather than sum them up."""
    kind, spans = people.kind_of(tier.name), tier.spans()
    if kind not in ("overlap", "anybody"):
        return spans if kind == "unsure" else no_spans()
    is_summary = people.frames_shared(spans, _joined(spurts)) >= 0.5 * np.diff(spans).sum()
    return no_spans() if is_summary else spans


def _nobodys(tier: Tier) -> Finding:
    text = f"'{unquote(tier.name)}' marks speech without saying whose, so that time is missing"
    if tier.name == "?":
        text = "Some speech has no single speaker's name, so that time is missing"
    voids = (Aspect.OVERLAP,) if people.kind_of(tier.name) == "overlap" else ()
    return Finding("speech_of_nobody", text, "mark it for each who speaks", voids=voids)


def _unmeasured(tiers: Sequence[Tier]) -> list[Finding]:
    words = " ".join(text for tier in tiers for text in (tier.name, *tier.labels)).lower()
    voids = tuple(aspect for aspect in Aspect if aspect in words)
    text = f"These labels come from a session that could not measure {', '.join(voids)}"
    advice = f"once you have corrected them, delete {UNKNOWN} from the file"
    return [Finding("unknown_in_export", text, advice, voids=voids)] if voids else []


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    taken: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = name or str(position)
        while name in taken:
            name = f"{name}-{position}"
        taken[name] = None
    return tuple(taken)


def _phases_in(tiers: Sequence[Tier]) -> tuple[tuple[Phase, ...], list[Finding]]:
    """Their intervals as phases. Time that two cover is the earlier one's, with a finding."""
    marks = [
        (start, end, tier.name.removeprefix(PHASE) if label is None else label)
        for tier in tiers
        for (start, end), label in zip_longest(tier.intervals().tolist(), tier.labels)
    ]
    phases, left_out = list[Phase](), []
    for number, (start, end, label) in enumerate(sorted(marks, key=lambda m: (m[0], -m[1])), 1):
        name = unquote(" ".join(label.split())) or f"phase {number}"
        reached = phases[-1].end if phases else 0
        if end > max(start, reached):
            phases.append(Phase(name, max(start, reached), end))
        if start < reached:
            left_out.append(name)
    text = f"Phases overlap, so time that others cover is left out of: {', '.join(left_out[:5])}"
    return tuple(phases), [Finding("phases_overlap", text, "give --phases")] if left_out else []


class _Changes(NamedTuple):
    """The changes of speaker, counted by how a mark follows the one before.

    A  ####..####.....
    B  ....###......##      abutting, overlapped, apart
    """

    abutting: int = 0
    overlapped: int = 0
    total: int = 0  # those apart included
    unbroken: bool = False  # there is no silence at all, for a long time


def _changes_of_speaker(timings: Timings) -> _Changes:
    spans = np.concatenate([no_spans(), *timings.spurts])
    if len(spans) < 2:
        return _Changes()
    order = np.argsort(spans[:, 0], kind="stable")
    speakers = np.repeat(np.arange(len(timings.spurts)), [len(s) for s in timings.spurts])[order]
    starts, ends = spans[order].T
    reach = np.maximum.accumulate(ends)
    last_to_stop = speakers[np.maximum.accumulate(np.where(ends == reach, np.arange(len(ends)), 0))]
    offsets = starts[1:] - reach[:-1]
    changes = offsets[speakers[1:] != last_to_stop[:-1]]
    unbroken = offsets.max() <= 1 and reach[-1] - starts[0] >= _LONGEST_UNBROKEN
    # One frame either way is rounding.
    abutting, overlapped = int((abs(changes) <= 1).sum()), int((changes < -1).sum())
    return _Changes(abutting, overlapped, len(changes), bool(unbroken))


def _with_limits(recordings: Sequence[Timings], annotations: Sequence[Annotation]) -> list[Timings]:
    """Adds to each recording's findings what its marks cannot show."""
    changes = [_changes_of_speaker(timings) for timings in recordings]
    corpus_overlaps = len(changes) > 1 and any(each.overlapped for each in changes)
    return [
        replace(timings, findings=(*timings.findings, *_limits(own, annotation, corpus_overlaps)))
        for timings, annotation, own in zip(recordings, annotations, changes, strict=False)
    ]


def _limits(changes: _Changes, annotation: Annotation, corpus_overlaps: bool) -> Iterable[Finding]:
    """`corpus_overlaps` says that other recordings in the same file have overlaps marked."""
    abutting, overlapped, total, unbroken = changes
    if (voids := annotation.hidden_in_turn) and not overlapped and total >= _FEWEST_IN_TURN:
        unknown = "overlaps and gaps" if Aspect.GAPS in voids else "overlaps"
        text = f"The transcript shows one speaker at a time, so {unknown} are unknown"
        yield Finding("captions_in_turn", text, "replay the audio", voids=voids)
    fewest, enough = _FEWEST_ABUTTING, _MANY_CHANGES if corpus_overlaps else _FEWEST_FOR_OVERLAP
    if annotation.is_transcript:
        fewest = enough = 2
    mostly_abut = abutting >= max(fewest, _ABUTTING_SHARE * total)
    if not annotation.is_export and (mostly_abut or (unbroken and abutting)):
        voids, unknown = (Aspect.GAPS, Aspect.SILENCE), "gaps and silences"
        if total >= enough and overlapped < _OVERLAPPED_SHARE * total:
            voids, unknown = (*voids, Aspect.OVERLAP), "gaps, silences and overlaps"
        text = (
            f"At {abutting} of {total} changes of speaker, one mark starts just where the last one "
            f"ends, so {unknown} are unknown"
        )
        advice = "mark where speech really starts and stops, or replay the audio"
        yield Finding("abutting_marks", text, advice, voids=voids)


def our_marks(timings: Timings) -> list[Mark]:
    """All that an export holds besides speech, each labelled with the name of one of our tiers."""
    aspects = (aspect for aspect in Aspect if aspect is not Aspect.LEVEL)
    unknown = [each for each in aspects if voided(timings.findings, [each], 0, timings.frames)]
    owners = (f"{MISSING} {safe_name(name)}" for name in timings.speakers)
    tiers = {MISSING: timings.missing, **dict(zip(owners, timings.unknown, strict=False))}
    tiers[EXCLUDED] = timings.excluded
    marks = [(start, end, name) for name, spans in tiers.items() for start, end in spans.tolist()]
    for name, start, end in timings.phases:
        if start < (end := min(end, timings.frames)):
            marks.append((start, end, f"{PHASE} {escape_name(name)}"))
    return marks + [(0, timings.frames, f"{UNKNOWN} {','.join(unknown)}")] * bool(unknown)


def exported_tiers(timings: Timings) -> dict[str, list[Mark]]:
    """For formats with tiers: one for each speaker, and then ours. All phases share one."""
    tiers = {
        safe_name(name): [(start, end, SPEECH_LABEL) for start, end in spurts.tolist()]
        for name, spurts in zip(timings.speakers, timings.spurts, strict=True)
    }
    for start, end, title in our_marks(timings):
        kind, _, rest = title.partition(" ")
        name, label = {PHASE: ("phases", rest), UNKNOWN: (kind, rest)}.get(kind, (title, kind))
        tiers.setdefault(name, []).append((start, end, label))
    return tiers


def safe_name(name: str) -> str:
    """A person called Noise must not be read back as noise."""
    name = escape_name(name)
    first = "".join(f"%{byte:02X}" for byte in name[:1].encode())
    return first + name[1:] if people.is_reserved(name) else name

"""A session's figures as typed values, and as summary.json holds them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any, NamedTuple

import msgspec

from livedialog.engine.goals import AlertResult, GoalResult
from livedialog.findings import Aspect, Finding, voided
from livedialog.frames import to_frames, to_seconds
from livedialog.models.influence_tracker import Influence, Verdict
from livedialog.turns.measures import DIRECTED, MEASURES, Figure, figure
from livedialog.turns.record import Corrected
from livedialog.turns.tally import Totals

Json = dict[str, Any]
_OF_GROUP = [name for name, each in MEASURES.items() if each.of_group and not each.momentary]
_OF_PERSON = [name for name, each in MEASURES.items() if each.of_person and not each.momentary]
_PATHS = {name: name.rpartition(".")[::2] for name in MEASURES}  # the group, if any, and the key


class Subject(NamedTuple):
    """Whose figures: everyone's, a person's, or a person's toward one other."""

    speaker: str | None = None
    toward: str | None = None


class FiveMinutes(msgspec.Struct, frozen=True):
    start_s: float
    end_s: float
    conversational_turns: int | None


class Stretch(msgspec.Struct, frozen=True):
    start_s: int
    end_s: int
    label: str = msgspec.field(name="class")


class ClassResult(msgspec.Struct, frozen=True):
    """One model's word on the whole conversation, or on one speaker."""

    model: str
    speaker: str | None
    probabilities: dict[str, float | None]
    status: str
    stretches: tuple[Stretch, ...] = ()
    episode_class: str | None = None  # whose stretches are episodes, if the model has such

    @property
    def episodes(self) -> list[Stretch]:
        return [each for each in self.stretches if each.label == self.episode_class]


class Direction(msgspec.Struct, frozen=True):
    """One person's influence on another. Format 1 has neither strength nor verdict."""

    source: str
    target: str
    weight: float | None
    gain: float | None
    gain_error: float | None
    beats_chance: bool | None
    strength: float | None = None
    strength_error: float | None = None
    verdict: str | None = None


# Each section of a model's results in summary.json, and the field that holds it.
_SECTIONS = {"classes": "probabilities", "class_status": "status", "stretches": "stretches"}
_SECTIONS |= {"episode_class": "episode_class"}


class Part(msgspec.Struct, frozen=True):
    """The figures and goals of one span: a phase, or the whole session."""

    start_s: float
    end_s: float
    names: tuple[str, ...]
    figures: dict[Subject, dict[str, Figure]]
    findings: tuple[Finding, ...] = ()  # of the whole session
    name: str = ""
    goals: tuple[GoalResult, ...] = ()

    @property
    def span(self) -> tuple[int, int]:
        return to_frames(self.start_s), to_frames(self.end_s)

    def figure(self, measure: str, speaker: str | None = None, toward: str | None = None) -> Figure:
        """Of two people, a figure toward the other is simply the person's own."""
        subject = Subject(speaker, toward if len(self.names) > 2 else None)
        return self.figures[subject].get(measure, Figure())

    def value(
        self, measure: str, speaker: str | None = None, toward: str | None = None
    ) -> float | None:
        return self.figure(measure, speaker, toward).value

    def obstacle(self, measure: str, speaker: str | None = None) -> Finding | None:
        """The finding that voids a measure here."""
        place = None if speaker is None else self.names.index(speaker)
        return voided(self.findings, MEASURES[measure].needs, *self.span, place)

    def why_absent(self, measure: str, speaker: str | None = None) -> str:
        if finding := self.obstacle(measure, speaker):
            return finding.sentence(self.names)
        if self.value("missing_s", speaker) == self.value("duration_s"):
            return "All of this time is missing"
        if self.figure(measure, speaker).bounds:
            return "Too much of this time is missing for somebody, so only its bounds are known"
        if Aspect.LEVEL in MEASURES[measure].needs:
            return "It takes audio, and five seconds of their speech"
        return "It did not come up, or there was too little to go by"

    def as_json(self) -> Json:
        """The measures, nested by their dotted names: everyone's, then each person's."""
        people: Json = {}
        for (speaker, toward), figures in self.figures.items():
            if speaker is not None and toward is not None:
                people[speaker].setdefault("toward", {})[toward] = _nested(figures)
            elif speaker is not None:
                people[speaker] = _nested(figures)
        everyone = _nested(self.figures[Subject()])
        return everyone | {"speakers": people, "goals": _plain(self.goals)}


class Summary(Part, frozen=True):
    phases: tuple[Part, ...] = ()
    five_minutes: tuple[FiveMinutes, ...] = ()
    classes: tuple[ClassResult, ...] = ()
    influence: tuple[Direction, ...] = ()
    alerts: tuple[AlertResult, ...] = ()
    corrections: tuple[Corrected, ...] = ()

    @property
    def warnings(self) -> list[str]:
        return [finding.sentence(self.names) for finding in self.findings]

    def as_json(self) -> Json:
        whole: Json = {"start_s": self.start_s, **super().as_json(), "classes": {}}
        for result in self.classes:
            owner = whole if result.speaker is None else whole["speakers"][result.speaker]
            for section, field in _SECTIONS.items():
                if (value := getattr(result, field)) is not None:
                    owner.setdefault(section, {})[result.model] = _plain(value)
        return whole | {
            "five_minutes": _plain(self.five_minutes),
            "phases": [
                {"name": part.name, "start_s": part.start_s, "end_s": part.end_s, **part.as_json()}
                for part in self.phases
            ],
            "influence": _plain(self.influence),
            "alerts": _plain(self.alerts),
            "warnings": self.warnings,
            "findings": [self._finding(finding) for finding in self.findings],
            "corrections": [each.as_json(self.names) for each in self.corrections],
        }

    @classmethod
    def from_json(
        cls, whole: Json, findings: Sequence[Finding] = (), corrections: Sequence[Corrected] = ()
    ) -> "Summary":
        """From any format version. What a version did not measure is absent."""
        owners = {None: whole, **whole["speakers"]}
        classes = [
            {"model": model, "speaker": speaker}
            | {f: owner[key][model] for key, f in _SECTIONS.items() if model in owner.get(key, ())}
            for speaker, owner in owners.items()
            for model in owner.get("classes", ())
        ]
        end_s = whole["start_s"] + whole["duration_s"] + whole.get("excluded_s", 0)
        return cls(
            **msgspec.structs.asdict(_part(whole | {"end_s": round(end_s, 2)}, findings)),
            phases=tuple(_part(phase, findings) for phase in whole.get("phases", ())),
            five_minutes=msgspec.convert(whole.get("five_minutes", ()), tuple[FiveMinutes, ...]),
            classes=msgspec.convert(classes, tuple[ClassResult, ...]),
            influence=msgspec.convert(whole["influence"], tuple[Direction, ...]),
            alerts=msgspec.convert(whole["alerts"], tuple[AlertResult, ...]),
            corrections=tuple(corrections),
        )

    def _finding(self, finding: Finding) -> Json:
        return {
            "kind": finding.kind,
            "speaker": None if finding.speaker is None else self.names[finding.speaker],
            "text": replace(finding, advice="").sentence(self.names),
            "advice": finding.advice,
            "spans": [{"start_s": to_seconds(a), "end_s": to_seconds(b)} for a, b in finding.spans],
            "voids": [
                name
                for name, defined in MEASURES.items()
                if not defined.momentary and voided([finding], defined.needs, *self.span)
            ],
        }


def number(value: float) -> float | None:
    return round(float(value), 6) if math.isfinite(value) else None


def measured(
    totals: Totals,
    names: Sequence[str],
    findings: Sequence[Finding],
    name: str = "",
    goals: tuple[GoalResult, ...] = (),
) -> Part:
    """Every measure of one span."""
    figures = {Subject(): {each: figure(totals, each, None, findings) for each in _OF_GROUP}}
    for own, speaker in enumerate(names):
        figures[Subject(speaker)] = {m: figure(totals, m, own, findings) for m in _OF_PERSON}
    for own, other in permutations(range(len(names)), 2) if len(names) > 2 else ():
        directed = {each: figure(totals, each, own, findings, other) for each in DIRECTED}
        figures[Subject(names[own], names[other])] = directed
    start, end = totals.span
    return Part(to_seconds(start), to_seconds(end), (*names,), figures, (*findings,), name, goals)


def directions(influence: Influence, moment: int, names: Sequence[str]) -> tuple[Direction, ...]:
    """Each person's influence on each of the others, at one moment."""
    test, beats_chance, found = influence.test, influence.beats_chance, []
    for source, target in permutations(range(len(names)), 2):
        at = moment, target, source
        gain = number(test.gain[at]), number(test.gain_error[at]), bool(beats_chance[at])
        strength = number(test.strength[at]), number(test.strength_error[at])
        verdict = Verdict(influence.verdict[at]).name.lower()
        weight = number(influence.theta[at])
        found.append(Direction(names[source], names[target], weight, *gain, *strength, verdict))
    return tuple(found)


def _plain(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def _nested(figures: Mapping[str, Figure]) -> Json:
    entries: Json = {}
    bounded = {}
    for name, (value, bounds) in figures.items():
        group, key = _PATHS[name]
        (entries.setdefault(group, {}) if group else entries)[key] = value
        if bounds:
            bounded[name] = list(bounds)
    return entries | {"bounds": bounded}


def _flattened(entries: Json) -> dict[str, Figure]:
    bounds = {name: (low, high) for name, (low, high) in entries.get("bounds", {}).items()}
    return {
        name: Figure(owner[key], bounds.get(name))
        for name, (group, key) in _PATHS.items()
        if key in (owner := entries.get(group, {}) if group else entries)
    }


def _part(entries: Json, findings: Sequence[Finding]) -> Part:
    figures = {Subject(): _flattened(entries)}
    for speaker, own in entries["speakers"].items():
        figures[Subject(speaker)] = _flattened(own)
        for toward, directed in own.get("toward", {}).items():
            figures[Subject(speaker, toward)] = _flattened(directed)
    span, names = (entries["start_s"], entries["end_s"]), (*entries["speakers"],)
    goals = msgspec.convert(entries.get("goals", ()), tuple[GoalResult, ...])
    return Part(*span, names, figures, (*findings,), entries.get("name", ""), goals)

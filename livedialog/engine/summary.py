"""A session's whole-session figures, as summary.json holds them."""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import Any

from livedialog.engine.pipeline import Pipeline
from livedialog.findings import Finding
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.models.influence_tracker import Influence
from livedialog.models.interface import Status
from livedialog.turns.measures import MEASURES, measure
from livedialog.turns.tally import Totals

Json = dict[str, Any]


def number(value: float) -> float | None:
    return round(float(value), 6) if math.isfinite(value) else None


def summarise(pipeline: Pipeline) -> Json:
    setup = pipeline.setup
    summary = {
        "start_s": to_seconds(setup.scope.start),
        **measured(pipeline.totals, setup.names, pipeline.findings),
        "classes": {},
    }
    origin_s = setup.scope.start // FRAMES_PER_SECOND
    for model in setup.models:
        scores = pipeline.overall_scores(model)
        for subject, name in enumerate(setup.subjects(model)):
            owner = summary if name is None else summary["speakers"][name]
            probabilities = map(number, scores.probability[0, subject])
            sections = {
                "classes": dict(zip(model.classes, probabilities, strict=True)),
                "class_status": Status(scores.status[0, subject]).name.lower(),
                "stretches": [
                    {"start_s": s.start_s + origin_s, "end_s": s.end_s + origin_s, "class": s.label}
                    for s in pipeline.stretches[model.name][subject].stretches()
                ],
            }
            for section, value in sections.items():
                owner.setdefault(section, {})[model.name] = value
    summary["influence"] = directions(pipeline.overall_influence(), 0, setup.names)
    summary["alerts"] = pipeline.alerts.summary()
    summary["warnings"] = [finding.sentence(setup.names) for finding in pipeline.findings]
    return summary


def measured(totals: Totals, names: Sequence[str], findings: Sequence[Finding]) -> Json:
    """Every measure of one span, nested by its dotted name: everyone's, then each person's."""

    def of(speaker: int | None) -> Json:
        nested: Json = {}
        for name, defined in MEASURES.items():
            if not defined.momentary and (
                defined.of_group if speaker is None else defined.of_person
            ):
                group, _, key = name.rpartition(".")
                value = measure(totals, name, speaker, findings)
                (nested.setdefault(group, {}) if group else nested)[key] = value
        return nested

    return of(None) | {"speakers": {name: of(speaker) for speaker, name in enumerate(names)}}


def directions(influence: Influence, moment: int, names: Sequence[str]) -> list[Json]:
    """Each person's influence on each of the others, at one moment."""
    return [
        {
            "source": names[source],
            "target": names[target],
            "weight": number(influence.theta[moment, target, source]),
            "gain": number(influence.gain[moment, target, source]),
            "gain_error": number(influence.gain_error[moment, target, source]),
            "beats_chance": bool(influence.beats_chance[moment, target, source]),
        }
        for source, target in permutations(range(len(names)), 2)
    ]

"""A session's whole-session figures, as summary.json holds them."""

import math
from typing import Any

from livedialog.engine.pipeline import Pipeline
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.models.influence_tracker import Influence
from livedialog.models.interface import Status
from livedialog.turns.measures import OF_PAIR, OF_PERSON, measure
from livedialog.turns.tally import Tally

Json = dict[str, Any]
DIRECTIONS = ((0, 1), (1, 0))  # source, target


def number(value: float) -> float | None:
    return round(float(value), 6) if math.isfinite(value) else None


def summarise(pipeline: Pipeline) -> Json:
    people = {name: _measures(pipeline.tally, n) for n, name in enumerate(pipeline.names)}
    summary = {
        "start_s": to_seconds(pipeline.scope.start),
        **_measures(pipeline.tally, None),
        "speakers": people,
        "classes": {},
    }
    origin_s = pipeline.scope.start // FRAMES_PER_SECOND
    for model in pipeline.models:
        scores = pipeline.scorers[model.name].overall()
        for subject, name in enumerate(pipeline.subjects(model)):
            owner = summary if name is None else people[name]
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
    summary["influence"] = directions(pipeline.influence.overall(), 0, pipeline.names)
    summary["alerts"] = pipeline.alerts.summary()
    detector = pipeline.detector
    summary["warnings"] = detector.health().session_warnings(pipeline.names) if detector else []
    return summary


def directions(influence: Influence, moment: int, names: tuple[str, ...]) -> list[Json]:
    """Each person's influence on the other at one moment."""
    return [
        {
            "source": names[source],
            "target": names[target],
            "weight": number(influence.theta[moment, target, source]),
            "gain": number(influence.gain[moment, target, source]),
            "gain_error": number(influence.gain_error[moment, target, source]),
            "beats_chance": bool(influence.beats_chance[moment, target, source]),
        }
        for source, target in DIRECTIONS
    ]


def _measures(tally: Tally, speaker: int | None) -> Json:
    nested: Json = {}
    for name in OF_PAIR if speaker is None else OF_PERSON:
        group, _, key = name.rpartition(".")
        (nested.setdefault(group, {}) if group else nested)[key] = measure(tally, name, speaker)
    return nested

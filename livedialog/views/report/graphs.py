"""The influence model's transition matrices, each with the graph of its likelier steps."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from markupsafe import Markup

from livedialog.arrays import Floats
from livedialog.models.influence_tracker import InfluenceTracker
from livedialog.views import wording
from livedialog.views.report import svg
from livedialog.views.report.review import Review

LEAST_DRAWN = 0.3  # above the even spread that a state never visited has
_SIZE = complex(260, 174)
_RADIUS = 23


@dataclass(frozen=True)
class Transitions:
    title: str
    matrix: list[list[float]]
    graph: Markup


def transitions(review: Review) -> list[Transitions]:
    tracker, names, matrices = InfluenceTracker, review.names, review.matrices
    people = range(len(names))
    shown = []
    for source, target in (*zip(people, people, strict=True), *permutations(people, 2)):
        earlier = "their own last state" if source == target else f"{names[source]}'s last state"
        title = f"{names[target]}, after {earlier}"
        matrix = matrices[target, source]
        shown.append(
            Transitions(title, matrix.tolist(), _graph(matrix, tracker.state_names, target, title))
        )
    return shown


def _graph(matrix: Floats, states: Sequence[str], person: int, title: str) -> Markup:
    """Points are complex numbers, which makes directions and normals one step each."""
    turns = [cmath.rect(1, math.tau * (n / len(states) - 3 / 8)) for n in range(len(states))]
    places = [_SIZE / 2 + complex(turn.real * 96, turn.imag * 80) for turn in turns]
    arrows, labels = [], []
    for before, after in np.argwhere(matrix >= LEAST_DRAWN).tolist():
        start, end = places[before], places[after]
        if before == after:
            outward = math.copysign(1, turns[before].real)
            pulls = (start + outward * (52 - 28j), start + outward * (52 + 28j))
            label_at = start + outward * 44 + math.copysign(20, turns[before].imag) * 1j
        else:
            bend = 1j * (end - start) / abs(end - start) * 13
            pulls = (start + (end - start) / 3 + bend, start + (end - start) * 2 / 3 + bend)
            # Off the middle, so that the labels of crossing and opposite arrows stay apart.
            is_diagonal = abs(before - after) == 2
            label_at = start + (end - start) * (0.3 if is_diagonal else 0.42) + bend * 0.8
        arrows += _arrow(start, pulls, end, float(matrix[before, after]), person)
        share = wording.percent(matrix[before, after])
        labels.append(svg.text(label_at.real, label_at.imag + 3.5, share, "middle name halo"))
    nodes = []
    for place, state in zip(places, states, strict=True):
        nodes.append(svg.tag("circle", css="node", cx=place.real, cy=place.imag, r=_RADIUS))
        for row, word in enumerate(state.split()):
            nodes.append(svg.text(place.real, place.imag - 2 + 11 * row, word, "middle name"))
    return svg.picture(_SIZE.real, _SIZE.imag, title, [*arrows, *nodes, *labels])


def _arrow(
    start: complex, pulls: tuple[complex, complex], end: complex, weight: float, person: int
) -> list[Markup]:
    leaving, arriving = (
        (pull - at) / abs(pull - at) for pull, at in zip(pulls, (start, end), strict=True)
    )
    tip = end + arriving * (_RADIUS + 1)
    neck = tip + arriving * 8
    shaft = f"M{_points(start + leaving * _RADIUS)}C{_points(*pulls, neck)}"
    head = f"M{_points(tip, neck + arriving * 4.5j, neck - arriving * 4.5j)}z"
    return [
        svg.tag(
            "path", css=f"curve stroke{person}", d=shaft, style=f"stroke-width:{4 * weight:.1f}"
        ),
        svg.tag("path", css=f"person{person}", d=head),
    ]


def _points(*points: complex) -> str:
    return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)

"""The histograms: response times, and the lengths of steady periods with their mixtures."""

import math

import numpy as np
from markupsafe import Markup

from livedialog.arrays import Floats, Ints
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.influence_tracker import InfluenceTracker
from livedialog.models.quantizer import Mixture
from livedialog.turns.activity import MISSING, speaks
from livedialog.turns.periods import segment
from livedialog.views import wording
from livedialog.views.report import svg
from livedialog.views.report.review import Review
from livedialog.views.report.svg import Scale

_WIDTH, _LEFT, _RIGHT = 350, 34, 334
_FEWEST_TO_FIT = 10
_LONGEST_PERIOD_S = 60
# Bins of whole frames, about evenly wide on the log axis.
_PERIOD_EDGES = np.unique(np.geomspace(1, _LONGEST_PERIOD_S * FRAMES_PER_SECOND, 30).round()) - 0.5


def _count_scale(x: Scale, tallest: float, bottom: float) -> tuple[Scale, list[Markup]]:
    step = max(svg.round_step(max(tallest, 1), 4), 1)
    y = Scale(0, max(math.ceil(tallest / step), 1) * step, bottom, 18)
    return y, svg.y_grid(x, y, step, wording.whole)


def offset_histograms(review: Review) -> list[Markup]:
    """One for each responder, on the same scales. The outer bars hold all that lies beyond."""
    offsets = [review.offsets(responder) for responder in range(len(review.names))]
    every = np.concatenate(offsets) / FRAMES_PER_SECOND
    if not len(every):
        return []
    low, high = min(np.quantile(every, 0.03), -1), max(np.quantile(every, 0.95), 2)
    tick = svg.round_step(high - low, 8)
    x = Scale(math.floor(low / tick) * tick, math.ceil(high / tick) * tick, _LEFT, _RIGHT)
    width = svg.round_step(x.high - x.low, 40 if len(every) > 100 else 20)
    width = min(width if round(tick / width, 6) % 1 == 0 else tick / 2, tick)
    edges = np.round(np.array(x.multiples(width)) * FRAMES_PER_SECOND)
    counts = [np.histogram(np.clip(each, edges[0], edges[-1]), edges)[0] for each in offsets]
    y, grid = _count_scale(x, float(np.max(counts)), 120)
    frame = [
        svg.boxes([(x.first, y.last, x(0), y.first)], "lane"),
        *grid,
        *svg.x_axis(x, y(0), [(value, f"{value:g}") for value in x.multiples(tick)]),
        svg.text(x(0) - 4, y(0) + 28, "← overlap", "end"),
        svg.text(x(0) + 4, y(0) + 28, "gap, in seconds →"),
    ]
    pictures = []
    for responder, name in enumerate(review.names):
        bars = _bars(x, y, edges / FRAMES_PER_SECOND, counts[responder].astype(float))
        parts = [*frame, svg.boxes(bars, f"person{responder}")]
        median = review.summary["speakers"][name]["transfers"]["median_offset_s"]
        if median is not None:
            at = x(min(max(median, x.low), x.high))
            parts.append(svg.line(at, y(0), at, y.last - 4, "flag marker"))
            label = f"median {wording.offset(median)}"
            parts.append(svg.text(min(max(at, 60), _WIDTH - 50), 10, label, "middle name"))
        pictures.append(svg.picture(_WIDTH, y(0) + 34, f"Response times of {name}", parts))
    return pictures


def _bars(x: Scale, y: Scale, edges: Floats, heights: Floats) -> list[tuple[float, ...]]:
    return [
        (x(left) + 0.4, y(height), x(right) - 0.4, y(0))
        for left, right, height in zip(edges, edges[1:], heights, strict=False)
        if height
    ]


def period_histograms(review: Review) -> list[tuple[str, Markup]]:
    """Each person's silences and speech, as in Cristani et al.'s figure 4."""
    periods = segment(review.activity)
    charts = []
    for talking, kind in enumerate(("silence", "speech")):
        for speaker, name in enumerate(review.names):
            chosen = (speaks(periods.state, speaker) == talking) & (periods.state != MISSING)
            lengths = periods.length[chosen]
            title = f"{name}: {len(lengths)} periods of {kind}"
            charts.append((title, _period_histogram(review, lengths, speaker, talking, title)))
    return charts


def _period_histogram(
    review: Review, lengths: Ints, speaker: int, talking: int, title: str
) -> Markup:
    quantizer = InfluenceTracker.quantizer
    edges = np.log(_PERIOD_EDGES / FRAMES_PER_SECOND)
    usual_width = edges[-1] - edges[-2]
    counts = np.histogram(np.minimum(lengths, _PERIOD_EDGES[-1]), _PERIOD_EDGES)[0]
    heights = counts * usual_width / np.diff(edges)  # the first bins are wider than the rest
    x = Scale(edges[0], edges[-1], _LEFT, _RIGHT)
    along = np.linspace(x.low, x.high, 120)
    components = np.zeros((0, len(along)))
    if len(lengths) >= _FEWEST_TO_FIT:
        values, times = np.unique(np.log(lengths / FRAMES_PER_SECOND), return_counts=True)
        mixture = Mixture.fit(values, times.astype(float), components=2, log=True)
        components = np.exp(mixture.log_joint(along)).T * len(lengths) * usual_width
    y, parts = _count_scale(x, max(heights.max(), components.max(initial=0)), 92)

    every_length = np.arange(1, int(_PERIOD_EDGES[-1]))
    labels = quantizer.label(every_length, np.full(len(every_length), talking, np.int16))[:, 0]
    boundary_s = every_length[labels == labels[-1]][0] / FRAMES_PER_SECOND
    is_long = (edges[:-1] + edges[1:]) / 2 >= math.log(boundary_s)
    parts += [
        svg.boxes(_bars(x, y, edges, heights * ~is_long), f"person{speaker} pale"),
        svg.boxes(_bars(x, y, edges, heights * is_long), f"person{speaker}"),
        *(svg.curve(zip(map(x, along), map(y, c), strict=True), "mixture") for c in components),
        *svg.x_axis(x, y(0), [(math.log(tick), f"{tick:g} s") for tick in (0.01, 0.1, 1, 10)]),
        svg.text(x(math.log(boundary_s)), 10, f"short ← {boundary_s:.2f} s → long", "middle"),
    ]
    return svg.picture(_WIDTH, y(0) + 18, title, parts)

"""Charts, and those of one session. Shapes stretch to any width; labels stay ordinary text."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.engine.goals import describe
from livedialog.engine.summary import ClassResult
from livedialog.frames import FRAMES_PER_SECOND, to_seconds
from livedialog.review.session import PERIOD_BINS, QUANTIZER, Review, bin_means, histogram
from livedialog.views import wording

Writer = Callable[[float], str]
TIME_STEPS_S = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)
STATES = QUANTIZER.state_names
_SERIES = 6  # line styles in the style sheet
_POINTS = 300
_MOST_NUMBERED_BARS = 14


def round_ticks(values: Iterable[float], most: int) -> list[float]:
    """Those of the round range that holds the values in about `most` steps."""
    known = [value for value in values if not math.isnan(value)]
    least = (max(known) - min(known) or 1) / most
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
    first, last = math.floor(min(known) / step + 1e-9), math.ceil(max(known) / step - 1e-9)
    return [n * step for n in range(first, max(last, first + 1) + 1)]


def time_step(span_s: float, most: int) -> int:
    return next((step for step in TIME_STEPS_S if step * most >= span_s), TIME_STEPS_S[-1])


def clock_ticks(start_s: float, end_s: float) -> dict[float, str]:
    step = time_step(end_s - start_s, 6)
    times = range(math.ceil(start_s / step) * step, math.floor(end_s) + 1, step)
    return {time_s: wording.clock(time_s) for time_s in times}


class Chart:
    """Runs across `x`, with a round y axis that holds the `values`.

    Shapes are given in the data's units, and their colours are in the style sheet.
    """

    def __init__(
        self, title: str, x: Sequence[float], values: Iterable[float], write: Writer = "{:g}".format
    ) -> None:
        ticks = round_ticks(values, 4)
        self.title, self.left, self.right = title, x[0], x[-1]
        self.bottom, self.top = ticks[0], ticks[-1]
        self.is_over_time = False  # if so, a click on it is a time in the session
        self.paths: list[tuple[str, str]] = []  # CSS classes and SVG outline
        self.labels: list[tuple[str, float, float, str]] = []  # words, x, y and CSS class
        self.legend: dict[str, str] = {}  # words, by CSS classes
        for value in ticks:
            self.curve([(self.left, value), (self.right, value)], "grid")
            self.label(write(value), self.left, value, "left")

    def _place(self, x: float, y: float) -> tuple[float, float]:
        """In percent of the plot, from its top left."""
        across = (x - self.left) / (self.right - self.left)
        return round(100 * across, 2), round(100 * (self.top - y) / (self.top - self.bottom), 2)

    def _at(self, x: float, y: float) -> str:
        return "{:g} {:g}".format(*self._place(x, y))

    def boxes(self, boxes: Iterable[Sequence[float]], css: str) -> None:
        """Each is left, right, bottom and top."""
        corners = (map(self._at, (a, a, b, b), (c, d, d, c)) for a, b, c, d in boxes if d > c)
        self.paths.append((f"area {css}", "".join(f"M{' '.join(box)}z" for box in corners)))

    def bars(self, edges: Floats, tops: Floats | Ints, css: str, base: Floats | int = 0) -> None:
        self.boxes(np.broadcast(edges[:-1], edges[1:], base, tops), f"{css} bar")

    def curve(self, points: Iterable[Sequence[float]], css: str) -> None:
        """A line through the points, broken where one is NaN."""
        steps, is_broken = [], True
        for x, y in points:
            if not math.isnan(y):
                steps.append(f"M{self._at(x, y)}h.001" if is_broken else f"L{self._at(x, y)}")
            is_broken = math.isnan(y)
        self.paths.append((f"curve {css}", "".join(steps)))

    def dots(self, points: Iterable[Sequence[float]], css: str) -> None:
        self.curve((each for point in points for each in (point, (0, math.nan))), f"dots {css}")

    def label(self, words: str, x: float, y: float, css: str = "above") -> None:
        self.labels.append((words, *self._place(x, y), css))

    def x_axis(self, ticks: dict[float, str]) -> None:
        for value, words in ticks.items():
            self.label(words, value, self.bottom, "below")


def _over_time(
    review: Review, title: str, values: Iterable[float], write: Writer = "{:g}".format
) -> Chart:
    chart = Chart(title, (to_seconds(review.start), to_seconds(review.end)), values, write)
    chart.x_axis(clock_ticks(chart.left, chart.right))
    chart.is_over_time = True
    return chart


def five_minutes(review: Review) -> Chart | None:
    parts = review.summary.five_minutes
    if len(parts) < 2 or parts[0].conversational_turns is None:
        return None
    counts = [part.conversational_turns or 0 for part in parts]
    chart = _over_time(review, "Conversational turns in each five minutes", [0, 4, *counts])
    for part, count in zip(parts, counts, strict=True):
        start, end = part.start_s, part.end_s
        chart.boxes([(start, end, 0, count)], "everyone bar" + " pale" * (end - start < 299))
        if len(parts) <= _MOST_NUMBERED_BARS and end - start >= 100:
            chart.label(str(count), (start + end) / 2, count)
    return chart


def probabilities(review: Review, result: ClassResult, only: str = "") -> Chart | None:
    """A line for each class, or `only` one; pale where the model does not stand by it."""
    track = review.tracks.get((result.model, result.speaker))
    if track is None or np.isnan([*track.probabilities.values()]).all():
        return None
    title = f"How much the timing is like {only}" if only else describe(track.model, track.subject)
    chart = _over_time(review, title, [0, 1], wording.percent)
    chart.boxes([(each.start_s, each.end_s, 0, 1) for each in result.episodes], "episode")
    edges = review.bins(math.ceil(len(track.times_s) / _POINTS))
    for index, label in enumerate([only] if only else track.probabilities):
        values, css = track.probabilities[label], "watched" if only else f"series{index % _SERIES}"
        scored = ~np.isnan(values)
        doubted = [(scored, " pale")] * bool((scored & ~track.believed).any())
        for counted, tone in (*doubted, (scored & track.believed, "")):
            means = bin_means(track.times_s - 0.5, values, counted, edges)
            chart.curve(zip(edges[1:].tolist(), means.tolist(), strict=True), css + tone)
        chart.legend |= {} if only else {css: label}
    return chart


def levels(review: Review) -> Chart | None:
    if not review.record.levels or review.summary.obstacle("level_change_db"):
        return None
    edges = review.bins(max(time_step(to_seconds(len(review.activity)), 60), 10))
    changes = [review.level_changes(speaker, edges) for speaker in range(len(review.names))]
    title, reach = "Each voice against its own start", [-5, 5, *np.hstack(changes)]
    chart = _over_time(review, title, reach, lambda db: f"{db:+g} dB" if db else "start")
    for speaker, means in enumerate(changes):
        points = np.column_stack(((edges[:-1] + edges[1:]) / 2, means))[~np.isnan(means)].tolist()
        chart.curve(points, f"person{speaker}")
        chart.dots(points, f"small person{speaker}")
        chart.legend[f"person{speaker}"] = review.names[speaker]
    return chart


def contested_overlap(review: Review) -> Chart | None:
    """Each person's seconds of interrupting, stacked, and the line that the summary fitted."""
    mean, rise = (review.summary.value(f"contested_overlap.{k}s_per_min") for k in ("", "rise_"))
    if mean is None or rise is None:
        return None
    edges = review.bins(step_s := max(time_step(to_seconds(len(review.activity)), 40), 30))
    each = [review.interrupting(speaker, edges, step_s) for speaker in range(len(review.names))]
    tops, ends = np.cumsum(each, axis=0), (mean - rise / 2, mean + rise / 2)
    chart = _over_time(review, "Seconds spent interrupting, in a minute", [0, 4, *tops[-1], *ends])
    for speaker, name in enumerate(review.names):
        chart.bars(edges, tops[speaker], f"person{speaker}", tops[speaker] - each[speaker])
        chart.legend[f"person{speaker}"] = name
    chart.curve(zip(edges[[0, -1]], ends, strict=True), "trend")
    change = wording.written("contested_overlap.rise_s_per_min", rise)
    chart.legend["trend"] = f"trend: {change} from start to end"
    return chart


def responses(review: Review) -> Iterable[Chart]:
    """One for each responder, on the same scales."""
    medians = [review.summary.value("responses.median_s", name) for name in review.names]
    times = {n: review.responses(n) for n, median in enumerate(medians) if median is not None}
    every = np.concatenate([[], *times.values()])
    ticks = round_ticks([-1, 2, *(np.quantile(every, [0.03, 0.95]) if times else ())], 7)
    bars = (len(ticks) - 1) * (5 if len(every) > 100 else 2)
    edges = np.linspace(ticks[0], ticks[-1], bars + 1).round(2)
    counts = {speaker: histogram(own, edges) for speaker, own in times.items()}
    for speaker, heights in counts.items():
        title = f"{review.names[speaker]}: {wording.counted(heights.sum(), 'response')}"
        chart = Chart(title, ticks, [0, 4, *np.hstack([*counts.values()])])
        chart.boxes([(chart.left, 0, 0, chart.top)], "shade")
        chart.bars(edges, heights, f"person{speaker}")
        chart.x_axis({tick: f"{tick:g} s" for tick in ticks})
        at = min(max(medians[speaker] or 0, chart.left), chart.right)
        chart.curve([(at, 0), (at, chart.top)], "trend")
        typical = wording.written("responses.median_s", medians[speaker])
        chart.label(f"typical: {typical}", at, chart.top)
        yield chart


def periods(review: Review) -> Iterable[Chart]:
    """Each person's silences and speech, over their log seconds."""
    edges = np.log(PERIOD_BINS / FRAMES_PER_SECOND)
    along = np.linspace(edges[0], edges[-1], 80)
    for speaker, name in enumerate(review.names):
        for talking, kind in enumerate(("silence", "speech")):
            count, heights, components = review.periods(speaker, talking, along)
            title = f"{name}: {wording.counted(count, 'period')} of {kind}"
            chart = Chart(title, along.tolist(), [0, 4, *heights, *components.flat])
            long_s = to_seconds((QUANTIZER.silence, QUANTIZER.speech)[talking][0])
            is_long = (edges[:-1] + edges[1:]) / 2 >= math.log(long_s)
            chart.bars(edges, heights * ~is_long, f"person{speaker} pale")
            chart.bars(edges, heights * is_long, f"person{speaker}")
            for component in components:
                chart.curve(zip(along, component, strict=True), "mixture")
            chart.x_axis({math.log(tick): f"{tick:g} s" for tick in (0.01, 0.1, 1, 10)})
            chart.label(f"short ← {long_s:.2f} s → long", math.log(long_s), chart.top)
            yield chart

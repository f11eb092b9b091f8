"""The charts along the session's clock: who spoke when, and the class probabilities."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from livedialog.arrays import Flags, Floats
from livedialog.engine.alerts import describe
from livedialog.frames import FRAMES_PER_SECOND, spans_of, to_seconds
from livedialog.models.interface import Status
from livedialog.turns.activity import MISSING, overlaps, speaks
from livedialog.views import wording
from livedialog.views.report import svg
from livedialog.views.report.review import Review, ScoreTrack
from livedialog.views.report.svg import PAGE_WIDTH, Scale

SERIES = 6  # line styles in the style sheet
_LEFT, _RIGHT = 84, PAGE_WIDTH - 22
_MOST_ROWS = 12
_LONGEST_EXACT_ROW_S = 300  # beyond this, most talkspurts are thinner than a pixel
_BINS = 300
_TOP, _LANE, _STRIP = 13, 14, 4


def row_seconds(review: Review) -> int:
    length_s = to_seconds(len(review.activity))
    if length_s <= 60:
        return svg.time_step(length_s, 1)
    return max(svg.time_step(length_s, _MOST_ROWS // 2 if length_s <= 1800 else _MOST_ROWS), 60)


def is_binned(review: Review) -> bool:
    return row_seconds(review) > _LONGEST_EXACT_ROW_S


def timeline(review: Review) -> list[Markup]:
    """The session in rows, like lines of text, so that a printer can break between them."""
    frames = row_seconds(review) * FRAMES_PER_SECOND
    return [_row(review, start, frames) for start in range(review.start, review.end, frames)]


def _row(review: Review, start: int, frames: int) -> Markup:
    x = Scale(to_seconds(start), to_seconds(start + frames), _LEFT, _RIGHT)
    activity = review.activity[start - review.start :][:frames]
    right = x(to_seconds(start + len(activity)))
    draw = _share_bars if is_binned(review) else _span_bars
    parts = []
    bottom = _TOP + len(review.names) * (_LANE + _STRIP)
    for speaker, top in enumerate(range(_TOP, bottom, _LANE + _STRIP)):
        talks, under = speaks(activity, speaker), top + _LANE
        parts += [
            svg.text(_LEFT - 8, top + 11, svg.shortened(review.names[speaker], 11), "end name"),
            svg.boxes([(_LEFT, top, right, under)], "lane"),
            svg.boxes(draw(talks, x, top, under), f"person{speaker}"),
            svg.boxes(draw(talks & overlaps(activity), x, under - _STRIP, under), "overlap"),
        ]
    parts += [
        svg.boxes(_span_bars(activity == MISSING, x, _TOP, bottom), "missing"),
        *_clock_axis(x, bottom),
        *_flags(review, x, bottom),
    ]
    span = f"{wording.clock(x.low)} to {wording.clock(to_seconds(start + len(activity)))}"
    return _listenable(x, bottom + 18, (_TOP - 3, bottom), f"Talk, {span}", parts)


def _span_bars(flags: Flags, x: Scale, top: float, bottom: float) -> Iterator[tuple[float, ...]]:
    for start, end in (spans_of(flags) / FRAMES_PER_SECOND + x.low).tolist():
        yield x(start), top, max(x(end), x(start) + 0.4), bottom


def _share_bars(flags: Flags, x: Scale, top: float, bottom: float) -> Iterator[tuple[float, ...]]:
    size = round((x.high - x.low) * FRAMES_PER_SECOND / _BINS)
    width = (x.last - x.first) / _BINS
    shares = np.pad(flags, (0, size * _BINS - len(flags))).reshape(_BINS, size).mean(axis=1)
    for index in shares.nonzero()[0].tolist():
        left = x.first + index * width
        yield left, bottom - (bottom - top) * shares[index], left + width, bottom


def _clock_axis(x: Scale, y: float) -> list[Markup]:
    ticks = x.multiples(svg.time_step(x.high - x.low, 8))
    return svg.x_axis(x, y, [(tick, wording.clock(tick)) for tick in ticks])


def _flags(review: Review, x: Scale, bottom: float) -> Iterator[Markup]:
    flags = [(to_seconds(at), f"▼{n}", "marker") for n, (at, _) in enumerate(review.markers, 1)]
    flags += [(alert.time_s, "◆", "alert") for alert in review.alerts]
    is_last = x.high >= to_seconds(review.end)
    for time_s, sign, css in flags:
        if x.low <= time_s < x.high or (is_last and time_s == x.high):
            yield svg.line(x(time_s), 9, x(time_s), bottom, f"flag {css}")
            yield svg.text(x(time_s) - 4.5, 9, sign, css)


def _listenable(
    x: Scale, height: float, reach: tuple[float, float], description: str, parts: list[Markup]
) -> Markup:
    """The page's script turns a click on the `seek` box into a time, and moves the play head."""
    top, bottom = reach
    seek = svg.tag(
        "rect",
        css="seek",
        x=x.first,
        y=top,
        width=x.last - x.first,
        height=bottom - top,
        data_from=x.low,
        data_to=x.high,
    )
    head = svg.line(-9, top, -9, bottom, "playhead")
    return svg.picture(PAGE_WIDTH, height, description, [*parts, head, seek])


def probabilities(review: Review, track: ScoreTrack) -> Markup:
    """A line a class, pale where the model finds the talk unfamiliar."""
    x = Scale(to_seconds(review.start), to_seconds(review.end), _LEFT, _RIGHT)
    y = Scale(0, 1, 84, 8)
    size = -(-len(track.status) // _BINS)
    believed, everywhere = track.status == Status.OK, np.ones(len(track.status), bool)
    means = _bin_means(track.probability, believed, size)
    doubtful = _bin_means(track.probability, ~np.isnan(track.probability[:, 0]), size)
    unfamiliar = _bin_means(track.status[:, None] == Status.UNFAMILIAR, everywhere, size)
    first_s = review.start // FRAMES_PER_SECOND
    edges = np.clip(first_s + size * np.arange(len(means) + 1), x.low, x.high)
    odd_spans = edges[spans_of(unfamiliar[:, 0] > 0.5)].tolist()
    parts = [
        svg.boxes([(x(start), y(1), x(end), y(0)) for start, end in odd_spans], "unfamiliar"),
        *svg.y_grid(x, y, 0.5, wording.percent),
        *_clock_axis(x, y(0) + 3),
    ]
    for lines, tone in [(doubtful, "pale")] * track.is_ever_unfamiliar + [(means, "")]:
        for index, column in enumerate(lines.T):
            points = zip(map(x, edges[1:]), map(y, column), strict=True)
            parts.append(svg.curve(points, f"series{index % SERIES} {tone}"))
    description = f"Class probabilities of {describe(track.model, track.subject)}"
    return _listenable(x, y(0) + 22, (y(1), y(0)), description, parts)


def _bin_means(values: Floats, counted: Flags, size: int) -> Floats:
    """The mean of each `size` rows; NaN where under half of them count."""
    starts = np.arange(0, len(values), size)
    sums = np.add.reduceat(np.where(counted[:, None], values, 0.0), starts)
    counts = np.add.reduceat(counted.astype(float), starts)
    return np.asarray(sums / np.where(2 * counts >= size, counts, np.nan)[:, None])

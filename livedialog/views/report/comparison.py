"""Several sessions side by side, in the order given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from livedialog.engine.alerts import describe
from livedialog.errors import InputError
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.settings import ANALYSIS_SETTINGS
from livedialog.text import matched
from livedialog.views import wording
from livedialog.views.report import figures, svg
from livedialog.views.report.figures import Figure
from livedialog.views.report.findings import FEW_RESPONSES, class_verdict
from livedialog.views.report.review import Review
from livedialog.views.report.svg import Scale

_CHARTED = (figures.TALK_SHARE, figures.TURN_LENGTH, figures.RESPONSE, figures.EXCHANGE_RATE)
_WIDTH = 350


@dataclass(frozen=True)
class ComparedRow:
    label: str
    cells: list[str]
    change: str = ""


class Comparison:
    """People are matched by name where a session shares one with the first, else by channel."""

    def __init__(self, reviews: Sequence[Review]) -> None:
        self.reviews = reviews
        self.names = reviews[0].names
        self._matched = [self._match(review.names) for review in reviews]

    def _match(self, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) != len(self.names):
            raise InputError("sessions are compared only if they have as many speakers")
        return matched(names, self.names)

    def values(self, figure: Figure, person: int | None) -> list[float | None]:
        return [
            figure.value(review, None if person is None else names[person])
            for review, names in zip(self.reviews, self._matched, strict=True)
        ]

    def cautions(self) -> list[str]:
        lines = [
            f"In {review.title}, {names[person]} is set beside {self.names[person]}."
            for review, names in zip(self.reviews, self._matched, strict=True)
            for person in range(len(review.names))
            if names[person] != self.names[person]
        ]
        if lines:
            lines = [f"The names differ. {' '.join(lines)} Check that this is what you mean."]
        if thin := [review.title for review in self.reviews if _has_few_responses(review)]:
            lines.append(
                f"Someone had fewer than {FEW_RESPONSES} responses in {', '.join(thin)}: "
                "too few to read much into a change."
            )
        settings = [review.settings for review in self.reviews]
        for name in ANALYSIS_SETTINGS:
            values = [getattr(each, name) for each in settings]
            if isinstance(values[0], int | float) and len(set(values)) > 1:
                listed = ", ".join(f"{value:g}" for value in values)
                lines.append(f"The setting {name} differs ({listed}), which changes some figures.")
        if len({bool(review.stored.metadata.get("sample_rate")) for review in self.reviews}) > 1:
            lines.append(
                "Some sessions were measured from audio and some from timing files, "
                "whose labels may mark pauses differently."
            )
        return lines

    def headlines(self) -> list[str]:
        return [
            *(
                f"{name}'s share of the talk {self._from_to(figures.TALK_SHARE, person)}. "
                f"Their typical turn {self._from_to(figures.TURN_LENGTH, person)}, and their "
                f"typical response time {self._from_to(figures.RESPONSE, person)}."
                for person, name in enumerate(self.names)
            ),
            f"Conversational turns a minute {self._from_to(figures.EXCHANGE_RATE, None)}.",
        ]

    def _from_to(self, figure: Figure, person: int | None) -> str:
        values = self.values(figure, person)
        if None in (values[0], values[-1]):
            return "cannot be compared"
        first, last = figure.write(values[0]), figure.write(values[-1])
        return f"stayed at {first}" if first == last else f"went from {first} to {last}"

    def groups(self) -> list[tuple[str, list[ComparedRow]]]:
        people = [
            (name, [self._row(figure, person) for figure in figures.COMPARED_OF_PERSON])
            for person, name in enumerate(self.names)
        ]
        together = [self._row(figure, None) for figure in figures.COMPARED_OF_PAIR]
        influence = [wording.influence(review.summary["influence"]) for review in self.reviews]
        patterns = [ComparedRow("Influence beyond chance", influence), *self._class_rows()]
        return [("Together", together), *people, ("Patterns", patterns)]

    def _row(self, figure: Figure, person: int | None) -> ComparedRow:
        values = self.values(figure, person)
        return ComparedRow(
            figure.label, [*map(figure.write, values)], figure.change(values[0], values[-1])
        )

    def _class_rows(self) -> list[ComparedRow]:
        models = {t.model: t.subject is not None for review in self.reviews for t in review.tracks}
        return [
            ComparedRow(
                f"Model {describe(model, None if person is None else self.names[person])}",
                [
                    class_verdict(review, model, None if person is None else names[person])
                    for review, names in zip(self.reviews, self._matched, strict=True)
                ],
            )
            for model, per_person in models.items()
            for person in (range(len(self.names)) if per_person else (None,))
        ]

    def charts(self) -> list[tuple[str, Markup]]:
        return [(figure.label, self._chart(figure)) for figure in _CHARTED]

    def _chart(self, figure: Figure) -> Markup:
        people = (None,) if figure is figures.EXCHANGE_RATE else range(len(self.names))
        values = np.array([self.values(figure, person) for person in people], float)
        ranges = np.array([self._ranges(figure, person) for person in people])
        known = np.nan_to_num([*values.ravel(), *ranges.ravel(), 0])
        low, high = known.min(), max(known.max(), 0.5)
        step = svg.round_step(high - low, 4)
        x = Scale(0.5, len(self.reviews) + 0.5, 58, _WIDTH - 8)
        y = Scale(math.floor(low / step) * step, math.ceil(high / step) * step, 104, 8)
        numbers = range(1, len(self.reviews) + 1)
        parts = svg.y_grid(x, y, step, figure.write)
        parts += svg.x_axis(x, y.first, [(n, self._tick(n)) for n in numbers])
        for person, series, intervals in zip(people, values, ranges, strict=True):
            style = "-pair" if person is None else person
            places = [
                x(n) + (0 if person is None else 6 * person - 3 * len(people) + 3) for n in numbers
            ]
            parts.append(svg.curve(zip(places, map(y, series), strict=True), f"stroke{style}"))
            for at, value, (lower, upper) in zip(places, series, intervals, strict=True):
                parts.append(svg.curve([(at, y(lower)), (at, y(upper))], f"stroke{style} range"))
                if not math.isnan(value):
                    corner = {"x": at - 3.5, "y": y(value) - 3.5, "rx": 0 if person else 4}
                    parts.append(svg.tag("rect", css=f"person{style}", width=7, height=7, **corner))
        return svg.picture(_WIDTH, y.first + 20, f"{figure.label} in each session", parts)

    def _tick(self, number: int) -> str:
        letters = max(44 // len(self.reviews), 2)
        titles = [svg.shortened(review.title, letters) for review in self.reviews]
        is_clear = letters >= 7 and len(set(titles)) == len(titles)
        return titles[number - 1] if is_clear else str(number)

    def _ranges(self, figure: Figure, person: int | None) -> list[tuple[float, float]]:
        """For the medians, a 95% interval in each session; NaN elsewhere."""
        ranges = []
        for review, names in zip(self.reviews, self._matched, strict=True):
            speaker = review.names.index(names[person or 0])
            frames: Sequence[float] = ()
            if figure is figures.RESPONSE:
                frames = review.offsets(speaker).tolist()
            elif figure is figures.TURN_LENGTH:
                frames = [turn.end - turn.start for turn in review.of_kind("turn", speaker)]
            ranges.append(median_interval([length / FRAMES_PER_SECOND for length in frames]))
        return ranges


def _has_few_responses(review: Review) -> bool:
    return any(len(review.offsets(speaker)) < FEW_RESPONSES for speaker in range(len(review.names)))


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """The order statistics that hold the true median 95 times in 100, whatever the distribution."""
    if len(values) < FEW_RESPONSES:
        return math.nan, math.nan
    ordered = sorted(values)
    outside = int((len(values) - 1 - 1.96 * math.sqrt(len(values))) / 2)
    return ordered[outside], ordered[-1 - outside]

"""Tables of measures, in which every absent figure points to its reason."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from livedialog.engine.summary import Json
from livedialog.turns.measures import MEASURES
from livedialog.views import wording
from livedialog.views.report import figures
from livedialog.views.report.review import Review

_MOST_PHASES_ACROSS = 6


class Cell(NamedTuple):
    text: str = ""
    reason: int = 0  # its number under the table
    css: str = ""


class Row(NamedTuple):
    """Without cells, it is the heading of the rows after it."""

    label: str
    cells: Sequence[Cell] = ()
    meaning: str = ""


@dataclass
class Table:
    columns: Sequence[str]
    rows: list[Row] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    def absent(self, reason: str) -> Cell:
        reason = figures.sentence(reason)
        if reason not in self.reasons:
            self.reasons.append(reason)
        return Cell("–", self.reasons.index(reason) + 1)

    def cell(
        self, review: Review, measure: str, name: str | None, part: Json | None, toward: str = ""
    ) -> Cell:
        defined = MEASURES[measure]
        if not (defined.of_group if name is None else defined.of_person):
            return Cell()
        value = review.value(measure, name, toward, part)
        if value is None:
            return self.absent(figures.why_absent(review, measure, part))
        return Cell(figures.written(measure, value))


def _by_person(
    review: Review, groups: dict[str, list[str]], part: Json | None, with_everyone: bool
) -> Table:
    owners = [*review.names, *[None] * with_everyone]
    table = Table([name or "Everyone" for name in owners])
    for title, measures in groups.items():
        table.rows += [Row(title)] * bool(title)
        for measure in measures:
            cells = [table.cell(review, measure, name, part) for name in owners]
            table.rows.append(Row(figures.label(measure), cells, figures.meaning(measure, review)))
    return table


def main_table(review: Review) -> Table:
    main = ("talk_s", *figures.main_measures(review.settings.preset), "longest_monologue_s")
    return _by_person(review, {"": [m for m in main if MEASURES[m].of_person]}, None, False)


def full_table(review: Review, part: Json | None = None) -> Table:
    """Every measure of the session, or of one phase."""
    groups = {title: [*measures] for title, measures in figures.GROUPS.items()}
    named = {measure for measures in groups.values() for measure in measures}
    if others := [m for m, each in MEASURES.items() if m not in named and not each.momentary]:
        groups["Others"] = others
    if review.settings.preset == "parent-child":  # where a long silence is waiting
        groups["Silences"] = [m for m in groups["Silences"] if not m.startswith("dead_air")]
    return _by_person(review, groups, part, True)


def interruption_table(review: Review) -> Table:
    """Rows interrupt columns."""
    table = Table(review.names)
    for name in review.names:
        cells = [
            Cell()
            if other == name
            else table.cell(review, "interruptions.count", name, None, other)
            for other in review.names
        ]
        table.rows.append(Row(f"{name} interrupted", cells))
    return table


def phase_tables(review: Review) -> list[Table]:
    phases, most = review.summary["phases"], _MOST_PHASES_ACROSS
    return [_phase_table(review, phases[n : n + most]) for n in range(0, len(phases), most)]


def _phase_table(review: Review, phases: list[Json]) -> Table:
    table = Table([phase["name"] for phase in phases])
    main = figures.main_measures(review.settings.preset)
    as_goals = {(g["measure"], g["speaker"]) for g in phases[0]["goals"] if not g["toward"]}

    def add(name: str | None, measures: Sequence[str]) -> None:
        for measure in (each for each in measures if (each, name) not in as_goals):
            cells = [table.cell(review, measure, name, phase) for phase in phases]
            table.rows.append(Row(figures.label(measure), cells))

    table.rows.append(Row("Starts at", [Cell(wording.clock(each["start_s"])) for each in phases]))
    add(None, ["duration_s", *(measure for measure in main if not MEASURES[measure].of_person)])
    table.rows += [Row("Goals")] * bool(phases[0]["goals"])
    for goals in zip(*(phase["goals"] for phase in phases), strict=True):
        cells = [_goal_cell(table, goal) for goal in goals]
        table.rows.append(Row(goals[0]["goal"], cells, figures.goal_band(goals[0])))
    for name in review.names:
        table.rows.append(Row(name))
        add(name, [measure for measure in main if MEASURES[measure].of_person])
    return table


def _goal_cell(table: Table, goal: Json) -> Cell:
    if goal["value"] is None:
        return table.absent(goal["cue"])
    return Cell(figures.goal_value(goal), css=goal["verdict"])

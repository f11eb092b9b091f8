"""Tables of measures, in which every absent figure points to its reason."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from livedialog.engine.summary import Part
from livedialog.review.courses import MAIN
from livedialog.review.session import Review
from livedialog.turns.measures import GROUPS, MEASURES
from livedialog.views import wording
from livedialog.views.presenter import goal_card

_MOST_PHASES_ACROSS = 6


class Cell(NamedTuple):
    text: str = ""
    css: str = ""
    bounds: str = ""
    reason: str = ""  # why it has no figure


class Table:
    def __init__(self, columns: Iterable[str]) -> None:
        self.columns = [*columns]
        self.rows: list[tuple[str, list[Cell], str]] = []
        self.reasons: dict[str, int] = {}  # with their numbers under the table

    def add(self, label: str, cells: Iterable[Cell | str] = (), meaning: str = "") -> None:
        """A row without cells is the heading of the rows after it."""
        row = [Cell(each) if isinstance(each, str) else each for each in cells]
        self.rows.append((label, row, meaning))
        for cell in (each for each in row if each.reason):
            self.reasons.setdefault(cell.reason, len(self.reasons) + 1)


def absent(reason: str, bounds: str = "") -> Cell:
    return Cell("–", bounds=bounds, reason=wording.sentence(reason))


def _cell(part: Part, measure: str, name: str | None, toward: str | None = None) -> Cell:
    if not (MEASURES[measure].of_person if name else MEASURES[measure].of_group):
        return Cell()
    figure = part.figure(measure, name, toward)
    if figure.value is None:
        return absent(part.why_absent(measure, name), wording.bounds(measure, figure))
    return Cell(wording.written(measure, figure.value), bounds=wording.bounds(measure, figure))


def _by_person(
    review: Review, part: Part, groups: Mapping[str, Sequence[str]], *owners: str | None
) -> Table:
    table = Table(name or "Everyone" for name in owners)
    for title, measures in groups.items():
        if title:
            table.add(title)
        for measure in measures:
            meaning = MEASURES[measure].meaning.format_map(vars(review.settings))
            table.add(MEASURES[measure].label, (_cell(part, measure, n) for n in owners), meaning)
    return table


def main_table(review: Review) -> Table:
    """The main measures, and those of the goals."""
    summary = review.summary
    main = ["talk_s", *["missing_s"] * bool(summary.value("missing_s")), *MAIN]
    main += [goal.measure for goal in summary.goals if goal.measure in MEASURES]
    own = [m for m in dict.fromkeys([*main, "longest_monologue_s"]) if MEASURES[m].of_person]
    if review.for_client:
        own = [m for m in own if any(summary.value(m, name) is not None for name in review.names)]
    return _by_person(review, summary, {"": own}, *review.names)


def full_table(review: Review, part: Part) -> Table:
    """Every measure of the session, or of one phase. Where one should wait, no air is dead."""
    left_out = ("dead_air",) if review.goal_on("wait_time") else ()
    groups = {key: [m for m in own if not m.startswith(left_out)] for key, own in GROUPS.items()}
    return _by_person(review, part, groups, *review.names, None)


def interruption_table(part: Part) -> Table:
    """Rows interrupt columns."""
    table, measure = Table(part.names), "interruptions.count"
    for name in part.names:
        cells = ("" if other == name else _cell(part, measure, name, other) for other in part.names)
        table.add(f"{name} interrupted", cells)
    return table


def phase_tables(phases: Sequence[Part]) -> list[Table]:
    most = _MOST_PHASES_ACROSS
    return [_phase_table(phases[n : n + most]) for n in range(0, len(phases), most)]


def _phase_table(phases: Sequence[Part]) -> Table:
    table = Table(phase.name for phase in phases)
    as_goals = {(goal.measure, goal.speaker) for goal in phases[0].goals if not goal.toward}

    def add(name: str | None, *measures: str) -> None:
        for measure in (each for each in measures if (each, name) not in as_goals):
            table.add(MEASURES[measure].label, (_cell(phase, measure, name) for phase in phases))

    table.add("Starts at", (wording.clock(each.start_s) for each in phases))
    add(None, "duration_s", *(measure for measure in MAIN if not MEASURES[measure].of_person))
    if phases[0].goals:
        table.add("Goals")
    for cards in zip(*(map(goal_card, phase.goals) for phase in phases), strict=True):
        cells = (Cell(c.value, c.verdict, c.bounds) if c.is_known else absent(c.cue) for c in cards)
        table.add(cards[0].title, cells, cards[0].band)
    for name in phases[0].names:
        table.add(name)
        add(name, *(measure for measure in MAIN if MEASURES[measure].of_person))
    return table

"""The dashboard's panels, as lines of styled text. Most are cached, as they seldom change.

Every state has a shape of its own, so that colour is never needed.
"""

import os
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, zip_longest

import numpy as np
from rich.cells import cell_len, set_cell_size

from livedialog.engine.goals import describe
from livedialog.engine.summary import Direction
from livedialog.frames import to_frames, to_seconds
from livedialog.models.base import Matrix
from livedialog.session.state import HISTORY_S, Reading, State
from livedialog.text import printable
from livedialog.turns.activity import overlaps, speaks, unknown
from livedialog.views import presenter, wording
from livedialog.views.presenter import GoalCard

Line = tuple[tuple[str, str], ...]  # pieces of text, each with its rich style
Font = tuple[str, ...]  # three rows of `_LARGE`, with commas between
BLANK: Line = ()
ASCII = str.maketrans("─▇·▒●○▼▲✓…▁▂▃▄▅▆", "-#.X*ov^+~_.-=+*") | {ord("Θ"): "Theta"}
LIGHT = "default"  # the style of the room that `people` leaves for a person's `light`
TILE, _GOAL_LINE = 19, 38  # the least widths of a goal in large digits, and in a line
_SPEAKER_STYLES = ("cyan", "yellow", "green", "bright_blue", "bright_red", "white")
_GOAL_STYLES = {"met": "green", "above": "yellow", "below": "yellow", "shown": ""}
_GOAL_SIGNS = {"met": "✓ ", "above": "▲ ", "below": "▼ "}
_MARK_STYLES = {"?": "red", "▒": "magenta", "·": "dim", " ": ""}
_RAMP = "▁▂▃▄▅▆▇"
_LARGE = "0123456789+-."
BLOCK_DIGITS = (
    "█▀█,▄█ ,▀▀█,▀▀█,█ █,█▀▀,█▀▀,▀▀█,█▀█,█▀█, ▄ ,   , ",
    "█ █, █ ,█▀▀, ▀█,▀▀█,▀▀█,█▀█,  █,█▀█,▀▀█,▀█▀,▀▀▀, ",
    "▀▀▀,▀▀▀,▀▀▀,▀▀▀,  ▀,▀▀▀,▀▀▀,  ▀,▀▀▀,▀▀▀,   ,   ,▀",
)
STROKE_DIGITS = (
    " _ ,   , _ , _ ,   , _ , _ , _ , _ , _ ,   ,   , ",
    "| |,  |, _|, _|,|_|,|_ ,|_ ,  |,|_|,|_|, + , _ , ",
    "|_|,  |,|_ , _|,  |, _|,|_|,  |,|_|, _|,   ,   ,.",
)
_CELL = to_frames(0.4)  # of the timeline
_VISIBLE = to_frames(0.08)  # of a cell; a backchannel must show, a boundary's stray frame need not
_TICK_CELLS = 25
_SPARKLINE_S = 120
_METER = 5


@lru_cache(maxsize=512)
def fit(words: str, width: int) -> str:
    """Users' text in exactly this many cells."""
    words = printable(words)
    if cell_len(words) > width > 0:
        return set_cell_size(words, width - 1) + "…"
    return set_cell_size(words, max(width, 0))


@lru_cache(maxsize=1)
def short_names(names: tuple[str, ...], width: int) -> tuple[str, ...]:
    """Fitted to one width. If that would make them alike, they lose what they all begin with."""
    width = min(max(map(cell_len, names)), max(width // 8, 4))
    are_alike = len({fit(name, width) for name in names}) < len(names)
    shared = len(os.path.commonprefix(names)) * are_alike  # noqa: RUF071 - they are no paths
    return tuple(fit("…" * bool(shared) + name[shared:], width) for name in names)


def text(words: str, style: str = "") -> Line:
    return ((words, style),)


def line_width(line: Line) -> int:
    return sum(cell_len(words) for words, _ in line)


def heading(width: int, title: Line, right: str = "") -> Line:
    rule = "─" * (width - line_width(title) - cell_len(right) - 2)
    return (*title, (f" {rule}{' ' if right else '─'}", "dim"), (right, ""))


def side_by_side(left: Sequence[Line], right: Sequence[Line], column: int) -> list[Line]:
    pairs = zip_longest(left, right, fillvalue=BLANK)
    return [first + text(" " * (column - line_width(first))) + second for first, second in pairs]


def _bar(share: float, width: int, style: str) -> Line:
    filled = round(min(max(share, 0), 1) * width)
    return ("▇" * filled, style), ("·" * (width - filled), "dim")


def _step(share: float) -> str:
    return _RAMP[min(int(share * len(_RAMP)), len(_RAMP) - 1)]


@lru_cache(maxsize=32)
def with_short_names(card: GoalCard, names: tuple[str, ...], width: int) -> GoalCard:
    """So that a long name leaves room for the rest of a title."""
    for name, short in zip(names, short_names(names, width), strict=True):
        card = card._replace(title=card.title.replace(name, short.rstrip()))
    return card


@lru_cache(maxsize=16)
def goals(width: int, cards: tuple[GoalCard, ...], large: int, font: Font) -> list[Line]:
    """The first `large` in digits that read across a table, and the rest in a line each."""
    across, abreast = max(min(width // TILE, large), 1), max(width // _GOAL_LINE, 1)
    lines: list[Line] = []
    for first in range(0, large, across):
        tiles = [_tile(width // across, card, font) for card in cards[:large][first:][:across]]
        lines += [BLANK] * bool(first) + [sum(row, BLANK) for row in zip(*tiles, strict=True)]
    small = [_goal_line(width // min(abreast, len(cards)), card) for card in cards[large:]]
    return lines + [sum(small[n : n + abreast], BLANK) for n in range(0, len(small), abreast)]


@lru_cache(maxsize=32)
def _tile(width: int, card: GoalCard, font: Font) -> list[Line]:
    style = _GOAL_STYLES.get(card.verdict, "dim")
    number = card.value.replace("%", " %").split()[0]
    digits = ["".join(f"{row.split(',')[_LARGE.index(n)]} " for n in number) for row in font]
    digits[1] += card.value.removeprefix(number).strip()
    digits[2] += card.bounds
    rows = [(card.title, "bold"), *((row.rstrip(), style) for row in digits)]
    rows.append((_GOAL_SIGNS.get(card.verdict, "") + card.cue, f"bold {style}"))
    rows.append((card.lately, "yellow") if card.lately else (card.band, "dim"))
    return [text(fit(words, width - 1) + " ", style) for words, style in rows]


@lru_cache(maxsize=64)
def _goal_line(width: int, card: GoalCard) -> Line:
    """Where room is short the cue gives way first, and then the title."""
    cue = (_GOAL_SIGNS.get(card.verdict, "") + card.cue) * card.is_known
    forms = f"{card.figure} {cue} {card.lately}", f"{card.value} {cue}", f"{card.value} {cue[:1]}"
    rest = next((w for w in forms if cell_len(card.title + w) + 2 < width), forms[-1]).rstrip()
    words = f"{fit(card.title, width - 3 - cell_len(rest)).rstrip()}: {rest}"
    return text(fit(words, width - 1) + " ", _GOAL_STYLES.get(card.verdict, "dim"))


def people(width: int, state: State) -> list[Line]:
    """A heading, then a line a person."""
    names = short_names(state.names, width)
    by_measure = {m: tuple(own[m] for own in state.figures) for m in state.figures[0]}
    shares = by_measure.pop("talk_share")
    written = [wording.bounded("talk_share", share) for share in shares]
    has_shares = {*written} != {wording.NOT_MEASURED}
    lamp, meter = 3 + 8 * (width >= 50), (_METER + 2) * (state.has_levels and width >= 60)
    left, share_width = cell_len(names[0]) + 2 + lamp, max(map(len, written)) + 1
    room, figures, count = width - left - meter - share_width, [""] * (len(names) + 1), 0
    for column in filter(None, map(presenter.column, by_measure, by_measure.values())):
        if room - (wide := max(map(len, column)) + 2) >= (30 if count >= 2 else 14):
            figures = [row + cell.rjust(wide) for row, cell in zip(figures, column, strict=True)]
            room, count = room - wide, count + 1
    titles = fit("mic", meter) + fit("share of the talk" * has_shares, room + share_width)
    lines = [text(fit("Who speaks" * (left > 10), left), "bold")]
    lines[0] += text(titles + figures[0].lower(), "dim")
    for place, (name, style) in enumerate(zip(names, _SPEAKER_STYLES, strict=False)):
        share = _bar(shares[place].value or 0, max(room, 0), style)
        share += text(written[place].rjust(share_width))
        line: Line = ((f"{name}  ", f"bold {style}"), (" " * (lamp + meter), LIGHT))
        line += share if has_shares else text(" " * line_width(share))
        lines.append(line + text(figures[place + 1]))
    return lines


@lru_cache(maxsize=128)
def light(width: int, speaker: int, is_speaking: bool, level: int) -> Line:
    """With a meter of rising steps, as for a signal's strength, that is not taken for a bar."""
    word = "speaking" * (width > 3)
    lamp = (f"● {word}" if is_speaking else "○").ljust(len(word) + 3)
    meter = fit("".join(_step(n / _METER) for n in range(level)), width - len(lamp))
    return (lamp, _SPEAKER_STYLES[speaker] if is_speaking else "dim"), (meter, "dim")


def meter_steps(level_db: float) -> int:
    return round(presenter.meter(level_db) * _METER)


def timeline(width: int, state: State, lane_height: int) -> list[Line]:
    """In whole cells of a fixed grid, so that it scrolls without shimmering."""
    names = short_names(state.names, width)
    margin = cell_len(names[0]) + 2
    count = min(max(width - margin, 1), to_frames(HISTORY_S) // _CELL - 1)
    size, end = 2 * _CELL, len(state.labels) - 2 * (state.labelled % _CELL)  # in bytes
    stops = range(end - (count - 1) * size, end + 1, size)
    cells = [_marks(state.labels[max(n - size, 0) : max(n, 0)], len(names)) for n in stops]
    legend = "▒ both at once" + "   ? not heard" * ("?" in "".join(cells))
    lines = [heading(width, text("Timeline", "bold"), legend + "   ▼ marker" * bool(state.markers))]
    for name, style, marks in zip(names, _SPEAKER_STYLES, zip(*cells, strict=True), strict=False):
        lane = tuple(("".join(run), _MARK_STYLES.get(mark, style)) for mark, run in groupby(marks))
        solid = ((run.replace("·", " "), style) for run, style in lane)
        lines += [((" " * margin, ""), *solid)] * (lane_height - 1) if lane_height > 1 else []
        lines.append(text(f"{name}  ", f"bold {style}") + lane)
    first = state.labelled // _CELL - count
    return [*lines, text(" " * margin + _axis(state.markers, first, count), "dim")]


@lru_cache(maxsize=1024)
def _marks(labels: bytes, speakers: int) -> str:
    """Each person's character for one cell's activity."""
    activity, marks = np.frombuffer(labels, np.int16), ""
    for speaker in range(speakers):
        talks = speaks(activity, speaker)
        kinds = {"?": unknown(activity, speaker), "▒": talks & overlaps(activity), "▇": talks}
        visible = (mark for mark, flags in kinds.items() if np.count_nonzero(flags) >= _VISIBLE)
        marks += next(visible, "·" if labels else " ")
    return marks


def _axis(markers: Sequence[tuple[float, str]], first: int, count: int) -> str:
    marked = {min(to_frames(time_s) // _CELL - first, count - 1) for time_s, _ in markers}
    marks = ["▼" if cell in marked else " " for cell in range(count)]
    for cell in range(max(-first % _TICK_CELLS, -first), count, _TICK_CELLS):
        label = f"|{wording.clock(to_seconds((first + cell) * _CELL))}"
        if marks[cell : cell + len(label)] == [" "] * len(label):
            marks[cell : cell + len(label)] = label
    return "".join(marks)


@lru_cache(maxsize=16)
def scores(width: int, readings: tuple[Reading, ...], in_full: int) -> list[Line]:
    """The first few `in_full`, with all their classes and a reason; the rest by their leader."""
    titles = [describe(each.model, each.speaker) for each in readings]
    labels = [label for each in readings for label, _ in presenter.classes(each)] or [""]
    title_width, label_width = (min(max(map(cell_len, x)), width // 4) for x in (titles, labels))
    room = width - title_width - 2
    wide = max(room - label_width - 8, 2) // 2
    title = text("The timing now resembles", "bold")
    lines = [heading(width, title, "last 2 minutes" * (wide >= 14))]
    for place, reading in enumerate(readings):
        body = _score(reading, place < in_full, room, label_width, wide)
        lines += [
            text(fit(titles[place] * (not row), title_width) + "  ") + line
            for row, line in enumerate(body)
        ]
    return lines


@lru_cache(maxsize=32)
def _score(reading: Reading, in_full: bool, room: int, label_width: int, wide: int) -> list[Line]:
    if reading.leader is None:
        return [text(fit(presenter.resemblance({}, reading.status), room), "italic")]
    ages = (round(cell * _SPARKLINE_S / wide) for cell in reversed(range(wide)))
    past = [reading.history[-1 - age] if age < len(reading.history) else () for age in ages]
    lines = []
    for index, (label, probability) in enumerate(presenter.classes(reading)):
        if (leads := index == reading.leader) or in_full:
            lines.append(
                text(f"{fit(label, label_width)} ", "bold" * leads)
                + _bar(probability, wide, "green" if leads else "blue")
                + text(f" {wording.probability(probability):>4}  ", "bold" * leads)
                + text("".join(_step(row[index]) if row else " " for row in past), "blue")
            )
        if leads and in_full and reading.reasons:
            said = [f"  because of {', '.join(reading.reasons[:n])}" for n in (3, 2, 1)]
            words = next((each for each in said if cell_len(each) <= room), said[-1])
            lines.append(text(fit(words, room), "italic"))
    return lines


@lru_cache(maxsize=1)
def influence(width: int, directions: tuple[Direction, ...], names: tuple[str, ...]) -> list[Line]:
    """A sentence, then the matrix; nothing if it is not known."""
    if not (words := fit(presenter.influence_words(directions), width - 12).rstrip()):
        return []
    fitted = short_names(names, width)
    margin = cell_len(f"{fitted[0]} responds to  ")
    wide = min((width - margin) // len(names), 32)
    sources = "".join(fit(name.strip(), wide - 1) + " " for name in fitted)
    lines = [heading(width, (("Influence: ", "bold"), (words, "")))]
    lines.append(text(fit("how strongly", margin) + sources, "dim"))
    rows = zip(fitted, _SPEAKER_STYLES, presenter.links(directions, names), strict=False)
    for name, style, row in rows:
        lines.append(sum((_link(wide, link) for link in row), text(f"{name} responds to  ", style)))
    return lines


def _link(width: int, link: Direction | None) -> Line:
    if link is None or link.strength is None:
        return text(fit(wording.NOT_MEASURED, width), "dim")
    words = f" {wording.percent(link.strength)} {presenter.link_words(link)}"
    rest = fit(words, 18) if width >= 20 else fit("", min(width, 1))
    bar = _bar(link.strength, max(width - len(rest), 0), "blue")
    return (*bar, (rest, "" if link.beats_chance else "dim"))


def matrices(width: int, pair: Sequence[Matrix]) -> list[Line]:
    """One or two, side by side. What their titles say after a colon is said once."""
    titles = dict.fromkeys(each.title.partition(": ")[2] or each.title for each in pair)
    title = " ".join(fit(each, (width + 1) // len(titles) - 1) for each in titles)
    left, *right = (_matrix(width // 2 - 1, each) for each in pair)
    return [text(title, "bold"), *side_by_side(left, right[0] if right else [], width // 2 + 1)]


def _matrix(width: int, shown: Matrix) -> list[Line]:
    """In percent. Columns without room for their names have the numbers of the rows."""
    count, margin = len(shown.columns), min(max(map(cell_len, shown.rows)) + 3, width // 2)
    cell = min(max((width - margin) // count, 3), 12)
    is_numbered = max(map(cell_len, shown.columns)) >= cell and shown.rows == shown.columns
    margin = max(min(margin, width - cell * count), 2)
    columns = [str(n + 1) for n in range(count)] if is_numbered else shown.columns
    heads = "".join(fit(each, cell - 1).rstrip().rjust(cell) for each in columns)
    lines = [text(" " * margin + heads, "dim")]
    for number, (name, row) in enumerate(zip(shown.rows, shown.values.tolist(), strict=True), 1):
        line = text(fit(f"{number} " * is_numbered + name, margin), "dim")
        for share in row:
            figure = "-" if np.isnan(share) else f"{100 * share:.0f}" + "%" * (cell > 4)
            line += text(figure.rjust(cell), "bold" if share >= 0.3 else "dim" * (share < 0.1))
        lines.append(line)
    return lines

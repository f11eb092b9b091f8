"""The panels about influence: the tested matrix, and the paper's Θ and transition matrices."""

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np
from rich.cells import cell_len

from livedialog.engine.summary import Json
from livedialog.models.influence_tracker import InfluenceTracker
from livedialog.views import wording
from livedialog.views.dashboard.board import Scoreboard
from livedialog.views.dashboard.canvas import (
    ASCII,
    BLANK,
    SPEAKER_STYLES,
    Canvas,
    Line,
    level,
    side_by_side,
    text,
)

_CELL = 12


def influence(canvas: Canvas, board: Scoreboard, names: Sequence[str]) -> list[Line]:
    """How strongly each one's timing responds to each other's. `names` have one width."""
    words = canvas.fit(wording.influence(board.directions), canvas.width - 12).rstrip()
    rule = canvas.heading(f"Influence: {words}")[1:]
    rows = [f"{name} responds to" for name in names]
    width = min((canvas.width - cell_len(rows[0]) - 2) // len(names), 2 * _CELL)
    # The directions run by source, then target.
    cells: list[list[Line]] = [[text(" " * width)] * len(names) for _ in names]
    for (source, target), each in zip(
        permutations(range(len(names)), 2), board.directions, strict=False
    ):
        cells[target][source] = _strength(canvas, each, width)
    table = _table(canvas, "so far, 0 to 1", rows, names, cells, width)
    return [(("Influence: ", "bold"), (words, ""), *rule), *table]


def _strength(canvas: Canvas, direction: Json, width: int) -> Line:
    strength, error = direction["strength"], direction["strength_error"]
    if strength is None:
        return text(canvas.fit(wording.NOT_MEASURED, width), "dim")
    figure = f"{strength:.2f}{'+-' if canvas.glyphs is ASCII else '±'}{error:.2f}"
    figure = figure.replace("0.", ".") if width < _CELL else figure
    bar = canvas.bar(strength, max(width - _CELL - 2, 0), "blue")
    used = canvas.fit(figure, min(width, _CELL))
    return (
        (used, "bold" if direction["beats_chance"] else "dim"),
        *bar,
        (" " * min(max(width - _CELL, 0), 2), ""),
    )


def _table(
    canvas: Canvas,
    corner: str,
    rows: Sequence[str],
    names: Sequence[str],
    cells: list[list[Line]],
    width: int,
) -> list[Line]:
    margin = cell_len(rows[0]) + 2
    sources = "".join(canvas.fit(name.strip(), width - 1) + " " for name in names)
    return [
        text(canvas.fit(corner, margin) + sources, "dim"),
        *(
            sum(row, text(f"{title}  ", style))
            for title, style, row in zip(rows, SPEAKER_STYLES, cells, strict=False)
        ),
    ]


def _theta(canvas: Canvas, board: Scoreboard, names: Sequence[str], window_s: int) -> list[Line]:
    rows = [f"{name.strip()}'s next move leans on" for name in names]
    rows = [canvas.fit(row, cell_len(names[0]) + 21) for row in rows]
    width = min((canvas.width - cell_len(rows[0]) - 2) // len(names), 2 * _CELL)
    cells = [[_heat(canvas, share, width) for share in row] for row in board.theta.tolist()]
    return _table(canvas, f"{canvas.glyphs.theta}, last {window_s} s", rows, names, cells, width)


def _heat(canvas: Canvas, share: float, width: int) -> Line:
    figure = wording.NOT_MEASURED if math.isnan(share) else f"{share:.2f}"
    shade = level(share, canvas.glyphs.shades) * (width - 8)
    return ((f"{figure:4} ", ""), (shade.ljust(width - 5), "blue"))


def matrices(canvas: Canvas, board: Scoreboard, names: Sequence[str], window_s: int) -> list[Line]:
    lines = [
        *_theta(canvas, board, names, window_s),
        canvas.heading("Transition matrices", "whole session"),
        text("The chance of each next period (column), given the one before it (row).", "dim"),
    ]
    if board.matrices is None:
        return lines
    half = Canvas(canvas.width // 2 - 1, canvas.glyphs)
    # There is room for the matrices of two people: those who talk most.
    two = sorted(np.argsort([-(each["talk_share"] or 0) for each in board.figures])[:2].tolist())
    for target in two:
        pair = [_matrix(half, board, names, target, source) for source in two]
        lines += [BLANK, *side_by_side(pair[0], pair[1], half.width + 2)]
    return lines


def _matrix(
    canvas: Canvas, board: Scoreboard, names: Sequence[str], target: int, source: int
) -> list[Line]:
    assert board.matrices is not None
    states = [
        name.replace("silence", "quiet").replace("speech", "talk")
        for name in InfluenceTracker.state_names
    ]
    margin = max(map(len, states)) + 1
    cell = max((canvas.width - margin) // len(states), 5)
    title = f"{names[target].strip()} after {names[source].strip()}"
    lines = [text(canvas.fit(title, canvas.width), f"bold {SPEAKER_STYLES[target]}")]
    for part in zip(*(name.split(" ", 1) for name in states), strict=True):
        lines.append(text(" " * margin + "".join(word.ljust(cell) for word in part), "dim"))
    for name, row in zip(states, board.matrices[target, source].tolist(), strict=True):
        line = text(name.ljust(margin), "dim")
        for share in row:
            figure = wording.percent(None if math.isnan(share) else share)
            shade = level(share, canvas.glyphs.shades) * (cell - 5)
            line += ((figure.ljust(4), ""), (f"{shade} ", "blue"))
        lines.append(line)
    return lines

"""The panels about the models: class probabilities, influence and transition matrices."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from rich.cells import cell_len

from livedialog.engine.alerts import describe
from livedialog.models.influence_tracker import InfluenceTracker
from livedialog.models.interface import Status
from livedialog.views import wording
from livedialog.views.dashboard.board import Reading, Scoreboard
from livedialog.views.dashboard.canvas import (
    BLANK,
    SPEAKER_STYLES,
    Canvas,
    Line,
    level,
    side_by_side,
    text,
)

_HISTORY_SHOWN_S = 120


def classes(canvas: Canvas, board: Scoreboard, rows: int) -> list[Line]:
    """Each model in full while there is room, and then only its leading class."""
    if not board.readings:
        return []
    titles = [describe(reading.model.name, reading.speaker) for reading in board.readings]
    labels = [label for reading in board.readings for label in reading.model.classes]
    title_width = min(max(map(cell_len, titles)), canvas.width // 4)
    label_width = min(max(map(cell_len, labels)), canvas.width // 4)
    lines = [canvas.heading("The recent timing resembles", "last 2 minutes")]
    models = [list(same) for _, same in groupby(board.readings, lambda each: each.model.name)]
    spare = rows - 1 - len(models)
    for readings in models:
        model = readings[0].model
        in_full = len(readings) * (len(model.classes) + 1) - 1 <= spare
        shown = [
            (
                describe(model.name, each.speaker),
                _reading(canvas, each, in_full, title_width, label_width),
            )
            for each in readings
        ]
        if len(readings) > 1 and (len(readings) - 1 > spare or not any(map(_leader, readings))):
            said = [f"{each.speaker} {_leader(each)}" for each in readings if _leader(each)]
            words = ", ".join(said) or wording.NO_SCORE[readings[0].status.name.lower()]
            shown = [(model.name, [text(canvas.fit(words, canvas.width - title_width - 2))])]
        for title, body in shown:
            margins = [canvas.fit(title, title_width), *[" " * title_width] * (len(body) - 1)]
            lines += [text(f"{left}  ") + line for left, line in zip(margins, body, strict=True)]
        spare -= sum(len(body) for _, body in shown) - 1
    return lines


def _leader(reading: Reading) -> str:
    believed = reading.status == Status.OK
    return reading.model.classes[int(reading.history[-1].argmax())] if believed else ""


def _reading(
    canvas: Canvas, reading: Reading, in_full: bool, title_width: int, label_width: int
) -> list[Line]:
    room = canvas.width - title_width - 2
    if reading.status != Status.OK:
        return [text(wording.NO_SCORE[reading.status.name.lower()], "italic")]
    labels, latest = reading.model.classes, reading.history[-1]
    leader = int(latest.argmax())
    if reading.model.window_s and not in_full:  # a model of episodes says what it hears
        words = f"{labels[leader]} ({wording.probability(latest[leader])}): "
        return [text(canvas.fit(words + ", ".join(reading.reasons), room), "bold red" * leader)]
    bar_width = max(room - label_width - 8, 2) // 2
    lines = []
    for index, label in enumerate(labels):
        if in_full or index == leader:
            style = "bold green" if index == leader else ""
            figure = wording.probability(latest[index])
            lines.append(
                text(f"{canvas.fit(label, label_width)} ", style)
                + canvas.bar(latest[index], bar_width, "green" if index == leader else "blue")
                + text(f" {figure:>4}  ", style)
                + text(_sparkline(canvas, reading.history[:, index].tolist(), bar_width), "blue")
            )
    if in_full:
        wordings = (
            f"because of {', '.join(reading.reasons[: n + 1])}" for n in range(len(reading.reasons))
        )
        reasons = max((words for words in wordings if len(words) <= room), key=len, default="")
        lines.append(text(canvas.fit(reasons, room), "italic"))
    return lines


def _sparkline(canvas: Canvas, history: list[float], width: int) -> str:
    padded = [math.nan] * _HISTORY_SHOWN_S + history
    ages = (round(cell * _HISTORY_SHOWN_S / width) for cell in reversed(range(width)))
    return "".join(
        level(padded[-1 - min(age, len(padded) - 1)], canvas.glyphs.heights) for age in ages
    )


def _heat(canvas: Canvas, share: float, width: int) -> Line:
    figure = wording.NOT_MEASURED if math.isnan(share) else f"{share:.2f}"
    shade = level(share, canvas.glyphs.shades) * (width - 8)
    return ((f"{figure:4} ", ""), (shade.ljust(width - 5), "blue"))


def influence(canvas: Canvas, board: Scoreboard, names: Sequence[str], window_s: int) -> list[Line]:
    """`names` are already fitted to one width."""
    corner = f"{canvas.glyphs.theta}, last {window_s} s"
    margin = cell_len(f"{names[0]}'s next move leans on") + 2
    cell = min(cell_len(f"{names[0]}'s last move") + 2, (canvas.width - margin) // len(names))
    ending = "'s last move" * (len(names) == 2)
    sources = "".join(canvas.fit(name.strip() + ending, cell - 1) + " " for name in names)
    lines = [text(corner.ljust(margin) + sources, "dim")]
    for target, name in enumerate(names):
        line = text(
            canvas.fit(f"{name.strip()}'s next move leans on", margin), SPEAKER_STYLES[target]
        )
        lines.append(sum((_heat(canvas, share, cell) for share in board.theta[target]), line))
    clear = any(direction["beats_chance"] for direction in board.directions)
    words = canvas.fit(
        wording.influence(board.directions) if board.directions else "", canvas.width - 20
    ).rstrip()
    rule = canvas.heading(f"Influence so far: {words}")
    return [
        (("Influence so far: ", "bold"), (words, "bold green" if clear else ""), *rule[1:]),
        *lines,
    ]


def matrices(canvas: Canvas, board: Scoreboard, names: Sequence[str]) -> list[Line]:
    lines = [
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

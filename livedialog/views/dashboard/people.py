"""The panels about the people: lights, meters, figures and the timeline."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np
from rich.cells import cell_len

from livedialog.frames import to_seconds
from livedialog.turns.activity import MISSING, overlaps, speaks
from livedialog.views import wording
from livedialog.views.dashboard.board import FRAMES_PER_CELL, HISTORY_S, Picture, Timeline
from livedialog.views.dashboard.canvas import OVERLAP_STYLE, SPEAKER_STYLES, Canvas, Line, text

_METER_FLOOR_DB = -70
_VISIBLE_FRAMES = 8  # of a cell; a backchannel must show, a boundary's stray frame need not
_TICK_CELLS = 25
_Column = tuple[str, Callable[[float | None], str]]  # title, and how to word a value
_COLUMNS: dict[str, _Column] = {
    "talk_share": ("talk", wording.percent),
    "turns.count": ("turns", wording.whole),
    "last_offset_s": ("last response", wording.offset),
    "responses.median_s": ("usual response", wording.offset),
    "longest_monologue_s": ("longest turn", wording.duration),
    "backchannels.count": ("backchannels", wording.whole),
    "interruptions.count": ("interruptions", wording.whole),
}


def people(canvas: Canvas, picture: Picture, names: Sequence[str]) -> list[Line]:
    """`names` are already fitted to one width."""
    room = canvas.width - cell_len(names[0]) - 13
    columns: dict[str, _Column] = {}
    for key, (title, show) in _COLUMNS.items():
        room -= len(title) + 2
        if room >= (24 if len(columns) >= 3 else 4):
            columns[key] = (title, show)
    titles = "".join(f"  {title}" for title, _ in columns.values())
    meter_width = canvas.width - cell_len(names[0]) - 13 - len(titles)
    lines = [canvas.heading("Who is speaking", titles[2:])]
    for speaker, name in enumerate(names):
        style, speaking = SPEAKER_STYLES[speaker], picture.speaking[speaker]
        light = f"{canvas.glyphs.lit} speaking" if speaking else f"{canvas.glyphs.unlit}         "
        line: Line = ((f"{name}  ", f"bold {style}"), (f"{light} ", style if speaking else "dim"))
        if picture.levels_db is None:
            line += text(canvas.fit("(timings only)", meter_width), "dim")
        else:
            loudness = 1 - picture.levels_db[speaker % len(picture.levels_db)] / _METER_FLOOR_DB
            line += canvas.bar(loudness, max(meter_width, 0), style if speaking else "dim")
        figures = picture.scoreboard.figures[speaker]
        cells = (show(figures[key]).rjust(len(title) + 2) for key, (title, show) in columns.items())
        lines.append(line + text("".join(cells)))
    return lines


@lru_cache(maxsize=1)
def timeline(
    canvas: Canvas, recent: Timeline, names: tuple[str, ...], lane_height: int
) -> list[Line]:
    glyphs, margin = canvas.glyphs, cell_len(names[0]) + 2
    cells = min(max(canvas.width - margin, 1), HISTORY_S * 100 // FRAMES_PER_CELL - 1)
    known = recent.activity[-cells * FRAMES_PER_CELL :]
    frames = np.pad(known, (cells * FRAMES_PER_CELL - len(known), 0)).reshape(cells, -1)
    lost, heard = (
        (frames == MISSING).any(1),
        np.arange(cells, 0, -1) * FRAMES_PER_CELL <= len(known),
    )

    legend = f"{glyphs.overlap} overlap   ? no audio   {glyphs.marker} marker"
    lines = [canvas.heading("Timeline", legend)]
    for speaker, name in enumerate(names):
        style = SPEAKER_STYLES[speaker]
        pieces = (
            ("?", "red"),
            (glyphs.overlap, OVERLAP_STYLE),
            (glyphs.full, style),
            (glyphs.empty, "dim"),
            (" ", ""),
        )
        talk = speaks(frames, speaker)
        cases = (
            lost,
            (talk & overlaps(frames)).sum(axis=1) >= _VISIBLE_FRAMES,
            talk.sum(axis=1) >= _VISIBLE_FRAMES,
            heard,
        )
        kinds = np.select(cases, range(len(cases)), len(cases)).tolist()
        lane = tuple(
            (pieces[kind][0] * len(list(run)), pieces[kind][1]) for kind, run in groupby(kinds)
        )
        lines.append(text(f"{name}  ", f"bold {style}") + lane)
        solid = tuple((words.replace(glyphs.empty, " "), style) for words, style in lane)
        lines[-1:-1] = [text(" " * margin) + solid] * (lane_height - 1)
    return [*lines, text(" " * margin + _axis(canvas, recent, cells), "dim")]


def _axis(canvas: Canvas, recent: Timeline, cells: int) -> str:
    first = recent.end_cell - cells
    marked = {min(at // FRAMES_PER_CELL - first, cells - 1) for at in recent.markers}
    marks = [canvas.glyphs.marker if cell in marked else " " for cell in range(cells)]
    for cell in range(max(-first % _TICK_CELLS, -first), cells, _TICK_CELLS):
        label = f"|{wording.clock(to_seconds((first + cell) * FRAMES_PER_CELL))}"
        if marks[cell : cell + len(label)] == [" "] * len(label):
            marks[cell : cell + len(label)] = label
    return "".join(marks)

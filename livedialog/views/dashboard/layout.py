"""Arranges the panels for the room that the terminal has."""

import math
from functools import lru_cache

from rich.cells import cell_len

from livedialog.frames import to_seconds
from livedialog.session.run import Session
from livedialog.views import wording
from livedialog.views.dashboard import people, scores
from livedialog.views.dashboard.board import Scoreboard, Snapshot
from livedialog.views.dashboard.canvas import BLANK, Canvas, Line, line_width, text

_FIXED_ROWS = 14  # status, people, timeline, influence, warnings and keys


def draw(
    session: Session, snapshot: Snapshot, canvas: Canvas, height: int, matrices: bool
) -> list[Line]:
    board, pipeline = snapshot.scoreboard, session.pipeline
    name_width = min(max(map(cell_len, pipeline.names)), max(canvas.width // 8, 4))
    names = tuple(canvas.fit(name, name_width) for name in pipeline.names)
    footer = [*_notices(canvas, board, 1 if height < 30 else 3), _keys(session, matrices)]
    panels = [people.people(canvas, snapshot, names)]
    rows = height - _FIXED_ROWS - len(footer) + 2
    slow = _slow_panels(canvas, board, names, pipeline.settings.window_s, rows, matrices)
    if not matrices:
        spare = rows - len(slow[0]) - 4
        lane_height = min(max(1 + spare // 4, 1), 4)
        panels.append(people.timeline(canvas, snapshot.timeline, names, lane_height))
    panels += filter(None, slow)

    lines = [_status(session, snapshot, canvas)]
    spare = height - 1 - len(footer) - sum(map(len, panels))
    gaps = min(max(spare // len(panels), 1), 2)
    for index, panel in enumerate(panels):
        lines += [BLANK] * gaps * (len(panels) - index <= spare) + panel
    body = max(height - len(footer), 0)
    return [*(lines + [BLANK] * body)[:body], *footer][:height]


@lru_cache(maxsize=1)
def _slow_panels(
    canvas: Canvas,
    board: Scoreboard,
    names: tuple[str, ...],
    window_s: int,
    rows: int,
    matrices: bool,
) -> list[list[Line]]:
    if matrices:
        return [scores.matrices(canvas, board, names)]
    return [
        scores.classes(canvas, board, window_s, rows),
        scores.influence(canvas, board, names, window_s),
    ]


def _status(session: Session, snapshot: Snapshot, canvas: Canvas) -> Line:
    recording, controls = session.recording, session.controls
    time = wording.clock(to_seconds(snapshot.now))
    if recording is None:
        mode = (" LIVE ", "bold reverse red")
    else:
        speed = "max" if controls.speed == math.inf else f"{controls.speed:g}x"
        mode = (" PAUSED " if controls.paused else f" REPLAY {speed} ", "bold reverse")
        if recording.frames is not None:
            time += f" / {wording.clock(to_seconds(recording.frames))}"
    stored = session.log is not None and session.log.records
    privacy = ("AUDIO IS STORED", "bold red") if stored else ("audio is not stored", "dim")
    left: Line = (mode, (f"  {time}  ", "bold"))
    sources = " + ".join(source["name"] for source in session.feed.sources)
    room = canvas.width - line_width((*left, privacy)) - 2
    return (*left, (f"{canvas.fit(sources, room)}  ", ""), privacy)


def _notices(canvas: Canvas, board: Scoreboard, rows: int) -> list[Line]:
    notices = [f"! {warning}" for warning in board.warnings]
    notices += [f"! Alert: {alert}" for alert in board.alerts]
    if not notices:
        return [text("No warnings", "dim")]
    if len(notices) > rows:  # they take turns, three seconds each
        first = board.second // 3 % len(notices)
        notices = (notices[first:] + notices[:first])[:rows]
        notices[-1] = f"({first + 1}/{len(board.warnings + board.alerts)}) {notices[-1]}"
    return [text(canvas.fit(notice, canvas.width), "bold reverse red") for notice in notices]


def _keys(session: Session, matrices: bool) -> Line:
    keys = {"q": "quit", "v": "main view" if matrices else "matrices", "m": "marker"}
    if session.recording and session.recording.has_file:
        keys |= {"space": "play" if session.controls.paused else "pause", "+ -": "speed"}
    return tuple(
        piece for key, action in keys.items() for piece in ((key, "bold"), (f" {action}   ", "dim"))
    )

"""The dashboard: what it shows in the room that a terminal has, its keys, and its thread."""

import math
import os
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from threading import Event, Thread

import numpy as np
from rich.console import Console
from rich.control import Control
from rich.segment import ControlType, Segment, Segments

from livedialog.engine.goals import describe
from livedialog.engine.updates import Update
from livedialog.frames import to_frames, to_seconds
from livedialog.inputs.recording import Medium
from livedialog.models.base import Matrix
from livedialog.models.influence_tracker import InfluenceTracker
from livedialog.session.run import Session
from livedialog.session.sinks import Snapshot
from livedialog.session.state import Notice, State, StateKeeper
from livedialog.views import panels, presenter, wording
from livedialog.views.keyboard import ReadKeys, keyboard
from livedialog.views.panels import (
    ASCII,
    BLANK,
    BLOCK_DIGITS,
    STROKE_DIGITS,
    Line,
    fit,
    line_width,
    text,
)
from livedialog.views.terminal import own_stdout

Headings = tuple[str, str]
Pairs = list[tuple[Matrix, ...]]  # to show side by side
_BODY = ("status", "goals", "people", "timeline", "scores", "influence")
_FOOTER = ("notices", "keys")
_FIGURES = (  # of each person; those that come last go first when room is short
    "talk_share",
    "missing_s",
    "responses.median_s",
    "interruptions.count",
    "longest_monologue_s",
    "turns.count",
    "backchannels.count",
    "last_offset_s",
)
_NOTICE_STYLES = {True: "bold reverse red", False: "yellow"}  # by whether it is urgent
_TURN_S = 3  # for which a notice is shown, if they must take turns
_REFRESH_S, _GRACE_S = 0.1, 0.5
_ERASE_REST = Control((ControlType.ERASE_IN_LINE, 0)).segment


class Dashboard(StateKeeper):
    """A session, what its user has chosen to see, and the lines that show it."""

    def __init__(self, session: Session, stores_audio: bool) -> None:
        self.wake, self.is_closed = Event(), False
        super().__init__(_FIGURES, self.wake.set)
        self._session, self._stores_audio = session, stores_audio
        self._models = presenter.shown_models(session.setup)
        self.ascii_only = session.setup.settings.ascii or "utf" not in sys.stdout.encoding.lower()
        self.page: int | None = None  # of the matrices; None is the main view
        self._matrices: dict[Headings, Pairs] = {}
        self._theta = np.full((len(session.setup.names),) * 2, np.nan)
        self._note: str | None = None  # what has been typed of a marker's note
        self._noted = 0  # that marker's frame

    def push(self, update: Update, snapshot: Snapshot) -> None:
        if self._note is not None and self._session.controls.stop:
            self.press("\r")
        if update.influence:
            self._theta = update.influence.theta[-1]
        if self.page is None:
            self._matrices = {}
        elif update.seconds or not self._matrices:
            self._matrices = dict(self._compared(snapshot))
        super().push(update, snapshot)

    def press(self, key: str) -> None:
        session, controls = self._session, self._session.controls
        if (note := self._note) is not None:
            self._note = note[:-1] if key == "\x7f" else note + key * key.isprintable()
            if key in "\r\x1b":
                session.mark(note.strip(), self._noted)
                self._note = None
            return
        match key.lower(), session.source.medium:
            case "q", _:
                session.stop()
            case "v", _:
                self.page = 0 if self.page is None else None
            case "\t", _:
                self.page = 0 if self.page is None else self.page + 1
            case "m", _:
                session.mark()
            case "t", _:
                self._noted, self._note = to_frames(session.now_s()), ""
            case "n", _:
                session.next_phase()
            case " " | "p", Medium.FILE:
                controls.paused = not controls.paused
            case "+" | "=", Medium.FILE:
                controls.faster()
            case "-" | "_", Medium.FILE:
                controls.slower()

    def layout(self, width: int, height: int) -> list[Line]:
        """Takes each offer, in order of importance, if there is room for it."""
        chosen: dict[str, list[Line]] = {name: [] for name in _BODY + _FOOTER}
        spare = height
        for name, lines in self._offers(self.state, width, height):
            if (more := len(lines) - len(chosen.get(name, ()))) <= spare:
                chosen[name], spare = lines, spare - more
        body = [chosen[name] for name in _BODY if chosen[name]]
        spare += len(chosen.get("gaps", ()))
        gap = min(max(spare // max(len(body), 1), 1), 2)
        lines, footer = [], [line for name in _FOOTER for line in chosen[name]]
        for index, panel in enumerate(body):
            lines += [BLANK] * gap * (index > 0 and len(body) - index <= spare) + panel
        return lines + [BLANK] * (height - len(lines) - len(footer)) + footer

    def lit(self, lines: Sequence[Line]) -> list[Line]:
        """A layout with the lights and meters, which change far more often, in their places."""
        lit, speaker, levels = [*lines], 0, self.levels_db or (-math.inf,)
        for row, line in enumerate(lines):
            if len(line) > 1 and line[1][1] == panels.LIGHT:
                level = panels.meter_steps(levels[speaker % len(levels)])
                light = panels.light(len(line[1][0]), speaker, self.speaking[speaker], level)
                lit[row], speaker = (line[0], *light, *line[2:]), speaker + 1
        return lit

    def _offers(self, state: State, width: int, height: int) -> Iterator[tuple[str, list[Line]]]:
        """A panel that comes again is a larger form of it."""
        keys, font = [self._keys(width)], STROKE_DIGITS if self.ascii_only else BLOCK_DIGITS
        told = {notice.text for notice in state.notices}  # a goal that one voids takes no room
        cards = map(presenter.live_goal_card, state.goals, state.recent_goals)
        shown = (card for card in cards if card.cue not in told and self.page is None)
        goals = tuple(panels.with_short_names(card, state.names, width) for card in shown)
        yield "keys", keys * (self._note is not None)
        yield "goals", panels.goals(width, goals[:1], 0, font)
        yield "status", [self._status(state, width)]
        yield "notices", _notices(width, state, 1)
        if (page := self.page) is not None:
            yield "keys", keys
            yield "scores", self._page(page, width, height - 2 - bool(state.notices))
            return
        people, across = panels.people(width, state), max(width // panels.TILE, 1)
        for count in range(2, len(goals) + 1):
            yield "goals", panels.goals(width, goals[:count], 0, font)
        yield from (("people", people[1:]), ("keys", keys), ("people", people))
        yield "goals", panels.goals(width, goals, min(across, len(goals)), font)
        readings = tuple(each for each in presenter.readings(state) if each.model in self._models)
        for count in range(1, len(readings) + 1):
            yield "scores", panels.scores(width, readings[:count], 0)
        influence = [] if state.goals else panels.influence(width, state.influence, state.names)
        yield from (("influence", influence[:1]), ("influence", influence))
        if readings:
            yield "scores", panels.scores(width, readings, 1)
        lane_height = min(max((height - 26) // (3 * len(state.names)), 0), 3) + 1
        timeline = panels.timeline(width, state, lane_height)
        yield from (("timeline", timeline[lane_height:-1:lane_height]), ("timeline", timeline))
        yield "notices", _notices(width, state, 2 if height < 30 else 4)
        yield "gaps", [BLANK] * (2 + bool(readings) + bool(goals or influence))
        for large in range(2 * across, len(goals) + across, across):
            yield "goals", panels.goals(width, goals, min(large, len(goals)), font)
        for count in range(2, len(readings) + 1):
            yield "scores", panels.scores(width, readings, count)
        yield "notices", [line for each in state.notices for line in _in_full(width, each)]

    def _status(self, state: State, width: int) -> Line:
        source, controls = self._session.source, self._session.controls
        mode, time = (" LIVE ", "bold reverse red"), wording.clock(state.now_s)
        if source.medium is not Medium.MICROPHONES:
            speed = "max" if controls.speed == math.inf else f"{controls.speed:g}x"
            mode = (" PAUSED " if controls.paused else f" REPLAY {speed} ", "bold reverse")
            time += f" / {wording.clock(to_seconds(source.frames))}" if source.frames else ""
        stored = self._stores_audio
        privacy = ("AUDIO IS STORED", "bold red") if stored else ("audio is not stored", "dim")
        left: Line = (mode, (f"  {time}  ", "bold"))
        sources = state.phase or " + ".join(part["name"] for part in source.parts)
        room = width - line_width((*left, privacy)) - 2
        return (*left, (f"{fit(sources, room)}  ", ""), privacy) if room >= 0 or stored else left

    def _keys(self, width: int) -> Line:
        if (note := self._note) is not None:
            return text(fit(f"Note (Enter ends it): {note[-50:]}_", width), "bold")
        session, line = self._session, BLANK
        keys = {"q": "quit", "v": "matrices", "m": "marker", "t": "note"}
        if self.page is not None:
            keys = {"q": "quit", "v": "main view", "tab": "next page"}
        elif not session.setup.phases:
            keys["n"] = "next phase"
        if session.source.medium is Medium.FILE:
            keys |= {"space": "play" if session.controls.paused else "pause", "+ -": "speed"}
        for key, action in keys.items():
            if len(f"{key} {action}") <= width:
                line += ((key, "bold"), (f" {action}  ", "dim"))
                width -= len(f"{key} {action}  ")
        return line

    def _compared(self, snapshot: Snapshot) -> Iterator[tuple[Headings, Pairs]]:
        """The session beside each model's leading class; then the two people who talk most."""
        state, states, engine = self.state, InfluenceTracker.state_names, snapshot.engine
        names, own = state.names, engine.influence.matrices()
        for each in state.readings:
            scorer = engine.models[each.model].scorer
            if both := scorer.compare(names.index(each.speaker or names[0])):
                headings = "This session", f"{describe(each.model, each.speaker)}: {both.label}"
                yield headings, [*zip(both.session, both.model, strict=True)]
        two = sorted(np.argsort([-(each["talk_share"].value or 0) for each in state.figures])[:2])
        pairs = [
            tuple(Matrix(f"{names[c]} after {names[d]}", states, states, own[c, d]) for d in two)
            for c in two
        ]
        title = "Θ lately, the influence of each column on each row"
        yield ("Each person", ""), [(Matrix(title, names, names, self._theta),), *pairs]

    def _page(self, number: int, width: int, rows: int) -> list[Line]:
        """The matrices take as many pages as they need."""
        pages: list[list[Line]] = []
        for titles, pairs in self._matrices.items():
            left, right = ([panels.heading(width // 2 - 1, text(each, "bold"))] for each in titles)
            heading = panels.side_by_side(left, right, width // 2 + 1)
            for place, block in enumerate(panels.matrices(width, pair) for pair in pairs):
                if not place or len(pages[-1]) + len(block) >= rows:
                    pages.append([*heading])
                pages[-1] += block
        if not pages:
            return []
        number %= len(pages)
        words = f"Page {number + 1} of {len(pages)}. A row gives each column's chance, in percent."
        return [*pages[number], text(fit(words, width), "italic")][: max(rows, 0)]


def _notices(width: int, state: State, rows: int) -> list[Line]:
    """A line each. If there are more than `rows`, they take turns."""
    count, lines = len(state.notices), []
    first = int(state.now_s // _TURN_S) * rows if count > rows else 0
    for place in (each % count for each in range(first, first + min(rows, count))):
        notice, number = state.notices[place], f"({place + 1}/{count}) " * (count > rows)
        lines.append(text(fit(f"{number}! {notice.text}", width), _NOTICE_STYLES[notice.urgent]))
    return lines


@lru_cache(maxsize=8)
def _in_full(width: int, notice: Notice) -> list[Line]:
    rows = textwrap.wrap(f"! {notice.text}", max(width, 9), subsequent_indent="  ")
    return [text(fit(row, width), _NOTICE_STYLES[notice.urgent]) for row in rows]


def _show(board: Dashboard, read_keys: ReadKeys) -> None:
    """Lays out only when something has changed, and rewrites only the lines that differ."""
    console = Console(file=own_stdout(), force_terminal=True)
    drawn: tuple[State | None, os.terminal_size | None] = None, None
    with suppress(OSError), console.screen():  # a closed terminal ends only the picture
        while not board.is_closed:
            for key in (pressed := read_keys()):
                board.press(key)
            state, size = board.state, os.get_terminal_size(sys.stdout.fileno())
            width, height = size.columns or 80, size.lines or 24
            if size != drawn[1]:
                shown: Sequence[Line | None] = [None] * height
            if pressed or (state, size) != drawn:  # it leaves a margin on each side
                drawn, layout = (state, size), board.layout(width - 2, height)
            lines = board.lit(layout)
            if changed := {row: line for row, line in enumerate(lines) if line != shown[row]}:
                paint(console, changed, width - 1, board.ascii_only)  # the last column may scroll
            shown = lines
            board.wake.wait(_REFRESH_S)
            board.wake.clear()
        if console.legacy_windows:  # it has no second screen to leave
            console.control(Control.move_to(1, console.height))
            console.line()


def paint(console: Console, lines: dict[int, Line], width: int, ascii_only: bool) -> None:
    first = int(console.legacy_windows)  # through the console's API, rich counts from 1
    segments, style = [], console.get_style
    for row, line in lines.items():
        pieces = [(words.translate(ASCII), own) for words, own in line] if ascii_only else line
        styled = [Segment(" "), *(Segment(words, style(own or "none")) for words, own in pieces)]
        fitted = Segment.adjust_line_length(styled, width, pad=False)
        segments += [Control.move_to(first, first + row).segment, *fitted, _ERASE_REST]
    console.print(Segments(segments), crop=False)


@contextmanager
def dashboard(session: Session, stores_audio: bool) -> Iterator[None]:
    """Shows the dashboard while it lasts, and then restores the terminal."""
    session.attach(board := Dashboard(session, stores_audio))
    with keyboard() as read_keys:
        thread = Thread(target=_show, args=(board, read_keys), daemon=True)
        thread.start()
        try:
            yield
        finally:
            board.is_closed = True
            board.wake.set()
            thread.join(_GRACE_S)

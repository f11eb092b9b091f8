"""Puts the dashboard on a terminal, from its own thread, and takes the keys."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from rich.console import Console
from rich.control import Control
from rich.segment import Segment, Segments

from livedialog.engine.updates import Update
from livedialog.session.interface import Medium, Sink
from livedialog.session.run import Session
from livedialog.session.snapshot import Snapshot
from livedialog.views.dashboard.board import Board
from livedialog.views.dashboard.canvas import Canvas, Line, glyphs_for
from livedialog.views.dashboard.keyboard import ReadKeys, keyboard
from livedialog.views.dashboard.layout import Stage, draw

_REFRESH_S = 0.1
_GRACE_S = 0.5


class _Screen(Sink):
    """Rewrites only the lines that changed, so nothing flickers and little is sent."""

    def __init__(self, stage: Stage, read_keys: ReadKeys) -> None:
        self._stage, self._read_keys = stage, read_keys
        self._board = Board(stage.setup)
        # Its own file object: sys.stdout's lock, held for a stalled terminal, would hang the exit.
        terminal = os.fdopen(
            sys.stdout.fileno(), "w", 2**16, sys.stdout.encoding, "replace", closefd=False
        )
        self._console = Console(file=terminal, force_terminal=True)
        self._glyphs = glyphs_for(sys.stdout.encoding, stage.setup.settings.ascii)
        self._shown: list[Line | None] = []
        self._size: os.terminal_size | None = None
        self._wake = Event()
        self._closed = False

    def push(self, update: Update, snapshot: Snapshot) -> None:
        lights = self._board.picture.speaking
        self._board.apply(update, snapshot)
        if self._board.picture.speaking != lights:
            self._wake.set()

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def run(self) -> None:
        with suppress(OSError), self._console.screen():  # a closed terminal ends only the picture
            while not self._closed:
                for key in self._read_keys().lower():
                    self._press(key)
                self._redraw()
                self._wake.wait(_REFRESH_S)
                self._wake.clear()

    def _press(self, key: str) -> None:
        controls = self._stage.controls
        if key == "q":
            controls.stop = controls.stop or "quit"
        elif key in "v\t":
            self._board.wants_matrices = not self._board.wants_matrices
        elif key == "m":
            controls.markers.append("")
        elif self._stage.source.medium is Medium.FILE:
            if key in " p":
                controls.paused = not controls.paused
            elif key in "+=":
                controls.faster()
            elif key in "-_":
                controls.slower()

    def _redraw(self) -> None:
        console, size = self._console, os.get_terminal_size(sys.stdout.fileno())
        width, height = size.columns or 80, size.lines or 24
        if size != self._size:
            self._size, self._shown = size, [None] * height
        # A margin each side; the last column also makes some terminals scroll.
        canvas = Canvas(width - 2, self._glyphs)
        board = self._board
        lines = draw(self._stage, board.picture, canvas, height, board.wants_matrices)
        segments = []
        for row, line in enumerate(lines):
            if line != self._shown[row]:
                self._shown[row] = line
                styled = [
                    Segment(words, console.get_style(style or "none")) for words, style in line
                ]
                fitted = Segment.adjust_line_length([Segment(" "), *styled], width - 1)
                segments += [Control.move_to(0, row).segment, *fitted, Segment("\x1b[K")]
        if segments:
            console.print(Segments(segments), crop=False)


@contextmanager
def dashboard(session: Session, stores_audio: bool) -> Iterator[Sink]:
    """Shows the dashboard while it lasts, and then restores the terminal."""
    with keyboard() as read_keys:
        screen = _Screen(
            Stage(session.setup, session.source, session.controls, stores_audio), read_keys
        )
        thread = Thread(target=screen.run, daemon=True)
        thread.start()
        try:
            yield screen
        finally:
            screen.close()
            thread.join(_GRACE_S)

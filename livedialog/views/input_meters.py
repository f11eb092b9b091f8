"""The level meters of `livedialog devices --test`."""

from collections.abc import Sequence

from rich.console import Console, Group
from rich.table import Column, Table
from rich.text import Text

from livedialog.audio.capture.input_levels import SILENCE_DB, InputLevel
from livedialog.text import printable
from livedialog.views.presenter import meter

_STYLES = {"good": "green", "too loud": "red"}


def input_meters(levels: Sequence[InputLevel], console: Console) -> Group:
    """A meter for each channel, and below them what to change."""
    cells = min(max(console.width // 4, 8), 40)
    full, empty = "#." if console.options.ascii_only else "█·"
    names = Column("Name", no_wrap=True, max_width=console.width // 3, overflow="crop")
    bars, peaks = Column("Level", min_width=cells), Column("Peak dB", justify="right")
    meters = Table("--mic", names, bars, peaks, "", box=None, pad_edge=False)
    advice = Table(box=None, pad_edge=False, show_header=False)
    for level in levels:
        number, name = level.device.number, Text(printable(level.device.name))
        if change := level.advice:
            advice.add_row(f"--mic {number}", Text(printable(change)))
        if level.problem or not level.highest_db:
            meters.add_row(str(number), name, "starting" if level.is_starting else "[red]no audio")
            continue
        for channel, highest in enumerate(level.highest_db):
            verdict, lit = level.verdict(channel), round(cells * meter(level.recent_db[channel]))
            meters.add_row(
                f"{number}:{channel + 1}" if level.device.channels > 1 else str(number),
                name,
                Text.assemble((full * lit, "green"), (empty * (cells - lit), "dim")),
                f"{highest:.0f}" if highest > SILENCE_DB else "",
                Text(verdict, _STYLES.get(verdict, "yellow")),
            )
    if any(level.is_starting for level in levels):
        return Group(meters)
    heading = "\nWhat to change, on those that you will use:" if advice.rows else "\nAll is ready."
    return Group(meters, heading, advice)

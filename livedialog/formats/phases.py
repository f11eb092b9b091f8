"""Named phases of a session, from a table or from a tier of a timing file."""

import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.formats.tables import TableRow, read_table
from livedialog.formats.tiers import Tier
from livedialog.formats.times import parse_time
from livedialog.frames import MAX_FRAMES, to_frames, to_seconds
from livedialog.turns.phases import Phase

_OTHER_NAMES = {"phase": "name", "label": "name", "start_s": "start", "end_s": "end"}
# A spreadsheet takes 12:30 for hours and minutes, and saves 12:30:00.
_HOURS_AND_MINUTES = re.compile(r"(\d+:\d\d):00( [AP]M)?")
_LONGEST_SESSION_S = 3 * 3600


def read_phases(path: Path) -> list[Phase]:
    """The rows of a table `name,start,end`, in time order. Times are seconds, M:SS or H:MM:SS.

    An empty end runs to the next start; the last one's is MAX_FRAMES. Overlaps are refused.
    """
    rows = read_table(path, ("name", "start"), _OTHER_NAMES)
    if not rows:
        raise InputError(f"{path} has no phases below its header; add a row such as: play,0,5:00")
    _refuse_spreadsheet_hours(path, rows)
    stated = []
    for row in rows:
        try:
            stated.append((*_times(row), " ".join(row["name"].split()), row.line))
        except InputError as error:
            raise InputError(f"{path}: line {row.line}: {error}") from None
    stated.sort(key=lambda each: each[0])
    phases = []
    for (start, end, name, line), (following, _, other, _) in pairwise(
        [*stated, (MAX_FRAMES, None, "", 0)]
    ):
        if following < (end or start + 1):
            raise InputError(
                f"{path}: line {line}: '{name}' overlaps '{other}', which starts at "
                f"{to_seconds(following):g} s; let one end before the next starts"
            )
        phases.append(Phase(name, start, end or following))
    return phases


def _times(row: TableRow) -> tuple[int, int | None]:
    for column in ("name", "start"):
        if not row[column]:
            raise InputError(f"the {column} is empty; fill it in, or delete the row")
    start = to_frames(parse_time(row.number_text("start")))
    if not row.get("end"):
        return start, None
    end = to_frames(parse_time(row.number_text("end")))
    if end <= start:
        raise InputError("the end must come after the start")
    return start, end


def _refuse_spreadsheet_hours(path: Path, rows: list[TableRow]) -> None:
    cells = [
        row[column] for row in rows for column in ("start", "end") if ":" in row.get(column, "")
    ]
    matches = [match for cell in cells if (match := _HOURS_AND_MINUTES.fullmatch(cell))]
    longest = max(matches, key=lambda match: parse_time(match[1]), default=None)
    if longest and len(matches) == len(cells) and 60 * parse_time(longest[1]) > _LONGEST_SESSION_S:
        raise InputError(
            f"{path}: {longest[0]} may be hours, or what a spreadsheet made of {longest[1]}; "
            "write the times in seconds"
        )


def phases_in(tier: Tier | None) -> tuple[tuple[Phase, ...], list[Finding]]:
    """A tier's intervals as phases. Time that two cover is the earlier one's, with a finding."""
    if tier is None:
        return (), []
    phases: list[Phase] = []
    left_out = []
    marks = sorted(zip(tier.intervals().tolist(), tier.labels, strict=False), key=_outer_first)
    for number, ((start, end), label) in enumerate(marks, 1):
        name = unquote(" ".join(label.split())) or f"phase {number}"
        reached = phases[-1].end if phases else 0
        if end > max(start, reached):
            phases.append(Phase(name, max(start, reached), end))
        if start < reached:
            left_out.append(name)
    text = f"Phases overlap, so time that others cover is left out of: {', '.join(left_out[:5])}"
    return tuple(phases), [Finding("phases_overlap", text, "give --phases")] if left_out else []


def _outer_first(mark: tuple[list[int], str]) -> tuple[int, int]:
    return mark[0][0], -mark[0][1]

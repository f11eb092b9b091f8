"""The one reader of the tables that users write.

It takes any usual separator, titles above the header and empty rows. A column that could mean a
time or a speaker is understood or refused, since ignoring it would change results in silence.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product, zip_longest
from pathlib import Path

from livedialog.errors import InputError
from livedialog.formats.text_files import located, read_text
from livedialog.formats.tiers import parse_time
from livedialog.frames import to_frames

TIMES = ("start", "end", "duration")
OWN_PREFIX = "tag."  # says that a column is the user's own, whatever it is called
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_END = "\0"  # a last line of our own, which an open quote would swallow with the rest
_EMPTY = {"NA", "N/A", "n/a", "<NA>", "#N/A", "NaN", "nan", "NaT", "NULL"}
_OTHER_NAMES = {
    "start": "starts?|begin(s|ning)?|onset|from|[tx] ?min|t ?start",
    "end": "ends?|stop|offset|finish|until|till|to|[tx] ?max|t ?end",
    "duration": "dur(ation)?|length",
    "speaker": "(speaker|spkr?|talker)( ?1| a)?|who",
    "partner": "partner|(speaker|spkr?|talker)( ?2| b)",
}
_UNIT = r"(?P<unit>s|secs?|seconds|ms|msec|millis\w*|min|mins|minutes|h+ mm ss.*)"
_SUFFIX = f"(?: ?time| at)?(?: in)? ?{_UNIT}?"
COULD_MEAN = {
    "start": r"\b(start|begin|onset)|start\b|^(time|timestamp|in)$",
    "end": r"\b(end|stop|finish|offset)(time|p?ed|p?ing)?\b|^(out|fin)$",
    "speaker": r"^(speaker|spkr?|talker)s? ?(\d|id|name|label|code)?s?$",
}
_GROUPED = r"[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(?!\1)[.,]\d+"  # 1,300.5 or 1.300,5
_TOTAL = r"(?i)(grand )?totals?:?|sum:?"
_TIME_LIKE = r"[\d:.,]+ ?\w{0,3}"


class TableRow(dict[str, str]):
    """Trimmed cells by lower-case column name, and the line of the file where the row starts."""

    thousands_mark = ","
    units: Mapping[str, float] = {}  # in seconds, of the columns that hold times

    def __init__(self, cells: Mapping[str, str], line: int) -> None:
        super().__init__(cells)
        self.line = line

    def number_text(self, column: str) -> str:
        """A cell that holds a number, or nothing. Refuses one that could be 1200 or 1.2."""
        cell = self.get(column, "")
        if re.fullmatch(rf"[1-9]\d{{0,2}}[{self.thousands_mark}]\d{{3}}", cell):
            whole, decimal = re.sub("[.,]", "", cell), cell.replace(",", ".")
            raise InputError(f"the {column} {cell} is ambiguous; write {whole}, or {decimal}0")
        grouped = re.fullmatch(_GROUPED, cell)
        return cell.replace(grouped[1], "") if grouped else cell

    def filled(self, column: str) -> str:
        if not self.get(column):
            raise InputError(f"the {column} is empty; fill it in, or delete the row")
        return self[column]

    def span(self) -> tuple[float | None, float | None]:
        """Start and end in seconds, where the end may be given as a duration."""
        start, end, duration = (
            parse_time(text, self.units.get(name, 1)) if (text := self.number_text(name)) else None
            for name in TIMES
        )
        if duration is None:
            return start, end
        if end is not None and abs((start or 0) + duration - end) > 0.02:
            raise InputError("the duration is not the time from start to end; delete one column")
        return start, (start or 0) + duration if end is None else end

    def frames(self) -> tuple[int | None, int | None]:
        """The same in frames, for a part of a recording, which cannot be empty."""
        start, end = (None if time is None else to_frames(time) for time in self.span())
        if end is not None and end <= (start or 0):
            raise InputError("the end must come after the start")
        return start, end


def read_table(
    path: Path,
    required: Sequence[str],
    other_names: Mapping[str, str] = {},
    optional: Sequence[str] = (),
) -> list[TableRow]:
    """The rows below the header, which is the first row that names the required columns.

    Args:
        other_names: further names that users give a column, each with its usual one.
        optional: the other columns that the caller reads; any that resembles one is refused.
    """
    if path.suffix.lower() in WORKBOOKS:
        raise InputError(f"{path} is a workbook; save the sheet as CSV UTF-8")
    text = read_text(path)
    with located(path):
        return parse_table(text, required, other_names, optional)


def parse_table(
    text: str, required: Sequence[str], other_names: Mapping[str, str], optional: Sequence[str]
) -> list[TableRow]:
    known = (*required, *optional)
    separator, titles, lines = _find_header(text, required, other_names, known)
    header, units = _understood(titles, known, other_names)
    for name, count in Counter(header).items():
        if name and count > 1:
            alike = dict.fromkeys(t for t, own in zip(titles, header, strict=True) if own == name)
            names = " or ".join(map(repr, alike))
            raise InputError(f"it has {count} columns called {names}; keep one, or rename one")
    rows = []
    for line, cells in lines:
        is_comment = cells[0].startswith(("#", "```")) and not any(cells[1:])
        if is_comment or _lower_case(cells) == titles:
            continue
        if any(cells[len(header) :]):
            advice = "put quotes around a cell that holds the separator"
            raise InputError(f"line {line} has more cells than the header; {advice}")
        row = TableRow({k: cell for k, cell in zip_longest(header, cells, fillvalue="") if k}, line)
        row.thousands_mark, row.units = "." if separator == ";" else ",", units
        rows.append(row)
    if optional:
        _refuse_doubtful_columns(header, known, rows)
    if rows and re.fullmatch(_TOTAL, rows[-1][required[0]]) and "start" in header:
        raise InputError(f"line {rows[-1].line} is a total; delete the row")
    return rows


def has_columns(opening: str, required: Sequence[str], other_names: Mapping[str, str]) -> bool:
    """Whether a table that starts like this has a header with these columns."""
    with suppress(InputError):
        return bool(_find_header(opening.replace('"', ""), required, other_names, required))
    return False


def _find_header(
    text: str, required: Sequence[str], other_names: Mapping[str, str], known: Sequence[str]
) -> tuple[str, list[str], Iterator[tuple[int, list[str]]]]:
    """The separator, the header's titles, and the rows below it with their lines."""
    for separator in _SEPARATORS:
        lines = _filled_rows(text, separator)
        for titles in (_lower_case(cells) for _, cells in islice(lines, _ROWS_ABOVE_HEADER)):
            if {*required} <= {*_understood(titles, known, other_names)[0]}:
                return separator, titles, lines
    raise InputError(f"it has no header row with the columns {', '.join(required)}; add one")


def _lower_case(cells: Sequence[str]) -> list[str]:
    return [cell.lstrip("\ufeff# ").lower() for cell in cells]


def _words(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", title[:100]))


def _understood(
    titles: Sequence[str], known: Sequence[str], other_names: Mapping[str, str]
) -> tuple[list[str], dict[str, float]]:
    """Each column's usual name, and the seconds in a unit of those that hold times."""
    header, units = list(titles), {}
    has_onset = any(title.startswith("onset") for title in titles)  # or else an offset is a delay
    for name, (place, title) in product(_OTHER_NAMES.keys() & known, enumerate(titles)):
        match = re.fullmatch(f"(?:{_OTHER_NAMES[name]}){_SUFFIX * (name in TIMES)}", _words(title))
        if match and (has_onset or not title.startswith("offset")):
            unit = match.groupdict().get("unit") or ""
            header[place] = name
            units[name] = 60 if unit[:3] == "min" else 0.001 if unit[:1] == "m" else 1
    spellings = [_words(title).replace(" ", "_") for title in header]
    for other, usual in other_names.items():
        if other in spellings and other not in known and usual not in header:
            header[spellings.index(other)] = usual
    return header, units


def _refuse_doubtful_columns(
    header: Sequence[str], known: Sequence[str], rows: Sequence[TableRow]
) -> None:
    from difflib import get_close_matches

    absent = [name for name in known if name not in header]
    has_tags = "path" in known  # elsewhere, nobody has a use for numbers of their own
    if "duration" in header:
        absent = [name for name in absent if name != "end"]
    for title in header:
        if not title or title in known or title.startswith(OWN_PREFIX):
            continue
        cells = [row[title] for row in rows if row[title]]
        has_times = all(re.fullmatch(_TIME_LIKE, cell) for cell in cells)
        if title == "time" and not any(":" in cell for cell in cells):  # as in: 1, 2, follow-up
            continue
        alike = (name for name in absent if abs(len(name) - len(title)) <= 1)  # not partner_id
        possible = [key for key in COULD_MEAN if key in absent and (has_times or key not in TIMES)]
        meant = get_close_matches(title, alike, n=1, cutoff=0.8)
        meant += [name for name in possible if re.search(COULD_MEAN[name], _words(title))]
        is_time = has_times and (not has_tags or any(":" in cell for cell in cells))
        if is_time and "end" in absent and header[header.index(title) - 1] == "start":
            meant.append("end")  # in whatever language
        if cells and meant:
            advice = f"call it '{meant[0]}' if it is that, or else '{OWN_PREFIX}{title}'"
            raise InputError(f"it has a column '{title}'; {advice}")
    if "duration" in header and "duration" in known and "start" not in header:
        raise InputError(
            "it has a column for a duration, and none for a start; call it 'end' to use "
            f"only so much, or '{OWN_PREFIX}duration' if it is your own"
        )


def _filled_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(f"{text}\n{_END}"), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a quote is never closed")
            cells = ["" if cell in _EMPTY else cell for cell in map(str.strip, cells)]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} is not CSV ({error}); check its quotes") from None

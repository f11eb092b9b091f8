"""CSV tables as spreadsheets save them: any usual separator, titles above, empty rows between."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from livedialog.errors import InputError
from livedialog.formats.text_files import read_lines

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_END = "\0"  # a last line of our own, which an open quote would swallow with the rest


class TableRow(dict[str, str]):
    """Trimmed cells by lower-case column name, and the line of the file where the row starts."""

    def __init__(self, cells: Mapping[str, str], line: int, separator: str = ",") -> None:
        super().__init__(cells)
        self.line = line
        self._thousands_mark = "." if separator == ";" else ","

    def number_text(self, column: str) -> str:
        """A cell that holds a number, or nothing. Refuses one that could be 1200 or 1.2."""
        cell = self.get(column, "")
        if re.fullmatch(rf"[1-9]\d{{0,2}}[{self._thousands_mark}]\d{{3}}", cell):
            whole, decimal = re.sub("[.,]", "", cell), cell.replace(",", ".")
            raise InputError(f"the {column} {cell} is ambiguous; write {whole}, or {decimal}0")
        return cell


def read_table(
    path: Path, required: Sequence[str], other_names: Mapping[str, str] = {}
) -> list[TableRow]:
    """The rows below the header, which is the first row that names the required columns.

    `other_names` maps further names that users give a column to its usual one.
    """
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook; save the sheet as CSV UTF-8")
    text = read_lines(path)
    for separator in _SEPARATORS:
        rows = _filled_rows(path, text, separator)
        for _, cells in islice(rows, _ROWS_ABOVE_HEADER):
            header = _column_names(cells)
            usual = {other: name for other, name in other_names.items() if name not in header}
            header = [usual.get(name, name) for name in header]
            if set(required) <= set(header):
                return list(_table_rows(path, header, rows, separator))
    raise InputError(f"{path} has no header row with the columns {', '.join(required)}; add one")


def _column_names(cells: Sequence[str]) -> list[str]:
    return [cell.lstrip("\ufeff# ").lower() for cell in cells]


def _filled_rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(f"{text}\n{_END}")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a quote is never closed")
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}: line {line} is not CSV ({error}); check its quotes") from None


def _table_rows(
    path: Path, header: list[str], rows: Iterator[tuple[int, list[str]]], separator: str
) -> Iterator[TableRow]:
    for name, count in Counter(header).items():
        if name and count > 1:
            raise InputError(f"{path} has {count} columns called {name!r}; keep one")
    for line, cells in rows:
        is_comment = cells[0].startswith(("#", "```")) and not any(cells[1:])
        if is_comment or _column_names(cells) == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}: line {line} has more cells than the header; "
                "put quotes around a cell that holds the separator"
            )
        cells += [""] * (len(header) - len(cells))
        named = {name: cell for name, cell in zip(header, cells, strict=False) if name}
        yield TableRow(named, line, separator)

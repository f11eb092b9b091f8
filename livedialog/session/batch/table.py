"""sessions.csv: a row a recording."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from livedialog.engine.summary import Json
from livedialog.session.batch.jobs import Job, Outcome
from livedialog.session.folder.rows import csv_line


def session_row(job: Job, outcome: Outcome) -> Json:
    """Summary entries by their dotted names, with speakers as a and b so that columns line up."""
    row: Json = {
        "recording": job.folder.name,
        "path": str(job.path),
        "status": "error" if outcome.error else "ok",
        "error": outcome.error or None,
    }
    if summary := outcome.summary:
        row["warnings"] = "; ".join(summary["warnings"]) or None
        row["alerts_raised"] = sum(alert["raised"] for alert in summary["alerts"])
        row |= _flattened({key: value for key, value in summary.items() if key != "speakers"})
        people = zip("ab", summary["speakers"].items(), summary["influence"], strict=True)
        for letter, (name, person), influence in people:
            on_partner = {key: influence[key] for key in ("weight", "gain", "beats_chance")}
            row |= _flattened({letter: {"name": name, **person, "influence": on_partner}})
    return row


def table_text(rows: Sequence[Json]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return csv_line(columns) + "".join(csv_line(map(row.get, columns)) for row in rows)


def _flattened(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key, value

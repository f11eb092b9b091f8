"""sessions.csv: a row a recording."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from livedialog.engine.summary import Json
from livedialog.session.batch.jobs import Job, Outcome
from livedialog.session.folder.rows import csv_line


def session_row(job: Job, outcome: Outcome) -> Json:
    """Summary entries by their dotted names, with speakers as a, b, ... so that columns line up."""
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
        letter = dict(zip(summary["speakers"], "abcdef", strict=False))
        for name, person in summary["speakers"].items():
            row |= _flattened({letter[name]: {"name": name, **person}})
            for direction in (d for d in summary["influence"] if d["source"] == name):
                target = f"{letter[direction['target']]}." * (len(letter) > 2)
                for key in ("weight", "gain", "beats_chance"):
                    row[f"{letter[name]}.influence.{target}{key}"] = direction[key]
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

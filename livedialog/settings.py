"""The settings and their checks. config.toml shows each with its default."""

import math
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields, replace
from difflib import get_close_matches
from typing import Any, TypeVar

from livedialog.errors import InputError
from livedialog.frames import to_frames
from livedialog.text import printable
from livedialog.turns.events import Thresholds

MAX_NAME_LENGTH = 100


def _between(low: float, high: float, default: Any) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class AlertRule:
    measure: str = ""
    above: float | None = None
    below: float | None = None
    hold_s: float = _between(0, 86400, 0.0)
    speaker: str = ""
    whole_session: bool = False
    name: str = ""

    @property
    def title(self) -> str:
        limits = (("above", self.above), ("below", self.below))
        words = [f"{side} {limit:g}" for side, limit in limits if limit is not None]
        return self.name or f"{self.measure} {' or '.join(words)}"


@dataclass(frozen=True)
class Settings:
    names: tuple[str, ...] = ()
    sessions_folder: str = "recordings"
    ascii: bool = False

    microphones: tuple[str, ...] = ()
    sample_rate: int = _between(8000, 96000, 16000)
    mic_offset_ms: float = _between(-2000, 2000, 0.0)
    record: bool = False

    models: tuple[str, ...] = ("setting", "style")
    window_s: int = _between(5, 3600, 60)

    min_pause_ms: int = _between(0, 2000, 200)
    backchannel_max_s: float = _between(0, 10, 1.0)
    backchannel_pause_s: float = _between(0, 10, 1.5)
    interruption_min_s: float = _between(0.01, 10, 0.5)
    dead_air_s: float = _between(0.1, 3600, 3.0)
    reply_within_s: float = _between(0.1, 3600, 5.0)

    alerts: tuple[AlertRule, ...] = ()

    @property
    def min_pause(self) -> int:
        return to_frames(self.min_pause_ms / 1000)

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(
            **{item.name: to_frames(getattr(self, f"{item.name}_s")) for item in fields(Thresholds)}
        )


# What decides the results, as against where sound comes from and where files go.
ANALYSIS_SETTINGS = (
    "models",
    "window_s",
    "min_pause_ms",
    *(f"{item.name}_s" for item in fields(Thresholds)),
    "alerts",
)

Table = TypeVar("Table", Settings, AlertRule)


def updated(table: Table, values: Mapping[str, Any], origin: str) -> Table:
    """A copy with these values, each one checked. `origin` starts the error messages."""
    known = {item.name: item for item in fields(table)}
    changes = {}
    for written, value in values.items():
        key = written.lower().replace("-", "_")
        if key not in known:
            raise InputError(f"{origin}: unknown setting '{written}'. {suggestion(key, known)}")
        changes[key] = _checked(known[key], value, origin)
    return replace(table, **changes)


def suggestion(word: str, known: Mapping[str, object]) -> str:
    close = get_close_matches(word, known, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Use one of: {', '.join(known)}."


def checked_names(names: tuple[str, ...]) -> tuple[str, ...]:
    cleaned = tuple(printable(name).strip() for name in names)
    if len(cleaned) != 2 or len(set(cleaned)) != 2 or not all(cleaned):
        raise InputError(f"names: give two different names, as in A,B (got '{','.join(names)}').")
    if max(map(len, cleaned)) > MAX_NAME_LENGTH:
        raise InputError(f"names: a speaker's name has at most {MAX_NAME_LENGTH} characters.")
    return cleaned


def _checked(item: Field[Any], value: Any, origin: str) -> Any:
    is_list = isinstance(value, list | tuple)
    is_number = type(value) in (int, float) and abs(value) < math.inf
    if item.name == "alerts":
        if is_list and all(isinstance(rule, Mapping) for rule in value):
            return tuple(_alert(rule, f"{origin}, alert {n}") for n, rule in enumerate(value, 1))
        wanted = "a list of tables, each under [[alerts]]"
    elif item.type == tuple[str, ...]:
        if is_list and all(type(part) in (str, int) for part in value):
            return tuple(map(str, value))
        wanted = 'a list of texts, as in ["a", "b"]'
    elif item.type in (bool, str):
        if type(value) is item.type:
            return value
        wanted = "true or false" if item.type is bool else "a text in quotes"
    elif "range" in item.metadata:
        low, high = item.metadata["range"]
        whole = item.type is int
        if is_number and low <= value <= high and not (whole and value % 1):
            return int(value) if whole else float(value)
        wanted = f"a {'whole ' * whole}number from {low:g} to {high:g}"
    else:
        if is_number or value is None:
            return value
        wanted = "a number"
    raise InputError(f"{origin}: {item.name} must be {wanted}, not {value!r}.")


def _alert(values: Mapping[str, Any], origin: str) -> AlertRule:
    for key in values.keys() & {item.name for item in fields(Settings)}:
        raise InputError(f"{origin}: '{key}' is no part of an alert. Put it above [[alerts]].")
    rule = updated(AlertRule(), values, origin)
    if not rule.measure or (rule.above is None and rule.below is None):
        raise InputError(f"{origin}: give a measure, and a limit as above or below.")
    return rule

"""The settings and their checks. config.toml shows each with its default."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import numpy as np

from livedialog.errors import InputError
from livedialog.frames import MAX_SPEAKERS, to_frames
from livedialog.text import printable
from livedialog.turns.events import Thresholds
from livedialog.validation import between, suggestion, validated

MAX_NAME_LENGTH = 100
_ALIASES = {"at_most": "above", "at_least": "below"}
_THRESHOLDS = tuple(f"{name}_s" for name in Thresholds.__struct_fields__)
Limit = Annotated[float, between(-1e12, 1e12)]


@dataclass(frozen=True)
class Goal:
    """A measure, its target band and a few words. An alert is a goal that speaks up when missed."""

    measure: str = ""
    above: Limit | None = None  # the goal is missed above this; also written `at_most`
    below: Limit | None = None  # also written `at_least`
    speaker: str = ""  # a name, or a place from 1
    toward: str = ""
    window_s: Annotated[int, between(5, 3600)] | None = None
    hold_s: Annotated[float, between(0, 86400)] = 0.0
    whole_session: bool = False
    advisory: bool = False  # an alert that does not fail a gate
    name: str = ""
    if_met: str = ""
    if_above: str = ""
    if_below: str = ""
    source: str = ""  # where the band comes from
    norms: tuple[Limit, ...] = ()  # evenly spaced quantiles of other sessions, least to greatest
    norms_of: str = ""  # what those sessions are

    def percentile(self, value: float) -> float | None:
        """About what share of the sessions behind `norms` had a lower value."""
        if len(self.norms) < 2:
            return None
        return float(np.interp(value, sorted(self.norms), np.linspace(0, 1, len(self.norms))))

    @property
    def title(self) -> str:
        limits = (("above", self.above), ("below", self.below))
        words = [f"{side} {limit:g}" for side, limit in limits if limit is not None]
        return self.name or f"{self.measure} {' or '.join(words)}".strip()


@dataclass(frozen=True)
class Settings:
    names: tuple[str, ...] = ()
    people: Annotated[int, between(0, MAX_SPEAKERS)] = 0  # 0 if nobody has said how many
    sessions_folder: str = "recordings"
    ascii: bool = False

    microphones: tuple[str, ...] = ()
    sample_rate: Annotated[int, between(8000, 96000)] = 16000
    mic_offset_ms: Annotated[float, between(-2000, 2000)] = 0.0
    record: bool = False
    pretrained_folder: str = ""

    models: tuple[str, ...] = ("conflict", "setting", "style")
    window_s: Annotated[int, between(5, 3600)] = 60

    min_pause_ms: Annotated[int, between(0, 2000)] = 200
    backchannel_max_s: Annotated[float, between(0, 10)] = 1.0
    backchannel_pause_s: Annotated[float, between(0, 10)] = 1.5
    interruption_min_s: Annotated[float, between(0.01, 10)] = 0.5
    dead_air_s: Annotated[float, between(0.1, 3600)] = 3.0
    reply_within_s: Annotated[float, between(0.1, 3600)] = 5.0
    wait_enough_s: Annotated[float, between(1, 60)] = 3.0
    unanswered_after_s: Annotated[float, between(0.1, 60)] = 2.0
    filler_max_s: Annotated[float, between(0, 60)] = 6.0
    hang_up_s: Annotated[float, between(0, 3600)] = 5.0

    preset: str = ""
    roles: tuple[tuple[str, ...], ...] = ()
    phases: tuple[str, ...] = ()
    goals: tuple[Goal, ...] = ()
    alerts: tuple[Goal, ...] = ()

    @property
    def min_pause(self) -> int:
        return to_frames(self.min_pause_ms / 1000)

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(*(to_frames(getattr(self, name)) for name in _THRESHOLDS))


# What decides the results, as against where sound comes from and where files go.
ANALYSIS_SETTINGS = "models", "window_s", "min_pause_ms", *_THRESHOLDS, "preset", "goals", "alerts"


def updated(settings: Settings, values: Mapping[str, Any], origin: str) -> Settings:
    """A copy with these values, each one checked. `origin` starts the error messages."""
    changes = _known(Settings, values, origin)
    for key in changes.keys() & {"names", "microphones"}:  # either may be a number
        if isinstance(changes[key], list | tuple):
            changes[key] = [str(part) if type(part) is int else part for part in changes[key]]
    for key in changes.keys() & {"alerts", "goals"}:
        tables = validated(list[dict[str, Any]], changes[key], f"{origin}: {key}")
        changes[key] = [_goal(t, f"{origin}, {key[:-1]} {n}", key) for n, t in enumerate(tables, 1)]
    return validated(Settings, asdict(settings) | changes, origin)


def checked_names(names: tuple[str, ...], speakers: int | None = None) -> tuple[str, ...]:
    cleaned = tuple(printable(name).strip() for name in names)
    counts = range(2, MAX_SPEAKERS + 1) if speakers is None else (speakers,)
    if len(cleaned) not in counts or len(set(cleaned)) != len(cleaned) or not all(cleaned):
        wanted = speakers or f"2 to {MAX_SPEAKERS}"
        raise InputError(f"names: give {wanted} different names (got '{','.join(names)}').")
    if max(map(len, cleaned)) > MAX_NAME_LENGTH:
        raise InputError(f"names: a speaker's name has at most {MAX_NAME_LENGTH} characters.")
    return cleaned


def spelling(key: str) -> str:
    return key.lower().replace("-", "_")


def _known(table: Any, values: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """The values by their fields' names, whatever the letter case."""
    spelt = {_ALIASES.get(spelling(key), spelling(key)): value for key, value in values.items()}
    for key in spelt.keys() - table.__annotations__.keys():
        hint = suggestion(key, table.__annotations__)
        if key in Settings.__annotations__:
            hint = "Put it above [[alerts]] and [[goals]]."
        raise InputError(f"{origin}: unknown setting '{key}'. {hint}")
    return spelt


def _goal(values: Mapping[str, Any], origin: str, kind: str) -> Goal:
    known = _known(Goal, values, origin)
    places = {key: str(known[key]) for key in ("speaker", "toward") if type(known.get(key)) is int}
    goal = validated(Goal, known | places, origin)
    if not goal.measure or (kind == "alerts" and goal.above is None and goal.below is None):
        raise InputError(f"{origin}: give a measure, and a limit as above or below.")
    if goal.above is not None and goal.below is not None and goal.below > goal.above:
        raise InputError(
            f"{origin}: no value is at least {goal.below:g} and at most {goal.above:g}."
        )
    return goal

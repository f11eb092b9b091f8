"""Works out a run's settings, and loads the models that they name."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from livedialog.engine.updates import Setup
from livedialog.errors import InputError
from livedialog.formats.text_files import read_toml
from livedialog.inputs.recording import Recording, by_role
from livedialog.models.model_files import builtin_names, load_model
from livedialog.settings import Goal, Settings, checked_names, spelling, updated
from livedialog.store.layout import METADATA
from livedialog.turns.activity import letters
from livedialog.turns.measures import MEASURES, Unit, unit_of
from livedialog.validation import suggestion

LOCAL_CONFIG = Path("config.toml")


def configure(
    config: Path | None,
    flags: Mapping[str, Any],
    recording: Recording | None = None,
    local_config: Path | None = LOCAL_CONFIG,
) -> Settings:
    """Later wins: defaults, ./config.toml, a replayed folder, the `config` file, flags.

    With a recording, `names` has an entry for each of its speakers; `arranged` puts them in order.
    Names in a settings file are for inputs that name nobody.
    """
    settings = Settings()
    if local_config and config is None and local_config.is_file():
        settings = _with_file(settings, local_config)
    if recording and recording.stored:
        stored = recording.stored
        settings = updated(settings, stored.settings, str(stored.path / METADATA))
    if config is not None:
        settings = _with_file(settings, config)
    if recording is None:
        return _layered(settings, flags, "option")
    speakers, unnamed = recording.speakers, recording.speakers == letters(len(recording.speakers))
    fits = len(settings.names) == len(speakers) or recording.channels == 1
    usual = settings.names if fits else ()
    settings = _layered(replace(settings, names=()), flags, "option")
    if not unnamed and {*settings.names} == {*speakers}:  # the user has put them in order
        settings = replace(settings, roles=())
    names = settings.names or (usual if unnamed else by_role(speakers, settings.roles, recording))
    # More people than channels may share a microphone; that is checked once the audio is heard.
    people = len(names) or settings.people if unnamed and recording.channels else 0
    return named(replace(settings, names=names), max(people, len(speakers)))


def named(settings: Settings, speakers: int) -> Settings:
    """With a checked name for each of so many speakers."""
    names = checked_names(settings.names or letters(speakers), speakers)
    return replace(settings, names=names, people=len(settings.names) or settings.people)


def model_file(name_or_path: str) -> Path | None:
    """The file of a user's own model; None for a built-in one."""
    return None if name_or_path in builtin_names() else Path(name_or_path)


def set_up(settings: Settings) -> Setup:
    """The settings with their models loaded."""
    return Setup(settings, tuple(map(load_model, settings.models)))


def _layered(settings: Settings, values: Mapping[str, Any], origin: str) -> Settings:
    """A preset comes under the other values of the layer that names it."""
    changed = updated(settings, values, origin)
    for rule in {*changed.goals, *changed.alerts} - {*settings.goals, *settings.alerts}:
        _check_range(rule, origin)
    if not changed.preset or "preset" not in map(spelling, values):
        return changed
    under = updated(settings, _preset(changed.preset), changed.preset)
    own_alerts = [alert for alert in settings.alerts if alert not in under.alerts]
    return updated(replace(under, alerts=(*own_alerts, *under.alerts)), values, origin)


def _check_range(rule: Goal, origin: str) -> None:
    unit = unit_of(rule.measure)
    for limit in (rule.above, rule.below):
        if limit is None or unit.least <= limit <= unit.greatest:
            continue
        if rule.measure not in MEASURES:  # a misspelt measure is the likelier fault
            hint = f"if it is a class, its probability cannot be {limit:g}"
            raise InputError(
                f"{origin}: '{rule.measure}' is no measure, and {hint}. "
                + suggestion(rule.measure, MEASURES)
            )
        span = "lies between 0 and 1" if unit is Unit.SHARE else "is 0 or more"
        hint = f"; for {limit:g}%, write {limit / 100:g}" * (unit is Unit.SHARE and limit > 1)
        raise InputError(f"{origin}: {rule.measure} {span}, and cannot be {limit:g}{hint}")


def _with_file(settings: Settings, path: Path) -> Settings:
    values = read_toml(path)
    changed = _layered(settings, values, str(path))
    if changed.models == settings.models:
        return changed
    beside = (str(path.parent / name) if model_file(name) else name for name in changed.models)
    return replace(changed, models=tuple(beside))


_FOLDER = Path(__file__).parents[1] / "presets"


def preset_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def preset_text(name: str) -> str:
    if name.lower() not in preset_names():
        raise InputError(f"There is no preset '{name}'. {suggestion(name, preset_names())}")
    return (_FOLDER / f"{name.lower()}.toml").read_text("utf-8")


def _preset(name: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(preset_text(name))


def preset_roles(name: str) -> list[list[str]]:
    """For each place, the names that a preset puts there."""
    roles: list[list[str]] = _preset(name).get("roles", []) if name else []
    return roles

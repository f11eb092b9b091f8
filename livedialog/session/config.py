"""Works out a run's settings, and loads the models that they name."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from livedialog.engine.updates import Setup
from livedialog.errors import InputError
from livedialog.formats.text_files import read_text
from livedialog.models.files import builtin_names, load_model
from livedialog.session.folder.layout import METADATA
from livedialog.session.recording import Recording
from livedialog.settings import Settings, checked_names, updated
from livedialog.turns.activity import letters

LOCAL_CONFIG = Path("config.toml")


def configure(
    config: Path | None,
    flags: Mapping[str, Any],
    recording: Recording | None = None,
    local_config: Path | None = LOCAL_CONFIG,
) -> Settings:
    """Later wins: defaults, ./config.toml, a replayed folder, the `config` file, flags.

    Names in a settings file are for inputs that name nobody, since they could be in either order.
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
        return updated(settings, flags, "option")
    speakers = recording.speakers
    if speakers != letters(len(speakers)) or len(settings.names) != len(speakers):
        settings = replace(settings, names=speakers)
    return named(updated(settings, flags, "option"), len(speakers))


def named(settings: Settings, speakers: int) -> Settings:
    """With a checked name for each of so many speakers."""
    return replace(settings, names=checked_names(settings.names or letters(speakers), speakers))


def model_file(name_or_path: str) -> Path | None:
    """The file of a user's own model; None for a built-in one."""
    return None if name_or_path in builtin_names() else Path(name_or_path)


def set_up(settings: Settings) -> Setup:
    """The settings with their models loaded."""
    return Setup(settings, tuple(map(load_model, settings.models)))


def _with_file(settings: Settings, path: Path) -> Settings:
    try:
        is_empty = path.is_file() and not path.stat().st_size
        values = {} if is_empty else tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    changed = updated(settings, values, str(path))
    if changed.models == settings.models:
        return changed
    beside = (str(path.parent / name) if model_file(name) else name for name in changed.models)
    return replace(changed, models=tuple(beside))

"""The built-in presets: settings files with the goals of one job."""

from pathlib import Path

from livedialog.errors import InputError
from livedialog.validation import suggestion

_FOLDER = Path(__file__).parents[1] / "presets"


def preset_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def preset_text(name: str) -> str:
    if name.lower() not in preset_names():
        raise InputError(f"There is no preset '{name}'. {suggestion(name, preset_names())}")
    return (_FOLDER / f"{name.lower()}.toml").read_text("utf-8")

"""Real-time monitor of turn-taking in conversations. See docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING

from livedialog.errors import InputError, LivedialogError

if TYPE_CHECKING:
    from livedialog.api.analysis import analyze
    from livedialog.api.listening import LiveSession, input_devices, listen
    from livedialog.api.monitor import Monitor
    from livedialog.api.result import Result
    from livedialog.engine.events import (
        ClassScore,
        Event,
        InfluenceScore,
        SignalChange,
        Span,
        SpeechChange,
    )
    from livedialog.engine.goals import AlertChange
    from livedialog.models.model_files import load_model, save_model
    from livedialog.session.editing import edit, undo
    from livedialog.session.sinks import EventSink, LightChange
    from livedialog.session.telemetry import Telemetry
    from livedialog.training.classifiers import evaluate, train

__version__ = "0.3.0"
__all__ = [
    "AlertChange",
    "ClassScore",
    "Event",
    "EventSink",
    "InfluenceScore",
    "InputError",
    "LightChange",
    "LiveSession",
    "LivedialogError",
    "Monitor",
    "Result",
    "SignalChange",
    "Span",
    "SpeechChange",
    "Telemetry",
    "analyze",
    "edit",
    "evaluate",
    "input_devices",
    "listen",
    "load_model",
    "save_model",
    "train",
    "undo",
]
_HOMES = {
    "api.analysis": ("analyze",),
    "api.listening": ("LiveSession", "input_devices", "listen"),
    "api.monitor": ("Monitor",),
    "api.result": ("Result",),
    "engine.goals": ("AlertChange",),
    "engine.events": (
        "ClassScore",
        "Event",
        "InfluenceScore",
        "SignalChange",
        "Span",
        "SpeechChange",
    ),
    "models.model_files": ("load_model", "save_model"),
    "session.editing": ("edit", "undo"),
    "session.sinks": ("EventSink", "LightChange"),
    "session.telemetry": ("Telemetry",),
    "training.classifiers": ("evaluate", "train"),
}


def __getattr__(name: str) -> object:
    # Loaded on first use, so that the command line starts without NumPy.
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"livedialog.{home}"), name)
    raise AttributeError(f"module 'livedialog' has no attribute {name!r}")

"""The Python API: `analyze` for a recording, and `Monitor` for audio as it arrives."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from livedialog.arrays import Samples
from livedialog.audio.source import AudioSource
from livedialog.engine.events import Event, EventStream
from livedialog.engine.pipeline import Pipeline, Update
from livedialog.engine.summary import summarise
from livedialog.errors import InputError
from livedialog.models.files import load_model
from livedialog.models.interface import Model
from livedialog.session.config import configure, load_models
from livedialog.session.controls import Controls
from livedialog.session.folder.layout import folder_maker
from livedialog.session.inputs import open_recording
from livedialog.session.recording import UNNAMED, Recording, Selection
from livedialog.session.run import replaying
from livedialog.settings import Settings
from livedialog.turns.timings import Timings

_LARGE_BLOCK = 100_000  # samples; smaller ones never wake BLAS's threads
PathName = str | PathLike[str]
ModelChoice = Sequence[Model | PathName] | None


@dataclass(frozen=True)
class Result:
    """`summary` is what summary.json holds."""

    summary: dict[str, Any]
    _name: str
    _pipeline: Pipeline
    _updates: list[Update]

    def events(self) -> list[Event]:
        """Everything that a `Monitor` would have given out."""
        stream = EventStream(self._pipeline)
        return [event for update in self._updates for event in stream.of(update)]

    def timings(self) -> Timings:
        """Who spoke when, in 10 ms frames from the start of the analysed part."""
        activity = np.concatenate([update.activity for update in self._updates])
        return Timings.from_activity(self._name, self._pipeline.names, activity)


def analyze(
    source: PathName | Sequence[PathName] | NDArray[Any],
    *,
    rate: int | None = None,
    out: PathName | None = None,
    models: ModelChoice = None,
    config: PathName | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    channels: Sequence[int] = (),
    speakers: Sequence[str] = (),
    offset_ms: float = 0,
    **settings: Any,
) -> Result:
    """Analyse one recording: whatever `livedialog replay` takes, or samples with their `rate`.

    Nothing is written unless `out` names a session folder. `settings` are those of config.toml.
    """
    selection = Selection(tuple(channels), tuple(speakers), offset_ms, start_s, end_s)
    if isinstance(source, np.ndarray):
        if channels or speakers or offset_ms:
            raise InputError("channels, speakers and offset_ms are for files; slice the array")
        recording = _in_memory(_as_samples(source), _checked_rate(rate))
    else:
        paths = [source] if isinstance(source, str | PathLike) else source
        recording = open_recording([Path(path) for path in paths], selection)
    chosen, loaded = _set_up(config, settings, models, recording)
    make_folder = None if out is None else folder_maker(Path(out), Path())
    updates: list[Update] = []
    with (
        _one_blas_thread(),
        replaying(recording, selection, chosen, loaded, make_folder, Controls()) as session,
    ):
        return Result(session.run(updates.append), recording.name, session.pipeline, updates)


class Monitor:
    """Takes two-channel audio in blocks of any size, and gives events as they become final.

    It does no I/O, starts no thread, and its memory does not grow.
    """

    def __init__(
        self,
        rate: int,
        *,
        models: ModelChoice = None,
        config: PathName | None = None,
        **settings: Any,
    ) -> None:
        chosen, loaded = _set_up(config, settings, models, None)
        self._pipeline = Pipeline(chosen.names, loaded, chosen, _checked_rate(rate))
        self._events = EventStream(self._pipeline)
        self._finished = False

    def feed(self, block: ArrayLike) -> list[Event]:
        """Take an array (samples, 2): int16, or floats in [-1, 1] with NaN for lost audio."""
        if self._finished:
            raise InputError("this Monitor has finished; make a new one")
        samples = _as_samples(block)
        with _one_blas_thread() if len(samples) > _LARGE_BLOCK else nullcontext():
            return self._events.of(self._pipeline.push(samples))

    def finish(self) -> list[Event]:
        """End the audio, and return the events that were still open."""
        already, self._finished = self._finished, True
        return [] if already else self._events.of(self._pipeline.finish())

    @property
    def speaking(self) -> dict[str, bool]:
        """Who seems to speak right now; quicker than the events, and not final."""
        assert self._pipeline.detector
        return dict(zip(self._pipeline.names, self._pipeline.detector.speaking, strict=True))

    def summary(self) -> dict[str, Any]:
        """The conversation so far, as summary.json holds it."""
        return summarise(self._pipeline)


_thread_pools = cache(ThreadpoolController)


def _one_blas_thread() -> AbstractContextManager[object]:
    """Our matrices are small: BLAS threads would spin, and make the work several times slower."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


def _set_up(
    config: PathName | None, flags: dict[str, Any], models: ModelChoice, source: Recording | None
) -> tuple[Settings, list[Model]]:
    settings = configure(None if config is None else Path(config), flags, source, None)
    if models is None:
        return settings, load_models(settings)
    if isinstance(models, str | PathLike):
        raise InputError(f"models takes a list, as in models=[{str(models)!r}]")
    loaded = [load_model(str(m)) if isinstance(m, str | PathLike) else m for m in models]
    return replace(settings, models=tuple(map(str, models))), loaded


def _checked_rate(rate: int | None) -> int:
    if rate is None or not 8000 <= rate <= 96000 or rate % 1:
        raise InputError(f"rate must be a whole number from 8000 to 96000 Hz, not {rate}")
    return int(rate)


def _as_samples(block: ArrayLike) -> Samples:
    samples = np.asarray(block)
    if samples.ndim != 2 or samples.shape[1] != 2:
        raise InputError(f"audio has the shape (samples, 2), not {samples.shape}")
    if samples.dtype == np.int16:
        return samples
    if samples.dtype.kind != "f":
        raise InputError(f"audio is int16, or floats in [-1, 1], not {samples.dtype}")
    return samples.astype(np.float32, copy=False)


def _in_memory(samples: Samples, rate: int) -> Recording:
    audio = AudioSource(
        rate, 2, len(samples), lambda n: (samples[at : at + n] for at in range(0, len(samples), n))
    )
    return Recording("array", UNNAMED, audio, [{"name": "array", "path": None}])

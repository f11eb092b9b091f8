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
from livedialog.engine.updates import Setup
from livedialog.errors import InputError
from livedialog.frames import MAX_SPEAKERS
from livedialog.models.files import load_model
from livedialog.models.interface import Model
from livedialog.session.assembly import replaying
from livedialog.session.collector import Collector
from livedialog.session.config import configure, named, set_up
from livedialog.session.feeds import Feed
from livedialog.session.folder.layout import folder_maker
from livedialog.session.front_ends import AudioFrontEnd
from livedialog.session.inputs import open_recording
from livedialog.session.interface import Medium, Source
from livedialog.session.recording import Recording, Selection
from livedialog.session.run import Session
from livedialog.settings import Settings
from livedialog.speech.detector import Detector
from livedialog.turns.activity import letters
from livedialog.turns.timings import Timings

_LARGE_BLOCK = 100_000  # samples; smaller ones never wake BLAS's threads
PathName = str | PathLike[str]
ModelChoice = Sequence[Model | PathName] | None


@dataclass(frozen=True)
class Result:
    """`summary` is what summary.json holds."""

    summary: dict[str, Any]
    _name: str
    _setup: Setup
    _collected: Collector

    def events(self) -> list[Event]:
        """Everything that a `Monitor` would have given out."""
        stream = EventStream(self._setup)
        return [event for update in self._collected.updates for event in stream.of(update)]

    def timings(self) -> Timings:
        """Who spoke when, in 10 ms frames from the start of the analysed part."""
        return Timings.from_activity(self._name, self._setup.names, self._collected.activity())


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
        recording = _in_memory(_as_samples(source, range(2, MAX_SPEAKERS + 1)), _checked_rate(rate))
    else:
        paths = [source] if isinstance(source, str | PathLike) else source
        recording = open_recording([Path(path) for path in paths], selection)
    setup = _set_up(configure(_path(config), settings, recording, None), models)
    make_folder = None if out is None else folder_maker(Path(out), Path())
    collected = Collector()
    with _one_blas_thread(), replaying(recording, selection, setup, make_folder) as session:
        return Result(session.run(collected), recording.name, session.setup, collected)


class Monitor:
    """Takes audio in blocks of any size, and gives events as they become final.

    There is a channel for each of `names`, or two. It does no I/O, starts no thread, and its
    memory does not grow.
    """

    def __init__(
        self,
        rate: int,
        *,
        models: ModelChoice = None,
        config: PathName | None = None,
        **settings: Any,
    ) -> None:
        chosen = configure(_path(config), settings, None, None)
        setup = _set_up(named(chosen, len(chosen.names) or 2), models)
        rate, self._channels = _checked_rate(rate), len(setup.names)
        feed = Feed(Source("", Medium.PIPE, [{"name": "Python"}], rate, self._channels))
        self._front_end = AudioFrontEnd(feed, Detector(rate, self._channels, chosen.min_pause))
        self._session = Session(self._front_end, setup)
        self._events = EventStream(setup)
        self._finished = False

    def feed(self, block: ArrayLike) -> list[Event]:
        """Take an array (samples, speakers): int16, or floats in [-1, 1] with NaN where lost."""
        if self._finished:
            raise InputError("this Monitor has finished; make a new one")
        samples = _as_samples(block, (self._channels,))
        with _one_blas_thread() if len(samples) > _LARGE_BLOCK else nullcontext():
            return self._events.of(self._session.push(self._front_end.label(samples)))

    def finish(self) -> list[Event]:
        """End the audio, and return the events that were still open."""
        already, self._finished = self._finished, True
        return (
            [] if already else self._events.of(self._session.push(self._front_end.finish(), True))
        )

    @property
    def speaking(self) -> dict[str, bool]:
        """Who seems to speak right now; quicker than the events, and not final."""
        return dict(zip(self._session.setup.names, self._front_end.speaking() or (), strict=True))

    def summary(self) -> dict[str, Any]:
        """The conversation so far, as summary.json holds it."""
        return self._session.summary()


_thread_pools = cache(ThreadpoolController)


def _one_blas_thread() -> AbstractContextManager[object]:
    """Our matrices are small: BLAS threads would spin, and make the work several times slower."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


def _path(name: PathName | None) -> Path | None:
    return None if name is None else Path(name)


def _set_up(settings: Settings, models: ModelChoice) -> Setup:
    if models is None:
        return set_up(settings)
    if isinstance(models, str | PathLike):
        raise InputError(f"models takes a list, as in models=[{str(models)!r}]")
    loaded = tuple(load_model(str(m)) if isinstance(m, str | PathLike) else m for m in models)
    return Setup(replace(settings, models=tuple(map(str, models))), loaded)


def _checked_rate(rate: int | None) -> int:
    if rate is None or not 8000 <= rate <= 96000 or rate % 1:
        raise InputError(f"rate must be a whole number from 8000 to 96000 Hz, not {rate}")
    return int(rate)


def _as_samples(block: ArrayLike, channels: Sequence[int]) -> Samples:
    samples = np.asarray(block)
    if samples.ndim != 2 or samples.shape[1] not in channels:
        raise InputError(f"audio has the shape (samples, speakers), not {samples.shape}")
    if samples.dtype == np.int16:
        return samples
    if samples.dtype.kind != "f":
        raise InputError(f"audio is int16, or floats in [-1, 1], not {samples.dtype}")
    return samples.astype(np.float32, copy=False)


def _in_memory(samples: Samples, rate: int) -> Recording:
    length, channels = samples.shape
    audio = AudioSource(
        rate, channels, length, lambda n: (samples[at : at + n] for at in range(0, length, n))
    )
    return Recording("array", letters(channels), audio, [{"name": "array", "path": None}])

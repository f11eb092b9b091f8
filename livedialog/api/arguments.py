"""Checks and converts what callers pass."""

import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from livedialog.arrays import Samples
from livedialog.engine.updates import Setup
from livedialog.errors import InputError
from livedialog.frames import MAX_FRAMES
from livedialog.models.base import Model
from livedialog.models.model_files import load_model, model_text
from livedialog.session.config import set_up
from livedialog.session.start import Storage
from livedialog.settings import Settings
from livedialog.store.details import Details
from livedialog.store.layout import folder_maker
from livedialog.validation import argument, between

PathName = str | PathLike[str]
ModelChoice = Sequence[Model | PathName] | Model | PathName | None
Seconds = Annotated[float, between(0, MAX_FRAMES // 100)]
_Rate = Annotated[int, between(8000, 96000)]
_thread_pools = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """Our matrices are small: BLAS threads would spin, and make the work several times slower."""
    return cast(AbstractContextManager[object], _thread_pools().limit(limits=1, user_api="blas"))


def as_path(name: PathName | None) -> Path | None:
    return None if name is None else Path(name)


def as_rate(rate: Any) -> int:
    return argument(_Rate, rate, "rate")


def as_samples(block: Any, channels: Sequence[int]) -> Samples:
    """(samples, channels); one channel may also be given as (samples,)."""
    try:
        samples = np.asarray(block)
    except ValueError:
        raise InputError("audio has the shape (samples, speakers), and no ragged rows") from None
    if samples.ndim == 1 and 1 in channels:
        samples = samples[:, None]
    if samples.ndim != 2 or samples.shape[1] not in channels:
        wanted = channels[0] if len(channels) == 1 else "speakers"
        raise InputError(f"audio has the shape (samples, {wanted}), not {samples.shape}")
    if samples.dtype == np.int16:
        return samples
    if samples.dtype.kind != "f":
        raise InputError(f"audio is int16, or floats in [-1, 1], not {samples.dtype}")
    return samples.astype(np.float32, copy=False)


def as_setup(settings: Settings, models: ModelChoice) -> Setup:
    if models is None:
        return set_up(settings)
    listed: Sequence[Any] = models if isinstance(models, list | tuple) else [models]
    loaded = tuple(load_model(str(m)) if isinstance(m, str | PathLike) else m for m in listed)
    if not all(hasattr(model, "scorer") for model in loaded):
        raise InputError("models takes built-in names, model files and loaded models")
    return Setup(replace(settings, models=tuple(map(_model_name, listed))), loaded)


def _model_name(model: Model | PathName) -> str:
    """A loaded model goes by its content, so that a batch can tell that it has changed."""
    if isinstance(model, str | PathLike):
        return str(model)
    return f"model {zlib.crc32(model_text(model).encode())}"


def as_storage(out: PathName | None, record: bool, details: Details) -> Storage | None:
    if out is None and record:
        raise InputError("record stores the audio in a session folder; give out as well")
    return None if out is None else Storage(folder_maker(Path(out), Path()), record, details)

"""Dataclasses as JSON values and back, checked against their type annotations."""

from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from livedialog.arrays import Floats
from livedialog.models.checks import require

_DIGITS = 7
_LARGEST = 1e12  # leaves room to multiply without overflow


def encode(value: Any) -> Any:
    if is_dataclass(value):
        return {item.name: encode(getattr(value, item.name)) for item in fields(value)}
    if isinstance(value, np.ndarray):
        return encode(value.tolist())
    if isinstance(value, tuple | list):
        return [encode(part) for part in value]
    return float(f"{value:.{_DIGITS}g}") if isinstance(value, float) else value


def decode(kind: Any, value: Any, where: str) -> Any:
    """Raises ValueError, naming the place, if the value is not of that kind."""
    if get_origin(kind) is UnionType:
        present = next(option for option in get_args(kind) if option is not NoneType)
        return None if value is None else decode(present, value, where)
    if kind == Floats:
        return _numbers(value, where)
    if get_origin(kind) is tuple:
        require(isinstance(value, list), f"{where} must be a list")
        return tuple(
            decode(get_args(kind)[0], part, f"{where}[{n}]") for n, part in enumerate(value)
        )
    if isinstance(kind, type) and is_dataclass(kind):
        require(isinstance(value, dict), f"{where} must be an object")
        hints, parts = get_type_hints(kind), {}
        for item in fields(kind):
            place = f"{where}.{item.name}".lstrip(".")
            part = value.get(item.name, MISSING)
            require(part is not MISSING, f"{place} is missing")
            parts[item.name] = decode(hints[item.name], part, place)
        return kind(**parts)
    if issubclass(kind, Enum):
        options = [option.value for option in kind]
        require(value in options, f"{where} must be one of {', '.join(options)}")
        return kind(value)
    if kind is float:
        require(type(value) in (int, float), f"{where} must be a number")
        return float(_numbers([value], where)[0])
    require(type(value) is kind, f"{where} must be of the type {kind.__name__}")
    return value


def _numbers(value: Any, where: str) -> Floats:
    try:
        cells = np.array(value)
    except ValueError:
        raise ValueError(f"{where} has rows of different lengths") from None
    require(cells.dtype.kind in "if" and cells.ndim and cells.size, f"{where} must hold numbers")
    require((np.abs(cells) < _LARGEST).all(), f"{where} holds NaN or an absurd number")
    return cells.astype(float)

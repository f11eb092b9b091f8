"""Model files: versioned JSON, checked on reading. The built-in models are such files too."""

import json
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from livedialog.errors import InputError
from livedialog.models import base
from livedialog.models.base import Model, Parameters, require
from livedialog.text import printable
from livedialog.validation import validated

if TYPE_CHECKING:
    from livedialog.models.role_model import RoleModel

FORMAT_VERSION = 3
BUILTIN_FOLDER = Path(__file__).parent / "builtin"
MAX_CLASSES = 30
_LONGEST_LABEL = 100
_MAX_MEGABYTES = 20
_DIGITS = 7
_LARGEST = 1e12  # leaves room to multiply without overflow
# Version 1 had other names for some keys.
_RENAMED = {"layer": "backend", "script": "conditional_logit"}
_RENAMED |= {"sharpness": "inverse_temperature", "doubt": "label_smoothing"}

# Each kind's class, as module:class under livedialog.models, so that it loads only when needed.
_KINDS = {
    "oim": "classifier:Classifier",
    "classifier": "pattern_classifier:PatternClassifier",
    "style": "style:StyleModel",
    "roles": "role_model:RoleModel",
}
_fields = cache(msgspec.structs.fields)
_RULES = {
    base.ABOVE_0: lambda array: array.min() > 0,
    base.DIVISOR: lambda array: array.min() > 1e-9,
    base.AT_LEAST_0: lambda array: array.min() >= 0,
    base.SUM_TO_1: lambda array: np.abs(array.sum(axis=-1) - 1).max() < 1e-4,
}


class _Header(msgspec.Struct):
    format_version: int
    kind: str


@cache
def builtin_names() -> list[str]:
    return sorted(path.stem for path in BUILTIN_FOLDER.glob("*.json"))


def load_model(name_or_path: str | Path) -> Model:
    """A built-in model by name, or a model file, to run on a conversation."""
    model = read_model(name_or_path)
    if not isinstance(model, Model):
        raise InputError(f"{name_or_path} scores whole meetings; use it with `livedialog roles`")
    return model


def read_model(name_or_path: str | Path) -> "Model | RoleModel":
    """A model of any kind."""
    path, names = Path(name_or_path), builtin_names()
    if name_or_path in names:
        return _builtin(str(name_or_path))
    if not path.exists():
        raise InputError(
            f"There is no model '{name_or_path}'; give a model file or one of: {', '.join(names)}"
        )
    return _read(path)


@cache
def _builtin(name: str) -> "Model | RoleModel":
    return _read(BUILTIN_FOLDER / f"{name}.json")


def _read(path: Path) -> "Model | RoleModel":
    if path.stat().st_size > _MAX_MEGABYTES * 10**6:
        raise InputError(f"{path} is over {_MAX_MEGABYTES} MB, so no model; give a model file")
    try:
        document = json.loads(path.read_bytes(), object_hook=_upgraded)
        header = validated(_Header, document, "header")
        if header.format_version <= FORMAT_VERSION:
            return _parse(header.kind, document)
    except (ValueError, IndexError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or no model file ({error}); restore it, or train the model again"
        ) from None
    raise InputError(
        f"{path} has format version {header.format_version}, from a newer livedialog; this one "
        f"reads up to {FORMAT_VERSION}, so upgrade it"
    )


def plain(value: object) -> Any:
    """Structs and arrays as JSON values, with numbers rounded."""
    rounded = np.vectorize(lambda number: float(f"{number:.{_DIGITS}g}"))
    return msgspec.to_builtins(value, enc_hook=lambda array: rounded(array).tolist())


def model_text(model: "Model | RoleModel") -> str:
    place = f"{type(model).__module__}:{type(model).__name__}".removeprefix(f"{__package__}.")
    kind = next(kind for kind, known in _KINDS.items() if known == place)
    document = {"format_version": FORMAT_VERSION, "kind": kind, **plain(model)}
    lines = (
        f"{json.dumps(key)}: {json.dumps(value, allow_nan=False, separators=(',', ':'))}"
        for key, value in document.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def check_destination(path: Path, overwrite: bool = False) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name, such as {path / 'model.json'}")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already; give another name, or delete it first")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist; make it first")


def save_model(model: "Model | RoleModel", path: str | Path, overwrite: bool = False) -> None:
    """Write a whole model file or none; if that fails, an earlier one stays."""
    path, text = Path(path), model_text(model)
    check_destination(path, overwrite)
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.write_text(text, "utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_label(*labels: str) -> None:
    """Refuse a name of a model or a class that a model file could not hold."""
    for label in labels:
        if not label.strip() or label != printable(label) or len(label) > _LONGEST_LABEL:
            raise InputError(
                f"The name {label[:40]!r} must be one line of 1 to {_LONGEST_LABEL} characters"
            )


def _upgraded(table: dict[str, Any]) -> dict[str, Any]:
    renamed = _RENAMED | ({"roles": "order"} if table.get("kind") == "classifier" else {})
    return {renamed.get(key, key): value for key, value in table.items()}


def _array(_: type, value: object) -> object:
    cells = np.array(value)
    require(cells.dtype.kind in "if" and cells.ndim and cells.size, "must hold numbers")
    require((np.abs(cells) < _LARGEST).all(), "holds NaN or an absurd number")
    return cells.astype(float)


def _with_present_parameters(copy: dict[str, Any]) -> dict[str, Any]:
    """The kind "conflict" is a copy of format 2's built-in model, under a user's own names."""
    present = json.loads((BUILTIN_FOLDER / "conflict.json").read_bytes())
    own = {key: copy.get(key) for key in ("name", "classes")}
    card = validated(dict[str, Any], copy.get("card"), "card")
    return {**present, **own, "card": card | {"accuracy": present["card"]["accuracy"]}}


def _parse(kind: str, document: dict[str, Any]) -> "Model | RoleModel":
    if kind == "conflict":
        kind, document = "oim", _with_present_parameters(document)
    require(kind in _KINDS, f"unknown kind {kind[:40]!r}")
    module, name = _KINDS[kind].split(":")
    struct = getattr(import_module(f"{__package__}.{module}"), name)
    model: Model | RoleModel = validated(struct, document, kind, _array)
    distinct = len(set(model.classes)) == len(model.classes)
    require(distinct and 2 <= len(model.classes) <= MAX_CLASSES, "it needs distinct classes")
    check_label(model.name, *model.classes)
    check_parameters(model, {})
    return model


def check_parameters(part: Parameters, sizes: dict[str, int]) -> None:
    """Hold a part, and all within it, to its own rules and to the annotations of its arrays."""
    part.check()
    sizes, within = sizes | part.sizes(), list[object]()
    for field in _fields(type(part)):
        value, notes = getattr(part, field.name), getattr(field.type, "__metadata__", ())
        within += value if isinstance(value, tuple) else [value]
        if notes and isinstance(notes[0], str) and value is not None:
            names, shape = notes[0].split(), getattr(value, "shape", (len(value),))
            sizes = dict(zip(names, shape, strict=False)) | sizes
            wanted = tuple(int(name) if name.isdigit() else sizes.get(name) for name in names)
            require(shape == wanted, f"{field.name} has the shape {shape}, not {wanted}")
            for rule in notes[1:]:
                require(_RULES[rule](value), f"{field.name} must {rule}")
    for each in within:
        if isinstance(each, Parameters):
            check_parameters(each, sizes)

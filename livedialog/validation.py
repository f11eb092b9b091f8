"""Checks values from users' files and calls against the annotations of a class."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from livedialog.errors import InputError

Checked = TypeVar("Checked")
_PLAIN_WORDS = {
    "`int`": "a whole number",
    "`float`": "a number",
    "`str`": "a text in quotes",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "a table",
    "`null`": "nothing",
}


def between(low: float, high: float) -> msgspec.Meta:
    """A range, as in `Annotated[int, between(5, 3600)]`."""
    return msgspec.Meta(ge=low, le=high)


def validated(
    kind: type[Checked], value: Any, origin: str, hook: Callable[[Any, Any], Any] | None = None
) -> Checked:
    """`value` as a `kind`; `hook(type, value)` converts the types that msgspec does not know.

    Raises an InputError that starts with `origin` and names the place of the fault.
    """
    try:
        return msgspec.convert(value, kind, strict=False, dec_hook=hook)
    except msgspec.ValidationError as error:
        fault, _, place = str(error).replace(" | null", "").partition(" - at `$")
        fault = re.sub(r"`\w+`", lambda name: _PLAIN_WORDS.get(name[0], name[0]), fault)
        fault = fault.replace("Expected", "must be").replace(", got", ", not")
        raise InputError(f"{origin}: {place.strip('.`')} {fault}".replace("  ", " ")) from None


def argument(kind: type[Checked], value: Any, name: str) -> Checked:
    """The same for a caller's value, which may hold NumPy's or pandas' numbers and arrays."""
    return validated(kind, _plain(value), name)


def _plain(value: Any) -> Any:
    if type(value) is dict:
        return {key: _plain(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return [*map(_plain, value)]
    return value.tolist() if hasattr(value, "tolist") else value


def suggestion(word: str, known: Iterable[str]) -> str:
    """What to write in place of an unknown word."""
    from difflib import get_close_matches

    names = list(known)
    close = get_close_matches(word, names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Use one of: {', '.join(names)}."

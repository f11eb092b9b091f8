"""What a model says about itself."""

from dataclasses import dataclass
from typing import Protocol

from livedialog.arrays import Floats


@dataclass(frozen=True)
class Card:
    summary: str = ""
    data: tuple[str, ...] = ()  # what it was trained on, with credit
    terms: str = ""
    accuracy: tuple[str, ...] = ()  # measured figures, a sentence each
    limits: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Matrix:
    title: str
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    values: Floats


class Storable(Protocol):
    """A dataclass that a model file can hold."""

    @property
    def name(self) -> str: ...

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def card(self) -> Card: ...

    def matrices(self) -> list[Matrix]:
        """The parameters worth showing to a reader."""

    def check(self) -> None:
        """Raise ValueError if the parameters do not fit together."""

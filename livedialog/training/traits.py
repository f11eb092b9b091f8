"""People's traits: how they go with styles, and their shares in a new group (eq. 1)."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from livedialog.arrays import Floats, Ints
from livedialog.errors import InputError
from livedialog.models.base import normalised
from livedialog.text import folded, listed

SMALLEST_GROUP = 10  # below this, an estimate for the group is a guess about its members
MAX_CATEGORIES = 20
_MAX_NUMBERS = 10  # with more distinct numbers than this, a trait is cut into quarters
_DRAWS = 4000
_FEW_CODES = 5  # so few numbers beside words are codes of categories
_NO_NUMBER = re.compile(r"|n[/.]?a|nan|null|none|unknown|missing|[-–—?]")
_NOT_TRAITS = ("dialog_id", "speaker", "person_id", "channel")
_MOST_CONFLICTS = 0.1  # beyond this share of people, a column describes dialogs, not people

Cells = dict[str, str]


class Trait(NamedTuple):
    """Each person's category, as an index; -1 where it is unknown."""

    name: str
    categories: tuple[str, ...]
    values: Ints

    @classmethod
    def from_cells(cls, name: str, cells: Sequence[str]) -> "Trait":
        """Blank cells are unknown, and so are the likes of NA among numbers."""
        stated = ["" if _NO_NUMBER.fullmatch(folded(cell)) else cell for cell in cells]
        words = [cell for cell in stated if cell and _numbers([cell]) is None]
        numbers = set(stated) - {"", *words}
        if words and len(numbers) > max(_FEW_CODES, len(words)):
            raise InputError(
                f"the column {name} holds numbers, and also '{words[0][:40]}'; make that a number "
                "or leave it empty, or pick other columns with --trait"
            )
        cells = cells if words else stated
        known = np.array([bool(cell) for cell in cells])
        values = np.full(len(cells), -1)
        categories, values[known] = _categorised([cell for cell in cells if cell])
        return cls(name, categories, values)

    def counts(self, members: Ints, styles: int) -> Ints:
        """People by style and category."""
        known = self.values >= 0
        cells = members[known] * len(self.categories) + self.values[known]
        return np.bincount(cells, minlength=styles * len(self.categories)).reshape(styles, -1)


def column_name(title: str) -> str:
    """So that "Person ID" is person_id."""
    return "_".join(title.lower().split())


def traits_in(people: list[list[Cells]], wanted: Sequence[str]) -> list[Trait]:
    """From each person's rows of a table: the `wanted` columns, or else all that are fit."""
    every = dict.fromkeys(column for rows in people for row in rows for column in row)
    columns, traits = [column for column in every if column not in _NOT_TRAITS], []
    for column in dict.fromkeys(map(column_name, wanted or columns)):
        answers = [{folded(r[column]): r[column] for r in rows if r.get(column)} for rows in people]
        steady = sum(len(given) > 1 for given in answers) <= _MOST_CONFLICTS * len(people)
        cells = ["".join(given.values()) if len(given) == 1 else "" for given in answers]
        trait = Trait.from_cells(column, cells) if steady and column in columns else None
        if trait and 2 <= len(trait.categories) <= MAX_CATEGORIES:
            traits.append(trait)
        elif wanted:
            raise InputError(
                f"{column} is not a trait: it needs a column with one value a person, and numbers "
                f"or 2 to {MAX_CATEGORIES} categories. The table has: {listed(columns) or 'none'}"
            )
    return traits


class Association(NamedTuple):
    """A row of the paper's Table 2."""

    trait: str
    category: str
    share_by_style: list[float | None]
    p: float
    p_adjusted: float


def associations(traits: Sequence[Trait], members: Ints, styles: int) -> list[Association]:
    """Fisher's exact test of each category, with Holm's adjustment over all; strongest first."""
    rows = []
    for trait in traits:
        counts = trait.counts(members, styles)
        people = counts.sum(axis=1)
        # The second of two categories would be the same test again.
        tested = trait.categories[:1] if len(trait.categories) == 2 else trait.categories
        for category, having in zip(tested, counts.T, strict=False):
            shares = [float(n / of) if of else None for n, of in zip(having, people, strict=True)]
            rows.append((trait.name, category, shares, _exact_p(having, people)))
    rows.sort(key=lambda row: row[-1])
    holm = np.maximum.accumulate([row[-1] * (len(rows) - rank) for rank, row in enumerate(rows)])
    return [Association(*row, min(float(p), 1.0)) for row, p in zip(rows, holm, strict=True)]


def mixture(counts: Ints, group: Ints) -> Floats:
    """Eq. 1: a trait's shares in a group with `group` people of each style."""
    by_style = np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0))
    return np.asarray(group / group.sum() @ normalised(by_style.astype(float)))


def mixture_interval(counts: Ints, group: Ints, random: np.random.Generator) -> Floats:
    """(low, high) by category: 95% for this group's true shares, if styles mean the same in it.

    It covers both the corpus's limited size and the chance in who is in the group.
    """
    if group.sum() < SMALLEST_GROUP:
        raise InputError(
            f"traits are estimated for groups of {SMALLEST_GROUP} people or more, "
            f"never for individuals; this group has {group.sum()}"
        )
    having = sum(
        random.multinomial(people, random.dirichlet(row + 1 / len(row), _DRAWS))
        for row, people in zip(counts, group, strict=True)
    )
    return np.asarray(np.quantile(having / group.sum(), (0.025, 0.975), axis=0))


def _exact_p(having: Ints, people: Ints) -> float:
    """With more than two styles: the best of each against the rest, times their number."""
    from scipy.stats import fisher_exact

    table = np.column_stack((having, people - having))
    rows = table[:1] if len(table) == 2 else table
    best = min(fisher_exact([row, table.sum(axis=0) - row]).pvalue for row in rows)
    return min(float(best) * len(rows), 1.0)


def _categorised(cells: list[str]) -> tuple[tuple[str, ...], Ints]:
    numbers = _numbers(cells)
    if numbers is None:
        spelling = {folded(cell): cell for cell, _ in reversed(Counter(cells).most_common())}
        keys, values = np.unique([folded(cell) for cell in cells], return_inverse=True)
        return tuple(spelling[key] for key in keys), values
    distinct, values = np.unique(numbers, return_inverse=True)
    if len(distinct) <= _MAX_NUMBERS:
        return tuple(f"{number:g}" for number in distinct), values
    quartiles = np.quantile(numbers, (0.25, 0.5, 0.75), method="lower")
    edges = np.unique([0, *distinct.searchsorted(quartiles, "right"), len(distinct)])
    ends = ([f"{distinct[low]:g}", f"{distinct[high - 1]:g}"] for low, high in pairwise(edges))
    names = (" to ".join(dict.fromkeys(pair)) for pair in ends)
    return tuple(names), edges.searchsorted(values, "right") - 1


def _numbers(cells: list[str]) -> Floats | None:
    try:
        numbers = np.array([cell.replace(",", ".") for cell in cells], float)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None

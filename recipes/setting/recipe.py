"""What `setting` is trained on: three corpora, their variations, and a background."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from livedialog.frames import FRAMES_PER_SECOND
from livedialog.training.study import Example, Recipe
from livedialog.turns.activity import Activity
from livedialog.turns.timings import Timings
from recipes.setting.variations import (
    detected,
    shorter_turns,
    slow_adults,
    whole_utterances,
    with_lapses,
    with_overlap,
    with_short_pauses,
    without_overlap,
    without_turns,
)

RECIPE = Recipe(most_clips=12000)
_PIECES = 700  # of each variety
_PIECE_FRAMES = 150 * FRAMES_PER_SECOND

Variation = Callable[[Activity, Generator], Activity]
Steps = tuple[tuple[Variation, float], ...]  # each with the chance that it is applied

_WORDS: Steps = ((with_overlap, 0.1), (without_overlap, 0.25))
_UTTERANCES: Steps = ((with_overlap, 0.3), (whole_utterances, 1), (without_overlap, 0.15))
_SLOW: Steps = ((without_overlap, 0.8), (shorter_turns, 0.7), (slow_adults, 1))
_CHAT, _INSTRUCTION, _CHILD = "chat", "instruction", "adult-child"


class Variety(NamedTuple):
    label: str | None  # None: background, which is flagged as unfamiliar
    name: str  # empty: learnt together with the class's real conversations
    weight: float  # against 1 for those real conversations
    origin: str
    steps: Steps


# Every class comes marked in words and in utterances, with and without overlap. The chat corpus is
# only strangers on the telephone, so chat also comes livelier and with lapses.
_VARIETIES = (
    Variety(_CHAT, "", 1, _CHAT, ((shorter_turns, 0.15), *_WORDS)),
    Variety(_INSTRUCTION, "", 1, _INSTRUCTION, _WORDS),
    Variety(_CHILD, "", 1, _CHILD, ((with_overlap, 0.4), (with_short_pauses, 0.5))),
    Variety(_CHAT, "utterances", 1 / 3, _CHAT, _UTTERANCES),
    Variety(_INSTRUCTION, "utterances", 1 / 3, _INSTRUCTION, _UTTERANCES),
    Variety(_CHILD, "utterances", 1 / 3, _CHILD, ((with_overlap, 0.5), *_UTTERANCES)),
    Variety(_CHAT, "lively", 1 / 3, _CHAT, ((shorter_turns, 1), *_UTTERANCES)),
    Variety(_CHAT, "lapses", 1 / 3, _CHAT, ((shorter_turns, 0.3), (with_lapses, 1), *_UTTERANCES)),
    Variety(None, "slow chat", 0.7, _CHAT, _SLOW),
    Variety(None, "slow instruction", 0.7, _INSTRUCTION, _SLOW),
    Variety(None, "slow utterances", 0.2, _INSTRUCTION, ((whole_utterances, 1), *_SLOW)),
    Variety(None, "no turns", 0.1, _CHAT, ((shorter_turns, 0.8), (without_turns, 1))),
)


def with_variations(examples: Sequence[Example], seed: int = 0) -> list[Example]:
    """Each synthetic example stays in the group of the conversation that it was made from."""
    random, made = np.random.default_rng(seed), []
    for label, name, weight, origin, steps in _VARIETIES:
        sources = [example for example in examples if example.label == origin]
        size = np.array([example.timings.frames for example in sources]) ** 0.7
        for index in random.choice(len(sources), _PIECES, p=size / size.sum()):
            timings = _varied_piece(sources[index].timings, steps, random)
            made.append(Example(timings, label, sources[index].group, True, name, weight))
    return [*examples, *made]


def _varied_piece(timings: Timings, steps: Steps, random: Generator) -> Timings:
    start = random.integers(max(timings.frames - _PIECE_FRAMES, 1))
    piece = RECIPE.rules.apply(timings.activity(start, start + _PIECE_FRAMES), 2)
    for variation, chance in steps:
        if random.random() < chance:
            piece = variation(piece, random)
    return Timings.from_activity(timings.name, timings.speakers, detected(piece, random))

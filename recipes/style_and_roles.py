"""Rebuilds the built-in models style and roles: python -m recipes.style_and_roles DATA"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from livedialog.arrays import Floats
from livedialog.models.model_files import read_model
from livedialog.models.role_model import RoleModel
from livedialog.models.semi_markov import STATES
from livedialog.models.style import StyleModel, StyleScorer, is_dialog, rates
from livedialog.training.role_fitting import train_roles
from livedialog.training.style_fitting import find_styles, train_style_model
from recipes import corpora
from recipes.rebuilding import rebuild

ADULT_CORPORA = (
    *("switchboard", "maptask", "callfriend", "duel", "kiparla", "spot_the_difference"),
    *("pentocv", "primock57", "ami"),
)
_TAIL = 0.02
_BRISKER = 1.3  # a margin on the entries a second: lively talk lies just beyond these corpora


@cache
def _usual_range(data: Path, corpus: str) -> Floats:
    model, found = read_model("style"), []  # any will do: the rates rest on none
    for minute in corpora.minutes_of(data, corpus):
        for speaker in range(len(minute.speakers)):
            activity = minute.against_rest(speaker).activity()
            window = StyleScorer(model, 60).rolling_sums(activity)[-1:, 0]
            found.append(rates(window)[is_dialog(window)])
    return np.quantile(np.concatenate(found), (_TAIL, 1 - _TAIL), axis=0)


def familiar_with(model: StyleModel, data: Path, names: Sequence[str]) -> StyleModel:
    """The model, flagging only what is unusual in a minute of each of these corpora."""
    low, high = np.array([_usual_range(data, corpus) for corpus in names]).swapaxes(0, 1)
    familiar = np.array([low.min(axis=0), high.max(axis=0)])
    familiar[1, STATES:] *= _BRISKER
    return replace(model, familiar=familiar)


def style(data: Path) -> StyleModel:
    corpus = corpora.switchboard(data)
    styles = find_styles(corpus.statistics(history=0))
    model = train_style_model("style", ("one-at-a-time", "overlapping"), corpus, styles)
    card = replace(
        model.card,
        summary="Whether a person's timing resembles one-at-a-time talk (longer turns, more "
        "silence) or overlapping talk (shorter turns, more talk at once).",
        data=(
            f"{len(corpus.dialogs)} Switchboard-1 telephone calls (Godfrey and Holliman; word "
            "alignments by ISIP, Mississippi State University), clustered without labels",
            *model.card.data,
            "For the range of the familiar only: Map Task, CallFriend, DUEL, KIParla, Spot the "
            "Difference, PentoRef, PriMock57 and AMI (credits in docs/models.md)",
        ),
        terms="Fitted parameters only; keep the credit above. The alignments are offered free of "
        "charge, with no formal licence.",
        limits=(
            *model.card.limits,
            "The calls are chats between American adults who are strangers.",
            "The task and the way of marking speech move it too: compare people within one set-up.",
            "Laughter is not speech in the training data, so in audio it can look like overlap.",
            "It says nothing about a person's sex or background.",
        ),
    )
    return replace(familiar_with(model, data, ADULT_CORPORA), card=card)


def roles(data: Path) -> RoleModel:
    model = train_roles("roles", corpora.split(corpora.ami(data), "train", "dev"))
    card = replace(
        model.card,
        summary="Who is the project manager (PM), marketing expert (ME), user interface designer "
        "(UI) and industrial designer (ID) in a four-person design meeting.",
        data=(
            f"{model.card.data[0]}: the train and dev splits of the AMI Meeting Corpus (Carletta "
            "et al., 2006; timings by Landini, Profant, Diez and Burget)",
        ),
        terms="Fitted parameters only, from data under CC BY 4.0; keep the credit above.",
        limits=(
            *model.card.limits,
            "AMI's meetings follow a script, which is what tells ME, UI and ID apart. In other "
            "meetings, read PM as whoever leads, and train your own roles for the rest.",
        ),
    )
    return replace(model, card=card)


if __name__ == "__main__":
    rebuild(__doc__, style=style, roles=roles)

"""Rebuilds the built-in model: python -m recipes.conflict DATA"""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from livedialog.models.base import Card
from livedialog.models.classifier import Classifier
from livedialog.training.study import FOLDS
from recipes.conflict import held_out
from recipes.conflict.clips import CLEAR
from recipes.conflict.fitting import LIVELY, Fitter
from recipes.rebuilding import rebuild


def accuracy(data: Path, fitter: Fitter) -> tuple[str, ...]:
    clips, models = fitter.rated, [fitter.model(fold) for fold in range(FOLDS)]
    own = [models[fold] for fold in fitter.fold]
    dispute = np.array([held_out.dispute(m, c.timings) for m, c in zip(own, clips, strict=True)])
    every, clear = held_out.auc(np.array([clip.rating for clip in clips]), dispute)
    caught = []
    for count in (2, 3):
        raised = []
        for run, calm in zip(
            held_out.quarrels(clips, count), held_out.calm_minutes(data), strict=False
        ):
            scores = held_out.between_calm(own[run[0]], [clips[each].timings for each in run], calm)
            raised.append(held_out.alerts(own[run[0]], scores) > 0)
        caught.append(np.mean(raised))
    rates = []
    for corpus in LIVELY:
        model = fitter.model(corpus=corpus)
        rates.append(held_out.alerts_an_hour(model, held_out.friendly_scores(model, data, corpus)))
    return (
        f"In debates left out, high against low conflict: AUC {every:.2f}, and {clear:.2f} on the "
        f"clips rated beyond {CLEAR} either way.",
        f"There, {caught[0]:.0%} of the quarrels of 60 s are episodes, and {caught[1]:.0%} of "
        "those of 90 s.",
        f"In the liveliest friendly corpus, left out, it finds {max(rates):.1f} episodes an hour.",
    )


def conflict(data: Path) -> Classifier:
    fitter = Fitter(data)
    card = Card(
        summary="Hears a sustained fight for the floor in the last 30 s: people who go on talking "
        "over each other. It works for two to six speakers.",
        data=(
            f"{len(fitter.rated)} half-minutes of Swiss television debates, rated by listeners: "
            "the SSPNet Conflict Corpus (Kim, Filippone, Valente and Vinciarelli, 2012)",
            "Synthetic variations of these, with pauses put in, and synthetic quarrels of two",
            "As friendly talk: Switchboard-1, HCRC Map Task, CallFriend, DUEL, KIParla, Spot "
            "the Difference, PentoRef, CHILDES, PriMock57 and AMI (credits in docs/models.md)",
        ),
        terms="Fitted parameters only. Treat them as non-commercial and share-alike, with the "
        "credit above. SSPNet and several other corpora come with no formal licence.",
        accuracy=accuracy(data, fitter),
        limits=(
            "It does not hear a quiet quarrel, contempt or a hostile silence.",
            "Shared laughter, singing and excited agreement can resemble a dispute.",
            "Its only real disputes are television debates in French, none of them at home.",
            "It needs a microphone each, or timings in which overlap is marked.",
        ),
    )
    return replace(fitter.model(), card=card)


if __name__ == "__main__":
    rebuild(__doc__, conflict=conflict)

"""Rebuilds the built-in model: python -m recipes.setting DATA"""

from pathlib import Path

from msgspec.structs import replace

from livedialog.models.base import Card
from livedialog.models.classifier import Classifier
from recipes.rebuilding import rebuild
from recipes.setting.corpora import SOURCES, setting_examples
from recipes.setting.fitting import Fitter
from recipes.setting.held_out import Answers, balanced_accuracy, minutes, overall_calibration_error


def card(answers: list[Answers]) -> Card:
    right = [each.right for each in answers]
    return Card(
        summary="Whether the timing of two people resembles a chat, one person instructing "
        "another, or an adult with a young child. It is a rough guide.",
        data=(
            "chat: Switchboard-1, CallFriend, DUEL and KIParla",
            "instruction: the HCRC Map Task, Spot the Difference and PentoRef",
            "adult-child: Dutch recordings, Braunwald and Peters, all from CHILDES",
            "Synthetic variations of these, marked in other styles, and PriMock57 slowed down "
            "as a variety of instruction. Credits are in docs/models.md",
        ),
        terms="Fitted parameters only. Treat them as non-commercial and share-alike, with the "
        "credit above. Several corpora come with no formal licence.",
        accuracy=(
            f"Balanced accuracy on a corpus left out, from one minute: "
            f"{balanced_accuracy(answers):.0%}, where chance is 33% and a flagged or unscored "
            f"minute counts as wrong. By corpus it is {min(right):.0%} to {max(right):.0%}.",
            f"Expected calibration error there: {overall_calibration_error(answers):.3f}.",
        ),
        limits=(
            "A score says what the timing resembles, not who is speaking.",
            "Slow talk between adults, as at a meal or on a service call, can resemble "
            "adult-child, and slow talk with a child can resemble instruction.",
            "Chat with long turns and little overlap resembles instruction.",
            "It does not apply where a third person has over a tenth of the talk.",
            "It is no clinical measure. For your own kinds of session, train a model on them.",
        ),
    )


def setting(data: Path) -> Classifier:
    fitter = Fitter(setting_examples(data))
    answers = [
        Answers.of(fitter.model(left_out=source), label, minutes(data, source))
        for source, (label, _, _) in SOURCES.items()
    ]
    return replace(fitter.model(), card=card(answers))


if __name__ == "__main__":
    rebuild(__doc__, setting=setting)

"""Rebuilds the built-in model: python -m recipes.setting DATA"""

import argparse
from dataclasses import replace
from pathlib import Path

from livedialog.models.card import Card
from livedialog.models.files import BUILTIN_FOLDER, save_model
from livedialog.training.evaluation import Evaluation
from livedialog.training.methods import train_examples
from recipes.setting.corpora import setting_examples
from recipes.setting.recipe import RECIPE, with_variations


def card(evaluation: Evaluation) -> Card:
    sizes = dict(zip(evaluation.classes, evaluation.recordings, strict=True))
    return Card(
        summary="Whether the timing resembles a chat, one person instructing another, "
        "or an adult with a young child.",
        data=(
            f"chat: {sizes['chat']} Switchboard-1 telephone calls (Godfrey and Holliman; word "
            "alignments by ISIP, Mississippi State University)",
            f"instruction: {sizes['instruction']} dialogs of the HCRC Map Task Corpus (Anderson et "
            "al., 1991; Universities of Edinburgh and Glasgow)",
            f"adult-child: {sizes['adult-child']} Dutch recordings of children aged 3 to 5 from "
            "CHILDES (MacWhinney, 2000; timings by Stasica, Pouw and Berard)",
            "Synthetic variations of these, marked in other styles, and synthetic slow adult talk "
            "as a background that is flagged unfamiliar",
        ),
        terms="Fitted parameters only. Treat them as non-commercial and share-alike, with the "
        "credit above: Map Task is CC BY-NC-SA 2.5 and CHILDES CC BY-NC-SA 3.0. The Switchboard "
        "alignments and the CHILDES timings come with no formal licence.",
        accuracy=(
            evaluation.headline,
            *(
                f"From {heard.seconds} s: {heard.balanced_accuracy:.1%} of the {heard.scored:.0%} "
                f"of windows that get a score; calibration error {heard.calibration_error:.3f}; "
                f"{heard.unfamiliar:.1%} flagged unfamiliar."
                for heard in evaluation.by_seconds
                if heard.seconds in (15, 30, 60)
            ),
        ),
        limits=(
            "Each class comes from one corpus, so it also stands for that corpus's language, task "
            "and recording set-up. A score says what the timing resembles, not who is speaking.",
            "CHILDES has no person ids, so a child may be in both training and test recordings.",
            "Slow talk between adults resembles adult-child, and is flagged unfamiliar. So is "
            "about one true adult-child minute in five, and more of the first seconds.",
            "It is no clinical measure, and has no class for disputes: train one on your sessions.",
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds switchboard/, maptask/ and childes_nl/")
    parser.add_argument("--out", type=Path, default=BUILTIN_FOLDER / "setting.json")
    arguments = parser.parse_args()
    trained = train_examples(with_variations(setting_examples(arguments.data)), RECIPE, "setting")
    model = replace(trained.model, card=card(trained.evaluation))
    save_model(model, arguments.out, overwrite=True)
    print(*model.card.accuracy, sep="\n")


if __name__ == "__main__":
    main()

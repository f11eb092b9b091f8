"""Rebuilds the built-in models style and roles: python -m recipes.style_and_roles DATA"""

import argparse
from dataclasses import replace
from pathlib import Path

from livedialog.models.files import BUILTIN_FOLDER, save_model
from livedialog.models.roles.model import RoleModel
from livedialog.models.styles.model import StyleModel
from livedialog.training.roles import train_roles
from livedialog.training.styles.clustering import find_styles
from livedialog.training.styles.fitting import train_style_model
from recipes import corpora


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
        ),
        terms="Fitted parameters only; keep the credit above. The alignments are offered free of "
        "charge, with no formal licence.",
        limits=(
            *model.card.limits,
            "The calls are chats between American adults who are strangers.",
            "Laughter is not speech in the training data, so in audio it can look like overlap.",
            "It says nothing about a person's sex or background.",
        ),
    )
    return replace(model, card=card)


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


def main() -> None:
    builders = {"style": style, "roles": roles}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds switchboard/ and ami/")
    parser.add_argument("--only", choices=builders)
    parser.add_argument("--out", type=Path, default=BUILTIN_FOLDER, help="a folder")
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else builders:
        model = builders[name](arguments.data)
        save_model(model, arguments.out / f"{name}.json", overwrite=True)
        print(name, *model.card.accuracy, sep="\n  ")


if __name__ == "__main__":
    main()

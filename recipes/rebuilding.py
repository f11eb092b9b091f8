"""The command line of a recipe."""

import argparse
from collections.abc import Callable
from pathlib import Path

from livedialog.models.base import Model
from livedialog.models.model_files import BUILTIN_FOLDER, save_model
from livedialog.models.role_model import RoleModel


def rebuild(description: str, **builders: Callable[[Path], Model | RoleModel]) -> None:
    """Each builder makes the model of its name from the folder of corpora."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    parser.add_argument("--only", choices=builders)
    parser.add_argument("--out", type=Path, default=BUILTIN_FOLDER, help="a folder")
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else builders:
        model = builders[name](arguments.data)
        save_model(model, arguments.out / f"{name}.json", overwrite=True)
        print(name, *model.card.accuracy, sep="\n  ")

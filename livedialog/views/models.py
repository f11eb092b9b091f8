"""Model cards, evaluations, roles and styles, as text."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from livedialog.models.base import Matrix, Model
from livedialog.models.model_files import plain
from livedialog.models.role_model import RoleModel
from livedialog.text import printable
from livedialog.views.wording import columns

if TYPE_CHECKING:  # it brings scipy, which `models` does not need
    from livedialog.training.evaluation import Evaluation

_WIDTH = 80
_FEW_RECORDINGS = 5
_STATES = {"AA": "both talk", "AI": "self alone", "IA": "other alone", "II": "neither"}


def describe(model: Model | RoleModel, matrices: bool = False) -> dict[str, Any]:
    described = {"name": model.name, "classes": model.classes, **plain(model.card)}
    return described | ({"matrices": plain(model.matrices())} if matrices else {})


def list_text(models: Sequence[Model | RoleModel]) -> str:
    entries = (f"{_heading(model)}\n{_wrapped(model.card.summary, '  ')}" for model in models)
    return "\n\n".join((*entries, "Show one in full with: livedialog models NAME"))


def model_card_text(model: Model | RoleModel) -> str:
    card = model.card
    parts = [f"{_heading(model)}\n{_wrapped(card.summary)}"]
    sections = card.data, (card.terms,), card.accuracy, card.limits
    for title, lines in zip(("Data", "Terms", "Accuracy", "Limits"), sections, strict=True):
        if any(lines):
            parts.append("\n".join((title, *(_wrapped(line, "- ") for line in lines))))
    return "\n\n".join((*parts, *map(_matrix_text, model.matrices())))


def evaluation_text(evaluation: "Evaluation") -> str:
    sizes = zip(evaluation.classes, evaluation.recordings, strict=True)
    alone = evaluation.folds == evaluation.groups
    split = "each left out in turn" if alone else f"in {evaluation.folds} folds"
    data = (
        f"Recordings: {', '.join(f'{count} {label}' for label, count in sizes)} "
        f"({evaluation.hours:.1f} hours). {evaluation.groups} independent groups, {split}. "
        f"Method: {evaluation.method}."
    )
    confusion = [("True \\ called", *evaluation.classes)]
    for label, row in zip(evaluation.classes, evaluation.confusion, strict=True):
        confusion.append((label, *(f"{count:.0f}" for count in row)))
    curve = [("Heard", "Windows", "Scored", "Accuracy", "Calibration error", "Unfamiliar")]
    curve += [
        (
            f"{heard.seconds} s" if heard.seconds else "all",
            str(heard.clips),
            f"{heard.scored:.0%}",
            f"{heard.balanced_accuracy:.1%}",
            f"{heard.calibration_error:.3f}",
            f"{heard.unfamiliar:.0%}",
        )
        for heard in evaluation.by_seconds
    ]
    verdict = evaluation.verdict
    if not evaluation.beats_chance:
        verdict += " Do not rely on a model of them; check the labels, or add recordings."
    elif min(evaluation.recordings) < _FEW_RECORDINGS:
        verdict += f" With under {_FEW_RECORDINGS} recordings in a class, the figures are rough."
    parts = (
        "\n".join((_wrapped(data), *(_wrapped(each, "- ") for each in evaluation.warnings))),
        f"{_wrapped(evaluation.headline)}\n{evaluation.calibration}",
        f"Confusion matrix, in windows\n{columns(confusion)}",
        columns(curve),
        *map(_wrapped, filter(None, (verdict, evaluation.advice))),
    )
    return "\n\n".join(parts)


def _heading(model: Model | RoleModel) -> str:
    return printable(f"{model.name}: {', '.join(model.classes)}")


def _wrapped(text: str, bullet: str = "") -> str:
    indents: dict[str, Any] = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    return textwrap.fill(printable(text), _WIDTH, break_on_hyphens=False, **indents)


def _matrix_text(matrix: Matrix) -> str:
    rows = zip(matrix.rows, matrix.values, strict=True)
    table = [("", *matrix.columns), *((name, *(f"{v:.2f}" for v in row)) for name, row in rows)]
    return f"{_wrapped(matrix.title)}\n{columns(table)}"


def roles_text(results: dict[str, Any]) -> str:
    speakers, probabilities = list(results["roles"]), results["probabilities"]
    roles = [["speaker", "role", *probabilities[speakers[0]]]] + [
        [name, role, *(f"{p:.0%}" for p in probabilities[name].values())]
        for name, role in results["roles"].items()
    ]
    influence = [["", *speakers]] + [
        [name, *(f"{weight:.2f}" for weight in sources.values())]
        for name, sources in results["influence"].items()
    ]
    parts = [
        columns(roles, labels=2),
        "Influence of each column's timing on each row's (not tested against chance):",
        columns(influence),
    ]
    return "\n\n".join(parts + [printable(warning) for warning in results["warnings"]])


def training_text(results: dict[str, Any]) -> str:
    lines = *results["warnings"], *results["accuracy"], f"Wrote {results['model']}"
    return "\n".join(map(printable, lines))


def styles_text(results: dict[str, Any]) -> str:
    parts = [
        f"{len(results['people'])} people in {len(results['dialogs'])} dialogs. Share of time in "
        "each state, and its seconds (mean, deviation):",
        _states(results["styles"]),
    ]
    if results["associations"]:
        parts += [
            "Traits by style (Fisher's exact test; adjusted by Holm's method):",
            _associations(results["associations"], results["styles"]),
        ]
    if unlisted := results["unlisted"]:
        note = f"{len(unlisted)} people, such as {unlisted[0]}, are in no table of speakers."
        parts.append(printable(f"{note} Their traits count as unknown."))
    if group := results.get("group"):
        sizes = ", ".join(f"{count} {name}" for name, count in group["styles"].items())
        parts += [
            f"The new group has {group['people']} people: {sizes}. Its estimated traits hold if\n"
            "each style has the same kinds of people there as in the corpus:",
            _estimates(group["traits"]),
        ]
    if model := results.get("model"):
        parts.append("\n".join((*model["accuracy"], printable(f"Wrote {model['path']}"))))
    return "\n\n".join((*parts, *map(printable, results["warnings"])))


def _states(styles: list[dict[str, Any]]) -> str:
    rows = [["style", "people", *(f"{state} {words}" for state, words in _STATES.items())]]
    for style in styles:
        cells = map(
            "{time:.0%} ({mean_s:.1f}, {deviation_s:.1f})".format_map, style["states"].values()
        )
        rows.append([style["name"], str(style["people"]), *cells])
    return columns(rows)


def _associations(associations: list[dict[str, Any]], styles: list[dict[str, Any]]) -> str:
    rows = [["trait", "category", *(style["name"] for style in styles), "p", "adjusted"]]
    for row in associations:
        shares = ("-" if share is None else f"{share:.0%}" for share in row["share_by_style"])
        p_values = (f"{row[key]:.2g}" for key in ("p", "p_adjusted"))
        rows.append([row["trait"], row["category"], *shares, *p_values])
    return columns(rows, labels=2)


def _estimates(traits: dict[str, dict[str, dict[str, float]]]) -> str:
    rows = [["trait", "category", "estimate", "95% interval", "in the corpus"]]
    for trait, categories in traits.items():
        for category, shares in categories.items():
            cells = ("{share:.0%}", "{low:.0%} to {high:.0%}", "{corpus:.0%}")
            rows.append([trait, category, *(cell.format(**shares) for cell in cells)])
    return columns(rows, labels=2)

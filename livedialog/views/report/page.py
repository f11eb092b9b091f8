"""Puts the pages together."""

from dataclasses import asdict
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from livedialog import __version__
from livedialog.engine.alerts import describe
from livedialog.views import wording
from livedialog.views.report import (
    changes,
    charts,
    figures,
    graphs,
    headlines,
    histograms,
    listening,
    methods,
    moments,
    over_time,
    progress,
    scores,
    tables,
    timeline,
)
from livedialog.views.report.listening import Sound
from livedialog.views.report.review import Review

_MODULES = (
    *(changes, charts, figures, graphs, headlines, histograms, listening, methods, moments),
    *(over_time, progress, scores, tables, timeline, wording),
)


def environment() -> Environment:
    """For templates that extend base.html, whose player takes a list of `sounds`."""
    made = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared: dict[str, Any] = {module.__name__.rpartition(".")[2]: module for module in _MODULES}
    made.globals.update(shared, describe=describe, version=__version__, sounds=[], sidecar=False)
    made.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": asdict}
    return made


def session_page(review: Review, sound: Sound, sidecar: bool = False, named: bool = False) -> str:
    """With `sidecar`, the page will lie beside the stored audio and `listening.SIDECAR`."""
    template = environment().get_template("session.html")
    return template.render(review=review, sounds=[sound], sidecar=sidecar, named=named)


def progress_page(sessions: progress.Progress, named: bool = False) -> str:
    return environment().get_template("progress.html").render(sessions=sessions, named=named)

"""Puts the report's page together."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from livedialog import __version__
from livedialog.engine.alerts import describe
from livedialog.errors import InputError
from livedialog.session.folder.layout import METADATA
from livedialog.session.folder.stored import StoredSession
from livedialog.text import printable
from livedialog.views import wording
from livedialog.views.report import figures, findings, graphs, histograms, over_time
from livedialog.views.report.comparison import Comparison
from livedialog.views.report.listening import Playback
from livedialog.views.report.quality import checks
from livedialog.views.report.review import Review, review_session

MOST_SESSIONS = 24
_SIGNATURE = b'<meta name="generator" content="livedialog '


def review_all(sessions: Sequence[StoredSession]) -> list[Review]:
    if len(sessions) > MOST_SESSIONS:
        raise InputError(
            f"a report holds at most {MOST_SESSIONS} sessions, not {len(sessions)}; "
            "for more, use the sessions.csv that analyze writes"
        )
    return [*map(review_session, sessions, _titles([each.path for each in sessions]))]


def _titles(folders: Sequence[Path]) -> list[str]:
    """The folders' names, with their parents' where that tells them apart."""
    paths = [folder.resolve() for folder in folders]
    is_ambiguous = len({path.name for path in paths}) < len(set(paths))
    return [printable("/".join(path.parts[-2 if is_ambiguous else -1 :])) for path in paths]


def is_report(path: Path) -> bool:
    """Whether a file is an earlier report, which can be made again and so may be replaced."""
    with path.open("rb") as file:
        return _SIGNATURE in file.read(500)


def render(reviews: Sequence[Review], sounds: Sequence[Playback | None]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        wording=wording,
        figures=figures,
        findings=findings,
        graphs=graphs,
        histograms=histograms,
        over_time=over_time,
        describe=describe,
        version=__version__,
    )
    return environment.get_template("page.html").render(
        sessions=[
            {"review": review, "sound": sound, **_from_metadata(review)}
            for review, sound in zip(reviews, sounds, strict=True)
        ],
        comparison=Comparison(reviews) if len(reviews) > 1 else None,
        carries_audio=any(sound and sound.embedded for sound in sounds),
    )


def _from_metadata(review: Review) -> dict[str, object]:
    metadata = review.stored.metadata
    try:
        first_time = metadata.get("first_start_time")  # of the folder that this one replays
        started = datetime.fromisoformat(first_time or metadata["start_time"])
        verb = "Session of" if first_time else "Recorded" if "capture" in metadata else "Analysed"
        return {
            "when": f"{verb} {started.day} {started:%B %Y, %H:%M}",
            "sources": [printable(source["name"]) for source in metadata["sources"]],
            "made_by": metadata["program_version"],
            "checks": checks(review),
        }
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{review.stored.path / METADATA} is damaged ({error!r}); "
            "replay the folder, and report on the new session"
        ) from None

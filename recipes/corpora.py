"""Switchboard and AMI, read as the commands read them, and the tasks in Map Task."""

from pathlib import Path

from livedialog.models.roles.meetings import Meeting
from livedialog.training.corpora.corpus import Described, corpus_of, read_described
from livedialog.training.corpora.meetings import meetings_of
from livedialog.training.study import Example
from livedialog.training.styles.corpus import Corpus
from recipes.setting.corpora import map_task


def switchboard(data: Path) -> Corpus:
    return corpus_of(read_described(data / "switchboard"))


def ami(data: Path) -> list[Described]:
    """The 138 meetings that have roles."""
    return [
        meeting for meeting in read_described(data / "ami", about=True) if meeting.about["split"]
    ]


def split(recordings: list[Described], *names: str) -> list[Meeting]:
    return meetings_of([each for each in recordings if each.about["split"] in names])


def giver_or_follower(data: Path) -> list[Example]:
    return [
        Example(timings.pick(order), label, row["group"])
        for timings, row in map_task(data)
        for label, order in (("giver", (0, 1)), ("follower", (1, 0)))
    ]


def eye_contact(data: Path) -> list[Example]:
    return [Example(timings, row["eye_contact"], row["group"]) for timings, row in map_task(data)]

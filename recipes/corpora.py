"""The public corpora, each a folder of DATA with NAME.rttm.gz, dialogs.csv and speakers.csv."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from livedialog.formats.spreadsheets import TableRow, read_table
from livedialog.formats.timing_files import read_timings
from livedialog.frames import FRAMES_PER_SECOND
from livedialog.models.role_features import Meeting
from livedialog.training.corpus import Corpus, Described, meetings_of, read_described
from livedialog.training.study import Example
from livedialog.turns.timings import Timings

_MINUTES = 400  # of each corpus


@cache
def dialogs(data: Path, corpus: str) -> list[tuple[Timings, TableRow]]:
    """Each dialog with its row, without those whose marks mostly abut."""
    table = read_table(data / corpus / "dialogs.csv", ["dialog_id"])
    rows = {row["dialog_id"]: row for row in table}
    found = [(each, rows[each.name]) for each in read_timings(data / corpus / f"{corpus}.rttm.gz")]
    return [(each, row) for each, row in found if float(row.get("abutting_share") or 0) <= 0.5]


def random_pieces(
    whole: Sequence[Timings], frames: int, count: int, random: np.random.Generator
) -> list[Timings]:
    """Every moment of the dialogs is about equally likely to be in a piece."""
    size, pieces = np.array([each.frames for each in whole]), []
    for index in random.choice(len(whole), count, p=size / size.sum()):
        start, each = random.integers(max(size[index] - frames, 1)), whole[index]
        activity = each.activity(start, start + frames)
        pieces.append(Timings.from_activity(each.name, each.speakers, activity))
    return pieces


def random_minutes(whole: Sequence[Timings], seed: int) -> list[Timings]:
    return random_pieces(whole, 60 * FRAMES_PER_SECOND, _MINUTES, np.random.default_rng(seed))


def minutes_of(data: Path, corpus: str, seed: int = 0) -> list[Timings]:
    return random_minutes([timings for timings, _ in dialogs(data, corpus)], seed)


def map_task(data: Path) -> list[tuple[Timings, TableRow]]:
    """With the giver first."""
    return [
        (timings.pick(np.argsort([name.endswith("_f") for name in timings.speakers])), row)
        for timings, row in dialogs(data, "maptask")
    ]


def switchboard(data: Path) -> Corpus:
    return Corpus(read_described(data / "switchboard"))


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

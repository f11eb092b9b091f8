"""What all timing formats share: tiers of intervals, times and dates, and safe names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from urllib.parse import quote

import numpy as np
from msgspec import Struct

from livedialog.arrays import Ints
from livedialog.errors import InputError
from livedialog.findings import Aspect, Finding
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES, merge_spans

MAX_SECONDS = MAX_FRAMES // FRAMES_PER_SECOND
SPEECH_LABEL = "speech"
# Our own tiers hold what is not speech. Their names start with one of these, and may go on.
MISSING = "[missing]"  # everybody is unknown; `[missing] Ann` is Ann alone
EXCLUDED = "[excluded]"  # left out on purpose
UNKNOWN = "[unknown]"  # `[unknown] overlap,gaps`: the aspects that the marks cannot show
PHASE = "[phase]"  # `[phase] play`
OUR_TIERS = (MISSING, EXCLUDED, UNKNOWN, PHASE)
_LONGEST_USUAL_MARK_S = 100
_TIME = r"(?:(?:(\d+):)?(\d+):)?((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?)( ?s)?"
_DAY_OR_MONTH_FIRST = r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d\d|\d{4})\b"


class Tier(Struct, eq=False):
    """Intervals in seconds, in any order, as edges: start, end, start, end, ..."""

    name: str = ""  # as written, so possibly percent-encoded
    edges: list[float] = []
    labels: list[str] = []  # one an interval, in formats that have them
    is_person: bool | None = None  # where the file says so
    role: str = ""  # likewise: "child" for the child whom the recording is about, "mother", ...

    def add(self, start: float, end: float, label: str | None = None) -> None:
        if not 0 <= start <= end <= MAX_SECONDS:
            check_interval(start, end)
        self.edges += (start, end)
        if label is not None:
            self.labels.append(label)

    def intervals(self) -> Ints:
        return nearest_frames(self.edges).reshape(-1, 2)

    def spans(self) -> Ints:
        return merge_spans(self.intervals())


class Tiers(dict[str, Tier]):
    """Tiers by name, each made when it is first used."""

    def __missing__(self, name: str) -> Tier:
        return self.setdefault(name, Tier(name))


class Annotation(Struct):
    """One recording as a reader finds it, before it is decided which tiers are people."""

    name: str
    tiers: list[Tier]
    length_s: float = 0  # as stated
    findings: list[Finding] = []
    recorded_at: datetime | None = None
    is_export: bool = False  # livedialog wrote it
    is_transcript: bool = False  # its marks link text to sound, and need not follow the speech
    is_ordered: bool = False  # its people come in an order that somebody chose, as channels do
    hidden_in_turn: tuple[Aspect, ...] = ()  # what it cannot show, if none of its marks overlap


def check_interval(start: float, end: float) -> None:
    for seconds in (start, end):
        if seconds < 0:
            raise InputError(f"the time {seconds:g} s is negative; times count from 0")
        if not seconds <= MAX_SECONDS:
            raise InputError(
                f"the time {seconds:g} s is past the limit of {MAX_SECONDS // 86400} days "
                f"({MAX_SECONDS} s); times are seconds from the recording's start"
            )
    if end < start:
        raise InputError(f"an interval ends ({end:g} s) before it starts ({start:g} s)")


def refuse_milliseconds(edges: Sequence[float]) -> None:
    """For formats that do not state their unit."""
    usual = float(np.median(np.diff(edges)[::2])) if edges else 0
    if usual > _LONGEST_USUAL_MARK_S * (10 if any(edge % 1 for edge in edges) else 1):
        raise InputError(
            f"its times must be seconds, but the usual mark would then last {usual:g} s; "
            "if they are milliseconds, divide them by 1000"
        )


def parse_seconds(text: str) -> float:
    """A number with a decimal point or a decimal comma."""
    try:
        if (seconds := float(text.replace(",", "."))) == seconds:  # which NaN is not
            return seconds
    except ValueError:
        pass
    raise InputError(f"{text[:40]!r} is not a time; write seconds, as in 12.5")


def nearest_frames(seconds: Sequence[float]) -> Ints:
    # Through whole microseconds, so that 0.815 is the same frame however a format spelt it.
    microseconds = np.rint(np.array(seconds, np.float64) * 1e6).astype(np.int64)
    step = 10**6 // FRAMES_PER_SECOND
    return (microseconds + step // 2) // step


def escape_name(name: str, also: str = r'^[\["]|^ | $|[^\S ]') -> str:
    """Percent-encode control characters and what `also` matches; `unquote` undoes it."""
    unsafe = rf"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|%(?=[0-9A-Fa-f]{{2}})|{also}"
    return re.sub(unsafe, lambda match: quote(match[0], safe=""), name)


def parse_time(text: str, unit_s: float = 1) -> float:
    """Seconds from seconds, M:SS or H:MM:SS, with a decimal point or comma. Raises InputError.

    A bare number counts units of `unit_s` seconds.

    >>> parse_time("90"), parse_time("1:30,5"), parse_time("1:00:00")
    (90.0, 90.5, 3600.0)
    """
    if not (match := re.fullmatch(_TIME, text.strip())):
        raise InputError(f"{text[:40]!r} is not a time; write seconds or M:SS, as in 90 or 1:30")
    hours, minutes, seconds = map(parse_seconds, match.groups("0")[:3])
    total = 3600 * hours + 60 * minutes + seconds * (1 if match[2] or match[4] else unit_s)
    check_interval(0, total)
    return total


def date_order(dates: Sequence[str]) -> bool | None:
    """Whether the day comes first, if some of these dates show it: 14/03/2027 does."""
    found = [match for date in dates if (match := re.match(_DAY_OR_MONTH_FIRST, date))]
    orders = {int(m[1]) > 12 for m in found if max(int(m[1]), int(m[3])) > 12}
    return orders.pop() if len(orders) == 1 else None


def parse_date(text: str, day_first: bool | None = None) -> str:
    """ISO 8601 from a date in any spelling that can mean only one day, with or without a time.

    >>> parse_date("14 March 2027"), parse_date("3/14/2027 9:30 PM"), parse_date("1.2.2027")
    ('2027-03-14', '2027-03-14T21:30:00', '2027-02-01')
    """
    with suppress(ValueError):
        datetime.fromisoformat(text)
        return text
    from dateutil.parser import parse

    numbers = re.match(_DAY_OR_MONTH_FIRST, text)
    if day_first is None and numbers and numbers[2] == ".":  # nobody who writes dots differs
        day_first = True
    orders = (False,) if not numbers else (True, False) if day_first is None else (day_first,)
    # What the text leaves out comes from the default, so two defaults show it.
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 3)
    read = partial(parse, text[:100], tzinfos=_zone)
    readings: list[set[datetime]] = []
    with suppress(ValueError, OverflowError):
        readings = [{read(default=each, dayfirst=order) for each in defaults} for order in orders]
    if not readings or len(readings[0]) > 1:
        raise InputError(f"'{text[:40]}' is no date; write 2027-03-14, or 2027-03-14T09:30")
    first, *others = sorted(set().union(*readings))
    for other in others:
        raise InputError(f"the date {text} is ambiguous; write {first.date()} or {other.date()}")
    return first.isoformat() if ":" in text else first.date().isoformat()


def _zone(name: str | None, offset_s: int | None) -> int | None:
    """A name such as CST stands for several zones."""
    if name and offset_s is None:
        raise ValueError(name)
    return offset_s

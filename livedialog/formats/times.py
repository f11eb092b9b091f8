"""Times as people type them."""

import re

from livedialog.formats.tiers import FormatError, check_time

_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?)(?: ?s)?")


def parse_time(text: str) -> float:
    """Seconds from seconds, M:SS or H:MM:SS, with a decimal point or comma. Raises InputError.

    >>> parse_time("90"), parse_time("1:30,5"), parse_time("1:00:00")
    (90.0, 90.5, 3600.0)
    """
    match = _TIME.fullmatch(text.strip())
    if not match:
        raise FormatError(f"{text[:40]!r} is not a time; write seconds or M:SS, as in 90 or 1:30")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    total = 3600 * hours + 60 * minutes + seconds
    check_time(total)
    return total

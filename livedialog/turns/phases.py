"""Named parts of a session, such as a baseline and a task."""

from typing import NamedTuple


class Phase(NamedTuple):
    """In frames on the recording's clock; an `end` of MAX_FRAMES is the session's end."""

    name: str
    start: int
    end: int

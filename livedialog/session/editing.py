"""Corrects a stored session: checks what a person asks for, and adds it to the folder's edits."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from livedialog.audio.source import AudioSource
from livedialog.errors import InputError
from livedialog.formats.user_tables import PhaseChoice, as_phases
from livedialog.frames import FRAMES_PER_SECOND, to_frames, to_seconds
from livedialog.inputs.opening import open_recording
from livedialog.inputs.recording import Selection, by_role
from livedialog.session.config import preset_roles
from livedialog.session.edit_history import Edit, Edited, History
from livedialog.session.one_microphone import relabelled
from livedialog.session.start import phases_within
from livedialog.settings import checked_names
from livedialog.store.details import Details
from livedialog.store.layout import EDITS, MACHINE
from livedialog.store.reader import StoredSession, read_session
from livedialog.store.transactions import changing
from livedialog.text import folded, listed, matched, printable
from livedialog.turns.activity import known_speech
from livedialog.turns.record import Assign, Correction, Exclude, Record, Relabel, Reorder
from livedialog.turns.timings import Timings
from livedialog.validation import argument


def edit(
    folder: str | PathLike[str],
    *,
    assign: Sequence[tuple[str, float, float]] = (),
    exclude: Sequence[tuple[float, float]] = (),
    labels: str | PathLike[str] | None = None,
    names: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    date: str | None = None,
    tags: Mapping[str, str] | None = None,
    phases: PhaseChoice | None = None,
    notes: Mapping[int, str] | None = None,
    by_voice: bool = False,
    audio: AudioSource | None = None,
) -> Edited:
    """Change a session folder, in one step that `undo` takes back. Times are in seconds.

    With `by_voice`, one microphone's other speech is labelled again, by the voices in all that has
    been assigned so far. That takes the session's audio, or `audio` if the folder has none.

    >>> edit("week1", assign=[("Child", 62, 64.5)], exclude=[(0, 20)]).summary.goals
    """
    path, details = Path(folder), Details.checked(date, tags)
    assign = argument(list[tuple[str, float, float]], assign, "assign")
    exclude = argument(list[tuple[float, float]], exclude, "exclude")
    names, notes = argument(tuple[str, ...], names, "names"), notes or {}
    new_phases = None if phases is None else as_phases(phases)
    read_session(path)
    if path.resolve().name == MACHINE and (path.resolve().parent / EDITS).exists():
        raise InputError(f"{path} keeps the machine's labels; edit the folder that it is in")
    with changing(path) as draft:
        history, corrections = History(path), list[Correction]()
        stored, record = history.stored, history.record(history.edits)
        for number in notes.keys() - range(1, len(record.markers) + 1):
            raise InputError(f"{path} has no marker {number!r}; the report numbers them from 1")
        new_names, order = _places(stored, names, rename or {})
        # The people as they were and as they will be called, both in their earlier places.
        casts = stored.speakers, tuple(new_names[place] for place in np.argsort(order))
        if labels is not None:
            given = _labels_of(Path(labels), record, casts)
            corrections.append(Relabel.of(given))
            # Those that it was exported with must not undo a later change of phases.
            if new_phases is None and given.phases not in ((), history.machine.phases):
                new_phases = given.phases
        if order != tuple(sorted(order)) or names == stored.speakers:  # or confirmed
            corrections.append(Reorder(order))
        before = record.corrected(corrections, 0)
        for name, *span in assign:
            (place,) = _places_of([name], *reversed(casts))
            corrections.append(_assigned(before, order.index(place), *span))
        corrections += [Exclude(*_frames(record, *span)) for span in exclude]
        if by_voice:
            corrections.append(relabelled(stored, record.corrected(corrections, 0), audio))
        step = Edit(
            tuple(corrections),
            () if new_names == stored.speakers else new_names,
            details.date,
            details.tags,
            new_phases and phases_within(new_phases, record.labels.frames, str(path)),
            {number: printable(note) for number, note in notes.items()},
        )
        return history.write((*history.edits, step), draft)


def undo(folder: str | PathLike[str]) -> Edited:
    """Take back the last edit."""
    read_session(path := Path(folder))
    with changing(path) as draft:
        if not (history := History(path)).edits:
            raise InputError(f"{path} has no edit to take back")
        return history.write(history.edits[:-1], draft)


def _places(
    stored: StoredSession, names: Sequence[str], rename: Mapping[str, str]
) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The new names by place, and whose speech goes to each place. Roles follow the names."""
    old = stored.speakers
    given = list(matched(checked_names(tuple(names) or old, len(old)), old))
    for place, new in zip(_places_of([*rename], old), rename.values(), strict=True):
        given[place] = new
    renamed = checked_names(tuple(given), len(old))
    if renamed == old:
        return old, tuple(range(len(old)))
    roles = stored.metadata.get("roles") or preset_roles(stored.settings.get("preset", ""))
    placed = matched(renamed, old)  # a name that was there keeps its place
    if {*placed} != {*old}:
        placed = by_role(placed, roles)
    return placed, tuple(map(renamed.index, placed))


def _places_of(names: Sequence[str], *casts: Sequence[str]) -> list[int]:
    """In the first cast that has all these names, in any letter case."""
    for cast in casts:
        known = [*map(folded, cast)]
        if {*map(folded, names)} <= {*known}:
            return [cast.index(n) if n in cast else known.index(folded(n)) for n in names]
    stranger = next(name for name in names if folded(name) not in map(folded, casts[0]))
    raise InputError(f"the session has no speaker '{stranger}'; it has {listed(casts[0])}")


def _frames(record: Record, start_s: float, end_s: float) -> tuple[int, int]:
    first, last = to_seconds(record.start), to_seconds(record.labels.frames)
    if not start_s + to_seconds(1) / 2 < end_s:
        raise InputError(f"the span {start_s:g} to {end_s:g} s must end after it starts")
    if not (start_s < last and end_s > first):
        raise InputError(
            f"the span {start_s:g} to {end_s:g} s lies outside the session, "
            f"which runs from {first:g} to {last:g} s"
        )
    return to_frames(max(start_s, first)), to_frames(min(end_s, last))


def _assigned(record: Record, place: int, start_s: float, end_s: float) -> Assign:
    assign = Assign(place, *_frames(record, start_s, end_s))
    speech = known_speech(record.labels.activity(assign.start, assign.end))
    if not (speech.any() or record.other_voices()[assign.start : assign.end].any()):
        raise InputError(
            f"no speech is labelled from {start_s:g} to {end_s:g} s; check the times, "
            "or mark it in exported labels and give those with --labels"
        )
    return assign


def _labels_of(path: Path, record: Record, casts: Sequence[Sequence[str]]) -> Timings:
    """A file's labels, with its people in the session's places."""
    labels = open_recording([path], Selection()).content
    if not isinstance(labels, Timings):
        raise InputError(f"{path} is audio; --labels takes a timing file, as export writes them")
    places = _places_of(labels.speakers, *casts)
    if len(set(places)) < len(places):
        raise InputError(f"{path} has two tiers for one speaker; join them")
    spoken = max(int(spurts.max(initial=0)) for spurts in labels.spurts)
    if spoken > record.labels.frames + FRAMES_PER_SECOND:
        raise InputError(
            f"{path} has speech until {to_seconds(spoken):g} s, and the session ends at "
            f"{to_seconds(record.labels.frames):g} s; check that it is this session's"
        )
    return labels.pick([places.index(n) if n in places else None for n in range(len(casts[0]))])

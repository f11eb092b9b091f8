"""A folder's list of edits, and the session that they make of what the machine wrote.

machine/     the session as it was first written
edits.json   what a person changed, in order
the rest     derived from those two
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace as replace_fields

from livedialog.engine.pipeline import derive
from livedialog.engine.summary import Summary
from livedialog.errors import InputError
from livedialog.formats.rttm import speech_lines
from livedialog.settings import Goal, Settings
from livedialog.store import layout, rows
from livedialog.store.details import Details
from livedialog.store.reader import StoredSession, label_entries, measured_again, read_session
from livedialog.store.transactions import changing, delete, reports_in
from livedialog.text import folded
from livedialog.turns.activity import letters
from livedialog.turns.agreement import best_order
from livedialog.turns.measures import MEASURES
from livedialog.turns.record import Correction, Record, Reorder
from livedialog.turns.timings import Phase


class Edit(msgspec.Struct, frozen=True, omit_defaults=True):
    """One step, which `undo` takes back whole. Times are frames."""

    corrections: tuple[Correction, ...] = ()
    names: tuple[str, ...] = ()  # by place, after the corrections
    date: str | None = None
    tags: dict[str, str] = {}
    phases: tuple[Phase, ...] | None = None
    notes: dict[int, str] = {}  # by the markers' numbers, from 1


class Edited(NamedTuple):
    """A session as it now stands. Its earlier `reports` no longer held, and were removed."""

    record: Record
    summary: Summary
    edits: tuple[Edit, ...]
    reports: tuple[Path, ...]


def edits_of(folder: Path) -> tuple[Edit, ...]:
    if not (path := folder / layout.EDITS).exists():
        return ()
    try:
        return msgspec.json.decode(path.read_bytes(), type=tuple[Edit, ...])
    except msgspec.MsgspecError as error:
        raise InputError(f"{path} is damaged ({error}); restore it") from None


class History:
    """A stored session with its edits, and the `machine`'s session that they start from."""

    def __init__(self, folder: Path) -> None:
        self.stored = stored = read_session(folder)
        # A live session holds the folder's lock; of any other, nothing shows whether it still runs.
        may_run = stored.metadata["ended"] == "unfinished" and not stored.metadata.get("holds_lock")
        if may_run and not stored.finished:
            raise InputError(f"{folder} is still running or was cut off; end or replay it first")
        if stored.is_edited and not (folder / layout.MACHINE).exists():
            raise InputError(
                f"{folder / layout.MACHINE} is gone, and edits start from it; restore it, "
                f"or replay {folder} into a new folder and edit that"
            )
        self.machine = read_session(folder / layout.MACHINE) if stored.is_edited else stored
        self.edits = edits_of(folder)
        self._original, self._settings = self.machine.record(), self.machine.analysis()

    def record(self, edits: Sequence[Edit]) -> Record:
        corrections = [each for step in edits for each in step.corrections]
        record = self._original.corrected(corrections, self._settings.min_pause)
        names, phases, notes = self.machine.speakers, self.machine.phases, dict[int, str]()
        for step in edits:
            names, phases = step.names or names, phases if step.phases is None else step.phases
            notes |= step.notes
        markers = [m._replace(label=notes.get(n, m.label)) for n, m in enumerate(record.markers, 1)]
        findings = tuple(f.renamed(self.machine.speakers, names) for f in record.labels.findings)
        labels = replace(record.labels, speakers=names, phases=phases, findings=findings)
        return replace_fields(record, labels=labels, markers=tuple(markers))

    def write(self, edits: tuple[Edit, ...], draft: Path) -> Edited:
        """Put into the draft the session that these edits make of the machine's."""
        record = self.record(edits)
        if edits:
            if not self.stored.is_edited:
                _copy(self.stored.path, draft / layout.MACHINE)
            summary, texts = self._results(record, edits)
            for name, text in texts.items():
                layout.replace_file(draft / name, text, durable=True)
        else:
            _copy(self.machine.path, draft)
            delete(draft, (layout.MACHINE, layout.EDITS, *layout.RESULTS))
            summary = self.machine.summary()
        reports = tuple(reports_in(draft.parent))
        delete(draft, (report.name for report in reports))
        return Edited(record, summary, edits, reports)

    def _results(self, record: Record, edits: Sequence[Edit]) -> tuple[Summary, dict[str, str]]:
        """The summary, and the text of each file."""
        machine, labels, details = self.machine, record.labels, self.machine.details
        renamed = dict(zip(machine.speakers, labels.speakers, strict=True))
        rules = {k: _renamed(getattr(self._settings, k), renamed) for k in ("goals", "alerts")}
        settings = replace(self._settings, goals=rules["goals"], alerts=rules["alerts"])
        is_reworded = labels.speakers != machine.speakers and _logs_names(settings)
        # While the labels are the machine's, so are the scores: today's models may be others.
        if machine.finished and record.corrections == machine.corrections and not is_reworded:
            summary = measured_again(record, settings, machine.logged_summary())
            tables = {name: table for name in rows.HEADERS if (table := machine.table(name))}
            texts = {n: rows.renamed_table(t, renamed, record.markers) for n, t in tables.items()}
        else:
            setup = replace(machine.setup(), settings=replace(settings, names=labels.speakers))
            writer, pieces = rows.RowWriter(setup), [rows.HEADERS]
            summary = derive(record, setup, lambda update: pieces.append(writer.of([update])))
            texts = {name: "".join(piece[name] for piece in pieces) for name in rows.HEADERS}
        for step in edits:
            details = Details(step.date, step.tags).over(details)
        metadata = machine.metadata | label_entries(labels, record.start, record.corrections)
        metadata |= {"format_version": layout.FORMAT_VERSION, **msgspec.to_builtins(details)}
        metadata["settings"] = metadata["settings"] | msgspec.to_builtins(rules)
        return summary, texts | {
            layout.ACTIVITY: speech_lines(metadata["recording"], labels.speakers, labels.spurts),
            layout.SUMMARY: layout.json_text(summary.as_json()),
            layout.METADATA: layout.json_text(metadata),
            layout.EDITS: msgspec.json.encode(edits).decode(),
        }


def _copy(source: Path, target: Path, models_only: bool = False) -> None:
    target.mkdir(exist_ok=True)
    for file in layout.session_files(source):
        if file.name != layout.AUDIO and not (models_only and file.name in layout.RESULTS):
            layout.copy_file(file, target / file.name)


def _renamed(rules: Sequence[Goal], names: dict[str, str]) -> tuple[Goal, ...]:
    """A goal stays with its place, also where it gave that by name."""
    new = {folded(old): name for old, name in names.items()}
    people = ([new.get(folded(name), name) for name in (g.speaker, g.toward)] for g in rules)
    return tuple(replace(g, speaker=a, toward=b) for g, (a, b) in zip(rules, people, strict=True))


def _logs_names(settings: Settings) -> bool:
    """Whether an alert, or a goal on a model, has `{speaker}` or `{toward}` in its words."""
    logged = [*settings.alerts, *(goal for goal in settings.goals if goal.measure not in MEASURES)]
    return any("{" in rule.name + rule.if_met + rule.if_above + rule.if_below for rule in logged)


def replace_session(folder: Path, new: Path) -> Edited | None:
    """Put a new run on the same recording in the place of an earlier one, and keep its edits."""
    with changing(folder) as draft:
        edits = _carried_over(folder, read_session(new))
        edited = History(new).write(edits, draft) if edits else None
        _copy(new, draft, models_only=bool(edits))
        delete(draft, [file.name for file in (*layout.session_files(folder), *reports_in(folder))])
    return edited


def _carried_over(folder: Path, fresh: StoredSession) -> tuple[Edit, ...]:
    """A folder's edits, for a new run in which its people may have other places."""
    edits = edits_of(folder)
    try:
        old = read_session(folder / layout.MACHINE if edits else folder)
        if not edits and old.metadata["format_version"] >= 3:
            return ()
        before, after = old.timings(), fresh.timings()
    except InputError:  # it is damaged, and the new run mends that
        return edits
    if len(before.speakers) != len(after.speakers):
        if edits:
            raise InputError(
                f"{folder} has edits for another number of speakers; undo them, or move it"
            )
        return ()
    end, places = min(before.frames, after.frames), tuple(range(len(after.speakers)))
    was = best_order(after.activity(0, end), before.activity(0, end), places)  # by new place
    names, back = tuple(before.speakers[place] for place in was), tuple(map(was.index, places))
    if old.metadata["format_version"] < 3:
        edits = (*_edits_in_place(old, fresh.reordered(back)), *edits)
    if was == places:
        return edits
    corrections = (each for step in edits for each in step.corrections)
    if names != after.speakers and any(isinstance(c, Reorder) and c.by_person for c in corrections):
        # A person has said who is who, and that stands against the new run's order.
        first = replace_fields(edits[0], corrections=(Reorder(back), *edits[0].corrections))
        return first, *edits[1:]
    return tuple(
        replace_fields(
            step,
            corrections=(Reorder(back, False), *step.corrections, Reorder(was, False)),
            names=step.names and tuple(step.names[place] for place in was),
        )
        for step in edits
    )


def _edits_in_place(old: StoredSession, fresh: StoredSession) -> tuple[Edit, ...]:
    """Format 2 kept no list of edits, so they are what it has and the new run has not.

    Where both have a value, the old one counts only if `edit` was the last to write the folder.
    """
    table, metadata = (old.path / name for name in (layout.TURNS, layout.METADATA))
    edited = table.exists() and table.stat().st_mtime_ns > metadata.stat().st_mtime_ns

    def is_kept(then: object, now: object) -> bool:
        return bool(then) and then != now and (edited or not now)

    named = [() if s.speakers == letters(len(s.speakers)) else s.speakers for s in (old, fresh)]
    tags, markers = old.details.tags.items(), zip(old.markers(), fresh.markers(), strict=False)
    step = Edit(
        names=old.speakers if is_kept(*named) else (),
        date=old.details.date if is_kept(old.details.date, fresh.details.date) else None,
        tags={key: value for key, value in tags if is_kept(value, fresh.details.tags.get(key))},
        phases=old.phases if is_kept(old.phases, fresh.phases) else None,
        notes={n: a.label for n, (a, b) in enumerate(markers, 1) if is_kept(a.label, b.label)},
    )
    return () if step == Edit() else (step,)

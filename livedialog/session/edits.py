"""A folder's list of edits, and the session that they make of what the machine wrote.

machine/     the session as it was first written
edits.json   what a person changed, in order
the rest     derived from those two
"""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace as replace_fields

from livedialog.engine.pipeline import derive
from livedialog.engine.summary import Json, Summary
from livedialog.errors import InputError
from livedialog.findings import Finding, for_speakers
from livedialog.formats.rttm import speech_lines
from livedialog.session.log import label_entries
from livedialog.settings import Goal, Settings
from livedialog.store import layout, rows
from livedialog.store.changes import changing, delete, reports_in
from livedialog.store.details import Details
from livedialog.store.reader import StoredSession, measured_again, read_session
from livedialog.text import folded
from livedialog.turns.activity import letters, reorder
from livedialog.turns.agreement import best_order
from livedialog.turns.measures import MEASURES
from livedialog.turns.record import Assign, ByVoice, Correction, Record, Relabel, Reorder
from livedialog.turns.timings import Phase


class Edit(msgspec.Struct, frozen=True, omit_defaults=True):
    """One step, which `undo` takes back whole. Times are frames."""

    corrections: tuple[Correction, ...] = ()
    names: tuple[str, ...] = ()  # by place, after the corrections
    date: str | None = None
    tags: dict[str, str] = {}
    phases: tuple[Phase, ...] | None = None
    notes: dict[int, str] = {}  # by the markers' numbers, from 1


@dataclass(frozen=True)
class Edited:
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


def machine_session(stored: StoredSession) -> StoredSession:
    """The session before any edit."""
    if not stored.is_edited:
        return stored
    if not (path := stored.path / layout.MACHINE).exists():
        raise InputError(
            f"{path} is gone, and edits start from it; restore it, or replay {stored.path} "
            "into a new folder and edit that"
        )
    return read_session(path)


def write_edited(stored: StoredSession, edits: tuple[Edit, ...], draft: Path) -> Edited:
    """Put into the draft the session that these edits make of the machine's."""
    # A live session holds the folder's lock; of any other, nothing shows whether it still runs.
    may_run = stored.metadata["ended"] == "unfinished" and not stored.metadata.get("holds_lock")
    if may_run and not stored.finished:
        raise InputError(f"{stored.path} is still running or was cut off; end or replay it first")
    machine = machine_session(stored)
    record, settings, details = _applied(machine, edits)
    if not edits:
        _copy(machine.path, draft)
        delete(draft, (layout.MACHINE, layout.EDITS, *layout.RESULTS))
        summary = machine.summary()
    else:
        if not stored.is_edited:
            _copy(stored.path, draft / layout.MACHINE)
        summary, texts = _results(machine, record, settings)
        texts[layout.METADATA] = layout.json_text(_metadata(machine, record, settings, details))
        texts[layout.EDITS] = msgspec.json.encode(edits).decode()
        for name, text in texts.items():
            layout.replace_file(draft / name, text, durable=True)
    reports = tuple(reports_in(draft.parent))
    delete(draft, (report.name for report in reports))
    return Edited(record, summary, edits, reports)


def _copy(source: Path, target: Path, models_only: bool = False) -> None:
    target.mkdir(exist_ok=True)
    for file in layout.session_files(source):
        if file.name != layout.AUDIO and not (models_only and file.name in layout.RESULTS):
            layout.copy_file(file, target / file.name)


def _applied(machine: StoredSession, edits: Sequence[Edit]) -> tuple[Record, Settings, Details]:
    settings, details = machine.analysis(), machine.details
    corrections = [each for step in edits for each in step.corrections]
    record = machine.record().corrected(corrections, settings.min_pause)
    names, phases, markers = machine.speakers, machine.phases, list(record.markers)
    for step in edits:
        names, details = step.names or names, Details(step.date, step.tags).over(details)
        phases = phases if step.phases is None else step.phases
        markers = [m._replace(label=step.notes.get(n, m.label)) for n, m in enumerate(markers, 1)]
    renamed = {folded(old): new for old, new in zip(machine.speakers, names, strict=True)}

    def following(goals: Sequence[Goal]) -> tuple[Goal, ...]:
        """A goal stays with its place, also where it gave that by name."""
        return tuple(
            replace(
                goal,
                speaker=renamed.get(folded(goal.speaker), goal.speaker),
                toward=renamed.get(folded(goal.toward), goal.toward),
            )
            for goal in goals
        )

    def reworded(finding: Finding) -> Finding:
        """The guess at who is who is the one finding that names several people."""
        if finding.kind != "roles_guessed":
            return finding
        earlier = "|".join(map(re.escape, machine.speakers))
        text = re.sub(f"(?<= )({earlier})(?= |,|$)", lambda m: renamed[folded(m[0])], finding.text)
        return replace(finding, text=text)

    findings = tuple(map(reworded, record.labels.findings))
    labels = replace(record.labels, speakers=names, phases=phases, findings=findings)
    goals, alerts = following(settings.goals), following(settings.alerts)
    settings = replace(settings, names=names, goals=goals, alerts=alerts)
    return replace(record, labels=labels, markers=tuple(markers)), settings, details


def _results(
    machine: StoredSession, record: Record, settings: Settings
) -> tuple[Summary, dict[str, str]]:
    """While the labels are the machine's, so are the scores: today's models may be others."""
    labels = record.labels
    logged = [*settings.alerts, *(goal for goal in settings.goals if goal.measure not in MEASURES)]
    is_reworded = labels.speakers != machine.speakers and any(map(_names_people, logged))
    if machine.finished and record.corrections == machine.corrections and not is_reworded:
        summary = measured_again(record, settings, machine.logged_summary())
        renamed = dict(zip(machine.speakers, labels.speakers, strict=True))
        texts = {
            name: rows.renamed_table(table, renamed, record.markers)
            for name in rows.HEADERS
            if (table := machine.table(name))
        }
    else:
        setup = replace(machine.setup(), settings=settings)
        writer, pieces = rows.RowWriter(setup), [rows.HEADERS]
        summary = derive(record, setup, lambda update: pieces.append(writer.of([update])))
        texts = {name: "".join(piece[name] for piece in pieces) for name in rows.HEADERS}
    texts[layout.ACTIVITY] = speech_lines(
        machine.metadata["recording"], labels.speakers, labels.spurts
    )
    return summary, texts | {layout.SUMMARY: layout.json_text(summary.as_json())}


def _names_people(rule: Goal) -> bool:
    """Whether its title or a cue holds `{speaker}` or `{toward}`."""
    return any("{" in words for words in (rule.name, rule.if_met, rule.if_above, rule.if_below))


def _metadata(machine: StoredSession, record: Record, settings: Settings, details: Details) -> Json:
    rules = {key: [*map(asdict, getattr(settings, key))] for key in ("goals", "alerts")}
    return {
        **machine.metadata,
        "format_version": layout.FORMAT_VERSION,
        "settings": machine.metadata["settings"] | rules,
        **asdict(details),
        **label_entries(record.labels, record.start, record.corrections),
    }


def replace_session(folder: Path, new: Path) -> Edited | None:
    """Put a new run on the same recording in the place of an earlier one, and keep its edits."""
    with changing(folder) as draft:
        fresh = read_session(new)
        edits = _carried_over(folder, fresh)
        edited = write_edited(fresh, edits, draft) if edits else None
        _copy(new, draft, models_only=bool(edits))
        old = [file.name for file in (*layout.session_files(folder), *reports_in(folder))]
        delete(draft, old)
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
    end, places = min(before.frames, after.frames), range(len(after.speakers))
    was = best_order(after.activity(0, end), before.activity(0, end), places)  # by new place
    names, back = tuple(before.speakers[place] for place in was), tuple(map(was.index, places))
    if old.metadata["format_version"] < 3:
        edits = (*_edits_in_place(old, fresh.reordered(back)), *edits)
    is_placed = any(isinstance(each, Reorder) for step in edits for each in step.corrections)
    if is_placed and names != after.speakers and was != tuple(places):
        # A person has said who is who, and that stands against the new run's order.
        first = replace_fields(edits[0], corrections=(Reorder(back), *edits[0].corrections))
        return first, *edits[1:]
    return tuple(
        replace_fields(
            step,
            corrections=tuple(_moved(each, was) for each in step.corrections),
            names=step.names and tuple(step.names[place] for place in was),
        )
        for step in edits
    )


def _moved(correction: Correction, was: tuple[int, ...]) -> Correction:
    match correction:
        case Assign(speaker, start, end):
            return Assign(was.index(speaker), start, end)
        case ByVoice(assigned, withdrawn, findings):
            spans = tuple(Assign(was.index(a.speaker), a.start, a.end) for a in assigned)
            return ByVoice(spans, withdrawn, tuple(for_speakers(findings, was)))
        case Reorder(order):
            return Reorder(tuple(was.index(order[place]) for place in was))
        case Relabel(lengths, states, findings):
            moved = reorder(np.array(states, np.int16), was).tolist()
            return Relabel(lengths, tuple(moved), tuple(for_speakers(findings, was)))
    return correction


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

"""Compares two labellings of one recording: frame by frame, and measure by measure."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from livedialog.batch.jobs import Job, find_jobs
from livedialog.batch.out_folder import named
from livedialog.engine.summary import Subject, measured
from livedialog.errors import InputError
from livedialog.findings import for_speakers
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES, merge_spans, to_seconds
from livedialog.session.whole_recording import label_recording
from livedialog.settings import Settings
from livedialog.text import folded, listed, matched
from livedialog.turns.activity import Activity, letters, mark_unknown, reorder, unknown
from livedialog.turns.agreement import Agreement, agreement, best_order
from livedialog.turns.smoothing import TimingRules
from livedialog.turns.tally import Tally, Totals
from livedialog.turns.timings import Timings

_UNLABELLED_TAIL = 30 * FRAMES_PER_SECOND


class Difference(NamedTuple):
    speaker: str | None  # as the first labelling calls them
    measure: str
    first: float | None
    second: float | None
    difference: float | None


class Compared(NamedTuple):
    speakers: list[tuple[str | None, str | None]]  # who is taken for whom
    agreement: Agreement
    differences: list[Difference]
    warnings: list[str]


def compare_labels(jobs: Sequence[Job], settings: Settings, collar: int, bridged: bool) -> Compared:
    """Labels are compared as they stand or, if `bridged`, as the measures see them."""
    first, second = (_labels(job, settings) for job in jobs)
    count = max(len(first.speakers), len(second.speakers))
    ours, theirs = ([*each.speakers, *[""] * count][:count] for each in (first, second))
    frames, rules = max(first.frames, second.frames), TimingRules(settings.min_pause)
    pair = (first, ours), (second, theirs)
    labels = [replace(each, speakers=(*own,), frames=frames).activity() for each, own in pair]
    places = [name or str(place) for place, name in enumerate(theirs)]
    by_name = tuple(places.index(name) for name in matched(places, ours))
    order = best_order(labels[0], labels[1], by_name)
    labels[1] = reorder(labels[1], order)
    for speaker in range(count):
        either = unknown(labels[0], speaker) | unknown(labels[1], speaker)
        for each in labels:
            mark_unknown(each, speaker, either, count)
    if (missing := np.all([unknown(labels[0], n) for n in range(count)], axis=0)).all():
        raise InputError(f"{first.name} and {second.name} have no labelled time in common")
    smooth = [rules.apply(each, count) for each in labels]
    start, end, parts = int(missing.argmin()), frames - int(missing[::-1].argmin()), []
    findings = first.findings, for_speakers(second.findings, order)
    for activity, found in zip(smooth, findings, strict=True):
        totals = Totals(Tally(settings.thresholds, count, start), start)
        totals.tally.push(activity[start:end])
        parts.append(measured(totals, letters(count), found))
    pairs = [(a or None, theirs[index] or None) for a, index in zip(ours, order, strict=True)]
    differences = []
    for who, (one, other) in zip((None, *letters(count)), [(None, None), *pairs], strict=True):
        for name in parts[0].figures[Subject(who)]:
            a, b = (part.value(name, who) for part in parts)
            change = None if a is None or b is None else round(b - a, 4)
            differences.append(Difference(one or other, name, a, b, change))
    scored = smooth if bridged else labels
    agreed = agreement(scored[0], scored[1], count, collar)
    return Compared(pairs, agreed, differences, _warnings(first, second, labels, pairs))


def _labels(job: Job, settings: Settings) -> Timings:
    """A session's are taken as stored, and audio is labelled now. The rest is missing."""
    recording = job.open()
    if isinstance(recording.content, Timings):
        timings = recording.content
    elif recording.stored:
        timings = recording.stored.timings()
    else:
        timings = label_recording(recording, settings)
    scope = recording.scope(job.selection)
    outside = [[0, scope.start], [scope.end or MAX_FRAMES, MAX_FRAMES]]
    return replace(timings, missing=merge_spans(np.vstack((timings.missing, outside))))


def _warnings(
    first: Timings,
    second: Timings,
    labels: Sequence[Activity],
    pairs: Sequence[tuple[str | None, str | None]],
) -> list[str]:
    warnings = [f.sentence(each.speakers) for each in (first, second) for f in each.findings]
    theirs = set(map(folded, second.speakers))
    known = [(a, b) for a, b in pairs if a and b and folded(a) in theirs]
    if crossed := [f"{b} for {a}" for a, b in known if folded(a) != folded(b)]:
        warnings.append(f"The names do not go with the speech; took {listed(crossed)}")
    ends = [int(np.flatnonzero(each > 0).max(initial=0)) for each in labels]
    if abs(ends[0] - ends[1]) > _UNLABELLED_TAIL:
        warnings.append(
            f"The last speech is at {to_seconds(ends[0]):g} s in the first and at "
            f"{to_seconds(ends[1]):g} s in the second: if only a part was labelled, give --end"
        )
    return list(dict.fromkeys(warnings))


def pair_up(
    first: Path, second: Path, asked: Job
) -> tuple[dict[str, tuple[Job, Job]], list[str], dict[Path, str]]:
    """The pairs by name, the names that one side lacks, and the files that are skipped.

    Two single recordings are a pair whatever their names.
    """
    found = [find_jobs([path], asked) for path in (first, second)]
    ours, theirs = ({job.folder.name: job for job in named(jobs)} for jobs, _ in found)
    if len(ours) == len(theirs) == 1:
        theirs = dict(zip(ours, theirs.values(), strict=True))
    known = {folded(name): job for name, job in theirs.items()}
    jobs = {name: (job, known[folded(name)]) for name, job in ours.items() if folded(name) in known}
    if not jobs:
        raise InputError(
            f"no recording has the same name in both: {first} has {next(iter(ours))}, and "
            f"{second} has {next(iter(theirs))}; a manifest's `recording` column can name them"
        )
    paired = set(map(folded, jobs))
    unpaired = [name for name in (*ours, *theirs) if folded(name) not in paired]
    return jobs, unpaired, found[0][1] | found[1][1]

"""One page on a whole batch. It holds no sound and no path, and numbers the recordings."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from livedialog.batch.pooling import Sample, read_record
from livedialog.batch.tidy import read_result
from livedialog.engine.summary import Summary
from livedialog.errors import InputError
from livedialog.store.reader import read_session
from livedialog.turns.measures import MEASURES
from livedialog.views import gate, presenter, wording
from livedialog.views.report import pages
from livedialog.views.report.playback import Sound, sound_of
from livedialog.views.report.tables import Cell, Table

_MOST_WARNINGS = 8
_OF_EACH = ("turns.count", "responses.median_s", "overlap_share")


def render(folder: Path, audio: bool = True, named: bool = False) -> str:
    """The page for an output folder of analyze. With `audio`, the reader can pick the recordings.

    With `named` it shows their names, which come from their files, for their rows in sessions.csv.
    """
    record = read_record(folder)
    results = {name: read_result(folder / name) for name in record.samples}
    for name, result in results.items():
        if Sample(result.names, result.lengths) != record.recordings[name]:
            raise InputError(f"{folder / name} has changed since the tables; run analyze again")
    summaries = {name: result.summary for name, result in results.items()}
    is_gate = any(gate.can_fail(result.rules) for result in results.values())
    failed = {
        name: gate.failures(results[name]) if name in results else ["could not be analysed"]
        for name in record.recordings
        if is_gate or name not in results
    }
    series = dict.fromkeys(figure.series for figure in record.watched)
    moments = {each: found for each in series if (found := gate.worst_moments(results, each))}
    heard = list(dict.fromkeys(each.recording for found in moments.values() for each in found))
    noun, numbered = "Call" if is_gate else "Recording", enumerate(record.recordings, 1)
    titles = {name: name if named else f"{noun} {number}" for number, name in numbered}
    warnings = Counter(warning for each in summaries.values() for warning in each.warnings)
    return pages.render(
        "batch",
        gate=gate,
        is_gate=is_gate,
        named=named,
        titles=titles,
        each=_recording_table((titles[name], each) for name, each in summaries.items()),
        duration_s=sum(each.value("duration_s") or 0 for each in summaries.values()),
        failed={name: reasons for name, reasons in failed.items() if reasons},
        pooled=record.watched,
        goals=_goal_table(summaries.values()),
        worst=moments,
        heard=heard,
        sounds=[sound_of(read_session(folder / name)) if audio else Sound() for name in heard],
        warnings=warnings.most_common(_MOST_WARNINGS),
    )


def _goal_table(summaries: Iterable[Summary]) -> Table:
    table, alike = Table(("Target", "Missed in", "Lowest", "Highest")), defaultdict(list)
    for goal in (goal for summary in summaries for goal in summary.goals):
        alike[goal.title, goal.measure, presenter.goal_card(goal).band].append(goal)
    for (title, measure, band), goals in alike.items():
        missed = sum(goal.fails for goal in goals)
        tally = Cell(f"{missed} of {len(goals)}", css="above" if missed else "met")
        values = [goal.value for goal in goals if goal.value is not None]
        ends = (wording.written(measure, pick(values, default=None)) for pick in (min, max))
        table.add(title, (band, tally if band else "", *ends))
    return table


def _recording_table(summaries: Iterable[tuple[str, Summary]]) -> Table:
    table = Table(("Length", "Talk shares", *(MEASURES[each].label for each in _OF_EACH)))
    for title, each in summaries:
        shares = (wording.figure_of(each, "talk_share", name) for name in each.names)
        others = (wording.figure_of(each, measure) for measure in _OF_EACH)
        length = wording.clock(each.value("duration_s") or 0)
        table.add(title, (length, " / ".join(shares), *others))
    return table

"""The agreement of two labellings as terminal lines, as JSON and as a table."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from livedialog.batch.reliability import Compared
from livedialog.engine.summary import Json
from livedialog.frames import to_seconds
from livedialog.turns.agreement import NEAR, Agreement
from livedialog.views.wording import NOT_MEASURED, clock

_HEADLINES = (
    *("silence_share", "overlap_share", "turns.count", "turns.median_s"),
    *("responses.median_s", "conversational_turns", "backchannels.count", "interruptions.count"),
)


def as_json(compared: Mapping[str, Compared]) -> Json:
    recordings = [
        {
            "recording": name,
            **each.agreement.figures(),
            "speakers": [
                {"first": a, "second": b, "kappa": each.agreement.kappa(place)}
                for place, (a, b) in enumerate(each.speakers)
            ],
            "measures": [difference._asdict() for difference in each.differences],
            "warnings": each.warnings,
        }
        for name, each in compared.items()
    ]
    return _pooled(compared).figures() | {"recordings": recordings}


def as_rows(compared: Mapping[str, Compared]) -> list[Json]:
    """A row for each recording, speaker and measure; figures of agreement have only a `value`."""
    rows: list[Json] = []
    for name, each in compared.items():
        figures = each.agreement.figures().items()
        rows += [{"recording": name, "measure": key, "value": value} for key, value in figures]
        rows += [{"recording": name, **difference._asdict()} for difference in each.differences]
    return rows


def as_lines(compared: Mapping[str, Compared]) -> Iterator[str]:
    figures, only = _pooled(compared).figures(), next(iter(compared.values()))
    shares = {name: _percent(value) for name, value in figures.items()}
    pairs = ", ".join(f"{a or 'nobody'} = {b or 'nobody'}" for a, b in only.speakers)
    who = pairs if len(compared) == 1 else f"{len(compared)} recordings"
    yield f"{clock(figures['compared_s'] or 0)} compared; {who}"
    yield f"Frames             kappa {_number(figures['kappa'])}, {shares['frame_agreement']} alike"
    yield (
        f"Diarization error  {shares['diarization_error']}: {shares['missed']} missed, "
        f"{shares['false_alarm']} false alarm, {shares['confusion']} confusion"
    )
    yield (
        f"Boundary error     median {_offset(figures['boundary_error_s']).lstrip('+')}; the second "
        f"starts {_offset(figures['onset_bias_s'])} and stops {_offset(figures['offset_bias_s'])}"
    )
    yield (
        f"{'':19}within {to_seconds(NEAR)} s: {shares['boundary_recall']} of the first's "
        f"boundaries, {shares['boundary_precision']} of the second's"
    )
    yield ""
    yield from _measure_lines(list(compared.values()))
    if len(compared) > 1:
        kappas = sorted((each.agreement.kappa() or 0, name) for name, each in compared.items())
        yield ""
        yield "Lowest kappa: " + ", ".join(f"{name} {kappa:.2f}" for kappa, name in kappas[:3])


def _pooled(compared: Mapping[str, Compared]) -> Agreement:
    return Agreement.pooled([each.agreement for each in compared.values()])


def _measure_lines(compared: Sequence[Compared]) -> Iterator[str]:
    """For many recordings: the means, and the standard deviation of the differences."""
    many, groups = len(compared) > 1, defaultdict(list)
    for each in compared:
        places = {a or b: f"speaker {place}" for place, (a, b) in enumerate(each.speakers, 1)}
        for who, measure, *values in each.differences:
            if None not in values and measure in (("talk_share",) if who else _HEADLINES):
                title = f"{measure} ({places[who] if many else who})" if who else measure
                groups[title].append(values)
    width = max(map(len, groups), default=0)
    heads = ("first", "second", "difference", *["its SD"] * many)
    yield f"{'Means' if many else '':{width}}" + "".join(f"{head:>12}" for head in heads)
    for title, rows in groups.items():
        cells: list[float | None] = [*np.mean(np.array(rows), axis=0)]
        if many:
            cells.append(np.array(rows)[:, 2].std(ddof=1) if len(rows) > 1 else None)
        yield f"{title:{width}}" + "".join(f"{_number(cell):>12}" for cell in cells)


def _number(value: float | None) -> str:
    return NOT_MEASURED if value is None else f"{round(value, 3 if abs(value) < 10 else 1):g}"


def _percent(share: float | None) -> str:
    return NOT_MEASURED if share is None else f"{share:.1%}"


def _offset(seconds: float | None) -> str:
    return NOT_MEASURED if seconds is None else f"{seconds:+.2f} s"

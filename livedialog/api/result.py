"""What `analyze` gives: a summary, tidy tables, the labels, and a picture for Jupyter."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np

from livedialog.batch.jobs import Job
from livedialog.batch.running import Replay
from livedialog.batch.tidy import Batch, Table
from livedialog.engine.events import Event, EventStream, Span
from livedialog.errors import InputError
from livedialog.formats.annotations import our_marks
from livedialog.formats.tiers import PHASE
from livedialog.frames import to_seconds
from livedialog.turns.activity import EXCLUDED
from livedialog.turns.record import Record
from livedialog.turns.timings import Phase, Timings
from livedialog.validation import suggestion

if TYPE_CHECKING:
    import pandas as pd
    from pyannote.core import Annotation

TABLES = (*Batch.TABLES, "speech", "events")
_SPEECH_COLUMNS = ["recording", "speaker", "position", "start_s", "end_s"]
_NUMBER = r"[-+]?(0|[1-9]\d{0,14})(\.\d+)?"  # 007 is a name


class Result:
    """The results of one recording, or of all those of a corpus or a manifest.

    >>> corpus = analyze("corpus.rttm")
    >>> corpus.table("transitions").offset_s.median()
    >>> corpus["call7"].summary["overlap_share"]
    """

    def __init__(self, batch: Batch, replay: Callable[[Job], Replay]) -> None:
        """Only figures are kept of a corpus; `replay` gives a recording's labels and scores."""
        self._batch, self._replay = batch, replay
        self.recordings = list(batch.jobs)  # their names, as in the tables

    def __getitem__(self, name: str) -> "Result":
        if name not in self._batch.jobs:
            raise InputError(f"There is no recording '{name}'. {suggestion(name, self.recordings)}")
        return Result(Batch([(self._batch.jobs[name], self._batch.outcomes[name])]), self._replay)

    def __iter__(self) -> Iterator["Result"]:
        """Each recording that could be analysed."""
        return (self[name] for name in self._batch.results)

    def __len__(self) -> int:
        return len(self._batch.results)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        return self._batch.results[self._name].summary.as_json()

    def events(self) -> list[Event]:
        """Everything that a `Monitor` would have given out."""
        stream = EventStream(self._only.setup)
        return [event for update in self._only.heard.updates for event in stream.of(update)]

    def timings(self) -> Timings:
        """Who spoke when, in 10 ms frames from the start of the analysed part."""
        labels, start = self._record.labels, self._record.start
        return replace(
            Timings.from_activity(labels.name, labels.speakers, labels.activity(start)),
            findings=tuple(
                replace(each, spans=tuple((a - start, b - start) for a, b in each.spans))
                for each in labels.findings
            ),
            phases=tuple(Phase(name, a - start, b - start) for name, a, b in labels.phases),
        )

    def table(self, name: str) -> "pd.DataFrame":
        """A tidy table, as `livedialog analyze` writes it. It takes pandas.

        `sessions`, `speakers`, `phases`, `turns`, `transitions` and `pooled` are those of a batch.
        `speech` has the talkspurts, and `events` is the turns.csv of a session's own folder.
        """
        if name not in TABLES:
            raise InputError(f"There is no table '{name}'; there are {', '.join(TABLES)}")
        try:
            import pandas as pd
        except ImportError:
            raise InputError("Result.table needs pandas: pip install pandas") from None
        columns, rows = self._table(name)
        cells = [[np.nan if cell is None else cell for cell in row] for row in rows]
        frame = pd.DataFrame(cells, columns=columns)
        for column, tags in self._batch.tags.items():
            if column in frame and all(re.fullmatch(_NUMBER, tag or "0") for tag in tags):
                frame[column] = pd.to_numeric(frame[column])
        return frame

    def annotation(self) -> "Annotation":
        """Who spoke when, for pyannote. It takes pyannote.core."""
        try:
            from pyannote.core import Annotation, Segment
        except ImportError:
            raise InputError("Result.annotation needs: pip install pyannote.core") from None
        annotation = Annotation(uri=self._record.labels.name)
        for track, (_, speaker, _, start_s, end_s) in enumerate(self._speech_rows()):
            annotation[Segment(start_s, end_s), track] = speaker
        return annotation

    def __repr__(self) -> str:
        first, count = self.recordings[0], len(self.recordings)
        return f"<livedialog.Result of {f'{count} recordings' if count > 1 else first}>"

    def _repr_html_(self) -> str:
        """In a frame of its own, so that the page's styles and the notebook's keep apart."""
        from livedialog.review.session import Review
        from livedialog.views.gate import pooled_line
        from livedialog.views.report.pages import render

        if len(self.recordings) > 1:
            lines = [f"{len(self)} recordings; result[{self.recordings[0]!r}] shows one"]
            lines += [pooled_line(each) for each in self._batch.record.watched if each.estimate]
            return f"<p>{'<br>'.join(map(html.escape, lines))}</p>"
        review = Review(self._record, self._only.result.summary, self._only.setup.settings)
        page = render("glance", review=review)
        fit = "this.style.height = this.contentDocument.documentElement.scrollHeight + 'px'"
        style = "width: 100%; height: 36em; border: 0"
        return f'<iframe srcdoc="{html.escape(page)}" style="{style}" onload="{fit}"></iframe>'

    @property
    def _name(self) -> str:
        """Of the one recording that it holds."""
        if len(names := self.recordings) > 1:
            advice = f"take a table(), or one of them, as in result[{names[0]!r}]"
            raise InputError(f"This result holds {len(names)} recordings; {advice}")
        if error := self._batch.outcomes[names[0]].error:
            raise InputError(error)
        return names[0]

    @cached_property
    def _only(self) -> Replay:
        return self._replay(self._batch.jobs[self._name])

    @cached_property
    def _record(self) -> Record:
        result, setup, heard = self._only
        start, summary = setup.scope.start, result.summary
        activity = np.concatenate((np.full(start, EXCLUDED, np.int16), heard.activity()))
        labels = replace(
            Timings.from_activity(self._batch.jobs[self._name].name, setup.names, activity),
            findings=summary.findings,
            phases=tuple(Phase(part.name, *part.span) for part in summary.phases),
        )
        markers = tuple(marker for update in heard.updates for marker in update.markers)
        levels = [level for update in heard.updates for level in update.levels]
        return Record(labels, start, markers, levels, summary.corrections)

    def _table(self, name: str) -> Table:
        each = self if len(self.recordings) > 1 else [self]
        if name == "speech":
            return Table(_SPEECH_COLUMNS, (row for one in each for row in one._speech_rows()))
        if name == "events":
            spans = ((one._name, e) for one in each for e in one.events() if isinstance(e, Span))
            rows = ((recording, *vars(span).values()) for recording, span in spans)
            return Table(["recording", *(field.name for field in fields(Span))], rows)
        return self._batch.table(name)

    def _speech_rows(self) -> list[tuple[str, str, int | None, float, float]]:
        """As in an export, time that is not known has rows too, or it would become silence."""
        labels, name = self._record.labels, self.recordings[0]
        marks: list[tuple[int, int, str, int | None]] = [
            (start, end, labels.speakers[place], place + 1)
            for place, spurts in enumerate(labels.spurts)
            for start, end in spurts.tolist()
        ]
        ours = (mark for mark in our_marks(labels) if not mark[2].startswith(PHASE))
        marks += [(start, end, unquote(title), None) for start, end, title in ours]
        marks.sort(key=lambda mark: mark[0])
        return [(name, who, place, to_seconds(a), to_seconds(b)) for a, b, who, place in marks]

"""One session, opened for a reader: its summary, its events, and the series behind its charts."""

import dataclasses
import math
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from livedialog import __version__
from livedialog.arrays import Flags, Floats, Ints
from livedialog.engine.goals import GoalResult
from livedialog.engine.summary import Summary
from livedialog.frames import FRAMES_PER_SECOND, spans_of, to_frames, to_seconds
from livedialog.models.influence_tracker import InfluenceTracker
from livedialog.models.model_files import read_model
from livedialog.models.oim import transition_cells
from livedialog.models.quantizer import Mixture
from livedialog.settings import Settings
from livedialog.store.layout import FORMAT_VERSION
from livedialog.store.reader import StoredSession, read_session
from livedialog.store.rows import ScoreTrack
from livedialog.turns.activity import MISSING, Activity, jointly, speaks
from livedialog.turns.events import TurnEvent
from livedialog.turns.measures import MEASURES
from livedialog.turns.periods import Periods, segment
from livedialog.turns.record import Record
from livedialog.turns.tally import BASELINE_S, INTERRUPTIONS, Tally

QUANTIZER = InfluenceTracker.quantizer
# The edges of a histogram of periods, in frames: whole ones, about evenly wide on a log axis.
PERIOD_BINS = np.unique(np.geomspace(1, to_frames(60), 30).round()) - 0.5
_SHOWN = ("turn", "gap", "response", "wait", "barge_in", *INTERRUPTIONS)  # how kinds of event begin
_PIECE = to_frames(600)
_FEWEST_LEVELS = 3  # seconds of speech behind a point
_FEWEST_TO_FIT = 10
_JOINED_PAUSE = to_frames(0.5)  # a shorter pause does not end a stretch
_SAMPLES, _SAMPLE_S = 5, 4


class Review:
    """`activity` begins at the frame `start`; all other times are on the recording's clock.

    A record with no folder gives only the overview and the timeline. A review `for_client` has no
    grades, no advice and none of the practitioner's own notes.
    """

    def __init__(
        self,
        source: StoredSession | Record,
        summary: Summary,
        settings: Settings,
        for_client: bool = False,
    ) -> None:
        self.source, self.summary, self.settings = source, summary, settings
        self.names, self.for_client = summary.names, for_client
        self.start, self.end = summary.span
        self.is_cut_off = isinstance(source, StoredSession) and not source.finished
        self.has_one_microphone = any(each.kind == "one_microphone" for each in summary.findings)

    @classmethod
    def of(cls, folder: Path, for_client: bool = False) -> "Review":
        stored = read_session(folder)
        if not for_client:
            return cls(stored, stored.summary(), stored.analysis())
        findings = tuple(dataclasses.replace(each, advice="") for each in stored.findings)
        stored = replace(stored, findings=findings)
        summary = stored.summary()
        phases = tuple(replace(each, goals=()) for each in summary.phases)
        return cls(stored, replace(summary, phases=phases, classes=()), stored.analysis(), True)

    @property
    def stored(self) -> StoredSession:
        assert isinstance(self.source, StoredSession)
        return self.source

    @property
    def is_measured_again(self) -> bool:
        return self.is_cut_off or self.stored.metadata["format_version"] < FORMAT_VERSION

    @property
    def is_from_audio(self) -> bool:
        were_given = any(each.get("role") == "labels" for each in self.stored.metadata["sources"])
        return bool(self.stored.metadata["sample_rate"]) and not were_given

    @cached_property
    def record(self) -> Record:
        return self.source if isinstance(self.source, Record) else self.source.record()

    @cached_property
    def activity(self) -> Activity:
        return self.record.labels.activity(self.start, self.end)

    @cached_property
    def tracks(self) -> dict[tuple[str, str | None], ScoreTrack]:
        """The logged scores, by model and speaker."""
        return {(track.model, track.subject): track for track in self.stored.score_tracks()}

    @cached_property
    def _periods(self) -> Periods:
        return segment(jointly(self.activity))

    @cached_property
    def _events(self) -> list[TurnEvent]:
        """Found a piece at a time, so that a long session's other events take no memory."""
        tally, found = Tally(self.settings.thresholds, len(self.names), self.start), []
        for piece in np.split(self.activity, range(_PIECE, len(self.activity), _PIECE)):
            found += [event for event in tally.push(piece) if event.kind.startswith(_SHOWN)]
        return sorted(found + tally.open_events(), key=lambda event: event.start)

    def events(self, measure: str, speaker: int | None = None) -> list[TurnEvent]:
        """Those behind a measure; none if a finding voids it."""
        kinds = () if self.summary.obstacle(measure) else MEASURES[measure].kinds
        return [e for e in self._events if e.kind in kinds and speaker in (None, e.speaker)]

    def longest(self, measure: str, speaker: int) -> list[TurnEvent]:
        """Those events that have a length, the longest first."""
        events = (event for event in self.events(measure, speaker) if event.length > 0)
        return sorted(events, key=lambda event: -event.length)

    def goal_on(self, group: str) -> GoalResult | None:
        """A goal on this measure, group of measures or model. A page dwells on its goals."""
        goals = self.summary.goals
        return next((each for each in goals if f"{each.measure}.".startswith(f"{group}.")), None)

    def model_summary(self, model: str) -> str:
        """A built-in model's own words on what it hears, if today's is the one that ran."""
        is_todays = self.stored.metadata["program_version"] == __version__
        return read_model(model).card.summary if is_todays and model in self.settings.models else ""

    def bins(self, step_s: float) -> Floats:
        """The edges of equal parts of the session, in seconds. The last part may be shorter."""
        start_s, end_s = to_seconds(self.start), to_seconds(self.end)
        return np.append(np.arange(start_s, end_s - 0.005, step_s), end_s)

    def level_changes(self, speaker: int, edges: Floats) -> Floats:
        """A person's mean level in each bin, against their own start."""
        frames, speakers, db = np.array(self.record.levels).T
        own = speakers == speaker
        change = db - (db[own][:BASELINE_S].mean() if own.any() else 0)
        return bin_means(frames / FRAMES_PER_SECOND, change, own, edges, _FEWEST_LEVELS)

    def interrupting(self, speaker: int, edges: Floats, step_s: float) -> Floats:
        """The seconds in a minute that a person spent interrupting, in each bin."""
        events = self.events("interruptions.count", speaker)
        starts, lengths = np.reshape([(e.start, e.length) for e in events], (-1, 2)).T
        frames = np.histogram(starts / FRAMES_PER_SECOND, edges, weights=lengths)[0]
        return np.asarray(frames / FRAMES_PER_SECOND * 60 / step_s)

    def responses(self, speaker: int) -> Floats:
        """A person's response times, in seconds."""
        return np.array([to_seconds(e.length) for e in self.events("responses.count", speaker)])

    def periods(self, speaker: int, talking: int, along: Floats) -> tuple[int, Floats, Floats]:
        """A person's periods of silence or of speech, as in Cristani et al.'s figure 4.

        Returns their count, the heights over PERIOD_BINS, and the two Gaussians of a mixture that
        is fitted to their log seconds, `along` that axis.
        """
        state, widths = self._periods.state, np.diff(np.log(PERIOD_BINS))
        lengths = self._periods.length[(speaks(state, speaker) == talking) & (state != MISSING)]
        heights = histogram(lengths, PERIOD_BINS) * widths[-1] / widths  # the first bins are wider
        if len(lengths) < _FEWEST_TO_FIT:
            return len(lengths), heights, np.zeros((0, len(along)))
        values, counts = np.unique(np.log(lengths / FRAMES_PER_SECOND), return_counts=True)
        mixture = Mixture.fit(values, counts.astype(float), components=2, log=True)
        return len(lengths), heights, np.exp(mixture.log_joint(along)).T * len(lengths) * widths[-1]

    def transitions(self) -> Floats:
        """Of two people: (target, source, from, to). A state that never came up has only zeros."""
        states, shape = QUANTIZER.sequence(self._periods, 2), (2, 2, *[QUANTIZER.states] * 2)
        heard = (states[:-1, 0] != MISSING) & (states[1:, 0] != MISSING)
        cells = transition_cells(states[:-1][heard], states[1:][heard], QUANTIZER.states)
        counts = np.bincount(cells.ravel(), minlength=math.prod(shape)).reshape(shape)
        return np.asarray(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1))

    @cached_property
    def stretches(self) -> list[tuple[float, float, int]]:
        """What is picked to be corrected: one person's speech, up to a pause or another's.

        Each has its start and end in seconds, and its speaker. They are in order of time.
        """
        spurts = sorted(
            (start, end, speaker)
            for speaker in range(len(self.names))
            for start, end in (spans_of(speaks(self.activity, speaker)) + self.start).tolist()
        )
        joined: list[tuple[int, int, int]] = []
        for start, end, speaker in spurts:
            goes_on = joined and joined[-1][2] == speaker and start - joined[-1][1] < _JOINED_PAUSE
            joined.append((joined.pop()[0] if goes_on else start, end, speaker))
        return [(to_seconds(start), to_seconds(end), speaker) for start, end, speaker in joined]

    def samples(self, speaker: int) -> list[tuple[float, float]]:
        """A few seconds from the middle of each of a person's longest stretches."""
        own = sorted((b - a, (a + b) / 2) for a, b, whose in self.stretches if whose == speaker)
        halves = ((min(length, _SAMPLE_S) / 2, middle) for length, middle in own[::-1][:_SAMPLES])
        return [(middle - half, middle + half) for half, middle in halves]


def histogram(values: Floats | Ints, edges: Floats) -> Ints:
    """The outer bins also hold all that lies beyond them."""
    return np.histogram(values.clip(edges[0], edges[-1]), edges)[0]


def bin_means(at: Floats, values: Floats, counted: Flags, edges: Floats, fewest: int = 1) -> Floats:
    """NaN in a bin with too few values."""
    sums = np.histogram(at[counted], edges, weights=values[counted])[0]
    counts = np.histogram(at[counted], edges)[0]
    return np.asarray(sums / np.where(counts >= fewest, counts, np.nan))

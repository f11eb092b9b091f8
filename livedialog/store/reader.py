"""The one reader of session folders: of every format version, finished or cut off by a crash."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import structs

from livedialog.arrays import Ints
from livedialog.engine.goals import AlertChange
from livedialog.engine.pipeline import derive
from livedialog.engine.summary import Json, Summary
from livedialog.engine.updates import Setup
from livedialog.errors import InputError
from livedialog.findings import SURE, Aspect, Finding, for_speakers
from livedialog.formats.rttm import read_activity
from livedialog.frames import MAX_FRAMES, merge_spans, no_spans, to_frames, to_seconds
from livedialog.models.model_files import load_model
from livedialog.settings import Settings, checked_names, updated
from livedialog.store import layout, rows
from livedialog.store.details import Details
from livedialog.store.layout import ACTIVITY, AUDIO, FORMAT_VERSION, METADATA, SUMMARY
from livedialog.store.rows import ScoreTrack
from livedialog.store.transactions import settle
from livedialog.turns.events import Level, Marker
from livedialog.turns.measures import MEASURES
from livedialog.turns.record import Corrected, Record
from livedialog.turns.timings import Phase, Timings
from livedialog.validation import validated

Parsed = TypeVar("Parsed")
_DAMAGE = (ValueError, TypeError, LookupError, OverflowError, RecursionError, AttributeError)


def is_session_folder(path: Path) -> bool:
    return (path / METADATA).is_file()


class StoredSession(msgspec.Struct, frozen=True, eq=False):
    """What session.json says; the other files are read on request. Times are frames."""

    path: Path
    metadata: Json  # session.json, brought up to date but for its `format_version`
    speakers: tuple[str, ...]
    settings: Json
    start: int
    end: int  # how far the logs are known to be whole
    unknown: tuple[Ints, ...]  # for each speaker
    excluded: Ints
    findings: tuple[Finding, ...]
    phases: tuple[Phase, ...]
    corrections: tuple[Corrected, ...]
    details: Details
    audio_start: int  # the frame at which audio.wav begins

    @property
    def first_start_time(self) -> Any:
        """When the session began that this one replays, or else when this one did."""
        return self.metadata.get("first_start_time", self.metadata.get("start_time"))

    @property
    def date(self) -> datetime | None:
        return datetime.fromisoformat(self.details.date) if self.details.date else None

    @property
    def finished(self) -> bool:
        return (self.path / SUMMARY).is_file()

    @property
    def is_edited(self) -> bool:
        return (self.path / layout.EDITS).is_file()

    @property
    def missing(self) -> Ints:
        """The spans in which anybody is unknown."""
        return merge_spans(np.vstack(self.unknown))

    @property
    def audio(self) -> Path | None:
        """The stored audio, if there is more of it than a header."""
        path = self.path / AUDIO
        return path if path.is_file() and path.stat().st_size > 1000 else None

    def reordered(self, order: Sequence[int]) -> "StoredSession":
        """With its speakers in this order."""
        return structs.replace(
            self,
            speakers=tuple(self.speakers[place] for place in order),
            unknown=tuple(self.unknown[place] for place in order),
            findings=tuple(for_speakers(self.findings, order)),
            corrections=tuple(each.reordered(order) for each in self.corrections),
        )

    def analysis(self) -> Settings:
        """The settings that decided its results."""
        return updated(Settings(self.speakers), self.settings, str(self.path / METADATA))

    def setup(self) -> Setup:
        """Those, with today's built-in models and the folder's copies of the user's own."""
        settings = self.analysis()
        return Setup(settings, tuple(map(load_model, settings.models)))

    def timings(self) -> Timings:
        """Who spoke when, corrections included. What came before the analysed part is excluded."""
        about = self.path.resolve().name, self.speakers
        labels = self._read(ACTIVITY, lambda lines: read_activity("".join(lines), *about))
        labels = replace(
            labels,
            frames=max(self.end, labels.frames),
            unknown=self.unknown,
            excluded=merge_spans(np.vstack((self.excluded, [0, self.start]))),
        )
        labels = Timings.from_activity(labels.name, self.speakers, labels.activity())
        return replace(labels, findings=self.findings, phases=self.phases)

    def record(self) -> Record:
        markers, levels = tuple(self.markers()), self.levels(self.speakers)
        return Record(self.timings(), self.start, markers, levels, self.corrections)

    def summary(self) -> Summary:
        """Its figures by today's definitions, with what its models said at the time."""
        if self.finished and self.metadata["format_version"] == FORMAT_VERSION:
            return self.logged_summary()
        if (record := self.record()).labels.frames <= self.start:
            raise InputError(f"{self.path} ended before anything was heard; give another session")
        if not self.finished:
            return derive(record, self.setup())
        return measured_again(record, self.analysis(), self.logged_summary())

    def logged_summary(self) -> Summary:
        def parsed(lines: Iterable[str]) -> Summary:
            whole = json.loads("".join(lines))
            # In format 2, this model alone had episodes: the stretches of its last class.
            if self.metadata["format_version"] < 3 and "conflict" in whole["classes"]:
                whole["episode_class"] = {"conflict": [*whole["classes"]["conflict"]][-1]}
            return Summary.from_json(whole, self.findings, self.corrections)

        return self._read(SUMMARY, parsed)

    def levels(self, speakers: Sequence[str]) -> list[Level]:
        """The speech levels of these speakers, numbered in this order."""
        return self._read(layout.LEVELS, lambda lines: rows.read_levels(lines, speakers))

    def doubtful(self) -> list[tuple[float, float]]:
        """One microphone's unsure stretches that nobody has corrected, in seconds.

        Those with the most time that may be wrong come first.
        """
        stretches = self.metadata.get("signal", {}).get("stretches", ())
        by_risk = sorted(stretches, key=lambda row: (row[0] - row[1]) * (1 - row[2]))
        seen = [each for each in self.corrections if each.kind in ("assign", "exclude", "relabel")]
        return [
            (start_s, end_s)
            for start_s, end_s, confidence in by_risk
            if confidence < SURE
            and not any(each.start <= to_frames((start_s + end_s) / 2) < each.end for each in seen)
        ]

    def markers(self) -> list[Marker]:
        return self._read(layout.TURNS, rows.read_markers)

    def score_tracks(self) -> list[ScoreTrack]:
        return self._read(layout.SCORES, rows.read_scores)

    def alert_changes(self) -> list[AlertChange]:
        return self._read(layout.ALERTS, rows.read_alerts)

    def table(self, name: str) -> list[list[str]]:
        """One of the CSV logs, with its header; nothing if the folder lacks it."""
        return self._read(name, lambda lines: [*csv.reader(lines)])

    def _read(self, name: str, parse: Callable[[Iterable[str]], Parsed]) -> Parsed:
        """Of a file's lines, but for one that a crash cut short. Damage to it is explained."""
        if not (path := self.path / name).exists() and path.suffix == ".csv":
            return parse(())
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return parse(file if self.finished else (n for n in file if n.endswith("\n")))
        except OSError as error:
            raise InputError(f"{path} cannot be read ({error.strerror})") from None
        except (*_DAMAGE, csv.Error) as error:
            advice = "restore it" + (name != ACTIVITY) * f", or replay {self.path / ACTIVITY}"
            raise InputError(f"{path} is damaged ({_cause(error)}); {advice}") from None


def measured_again(record: Record, settings: Settings, logged: Summary) -> Summary:
    """Measures and goals from the record. No model runs: their results stay as they were logged."""
    plain = tuple(goal for goal in settings.goals if goal.measure in MEASURES)
    summary = derive(record, Setup(replace(settings, goals=plain, alerts=()), ()))
    new, goals = dict(zip(logged.names, summary.names, strict=True)), list(summary.goals)

    def renamed(result: Any) -> Any:
        keys = {"speaker", "toward"} & {*result.__struct_fields__} or {"source", "target"}
        return structs.replace(result, **{k: new.get(getattr(result, k)) for k in keys})

    for place, goal in enumerate(logged.goals):
        if goal.measure not in MEASURES:
            goals.insert(place, renamed(goal))
    kept = {k: tuple(map(renamed, getattr(logged, k))) for k in ("classes", "influence", "alerts")}
    return structs.replace(summary, goals=tuple(goals), **kept)


def read_session(path: Path) -> StoredSession:
    if path.is_file():
        raise InputError(
            f"{path} is a file, not a session folder; make one first with: "
            "livedialog replay FILE --speed max --out FOLDER"
        )
    if not path.exists():
        raise InputError(f"{path} does not exist; check the name and the folder")
    settle(path)
    if not is_session_folder(path):
        raise InputError(f"{path} is not a session folder: it has no {METADATA}")
    try:
        metadata = json.loads((path / METADATA).read_bytes())
        if (version := metadata["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this livedialog reads up to "
                f"{FORMAT_VERSION}; upgrade livedialog"
            )
        return _parsed(path, _migrated(metadata))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path / METADATA} is damaged ({_cause(error)}); restore it, "
            f"or replay {path / ACTIVITY}"
        ) from None


def _cause(error: Exception) -> object:
    return f"no entry {error}" if isinstance(error, KeyError) else error


def _parsed(path: Path, metadata: Json) -> StoredSession:
    settings = dict(metadata["settings"])
    settings["models"] = [
        str(path / layout.model_copy(index)) if model["file"] else model["name"]
        for index, model in enumerate(metadata["models"])
    ]
    speakers = checked_names(tuple(metadata["speakers"]))
    missing, unknown = _spans(metadata["missing"]), [*map(_spans, metadata["unknown"])]
    unknown = unknown if any(map(len, unknown)) else [missing] * len(speakers)  # as in format 2
    return StoredSession(
        path,
        metadata,
        speakers,
        settings,
        *_span(metadata),
        tuple(own for _, own in zip(speakers, unknown, strict=True)),
        _spans(metadata["excluded"]),
        validated(tuple[Finding, ...], metadata["findings"], str(path / METADATA)),
        tuple(Phase(str(phase["name"]), *_span(phase)) for phase in metadata["phases"]),
        msgspec.convert(metadata["corrections"], tuple[Corrected, ...]),
        Details.checked(metadata["date"], metadata["tags"]),
        to_frames(metadata["audio_start_s"]),
    )


def label_entries(labels: Timings, start: int, corrections: Sequence[Corrected]) -> Json:
    """What session.json says of the labels: all but the speech, which activity.rttm holds."""

    def entry(first: int, end: int) -> Json:
        return {"start_s": to_seconds(first), "end_s": to_seconds(end)}

    def spans(*parts: Ints) -> list[Json]:
        joined = merge_spans(np.maximum(np.concatenate(parts), start))
        return [entry(first, end) for first, end in joined.tolist()]

    own = labels.unknown or (no_spans(),) * len(labels.speakers)
    phases = [(name, a, min(b, labels.frames)) for name, a, b in labels.phases if a < labels.frames]
    return entry(start, labels.frames) | {
        "speakers": labels.speakers,
        "missing": spans(labels.missing, *own),
        "unknown": [spans(labels.missing, each) for each in own],
        "excluded": spans(labels.excluded),
        "phases": [{"name": name, **entry(first, end)} for name, first, end in phases],
        "findings": [*map(asdict, labels.findings)],
        "corrections": msgspec.to_builtins(corrections),
    }


def _span(entry: dict[str, float]) -> tuple[int, int]:
    start, end = to_frames(entry["start_s"]), to_frames(entry["end_s"])
    if not 0 <= start <= end <= MAX_FRAMES:
        raise ValueError(f"no session runs from {entry['start_s']} s to {entry['end_s']} s")
    return start, end


def _spans(entries: list[dict[str, float]]) -> Ints:
    return merge_spans(np.array([*map(_span, entries)], np.int64).reshape(-1, 2))


def _migrated(metadata: Json) -> Json:
    """The session.json of an earlier format version, with today's entries."""
    if metadata["format_version"] < 2:
        metadata = metadata | {
            "findings": msgspec.to_builtins(_findings_of_version_1(metadata)),
            "phases": [],
            "date": metadata.get("start_time") if "capture" in metadata else None,
            "tags": {},
            "audio_start_s": 0,
        }
        # It did not list the files to listen to: with audio, they were its sources.
        paths = [source["path"] for source in metadata["sources"] if source.get("path")]
        if paths and metadata["sample_rate"]:
            metadata["sources"][0]["media"] = paths
    if metadata["format_version"] < 3:
        metadata = metadata | {"unknown": [], "excluded": [], "corrections": []}
        if capture := metadata.get("capture"):
            metadata["alignment"] = _alignment_of_microphones(capture)
    return metadata


def _alignment_of_microphones(capture: Json) -> list[Json]:
    """Before version 3, live sessions had words of their own for it, and one for all channels."""
    states = {"verified": "in_step", "misaligned": "misaligned"}
    state = states.get(capture.get("alignment", ""), "unconfirmed")
    channels = [{"state": "reference", "offset_ms": 0, "drift_ppm": 0, "jumps": 0}]
    first, *others = capture.get("microphones") or [{}, capture]
    for each in others:
        moved = {k: (each.get(k) or 0) - (first.get(k) or 0) for k in ("offset_ms", "drift_ppm")}
        is_corrected = moved["offset_ms"] and capture.get("corrections")
        channels.append({"state": "corrected" if is_corrected else state, **moved, "jumps": 0})
    return channels


def _findings_of_version_1(metadata: dict[str, Any]) -> list[Finding]:
    """It kept totals of the faults, and labelled a dead microphone's time as silence."""
    found = []
    if health := metadata.get("health"):
        for speaker, dead_s in enumerate(health["dead_s"]):
            if dead_s:
                text = f"No signal from {{speaker}} for {dead_s:.0f} s, which was taken for silence"
                found.append(Finding("dead_microphone", text, speaker=speaker))
            if (clipped_s := health["clipped_s"][speaker]) >= 3:
                text = f"{{speaker}} clipped for {clipped_s:.0f} s"
                found.append(Finding("clipping", text, "turn the gain down", speaker))
        if health["same_mix"] or health["poor_separation_s"] >= 10:
            found.append(Finding("poor_separation", "The voices were hard to tell apart"))
    capture = metadata.get("capture") or {}
    for fix in capture.get("corrections", ()):
        text = f"Until {fix['time_s']:.0f} s a microphone was {abs(fix['error_ms']):.0f} ms late"
        spans, voids = ((0, to_frames(fix["time_s"])),), (Aspect.GAPS, Aspect.OVERLAP)
        found.append(Finding("realigned", text, spans=spans, voids=voids))
    if capture.get("alignment") == "misaligned":
        text = f"One microphone was {abs(capture['measured_error_ms']):.0f} ms late"
        found.append(Finding("misaligned", text, voids=(Aspect.GAPS, Aspect.OVERLAP)))
    return found

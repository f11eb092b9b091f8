"""Writes a session's folder as the session goes."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from datetime import datetime
from functools import partial
from operator import call
from typing import Any

import msgspec
import numpy as np

from livedialog import __version__
from livedialog.arrays import Flags, Ints, Samples, join_blocks
from livedialog.audio.sound_file import WavRecorder
from livedialog.engine.summary import Json, Summary
from livedialog.engine.updates import Setup, Update
from livedialog.errors import InputError, LivedialogError
from livedialog.findings import Finding
from livedialog.formats.rttm import read_activity, speech_lines
from livedialog.frames import (
    FRAMES_PER_SECOND,
    MAX_FRAMES,
    merge_spans,
    no_spans,
    spans_of,
    to_seconds,
)
from livedialog.inputs.recording import Medium, Source
from livedialog.models.model_files import model_text
from livedialog.session.config import model_file
from livedialog.session.run import Session
from livedialog.session.sinks import Sink, Snapshot, Worker
from livedialog.settings import ANALYSIS_SETTINGS
from livedialog.store import layout as layout
from livedialog.store.changes import locked
from livedialog.store.details import Details
from livedialog.store.layout import Folder, GrowingFile, advice_on, json_text, replace_file
from livedialog.store.rows import HEADERS, RowWriter
from livedialog.turns.activity import EXCLUDED, Activity, speaks, unknown
from livedialog.turns.record import Corrected
from livedialog.turns.timings import Timings

_FLUSH_EVERY_S = 0.45  # two unwatched reads of the microphones
_FLUSH_FRAMES = 100_000


class SessionLog(Sink):
    """Gathers updates, and writes them from its own thread so that a slow disk holds nothing up."""

    essential = True

    def __init__(
        self, folder: Folder, session: Session, store_audio: bool = False, about: Json | None = None
    ) -> None:
        setup, source = session.setup, session.source
        self.path, self.stores_audio = folder.path, store_audio
        self._folder, self._setup, self._source = folder, setup, source
        self._controls = session.controls
        self._name = source.name or folder.path.resolve().name
        self._durable = source.medium is Medium.MICROPHONES  # laptops die; a file can be replayed
        self._rows = RowWriter(setup)
        session.folder = folder.path
        self._metadata = Metadata(self._name, setup, source, store_audio, about or {})
        self._updates: list[Update] = []
        self._audio: list[Samples] = []
        self._samples = self._pieces = 0
        self._flushed_at = time.monotonic()
        self._failures: dict[str, OSError] = {}
        self._writer: Worker[Callable[[], None]] = Worker(call, session, lossless=True)
        self._held = ExitStack()
        self._files: dict[str, GrowingFile] = {}
        self._recorder: WavRecorder | None = None
        self._audio_loss: OSError | None = None
        try:
            self._create(session.snapshot())
        except FileExistsError:
            raise  # another session took the folder first, and the files are its own
        except OSError:
            self._discard()
            raise

    def push(self, update: Update, snapshot: Snapshot) -> None:
        if self.stores_audio and snapshot.samples is not None:
            self._keep(snapshot.samples)
        self._updates.append(update)
        if (
            time.monotonic() - self._flushed_at >= _FLUSH_EVERY_S
            or update.end - self._metadata.end >= (1000 if self.stores_audio else _FLUSH_FRAMES)
            or update.markers
        ):
            self.flush(snapshot)

    def flush(self, snapshot: Snapshot) -> None:
        self._flushed_at = time.monotonic()
        if not self._updates:
            return
        write = self._gathered(snapshot)
        self._writer.put(partial(write, self._metadata.entries(snapshot)))

    def _gathered(self, snapshot: Snapshot) -> Callable[[Json | None], None]:
        """A function that writes the updates so far, and then the metadata that it is given."""
        updates, audio, self._updates, self._audio = self._updates, self._audio, [], []
        start, activity = (
            self._metadata.end,
            np.concatenate([update.activity for update in updates]),
        )
        spurts = [spans_of(speaks(activity, n)) + start for n in range(len(self._setup.names))]
        texts = {layout.ACTIVITY: speech_lines(self._name, self._setup.names, spurts)}
        texts |= self._rows.of(updates)
        # A loss is on disk before any later speech is, or a crash would make it silence.
        before = self._metadata.entries(snapshot) if self._metadata.note_losses(activity) else None
        self._metadata.end += len(activity)
        self._pieces += 1
        return partial(self._write, before, audio, texts)

    def findings(self) -> list[Finding]:
        for name, error in list(self._failures.items()):
            text = f"Cannot write {name} ({error.strerror})"
            return [Finding("disk", text, f"{advice_on(error)}; monitoring goes on", ongoing=True)]
        return [Finding("disk", "The disk is not keeping up", ongoing=True)] * (
            self._writer.behind > 4
        )

    def finish(self, summary: Summary, snapshot: Snapshot) -> None:
        """Raises LivedialogError if a part of the folder could not be written."""
        try:
            self._writer.close()
            if self._updates:
                self._gathered(snapshot)(None)
        finally:
            self._stop_writing()
        if not self._failures.keys() & self._files.keys():
            # Both are tidying: a file that another program holds is whole as it stands.
            with suppress(OSError):
                self._join_pieces()
                self._mark_for_excel()
            self._replace(layout.SUMMARY, summary.as_json())
            self._replace(
                layout.METADATA, self._metadata.entries(snapshot, self._controls.stop or "complete")
            )
        elif layout.ACTIVITY not in self._failures:
            self._replace(layout.METADATA, self._metadata.entries(snapshot))
        self._held.close()
        if self._audio_loss:
            self._failures[layout.AUDIO] = self._audio_loss
        if not all((self.path / name).exists() for name in self._files):
            raise LivedialogError(f"{self.path} was moved or deleted, wholly or in part, as it ran")
        for name, error in self._failures.items():
            raise LivedialogError(
                f"{self.path / name} is incomplete ({error.strerror}); {advice_on(error)}. "
                "What was written is whole, and the folder can be replayed"
            )

    def fail(self, error: BaseException, snapshot: Snapshot) -> None:
        """Bad input leaves no folder, but whatever cannot be had again is kept."""
        if isinstance(error, InputError) and (
            self._source.medium is Medium.FILE or not snapshot.now
        ):
            self._discard()
            return
        self.flush(snapshot)
        self._stop_writing()
        if layout.ACTIVITY not in self._failures:
            self._replace(layout.METADATA, self._metadata.entries(snapshot, f"error: {error!r}"))
        self._held.close()

    def _keep(self, samples: Samples) -> None:
        """Only the part that is analysed is stored."""
        scope, rate, first = self._setup.scope, self._source.rate or 0, self._samples
        self._samples += len(samples)
        start, end = (
            max(-(-frame * rate // FRAMES_PER_SECOND) - first, 0)
            for frame in (scope.start, scope.end or MAX_FRAMES)
        )
        if len(part := samples[start:end]):
            self._audio.append(part.copy())  # a caller may use its buffer again

    def _discard(self) -> None:
        self._stop_writing()
        for file in layout.session_files(self.path):
            file.unlink()
        self._held.close()
        self._folder.remove_if_made()

    def _create(self, snapshot: Snapshot) -> None:
        for name, header in {layout.ACTIVITY: "", **HEADERS}.items():
            self._files[name] = GrowingFile(self.path / name)
            self._files[name].append(header)
        if self._source.medium is not Medium.FILE:
            self._held.enter_context(locked(self.path))
        for model, copy in zip(self._setup.models, self._metadata.model_copies, strict=True):
            if copy:
                replace_file(self.path / copy, model_text(model))
        replace_file(self.path / layout.METADATA, json_text(self._metadata.entries(snapshot)))
        if self.stores_audio and self._source.rate:
            self._recorder = WavRecorder(
                self.path / layout.AUDIO, self._source.rate, self._source.channels
            )

    def _write(
        self,
        before: dict[str, Any] | None,
        audio: list[Samples],
        texts: dict[str, str],
        after: dict[str, Any] | None,
    ) -> None:
        if before and layout.ACTIVITY not in self._failures:
            self._replace(layout.METADATA, before)
        if self._recorder and audio:
            self._attempt(layout.AUDIO, partial(self._store, self._recorder, audio))
        for name, text in texts.items():
            self._attempt(name, partial(self._files[name].append, text, self._durable))
        if after and layout.ACTIVITY not in self._failures:
            self._replace(layout.METADATA, after)

    def _store(self, recorder: WavRecorder, blocks: list[Samples]) -> None:
        try:
            recorder.write(join_blocks(blocks))
        except OSError as error:
            self._audio_loss, self._metadata.audio_has_holes = error, True
            raise
        if self._durable:
            recorder.sync()

    def _replace(self, name: str, value: Mapping[str, Any]) -> None:
        self._attempt(
            name, partial(replace_file, self.path / name, json_text(value), self._durable)
        )

    def _attempt(self, name: str, write: Callable[[], None]) -> None:
        try:
            write()
            self._failures.pop(name, None)
        except OSError as error:
            self._failures[name] = error

    def _stop_writing(self) -> None:
        self._writer.close()
        for file in self._files.values():
            file.close()
        if self._recorder:
            self._recorder.close()

    def _join_pieces(self) -> None:
        path = self.path / layout.ACTIVITY
        if self._pieces < 2 or not path.stat().st_size:
            return
        names = self._setup.names
        spurts = read_activity(path.read_text("utf-8"), self._name, names).spurts
        replace_file(path, speech_lines(self._name, names, spurts), self._durable)

    def _mark_for_excel(self) -> None:
        for name in HEADERS:
            if not self._files[name].is_ascii:
                replace_file(self.path / name, (self.path / name).read_text("utf-8"), self._durable)


class Metadata:
    """`about` has further entries. `model_copies` has a file name for each model of the user's."""

    def __init__(
        self, name: str, setup: Setup, source: Source, store_audio: bool, about: Json
    ) -> None:
        self.end, self._setup = setup.scope.start, setup
        self._unknown, self._excluded = [no_spans()] * len(setup.names), no_spans()
        self.audio_has_holes = False
        self.model_copies = [
            layout.model_copy(index) if model_file(model) else None
            for index, model in enumerate(setup.settings.models)
        ]
        settings = asdict(setup.settings)
        self._fixed = {
            "format_version": layout.FORMAT_VERSION,
            "program_version": __version__,
            "start_time": datetime.now().astimezone().isoformat(timespec="seconds"),
            "recording": name,
            "speakers": setup.names,
            "roles": setup.settings.roles,
            "holds_lock": source.medium is not Medium.FILE,
            "sample_rate": source.rate,
            "audio_stored": store_audio,
            "audio_start_s": to_seconds(setup.scope.start),
            **asdict(Details()),
            "sources": source.parts,
            **about,
            "settings": {key: settings[key] for key in ANALYSIS_SETTINGS},
            "models": [
                {"name": m.name, "classes": m.classes, "per_person": m.per_person, "file": copy}
                for m, copy in zip(setup.models, self.model_copies, strict=True)
            ],
            "start_s": to_seconds(setup.scope.start),
        }

    def note_losses(self, activity: Activity) -> bool:
        """Of the activity that follows `end`; returns whether it has any."""
        if not (activity < 0).any():
            return False

        def more(spans: Ints, flags: Flags) -> Ints:
            return merge_spans(np.concatenate((spans, spans_of(flags) + self.end)))

        excluded = activity == EXCLUDED
        self._excluded = more(self._excluded, excluded)
        self._unknown = [
            more(spans, unknown(activity, speaker) & ~excluded)
            for speaker, spans in enumerate(self._unknown)
        ]
        return True

    def entries(self, snapshot: Snapshot, ended: str = "unfinished") -> Json:
        labels = Timings(
            "",
            self._setup.names,
            (),
            self.end,
            findings=tuple(snapshot.findings),
            phases=tuple(snapshot.phases()),
            unknown=tuple(self._unknown),
            excluded=self._excluded,
        )
        return {
            **self._fixed,
            **snapshot.details(),
            **label_entries(labels, self._setup.scope.start, self._setup.corrections),
            "cropped": snapshot.cropped,
            "audio_has_holes": self.audio_has_holes,
            "ended": ended,
        }


def label_entries(labels: Timings, start: int, corrections: Sequence[Corrected]) -> Json:
    """What session.json says of the labels: all but the speech, which activity.rttm holds."""

    def spans(*parts: Ints) -> list[Json]:
        joined = merge_spans(np.maximum(np.vstack(parts), start)).tolist()
        return [{"start_s": to_seconds(first), "end_s": to_seconds(end)} for first, end in joined]

    own = labels.unknown or (no_spans(),) * len(labels.speakers)
    return {
        "speakers": labels.speakers,
        "end_s": to_seconds(labels.frames),
        "missing": spans(labels.missing, *own),
        "unknown": [spans(labels.missing, each) for each in own],
        "excluded": spans(labels.excluded),
        "phases": [
            {"name": name, "start_s": to_seconds(a), "end_s": to_seconds(min(b, labels.frames))}
            for name, a, b in labels.phases
            if a < labels.frames
        ],
        "findings": [asdict(finding) for finding in labels.findings],
        "corrections": msgspec.to_builtins(corrections),
    }

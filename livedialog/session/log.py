"""Writes a session's folder as the session goes."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, replace
from datetime import datetime

import numpy as np

from livedialog import __version__
from livedialog.arrays import Samples, join_blocks
from livedialog.audio.sound_file import WavRecorder
from livedialog.engine.summary import Json, Summary
from livedialog.engine.updates import Update
from livedialog.errors import InputError, LivedialogError
from livedialog.findings import Finding
from livedialog.formats.rttm import read_activity, speech_lines
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES, spans_of, to_seconds
from livedialog.inputs.recording import Medium
from livedialog.models.model_files import model_text
from livedialog.session.config import model_file
from livedialog.session.run import Session
from livedialog.session.sinks import Sink, Snapshot, Worker
from livedialog.settings import ANALYSIS_SETTINGS
from livedialog.store import layout
from livedialog.store.layout import ACTIVITY, AUDIO, METADATA, Folder, GrowingFile, advice_on
from livedialog.store.reader import label_entries
from livedialog.store.rows import HEADERS, RowWriter
from livedialog.store.transactions import locked
from livedialog.turns.activity import speaks
from livedialog.turns.timings import Timings

_FLUSH_EVERY_S = 0.45  # two unwatched reads of the microphones
_MOST_FRAMES, _MOST_FRAMES_OF_AUDIO = 100_000, 1000  # between two flushes


class SessionLog(Sink):
    """Gathers updates, and writes them from its own thread so that a slow disk holds nothing up.

    `about` has further entries for session.json.
    """

    essential = True

    def __init__(
        self, folder: Folder, session: Session, store_audio: bool = False, about: Json | None = None
    ) -> None:
        setup, source = session.setup, session.source
        self.path = session.folder = folder.path
        self.stores_audio, self._folder, self._session = store_audio, folder, session
        self._durable = source.medium is Medium.MICROPHONES  # laptops die; a file can be replayed
        name = source.name or folder.path.resolve().name
        self._losses = Timings(name, setup.names, (), setup.scope.start)  # as far as is flushed
        self._entries = _opening_entries(name, session, store_audio) | (about or {})
        self._rows, self._flushed_at = RowWriter(setup), time.monotonic()
        self._updates: list[Update] = []
        self._audio: list[Samples] = []
        self._samples = self._flushes = 0
        self._failures: dict[str, OSError] = {}
        self._holes: dict[str, OSError] = {}  # the failures that no later write makes good
        self._writer = Worker(session, lossless=True)
        self._open, self._lock = ExitStack(), ExitStack()
        self._files: dict[str, GrowingFile] = {}
        try:
            self._create()
        except FileExistsError:
            raise  # another session took the folder first, and the files are its own
        except OSError:
            self._discard()
            raise

    def push(self, update: Update, snapshot: Snapshot) -> None:
        if self.stores_audio and snapshot.samples is not None:
            self._keep(snapshot.samples)
        self._updates.append(update)
        most = _MOST_FRAMES_OF_AUDIO if self.stores_audio else _MOST_FRAMES
        is_due = time.monotonic() - self._flushed_at >= _FLUSH_EVERY_S
        if is_due or update.markers or update.end - self._losses.frames >= most:
            self.flush(snapshot)

    def flush(self, snapshot: Snapshot) -> None:
        self._flushed_at = time.monotonic()
        if self._updates:
            self._writer.do(self._write, *self._gathered(snapshot), self._metadata(snapshot))

    def findings(self) -> list[Finding]:
        for name, error in list(self._failures.items()):
            text = f"Cannot write {name} ({error.strerror})"
            return [Finding("disk", text, f"{advice_on(error)}; monitoring goes on", ongoing=True)]
        is_behind = self._writer.jobs.qsize() > 4
        return [Finding("disk", "The disk is not keeping up", ongoing=True)] if is_behind else []

    def finish(self, summary: Summary, snapshot: Snapshot) -> None:
        """Raises LivedialogError if a part of the folder could not be written."""
        with self._lock:
            self._write_the_rest(snapshot)
            ended = "unfinished"
            if not self._failures.keys() & self._files.keys():
                with suppress(OSError):  # a file that another program holds is whole as it stands
                    self._tidy()
                self._replace(layout.SUMMARY, summary.as_json())
                ended = self._session.controls.stop or "complete"
            self._replace(METADATA, self._metadata(snapshot, ended))
        if not all(file.path.exists() for file in self._files.values()):
            raise LivedialogError(f"{self.path} was moved or deleted, wholly or in part, as it ran")
        for name, error in (self._failures | self._holes).items():
            raise LivedialogError(
                f"{self.path / name} is incomplete ({error.strerror}); {advice_on(error)}. "
                "What was written is whole, and the folder can be replayed"
            )

    def fail(self, error: BaseException, snapshot: Snapshot) -> None:
        """Bad input leaves no folder, but whatever cannot be had again is kept."""
        can_be_had_again = self._session.source.medium is Medium.FILE or not snapshot.now
        if isinstance(error, InputError) and can_be_had_again:
            return self._discard()
        with self._lock:
            self._write_the_rest(snapshot)
            return self._replace(METADATA, self._metadata(snapshot, f"error: {error!r}"))

    def _create(self) -> None:
        setup, source = self._session.setup, self._session.source
        for name, header in {ACTIVITY: "", **HEADERS}.items():
            self._files[name] = self._open.enter_context(closing(GrowingFile(self.path / name)))
            self._files[name].append(header)
        for model, entry in zip(setup.models, self._entries["models"], strict=True):
            if entry["file"]:
                layout.replace_file(self.path / entry["file"], model_text(model))
        if source.medium is not Medium.FILE:  # of a file, there is nothing to lose before a flush
            self._lock.enter_context(locked(self.path))
            text = layout.json_text(self._metadata(self._session.snapshot()))
            layout.replace_file(self.path / METADATA, text)
        if self.stores_audio and source.rate:
            recorder = WavRecorder(self.path / AUDIO, source.rate, source.channels)
            self._recorder = self._open.enter_context(closing(recorder))

    def _discard(self) -> None:
        with self._lock:
            with self._open:
                self._writer.close()
            for file in layout.session_files(self.path):
                file.unlink()
        self._folder.remove_if_made()

    def _keep(self, samples: Samples) -> None:
        """Only the part that is analysed is stored."""
        scope, rate, first = self._session.setup.scope, self._session.source.rate, self._samples
        self._samples += len(samples)
        start, end = (
            max(-(-frame * (rate or 0) // FRAMES_PER_SECOND) - first, 0)
            for frame in (scope.start, scope.end or MAX_FRAMES)
        )
        if len(part := samples[start:end]):
            self._audio.append(part.copy())  # a caller may use its buffer again

    def _gathered(self, snapshot: Snapshot) -> tuple[Json | None, list[Samples], dict[str, str]]:
        """What there is to write: metadata that cannot wait, audio, and each file's new text."""
        updates, audio, self._updates, self._audio = self._updates, self._audio, [], []
        activity, losses = np.concatenate([update.activity for update in updates]), self._losses
        start, before, self._flushes = losses.frames, None, self._flushes + 1
        # A loss is on disk before any later speech is, or a crash would make it silence.
        if activity.min(initial=0) < 0:
            self._losses = losses.with_losses(activity, start)
            before = self._metadata(snapshot)
        self._losses = replace(self._losses, frames=start + len(activity))
        spurts = [spans_of(speaks(activity, n)) + start for n in range(len(losses.speakers))]
        speech = speech_lines(losses.name, losses.speakers, spurts)
        return before, audio, {ACTIVITY: speech} | self._rows.of(updates)

    def _metadata(self, snapshot: Snapshot, ended: str = "unfinished") -> Json:
        engine, setup = snapshot.engine, self._session.setup
        labels = replace(self._losses, findings=(*engine.findings,), phases=engine.phases.spans())
        state = {"cropped": engine.done, "audio_has_holes": bool(self._holes), "ended": ended}
        of_labels = label_entries(labels, setup.scope.start, setup.corrections)
        return self._entries | snapshot.labeller.details() | of_labels | state

    def _write(
        self, before: Json | None, audio: list[Samples], texts: dict[str, str], after: Json | None
    ) -> None:
        self._replace(METADATA, before)
        if audio:
            with self._attempt(AUDIO):
                self._recorder.write(join_blocks(audio))
                if self._durable:
                    self._recorder.sync()
        for name, text in texts.items():
            with self._attempt(name):
                self._files[name].append(text, self._durable)
        self._replace(METADATA, after)

    def _write_the_rest(self, snapshot: Snapshot) -> None:
        with self._open:
            self._writer.close()
            if self._updates:
                self._write(*self._gathered(snapshot), None)

    def _replace(self, name: str, entries: Json | None) -> None:
        """No file may speak of more time than the labels on disk cover."""
        if entries and ACTIVITY not in self._failures:
            with self._attempt(name):
                layout.replace_file(self.path / name, layout.json_text(entries), self._durable)

    @contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        try:
            yield
            self._failures.pop(name, None)
        except OSError as error:
            self._failures[name] = error
            if name == AUDIO:
                self._holes[name] = error

    def _tidy(self) -> None:
        """Join the talkspurts that a flush cut in two, and mark for Excel what is not ASCII."""
        name, speakers = self._losses.name, self._losses.speakers
        if self._flushes > 1 and (text := (self.path / ACTIVITY).read_text("utf-8")):
            text = speech_lines(name, speakers, read_activity(text, name, speakers).spurts)
            layout.replace_file(self.path / ACTIVITY, text, self._durable)
        for table in HEADERS:
            if not (file := self._files[table]).is_ascii:
                layout.replace_file(file.path, file.path.read_text("utf-8"), self._durable)


def _opening_entries(name: str, session: Session, store_audio: bool) -> Json:
    """Those of session.json that do not change as the session goes."""
    setup, source, settings = session.setup, session.source, session.setup.settings
    copies = [model_file(m) and layout.model_copy(n) for n, m in enumerate(settings.models)]
    return {
        "format_version": layout.FORMAT_VERSION,
        "program_version": __version__,
        "start_time": datetime.now().astimezone().isoformat(timespec="seconds"),
        "recording": name,
        "roles": settings.roles,
        "holds_lock": source.medium is not Medium.FILE,
        "sample_rate": source.rate,
        "audio_stored": store_audio,
        "audio_start_s": to_seconds(setup.scope.start),
        "date": None,
        "tags": {},
        "sources": source.parts,
        "settings": {k: value for k, value in asdict(settings).items() if k in ANALYSIS_SETTINGS},
        "models": [
            {"name": m.name, "classes": m.classes, "per_person": m.per_person, "file": copy}
            for m, copy in zip(setup.models, copies, strict=True)
        ],
    }

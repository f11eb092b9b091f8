"""Writes a session's folder as the session goes."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from datetime import datetime
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from livedialog import __version__
from livedialog.arrays import Ints, Samples
from livedialog.audio.files.recorder import WavRecorder
from livedialog.engine.pipeline import Block, Pipeline, Update
from livedialog.errors import LivedialogError
from livedialog.formats.rttm import rttm_lines
from livedialog.frames import FRAMES_PER_SECOND, merge_spans, no_spans, spans_of, to_seconds
from livedialog.models.files import model_text
from livedialog.session.config import model_file
from livedialog.session.folder import layout as layout
from livedialog.session.folder.layout import Folder, GrowingFile, json_text, replace_file
from livedialog.session.folder.rows import HEADERS, Rows
from livedialog.settings import ANALYSIS_SETTINGS
from livedialog.turns.activity import MISSING, speaks

FILES = (layout.SUMMARY, layout.ACTIVITY, layout.AUDIO, *HEADERS, layout.RECORD)
_FLUSH_EVERY_S = 0.45  # two unwatched reads of the microphones
_FLUSH_FRAMES = 100_000


class Urgency(IntEnum):
    """How many writes may wait for the disk before the input has to."""

    FILE = 2
    PIPE = 200
    MICROPHONES = 7200  # an hour's worth


def remove_session_files(path: Path) -> None:
    """Delete what a session wrote, and nothing that a user put beside it."""
    for file in (*path.glob("model-[0-9]*.json"), *(path / name for name in FILES)):
        file.unlink(missing_ok=True)


class SessionLog:
    """Gathers updates, and writes them from its own thread so that a slow disk holds nothing up."""

    def __init__(
        self,
        folder: Folder,
        pipeline: Pipeline,
        name: str,
        details: Callable[[], Mapping[str, Any]],
        record: bool = False,
        urgency: Urgency = Urgency.FILE,
    ) -> None:
        self.path = folder.path
        self.records = record
        self._folder, self._pipeline, self._name = folder, pipeline, name
        self._details, self._backlog = details, urgency
        self._durable = urgency is Urgency.MICROPHONES  # laptops die; a file can be replayed
        self._started = datetime.now().astimezone().isoformat(timespec="seconds")
        self._rows = Rows(pipeline)
        self._copies = [
            layout.model_copy(index) if model_file(source) else None
            for index, source in enumerate(pipeline.settings.models)
        ]
        self._updates: list[Update] = []
        self._audio: list[Samples] = []
        self._missing = no_spans()
        self._end = pipeline.scope.start
        self._flushed_at = time.monotonic()
        self._failures: dict[str, OSError] = {}
        self._writer = ThreadPoolExecutor(1, "log")
        self._writes: deque[Future[None]] = deque()
        self._files: dict[str, GrowingFile] = {}
        self._recorder: WavRecorder | None = None
        self._audio_loss: OSError | None = None
        try:
            self._create()
        except FileExistsError:
            raise  # another session took the folder first, and the files are its own
        except OSError:
            self.discard()
            raise

    def add(self, block: Block, update: Update) -> None:
        if self.records and len(block):
            self._audio.append(cast(Samples, block))
        self._updates.append(update)
        if (
            time.monotonic() - self._flushed_at >= _FLUSH_EVERY_S
            or update.end - self._end >= (1000 if self.records else _FLUSH_FRAMES)
            or update.markers
        ):
            self.flush()

    def flush(self) -> None:
        self._flushed_at = time.monotonic()
        updates, audio, self._updates, self._audio = self._updates, self._audio, [], []
        if not updates:
            return
        start, activity = self._end, np.concatenate([update.activity for update in updates])
        spurts = [spans_of(speaks(activity, speaker)) + start for speaker in (0, 1)]
        texts = {layout.ACTIVITY: self._speech_lines(spurts)}
        rows = [self._rows.of(update) for update in updates]
        texts |= {name: "".join(row[name] for row in rows) for name in HEADERS}
        # A loss is on record before any later speech is, or a crash would make it silence.
        before = None
        if len(lost := spans_of(activity == MISSING)):
            self._missing = merge_spans(np.concatenate((self._missing, lost + start)))
            before = self._record()
        self._end += len(activity)
        self._writes.append(self._writer.submit(self._write, before, audio, texts, self._record()))
        while self._writes and (self._writes[0].done() or len(self._writes) > self._backlog):
            self._writes.popleft().result()

    def warnings(self) -> list[str]:
        for name, error in list(self._failures.items()):
            return [f"Cannot write {name}: {error.strerror}. Free some space; monitoring goes on"]
        return ["The disk is not keeping up"] if len(self._writes) > 4 else []

    def close(self, last: Update, ended: str, summary: Mapping[str, Any]) -> None:
        """Finish the folder. Raises LivedialogError if a part of it could not be written."""
        self._updates.append(last)
        self.flush()
        self._stop_writing()
        for write in self._writes:
            write.result()
        if not self._failures.keys() & self._files.keys():
            self._attempt(layout.ACTIVITY, self._join_pieces)
            self._replace(layout.SUMMARY, summary)
            self._replace(layout.RECORD, self._record(ended))
        if self._audio_loss:
            self._failures[layout.AUDIO] = self._audio_loss
        for name, error in self._failures.items():
            raise LivedialogError(
                f"{self.path / name} is incomplete ({error.strerror}). What was written is whole, "
                "and the folder can be replayed"
            )

    def abandon(self, ended: str) -> None:
        """Keep what there is, after a failure; replaying the folder gives its summary."""
        self.flush()
        self._stop_writing()
        if layout.ACTIVITY not in self._failures:
            self._replace(layout.RECORD, self._record(ended))

    def discard(self) -> None:
        self._stop_writing()
        remove_session_files(self.path)
        self._folder.remove_if_made()

    def _create(self) -> None:
        for name, header in {layout.ACTIVITY: "", **HEADERS}.items():
            self._files[name] = GrowingFile(self.path / name)
            self._files[name].append(header)
        for model, copy in zip(self._pipeline.models, self._copies, strict=True):
            if copy:
                replace_file(self.path / copy, model_text(model))
        replace_file(self.path / layout.RECORD, json_text(self._record()))
        if self.records and self._pipeline.rate:
            self._recorder = WavRecorder(self.path / layout.AUDIO, self._pipeline.rate, 2)

    def _record(self, ended: str = "unfinished") -> dict[str, Any]:
        pipeline = self._pipeline
        settings = asdict(pipeline.settings)
        return {
            "format_version": layout.FORMAT_VERSION,
            "program_version": __version__,
            "start_time": self._started,
            "recording": self._name,
            "speakers": pipeline.names,
            "sample_rate": pipeline.rate,
            "audio_stored": self.records,
            "audio_has_holes": self._audio_loss is not None,
            **self._details(),
            "settings": {name: settings[name] for name in ANALYSIS_SETTINGS},
            "models": [
                {
                    "name": model.name,
                    "classes": model.classes,
                    "per_person": model.per_person,
                    "file": copy,
                }
                for model, copy in zip(pipeline.models, self._copies, strict=True)
            ],
            "start_s": to_seconds(pipeline.scope.start),
            "end_s": to_seconds(self._end),
            "cropped": pipeline.done,
            "missing": [
                {"start_s": to_seconds(start), "end_s": to_seconds(end)}
                for start, end in self._missing.tolist()
            ],
            "health": asdict(pipeline.detector.health()) if pipeline.detector else None,
            "ended": ended,
        }

    def _write(
        self,
        before: dict[str, Any] | None,
        audio: list[Samples],
        texts: dict[str, str],
        after: dict[str, Any],
    ) -> None:
        if before and layout.ACTIVITY not in self._failures:
            self._replace(layout.RECORD, before)
        if self._recorder and audio:
            self._attempt(layout.AUDIO, partial(self._store, self._recorder, audio))
        for name, text in texts.items():
            self._attempt(name, partial(self._files[name].append, text, self._durable))
        if layout.ACTIVITY not in self._failures:
            self._replace(layout.RECORD, after)

    def _store(self, recorder: WavRecorder, blocks: list[Samples]) -> None:
        try:
            recorder.write(cast(Samples, np.concatenate(blocks)))
        except OSError as error:
            self._audio_loss = error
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
        self._writer.shutdown()
        for file in self._files.values():
            file.close()
        if self._recorder:
            self._recorder.close()

    def _join_pieces(self) -> None:
        path = self.path / layout.ACTIVITY
        if not path.stat().st_size:
            return
        # These are our own lines, so three columns of numbers are all there is to read.
        pieces = np.loadtxt(path, comments=None, usecols=(2, 3, 4), ndmin=2, encoding="utf-8")
        spans = np.rint(pieces[:, 1:].cumsum(axis=1) * FRAMES_PER_SECOND).astype(np.int64)
        spurts = [merge_spans(spans[pieces[:, 0] == channel]) for channel in (1, 2)]
        lines = self._speech_lines(spurts).splitlines(keepends=True)
        order = np.concatenate(spurts)[:, 0].argsort(kind="stable")
        replace_file(path, "".join([lines[index] for index in order]), self._durable)

    def _speech_lines(self, spurts: list[Ints]) -> str:
        people = enumerate(zip(self._pipeline.names, spurts, strict=True), 1)
        return "".join(rttm_lines(self._name, name, n, spans) for n, (name, spans) in people)

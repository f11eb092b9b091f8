"""Starts a session, live or on a recording. All checks come before its folder is made."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from msgspec import Struct, field

from livedialog.audio.source import crop
from livedialog.engine.summary import Json
from livedialog.engine.updates import Setup
from livedialog.errors import InputError
from livedialog.frames import MAX_FRAMES, to_seconds
from livedialog.inputs.recording import Medium, Recording, Selection, Source, arranged
from livedialog.session.config import named
from livedialog.session.controls import Controls
from livedialog.session.feeds import Feed, RecordingFeed
from livedialog.session.labellers import (
    AudibleTimingLabeller,
    AudioLabeller,
    Labeller,
    ParallelAudioLabeller,
    TimingLabeller,
)
from livedialog.session.log import SessionLog
from livedialog.session.run import Session
from livedialog.session.sinks import Progress
from livedialog.session.whole_recording import diarized_if_mixed
from livedialog.settings import Settings
from livedialog.store.details import Details
from livedialog.store.layout import Folder
from livedialog.turns.timings import Phase
from livedialog.vad.detector import Detector, SpeechDetector

if TYPE_CHECKING:
    from livedialog.session.one_microphone import Guide

# How often live audio is analysed, in seconds, by who waits for it. Seldom costs less,
# but what a crash loses is the time since the last analysis.
FOR_LIGHTS, FOR_EVENTS, FOR_FOLDER = 0.0, 0.25, 0.5
_LONGEST_BLOCK_S = 60


class Storage(Struct, frozen=True):
    """Where a session is kept, and what its folder holds besides the results."""

    make_folder: Callable[[], Folder]
    audio: bool = False
    details: Details = field(default_factory=Details)
    entries: Json = field(default_factory=dict)  # further ones for session.json

    def attach(self, session: Session, known: Details, **entries: object) -> None:
        about = {**asdict(self.details.over(known)), **entries, **self.entries}
        session.attach(SessionLog(self.make_folder(), session, self.audio, about))


@contextmanager
def monitoring(
    setup: Setup,
    storage: Storage | None = None,
    duration_s: float | None = None,
    period_s: float = FOR_EVENTS,
    guide: "Guide | None" = None,
) -> Iterator[Session]:
    """A session on the microphones of the settings, which are open until the block ends.

    There is a speaker for each microphone. With only one, a `guide` first leads the enrolment.
    """
    from livedialog.audio.capture.microphones import Microphones
    from livedialog.session.one_microphone import DetectorOrDiarizer, enrol

    settings, rate = setup.settings, setup.settings.sample_rate
    microphones = Microphones(settings.microphones, rate, settings.mic_offset_ms, period_s)
    channels = len(microphones.sources)
    people = len(settings.names) or max(settings.people, 2)
    is_shared = len(settings.microphones) == 1 and people > channels
    settings = named(settings, people if is_shared else channels)
    detector = stream_detector(
        rate, 1 if is_shared else channels, settings, (), microphones.far_ends
    )
    if is_shared and guide:
        with microphones:  # opened anew below, so that the clock starts after the enrolment
            detector = enrol(microphones.audio, settings, guide)
    elif isinstance(detector, Detector) and len(settings.microphones) == 1:
        detector = DetectorOrDiarizer(detector, rate, settings)
    parts, clock = microphones.sources, microphones.now_s
    source = Source("", Medium.MICROPHONES, parts, rate, channels, clock=clock)
    with microphones:
        audio, samples = microphones.audio, round((duration_s or to_seconds(MAX_FRAMES)) * rate)
        blocks = crop(audio.blocks(_LONGEST_BLOCK_S * rate), 0, samples)
        feed = Feed(source, audio.findings, audio.details, blocks, microphones.stop)
        labeller = AudioLabeller(feed, detector, len(settings.names))
        session = Session(labeller, replace(setup, settings=settings))
        if storage:
            storage.attach(session, Details.now())
        yield session


def stream_detector(
    rate: int,
    channels: int,
    settings: Settings,
    gated: Sequence[int] = (),
    far_ends: Sequence[int] = (),
) -> SpeechDetector:
    """See `Detector` on `gated` and `far_ends`."""
    if channels == 1:
        from livedialog.session.one_microphone import new_diarizer

        return new_diarizer(rate, settings)
    return Detector(rate, channels, settings.min_pause, gated, far_ends)


@contextmanager
def replaying(
    recording: Recording,
    selection: Selection,
    setup: Setup,
    storage: Storage | None = None,
    speed: float = math.inf,
    watched: bool = False,
    voices: Mapping[str, float] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Iterator[Session]:
    """A session on a recording. Without phases in `setup`, it has the recording's own.

    `progress` is told what part of the audio has been heard, from 0 to 1. If it raises while one
    microphone's voices are told apart, which comes first, there is no session and no folder.
    """
    stores_audio = storage is not None and storage.audio
    if stores_audio and not (recording.rate or recording.audio):
        raise InputError(f"--record stores audio, and {recording.name} has only timings")
    settings, scope, controls = setup.settings, recording.scope(selection), Controls(speed)
    recording = arranged(recording, setup.names[: len(recording.speakers)], settings.roles)
    recording = diarized_if_mixed(recording, settings, scope, voices, progress)
    if len(recording.speakers) != len(setup.names):  # as many as there were voices
        settings = replace(settings, names=recording.speakers)
    setup = replace(
        setup,
        settings=settings,
        scope=recording.scope(selection),
        phases=phases_within(setup.phases, recording.frames, recording.name)
        or getattr(recording.stored or recording.content, "phases", ()),
        corrections=recording.stored.corrections if recording.stored else (),
    )
    speakers, min_pause, stored = len(setup.names), setup.settings.min_pause, recording.stored
    is_hurried = speed == math.inf and not (stores_audio or watched)
    with ExitStack() as stack:
        feed = stack.enter_context(closing(RecordingFeed(recording, controls, setup.scope.start)))
        labeller: Labeller
        if recording.audio and (stores_audio or not stored):
            labeller = AudibleTimingLabeller(feed, speakers, min_pause, recording.audio)
        elif not recording.rate:
            levels = stored.levels(recording.speakers) if stored else ()
            labeller = TimingLabeller(feed, speakers, min_pause, levels)
        elif is_hurried and recording.has_file and recording.channels > 1:
            detector = Detector(recording.rate, recording.channels, min_pause)
            labeller = stack.enter_context(closing(ParallelAudioLabeller(feed, detector, speakers)))
        else:
            any_detector = stream_detector(recording.rate, recording.channels, setup.settings)
            labeller = AudioLabeller(feed, any_detector, speakers)
        session = Session(labeller, setup, controls)
        if progress and not watched and (frames := getattr(recording.content, "rough_frames", 0)):
            session.attach(Progress(progress, frames))
        for marker in stored.markers() if stored else ():
            session.mark(marker.label, marker.frame)
        if storage:
            earlier = {"first_start_time": stored.first_start_time} if stored else {}
            known = (
                stored.details
                if stored
                else Details.checked(recording.recorded_at and recording.recorded_at.isoformat())
            )
            chosen = asdict(selection) | {"offset_ms": selection.offset_ms or 0}
            storage.attach(session, known, selection=chosen, **earlier)
        yield session


def phases_within(phases: Sequence[Phase], frames: int | None, name: str) -> tuple[Phase, ...]:
    for phase in phases:
        if frames is not None and phase.start >= frames:
            raise InputError(
                f"the phase '{phase.name}' starts at {to_seconds(phase.start):g} s, and "
                f"{name} ends at {to_seconds(frames):g} s; check its units"
            )
    return tuple(phases)

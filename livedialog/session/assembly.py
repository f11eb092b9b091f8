"""Puts a session together. Every check that can be made comes before the folder is."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, replace

from livedialog.audio.capture.interface import LiveAudio
from livedialog.engine.summary import Json
from livedialog.engine.updates import Setup
from livedialog.errors import InputError
from livedialog.session.config import named
from livedialog.session.controls import Controls
from livedialog.session.feeds import MicrophoneFeed, RecordingFeed
from livedialog.session.folder.layout import Folder
from livedialog.session.folder.log import SessionLog
from livedialog.session.front_ends import AudioFrontEnd, ParallelAudioFrontEnd, TimingFrontEnd
from livedialog.session.interface import FrontEnd
from livedialog.session.labelling import refuse_same_mix
from livedialog.session.recording import Recording, Selection
from livedialog.session.run import Session
from livedialog.speech.detector import Detector


def monitoring(
    microphones: LiveAudio,
    setup: Setup,
    make_folder: Callable[[], Folder],
    duration_s: float | None = None,
) -> Session:
    """A live session, with a speaker for each microphone."""
    settings = named(setup.settings, len(microphones.sources))
    detector = Detector(microphones.rate, len(settings.names), settings.min_pause)
    front_end = AudioFrontEnd(MicrophoneFeed(microphones, duration_s), detector)
    session = Session(front_end, replace(setup, settings=settings))
    session.sinks.append(SessionLog(make_folder(), session, settings.record))
    return session


@contextmanager
def replaying(
    recording: Recording,
    selection: Selection,
    setup: Setup,
    make_folder: Callable[[], Folder] | None = None,
    speed: float = math.inf,
    store_audio: bool = False,
    watched: bool = False,
    **details: str,
) -> Iterator[Session]:
    """A session on a recording. `details` are further entries for session.json."""
    if store_audio and not recording.rate:
        raise InputError(f"--record stores audio, and {recording.name} has only timings")
    refuse_same_mix(recording)
    setup, controls = replace(setup, scope=recording.scope(selection)), Controls(speed)
    speakers, min_pause = len(setup.names), setup.settings.min_pause
    with ExitStack() as stack:
        feed = stack.enter_context(closing(RecordingFeed(recording, controls, setup.scope.start)))
        front_end: FrontEnd
        if not recording.rate:
            front_end = TimingFrontEnd(feed, speakers, min_pause)
        elif recording.has_file and speed == math.inf and not (store_audio or watched):
            detector = Detector(recording.rate, speakers, min_pause)
            front_end = stack.enter_context(closing(ParallelAudioFrontEnd(feed, detector)))
        else:
            front_end = AudioFrontEnd(feed, Detector(recording.rate, speakers, min_pause))
        session = Session(front_end, setup, controls)
        about: Json = {"selection": asdict(selection), **details}
        if stored := recording.stored:
            about["first_start_time"] = stored.first_start_time
            for marker in stored.markers():
                session.mark(marker)
        if make_folder:
            session.sinks.append(SessionLog(make_folder(), session, store_audio, about))
        yield session

"""`Monitor`: audio as it arrives."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from livedialog.api import arguments
from livedialog.api.arguments import ModelChoice, PathName, Seconds
from livedialog.arrays import Samples
from livedialog.audio.alignment import alignment_details
from livedialog.audio.alignment.realigner import Realigner
from livedialog.audio.sound_file import decode_pcm
from livedialog.audio.source import MAX_RATE, MIN_RATE
from livedialog.engine.events import Event, EventStream
from livedialog.errors import InputError
from livedialog.frames import MAX_FRAMES, to_seconds
from livedialog.inputs.recording import Medium, Source
from livedialog.session.config import configure, named
from livedialog.session.controls import Controls
from livedialog.session.feeds import Feed
from livedialog.session.labellers import AudioLabeller
from livedialog.session.run import Session
from livedialog.session.sides import Sides
from livedialog.session.sinks import Sink
from livedialog.session.start import stream_detector
from livedialog.store.details import Details
from livedialog.text import listed
from livedialog.validation import validated

if TYPE_CHECKING:
    from livedialog.diarization.online import Diarizer

_USUAL_RATE, _TELEPHONE_RATE = 16000, 8000
_LARGE_BLOCK = 100_000  # samples; smaller ones never wake BLAS's threads
_LATEST_S = to_seconds(MAX_FRAMES)
_NUMBER, _PCM = (int, float, np.number), (bytes, bytearray, memoryview)
# The ways in which audio can come. The first call decides.
_CHANNELS, _ONE_CHANNEL, _SIDES = "a channel each", "one channel", "a side at a time"


def _check_time(time_s: float) -> None:
    if not isinstance(time_s, _NUMBER) or not 0 <= time_s <= _LATEST_S:
        raise InputError(f"time_s is in seconds from the start of the call, not {time_s!r}")


@cache
def _g711_table(encoding: str) -> Samples:
    """The 16-bit sample for each byte."""
    if encoding not in ("mulaw", "alaw"):
        raise InputError(f"encoding is 'pcm16', 'mulaw' or 'alaw', not {encoding!r}")
    return decode_pcm(bytes(range(256)), encoding)


def _expanded(codes: ArrayLike | bytes, encoding: str) -> Samples:
    table = _g711_table(encoding)
    array = np.frombuffer(codes, np.uint8) if isinstance(codes, _PCM) else np.asarray(codes)
    if array.dtype != np.uint8:
        raise InputError(f"{encoding} audio is bytes, and not base64 text or decoded samples")
    return table.take(array)


class Monitor:
    """Takes audio in blocks of any size, and gives events as they become final.

    There is a speaker for each of `names`, or two. Feed all channels at once with `feed`, or each
    side on its own with `feed_speaker`. `rate` is that of `feed`, 16000 unless given. Without `out`
    and `sinks` it does no I/O and starts no thread.

    >>> with Monitor(names=["agent", "caller"], preset="voice-agent") as monitor:
    ...     events = monitor.feed_speaker("caller", pcm, rate=16000, time_s=0.0)
    >>> monitor.summary()["goals"]
    """

    def __init__(
        self,
        rate: int | None = None,
        *,
        models: ModelChoice = None,
        config: PathName | None = None,
        out: PathName | None = None,
        tags: Mapping[str, str] | None = None,
        max_delay_s: float | None = None,
        sinks: Sequence[Sink] = (),
        **settings: Any,
    ) -> None:
        chosen = configure(arguments.as_path(config), settings, None, None)
        if settings.get("mic_offset_ms"):
            raise InputError("mic_offset_ms is for microphones; give feed_speaker each side's time")
        self._setup = arguments.as_setup(
            named(chosen, len(chosen.names) or max(chosen.people, 2)), models
        )
        self._rate = _USUAL_RATE if rate is None else arguments.as_rate(rate)
        self._may_narrow = rate is None and not chosen.record
        self._sinks = sinks
        if not all(isinstance(sink, Sink) for sink in sinks):
            raise InputError("sinks takes a list of EventSink or Telemetry objects")
        self._max_delay_s = max_delay_s and validated(Seconds, max_delay_s, "max_delay_s")
        self._storage = arguments.as_storage(out, chosen.record, Details.checked(None, tags))
        self._events = EventStream(self._setup)
        self._way, self._finished, self._controls = "", False, Controls()
        self._unreturned: list[Event] = []
        self._assemble(_CHANNELS)

    def feed(self, block: ArrayLike) -> list[Event]:
        """Take an array (samples, speakers): int16, or floats in [-1, 1] with NaN where lost.

        Channels that are out of step are realigned, and their events wait while that is measured.
        People at one microphone come as (samples,), and their events up to 2.5 s late.
        """
        samples = arguments.as_samples(block, (len(self._setup.names), 1))
        self._begin(_ONE_CHANNEL if samples.shape[1] == 1 else _CHANNELS)
        return self._push([self._realigner.push(samples)])

    def enrol(self, name: str, samples: ArrayLike) -> float:
        """Before feeding one channel, give some of a person's voice; five seconds are enough.

        Returns the seconds of their speech so far. Without it, the first name speaks first.
        """
        speaker, mono = self._place(name), arguments.as_samples(samples, (1,))
        self._begin(_ONE_CHANNEL)
        if self._labeller.now:
            raise InputError("enrol comes before any audio is fed")
        return cast("Diarizer", self._detector).enrol(speaker, mono)

    def feed_speaker(
        self,
        name: str,
        samples: ArrayLike | bytes,
        *,
        rate: int,
        time_s: float,
        encoding: str = "pcm16",
    ) -> list[Event]:
        """Take one side's mono audio: an array as for `feed`, or bytes in the `encoding`.

        That is "pcm16" (little-endian), "mulaw" or "alaw". `time_s` is when the first sample is
        heard, from the start of the call; it may jitter, and the blocks of a burst queue up. Time
        that a side leaves out is silence. An empty block says that it has nothing before `time_s`.
        """
        speaker = self._place(name)
        _check_time(time_s)
        if encoding != "pcm16":
            samples = _expanded(samples, encoding)
        elif isinstance(samples, _PCM):
            if memoryview(samples).nbytes % 2:
                raise InputError("PCM has two bytes a sample, and this block has an odd number")
            samples = np.frombuffer(samples, "<i2")
        mono = arguments.as_samples(samples, (1,))[:, 0]
        if type(rate) is not int or not MIN_RATE <= rate <= MAX_RATE:  # the full check is slow
            rate = arguments.as_rate(rate)
        if self._may_narrow and not self._way and rate == _TELEPHONE_RATE:
            self._rate = rate  # which saves a resampler, and half of the spectra
        self._begin(_SIDES)
        return self._push(self._sides.push(speaker, mono, rate, float(time_s)))

    def cut_off(self, name: str, time_s: float) -> None:
        """Drop what `feed_speaker` was given for this time or later, as it was never played."""
        speaker = self._place(name)
        _check_time(time_s)
        self._sides.cut_off(speaker, float(time_s))

    def mark(self, note: str = "") -> None:
        """Put a marker at the end of the audio so far."""
        self._catch_up()
        self._session.mark(note)

    def next_phase(self) -> None:
        """Start the next of the `phases` that the Monitor was given, or a numbered one."""
        self._catch_up()
        self._session.next_phase()

    def finish(self) -> list[Event]:
        """End the audio and the session folder, and return the events that were still open."""
        if self._finished:
            return []
        events = self._hear_the_rest()
        if self._session.sinks:
            self._session.finish(self._session.summary())
        return events

    @property
    def speaking(self) -> dict[str, bool]:
        """Who seems to speak right now; quicker than the events, and not final."""
        self._catch_up()
        return dict(zip(self._setup.names, self._labeller.speaking() or (), strict=True))

    def summary(self) -> dict[str, Any]:
        """The conversation so far, as summary.json holds it."""
        self._catch_up()
        return self._session.summary().as_json()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """After an error the labels so far are kept, but the session is not logged as complete."""
        if isinstance(error, KeyboardInterrupt) and self._way:
            self._session.stop("SIGINT")
        elif error and not self._finished:
            try:
                if self._way:
                    self._hear_the_rest()
            finally:
                self._finished = True
                self._session.fail(error)
        self.finish()

    def _hear_the_rest(self) -> list[Event]:
        self._begin(self._way or _CHANNELS)
        rest = self._sides.finish() if self._way == _SIDES else [self._realigner.finish()]
        events = self._push(rest)
        self._finished = True
        return events + self._events.of(self._session.push(self._labeller.finish(), last=True))

    def _place(self, name: str) -> int:
        if name not in (names := self._setup.names):
            raise InputError(f"no speaker is called '{name}'; the Monitor has {listed(names)}")
        return names.index(name)

    def _begin(self, way: str) -> None:
        if self._way == way:
            return
        if self._way:
            raise InputError(f"this Monitor's audio has come as {self._way}, and now as {way}")
        self._assemble(way)
        if self._storage:
            self._storage.attach(self._session, Details.now())
        self._session.attach(*self._sinks)
        self._way = way

    def _assemble(self, way: str) -> None:
        speakers, rate = len(self._setup.names), self._rate
        channels = 1 if way == _ONE_CHANNEL else speakers
        self._sides = Sides(speakers, rate, self._max_delay_s)
        self._realigner = realigner = Realigner(channels, rate)
        clock = None if way == _SIDES else lambda: realigner.taken_s
        source = Source("", Medium.PIPE, [{"name": "Python"}], rate, channels, clock=clock)
        if way == _SIDES:
            feed = Feed(source, self._sides.findings)
        else:
            feed = Feed(
                source, realigner.findings, lambda: alignment_details(realigner.alignment())
            )
        gated = range(speakers) if way == _SIDES else ()
        self._detector = stream_detector(rate, channels, self._setup.settings, gated)
        self._labeller = AudioLabeller(feed, self._detector, speakers)
        self._session = Session(self._labeller, self._setup, self._controls)

    def _catch_up(self) -> None:
        """Hear what `feed_speaker` has gathered; its events come with the next call's."""
        if self._way == _SIDES and not self._finished:
            self._unreturned = self._push(self._sides.ready())

    def _push(self, blocks: Iterable[Samples]) -> list[Event]:
        if self._finished:
            raise InputError("this Monitor has finished; make a new one")
        events, self._unreturned = self._unreturned, []
        for samples in blocks:
            if len(samples) > _LARGE_BLOCK:
                with arguments.one_blas_thread():
                    events += self._hear(samples)
            else:
                events += self._hear(samples)
        return events

    def _hear(self, samples: Samples) -> list[Event]:
        block = self._labeller.label(samples)
        if not (len(block.activity) or self._session.sinks):  # most 20 ms blocks settle nothing
            return []
        return self._events.of(self._session.push(block))

"""One conversation to analyse, the part of it that is wanted, and who is who in it."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from itertools import product
from pathlib import Path
from typing import Any, cast

import numpy as np

from livedialog.arrays import Samples, as_float
from livedialog.audio.audio_file import fingerprint
from livedialog.audio.source import AudioSource, pick_channels
from livedialog.engine.updates import Scope
from livedialog.errors import InputError
from livedialog.findings import Finding, for_speakers
from livedialog.formats.people import role_of
from livedialog.formats.tiers import MAX_SECONDS
from livedialog.frames import FRAMES_PER_SECOND, MAX_FRAMES, MAX_SPEAKERS, paint, to_frames
from livedialog.store.reader import StoredSession
from livedialog.text import folded, listed
from livedialog.turns.activity import Activity, letters
from livedialog.turns.timings import Timings

_BLOCK_SAMPLES = 3_840_000  # of all channels; with half of it, an hour takes 0.2 s longer
_PIPE_SAMPLES = 16_384  # about what a pipe holds; the feed joins those that are waiting
_BLOCK_FRAMES = 900 * FRAMES_PER_SECOND


class Medium(Enum):
    FILE = auto()  # it can wait, and can be read again
    PIPE = auto()
    MICROPHONES = auto()


@dataclass(frozen=True)
class Source:
    """What a front end listens to."""

    name: str  # empty if the session's folder is to name it
    medium: Medium
    parts: list[dict[str, Any]]  # each file or microphone: its `name`, and what else is known
    rate: int | None = None  # None without audio
    channels: int = 0
    frames: int | None = None  # None until the end
    clock: Callable[[], float] | None = None  # seconds since time zero, where labelling lags input


@dataclass(frozen=True)
class Selection:
    """Which part of an input to use."""

    channels: tuple[int, ...] = ()
    speakers: tuple[str, ...] = ()
    offset_ms: float | None = None  # 0 says that separate files began together
    start_s: float | None = None
    end_s: float | None = None

    def __post_init__(self) -> None:
        for name, value in (("start", self.start_s), ("end", self.end_s)):
            if value is not None and not 0 <= value <= MAX_SECONDS:
                raise InputError(f"--{name} is a time from 0 to {MAX_SECONDS} s, not {value:g}")
        if not math.isfinite(self.offset_ms or 0):
            raise InputError("--offset-ms takes a number of milliseconds")

    def refuse_audio_options(self, source: object) -> None:
        if self.channels or self.offset_ms:
            raise InputError(f"--channels and --offset-ms are for audio files, and {source} is not")


@dataclass(frozen=True, eq=False)
class Recording:
    """One conversation, as audio or as timings."""

    name: str
    speakers: tuple[str, ...]
    content: AudioSource | Timings
    sources: list[dict[str, Any]]
    stored: StoredSession | None = None
    audio: AudioSource | None = None  # the sound that goes with timings
    transcript: Timings | None = None  # rough times with names, for a mix of two voices
    recorded_at: datetime | None = None  # as the file says; without a zone if it gives local time
    tiers_left_out: tuple[str, ...] = ()  # of a timing file, as they are not people
    roles: Mapping[str, str] = field(default_factory=dict)  # by speaker, where the file says
    is_ordered: bool = True  # somebody chose the speakers' order, or it is that of the channels

    @property
    def rate(self) -> int | None:
        return None if isinstance(self.content, Timings) else self.content.rate

    @property
    def frames(self) -> int | None:
        if isinstance(self.content, Timings):
            return self.content.frames
        samples = self.content.samples
        return None if samples is None else samples * FRAMES_PER_SECOND // self.content.rate

    @property
    def has_file(self) -> bool:
        """Whether it could be read again, which a pipe cannot."""
        return "path" in self.sources[0]

    @property
    def channels(self) -> int:
        return 0 if isinstance(self.content, Timings) else self.content.channels

    @property
    def source(self) -> Source:
        medium = Medium.FILE if self.has_file else Medium.PIPE
        return Source(self.name, medium, self.sources, self.rate, self.channels, self.frames)

    def findings(self) -> list[Finding]:
        """So far: damage to a file may show only as it is read."""
        if isinstance(self.content, Timings):
            return list(self.content.findings)
        return [*(self.stored.findings if self.stored else ()), *self.content.findings()]

    def with_finding(self, finding: Finding) -> "Recording":
        """Only for labels: those of audio come as it is read."""
        labels = cast(Timings, self.content)
        return replace(self, content=replace(labels, findings=(*labels.findings, finding)))

    def details(self) -> dict[str, Any]:
        """Entries for session.json."""
        audio = self.audio if isinstance(self.content, Timings) else self.content
        left_out = {"tiers_left_out": list(self.tiers_left_out)} if self.tiers_left_out else {}
        return left_out | (audio.details() if audio else {})

    def blocks(self, samples: int | None = None) -> Iterator[Samples | Activity]:
        if isinstance(self.content, Timings):
            for start in range(0, self.content.frames, _BLOCK_FRAMES):
                yield self.content.activity(start, start + _BLOCK_FRAMES)
            return
        samples = samples or _BLOCK_SAMPLES // max(self.channels, 2)
        if self.stored and len(self.stored.missing):
            yield from _blanked(self.content, self.stored, samples)
        else:
            yield from self.content.blocks(samples if self.has_file else _PIPE_SAMPLES)

    def scope(self, selection: Selection) -> Scope:
        """The selected part; by default all of it, or what a stored session covered."""
        start, end = 0, None
        if self.stored:
            cropped = self.rate and self.stored.metadata.get("cropped")
            start, end = self.stored.start, self.stored.end if cropped else None
        start = start if selection.start_s is None else to_frames(selection.start_s)
        end = end if selection.end_s is None else to_frames(selection.end_s)
        if end is not None and end <= start:
            raise InputError("--end must come after --start")
        if selection.start_s and self.frames is not None and start >= self.frames:
            raise InputError(f"--start lies past the end of {self.name}, at {self.frames / 100} s")
        return Scope(start, end)


def check_choice(
    name: str,
    speakers: Sequence[str],
    wanted: Sequence[str],
    left_out: Sequence[str] = (),
    most: int = MAX_SPEAKERS,
) -> None:
    """Refuses a choice of speakers, or the lack of one, that makes no conversation."""
    known = ", ".join(speakers[:20]) or "nobody"
    if left_out:
        known += f"; not taken for people: {', '.join(left_out[:20])}"
    for stranger in (each for each in wanted if each not in speakers):
        raise InputError(f"{name} has no speaker '{stranger}'; it has {known}")
    if len(speakers) < 2:
        raise InputError(
            f"{name} is no conversation: it has one speaker at most ({known}). "
            "If each person has a file, give them all"
        )
    if len(wanted or speakers) > most:
        raise InputError(
            f"{name} has {len(speakers)} speakers ({known}); pick up to {MAX_SPEAKERS} with "
            "--speakers X,Y, or one against the rest with --speakers X"
        )


def described(paths: Sequence[Path], media: Sequence[Path] = ()) -> list[dict[str, Any]]:
    """Inputs as session.json lists them; the first also holds the files to listen to."""
    sources: list[dict[str, Any]] = [{"name": p.name, "path": str(p.resolve())} for p in paths]
    if media:
        sources[0]["media"] = [str(path.resolve()) for path in media]
        sources[0]["fingerprints"] = list(map(fingerprint, media))
    return sources


def _blanked(audio: AudioSource, stored: StoredSession, size: int) -> Iterator[Samples]:
    """Stored audio has zeros where it was lost; the detector is told by NaN."""
    lost = [spans.copy() for spans in stored.unknown]
    for spans in lost:
        # After a crash the audio runs on past the logs, and so does a loss that was in progress.
        if not stored.finished and len(spans) and spans[-1, 1] >= stored.end:
            spans[-1, 1] = MAX_FRAMES
    position = 0
    for block in map(as_float, audio.blocks(size)):
        for channel, spans in zip(block.T, lost, strict=False):
            samples = -(-spans * audio.rate // FRAMES_PER_SECOND)
            channel[paint(samples, position, position + len(block))] = np.nan
        position += len(block)
        yield block


def by_role(
    names: Sequence[str], roles: Sequence[Sequence[str]], recording: Recording | None = None
) -> tuple[str, ...]:
    """`roles` lists, for each place, the words for who belongs there."""
    return _filled(_placed(names, roles, recording), names)


def _placed(
    speakers: Sequence[str], wanted: Sequence[Sequence[str]], recording: Recording | None
) -> dict[int, list[str]]:
    """For each place, those who fit it best: by role, by name, or by a word of their name.

    Of several, the first is who has the earliest of the words, or else who talks most.
    """
    stated = recording.roles if recording else {}
    spurts = getattr(recording and recording.content, "spurts", ())
    talk = {name: np.diff(own).sum() for name, own in zip(speakers, spurts, strict=False)}
    roles = {name: role_of(name) or stated.get(name, "") for name in speakers}
    if "CHI" in roles and "child" not in roles.values():
        roles["CHI"] = "child"
    is_named = all(len(words) == 1 for words in wanted)  # so they are names, and not roles
    ways: tuple[Callable[[str, str], bool], ...] = (
        lambda name, word: name == word and is_named,
        lambda name, word: folded(name) == folded(word) and is_named,
        lambda name, word: roles[name] == folded(word),
        lambda name, word: folded(name) == folded(word),
        lambda name, word: folded(word) in _words(name),
    )
    places: dict[int, list[str]] = {}
    for fits, (place, words) in product(ways, enumerate(wanted[: len(speakers)])):
        taken = {fitting[0] for fitting in places.values()}
        free = sorted((n for n in speakers if n not in taken), key=lambda n: -talk.get(n, 0))
        if found := [name for word in words for name in free if fits(name, word)]:
            places.setdefault(place, [*dict.fromkeys(found)])
    return places


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(name))


def _filled(places: Mapping[int, Sequence[str]], speakers: Sequence[str]) -> tuple[str, ...]:
    """Those who fit no place take the free ones, in their own order."""
    rest = iter([name for name in speakers if name not in {each[0] for each in places.values()}])
    return tuple(places[n][0] if n in places else next(rest) for n in range(len(speakers)))


def _by_initial(speakers: Sequence[str], names: Sequence[str]) -> dict[int, list[str]]:
    """Corpora end their ids in a role's initial: q1ec1_g is the giver. A and B merely count."""
    ends = {"".join(_words(name)[-1:]): [name] for name in speakers}
    initials = [folded(name)[:1] for name in names]
    is_so = sorted(ends) == sorted(initials) != list(map(folded, letters(len(names))))
    return {place: ends[initial] for place, initial in enumerate(initials) if is_so}


def arranged(
    recording: Recording, names: Sequence[str], roles: Sequence[Sequence[str]] = ()
) -> Recording:
    """Its speakers in the order of `names`. A guess at names or `roles` becomes a finding."""
    own = recording.speakers
    places = _placed(own, [[name] for name in names], recording)
    initials = {} if places or recording.is_ordered else _by_initial(own, names)
    speakers = _filled(places or initials, own)
    if not (recording.is_ordered or recording.rate) and own != letters(len(own)):
        called = names
        if {*names} == {*own} and any(roles):
            places = _placed(own, roles, recording)
            called = [f"the {role[0]}" if role else "" for role in roles[: len(own)]]
        if _is_a_guess(places, called, len(own)):
            pairs = (f"{a} for {b}" for a, b in zip(speakers, called, strict=False) if b)
            text = f"Going by their {'initials' if initials else 'order'}, took {listed([*pairs])}"
            guess = Finding("roles_guessed", text, "to say who is who, list them with --speakers")
            recording = recording.with_finding(guess)
    if speakers == own:
        return recording
    order, content = [own.index(name) for name in speakers], recording.content
    if isinstance(content, Timings):
        content = content.pick(order)
    elif content.channels > 1:
        findings = content.findings
        content = pick_channels(content, [index + 1 for index in order], recording.name)
        content = replace(content, findings=lambda: for_speakers(findings(), order))
    stored = recording.stored and recording.stored.reordered(order)
    return replace(recording, speakers=speakers, content=content, stored=stored)


def _is_a_guess(places: Mapping[int, Sequence[str]], called: Sequence[str], people: int) -> bool:
    """Several fit one place, or several are left for a place that means something."""
    is_open = any(role and place not in places for place, role in enumerate(called))
    return (is_open and people - len(places) > 1) or any(len(each) > 1 for each in places.values())

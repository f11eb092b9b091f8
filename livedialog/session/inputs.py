"""Turns what users point at (audio, timing files, a session folder) into recordings."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from livedialog.audio.files.opening import open_audio
from livedialog.audio.files.pcm import open_pcm
from livedialog.errors import InputError
from livedialog.formats.timing_files import is_timing_file, read_timings, recording_stem
from livedialog.frames import FRAMES_PER_SECOND, MAX_CORPUS_SPEAKERS, MAX_SPEAKERS, merge_spans
from livedialog.session.folder.stored import StoredSession, read_session
from livedialog.session.recording import Recording, Selection
from livedialog.turns.activity import letters
from livedialog.turns.timings import Timings

_AUDIO_SHORTFALL = 2 * FRAMES_PER_SECOND  # more than a crash loses: the disk was full


def open_recordings(
    paths: Sequence[Path], selection: Selection, pair: bool = True
) -> list[Recording]:
    """The recordings in one input, or the one that several files make, a person each."""
    if not 1 <= len(paths) <= MAX_SPEAKERS:
        raise InputError(
            f"Give one input, or up to {MAX_SPEAKERS} with a speaker each; analyze takes more"
        )
    kinds = {"session" if path.is_dir() else is_timing_file(path) for path in paths}
    if len(paths) > 1 and (len(kinds) > 1 or "session" in kinds):
        raise InputError(
            "Several inputs must all be audio files or all timing files, a speaker each"
        )
    sources = [{"name": path.name, "path": str(path.resolve())} for path in paths]
    if kinds == {False}:
        if selection.speakers:
            raise InputError("--speakers picks from a timing file; for audio, use --channels")
        audio = open_audio(paths, selection.channels, selection.offset_ms, pair)
        return [Recording(paths[0].stem, letters(audio.channels), audio, sources)]
    if selection.channels or selection.offset_ms:
        raise InputError(f"--channels and --offset-ms are for audio files, and {paths[0]} is not")
    if kinds == {"session"}:
        return [_from_folder(read_session(paths[0]), selection, sources)]
    found = read_timings(paths[0]) if len(paths) == 1 else [_joined(paths)]
    return [Recording(timings.name, timings.speakers, timings, sources) for timings in found]


def choose_speakers(recording: Recording, wanted: Sequence[str], pair: bool = True) -> Recording:
    """Some speakers of a timing file, or one against the rest; without `pair`, more than six."""
    timings = recording.content
    if not isinstance(timings, Timings):
        return recording
    listed = ", ".join(timings.speakers[:20]) or "nobody"
    for name in wanted:
        if name not in timings.speakers:
            raise InputError(f"{recording.name} has no speaker '{name}'; it has {listed}")
    picked = [timings.speakers.index(name) for name in dict.fromkeys(wanted)]
    if len(timings.speakers) > 1 and len(wanted) == 1:
        timings = timings.against_rest(picked[0], "others" if wanted[0] == "rest" else "rest")
    elif picked:
        timings = timings.pick(picked)
    count = len(timings.speakers)
    if count < 2:
        raise InputError(
            f"{recording.name} is no conversation: it has one speaker at most ({listed}). "
            "If each person has a file, give them all"
        )
    if count > (MAX_SPEAKERS if pair else MAX_CORPUS_SPEAKERS):
        raise InputError(
            f"{recording.name} has {count} speakers ({listed}); pick up to {MAX_SPEAKERS} with "
            "--speakers X,Y, or one against the rest with --speakers X"
        )
    return replace(recording, speakers=timings.speakers, content=timings)


def open_recording(paths: Sequence[Path], selection: Selection, name: str = "") -> Recording:
    """One recording; `name` picks it from a file that holds several."""
    recordings = open_recordings(paths, selection)
    chosen = [recording for recording in recordings if name in ("", recording.name)]
    if len(chosen) != 1:
        names = ", ".join(recording.name for recording in recordings[:3])
        raise InputError(
            f"{paths[0]} holds {len(recordings)} recordings ({names}, ...); "
            "pick one with --recording ID, or run analyze on them all"
        )
    return choose_speakers(chosen[0], selection.speakers)


def open_pipe(
    rate: int | None, channels: int, sample_format: str, selection: Selection
) -> Recording:
    if rate is None:
        raise InputError("Raw PCM does not say its sample rate; give it, as in --rate 16000")
    if selection.speakers or selection.offset_ms:
        raise InputError("--speakers and --offset-ms do not apply to piped audio")
    # Not sys.stdin: its lock, held by a thread that waits for audio, would abort the exit.
    stream = os.fdopen(sys.stdin.fileno(), "rb", buffering=0, closefd=False)
    audio = open_pcm(stream, rate, channels, sample_format, selection.channels)
    return Recording("stdin", letters(audio.channels), audio, [{"name": "standard input"}])


def _from_folder(
    stored: StoredSession, selection: Selection, sources: list[dict[str, str]]
) -> Recording:
    timings = stored.timings()
    recording = Recording(timings.name, stored.speakers, timings, sources, stored)
    if stored.audio and not stored.metadata.get("audio_has_holes") and not selection.speakers:
        heard = replace(
            recording, content=open_audio([stored.audio], range(1, len(stored.speakers) + 1))
        )
        if heard.frames is None or heard.frames >= timings.frames - _AUDIO_SHORTFALL:
            return heard
    return recording


def _joined(paths: Sequence[Path]) -> Timings:
    people = []
    for path in paths:
        found = read_timings(path)
        if len(found) != 1 or len(found[0].speakers) != 1:
            raise InputError(f"{path} holds more than one speaker; replay it on its own")
        people.append(found[0])
    choices = (
        tuple(person.speakers[0] for person in people),
        tuple(map(recording_stem, paths)),
        letters(len(paths)),
    )
    return Timings(
        people[0].name,
        next(names for names in choices if len(set(names)) == len(names)),
        tuple(person.spurts[0] for person in people),
        max(person.frames for person in people),
        merge_spans(np.concatenate([person.missing for person in people])),
    )

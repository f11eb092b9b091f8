"""Turns what users point at (audio, timing files, a session's or Zoom's folder) into recordings."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from livedialog.audio.audio_file import AudioFile, UnknownFormatError, fingerprint
from livedialog.audio.decoding import is_audio_file, open_file
from livedialog.audio.source import AudioSource, move_earlier
from livedialog.audio.speaker_channels import open_pcm, people_in
from livedialog.errors import InputError
from livedialog.findings import Finding
from livedialog.formats.annotations import a_file_each, tiers_left_out, to_timings
from livedialog.formats.text_files import what_it_is
from livedialog.formats.tiers import Annotation
from livedialog.formats.timing_files import TIMING_FORMATS, is_timing_file, read_annotations
from livedialog.frames import FRAMES_PER_SECOND, MAX_CORPUS_SPEAKERS, MAX_SPEAKERS, to_seconds
from livedialog.inputs.discovery import search
from livedialog.inputs.recording import Recording, Selection, check_choice, described
from livedialog.inputs.zoom import open_zoom, zoom_folder
from livedialog.store.reader import StoredSession, is_session_folder, read_session
from livedialog.text import shell_command
from livedialog.turns.activity import letters
from livedialog.turns.timings import Timings

_AUDIO_SHORTFALL = 2 * FRAMES_PER_SECOND  # more than a crash loses: the disk was full


def open_recordings(
    paths: Sequence[Path], selection: Selection, pair: bool = True
) -> list[Recording]:
    """The recordings in one input, or the one that several files make.

    Several files are a person's each. Timing files may come with audio, to listen to.
    """
    for folder in filter(Path.is_dir, paths):
        if len(paths) > 1:
            raise InputError(f"{folder} is a folder, and must be given alone; analyze takes many")
        return [_from_folder(folder, selection)]
    labels = [path for path in paths if is_timing_file(path)]
    sounds = [path for path in paths if path not in labels]
    if not 1 <= max(len(labels), len(sounds)) <= MAX_SPEAKERS:
        raise InputError(
            f"Give one input, or up to {MAX_SPEAKERS} with a speaker each; analyze takes more"
        )
    files = [_audio_file(path) for path in sounds]
    if labels:
        return _from_timing_files(labels, files, selection)
    if selection.speakers:
        raise InputError("--speakers picks from a timing file; for audio, use --channels")
    most = MAX_SPEAKERS if pair else MAX_CORPUS_SPEAKERS
    audio = people_in(files, selection.channels, selection.offset_ms, most, align=True)
    sources, date = described(paths, paths), files[0].recorded_at
    return [Recording(paths[0].stem, _unnamed(audio), audio, sources, recorded_at=date)]


def choose_speakers(recording: Recording, wanted: Sequence[str], pair: bool = True) -> Recording:
    """Some speakers of a timing file, or one against the rest; without `pair`, more than six."""
    timings = recording.content
    if not isinstance(timings, Timings):
        return recording
    most = MAX_SPEAKERS if pair else MAX_CORPUS_SPEAKERS
    check_choice(recording.name, timings.speakers, wanted, recording.tiers_left_out, most)
    picked = [timings.speakers.index(name) for name in dict.fromkeys(wanted)]
    if len(picked) == 1:
        timings = timings.against_rest(picked[0], "others" if wanted[0] == "rest" else "rest")
    elif picked:
        timings = timings.pick(picked)
    is_ordered = recording.is_ordered or bool(wanted)
    return replace(recording, speakers=timings.speakers, content=timings, is_ordered=is_ordered)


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
    from livedialog.audio.alignment.realigner import realigned

    if rate is None:
        raise InputError("Raw PCM does not say its sample rate; give it, as in --rate 16000")
    if selection.speakers or selection.offset_ms:
        raise InputError("--speakers and --offset-ms do not apply to piped audio")
    # Not sys.stdin: its lock, held by a thread that waits for audio, would abort the exit.
    stream = os.fdopen(sys.stdin.fileno(), "rb", buffering=0, closefd=False)
    audio = realigned(open_pcm(stream, rate, channels, sample_format, selection.channels))
    return Recording("stdin", _unnamed(audio), audio, [{"name": "standard input"}])


def media_of(stored: StoredSession) -> tuple[Path, ...]:
    """The files with a session's sound from time zero: its stored audio, or else its sources."""
    if stored.audio and not stored.audio_start:
        return (stored.audio,)
    sources = stored.metadata.get("sources") or [{}]
    names = sources[0].get("media") or [source.get("path", "") for source in sources]
    paths = tuple(Path(str(name)) for name in names)
    is_sound = "media" in sources[0] or all(map(is_audio_file, paths))
    try:
        found = [fingerprint(path) for path in paths if is_sound and path.is_file()]
    except OSError:
        return ()
    # Folders of format version 1 have no fingerprints.
    is_same = len(found) == len(paths) and found == sources[0].get("fingerprints", found)
    return paths if is_same else ()


def media_origins(stored: StoredSession) -> dict[Path, int]:
    """Those files, or else the stored part, with each one's own time at time zero, in ms."""
    media = media_of(stored)
    if not media:
        return {stored.audio: round(-1000 * to_seconds(stored.audio_start))} if stored.audio else {}
    given = stored.metadata.get("selection", {}).get("offset_ms", 0)
    found = [each.get("offset_ms", 0) for each in stored.metadata.get("alignment", ())]
    offsets = found if len(found) == len(media) else [0, given, *[0] * len(media)]
    return {path: round(offset) for path, offset in zip(media, offsets, strict=False)}


def _unnamed(audio: AudioSource) -> tuple[str, ...]:
    """A speaker for each channel; one channel holds two people."""
    return letters(max(audio.channels, 2))


def _audio_file(path: Path) -> AudioFile:
    try:
        return open_file(path)
    except UnknownFormatError as error:
        if kind := what_it_is(path):
            raise InputError(f"{path} is {kind}") from None
        raise InputError(f"{error}, or a timing file ({TIMING_FORMATS})") from None


def _from_timing_files(
    paths: Sequence[Path], files: Sequence[AudioFile], selection: Selection
) -> list[Recording]:
    sounds = [file.path for file in files]
    sources = described([*paths, *sounds], sounds)
    own = {path: read_annotations(path, one_person=len(paths) > 1) for path in paths}
    if len(paths) == 1:
        recordings = labelled(own[paths[0]], selection, sources)
    else:
        labels, date = a_file_each(own), own[paths[0]][0].recorded_at
        recordings = [Recording(labels.name, labels.speakers, labels, sources, recorded_at=date)]
    if not files:
        selection.refuse_audio_options(paths[0])
        return recordings
    sources[0]["role"] = "labels"
    # Only listened to, so any of its channels will do.
    every = range(1, min(files[0].source.channels, MAX_SPEAKERS) + 1)
    channels = selection.channels or (every if len(files) == 1 else [1] * len(files))
    audio = people_in(files, channels, selection.offset_ms, MAX_SPEAKERS, len(files) > 1)
    return [_with_audio(recording, audio, files[0].recorded_at) for recording in recordings]


def labelled(
    annotations: Sequence[Annotation], selection: Selection, sources: list[dict[str, Any]]
) -> list[Recording]:
    """The recordings of one file or table, with what it says of their people."""
    timings = to_timings(annotations, selection.speakers)
    return [
        Recording(
            labels.name,
            labels.speakers,
            labels,
            sources,
            recorded_at=each.recorded_at,
            tiers_left_out=tiers_left_out(each, labels),
            roles={tier.name: tier.role for tier in each.tiers if tier.role},
            is_ordered=each.is_ordered or each.is_export,
        )
        for each, labels in zip(annotations, timings, strict=True)
    ]


def _with_audio(recording: Recording, audio: AudioSource, date: datetime | None) -> Recording:
    marked, heard = recording.frames or 0, replace(recording, content=audio).frames
    if heard and marked > heard + _AUDIO_SHORTFALL:
        text = f"The labels run to {marked / 100:g} s, and the audio only to {heard / 100:g} s"
        advice = "check that the files belong together"
        recording = recording.with_finding(Finding("audio_shorter", text, advice))
    return replace(recording, audio=audio, recorded_at=recording.recorded_at or date)


def _what_to_give(folder: Path, files: Sequence[Path]) -> str:
    """For a folder that is neither a session's nor Zoom's, as when Craig's archive is unpacked."""
    text = f"{folder} is not a session folder. To measure each recording in it, run analyze"
    if len(files) > MAX_SPEAKERS or any(path.is_dir() for path in files):
        return text
    words = ["livedialog", "replay", *map(str, files)]
    if len(files) > 1 and not any(map(is_timing_file, files)):
        words += ["--channels", ",".join("1" * len(files))]
    return f"{text}. If it is one conversation, give the files: {shell_command(words)}"


def _from_folder(path: Path, selection: Selection) -> Recording:
    if not is_session_folder(path) and (zoom := zoom_folder(path)):
        return open_zoom(path, zoom, selection)
    if not is_session_folder(path) and (found := search([path]).inputs):
        raise InputError(_what_to_give(path, [file for files in found for file in files]))
    selection.refuse_audio_options(path)
    stored = read_session(path)
    timings, sources = stored.timings(), described([path], media_of(stored))
    recording = Recording(timings.name, stored.speakers, timings, sources, stored)
    if not stored.audio or stored.metadata.get("audio_has_holes"):
        return recording
    audio = open_file(stored.audio).source  # aligned before it was stored
    audio = move_earlier(audio, -stored.audio_start * audio.rate // FRAMES_PER_SECOND)
    heard = replace(recording, content=audio)
    if heard.frames is not None and heard.frames < timings.frames - _AUDIO_SHORTFALL:
        return recording
    were_given = any(each.get("role") == "labels" for each in stored.metadata.get("sources", ()))
    # Labels that were given, corrected, told by voice, or found with more audio are kept.
    is_mix = audio.channels != len(stored.speakers)
    if were_given or stored.corrections or is_mix or stored.audio_start or selection.speakers:
        sources[0]["role"] = "labels"
        return replace(recording, audio=audio)
    return heard

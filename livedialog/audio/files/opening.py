"""Opens users' recordings as one stream with a channel a person."""

from collections.abc import Sequence
from pathlib import Path

from livedialog.audio.files.sound_file import UnknownFormatError, open_sound_file
from livedialog.audio.source import (
    MAX_RATE,
    MIN_RATE,
    AudioSource,
    move_earlier,
    pick_channels,
    resample,
    side_by_side,
)
from livedialog.errors import InputError
from livedialog.formats.text_files import check_readable
from livedialog.frames import FRAMES_PER_SECOND, MAX_CORPUS_SPEAKERS, MAX_FRAMES, MAX_SPEAKERS

_ENDINGS = (
    "wav wave bwf rf64 w64 flac mp3 ogg oga opus aif aiff aifc au snd caf sph nist "
    "m4a m4b mp4 m4v mov mkv mka webm avi wma wmv aac 3gp amr mts mpg flv mxf wv"
)
_HIGHEST_FILE_RATE = 768000
_MAX_OFFSET_MS = 3_600_000


def is_audio_file(path: Path) -> bool:
    """For searching folders; a file that the user names is tried whatever its ending."""
    return path.suffix.lower()[1:] in _ENDINGS.split()


def open_audio(
    paths: Sequence[Path], channels: Sequence[int] = (), offset_ms: float = 0, pair: bool = True
) -> AudioSource:
    """One file with a channel a person, or a file a person.

    `channels` count from 1: those of the one file, or one for each file. A positive `offset_ms`
    says that the second person's audio is that much late. A session takes 2 to 6 people, and
    a corpus (`pair=False`) up to 15.
    """
    if not abs(offset_ms) <= _MAX_OFFSET_MS:
        raise InputError(f"an offset of {offset_ms:g} ms is past the limit of one hour")
    most = MAX_SPEAKERS if pair else MAX_CORPUS_SPEAKERS
    if len(paths) == 1:
        source = people_channels(_open_file(paths[0]), channels, str(paths[0]), most)
        if not offset_ms:
            return source
        people = [pick_channels(source, [c + 1], str(paths[0])) for c in range(source.channels)]
    else:
        people = _file_a_person(paths, channels, most)
    people[1] = move_earlier(people[1], round(offset_ms * people[1].rate / 1000))
    if people[1].samples == 0:
        raise InputError(f"an offset of {offset_ms:g} ms is longer than {paths[-1]}; check it")
    return side_by_side(people)


def people_channels(
    source: AudioSource, channels: Sequence[int], name: str, most: int = MAX_SPEAKERS
) -> AudioSource:
    """The chosen channels, or all where the choice is plain."""
    if source.channels == 1:
        raise InputError(
            f"{name} has one channel only; give a recording with a channel for each person, "
            "or two mono files"
        )
    if not channels and source.channels > most:
        raise InputError(
            f"{name} has {source.channels} channels; choose 2 to {most}, as in --channels 1,2"
        )
    channels = channels or range(1, source.channels + 1)
    if not 2 <= len(set(channels)) == len(channels) <= most:
        raise InputError(f"--channels needs 2 to {most} different channels, as in --channels 1,2")
    return pick_channels(source, channels, name)


def _file_a_person(paths: Sequence[Path], channels: Sequence[int], most: int) -> list[AudioSource]:
    if not 2 <= len(paths) <= most:
        raise InputError(f"got {len(paths)} files; give one, or one for each of 2 to {most} people")
    if channels and len(channels) != len(paths):
        raise InputError("with a file a person, --channels needs one for each file, as in 1,1")
    people, seen = [], set()
    for path, channel in zip(paths, channels or [1] * len(paths), strict=True):
        source = _open_file(path)
        if source.channels > 1 and not channels:
            raise InputError(
                f"{path} has {source.channels} channels; give it alone, or choose one "
                "of each file, as in --channels 1,1"
            )
        if (path.resolve(), channel) in seen:
            raise InputError(f"{path} is given twice; each person needs their own recording")
        seen.add((path.resolve(), channel))
        people.append(pick_channels(source, [channel], str(path)))
    return people


def _open_file(path: Path) -> AudioSource:
    check_readable(path)
    try:
        source = open_sound_file(path)
    except UnknownFormatError:
        from livedialog.audio.files.containers import open_container

        source = open_container(path)
    if source.samples is not None:
        frames = source.samples * FRAMES_PER_SECOND // source.rate
        if not frames:
            amount = "less than 10 ms of" if source.samples else "no"
            raise InputError(f"{path} holds {amount} audio; give a recording of a conversation")
        if frames > MAX_FRAMES:
            raise InputError(f"{path} is longer than the limit of 7 days; split it")
    return at_usable_rate(source, str(path))


def at_usable_rate(source: AudioSource, name: str) -> AudioSource:
    if not MIN_RATE <= source.rate <= _HIGHEST_FILE_RATE:
        raise InputError(
            f"{name} has a sample rate of {source.rate} Hz; "
            f"the limits are {MIN_RATE} and {_HIGHEST_FILE_RATE} Hz"
        )
    return source if source.rate <= MAX_RATE else resample(source, MAX_RATE // 2)

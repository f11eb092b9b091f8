"""Streams any file that libsndfile reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import soundfile

from livedialog.arrays import Samples
from livedialog.audio.files.wav_repair import FileTail, WavLayout, wav_layout
from livedialog.audio.source import AudioSource
from livedialog.errors import InputError

_AT_MOST_16_BITS = {"PCM_S8", "PCM_U8", "PCM_16", "ULAW", "ALAW", "GSM610", "IMA_ADPCM", "MS_ADPCM"}
_MP3_TAIL_BYTES = 8192  # the last frames, and tags
_UNKNOWN_LENGTH = 2**63 - 1


class UnknownFormatError(Exception):
    """libsndfile cannot open the file; FFmpeg still may."""


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after every read, which puts clicks into MP3 and Opus.
        return False


def sample_dtype(subtype: str) -> str:
    return "int16" if subtype in _AT_MOST_16_BITS else "float32"


def open_sound_file(path: Path) -> AudioSource:
    if path.suffix.lower() in (".raw", ".pcm"):
        raise InputError(f"{path} has no header; pipe it in: livedialog replay - --rate HZ < FILE")
    layout = wav_layout(path)
    try:
        if not layout and _is_underestimated_mp3(path):
            raise UnknownFormatError
        with _opened(path, layout) as sound:
            rate, channels, subtype = sound.samplerate, sound.channels, sound.subtype
            samples = None if sound.frames == _UNKNOWN_LENGTH else sound.frames
            if sound.format == "FLAC" and samples:
                _check_end(path, sound)
    except (soundfile.LibsndfileError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise UnknownFormatError from error
    if layout and subtype == "PCM_24" and layout.block_align == 4 * channels:
        # libsndfile would take three bytes a sample, and give noise.
        raise InputError(f"{path} holds 24-bit samples in 4 bytes each; save it as a standard WAV")

    def blocks(size: int) -> Iterator[Samples]:
        try:
            with _opened(path, layout) as sound:
                while len(block := sound.read(size, sample_dtype(subtype), always_2d=True)):
                    yield block
        except soundfile.LibsndfileError:
            raise damaged(path) from None

    return AudioSource(rate, channels, samples, blocks)


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is cut off or damaged; copy it again, or save what is left with: "
        "ffmpeg -i FILE rescued.wav"
    )


def _check_end(path: Path, sound: soundfile.SoundFile) -> None:
    try:
        sound.seek(sound.frames - 1)
    except soundfile.LibsndfileError:
        raise damaged(path) from None


def _is_underestimated_mp3(path: Path) -> bool:
    """libsndfile guesses the length of an MP3 that states none, and silently stops at its guess."""
    # Without the file's name, libsndfile also keeps quiet about an .mp3 that is none.
    with path.open("rb") as file, _Sequential(file) as sound:
        if sound.format != "MP3" or not 0 < sound.frames < _UNKNOWN_LENGTH:
            return False
        sound.seek(sound.frames - 1)
        return path.stat().st_size - file.tell() > _MP3_TAIL_BYTES


@contextmanager
def _opened(path: Path, layout: WavLayout | None) -> Iterator[soundfile.SoundFile]:
    with _Sequential(path.absolute()) as sound:  # to libsndfile, a bare "-" is standard input
        if not (layout and layout.unfinished):
            yield sound
            return
        if "ADPCM" in sound.subtype or not soundfile.check_format("RAW", sound.subtype):
            raise damaged(path)
        form = (sound.samplerate, sound.channels, sound.subtype, "LITTLE", "RAW")
    with FileTail(path, layout.start) as tail, _Sequential(tail, "r", *form) as headerless:
        yield headerless

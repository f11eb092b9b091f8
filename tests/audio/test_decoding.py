"""Recordings as users have them: formats, damage, a file a person, and pipes."""

import io
import os
import struct
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from livedialog.arrays import as_float
from livedialog.audio.sound_file import SAMPLE_FORMATS
from livedialog.audio.speaker_channels import open_pcm
from livedialog.errors import InputError
from tests.audio_files import RATE, open_audio, tones, whole, write_container


def error(heard, wanted):
    """The largest difference, away from the edges where codecs and resamplers ring."""
    return np.abs(as_float(heard[: len(wanted)]) - as_float(wanted))[2000:-2000].max()


@pytest.fixture
def save(tmp_path):
    def save(name, samples, rate=RATE, **options):
        soundfile.write(tmp_path / name, samples, rate, **options)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "options", "dtype", "tolerance"),
    [
        ("a.wav", {}, np.int16, 0),
        ("a.flac", {}, np.int16, 0),
        ("a.sph", {"format": "NIST"}, np.int16, 0),
        ("a.wav", {"format": "RF64"}, np.int16, 0),
        ("a.wav", {"subtype": "PCM_24"}, np.float32, 0),
        ("a.wav", {"subtype": "ULAW"}, np.int16, 0.01),
        ("a.mp3", {}, np.float32, 0.02),
        ("a.ogg", {"subtype": "OPUS"}, np.float32, 0.05),
    ],
)
def test_formats(save, name, options, dtype, tolerance):
    heard = whole(open_audio([save(name, as_float(tones()), **options)]))
    assert (heard.dtype, len(heard)) == (dtype, RATE)
    assert error(heard, tones()) <= tolerance


@pytest.mark.parametrize("size", [0, 1000, 0xFFFFFFFF])
@pytest.mark.parametrize("form", ["WAV", "WAVEX", "RF64"])
def test_a_crashed_recorders_wav_is_read_to_its_end(save, form, size):
    path = save("a.wav", tones(), format=form)
    content = bytearray(path.read_bytes())
    if form == "RF64":
        struct.pack_into("<QQQ", content, content.index(b"ds64") + 8, size, size, size // 4)
    else:
        struct.pack_into("<I", content, 4, size)
        struct.pack_into("<I", content, content.index(b"data") + 4, size)
    path.write_bytes(content + b"\1")  # it died inside a sample
    assert np.array_equal(whole(open_audio([path])), tones())


def test_tags_after_the_audio_are_not_audio(save):
    path = save("a.wav", tones())
    path.write_bytes(path.read_bytes() + b"id3 " + struct.pack("<I", 9000) + bytes(9000))
    assert np.array_equal(whole(open_audio([path])), tones())


def test_an_mp3_without_a_length_is_read_to_its_end(save):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (RATE, 2))
    path = save("a.mp3", np.vstack((noise, np.zeros((29 * RATE, 2)))), bitrate_mode="VARIABLE")
    path.write_bytes(path.read_bytes().replace(b"Xing", bytes(4)))
    assert len(whole(open_audio([path]))) >= 30 * RATE


def test_chosen_channels(save):
    path = save("a.wav", tones(channels=4))
    assert np.array_equal(whole(open_audio([path], (4, 2))), tones(channels=4)[:, [3, 1]])
    assert open_audio([path]).channels == 4
    assert open_audio([save("c.wav", tones(channels=9))], most=15).channels == 9
    other = save("b.wav", tones())
    assert error(whole(open_audio([path, other], (1, 2))), tones()) == 0


def test_six_people_with_a_file_each(save):
    paths = [save(f"{n}.wav", tones(channels=6)[:, n]) for n in range(6)]
    assert error(whole(open_audio(paths)), tones(channels=6)) == 0
    with pytest.raises(InputError, match="2 to 6 people"):
        open_audio([*paths, save("7.wav", tones(channels=1))])


def test_two_files_of_different_rates_and_lengths(save):
    first = save("a.wav", tones(2, 44100)[:, 0], 44100)
    source = open_audio([first, save("b.flac", tones(1)[:, 1])])
    heard = whole(source)
    assert (source.rate, len(heard)) == (RATE, 2 * RATE)
    assert error(heard, tones(1)) < 0.001
    assert np.isnan(heard[RATE:, 1]).all() and not np.isnan(heard[:, 0]).any()
    assert np.array_equal(heard, whole(source, 50_000), equal_nan=True)


@pytest.mark.parametrize("late_ms", [100, -100])
@pytest.mark.parametrize("two_files", [False, True])
def test_a_late_second_channel_is_moved_earlier(save, late_ms, two_files):
    clicks = np.zeros((RATE, 2), np.int16)
    clicks[8000, 0] = clicks[8000 + 16 * late_ms, 1] = 9000
    paths = [save("a.wav", clicks[:, 0]), save("b.wav", clicks[:, 1])]
    heard = whole(open_audio(paths if two_files else [save("c.wav", clicks)], offset_ms=late_ms))
    assert np.nanargmax(heard, axis=0).tolist() == [8000, 8000]


def test_one_channel_is_a_mix(save):
    assert open_audio([save("a.wav", tones(channels=1))]).channels == 1
    assert open_audio([save("b.wav", tones())], (2,)).channels == 1
    assert open_pcm(io.BytesIO(bytes(100)), RATE, 1, "s16le").channels == 1


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.m4a"])
def test_an_excerpt_is_what_reading_from_the_start_gives(save, tmp_path, name):
    noise = np.random.default_rng(0).integers(-3000, 3000, (3 * RATE, 2), np.int16) + tones(3)
    path = write_container(tmp_path / name, [noise]) if "m4a" in name else save(name, noise)
    source = open_audio([path], (2,))
    heard = as_float(whole(source))
    for first in (0, 20001, len(heard) - 500):
        excerpt = as_float(source.excerpt(first, 4000))
        assert np.abs(excerpt - heard[first : first + 4000]).mean() < 0.02


def test_a_tag_in_another_encoding_does_no_harm(tmp_path):
    path = write_container(tmp_path / "a.mkv", [tones()], "pcm_s16le", tags={"title": "ZoXX"})
    path.write_bytes(path.read_bytes().replace(b"ZoXX", b"Zo\xeb\xff"))
    assert error(whole(open_audio([path])), tones()) == 0


def test_plain_files_do_not_load_ffmpeg(save):
    paths = [save(f"a.{ending}", tones()) for ending in ("wav", "flac", "ogg", "mp3")]
    program = (
        "import sys, pathlib; from livedialog.audio.decoding import open_file\n"
        "for name in sys.argv[1:]: list(open_file(pathlib.Path(name)).source.blocks(999))\n"
        "sys.exit('av' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, *paths]).returncode == 0


def test_very_high_rates_are_brought_down(save):
    source = open_audio([save("a.wav", tones(0.5, 192000), 192000)])
    assert error(whole(source), tones(0.5, source.rate)) < 0.001


def test_m4a(tmp_path):
    heard = whole(open_audio([write_container(tmp_path / "a.m4a", [tones()])]))
    assert error(heard, tones()) < 0.1


def test_a_track_a_person_and_holes_in_time(tmp_path):
    tracks = [tones()[:, :1], tones()[:, 1:]]
    path = write_container(
        tmp_path / "a.mkv", tracks, "pcm_s16le", lambda time: not 0.19 < time < 0.39
    )
    wanted = as_float(tones())
    wanted[3200:6400] = np.nan
    assert np.array_equal(whole(open_audio([path])), wanted, equal_nan=True)


def test_a_playlist_does_not_open_other_files(save, tmp_path):
    save("a.wav", tones())
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(InputError, match="not audio"):
        open_audio([tmp_path / "list.m4a"])


@pytest.fixture(scope="module")
def bad_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")

    def save(name, samples, rate=RATE):
        soundfile.write(folder / name, samples, rate)

    (folder / "empty.wav").touch()
    (folder / "text.wav").write_text("Dear reader, " * 50)
    save("header.wav", tones(0))
    save("slow.wav", tones(), 4000)
    save("mono.wav", tones(channels=1))
    save("seven.wav", tones(channels=7))
    save("four.wav", tones(channels=4))
    save("unused.wav", tones(channels=4) * np.int16([1, 0, 1, 0]))
    save("with-mix.wav", (tones() @ [[1, 0, 0.7], [0, 1, 0.3]]).astype(np.int16))
    os.truncate(write_container(folder / "cut.m4a", [tones(0.2)]), 900)
    write_container(folder / "tracks.mkv", [tones(0.1)] * 2, "pcm_s16le")
    for name in ("a.sln", "a.ulaw"):
        (folder / name).write_bytes(tones().tobytes())
    sphere = "NIST_1A\n   1024\nchannel_count -i 2\nsample_rate -i 8000\nsample_n_bytes -i 1\n"
    sphere += "sample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n"
    (folder / "packed.sph").write_bytes(sphere.encode().ljust(1024) + b"ajkg" + bytes(500))
    return folder


@pytest.mark.parametrize(
    ("names", "channels", "cause"),
    [
        ("absent.wav", (), "does not exist"),
        ("empty.wav", (), "is empty"),
        ("header.wav", (), "holds no audio"),
        ("text.wav", (), "not audio"),
        ("cut.m4a", (), "cut short or damaged"),
        ("a.sln", (), "no header.*-f s16le -ar 8000"),
        ("a.ulaw", (), "no header.*-f mulaw"),
        ("packed.sph", (), "shorten-packed mu-law.*sph2pipe"),
        ("tracks.mkv", (), "two tracks.*--channels 1,3"),
        ("unused.wav", (), "silent.*--channels 1,3"),
        ("with-mix.wav", (), "mixes of others.*--channels 1,2"),
        ("slow.wav", (), "4000 Hz"),
        ("seven.wav", (), "7 channels; choose up to 6"),
        ("four.wav", (1, 5), "no channel 5"),
        ("four.wav", (2, 2), "different channels"),
        ("mono.wav mono.wav", (), "given twice"),
        ("mono.wav four.wav", (), "--channels 1,1"),
    ],
)
def test_bad_input_is_refused_on_opening(bad_files, names, channels, cause):
    with pytest.raises(InputError, match=cause):
        open_audio([bad_files / name for name in names.split()], channels)


def test_public_samples_are_too_short_or_misaligned(shared_data):
    paths = list((shared_data / "formats" / "wav").iterdir())
    assert paths
    for path in paths:
        with pytest.raises(InputError, match=r"less than 10 ms|24-bit samples in 4 bytes"):
            open_audio([path])


@pytest.mark.parametrize("sample_format", SAMPLE_FORMATS)
def test_piped_formats(sample_format):
    subtype, endian, _ = SAMPLE_FORMATS[sample_format]
    raw = io.BytesIO()
    soundfile.write(raw, as_float(tones()), RATE, subtype, endian, "RAW")
    heard = whole(open_pcm(io.BytesIO(raw.getvalue()), RATE, 2, sample_format))
    assert len(heard) == RATE
    assert error(heard, tones()) < 0.01


def test_a_pipe_gives_what_has_arrived():
    content = tones().tobytes()
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as stream:
        os.write(writing, content[:4])
        blocks = open_pcm(stream, RATE, 2, "s16le").blocks(RATE)
        first = next(blocks)
        os.write(writing, content[4:43])
        second = next(blocks)
        os.write(writing, content[43:81])
        os.close(writing)
        assert (len(first), len(second)) == (1, 9)
        assert np.array_equal(np.concatenate([first, second, *blocks]), tones()[:20])


@pytest.mark.parametrize(("content", "cause"), [(b"", "is empty"), (b"RIFF....", "file header")])
def test_bad_pipes(content, cause):
    with pytest.raises(InputError, match=cause):
        open_pcm(io.BytesIO(content), RATE, 2, "s16le")

"""A file's timeline is kept: through unsent silence, joins, late starts, damage and cuts."""

import io
import os
import struct
import tarfile
import zipfile
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pytest
import soundfile

from livedialog.arrays import as_float
from livedialog.audio.audio_file import UnknownFormatError
from livedialog.audio.decoding import open_file
from livedialog.audio.speaker_channels import stated_starts
from livedialog.errors import InputError
from tests.audio_files import (
    RATE,
    as_broadcast_wav,
    bursts,
    missing,
    near,
    ogg_pages,
    open_audio,
    renumbered,
    sounding,
    tones,
    whole,
    write_container,
)

TURNS = [(0.5, 1.5), (2.5, 3.0), (4.5, 5.5)]


def in_turns(time):
    return time < 0.02 or time > 5.95 or any(a - 0.03 < time < b + 0.1 for a, b in TURNS)


def saved(path, samples, rate=RATE, **options):
    soundfile.write(path, as_float(samples), rate, **options)
    return path


def kinds(source):
    return [finding.kind for finding in source.findings()]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.webm", "libopus"), ("a.mp4", "libopus"), ("a.ogg", "libopus"), ("a.mka", "pcm_s16le")],
)
def test_unsent_silence_is_silence(tmp_path, name, codec):
    options = {"page_duration": "1"} if name == "a.ogg" else {}
    path = write_container(tmp_path / name, [bursts(*TURNS)], codec, in_turns, **options)
    source = open_audio([path])
    assert near(sounding(source), TURNS)
    assert (len(missing(source)), kinds(source)) == (0, [])


def test_unsent_silence_between_ogg_pages(tmp_path):
    path = write_container(tmp_path / "a.ogg", [bursts(*TURNS)], "libopus", page_duration="100000")
    pages = ogg_pages(path.read_bytes())
    ends = [struct.unpack_from("<q", page, 6)[0] / 48000 for page in pages]
    path.write_bytes(
        renumbered(
            p for p, end in zip(pages, ends, strict=True) if in_turns(end - 0.1) or in_turns(end)
        )
    )
    assert near(sounding(open_audio([path])), TURNS)


@pytest.mark.parametrize("codec", ["libopus", "pcm_s16le"])
def test_a_hole_in_the_middle_of_sound_is_missing(tmp_path, codec):
    path = write_container(tmp_path / "a.mkv", [tones(4)], codec, lambda t: not 0.99 < t < 1.99)
    source = open_audio([path])
    assert near(missing(source), (1, 2)) and kinds(source) == ["audio_gap"]


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("a.ogg", {}, 0.02),
        ("a.ogg", {"subtype": "OPUS"}, 0.02),
        ("a.wav", {}, 0),
        ("a.wav", {"subtype": "ULAW"}, 0),
        ("a.aiff", {}, 0),
        ("a.flac", {}, 0),
        ("a.mp3", {}, 0.2),
    ],
)
def test_files_joined_end_to_end_are_read_whole(tmp_path, capfd, name, options, tolerance):
    audio, path = bursts(*TURNS), tmp_path / name
    halves = [saved(path, half, **options).read_bytes() for half in np.split(audio, [2 * RATE])]
    path.write_bytes(b"".join(halves))
    source = open_audio([path])
    assert near(sounding(source), TURNS, tolerance)
    assert (kinds(source), capfd.readouterr().err) == ([], "")


def test_chunks_with_headers_that_state_no_size(tmp_path):
    chunk = bytearray(saved(tmp_path / "a.wav", tones()).read_bytes())
    chunk[4:8] = chunk[40:44] = b"\xff" * 4
    (tmp_path / "a.wav").write_bytes(chunk * 3)
    source = open_audio([tmp_path / "a.wav"])
    assert np.array_equal(whole(source), np.vstack([tones()] * 3)) and not kinds(source)


def test_chained_streams_of_other_rates_and_channels(tmp_path):
    path = tmp_path / "a.ogg"
    first = saved(path, bursts((0.5, 1), seconds=2)).read_bytes()
    path.write_bytes(first + saved(path, bursts((1, 2), seconds=3, rate=44100), 44100).read_bytes())
    assert near(sounding(open_audio([path])), [(0.5, 1), (3, 4)])
    path.write_bytes(first + saved(path, tones()).read_bytes())
    with pytest.raises(InputError, match="chained"):
        open_audio([path])


def test_two_streams_in_one_ogg(tmp_path):
    tracks = [bursts((1, 2), seconds=3), bursts((0.5, 1), seconds=3)]
    source = open_audio([write_container(tmp_path / "a.ogg", tracks, "libopus")])
    assert near(sounding(source, 0), (1, 2)) and near(sounding(source, 1), (0.5, 1))
    assert not kinds(source)


@cache
def noisy_ogg(subtype):
    noise = np.random.default_rng(0).integers(-300, 300, (8 * RATE, 1), np.int16)
    sound = bursts((0.2, 0.5), (7, 7.5), seconds=8) + noise
    return saved(io.BytesIO(), sound, format="OGG", subtype=subtype).getvalue()


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
@pytest.mark.parametrize("harm", ["flipped", "removed", "overwritten"])
def test_a_damaged_ogg_page_is_missing_and_the_rest_keeps_its_time(tmp_path, subtype, harm):
    path, pages = tmp_path / "a.ogg", ogg_pages(noisy_ogg(subtype))
    page, rate = pages[4], 48000 if subtype == "OPUS" else RATE
    lost = [struct.unpack_from("<q", each, 6)[0] / rate for each in pages[3:5]]
    flipped = page[:-9] + bytes([page[-9] ^ 1]) + page[-8:]
    pages[4] = {"flipped": flipped, "removed": b"", "overwritten": bytes(len(page))}[harm]
    path.write_bytes(b"".join(pages))
    source = open_audio([path])
    assert near(sounding(source), [(0.2, 0.5), (7, 7.5)], 0.02)
    assert near(missing(source), lost)
    (finding,) = source.findings()
    assert finding.kind == "damaged" and near(np.array(finding.spans) / 100, lost)


def test_a_damaged_flac_frame_is_missing(tmp_path):
    content = bytearray(saved(path := tmp_path / "a.flac", tones(4)).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 50] = bytes(50)
    path.write_bytes(content)
    source = open_audio([path])
    heard = as_float(whole(source))
    known = ~np.isnan(heard[:, 0])
    assert np.array_equal(heard[known], as_float(tones(4))[known])
    assert 0.8 < known.mean() < 1 and kinds(source) == ["damaged"]


@pytest.mark.parametrize("when", ["before opening", "after opening"])
@pytest.mark.parametrize(
    "ending", ["wav", "rf64", "w64", "aiff", "au", "nist", "flac", "mp3", "ogg", "mka", "m4a"]
)
def test_a_file_that_is_cut_short_keeps_its_length(tmp_path, ending, when):
    noise, path = (
        np.random.default_rng(0).integers(-3000, 3000, (8 * RATE, 2), np.int16),
        tmp_path / f"a.{ending}",
    )
    if ending in ("mka", "m4a"):
        write_container(path, [noise], **{"movflags": "faststart"} if ending == "m4a" else {})
    else:
        saved(path, noise)
    source = open_audio([path])
    os.truncate(path, path.stat().st_size // 2 + 1)
    if when == "before opening":
        source = open_audio([path])
    ((start, end),) = missing(source)
    assert 2.5 < start < 4.1 and kinds(source) == ["cut_short"]
    # Ogg states no length, but for that of the page that was torn.
    assert abs(end - 8) < 0.15 or (ending, when) == ("ogg", "before opening")


@pytest.mark.parametrize("size", [0x7FFFFFFF, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_piped_wavs_placeholder_size_is_no_loss(tmp_path, size):
    content = bytearray(saved(path := tmp_path / "a.wav", tones()).read_bytes())
    struct.pack_into("<I", content, 40, size)
    path.write_bytes(content)
    source = open_audio([path])
    assert len(whole(source)) == RATE and not kinds(source)


def test_a_finding_follows_its_person_through_offsets_and_rates(tmp_path):
    ann = saved(tmp_path / "ann.wav", tones(4, channels=1))
    bob = saved(tmp_path / "bob.wav", tones(4, 48000), 48000)
    os.truncate(bob, 44 + 3 * 48000 * 4)
    source = open_audio([ann, bob], (1, 2), offset_ms=500)
    whole(source), whole(source)
    (finding,) = source.findings()
    assert (finding.speaker, finding.spans) == (1, ((250, 350),))
    assert finding.sentence(["Ann", "Bob"]).startswith("Bob's recording is cut short, and 1 s")


@pytest.mark.parametrize(
    ("ending", "codec"), [("mka", "libopus"), ("ogg", "libopus"), ("mp4", "aac"), ("ts", "aac")]
)
def test_a_containers_start_is_stated(tmp_path, ending, codec):
    paths = [
        write_container(
            tmp_path / f"{start}.{ending}", [tones(4, channels=1)], codec, start_s=start
        )
        for start in (0.5, 3)
    ]
    files = list(map(open_file, paths))
    first, second = stated_starts(files)
    assert second - first == pytest.approx(2.5, abs=0.02)
    assert len(whole(files[1].source)) / files[1].source.rate < 4.2 and not kinds(files[1].source)


@pytest.mark.parametrize(
    ("seconds", "apart"), [((36000, 36003), 3), ((86399, 1), 2), ((0, 2), 2), ((0, 36000), None)]
)
def test_broadcast_wavs_state_their_starts(tmp_path, seconds, apart):
    paths = [as_broadcast_wav(saved(tmp_path / f"{s}.wav", tones(4)), s * RATE) for s in seconds]
    first, second = stated_starts(list(map(open_file, paths)))
    assert apart == (second and second - first)
    plain = open_file(saved(tmp_path / "plain.wav", tones(4)))
    assert stated_starts([open_file(paths[1]), plain]) == [None, None]


def test_when_a_file_was_recorded(tmp_path):
    path = saved(tmp_path / "a.wav", tones())
    assert open_file(path).recorded_at is None
    assert open_file(as_broadcast_wav(path, 0)).recorded_at == datetime(2026, 1, 5, 10)
    tags = {"creation_time": "2026-01-05T09:00:00Z"}
    phone = write_container(tmp_path / "a.m4a", [tones()], tags=tags)
    assert open_file(phone).recorded_at == datetime(2026, 1, 5, 9, tzinfo=UTC)
    assert open_file(write_container(tmp_path / "b.m4a", [tones()])).recorded_at is None


@pytest.mark.parametrize("archive", ["zip", "tar"])
def test_an_uncompressed_archive_is_not_played(tmp_path, archive):
    member, path = write_container(tmp_path / "a.aac", [tones(5)]), tmp_path / f"call.{archive}"
    with zipfile.ZipFile(path, "w") if archive == "zip" else tarfile.open(path, "w") as file:
        (file.write if archive == "zip" else file.add)(member, member.name)
    with pytest.raises(UnknownFormatError):
        open_file(path)


@pytest.mark.parametrize(
    ("magic", "speech", "silence"),
    [
        (b"#!AMR\n", b"\x3c" + bytes(31), b"\x44" + bytes(5)),
        (b"#!AMR-WB\n", b"\x14" + bytes(32), b"\x4c" + bytes(5)),
    ],
    ids=["narrowband", "wideband"],
)
def test_amr_frames_for_silence_are_silence(tmp_path, magic, speech, silence):
    pause = (silence + b"\x7c" * 7) * 5  # a description of the noise, then frames without data
    (tmp_path / "a.amr").write_bytes(magic + pause + speech * 50 + pause + speech * 50 + pause)
    source = open_audio([tmp_path / "a.amr"])
    assert len(whole(source)) == round(4.4 * source.rate)
    assert (len(missing(source)), kinds(source)) == (0, [])


def with_a_track_in_an_unknown_codec(path, *others):
    content = write_container(path, [*others, tones()]).read_bytes()
    before, _, after = content.rpartition(b"stsd")
    path.write_bytes(before + b"stsd" + after.replace(b"mp4a", b"apac").replace(b"esds", b"dapa"))
    return path


@pytest.mark.parametrize(("channels", "findings"), [(2, []), (1, ["track_left_out"])])
def test_a_track_in_an_unknown_codec_leaves_the_others_readable(tmp_path, channels, findings):
    path = with_a_track_in_an_unknown_codec(tmp_path / "a.mov", tones(channels=channels))
    source = open_audio([path])
    assert (source.channels, kinds(source)) == (channels, findings) and len(whole(source)) >= RATE
    with pytest.raises(InputError, match="codec that cannot be read"):
        open_file(with_a_track_in_an_unknown_codec(tmp_path / "b.mov"))

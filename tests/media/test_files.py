import io
import itertools
import os
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
import soxr

from benchmarks.accuracy.file_forms import FORMS, Clip, Form, resave
from lipwise.errors import LipwiseError
from lipwise.media import files, tracks
from lipwise.media.files import read_media, read_sound
from lipwise.media.stream import Gap, Picture, Sound

RATE = 16_000
BURST = 1.0
"""Seconds at which the test clip's one sound starts and its square lights up."""


def make_clip(seconds):
    time = np.arange(seconds * RATE) / RATE
    sound = 0.5 * np.sin(2 * np.pi * 440 * time) * ((time >= BURST) & (time < BURST + 0.4))
    pictures = []
    for start in range(0, seconds * RATE, 640):
        pixels = np.full((48, 64), 40, np.uint8)
        pixels[:16, :16] = 220 if start >= BURST * RATE else 40
        pictures.append(Picture(start, pixels))
    return Clip(sound.astype(np.float32), pictures)


CLIP = make_clip(3)


class Pipe(io.RawIOBase):
    def __init__(self, data):
        self._data = io.BytesIO(data)

    def read(self, size):
        return self._data.read(min(size, 1000))


def length_of(item):
    return item.length if isinstance(item, Gap) else len(item.samples)


def split(items):
    """The sound with NaN for gaps, and the pictures, checking that each comes just before its block."""
    blocks, pictures, clock, early = [], [], 0, []
    for item in items:
        if isinstance(item, Picture):
            assert item.time >= clock
            assert item.pixels.dtype == np.uint8
            early.append(item)
        else:
            assert 0 < length_of(item) <= 2 * RATE
            clock += length_of(item)
            assert all(picture.time < clock for picture in early)
            pictures, early = pictures + early, []
            blocks.append(item.samples if isinstance(item, Sound) else np.full(item.length, np.nan))
    assert not early
    return np.concatenate(blocks), pictures


def onset(sound):
    level = np.abs(sound - np.nanmedian(sound))
    return np.argmax(level > np.nanmax(level) / 2) / RATE


@pytest.mark.parametrize("name", FORMS)
def test_every_form_keeps_sound_and_pictures_in_time(name, tmp_path, caplog):
    form = FORMS[name]
    clip = Clip(CLIP.sound, CLIP.pictures[:28]) if name in ("portrait", "720p", "1080p") else CLIP
    sound, pictures = split(read_media(resave(clip, name, tmp_path)))
    expected = BURST + form.shift
    assert len(sound) / RATE == pytest.approx(3 + form.shift, abs=0.1)
    if form.audio_codec:
        assert onset(sound) == pytest.approx(expected, abs=0.025)
    else:
        assert np.isnan(sound).all()
    lit = [p.time / RATE for p in pictures if p.pixels[4, 4] > p.pixels[-4, -4] + 30]
    if not form.video_codec:
        assert not pictures
    elif name not in ("no-face", "face-lost"):
        assert lit[0] == pytest.approx(expected, abs=0.045)
    assert not caplog.records


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_pictures_come_upright(rotation, mirrored, tmp_path):
    _, pictures = split(read_media(resave(CLIP, Form(rotation=rotation, mirrored=mirrored), tmp_path)))
    np.testing.assert_allclose(pictures[-1].pixels, CLIP.pictures[-1].pixels.astype(float), atol=8)


@pytest.mark.parametrize("file_name", ["clip.mp4", "clip.avi", "clip.ts"])
def test_b_frames_lose_no_picture(file_name, tmp_path):
    form = Form(file_name, audio_codec=None, b_frames=3)
    _, pictures = split(read_media(resave(CLIP, form, tmp_path)))
    assert np.diff([picture.time for picture in pictures]).tolist() == pytest.approx([640] * 74, abs=10)


@pytest.mark.parametrize("name", ["late-sound", "late-pictures", "pictures-lead", "mpeg-ts"])
def test_time_is_the_same_whichever_track_is_asked_for(name, tmp_path):
    path = resave(CLIP, name, tmp_path)
    sound, pictures = split(read_media(path))
    alone, none = split(read_media(path, pictures=False))
    np.testing.assert_array_equal(alone, sound)
    silent, seen = split(read_media(path, sound=False))
    assert not none
    assert np.isnan(silent).all()
    assert [picture.time for picture in seen] == [picture.time for picture in pictures]


def test_a_track_that_was_not_asked_for_still_tells_the_time(tmp_path):
    wav, film = resave(CLIP, "wav", tmp_path), resave(CLIP, "no-sound", tmp_path)
    for items in (read_media(wav, sound=False), read_media(film, pictures=False)):
        assert list(items) == [Gap(2 * RATE), Gap(RATE)]
    with pytest.raises(LipwiseError, match="no sound track"):
        read_sound(film)


def write_pieces(path, starts):
    """Half a second of a constant level at each of the times."""
    with av.open(str(path), "w") as output:
        stream = output.add_stream("pcm_s16le", rate=RATE, layout="mono")
        for start in starts:
            frame = av.AudioFrame.from_ndarray(np.full((1, RATE // 2), 2**14, np.int16), "s16", "mono")
            frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), round(start * RATE)
            output.mux(stream.encode(frame))
    return path


def test_holes_are_padded_but_jitter_is_not(tmp_path):
    sound, _ = split(read_media(write_pieces(tmp_path / "holes.mkv", [0, 0.52, 1.25, 6])))
    expected = np.repeat([0.5, 0, 0.5, np.nan, 0.5], [16_000, 4_000, 8_000, 68_000, 8_000])
    np.testing.assert_array_equal(sound, expected)


def test_wild_timestamps_cannot_fill_memory(tmp_path):
    assert len(read_sound(write_pieces(tmp_path / "reset.mkv", [0, 100_000]))) == RATE
    with pytest.raises(LipwiseError, match="more than an hour"):
        read_sound(write_pieces(tmp_path / "sparse.mkv", range(0, 300_000, 3000)))


def test_joined_recordings_follow_one_another(tmp_path):
    sound, pictures = split(read_media(io.BytesIO(resave(CLIP, "mpeg-ts", tmp_path).read_bytes() * 2)))
    assert len(pictures) == 150
    assert onset(sound[3 * RATE :]) == pytest.approx(BURST, abs=0.06)


@pytest.mark.parametrize("short", ["sound", "pictures"])
def test_a_track_that_ends_early_does_not_hold_the_other_back(short, tmp_path, monkeypatch):
    monkeypatch.setattr(tracks, "MOST_WAITING_BYTES", 10_000)
    monkeypatch.setattr(files, "MOST_WAITING_BLOCKS", 2)
    noise = np.random.default_rng(0).integers(0, 255, (750, 48, 64), np.uint8)
    pictures = [Picture(640 * index, pixels) for index, pixels in enumerate(noise)]
    sound = make_clip(30).sound
    clip = Clip(sound[: 3 * RATE], pictures) if short == "sound" else Clip(sound, pictures[:25])
    data = resave(clip, Form("clip.mkv", audio_codec="pcm_s16le"), tmp_path).read_bytes()
    file, items, clock = io.BytesIO(data), [], 0
    for item in read_media(file):
        items.append(item)
        clock += 0 if isinstance(item, Picture) else length_of(item)
        assert file.tell() / len(data) < clock / len(sound) + 0.6
    heard, seen = split(items)
    assert (len(heard), len(seen)) == (len(sound), len(clip.pictures))
    np.testing.assert_allclose(heard[: len(clip.sound)], clip.sound, atol=1e-4)


def test_memory_does_not_grow_with_length(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.zeros(600 * RATE, np.int16), RATE)
    tracemalloc.start()
    total = sum(map(length_of, read_media(tmp_path / "long.wav")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 600 * RATE
    assert peak < 3e6


@pytest.mark.parametrize("name", ["wav", "mp4", "mov", "webm-live", "mpeg-ts"])
def test_a_pipe_reads_as_the_file_does(name, tmp_path, caplog):
    path = resave(CLIP, name, tmp_path)
    sound, pictures = split(read_media(path))
    piped, seen = split(read_media(Pipe(path.read_bytes())))
    np.testing.assert_array_equal(piped, sound)
    assert len(seen) == len(pictures)
    assert not caplog.records


def test_shared_formats_equal_what_soundfile_reads(shared):
    paths = sorted((shared / "formats").rglob("*.wav"))
    assert len(paths) >= 10
    for path in paths:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        expected = samples.mean(axis=1) if rate == RATE else soxr.resample(samples.mean(axis=1), rate, RATE)
        np.testing.assert_allclose(read_sound(path), expected, atol=1e-5, err_msg=path.name)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"])
@pytest.mark.parametrize("channels", [1, 2, 9])
def test_any_width_and_channel_count(subtype, channels, tmp_path):
    path = tmp_path / "noise.wav"
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, (5000, channels)), RATE, subtype)
    np.testing.assert_allclose(read_sound(path), soundfile.read(path, always_2d=True)[0].mean(1), atol=1e-6)


CUT_FORMS = [
    *(FORMS[name] for name in ("wav", "mkv", "mpeg-ts")),
    Form("clip.flac", None, "flac"),
    Form("clip.opus", None, "libopus", rate=48_000),
]


@pytest.mark.parametrize(
    ("form", "open_as"),
    [*itertools.product(CUT_FORMS, [io.BytesIO, Pipe]), (FORMS["mp3-cover-art"], io.BytesIO)],
    ids=lambda value: getattr(value, "file_name", None),
)
def test_a_truncated_file_yields_what_it_holds_and_warns(form, open_as, tmp_path, caplog):
    noise = np.random.default_rng(0).normal(0, 0.1, 6 * RATE).astype(np.float32)
    data = resave(Clip(noise, make_clip(6).pictures), form, tmp_path).read_bytes()
    whole, _ = split(read_media(open_as(data), pictures=False))
    assert not caplog.records
    cut = len(data) * 2 // 3 | 1  # A transport stream may end after any whole packet, and those are even.
    part, _ = split(read_media(open_as(data[:cut]), pictures=False))
    assert 2.5 * RATE < len(part) < 4.5 * RATE
    np.testing.assert_allclose(part[: 2 * RATE], whole[: 2 * RATE], atol=1e-6)
    assert ["cut short" in record.message for record in caplog.records] == [True]


def wav_of(samples, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, np.array(samples, float), rate, "FLOAT", format="WAV")
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"path\ttext\nclip.wav\thello\n" * 99, "not an audio or video file"),
        (np.random.default_rng(0).bytes(20_000), "not an audio or video file"),
        (b"P5\n2 2\n255\n\1\2\3\4", "still picture"),
        (wav_of([]), "no sound"),
        (wav_of([0.1] * 99)[:30], "header is damaged"),
        (wav_of([0.1, np.nan] * 99), "NaN"),
        (wav_of([0.1, np.inf] * 99), "infinite"),
        (wav_of([0.1] * 99, rate=1), "sample rate of 1 Hz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_get_one_line_with_the_cause(data, cause, tmp_path):
    (tmp_path / "bad.mp3").write_bytes(data)
    with pytest.raises(LipwiseError, match=rf"^\S*bad\.mp3: .*{cause}.*\Z"):
        list(read_media(tmp_path / "bad.mp3"))


def test_missing_files_folders_and_unfinished_mp4s_are_named(tmp_path):
    cut = resave(CLIP, "mp4", tmp_path)
    os.truncate(cut, cut.stat().st_size // 2)
    for path, cause in ((tmp_path / "gone.wav", "No such file"), (tmp_path, "directory"), (cut, "cut short")):
        with pytest.raises(LipwiseError, match=cause):
            read_sound(path)


def test_a_path_is_never_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = resave(CLIP, "wav", tmp_path)
    for name in ("file:clip.wav", "concat:clip.wav|clip.wav"):
        with pytest.raises(LipwiseError, match="No such file"):
            read_sound(name)
    path.rename("concat:100%d.wav")
    assert len(read_sound("concat:100%d.wav")) == 3 * RATE


@pytest.mark.parametrize("recognised", [True, False])
@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile clip.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nclip.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_nothing(playlist, recognised, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if not recognised:
        monkeypatch.setattr("lipwise.media.containers._PLAYLISTS", ())
    resave(CLIP, "mpeg-ts", tmp_path)
    (tmp_path / "list.m3u8").write_text(playlist)
    with pytest.raises(LipwiseError, match="playlist" if recognised else "not an audio"):
        read_sound("list.m3u8")


@pytest.mark.parametrize("name", ["wav", "mp4", "mkv", "mpeg-ts"])
def test_damage_never_gives_a_traceback(name, tmp_path):
    data = np.frombuffer(resave(CLIP, name, tmp_path).read_bytes(), np.uint8)
    rng, read = np.random.default_rng(0), 0
    for _ in range(15):
        damaged = data.copy()
        damaged[rng.integers(-2000, 2000, 8)] = rng.integers(0, 256, 8)
        try:
            items = list(read_media(io.BytesIO(damaged.tobytes())))
        except LipwiseError as error:
            assert "\n" not in str(error)
        else:
            assert all(np.isfinite(item.samples).all() for item in items if isinstance(item, Sound))
            read += 1
    assert read

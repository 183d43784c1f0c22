"""Writes a clip again in each form that users' devices save, to compare with its original.

    clip = load_clip("talk.mp4")
    path = resave(clip, "rotated-90", folder)

A word said at time t in the clip is said at t + FORMS[name].shift in the new file.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import soxr

from lipwise.media.files import read_media, read_sound
from lipwise.media.stream import SAMPLE_RATE, Picture, Seconds
from lipwise.numeric import Floats, Pixels

TICKS = 90_000


@dataclass(frozen=True)
class Clip:
    sound: Floats
    """Mono, 16 kHz. Use `dataclasses.replace` to mix noise in."""
    pictures: list[Picture]


def load_clip(path: str | Path) -> Clip:
    return Clip(read_sound(path), [item for item in read_media(path) if isinstance(item, Picture)])


@dataclass(frozen=True)
class Form:
    file_name: str = "clip.mp4"
    video_codec: str | None = "libx264"
    audio_codec: str | None = "aac"
    rate: int = SAMPLE_RATE
    remix: Callable[[Floats], list[Floats]] = lambda sound: [sound]
    """From the mono sound to the file's channels."""
    redraw: Callable[[Pixels, float], Pixels] = lambda pixels, _: pixels
    """Takes a picture and how far through the clip it is, from 0 to 1."""
    frame_steps: tuple[Seconds, ...] = ()
    """Times between pictures, used in turn. With none, the clip's own."""
    b_frames: int = 0
    rotation: int = 0
    """Degrees anticlockwise that a player must turn the stored pictures."""
    mirrored: bool = False
    sound_from: Seconds = 0.0
    pictures_from: Seconds = 0.0
    """Each track lacks what comes before this time."""
    lead_in: Seconds = 0.0
    """Grey pictures, with no sound, for this long ahead of the clip."""
    first_timestamp: Seconds = 0.0
    live: bool = False
    """Written as a browser records: with no duration and no index."""
    cover_art: bool = False

    @property
    def shift(self) -> Seconds:
        return self.lead_in


def _framed(width: int, height: int) -> Callable[[Pixels, float], Pixels]:
    def redraw(pixels: Pixels, _: float) -> Pixels:
        scale = min(width / pixels.shape[1], height / pixels.shape[0])
        scaled = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        rows, columns = height - scaled.shape[0], width - scaled.shape[1]
        return np.pad(scaled, ((rows // 2, rows - rows // 2), (columns // 2, columns - columns // 2)), "edge")

    return redraw


def _grey(first: float, last: float) -> Callable[[Pixels, float], Pixels]:
    return lambda pixels, through: np.full_like(pixels, 128) if first <= through <= last else pixels


def _dim(pixels: Pixels, _: float) -> Pixels:
    return (12 + pixels // 4).astype(np.uint8)


FORMS: dict[str, Form] = {
    "mp4": Form(),
    **{f"{fps}-fps": Form(frame_steps=(1 / fps,)) for fps in (15, 30, 60)},
    "variable-rate": Form(frame_steps=(0.02, 0.06, 0.033, 0.08, 0.027, 0.04)),
    "b-frames": Form(b_frames=3),
    "late-sound": Form("clip.mkv", audio_codec="flac", sound_from=0.2),
    "late-pictures": Form(pictures_from=0.2),
    "pictures-lead": Form("clip.mkv", audio_codec="flac", lead_in=1.0),
    "not-at-zero": Form("clip.mkv", audio_codec="flac", first_timestamp=100.0),
    **{f"rotated-{degrees}": Form(rotation=degrees) for degrees in (0, 90, 180, 270)},
    "selfie": Form(rotation=270, mirrored=True),
    "portrait": Form(redraw=_framed(720, 1280)),
    "720p": Form(redraw=_framed(1280, 720)),
    "1080p": Form(redraw=_framed(1920, 1080)),
    "dim": Form(redraw=_dim),
    "grey-opening": Form(redraw=_grey(0, 0.1)),
    "face-lost": Form(redraw=_grey(0.4, 0.55)),
    "no-face": Form(redraw=_grey(0, 1)),
    "no-sound": Form(audio_codec=None),
    "mov": Form("clip.mov", audio_codec="pcm_s16le", rate=48_000),
    "mkv": Form("clip.mkv", audio_codec="libopus", rate=48_000),
    "webm-live": Form("clip.webm", "libvpx", "libopus", rate=48_000, live=True),
    "mpeg-ts": Form("clip.ts", rate=48_000, b_frames=2, first_timestamp=1.4),
    "mp3-cover-art": Form("clip.mp3", None, "libmp3lame", rate=44_100, cover_art=True),
    **{f"{rate // 1000}-khz": Form(rate=rate) for rate in (22_050, 44_100, 48_000, 96_000)},
    "telephone": Form("clip.mov", audio_codec="pcm_mulaw", rate=8_000),
    "left-silent": Form(remix=lambda sound: [0 * sound, sound]),
    "right-silent": Form(remix=lambda sound: [sound, 0 * sound]),
    "24-bit": Form("clip.mov", audio_codec="pcm_s24le", rate=96_000),
    "float": Form("clip.mkv", audio_codec="pcm_f32le", rate=44_100),
    "wav": Form("clip.wav", None, "pcm_s16le", rate=44_100),
    "quiet": Form("clip.mov", audio_codec="pcm_s16le", remix=lambda sound: [sound * 10 ** (-25 / 20)]),
    "dc-offset": Form("clip.mov", audio_codec="pcm_s16le", remix=lambda sound: [0.8 * sound + 0.1]),
    "odd-name": Form("Zoë's café: take 100% (2).MP4"),
}


def resave(clip: Clip, form: str | Form, folder: Path) -> Path:
    """Writes the clip into `folder`, which is made if need be. Give each form a folder of its own."""
    form = FORMS[form] if isinstance(form, str) else form
    folder.mkdir(parents=True, exist_ok=True)
    path = folder.absolute() / form.file_name
    with av.open(str(path), "w", options={"live": "1"} if form.live else {}) as output:
        packets = [
            *(_encode_pictures(output, clip, form) if form.video_codec else []),
            *(_encode_sound(output, clip, form) if form.audio_codec else []),
            *(_encode_cover(output) if form.cover_art else []),
        ]
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def _encode_sound(output: Any, clip: Clip, form: Form) -> list[Any]:
    sound = soxr.resample(clip.sound, SAMPLE_RATE, form.rate)
    channels = np.array(form.remix(sound[round(form.sound_from * form.rate) :]), np.float32)
    layout = "mono" if len(channels) == 1 else "stereo"
    stream = output.add_stream(form.audio_codec, rate=form.rate, layout=layout)
    stream.cctx.bit_rate = 96_000
    first = round((form.first_timestamp + form.lead_in + form.sound_from) * form.rate)
    packets = []
    for done in range(0, channels.shape[1], 1024):
        frame = av.AudioFrame.from_ndarray(channels[:, done : done + 1024].copy(), "fltp", layout)
        frame.sample_rate, frame.time_base, frame.pts = form.rate, Fraction(1, form.rate), first + done
        packets += stream.encode(frame)
    return [*packets, *stream.encode(None)]


def _encode_pictures(output: Any, clip: Clip, form: Form) -> list[Any]:
    times = np.array([picture.time for picture in clip.pictures]) / SAMPLE_RATE
    wanted = times
    if form.frame_steps:
        wanted = np.cumsum([0, *np.resize(form.frame_steps, int(times[-1] / min(form.frame_steps)) + 1)])
    wanted = wanted[(wanted >= form.pictures_from) & (wanted <= times[-1])]
    stream = output.add_stream(form.video_codec, rate=round(1 / np.diff(wanted).mean()), pix_fmt="yuv420p")
    stream.time_base = stream.codec_context.time_base = Fraction(1, TICKS)
    stream.codec_context.thread_count = 1
    if form.video_codec == "libx264":
        stream.cctx.options = {"preset": "ultrafast", "crf": "20", "bf": str(form.b_frames)}
    else:
        stream.cctx.options = {"deadline": "realtime", "cpu-used": "8", "b": "1M"}
    if form.rotation or form.mirrored:
        stream.set_display_rotation(form.rotation, hflip=form.mirrored)
    packets = []
    for time in (*np.arange(-form.lead_in, -0.02, 0.04), *wanted):
        pixels = form.redraw(clip.pictures[np.abs(times - time).argmin()].pixels, time / times[-1])
        pixels = np.rot90(pixels if time >= 0 else np.full_like(pixels, 128), -form.rotation // 90)
        if not stream.codec_context.is_open:
            stream.cctx.height, stream.cctx.width = pixels.shape
        frame = _frame(pixels, "yuv420p")
        frame.time_base, frame.pts = (
            Fraction(1, TICKS),
            round((form.first_timestamp + form.lead_in + time) * TICKS),
        )
        packets += stream.encode(frame)
    return [*packets, *stream.encode(None)]


def _encode_cover(output: Any) -> list[Any]:
    stream = output.add_stream("mjpeg", width=64, height=64, pix_fmt="yuvj420p")
    stream.disposition = av.stream.Disposition.attached_pic
    return [*stream.encode(_frame(np.full((64, 64), 200, np.uint8), "yuvj420p")), *stream.encode(None)]


def _frame(luma: Pixels, pixel_format: str) -> av.VideoFrame:
    no_colour = np.full((len(luma) // 2, luma.shape[1]), 128, np.uint8)
    return av.VideoFrame.from_ndarray(np.vstack([luma, no_colour]), pixel_format)

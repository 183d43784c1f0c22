"""What `lipwise doctor` checks. Each fault comes with its fix."""

import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import warm_up
from lipwise.core.stream import Stream
from lipwise.daemon.sources.capture import LiveCapture
from lipwise.errors import LipwiseError
from lipwise.features.tracking import MouthTracker
from lipwise.media.camera import Camera
from lipwise.media.devices import settle
from lipwise.media.microphone import Microphone
from lipwise.media.stream import Decibels, Picture, Seconds, to_samples
from lipwise.numeric import Floats

SILENT: Decibels = -75.0
QUIET: Decibels = -50.0
MOST_CLIPPED = 0.001
FEWEST_FPS = 13
DARK = 40
_BLOCK = to_samples(0.1)


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "FIX"]
    subject: str
    text: str


def check_engine(config: Config) -> Iterator[Finding]:
    try:
        engine = Engine.load(config)
    except LipwiseError as error:
        yield Finding("FIX", "model", str(error))
        return
    model = config.model or "the bundled English model"
    yield Finding("ok", "model", f"{model}, with a grammar of {len(engine.grammar.words)} words")
    if not engine.watches and config.streams != "audio":
        yield Finding("note", "lips", "not read yet; run `lipwise enroll NAME`, then give --profile NAME")
    elif engine.watches and not (engine.opens_camera or config.camera):
        yield Finding("note", "lips", "`lipwise run` reads them only if you name a camera, as in --camera 0")


def check_microphone(config: Config, seconds: Seconds) -> Iterator[Finding]:
    with Microphone(config.microphone, config.channel) as microphone:
        settle([microphone], ("opening", "stalled"), 5.0)
        for number, name in microphone.available.items():
            yield Finding("note", "found", f"microphone {number}: {name}")
        if microphone.state not in ("ok", "muted"):
            yield Finding("FIX", "microphone", microphone.problem.removeprefix("microphone "))
            return
        form = f"{microphone.rate} Hz, {microphone.channels} ch"
        yield Finding("ok", "microphone", f"{microphone.name} ({form}); say something for {seconds:g} s")
        blocks, end = [np.zeros(_BLOCK, np.float32)], time.monotonic() + seconds
        while time.monotonic() < end:
            blocks += [np.asarray(block.samples, np.float32) for block in microphone.blocks(wait=0.1)]
    yield judge_level(np.concatenate(blocks))


def judge_level(sound: Floats) -> Finding:
    blocks = sound[: len(sound) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    loudest = 10 * np.log10(blocks.var(axis=1).max() + 1e-12)
    if (clipped := np.mean(np.abs(sound) > 0.98)) > MOST_CLIPPED:
        return Finding("FIX", "level", f"clipping in {clipped:.1%} of samples; turn the input volume down")
    if loudest < SILENT:
        fix = "unmute it, allow this program to use it, or name another with --microphone"
        return Finding("FIX", "level", f"the microphone is silent; {fix}")
    if loudest < QUIET:
        return Finding("note", "level", f"only {loudest:.0f} dB; if you spoke, turn the input volume up")
    return Finding("ok", "level", f"{loudest:.0f} dB at the loudest")


def check_camera(config: Config, seconds: Seconds) -> Iterator[Finding]:
    tracker, faces, brightness = MouthTracker(), [], []
    with Camera(config.camera, config.capture) as camera:
        settle([camera], ("opening", "stalled"), 25.0)  # Some take 4 s over each of five calls.
        start = time.monotonic()
        while camera.state == "ok" and time.monotonic() < start + seconds:
            for shot in camera.take(wait=0.1):
                picture = Picture(to_samples(shot.arrived - start), shot.pixels)
                faces.append(tracker.track(picture).crop is not None)
                brightness.append(shot.pixels[::8, ::8].mean())
                height, width = shot.pixels.shape
        fps = (len(faces) + camera.dropped) / max(seconds, time.monotonic() - start)
        if camera.state != "ok" or not faces:
            problem = camera.problem.removeprefix("camera ") or "delivers nothing"
            yield Finding("FIX", "camera", f"{problem}. To go by ear alone, give --streams audio")
            return
    yield Finding("ok", "camera", f"{camera.name} ({width}x{height}, {fps:.0f} pictures a second)")
    if fps < FEWEST_FPS:
        yield Finding("FIX", "camera", "too slow for lips; add light, or lower capture.width and height")
    if (seen := np.mean(faces)) >= 0.5:
        yield Finding("ok", "face", f"followed in {seen:.0%} of pictures")
    else:
        fix = "add light" if np.mean(brightness) < DARK else "face the camera from about arm's length"
        yield Finding("FIX", "face", f"no face in {1 - seen:.0%} of pictures; {fix}")


def check_delay(config: Config, seconds: Seconds) -> Iterator[Finding]:
    """Both devices at once. Only speech in view can show how late the pictures are."""
    if not (engine := Engine.load(config)).watches:
        return
    warm_up(engine)
    stream = Stream(engine, partials=False)
    with LiveCapture(config, pictures=True) as capture:
        yield Finding("note", "delay", f"keep talking, facing the camera, for up to {seconds:g} s")
        while stream.time < seconds and stream.recognizer.camera_delay is None:
            stream.push(capture.read())
    if (delay := stream.recognizer.camera_delay) is None:
        yield Finding("note", "delay", "not measured: too little speech in view; try a larger --seconds")
    else:
        total = delay + config.capture.camera_delay
        yield Finding("ok", "delay", f"pictures arrive about {total:.2f} s after their sound")

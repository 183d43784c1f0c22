"""Through the real drivers: PortAudio on a private PulseAudio, and OpenCV on an MJPEG stream."""

import signal
import subprocess
import time
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import pytest
from conftest import need
from rig import (
    HAS_PULSEAUDIO,
    LIPWISE,
    CameraServer,
    Running,
    SoundServer,
    as_played,
    jpeg,
    room_tone,
    static,
    until,
)

from lipwise.config import Config
from lipwise.core.recognizer import Recognizer
from lipwise.daemon.checkup import check_camera, check_delay, check_microphone, judge_level
from lipwise.daemon.demo import SAMPLE
from lipwise.daemon.recording import parts_in
from lipwise.daemon.sources.capture import live_items
from lipwise.errors import LipwiseError
from lipwise.events import Final, Result, Status
from lipwise.media.files import read_media, read_sound
from lipwise.media.stream import Picture, Sound

WORKING = {"ok", "muted"}


@pytest.fixture
def microphone(monkeypatch):
    need(HAS_PULSEAUDIO, "needs pulseaudio, pulseaudio-utils, libasound2-plugins and libportaudio2")
    with SoundServer() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def camera():
    with CameraServer(static()) as server:
        yield server


def test_the_daemon_outlasts_every_fault_and_its_recording_replays_alike(microphone, camera, tmp_path):
    command = as_played(read_sound(SAMPLE)[: 3 * 16_000])
    with Running("--microphone", "pulse", "--camera", camera.url, "--record", tmp_path) as daemon:
        daemon.expect(Status, state="ready", microphone="lost", camera="lost")
        microphone.start()
        daemon.expect(Status, microphone=WORKING)
        microphone.play(command)
        assert daemon.expect(Final).slots == {"state": "on", "room": "kitchen"}
        camera.start()
        daemon.expect(Status, camera="ok")

        camera.mode = "repeat"
        assert "repeats one picture" in daemon.expect(Status, camera="frozen", microphone="muted").problems[1]
        camera.mode = "live"
        daemon.expect(Status, camera="ok")
        microphone.freeze()
        camera.mode = "stall"
        daemon.expect(Status, microphone={"stalled", "lost"}, camera={"stalled", "lost"})
        microphone.thaw()
        camera.mode = "live"
        daemon.expect(Status, microphone=WORKING, camera="ok")
        microphone.kill()
        camera.kill()
        daemon.expect(Status, microphone="lost", camera="lost")
        microphone.start()
        camera.start()
        daemon.expect(Status, microphone=WORKING, camera="ok")
        microphone.play(command)
        assert daemon.expect(Final).text == "turn on the kitchen light"

        microphone.freeze()
        camera.mode = "stall"
        assert daemon.finish() == 0
    with Running("--fast", "--replay", tmp_path) as replay:
        assert replay.finish(stop=False) == 0
    live, again = (
        [msgspec.structs.replace(r, seq=0, source="", at=None) for r in d.results] for d in (daemon, replay)
    )
    assert live == again
    assert any(isinstance(item, Picture) for item in read_media(parts_in(tmp_path)[-1]))


def test_a_command_said_while_the_daemon_was_stopped_is_stale(microphone):
    command = as_played(read_sound(SAMPLE)[: 3 * 16_000])
    microphone.start()
    with Running("--microphone", "pulse", "--channel", "2") as daemon:
        assert daemon.expect(Status, microphone=WORKING).camera == "off"
        daemon.process.send_signal(signal.SIGSTOP)
        microphone.play(command).wait()
        time.sleep(4)
        daemon.process.send_signal(signal.SIGCONT)
        old = daemon.expect(Result)
        assert old.topic == "rejected" and old.reason == "stale" and old.at < time.time() - 4
        until(
            lambda: any(e.drops["microphone"] for e in list(daemon.events) if isinstance(e, Status)), "a drop"
        )
        began = time.time()
        microphone.play(command)
        assert began < daemon.expect(Final).at < time.time()


def test_live_items_gives_both_streams_or_says_that_there_is_no_microphone(microphone, camera):
    config = Config(microphone="pulse", camera=camera.url)
    with pytest.raises(LipwiseError, match="microphone pulse"), live_items(config, pictures=False):
        pass
    microphone.start()
    camera.start()
    with live_items(config, pictures=True) as endless:
        items = islice(endless, 1000)
        assert next(item for item in items if isinstance(item, Picture)).pixels.shape == (120, 160)
        assert next(item for item in items if isinstance(item, Sound)).samples.dtype == np.float32


def test_a_sound_servers_source_is_listed_and_can_be_named(microphone):
    """It has sound, where the default source is silent."""
    microphone.start()
    for module in (
        "module-null-sink sink_name=desk norewinds=1",
        "module-remap-source source_name=usb master=desk.monitor source_properties=device.description=Acme",
    ):
        subprocess.run(["pactl", "load-module", *module.split()], check=True)
    with Path("/dev/urandom").open("rb") as hiss:
        microphone.client("--playback", "--device=desk", "--volume=30000", "--latency-msec=400", stdin=hiss)
    found = list(check_microphone(Config(microphone="acme"), 2))
    assert "microphone usb: Acme" in [finding.text for finding in found]
    assert found[-2].text.startswith("usb (") and found[-1][:2] == ("ok", "level")


def test_doctor_names_the_fixes_for_silence_and_for_no_face(microphone, camera):
    microphone.start()
    camera.start()
    command = [*LIPWISE, "doctor", "--seconds", "1", "--microphone", "pulse", "--camera", camera.url]
    doctor = subprocess.run(command, capture_output=True, text=True)
    assert doctor.returncode == 1
    faults = " ".join(line for line in doctor.stdout.splitlines() if line.startswith("FIX"))
    assert "silent; unmute it" in faults and "face the camera" in faults


def test_doctor_names_the_fixes_for_no_portaudio_and_no_camera(tmp_path, monkeypatch):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    config = Config(camera=str(tmp_path / "video9"))
    (microphone,), (camera,) = check_microphone(config, 1), check_camera(config, 1)
    assert microphone.verdict == "FIX" and "apt install libportaudio2" in microphone.text
    assert camera.verdict == "FIX" and "plug it in" in camera.text


def test_doctor_tells_clipping_from_a_good_level():
    speech = read_sound(SAMPLE)
    assert judge_level(speech).verdict == "ok"
    assert "turn the input volume down" in judge_level(np.clip(8 * speech, -1, 1)).text
    assert "turn the input volume up" in judge_level(room_tone(1)).text


def test_doctor_gives_a_camera_delay_only_once_it_is_measured(microphone, camera, monkeypatch):
    microphone.start()
    camera.start()
    config = Config(microphone="pulse", camera=camera.url, require=("lips",))
    assert "not measured" in list(check_delay(config, 0.5))[-1].text
    monkeypatch.setattr(Recognizer, "camera_delay", 0.21)
    assert "0.21 s after" in list(check_delay(config, 0.5))[-1].text


def test_doctor_finds_a_face(shared, camera):
    clip = read_media(shared / "corpora/grid/s1/bwat3s.mp4")
    camera.pictures = [jpeg(item.pixels) for item in clip if isinstance(item, Picture)][5:]
    camera.start()
    *_, face = check_camera(Config(camera=camera.url), 2)
    assert (face.subject, face.verdict) == ("face", "ok")

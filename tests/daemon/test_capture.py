import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rig import until

from lipwise.daemon.sources.timeline import Timeline
from lipwise.media import devices
from lipwise.media.camera import without_secrets
from lipwise.media.microphone import Converter
from lipwise.media.portaudio import choose
from lipwise.media.stream import Gap, Picture, Sound, length_of

BLOCK = np.ones(480, np.float32)


def marked(value):
    return np.array([[value]])


@pytest.mark.parametrize("ppm", [200, -200])
def test_pictures_stay_on_the_sample_clock_through_an_hour_of_drift(ppm):
    timeline, rng, rate = Timeline(), np.random.default_rng(0), 16_000 * (1 + ppm / 1e6)
    block, shot, skews = np.ones(2880, np.float32), 0, []
    for heard in range(len(block), 3600 * 16_000, len(block)):
        arrived = heard / rate + min(rng.exponential(0.005), 0.1)
        while shot / 29.97 < arrived:
            timeline.add_picture(shot / 29.97, shot / 29.97 * rate)
            shot += 1
        timeline.add_sound(arrived, block)
        skews += [item.time - item.pixels for item in timeline.take() if isinstance(item, Picture)]
    assert len(skews) > 107_800 and np.abs(skews).max() < 16_000 / 29.97


@pytest.mark.parametrize("delay", [0.1, -0.1])
def test_the_camera_delay_is_taken_off(delay):
    timeline, pictures = Timeline(delay), []
    for step in range(1, 60):
        now = step * 0.03
        timeline.add_sound(now, BLOCK)
        if step == 30:
            timeline.add_picture(now, marked(0))
        pictures += [item for item in timeline.take(now) if isinstance(item, Picture)]
    assert [picture.time for picture in pictures] == [pytest.approx(16_000 * (0.9 - delay), abs=16)]


@pytest.mark.parametrize(("lost", "filler"), [(0.1, Sound), (3.0, Gap)])
def test_lost_sound_keeps_its_place_in_time(lost, filler):
    timeline = Timeline()
    timeline.add_sound(10.03, BLOCK)
    timeline.add_sound(10.06 + lost, BLOCK, follows=False)
    _, hole, _ = timeline.take()
    assert isinstance(hole, filler) and length_of(hole) == round(16_000 * lost)


@given(st.lists(st.tuples(st.sampled_from("sslpppq"), st.floats(0, 0.2)), max_size=80), st.floats(-0.2, 0.2))
def test_each_picture_comes_just_before_its_sound_or_is_counted(happenings, delay):
    timeline, now, items, shots = Timeline(delay), 0.0, [], 0
    for what, wait in [*happenings, ("q", 1), ("q", 1)]:
        now += wait
        if what == "p":
            timeline.add_picture(now, marked(shots := shots + 1))
        elif what == "q":
            timeline.add_silence(now)
        else:
            timeline.add_sound(now, BLOCK, follows=what == "s")
        items += timeline.take(now)
    items += timeline.take()
    clock, times, waiting = 0, [], []
    for item in items:
        if isinstance(item, Picture):
            waiting.append(item.time)
        else:
            assert all(clock <= time < clock + length_of(item) for time in waiting)
            clock, times, waiting = clock + length_of(item), times + waiting, []
    assert times == sorted(set(times)) and len(times) + timeline.dropped_pictures == shots


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (16_000, 1), (44_100, 2), (96_000, 6)])
def test_any_rate_and_channel_count_is_converted_with_little_held_back(rate, channels):
    tone = np.repeat(np.sin(2 * np.pi * 440 * np.arange(rate) / rate)[:, None], channels, axis=1)
    converter = Converter(rate, channels)
    sound = np.concatenate([converter.convert(b.astype("f").tobytes()) for b in np.array_split(tone, 33)])
    assert 16_000 - 48 <= len(sound) <= 16_000
    assert sound[100:] == pytest.approx(
        np.sin(2 * np.pi * 440 * np.arange(100, len(sound)) / 16_000), abs=0.01
    )


def test_a_microphone_is_found_by_name_after_its_numbers_change():
    found = [{"index": 0, "name": "Built-in 3"}, {"index": 3, "name": "Acme USB: Audio (hw:2,0)"}]
    for wanted in ("3", "acme", "Acme USB: Audio (hw:1,0)"):
        assert choose(found, wanted) is found[1]
    with pytest.raises(LookupError, match="doctor"):
        choose(found, "2")


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://ada:p@ss@camera.invalid:554/a?token=1", "rtsp://camera.invalid:554"),
        ("rtsp://camera.invalid/user=admin&password=X", "rtsp://camera.invalid"),
        ("http://[::1]:81?pwd=X", "http://[::1]:81"),
        ("/dev/v4l/by-path/pci-0:1-video-index0", "/dev/v4l/by-path/pci-0:1-video-index0"),
        ("2", "2"),
        ("admin:X@camera.invalid/video", None),
        ("rtsp:/admin:X@camera.invalid", None),
        ("rtsp://admin:1234/X@camera.invalid", None),
        ("rtsp://camera.invalid/password=a@X", None),
        ("camera.invalid/user=admin_password=X", None),
    ],
)
def test_a_cameras_password_is_not_shown(address, shown):
    assert without_secrets(address) == (shown or "(address not shown)")


class HangsOnce(devices.Device):
    KIND = "gadget"

    def __init__(self):
        super().__init__("one", capacity=3)
        self.released, self.openings = threading.Event(), 0

    def _read(self):
        self.openings += 1
        if self.openings > 1:
            for number in range(10):
                self._deliver(number)
            self._note_life()
        self.released.wait()


def test_a_hung_driver_is_reported_and_left_behind(monkeypatch):
    monkeypatch.setattr(devices, "STALL", 0.02)
    with HangsOnce() as device:
        until(lambda: device.take() or device.state == "stalled")
        assert device.problem == "gadget one: delivers nothing"
        monkeypatch.setattr(devices, "STALL", 600)
        monkeypatch.setattr(devices, "GIVE_UP", 600)
        device._deadline = 0
        device.take()
        until(lambda: device.state == "ok")
        assert (device.take(), device.dropped) == ([7, 8, 9], 7)
    device.released.set()

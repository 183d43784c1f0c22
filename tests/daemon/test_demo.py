import http.client
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import need
from rig import HAS_PULSEAUDIO, LIPWISE, PATIENCE, CameraServer, SoundServer, as_played, jpeg, until

from lipwise.cli.main import main
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.daemon.demo import SAMPLE
from lipwise.daemon.demo.lesson import Lesson
from lipwise.daemon.demo.site import Site
from lipwise.daemon.demo.stage import Stage
from lipwise.daemon.service import Service
from lipwise.daemon.sources.replay import Replay
from lipwise.daemon.sources.source import Source
from lipwise.daemon.transport import web
from lipwise.media.files import read_media, read_sound
from lipwise.media.stream import Gap, Picture, Sound
from lipwise.models.profiles import Profile


def test_with_no_portaudio_the_demo_plays_the_sample(tmp_path, monkeypatch, capsys):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    finals = re.findall(r"^final +(.*?)  ", printed, re.MULTILINE)
    assert finals == ["turn on the kitchen light", "set a timer for ten minutes", "play the next song"]
    assert "\nrejected " in printed and "synthetic" in printed and "libportaudio2" in printed


@pytest.fixture(scope="module")
def served():
    daemon = Service(Engine.load(Config()), None)
    stage = Stage(daemon)
    site = Site(daemon, stage)
    with web.serving(site, "127.0.0.1:0") as url:

        def request(path, body=None, **headers):
            connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=PATIENCE)
            connection.request("GET" if body is None else "POST", path, body, headers)
            with connection.getresponse() as response:
                return response.status

        yield SimpleNamespace(request=request, site=site, stage=stage, url=url, home=f"/{site.token}/")


def test_other_users_and_other_sites_can_neither_read_nor_drive_the_page(served):
    request, home, loud = served.request, served.home, '{"level": -10}'
    assert request(home) == 200
    for path in ("/", "/stream", "/wrong/stream", "//stream", home[:-2] + "/"):
        assert request(path) == request(path, loud) == 403
    for headers in ({"Host": "rebound.invalid"}, {"Origin": "http://other.invalid"}, {"Origin": "null"}):
        assert request(home + "stream", **headers) == request(home + "noise", loud, **headers) == 403
    assert served.stage.noise is None
    assert request(home + "../site.py") == request(home + "site.py") == 404
    ticket = f"/{served.site.ticket}"
    assert (request(ticket), request(ticket)) == (303, 403)


def test_bad_requests_from_the_page_are_refused(served):
    for name, body in (("noise", "{"), ("noise", '{"level": 99}'), ("enrol", '{"name": 3}')):
        assert served.request(served.home + name, body) == 400
    assert served.request(served.home + "noise", "", **{"Content-Length": "99999"}) == 413


def test_the_slider_adds_noise_of_its_level():
    stage = Stage(Service(Engine.load(Config()), None))
    stage.noise = -20
    source = next(stage.showing([Replay("sample", [SAMPLE], pictures=False, fast=True)]))
    blocks = [item for items in iter(source.read, None) for item in items]
    added = np.concatenate([block.samples for block in blocks if isinstance(block, Sound)]) - read_sound(
        SAMPLE
    )
    assert 20 * np.log10(added.std()) == pytest.approx(-20, abs=1)


class Reader(Source):
    """Says the sample's first command again and again."""

    def __init__(self):
        super().__init__()
        self._command = read_sound(SAMPLE)[:48_000]

    def read(self):
        return [Sound(self._command)]

    def now(self):
        return 0.0


def test_enrolment_gives_no_commands_and_then_names_the_speaker(tmp_path):
    (tmp_path / "phrases.txt").write_text("turn on the kitchen light")
    config = Config(grammar=str(tmp_path / "phrases.txt"))
    daemon = Service(Engine.load(config), None)
    stage = Stage(daemon)
    sources = stage.showing([Reader()])
    next(sources)
    stage.lesson = lesson = Lesson(config, "Ada", lips=False)
    for _ in range(3 * lesson.progress().total):
        if lesson.step == "reading":
            assert all(isinstance(item, Gap) for item in stage.read())
    until(lambda: lesson.step != "training")
    assert lesson.step == "done", lesson.progress()
    assert stage.read() is None and next(sources) is stage
    events = recognise(daemon.engine, stage.read())
    assert [event.speaker.name for event in events] == ["Ada"]

    voice = Profile("Ada").checksum("voice")
    again = Lesson(config, "ada", lips=False)
    until(lambda: again.step == "done")
    assert again.engine.config.profile == "Ada" and Profile("Ada").checksum("voice") == voice


@contextmanager
def chromium():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-background-networking disable-component-update window-size=1280,900"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


@contextmanager
def demo(*arguments, env=None):
    command = [*LIPWISE, "demo", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(
        command, env=os.environ | (env or {}), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
            process.terminate()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


def test_the_page_in_chromium(shared):
    need(shutil.which("chromium") and shutil.which("chromedriver"), "needs chromium and chromium-driver")
    need(HAS_PULSEAUDIO, "needs pulseaudio")
    clip = read_media(shared / "corpora/grid/s1/bwat3s.mp4")
    pictures = [jpeg(item.pixels) for item in clip if isinstance(item, Picture)][5:]
    with SoundServer() as microphone, CameraServer(pictures) as camera, chromium() as browser:
        microphone.start()
        camera.start()

        def text(selector):
            return " | ".join(found.text for found in browser.find_elements("css selector", selector))

        with demo("--microphone", "pulse", "--camera", camera.url, env=microphone.env) as url:
            browser.get(url)
            until(lambda: text("#face") == "Following the mouth", "the face")
            assert "timer" in text("#phrases")
            sample = read_sound(SAMPLE)
            microphone.play(as_played(np.concatenate([sample[:48_000], sample[108_000:164_000]])))
            until(lambda: text("#results .rejected .reason"), "a rejection")
            assert "room: kitchen" in text("#results .final") and "switchLight" in text("#results .intent")

            browser.find_element("id", "noise").send_keys("\ue010")  # The End key
            assert "louder than the voice" in text("#noise-text")
            browser.execute_script("showEvent({type: 'error', message: '<b id=injected>x</b>'})")
            until(lambda: "<b id=injected>" in text("#results"), "the message, once it has faded in")
            assert not browser.find_elements("id", "injected")

            browser.find_element("id", "name").send_keys("ada\n")
            assert "1 OF" in until(lambda: text("#lesson-title"), "a prompt") and text("#prompt")
            browser.find_element("id", "lesson-close").click()
            camera.kill()
            until(lambda: "camera" in text("#problems").lower() and text("#no-picture"), "the lost camera")
            assert not browser.get_log("browser")

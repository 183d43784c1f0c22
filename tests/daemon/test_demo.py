import http.client
import json
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from importlib.resources import files
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
from conftest import need
from rig import HAS_PULSEAUDIO, LIPWISE, PATIENCE, CameraServer, SoundServer, as_played, jpeg, until
from selenium import webdriver
from selenium.webdriver import Keys

from lipwise.cli.main import main
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.daemon.demo import SAMPLE
from lipwise.daemon.demo.noise import noise_loop
from lipwise.daemon.demo.site import Site
from lipwise.daemon.demo.source import DemoSource
from lipwise.daemon.service import Service
from lipwise.daemon.sources.replay import Replay
from lipwise.daemon.sources.source import Source
from lipwise.daemon.transport import web
from lipwise.events import Final, Reason
from lipwise.media.files import read_media, read_sound
from lipwise.media.stream import Gap, Picture, Sound
from lipwise.models import storage
from lipwise.models.profiles import Profile
from lipwise.models.voices import VoiceModel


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
    source = DemoSource(daemon)
    site = Site(daemon, source)
    with web.serving(site, "127.0.0.1:0") as url:

        def request(path, body=None, **headers):
            connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=PATIENCE)
            connection.request("GET" if body is None else "POST", path, body, headers)
            with connection.getresponse() as response:
                return response.status

        yield SimpleNamespace(request=request, site=site, source=source, url=url, home=f"/{site.token}/")


def test_other_users_and_other_sites_can_neither_read_nor_drive_the_page(served):
    request, home, loud = served.request, served.home, '{"level": -10}'
    assert request(home) == 200
    for path in ("/", "/scene", "/wrong/scene", "//scene", home[:-2] + "/"):
        assert request(path) == request(path, loud) == 403
    for headers in ({"Host": "rebound.invalid"}, {"Origin": "http://other.invalid"}, {"Origin": "null"}):
        assert request(home + "scene", "{}", **headers) == request(home + "noise", loud, **headers) == 403
    assert served.source.noise.level is None
    assert request(home + "../site.py") == request(home + "site.py") == 404
    ticket = f"/{served.site.ticket}"
    assert (request(ticket), request(ticket)) == (303, 403)


def test_bad_requests_from_the_page_are_refused(served):
    for name, body in (
        ("noise", "{"),
        ("noise", '{"level": 99}'),
        ("noise", '{"kind": "../sample"}'),
        ("enrol", '{"name": 3}'),
        ("enrol", '{"name": "no microphone"}'),
        ("use", '{"name": "nobody"}'),
        ("delete", '{"name": ".."}'),
        ("phrases", '{"text": "turn (on"}'),
    ):
        assert served.request(served.home + name, body) == 400
    assert served.request(served.home + "noise", "", **{"Content-Length": "99999"}) == 413


class Page:
    """The site with no browser, over a service that the test runs by hand."""

    def __init__(self, **settings):
        self.service = Service(Engine.load(Config(**settings)))
        self.source = DemoSource(self.service)
        self._site = Site(self.service, self.source)

    def post(self, path, /, **content):
        return self._site(f"/{self._site.token}/{path}", json.dumps(content).encode()).body

    def scene(self):
        return json.loads(self.post("scene"))

    def play(self, *files):
        self.service.run(self.source.showing(Replay("file", [f], pictures=True, fast=True) for f in files))
        return self.scene()


@pytest.mark.parametrize("kind", ["crowd", "television"])
def test_the_slider_adds_noise_of_its_level(kind):
    page = Page()
    page.post("noise", kind=kind, level=-20)
    source = next(page.source.showing([Replay("sample", [SAMPLE], pictures=False, fast=True)]))
    blocks = [item.samples for items in iter(source.read, None) for item in items if isinstance(item, Sound)]
    added = np.concatenate(blocks) - read_sound(SAMPLE)
    assert 20 * np.log10(added.std()) == pytest.approx(-20, abs=1.5)
    assert np.corrcoef(added, noise_loop(kind)[: len(added)])[0, 1] > 0.99


def test_the_television_gives_no_command():
    events = recognise(Engine.load(Config()), [Sound(0.05 * noise_loop("television"))])
    assert not [event.text for event in events if isinstance(event, Final)]


def test_typed_phrases_take_over_outlast_a_faulty_edit_and_give_way_again():
    page = Page()
    first = page.scene()["examples"]
    assert page.post("phrases", text="start (a | an) (ten | eight) minute timer") == "ok"
    assert set(page.scene()["examples"][:2]) == {"start a ten minute timer", "start an eight minute timer"}
    assert page.post("phrases", text="I wonder what we should have for dinner\nopen the door") == "ok"
    assert page.post("phrases", text="open (the") != "ok"
    scene = page.play(SAMPLE)
    finals = [event["text"] for event in scene["events"] if event["type"] == "final"]
    assert finals == ["i wonder what we should have for dinner"] and len(scene["examples"]) == 2
    page.post("phrases", text="")
    assert page.scene()["examples"] == first


def test_the_last_command_is_held_and_a_sound_file_shows_no_old_face(shared):
    video = shared / "corpora/grid/s1/bwat3s.mp4"
    settings = {"grammar": str(shared / "grammars/grid.jsgf"), "threshold": 0.1}  # Any command will do.
    scene = Page(**settings).play(video)
    assert scene["preview"]["mouth"] and scene["command"]["audio_weight"] < 1
    scene = Page(**settings).play(video, SAMPLE)
    [final] = [event for event in scene["events"] if event["type"] == "final"]
    assert final["face"] and scene["command"]["audio_weight"] == final["audio_weight"]
    assert scene["picture"] is None


def test_every_reason_has_plain_words():
    script = files("lipwise.daemon.demo").joinpath("page.js").read_text("utf-8")
    assert [reason for reason in get_args(Reason) if f'  "{reason}": ' not in script] == []


class Reader(Source):
    """Says the sample's first command again and again."""

    def __init__(self):
        super().__init__()
        self._command = read_sound(SAMPLE)[:48_000]

    def read(self):
        return [Sound(self._command)]

    def now(self):
        return 0.0


def test_enrolment_gives_no_commands_and_then_names_the_speaker(tmp_path, monkeypatch):
    (tmp_path / "phrases.txt").write_text("turn on the kitchen light")
    page = Page(grammar=str(tmp_path / "phrases.txt"))
    source, sources = page.source, page.source.showing([Reader()])
    monkeypatch.setattr(source, "states", lambda: {"microphone": "ok"})
    next(sources)
    assert page.post("enrol", name="Ada") == "ok"
    for _ in range(3 * source.enrolment.progress().total):
        if source.enrolment.phase == "reading":
            assert all(isinstance(item, Gap) for item in source.read())
    until(lambda: source.enrolment.phase != "training")
    assert source.enrolment.phase == "done", source.enrolment.progress()
    assert source.read() is None and next(sources) is source
    events = recognise(page.service.engine, source.read())
    assert [event.speaker.name for event in events] == ["Ada"]
    assert "enrolled already" in page.post("enrol", name="ada")
    assert page.post("enrol", name="ada", again=True) == "ok"


def enrol_voice(name):
    Profile(name).save_voice(VoiceModel.load().enroll([read_sound(SAMPLE)] * 3))


def test_profiles_are_listed_with_why_one_cannot_be_used_and_can_be_picked_or_deleted(monkeypatch):
    for name in ("Ada", "Bo"):
        enrol_voice(name)
    storage.save(Profile("Bo").folder / "lips", {"model": "another"}, {"x": np.zeros(1)}, "profile")
    page = Page()
    listed = [(profile["name"], profile["problem"]) for profile in page.scene()["profiles"]]
    assert listed == [("Ada", ""), ("Bo", "made for another model")]
    monkeypatch.setattr(page.source, "states", lambda: {"microphone": "ok", "camera": "lost"})
    assert "needs a camera" in page.post("enrol", name="Bo", again=True)
    page.post("phrases", text="open the door")
    assert page.post("use", name="Ada") == "ok" != page.post("use", name="Bo")
    assert page.scene()["profile"] == "Ada" and set(page.source.engine.grammar.words) == {
        "open",
        "the",
        "door",
    }
    assert page.post("delete", name="Ada") == "ok"
    assert page.scene()["profile"] is None and Profile.all() == [Profile("Bo")]


@contextmanager
def chromium():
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
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


class Visitor:
    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((found) => found.checkVisibility()).map((found) => found.textContent).join(" | ")"""
        return self.browser.execute_script(script, selector)

    def sees(self, selector, words):
        until(lambda: words in self.text(selector) or time.sleep(0.2), f"{words!r} in {selector}")

    def in_view(self, selector):
        script = """const box = arguments[0].getBoundingClientRect();
            return box.height > 0 && box.top >= 0 && box.bottom <= innerHeight && box.right <= innerWidth"""
        return self.browser.execute_script(script, self.find(selector))

    def focus(self):
        return self.browser.switch_to.active_element.get_attribute("id")


def speak_and_add_noise(visitor, microphone):
    visitor.sees("#face", "Following the mouth")
    assert "timer" in visitor.text("#phrases") and "no enrolment" in visitor.text("#trust-note")
    sample = read_sound(SAMPLE)
    microphone.play(as_played(np.concatenate([sample[:48_000], sample[108_000:164_000]])))
    visitor.sees("#results .rejected", "not one of the phrases")
    assert "Closest" not in visitor.text("#results")
    assert "room: kitchen" in visitor.text("#results .final") and "switchLight" in visitor.text(".intent")
    visitor.browser.execute_script("showEvent({type: 'error', message: '<b id=injected>x</b>'})")
    assert "<b id=injected>" in visitor.text("#results") and not visitor.text("#injected")
    visitor.find("#television").click()
    visitor.find("#noise").send_keys(Keys.END)
    visitor.sees("#noise-text", "louder than the voice")


def look_in_seven_tabs(visitor, url):
    browser, label, trust = visitor.browser, visitor.text("#noise-text"), visitor.text("#ears")
    first = browser.current_window_handle
    for _ in range(6):
        browser.switch_to.new_window("tab")
        browser.get(url)
    visitor.sees("#noise-text", label)
    assert visitor.find("#television").is_selected() and visitor.text("#ears") == trust != ""
    visitor.find("#noise").send_keys(Keys.HOME)
    browser.switch_to.window(first)
    visitor.sees("#noise-text", "off")


def type_phrases_and_manage_a_profile(visitor):
    visitor.find("#own summary").click()
    visitor.find("#own-text").send_keys("open the pod bay doors", Keys.TAB, Keys.ENTER)
    visitor.sees("#phrases", "open the pod bay doors")
    visitor.find("[aria-label='Use Bo']").click()
    visitor.sees("#profiles", "in use")
    visitor.find("[aria-label='Delete Bo']").click()
    visitor.browser.switch_to.alert.accept()
    until(lambda: not visitor.text("#profiles"), "the profile to go")


def enrol_on_a_phone_and_lose_the_camera(visitor, camera):
    phone = {"width": 390, "height": 664, "deviceScaleFactor": 1, "mobile": True}
    visitor.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    visitor.find("#name").send_keys("ada\n")
    until(lambda: visitor.focus() == "enrolment", "the prompt to take the focus")
    assert "1 of" in visitor.text("#enrolment-title")
    assert visitor.in_view("#picture") and visitor.in_view("#prompt")
    camera.kill()
    visitor.sees("#enrolment-note", "Waiting for the camera")
    visitor.browser.switch_to.active_element.send_keys(Keys.ESCAPE)
    until(lambda: visitor.focus() == "name", "the focus to come back")
    visitor.sees("#problems", "no video comes from there")
    visitor.find("#problems li:last-child button").send_keys(Keys.ENTER)
    until(lambda: "camera" not in visitor.text("#problems"), "the notice to close")


def test_the_page_in_chromium(shared):
    need(shutil.which("chromium") and shutil.which("chromedriver"), "needs chromium and chromium-driver")
    need(HAS_PULSEAUDIO, "needs pulseaudio")
    enrol_voice("Bo")
    clip = read_media(shared / "corpora/grid/s1/bwat3s.mp4")
    pictures = [jpeg(item.pixels) for item in clip if isinstance(item, Picture)][5:]
    with SoundServer() as microphone, CameraServer(pictures) as camera, chromium() as browser:
        microphone.start()
        camera.start()
        visitor = Visitor(browser)
        with demo("--microphone", "pulse", "--camera", camera.url, env=microphone.env) as (process, url):
            browser.get(url)
            speak_and_add_noise(visitor, microphone)
            look_in_seven_tabs(visitor, url)
            type_phrases_and_manage_a_profile(visitor)
            enrol_on_a_phone_and_lose_the_camera(visitor, camera)
            camera.start()
            visitor.sees("#face", "Following the mouth")
            visitor.find("#name").send_keys("ada\n")
            visitor.sees("#enrolment-close", "Cancel")
            assert not browser.get_log("browser")
            browser.execute_script("scrollTo(0, document.body.scrollHeight)")
            process.terminate()
            assert process.wait(PATIENCE) == 0
        visitor.sees("#stopped", "lipwise demo")
        assert visitor.in_view("#stopped") and not visitor.text("#face, #enrolment-close")

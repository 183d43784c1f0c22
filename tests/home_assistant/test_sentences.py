"""The grammar of a house, and what can be tried of the set-up with no Home Assistant."""

import http.server
import json
import logging
import threading
from contextlib import contextmanager

import pytest
from serving import Collector, default_engine
from websockets.sync.server import serve

from lipwise import LipwiseError
from lipwise.daemon.home_assistant.client import Refused, Server, Unreachable
from lipwise.daemon.home_assistant.house import Entity, House, entities_of
from lipwise.daemon.home_assistant.sentences import UNEXPOSED, Sentences
from lipwise.daemon.home_assistant.watch import HouseWatch
from lipwise.daemon.service import Service
from lipwise.grammar.expansions import Rules
from lipwise.grammar.language import compile_rules

TOKEN = "a-secret-token"
HOUSE = House(
    (
        Entity("light", ("Lamp 2", "Reading Light"), ("Study",), color_modes=frozenset({"brightness"})),
        Entity("light", ("Porch Light",), color_modes=frozenset({"onoff"})),
        Entity("switch", ("3D Printer",), ("Garage",)),
        Entity("cover", ("Big Door",), ("Garage",), device_class="garage", features=3),
        Entity("climate", ("Heating",), ("Study",), features=1, temperatures=(7, 35)),
        Entity("media_player", ("Radio",), features=4),
    )
)


def reader(house):
    sentences = Sentences(house, {})
    grammar = compile_rules(Rules({}, sentences.rules + sentences.decoys))
    return lambda text: grammar.interpret(text.split()), sentences.skipped


@pytest.fixture(scope="module")
def read():
    return reader(HOUSE)[0]


@pytest.mark.parametrize(
    ("offered", "not_offered"),
    [
        ("set the lamp two to ten percent", "set the porch light to ten percent"),
        ("turn on the lamp two", "set the lamp two to red"),
        ("turn off the lights in the study", "turn off the lights in the garage"),
        ("turn on the three d printer in the garage", "turn on the three d printer in the study"),
        ("open the garage door in the garage", "open the blinds in the garage"),
        ("close the big door", "set the big door to ten percent"),
        ("set the heating to thirty five degrees", "set the heating to thirty six degrees"),
        ("set the volume to ten", "pause the music"),
        ("what time is it", "what is the weather"),
    ],
)
def test_only_what_the_house_can_do_is_offered(read, offered, not_offered):
    assert read(offered) and not read(not_offered)


def test_sentences_mean_the_same_only_if_they_do_the_same(read):
    assert read("turn on the lamp two") == read("switch reading light on") != read("turn off the lamp two")
    assert read("turn off the lights") != read("turn off all the lights")
    assert read("volume up by ten") != read("volume down by ten")
    assert read("set the heating to twenty one point five").written == "set the Heating to 21.5"


def test_triggers_are_said_as_written_and_what_cannot_be_is_named():
    long = " ".join(f"[{word}]" for word in "abcdefghijklmnopqrst")
    triggers = ["(un|)dock[ the] robot[s]", "(dim;now) by {1..9:n}%", "call [{who}]", long + " go"]
    bad = ["play {song}", "use <rule>", "開燈", f"({long}|stop)", "count {9..1:n}"]
    read, skipped = reader(House((), (*triggers, *bad)))
    assert read("undock the robots").written == "undock the robots" and read("dock robot") and read("b t go")
    assert read("now dim by five percent").written == "now dim by 5%"
    assert read("call").values == {"trigger": "call [{who}]"}
    for template in ("call [{who}]", *bad):
        assert any(f"trigger {template!r}" in line for line in skipped)


def test_a_name_is_never_syntax_and_one_that_cannot_be_said_costs_only_itself():
    names = ["Lamp (Left) | {x} <y> [z]", "1..3", "台灯", "💡", "Küche"]
    read, skipped = reader(House(tuple(Entity("switch", (name,)) for name in names)))
    assert read("turn on lamp left x y z").values == {"name": names[0]} and read("turn on küche")
    assert [line.split("'")[1] for line in skipped] == ["台灯", "💡"]


def test_an_unexposed_entity_is_a_decoy_unless_its_words_are_offered():
    others = tuple(Entity("switch", (name,)) for name in ("Lamp 4", "PorchLight", "Study Lights", "台灯"))
    read, skipped = reader(House(HOUSE.entities, (), others))
    assert read("turn on lamp four").intent == UNEXPOSED and not read("turn on porchlight") and not skipped
    assert read("turn on the study lights").intent == "HassTurnOn"


def test_an_older_home_assistant_gives_the_friendly_name_and_the_aliases():
    [entity] = entities_of(
        {"light.a": {"friendly_name": "Desk Lamp"}},
        {"light.a": {"aliases": ["Work Light"], "device_id": "d"}},
        [{"id": "d", "area_id": "s"}],
        [{"area_id": "s", "name": "Study", "floor_id": "f"}],
        [{"floor_id": "f", "name": "Upstairs"}],
    )
    assert (entity.names, entity.area, entity.floor) == (
        ("Desk Lamp", "Work Light"),
        ("Study",),
        ("Upstairs",),
    )


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:8123",
        "http://",
        f"http://127.0.0.1:{TOKEN}",
        f"http://u:{TOKEN}@127.0.0.1",
        f"http://127.0.0.1/?t={TOKEN}",
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(url, monkeypatch):
    monkeypatch.setenv("LIPWISE_HA_TOKEN", TOKEN)
    with pytest.raises(LipwiseError, match="URL") as error:
        Server.at(url)
    assert TOKEN not in str(error.value)


def test_with_no_token_it_says_where_one_goes(monkeypatch):
    monkeypatch.delenv("LIPWISE_HA_TOKEN", raising=False)
    with pytest.raises(LipwiseError, match="LIPWISE_HA_TOKEN"):
        Server.at("http://127.0.0.1:8123")


@contextmanager
def on_a_thread(server):
    threading.Thread(target=server.serve_forever).start()
    try:
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"
    finally:
        server.shutdown()


def refusing(received):
    def talk(connection):
        connection.send(json.dumps({"type": "auth_required"}))
        received.append(connection.recv())
        connection.send(json.dumps({"type": "auth_invalid", "message": received[-1]}))

    return on_a_thread(serve(talk, "127.0.0.1", 0, logger=logging.Logger("unheard")))


def test_the_token_is_in_no_log_and_follows_no_redirect(caplog):
    class Redirect(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.send_response(302)
            self.send_header("Location", url.replace("http", "ws"))
            self.send_header("Content-Length", "0")
            self.end_headers()

    caplog.set_level(logging.DEBUG)
    with (
        refusing(received := []) as url,
        on_a_thread(http.server.HTTPServer(("127.0.0.1", 0), Redirect)) as other,
    ):
        with pytest.raises(Unreachable), Server(other, TOKEN).visit():
            pass
        assert not received
        with pytest.raises(Refused) as error, Server(url, TOKEN).visit():
            pass
    assert TOKEN in received[0] and TOKEN not in f"{caplog.text} {error.value} {Server(url, TOKEN)}"


def test_it_starts_with_home_assistant_down_and_takes_a_grammar_from_outside_as_the_users_own():
    service = Service(default_engine(), events := Collector())
    with on_a_thread(serve(lambda connection: connection.send("<html>"), "127.0.0.1", 0)) as url:
        watch = HouseWatch(service, Server(url, TOKEN))
    assert "trying again" in events[0].message
    assert not service.engine.grammar.interpret(["turn", "on", "the", "kitchen", "light"])
    service.switch(service.engine.parse_grammar("open sesame"))
    watch.poll()
    assert all(service.engine.grammar.interpret(text.split()) for text in ("open sesame", "what time is it"))

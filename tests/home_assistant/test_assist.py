"""Against a real Home Assistant, from the satellite's sound to the service call."""

import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import need
from rig import until

from benchmarks.home_assistant import house, rig, sampling
from benchmarks.home_assistant.scenes import beside_talk, quiet, readers, trimmed
from lipwise.daemon.home_assistant.sentences import TRIGGER, Sentences
from lipwise.grammar.expansions import Rules
from lipwise.grammar.language import compile_rules
from lipwise.media.files import read_sound

UP_TO_DATE = "up to date"


@pytest.fixture(scope="module")
def home(shared, tmp_path_factory):
    need(not (reason := rig.missing()), reason)
    folder = tmp_path_factory.mktemp("house")
    (own := folder / "own.txt").write_text("quantity 500\n")
    with rig.namespace() as inside, ExitStack() as assistant, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIPWISE_HOME", str(folder / "lipwise"))
        home = SimpleNamespace(inside=inside, own=own)

        def boot(plan):
            home.assist = assistant.enter_context(rig.home_assistant(inside, folder, plan))

        def speech(name, voice="john"):
            return trimmed(read_sound(shared / f"cases/speech/{name.replace(' ', '-')}.{voice}.opus"))

        def say(name, voice="john"):
            return home.assist.speak(home.pipeline, quiet(speech(name, voice)).sound)

        home.boot, home.shut_down, home.speech, home.say = boot, assistant.close, speech, say
        boot(house.plan())
        options = ("--grammar", own, "--wake-phrase", "Hey Workshop", "--wake-phrase", "okay computer")
        with rig.lipwise(inside, home.assist.tokens["admin"], *options) as home.lipwise:
            home.port = home.lipwise.port()
            home.pipeline = home.assist.call("add_wyoming", home.port)
            yield home


def turning_on(entity):
    return [[f"{entity.partition('.')[0]}.turn_on", {"entity_id": [entity]}]]


def test_it_reads_the_house_and_names_what_it_skips(home):
    assert "exposed entities: 300; sentence triggers: 5" in home.lipwise.log
    skipped = [line for line in home.lipwise.log.splitlines() if "skipped" in line]
    assert len(skipped) == 2 and "play {album} by {artist}" in skipped[0] and "台灯" in skipped[1]


def test_assist_takes_every_template_as_the_grammar_means_it(home):
    found = sampling.read_house(home.inside, home.assist.tokens["admin"])
    rules, rng = Sentences(found, {}).rules, np.random.default_rng(0)
    grammar = compile_rules(Rules({}, rules))
    first = {name: names[0] for e in found.entities for names in (e.names, e.area) for name in names}
    first |= {room.lower().replace(" ", "_"): room for floor in house.FLOORS.values() for room in floor}
    misread = []
    for _, rule in rules:
        meaning = grammar.interpret(list(sampling.said(rule, rng)))
        outcome = home.assist.call("type", meaning.written)
        if meaning.intent == TRIGGER:
            assert outcome["calls"][0][1]["number"] == house.TRIGGERS.index(meaning.values[TRIGGER])
            continue
        intent, slots = outcome["intents"][-1] if outcome["intents"] else (None, {})
        slots = {
            slot: first.get(value, value) for slot, value in slots.items() if slot != "preferred_area_id"
        }
        meant = dict(meaning.values)
        if meant.pop("here", None):
            meant["area"] = "Kitchen"
        if "volume_step_down" in meant:
            meant["volume_step"] = -meant.pop("volume_step_down")
        if slots.get("name") == "Garage Door" and meant.get("device_class") == "garage":
            continue  # Its name is also that of its kind.
        if (intent, slots) != (meaning.intent, meant):
            misread.append(f"{meaning.written}: {meaning.intent} {meant}, but {intent} {slots}")
    assert not misread, "\n".join(misread)


@pytest.mark.parametrize(
    ("said", "voice", "entity"),
    [
        ("turn on the wifi plug", "john", "switch.wi_fi_plug"),
        ("turn on the bedroom two", "ljspeech", "switch.bedroom_2"),
        ("turn on the room one oh one heater", "john", "switch.room_101_heater"),
        ("turn on the ex box three sixty", "ljspeech", "media_player.xbox_360"),
    ],
)
@pytest.mark.parametrize("talk", [False, True])
def test_an_awkward_name_makes_its_call_on_600_ms_more_sound(home, shared, said, voice, entity, talk):
    speech, rng = home.speech(said, voice), np.random.default_rng(0)
    scene = beside_talk(speech, readers(shared, 1), rng) if talk else quiet(speech)
    outcome = home.assist.speak(home.pipeline, scene.sound[: round((scene.end + 0.6) * 16000)], stall=30)
    assert outcome["calls"] == turning_on(entity) and not outcome["ended"]


def test_of_two_commands_the_first_runs(home):
    sounds = [quiet(home.speech(said)).sound for said in ("turn on the wifi plug", "start the conveyor")]
    assert home.assist.speak(home.pipeline, np.concatenate(sounds))["calls"] == turning_on(
        "switch.wi_fi_plug"
    )


def test_talk_alone_is_answered_at_the_time_limit_and_makes_no_call(home, shared):
    outcome = home.assist.speak(home.pipeline, readers(shared, 1)[0][: 16 * 16000], stall=30)
    assert (outcome["error"], outcome["calls"], outcome["ended"]) == ("stt-no-text-recognized", [], False)


def test_a_trigger_fires_but_not_on_its_opposite(home):
    start, stop = (
        [home.say(f"{verb} the conveyor", voice)["calls"] for voice in ("john", "ljspeech")]
        for verb in ("start", "stop")
    )
    assert [["trigger.fired", {"number": 0, "slots": {}}]] in start and stop == [[], []]


@pytest.mark.parametrize("voice", ["john", "ljspeech"])
@pytest.mark.parametrize("said", ["turn on the coolant", "turn on the basement light"])
def test_an_entity_that_is_not_exposed_makes_no_call(home, said, voice):
    outcome = home.say(said, voice)
    assert (outcome["text"], outcome["calls"]) == ("", [])


def test_a_wake_phrase_opens_the_pipeline(home):
    sound = quiet(home.speech("hey workshop pause pause pause open the door")).sound
    phrase = trimmed(sound[: round(1.8 * 16000)])
    for pause in (0, 1.5):
        said = np.concatenate([phrase, np.zeros(round(pause * 16000)), home.speech("turn on the wifi plug")])
        outcome = home.assist.speak(
            home.pipeline, quiet(said.astype(np.float32)).sound, paced=True, wake=True
        )
        assert (outcome["wake"], outcome["calls"]) == ("Hey Workshop", turning_on("switch.wi_fi_plug"))
    outcome = home.assist.speak(home.pipeline, quiet(home.speech("turn on the wifi plug")).sound, wake=True)
    assert not outcome.get("wake") and not outcome["calls"]


def test_it_follows_names_exposure_triggers_and_the_users_own_file(home):
    def comes_to(said, calls):
        """One change may be read in several steps."""
        while home.lipwise.says(UP_TO_DATE) and home.say(said)["calls"] != calls:
            pass

    change = home.assist.call
    change("rename", "Kettle", "Coolant")
    comes_to("turn on the coolant", turning_on("switch.kettle"))
    change("expose", "Kettle", False)
    comes_to("turn on the coolant", [])
    assert home.say("turn on the coolant")["text"] == ""
    change("set_state", "light.in_no_registry", {"friendly_name": "Porch"})
    home.lipwise.says("exposed entities: 300")
    change("set_state", "light.in_no_registry", {"friendly_name": "Coolant"})
    comes_to("turn on the coolant", turning_on("light.in_no_registry"))
    comes_to("turn on the basement light", turning_on(change("add_lamp", "Basement", "Light")))
    change("set_triggers", ["(start|stop) the spindle"])
    comes_to("stop the spindle", [["trigger.fired", {"number": 0, "slots": {}}]])
    assert not home.say("start the conveyor", "ljspeech")["text"]

    assert home.say("quantity five hundred")["text"] == "quantity 500"
    home.own.write_text("quantity 600\n")
    home.lipwise.says("reloaded the grammar")
    assert home.say("quantity six hundred")["text"] == "quantity 600"
    assert home.say("turn on the wifi plug")["calls"]


@pytest.mark.parametrize(("who", "advice"), [("stranger", "refused the token"), ("users", "administrator")])
def test_a_token_that_will_not_do_gets_a_clear_error(home, who, advice):
    token = home.assist.tokens.get(who, "not-the-right-secret")
    with rig.lipwise(home.inside, token) as lipwise:
        lipwise.says(advice)
        assert lipwise.child.wait() == 1 and token not in lipwise.log and "Traceback" not in lipwise.log


def test_off_loopback_home_assistant_finds_it(home):
    """The address and the route exist only inside the namespace."""
    for change in (
        "address add 192.0.2.1/24 dev lo",
        "link set lo multicast on",
        "route add 224.0.0.0/4 dev lo src 192.0.2.1",
    ):
        subprocess.run([*home.inside, "ip", *change.split()], check=True)
    assert home.assist.call("discovered") == []
    with rig.lipwise(home.inside, home.assist.tokens["admin"], host="0.0.0.0") as lipwise:
        port = lipwise.port()
        until(lambda: home.assist.call("discovered"))
        [flow] = home.assist.call("discovered")
        assert flow["source"] == "zeroconf" and f"-{port}._wyoming" in flow["unique_id"]


def test_the_grammar_outlasts_home_assistant_and_then_follows_it_again(home):
    token, plan = home.assist.tokens["admin"], house.plan()
    home.assist.call("stop")
    home.shut_down()
    home.lipwise.says("cannot reach Home Assistant")
    assert rig.transcript(home.inside, home.port, quiet(home.speech("turn on the wifi plug")).sound) == (
        "turn on the Wi-Fi Plug"
    )
    home.boot(plan | {"triggers": ["disengage the clamp"]})
    home.lipwise.says("reached Home Assistant(?s:.*)" + UP_TO_DATE)
    assert rig.transcript(home.inside, home.port, quiet(home.speech("disengage the clamp")).sound) == (
        "disengage the clamp"
    )
    assert token not in home.lipwise.log

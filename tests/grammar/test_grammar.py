import csv
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

from lipwise.errors import LipwiseError
from lipwise.grammar.language import (
    DEFAULT_GRAMMAR,
    Meaning,
    any_sequence,
    load_grammar,
    one_sentence,
    parse_grammar,
    shipped_grammars,
)


def rule(expansion, **options):
    return parse_grammar(f"public <x> = {expansion};", **options)


def slots(grammar, text):
    meaning = grammar.interpret(text.split())
    return meaning and meaning.slots


def sentences(grammar):
    found, paths = set(), [(0, ())]
    for node, words in paths:
        if node in grammar.finals:
            found.add(" ".join(words))
        paths += [(arc.target, (*words, arc.word)) for arc in grammar.arcs if arc.source == node]
    return found


def test_the_public_rule_is_the_intent_and_tags_are_slots():
    grammar = parse_grammar("""
        #JSGF V1.0 UTF-8 en; grammar com.example.home;
        /* two
           lines */
        PUBLIC <switchLight> = Turn (on {state=ON} | off {state = "OFF"})
            [the] <com.example.home.ROOM> {Room};
        public <stop> = stop [it] {what} // to the end of the line
            [now] {done=yes};  # also a comment
        <room> = "Living Room" | kitchen # and here
            | <VOID> attic | <NULL> hall;
    """)
    assert grammar.interpret(["turn", "on", "living", "room"]) == Meaning(
        "switchLight", {"state": "ON", "Room": "living room"}
    )
    assert slots(grammar, "turn off the hall") == {"state": "OFF", "Room": "hall"}
    assert slots(grammar, "turn off kitchen") == {"state": "OFF", "Room": "kitchen"}
    assert grammar.interpret(["stop"]) == Meaning("stop", {"done": "yes"})
    assert slots(grammar, "turn on") is None
    assert "attic" not in grammar.words


def test_one_intent_is_a_grammar_of_its_own():
    grammar = parse_grammar("public <go> = go <how>; public <eStop> = stop <how> {how}; <how> = now;")
    assert grammar.intents == ("go", "eStop")
    assert sentences(grammar.of_intent("ESTOP")) == {"stop now"}
    assert grammar.of_intent("eStop").interpret(["stop", "now"]) == Meaning("eStop", {"how": "now"})
    assert grammar.of_intent("how") is None
    assert parse_grammar("go").intents == ()


def test_a_tag_or_repeat_takes_only_the_item_before_it():
    assert slots(rule("go far {a} (and back) {b}"), "go far and back") == {
        "a": "far",
        "b": "and back",
    }
    assert slots(rule("go very+ {a} far"), "go very very far") == {"a": "very very"}
    assert slots(rule("(a {inner} b) {outer}"), "a b") == {"inner": "a", "outer": "a b"}


def test_the_heaviest_reading_gives_the_meaning_and_then_the_earliest():
    assert slots(rule("go {first} | go {second}"), "go") == {"first": "go"}
    assert slots(rule("/1/ go {first} | /2/ go {second}"), "go") == {"second": "go"}
    assert slots(rule("a* {first} a* {second}"), "a a") == {"first": "a a"}
    assert parse_grammar("public <a> = go; public <b> = go;").interpret(["go"]).intent == "a"


def test_weights_are_relative_to_the_best_alternative():
    weights = {arc.word: arc.log_weight for arc in rule("/4/ yes | /0.5/ no | maybe | /0/ never").arcs}
    assert weights == pytest.approx({"yes": 0, "no": math.log(1 / 8), "maybe": math.log(1 / 4)}, abs=1e-5)


def test_right_recursion_is_a_loop():
    grammar = parse_grammar("public <a> = go | go <b>; <b> = and <a>;")
    assert grammar.node_count == 2
    assert grammar.interpret(["go", "and", "go", "and", "go"]) == Meaning("a", {})


@pytest.mark.parametrize(
    ("numeral", "ways"),
    [
        ("0", "zero"),
        ("42", "forty two"),
        ("100", "one hundred|a hundred"),
        ("215", "two hundred fifteen|two hundred and fifteen|two fifteen|two one five"),
        ("3,000,020", "three million twenty|three million and twenty"),
        ("2,005", "two thousand five|two thousand and five|twenty oh five"),
        ("2.5", "two point five|two and a half"),
        ("-5", "minus five|negative five"),
        ("2.05", "two point zero five|two point oh five"),
        ("07", "zero seven|oh seven"),
        ("21st", "twenty first"),
        ("20th", "twentieth"),
        ("7:05", "seven oh five"),
        ("7:00", "seven|seven o'clock"),
        ("mp3", "mp three"),
    ],
)
def test_numerals_are_said_as_words_and_slots_hold_the_digits(numeral, ways):
    grammar = rule(f"{numeral} {{n}}")
    assert sentences(grammar) == set(ways.split("|"))
    assert all(slots(grammar, way) == {"n": numeral.replace(",", "")} for way in ways.split("|"))


def test_ranges():
    assert sentences(rule("-1..1")) == {"minus one", "negative one", "zero", "one", "plus zero", "plus one"}
    assert sentences(rule("to 10 .. 30,10 {n}")) == {"to ten", "to twenty", "to thirty"}
    assert slots(rule("(0..999 volts) {n}"), "a hundred and twenty one volts") == {"n": "121 volts"}
    assert slots(rule("twenty {n}"), "twenty") == {"n": "twenty"}


def test_symbols_that_are_said():
    assert sentences(parse_grammar("50% & C# + 1°")) == {
        "fifty percent and c sharp plus one degree",
        "fifty percent and c sharp plus one degrees",
    }


def test_known_numerals_stay():
    assert sentences(rule("1..2 | b2", known={"2", "b2"})) == {"one", "2", "b2"}


def test_a_plain_list_is_a_grammar():
    grammar = parse_grammar("# mine\n\n1. Lights ON!\r\n2) I\u2019d like 2\n- stop [it] // please\n---\n")
    assert sentences(grammar) == {"lights on", "i'd like two", "stop", "stop it"}
    assert grammar.interpret(["stop"]) == Meaning(None, {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_from_a_file_as_windows_saves_them(encoding, tmp_path):
    (tmp_path / "my lists").mkdir()
    names, path = tmp_path / "my lists" / "rooms.txt", tmp_path / "g.jsgf"
    names.write_bytes("Café\r\n\r\nZoë\u2019s (old) Room 2\r\n".encode(encoding))
    path.write_bytes('#JSGF V1.0;\r\npublic <go> = to @"my lists\\rooms.txt" {room};'.encode(encoding))
    grammar = load_grammar(path)
    assert sentences(grammar) == {"to café", "to zoë's old room two"}
    assert slots(grammar, "to zoë's old room two") == {"room": "zoë's old room 2"}
    assert grammar.files == (path, names)


def test_an_empty_list_leaves_the_other_phrases(tmp_path, caplog):
    (tmp_path / "rooms.txt").touch()
    assert sentences(rule("to @rooms.txt | stop", folder=tmp_path)) == {"stop"}
    assert "lists no names" in caplog.text


def test_text_with_no_folder_reads_no_file(tmp_path):
    (tmp_path / "rooms.txt").write_text("hall")
    with pytest.raises(LipwiseError, match="only a grammar that is itself a file"):
        rule(f"@{tmp_path / 'rooms.txt'}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("public <a> = go\npublic <b> = stop;", "line 2: the rule <a> has no closing ;"),
        (
            "public <a> = go <colour>;\n<color> = red;",
            "line 2: there is no rule <colour>; did you mean 'color'",
        ),
        ("public <a> = go\n(left | right\n;", "line 3: ( has no closing )"),
        ("public <a> = go);", "line 2: expected ;, not )"),
        ("public <a> = go |\n| stop;", "line 3: expected words"),
        ("public <a> = go {x;", "line 2: { has no closing }"),
        ("public <a> = go {=on};", "line 2: a tag needs a name"),
        ("public <a> = go;\n/* note", "line 3: /* has no closing */"),
        ("public <a> = go;\n<a> = stop;", "line 3: the rule <a> exists already"),
        ("public <a> = /x/ go | stop;", "line 2: the weight /x/ is not a number"),
        ("public <a> = go |\n<a> go;", "line 3: <a> may use itself only as its last item"),
        ("public <a> = 9..1;", "line 2: the range 9..1 is empty"),
        ("public <a> = 1,5;", "line 2: cannot tell how '1,5' is said"),
        ("public <a> = @gone.txt;", "gone.txt: No such file"),
        ("import <other.*>;", "line 2: cannot find the grammar other"),
        ("<a> = go;", "no rule is public"),
        ("public <a> = go <a>;", "nothing that can be said"),
        ("public <a> = <NULL>;", "nothing that can be said"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(text, message, tmp_path):
    (tmp_path / "g.jsgf").write_text("#JSGF V1.0;\n" + text)
    with pytest.raises(LipwiseError, match=rf"g\.jsgf: .*{re.escape(message)}"):
        load_grammar(tmp_path / "g.jsgf")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "public <r40> = <r39>; <r0> = a;" + "".join(f"<r{n + 1}> = <r{n}> <r{n}>;" for n in range(39)),
            "too large",
        ),
        ("public <x> = " + "<n> " * 999 + "; <n> = " + "a " * 1600 + ";", "too large"),
        ("public <x> = (a | b)* a" + " (a | b)" * 40 + ";", "too ambiguous"),
        ("public <x> = (/2/ a | c)* x | (a | /2/ c)* y;", "too ambiguous"),
        ("public <x> = " + "(" * 9999, "nested"),
        ("public <x> = a" + "+" * 9999 + ";", "nested"),
        (
            "public <r0> = <r1>; <r999> = a;" + "".join(f"<r{n}> = <r{n + 1}>;" for n in range(1, 999)),
            "nested",
        ),
        ("public <x> = 0..999999999,997;", "200,000 numbers"),
        ("a " * 3_000_000, "limit of 4 MB"),
    ],
    ids=range(9),
)
def test_a_grammar_that_would_explode_is_refused(text, cause):
    with pytest.raises(LipwiseError, match=cause):
        parse_grammar(text)


def test_thousands_of_phrases_share_their_words():
    words = [a + b for a in "abcefgijn" for b in "aeiouyxq"]
    grammar = parse_grammar("\n".join(f"call {first} {last} now" for first in words for last in words))
    assert (grammar.node_count, len(grammar.arcs)) == (5, 2 * 72 + 2)


def test_grammars_made_from_words_take_them_as_they_are():
    assert sentences(one_sentence(["Ab", "7", "7"])) == {"Ab 7 7"}
    loop = any_sequence({"a", "7"})
    assert (loop.node_count, list(loop.finals)) == (2, [1])
    assert loop.interpret(["7", "a", "7"]) == Meaning(None, {})
    assert loop.interpret([]) is None


def test_samples_are_sentences_and_always_end():
    rng = np.random.default_rng(0)
    assert {rule("[a] [b]").sample(rng) for _ in range(50)} == {("a",), ("b",), ("a", "b")}
    assert parse_grammar("public <x> = /1e30/ a <x> | b;").sample(rng)[-1] == "b"


@pytest.mark.parametrize("name", ["digits", "lights", "media", "home"])
def test_shipped_grammars_load_by_name(name):
    grammar, rng = load_grammar(name), np.random.default_rng(0)
    assert grammar.files == (shipped_grammars()[name],)
    assert all(grammar.interpret(grammar.sample(rng)).intent for _ in range(20))


def test_the_default_grammar():
    grammar = load_grammar(DEFAULT_GRAMMAR)
    for text, meaning in {
        "turn on the kitchen light": Meaning("switchLight", {"state": "on", "room": "kitchen"}),
        "set a timer for ten minutes": Meaning("setTimer", {"minutes": "10"}),
        "play the next song": Meaning("nextTrack", {}),
        "turn off the lights in the kitchen": Meaning("switchLight", {"state": "off", "room": "kitchen"}),
        "turn all the lights off in the office": Meaning("switchLight", {"state": "off", "room": "office"}),
        "dim the lights to thirty seven percent": Meaning("setBrightness", {"percent": "37"}),
        "set a timer for two minutes thirty seconds": Meaning("setTimer", {"minutes": "2", "seconds": "30"}),
        "set a timer for an hour and a half": Meaning("setTimer", {"hours": "1", "minutes": "30"}),
    }.items():
        assert grammar.interpret(text.split()) == meaning
    with pytest.raises(LipwiseError, match="built-in ones are digits, home, lights, media"):
        load_grammar("hoem")


def test_the_manuals_example():
    page = (Path(__file__).parents[2] / "docs" / "grammars.md").read_text(encoding="utf-8")
    grammar = parse_grammar(re.search(r"```jsgf\n(.*?)```", page, re.S)[1])
    examples = re.findall(r"^\| ([a-z ]+) \| `(\w+)` \| `(\{.*\})` \|$", page, re.M)
    assert len(examples) == 2
    for text, intent, values in examples:
        assert grammar.interpret(text.split()) == Meaning(intent, json.loads(values))


def test_the_corpora_fit_their_grammars(shared):
    grammar = load_grammar(shared / "grammars" / "grid.jsgf")
    with (shared / "corpora" / "grid" / "s1-dev.tsv").open() as file:
        texts = [row["text"] for row in csv.DictReader(file, delimiter="\t")]
    assert [slots(grammar, text)["letter"] for text in texts] == [text.split()[3] for text in texts]
    coffee = load_grammar(shared / "grammars" / "coffee.jsgf")
    assert slots(coffee, "i'd like a twelve ounce iced mocha with a bit of cream") == {
        "size": "twelve ounce",
        "coffeeDrink": "iced mocha",
        "milkAmount": "a bit of cream",
    }

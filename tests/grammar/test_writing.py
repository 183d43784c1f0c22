"""Names and numbers as people write them, and what comes back."""

import json
import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipwise.cli.main import main
from lipwise.errors import LipwiseError
from lipwise.grammar.expansions import NULL, Choice, Rules, Tagged
from lipwise.grammar.language import compile_rules, load_grammar, parse_grammar
from lipwise.grammar.phrases import Phrases
from lipwise.lexicon.numerals import spoken
from lipwise.lexicon.wording import first_form


def hear(grammar, said):
    grammar = parse_grammar(grammar) if isinstance(grammar, str) else grammar
    return grammar.interpret(said.split())


def files(folder, **texts):
    for name, text in texts.items():
        (folder / name.replace("_", ".")).write_text(text, encoding="utf-8")
    return folder / next(iter(texts)).replace("_", ".")


@pytest.mark.parametrize(
    ("name", "slot", "ways"),
    [
        ("Xbox 360", "xbox 360", "xbox three sixty|xbox three hundred and sixty|xbox three six oh"),
        ("Room 101", "room 101", "room one oh one|room a hundred and one"),
        ("Pump #2", "pump 2", "pump two|pump number two"),
        ("Rocky II", "rocky ii", "rocky two|rocky the second"),
        ('3/8" socket', "3 8 socket", "three eighths socket|three eighths of an inch socket"),
        ("1/2 inch", "1 2 inch", "half inch|half an inch|one half inch"),
        ("1½ cups", "1.5 cups", "one and a half cups"),
        (".5 mm", "0.5 mm", "point five millimetres|half a millimetre"),
        ("M6x20", "m6x20", "m six by twenty"),
        ("WD-40", "wd 40", "wd forty"),
        ("12V 2A", "12v 2a", "twelve volt two amp|twelve v two a"),
        ("C# major", "c major", "c sharp major"),
        ("$2.50", "2.50", "two dollars fifty|two dollars and fifty cents"),
        ("80s Mix", "80s mix", "eighties mix"),
        ("US map", "us map", "u.s. map|us map"),
        ("AppleTV", "appletv", "apple tv"),
        ("101", "101", "one oh one"),
    ],
)
def test_a_name_is_said_in_everyday_ways_and_comes_back_as_listed(name, slot, ways, tmp_path):
    grammar = load_grammar(files(tmp_path, g_txt="pick @names.txt {n}", names_txt=name))
    for way in ways.split("|"):
        meaning = hear(grammar, f"pick {way}")
        assert (meaning.written, meaning.values, meaning.slots) == (f"pick {name}", {"n": name}, {"n": slot})


@pytest.mark.parametrize(
    ("text", "said", "written", "values"),
    [
        ("move -10.0..10.0,0.1 {d} mm", "move minus two point five millimetres", "move -2.5 mm", {"d": -2.5}),
        ("heat 15..25,0.5 {t}°C", "heat twenty and a half degrees", "heat 20.5°C", {"t": 20.5}),
        ("get 1..99999 {n}", "get twelve thousand and forty", "get 12040", {"n": 12040}),
        ("get 1..500 {n}", "get two oh five", "get 205", {"n": 205}),
        ("drill 1..10mm", "drill six millimetres", "drill 6mm", {}),
        ("at 00..59 {m}", "at oh five", "at 05", {"m": 5}),
        ("pin (0..9 {d})+", "pin four four one", "pin 4 4 1", {"d": [4, 4, 1]}),
        ("pin (0..9 {d})+", "pin four", "pin 4", {"d": [4]}),
        ("(0..999 {d})+", "three sixty one", "3 61", {"d": [3, 61]}),
        ("add (1½ | 1/2) {n} cups", "add one half cups", "add 1/2 cups", {"n": 0.5}),
        ("add 1 1/2 {n} cups", "add one and a half cups", "add 1 1/2 cups", {"n": 1.5}),
        ('go {a=7} {b="7"} 007 {c}', "go double oh seven", "go 007", {"a": 7, "b": "7", "c": "007"}),
        ('(1/2" bit | AC/DC | C#) {x}', "half inch bit", '1/2" bit', {"x": '1/2" bit'}),
        ("Room 120\nRoom 1 20", "room one twenty", "Room 1 20", {}),
        ("turn (enable = on | up) {s}", "turn up", "turn enable", {"s": "enable"}),
        ("turn(on|off) the light[s]", "turn on the lights", "turn on the lights", {}),
        ("[un]lock the colo[u]r", "unlock the colour", "unlock the colour", {}),
        ("what('s| is) up", "what is up", "what is up", {}),
        ("- Open the Door.", "open the door", "Open the Door.", {}),
    ],
)
def test_written_and_values(text, said, written, values):
    meaning = hear(text, said)
    assert (meaning.written, json.dumps(meaning.values)) == (written, json.dumps(values))


def test_a_list_entry_gives_its_own_spoken_forms(tmp_path):
    names = 'SKU-9/b = [the] blue can | spray\n"3/8"" socket";;\n'
    grammar = load_grammar(files(tmp_path, g_txt="pick @names.txt {n}", names_txt=names))
    assert hear(grammar, "pick the blue can").values == hear(grammar, "pick spray").values == {"n": "SKU-9/b"}
    assert hear(grammar, "pick three eighths socket").values == {"n": '3/8" socket'}
    assert "sku" not in grammar.words


@settings(max_examples=150)
@given(st.text(st.sampled_from("aA1 02/.,:-#$\"'½%x°ø²") | st.characters(), max_size=12))
def test_any_text_is_a_name(text):
    if (name := Phrases().name(text)) is not NULL:
        grammar = compile_rules(Rules({}, [("x", Tagged(Choice((name,)), "n"))]))
        assert grammar.interpret(grammar.sample(np.random.default_rng(0))).values == {
            "n": " ".join(text.split())
        }


@settings(max_examples=40)
@given(
    st.integers(-300, 2500) | st.integers(0, 10**8),
    st.integers(1, 150),
    st.sampled_from([1, 2, 5, 7, 25, 100, 1001]),
    st.integers(0, 2),
)
def test_a_range_holds_just_its_numbers(first, count, step, places):
    def decimal(units):
        return Decimal(units).scaleb(-places)

    last = first + count * step
    grammar = parse_grammar(f"{decimal(first)}..{decimal(last)},{decimal(step)} {{n}}")
    numbers = {float(decimal(units)) for units in range(first, last + 1, step)}
    for number in {*numbers, *(float(decimal(units)) for units in (first - step, first + 1, last + step))}:
        words = ("minus",) * (number < 0) + first_form(spoken(f"{abs(number):.2f}".rstrip("0").rstrip(".")))
        meaning = grammar.interpret(words)
        assert (meaning and meaning.values["n"]) == (number if number in numbers else None)
    rng = np.random.default_rng(0)
    assert {grammar.interpret(grammar.sample(rng)).values["n"] for _ in range(30)} <= numbers


def test_a_large_range_is_a_small_automaton():
    grammar = parse_grammar("1..999999999 {n}")
    assert len(grammar.arcs) < 1500
    assert hear(grammar, "a million two hundred thousand and six").values == {"n": 1_200_006}
    assert hear(grammar, "twenty five hundred").values == {"n": 2500}


def test_a_model_of_few_words_gets_only_readings_that_it_has_words_for():
    assert parse_grammar("room 101", {"room", "one", "zero"}).words == {"room", "one", "zero"}
    assert "two" in parse_grammar("1..2", {"one"}).words


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("set 0..10, 5 {n}", "cannot read the range"),
        ("set 1,000..5,000", "cannot read the range"),
        ("bin a..f", "cannot read the range"),
        ("set 1..10,000", "write 1000, not 1,000"),
        ("pay $1..5", "currency after"),
        ("turn on:enable", "write (enable = on)"),
        ("turn (on | off):state", "write (enable = on)"),
        ("turn on/off", "write alternatives as"),
        ("play $movies", "@file.txt"),
        ("turn on the {name}", "a tag comes after"),
        ("set (0..9){n!int}", "write a tag as"),
        ("play (Disney+ | Netflix)", "in quotes"),
        ("[GetTime]", "names an intent"),
    ],
)
def test_what_would_compile_to_something_else_is_refused_with_its_line(line, message):
    with pytest.raises(LipwiseError, match=f"line 2: .*{re.escape(message)}"):
        parse_grammar(f"stop\n{line}")


def test_headings_name_the_intents_of_a_list():
    grammar = parse_grammar("[GetTime]\nwhat time is it\n\n[Stop]\nstop\n")
    assert (hear(grammar, "what time is it").intent, hear(grammar, "stop").intent) == ("GetTime", "Stop")


def test_tags_and_rule_names_as_sphinx_has_them():
    grammar = parse_grammar(r"public <x> = <a> {} <A> {k=\}} go { {odd\} }; <a> = small; <A> = big;")
    assert hear(grammar, "small big go").slots == {"k": "}", "{odd}": "go"}


def test_imports(tmp_path):
    package = tmp_path / "com" / "acme"
    package.mkdir(parents=True)
    path = files(
        package,
        main_gram="""grammar com.acme.main; import <com.acme.polite.*>; import <things.thing>;
            public <go> = <start> <main.verb> <things.thing> {what} <com.acme.polite.end> [<spare.too>];
            <verb> = open;""",
        polite_gram="""grammar com.acme.polite; import <com.acme.main.*>;
            public <start> = <verb>; <verb> = kindly; public <end> = thanks;""",
        things_jsgf="grammar things; public <thing> = @things.txt;",
        things_txt="Door 2",
        spare_gram="grammar spare; public <too> = too;",
    )
    grammar = load_grammar(path)
    assert hear(grammar, "kindly open door two thanks too").values == {"what": "Door 2"}
    assert grammar.intents == ("go",)
    assert hear(grammar, "thanks") is None
    assert set(grammar.files) == set(package.iterdir())
    with pytest.raises(LipwiseError, match="only a grammar that is itself a file"):
        parse_grammar(path.read_text())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import <a.hidden>;", "has no public rule <hidden>"),
        ("import <a.*>; import <b.*>;", "<y> is in several imports"),
        ("import <../a.*>;", "as <grammar.rule>"),
        ("import <bad.*>;", "bad.gram: line 2: there is no rule <z>"),
    ],
)
def test_faulty_imports(text, message, tmp_path):
    a, bad = "public <y> = go; <hidden> = no;", "\npublic <y> = <z>;"
    with pytest.raises(LipwiseError, match=re.escape(message)):
        load_grammar(files(tmp_path, g_jsgf=text + "public <x> = <y>;", a_gram=a, b_gram=a, bad_gram=bad))


def test_check_examines_a_grammar(tmp_path, capsys):
    text = "(lock | unlock) the (door | doors | Sonos)\nwait (15 | 50) minutes"
    assert main(["check", str(files(tmp_path, g_txt=text)), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["sentences"], list(report["guessed"])) == (8, ["sonos"])
    assert sorted(report["sound_alike"]) == [
        ["lock the door", "unlock the door"],
        ["wait fifteen minutes", "wait fifty minutes"],
    ]


def test_check_tries_sentences(tmp_path, capsys):
    path = str(files(tmp_path, g_jsgf="public <set> = set the (AC | Wi-Fi fan) {what} to 15..25,0.5 {t};"))
    assert main(["check", path, "Set the A.C. to 21.5", "set the wifi fan to twenty"]) == 0
    assert main(["check", path, "set the AC to 30", "set the AC to 15 now"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == 'yes  set the AC to 21.5  set  {"what": "AC", "t": 21.5}'
    assert 'after "set the ac to" it expects eighteen, fifteen' in lines[2]
    assert lines[3].startswith("no ")

from pathlib import Path

import jiwer
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipwise.config import Config
from lipwise.corpus.manifest import Row
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.evaluation.measures import Attempt, Confusion, calibration, measure
from lipwise.evaluation.references import Extras, Reference, normalise_slots
from lipwise.events import Final, Rejected, Word
from lipwise.grammar.language import any_sequence, parse_grammar
from lipwise.models.model import Model

LETTERS = any_sequence("abcd")
ORDERS = parse_grammar("""#JSGF V1.0; grammar g;
    public <order> = (get | bring) [(1..30) {count}] (tea | iced coffee) {drink};
    public <cancel> = never mind | stop;""")


def event(text, confidence=1.0, accepted=True, grammar=ORDERS):
    meaning = grammar.interpret(text.split())
    fields = {
        "utterance": 1, "start": 0, "end": 1, "text": text, "confidence": confidence, "alternatives": [],
        "words": [Word(word, 0, 1, confidence) for word in text.split()], "audio_weight": 1,
        "intent": meaning and meaning.intent, "slots": meaning.slots if meaning else {},
        "written": meaning.written if meaning else "",
    }  # fmt: skip
    return Final(**fields) if accepted else Rejected(**fields, reason="low confidence")


def file(said, *events, slots=None, intent=None, seconds=3):
    row = Row(Path("x"), "", tuple(said.split()), intent, slots or {}, 2)
    return Attempt(Reference("x", row.path, row), seconds, list(events))


def test_a_files_words_are_its_finals_or_else_its_most_confident_rejection():
    found = measure(
        [
            file("a b c", event("a"), event("d d d", 0.9, accepted=False), event("b c")),
            file("a b", event("d", 0.1, accepted=False), event("a c", 0.3, accepted=False)),
            file("d"),
            file("c", event("c a")),
        ],
        LETTERS,
    )
    assert [f.heard for f in found.files] == ["a b c", "a c", "", "c a"]
    assert (found.wer.substitutions, found.wer.deletions, found.wer.insertions) == (1, 1, 1)
    assert found.wer.rate == 3 / 7
    assert found.wer.confusions == [Confusion("b", "c", 1), Confusion("d", "", 1), Confusion("", "a", 1)]
    assert found.accepted == 0.5


def sentences(fewest):
    return st.lists(st.sampled_from("abcd"), min_size=fewest, max_size=6).map(" ".join)


@given(st.lists(st.tuples(sentences(1), sentences(0)), min_size=1, max_size=5))
def test_wer_is_jiwers(pairs):
    found = measure([file(said, event(heard)) for said, heard in pairs], LETTERS).wer
    assert found.rate == pytest.approx(jiwer.wer(*map(list, zip(*pairs, strict=True))))
    assert found.interval[0] <= found.rate <= found.interval[1]


def test_the_interval_is_over_files_and_not_words():
    files = [file("a a a a", event("b b b b" if i < 80 else "a a a a")) for i in range(400)]
    half = 1.96 * np.sqrt(0.2 * 0.8 / 400)
    assert measure(files, LETTERS).wer.interval == pytest.approx((0.2 - half, 0.2 + half), abs=0.005)


@pytest.mark.parametrize(
    ("attempt", "right", "wrong", "slots", "order"),
    [
        (file("get tea", event("bring tea")), 1, 0, 1, 1),
        (file("get two tea", event("get three tea")), 0, 1, 0.5, 0),
        (file("get tea", event("get two tea")), 0, 1, 1, 1),
        (file("get tea", event("get tea"), event("stop")), 0, 0.5, 0, 0),
        (file("get tea", event("get tea"), event("get tea")), 0, 0, 0, 0),
        (file("get tea", event("get tea", accepted=False)), 0, None, 0, 0),
        (file("stop", event("never mind")), 0, 1, None, None),
        (file("", event("never mind"), intent="Cancel"), 1, 0, None, None),
        (file("", event("get tea"), intent="cancel", slots={"drink": "tea"}), 0, 1, 1, 1),
        (file("", event("get twenty iced coffee"), slots={"Drink": "Iced-Coffee ", "count": "Twenty"}),
         1, 0, 1, 1),
        (file("", event("get two tea"), slots={"drink": "tea"}), 1, 0, 1, 1),
        (file("", event("get two tea"), slots={"drink": "tea", "count": "3"}), 0, 1, 0.5, 0),
        (file("get tea", event("get two tea"), slots={"drink": "tea"}), 0, 1, 1, 1),
        (file("get two tea", event("get two tea"), slots={"drink": "tea"}), 1, 0, 1, 1),
        (file("stop never mind", event("stop"), event("never mind")), 1, 0, None, None),
        (file("stop get tea", event("get tea"), event("stop")), 0, 0, 0, 0),
        (file("stop get tea", event("stop")), 0, 0, 0, 0),
        (file("do not stop", event("stop")), None, 1, None, None),
    ],
)  # fmt: skip
def test_commands_right_wrong_finals_slots_and_orders(attempt, right, wrong, slots, order):
    found = measure([attempt], ORDERS)
    assert (found.commands_right, found.files_with_a_wrong_final) == (right, bool(wrong))
    assert (found.wrong_finals, found.slot_accuracy, found.orders_right) == (wrong, slots, order)


def test_without_slots_the_sentence_as_written_is_what_counts():
    grammar = parse_grammar("room 105\nroom 106")
    heard = [event(f"room one oh {last}", grammar=grammar) for last in ("five", "six")]
    found = measure([file("room one hundred and five", result) for result in heard], grammar)
    assert [f.command_right for f in found.files] == [True, False]


def test_ignored_talk_is_no_error_and_a_missed_command_has_its_reason():
    doubt = event("stop", 0.4, accepted=False)
    files = [file("stop", event("stop")), file("nice day", doubt), file("what a day"), file("", doubt)]
    found = measure(files, ORDERS)
    assert (found.commands, found.commands_right, found.files_with_a_wrong_final) == (1, 1, 0)
    assert (found.wer.rate, found.wer.confusions, found.reasons) == (0, [], {})
    found = measure([*files, file("stop", doubt), file("stop"), file("nice day", event("stop"))], ORDERS)
    assert (found.commands_right, found.files_with_a_wrong_final) == (1 / 3, 1 / 7)
    assert found.commands_right_interval == pytest.approx((0.0615, 0.7923), abs=1e-4)
    assert found.reasons == {"low confidence": 1, "nothing heard": 1}


def test_normalising_keeps_different_values_apart():
    values = ["5", "-5", "5.5", "55", "+", "-"]
    assert len({normalise_slots({"x": value})["x"] for value in values}) == len(values)


def extras(**settings):
    return Extras.of(Vocabulary.of(ORDERS, Model.load(), Config(**settings)))


@pytest.mark.parametrize("wake", ["Hey, you", ("computer", "hey you")])
def test_numerals_wake_phrases_and_fillers_in_a_transcript_are_no_errors(wake):
    texts = ["hey you get 21 tea", "get twenty one tea", "hey you um could you get uh 21 tea thank you"]
    files = [file(said, event("get twenty one tea")) for said in texts]
    files.append(file("hey you stop okay hey you stop please", event("stop"), event("stop")))
    found = measure(files, ORDERS, extras(wake_phrase=wake))
    assert (found.commands, found.commands_right, found.wer.rate, found.wer.words) == (4, 1, 0, 14)


@pytest.mark.parametrize(
    ("said", "heard", "settings", "right"),
    [
        ("stop mate", "stop", {"fillers": ("mate",)}, True),
        ("stop please", "stop", {"fillers": ()}, False),
        ("hey you stop", "stop", {}, False),
        ("get please tea", "get tea", {}, False),
        ("halt", "halt", {"priority": ("halt",)}, True),
    ],
)
def test_only_what_the_settings_allow_may_go_with_a_command(said, heard, settings, right):
    found = measure([file(said, event(heard))], ORDERS, extras(**settings))
    assert (found.commands, found.wrong_finals) == (right, not right)


def test_false_accepts_are_counted_over_the_files_that_hold_no_command():
    quiet = file("", event("stop"), event("stop"), event("stop", accepted=False), seconds=1200)
    files = [quiet, file("nice day", event("stop"), seconds=600), file("stop", event("get tea"), seconds=99)]
    assert measure(files, ORDERS).false_accepts_per_hour == 6
    assert measure([quiet], ORDERS).wer is None


def test_calibration_error_weighs_each_bin_by_its_size():
    outcomes = [(1.0, True)] * 3 + [(0.92, False)] + [(0.25, True)]
    assert calibration(outcomes).error == pytest.approx((4 * (0.98 - 0.75) + 0.75) / 5)
    found = measure([file("get tea", event("bring tea", 0.8)), file("stop", event("", 0, False))], ORDERS)
    assert (found.calibration.error, found.word_calibration.error) == pytest.approx((0.2, 0.3))


def test_a_rejection_without_its_meaning_is_still_right_for_calibration():
    bare = msgspec.structs.replace(event("bring tea", 0.1, accepted=False), intent=None, slots={})
    assert measure([file("get tea", bare)], ORDERS).calibration.error == pytest.approx(0.9)

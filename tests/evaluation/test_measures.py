from pathlib import Path

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipwise.corpus.manifest import Row
from lipwise.evaluation.measures import Attempt, Confusion, calibration, measure
from lipwise.evaluation.references import Reference, normalise_slots
from lipwise.events import Final, Rejected, Word
from lipwise.grammar.language import any_sequence, parse_grammar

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
    ("attempt", "wrong", "slots", "order"),
    [
        (file("get tea", event("bring tea")), 0, 1, 1),
        (file("get two tea", event("get three tea")), 1, 0.5, 0),
        (file("get tea", event("get two tea")), 1, 1, 1),
        (file("get tea", event("get tea"), event("stop")), 0.5, 0, 0),
        (file("get tea", event("get tea", accepted=False)), None, 0, 0),
        (file("stop", event("never mind")), 1, None, None),
        (file("", event("never mind"), intent="Cancel"), 0, None, None),
        (file("", event("get tea"), intent="cancel", slots={"drink": "tea"}), 1, 1, 1),
        (
            file("", event("get twenty iced coffee"), slots={"Drink": "Iced-Coffee ", "count": "Twenty"}),
            0,
            1,
            1,
        ),
        (file("stop never mind", event("stop"), event("never mind")), 0, None, None),
        (file("do not stop", event("stop")), 1, None, None),
    ],
)
def test_wrong_finals_slots_and_orders(attempt, wrong, slots, order):
    found = measure([attempt], ORDERS)
    assert (found.wrong_finals, found.slot_accuracy, found.orders_right) == (wrong, slots, order)


def test_normalising_keeps_different_values_apart():
    values = ["5", "-5", "5.5", "55", "+", "-"]
    assert len({normalise_slots({"x": value})["x"] for value in values}) == len(values)


def test_numerals_and_the_wake_phrase_in_a_transcript_are_no_errors():
    files = [file(said, event("get twenty one tea")) for said in ("hey you get 21 tea", "get twenty one tea")]
    found = measure(files, ORDERS.with_prefix(["hey", "you"]))
    assert (found.wer.rate, found.wer.words, found.orders_right) == (0, 8, 1)


def test_false_accepts_are_counted_over_the_files_that_hold_no_command():
    quiet = file("", event("stop"), event("stop"), event("stop", accepted=False), seconds=1200)
    files = [quiet, file("nice day", event("stop"), seconds=600), file("stop", event("get tea"), seconds=99)]
    assert measure(files, ORDERS).false_accepts_per_hour == 6
    assert measure([quiet], ORDERS).wer is None


def test_calibration_error_weighs_each_bin_by_its_size():
    outcomes = [(1.0, True)] * 3 + [(0.92, False)] + [(0.25, True)]
    assert calibration(outcomes).error == pytest.approx((4 * (0.98 - 0.75) + 0.75) / 5)
    found = measure([file("get tea", event("bring tea", 0.8)), file("stop", event("", 0, False))], ORDERS)
    assert (found.calibration.error, found.word_calibration.error) == pytest.approx((0.8, 0.3))

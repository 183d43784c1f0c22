from collections import Counter

import pytest

from lipwise.lexicon import pronunciations


def test_each_word_is_found_on_its_page_of_the_dictionary():
    rows = [word for word, _ in pronunciations._query("SELECT word, phonemes FROM word_phonemes")]
    counts = Counter(rows)
    out_of_order = ["am's", "a.m.", "optimises", "optimised", "pm", "p.m."]
    for word in {*rows[255::256], *rows[256::256], rows[0], rows[-1], *out_of_order}:
        assert len(pronunciations._look_up([word])[word]) == counts[word]


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("ac", "EY S IY"),
        ("led", "EH L IY D IY"),
        ("led", "L EH D"),
        ("hdmi", "EY CH D IY EH M AY"),
        ("tvs", "T IY V IY Z"),
        ("u.s.", "Y UW EH S"),
        ("søren", "S AO R AX N"),
        ("café", "K AE F EY"),
        ("homepod", "HH OW M P AA D"),
        ("unmute", "AH N M Y UW T"),
    ],
)
def test_words_that_the_dictionary_lacks(word, phones):
    assert tuple(phones.split()) in pronunciations.pronounce([word])[word]


def test_only_the_latin_alphabet_is_sounded_out():
    assert set(pronunciations.pronounce(["þór", "łódź", "œuf", "свет", "灯"])) == {"þór", "łódź", "œuf"}


def test_a_word_with_an_apostrophe_can_be_said():
    found = pronunciations.pronounce(["ye'd", "x'd", "sonos's"])
    assert found["ye'd"] == [("Y", "EH", "D")]
    assert found["x'd"]
    assert found["sonos's"][0][-1] == "Z"

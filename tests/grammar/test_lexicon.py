from collections import Counter

from lipwise.lexicon import pronunciations


def test_each_word_is_found_on_its_page_of_the_dictionary():
    rows = [word for word, _ in pronunciations._query("SELECT word, phonemes FROM word_phonemes")]
    counts = Counter(rows)
    out_of_order = ["am's", "a.m.", "optimises", "optimised", "pm", "p.m."]
    for word in {*rows[255::256], *rows[256::256], rows[0], rows[-1], *out_of_order}:
        assert len(pronunciations._look_up([word])[word]) == counts[word]

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import corpus, trained_model
from scripted import CHAINS, UNITS, advance, search_of

from lipwise.decoding.alignment import align, word_spans
from lipwise.decoding.graph import sentence_graph
from lipwise.decoding.history import NATS_PER_UNIT
from lipwise.errors import LipwiseError
from lipwise.features.audio import AudioFrontEnd
from lipwise.grammar.language import any_sequence, parse_grammar
from lipwise.models.export import to_hmmlearn
from lipwise.models.model import Costs


def searched(grammar, scores, costs, patience=10**9):
    search = search_of(grammar, scores, costs, patience=patience)
    advance(search, len(scores))
    return search


@given(st.integers(0, 10**6))
def test_the_best_sentences_are_those_that_aligning_every_sentence_finds(seed):
    scores = np.random.default_rng(seed).normal(0, 2, (14, UNITS.state_count)).astype(np.float32)
    scores = np.round(scores / NATS_PER_UNIT) * NATS_PER_UNIT
    grammar = parse_grammar("#JSGF V1.0; grammar g; public <s> = (a | b | c) (a | b | c) [a | b];")
    totals = {}
    for words in [*itertools.product("abc", "abc"), *itertools.product("abc", "abc", "ab")]:
        graph = sentence_graph(words, CHAINS, UNITS.skippable)
        totals[words] = scores[np.arange(14), graph.state[align(graph, scores)]].sum() - 0.5 * len(words)
    expected = sorted(totals, key=totals.get, reverse=True)[:3]
    found = searched(grammar, scores, Costs(word=0.5, switch=1.0, stray=1e6, beam=1e5, talk=1e6)).sentences()[
        :3
    ]
    assert [totals[sentence.text] for sentence in found] == [totals[words] for words in expected]
    assert found[0].score - found[1].score == pytest.approx(
        totals[expected[0]] - totals[expected[1]], abs=1e-3
    )


def test_a_long_search_drops_dead_words_and_keeps_the_live_ones():
    rng = np.random.default_rng(0)
    said = rng.choice(["a", "b", "c"], 3000).tolist()
    states = [state for word in said for state in CHAINS[word][0] for _ in range(2)]
    scores = (3 * np.eye(UNITS.state_count)[states] + rng.normal(0, 0.1, (len(states), 8))).astype(np.float32)
    search = searched(
        any_sequence("abc"), scores, Costs(word=0.5, switch=1.0, stray=9.0, beam=30.0, talk=9.0)
    )
    assert [spoken.word for spoken in search.sentences()[0].words] == said


def test_a_word_from_long_ago_does_not_join_a_later_one():
    grammar = parse_grammar("#JSGF V1.0; grammar g; public <s> = a c;")
    scores = 5 * np.eye(UNITS.state_count, dtype=np.float32)[[1, 2, *[0] * 500, 6, 7]]
    scores[:2, 0] = 5
    search = searched(grammar, scores, Costs(0.5, 1.0, 9.0, 30.0, 9.0), patience=80)
    assert search.sentences()[0].words[0].start > 400


@pytest.mark.parametrize("steps, heard", [(4, "a b c"), (60, "a c")])
def test_a_faint_word_beats_a_short_pause_but_not_a_long_one(steps, heard):
    grammar = parse_grammar("#JSGF V1.0; grammar g; public <s> = a [b] c;")
    first, faint, last = (np.repeat(CHAINS[word][0], 4) for word in "abc")
    scores = 6 * np.eye(UNITS.state_count, dtype=np.float32)[[*first, *[0] * steps, *last]]
    scores[len(first) : -len(last), faint] = 5.5 if steps < 10 else 2
    for pause, expected in (0.0, "a c"), (3.0, heard):
        costs = Costs(1.0, 1.0, 9.0, 100.0, 9.0, pause)
        assert " ".join(searched(grammar, scores, costs).sentences()[0].text) == expected


def test_grammar_weights_decide_between_words_that_sound_alike():
    scores = np.zeros((2, UNITS.state_count), np.float32)
    for likely, weights in ("a", "/9/ a | /1/ c"), ("c", "/1/ a | /9/ c"):
        grammar = parse_grammar(f"#JSGF V1.0; grammar g; public <s> = {weights};")
        assert searched(grammar, scores, Costs(0.0, 1.0, 9.0, 30.0)).sentences()[0].words[0].word == likely


def test_a_search_too_crowded_for_its_beam_still_finds_the_sentence():
    rng = np.random.default_rng(0)
    phrases = sorted({" ".join(words) for words in rng.choice(["a", "b", "c"], (3000, 14))})
    states = [state for word in phrases[700].split() for state in CHAINS[word][0] for _ in range(2)]
    scores = 2 * np.eye(UNITS.state_count, dtype=np.float32)[states]
    search = searched(parse_grammar("\n".join(phrases)), scores, Costs(0.0, 1.0, 9.0, 1000.0, 9.0))
    assert " ".join(search.sentences()[0].text) == phrases[700]


def test_word_spans_leave_out_the_pauses():
    graph = sentence_graph(["a", "a"], CHAINS, UNITS.skippable)
    cells = align(graph, np.eye(UNITS.state_count)[[0, 1, 2, 2, 0, 0, 1, 2]])
    assert [span.tolist() for span in word_spans(graph, cells)] == [[1, 2, 3], [6, 7]]
    assert align(graph, np.zeros((3, UNITS.state_count))) is None


def test_every_word_that_the_model_lacks_is_named():
    with pytest.raises(LipwiseError, match="lacks these words: x, y"):
        sentence_graph(["y", "a", "x"], CHAINS, UNITS.skippable)


def test_likelihoods_and_viterbi_paths_match_hmmlearn():
    model = trained_model()
    clip = next(clip for clip in corpus(20, seed=5) if len(clip.words) == 1)
    frames, word = AudioFrontEnd().push(clip.sound)[::2], clip.words[0]
    graph = sentence_graph([word], model.units.chains([word]), model.units.skippable)
    frames = frames[word_spans(graph, align(graph, model.scorer.scores(frames)))[0]]
    scores, chain = model.scorer.scores(frames), np.array(model.units.chains([word])[word][0])
    reference, projected = to_hmmlearn(model, word), model.scorer.project(frames).astype(np.float64)
    np.testing.assert_allclose(
        scores[:, chain], reference._compute_log_likelihood(projected), rtol=1e-3, atol=0.02
    )
    scores[:, 0] = -1e9
    scores[:, chain[-1]] += np.log(2)  # With no way out of its last state, hmmlearn stays there for free.
    np.testing.assert_array_equal(graph.state[align(graph, scores)], chain[reference.predict(projected)])

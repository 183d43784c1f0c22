import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipwise.decoding.alignment import align
from lipwise.decoding.graph import sentence_graph
from lipwise.lexicon.rivals import kin, with_one_for_a
from lipwise.models.word_tree import WordTree

CHAINS = {"to": [(1, 2)], "tool": [(1, 2, 3, 4), (1, 2, 5, 4)], "lit": [(3, 4, 1, 2)], "it": [(5, 2)]}
SKIPPABLE = np.array([0, 0, 1, 0, 1, 0], bool)
LOG_PRIORS = {"to": -0.2, "tool": -0.9, "lit": -0.5, "it": 0.0, "unknown": 0.0}


@given(st.integers(0, 10**6))
def test_the_tree_scores_each_word_as_aligning_it_does(seed):
    scores = np.random.default_rng(seed).normal(0, 0.5, (7, 6)).astype(np.float32)
    scores[:, 0] = -1e4
    before, after, pace = np.full((3, 8), -1e4, np.float32)
    before[0] = after[-1] = 0
    found = WordTree.of(LOG_PRIORS, CHAINS, SKIPPABLE).contenders(scores, before, after, pace)
    assert found.keys() == CHAINS.keys()
    for word, total in found.items():
        graph = sentence_graph([word], CHAINS, SKIPPABLE)
        aligned = scores[np.arange(7), graph.state[align(graph, scores)]].sum()
        assert total == pytest.approx(aligned + LOG_PRIORS[word], abs=1e-4)


def test_a_word_has_its_opposites_and_its_kind_for_rivals():
    assert kin("lock").keys() == {"unlock", "locked"}
    assert "activate" in kin("deactivate")
    assert kin("start")["stop"] > kin("fifteen")["fifty"] > 0
    assert not kin("conveyor")


def test_a_is_a_number_only_where_it_counts():
    assert with_one_for_a(("a", "hundred", "in", "a", "row")) == ["one", "hundred", "in", "a", "row"]

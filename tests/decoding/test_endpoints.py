"""Each wait, in steps of 10 ms. The word "a" takes 16 steps and "b" 24."""

import pytest
from scripted import advance, scores_of, search_of

from lipwise.config import Endpoints
from lipwise.decoding.endpoints import command_rules
from lipwise.grammar.language import parse_grammar
from lipwise.models.model import Costs

WAITS = Endpoints(finished=0.1, extendable=0.5, unfinished=0.8)
TALK = ["c"] * 20


def stops(grammar, *parts):
    """The steps of the first look and, with the words then held, of the second."""
    scores = scores_of(*parts)
    search = search_of(parse_grammar(grammar), scores, Costs(1.0, 1.0, 1.0, 30.0, 1.0), command_rules(WAITS))
    advance(search, len(scores))
    first = search.step
    assert search.due
    search.hold()
    advance(search, len(scores))
    return first, search.step if search.due else None


@pytest.mark.parametrize(
    ("grammar", "parts", "looks"),
    [
        pytest.param("a", ["a", 300], (16 + 10, 16 + 30), id="finished, then in doubt"),
        pytest.param("a", ["a", "c", "c", 300], (16 + 10, 48 + 10), id="until the speaker stops"),
        pytest.param("a", ["a", *TALK], (16 + 10, 16 + 110), id="finished, in endless talk"),
        pytest.param("a [b]", ["a", 300], (16 + 50, 16 + 51), id="extendable"),
        pytest.param("a [b]", ["a", "c", 300], (16 + 12, 16 + 50), id="extendable, and followed"),
        pytest.param("a [b]", ["a", *TALK], (16 + 12, 16 + 100), id="extendable, in endless talk"),
        pytest.param("a [b]", ["a", 40, "b", 300], (80 + 10, 80 + 30), id="extended after a pause"),
        pytest.param("a b", ["a", 300], (16 + 80, None), id="unfinished"),
        pytest.param("a b", ["a", 70, "c", 300], (16 + 160, None), id="unfinished, with a hesitation"),
        pytest.param("a", ["c", 300], (16 + 80, None), id="talk that is no command"),
    ],
)
def test_the_search_stops_after_each_wait(grammar, parts, looks):
    assert stops(grammar, *parts) == looks


def test_silence_opens_no_utterance():
    search = search_of(parse_grammar("a"), scores_of(300), Costs(1.0, 1.0, 2.0, 30.0), command_rules(WAITS))
    advance(search, 300)
    assert (search.step, search.busy, search.due) == (300, 0, False)

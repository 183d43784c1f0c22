"""Random grammars against their brute-force expansion, and random text against the reader."""

import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipwise.errors import LipwiseError
from lipwise.grammar.language import parse_grammar

WORDS = "abc"
LONGEST = 4
ALL = [words for length in range(LONGEST + 1) for words in itertools.product(WORDS, repeat=length)]

# An expansion is drawn as its text and its sentences of up to LONGEST words, each with its best log weight.


def best_of(pairs):
    found = {}
    for words, weight in pairs:
        if len(words) <= LONGEST:
            found[words] = max(weight, found.get(words, -math.inf))
    return found


def joined(first, second):
    return best_of((a + b, x + y) for a, x in first.items() for b, y in second.items())


def series(first, second):
    return f"({first[0]} {second[0]})", joined(first[1], second[1])


def choice(options):
    best = max(weight for weight, _ in options)
    text = " | ".join(f"/{weight}/ {text}" for weight, (text, _) in options)
    return f"({text})", best_of(
        (words, inner + math.log(weight / best))
        for weight, (_, held) in options
        for words, inner in held.items()
    )


def optional(part):
    return f"[{part[0]}]", {**part[1], (): 0.0}


def repeated(part, mark):
    held = part[1] if mark == "+" else optional(part)[1]
    for _ in range(LONGEST):
        held = joined(held, optional(part)[1])
    return f"({part[0]}){mark}", held


def expansions(weights, marks):
    leaves = [(word, {(word,): 0.0}) for word in WORDS]
    leaves += [("<NULL>", {(): 0.0}), ("<pair>", {("a", "b"): 0.0, ("b",): 0.0})]
    leaves += [("<VOID>", {})] if weights == [1] else []
    return st.recursive(
        st.sampled_from(leaves),
        lambda parts: st.one_of(
            st.builds(series, parts, parts),
            st.builds(choice, st.lists(st.tuples(st.sampled_from(weights), parts), min_size=2, max_size=3)),
            st.builds(optional, parts),
            st.builds(lambda part: (f"({part[0]}) {{slot}}", part[1]), parts),
            *(st.builds(repeated, parts, st.just(mark)) for mark in marks),
        ),
        max_leaves=12,
    )


def weight_of(grammar, words, node=0):
    total = 0.0
    for word in words:
        arcs = [arc for arc in grammar.arcs if (arc.source, arc.word) == (node, word)]
        if not arcs:
            return None
        (arc,) = arcs
        node, total = arc.target, total + arc.log_weight
    return total + grammar.finals[node] if node in grammar.finals else None


def distinct_nodes(grammar):
    """Moore's refinement, as in the textbooks."""
    nodes = range(grammar.node_count)
    kinds = [grammar.finals.get(node) for node in nodes]
    for _ in nodes:
        leaving = [
            frozenset(
                (arc.word, arc.log_weight, kinds[arc.target]) for arc in grammar.arcs if arc.source == node
            )
            for node in nodes
        ]
        signatures = list(zip(kinds, leaving, strict=True))
        kinds = [signatures.index(signature) for signature in signatures]
    return len(set(kinds))


@settings(max_examples=300)
@given(expansions([1], "*+") | expansions([1, 2, 5], ""))
def test_a_random_grammar_accepts_just_what_its_expansion_holds(expansion):
    text, expected = expansion
    grammar = parse_grammar(f"public <x> = {text} | c c c c c; <pair> = [a] b;")
    for words in ALL:
        assert weight_of(grammar, words) == pytest.approx(expected.get(words), abs=1e-4)
        assert (grammar.interpret(words) is not None) == (words in expected)
    assert distinct_nodes(grammar) == grammar.node_count
    assert {arc.source for arc in grammar.arcs} | set(grammar.finals) == set(range(grammar.node_count))


PIECES = [
    *'ab()[]|*+;={}<>/"@#.,:-\\\n\0 é',
    "<x>",
    "<y>",
    "<y> =",
    "{t}",
    "/2/",
    "1..3",
    "21",
    "public",
    "/*",
    "<NULL>",
]


@settings(max_examples=500)
@given(
    st.sampled_from(["{}", "public <x> = {};", "public <x> = a <y>; <y> = a {};"]),
    st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=20),
)
def test_any_text_gives_a_grammar_or_one_line(frame, text):
    try:
        grammar = parse_grammar(frame.format(text))
    except LipwiseError as error:
        assert "\n" not in str(error)
    else:
        assert all(word.split() == [word] for word in grammar.words)
        assert grammar.finals

"""What a grammar's author wants to know: its size, what sounds alike in it, and whether a sentence fits."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, islice
from typing import NamedTuple

from lipwise.grammar.language import Arc, Grammar
from lipwise.lexicon.wording import Choice, Wording

Words = tuple[str, ...]
Sounds = tuple[str, ...]
_Places = dict[tuple[int, Sounds], Words]
"""By node and the sounds heard since, the words that led there."""

_MOST_PAIRS_TRIED = 5000
_MOST_STEPS = 200
"""In search of an ending that two words share."""


def sentence_count(grammar: Grammar) -> float:
    """Infinite where the grammar has a repeat."""
    targets = {node: [arc.target for arc in arcs] for node, arcs in enumerate(grammar.leaving)}
    counts: dict[int, float] = {}
    try:
        for node in TopologicalSorter(targets).static_order():
            counts[node] = sum((counts[target] for target in targets[node]), float(node in grammar.finals))
    except CycleError:
        return math.inf
    return counts[0] - (0 in grammar.finals)


class Match(NamedTuple):
    words: Words
    """The grammar's words, as far as the sentence fits."""
    is_whole: bool
    could_follow: list[str]


def follow(grammar: Grammar, sentence: Wording, sounds: Callable[[str], Sequence[Sounds]]) -> Match:
    """Compares by sound, so that "a c" and "wifi" fit AC and Wi-Fi."""
    furthest: tuple[Words, int] = ((), 0)

    def hear(node: int, heard: Sounds, words: Words, places: _Places) -> None:
        nonlocal furthest
        if not heard:
            furthest = max(furthest, (words, node), key=lambda place: len(place[0]))
            places.setdefault((node, ()), words)
            return
        for arc in grammar.leaving[node]:
            for form in sounds(arc.word):
                if heard[: len(form)] == form:
                    hear(arc.target, heard[len(form) :], (*words, arc.word), places)
                elif form[: len(heard)] == heard:
                    places.setdefault((node, heard), words)

    def advance(part: Wording, places: _Places) -> _Places:
        after: _Places = {}
        if isinstance(part, str):
            for (node, heard), words in places.items():
                for form in sounds(part):
                    hear(node, heard + form, words, after)
        elif isinstance(part, Choice):
            for option in part.options:
                after = advance(option, places) | after
        else:
            after = places
            for item in part.parts:
                after = advance(item, after)
        return after

    for (node, heard), words in advance(sentence, {(0, ()): ()}).items():
        if node in grammar.finals and words and not heard:
            return Match(words, True, [])
    return Match(furthest[0], False, sorted(arc.word for arc in grammar.leaving[furthest[1]]))


def sound_alikes(grammar: Grammar, sounds: Mapping[str, Sequence[Sounds]]) -> list[tuple[Words, Words]]:
    """Sentences that mean different things, and differ by one word that sounds much like the other."""
    before: dict[int, Words] = {0: ()}
    for node in (queue := [0]):
        for arc in grammar.leaving[node]:
            if arc.target not in before:
                before[arc.target] = (*before[node], arc.word)
                queue.append(arc.target)
    found: dict[frozenset[str], tuple[int, Words, Words]] = {}
    for gap, one, other in islice(_close_arcs(grammar, sounds), _MOST_PAIRS_TRIED):
        key = frozenset((one.word, other.word))
        if key not in found and (ending := _shared_ending(grammar, one.target, other.target)) is not None:
            first, second = ((*before[arc.source], arc.word, *ending) for arc in (one, other))
            if _gist(grammar, first) != _gist(grammar, second) and key != {min(key), min(key) + "s"}:
                found[key] = (gap, first, second)
    return [(first, second) for _, first, second in sorted(found.values())]


def _gist(grammar: Grammar, words: Words) -> object:
    meaning = grammar.interpret(words)
    return meaning and ((meaning.intent, meaning.values) if meaning.intent else meaning.written)


def _close_arcs(grammar: Grammar, sounds: Mapping[str, Sequence[Sounds]]) -> Iterator[tuple[int, Arc, Arc]]:
    """Pairs that leave one node, with 0 if they sound the same and 1 if nearly."""
    seen = set()
    for arcs in grammar.leaving:
        # Number grammars have the same choices over and over.
        if len(arcs) < 2 or (key := tuple(arc.word for arc in arcs)) in seen:
            continue
        seen.add(key)
        alike: dict[Sounds, dict[Arc, None]] = defaultdict(dict)
        for arc in arcs:
            for form in sounds[arc.word]:
                for blurred in _blurred(form):
                    alike[blurred][arc] = None
        for group in alike.values():
            for one, other in combinations(group, 2):
                yield int(set(sounds[one.word]).isdisjoint(sounds[other.word])), one, other


def _blurred(form: Sounds) -> Iterator[Sounds]:
    """Two forms share one of these if they differ by one phone, or by a short prefix as "unlock" does."""
    for place in range(len(form) + 1):
        yield (*form[:place], "?", *form[place:])
        yield (*form[:place], "?", *form[place + 1 :])
    if len(form) >= 3:
        yield ("?", "?", *form)
        yield ("?", "?", *form[2:]) if len(form) >= 5 else form


def _shared_ending(grammar: Grammar, one: int, other: int) -> Words | None:
    endings: dict[tuple[int, int], Words] = {(one, other): ()}
    for pair in islice(queue := [(one, other)], _MOST_STEPS):
        if all(node in grammar.finals for node in pair):
            return endings[pair]
        targets = {arc.word: arc.target for arc in grammar.leaving[pair[1]]}
        for arc in grammar.leaving[pair[0]]:
            if arc.word in targets and (after := (arc.target, targets[arc.word])) not in endings:
                endings[after] = (*endings[pair], arc.word)
                queue.append(after)
    return None

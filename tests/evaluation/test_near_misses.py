import numpy as np
from made_up import GLIDES, trained_model

from lipwise.config import Config
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.evaluation.near_misses import COMMAND_WORDS, EXACT, edits
from lipwise.evaluation.references import Command
from lipwise.grammar.language import load_grammar, parse_grammar
from lipwise.models.model import Model


def all_edits(text, grammar, model=None, **settings):
    said, rng = tuple(text.split()), np.random.default_rng(0)
    vocabulary = Vocabulary.of(grammar, model or Model.load(), Config(**settings))
    drawn = [edits(Command(said, grammar.interpret(said)), vocabulary, rng) for _ in range(40)]
    return {words for found in drawn for kind, words in found.items() if kind != EXACT}


def new_words(text, *rest):
    return {word for words in all_edits(text, *rest) for word in words} - set(text.split())


def test_the_words_are_the_grammars_if_it_has_enough_and_ones_that_the_model_can_say():
    media = load_grammar("media")
    assert set() < new_words("pause the music", media) <= media.words - {"a", "please"}
    assert set() < new_words("brew tea", parse_grammar("brew tea\nbrew cocoa")) <= set(COMMAND_WORDS)
    assert new_words("ein", parse_grammar("ein", GLIDES), trained_model()) == GLIDES.keys() - {"ein"}


def test_an_edit_that_it_would_be_right_to_accept_is_no_near_miss():
    grammar = parse_grammar("#JSGF V1.0; grammar g; public <a> = [now] brew tea {drink} [mate] | stop stop;")
    assert ("brew", "tea") not in all_edits("now brew tea", grammar)
    assert ("now", "tea") in all_edits("now brew tea", grammar)
    assert ("stop",) not in all_edits("stop stop", grammar)
    phrases = parse_grammar("stop mate")
    assert ("stop",) in all_edits("stop mate", phrases)
    assert ("stop",) not in all_edits("stop mate", phrases, fillers=("mate",))

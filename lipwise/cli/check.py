"""`lipwise check`: examine a grammar, or try sentences against it."""

import argparse
import json
import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lipwise.cli.options import config_from
from lipwise.core.engine import default_or_named_grammar, load_model
from lipwise.decoding.fillers import Fillers
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.grammar.language import Grammar
from lipwise.grammar.review import Sounds, follow, sentence_count, sound_alikes
from lipwise.lexicon.names import readings
from lipwise.lexicon.pronunciations import guessed_words, pronounce
from lipwise.lexicon.wording import Series, one_of
from lipwise.models.units import PhoneUnits, Units

_SAMPLES = 8
_SHOWN = 15
"""Lines of a long list. JSON has them all."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "grammar",
        nargs="?",
        metavar="GRAMMAR",
        help="a file or a built-in name (default: as in the settings)",
    )
    add("sentences", nargs="*", metavar="SENTENCE", help="each in quotes, as it is said or as it is written")
    add("--config", type=Path, metavar="FILE", help="settings, as in config.yaml")
    add("--model", metavar="DIR", help="a model from `lipwise train` (default: the bundled English model)")
    add("--json", action="store_true", help="print one object, or one a line for sentences")


def run(args: argparse.Namespace) -> int:
    config = config_from(args)
    model = load_model(config)
    grammar = default_or_named_grammar(config, model)
    # This refuses what recognition would: words that the model lacks, and a graph that is too large.
    fillers = Vocabulary.of(grammar, model, config).fillers
    sounds = _sounds(model.units, list(grammar.words))
    if not args.sentences:
        report = _report(grammar, model.units, sounds)
        print(json.dumps(report, ensure_ascii=False) if args.json else _report_as_text(report))
        return 0

    @cache
    def sound_of(word: str) -> Sequence[Sounds]:
        return sounds.get(word) or _sounds(model.units, [word]).get(word, [])

    verdicts = []
    for sentence in args.sentences:
        tried = [_verdict(grammar, text, sound_of) for text in _without_fillers(sentence, fillers)]
        best = max(tried, key=lambda verdict: (verdict["matches"], len(verdict["text"].split())))
        verdicts.append(best | {"sentence": sentence})
    for verdict in verdicts:
        print(json.dumps(verdict, ensure_ascii=False) if args.json else _verdict_as_text(verdict))
    return 0 if all(verdict["matches"] for verdict in verdicts) else 1


def _without_fillers(sentence: str, fillers: Fillers) -> list[str]:
    """The sentence, and what is left as its fillers go one by one: any of them may be the grammar's own."""
    places = {"^{}": fillers.openings, r"{}\W*$": fillers.closings, "{}": fillers.hesitations}
    patterns = [
        re.compile(place.format(rf"\b{re.escape(' '.join(words))}(?![\w'])[,.]?"), re.I)
        for place, phrases in places.items()
        for words in phrases
    ]
    for text in (texts := [sentence.strip()]):
        texts += sorted({pattern.sub("", text).strip() for pattern in patterns} - {*texts})
    return texts


def _sounds(units: Units, words: list[str]) -> dict[str, list[Sounds]]:
    if isinstance(units, PhoneUnits):
        return pronounce(words, units.own_entries)
    return {word: [(word,)] for word in words}


def _report(grammar: Grammar, units: Units, sounds: dict[str, list[Sounds]]) -> dict[str, Any]:
    rng, count = np.random.default_rng(0), sentence_count(grammar)
    samples = list(dict.fromkeys(grammar.sample(rng) for _ in range(4 * _SAMPLES)))[:_SAMPLES]
    guessed, alike = [], []
    if isinstance(units, PhoneUnits):
        guessed = guessed_words(grammar.words - units.own_entries.keys())
        alike = sound_alikes(grammar, sounds)
    return {
        "grammar": grammar.name,
        "intents": grammar.intents,
        "words": len(grammar.words),
        "nodes": grammar.node_count,
        "arcs": len(grammar.arcs),
        "sentences": int(count) if math.isfinite(count) else None,
        "samples": [" ".join(words) for words in samples],
        "guessed": {word: [" ".join(form) for form in sounds[word]] for word in guessed},
        "sound_alike": [[" ".join(words) for words in pair] for pair in alike],
    }


def _report_as_text(report: dict[str, Any]) -> str:
    count = report["sentences"]
    sentences = "any number of" if count is None else f"{count:,}" if count < 1e12 else f"{count:.1e}"
    lines = [
        f"{report['grammar'] or 'the model'}: {sentences} sentences of {report['words']:,} words "
        f"({report['nodes']:,} nodes, {report['arcs']:,} arcs)"
    ]
    if report["intents"]:
        lines.append(f"Intents: {', '.join(report['intents'])}")
    sections = {
        "Samples": report["samples"],
        "Guessed pronunciations (give your own under `pronunciations` in the settings)": [
            f"{word}: {', '.join(forms)}" for word, forms in report["guessed"].items()
        ],
        "These sound alike": [" / ".join(pair) for pair in report["sound_alike"]],
    }
    for title, items in sections.items():
        if items:
            lines += ["", f"{title}:", *(f"  {item}" for item in items[:_SHOWN])]
        if len(items) > _SHOWN:
            lines.append(f"  and {len(items) - _SHOWN:,} more, which --json lists")
    return "\n".join(lines)


def _verdict(grammar: Grammar, sentence: str, sound_of: Callable[[str], Sequence[Sounds]]) -> dict[str, Any]:
    wording = readings(sentence)
    if grammar.words.issuperset(typed := sentence.lower().split()):
        wording = one_of(Series(tuple(typed)), wording)
    match = follow(grammar, wording, lambda word: [(word,)])
    if not match.is_whole:
        match = follow(grammar, wording, sound_of)
    verdict = {"sentence": sentence, "matches": match.is_whole, "text": " ".join(match.words)}
    if not match.is_whole or not (meaning := grammar.interpret(match.words)):
        return verdict | {"could_follow": match.could_follow}
    return verdict | {name: getattr(meaning, name) for name in ("written", "intent", "slots", "values")}


def _verdict_as_text(verdict: dict[str, Any]) -> str:
    if verdict["matches"]:
        values = json.dumps(verdict["values"], ensure_ascii=False) if verdict["values"] else None
        return "  ".join(filter(None, ["yes", verdict["written"], verdict["intent"], values]))
    words = verdict["could_follow"]
    expected = ", ".join(words[:_SHOWN]) + (", ..." if len(words) > _SHOWN else "")
    place = f'after "{verdict["text"]}"' if verdict["text"] else "at the start"
    return f"no   {verdict['sentence']}  ({place} it expects {expected or 'the end'})"

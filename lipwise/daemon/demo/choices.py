"""What a visitor can change in the recogniser: whose profile it uses, and its phrases."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest

import msgspec
import numpy as np

from lipwise.core.engine import Engine
from lipwise.core.recognizer import warm_up
from lipwise.daemon.demo.enrolment import PageEnrolment
from lipwise.daemon.demo.source import DemoSource
from lipwise.errors import LipwiseError
from lipwise.grammar.language import Grammar
from lipwise.models.profiles import PARTS, Profile

_ODD_ARTICLE = re.compile(r"\ban [^aeiouh]|\ba [aeio]")
"""Grammars take either article anywhere, but "an ten" makes a poor example."""


class ListedProfile(msgspec.Struct):
    name: str
    parts: list[str]
    problem: str
    """Why it cannot be used, or nothing."""


class Choices:
    """For any thread. A change that raises LipwiseError has changed nothing."""

    def __init__(self, source: DemoSource) -> None:
        self.own_phrases = ""
        self.examples = example_phrases(source.engine.grammar)
        self._source, self._config, self._grammar = source, source.engine.config, source.engine.grammar
        self._listed: dict[object, ListedProfile] = {}
        self._lock = threading.RLock()

    def use_phrases(self, text: str) -> None:
        """With none, goes back to the grammar that the demo began with."""
        with self._lock:
            engine = self._source.engine
            engine = engine.parse_grammar(text) if text.strip() else engine.with_grammar(self._grammar)
            self.examples = example_phrases(engine.grammar)
            self._source.engine, self.own_phrases = engine, text.strip()

    def use_profile(self, name: str | None) -> None:
        with self._lock:
            learn = self._config.learn and name is not None and Profile.existing(name).has("lips")
            self._source.engine.save_learned()
            engine = Engine.load(msgspec.structs.replace(self._config, profile=name, learn=learn))
            engine = engine.with_grammar(self._source.engine.grammar)
            warm_up(engine)
            self._source.engine = engine

    def delete_profile(self, name: str) -> None:
        with self._lock:
            profile = Profile.existing(name)
            if profile.name == self._source.engine.config.profile:
                self.use_profile(None)
            profile.delete()

    def start_enrolment(self, name: str, again: bool) -> None:
        with self._lock:
            source, profile = self._source, Profile.named(name)
            lips = source.states().get("camera") == "ok"
            if "microphone" not in source.states():
                raise LipwiseError("enrolment needs a microphone")
            if source.enrolment and source.enrolment.phase in ("reading", "training"):
                raise LipwiseError("another enrolment is under way")
            if profile in Profile.all() and not again:
                raise LipwiseError(f"{profile.name} is enrolled already: choose Use or Redo beside the name")
            if not lips and self._problem(profile, ["lips"]):
                raise LipwiseError(
                    f"redoing {profile.name}'s lips needs a camera; or delete the profile first"
                )
            source.enrolment = PageEnrolment(self._config, profile.name, lips, self.use_profile)

    def end_enrolment(self) -> None:
        if (enrolment := self._source.enrolment) and enrolment.phase != "training":
            self._source.enrolment = None

    def profiles(self) -> list[ListedProfile]:
        """Cheap enough to ask for often: a profile is read only when it has changed."""
        listed: dict[object, ListedProfile] = {}
        for profile in Profile.all():
            key, parts = (profile, *map(profile.stamp, PARTS)), [part for part in PARTS if profile.has(part)]
            listed[key] = self._listed.get(key) or ListedProfile(
                profile.name, parts, self._problem(profile, parts)
            )
        self._listed = listed
        return list(listed.values())

    def _problem(self, profile: Profile, parts: list[str]) -> str:
        try:
            for part in parts:
                profile.checksum(part)
            fits = not profile.has("lips") or profile.lips_fit(self._source.engine.model)
        except LipwiseError:
            return "damaged"
        return "" if fits else "made for another model"


def example_phrases(grammar: Grammar, most: int = 60) -> list[str]:
    """Sentences of the grammar, taking each intent in turn."""
    rng = np.random.default_rng(0)
    by_intent = defaultdict(list)
    sentences = dict.fromkeys(grammar.sample(rng) for _ in range(10 * most))
    for words in sorted(sentences, key=lambda words: bool(_ODD_ARTICLE.search(" ".join(words)))):
        meaning = grammar.interpret(words)
        by_intent[meaning and meaning.intent].append(" ".join(words))
    rounds: Iterable[tuple[str | None, ...]] = zip_longest(*by_intent.values())
    return [phrase for phrases in rounds for phrase in phrases if phrase][:most]

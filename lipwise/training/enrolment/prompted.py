"""Enrolment from prompts read aloud. The terminal and the demo page both drive it."""

from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np

from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import Recognizer
from lipwise.corpus.clips import Clip
from lipwise.decoding.lip_check import states_said
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.events import Final, Rejected, Result
from lipwise.grammar.language import one_sentence
from lipwise.media.stream import Gap, Item, Mouth, Sound, to_samples
from lipwise.models.profiles import Profile
from lipwise.numeric import Floats
from lipwise.training.enrolment.profile import enrol

_SECONDS_FOR_LIPS, _SECONDS_FOR_VOICE = 90.0, 25.0
_SECONDS_PER_STATE = 0.045
_MOST_PROMPTS, _CANDIDATES, _LONGEST_PROMPT = 80, 600, 16
_TRIES = 3
_SHORTEST_TRY = 0.7
"""Seconds. Anything briefer, with none of the prompt's words, is a cough or a knock."""
_MARGIN, _LONGEST_TAKE = to_samples(0.5), to_samples(40)
_THRESHOLD = 0.1
"""The sentence is known, so its confidence need only find it. A wrong word shows in the worst stretch."""
_WORST_STRETCH, _SLACK = 8.5, 0.5  # nats; nats a step


def choose_prompts(vocabulary: Vocabulary, seconds: float) -> list[tuple[str, ...]]:
    """Sentences of the grammar, each adding the most of the words and sounds that have been said least."""
    rng = np.random.default_rng(0)
    sentences = sorted({vocabulary.grammar.sample(rng) for _ in range(_CANDIDATES)})
    sentences = [s for s in sentences if len(s) <= _LONGEST_PROMPT] or sentences
    states = {s: [state for word in s for state in vocabulary.chains[word][0]] for s in sentences}
    said: Counter[int] = Counter()
    prompts: list[tuple[str, ...]] = []
    unsaid = set(vocabulary.words)

    def novelty(sentence: tuple[str, ...]) -> float:
        return len(unsaid.intersection(sentence)) + sum(1 / (1 + said[s]) ** 2 for s in set(states[sentence]))

    while said.total() * _SECONDS_PER_STATE < seconds and len(prompts) < _MOST_PROMPTS:
        prompts.append(max(sentences, key=novelty))
        said.update(states[prompts[-1]])
        unsaid -= set(prompts[-1])
    return prompts


class PromptedEnrolment:
    """Sound and mouths are held in memory until `save`, and never written."""

    def __init__(self, config: Config, name: str, lips: bool = True) -> None:
        self._profile, self._config = Profile.named(name), config
        self._engine = Engine.load(
            msgspec.structs.replace(
                config,
                profile=None,
                learn=False,
                streams="audio",
                require=("lips",) if lips else (),
                threshold=_THRESHOLD,
            )
        )
        self._prompts = choose_prompts(
            self._engine.vocabulary, _SECONDS_FOR_LIPS if lips else _SECONDS_FOR_VOICE
        )
        self.total, self.done = len(self._prompts), 0
        self._clips: list[Clip] = []
        self._misses = 0
        self._sound: list[Floats] = []
        self._mouths: list[Mouth] = []
        self._start = self._clock = 0
        self._recognizer = Recognizer(self._prompts_engine(), live=True, partials=False)

    @property
    def prompt(self) -> str | None:
        return " ".join(self._prompts[self.done]) if self.done < self.total else None

    def _prompts_engine(self) -> Engine:
        vocabulary = Vocabulary.of(one_sentence(self._prompts[self.done]), self._engine.model)
        # A face that the lip network reads poorly needs enrolling most, so only its motion is checked.
        return replace(self._engine, vocabulary=vocabulary, speakers=None, lip_network=None)

    def push(self, item: Item) -> str | None:
        """After each attempt: an empty text if it was kept, or else why it was not."""
        if self.prompt is None:
            return None
        results = [event for event in self._recognizer.push(item) if isinstance(event, Result)]
        if isinstance(item, Sound | Gap):
            self._keep(item.samples if isinstance(item, Sound) else np.zeros(item.length, np.float32))
        elif self._recognizer.mouth:
            self._mouths.append(self._recognizer.mouth)
        attempts = [
            result for result in results if result.words or result.end - result.start >= _SHORTEST_TRY
        ]
        return self._judge(max(attempts, key=lambda result: isinstance(result, Final))) if attempts else None

    def _keep(self, samples: Floats) -> None:
        self._sound.append(samples)
        self._clock += len(samples)
        while self._clock - self._start - len(self._sound[0]) > _LONGEST_TAKE:
            self._start += len(self._sound.pop(0))
        while self._mouths and self._mouths[0].time < self._start:
            del self._mouths[0]

    def _judge(self, result: Result) -> str:
        if isinstance(result, Rejected):
            if result.reason in ("no face", "mouth still", "lips disagree"):
                return "Your mouth was not seen speaking. Face the camera and read it again."
            return self._missed()
        start, end = max(self._start, to_samples(result.start) - _MARGIN), to_samples(result.end) + _MARGIN
        sound = np.concatenate(self._sound)[start - self._start : end - self._start]
        if self._worst_stretch(sound) > _WORST_STRETCH:
            return self._missed()
        mouths = [
            replace(mouth, time=mouth.time - start) for mouth in self._mouths if start <= mouth.time < end
        ]
        self._clips.append(Clip(f"prompt {self.done + 1}", self._prompts[self.done], sound, mouths))
        self._next()
        return ""

    def _worst_stretch(self, sound: Floats) -> float:
        """The most that any run of steps is better explained by free states than by the prompt, in nats."""
        model, words = self._engine.model, self._prompts[self.done]
        scores = model.acoustic_stream().push(sound, last=True).scores
        states = states_said(words, scores, model.units.chains(words), model.units.skippable)
        if states is None:
            return np.inf
        free, run, worst = np.zeros(scores.shape[1]), 0.0, 0.0
        for row, state in zip(scores, states, strict=True):
            free = np.maximum(free - free.max(), -model.tuning.costs.switch) + row
            run = max(0.0, run + free.max() - row[state] - _SLACK)
            worst = max(worst, run)
        return worst

    def _missed(self) -> str:
        self._misses += 1
        if self._misses < _TRIES:
            return "Those words were not heard clearly. Please read it again."
        self._next()
        return "That one is left out. On to the next."

    def _next(self) -> None:
        self.done, self._misses = self.done + 1, 0
        if self.prompt:
            self._recognizer.switch(self._prompts_engine())

    def save(self) -> str:
        return enrol(self._profile, self._clips, self._config)

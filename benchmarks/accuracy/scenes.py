"""The dev lists set in the scenes that users are in, and under grammars that nearly hold what is said."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve, lfilter

from benchmarks.accuracy.label_sentences import SENTENCES
from lipwise.corpus.augment import loudest_block
from lipwise.evaluation.conditions import Condition, Noise, recorded_noise
from lipwise.evaluation.near_misses import COMMAND_WORDS, KINDS
from lipwise.evaluation.references import Expected, Reference, read_references
from lipwise.events import Result
from lipwise.grammar.language import load_grammar
from lipwise.media.files import read_sound
from lipwise.media.stream import SAMPLE_RATE, Decibels, Seconds, to_samples
from lipwise.numeric import Floats

Scene = Callable[[Floats, Reference], Floats]


@dataclass(frozen=True)
class Case:
    name: str
    sound: Floats
    grammar: str
    """Its text."""
    is_right: Callable[[Result], bool] = lambda _: False
    phrases: Sequence[str] = ()
    """What a transcript must hold, from a peer that has no grammar."""


def _says(text: str, result: Result) -> bool:
    return result.text == text


def _rng(reference: Reference) -> np.random.Generator:
    return np.random.default_rng(list(reference.name.encode()))


def quiet(sound: Floats, _: Reference) -> Floats:
    return sound


def in_a_room(sound: Floats, reference: Reference) -> Floats:
    """By the image method, which training does not use, 1 to 4 m from the microphone."""
    import pyroomacoustics as acoustics

    rng = _rng(reference)
    size = rng.uniform((5.5, 3, 2.4), (7, 5, 3))
    absorption, order = acoustics.inverse_sabine(rng.uniform(0.3, 0.6), size)
    room = acoustics.ShoeBox(
        size, SAMPLE_RATE, materials=acoustics.Material(absorption), max_order=min(order, 30)
    )
    room.add_microphone((0.7, 1.2, 1.0)).add_source((0.7 + rng.uniform(1, 4), 1.6, 1.6)).compute_rir()
    return np.asarray(fftconvolve(sound, room.rir[0][0]), np.float32)


def after_a_slam(sound: Floats, reference: Reference) -> Floats:
    """A thud 33 dB over the voice begins half a second before the speech does."""
    rng, time = _rng(reference), np.arange(to_samples(1)) / SAMPLE_RATE
    slam = lfilter([1], [1, -0.9], rng.standard_normal(len(time))) * 10 ** (-3 * time / 0.45)
    onset = int(np.argmax(np.abs(sound) > 0.1 * np.abs(sound).max()))
    sound = np.pad(sound, (to_samples(1.5), 0))
    start = onset + to_samples(1)
    sound[start : start + len(slam)] += slam * np.sqrt(loudest_block(sound) / loudest_block(slam) * 10**3.3)
    return sound


class Scenes:
    def __init__(self, shared: Path, every: int) -> None:
        self._shared, self._every = shared, every

    def _list(self, name: str) -> list[Reference]:
        return read_references(self._shared / f"corpora/{name}.tsv")

    def _grammar(self, name: str) -> str:
        return (self._shared / f"grammars/{name}.jsgf").read_text()

    @cached_property
    def _readers(self) -> list[Floats]:
        by_speaker: dict[str, list[Reference]] = {}
        for reference in self._list("librispeech/voices-test"):
            by_speaker.setdefault(reference.row.speaker, []).append(reference)
        return [np.concatenate([read_sound(r.path) for r in files[:5]]) for files in by_speaker.values()]

    def beside_talk(self, ratio: Decibels) -> Scene:
        return Condition(Noise("talk", self._readers), ratio, "peak", beside=True).apply

    def in_noise(self, snr: Decibels) -> Scene:
        return Condition(
            recorded_noise("noise", sorted(self._shared.glob("corpora/noise/dev/*"))), snr, "peak"
        ).apply

    def commands(self, name: str, grammar: str, scene: Scene = quiet) -> Iterator[Case]:
        compiled = load_grammar(self._shared / f"grammars/{grammar}.jsgf")
        for reference in self._list(name)[:: self._every]:
            sound, expected = (
                scene(read_sound(reference.path), reference),
                Expected.of(reference.row, compiled),
            )
            phrases = [" ".join(w) for c in expected.commands for w in c.slots.values() or [c.words]]
            yield Case(reference.name, sound, self._grammar(grammar), expected.is_met_by, phrases)

    def timed(self, name: str) -> Iterator[tuple[Case, Seconds]]:
        """A list of GRID, with the corpus's own time for the end of each clip's last word."""
        with (self._shared / "corpora/grid/word-times.tsv").open() as table:
            ends = {row["path"]: float(row["end"]) for row in csv.DictReader(table, delimiter="\t")}
        return (
            (case, ends[case.name]) for case in self.commands(f"grid/{name}", "grid") if case.name in ends
        )

    def accents(self, adults: bool) -> Iterator[Case]:
        with (self._shared / "corpora/accents/dev.tsv").open() as table:
            rows = [row for row in csv.DictReader(table, delimiter="\t") if len(row["text"].split()) <= 7]
        rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))[:150]]
        for row in [row for row in rows if (int(row["age"]) >= 18) == adults][:: self._every]:
            sound = read_sound(self._shared / "corpora/accents" / row["path"])
            yield Case(row["path"], sound, "\n".join(r["text"] for r in rows), partial(_says, row["text"]))

    def talk(self, grammar: str) -> Iterator[Case]:
        text = load_grammar(grammar).files[0].read_text() if grammar == "home" else self._grammar(grammar)
        for reference in self._list("librispeech/voices-test")[:: self._every]:
            yield Case(reference.name, read_sound(reference.path), text)

    def sentences(self, kind: str | None, edits: int = 1) -> Iterator[Case]:
        """Each under a grammar of itself or, for a `kind` of near miss, of some edited copies in turn."""
        with SENTENCES.open() as table:
            rows = list(csv.DictReader(table, delimiter="\t"))[:: self._every]
        rng = np.random.default_rng(0)
        for row in rows:
            said = tuple(row["text"].split())
            texts = [KINDS[kind](said, COMMAND_WORDS, rng) for _ in range(edits)] if kind else [said]
            for words in dict.fromkeys(filter(None, texts)):
                whole = read_sound(self._shared / "corpora/librispeech" / row["path"])
                sound = whole[to_samples(float(row["start"])) : to_samples(float(row["end"]))]
                yield Case(row["text"], sound, " ".join(words), partial(_says, row["text"]))

    def _orders(self) -> Sequence[Reference]:
        return self._list("coffee/dev")[:: self._every]

    def orders_that_go_on(self) -> Iterator[Case]:
        grammar = self._grammar("coffee").replace("[with <extras>]", "")
        for order in self._orders():
            if {"milkAmount", "sugarAmount"} & order.row.slots.keys():
                yield Case(order.name, read_sound(order.path), grammar)

    def orders_off_the_menu(self) -> Iterator[Case]:
        rules = {"size": "size", "roast": "roast", "numberOfShots": "shots", "milkAmount": "milk"}
        for order in self._orders():
            edited = []
            for slot in sorted(rules.keys() & order.row.slots.keys()):
                line = re.findall(f"^<{rules[slot]}> =.*", self._grammar("coffee"), re.MULTILINE)[0]
                for word in set(order.row.slots[slot].split()) - {"milk", "cream"}:
                    if (without := re.sub(rf"\b{word} \| | \| {word}\b", "", line, count=1)) != line:
                        edited.append(self._grammar("coffee").replace(line, without))
            if edited:
                yield Case(order.name, read_sound(order.path), edited[_rng(order).integers(len(edited))])

    def cases(self, kind: str) -> Iterator[Case]:
        """Those of `cases/cases.tsv` that take no options."""
        folder = self._shared / "cases"
        with (folder / "cases.tsv").open() as table:
            for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE):
                if row["kind"] == kind:
                    is_right = partial(lambda right, result: result.text in right, row["right"].split("|"))
                    yield Case(
                        row["path"],
                        read_sound(folder / row["path"]),
                        (folder / row["grammar"]).read_text(),
                        is_right,
                    )

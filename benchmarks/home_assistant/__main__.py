"""Spoken sentences through a real Home Assistant's pipeline, to the service call.

    benchmarks/home_assistant/install
    uv run --group peers python -m benchmarks.home_assistant [--whisper MODEL]

An utterance is right if it does what its sentence does when it is typed: the same service calls or, for a
question or a timer, the same intent and slots. It is wrong if it does anything else, and not just nothing.
The times need an idle machine.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks import piper_voices
from benchmarks.home_assistant import house, rig, sampling, scenes
from lipwise.daemon.home_assistant.house import House
from lipwise.daemon.home_assistant.sentences import Sentences
from lipwise.grammar.expansions import Rules
from lipwise.grammar.language import compile_rules

SENTENCES = 200


class Utterance(NamedTuple):
    written: str
    voice: str
    scenes: dict[str, scenes.Scene]


def utterances(found: House, count: int, shared: Path, folder: Path) -> list[Utterance]:
    """Every template is as likely. The voices take turns, and each has said each sentence after 600."""
    rules, rng = Sentences(found, {}).rules, np.random.default_rng(0)
    grammar, talk = compile_rules(Rules({}, rules)), scenes.readers(shared, min(count // 4 + 1, 30))
    said = [list(sampling.said(rules[rng.integers(len(rules))][1], rng)) for _ in range(SENTENCES)]
    made = []
    for number in range(count):
        turn, place = divmod(number, SENTENCES)
        voice = piper_voices.VOICES[(place + turn) % len(piper_voices.VOICES)]
        speech, meaning = piper_voices.speech(said[place], voice, folder), grammar.interpret(said[place])
        assert meaning
        heard = {"quiet": scenes.quiet(speech), "beside talk": scenes.beside_talk(speech, talk, rng)}
        made.append(Utterance(meaning.written, voice, heard))
    return made


def effect(outcome: house.Json) -> Any:
    return outcome["calls"] or outcome["intents"][-1:]


def score(name: str, assist: rig.HomeAssistant, pipeline: str, spoken: list[Utterance], timed: int) -> None:
    for condition in spoken[0].scenes:
        counts, delays = Counter[str](), []
        for number, (written, voice, heard) in enumerate(spoken):
            meant, scene = effect(assist.call("type", written)), heard[condition]
            outcome = assist.speak(pipeline, scene.sound, paced=number < timed)
            done = effect(outcome)
            counts[verdict := "nothing" if not done else "right" if done == meant else "wrong"] += 1
            if verdict != "right":
                print(f"  {verdict}: {written!r} by {voice}, heard as {outcome['text']!r}")
            elif number < timed:
                delays.append(outcome["seconds"] - scene.end)
        line = ", ".join(f"{counts[v]} {v} ({counts[v] / len(spoken):.1%})" for v in ("right", "wrong"))
        if delays:
            line += f"; answered after a median {np.median(delays):.2f} s, at most {max(delays):.2f} s"
            line += f", within 0.6 s in {sum(delay <= 0.6 for delay in delays)} of {len(delays)}"
        print(f"{name}, {condition}: of {len(spoken)}, {line}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--utterances", type=int, default=SENTENCES * len(piper_voices.VOICES))
    add("--timed", type=int, default=30, help="how many of them are played in real time")
    add("--whisper", metavar="MODEL", help="a folder that CTranslate2 made of openai/whisper-base")
    add("--whisper-utterances", type=int, metavar="N", help="give it only the first of them")
    add("--speech", type=Path, default=Path("build/speech"), help="where voices and speech are kept")
    add("--shared", type=Path, default=Path("../shared"))
    args = parser.parse_args()
    if reason := rig.missing():
        parser.error(reason)
    with (
        rig.namespace() as inside,
        tempfile.TemporaryDirectory() as folder,
        rig.home_assistant(inside, Path(folder), house.plan()) as assist,
    ):
        token = assist.tokens["admin"]
        spoken = utterances(sampling.read_house(inside, token), args.utterances, args.shared, args.speech)
        began = time.monotonic()
        with rig.lipwise(inside, token) as lipwise:
            port = lipwise.port()
            cpu = sum(psutil.Process(lipwise.child.pid).cpu_times()[:2])
            print(f"ready in {time.monotonic() - began:.1f} s, of which {cpu:.1f} s of CPU")
            score("Lipwise", assist, assist.call("add_wyoming", port), spoken, args.timed)
            began = time.monotonic()
            assist.call("rename", "Kettle", "Samovar")
            lipwise.says("up to date")
            print(f"a new name is taken up in {time.monotonic() - began:.1f} s")
            assist.call("rename", "Kettle", None)
        if args.whisper:
            with rig.program(inside, "benchmarks.home_assistant.whisper", args.whisper) as whisper:
                pipeline = assist.call("add_wyoming", whisper.port())
                score("Whisper", assist, pipeline, spoken[: args.whisper_utterances], args.timed)


if __name__ == "__main__":
    main()

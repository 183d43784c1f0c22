"""The programs that stand for a user's own Python. Each imports only what it needs.

python -m benchmarks.speed.child transcribe|sphinx|compile SETTINGS_AS_JSON FILE...
"""

import json
import sys
import time
import wave


def transcribe(settings: dict[str, str], paths: list[str]) -> None:
    from lipwise import Lipwise

    lipwise = Lipwise(**settings)
    for path in paths:
        for result in lipwise.transcribe(path):
            print(result.text)


def sphinx(settings: dict[str, str], paths: list[str]) -> None:
    from benchmarks.sphinx import decode, open_decoder, utterances

    decoder = open_decoder(settings["grammar"])
    for path in paths:
        with wave.open(path) as file:
            pcm = file.readframes(file.getnframes())
        for utterance in utterances(pcm) if settings["long"] else [pcm]:
            print(decode(decoder, utterance))


def compile_grammars(settings: dict[str, str], paths: list[str]) -> None:
    """Prints each one's CPU time, from its file to the graph that is searched."""
    from lipwise.config import Config
    from lipwise.core.engine import Engine

    engine = Engine.load(Config(**settings))
    for path in paths:
        began = time.process_time()
        engine.read_grammar(path)
        print(time.process_time() - began)


if __name__ == "__main__":
    job = {"transcribe": transcribe, "sphinx": sphinx, "compile": compile_grammars}[sys.argv[1]]
    job(json.loads(sys.argv[2]), sys.argv[3:])

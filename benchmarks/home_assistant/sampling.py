"""Sentences from the grammar of the house that a Home Assistant holds."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.home_assistant.rig import URL
from lipwise.daemon.home_assistant.client import TOKEN_VARIABLE, Server
from lipwise.daemon.home_assistant.house import House
from lipwise.grammar.expansions import Choice, Expansion, Number, Series, Tagged, Written
from lipwise.lexicon.wording import first_form


def read_house(inside: list[str], token: str) -> House:
    command = [*inside, sys.executable, "-m", __name__]
    return pickle.loads(subprocess.check_output(command, env=os.environ | {TOKEN_VARIABLE: token}))


def said(part: Expansion, rng: np.random.Generator) -> Iterator[str]:
    """Each choice is drawn evenly, and each name is read in its plainest way."""
    if isinstance(part, str):
        yield part
    elif isinstance(part, Series):
        for item in part.parts:
            yield from said(item, rng)
    elif isinstance(part, Choice):
        yield from said(part.options[rng.integers(len(part.options))], rng)
    elif isinstance(part, Written) and not isinstance(part.part, Written):
        yield from first_form(part.part)
    elif isinstance(part, Tagged | Number | Written):
        yield from said(part.part, rng)


if __name__ == "__main__":
    with Server.at(URL).visit() as visit:
        pickle.dump(visit.house(), sys.stdout.buffer)

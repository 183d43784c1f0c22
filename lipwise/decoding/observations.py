"""What the decoder is told of each step."""

import math
from typing import NamedTuple

from lipwise.config import Config
from lipwise.media.stream import Seconds
from lipwise.models.model import Model
from lipwise.numeric import Floats

LONGEST_BLOCK: Seconds = 4.0
"""The most that may be pushed at once."""


class Observations(NamedTuple):
    start: int
    """The first step's number. Steps that were told of before are replaced."""
    scores: Floats
    """(steps, states), of both streams together."""
    levels: Floats
    """(steps,) Power, on the scale of the input."""
    own_voice: Floats
    """As in `AcousticScores`."""
    lip_read: Floats
    """(steps,) From 0 to 1: how far noise has left it to the bundled lip network to tell sounds apart."""


def history_steps(model: Model, config: Config) -> int:
    """Steps that cover any utterance, what is looked at before it, and a block after it."""
    return math.ceil((config.endpoints.longest_utterance + LONGEST_BLOCK + 3) / model.step_seconds)

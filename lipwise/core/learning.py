"""`--learn`: commands that were plainly heard go on teaching the profile's lip model."""

import logging
import threading
from dataclasses import replace

import numpy as np

from lipwise.decoding.lip_check import lip_objection
from lipwise.decoding.stream_weights import is_familiar
from lipwise.decoding.two_streams import ScoredSteps
from lipwise.events import Result
from lipwise.models.model import Model
from lipwise.models.profiles import OwnLips, Profile
from lipwise.models.visual.stream import QUALITY
from lipwise.numeric import Flags, Ints

log = logging.getLogger(__name__)

_LEAST_CONFIDENCE = 0.7
_LEAST_HEIGHT = 5.0
"""The speech must rise this far above the noise floor, in nats: 22 dB."""


class Learner:
    def __init__(self, profile: Profile, model: Model) -> None:
        self._profile, self._model = profile, model
        self._stored = profile.checksum("lips")
        self.lips = profile.lips(model)
        self._unsaved = 0
        self._lock = threading.Lock()

    def offer(self, result: Result, stretch: ScoredSteps, states: Ints, practised: Flags | None) -> None:
        """Learn from it only if the profile's own voice and face both said it, in quiet."""
        seen = stretch.seen
        if (
            seen is None
            or result.confidence < _LEAST_CONFIDENCE
            or np.percentile(stretch.heights, 90) < _LEAST_HEIGHT
            or result.speaker is None
            or result.speaker.name != self._profile.name
            or lip_objection(stretch, states, practised)
            or not is_familiar(seen.signs)
        ):
            return
        face = seen.signs[:, QUALITY] > 0
        with self._lock:
            self.lips.statistics.add(seen.inputs[face], states[face])
            self._unsaved += 1

    def save(self) -> None:
        """Refit the lip model and write it, unless the profile was deleted or replaced meanwhile."""
        with self._lock:
            if not self._unsaved:
                return
            self._unsaved = 0
            model, statistics = self.lips.model, self.lips.statistics
            layers = (statistics.classifier(self._model.units.kinships),)
            self.lips = OwnLips(replace(model, layers=layers), statistics)
            if self._profile.checksum("lips") != self._stored:
                log.warning(
                    "profile %r was changed elsewhere; what is learned here is not saved", self._profile.name
                )
                return
            self._profile.save_lips(self.lips, self._model)
            self._stored = self._profile.checksum("lips")

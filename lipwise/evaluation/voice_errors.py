"""Speaker verification within an evaluation: who is enrolled, and the errors over all trials."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lipwise.config import Channels
from lipwise.errors import LipwiseError
from lipwise.evaluation.conditions import read_opening
from lipwise.evaluation.references import Reference
from lipwise.media.stream import to_samples
from lipwise.models.voices import DEFAULT_THRESHOLD, Verifier, VoiceModel
from lipwise.numeric import Floats
from lipwise.training.voices.detection import det_curve
from lipwise.training.voices.trials import ENROL_SECONDS, TEST_SECONDS, Trials

log = logging.getLogger(__name__)

_CURVE_POINTS = 200


@dataclass(frozen=True)
class VoiceErrors:
    equal_error_rate: float
    false_accepts: float
    misses: float
    """This and `false_accepts` are at the default threshold."""
    true_trials: int
    impostor_trials: int
    det_curve: list[tuple[float, float]]
    """False accepts and misses."""


@dataclass(frozen=True)
class Enrolled:
    verifier: Verifier
    names: list[str]
    used: frozenset[str]
    """The files that the voices were learned from, which are no fair tests."""

    def scores(self, sound: Floats) -> list[float]:
        """Those that `lipwise verify` gives to the start of the sound."""
        listener = self.verifier.listen()
        listener.push(sound[: to_samples(TEST_SECONDS)])
        scores = listener.verdict().scores
        return [scores.get(name, -np.inf) for name in self.names]

    def errors(self, tests: Sequence[tuple[Reference, list[float]]]) -> VoiceErrors:
        trials = Trials(self.names, [r.row.speaker for r, _ in tests], np.array([s for _, s in tests]))
        curve = det_curve(trials.true_scores, trials.impostor_scores)
        points = np.unique(np.column_stack([curve.false_accepts, -curve.misses]), axis=0)
        # Points lie closest where false accepts are rare, as a DET plot stretches that end.
        kept = np.unique(np.geomspace(1, len(points), _CURVE_POINTS).round().astype(int)) - 1
        return VoiceErrors(
            trials.equal_error_rate,
            trials.false_accepts(DEFAULT_THRESHOLD),
            trials.misses(DEFAULT_THRESHOLD),
            len(trials.true_scores),
            len(trials.impostor_scores),
            [(passed, abs(missed)) for passed, missed in points[kept].tolist()],
        )


def enrol_speakers(
    model: VoiceModel, enrolment: Sequence[Reference], tests: Sequence[Reference], channel: Channels = None
) -> Enrolled:
    """On the first 20 s of each speaker. One with too little speech stays an impostor."""
    sounds: dict[str, list[Floats]] = {}
    used, prints = set(), {}
    for reference in enrolment:
        own = sounds.setdefault(reference.row.speaker, [])
        if (wanted := to_samples(ENROL_SECONDS) - sum(map(len, own))) > 0:
            try:
                own.append(read_opening(reference.path, wanted, channel))
                used.add(str(reference.path.resolve()))
            except LipwiseError as error:
                log.warning("left out of enrolment: %s", error)
    for name, own in sounds.items():
        try:
            prints[name] = model.enroll(own)
        except LipwiseError as error:
            log.warning("speaker %s is not enrolled: %s", name, error)
    fair = [test for test in tests if str(test.path.resolve()) not in used]
    talkers = {test.row.speaker for test in fair}
    if not talkers & prints.keys() or len(talkers | prints.keys()) < 2:
        raise LipwiseError(
            "the EER needs two speakers or more, and test files of an enrolled one "
            f"beyond the {ENROL_SECONDS:.0f} s used to enrol"
        )
    unfair = frozenset(test.name for test in tests) - {test.name for test in fair}
    return Enrolled(Verifier(model, prints), list(prints), unfair)

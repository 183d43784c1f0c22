"""Word models as hmmlearn objects, for study. hmmlearn itself is not installed with Lipwise."""

from typing import Any

import numpy as np

from lipwise.errors import LipwiseError
from lipwise.models.acoustic.gaussians import GaussianScorer
from lipwise.models.model import Model


def to_hmmlearn(model: Model, word: str) -> Any:
    """A left-to-right `GMMHMM` over the frames that `model.scorer.project` gives."""
    from hmmlearn.hmm import GMMHMM

    chains = model.units.chains([word]).get(word)
    if not isinstance(model.scorer, GaussianScorer) or not chains:
        raise LipwiseError(f"no Gaussian model of the word {word!r}: only models from `lipwise train` export")
    rows, speech = np.array(chains[0]) - 1, model.scorer.speech
    hmm = GMMHMM(len(rows), speech.weights.shape[1], covariance_type="diag", init_params="")
    hmm.startprob_ = np.eye(len(rows))[0]
    moves = np.eye(len(rows)) + np.eye(len(rows), k=1)
    hmm.transmat_ = moves / moves.sum(axis=1, keepdims=True)
    weights = np.maximum(speech.weights[rows].astype(np.float64), 1e-300)
    hmm.weights_ = weights / weights.sum(axis=1, keepdims=True)
    hmm.means_, hmm.covars_ = speech.means[rows].astype(np.float64), speech.variances[rows].astype(np.float64)
    return hmm

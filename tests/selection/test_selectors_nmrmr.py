import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import entropy, zscore

from lipwise.errors import LipwiseError
from lipwise.selectors.nmrmr import select_frames, select_least_redundant, select_most_relevant


def information(scores):
    """Eq. 4 and 5 for one frame each, with equal priors."""
    return np.log(scores.shape[1]) - entropy(softmax(scores, axis=1), axis=1)


def best_of_each(merits, r):
    return (np.argsort(np.argsort(-merits, axis=1), axis=1) < r).ravel()


@given(st.integers(0, 1000), st.integers(3, 10), st.integers(1, 10))
def test_matches_the_equations_written_out(seed, n, r):
    r = min(r, n)
    classes, components = 2 * np.random.default_rng(seed).standard_normal((2, 4 * n, 6)) - 900
    relevancy, redundancy = (zscore(information(s).reshape(4, n), axis=1) for s in (classes, components))
    assert (select_frames(classes, components, r, n) == best_of_each(relevancy - redundancy, r)).all()
    assert (select_least_redundant(components, r, n) == best_of_each(-redundancy, r)).all()
    assert (select_most_relevant(classes, r, n) == best_of_each(relevancy, r)).all()


@pytest.mark.parametrize(
    ("frames", "r", "kept"), [(0, 6, 0), (1, 6, 1), (5, 6, 3), (25, 6, 15), (12, 1, 2), (17, 10, 17)]
)
def test_a_short_last_segment_keeps_its_share_and_at_least_one(frames, r, kept):
    scores = np.random.default_rng(0).standard_normal((2, frames, 4)).astype(np.float32)
    assert select_frames(*scores, r, 10).sum() == kept


def test_a_term_that_does_not_vary_has_no_say():
    components = np.random.default_rng(0).standard_normal((20, 4))
    for classes in np.zeros((20, 1)), np.full((20, 3), -np.inf), np.tile([0.1, 0.7, -np.inf], (20, 1)):
        assert (select_frames(classes, components, 3, 10) == select_least_redundant(components, 3, 10)).all()
        assert np.flatnonzero(select_frames(classes, classes, 2, 10)).tolist() == [0, 1, 10, 11]


@pytest.mark.parametrize(("rows", "r", "n"), [(10, 0, 5), (10, 6, 5), (9, 2, 5)])
def test_bad_arguments(rows, r, n):
    with pytest.raises(LipwiseError):
        select_frames(np.zeros((10, 2)), np.zeros((rows, 2)), r, n)


def test_import_leaves_scikit_learn_alone():
    code = "import sys, lipwise.selectors.nmrmr; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score
from sklearn.utils.estimator_checks import check_estimator

from lipwise.errors import LipwiseError
from lipwise.selectors.features import MIFS, MRMR, SRFC, ConditionalMI, MaxMI
from lipwise.selectors.information import Histograms, discretise, mutual_information

SELECTORS = [MaxMI, MIFS, MRMR, ConditionalMI, SRFC]


def correlated(seed, samples=1500, features=12):
    rng = np.random.default_rng(seed)
    labels = rng.integers(5, size=samples)
    causes = 2 * rng.standard_normal((5, 3))[labels] + rng.standard_normal((samples, 3))
    return causes @ rng.standard_normal((3, features)) + rng.standard_normal((samples, features)), labels


def test_terms_match_scikit_learn():
    values, labels = correlated(0)
    codes, histograms = discretise(values), Histograms(values, labels)
    assert histograms.relevance == pytest.approx([mutual_info_score(column, labels) for column in codes.T])
    x, y = codes[:, 2], codes[:, 7]
    within = sum(np.mean(labels == c) * mutual_info_score(x[labels == c], y[labels == c]) for c in range(5))
    assert histograms.redundancy(2, 7) == pytest.approx(mutual_info_score(x, y))
    assert histograms.relevant_redundancy(2, 7) == pytest.approx(mutual_info_score(x, y) - within)


def test_exclusive_or_is_synergy():
    values = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], float)
    assert Histograms(values, [0, 1, 1, 0]).relevant_redundancy(0, 1) == pytest.approx(-np.log(2))


def test_constant_feature_tells_nothing_and_an_outlier_hides_nothing():
    labels = np.arange(100_000) % 2
    values = np.stack([np.ones(len(labels)), labels.astype(float)], axis=1)
    values[0, 1] = 100
    assert mutual_information(values, labels) == pytest.approx([0, np.log(2)], abs=1e-3)


def exhaustive(histograms, count, term, penalty):
    chosen = []
    while len(chosen) < count:
        merits = {
            i: relevance - (penalty([term(i, j) for j in chosen]) if chosen else 0)
            for i, relevance in enumerate(histograms.relevance)
            if i not in chosen
        }
        chosen.append(max(merits, key=merits.get))
    return chosen


@given(st.integers(0, 1000))
def test_lazy_search_follows_the_equations(seed):
    values, labels = correlated(seed)
    histograms = Histograms(values, labels)
    for selector, term, penalty in [
        (MaxMI(8), histograms.redundancy, lambda terms: 0),
        (MIFS(8, beta=0.3), histograms.redundancy, lambda terms: 0.3 * sum(terms)),
        (MRMR(8), histograms.redundancy, np.mean),
        (ConditionalMI(8), histograms.relevant_redundancy, max),
    ]:
        assert selector.fit(values, labels).order_.tolist() == exhaustive(histograms, 8, term, penalty)


def test_srfc_refuses_a_feature_whose_group_is_full():
    rng = np.random.default_rng(0)
    strong, weak = rng.integers(2, size=(2, 40_000))
    copies = strong[:, None] + 0.35 * rng.standard_normal((len(strong), 4))
    values = np.column_stack([copies, weak + 4 * rng.standard_normal(len(weak))])
    labels = 2 * strong + weak
    assert 4 not in ConditionalMI(3).fit(values, labels).order_
    selector = SRFC(3).fit(values, labels)
    assert selector.order_[2] == 4
    assert selector.groups_ == [selector.order_[:2].tolist(), [4]]
    assert sorted(selector.refused_ + selector.groups_[0]) == [0, 1, 2, 3]
    assert SRFC(5).fit(values, labels).order_[3:].tolist() == selector.refused_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("selector", SELECTORS)
def test_estimator_checks(selector):
    check_estimator(selector())


@pytest.mark.parametrize("selector", SELECTORS)
def test_support_is_the_order_as_a_mask(selector):
    values, labels = correlated(1)
    fitted = selector(n_features_to_select=4).fit(values, labels.astype(str))
    assert np.flatnonzero(fitted.get_support()).tolist() == sorted(fitted.order_)
    assert fitted.transform(values).shape == (len(values), 4)
    assert sorted(selector(99).fit(values, labels).order_) == list(range(12))


@pytest.mark.parametrize("selector", [SRFC(0), SRFC(0.5), MRMR(bins=1), MaxMI(bins=999), MIFS(beta=-1)])
def test_bad_settings_are_named(selector):
    with pytest.raises(LipwiseError, match="must be"):
        selector.fit(*correlated(0))

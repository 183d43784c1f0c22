"""Greedy feature selection by mutual information, as scikit-learn selectors.

Equation numbers are those of Drugman, Gurban and Thiran, "Relevant Feature Selection for Audio-Visual
Speech Recognition".
"""

from collections.abc import Callable, Iterator
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lipwise.errors import LipwiseError
from lipwise.numeric import Flags, Ints
from lipwise.selectors.information import DEFAULT_BINS, MOST_BINS, Histograms

_ROUNDING = 1e-12  # nats


class ParameterError(LipwiseError, ValueError):
    """A selector's setting is out of range. scikit-learn expects a `ValueError`."""


class _Search:
    """Finds the feature with the most relevance less `penalty(its terms, number chosen)`.

    A penalty over the first few chosen features is never above that over all. So only the leading
    candidate needs its next term, and most pairs are never counted.
    """

    def __init__(
        self,
        histograms: Histograms,
        term: Callable[[int, int], float],
        penalty: Callable[[list[float], int], float],
    ) -> None:
        self._relevance, self._term, self._penalty = histograms.relevance, term, penalty
        self.chosen: list[int] = []
        self.terms: list[list[float]] = [[] for _ in self._relevance]
        """Each feature's term with each of the first chosen features."""
        self.candidates = list(range(len(self._relevance)))

    def _bound(self, feature: int) -> float:
        if not self.chosen:
            return float(self._relevance[feature])
        if not self.terms[feature]:
            return np.inf
        return float(self._relevance[feature] - self._penalty(self.terms[feature], len(self.chosen)))

    def pop_best(self) -> int:
        bounds = np.array([self._bound(feature) for feature in self.candidates])
        while True:
            place = int(bounds.argmax())
            feature = self.candidates[place]
            terms = self.terms[feature]
            if len(terms) == len(self.chosen):
                return self.candidates.pop(place)
            terms.append(self._term(feature, self.chosen[len(terms)]))
            bounds[place] = self._bound(feature)

    def __iter__(self) -> Iterator[int]:
        while self.candidates:
            self.chosen.append(self.pop_best())
            yield self.chosen[-1]


def _conditional_search(histograms: Histograms) -> _Search:
    return _Search(histograms, histograms.relevant_redundancy, lambda terms, _: max(terms))


class _GreedySelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """After `fit`, `order_` holds the chosen columns in order of choice and `relevance_` each I(Y; C).

    `n_features_to_select` is half of the features if None, and all of them if there are no more.
    """

    def __init__(self, n_features_to_select: int | None = None, *, bins: int = DEFAULT_BINS) -> None:
        self.n_features_to_select = n_features_to_select
        self.bins = bins

    def _choose(self, histograms: Histograms) -> Iterator[int]:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """X is (samples, features) and y holds each sample's class."""
        wanted = self.n_features_to_select
        if wanted is not None and not (isinstance(wanted, Integral) and wanted >= 1):
            raise ParameterError(f"n_features_to_select must be a whole number from 1 up, not {wanted!r}")
        if not (isinstance(self.bins, Integral) and 2 <= self.bins <= MOST_BINS):
            raise ParameterError(f"bins must be a whole number from 2 to {MOST_BINS}, not {self.bins!r}")
        values, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        histograms = Histograms(values, labels, int(self.bins))
        self.relevance_ = histograms.relevance
        count = wanted or max(1, values.shape[1] // 2)
        self.order_: Ints = np.array(list(islice(self._choose(histograms), count)), np.intp)
        return self

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self, "order_")
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class MaxMI(_GreedySelector):
    """The features that each tell most about the class, however alike they are (eq. 1)."""

    def _choose(self, histograms: Histograms) -> Iterator[int]:
        return map(int, np.argsort(-histograms.relevance, kind="stable"))


class MIFS(_GreedySelector):
    """Relevance less `beta` times the summed redundancy with the chosen features (eq. 2)."""

    def __init__(
        self, n_features_to_select: int | None = None, *, beta: float = 0.5, bins: int = DEFAULT_BINS
    ) -> None:
        super().__init__(n_features_to_select, bins=bins)
        self.beta = beta

    def _choose(self, histograms: Histograms) -> Iterator[int]:
        if not 0 <= self.beta < np.inf:
            raise ParameterError(f"beta must be 0 or more, not {self.beta!r}")
        return iter(_Search(histograms, histograms.redundancy, lambda terms, _: self.beta * sum(terms)))


class MRMR(_GreedySelector):
    """Relevance less the mean redundancy with the chosen features (eq. 3)."""

    def _choose(self, histograms: Histograms) -> Iterator[int]:
        return iter(_Search(histograms, histograms.redundancy, lambda terms, chosen: sum(terms) / chosen))


class ConditionalMI(_GreedySelector):
    """The feature that adds most about the class to the chosen feature that it repeats most (eq. 4)."""

    def _choose(self, histograms: Histograms) -> Iterator[int]:
        return iter(_conditional_search(histograms))


class SRFC(_GreedySelector):
    """Selection by redundant features clustering: eq. 4, refusing a feature whose group is full (eq. 8).

    `groups_` lists the groups of accepted features and `refused_` the others that were looked at. If too
    few are accepted, refused features make up the number, in the order in which they came up.
    """

    def _choose(self, histograms: Histograms) -> Iterator[int]:
        search = _conditional_search(histograms)
        self.groups_: list[list[int]] = []
        self.refused_: list[int] = []
        while search.candidates:
            feature = search.pop_best()
            shared = dict(zip(search.chosen, search.terms[feature], strict=True))
            if max(shared.values(), default=0) <= _ROUNDING:
                self.groups_.append([feature])
            else:
                closest = max(shared, key=shared.__getitem__)
                group = next(group for group in self.groups_ if closest in group)
                if sum(shared[member] for member in group) > histograms.relevance[feature] + _ROUNDING:
                    self.refused_.append(feature)
                    continue
                group.append(feature)
            search.chosen.append(feature)
            yield feature
        yield from self.refused_

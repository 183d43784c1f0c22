"""Work on many files at once, through joblib, with a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import joblib
from tqdm import tqdm

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def map_files(function: Callable[[_Item], _Result], items: Sequence[_Item], label: str) -> Iterator[_Result]:
    """Results in the order of `items`. `joblib.parallel_config` says where the work runs."""
    results = joblib.Parallel(return_as="generator")(joblib.delayed(function)(item) for item in items)
    yield from tqdm(results, label, len(items), leave=False, delay=2, disable=None)

"""Work on many files at once, through joblib, with a progress bar."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import joblib
from joblib.externals.loky import get_reusable_executor
from tqdm import tqdm

from lipwise.errors import LipwiseError

CLUSTER_WAIT = 10
"""Seconds, for the scheduler and then for its first worker."""


@contextmanager
def workers(scheduler: str | None = None) -> Iterator[None]:
    """Within it, work is shared among this machine's cores, or the workers of a Dask scheduler."""
    if scheduler is None:
        with joblib.parallel_config("loky", n_jobs=-1, inner_max_num_threads=1):
            yield
        get_reusable_executor(reuse=True).shutdown()  # Their memory is wanted for what follows the files.
        return
    try:
        from distributed import Client
    except ImportError:
        raise LipwiseError("--scheduler needs Dask: install lipwise[cluster]") from None
    try:
        client = Client(scheduler, timeout=CLUSTER_WAIT)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise LipwiseError(f"cannot reach the scheduler at {scheduler}: {error}") from error
    with client, joblib.parallel_config("dask", n_jobs=-1, wait_for_workers_timeout=CLUSTER_WAIT):
        try:
            joblib.effective_n_jobs(-1)  # It sends a task, so that a cluster that scales on demand wakes.
        except TimeoutError:
            raise LipwiseError(
                f"the scheduler at {scheduler} has no workers; start one with `dask worker {scheduler}`"
            ) from None
        yield


def map_files[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], label: str
) -> Iterator[Result]:
    """Results in the order of `items`. `workers` says where the work runs."""
    results = joblib.Parallel(return_as="generator")(joblib.delayed(function)(item) for item in items)
    yield from tqdm(results, label, len(items), leave=False, delay=2, disable=None)


def map_shared[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """On threads, for work whose inputs are too large to send to another process."""
    return list(joblib.Parallel(-1, "threading")(joblib.delayed(function)(item) for item in items))


@lru_cache(maxsize=1)
def _unpacked(job: bytes) -> Any:
    return pickle.loads(job)


def _run(job: bytes, item: object) -> Any:
    try:
        return _unpacked(job)(item)
    except LipwiseError as error:
        return error


def map_job[Item, Result](
    job: Callable[[Item], Result], items: Sequence[Item], label: str
) -> Iterator[Result | LipwiseError]:
    """`map_files` for a job that holds engines and noises, which a worker then unpacks only once.

    Workers so use the caller's very model, grammar and profile, and need only be able to read the media.
    """
    return map_files(partial(_run, pickle.dumps(job)), items, label)

"""Runs recognisers over a manifest's files, reading each file once."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import msgspec

from lipwise.config import Requirement, Streams
from lipwise.engine import Engine
from lipwise.errors import LipwiseError
from lipwise.events import Result
from lipwise.media.stream import to_seconds
from lipwise.recognizer import recognise
from lipwise.training.clips import Clip
from lipwise.training.conditions import Condition
from lipwise.training.measures import Attempt
from lipwise.training.parallel import map_files
from lipwise.training.references import Reference

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")


def variant(engine: Engine, streams: Streams, require: tuple[Requirement, ...] | None = None) -> Engine:
    """The engine on these streams. It learns nothing, so that no file affects another."""
    require = engine.config.require if require is None else require
    config = msgspec.structs.replace(engine.config, streams=streams, require=require, learn=False)
    verifier = engine.verifier if "voice" in require else None
    return replace(engine, config=config, learner=None, verifier=verifier)


def under(condition: Condition, clip: Clip, reference: Reference) -> Clip:
    return replace(clip, sound=condition.apply(clip.sound, reference))


def attempt(engine: Engine, clip: Clip, reference: Reference) -> Attempt:
    began = time.process_time()
    results: list[Result] = [e for e in recognise(engine, clip.items()) if isinstance(e, Result)]
    return Attempt(reference, to_seconds(len(clip.sound)), results, time.process_time() - began)


@lru_cache(maxsize=1)
def _unpacked(job: bytes) -> Any:
    return pickle.loads(job)


def _run(job: bytes, item: object) -> Any:
    try:
        return _unpacked(job)(item)
    except LipwiseError as error:
        return error


def map_job(
    job: Callable[[_Item], _Outcome], items: Sequence[_Item], label: str
) -> Iterator[_Outcome | LipwiseError]:
    """`map_files` for a job that holds engines and noises, which a worker then unpacks only once.

    Workers so use the caller's very model, grammar and profile, and need only be able to read the media.
    """
    return map_files(partial(_run, pickle.dumps(job)), items, label)

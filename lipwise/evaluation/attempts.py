"""Runs recognisers over a manifest's files, reading each file once."""

import time
from dataclasses import replace

import msgspec

from lipwise.config import Requirement, Streams
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.corpus.clips import Clip
from lipwise.evaluation.conditions import Condition
from lipwise.evaluation.measures import Attempt
from lipwise.evaluation.references import Reference
from lipwise.events import Result
from lipwise.media.stream import to_seconds


def variant(engine: Engine, streams: Streams, require: tuple[Requirement, ...] | None = None) -> Engine:
    """The engine on these streams. It learns nothing, so that no file affects another."""
    require = engine.config.require if require is None else require
    config = msgspec.structs.replace(engine.config, streams=streams, require=require, learn=False)
    speakers = engine.speakers if "voice" in require else None
    return replace(engine, config=config, learner=None, speakers=speakers)


def under(condition: Condition, clip: Clip, reference: Reference) -> Clip:
    mouths = [replace(mouth, time=mouth.time + condition.lead) for mouth in clip.mouths]
    return replace(clip, sound=condition.apply(clip.sound, reference), mouths=mouths)


def attempt(engine: Engine, clip: Clip, reference: Reference) -> Attempt:
    began = time.process_time()
    results: list[Result] = [e for e in recognise(engine, clip.items()) if isinstance(e, Result)]
    return Attempt(reference, to_seconds(len(clip.sound)), results, time.process_time() - began)

"""The same sound gives the same results, whichever way it comes in."""

import asyncio

import msgspec
import numpy as np
import pytest
import soundfile
from rig import until
from serving import Collector, default_engine, light, running
from test_wyoming import exchange, request

import lipwise
from lipwise import Final, Rejected
from lipwise.daemon.ingest import server as ingest
from lipwise.daemon.ingest.sender import sending
from lipwise.daemon.recording import Recordings
from lipwise.daemon.service import Service
from lipwise.daemon.sources.replay import replays
from lipwise.daemon.wyoming import server as wyoming
from lipwise.media.stream import Sound


def results(events):
    kept = (event for event in events if isinstance(event, Final | Rejected))
    return [msgspec.structs.replace(event, seq=0, source="", at=None) for event in kept]


def replayed(path):
    Service(default_engine(), events := Collector()).run(replays([str(path)], pictures=False, fast=True))
    return results(events)


@pytest.mark.parametrize("level", [-25, -63])
def test_every_way_in_gives_the_results_of_the_file(tmp_path, monkeypatch, level):
    monkeypatch.setattr("lipwise.daemon.session.STALE", 600)
    noisy = light() / light().std() + np.random.default_rng(0).normal(0, 0.1, len(light()))
    pcm = np.round(noisy * 10 ** (level / 20) * 2**15).astype(np.int16)
    sound = (pcm / 2**15).astype(np.float32)
    soundfile.write(file := tmp_path / "clip.wav", pcm, 16000)
    expected = results(lipwise.Lipwise().transcribe(file))
    assert [result.topic for result in expected] == ["final"]

    assert results(lipwise.Lipwise().stream().recognise(np.array_split(pcm, 99))) == expected
    assert replayed(file) == expected
    with running(wyoming.serving, "tcp://127.0.0.1:0", "en") as (uri, events):
        asyncio.run(exchange(uri, request(sound)))
        assert results(events) == expected
    with (
        Recordings(tmp_path / "kept", 10**8) as recordings,
        running(ingest.serving, "tcp://127.0.0.1:*", None, 1, recordings=recordings) as (address, _),
        sending(address, None, "hall", live=True) as sender,
    ):
        assert results(sender.send(map(Sound, np.array_split(sound, 75)))) == expected
    until(lambda: not recordings._open_parts)
    assert replayed(tmp_path / "kept") == expected

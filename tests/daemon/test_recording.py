import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from rig import until

from lipwise.daemon.recording import Recordings, parts_in
from lipwise.daemon.sources.replay import replays
from lipwise.errors import LipwiseError
from lipwise.media.files import read_sound
from lipwise.media.stream import Gap, Picture, Sound


def stream(blocks):
    """No devices at first, then a camera that comes, goes, and returns at another size."""
    rng, clock = np.random.default_rng(0), 0
    for number in range(blocks):
        length = int(rng.integers(400, 3000))
        if 5 <= number % 100 < 30 or number % 100 >= 60:
            shape = (48, 64) if number < 50 else (61, 35)
            yield Picture((clock + length // 2) // 16 * 16, rng.integers(0, 256, shape, np.uint8))
        yield Gap(length) if number % 40 < 3 else Sound(rng.normal(0, 0.1, length).astype(np.float32))
        clock += length


@contextmanager
def recording(folder, cap):
    recorder = Recordings(folder, cap).open("hall")
    yield recorder
    recorder.close()
    recorder.writer.join()


def record(recorder, items):
    kept = []
    for item in items:
        kept.append(item if recorder.keep(item) else None)
        until(lambda: recorder._queue.qsize() < 10 or recorder._all.problem)
    until(lambda: recorder._queue.empty() or recorder._all.problem)
    return kept


def contents(items):
    blocks = [item for item in items if not isinstance(item, Picture)]
    sound = np.concatenate([b.samples if isinstance(b, Sound) else np.full(b.length, 9, "f") for b in blocks])
    return sound.tobytes(), [(item.time, item.pixels.tolist()) for item in items if isinstance(item, Picture)]


def test_a_replay_is_exactly_what_was_given_across_parts(tmp_path):
    with recording(tmp_path / "kept", cap=2_000_000) as recorder:
        given = record(recorder, stream(120))
    parts = parts_in(tmp_path / "kept")
    assert len(parts) > 3 and all(part.stat().st_mode & 0o077 == 0 for part in parts)
    (replay,) = replays([str(tmp_path / "kept")], pictures=True, fast=True)
    replayed = [item for items in iter(replay.read, None) for item in items]
    assert contents(replayed) == contents(given)


def test_the_cap_deletes_the_oldest_recordings_and_nothing_else(tmp_path):
    (tmp_path / "holiday.mkv").write_bytes(bytes(2_000_000))
    with recording(tmp_path, cap=1_000_000) as recorder:
        record(recorder, stream(400))
    parts = parts_in(tmp_path)
    assert 600_000 < sum(part.stat().st_size for part in parts) <= 1_000_000
    assert not parts[0].stem.endswith("000001") and (tmp_path / "holiday.mkv").exists()


def test_streams_at_once_share_the_cap_and_keep_their_own_ends(tmp_path):
    recordings = Recordings(tmp_path, cap=2_000_000)
    recorders = [recordings.open(name) for name in "abcde"]
    for _ in range(200):
        for number, recorder in enumerate(recorders):
            recorder.keep(Sound(np.full(1000, number, np.float32)))
    for recorder in recorders:
        recorder.close()
        recorder.writer.join()
    parts = parts_in(tmp_path)
    assert not recordings.problem and 1_000_000 < sum(part.stat().st_size for part in parts) <= 2_000_000
    assert {float(read_sound(part).mean()) for part in parts} == {0, 1, 2, 3, 4}


def test_a_file_that_is_still_being_written_is_readable(tmp_path):
    sound = np.random.default_rng(0).normal(0, 0.1, 5 * 16_000).astype(np.float32)
    with recording(tmp_path / "kept", cap=10**9) as recorder:
        record(recorder, [Picture(0, np.zeros((48, 64), np.uint8)), *map(Sound, np.split(sound, 100))])
        (part,) = parts_in(tmp_path / "kept")
        held = read_sound(shutil.copy(part, tmp_path / "as-a-kill-leaves-it.mkv"))
    assert len(held) > 3.5 * 16_000 and np.array_equal(held, sound[: len(held)])


def test_a_failing_disk_stops_the_recording_only(tmp_path):
    with recording(tmp_path / "kept", cap=10**9) as recorder:
        (tmp_path / "kept").rmdir()
        kept = record(recorder, stream(20))
        assert "stopped: No such file" in until(lambda: recorder._all.problem) and None not in kept
    (tmp_path / "file").touch()
    with pytest.raises(LipwiseError, match="cannot record into"):
        Recordings(tmp_path / "file", cap=10**9)

"""The files that are timed: a corpus's clips, as they are or as WAV, and the same joined into one."""

import csv
import wave
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from pathlib import Path

import av
import numpy as np

from lipwise.corpus.manifest import read_manifest
from lipwise.media.files import read_sound
from lipwise.media.stream import SAMPLE_RATE, Seconds

_SAMPLE_BYTES = 2


@dataclass(frozen=True)
class Recording:
    path: Path
    seconds: Seconds
    words: tuple[str, ...]


def _write_wav(path: Path, blocks: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path.with_suffix(".part")), "wb") as file:
        file.setparams((1, _SAMPLE_BYTES, SAMPLE_RATE, 0, "NONE", ""))
        for block in blocks:
            file.writeframesraw(block)
    path.with_suffix(".part").rename(path)


def _read_wav(path: Path) -> bytes:
    with wave.open(str(path)) as file:
        return file.readframes(file.getnframes())


def clips_of(manifest: Path, count: int | None, work: Path, video: bool = False) -> list[Recording]:
    """The first `count`: the files themselves with `video`, or else 16-bit WAV copies under `work`."""
    clips = []
    for row in read_manifest(manifest, [])[:count]:
        copy = work / manifest.parent.name / f"{row.path.parent.name}-{row.path.stem}.wav"
        if not copy.exists():
            _write_wav(copy, [(np.clip(read_sound(row.path), -1, 1) * 32767).astype("<i2").tobytes()])
        seconds = len(_read_wav(copy)) / _SAMPLE_BYTES / SAMPLE_RATE
        clips.append(Recording(row.path if video else copy, seconds, row.words))
    return clips


def _join_videos(paths: Sequence[Path], joined: Path) -> Seconds:
    """Packets are copied, so they cost as much to decode as in the clips."""
    with av.open(str(joined), "w") as output:
        with av.open(str(paths[0])) as first:
            streams = [output.add_stream_from_template(stream) for stream in first.streams]
        samples = 0
        for path in paths:
            with av.open(str(path)) as clip:
                sound = clip.streams.audio[0]
                packets = [packet for packet in clip.demux() if packet.size]
                heard = [packet for packet in packets if packet.stream is sound]
                # A clip's first and last packets of sound hold padding, which only a file's ends can hide.
                shift = (samples - heard[0].pts) * sound.time_base
                samples += len(heard) * sound.codec_context.frame_size
                for packet in packets:
                    ticks = round(shift / packet.time_base)
                    packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
                    packet.stream = streams[packet.stream.index]
                    output.mux(packet)
                seconds = float(samples * sound.time_base)
    return seconds


def joined(clips: Sequence[Recording], seconds: Seconds, work: Path) -> Recording:
    """One file of at least `seconds`, from the clips over and over. The next call overwrites it."""
    chosen, total, supply = [], 0.0, cycle(clips)
    while total < seconds:
        chosen.append(next(supply))
        total += chosen[-1].seconds
    path = work / f"joined{clips[0].path.suffix}"
    if path.suffix == ".wav":
        _write_wav(path, (_read_wav(clip.path) for clip in chosen))
    else:
        total = _join_videos([clip.path for clip in chosen], path)
    return Recording(path, total, tuple(chain.from_iterable(clip.words for clip in chosen)))


def write_manifest(clips: Sequence[Recording], path: Path) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [(clip.path.absolute(), "talker", " ".join(clip.words)) for clip in clips]
        csv.writer(file, delimiter="\t").writerows([("path", "speaker", "text"), *rows])
    return path


def write_phrases(said: Sequence[Recording], prose: Path, count: int, work: Path) -> Path:
    """A list of `count` phrases: what is `said`, and runs of 3 to 6 words from the manifest `prose`."""
    phrases, rng = dict.fromkeys(clip.words for clip in said), np.random.default_rng(0)
    texts = [row.words for row in read_manifest(prose, ["text"]) if len(row.words) > 6]
    while len(phrases) < count:
        text = texts[rng.integers(len(texts))]
        first = rng.integers(len(text) - 6)
        phrases[text[first : first + rng.integers(3, 7)]] = None
    path = work / f"phrases-{count}.txt"
    path.write_text("".join(" ".join(phrase) + "\n" for phrase in phrases), encoding="utf-8")
    return path

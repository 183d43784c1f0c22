"""Audio and video files as a stream of sound and pictures, in memory that does not grow with length."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Disposition

from lipwise.errors import LipwiseError
from lipwise.media.stream import SAMPLE_RATE, Gap, Item, Samples, Sound, to_samples
from lipwise.media.tracks import BLOCK, PictureTrack, SoundTrack
from lipwise.numeric import Floats

log = logging.getLogger(__name__)

MOST_WAITING_BLOCKS = 60
MOST_WAITING_BYTES = 32 << 20
"""How much of one track is held while the other is awaited. Past it, the other has a hole or has ended."""


def read_media(source: str | Path | BinaryIO, *, sound: bool = True, pictures: bool = True) -> Iterator[Item]:
    """Blocks of `Sound`, or `Gap` where there is none, each after the pictures that fall in or before it."""
    is_path = isinstance(source, str | Path)
    name = str(source) if is_path else "the input"
    try:
        with ExitStack() as stack:
            file = stack.enter_context(Path(source).open("rb")) if isinstance(source, str | Path) else source
            container = stack.enter_context(
                av.open(
                    file, "r", container_options={"protocol_whitelist": "none"}, metadata_errors="replace"
                )
            )
            yield from _Reader(container, sound, pictures).items(name)
    except LipwiseError as error:
        raise LipwiseError(f"{name}: {error}") from None
    except av.FFmpegError as error:
        raise LipwiseError(f"{name}: not an audio or video file, or a damaged one") from error
    except OSError as error:
        raise LipwiseError(f"{name}: {error.strerror or error}") from error


def read_sound(path: str | Path) -> Floats:
    """A whole file as mono float32 at 16 kHz, with silence in its gaps."""
    blocks = [b for b in read_media(path, pictures=False) if isinstance(b, Sound | Gap)]
    if not any(isinstance(block, Sound) for block in blocks):
        raise LipwiseError(f"{path}: the file has no sound track")
    return np.concatenate(
        [b.samples if isinstance(b, Sound) else np.zeros(b.length, np.float32) for b in blocks]
    )


class _Reader:
    def __init__(self, container: InputContainer, sound: bool, pictures: bool) -> None:
        self._container = container
        audio = list(container.streams.audio)
        video = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        origin = (container.start_time or 0) / av.time_base
        self._sound = SoundTrack(audio[0], origin) if audio and sound else None
        self._pictures = PictureTrack(video[0], origin) if video and pictures else None
        self._clock: Samples = 0

    def items(self, name: str) -> Iterator[Item]:
        tracks = {t.stream.index: t for t in (self._sound, self._pictures) if t}
        if not tracks:
            yield Gap(to_samples((self._container.duration or 0) / av.time_base))
            return
        for packet in self._container.demux([t.stream for t in tracks.values()]):
            if packet.size:
                tracks[packet.stream_index].add(packet)
                yield from self._due(ended=False)
        for track in tracks.values():
            track.add(None)
        yield from self._due(ended=True)

    def _due(self, ended: bool) -> Iterator[Item]:
        sound, pictures = self._sound, self._pictures
        if sound and pictures and pictures.waiting_bytes > MOST_WAITING_BYTES:
            sound.release()
        while sound and sound.blocks:
            block = sound.blocks[0]
            end = self._clock + (block.length if isinstance(block, Gap) else len(block.samples))
            if pictures:
                yield from pictures.before(end)
                if not (pictures.has_more() or ended or len(sound.blocks) > MOST_WAITING_BLOCKS):
                    return
            self._clock = end
            yield sound.blocks.popleft()
        while pictures and (ended or not sound or pictures.waiting_bytes > MOST_WAITING_BYTES):
            if sound and not pictures.has_more():
                return
            end = self._clock + BLOCK
            yield from pictures.before(end)
            if not pictures.has_more():
                if ended and (rest := to_samples(pictures.end) - self._clock) > 0:
                    yield Gap(rest)
                return
            self._clock = end
            yield Gap(BLOCK)
            if sound:
                sound.skip_to(end)

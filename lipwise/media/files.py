"""Audio and video files as a stream of sound and pictures, in memory that does not grow with length."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from lipwise.config import Channels
from lipwise.errors import LipwiseError
from lipwise.media.containers import MediaBytes
from lipwise.media.stream import Gap, Item, Picture, Samples, Seconds, Sound, to_samples, to_seconds
from lipwise.media.tracks import BLOCK, LONGEST_HOLE, PictureTrack, SoundTrack, Track
from lipwise.numeric import Floats

log = logging.getLogger(__name__)

MOST_WAITING_BLOCKS = 60
"""How much sound is held while pictures are awaited. Past it, they have a hole or have ended."""
_EXACT_DURATION = ("mov", "matroska", "flac", "aiff", "asf")
"""Formats that state their length. For most others FFmpeg estimates it."""


def read_media(
    source: str | Path | BinaryIO, *, sound: bool = True, pictures: bool = True, channel: Channels = None
) -> Iterator[Item]:
    """Blocks of `Sound`, or `Gap` where there is none, each after the pictures that fall in or before it.

    A path is always a local file. A damaged file yields what it holds and logs a warning.
    """
    name = str(source) if isinstance(source, str | Path) else "the input"
    try:
        with Path(source).open("rb") if isinstance(source, str | Path) else nullcontext(source) as file:
            media = MediaBytes(file)
            with media.open() as container:
                reader = _Reader(container, sound, pictures, channel)
                for item in reader.items():
                    if isinstance(item, Sound) and not sound:
                        yield Gap(len(item.samples))
                    elif pictures or not isinstance(item, Picture):
                        yield item
                if reader.is_damaged() or media.is_cut_short():
                    seconds = to_seconds(reader.clock)
                    log.warning("%s is cut short or damaged; using the %.1f s that it holds", name, seconds)
    except LipwiseError as error:
        raise LipwiseError(f"{name}: {error}") from error.__cause__
    except (av.FFmpegError, OSError) as error:
        raise LipwiseError(f"{name}: {error.strerror or error}") from error


def read_sound(path: str | Path) -> Floats:
    """A whole file as mono float32 at 16 kHz, with silence in its gaps."""
    blocks = [block for block in read_media(path, pictures=False) if isinstance(block, Sound | Gap)]
    if not any(isinstance(block, Sound) for block in blocks):
        raise LipwiseError(f"{path}: the file has no sound track")
    if to_seconds(sum(block.length for block in blocks if isinstance(block, Gap))) > LONGEST_HOLE:
        raise LipwiseError(f"{path}: its timestamps leave more than an hour with no sound")
    return np.concatenate(
        [b.samples if isinstance(b, Sound) else np.zeros(b.length, np.float32) for b in blocks]
    )


def _main_stream[Stream: (av.AudioStream, av.VideoStream)](
    streams: Sequence[Stream], kind: str
) -> Stream | None:
    tracks = [stream for stream in streams if not stream.disposition & Disposition.attached_pic]
    readable = [stream for stream in tracks if stream.codec_context is not None]
    if tracks and not readable:
        raise LipwiseError(f"its {kind} track is in a format that cannot be decoded")
    return max(readable, key=lambda stream: bool(stream.disposition & Disposition.default), default=None)


def _origin(container: InputContainer) -> Seconds:
    start = (container.start_time or 0) / av.time_base
    # An encoder's lead-in is stamped just before zero, and the decoder drops it.
    return 0.0 if -0.1 < start < 0 else start


class _Reader:
    """Merges the two tracks, however the file interleaves them."""

    def __init__(self, container: InputContainer, sound: bool, pictures: bool, channel: Channels) -> None:
        self.clock: Samples = 0
        self._container = container
        audio = _main_stream(container.streams.audio, "sound") if sound else None
        video = _main_stream(container.streams.video, "picture") if pictures else None
        if not (audio or video):
            # The track that was not asked for still tells the time.
            audio = _main_stream(container.streams.audio, "sound")
            video = None if audio else _main_stream(container.streams.video, "picture")
        self._sound = SoundTrack(audio, _origin(container), channel) if audio else None
        self._pictures = PictureTrack(video, _origin(container)) if video else None
        self._tracks: dict[int, Track] = {t.stream.index: t for t in (self._sound, self._pictures) if t}
        self._last_packets: dict[int, av.Packet[Any]] = {}
        self._broke_off = False

    def items(self) -> Iterator[Item]:
        for packet in self._packets():
            self._last_packets[packet.stream_index] = packet
            if track := self._tracks.get(packet.stream_index):
                track.add(packet)
                yield from self._due(ended=False)
        for track in self._tracks.values():
            track.add(None)
        yield from self._due(ended=True)
        if (
            self._container.format.name.endswith("_pipe")
            and self._pictures
            and self._pictures.frame_count < 2
        ):
            raise LipwiseError("a still picture, not an audio or video file")
        if not any(track.frame_count for track in self._tracks.values()):
            raise LipwiseError("the file holds no sound or picture that can be decoded")

    def is_damaged(self) -> bool:
        if self._broke_off or any(track.damaged for track in self._tracks.values()):
            return True
        # An MP3 states its length in the same header that gives its lead-in.
        form = self._container.format.name
        if not (form.startswith(_EXACT_DURATION) or (form == "mp3" and self._container.start_time)):
            return False
        ends = [((p.pts or 0) + (p.duration or 0)) * p.time_base for p in self._last_packets.values()]
        return max(ends) < (self._container.duration or 0) / av.time_base - 0.3

    def _packets(self) -> Iterator[av.Packet[Any]]:
        try:
            yield from (packet for packet in self._container.demux() if packet.size)
        except av.FFmpegError:
            self._broke_off = True
        except IndexError:
            pass  # PyAV raises it after the last packet if a new stream appeared on the way.

    def _due(self, ended: bool) -> Iterator[Item]:
        sound, pictures = self._sound, self._pictures
        if sound and pictures and pictures.is_backed_up():
            sound.flush()
        while sound and sound.blocks:
            block = sound.blocks[0]
            end = self.clock + (block.length if isinstance(block, Gap) else len(block.samples))
            if pictures:
                yield from pictures.before(end)
                if not (pictures.has_more() or ended or len(sound.blocks) > MOST_WAITING_BLOCKS):
                    return
            self.clock = end
            yield sound.blocks.popleft()
        if pictures:
            yield from self._pictures_past_sound(pictures, ended)

    def _pictures_past_sound(self, pictures: PictureTrack, ended: bool) -> Iterator[Item]:
        sound = self._sound
        if sound and not ended and not pictures.is_backed_up():
            yield from pictures.before(min(self.clock + BLOCK, to_samples(sound.end)))
            return
        if sound and not pictures.has_more():
            return
        while ended or not sound or pictures.is_backed_up():
            yield from pictures.before(self.clock + BLOCK)
            rest = to_samples(pictures.end) - self.clock if ended else 0
            if (length := BLOCK if pictures.has_more() else min(BLOCK, rest)) <= 0:
                return
            self.clock += length
            yield Gap(length)
            if sound:
                sound.skip_to(self.clock)

"""A microphone as blocks of mono sound at 16 kHz, each with the time at which it arrived."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import IO, NamedTuple

import numpy as np

from lipwise.config import Channels
from lipwise.errors import LipwiseError
from lipwise.media import portaudio
from lipwise.media.devices import Device, settle
from lipwise.media.resample import Mixer, chosen
from lipwise.media.stream import SAMPLE_RATE, Seconds
from lipwise.numeric import Floats

MOST_WAITING: Seconds = 5.0
"""Older sound is dropped."""
MUTED_AFTER: Seconds = 1.5
_PIPE_BYTES = 1 << 19


@dataclass(frozen=True, slots=True)
class CapturedBlock:
    arrived: float
    follows: bool
    """False where sound was lost before it."""
    samples: Floats


class _Raw(NamedTuple):
    arrived: float
    serial: int
    converter: Converter
    payload: bytes


class Converter:
    """From the form in which one opening of the device delivers, to mono at 16 kHz."""

    def __init__(self, rate: int, channels: int, channel: Channels = None) -> None:
        self._channels = channels
        self._to_mono = Mixer(channel).mix
        self._resample = None if rate == SAMPLE_RATE else _prompt_resampler(rate)

    def convert(self, payload: bytes) -> Floats:
        samples = np.frombuffer(payload, np.float32).reshape(-1, self._channels)
        mono = self._to_mono(samples if np.isfinite(samples).all() else np.zeros_like(samples))
        return self._resample(mono) if self._resample else mono


def _prompt_resampler(rate: int) -> Callable[[Floats], Floats]:
    """FFmpeg's, which holds back 1 ms. The one for files holds back 21, too much of the latency budget."""
    import av

    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)

    def resample(mono: Floats) -> Floats:
        frame = av.AudioFrame.from_ndarray(mono[None], "flt", "mono")
        frame.sample_rate = rate
        return np.concatenate([mono[:0], *(part.to_ndarray()[0] for part in resampler.resample(frame))])

    return resample


class Microphone(Device[_Raw]):
    KIND = "microphone"

    def __init__(self, wanted: str | None, channel: Channels = None) -> None:
        super().__init__(wanted or "default", round(MOST_WAITING / portaudio.BLOCK_SECONDS))
        self.available: dict[str, str] = {}
        """What each microphone is called, by its number or a sound server's name for it."""
        self.rate = self.channels = 0
        self._wanted, self._channel = wanted or "", channel
        self._serial = 0
        self._last_taken = -1
        self._process: subprocess.Popen[bytes] | None = None

    def blocks(self, wait: Seconds = 0.0) -> list[CapturedBlock]:
        """All that has arrived, joined wherever it is unbroken."""
        blocks = []
        for _, group in groupby(enumerate(self.take(wait)), key=lambda pair: pair[1].serial - pair[0]):
            run = [raw for _, raw in group]
            samples = run[0].converter.convert(b"".join(raw.payload for raw in run))
            blocks.append(CapturedBlock(run[-1].arrived, run[0].serial == self._last_taken + 1, samples))
            self._last_taken = run[-1].serial
        return blocks

    def _interrupt(self) -> None:
        if self._process:
            self._process.kill()

    def _read(self) -> None:
        with subprocess.Popen(
            [
                sys.executable,
                "-P",
                portaudio.__file__,
                self._wanted,
                str(max(chosen(self._channel), default=0)),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=_PIPE_BYTES,
            pipesize=_PIPE_BYTES,
            stderr=subprocess.DEVNULL,  # ALSA reports every card that it does not find.
            start_new_session=True,  # Ctrl-C is for us to handle.
        ) as process:
            self._process = process
            try:
                assert process.stdout
                self._listen(process.stdout)
            finally:
                process.kill()

    def _listen(self, pipe: IO[bytes]) -> None:
        for kind, arrived, payload in _messages(pipe):
            if not self._is_wanted():
                return
            match kind:
                case portaudio.DEVICES:
                    self.available = json.loads(payload)
                case portaudio.OPENED:
                    self.name, self.rate, self.channels = json.loads(payload)
                    self._wanted = self._wanted and self.name  # Numbers change as devices come and go.
                    converter, sounded = Converter(self.rate, self.channels, self._channel), arrived
                    self._serial += 1
                case portaudio.SOUND:
                    if payload != bytes(len(payload)):
                        sounded = arrived
                    if arrived - sounded > MUTED_AFTER:
                        self._note_life("muted", "gives only silence; unmute it, or allow its use")
                    else:
                        self._note_life()
                    self._serial += 1
                    self._deliver(_Raw(arrived, self._serial, converter, payload))
                case portaudio.OVERFLOW:
                    self._serial += 1
                    self.dropped += 1
                case portaudio.PROBLEM:
                    raise LipwiseError(payload.decode())
        raise LipwiseError("its driver stopped")


def why_no_microphone(wanted: str | None, channel: Channels = None) -> str:
    """Tries it for a moment. Empty if it opens."""
    with Microphone(wanted, channel) as microphone:
        settle([microphone], ("opening", "stalled"), 5.0)
        return "" if microphone.state in ("ok", "muted") else microphone.problem


def _messages(pipe: IO[bytes]) -> Iterator[tuple[bytes, float, bytes]]:
    while len(header := pipe.read(portaudio.HEADER.size)) == portaudio.HEADER.size:
        kind, sent, length = portaudio.HEADER.unpack(header)
        if len(payload := pipe.read(length)) == length:
            yield kind, sent, payload

"""A microphone as blocks of mono sound at 16 kHz, each with the time at which it arrived."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import av
import numpy as np

from lipwise.errors import LipwiseError
from lipwise.media import portaudio
from lipwise.media.devices import Device
from lipwise.media.resample import Resampler
from lipwise.media.stream import SAMPLE_RATE, Seconds
from lipwise.numeric import Floats

MOST_WAITING: Seconds = 5.0
"""Older sound is dropped: a command must not be acted on long after it was given."""
MUTED_AFTER: Seconds = 1.5


@dataclass(frozen=True, slots=True)
class Block:
    arrived: float
    serial: int
    """Counts blocks. It jumps where sound was lost."""
    samples: Floats


class Microphone(Device[Block]):
    KIND = "microphone"

    def __init__(self, wanted: str | None) -> None:
        super().__init__(wanted or "default", round(MOST_WAITING / portaudio.BLOCK_SECONDS))
        self.available: dict[str, str] = {}
        """Every microphone's name, by its number."""
        self.rate = self.channels = 0
        self._wanted = wanted or ""
        self._serial = 0
        self._sounded = 0.0
        self._process: subprocess.Popen[bytes] | None = None

    def _interrupt(self) -> None:
        if self._process:
            self._process.kill()

    def _read(self) -> None:
        self._serial += 1
        with subprocess.Popen(
            [sys.executable, "-P", portaudio.__file__, self._wanted],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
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
        # FFmpeg's resampler holds back 1 ms. The one for files holds back 21, too much of the latency budget.
        resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
        to_mono = Resampler(SAMPLE_RATE).push
        for kind, arrived, payload in _messages(pipe):
            if not self._is_wanted():
                return
            match kind:
                case portaudio.SOUND:
                    samples = to_mono(np.frombuffer(payload, np.float32).reshape(-1, self.channels))
                    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
                    frame.sample_rate = self.rate
                    for resampled in resampler.resample(frame):
                        self._pass_on(arrived, resampled.to_ndarray()[0])
                case portaudio.OVERFLOW:
                    self._serial += 1
                    self.dropped += 1
                case portaudio.DEVICES:
                    self.available = json.loads(payload)
                case portaudio.OPENED:
                    self.name, self.rate, self.channels = json.loads(payload)
                    self._sounded = arrived
                    self._wanted = self._wanted and self.name  # Numbers change as devices come and go.
                case portaudio.PROBLEM:
                    raise LipwiseError(payload.decode())
        raise LipwiseError("its driver stopped")

    def _pass_on(self, arrived: float, samples: Floats) -> None:
        if samples.any():
            self._sounded = arrived
        if arrived - self._sounded > MUTED_AFTER:
            self._note_life(
                arrived, "muted", "gives only silence; unmute it, or allow this program to use it"
            )
        else:
            self._note_life(arrived)
        self._serial += 1
        self._deliver(Block(arrived, self._serial, samples))


def _messages(pipe: IO[bytes]) -> Iterator[tuple[bytes, float, bytes]]:
    while len(header := pipe.read(portaudio.HEADER.size)) == portaudio.HEADER.size:
        kind, sent, length = portaudio.HEADER.unpack(header)
        if len(payload := pipe.read(length)) == length:
            yield kind, sent, payload

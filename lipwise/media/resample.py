"""Sound at any rate and channel count, as the mono 16 kHz that the recogniser takes."""

import numpy as np
import soxr

from lipwise.errors import LipwiseError
from lipwise.media.stream import SAMPLE_RATE
from lipwise.numeric import Floats

LOWEST_RATE = 4_000
HIGHEST_RATE = 768_000
MOST_CHANNELS = 64


class Resampler:
    """Streams: what `push` holds back comes out of a later `push`, or of `flush`. Nothing is delayed."""

    def __init__(self, rate: float) -> None:
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise LipwiseError(f"a sample rate of {rate} Hz is outside {LOWEST_RATE} to {HIGHEST_RATE} Hz")
        self._stream = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def push(self, samples: Floats) -> Floats:
        """Takes (n,) or (n, channels): floats with full scale at 1, or integer PCM at its type's scale."""
        mono = _mono(np.asarray(samples))
        return mono if self._stream is None else self._stream.resample_chunk(mono)

    def flush(self) -> Floats:
        """What is still held. A new signal may follow."""
        rest: Floats = np.empty(0, np.float32)
        if self._stream is not None:
            rest = self._stream.resample_chunk(rest, last=True)
            self._stream.clear()
        return rest


def _mono(samples: Floats) -> Floats:
    if samples.ndim not in (1, 2) or 0 in samples.shape[1:] or samples.dtype.kind not in "fiu":
        raise LipwiseError(
            f"sound must be numbers of shape (samples,) or (samples, channels), "
            f"not {samples.dtype} of shape {samples.shape}"
        )
    channels = samples[None] if samples.ndim == 1 else samples.T
    if len(channels) > MOST_CHANNELS:
        raise LipwiseError(
            f"{len(channels)} channels is over {MOST_CHANNELS}; if they are samples, transpose"
        )
    with np.errstate(over="ignore", invalid="ignore"):
        # A channel at a time is ten times as fast as a mean along the short axis.
        mono: Floats = channels[0].astype(np.float32)
        for channel in channels[1:]:
            mono += channel
    if samples.dtype.kind == "f":
        full_scale = 1.0
        if not np.isfinite(mono).all():
            raise LipwiseError("the sound holds samples that are NaN or infinite")
    else:
        full_scale = 2.0 ** (8 * samples.itemsize - 1)
    mono *= 1 / (full_scale * len(channels))
    if samples.dtype.kind == "u":
        mono -= 1
    return mono

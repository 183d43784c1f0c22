"""Sound at any rate and channel count, as the mono 16 kHz that the recogniser takes."""

import logging

import numpy as np
import soxr

from lipwise.config import Channels
from lipwise.errors import LipwiseError
from lipwise.media.stream import SAMPLE_RATE
from lipwise.numeric import Floats

log = logging.getLogger(__name__)

LOWEST_RATE = 4_000
HIGHEST_RATE = 768_000
MOST_CHANNELS = 64
_CANCELLED = 0.1
"""Channels cancel when their sum has less than this share of their energy. Unrelated ones keep it all."""
_LEAST_LOSS, _LOSS_TO_WARN = 1e-5, 0.05
"""In squares of full scale."""
_FEWEST_SAMPLES = 500
"""Fewer may cancel by chance."""


class Resampler:
    """Streams: what `push` holds back comes out of a later `push`, or of `flush`. Nothing is delayed."""

    def __init__(self, rate: float, channel: Channels = None) -> None:
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise LipwiseError(f"a sample rate of {rate} Hz is outside {LOWEST_RATE} to {HIGHEST_RATE} Hz")
        self._mixer = Mixer(channel)
        self._stream = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def push(self, samples: Floats) -> Floats:
        """Takes (n,) or (n, channels): floats with full scale at 1, or integer PCM at its type's scale."""
        mono = self._mixer.mix(np.asarray(samples))
        return mono if self._stream is None else self._stream.resample_chunk(mono)

    def flush(self) -> Floats:
        """What is still held. A new signal may follow."""
        rest: Floats = np.empty(0, np.float32)
        if self._stream is not None:
            rest = self._stream.resample_chunk(rest, last=True)
            self._stream.clear()
        return rest


def chosen(channel: Channels) -> list[int]:
    return [channel] if isinstance(channel, int) else list(channel or ())


class Mixer:
    """Averages the chosen channels, or takes the first alone if they have cancelled one another so far."""

    def __init__(self, channel: Channels = None) -> None:
        self._chosen = chosen(channel)
        self._surplus = 0.0
        """The energy of the sum so far, less what counts as cancelled."""
        self._sounded = 0
        self._warned = False

    def mix(self, samples: Floats) -> Floats:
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
        if (highest := max(self._chosen, default=0)) > len(channels):
            raise LipwiseError(f"there is no channel {highest}: the sound has {len(channels)}")
        with np.errstate(over="ignore", invalid="ignore"):
            # A channel at a time is ten times as fast as a mean along the short axis.
            parts = [_scaled(channels[n - 1]) for n in self._chosen or range(1, len(channels) + 1)]
            total: Floats = sum(parts[1:], parts[0])
            if samples.dtype.kind == "f" and not np.isfinite(total).all():
                raise LipwiseError("the sound holds samples that are NaN or infinite")
            return total if len(parts) == 1 else self._uncancelled(parts, total)

    def _uncancelled(self, parts: list[Floats], total: Floats) -> Floats:
        mean, before, sounded = total / len(parts), self._surplus, self._sounded
        self._sounded += int(np.count_nonzero(parts[0])) if sounded < _FEWEST_SAMPLES else 0
        at_stake = _CANCELLED * sum(float(part @ part) for part in parts)
        self._surplus += float(total @ total) - at_stake
        if before - at_stake > -_LEAST_LOSS or self._sounded < _FEWEST_SAMPLES:
            return mean
        if self._surplus < -_LOSS_TO_WARN and not self._warned:
            self._warned = True
            log.warning("the sound's channels cancel one another, so only the first is heard; see --channel")
        surplus = before + np.cumsum(total**2 - _CANCELLED * sum(part**2 for part in parts), dtype=float)
        enough = sounded + np.cumsum(parts[0] != 0) >= _FEWEST_SAMPLES
        return np.where(enough & (surplus < -_LEAST_LOSS), parts[0], mean)


def _scaled(channel: Floats) -> Floats:
    sound = channel.astype(np.float32)
    if channel.dtype.kind != "f":
        sound *= 2.0 ** (1 - 8 * channel.itemsize)
        sound -= channel.dtype.kind == "u"
    return sound

"""Makes clean recordings sound like other rooms, microphones and noises."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft
import soxr
from numpy.random import Generator

from lipwise.media.stream import SAMPLE_RATE, Decibels, Samples, to_samples
from lipwise.numeric import Floats


def power(sound: Floats) -> float:
    return float(np.dot(sound, sound)) / max(len(sound), 1) + 1e-12


def mix(sound: Floats, noise: Floats, snr: Decibels, sound_power: float | None = None) -> Floats:
    """By default the ratio is of mean powers over the whole clip."""
    gain = np.sqrt((sound_power or power(sound)) / power(noise) / 10 ** (snr / 10))
    return sound + np.float32(gain) * noise


def loudest_block(sound: Floats) -> float:
    """The power of the loudest 2,048 samples: a level that pauses do not change."""
    blocks = np.pad(sound, (0, -len(sound) % 2048)).reshape(-1, 2048)
    return float(np.einsum("ij,ij->i", blocks, blocks).max(initial=0)) / 2048 + 1e-12


def mix_by_peaks(sound: Floats, noise: Floats, ratio: Decibels) -> Floats:
    """The ratio is of the loudest blocks."""
    return sound + noise * np.float32(
        np.sqrt(loudest_block(sound) / loudest_block(noise) / 10 ** (ratio / 10))
    )


def pick(sounds: Sequence[Floats], rng: Generator) -> Floats:
    return sounds[int(rng.integers(len(sounds)))]


def excerpt(sound: Floats, length: Samples, rng: Generator) -> Floats:
    """From a random place. A short sound is repeated."""
    if len(sound) < 2 * length:
        sound = np.tile(sound, length // len(sound) + 2)
    start = rng.integers(len(sound) - length)
    return sound[start : start + length]


def babble(speech: Sequence[Floats], length: Samples, talkers: int, rng: Generator) -> Floats:
    voices = [speech[i] for i in rng.integers(len(speech), size=talkers)]
    excerpts = [excerpt(voice, length, rng).astype(np.float32) for voice in voices]
    return np.asarray(np.sum([voice / np.float32(np.sqrt(power(voice))) for voice in excerpts], axis=0))


def change_speed(sound: Floats, factor: float) -> Floats:
    """Tempo and pitch together, as on a tape."""
    return np.asarray(soxr.resample(sound, round(SAMPLE_RATE * factor, -2), SAMPLE_RATE, "LQ"))


def other_voices(sounds: Sequence[Floats], rng: Generator) -> list[Floats]:
    """Stuff for babble where there are few talkers: their speech without its pauses, at other pitches."""
    voices = []
    for _ in range(40):
        sound = np.concatenate([sounds[i][: to_samples(5)] for i in rng.integers(len(sounds), size=6)])
        pieces = np.resize(sound, (max(1, len(sound) // 1600), 1600))
        powers = np.convolve((pieces * pieces).mean(axis=1), np.ones(2), "full")[: len(pieces)]
        voice = change_speed(pieces[powers >= 0.03 * powers.mean()].ravel(), np.exp(rng.uniform(-0.25, 0.4)))
        voices.append(filtered(voice, rng, ripple=3))
    return voices


def _wiggle(length: int, knots: int, rng: Generator) -> Floats:
    return np.interp(np.linspace(0, knots - 1, length), np.arange(knots), rng.standard_normal(knots))


def filtered(
    sound: Floats, rng: Generator, ripple: Decibels, room: Floats | None = None, narrow: bool = False
) -> Floats:
    """Through a random smooth frequency response and, if given, a room and a telephone's band."""
    size = scipy.fft.next_fast_len(len(sound) + (256 if room is None else len(room)), real=True)
    hertz = np.linspace(0, SAMPLE_RATE / 2, 257)
    gains = np.interp(np.log1p(hertz / 500), np.linspace(0, 2.84, 8), rng.normal(0, ripple, 8))
    gains += rng.normal(0, ripple) * (np.log1p(hertz / 500) - 1.2)
    if narrow:
        gains -= np.clip((hertz - rng.uniform(3300, 3900)) / 4, 0, 90)
        gains -= np.clip((rng.uniform(0, 300) - hertz) / 6, 0, 40)
    bins = np.arange(size // 2 + 1) * 512 // size
    spectrum = scipy.fft.rfft(sound, size) * (10 ** (gains / 20)).astype(np.float32)[bins]
    if room is not None:
        spectrum *= scipy.fft.rfft(room, size)
    return np.asarray(scipy.fft.irfft(spectrum, size)[: len(sound)])


def synthetic_noise(length: Samples, rng: Generator) -> Floats:
    """White or coloured; steady, swelling, or in knocks."""
    noise: Floats = rng.standard_normal(length, np.float32)
    if rng.random() < 0.3:
        return noise
    noise = filtered(noise, rng, ripple=8)
    if rng.random() < 0.4:
        knots = 2 + int(length / SAMPLE_RATE * rng.uniform(1, 25))
        noise *= np.exp(rng.uniform(0.3, 1.5) * _wiggle(length, knots, rng)).astype(np.float32)
    return noise


def random_room(rng: Generator, measured: Sequence[Floats] = ()) -> Floats:
    """A response whose first sample is the direct sound, so that word times hold."""
    if measured and rng.random() < 0.3:
        room = pick(measured, rng)
        room = room[np.argmax(np.abs(room)) :][: to_samples(0.5)].copy()
        room[40:] *= rng.uniform(0.3, 1)
        return np.asarray(room / np.linalg.norm(room))
    length = to_samples(rng.uniform(0.1, 0.7))
    tail = rng.standard_normal(length) * 10 ** (-3 * np.arange(length) / length)
    tail[: rng.integers(20, 200)] = 0
    tail *= 10 ** (-rng.uniform(-2, 15) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return (tail / np.linalg.norm(tail)).astype(np.float32)


def simulated_room(metres: float, rng: Generator) -> Floats:
    """At that distance in a furnished room: sparse reflections that thicken, and treble that dies first."""
    volume, decay = rng.uniform(25, 150), rng.uniform(0.2, 0.7)
    time = np.arange(to_samples(0.7 * decay)) / SAMPLE_RATE
    density = np.clip(4 * np.pi * 343**3 * (time + metres / 343) ** 2 / volume / SAMPLE_RATE, 0.01, 1)
    echoes = rng.standard_normal(len(time)) * (rng.random(len(time)) < density) / np.sqrt(density)
    bass = np.convolve(echoes, np.hanning(9) / 4, "same")
    fall = 10 ** (-3 * time / decay)
    tail = bass * fall + (echoes - bass) * fall ** rng.uniform(1, 1.8)
    tail[:20] = 0
    critical_distance = 0.057 * np.sqrt(rng.uniform(1, 5) * volume / decay)
    tail *= metres / critical_distance / np.linalg.norm(tail)
    tail[0] = 1
    return np.asarray(tail / np.linalg.norm(tail), np.float32)


def bang(rng: Generator) -> Floats:
    """A slam or a chime, dying away."""
    time = np.arange(to_samples(rng.uniform(0.1, 0.7)), dtype=np.float32) / SAMPLE_RATE
    if rng.random() < 0.3:
        sound = np.sin(2 * np.pi * rng.uniform(300, 2500, (rng.integers(1, 4), 1)) * time).sum(axis=0)
    else:
        sound = filtered(rng.standard_normal(len(time), np.float32), rng, ripple=6)
    return np.asarray(sound * 10 ** (-rng.uniform(0.3, 3) * time / time[-1]), np.float32)


@dataclass(frozen=True)
class NoiseMaker:
    speech: Sequence[Floats]
    """What babble is made from."""
    recorded: Sequence[Floats] = ()

    def draw(self, length: Samples, rng: Generator) -> Floats:
        kind = rng.random()
        if self.recorded and kind < 0.45:
            sound = excerpt(pick(self.recorded, rng), 2 * length + 400, rng)
            noise = change_speed(sound[: length * 3 // 2 + 200], rng.uniform(0.7, 1.4))[:length]
            return filtered(noise, rng, ripple=4) if rng.random() < 0.5 else noise
        if rng.random() < 0.6:
            return babble(self.speech, length, int(rng.integers(4, 13)), rng)
        return synthetic_noise(length, rng)

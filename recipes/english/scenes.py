"""Endless training batches: spans of the recordings, set in made-up rooms and noise."""

from dataclasses import dataclass

import numpy as np

from lipwise.corpus.augment import NoiseMaker, change_speed, excerpt, filtered, mix, power, random_room
from lipwise.features.audio import DIMENSIONS, HEIGHT, STATICS, AudioFrontEnd
from lipwise.features.mfcc import BANDS, HOP, dct_basis
from lipwise.media.stream import SAMPLE_RATE, to_samples
from lipwise.models.units import SILENCE, WORD_EDGE, PhoneUnits
from recipes.english.corpus import Recording, piece_states

STRIDE = 3
GAP = 4
"""Blank steps between scenes, which the filters cannot see across."""
SLACK = to_samples(0.05)
"""How far the network may move a boundary of the Gaussian alignment."""
CORPUS_SHARES = {"librispeech": 0.62, "commands": 0.27, "an4": 0.11}
_FADE = np.linspace(0, 1, 80, dtype=np.float32)


@dataclass
class Batch:
    frames: np.ndarray
    """(steps, DIMENSIONS)"""
    inside: np.ndarray
    """(steps,) False in the gaps."""
    states: np.ndarray
    """The states to pass through, in order."""
    windows: np.ndarray
    """(states, 2) The first and last step open to each."""


class Scenes:
    def __init__(self, recordings: list[Recording], units: PhoneUnits, noises, rooms, rng):
        self.units, self.rooms, self.rng = units, rooms, rng
        self.by_corpus = [[r for r in recordings if r.corpus == corpus] for corpus in CORPUS_SHARES]
        self.talk = [r.sound for r in self.by_corpus[0]]
        self.noises = NoiseMaker(self.talk, noises)

    def _span(self):
        """Sound, states and their bounds. Read speech is cut between words, often down to one or two."""
        rng = self.rng
        corpus = self.by_corpus[rng.choice(len(self.by_corpus), p=list(CORPUS_SHARES.values()))]
        recording = corpus[rng.integers(len(corpus))]
        half, phone, neighbour = recording.pieces.T
        starts, first, last = recording.starts, 0, len(phone)
        if recording.corpus == "librispeech":
            cuts = np.append(np.flatnonzero((half == 0) & (neighbour == WORD_EDGE)), last)
            paused = np.append(phone < 0, True)
            liking = np.where(paused[cuts] | paused[cuts - 1], 8.0, 1.0)
            seconds = rng.uniform(0.3, 1) if rng.random() < 0.25 else rng.uniform(1.5, 7)
            early = liking * (starts[cuts] <= max(0, starts[-1] - to_samples(seconds / 2)))
            first = rng.choice(cuts, p=early / early.sum())
            miss = np.abs((starts[cuts] - starts[first]) / SAMPLE_RATE / seconds - 1)
            near = liking * np.exp(-np.minimum(5 * miss, 50)) * (cuts > first)
            last = rng.choice(cuts, p=near / near.sum())
        elif rng.random() < 0.2:
            first, last = int(phone[0] < 0), last - int(phone[-1] < 0)
        sound = recording.samples(starts[first], starts[last])
        sound[: len(_FADE)] *= _FADE
        sound[-len(_FADE) :] *= _FADE[::-1]
        states = piece_states(self.units, recording.pieces[first:last])
        return sound, states, starts[first : last + 1] - starts[first]

    def _pause(self):
        length = to_samples(self.rng.uniform(0, 1) ** 2 * 1.2) if self.rng.random() < 0.65 else 0
        return np.zeros(length, np.float32), np.array([SILENCE]), np.array([0, length])

    def _speech(self):
        parts = [self._pause(), self._span(), self._pause()]
        while self.rng.random() < 0.15:
            sound, states, bounds = self._span()
            gain = np.sqrt(power(parts[1][0]) / power(sound)) * 10 ** self.rng.normal(0, 0.2)
            parts += [(sound * np.float32(gain), states, bounds), self._pause()]
        lengths = np.concatenate([np.diff(part[2]) for part in parts])
        return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts]), lengths

    def disturb(self, sound, spoken_share=1.0):
        rng = self.rng
        if rng.random() < 0.3:
            sound = filtered(sound, rng, 0, random_room(rng, self.rooms))
        level = power(sound) / spoken_share
        if rng.random() < 0.72:
            sound = mix(sound, self.noises.draw(len(sound), rng), rng.triangular(-5, 5, 28), level)
        if rng.random() < 0.06:
            talker = excerpt(self.talk[rng.integers(len(self.talk))], len(sound), rng).astype(np.float32)
            sound = mix(sound, talker, rng.uniform(8, 25), level)
        if rng.random() < 0.6:
            sound = mix(sound, rng.standard_normal(len(sound), np.float32), rng.uniform(25, 60), level)
        if rng.random() < 0.05:
            top = np.abs(sound).max() * rng.uniform(0.2, 0.7)
            sound = np.clip(sound, -top, top)
        if rng.random() < 0.65:
            sound = filtered(sound, rng, ripple=3.5, narrow=rng.random() < 0.22)
        return sound

    def _scene(self):
        rng = self.rng
        if rng.random() < 0.04:
            sound = self.noises.draw(to_samples(rng.uniform(2, 6)), rng)
            if rng.random() < 0.3:
                sound[: rng.integers(len(sound) // 2)] *= 10 ** rng.uniform(-3, -0.5)
            return sound, np.array([SILENCE]), np.array([len(sound)])
        sound, states, lengths = self._speech()
        if rng.random() < 0.75:
            sound = change_speed(sound, rng.uniform(0.87, 1.14))
        spoken_share = max(lengths[states != SILENCE].sum() / lengths.sum(), 0.1)
        return self.disturb(sound, spoken_share), states, lengths * len(sound) / lengths.sum()

    def _warp(self, frames):
        """Move and mask mel bands. Every feature is linear in them, so it is done on the cepstra."""
        rng, bands = self.rng, np.arange(BANDS)
        moved = np.clip(bands + np.interp(bands, np.linspace(0, BANDS - 1, 5), rng.normal(0, 0.55, 5)), 0, 39)
        warp = np.maximum(1 - np.abs(bands[:, None] - moved), 0)
        for _ in range(rng.integers(3)):
            start = rng.integers(1, BANDS - 2)
            end = min(start + rng.integers(1, 7), BANDS - 1)
            warp[:, start:end] = np.linspace(warp[:, start - 1], warp[:, end], end - start + 2, axis=1)[
                :, 1:-1
            ]
        basis = dct_basis(BANDS, HEIGHT)
        transform = np.eye(STATICS, dtype=np.float32)
        transform[:HEIGHT, :HEIGHT] = basis.T @ warp @ basis
        return (frames.reshape(-1, STATICS) @ transform).reshape(frames.shape)

    def batch(self, steps: int) -> Batch:
        rng = self.rng
        frames, inside = np.zeros((steps, DIMENSIONS), np.float32), np.zeros(steps, bool)
        all_states, all_windows, used = [], [], 0
        while used < steps:
            sound, states, lengths = self._scene()
            scene = AudioFrontEnd().push(sound)
            stride = STRIDE * (rng.uniform(0.82, 1.18) if rng.random() < 0.6 else 1)
            count = int(len(scene) / stride)
            if count < 3:
                continue
            # Any frame of a segment may be the one that NmRMR keeps.
            scene = scene[((np.arange(count) + rng.random(count)) * stride).astype(int)]
            if rng.random() < 0.7:
                scene = self._warp(scene)
            for start in rng.integers(count, size=rng.poisson(count / 70)):
                scene[start : start + rng.integers(1, 3)] = 0
            room = min(count, steps - used)
            frames[used : used + room], inside[used : used + room] = scene[:room], True
            ends = np.cumsum(lengths)
            windows = np.stack([ends - lengths - SLACK, ends + SLACK], axis=1) / (stride * HOP) - 0.5
            windows = np.clip(np.stack([np.ceil(windows[:, 0]), windows[:, 1]], axis=1), 0, count - 1)
            all_states += [states, [SILENCE]]
            all_windows += [used + windows.astype(int), [[used + count, used + count + GAP - 1]]]
            used += count + GAP
        return Batch(frames, inside, np.concatenate(all_states), np.concatenate(all_windows))

"""Spans of the recordings, set in made-up rooms, in noise and beside other talk."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lipwise.corpus import augment
from lipwise.corpus.augment import NoiseMaker, filtered, loudest_block, mix, mix_by_peaks, power
from lipwise.media.stream import SAMPLE_RATE, Samples, Seconds, to_samples
from lipwise.models.units import SILENCE, WORD_EDGE, PhoneUnits
from lipwise.numeric import Floats, Ints
from recipes.english.corpus import Recording, piece_states
from recipes.english.splicing import Splicer

CORPUS_SHARES = {"librispeech": 0.6, "commands": 0.19, "an4": 0.08, "accents": 0.13}
_BESIDE_TALK, _IN_A_ROOM, _SPLICED, _TRAILING_OFF = 0.36, 0.36, 0.6, 0.4
"""Shares of the scenes."""
_FOLLOWED_FOR: Seconds = 1.1
"""After the nearer voice stops, the farther one is silence for this long: as far as the network sees."""
_FADE = np.linspace(0, 1, 80, dtype=np.float32)


@dataclass(frozen=True)
class Scene:
    """Sound, and the pieces that are to be heard in it: each has a state, a length and a voice."""

    sound: Floats
    states: Ints
    lengths: Floats
    voices: Ints

    @classmethod
    def silent(cls, sound: Floats) -> Scene:
        return cls(sound, np.array([SILENCE]), np.array([float(len(sound))]), np.zeros(1, int))

    @classmethod
    def joined(cls, parts: Sequence[Scene]) -> Scene:
        return cls(
            *(np.concatenate(arrays) for arrays in zip(*(vars(p).values() for p in parts), strict=True))
        )

    def cut(self, start: Samples, end: Samples) -> Scene:
        bounds = np.append(0, np.cumsum(self.lengths))
        lengths = np.diff(np.clip(bounds, start, end))
        kept = lengths > 0
        return Scene(self.sound[start:end], self.states[kept], lengths[kept], self.voices[kept])

    @property
    def spoken(self) -> tuple[Samples, Samples]:
        """From the start of the first word to the end of the last."""
        ends, speech = np.cumsum(self.lengths), np.flatnonzero(self.states != SILENCE)
        return (int((ends - self.lengths)[speech[0]]), int(ends[speech[-1]])) if len(speech) else (0, 1)

    @property
    def speech_power(self) -> float:
        return power(self.sound) / max(self.lengths[self.states != SILENCE].sum() / self.lengths.sum(), 0.1)


class Scenes:
    def __init__(
        self, recordings: list[Recording], units: PhoneUnits, noises: list[Floats], rooms: list[Floats]
    ) -> None:
        self.units, self.rng = units, np.random.default_rng(0)
        self._by_corpus = [[r for r in recordings if r.corpus == corpus] for corpus in CORPUS_SHARES]
        self._by_speaker = defaultdict(list)
        for recording in recordings:
            self._by_speaker[recording.corpus, recording.speaker].append(recording)
        self._splicers = {
            speaker: Splicer(own)
            for (corpus, speaker), own in self._by_speaker.items()
            if corpus == "librispeech"
        }
        self.noises = NoiseMaker([r.sound for r in self._by_corpus[0]], noises)
        self._rooms = [augment.random_room(self.rng, rooms) for _ in range(800)]
        self._rooms += [augment.simulated_room(metres, self.rng) for metres in np.linspace(1, 4, 800)]

    def _one_of(self, recordings: list[Recording]) -> Recording:
        return recordings[self.rng.integers(len(recordings))]

    def _any_recording(self) -> Recording:
        return self._one_of(self._by_corpus[self.rng.choice(len(CORPUS_SHARES), p=[*CORPUS_SHARES.values()])])

    def _pieces(self, recording: Recording, first: int, last: int, voice: int) -> Scene:
        bounds = recording.starts[first : last + 1]
        sound = recording.samples(bounds[0], bounds[-1])
        sound[: len(_FADE)] *= _FADE
        sound[-len(_FADE) :] *= _FADE[::-1]
        states = piece_states(self.units, recording.pieces[first:last])
        return Scene(sound, states, np.diff(bounds).astype(float), np.full(len(states), voice))

    def _span(self, recording: Recording, voice: int = 0) -> Scene:
        """Read speech is cut between words, often down to one or two."""
        rng = self.rng
        half, phone, neighbour = recording.pieces.T
        starts, first, last = recording.starts, 0, len(phone)
        if recording.corpus == "librispeech":
            seconds = rng.uniform(0.3, 1) if rng.random() < 0.25 else rng.uniform(1.5, 6)
            if rng.random() < _SPLICED:
                spliced = self._splicers[recording.speaker].draw(to_samples(seconds), rng)
                return self._pieces(spliced, 0, len(spliced.pieces), voice)
            cuts = np.append(np.flatnonzero((half == 0) & (neighbour == WORD_EDGE)), last)
            paused = np.append(phone < 0, True)
            liking = np.where(paused[cuts] | paused[cuts - 1], 8.0, 1.0)
            early = liking * (
                starts[cuts] <= max(cuts[0] and starts[cuts[0]], starts[-1] - to_samples(seconds / 2))
            )
            first = rng.choice(cuts, p=early / early.sum())
            miss = np.abs((starts[cuts] - starts[first]) / SAMPLE_RATE / seconds - 1)
            near = liking * np.exp(-np.minimum(5 * miss, 50)) * (cuts > first)
            last = rng.choice(cuts, p=near / near.sum())
        elif rng.random() < (0.7 if recording.corpus == "accents" else 0.2):
            first, last = int(phone[0] < 0), last - int(phone[-1] < 0)
        return self._pieces(recording, first, last, voice)

    def _pause(self, longest: Seconds) -> Scene:
        length = to_samples(self.rng.uniform(0, 1) ** 2 * longest) if self.rng.random() < 0.65 else 0
        return Scene.silent(np.zeros(length, np.float32))

    def _trailing_off(self, span: Scene) -> Scene:
        """Readers keep their level, and people who give orders do not. It is still the same voice."""
        start, end = span.spoken
        fading = to_samples(self.rng.uniform(0.4, 1.5))
        if end - start < 1.3 * fading or self.rng.random() > _TRAILING_OFF:
            return span
        fall = np.clip((np.arange(len(span.sound), dtype=np.float32) - end) / fading + 1, 0, 1)
        return replace(span, sound=span.sound * np.exp(-np.float32(self.rng.uniform(0.3, 1.6)) * fall))

    def _speech(self, recording: Recording, alone: bool) -> Scene:
        """A span, and perhaps more from the same speaker or, if `alone`, from one as near."""
        rng, parts = self.rng, [self._pause(1.2), self._trailing_off(self._span(recording))]
        while rng.random() < 0.22 and len(parts) < 8:
            other = alone and rng.random() < 0.4
            same = self._by_speaker[recording.corpus, recording.speaker]
            span = self._span(self._any_recording() if other else self._one_of(same), len(parts) * other)
            gain = np.sqrt(parts[1].speech_power / span.speech_power) * 10 ** rng.normal(0, 0.15)
            parts += [self._pause(0.8), replace(span, sound=span.sound * np.float32(gain))]
        return Scene.joined([*parts, self._pause(1.0)])

    def _placed(self, scene: Scene, in_a_room: float, ripple: float) -> Scene:
        """At another speed, and somewhere in a room."""
        rng, sound = self.rng, scene.sound
        if rng.random() < 0.7:
            sound = augment.change_speed(sound, rng.uniform(0.87, 1.14))
        room = augment.pick(self._rooms, rng) if rng.random() < in_a_room else None
        if room is not None or ripple:
            sound = filtered(sound, rng, ripple, room)
        return replace(scene, sound=sound, lengths=scene.lengths * len(sound) / scene.lengths.sum())

    def _talk(self, length: Samples, besides: str) -> Scene:
        parts: list[Scene] = []
        while (recording := self._one_of(self._by_corpus[0])).speaker == besides:
            pass
        while sum(len(part.sound) for part in parts) < 1.2 * length + 800:
            first = 0 if parts else self.rng.integers(len(recording.pieces) // 2 + 1)
            parts.append(self._pieces(recording, first, len(recording.pieces), voice=9))
        talk = Scene.joined(parts).cut(0, int(1.2 * length) + 800)
        return self._placed(talk, 0.4, ripple=3 * (self.rng.random() < 0.4)).cut(0, length)

    def _beside_talk(self, near: Scene, speaker: str) -> Scene:
        """The farther voice is to be heard only until the nearer one starts."""
        rng, (start, end) = self.rng, near.spoken
        lead = to_samples(rng.uniform(0.3, 2.0)) if rng.random() < 0.75 else 1
        tail = Scene.silent(np.zeros(to_samples(_FOLLOWED_FOR), np.float32))
        near = Scene.joined([near, tail]).cut(start, end + to_samples(rng.uniform(0.2, _FOLLOWED_FOR)))
        talk = self._talk(lead + len(near.sound), speaker)
        sound = mix_by_peaks(np.pad(near.sound, (lead, 0)), talk.sound, rng.triangular(4, 8, 27))
        return replace(Scene.joined([talk.cut(0, lead), near]), sound=sound)

    def _after_a_bang(self, scene: Scene) -> Scene:
        rng, bang = self.rng, augment.bang(self.rng)
        bang *= np.sqrt(loudest_block(scene.sound) / loudest_block(bang)) * 10 ** rng.uniform(0.3, 2)
        lead = np.pad(bang, (to_samples(rng.uniform(0, 0.4)), to_samples(rng.uniform(0, 0.4))))
        return Scene.joined([Scene.silent(lead), scene])

    def _recorded(self, sound: Floats, level: float) -> Floats:
        """Through a microphone, with its hiss."""
        rng = self.rng
        if rng.random() < 0.5:
            sound = mix(sound, rng.random(len(sound), np.float32) - 0.5, rng.uniform(25, 60), level)
        if rng.random() < 0.04:
            top = np.abs(sound).max() * rng.uniform(0.2, 0.7)
            sound = np.clip(sound, -top, top)
        return filtered(sound, rng, ripple=3.5, narrow=rng.random() < 0.18) if rng.random() < 0.6 else sound

    def draw(self) -> Scene:
        rng = self.rng
        if rng.random() < 0.025:
            sound = self.noises.draw(to_samples(rng.uniform(2, 5)), rng)
            if rng.random() < 0.3:
                sound[: rng.integers(len(sound) // 2)] *= 10 ** rng.uniform(-3, -0.5)
            return Scene.silent(sound)
        recording, alone = self._any_recording(), rng.random() > _BESIDE_TALK
        scene = self._placed(self._speech(recording, alone), _IN_A_ROOM, ripple=0)
        level = scene.speech_power
        if not alone:
            scene = self._beside_talk(scene, recording.speaker)
        elif rng.random() < 0.1:
            scene = self._after_a_bang(scene)
        sound = scene.sound
        if rng.random() < (0.72 if alone else 0.3):
            snr = rng.triangular(-5, 1, 24) if alone else rng.uniform(5, 30)
            sound = mix(sound, self.noises.draw(len(sound), rng), snr, level)
        return replace(scene, sound=self._recorded(sound, level))

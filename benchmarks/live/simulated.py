"""The parts of `benchmarks.live` that are fed fast, with simulated devices."""

import time
from dataclasses import replace
from itertools import cycle

import numpy as np
import psutil
import zmq

from lipwise.core.recognizer import Recognizer, warm_up
from lipwise.daemon.demo import SAMPLE
from lipwise.daemon.service import Service
from lipwise.daemon.sources.source import Source
from lipwise.daemon.sources.timeline import Timeline
from lipwise.daemon.transport.publisher import Publisher
from lipwise.daemon.transport.sockets import connected
from lipwise.events import Final
from lipwise.features.tracking import MouthTracker
from lipwise.media.files import read_sound
from lipwise.media.stream import SAMPLE_RATE, Picture
from tests.rig import room_tone

FPS = 29.97
HOUR = 3600 * SAMPLE_RATE


def simulated(blocks, ppm, rng):
    """Each block of sound with its pictures, as the timeline orders them.

    The microphone's clock is off by `ppm`, and arrivals are late by a few milliseconds, or now and then by
    tens. A picture's one pixel holds the sample that was truly being heard when it was taken.
    """
    timeline, rate = Timeline(), SAMPLE_RATE * (1 + ppm / 1e6)
    heard = shot = arrived = 0
    for block in blocks:
        heard += len(block)
        arrived = max(arrived, heard / rate + rng.exponential(0.04 if rng.random() < 0.02 else 0.003))
        while shot / FPS < arrived:
            timeline.add_picture(shot / FPS + rng.uniform(0, 0.005), np.array([[shot / FPS * rate]]))
            shot += 1
        timeline.add_sound(arrived, block)
        yield timeline.take()


def drift(engine):
    sample, quiet, step = read_sound(SAMPLE), room_tone(3), 3 * SAMPLE_RATE // 10
    sample = np.concatenate([sample, quiet])[: 50 * step]

    def hour():
        yield from np.split(np.concatenate([quiet, sample]), 60)
        for _ in range((HOUR - len(quiet) - len(sample)) // len(quiet) + 1):
            yield from np.split(quiet, 10)
        yield from np.split(sample, 50)

    for ppm in (200, -200):
        recognizer, skews, finals = Recognizer(engine, live=True), [], []
        for items in simulated(hour(), ppm, np.random.default_rng(0)):
            for item in items:
                if isinstance(item, Picture):
                    skews.append(abs(item.time - item.pixels[0, 0]) / SAMPLE_RATE)
                else:
                    finals += [event for event in recognizer.push(item) if isinstance(event, Final)]
        early, late = (
            [w for f in finals if (f.start > 60) == last for w in f.words] for last in (False, True)
        )
        error = max(abs(b.start - a.start - 3600) for a, b in zip(early, late, strict=True))
        print(
            f"  {ppm:+} ppm: skew at most {1000 * max(skews[60:]):.0f} ms over {len(skews)} pictures; "
            f"{len(late)} words at minute 60 off by at most {1000 * error:.0f} ms"
        )


class Day(Source):
    """Each hour: 50 minutes of real noise and babble that never falls silent, then 10 of commands.

    The mouths were tracked once, and go round and round.
    """

    def __init__(self, shared, clips, hours):
        super().__init__()
        noises = [read_sound(path) for path in sorted((shared / "corpora/noise/dev").glob("*.opus"))]
        noise = np.concatenate([0.05 * sound / sound.std() for sound in noises])
        self._noise, self._commands = (
            np.array_split(s, len(s) // SAMPLE_RATE)
            for s in (noise, np.concatenate([c.sound for c in clips]))
        )
        tracker, pictures = MouthTracker(), [picture for clip in clips for picture in clip.pictures]
        self._mouths = cycle([tracker.track(Picture(640 * n, pixels)) for n, pixels in enumerate(pictures)])
        self._feed = simulated(self._blocks(hours), 200, np.random.default_rng(0))
        self._heard = 0
        self.resident = []

    def _blocks(self, hours):
        number = 0
        while self._heard < hours * HOUR:
            blocks = self._noise if self._heard % HOUR < HOUR * 5 // 6 else self._commands
            block = blocks[(number := number + 1) % len(blocks)].copy()
            self._heard += len(block)
            if self._heard // HOUR > len(self.resident):
                self.resident.append(psutil.Process().memory_info().rss / 1e6)
            yield block

    def read(self):
        items = next(self._feed, None)
        return items and [
            replace(next(self._mouths), time=i.time) if isinstance(i, Picture) else i for i in items
        ]

    def now(self):
        return self._heard / SAMPLE_RATE


def memory(engine, shared, clips, hours):
    warm_up(engine)
    day, began = Day(shared, clips, hours), time.process_time()
    with (
        Publisher("tcp://127.0.0.1:*") as publisher,
        connected(zmq.SUB, publisher.address, rcvhwm=1) as stalled,
    ):
        stalled.subscribe("")
        daemon = Service(engine, publisher)
        daemon.run([day], wait_for_subscriber=True)
        events = publisher.publish(daemon.status()).seq
    print(
        f"  {hours:g} h, {events} events to a subscriber that never reads: memory grew by "
        f"{max(day.resident) - day.resident[0]:.1f} MB after the first hour "
        f"({time.process_time() - began:.0f} s of CPU)"
    )

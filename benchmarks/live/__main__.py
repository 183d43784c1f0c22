"""The live daemon, with PulseAudio's null sink as its microphone and MJPEG on loopback as its camera.

    python -m benchmarks.live --model GRID_MODEL [accuracy pause faults cost drift memory]

GRID_MODEL comes from `lipwise train ../shared/corpora/grid/s1-train.tsv`. The first four parts run in real
time and need an idle machine.
"""

import argparse
import bisect
import csv
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import jiwer
import numpy as np
import psutil

from benchmarks.live import simulated
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.events import Final, Result, Status
from lipwise.media.files import read_media, read_sound
from lipwise.media.stream import SAMPLE_RATE, Picture, Sound
from tests.rig import RATE, CameraServer, Running, SoundServer, as_played, jpeg, room_tone, until

FPS = 25
PER_PICTURE = SAMPLE_RATE // FPS
BYTES_A_SECOND = 4 * RATE


@dataclass
class Clip:
    path: Path
    text: str
    word_ends: list[float]
    """By the corpus's own alignment."""
    sound: np.ndarray
    pictures: list[np.ndarray]


def read_clips(args, count):
    grid = args.shared / "corpora/grid"
    ends = defaultdict(list)
    with (grid / "word-times.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            ends[row["path"]].append(float(row["end"]))
    with (grid / "s1-dev.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[:count]
    for row in rows:
        path = grid / row["path"]
        pictures = [item.pixels for item in read_media(path) if isinstance(item, Picture)]
        sound = np.pad(read_sound(path), (0, SAMPLE_RATE), "reflect")[: len(pictures) * PER_PICTURE]
        yield Clip(path, row["text"], ends[row["path"]], sound, pictures)


def options(args):
    chosen = ["--grammar", args.shared / "grammars/grid.jsgf"]
    return chosen + [
        a for name in ("model", "profile") if vars(args)[name] for a in (f"--{name}", vars(args)[name])
    ]


class Witness:
    """Records the microphone beside the daemon, to tell when each sample was there to be heard."""

    def __init__(self, sound_server):
        self._client = sound_server.client("--record", "--latency-msec=5", stdout=subprocess.PIPE, bufsize=0)
        self._heard, self._ends, self._times = bytearray(), [], []
        threading.Thread(target=self._record, daemon=True).start()
        until(lambda: self._times)

    def _record(self):
        while chunk := self._client.stdout.read(1 << 16):
            self._times.append(time.monotonic())
            self._heard += chunk
            self._ends.append(len(self._heard))

    def time_of(self, played, seconds):
        """When that moment of what was played came by. None if it has not."""
        at = 4 * round(seconds * RATE)
        found = self._heard.find(played[at : at + 800], at)
        if found < 0 or (chunk := bisect.bisect(self._ends, found)) == len(self._ends):
            return None
        return self._times[chunk] - (self._ends[chunk] - found) / BYTES_A_SECOND


@contextmanager
def live(args, pictures, fps=FPS):
    with SoundServer() as microphone, CameraServer(pictures, fps) as camera:
        microphone.start()
        camera.start()
        with Running(*options(args), "--camera", camera.url, env=microphone.env) as daemon:
            daemon.expect(Status, microphone={"ok", "muted"}, camera={"ok", "off"})
            yield microphone, camera, daemon


def held_still(picture, seconds):
    """With a flicker, so that the camera is not taken to be frozen."""
    return [picture ^ np.uint8(number % 2) for number in range(round(seconds * FPS))]


def perform(args, clips):
    """Plays the clips in a row. For each: its results, when they came, and when a moment of it was heard."""
    lead, sounds, pictures = 2, [], []
    for clip in clips:
        sounds.append(clip.sound)
        pictures = pictures or list(map(jpeg, held_still(clip.pictures[0], lead)))
        pictures += map(jpeg, clip.pictures)
        last, clip.pictures = clip.pictures[-1], []
    pictures += map(jpeg, held_still(last, 4))
    played = as_played(np.concatenate([room_tone(lead), *sounds, room_tone(2, seed=1)]))
    starts = lead + np.cumsum([0, *map(len, sounds)]) / SAMPLE_RATE
    with live(args, pictures[: lead * FPS]) as (microphone, camera, daemon):
        witness = Witness(microphone)
        player = microphone.play(played)
        began = camera.began = until(lambda: witness.time_of(played, 0.5)) - 0.5
        camera.pictures = pictures
        player.wait()
        daemon.finish()
    timed = list(zip(daemon.events, daemon.arrivals, strict=True))
    zero = np.median([at - event.time for event, at in timed if isinstance(event, Status)])
    results = [[] for _ in sounds]
    for event, at in timed:
        if isinstance(event, Result):
            middle = zero + (event.start + event.end) / 2 - began
            results[int(np.clip(bisect.bisect(starts, middle) - 1, 0, len(sounds) - 1))].append((event, at))
    print(f"  drops: {[e for e in daemon.events if isinstance(e, Status)][-2].drops}")
    return results, lambda number, seconds: witness.time_of(played, starts[number] + seconds)


def words_of(results):
    finals = [result.text for result in results if isinstance(result, Final)]
    return " ".join(finals) or max(results, key=lambda r: r.confidence).text if results else ""


def load_engine(args):
    grammar = str(args.shared / "grammars/grid.jsgf")
    return Engine.load(Config(model=args.model, profile=args.profile, grammar=grammar))


def accuracy(args):
    engine, clips, from_files = load_engine(args), [], []

    def recognised_first():
        for clip in read_clips(args, args.clips):
            from_files.append(list(recognise(engine, read_media(clip.path, pictures=engine.watches))))
            clips.append(clip)
            yield clip

    results, time_of = perform(args, recognised_first())
    for name, found in (("files", from_files), ("live", [[event for event, _ in r] for r in results])):
        wer = jiwer.wer([clip.text for clip in clips], [words_of(events) for events in found])
        accepted = np.mean([any(isinstance(event, Final) for event in events) for events in found])
        print(f"  {name}: WER {100 * wer:.2f}%, {accepted:.0%} of {len(clips)} clips accepted")
    for name, ends in (
        ("the corpus's", [clip.word_ends[-1] for clip in clips]),
        ("the file result's", [events[-1].end if events else None for events in from_files]),
    ):
        waits = [
            at - heard
            for number, end in enumerate(ends)
            for event, at in results[number]
            if isinstance(event, Final) and end and (heard := time_of(number, end))
        ]
        median, worst = 1000 * np.percentile(waits, [50, 95])
        print(f"  from {name} end of speech to final: median {median:.0f} ms, 95th percentile {worst:.0f} ms")


def pause(args):
    engine, clips = load_engine(args), list(read_clips(args, 10))
    for clip in clips:
        # The corpus's word times often fall inside a word.
        words = max((result.words for result in recognise(engine, [Sound(clip.sound)])), key=len)
        cut, held = round(words[2].end * FPS), round(0.6 * FPS)
        quiet = min(clip.sound[: 70 * PER_PICTURE].reshape(14, -1), key=np.std)
        clip.sound = np.insert(clip.sound, cut * PER_PICTURE, np.resize(quiet, held * PER_PICTURE))
        clip.pictures[cut:cut] = held_still(clip.pictures[cut], 0.6)
    results, _ = perform(args, clips)
    whole = sum([len(event.words) for event, _ in found if event.words] == [6] for found in results)
    print(f"  600 ms of pause after the third word: {whole} of {len(clips)} commands stayed whole")


def faults(args):
    clip = next(read_clips(args, 1))
    with live(args, [jpeg(picture) for picture in clip.pictures]) as (microphone, camera, daemon):

        def mode(name):
            return lambda: setattr(camera, "mode", name)

        def seconds_until(action, **status):
            daemon.skip()
            began = time.monotonic()
            action()
            daemon.expect(Status, **status)
            return time.monotonic() - began

        for device, fault, fail, restore in (
            ("microphone", "killed", microphone.kill, microphone.start),
            ("microphone", "frozen", microphone.freeze, microphone.thaw),
            ("camera", "killed", camera.kill, camera.start),
            ("camera", "stalled", mode("stall"), mode("live")),
            ("camera", "repeating", mode("repeat"), mode("live")),
        ):
            told, back, during = [], [], 0
            for absence in (0.3, 3.0, 7.7):
                told.append(seconds_until(fail, **{device: {"lost", "stalled", "frozen"}}))
                before = len(daemon.results)
                if device == "camera" and absence > 5:
                    microphone.play(as_played(np.concatenate([clip.sound, room_tone(1)])))
                time.sleep(absence)
                during += sum(isinstance(result, Final) for result in daemon.results[before:])
                back.append(seconds_until(restore, **{device: {"ok", "muted"}}))
            times = f"told within {max(told):.1f} s, back within {max(back):.1f} s"
            print(f"  {device} {fault}: {times}, {during} finals meanwhile")
        microphone.freeze()
        camera.mode = "stall"
        time.sleep(0.5)
        began = time.monotonic()
        print(f"  SIGTERM with both hung: exit {daemon.finish()} in {time.monotonic() - began:.1f} s")


def cost(args):
    clips = list(read_clips(args, 10))
    faces = [
        cv2.copyMakeBorder(cv2.resize(p, (600, 480)), 0, 0, 20, 20, cv2.BORDER_REPLICATE)
        for c in clips
        for p in c.pictures
    ]
    talking = [jpeg(faces[int(n * FPS / 30)]) for n in range(len(faces) * 30 // FPS)]
    wall = cv2.resize(faces[0][:, :90], (640, 480))
    empty = [
        jpeg(cv2.add(wall, grain))
        for grain in np.random.default_rng(0).integers(0, 6, (30, 480, 640), np.uint8)
    ]
    with live(args, talking, 30) as (microphone, camera, daemon):
        main = psutil.Process(daemon.process.pid)
        for name, pictures, sound in (
            ("someone talks", talking, np.concatenate([clip.sound for clip in clips])),
            ("empty room", empty, room_tone(45)),
        ):
            player = microphone.play(as_played(sound))
            camera.pictures, camera.began = pictures, time.monotonic()
            time.sleep(15 if pictures is empty else 3)
            before, began = thread_seconds(main), time.monotonic()
            player.wait()
            elapsed = time.monotonic() - began
            used = {
                thread: (cpu - before.get(thread, 0)) / elapsed
                for thread, cpu in thread_seconds(main).items()
            }
            loop = used.pop((main.pid, main.pid))
            ours = [share for (pid, _), share in used.items() if pid == main.pid]
            decoding = max(ours) if daemon.expect(Status).camera != "off" else 0
            total, helper = loop + sum(used.values()) - decoding, sum(used.values()) - sum(ours)
            memory = " + ".join(f"{p.memory_info().rss / 1e6:.0f}" for p in (main, *main.children()))
            print(
                f"  {name}: {total:.1%} of a core (recognition {loop:.1%}, microphone process {helper:.1%}), "
                f"and {decoding:.1%} decoding the camera's stream; {memory} MB resident"
            )


def thread_seconds(main):
    processes = (main, *main.children())
    return {(p.pid, t.id): t.user_time + t.system_time for p in processes for t in p.threads()}


def drift(args):
    simulated.drift(Engine.load(Config()))


def memory(args):
    simulated.memory(load_engine(args), args.shared, list(read_clips(args, 10)), args.hours)


PARTS = {part.__name__: part for part in (accuracy, pause, faults, cost, drift, memory)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--model", help="default: the bundled model")
    parser.add_argument("--profile", help="with the bundled model: a profile enrolled on grid/s1-enroll.tsv")
    parser.add_argument("--clips", type=int, default=150)
    parser.add_argument("--hours", type=float, default=24)
    args = parser.parse_args()
    for name in args.parts:
        print(name, flush=True)
        PARTS[name](args)


if __name__ == "__main__":
    main()

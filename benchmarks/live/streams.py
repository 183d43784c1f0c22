"""Many real-time streams through `lipwise serve --ingest`, and the CPU cost of each programming interface.

    python -m benchmarks.live.streams [audio] [lips] [interfaces] [--shared ../shared]

Every stream is GRID dev clips end to end, a command every 3 s, in blocks of 30 ms, and starts at a random
moment. Latency runs from the end of the last word to the result at a subscriber.
The senders run in this process, on the same cores.
"""

import argparse
import asyncio
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import msgspec
import numpy as np
import psutil
import soundfile
import zmq
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient

import lipwise
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.daemon.ingest.messages import End, Hello, in_blocks
from lipwise.daemon.ingest.sender import file_items, sending
from lipwise.features.tracking import MouthTracker
from lipwise.media.files import read_media, read_sound
from lipwise.media.stream import SAMPLE_RATE, Picture, Sound, length_of

BLOCK = 480
LIPWISE = [sys.executable, "-m", "lipwise"]
ANY_PORT = "tcp://127.0.0.1:*"


@contextmanager
def server(*options):
    """The process, and its publishing, ingest and Wyoming addresses."""
    places = ["--publish", ANY_PORT, "--ingest", ANY_PORT, "--wyoming", "tcp://127.0.0.1:0"]
    with subprocess.Popen([*LIPWISE, "serve", *places, *options], stderr=subprocess.PIPE, text=True) as child:
        try:
            while "ready" not in (line := child.stderr.readline()):
                if not line:
                    sys.exit("the server did not start")
                print(line, end="", file=sys.stderr)
            yield psutil.Process(child.pid), *re.findall(r"tcp://[^\s;]+", line)
        finally:
            child.terminate()
            print(child.stderr.read(), end="", file=sys.stderr)


def cpu(process):
    return sum(process.cpu_times()[:2])


def usage(server):
    """The time, and the CPU time of the server, of this process and of the whole machine."""
    machine = psutil.cpu_times()
    return np.array(
        [
            time.monotonic(),
            cpu(server),
            cpu(psutil.Process()),
            machine.user + machine.system + getattr(machine, "nice", 0),
        ]
    )


def joined(clips, lips):
    """The clips as one device's stream: each block of sound after the mouths that fall in it."""
    tracker, sounds, mouths, clock = MouthTracker(), [], defaultdict(list), 0
    for clip in clips:
        start = clock
        for item in read_media(clip, pictures=lips):
            if isinstance(item, Picture):
                mouths[(start + item.time) // BLOCK].append(
                    tracker.track(replace(item, time=start + item.time))
                )
            else:
                sounds.append(item.samples if isinstance(item, Sound) else np.zeros(item.length, np.float32))
                clock += length_of(item)
    sound = np.concatenate(sounds)
    return [i for at in range(0, clock, BLOCK) for i in (*mouths[at // BLOCK], Sound(sound[at : at + BLOCK]))]


def play(streams, publish, ingest):
    """Sends each stream of (due, message) in real time. Returns their results, and all (end, ms late)."""
    starts = np.random.default_rng(0).uniform(0, 3, len(streams))
    decoder, results, latencies = msgspec.json.Decoder(lipwise.Event), defaultdict(list), []
    with zmq.Context() as context:
        context.linger = 0
        events, sockets = context.socket(zmq.SUB), [context.socket(zmq.DEALER) for _ in streams]
        events.connect(publish)
        for topic in ("final", "rejected", "status"):
            events.subscribe(topic)
        events.recv_multipart()
        plan = []
        for number, (socket, messages) in enumerate(zip(sockets, streams, strict=True)):
            socket.connect(ingest)
            hello = msgspec.msgpack.encode(Hello(1, str(number), False))
            plan += [(starts[number] + due, socket, message) for due, message in [(0, hello), *messages]]
        plan.sort(key=lambda step: step[0])
        began, done, open_streams = time.monotonic(), 0, len(streams)
        while open_streams:
            now = time.monotonic() - began
            while done < len(plan) and plan[done][0] <= now:
                plan[done][1].send(plan[done][2])
                done += 1
            if events.poll(2):
                event = decoder.decode(events.recv_multipart()[1])
                if isinstance(event, lipwise.Status):
                    open_streams -= event.state == "disconnected"
                else:
                    results[int(event.source)].append((event.topic, event.text))
                    latency = time.monotonic() - began - starts[int(event.source)] - event.end
                    latencies.append((event.end, 1000 * latency))
        context.destroy()
    return results, latencies


def load(name, count, clips, settings):
    engine = Engine.load(lipwise.Config(**settings))
    items = joined(clips, name == "lips")
    expected = [(event.topic, event.text) for event in recognise(engine, items)]
    messages = [(block.end / SAMPLE_RATE, msgspec.msgpack.encode(block)) for block in in_blocks(items)]
    messages.append((messages[-1][0], msgspec.msgpack.encode(End())))
    alone = {}
    with server(*(f"--{key}={value}" for key, value in settings.items())) as (process, publish, ingest, _):
        for streams in (1, count):
            before = usage(process)
            results, latencies = play([messages] * streams, publish, ingest)
            seconds, served, sent, busy = usage(process) - before
            alone = alone or dict(latencies)
            median, high = np.percentile([latency for _, latency in latencies], [50, 95])
            added = np.percentile([latency - alone[end] for end, latency in latencies if end in alone], 95)
            print(
                f"{name}, {streams} streams: latency median {median:.0f} ms, 95th percentile {high:.0f} ms; "
                f"95% of {len(latencies)} results at most {added:.0f} ms later than in one stream\n"
                f"  {sum(results[n] == expected for n in range(streams))} with the same words as offline; "
                f"{process.memory_info().rss / 1e6:.0f} MB; share of a core: server {served / seconds:.0%}, "
                f"senders {sent / seconds:.0%}, other programs {max(0, busy - served - sent) / seconds:.0%}",
                flush=True,
            )
            for difference in {result for said in results.values() for result in set(said) ^ set(expected)}:
                print("  only offline:" if difference in expected else "  only served:", *difference)


async def ask(uri, pcm):
    """In chunks of 32 ms."""
    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(AudioStart(SAMPLE_RATE, 2, 1).event())
        for at in range(0, len(pcm), 1024):
            await client.write_event(AudioChunk(SAMPLE_RATE, 2, 1, pcm[at : at + 1024]).event())
        await client.write_event(AudioStop().event())
        return await client.read_event()


def interfaces(clips, grammar, minutes, folder):
    """CPU seconds per second of sound, once started. For the services it is the server's alone."""
    recogniser, own, file = lipwise.Lipwise(grammar), psutil.Process(), str(folder / "speech.wav")
    sounds = [(read_sound(clip).clip(-1, 1) * 32767).astype("<i2") for clip in clips]
    long = np.resize(np.concatenate(sounds), round(60 * minutes * SAMPLE_RATE))

    def feed(pcm, size):
        return list(recogniser.stream().recognise(pcm[at : at + size] for at in range(0, len(pcm), size)))

    def send(ingest):
        with sending(ingest, None, "file", live=False) as sender:
            return list(sender.send(file_items(file, sound=True, pictures=False, fast=True)))

    feed(sounds[0], BLOCK)
    with server(f"--grammar={grammar}") as (process, _, ingest, uri):
        ways = {
            "Python, transcribe": (own, lambda pcm: recogniser.transcribe(file)),
            "Python, stream in blocks of 30 ms": (own, lambda pcm: feed(pcm, BLOCK)),
            "Python, stream in blocks of 200 ms": (own, lambda pcm: feed(pcm, 3200)),
            "Wyoming": (process, lambda pcm: asyncio.run(ask(uri, pcm.tobytes()))),
            "send --fast": (process, lambda pcm: send(ingest)),
        }
        for name, (worker, way) in ways.items():
            costs = []
            # A Wyoming request ends at its first command.
            for pcm, repeats in ((sounds[0], 50), (long, 1))[: 1 if name == "Wyoming" else 2]:
                soundfile.write(file, pcm, SAMPLE_RATE)
                used = cpu(worker)
                for _ in range(repeats):
                    way(pcm)
                costs.append((cpu(worker) - used) / (repeats * len(pcm) / SAMPLE_RATE))
            lengths = ("3 s", f"{minutes:g} minutes")
            print(f"{name}:", ", ".join(f"{c:.4f} on {n}" for c, n in zip(costs, lengths, strict=False)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["audio", "lips", "interfaces"])
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--audio-streams", type=int, default=100)
    parser.add_argument("--lip-streams", type=int, default=40)
    parser.add_argument("--clips", type=int, default=10, help="in each stream")
    parser.add_argument("--minutes", type=float, default=10, help="of the long input")
    parser.add_argument(
        "--model", help="one that reads lips (default: the bundled one, enrolled on s1-enroll)"
    )
    args = parser.parse_args()
    grid, grammar = args.shared / "corpora" / "grid", str(args.shared / "grammars" / "grid.jsgf")
    rows = (grid / "s1-dev.tsv").read_text().splitlines()[1 : args.clips + 1]
    clips = [grid / row.split("\t")[0] for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LIPWISE_HOME"] = folder
        if "audio" in args.parts:
            load("audio", args.audio_streams, clips, {"grammar": grammar})
        if "lips" in args.parts:
            if not args.model:
                subprocess.run([*LIPWISE, "enroll", "s1", grid / "s1-enroll.tsv"], check=True)
            lips = {"model": args.model} if args.model else {"profile": "s1"}
            load("lips", args.lip_streams, clips, {"grammar": grammar, **lips})
        if "interfaces" in args.parts:
            interfaces(clips, grammar, args.minutes, Path(folder))


if __name__ == "__main__":
    main()

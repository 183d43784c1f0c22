"""The microphone's own process: reads PortAudio and writes messages to standard output.

PortAudio lists devices once per process, can hang or abort when one goes away, and cannot be reset while
it hangs. A process can be killed and started afresh. This file runs as a script and imports little, so
that starting it is cheap.
"""

import json
import os
import re
import struct
import sys
import threading
import time
from typing import Any

HEADER = struct.Struct("<cdI")
"""The message's kind, the monotonic time at which it was sent, and the length of what follows."""
DEVICES, OPENED, SOUND, OVERFLOW, PROBLEM = b"D", b"O", b"S", b"X", b"P"
HURRY, RELAX = b"H", b"R"
BLOCK_SECONDS = 0.04
RELAXED_BLOCKS = 6
"""Until a command is about to end nothing is urgent, and waking the daemon costs more than the sound does."""
NO_PORTAUDIO = "PortAudio is not installed; on Debian or Ubuntu: sudo apt install libportaudio2"


class Parent:
    """The process that started this one. It writes HURRY or RELAX, and its end is ours."""

    def __init__(self) -> None:
        self._hurried = True
        self._unsent: list[bytes] = []
        threading.Thread(target=self._obey, daemon=True).start()

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        self._unsent.append(HEADER.pack(kind, time.monotonic(), len(payload)) + payload)
        if self._hurried or kind != SOUND or len(self._unsent) >= RELAXED_BLOCKS:
            sys.stdout.buffer.write(b"".join(self._unsent))
            sys.stdout.buffer.flush()
            self._unsent.clear()

    def _obey(self) -> None:
        while order := os.read(sys.stdin.fileno(), 1):
            self._hurried = order == HURRY
        os._exit(0)


def choose(devices: list[dict[str, Any]], wanted: str) -> dict[str, Any]:
    """By number, by name, or by a part of the name. ALSA's card number changes on replugging."""
    part = re.sub(r" \(hw:\d+,\d+\)$", "", wanted).lower()
    exact = [device for device in devices if wanted in (device["name"], str(device["index"]))]
    similar = [device for device in devices if part in device["name"].lower() and not wanted.isdigit()]
    if not exact + similar:
        raise LookupError("not found; `lipwise doctor` lists the microphones")
    return (exact + similar)[0]


def open_stream(sounddevice: Any, device: dict[str, Any], served: bool) -> Any:
    """A sound server resamples well, so where there is one it does the work. Plain ALSA may not."""
    most = device["max_input_channels"]
    rates = (16_000 if served else 48_000, round(device["default_samplerate"]), 48_000, 16_000)
    for rate, channels in ((rate, channels) for rate in rates for channels in (min(2, most), 1, most)):
        try:
            return sounddevice.RawInputStream(
                samplerate=rate,
                blocksize=round(rate * BLOCK_SECONDS),
                device=device["index"],
                channels=channels,
                dtype="float32",
                latency=3 * BLOCK_SECONDS,
            )
        except sounddevice.PortAudioError as error:
            refusal = error
    raise refusal


def stream_sound(wanted: str, parent: Parent) -> None:
    try:
        import sounddevice  # type: ignore[import-untyped]
    except OSError:
        raise LookupError(NO_PORTAUDIO) from None
    devices = [device for device in sounddevice.query_devices() if device["max_input_channels"]]
    parent.send(DEVICES, json.dumps({device["index"]: device["name"] for device in devices}).encode())
    if not devices:
        raise LookupError("there is none; plug one in, or start the sound server")
    default = sounddevice.default.device[0]
    device = choose(devices, wanted or str(default if default >= 0 else devices[0]["index"]))
    served = sys.platform != "linux" or any(other["name"] in ("pulse", "pipewire") for other in devices)
    stream = open_stream(sounddevice, device, served)
    stream.start()
    parent.send(OPENED, json.dumps([device["name"], round(stream.samplerate), stream.channels]).encode())
    while True:
        block, overflowed = stream.read(stream.blocksize)
        if overflowed:
            parent.send(OVERFLOW)
        parent.send(SOUND, bytes(block))


if __name__ == "__main__":
    parent = Parent()
    try:
        stream_sound(sys.argv[1], parent)
    except Exception as error:
        parent.send(PROBLEM, str(error).encode())
    finally:
        os._exit(1)  # Closing PortAudio may hang.

"""The microphone's own process: reads PortAudio and writes messages to standard output.

PortAudio lists devices once per process, can hang or abort when one goes away, and cannot be reset while
it hangs. A process can be killed and started afresh. This file runs as a script and imports little, so
that starting it is cheap.
"""

import json
import os
import re
import struct
import subprocess
import sys
import threading
import time
from typing import Any

HEADER = struct.Struct("<cdI")
"""The message's kind, the monotonic time at which it was sent, and the length of what follows."""
DEVICES, OPENED, SOUND, OVERFLOW, PROBLEM = b"D", b"O", b"S", b"X", b"P"
BLOCK_SECONDS = 0.04
LONGEST_ABSENCE = 1.5
"""After this many seconds away from the device, what its driver still holds would pass for new sound."""
MOST_REAL_CHANNELS = 16
"""A device that offers more is a sound server, which makes up as many as are asked for."""
NO_PORTAUDIO = "PortAudio is not installed; on Debian or Ubuntu: sudo apt install libportaudio2"


def send(kind: bytes, payload: bytes = b"") -> None:
    sys.stdout.buffer.write(HEADER.pack(kind, time.monotonic(), len(payload)) + payload)
    sys.stdout.buffer.flush()


def end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def server_sources(server: dict[str, Any]) -> list[dict[str, Any]]:
    """PortAudio sees all of PulseAudio or PipeWire as one device. These are that device, once per source."""
    try:
        listing = subprocess.run(
            ["pactl", "list", "sources"],
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=3,
        ).stdout.decode(errors="replace")
    except OSError, subprocess.TimeoutExpired:
        return []
    found = re.findall(r"^\tName: (.*)\n\tDescription: (.*)", listing, re.MULTILINE)
    return [server | {"name": name, "description": description} for name, description in found]


def choose(devices: list[dict[str, Any]], wanted: str) -> dict[str, Any]:
    """By number, by name, or by a part of the name. ALSA's card number changes on replugging."""
    part = re.sub(r" \(hw:\d+,\d+\)$", "", wanted).lower()
    exact = [device for device in devices if wanted in (device["name"], str(device["index"]))]
    similar = [
        device
        for device in devices
        if part in f"{device['name']} {device.get('description', '')}".lower() and not wanted.isdigit()
        # A monitor is named after its headset or card too, but gives what that plays.
        if "monitor" in part or not device["name"].endswith(".monitor")
    ]
    if not exact + similar:
        raise LookupError("not found; `lipwise doctor` lists the microphones")
    return (exact + similar)[0]


def open_stream(sounddevice: Any, device: dict[str, Any], served: bool, highest: int) -> Any:
    """A sound server resamples well, so where there is one it does the work. Plain ALSA may not.

    If channels up to the `highest` are chosen, all are opened, since a driver mixes down to fewer.
    """
    if highest > (most := device["max_input_channels"]):
        raise LookupError(f"there is no channel {highest}: it has {most}")
    counts = [most if most <= MOST_REAL_CHANNELS else max(2, highest)] if highest else [min(2, most), 1, most]
    rates = (16_000 if served else 48_000, round(device["default_samplerate"]), 48_000, 16_000)
    for rate, channels in ((rate, channels) for rate in rates for channels in counts):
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


def stream_sound(wanted: str, highest: int) -> None:
    try:
        import sounddevice  # type: ignore[import-untyped]
    except OSError:
        raise LookupError(NO_PORTAUDIO) from None
    devices = [device for device in sounddevice.query_devices() if device["max_input_channels"]]
    server = next((device for device in devices if device["name"] in ("pulse", "pipewire")), None)
    sources = server_sources(server) if server else []
    names = {device["index"]: device["name"] for device in devices}
    send(DEVICES, json.dumps(names | {source["name"]: source["description"] for source in sources}).encode())
    if not devices:
        raise LookupError("there is none; plug one in, or start the sound server")
    default = sounddevice.default.device[0]
    device = choose(devices + sources, wanted or str(default if default >= 0 else devices[0]["index"]))
    if device in sources:
        os.environ["PULSE_SOURCE"] = os.environ["PIPEWIRE_NODE"] = device["name"]
    stream = open_stream(sounddevice, device, sys.platform != "linux" or server is not None, highest)
    stream.start()
    send(OPENED, json.dumps([device["name"], round(stream.samplerate), stream.channels]).encode())
    last = time.monotonic()
    while True:
        block, overflowed = stream.read(stream.blocksize)
        if time.monotonic() - last > LONGEST_ABSENCE:
            stream.abort()
            stream.start()
            block, overflowed = stream.read(stream.blocksize)[0], True
        last = time.monotonic()
        if overflowed:
            send(OVERFLOW)
        send(SOUND, bytes(block))


if __name__ == "__main__":
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        stream_sound(sys.argv[1], int(sys.argv[2]))
    except Exception as error:
        send(PROBLEM, str(error).encode())
    finally:
        os._exit(1)  # Closing PortAudio may hang.

"""Feeds sound from a capture of one's own, here 16-bit stereo at 48 kHz on standard input:

arecord -t raw -f S16_LE -r 48000 -c 2 | python own_capture.py
"""

import sys

import numpy as np

import lipwise

chunks = iter(lambda: sys.stdin.buffer.read(9600), b"")
blocks = (np.frombuffer(chunk, "<i2").reshape(-1, 2) for chunk in chunks)

commands = lipwise.Lipwise(["turn (on | off) {state} the kitchen light", "play the next song"])
for event in commands.stream(rate=48000).recognise(blocks):
    if isinstance(event, lipwise.Final):
        print(event.text, event.slots, flush=True)

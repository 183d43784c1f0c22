"""Asks before it acts. It reads 16-bit mono at 16 kHz on standard input:

arecord -t raw -f S16_LE -r 16000 -c 1 | python confirm.py
"""

import sys

import numpy as np

import lipwise

PATIENCE = 6.0

stream = lipwise.Lipwise("home").stream()
pending, deadline = "", 0.0

for chunk in iter(lambda: sys.stdin.buffer.read(1600), b""):
    for event in stream.hear(np.frombuffer(chunk, "<i2")):
        if not isinstance(event, lipwise.Final):
            continue
        if event.grammar == "answer":
            print(f"Done: {pending}" if event.text == "confirm" else "Cancelled.", flush=True)
            pending = ""
            stream.set_grammar(None)
        else:
            pending, deadline = event.text, stream.time + PATIENCE
            print(f"{pending}? Say confirm or cancel.", flush=True)
            stream.set_grammar(["confirm", "cancel"], name="answer")
    if pending and stream.time > deadline:
        print("No answer, so cancelled.", flush=True)
        pending = ""
        stream.set_grammar(None)

"""Prints the commands in a recording: python transcribe.py FILE"""

import sys

import lipwise

for result in lipwise.Lipwise("home").transcribe(sys.argv[1]):
    if isinstance(result, lipwise.Final):
        print(f"{result.start:.1f} s: {result.text} -> {result.intent} {result.slots}")
    else:
        print(f"{result.start:.1f} s: rejected, {result.reason}")

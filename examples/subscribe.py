"""Acts on a daemon's commands: python subscribe.py tcp://127.0.0.1:5556"""

import sys

import lipwise

for event in lipwise.subscribe(sys.argv[1]):
    match event:
        case lipwise.Final(intent="switchLight", slots=slots):
            print(f"{slots.get('room', 'this room')}: light {slots['state']}", flush=True)
        case lipwise.Status(state="stopped"):
            break

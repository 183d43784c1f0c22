# Every setting of Lipwise, with its default. Give this file to a command with --config; a flag overrides
# it. Leave out whatever you do not change. Paths are relative to this file.

# --- What is recognised ---

model: null         # a folder from `lipwise train`; null is the bundled English model
grammar: null       # JSGF, a list of phrases, or home, digits, lights or media;
                    # null is home or, with a model of your own words, any sequence of them
wake_phrase: null   # words that must come before each command, such as: hey computer; or a list of such
follow_up: 5        # seconds after a wake phrase in which a command may start
priority: []        # intents or phrases that are heard anywhere, even in other talk, such as: [stop]
fillers: null       # words that may be said around a command and are left out of it; null is the English
                    # list (please, can you, okay, um, ...), and [] allows none
pronunciations: {}  # your own, in ARPAbet; a list gives several:
#  siobhan: SH IH V AO N
#  tomato: [T AH M EY T OW, T AH M AA T OW]

# --- Who is heard, and how ---

profile: null       # a name from `lipwise enroll`: read this person's lips
voice_model: null   # what tells voices apart: a folder from recipes/voices.py; null is the bundled one
streams: both       # audio, video or both; only video lets lips give a command with no sound
audio_weight: null  # from 0 (lips only) to 1 (ears only); null is automatic, and follows the noise
learn: false        # improve the profile's lips from confident commands while it is quiet

# --- What is accepted ---

threshold: 0.7      # the least confidence of a final, from 0 to 1
require: []         # lips: the face in view must be saying it; voice: the voice must be enrolled

endpoints:               # seconds of pause that end an utterance, by where the grammar stands
  finished: 0.15         # a whole sentence, and its speaker has stopped
  extendable: 0.7        # a whole sentence, but more could follow
  unfinished: 1.0        # in the middle of a sentence
  longest_utterance: 30  # seconds; a longer one is rejected

frames:             # NmRMR keeps r of each n frames for the costly scorer; r = n keeps them all
  r: null           # null is the model's own setting
  n: null
  rest: true        # keep none where there is no speech; with a camera, all steps are scored

# --- Devices ---

microphone: null    # a name from `lipwise doctor`, or part of one; null is the system's default
channel: null       # which channel of a microphone or a file to hear, counted from 1, or a list; null mixes all
camera: null        # an index, a device's path or a stream's URL; null is camera 0, if one is needed

capture:
  width: 640        # asked of a local camera, which gives the closest that it has
  height: 480
  fps: 30
  camera_delay: 0   # seconds by which pictures arrive later than their sound; finals wait that long too

# --- The service ---

name: null          # the `source` of live events, such as kitchen; null is the microphone's name
publish: tcp://127.0.0.1:5556  # where events go: tcp://HOST:PORT or ipc://PATH
control: null       # where `lipwise ctl` connects; null is a socket that only this user can open
key: null           # this end's .key_secret file from `lipwise keygen`; needed off loopback
trust: null         # the other end's .key file or, for a server, a folder of them
metrics: null       # HOST:PORT on loopback for /metrics and /health, such as 127.0.0.1:9556
heartbeat: 2        # seconds between status events
record: null        # a folder to save the sound and the pictures in; null saves nothing
record_megabytes: 2000  # past this, the oldest recordings in that folder are deleted

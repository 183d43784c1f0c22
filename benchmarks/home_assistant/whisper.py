"""Whisper behind Wyoming: faster-whisper in int8, on one core, with no prompt."""

import socket
import sys
from contextlib import suppress

import numpy as np
from faster_whisper import WhisperModel
from wyoming.asr import Transcript
from wyoming.audio import AudioChunk, AudioStop
from wyoming.event import read_event, write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info

model = WhisperModel(sys.argv[1], compute_type="int8", cpu_threads=1)
about = ("Whisper", Attribution("OpenAI", ""), True, None, None)
info = Info(asr=[AsrProgram(*about, models=[AsrModel(*about, languages=["en"])])])
listener = socket.create_server(("127.0.0.1", 0))
print(f"ready; on tcp://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
while True:
    with listener.accept()[0] as channel, channel.makefile("rwb") as stream, suppress(OSError):
        pcm = b""
        while event := read_event(stream):
            if Describe.is_type(event.type):
                write_event(info.event(), stream)
            elif AudioChunk.is_type(event.type):
                pcm += event.payload
            elif AudioStop.is_type(event.type):
                segments, _ = model.transcribe(np.frombuffer(pcm, "<i2") / np.float32(32768), language="en")
                write_event(Transcript(" ".join(segment.text for segment in segments)).event(), stream)

"""Sends a WAV file as Home Assistant would, and prints the transcript: python ask.py URI FILE"""

import asyncio
import sys
import wave

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import wav_to_chunks
from wyoming.client import AsyncClient


async def ask(uri: str, path: str) -> str:
    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(Transcribe(language="en").event())
        with wave.open(path) as file:
            for part in wav_to_chunks(file, 1024, start_event=True, stop_event=True):
                await client.write_event(part.event())
        if answer := await client.read_event():
            return Transcript.from_event(answer).text
    raise ConnectionError("the server closed the connection")


print(asyncio.run(ask(sys.argv[1], sys.argv[2])))

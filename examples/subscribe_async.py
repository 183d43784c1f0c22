"""The same under asyncio: python subscribe_async.py tcp://127.0.0.1:5556"""

import asyncio
import sys

import lipwise


async def main(address: str) -> None:
    async for event in lipwise.subscribe_async(address):
        match event:
            case lipwise.Final(intent="switchLight", slots=slots):
                print(f"{slots.get('room', 'this room')}: light {slots['state']}", flush=True)
            case lipwise.Status(state="stopped"):
                break


asyncio.run(main(sys.argv[1]))

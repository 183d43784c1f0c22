"""A daemon's events as Python objects."""

import logging
import time
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import get_args

import msgspec
import zmq

from lipwise.config import DEFAULT_PUBLISH as DEFAULT
from lipwise.daemon.transport.keys import Keys
from lipwise.daemon.transport.sockets import Socket, connected
from lipwise.errors import LipwiseError
from lipwise.events import Event, Final, Wake

__all__ = ["DEFAULT", "TOPICS", "subscribe", "subscribe_async"]

log = logging.getLogger(__name__)

TOPICS: tuple[str, ...] = tuple(kind.__struct_config__.tag for kind in get_args(Event))
MAX_AGE = 5.0
_decoder = msgspec.json.Decoder(Event)


def subscribe(
    address: str = DEFAULT,
    topics: str | Iterable[str] = (),
    *,
    keys: Keys | None = None,
    timeout: float | None = None,
    max_age: float | None = MAX_AGE,
) -> Generator[Event]:
    """Events of the given topics, or of all, from when iteration starts. It outlasts a daemon's restart.

    Raises TimeoutError after `timeout` seconds with no event. A `Final` or `Wake` that was said over
    `max_age` seconds ago is dropped, with a warning; None keeps them all.
    """
    with _subscribed(address, topics, keys) as socket:
        while socket.poll(_milliseconds(timeout)):
            if event := _decoded(socket.recv_multipart(), max_age):
                yield event
    raise TimeoutError(f"no event from {address} in {timeout:g} s")


async def subscribe_async(
    address: str = DEFAULT,
    topics: str | Iterable[str] = (),
    *,
    keys: Keys | None = None,
    timeout: float | None = None,
    max_age: float | None = MAX_AGE,
) -> AsyncGenerator[Event]:
    """`subscribe` for asyncio."""
    from zmq.asyncio import Socket as AsyncSocket

    with _subscribed(address, topics, keys) as plain, AsyncSocket.from_socket(plain) as socket:
        while await socket.poll(_milliseconds(timeout)):
            if event := _decoded(await socket.recv_multipart(), max_age):
                yield event
    raise TimeoutError(f"no event from {address} in {timeout:g} s")


@contextmanager
def _subscribed(address: str, topics: str | Iterable[str], keys: Keys | None) -> Iterator[Socket]:
    wanted = [topics] if isinstance(topics, str) else list(topics)
    if unknown := [topic for topic in wanted if topic not in TOPICS]:
        raise LipwiseError(f"there is no topic {unknown[0]!r}; there are {', '.join(TOPICS)}")
    # Keep-alives find a peer that vanished without closing, so that the socket connects again.
    with connected(
        zmq.SUB, address, keys, tcp_keepalive=1, tcp_keepalive_idle=30, tcp_keepalive_intvl=5
    ) as socket:
        for topic in wanted or [""]:
            socket.subscribe(topic)
        yield socket


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(1000 * seconds)


def _decoded(frames: list[bytes], max_age: float | None) -> Event | None:
    try:
        event: Event = _decoder.decode(frames[-1])
    except (ValueError, RecursionError) as error:
        log.warning("skipped a message that is no event: %.200s", error)
        return None
    age = time.time() - event.at if isinstance(event, Final | Wake) and event.at else 0.0
    if max_age is not None and age > max_age:
        log.warning("dropped a %s said %.0f s ago by this computer's clock; see max_age", event.topic, age)
        return None
    return event

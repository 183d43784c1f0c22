"""`lipwise send`: one stream's way to a server, and its results' way back."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import zmq

from lipwise.config import Channels
from lipwise.daemon.ingest.messages import (
    LONGEST_BACKLOG,
    LONGEST_NAME,
    PATIENCE,
    Closed,
    End,
    Heard,
    Hello,
    Reply,
    Request,
    Welcome,
    in_blocks,
)
from lipwise.daemon.transport.keys import Keys
from lipwise.daemon.transport.sockets import Socket, connected
from lipwise.errors import LipwiseError
from lipwise.events import Final, Rejected
from lipwise.media.stream import Gap, Item, Picture, Seconds, Sound

FIRST_PATIENCE: Seconds = 20.0
"""The server may still be starting."""
_AHEAD = LONGEST_BACKLOG // 2

_replies = msgspec.msgpack.Decoder(Reply)


class StreamLost(LipwiseError):
    """The server is silent, or has refused or closed the stream. Another try may succeed."""


class Sender:
    def __init__(self, socket: Socket, address: str) -> None:
        self.watches = self.opens_camera = False
        """As of the server's engine. Unless it watches, no mouth is sent."""
        self.is_open = False
        self._socket, self._address = socket, address
        self._heard = 0

    def open(self, source: str, live: bool) -> None:
        name = source.encode(errors="replace").decode()[-LONGEST_NAME:]
        self.request(Hello(1, name, live))
        self.is_open = True  # Even with no answer: a server that is starting will read the hello later.
        welcome = self._reply(PATIENCE if live else FIRST_PATIENCE)
        if not isinstance(welcome, Welcome):
            raise StreamLost(f"{self._address} is not a Lipwise server's --ingest")
        self.watches, self.opens_camera = welcome.watches or welcome.takes_mouths, welcome.watches

    def send(self, items: Iterable[Item], *, cut: bool = False) -> Iterator[Final | Rejected]:
        """Sends the whole stream, no faster than the server takes it, and gives results as they come.

        With `cut`, the items end wherever they were stopped, and not where the speech does.
        """
        for block in in_blocks(_tracked(items) if self.watches else items):
            while block.end - self._heard > _AHEAD or self._socket.poll(0):
                yield from self._results()
            self.request(block)
        self.request(End(cut))
        while self.is_open:
            yield from self._results()

    def request(self, request: Request) -> None:
        # After a refused handshake there is nowhere to send to. The missing answer will tell.
        with suppress(zmq.Again):
            self._socket.send(msgspec.msgpack.encode(request), zmq.DONTWAIT)

    def _results(self) -> list[Final | Rejected]:
        reply = self._reply(PATIENCE)
        if isinstance(reply, Heard):
            self._heard = reply.time
            return reply.results
        self.is_open = False
        return []

    def _reply(self, patience: Seconds) -> Reply:
        if not self._socket.poll(round(1000 * patience)):
            raise StreamLost(
                f"no answer from {self._address}: is `lipwise serve --ingest` there, and do the keys match?"
            )
        try:
            reply: Reply = _replies.decode(self._socket.recv())
        except ValueError, RecursionError:
            raise StreamLost(f"{self._address} is not a Lipwise server's --ingest") from None
        if isinstance(reply, Closed) and reply.problem:
            self.is_open = False
            raise StreamLost(f"{self._address}: {''.join(filter(str.isprintable, reply.problem))}")
        return reply


@contextmanager
def sending(address: str, keys: Keys | None, source: str, *, live: bool) -> Iterator[Sender]:
    """A stream that the server has welcomed."""
    with connected(zmq.DEALER, address, keys) as socket:
        sender = Sender(socket, address)
        try:
            sender.open(source, live)
            yield sender
        finally:
            if sender.is_open:
                socket.linger = 200
                sender.request(End(cut=True))


def file_items(
    file: str, *, sound: bool, pictures: bool, fast: bool, channel: Channels = None
) -> Iterator[Item]:
    from lipwise.daemon.sources.replay import Replay

    replay = Replay(file, [Path(file)], pictures=pictures, fast=fast, channel=channel)
    while items := replay.read():
        yield from (Gap(len(i.samples)) if isinstance(i, Sound) and not sound else i for i in items)


def _tracked(items: Iterable[Item]) -> Iterator[Item]:
    from lipwise.features.tracking import MouthTracker  # OpenCV takes time and memory to load.

    tracker = MouthTracker()
    return (tracker.track(item) if isinstance(item, Picture) else item for item in items)

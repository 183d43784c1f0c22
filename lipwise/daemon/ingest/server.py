"""`lipwise serve --ingest`: many remote streams, which take turns on a pool of threads.

A turn recognises all that a stream has sent since its last one. So the busier the server, the larger
the batches, and the less each second of sound costs.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import msgspec
import zmq

from lipwise.core.stream import Stream
from lipwise.daemon.ingest.inbox import Inbox
from lipwise.daemon.ingest.messages import (
    LARGEST_MESSAGE,
    LONGEST_BLOCK,
    PATIENCE,
    Block,
    Closed,
    End,
    Heard,
    Hello,
    Reply,
    Request,
    Welcome,
)
from lipwise.daemon.service import Service
from lipwise.daemon.session import Session
from lipwise.daemon.sources.timeline import REMOTE_MEMORY, ArrivalClock
from lipwise.daemon.transport.keys import Keys
from lipwise.daemon.transport.sockets import Socket, address_of, bound
from lipwise.errors import LipwiseError
from lipwise.events import Final, Rejected, Status
from lipwise.media.stream import SAMPLE_RATE, Samples, Seconds

log = logging.getLogger(__name__)

OPENING_PATIENCE: Seconds = 30.0
"""A sender opens its devices only once it is welcome."""
WORKERS = 2
"""Nearly half of a turn holds the interpreter's lock, so more would only wait for it."""
_MOST_TURNS = 3 * WORKERS
"""Enough to keep the workers busy for a tick. A batch is cut as late as it can be."""
_TICK: Seconds = 0.001
_RECEIVING: Seconds = 0.005
"""The longest spent on the socket in a tick."""
_MOST_FROM_ONE = 4
"""ZeroMQ takes from each sender in turn, so by this many from a flood the others have been read too."""
_HEAD_START: Seconds = 1.0

_requests = msgspec.msgpack.Decoder(Request)


@contextmanager
def serving(service: Service, address: str, keys: Keys | None, most_streams: int) -> Iterator[str]:
    """Listens at once, and gives the address. Streams are taken while the service runs."""
    options = {"maxmsgsize": LARGEST_MESSAGE, "rcvhwm": 32, "sndhwm": 100, "backlog": 1024, "linger": 200}
    with bound(zmq.ROUTER, address, keys, **options) as socket:
        service.tasks.append(_Server(service, socket, most_streams).run)
        yield address_of(socket)


@dataclass
class _Client:
    peer: bytes
    hello: Hello
    session: Session
    clock: ArrivalClock
    opened_at: float
    active_at: float
    """When it last sent sound or had a turn."""
    told: Samples = 0
    told_at: float = 0.0
    end: End | None = None
    inbox: Inbox = field(default_factory=Inbox)
    results: deque[Final | Rejected] = field(default_factory=deque)

    @property
    def is_due(self) -> bool:
        backlog = self.inbox.backlog
        return self.end is not None or (backlog > 0 and not self.session.stream.would_hold(backlog))

    def is_hasty(self, now: float) -> bool:
        """It sends faster than real time."""
        return self.inbox.heard / SAMPLE_RATE > 1.01 * (now - self.opened_at) + _HEAD_START


class _Server:
    def __init__(self, service: Service, socket: Socket, most_streams: int) -> None:
        self._service, self._socket, self._most_streams = service, socket, most_streams
        self._clients: dict[bytes, _Client] = {}
        self._waiting: dict[bytes, _Client] = {}
        """For a turn, in the order in which they fell due."""
        self._hasty: dict[bytes, _Client] = {}
        """The same for those that are faster than real time."""
        self._turns: dict[bytes, Future[None]] = {}
        self._next_sweep = 0.0

    def run(self) -> None:
        with ThreadPoolExecutor(WORKERS, "recognise") as self._workers:
            while not self._service.stopping:
                if not self._turns:
                    self._socket.poll(100)
                self._receive()
                for peer in [peer for peer, turn in self._turns.items() if turn.done()]:
                    self._end_turn(self._clients[peer])
                while self._waiting and len(self._turns) < _MOST_TURNS:
                    self._start_turn(self._waiting)
                while self._hasty and len(self._turns) < WORKERS:
                    self._start_turn(self._hasty)
                if (now := time.monotonic()) >= self._next_sweep:
                    self._sweep(now)
                time.sleep(_TICK)
            for client in list(self._clients.values()):
                self._close(client, "the server has stopped", quietly=True)

    def _queue(self, client: _Client, now: float) -> None:
        if not self._is_served(client) and client.is_due:
            (self._hasty if client.is_hasty(now) else self._waiting)[client.peer] = client

    def _is_served(self, client: _Client) -> bool:
        return client.peer in self._waiting or client.peer in self._turns or client.peer in self._hasty

    def _start_turn(self, queue: dict[bytes, _Client]) -> None:
        client = queue.pop(next(iter(queue)))
        with self._isolated(client):
            step = partial(Stream.push, items=client.inbox.take())
            self._turns[client.peer] = self._workers.submit(client.session.apply, step)

    def _end_turn(self, client: _Client) -> None:
        client.active_at = now = time.monotonic()
        with self._isolated(client):
            self._turns.pop(client.peer).result()
            self._tell(client, now)
            if client.end and not client.inbox.backlog:
                self._close(client)
            else:
                self._queue(client, now)

    def _sweep(self, now: float) -> None:
        """Closes silent streams, and keeps hasty ones going however busy the server is."""
        self._next_sweep = now + 0.25
        if self._hasty:
            self._start_turn(self._hasty)
        for client in list(self._clients.values()):
            patience = PATIENCE if client.inbox.received else OPENING_PATIENCE
            if self._is_served(client):
                self._tell(client, now)
            elif now - client.active_at > patience:
                self._close(client, f"no sound came for {patience:g} s")

    def _receive(self) -> None:
        deadline, peer = time.monotonic() + _RECEIVING, b""
        counts: Counter[bytes] = Counter()
        while (now := time.monotonic()) < deadline and counts[peer] < _MOST_FROM_ONE:
            try:
                peer, *frames = self._socket.recv_multipart(zmq.DONTWAIT)
            except zmq.Again:
                return
            counts[peer] += 1
            client = self._clients.get(peer)
            try:
                request = _decoded(frames)
                if client:
                    self._take(client, request, now)
                else:
                    self._open(peer, request, now)
            except LipwiseError as error:
                if client:
                    self._close(client, str(error))
                else:
                    self._reply(peer, Closed(str(error)))

    def _open(self, peer: bytes, hello: Request, now: float) -> None:
        if not isinstance(hello, Hello):
            raise LipwiseError("no stream is open on this connection")
        if len(self._clients) >= self._most_streams:
            raise LipwiseError(f"the server is full: it takes {self._most_streams} streams (--max-streams)")
        if hello.live and any(
            c.hello.live and c.hello.source == hello.source for c in self._clients.values()
        ):
            raise LipwiseError(f"another device is named {hello.source!r}; give this one its own --name")
        engine, clock = self._service.engine, ArrivalClock(REMOTE_MEMORY)
        session = self._service.open(hello.source, clock.now, live=hello.live, dated=hello.live)
        client = self._clients[peer] = _Client(peer, hello, session, clock, now, now, told_at=now)
        session.on_result = client.results.append
        self._announce(client, "connected")
        self._reply(peer, Welcome(engine.opens_camera if hello.live else engine.watches, engine.watches))

    def _take(self, client: _Client, request: Request, now: float) -> None:
        match request:
            case End(cut=True) if not client.inbox.backlog:
                self._close(client)  # At once, so that its name is free for the device's next try.
                return
            case End():
                client.end = client.end or request
            case Block() if not client.end:
                if request.end > client.inbox.received:
                    client.active_at = now
                client.inbox.add(request)
                client.clock.note(now, request.end / SAMPLE_RATE)
            case _:
                raise LipwiseError("a stream is one hello, then blocks, then one end")
        self._queue(client, now)

    def _tell(self, client: _Client, now: float) -> None:
        """The sender gets its results, and word of progress often enough to keep sending."""
        heard, results = client.inbox.heard, [client.results.popleft() for _ in range(len(client.results))]
        if results or heard - client.told >= LONGEST_BLOCK or now - client.told_at >= 1:
            client.told, client.told_at = heard, now
            self._reply(client.peer, Heard(heard, results))

    def _close(self, client: _Client, problem: str | None = None, quietly: bool = False) -> None:
        if self._clients.pop(client.peer, None) is None:
            return
        self._waiting.pop(client.peer, None)
        self._hasty.pop(client.peer, None)
        with self._isolated(client):
            try:
                if turn := self._turns.pop(client.peer, None):
                    turn.result()
            finally:
                self._service.close(client.session, cut=bool(problem or not client.end or client.end.cut))
            self._tell(client, time.monotonic())
        if problem and not quietly:
            self._service.report(problem, client.hello.source)
        self._announce(client, "disconnected")
        self._reply(client.peer, Closed(problem))

    def _announce(self, client: _Client, state: str) -> None:
        heard, grammar = client.inbox.heard / SAMPLE_RATE, self._service.engine.grammar.name
        self._service.publish(Status(source=client.hello.source, state=state, time=heard, grammar=grammar))

    @contextmanager
    def _isolated(self, client: _Client) -> Iterator[None]:
        """Whatever goes wrong in one stream ends that stream alone."""
        try:
            yield
        except LipwiseError as error:
            self._close(client, str(error))
        except Exception:
            log.exception("recognition failed on %r", client.hello.source)
            self._close(client, "recognition failed; the server's log has the details")

    def _reply(self, peer: bytes, reply: Reply) -> None:
        """Never blocks: ZeroMQ drops what a sender has no room for."""
        self._socket.send_multipart([peer, msgspec.msgpack.encode(reply)])


def _decoded(frames: list[bytes]) -> Request:
    if len(frames) != 1:
        raise LipwiseError("a message must be one frame")
    try:
        request: Request = _requests.decode(frames[0])
    except (ValueError, RecursionError) as error:
        raise LipwiseError(f"not a message of this protocol: {error!s:.200}") from None
    return request

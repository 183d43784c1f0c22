"""The control socket: one JSON request, one JSON reply."""

import logging
import os
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import zmq

from lipwise.daemon.transport.keys import Keys
from lipwise.daemon.transport.sockets import AddressInUse, Socket, address_of, bound, connected
from lipwise.errors import LipwiseError
from lipwise.events import Status

if TYPE_CHECKING:
    from lipwise.daemon.pause_memory import PauseMemory
    from lipwise.daemon.service import Service

log = logging.getLogger(__name__)

LARGEST_REQUEST = 8 << 20
_OPTIONS: dict[str, Any] = {"maxmsgsize": LARGEST_REQUEST, "rcvhwm": 4}


class _Command(msgspec.Struct, tag_field="command", forbid_unknown_fields=True, omit_defaults=True):
    pass


class AskStatus(_Command, tag="status"):
    pass


class Pause(_Command, tag="pause"):
    except_priority: bool = False


class Resume(_Command, tag="resume"):
    pass


class SetGrammar(_Command, tag="grammar"):
    """The grammar's `text`, or its `path` on the daemon's machine, which may be a built-in one's name.

    Given both, the file is read if it can be, since only a file can refer to lists of names beside it.
    """

    text: str | None = None
    path: str | None = None
    name: str | None = None
    """What events call a grammar that is given as text."""


Request = AskStatus | Pause | Resume | SetGrammar


class Reply(msgspec.Struct, omit_defaults=True):
    ok: bool
    error: str | None = None
    status: Status | None = None


def _private_file() -> Path:
    """In a folder that only this user can enter. No other user, and no web page, can reach it."""
    user = os.getuid() if hasattr(os, "getuid") else None
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir())
    folder = (
        runtime if os.access(runtime, os.W_OK) else Path(tempfile.gettempdir())
    ) / f"lipwise-{user or 0}"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError as error:
        raise LipwiseError(f"{folder}: {error.strerror}") from None
    if user is not None and (
        found.st_uid != user or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077
    ):
        raise LipwiseError(f"{folder} is open to other users; delete it")
    return folder / "control"


def _default_address() -> tuple[str, Keys | None]:
    """An ipc socket. Where ZeroMQ has none, as on Windows, the file holds a loopback port and its key."""
    file = _private_file()
    if zmq.has("ipc"):
        return f"ipc://{file}", None
    try:
        address, public, secret = file.read_bytes().split()
    except OSError, ValueError:
        raise LipwiseError("no daemon has been started by this user") from None
    return address.decode(), Keys(public, secret, frozenset([public]))


@contextmanager
def _bound_by_default() -> Iterator[Socket]:
    if zmq.has("ipc"):
        with bound(zmq.ROUTER, _default_address()[0], **_OPTIONS) as socket:
            yield socket
        return
    try:
        ask(AskStatus(), timeout=1.0)
    except LipwiseError:
        public, secret = zmq.curve_keypair()
    else:
        raise AddressInUse
    with bound(
        zmq.ROUTER, "tcp://127.0.0.1:*", Keys(public, secret, frozenset([public])), **_OPTIONS
    ) as socket:
        (file := _private_file()).write_bytes(b" ".join([address_of(socket).encode(), public, secret]))
        try:
            yield socket
        finally:
            file.unlink(missing_ok=True)


@contextmanager
def serving(service: Service, address: str | None, keys: Keys | None) -> Iterator[str | None]:
    """Answers in a thread of its own, so that compiling a grammar holds up no result. Gives the address."""
    from lipwise.daemon.pause_memory import PauseMemory  # `ctl` has no use for what that imports.

    with ExitStack() as stack:
        try:
            opening = bound(zmq.ROUTER, address, keys, **_OPTIONS) if address else _bound_by_default()
            socket = stack.enter_context(opening)
        except LipwiseError as error:
            if address:
                raise
            why = "another daemon has the default one" if isinstance(error, AddressInUse) else error
            log.warning("no control socket (%s); give this daemon one with --control", why)
            yield None
            return
        if (file := Path(address_of(socket).removeprefix("ipc://"))).is_socket():
            file.chmod(0o600)
        done, listening = threading.Event(), address_of(socket)
        memory = PauseMemory(service, listening if address else "default")
        thread = threading.Thread(None, _serve, "control", (socket, service, memory, done), daemon=True)
        thread.start()
        try:
            yield listening
        finally:
            done.set()
            thread.join(0.4)


def _serve(socket: Socket, service: Service, memory: PauseMemory, done: threading.Event) -> None:
    while not done.is_set():
        if socket.poll(300):
            frames = socket.recv_multipart()
            # REQ sockets and proxies wrap a request in an envelope that ends with an empty frame.
            envelope = frames.index(b"") + 1 if b"" in frames else 1
            reply = answer(service, memory, b"".join(frames[envelope:]))
            if not done.is_set():
                socket.send_multipart([*frames[:envelope], msgspec.json.encode(reply)])


def answer(service: Service, memory: PauseMemory, message: bytes) -> Reply:
    try:
        request = msgspec.json.decode(message, type=Request)
    except (ValueError, RecursionError) as error:
        return Reply(False, f"malformed request: {error!s:.200}; the commands are {_COMMANDS}")
    try:
        _obey(service, memory, request)
    except LipwiseError as error:
        return Reply(False, str(error))
    except Exception as error:  # No request may end the service.
        log.debug("a control request failed", exc_info=True)
        return Reply(False, f"the request failed: {error!r:.200}")
    return Reply(True, status=service.status())


_COMMANDS = "status, pause, resume and grammar"


def _obey(service: Service, memory: PauseMemory, request: Request) -> None:
    match request:
        case AskStatus():
            pass
        case _ if service.state in ("starting", "stopped"):
            raise LipwiseError(f"the daemon is {service.state}")
        case Pause(except_priority):
            memory.enter("priority" if except_priority else "paused")
        case Resume():
            memory.enter("ready")
        case SetGrammar(text, str(path)) if text is None or os.access(path, os.R_OK):
            if Path(path).is_fifo() or Path(path).is_char_device():
                raise LipwiseError(f"{path} is not a file")  # Reading a pipe might never end.
            service.switch(service.engine.read_grammar(path))
        case SetGrammar(str(text), path, name):
            engine = service.engine.parse_grammar(text)
            engine.grammar.name = name or path or ""
            service.switch(engine)
        case _:
            raise LipwiseError("give the grammar's text or its path")


def ask(
    request: Request, address: str | None = None, keys: Keys | None = None, timeout: float = 5.0
) -> Status:
    """The daemon's status once it has obeyed. Raises LipwiseError if it refuses or does not answer."""
    hint = (
        "is it running, and does it trust this key?" if keys and address else "is it running, as this user?"
    )
    address, keys = (address, keys) if address else _default_address()
    # `immediate` queues nothing until there is a daemon, so a request that timed out is not obeyed later.
    with connected(zmq.REQ, address, keys, immediate=1) as socket:
        if socket.poll(round(1000 * min(timeout, 2.0)), zmq.POLLOUT):
            socket.send(msgspec.json.encode(request))
            if socket.poll(round(1000 * timeout)):
                return _status_in(socket.recv(), address)
    raise LipwiseError(f"no answer from a daemon at {address}; {hint}")


def _status_in(message: bytes, address: str) -> Status:
    try:
        reply = msgspec.json.decode(message, type=Reply)
    except ValueError:
        raise LipwiseError(f"what answers at {address} is not a Lipwise daemon") from None
    if not reply.status:
        raise LipwiseError(reply.error)
    return reply.status

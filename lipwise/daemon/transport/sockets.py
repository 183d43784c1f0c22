"""Every ZeroMQ socket is opened here, under one rule: loopback or ipc, or else CURVE keys.

Keys, where given, apply to all TCP addresses. An ipc address is guarded by its file's permissions.
"""

import ipaddress
import re
import socket as os_socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import zmq

from lipwise.daemon.transport.keys import Keys
from lipwise.errors import LipwiseError

Socket = zmq.Socket[bytes]

LARGEST_MESSAGE = 1 << 20
"""A peer that sends a larger frame is disconnected, unless the option `maxmsgsize` says otherwise."""
_DOMAIN = "lipwise"
_TCP = re.compile(r"tcp://(\[[0-9A-Fa-f:.]+\]|[\w.*-]+):([0-9]{1,5}|\*)")


class AddressInUse(LipwiseError):
    pass


@dataclass(frozen=True)
class _Endpoint:
    address: str
    host: str = ""
    file: Path | None = None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@contextmanager
def bound(kind: int, address: str, keys: Keys | None = None, **options: int | bytes) -> Iterator[Socket]:
    """A listening socket. With keys, only clients that hold a trusted key get in.

    `options` are ZeroMQ's, in lower case, such as `sndhwm=100`. A port of `*` picks a free one.
    """
    endpoint = _checked(address, keys)
    with _opened(kind, endpoint, options) as socket, ExitStack() as stack:
        # With a domain set, libzmq refuses its oldest protocol, which a web page's POST can pass for.
        socket.zap_domain = _DOMAIN.encode()
        if keys and endpoint.host:
            from zmq.auth.thread import ThreadAuthenticator

            authenticator = ThreadAuthenticator(socket.context)
            authenticator.start()
            stack.callback(authenticator.stop)
            authenticator.configure_curve_callback(_DOMAIN, _Doorkeeper(keys))
            socket.curve_publickey, socket.curve_secretkey = keys.public, keys.secret
            socket.curve_server = True
        if endpoint.file:
            _check_vacant(endpoint.file)
        try:
            socket.bind(endpoint.address)
        except zmq.ZMQError as error:
            kind_of_error = AddressInUse if error.errno == zmq.EADDRINUSE else LipwiseError
            raise kind_of_error(f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}") from None
        if endpoint.file:
            stack.callback(endpoint.file.unlink, missing_ok=True)
        yield socket


@contextmanager
def connected(kind: int, address: str, keys: Keys | None = None, **options: int | bytes) -> Iterator[Socket]:
    """A socket that keeps connecting until its server is there. The one trusted key is the server's."""
    endpoint = _checked(address, keys)
    with _opened(kind, endpoint, options) as socket:
        if keys and endpoint.host:
            if len(keys.trusted) != 1:
                raise LipwiseError("--trust must name one key here: the .key file of the server")
            socket.curve_publickey, socket.curve_secretkey = keys.public, keys.secret
            (socket.curve_serverkey,) = keys.trusted
        try:
            socket.connect(endpoint.address)
        except zmq.ZMQError as error:
            raise LipwiseError(f"cannot connect to {address}: {zmq.strerror(error.errno or 0)}") from None
        yield socket


def address_of(socket: Socket) -> str:
    """Where a socket listens, with the port that was picked for `*`."""
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def _checked(address: str, keys: Keys | None) -> _Endpoint:
    if path := address.startswith("ipc://") and address.removeprefix("ipc://"):
        if not zmq.has("ipc"):
            raise LipwiseError(f"{address}: ZeroMQ has no ipc:// on this system; use tcp://127.0.0.1:PORT")
        return _Endpoint(address, file=None if path.startswith("@") else Path(path))
    match = _TCP.fullmatch(address)
    if not match or (match[2] != "*" and int(match[2]) > 65535):
        raise LipwiseError(f"{address!r} is no address; write it like tcp://127.0.0.1:5556 or ipc:///a/path")
    host = "127.0.0.1" if match[1].lower() == "localhost" else match[1]
    if not (keys or is_loopback(host)):
        raise LipwiseError(
            f"{address} is not loopback, so it needs CURVE keys: "
            f"make them with `lipwise keygen`, then give --key and --trust"
        )
    return _Endpoint(f"tcp://{host}:{match[2]}", host=host)


@contextmanager
def _opened(kind: int, endpoint: _Endpoint, options: dict[str, int | bytes]) -> Iterator[Socket]:
    # A context of its own gives the socket its own authenticator, and lets closing wait out `linger`.
    defaults = {"linger": 0, "maxmsgsize": LARGEST_MESSAGE, "ipv6": endpoint.host.startswith("[")}
    with zmq.Context() as context, context.socket(kind) as socket:
        for name, value in (defaults | options).items():
            setattr(socket, name, value)
        yield socket


def _check_vacant(file: Path) -> None:
    """libzmq deletes whatever is at the path, be it a document or another daemon's socket."""
    if file.is_socket():
        with os_socket.socket(os_socket.AF_UNIX) as probe:
            if probe.connect_ex(str(file)) == 0:
                raise AddressInUse(f"cannot listen on ipc://{file}: Address already in use")
    elif file.exists():
        raise LipwiseError(f"cannot listen on ipc://{file}: a file that is no socket is there")


@dataclass(frozen=True)
class _Doorkeeper:
    keys: Keys

    def callback(self, domain: str, key: bytes) -> bool:
        return key in self.keys.trusted

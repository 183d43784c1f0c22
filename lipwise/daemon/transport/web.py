"""A small web server on loopback that web pages of other sites can neither read nor drive."""

import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from lipwise.daemon.transport.sockets import is_loopback
from lipwise.errors import LipwiseError

LARGEST_BODY = 4096
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Response:
    body: str | bytes = ""
    status: HTTPStatus = HTTPStatus.OK
    kind: str = "text/plain; charset=utf-8"
    headers: dict[str, str] = field(default_factory=dict)


NOT_FOUND = Response("not found\n", HTTPStatus.NOT_FOUND)
FORBIDDEN = Response("forbidden\n", HTTPStatus.FORBIDDEN)

Site = Callable[[str, bytes | None], Response]
"""Takes the path, and the body of a POST or None for a GET."""


@contextmanager
def serving(site: Site, address: str) -> Iterator[str]:
    """`address` is HOST:PORT or PORT, where 0 picks a free port. Gives the site's URL."""
    host, _, port = address.removeprefix("http://").rpartition(":")
    host = host or "127.0.0.1"
    if not (port.isdecimal() and int(port) <= 65535):
        raise LipwiseError(f"{address!r} is no address; write it like 127.0.0.1:9556")
    if not is_loopback(host):
        raise LipwiseError(f"{address} is not loopback, and HTTP has no keys; put a proxy in front instead")
    try:
        server = _WebServer(host.strip("[]"), int(port), site)
    except OSError as error:
        raise LipwiseError(f"cannot listen on {address}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, name="web", daemon=True).start()
        try:
            yield f"http://{host}:{server.server_address[1]}"
        finally:
            with suppress(OSError):
                server.socket.shutdown(socket.SHUT_RDWR)  # Wakes the server, where the system allows it.
            server.shutdown()


class _WebServer(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 32

    def __init__(self, host: str, port: int, site: Site) -> None:
        self.site = site
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _WebServer
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        self._send(self._response(None))

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if length.isdecimal() and len(length) < 10 and int(length) <= LARGEST_BODY:
            self._send(self._response(self.rfile.read(int(length))))
        else:
            self._send(Response("too large\n", HTTPStatus.REQUEST_ENTITY_TOO_LARGE))

    def _response(self, body: bytes | None) -> Response:
        """Another site's name in Host means DNS rebinding; in Origin, that its page sent the request."""
        host = self.headers.get("Host", "")
        local = is_loopback(re.sub(r":\d+$", "", host))
        if not local or self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return FORBIDDEN
        return self.server.site(self.path.partition("?")[0], body)

    def _send(self, response: Response) -> None:
        body = response.body.encode() if isinstance(response.body, str) else response.body
        self.send_response(response.status)
        for name, value in (_HEADERS | {"Content-Type": response.kind} | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Paths may hold a token, so requests are not logged."""

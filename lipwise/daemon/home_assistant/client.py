"""Home Assistant's WebSocket API: reads the house, and waits for it to change."""

import json
import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from lipwise.daemon.home_assistant.house import ATTRIBUTES, CONTROLLED, House, Json, entities_of
from lipwise.errors import LipwiseError
from lipwise.media.stream import Seconds

TOKEN_VARIABLE = "LIPWISE_HA_TOKEN"
LARGEST_MESSAGE = 64 << 20
PATIENCE: Seconds = 10.0
_LOOK_EVERY: Seconds = 3.0
"""For what changes with no event: the triggers, and the exposure of entities that are in no registry."""
_REGISTRIES = ("device", "area", "floor")
_UNHEARD = logging.Logger(__name__, logging.CRITICAL + 1)
"""The library's debug log holds every message, and so the token."""


class Unreachable(LipwiseError):
    """It may pass."""


class Refused(LipwiseError):
    """Asking again would not help, and Home Assistant may ban an address for it."""


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)

    @classmethod
    def at(cls, url: str) -> Server:
        """An error does not repeat the URL, which may hold a secret."""
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https", "ws", "wss") or not parts.hostname or parts.port == 0:
                raise ValueError
            parts.hostname.encode("idna")
        except ValueError:
            raise LipwiseError("write Home Assistant's URL like http://homeassistant.local:8123") from None
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise LipwiseError(f"give Home Assistant's URL alone; the token goes in ${TOKEN_VARIABLE}")
        if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
            raise LipwiseError(
                f"put a long-lived access token in ${TOKEN_VARIABLE}; an administrator can make one in "
                "Home Assistant, under their profile's Security tab"
            )
        return cls(url.rstrip("/").removesuffix("/api/websocket"), token)

    @contextmanager
    def visit(self) -> Iterator[Visit]:
        parts = urlsplit(self.url)
        scheme, port = ("wss", 443) if parts.scheme in ("https", "wss") else ("ws", 80)
        try:
            # Given a socket, the library takes the token through no proxy and after no redirect.
            with (
                socket.create_connection((parts.hostname, parts.port or port), PATIENCE) as channel,
                connect(
                    f"{scheme}://{parts.netloc}{parts.path}/api/websocket",
                    sock=channel,
                    open_timeout=PATIENCE,
                    close_timeout=1,
                    max_size=LARGEST_MESSAGE,
                    logger=_UNHEARD,
                ) as connection,
            ):
                yield Visit(connection, self)
        except (OSError, WebSocketException) as error:
            reason = str(getattr(error, "strerror", None) or error).replace(self.token, "...")
            raise Unreachable(f"cannot reach Home Assistant at {self.url}: {reason:.200}") from None
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            raise Unreachable(f"what answers at {self.url} does not speak as Home Assistant does") from None


class Visit:
    """One reading of the house, and then a wait until that reading is out of date."""

    def __init__(self, connection: ClientConnection, server: Server) -> None:
        self._connection, self._server = connection, server
        self._asked, self._outdated = 0, False
        self._attributes: dict[str, Json] | None = None
        if self._receive(PATIENCE)["type"] != "auth_required":
            raise ValueError
        connection.send(json.dumps({"type": "auth", "access_token": server.token}))
        if self._receive(PATIENCE)["type"] != "auth_ok":
            raise Refused(
                f"Home Assistant at {server.url} refused the token in ${TOKEN_VARIABLE}; "
                "make a new long-lived access token, and start Lipwise with that"
            )
        for registry in ("entity", *_REGISTRIES):
            self._ask("subscribe_events", event_type=f"{registry}_registry_updated")
        self._outline = self._look()

    @property
    def has_started(self) -> bool:
        """While Home Assistant starts or stops, it has only some of its entities."""
        return self._outline[0]

    def house(self) -> House:
        _, exposed, triggers = self._outline
        if not exposed:  # To `subscribe_entities`, an empty list means all.
            return House((), triggers)
        unexposed = {
            entry["entity_id"]
            for entry in self._ask("config/entity_registry/list")
            if entry["entity_id"].partition(".")[0] in CONTROLLED and not entry.get("entity_category")
        }.difference(exposed)
        self._ask("subscribe_entities", entity_ids=[*exposed, *unexposed])
        entries = self._ask("config/entity_registry/get_entries", entity_ids=[*exposed, *unexposed])
        registries = [self._ask(f"config/{registry}_registry/list") for registry in _REGISTRIES]
        while self._attributes is None:
            self._note(self._receive(PATIENCE))
        offered, others = (
            entities_of({i: self._attributes[i] for i in self._attributes.keys() & ids}, entries, *registries)
            for ids in (exposed, unexposed)
        )
        return House(offered, triggers, others)

    def wait_for_change(self) -> None:
        while not self._outdated:
            until = time.monotonic() + _LOOK_EVERY
            with suppress(TimeoutError):
                while not self._outdated and (left := until - time.monotonic()) > 0:
                    self._note(self._receive(left))
            if self._look() != self._outline:
                return

    def _look(self) -> tuple[bool, list[str], tuple[str, ...]]:
        exposure = self._ask("homeassistant/expose_entity/list")["exposed_entities"]
        return (
            self._ask("get_config")["state"] == "RUNNING",
            sorted(entity_id for entity_id, to in exposure.items() if to.get("conversation")),
            tuple(sorted(set(self._ask("conversation/sentences/list")["trigger_sentences"]))),
        )

    def _receive(self, patience: Seconds) -> Any:
        return json.loads(self._connection.recv(patience))

    def _ask(self, command: str, **fields: object) -> Any:
        self._asked += 1
        self._connection.send(json.dumps({"id": self._asked, "type": command, **fields}))
        while (message := self._receive(PATIENCE))["type"] != "result":
            self._note(message)
        if message["success"]:
            return message["result"]
        if message["error"]["code"] == "unauthorized":
            raise Refused(
                f"the token in ${TOKEN_VARIABLE} must be an administrator's: Home Assistant shows "
                "no one else what is exposed to Assist"
            )
        raise Unreachable(f"Home Assistant at {self._server.url} does not answer `{command}`; is Assist on?")

    def _note(self, message: Json) -> None:
        """States come as (a)dded, (c)hanged and (r)emoved, and each has its (a)ttributes."""
        event = message["event"]
        if "event_type" in event or "r" in event:
            self._outdated = True
        elif "c" in event:
            for change in event["c"].values():
                if any(ATTRIBUTES.intersection(change.get(way, {}).get("a", ())) for way in "+-"):
                    self._outdated = True
        elif self._attributes is None:
            self._attributes = {entity_id: state.get("a", {}) for entity_id, state in event["a"].items()}
        else:
            self._outdated = True

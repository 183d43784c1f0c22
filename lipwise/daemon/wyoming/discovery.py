"""Announces the Wyoming service on the local network, so that Home Assistant offers to add it."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address

import ifaddr

log = logging.getLogger(__name__)

_KIND = "_wyoming._tcp.local."


def addresses_of(listener: socket.socket) -> list[str]:
    """Those at which another computer can reach it."""
    if listener.family not in (socket.AF_INET, socket.AF_INET6):
        return []
    found = [bound := ip_address(listener.getsockname()[0])]
    if bound.is_unspecified:
        ips = [ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips]
        found = [ip_address(ip if isinstance(ip, str) else ip[0]) for ip in ips]
    return [str(ip) for ip in found if ip.version == bound.version and not ip.is_loopback]


@contextmanager
def announcing(listener: socket.socket) -> Iterator[None]:
    """On loopback nothing is sent. A network that cannot carry the announcement stops nothing."""
    with ExitStack() as stack:
        if addresses := addresses_of(listener):
            import zeroconf  # It takes memory that a service on loopback can do without.

            host, port = socket.gethostname().partition(".")[0][:40], listener.getsockname()[1]
            name = f"lipwise-{host}-{port}"
            info = zeroconf.ServiceInfo(
                _KIND, f"{name}.{_KIND}", port, parsed_addresses=addresses, server=f"{name}.local."
            )
            try:
                announcer = stack.enter_context(zeroconf.Zeroconf(interfaces=addresses))
                announcer.register_service(info, allow_name_change=True)
            except (OSError, RuntimeError, zeroconf.Error) as error:
                log.warning("cannot announce the service (%r); add it to Home Assistant by hand", error)
        yield

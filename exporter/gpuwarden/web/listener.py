"""Turns `--web.listen-address` into a listening socket."""

import errno
import os
import re
import socket
from contextlib import suppress

from gpuwarden.errors import ConfigError

_ADDRESS = r"(?:\[([\w:.%-]+)\]|([\w.-]*)):(\d{1,5})"
# Python's own constants for these come from its build host, and conda's build has one too low and lacks the other.
_BACKLOG, _TCP_NOTSENT_LOWAT = 4096, 25


def listen(address: str) -> socket.socket:
    match = re.fullmatch(_ADDRESS, address.strip(), re.ASCII)
    if not match or int(match[3]) > 65535:
        raise ConfigError(
            f"cannot listen on {address!r}: expected an address such as 127.0.0.1:10400, [::1]:10400 or :10400"
        )
    host = match[1] or match[2] or ("::" if socket.has_dualstack_ipv6() else "0.0.0.0")
    try:
        # Bytes spare the IDNA codec's import. A name with both kinds of address gets IPv4, as in other exporters.
        family, *_, where = min(socket.getaddrinfo(host.encode(), int(match[3]), type=socket.SOCK_STREAM))
        listener = socket.create_server(where, family=family, backlog=_BACKLOG, dualstack_ipv6=where[0] == "::")
    except socket.gaierror as error:
        raise ConfigError(f"cannot listen on {address}: {error.strerror}") from None
    except OSError as error:
        cause = os.strerror(error.errno or errno.EINVAL)  # create_server's own text repeats the address
        raise ConfigError(f"cannot listen on {address}: {cause}") from None
    except ValueError:
        raise ConfigError(f"cannot listen on {address}: this host has no IPv6") from None
    # Connections inherit both. The second keeps clients that never read from pinning a whole page each in the kernel.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):  # a sandbox's kernel may lack it
        listener.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, 128 * 1024)
    return listener


def authority(listener: socket.socket) -> str:
    """The host and port, as a URL spells them."""
    host, port, *_ = listener.getsockname()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

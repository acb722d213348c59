"""Names that only one process on this machine may hold, such as a node's, or a topic's source.

ROS 2 lets any number of nodes share a name. Its graph is no judge either: it fills slowly, and
keeps a killed node for many seconds. Launch files use this, so it needs nothing but PyYAML.
"""

import errno
import hashlib
import os
import socket
import sys
from collections.abc import Iterable

from capture_ros.errors import InputError
from capture_ros.files.params_file import full_name


class NamespaceTakenError(InputError):
    """Another process on this machine holds that name, in the same ROS domain."""


class Claims:
    """Holds names in a ROS `domain` until `release`, or until the process ends in any way.

    Each is the address of an abstract socket, on which nothing listens. That needs no writable
    file, and holds between users, and between containers that share a network. Only Linux has them.
    """

    def __init__(self, domain: int) -> None:
        self._domain = domain
        self._held: list[socket.socket] = []

    def take(self, role: str, name: str) -> None:
        """Become the only `role` of this `name`, or raise NamespaceTakenError."""
        if sys.platform != "linux":
            return
        digest = hashlib.sha256(f"{self._domain} {role} {name}".encode()).hexdigest()
        holder = socket.socket(socket.AF_UNIX)
        self._held.append(holder)
        try:
            holder.bind(f"\0capture_ros/{digest}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise NamespaceTakenError(
                f"another {role} {name} is running; stop it, or choose another namespace"
            ) from None

    def release(self) -> None:
        """Give up every name that is held."""
        while self._held:
            self._held.pop().close()


def require_free(namespace: str, nodes: Iterable[str]) -> None:
    """Raise NamespaceTakenError if one of `nodes` is running in `namespace`."""
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    if not domain.strip().isdecimal():
        raise InputError(f"ROS_DOMAIN_ID is '{domain}'; give a whole number")
    claims = Claims(int(domain))
    try:
        for node in nodes:
            claims.take("node", full_name(namespace, node))
    finally:
        claims.release()
